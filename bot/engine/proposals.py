"""Keeps one branch and one pull request for each proposal, with respect for what people have done to them.

Surveying only reads, so a pass with nothing to change needs no lease.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.core.catalog import PullRequestSettings
from bot.core.errors import LeaseLost, PoolwardenError, Throttled
from bot.core.ports.forge import Forge, PullRequest, PullState
from bot.core.ports.repo import Repository, Snapshot, Writer
from bot.core.proposal import Proposal, ProposalLink, Standing
from bot.engine.manners import Chore, Comment, Offer, Thread, Withdraw, link_to, pursue, retire


@dataclass(frozen=True, slots=True)
class Survey:
    snapshot: Snapshot
    settings: PullRequestSettings
    links: Mapping[str, ProposalLink] = field(default_factory=dict)
    """For each wanted topic."""
    errors: Sequence[str] = ()
    chores: Mapping[str, Chore] = field(default_factory=dict)

    @property
    def needs_writing(self) -> bool:
        return bool(self.chores)

    @property
    def new_pull_requests(self) -> int:
        return sum(isinstance(chore, Offer) and chore.pull is None for chore in self.chores.values())


class ProposalDesk:
    def __init__(self, repository: Repository, forge: Forge | None) -> None:
        self._repository = repository
        self._forge = forge

    def survey(
        self,
        snapshot: Snapshot,
        wanted: Sequence[Proposal],
        obsolete: Callable[[str], bool],
        settings: PullRequestSettings,
    ) -> Survey:
        """`obsolete` says whether a topic that isn't wanted may be closed."""
        proposals = {proposal.topic: proposal for proposal in wanted}
        unwanted = [
            topic for topic in sorted(snapshot.branches) if topic not in proposals and obsolete(topic)
        ]
        try:
            threads = self._threads(snapshot, proposals, unwanted)
        except PoolwardenError as error:
            name = self._repository.branch_name
            failed = {
                topic: ProposalLink(name(topic), Standing.FAILED, note=str(error)) for topic in proposals
            }
            return Survey(snapshot, settings, failed, [f"Can't read the proposals: {error}"])
        chores = {topic: chore for topic in unwanted if (chore := retire(threads[topic]))}
        links, room = {}, settings.max_new_per_pass
        for topic, proposal in proposals.items():
            links[topic], chore = pursue(threads[topic], proposal, snapshot.base_branch, bool(self._forge))
            if self._forge and isinstance(chore, Offer) and chore.pull is None:
                room -= 1
                if room < 0:
                    note = "This pass has reached pullRequests.maxNewPerPass."
                    links[topic], chore = replace(links[topic], note=note), None
            if chore:
                chores[topic] = chore
        return Survey(snapshot, settings, links, (), chores)

    def carry_out(self, survey: Survey, writer: Writer) -> Survey:
        """The survey must have been made under this lease. Raises only LeaseLost."""
        links, errors = dict(survey.links), list(survey.errors)
        throttled: Throttled | None = None
        for topic, chore in survey.chores.items():
            branch = self._repository.branch_name(topic)
            try:
                if throttled:  # Asking again would prolong the limit.
                    raise throttled
                if link := self._perform(survey, topic, chore, writer):
                    links[topic] = link
            except LeaseLost:
                raise
            except PoolwardenError as error:
                throttled = error if isinstance(error, Throttled) else None
                errors.append(f"{branch}: {error}")
                if topic in links:
                    links[topic] = replace(links[topic], standing=Standing.FAILED, note=str(error))
        return Survey(survey.snapshot, survey.settings, links, errors)

    def _threads(
        self, snapshot: Snapshot, proposals: Mapping[str, Proposal], unwanted: Sequence[str]
    ) -> dict[str, Thread]:
        topics = [*proposals, *unwanted]
        if not topics:
            return {}
        views = self._repository.view_branches(snapshot, [t for t in topics if t in snapshot.branches])
        opened = _by_branch(self._forge.open_pulls() if self._forge else ())
        threads = {}
        for topic in topics:
            branch = self._repository.branch_name(topic)
            pull = max(opened.get(branch, ()), key=lambda pull: pull.own, default=None)
            threads[topic] = Thread(branch, snapshot.branches.get(topic), views.get(topic), pull)
        if self._forge and any(thread.needs_history(proposals.get(t)) for t, thread in threads.items()):
            closed = _by_branch([p for p in self._forge.closed_pulls() if p.state is not PullState.OPEN])
            threads = {
                t: replace(thread, closed=closed.get(thread.branch, ())) for t, thread in threads.items()
            }
        return threads

    def _perform(self, survey: Survey, topic: str, chore: Chore, writer: Writer) -> ProposalLink | None:
        match chore:
            case Offer():
                return self._offer(survey, chore, writer)
            case Comment(pull, key, body) if self._forge:
                writer.check()
                self._forge.note_pull(pull, key, body)
            case Withdraw(pull, reason):
                # Closed first: deleting the branch would close it too, as if a person had declined it.
                if self._forge and pull:
                    writer.check()
                    self._forge.withdraw_pull(pull, reason)
                writer.delete_branch(survey.snapshot, topic)
        return None

    def _offer(self, survey: Survey, offer: Offer, writer: Writer) -> ProposalLink:
        proposal, pull, base = offer.proposal, offer.pull, survey.snapshot.base_branch
        branch = self._repository.branch_name(proposal.topic)
        if offer.push:
            writer.push_branch(
                survey.snapshot, proposal.topic, proposal.files, proposal.title, proposal.fingerprint
            )
        if self._forge is None:
            return ProposalLink(branch, Standing.BRANCH)
        writer.check()
        if pull is None:
            pull = self._forge.create_pull(branch, base, proposal, survey.settings)
        elif not pull.shows(proposal) or pull.base != base:
            pull = self._forge.update_pull(pull, base, proposal, survey.settings)
        return link_to(branch, Standing.OPEN, pull, pull.warning)


def _by_branch(pulls: Sequence[PullRequest]) -> dict[str, list[PullRequest]]:
    """Newest first."""
    grouped: dict[str, list[PullRequest]] = {}
    for pull in sorted(pulls, key=lambda pull: -pull.number):
        grouped.setdefault(pull.branch, []).append(pull)
    return grouped
