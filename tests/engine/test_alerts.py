"""Which notification is due, and how it reads."""

from dataclasses import replace

import pytest

from bot.core.model.catalog import Catalog, Problem
from bot.core.model.manual_holds import ManualHold
from bot.core.model.pool import Location, Pool, Provider, Source
from bot.core.model.state import Finished, Notices, Record, Report, State
from bot.core.ports.alerts import Alert, AlertKind, Delivery
from bot.engine.notices.alerter import Alerter
from bot.engine.notices.alerts import due_alerts
from bot.repo.state_format import decode, encode
from bot.report.alerts import LONGEST_BODY, alert_message

PLACE = Location(next(iter(Provider)), "us-east-1")
HOLD = ManualHold(0, 3600, "ada")
BLOCKED = Report("blocked", 0, "No quota.")


def catalog(*names, problems=()):
    return Catalog(tuple(Pool(name, PLACE, Source("", 0)) for name in names), problems=tuple(problems))


class Passes:
    def __init__(self, *names):
        self.names, self.state = names, State()

    def tell(self, reports, *, only=None, specs=None, problems=()):
        """The message of a pass that ends with these reports. A second pass must have nothing to add."""
        specs = catalog(*(self.names if specs is None else specs), problems=problems)
        looked_at = only or {pool.name for pool in specs.pools} | {
            each.pool for each in problems if each.pool
        }
        alerts, notices = due_alerts(replace(self.state, reports=reports), specs, looked_at)
        self.state = decode(encode(replace(self.state, reports=reports, notices=notices)))
        assert due_alerts(self.state, specs, looked_at) == ([], notices)
        return "\n".join(alert_message("fleet", "prod", alerts)) if alerts else None


def test_only_a_change_of_status_is_told():
    passes = Passes("web")
    assert passes.tell({"web": Report("drifted", 0)}) is None
    assert passes.tell({"web": BLOCKED}) == "poolwarden fleet/prod: 1 pool blocked\nBlocked: web. No quota."
    assert passes.tell({"web": replace(BLOCKED, message="No capacity.")}) is None
    assert passes.tell({"web": Report("missing", 0, "Gone.")}).endswith("\nMissing: web. Gone.")
    assert passes.tell({}).endswith("1 pool recovered\nRecovered: web. Now synced.")
    assert passes.state.notices == Notices()


@pytest.mark.parametrize(
    ("was", "now", "recovered"),
    [
        ("blocked", Report("rolling", 0), True),
        ("blocked", Report("synced", 0, hold=HOLD), True),
        ("error", Report("pending", 0), True),
        ("error", Report("drifted", 0), True),
        ("blocked", Report("pending", 0), False),
        ("blocked", Report("pending", 0, hold=HOLD), False),
        ("error", Report("rolling", 0, hold=HOLD), False),
        ("blocked", Report("of-a-newer-version", 0), False),
    ],
)
def test_a_pool_that_isnt_trying_has_not_recovered_and_isnt_news_when_it_fails_again(was, now, recovered):
    passes, trouble = Passes("web"), {"web": Report(was, 0, "No.")}
    passes.tell(trouble)
    assert ("Recovered" in (passes.tell({"web": now}) or "")) is recovered
    assert bool(passes.tell(trouble)) is recovered


def test_a_pool_that_is_removed_or_not_looked_at_has_not_recovered():
    passes = Passes("web", "db")
    passes.tell({"web": BLOCKED, "db": BLOCKED})
    assert passes.tell({}, only={"web"}).endswith("Recovered: web. Now synced.")
    assert passes.tell({}, only={"db"}, specs=["web"]) is None
    assert passes.state.notices.alerted == {}


def test_a_broken_file_is_told_once_and_hides_no_recovery_or_repeat():
    passes, broken = Passes("web"), [Problem("Not YAML.", "pools/web.yaml", 3)]
    passes.tell({"web": BLOCKED})
    told = passes.tell({}, specs=[], problems=broken)
    assert told.endswith("1 file in error\nError: pools/web.yaml. pools/web.yaml:3: Not YAML.")
    assert passes.tell({"web": BLOCKED}).endswith("recovered\nRecovered: pools/web.yaml. No longer broken.")
    named = [Problem("No such key.", "pools/web.yaml", 4, "web")]
    assert "1 pool in error\nError: web. pools" in passes.tell({}, specs=[], problems=named)


@pytest.mark.parametrize(
    "cause", ["AWS throttled ec2 reads.", "{name}-old in {group} failed on i-{n:017x} at 10:{minute:02}:00."]
)
def test_an_outage_of_500_pools_is_one_short_message(cause):
    names = ["aws", "ec2", *(f"pool-{n:03}" for n in range(498))]
    passes = Passes(*names)
    passes.state = State({name: Record(name, f"g{n}", PLACE) for n, name in enumerate(names)})
    reports = {
        name: Report("error", 0, cause.format(name=name, group=f"g{n}", n=n, minute=n % 60))
        for n, name in enumerate(names)
    }
    title, line = passes.tell(reports).splitlines()
    assert title == "poolwarden fleet/prod: 500 pools in error"
    assert line.startswith("Error: aws, ec2, pool-000 and 497 more. ") and reports["aws"].message in line
    assert ("For the first" in line) is ("{" in cause)
    assert passes.tell({}).endswith("\nRecovered: aws, ec2, pool-000 and 497 more. Now synced.")


def test_finished_changes_give_old_and_new_values():
    passes = Passes("a", "b", "c", "d", "e")
    finished = [
        *(Finished(name, True, {"count": [8, 3]}) for name in "ab"),
        Finished("c", False, {"sku": [["m5.large"], ["m6i.large"]], "subnets": [["s1"], ["s1"]]}),
        Finished("d", False, {"cloudName": [None, "d-1"]}),
        Finished("e", False, {"retire": [False, True]}),
    ]
    passes.state = decode(encode(State(notices=Notices(finished={each.pool: each for each in finished}))))
    assert passes.tell({}).splitlines()[1:] == [
        "Reverted: a, b. count 8 -> 3.",
        "Applied: c. sku m5.large -> m6i.large; every node has subnets s1.",
        "Applied: d. Created d-1.",
        "Applied: e. Retired: the group is gone.",
    ]


def test_any_number_of_causes_fits_a_chat_message_and_is_counted():
    alerts = [
        Alert(kind, ("n" * 300,) * 999, bool(n % 2), "why " * 999) for kind in AlertKind for n in range(99)
    ]
    title, body = alert_message("r" * 300, "d" * 300, alerts)
    assert len(body) <= LONGEST_BODY and len(title + body) < 2000
    assert "Blocked: also 48951 pools and 48951 files. Run `poolwarden status`." in body


def test_a_clouds_text_mentions_nobody_and_links_nothing():
    hostile = "@channel <!here> <at>ada</at> [fix](https://example.com) **x** ||y|| ~~z~~\nApplied: \x1b[2J"
    text = "\n".join(alert_message("@all", "<b>", [Alert(AlertKind.ERROR, ("@here",), reason=hostile)]))
    assert len(text.splitlines()) == 2
    assert [each for each in ("@c", "@h", "@a", "<", "](", "*", "||", "~~", "\x1b") if each in text] == []


class Channel:
    def __init__(self, *, usable=True, takes=True):
        self.usable, self.takes, self.sent = usable, takes, []

    def check(self):
        return Delivery(self.usable, () if self.usable else ("Unusable.",))

    def send(self, alerts):
        self.sent.append(alerts)
        return Delivery(self.takes, () if self.takes else ("Refused.",))


@pytest.mark.parametrize("takes", [True, False])
def test_a_pass_sends_once_and_what_was_not_taken_stays_due(takes):
    channel, state, rest = Channel(takes=takes), State(reports={"web": BLOCKED}), (catalog("web"), ["web"])
    alerter = Alerter(channel)
    assert alerter.is_due(state, *rest)
    state = replace(state, notices=alerter.send(state, *rest))
    later = replace(state, reports={"web": Report("error", 0)})
    assert not alerter.is_due(later, *rest) and alerter.send(later, *rest) == state.notices
    assert (len(channel.sent), alerter.notes) == (1, [] if takes else ["Refused."])
    assert Alerter(channel).is_due(state, *rest) is not takes


def test_without_a_usable_channel_nothing_is_due_or_stored():
    before = State({"id": Record("web", "web", PLACE, retired=False)})
    after = State({"id": Record("web", "web", PLACE, retired=True)}, reports={"web": BLOCKED})
    assert Alerter(Channel()).with_finished(before, after) != after
    for alerter in (Alerter(None), Alerter(Channel(usable=False))):
        assert not alerter.is_due(after, catalog("web"), ["web"])
        assert alerter.with_finished(before, after) == after
    assert alerter.notes == ["Unusable."]
