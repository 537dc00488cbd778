"""Which messages give the same cause."""

import pytest

from bot.core.text import cause_of


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("i-0a1b2c3d4e5f60718", "i-00000000000000002"),
        ("3f2b8c1e-0d4a-4b6f-9a7e-aabbccddeeff", "ABCDEFAB-1111-2222-3333-444455556666"),
        ("RequestId: K7Q2M9ZX", "RequestId: 7-PLW0"),
        ("account 123456789012", "account 210987654321"),
        ("aks-web-12345678-vmss00000a", "aks-web-87654321-vmss000012"),
        ("web_3", "web_41"),
        ("web000003", "web00001A"),
        ("shop/api-7d9f8b6c5-x2k4p", "shop/api-5bbcdfghjk-zzwqt"),
        ("ip-10-0-1-7.ec2.internal", "ip-10-0-22-140.ec2.internal"),
        ("10.0.0.1:443", "192.168.10.20:6443"),
        ("[2001:db8::1]:443", "[fd00:1:2::ab]:6443"),
        ("<Connection at 0x7f3a>", "<Connection at 0x55e1b0>"),
        ("2026-01-31T09:00:07.123Z", "2026-02-01T10:30:00+01:00"),
        ("2026-01-31 09:00 UTC", "2026-02-01 23:59 UTC"),
        ("Sat 31 Jan 09:00 CET", "Mon 02 Feb 22:00 CET"),
        ("Sat, 31 Jan 2026 09:00:07 GMT", "Sun, 01 Feb 2026 10:11:12 GMT"),
        ("1/31/2026 9:00:07 AM", "2/1/2026 11:30:00 PM"),
    ],
)
def test_ids_addresses_and_times_are_no_part_of_a_cause(one, other):
    assert cause_of(f"It failed ({one}). Try again.") == cause_of(f"It failed ({other}). Try again.")


@pytest.mark.parametrize(
    "message",
    [
        "2 of 3 nodes are ready, and the quota is 100000.",
        "No capacity for m6i.2xlarge or Standard_NC24ads_A100_v4 in us-east-1a.",
        "Microsoft Entra ID refused the sign-in (AADSTS7000215), with HTTP 503.",
        "AWS denied ec2:DescribeInstances to arn:aws:iam::aws:policy/web-https.",
        "pools/web.yaml:12: version 1.31.2 is past readyTimeout (15m).",
        "The request id is missing.",
    ],
)
def test_counts_skus_codes_and_places_are(message):
    assert cause_of(message) == message
