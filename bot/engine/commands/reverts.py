"""Whether a comment's revert goes ahead: only for drift that its writer could see, and that is still live."""

from collections.abc import Sequence
from dataclasses import replace

from bot.core.compare.drift_record import drift_digests
from bot.core.model.fields import as_names
from bot.core.model.holds import describe_hold
from bot.core.model.manual_holds import RevertRequest
from bot.core.model.outcome import Change, Status
from bot.core.ports.comments import IssueComment
from bot.core.ports.forge import PullRequest
from bot.core.values import Value
from bot.engine.commands.effects import Revert
from bot.engine.pools.decisions import PoolEntry
from bot.engine.pools.observer import Observer
from bot.engine.pulls.edits import as_decided, proposed


def judge_revert(
    observer: Observer,
    entry: PoolEntry,
    comment: IssueComment,
    pull: PullRequest | None,
    dashboard_at: float | None,
) -> Revert:
    """`pull` is None on the dashboard, which was last written at `dashboard_at`."""
    situation, record, changes = entry.situation, entry.decision.record, proposed(entry)
    if situation is None:
        return Revert(f"It can't be read: {entry.decision.message} Comment again once it can.")
    if not changes or record is None:
        return Revert("It has no drift that its policy proposes.")
    if entry.hold and entry.hold.tag_on:
        return Revert(f"{describe_hold(entry.hold)} Remove the tag, and comment again.")
    digests = drift_digests(record, [change.field for change in changes])
    if pull:
        shown_since = pull.shown_since if pull.drift == set(digests.values()) else None
    else:
        seen_at = max(
            (max(record.drift[name].began, record.changed_at.get(name, 0.0)) for name in digests), default=0.0
        )
        shown_since = int(dashboard_at) if dashboard_at is not None and seen_at <= dashboard_at else None
    if shown_since is None or shown_since > comment.created_at:
        return Revert(
            "The text above wasn't up to date when you commented. "
            f"A revert would now set {_moves(changes)}: comment again if you want that."
        )

    live = {change.field: change.live for change in changes}
    request = RevertRequest(comment.id, comment.author, situation.now, live, digests)
    asked = replace(
        as_decided(situation, entry),
        revert_request=request,
        holds=tuple(hold for hold in situation.holds if not hold.manual),
    )
    _, decision = observer.decide(asked)
    if decision.status is Status.BLOCKED:
        return Revert(decision.message)
    waits = "" if decision.in_flight else f" {decision.message}"
    return Revert(f"{_moves(changes)}, unless the cloud changes again first.{waits}", request)


def _moves(changes: Sequence[Change]) -> str:
    return " and ".join(f"{each.field} from {_shown(each.live)} to {_shown(each.git)}" for each in changes)


def _shown(value: Value) -> str:
    return ", ".join(str(each).rpartition("/")[2] for each in as_names(value)) or "none"
