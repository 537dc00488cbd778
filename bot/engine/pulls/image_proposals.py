"""The proposals of newer images: one for each source, across its pools and regions."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from bot.core.compare.releases import ImageStandings, release_digest
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE, with_values
from bot.core.model.images import KnownImage
from bot.core.model.policy import Action
from bot.core.model.proposal import Proposal, ProposalLink
from bot.core.ports.operator_wording import ImageUpdate, OperatorWording
from bot.core.ports.specs import Tree
from bot.core.values import digest
from bot.engine.defects import defects_as_errors
from bot.engine.pools.decisions import PoolDecisions, PoolEntry
from bot.engine.pools.images import ImageLookups
from bot.engine.pulls.edits import MOST_CHECKED, MergeForecasts, as_decided, edit_pools
from bot.engine.wiring import Ports

IMAGES_TOPIC: Final = "images/"
_LONGEST_SLUG: Final = 80

Declined = Callable[[Collection[str]], Mapping[str, Mapping[str, ProposalLink]]]
"""For each of these topics, the closed pull requests by the digest of each release that they held."""


class _Offer(NamedTuple):
    entry: PoolEntry
    source: str
    old: KnownImage
    new: KnownImage

    @property
    def release(self) -> str:
        return release_digest(self.source, self.new)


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
        self, ports: Ports, decisions: PoolDecisions, lookups: ImageLookups, wording: OperatorWording
    ) -> None:
        self._ports, self._decisions, self._lookups, self._wording = ports, decisions, lookups, wording
        self._checked = MergeForecasts(ports, preflight=True)
        self._unchecked = MergeForecasts(ports, reads=False)

    def gather(self, tree: Tree, declined: Declined) -> ImageEdits:
        """For a pass over all pools."""
        if not self._lookups.have_begun:
            return ImageEdits()
        offers = self._offers()
        try:
            closed = declined(offers)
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
            links = closed.get(topic, {})
            skipped |= {
                each.entry.pool.name: links[each.release] for each in offered if each.release in links
            }
            wanted = [each for each in offered if each.release not in links]
            wanted = [each for each in wanted if not each.entry.hold] or wanted
            edits = {each.entry.pool.name: {IMAGE: each.new.id} for each in wanted}
            files, failures = edit_pools(self._decisions, edits, tree, self._ports.specs)
            notes += (f"No image is proposed for {pool}: {error}" for pool, error in failures.items())
            if wanted := [each for each in wanted if each.entry.pool.name not in failures]:
                proposal = self._proposal(topic, wanted, files)
                proposals.append(replace(proposal, partial=doubtful is None or topic in doubtful))
                topics |= {each.entry.pool.name: topic for each in wanted}
        kept = None if doubtful is None else frozenset(doubtful | offers.keys())
        return ImageEdits(tuple(proposals), topics, skipped, kept, tuple(notes))

    def _offers(self) -> dict[str, list[_Offer]]:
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
            if standing.known and standing.newer and standing.newer.is_due:
                offer = _Offer(entry, remembered.source_name, standing.known, standing.newer.image)
                offers[topic_of(offer.source)].append(offer)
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

    def _proposal(self, topic: str, offers: Sequence[_Offer], files: Mapping[str, bytes]) -> Proposal:
        updates = [self._update(each, checked=index < MOST_CHECKED) for index, each in enumerate(offers)]
        names = {each.entry.pool.stage for each in offers}
        stages = [stage for stage in self._decisions.catalog.settings.stages if stage.name in names]
        text = self._wording.images(sorted({each.source for each in offers}), updates, stages)
        return Proposal(
            topic,
            text.title,
            text.body,
            files,
            digest({each.entry.pool.name: each.new.id.casefold() for each in offers}, length=16),
            {each.release: each.release for each in offers},
            held=all(each.entry.hold for each in offers),
            keeps_markers=True,
        )

    def _update(self, offer: _Offer, *, checked: bool) -> ImageUpdate:
        entry, situation = offer.entry, offer.entry.situation
        update = ImageUpdate(entry.pool.name, offer.old, offer.new, checked=checked)
        if situation is None:
            return replace(update, remark="Not known, as the pool can't be read now.")
        if situation.policy.on_git_change is not Action.APPLY:
            return replace(update, remark=f"Nothing, as policy {situation.policy.name} only reports.")
        if entry.decision.record and entry.decision.record.intent:
            return replace(update, remark="The change that is under way goes on to this image.")
        pool = with_values(entry.pool, {IMAGE: offer.new.id})
        merged = replace(as_decided(situation, entry), pool=pool, objections=None)
        try:
            with defects_as_errors():
                return replace(
                    update, forecast=(self._checked if checked else self._unchecked).forecast(merged)
                )
        except PoolwardenError as error:
            return replace(update, remark=f"Not known: {error}")
