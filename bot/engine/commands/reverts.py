"""Whether a comment's revert goes ahead: only for drift that its writer could see, and that is still live."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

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
from bot.engine.pulls.edits import as_decided, fingerprint_of, proposed

_CHANGED: Final = "Its drift has changed since this was written"


def judge_revert(
    observer: Observer, entry: PoolEntry, comment: IssueComment, pull: PullRequest | None
) -> Revert:
    """`pull` is None on the dashboard."""
    situation, record, changes = entry.situation, entry.decision.record, proposed(entry)
    if situation is None:
        return Revert(f"It can't be read: {entry.decision.message} Comment again once it can.")
    if not changes or record is None:
        return Revert("It has no drift that its policy proposes.")
    if entry.hold and entry.hold.tag_on:
        return Revert(f"{describe_hold(entry.hold)} Remove the tag, and comment again.")
    if pull:
        since = pull.shown_since if pull.fingerprint == fingerprint_of(entry) else None
    else:
        seen = [record.drift[each.field].began for each in changes if each.field in record.drift]
        since = int(max([0.0, *seen, *(record.changed_at.get(each.field, 0.0) for each in changes)]))
    if since is None or since > comment.created_at:
        return Revert(
            f"{_CHANGED}, and a revert would now set {_moves(changes)}. Comment again if you want that."
        )

    live = {change.field: change.live for change in changes}
    asked = replace(
        as_decided(situation, entry),
        revert_request=RevertRequest(comment.id, comment.author, situation.now, live),
        holds=tuple(hold for hold in situation.holds if not hold.manual),
    )
    _, decision = observer.decide(asked)
    if decision.status is Status.BLOCKED:
        return Revert(decision.message)
    return Revert(f"{_moves(changes)}. {'' if decision.in_flight else decision.message}".strip(), live)


def _moves(changes: Sequence[Change]) -> str:
    return " and ".join(f"{each.field} from {_shown(each.live)} to {_shown(each.git)}" for each in changes)


def _shown(value: Value) -> str:
    return ", ".join(str(each).rpartition("/")[2] for each in as_names(value)) or "none"
