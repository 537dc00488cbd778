"""What a person adds to the bot's text outlives every rewrite."""

import pytest

from bot.forge.bodies import marker_first, rewritten
from bot.forge.markers import BODY_LIMIT, fields_of, mark, text_of

NOTE = "Dana's team is on it.\n\n- [ ] ask @ops\n\n| a | b |\n|---|---|"
FIRST = rewritten(None, "Old words.\n\n| x | y |\n|---|---|\n\nOld end.", fingerprint="one")


@pytest.mark.parametrize(
    "edited",
    [
        f"{FIRST}\n\n{NOTE}",
        f"{NOTE}\n{FIRST}",
        FIRST.replace("Old end.", f"{NOTE}\n\nOld end."),
        f"{FIRST}\n\n{NOTE}".replace("\n", "\r\n"),
    ],
    ids=["below", "above", "within", "crlf"],
)
def test_a_note_is_kept_wherever_it_was_typed(edited):
    assert fields_of(marker_first(edited))["fingerprint"] == "one"
    second = rewritten(edited, "New words.", fingerprint="two")
    assert text_of(second) == f"New words.\n\n{NOTE}"
    assert text_of(rewritten(second, "Newer.")) == f"Newer.\n\n{NOTE}"


def test_a_note_in_a_body_that_the_release_wrote_is_kept():
    released = (
        "Pool `web` differs from its group, `web` in `aws eu-west-1`.\n\n"
        "| Field | Git | Live | Who |\n|---|---|---|---|\n| `count` | `3` | `7` | changed in the cloud |\n\n"
        "- **Merge** to accept what is live. Nothing changes in the cloud.\n"
        "- **To keep Git's**, run `poolwarden reconcile --revert web`. "
        "This pull request then closes itself.\n"
        "- **For another value**, edit this branch and merge.\n"
        "- **Close** to stop this proposal. Nothing is reverted.\n\nLeave this until Monday."
    )
    assert text_of(rewritten(mark(released, fingerprint="one"), "New.")) == "New.\n\nLeave this until Monday."


def test_a_long_text_is_cut_rather_than_the_note():
    long = "\n".join(f"- `pool-{number}`" for number in range(10_000))
    body = rewritten(f"{FIRST}\n\n{NOTE}", long)
    assert len(body.encode()) <= BODY_LIMIT and body.endswith(f"limit.*\n\n{NOTE}")
    assert text_of(rewritten(body, "Short.")) == f"Short.\n\n{NOTE}"
