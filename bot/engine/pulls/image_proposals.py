"""The proposals of newer images: one for each source, across its pools and regions."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from bot.core.compare.drift import live_values
from bot.core.compare.releases import ImageStandings, ReleaseDigests, release_digests
from bot.core.errors import PoolwardenError
from bot.core.forecast_inputs import PARTLY_READ
from bot.core.model.fields import IMAGE
from bot.core.model.images import KnownImage, PoolImage
from bot.core.model.outcome import Forecast
from bot.core.model.policy import Action
from bot.core.model.pool import Source
from bot.core.model.proposal import Proposal, ProposalLink
from bot.core.ports.operator_wording import ImageUpdate, OperatorWording
from bot.core.ports.repo import Snapshot
from bot.core.values import Value, digest
from bot.engine.pools.decisions import PoolDecisions, PoolEntry
from bot.engine.pools.images import ImageLookups
from bot.engine.pulls.edits import MOST_CHECKED, EditForecasts, edit_pools
from bot.engine.pulls.sync import PullRequestSync
from bot.engine.wiring import Ports

IMAGES_TOPIC: Final = "images/"
_LONGEST_SLUG: Final = 80


class _Offer(NamedTuple):
    entry: PoolEntry
    source: PoolImage
    old: KnownImage
    new: KnownImage

    @property
    def digests(self) -> ReleaseDigests:
        return release_digests(self.source, self.new)

    @property
    def basis(self) -> Value:
        """What its forecast goes by, but for the cloud's answers and the pods."""
        pool, situation, decision = self.entry.pool, self.entry.situation, self.entry.decision
        group = decision.group
        return (
            repr((replace(pool, source=Source("", 0)), situation and situation.policy, self.old, self.new)),
            group and (live_values(group), len(group.present), sorted(group.refusals)),
            decision.stale_nodes,
            bool(decision.record and decision.record.intent),
        )


@dataclass(frozen=True, slots=True)
class ImageEdits:
    proposals: tuple[Proposal, ...] = ()
    topics: Mapping[str, str] = field(default_factory=dict)
    """By pool, that of the proposal which it is in."""
    declined: Mapping[str, ProposalLink] = field(default_factory=dict)
    """By pool."""
    kept: frozenset[str] | None = None
    """The topics whose branches stay although nothing is proposed. None means all."""
    notes: tuple[str, ...] = ()

    def is_obsolete(self, topic: str) -> bool:
        return self.kept is not None and topic not in self.kept and topic not in self.topics.values()


def topic_of(source_name: str) -> str:
    slug = "-".join(re.findall(r"[a-z0-9]+", source_name.lower()))
    if not 0 < len(slug) <= _LONGEST_SLUG:
        slug = f"{slug[:_LONGEST_SLUG].rstrip('-') or 'source'}-{digest(source_name)}"
    return IMAGES_TOPIC + slug


class ImageProposals:
    def __init__(
        self,
        ports: Ports,
        decisions: PoolDecisions,
        lookups: ImageLookups,
        wording: OperatorWording,
        sync: PullRequestSync,
    ) -> None:
        self._ports, self._decisions, self._lookups, self._wording = ports, decisions, lookups, wording
        self._forecasts = EditForecasts(decisions.forecast_observer)
        self._sync = sync
        self._closed: dict[str, dict[str, ProposalLink]] = {}
        self._stands: dict[Hashable, bool] = {}

    def forget(self) -> None:
        """What the forge has said."""
        self._closed, self._stands = {}, {}

    def gather(self, snapshot: Snapshot) -> ImageEdits:
        """For a pass over all pools."""
        if not self._lookups.have_begun:
            return ImageEdits()
        offers = self._offers(snapshot)
        try:
            self._closed |= self._sync.declined([topic for topic in offers if topic not in self._closed])
        except PoolwardenError as error:
            return ImageEdits(
                notes=(f"No image is proposed while closed pull requests can't be read: {error}",)
            )
        doubtful = self._doubtful()
        proposals: list[Proposal] = []
        topics: dict[str, str] = {}
        skipped: dict[str, ProposalLink] = {}
        notes: list[str] = []
        for topic, offered in sorted(offers.items()):
            links = self._closed[topic]
            closed = {each.entry.pool.name: each.digests.find_in(links) for each in offered}
            wanted = [each for each in offered if not closed[each.entry.pool.name]]
            if reverted := links.get(_fingerprint(wanted)):
                closed, wanted = {name: link or reverted for name, link in closed.items()}, []
            skipped |= {name: link for name, link in closed.items() if link}
            wanted = [each for each in wanted if not each.entry.hold] or wanted
            edits = {each.entry.pool.name: {IMAGE: each.new.id} for each in wanted}
            files, failures = edit_pools(self._decisions, edits, snapshot.tree, self._ports.specs)
            notes += (f"No image is proposed for {pool}: {error}" for pool, error in failures.items())
            if wanted := [each for each in wanted if each.entry.pool.name not in failures]:
                proposals.append(self._proposal(snapshot, topic, wanted, files))
                topics |= {each.entry.pool.name: topic for each in wanted}
        kept = None if doubtful is None else frozenset(doubtful | offers.keys())
        return ImageEdits(tuple(proposals), topics, skipped, kept, tuple(notes))

    def _offers(self, snapshot: Snapshot) -> dict[str, list[_Offer]]:
        """A pool that can't be read now is offered what it was, so that it stays in its pull request."""
        decisions, offers = self._decisions, defaultdict(list)
        standings = ImageStandings(decisions.images, self._ports.clock.now())
        for name, remembered in sorted(decisions.images.pools.items()):
            entry = decisions.entries.get(name)
            if entry is None or not (entry.pool.image_updates and remembered.source):
                continue
            is_gone = entry.situation is not None and entry.situation.binding.group is None
            if is_gone or decisions.catalog.policies[entry.pool.policy].only_observes:
                continue
            standing = standings.of(name, entry.pool.extra[IMAGE], None)
            topic = topic_of(remembered.source_name)
            # What a source that has failed once offered keeps a proposal as it is, and starts none.
            is_confirmed = self._lookups.has_answered(remembered.source) or topic in snapshot.branches
            if is_confirmed and standing.known and standing.newer and standing.newer.is_due:
                offers[topic].append(_Offer(entry, remembered, standing.known, standing.newer.image))
        return offers

    def _doubtful(self) -> set[str] | None:
        """The topics with a pool or a source that hasn't been read. None if that could be any."""
        decisions, topics = self._decisions, set()
        for name, pool in decisions.images.pools.items():
            entry, image = decisions.entries.get(name), decisions.images.known[pool.image.casefold()]
            is_read = entry is not None and entry.situation is not None and image.rank is not None
            if pool.source and not (is_read and self._lookups.has_answered(pool.source)):
                topics.add(topic_of(pool.source_name))
        unread = (each.pool for each in decisions.entries.values() if each.situation is None)
        strangers = [pool.name for pool in unread if pool.image_updates]
        broken = [problem.pool for problem in decisions.catalog.problems]
        # The history names the sources of all other pools, unless it has been lost.
        is_lost = broken and not decisions.images.pools
        return None if is_lost or any(name not in decisions.images.pools for name in strangers) else topics

    def _proposal(
        self, snapshot: Snapshot, topic: str, offers: Sequence[_Offer], files: Mapping[str, bytes]
    ) -> Proposal:
        """Forecasts cost requests, so a pull request keeps its text for as long as their basis stands."""
        names = {each.entry.pool.stage for each in offers}
        stages = [stage for stage in self._decisions.catalog.settings.stages if stage.name in names]
        releases = {each: each for offer in offers for each in offer.digests}
        basis = {"basis": digest([each.basis for each in offers], repr(stages), length=10)}
        bare = Proposal(topic, "", "", files, _fingerprint(offers), releases | basis, keeps_markers=True)
        is_partial = any(each.entry.situation is None for each in offers)
        if self._is_posted(snapshot, bare, any_basis=is_partial):
            return bare
        updates = [self._update(each, checked=index < MOST_CHECKED) for index, each in enumerate(offers)]
        text = self._wording.images(sorted({each.source.source_name for each in offers}), updates, stages)
        # What blocks, or can't be read, may clear with the basis unchanged.
        is_final = not any(
            each.forecast and (each.forecast.blocked_by or _lacks(each.forecast)) for each in updates
        )
        return replace(
            bare,
            title=text.title,
            body=text.body,
            drift=bare.drift if is_final else releases,
            held=all(each.entry.hold for each in offers),
        )

    def _is_posted(self, snapshot: Snapshot, proposal: Proposal, *, any_basis: bool) -> bool:
        key = (
            snapshot.commit,
            snapshot.branches.get(proposal.topic),
            proposal.fingerprint,
            proposal.drift["basis"],
        )
        if key not in self._stands:
            try:
                self._stands[key] = self._sync.stands(snapshot, proposal, exactly=not any_basis)
            except PoolwardenError:  # Planning meets the same failure, and reports it.
                self._stands[key] = False
        return self._stands[key]

    def _update(self, offer: _Offer, *, checked: bool) -> ImageUpdate:
        entry, situation = offer.entry, offer.entry.situation
        update = ImageUpdate(entry.pool.name, offer.old, offer.new, checked=checked)
        if situation is None:
            return replace(update, remark="Not known, as the pool can't be read now.")
        if situation.policy.on_git_change is not Action.APPLY:
            return replace(update, remark=f"Nothing, as policy {situation.policy.name} only reports.")
        if entry.decision.record and entry.decision.record.intent:
            return replace(update, remark="Not checked, as another change is under way.")
        forecast, remark = self._forecasts.forecast(entry, situation, {IMAGE: offer.new.id}, checked=checked)
        return replace(update, forecast=forecast, remark=remark)


def _fingerprint(offers: Sequence[_Offer]) -> str:
    return digest({each.entry.pool.name: each.new.id.casefold() for each in offers}, length=16)


def _lacks(forecast: Forecast) -> bool:
    return any(warning.startswith(PARTLY_READ) for warning in forecast.warnings)
