"""Polls for commands, and runs each once.

A command's effect and its record go to the holds branch in one commit, so a kill can neither repeat nor lose
it, and no lease is needed. The reaction and the answer follow. A revert is only asked for there: the holder
of the lease carries it out.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Final

from bot.core.commands import Command, Verb, parse_command
from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError
from bot.core.model.hold_edits import check_hold
from bot.core.model.manual_holds import EVERY_POOL, CommandRecord, ManualHolds
from bot.core.model.merged_changes import MergedChanges
from bot.core.model.state import Notices
from bot.core.ports.comments import Comments, IssueComment
from bot.core.ports.forge import Forge
from bot.core.ports.repo import Repository, Snapshot
from bot.core.stages.approving import as_shown
from bot.engine.commands.effects import Effect, Revert, give_approval, place_hold, release, request_reverts
from bot.engine.commands.places import Place, Places, pools_meant
from bot.engine.commands.reverts import judge_revert
from bot.engine.defects import defects_as_errors
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pools.manual import REQUEST_LASTS
from bot.engine.pools.observer import Observer
from bot.engine.wiring import OperatorPorts, Options, Ports

COMMENT_COUNTS_FOR: Final = 86400.0
POLLED_EVERY: Final = 30.0
MOST_PER_POLL: Final = 30
ANSWERED_WITHIN: Final = 60.0
"""After that, the process that ran a command is taken to have died before answering."""
_USAGE: Final = (
    "The commands are `/poolwarden hold [POOL] 6h [REASON]`, `/poolwarden release [POOL]`, "
    "`/poolwarden revert [POOL]` and `/poolwarden approve STAGE`. Write a new comment, as an edited one "
    "doesn't run."
)

Action = Callable[[ManualHolds], Effect]


class CommandRunner:
    def __init__(
        self,
        ports: Ports,
        options: Options,
        decisions: PoolDecisions,
        repository: Repository,
        forge: Forge,
        comments: Comments,
        operator: OperatorPorts,
        notices: Callable[[], Notices],
    ) -> None:
        self._ports, self._options, self._decisions = ports, options, decisions
        self._forge, self._comments, self._operator, self._root = forge, comments, operator, repository.root
        self._places = Places(comments, repository, operator.merges, ports.specs, lambda: notices().merges)
        self._notices = notices
        self._refusals: dict[str, str | None] = {}
        """By login, why their comments don't count."""
        self._answered: set[int] = set()
        self._next_poll = -math.inf
        self._stored = MergedChanges()
        self._notes: dict[str, str] = {}

    @property
    def notes(self) -> list[str]:
        return list(self._notes.values())

    def run(self, snapshot: Snapshot) -> bool:
        """True if the holds branch may have changed. A failure gives a note: the pools don't wait for it."""
        now = self._ports.clock.now()
        if now < self._next_poll or not self._takes_commands():
            return False
        self._next_poll, waiting, self._stored = now + POLLED_EVERY, [], snapshot.state.merged
        try:
            with defects_as_errors():
                waiting = self._waiting(snapshot, now)
                for comment, place in waiting:
                    self._run(comment, place)
            self._notes.pop("", None)
        except PoolwardenError as error:
            self._notes[""] = f"Commands in comments can't be taken for now: {error}"
            # A forge that hangs gets a tenth of the pass's time at most.
            self._next_poll = max(self._next_poll, now + 10 * (self._ports.clock.now() - now))
        return bool(waiting)

    def _takes_commands(self) -> bool:
        """A root in which every pool only observes leaves the forge alone."""
        catalog = self._decisions.catalog
        return any(not catalog.policies[pool.policy].only_observes for pool in catalog.pools)

    def _waiting(self, snapshot: Snapshot, now: float) -> list[tuple[IssueComment, Place]]:
        recent = self._comments.recent(now - COMMENT_COUNTS_FOR)
        keys = {comment.key for comment in recent}
        waiting = []
        for comment in recent:
            if not comment.text or comment.id in self._answered or self._key(comment) in keys:
                continue
            if (record := snapshot.holds.commands.get(str(comment.id))) and record.unanswerable:
                continue
            place = self._places.find(snapshot, comment.number)
            if place is not None and self._is_allowed(comment):
                waiting.append((comment, place))
        return waiting[:MOST_PER_POLL]

    def _key(self, comment: IssueComment) -> str:
        return f"answer/{comment.id}/{self._root}"

    def _is_allowed(self, comment: IssueComment) -> bool:
        login = comment.author
        if login.casefold() in map(str.casefold, self._decisions.catalog.settings.commands_allow):
            return True
        if login not in self._refusals:
            try:
                allowed = bool(login) and self._comments.may_write(login)
                self._refusals[login] = None if allowed else "They have no write access."
            except AccessDenied as denial:
                self._refusals[login] = str(denial)
        if refusal := self._refusals[login]:
            self._notes.setdefault(
                refusal,
                f"A command from {login} on #{comment.number} was ignored. {refusal} "
                "The setting commands.allow can name them.",
            )
        return refusal is None

    def _run(self, comment: IssueComment, place: Place) -> None:
        now, key = self._ports.clock.now(), str(comment.id)
        if record := self._operator.holds.read(ANSWERED_WITHIN).commands.get(key):
            if abs(now - record.at) >= ANSWERED_WITHIN:
                self._answer(comment, record)
        elif (action := self._action(comment, place, now)) and (record := self._store(comment, action, now)):
            self._answer(comment, record)

    def _action(self, comment: IssueComment, place: Place, now: float) -> Action | None:
        """None if it must wait for a pass that has read its pools."""
        decisions = self._decisions
        try:
            if comment.edited:
                raise PoolwardenError("This comment has been edited.")
            command = parse_command(comment.text)
            if command.verb is Verb.APPROVE:
                return self._approval(comment, command, place, now)
            pools = pools_meant(command, place, self._known_pools())
            if command.verb is Verb.HOLD:
                check_hold(command.seconds, command.reason)
        except (ValueError, PoolwardenError) as error:
            return partial(Effect, answer=f"Nothing is done. {error}\n{_USAGE}", accepted=False)
        if command.verb is Verb.HOLD:
            return partial(place_hold, comment=comment, command=command, pools=pools, now=now)
        if command.verb is Verb.RELEASE:
            tagged = {
                key: each.hold for key, each in decisions.entries.items() if each.hold and each.hold.tag_on
            }
            return partial(release, comment=comment, pools=pools, tagged=tagged, now=now)
        selected = self._options.pools
        if any(name in decisions.pending or (selected and name not in selected) for name in pools):
            return None
        reverts = {name: self._judge(name, comment, place) for name in pools}
        return partial(request_reverts, reverts=reverts, now=now)

    def _approval(self, comment: IssueComment, command: Command, place: Place, now: float) -> Action:
        if place.drift_pull:
            raise PoolwardenError("Approve on the pull request that was merged, or on the dashboard.")
        stored = {change.commit: change for change in self._stored.changes}
        changes = [
            as_shown(stored.get(change.commit, change), change)
            for change in self._decisions.stages.merged.changes
            if place.merged or change.commit in stored
        ]
        if place.merged:
            changes = [change for change in changes if change.pull == comment.number]
        elif not command.commit:  # Nobody can have meant one that the dashboard didn't show yet.
            changes = [change for change in changes if int(change.seen_at) <= comment.created_at]
        catalog = self._decisions.catalog
        return partial(
            give_approval, comment=comment, command=command, changes=changes, catalog=catalog, now=now
        )

    def _judge(self, name: str, comment: IssueComment, place: Place) -> Revert:
        if (entry := self._decisions.entries.get(name)) is None:
            return Revert("It has no sound spec.")
        try:
            return judge_revert(
                Observer(self._ports), entry, comment, place.drift_pull, self._notices().dashboard_at
            )
        except PoolwardenError as error:
            return Revert(f"{error} Comment again to retry.")

    def _known_pools(self) -> set[str]:
        catalog = self._decisions.catalog
        broken = (problem.pool for problem in catalog.problems if problem.pool)
        held = self._decisions.manual_holds.pools.keys() - {EVERY_POOL}
        return {*(pool.name for pool in catalog.pools), *broken, *held}

    def _store(self, comment: IssueComment, action: Action, now: float) -> CommandRecord | None:
        """None if another process has just run it, and so answers it."""
        key, made = str(comment.id), list[CommandRecord | None]()

        def edit(holds: ManualHolds) -> tuple[ManualHolds, str]:
            if key in holds.commands:
                made.append(None)
                return holds, ""
            effect = action(holds)
            made.append(record := CommandRecord(now, effect.answer, effect.accepted))
            edited = replace(effect.holds, commands=holds.commands | {key: record})
            return _without_old(edited, now), f"Take a command from {comment.author} on {comment.number}"

        try:
            self._operator.holds.update(edit)
        except TemporaryError:
            raise
        except PoolwardenError as error:
            return CommandRecord(now, f"Nothing is done. {error}", accepted=False)
        return made[-1]

    def _answer(self, comment: IssueComment, record: CommandRecord) -> None:
        """The answer goes last, as it is what shows that nothing is left to do."""
        self._answered.add(comment.id)
        text = self._operator.wording.answer(record.answer)
        with suppress(PoolwardenError):
            self._comments.react(comment, accepted=record.accepted)
        try:
            self._forge.ensure_comment(comment.number, self._key(comment), text)
        except PoolwardenError as error:
            self._notes[str(comment.id)] = f"A command on #{comment.number} got no answer: {error}"
            if not isinstance(error, TemporaryError):
                given_up = {str(comment.id): replace(record, unanswerable=True)}
                self._operator.holds.update(
                    lambda holds: (replace(holds, commands=holds.commands | given_up), "Give up on an answer")
                )


def _without_old(holds: ManualHolds, now: float) -> ManualHolds:
    return replace(
        holds,
        commands={
            key: each for key, each in holds.commands.items() if now - each.at < 2 * COMMENT_COUNTS_FOR
        },
        reverts={pool: each for pool, each in holds.reverts.items() if now - each.at < REQUEST_LASTS},
    )
