"""Telling people on the forge: a comment on each merged pull request, and the dashboard issue.

What has been said is kept in the state, so a pass with nothing new to say asks the forge nothing.
A forge that fails gives a note: the pools matter more than the news of them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Final

from bot.core.errors import PoolwardenError, TemporaryError
from bot.core.model.outcome import Outcome, PoolOutcome, Status
from bot.core.model.stage_progress import ChangeProgress
from bot.core.model.state import Merge, Notices, Report, State
from bot.core.ports.forge import Forge, digest
from bot.core.ports.repo import Commit, Repository, Snapshot, Writer
from bot.core.ports.wording import MergeResult, MergeStatus, Text, Wording
from bot.core.stages.tracking import renamed
from bot.core.text import cause_of
from bot.engine.changes import field_digests
from bot.engine.notices.alerter import Alerter
from bot.engine.notices.dashboard import (
    NEED_A_PERSON,
    active_pools,
    broken_files,
    listed_holds,
    listed_reports,
)
from bot.engine.notices.merges import MergeResults, Touched, touched_pools, with_merge
from bot.engine.notices.reports import updated_reports
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.wiring import OperatorPorts, Options, Ports

MOST_COMMITS: Final = 50
REFUSAL_HOLDS_FOR: Final = 24 * 3600.0
MOST_DENIALS: Final = 1000
_BEING_WRITTEN: Final = "?"
_DASHBOARD_REMEDY: Final = (
    "It is tried again daily, and when its list changes. `dashboard: false` turns it off."
)

NoticeTask = Callable[[Writer, Callable[[], None]], None]
"""Called with the lease's writer, and a function that saves the state."""


class Notifier:
    def __init__(
        self,
        ports: Ports,
        options: Options,
        decisions: PoolDecisions,
        repository: Repository,
        forge: Forge | None,
        wording: Wording,
        operator: OperatorPorts | None = None,
    ) -> None:
        self._specs, self._clock, self._options, self._decisions = (
            ports.specs,
            ports.clock,
            options,
            decisions,
        )
        self._repository, self._wording = repository, wording
        self._operator_wording = operator.wording if operator else None
        self._alerter = Alerter(operator.alerts if operator and not options.dry_run else None)
        self._reports: dict[str, Report] = {}
        self._forge = None if options.dry_run else forge
        """Set to None after a temporary failure, so that the rest waits for the next pass."""
        self._notices = Notices()
        self._changes: Sequence[ChangeProgress] = ()
        self._head: str | None = None
        self._touched: dict[str, Touched] = {}
        self._renamed: dict[str, dict[str, str]] = {}
        self._notes: dict[str, str] = {}

    @property
    def state(self) -> State:
        """The pools' state with the notices. The base commit is noted only beside other state."""
        state = replace(self._decisions.state, notices=self._notices, reports=self._reports)
        if self._notices.commit is None and state != State():
            return replace(state, notices=replace(self._notices, commit=self._head))
        return state

    @property
    def notes(self) -> list[str]:
        notes = dict(self._notes)
        if self._notices.refused_at is not None:
            notes.setdefault("dashboard", f"The forge has refused the dashboard issue. {_DASHBOARD_REMEDY}")
        return [*notes.values(), *self._alerter.notes]

    @property
    def notices(self) -> Notices:
        return self._notices

    def update_reports(self, pools: Sequence[PoolOutcome], *, ending: bool) -> None:
        self._reports = updated_reports(
            self._reports, pools, self._decisions, self._clock.now(), ending=ending
        )

    def state_to_save(self, saved: State) -> State:
        """With the changes that have ended since `saved`, so that no kill loses their notification."""
        self._notices = replace(
            self._notices, finished=self._alerter.with_finished(saved, self.state).notices.finished
        )
        return self.state

    @property
    def is_alert_due(self) -> bool:
        return self._alerter.is_due(self.state, self._decisions.catalog, self._looked_at())

    def send_alert(self) -> None:
        """Under the lease, and before the state is saved."""
        self._notices = self._alerter.send(self.state, self._decisions.catalog, self._looked_at())

    def _looked_at(self) -> set[str]:
        """A pool whose error isn't reported yet, as it may pass, still has its earlier report."""
        decisions, selected = self._decisions, self._options.pools
        broken = {
            each.pool
            for each in decisions.catalog.problems
            if each.pool and (not selected or each.pool in selected)
        }
        return (decisions.entries.keys() - decisions.unread) | broken

    def follow(self, number: int, pool: str, fields: Sequence[str]) -> None:
        """For a merge that asked for Git's values as they were, and so left no trace in the specs."""
        if entry := self._decisions.entries.get(pool):
            digests = {name: each for name, each in field_digests(entry.pool).items() if name in fields}
            self._notices = replace(
                self._notices, merges=with_merge(self._notices.merges, number, {pool: digests})
            )

    def note_denials(self, denials: Iterable[str]) -> None:
        """Each refusal to show an audit log is reported by one pass only."""
        for denial in sorted(denials):
            if digest(denial) not in (known := self._notices.audit_denied):
                self._notices = replace(self._notices, audit_denied=[*known, digest(denial)][-MOST_DENIALS:])
                self._notes[denial] = (
                    f"Pull requests can't say who made a change. {denial} This is said only once."
                )

    def review(self, snapshot: Snapshot, state: State) -> None:
        """Start from `state`, and follow the pull requests merged since."""
        self._notices, self._reports = state.notices, state.reports
        if self._forge is None:
            return
        self._head = snapshot.commit
        if state.notices.commit not in (None, snapshot.commit):
            try:
                self._follow(self._forge, snapshot, state)
            except PoolwardenError as error:
                self._notes["merges"] = f"The merged pull requests can't be looked up for now: {error}"
        if state.notices.dashboard is None and not self._options.pools and self._keeps_dashboard():
            with suppress(PoolwardenError):  # Writing it will meet the same failure, and report it.
                issue = self._forge.dashboard(self._repository.root)
                self._notices = replace(self._notices, dashboard=issue.digest if issue else "")

    def _follow(self, forge: Forge, snapshot: Snapshot, state: State) -> None:
        commits = self._repository.history(snapshot, state.notices.commit or "", MOST_COMMITS)
        if commits == []:
            return
        merges = state.notices.merges
        for commit in commits or ():  # None: history was rewritten, and nothing in it is news.
            touched = self._touched_by(commit, state)
            names = self._renamed[commit.id]
            merges = [
                replace(m, pools={names.get(n, n): each for n, each in m.pools.items()}) for m in merges
            ]
            if touched:
                for number in self._pulls_of(forge, commit):
                    merges = with_merge(merges, number, touched)
        self._notices = replace(state.notices, commit=snapshot.commit, merges=merges)

    def _touched_by(self, commit: Commit, state: State) -> Touched:
        if commit.id not in self._touched:
            # The newer tree goes last, so that it is the one left in the parser's cache.
            before, after = (self._specs.load(self._repository.tree(at)) for at in (commit.parent, commit.id))
            self._touched[commit.id] = touched_pools(before, after, state)
            self._renamed[commit.id] = renamed(before, after)
        return self._touched[commit.id]

    def _pulls_of(self, forge: Forge, commit: Commit) -> Sequence[int]:
        try:
            return forge.merged_pulls(commit.id)
        except TemporaryError:
            raise
        except PoolwardenError as error:
            self._notes["merges"] = (
                f"The merged pull requests can't be looked up, and get no comment: {error}"
            )
            return ()

    def tasks(
        self, outcome_now: Callable[[], Outcome], *, ending: bool, changes: Sequence[ChangeProgress] = ()
    ) -> list[NoticeTask]:
        """Before the pass is `ending`, the dashboard shows only what `update_reports` has found settled."""
        with_dashboard = not self._options.pools and (ending or self._operator_wording is not None)
        if self._forge is None:
            return []
        self._changes = changes
        self._follow_staged()
        comments = list(self._comment_tasks(outcome_now())) if self._notices.merges else []
        return [*comments, *(self._dashboard_tasks(outcome_now) if with_dashboard else ())]

    def _follow_staged(self) -> None:
        """After a loss of the state, a board that is still needed is kept up."""
        followed = {merge.number for merge in self._notices.merges}
        for change in self._changes if not (self._options.pools or self._decisions.unread) else ():
            if change.pull and change.pull not in followed:
                for name in (name for stage in change.stages for name in stage.pools):
                    self.follow(change.pull, name, list(change.values))

    def _comment_tasks(self, outcome: Outcome) -> Iterator[NoticeTask]:
        merge_results = MergeResults(self._decisions.catalog, outcome, self._decisions.state)
        for merge in self._notices.merges:
            if self._options.pools and not self._options.pools.issuperset(merge.pools):
                continue
            results = list(merge_results.results(merge))
            statuses, told = {result.status for result in results}, digest(*map(_gist, results))
            staged = [change for change in self._changes if change.pull == merge.number]
            if staged and results and self._operator_wording:
                told = digest(told, self._operator_wording.board(staged, ()))
                if told != merge.told and not self._decisions.unread:
                    yield partial(self._comment, merge, self._operator_wording.board(staged, results), told)
            elif merge.told and any(map(self._is_retrying, results)):
                continue
            elif not statuses & {MergeStatus.BLOCKED, MergeStatus.UNDER_WAY}:
                yield partial(self._comment, merge, self._wording.merged(results) if results else "", None)
            elif (merge.told or MergeStatus.BLOCKED in statuses) and told != merge.told:
                yield partial(self._comment, merge, self._wording.merged(results), told)

    def _is_retrying(self, result: MergeResult) -> bool:
        report = self._reports.get(result.name)
        return (
            result.status is MergeStatus.UNDER_WAY and report is not None and report.status == Status.BLOCKED
        )

    def _comment(self, merge: Merge, text: str, told: str | None, writer: Writer, _: object) -> None:
        """`told` is a digest of what it says, or None for the final comment."""
        if self._forge is None:
            return
        writer.check()
        try:
            if text:
                self._forge.ensure_comment(merge.number, f"merged/{self._repository.root}", text)
        except PoolwardenError as error:
            self._notes[str(merge.number)] = f"Pull request {merge.number} didn't get its comment: {error}"
            if isinstance(error, TemporaryError):
                self._forge = None
                return
        others = [each for each in self._notices.merges if each.number != merge.number]
        self._notices = replace(
            self._notices, merges=[*others, replace(merge, told=told)] if told else others
        )

    def _dashboard_tasks(self, outcome_now: Callable[[], Outcome]) -> Iterator[NoticeTask]:
        text, notices = self._dashboard(outcome_now), self._notices
        shown = None if text is None else text.body and digest(text.body)
        refused_at = notices.refused_at
        if shown != notices.dashboard or (
            refused_at is not None and self._clock.now() - refused_at >= REFUSAL_HOLDS_FOR
        ):
            yield partial(self._post_dashboard, text or Text("", ""), shown)

    def _keeps_dashboard(self) -> bool:
        """Broken files turn it neither on nor off."""
        catalog, was_kept = self._decisions.catalog, self._notices.dashboard is not None
        return catalog.settings.dashboard and bool(active_pools(catalog) or (catalog.problems and was_kept))

    def _dashboard(self, outcome_now: Callable[[], Outcome]) -> Text | None:
        if not self._keeps_dashboard():
            return None
        catalog = self._decisions.catalog
        files, closed = broken_files(catalog), Text("", "")
        if self._operator_wording is None:
            active = active_pools(catalog)
            needy = (pool for pool in outcome_now().pools if pool.status in NEED_A_PERSON)
            pools = {pool.name: pool.status for pool in needy if pool.name in active}
            return self._wording.dashboard(pools, files) if pools or files else closed
        reports = listed_reports(catalog, self._reports)
        holds = listed_holds(self._decisions.manual_holds, self._clock.now())
        return (
            self._operator_wording.overview(reports, holds, files, self._changes)
            if reports or holds.pools or files or self._changes
            else closed
        )

    def _post_dashboard(
        self, text: Text, shown: str | None, writer: Writer, save: Callable[[], None]
    ) -> None:
        if self._forge is None:
            return
        if shown or self._notices.dashboard:
            # Saved first, so that after a crash the issue isn't taken to hold its old list.
            self._notices = replace(self._notices, dashboard=_BEING_WRITTEN, refused_at=None)
            save()
        writer.check()
        refused_at = None
        try:
            self._forge.ensure_dashboard(self._repository.root, text.title, text.body)
        except TemporaryError as error:
            self._notes["dashboard"] = f"The dashboard issue waits for the next pass: {error}"
            self._forge = None
            return
        except PoolwardenError as error:
            self._notes["dashboard"] = f"The dashboard issue can't be kept: {error} {_DASHBOARD_REMEDY}"
            refused_at = self._clock.now() if shown else None
        written_at = self._clock.now() if shown and refused_at is None else None
        self._notices = replace(
            self._notices, dashboard=shown, refused_at=refused_at, dashboard_at=written_at
        )


def _gist(result: MergeResult) -> str:
    """What a comment says of one pool, less what changes from step to step."""
    pool = result.outcome if result.status is MergeStatus.BLOCKED else None
    return f"{result.name} {result.status.name} {pool and (str(pool.status), cause_of(pool.message))}"
