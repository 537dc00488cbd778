"""Getting the board's edits into Git: names by commit where the branch allows, the rest by proposal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from bot.core.errors import BranchProtected
from bot.core.outcome import Status
from bot.core.ports.repo import Snapshot, Writer
from bot.core.ports.wording import Wording
from bot.core.proposal import Proposal, ProposalLink, Standing
from bot.engine.board import Board
from bot.engine.edits import DRIFT_TOPIC, NAMES_TOPIC, Edits, gather_edits
from bot.engine.proposals import ProposalDesk, Survey
from bot.engine.wiring import Options, Ports


class _Basis(NamedTuple):
    commit: str
    wanted: tuple[Proposal, ...]
    obsolete: frozenset[str]


class Scribe:
    def __init__(
        self, ports: Ports, options: Options, board: Board, desk: ProposalDesk, wording: Wording
    ) -> None:
        self._ports, self._options, self._board = ports, options, board
        self._desk, self._wording = desk, wording
        self._protected = False
        self._surveyed: _Basis | None = None
        self._carried_out = False
        self._opened = 0
        self.edits = Edits({}, (), {})
        self.survey: Survey | None = None
        self.names_written: dict[str, str] = {}

    @property
    def links(self) -> Mapping[str, ProposalLink]:
        return self.survey.links if self.survey else {}

    @property
    def has_work(self) -> bool:
        return self._names_to_commit() is not None or self._has_proposals_to_make

    @property
    def _has_proposals_to_make(self) -> bool:
        return self.survey is not None and self.survey.needs_writing and not self._carried_out

    def review(self, snapshot: Snapshot) -> None:
        """Work out what is due. The forge is asked again only if something has changed."""
        board = self._board
        self.edits = gather_edits(board, snapshot.tree, self._ports.specs, self._wording)
        obsolete = frozenset(topic for topic in snapshot.branches if self._is_obsolete(topic))
        basis, last = _Basis(snapshot.commit, self.edits.proposals, obsolete), self._surveyed
        # Carrying a survey out deletes its obsolete branches, which is no reason for another.
        if last and self._carried_out and obsolete <= last.obsolete:
            basis = basis._replace(obsolete=last.obsolete)
        if basis != last:
            settings = board.catalog.settings.pull_requests
            settings = replace(settings, max_new_per_pass=max(0, settings.max_new_per_pass - self._opened))
            self.survey = self._desk.survey(snapshot, self.edits.proposals, self._is_obsolete, settings)
            self._surveyed, self._carried_out = basis, False
        self._note_proposed_names()

    def forget(self) -> None:
        """What was seen before the lease was taken may since have been done by its last holder."""
        self._surveyed = None

    def write(self, snapshot: Snapshot, writer: Writer) -> None:
        """Raises Conflict if the base branch has moved."""
        if names := self._names_to_commit():
            self._ports.progress.phase("Writing names back")
            try:
                writer.commit_to_base(snapshot, names.files, names.title)
            except BranchProtected:
                self._protected = True
            else:
                self.names_written |= self.edits.names
                for pool, name in self.edits.names.items():
                    self._ports.progress.did(pool, f"wrote cloudName: {name}")
                return  # the other proposals are made afresh on the new commit
        if self.survey and self._has_proposals_to_make:
            self._ports.progress.phase("Updating pull requests")
            self._opened += self.survey.new_pull_requests
            self.survey, self._carried_out = self._desk.carry_out(self.survey, writer), True
            self._note_proposed_names()

    def _names_to_commit(self) -> Proposal | None:
        if self._protected or self._names_are_proposed():
            return None
        return next((proposal for proposal in self.edits.proposals if proposal.topic == NAMES_TOPIC), None)

    def _names_are_proposed(self) -> bool:
        link = self.links.get(NAMES_TOPIC)
        return link is not None and link.standing not in (Standing.DUE, Standing.FAILED)

    def _note_proposed_names(self) -> None:
        if self._names_are_proposed() and not self._has_proposals_to_make:
            self._board.proposed_names = dict(self.edits.names)

    def _is_obsolete(self, topic: str) -> bool:
        """Only a pool that was read can show that its drift is gone."""
        board, selected = self._board, self._options.pools
        if any(proposal.topic == topic for proposal in self.edits.proposals):
            return False
        if topic == NAMES_TOPIC:
            unread = any(entry.decision.status is Status.ERROR for entry in board.entries.values())
            return not (selected or unread or board.catalog.problems)
        name = topic.removeprefix(DRIFT_TOPIC)
        if name == topic or name in self.edits.failures:
            return False
        if entry := board.entries.get(name):
            situation = entry.situation
            return bool(situation and situation.binding.group and not situation.policy.only_observes)
        return not selected and all(problem.pool not in (None, name) for problem in board.catalog.problems)
