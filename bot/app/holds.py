"""`hold` and `release`: one commit on the holds branch, which takes no lease."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from bot.app.stored_root import StoredRoot, stored_root
from bot.core.durations import format_time
from bot.core.errors import PoolwardenError
from bot.core.model.hold_edits import check_hold, with_hold, without_hold
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.state import State
from bot.core.ports.clock import Clock
from bot.core.status.hold_outcome import HoldOutcome, after_hold, after_release
from bot.core.text import listed
from bot.repo.identity import git_identity
from bot.report.phrases import printable


def run_hold(
    repo: str,
    root: str,
    *,
    pools: Collection[str],
    every: bool,
    seconds: float,
    reason: str,
    clock: Clock,
    select: Mapping[str, str] | None = None,
) -> HoldOutcome:
    _check_choice(pools, every, select)
    check_hold(seconds, reason := reason.strip())
    with stored_root(repo, root, clock) as stored:
        pools = stored.select(pools, select) if select else pools
        names, by = [EVERY_POOL] if every else stored.choose(pools), git_identity(repo)
        now = clock.now()
        hold = ManualHold(now, now + seconds, by, reason)
        subject = f"Hold {_listed(names)} until {format_time(hold.ends)}{f': {reason}' if reason else ''}"
        edit = _Edit(stored, lambda holds: with_hold(holds, names, hold), subject, by)
        state = stored.state or State()
        changes = after_hold(edit.before, edit.after, state, names, hold)
        doubts = _doubts(stored, "held too", names) if select else ()
        return HoldOutcome(tuple(changes), (*_effect(state, names), *doubts, *edit.notes(every)))


def run_release(
    repo: str,
    root: str,
    *,
    pools: Collection[str],
    every: bool,
    clock: Clock,
    select: Mapping[str, str] | None = None,
) -> HoldOutcome:
    _check_choice(pools, every, select)
    with stored_root(repo, root, clock) as stored:
        doubts = _doubts(stored, "left as they are", stored.select(pools, select)) if select else ()
        pools = stored.select(pools, select, doubtful=False) if select else pools
        names, now = [EVERY_POOL] if every else stored.choose(pools), clock.now()

        def release(holds: ManualHolds) -> ManualHolds:
            held = any(holds.on(name, now) for name in (holds.pools if every else names))
            return (
                without_hold(holds, names, now)
                if held or (every and stored.repository.holds.damaged)
                else holds
            )

        edit = _Edit(stored, release, f"Release {_listed(names)}", git_identity(repo))
        changes = tuple(after_release(edit.before, edit.after, stored.state or State(), names, now))
        notes = [] if changes or edit.was_damaged else ["Nothing was held."]
        if any(change.before and not change.hold for change in changes) or edit.was_damaged:
            notes.append("The next pass goes on with whatever is due.")
        return HoldOutcome(changes, (*notes, *doubts, *edit.notes(every)))


class _Edit:
    """Makes an edit, and keeps what the try that counted had found."""

    def __init__(
        self, stored: StoredRoot, change: Callable[[ManualHolds], ManualHolds], subject: str, by: str
    ) -> None:
        self._stored, self._change = stored, change
        self._message = f"{printable(subject)}\n\nBy: {printable(by)}"
        self.before, self.was_damaged = ManualHolds(), False
        stored.use_committer()
        self.after = stored.repository.holds.update(self._try)

    def _try(self, holds: ManualHolds) -> tuple[ManualHolds, str]:
        self.was_damaged = self._stored.repository.holds.damaged
        self.before = ManualHolds() if self.was_damaged else holds
        return self._change(holds), self._message

    def notes(self, every: bool) -> Iterator[str]:
        if self.was_damaged and not self._stored.repository.holds.damaged:
            yield "The holds file couldn't be read, and has been replaced. Any holds that it had are gone."
        if self._stored.state is None:
            yield "The state can't be read, so any hold by a tag isn't shown."
        if every and self._stored.view.has_other_roots:
            yield "This repository has other roots, which this leaves as they are. Name each with --root."


def _doubts(stored: StoredRoot, outcome: str, names: Collection[str]) -> list[str]:
    unknown = [name for name in names if stored.catalog.broken_labels.get(name, {}) is None]
    return [f"Pools whose labels can't be read are {outcome}: {listed(unknown, 10)}."] if unknown else []


def _check_choice(pools: Collection[str], every: bool, select: Mapping[str, str] | None) -> None:
    if select and every:
        raise PoolwardenError("Give either --select KEY=VALUE or --all, not both.")
    if not select and bool(pools) == every:
        rest = ", not both." if every else ". --select KEY=VALUE chooses pools too."
        raise PoolwardenError(f"Give either --pool NAME or --all{rest}")


def _listed(names: Sequence[str]) -> str:
    return "every pool" if EVERY_POOL in names else listed(names)


def _effect(state: State, names: Collection[str]) -> Iterator[str]:
    yield "A held pool gets no revert, proposal or step. A running rollout stops before its next step."
    changing = {record.pool for record in state.groups.values() if record.intent}
    if paused := sorted(changing if EVERY_POOL in names else changing.intersection(names)):
        yield f"In the middle of a change, which keeps its extra nodes and cordons: {listed(paused, 10)}."
