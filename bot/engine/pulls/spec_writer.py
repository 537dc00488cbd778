"""Gets the edits into Git: names by commit where the branch allows, the rest by proposal."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from bot.core.compare.drift_record import as_changed_in_git
from bot.core.errors import BranchProtected
from bot.core.model.outcome import PoolOutcome, Status
from bot.core.model.proposal import Proposal, ProposalLink, ProposalStatus
from bot.core.ports.forge import PullRequest
from bot.core.ports.repo import Snapshot, Writer
from bot.core.ports.wording import Wording
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pools.images import ImageLookups
from bot.engine.pulls.branch_effects import BranchEffects
from bot.engine.pulls.edits import (
    DRIFT_TOPIC,
    NAMES_TOPIC,
    Edits,
    MergeForecasts,
    gather_edits,
    has_unread_drift,
)
from bot.engine.pulls.image_proposals import IMAGES_TOPIC, ImageEdits, ImageProposals
from bot.engine.pulls.rollback_proposals import ROLLBACK_TOPIC, RollbackEdits, RollbackProposals
from bot.engine.pulls.rules import kept_fields
from bot.engine.pulls.sync import PullRequestSync, SyncPlan
from bot.engine.wiring import OperatorPorts, Options, Ports


class _PlanInputs(NamedTuple):
    commit: str
    wanted: tuple[Proposal, ...]
    obsolete: frozenset[str]
    edited: frozenset[str]
    """The heads that people have pushed."""


class SpecWriter:
    def __init__(
        self,
        ports: Ports,
        options: Options,
        decisions: PoolDecisions,
        sync: PullRequestSync,
        wording: Wording,
        operator: OperatorPorts | None = None,
        lookups: ImageLookups | None = None,
    ) -> None:
        self._ports, self._options, self._decisions = ports, options, decisions
        self._sync, self._wording = sync, wording
        self._forecasts = MergeForecasts(decisions.forecast_observer)
        self._operator = operator
        self._effects = operator and BranchEffects(
            ports, decisions, operator, MergeForecasts(decisions.forecast_observer, preflight=True)
        )
        # One proposal holds many pools, and would lose those that this pass leaves out.
        self._image_proposals = (
            ImageProposals(ports, decisions, lookups, operator.wording, sync)
            if operator and lookups and not options.pools
            else None
        )
        self._rollback_proposals = (
            RollbackProposals(ports, decisions, operator.wording) if operator and not options.pools else None
        )
        self._rollbacks = RollbackEdits()
        self.image_edits = ImageEdits()
        self._protected = False
        self._planned_for: _PlanInputs | None = None
        self._applied = False
        self._opened = 0
        self.edits = Edits({}, (), {})
        self.plan: SyncPlan | None = None
        self.names_written: dict[str, str] = {}
        self.merged_over: list[tuple[int, str, list[str]]] = []
        """Each pull request that kept Git's value, with its pool and those fields. For others to take."""

    @property
    def links(self) -> Mapping[str, ProposalLink]:
        return self.plan.links if self.plan else {}

    @property
    def notes(self) -> list[str]:
        return [*self._rollbacks.notes, *self.image_edits.notes]

    @property
    def has_work(self) -> bool:
        return self._names_to_commit() is not None or self._has_proposals_to_make

    @property
    def _has_proposals_to_make(self) -> bool:
        return self.plan is not None and self.plan.needs_writing and not self._applied

    def review(self, snapshot: Snapshot) -> None:
        """Work out what is due. The forge is asked again only if something has changed."""
        self._plan(snapshot)
        if pools := self._ask_for_gits_values():
            self._decisions.read_again(pools)
            self._plan(snapshot)
        self._note_proposed_names()

    def _ask_for_gits_values(self) -> set[str]:
        pools = set()
        for proposal in self.edits.proposals:
            if self.plan and (pull := self.plan.merged_over.get(proposal.topic)):
                pool = proposal.topic.removeprefix(DRIFT_TOPIC)
                fields = kept_fields(pull, proposal)
                self._decisions.amend(pool, partial(as_changed_in_git, fields=fields))
                self.merged_over.append((pull.number, pool, fields))
                pools.add(pool)
        return pools

    def _was_edited(self, snapshot: Snapshot, pull: PullRequest) -> bool:
        """If it was merged after the fetch, the snapshot's values say nothing of what was merged."""
        merges, commit = self._operator.merges if self._operator else None, pull.merge_commit
        return bool(
            merges and commit and merges.has_landed(snapshot, commit) and merges.was_edited(pull.head, commit)
        )

    def _plan(self, snapshot: Snapshot) -> None:
        decisions = self._decisions
        self.edits = gather_edits(decisions, snapshot.tree, self._ports.specs, self._wording, self._forecasts)
        if self._image_proposals:
            self.image_edits = self._image_proposals.gather(snapshot)
        if self._rollback_proposals:
            self._rollbacks = self._rollback_proposals.gather(snapshot.tree)
        # A rollback comes first, so that maxNewPerPass never holds it behind drift.
        wanted = (*self._rollbacks.proposals, *self.edits.proposals, *self.image_edits.proposals)
        obsolete = frozenset(topic for topic in snapshot.branches if self._is_obsolete(topic))
        edited = self._sync.edited_heads(snapshot)
        inputs, last = _PlanInputs(snapshot.commit, wanted, obsolete, edited), self._planned_for
        # Applying a plan deletes its obsolete branches. That alone doesn't call for a new plan.
        if last and self._applied and obsolete <= last.obsolete:
            inputs = inputs._replace(obsolete=last.obsolete)
        if inputs != last:
            settings = decisions.catalog.settings.pull_requests
            settings = replace(settings, max_new_per_pass=max(0, settings.max_new_per_pass - self._opened))
            describe = partial(self._effects.describe, snapshot) if self._effects else None
            self.plan = self._sync.plan(
                snapshot,
                wanted,
                self._is_obsolete,
                settings,
                describe,
                partial(self._was_edited, snapshot),
                self.edits.bodies,
            )
            self._planned_for, self._applied = inputs, False

    def with_image_link(self, pool: PoolOutcome) -> PoolOutcome:
        edits = self.image_edits
        link = edits.declined.get(pool.name) or self.links.get(edits.topics.get(pool.name, ""))
        return replace(pool, image=replace(pool.image, proposal=link)) if pool.image and link else pool

    def forget(self) -> None:
        """What was seen before the lease was taken may since have been done by its last holder."""
        self._planned_for = None
        if self._image_proposals:
            self._image_proposals.forget()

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
        if self.plan and self._has_proposals_to_make:
            self._ports.progress.phase("Updating pull requests")
            self._opened += self.plan.new_pull_requests
            self.plan, self._applied = self._sync.apply(self.plan, writer), True
            self._note_proposed_names()

    def _names_to_commit(self) -> Proposal | None:
        if self._protected or self._names_are_proposed():
            return None
        return next((proposal for proposal in self.edits.proposals if proposal.topic == NAMES_TOPIC), None)

    def _names_are_proposed(self) -> bool:
        link = self.links.get(NAMES_TOPIC)
        return link is not None and link.standing not in (ProposalStatus.DUE, ProposalStatus.FAILED)

    def _note_proposed_names(self) -> None:
        if self._names_are_proposed() and not self._has_proposals_to_make:
            self._decisions.note_proposed_names(self.edits.names)

    def _is_obsolete(self, topic: str) -> bool:
        """Only a pool that was compared can show that its drift is gone."""
        decisions, selected = self._decisions, self._options.pools
        if any(proposal.topic == topic for proposal in self.edits.proposals):
            return False
        if topic.startswith(ROLLBACK_TOPIC):
            is_wanted = any(proposal.topic == topic for proposal in self._rollbacks.proposals)
            return bool(self._rollback_proposals) and not (
                is_wanted or decisions.catalog.problems or decisions.unread
            )
        if topic.startswith(IMAGES_TOPIC):
            return self.image_edits.is_obsolete(topic)
        if topic == NAMES_TOPIC:
            unread = any(
                each.decision.status is Status.ERROR or each.hold for each in decisions.entries.values()
            )
            return not (selected or unread or decisions.catalog.problems)
        name = topic.removeprefix(DRIFT_TOPIC)
        if name == topic or name in self.edits.failures:
            return False
        if entry := decisions.entries.get(name):
            situation = entry.situation
            was_compared = entry.decision.group and not has_unread_drift(entry)
            return bool(situation and was_compared and not situation.policy.only_observes)
        return not selected and all(
            problem.pool not in (None, name) for problem in decisions.catalog.problems
        )
