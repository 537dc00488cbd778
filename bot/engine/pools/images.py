"""Looks up the pools' images and their sources, each once a pass. No step waits for it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Final, NamedTuple, TypeAlias

from bot.core.compare.releases import ImageStandings, updated_history
from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE, same
from bot.core.model.group import Group
from bot.core.model.images import Image, ImageSource, PoolImage, Releases
from bot.core.model.outcome import Outcome, PoolOutcome
from bot.core.model.pool import Location, Pool, Provider
from bot.core.ports.images import Images
from bot.core.text import listed
from bot.engine.defects import defects_as_errors
from bot.engine.pools.background import Background
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.wiring import Ports

PATIENCE: Final = 10.0
AT_ONCE: Final = 8
WEEK: Final = 7 * 86400.0

_Answer: TypeAlias = Releases | Mapping[str, Image] | PoolwardenError


class _Lookup(NamedTuple):
    """Of a source, or else of some images by their ids."""

    source: ImageSource | None = None
    ids: tuple[str, ...] = ()


class _Member(NamedTuple):
    pool: Pool
    group: Group
    cloud: Images
    source: ImageSource | PoolwardenError | None


class ImageLookups:
    def __init__(self, ports: Ports, decisions: PoolDecisions) -> None:
        self._ports, self._decisions = ports, decisions
        self._background: Background[_Lookup, _Answer] = Background(ports.clock, PATIENCE)
        self._turns = threading.Semaphore(AT_ONCE)
        self._described: dict[str, Image | None] = {}
        """By id in lower case, for all that have been asked about."""
        self._gone: set[str] = set()
        self._sources: set[str] = set()
        self._releases: dict[str, Releases] = {}
        self._failures: dict[_Lookup, PoolwardenError] = {}
        self._member_of: dict[str, _Member] = {}
        self.have_begun = False
        """Until then the history is as stored, and nothing may be concluded from it."""

    def send_early(self) -> None:
        """Starts the first lookups of `look_up`, which must follow. Other work can be done in between."""
        self._start(self._due(list(self._members())))

    def look_up(self) -> bool:
        """Asks what hasn't been asked in this pass. True if anything is new."""
        is_first, self.have_begun = not self.have_begun, True
        members = list(self._members())
        is_new = self._ask_all(self._due(members), always=True)
        is_new |= self._ask_all(self._to_confirm(members), always=False)
        return is_new or (is_first and bool(members or self._decisions.images.pools))

    def _start(self, lookups: Iterable[tuple[_Lookup, Callable[[], _Answer]]]) -> None:
        for lookup, ask in lookups:
            self._background.start(lookup, partial(self._ask, ask))

    def _ask_all(self, lookups: Iterable[tuple[_Lookup, Callable[[], _Answer]]], *, always: bool) -> bool:
        """The history is brought up to date if there is an answer, or `always`."""
        self._start(lookups)
        self._background.wait(list(self._background.calls))
        ended = self._background.take_ended()
        for lookup, call in ended.items():
            answer = call.result()
            if isinstance(answer, PoolwardenError):
                self._failures[lookup] = answer
            elif isinstance(answer, Releases):
                self._releases[lookup.source.key if lookup.source else ""] = answer
            else:
                self._described |= {key.casefold(): image for key, image in answer.items()}
                self._gone |= {key.casefold() for key in lookup.ids if key not in answer}
        if ended or always:
            self.remember()
        return bool(ended)

    def _to_confirm(self, members: Sequence[_Member]) -> Iterator[tuple[_Lookup, Callable[[], _Answer]]]:
        """The images that a source named earlier may have been deleted since."""
        history, by_source = (
            self._decisions.images,
            {each.source.key: each for each in members if isinstance(each.source, ImageSource)},
        )
        for key in by_source.keys() & self._releases.keys() & history.sources.keys():
            named = {image.id.casefold() for image in self._releases[key].images}
            earlier = [
                each for each in history.sources[key] if each not in named and each not in self._described
            ]
            if ids := tuple(history.known[each].id for each in earlier):
                self._described |= dict.fromkeys(earlier)
                yield (
                    _Lookup(ids=ids),
                    partial(by_source[key].cloud.describe_images, by_source[key].group, ids),
                )

    def has_answered(self, source_key: str) -> bool:
        return source_key in self._releases

    def remember(self) -> None:
        """Brings the history up to date. Also for after the state has been read again."""
        if not self.have_begun:
            return
        decisions = self._decisions
        catalog, history = decisions.catalog, decisions.images
        with_image = {pool.name for pool in catalog.pools if IMAGE in pool.extra and not pool.retire}
        # A file that can't be read may hold any pool's spec.
        named = with_image | {problem.pool for problem in catalog.problems}
        sound = {pool.name for pool in catalog.pools}
        pools = {
            name: pool
            for name, pool in history.pools.items()
            if name in named or (None in named and name not in sound)
        }
        pools |= {member.pool.name: _pool_image(member) for member in self._members()}
        now = self._ports.clock.now()
        decisions.images = updated_history(history, pools, self._described, self._releases, now, self._gone)

    def _members(self) -> Iterator[_Member]:
        clouds = cache(self._images_of)
        for entry in self._decisions.entries.values():
            pool, group = entry.pool, entry.situation.binding.group if entry.situation else None
            if group is None or IMAGE not in pool.extra or pool.retire:
                continue
            known = self._member_of.get(pool.name)
            if known and known.pool is pool and known.group is group:
                yield known
            elif cloud := clouds(pool.location.provider):
                member = self._member_of[pool.name] = _Member(pool, group, cloud, _source(cloud, pool, group))
                yield member

    def _images_of(self, provider: Provider) -> Images | None:
        cloud = self._ports.cloud(provider)
        return cloud if isinstance(cloud, Images) else None

    def _due(self, members: Sequence[_Member]) -> Iterator[tuple[_Lookup, Callable[[], _Answer]]]:
        unknown: dict[Location, list[tuple[_Member, str]]] = defaultdict(list)
        for member in members:
            pool, group, cloud, source = member
            if isinstance(source, ImageSource) and pool.image_updates and source.key not in self._sources:
                self._sources.add(source.key)
                yield _Lookup(source), partial(cloud.releases, group, pool.extra[IMAGE], pool.image_updates)
            for image in _pool_image(member).images:
                known = self._decisions.images.known.get(image.casefold())
                if (known is None or known.rank is None) and image.casefold() not in self._described:
                    self._described[image.casefold()] = None
                    unknown[pool.location].append((member, image))
        for wanted in unknown.values():
            first, ids = wanted[0][0], tuple(image for _, image in wanted)
            yield _Lookup(ids=ids), partial(first.cloud.describe_images, first.group, ids)

    def _ask(self, ask: Callable[[], _Answer]) -> _Answer:
        try:
            with self._turns, defects_as_errors():
                return ask()
        except PoolwardenError as error:
            return error

    def report(self, outcome: Outcome) -> Outcome:
        notes = (*outcome.notes, *dict.fromkeys(self._notes()))
        return replace(outcome, pools=self.with_images(outcome.pools), notes=notes)

    def with_images(self, pools: Iterable[PoolOutcome]) -> tuple[PoolOutcome, ...]:
        standings = ImageStandings(self._decisions.images, self._ports.clock.now())
        return tuple(self._with_image(pool, standings) for pool in pools)

    def _with_image(self, pool: PoolOutcome, standings: ImageStandings) -> PoolOutcome:
        entry = self._decisions.entries.get(pool.name)
        if entry is None or IMAGE not in entry.pool.extra or entry.pool.retire:
            return pool
        record = entry.decision.record if entry.situation and entry.situation.binding.group else None
        behind = record.nodes_behind if record else None
        return replace(pool, image=standings.of(pool.name, entry.pool.extra[IMAGE], behind))

    def _notes(self) -> Iterator[str]:
        silent = dict.fromkeys(self._background.calls, "It gave no answer in time.")
        for lookup, cause in {**self._failures, **silent}.items():
            subject = (
                f"New images of {lookup.source.name}" if lookup.source else f"Image {listed(lookup.ids)}"
            )
            yield f"{subject} can't be looked up for now: {cause}"
        reasons: dict[str, list[str]] = defaultdict(list)
        for member in self._members() if self.have_begun else ():
            if reason := self._why_not_followed(member):
                reasons[reason].append(member.pool.name)
        yield from (f"Image updates may not reach {listed(pools)}: {why}" for why, pools in reasons.items())

    def _why_not_followed(self, member: _Member) -> str | None:
        if not isinstance(member.source, ImageSource):
            return str(member.source) if member.source else None
        releases, own = self._releases.get(member.source.key), member.pool.extra[IMAGE]
        image = self._decisions.images.known.get(own.casefold())
        if releases is None or image is None:
            return None
        updates, upgrade = member.pool.image_updates, member.group.self_upgrade
        if updates and updates.min_age >= WEEK and upgrade and IMAGE in upgrade.fields:
            return "its service offers only its latest, which is replaced about weekly. Lower `minAge`."
        if image.rank is None:
            return f"{own} wasn't found, so no image is known to be newer. Set `image` to one that exists."
        if not any(
            image.architecture in (None, each.architecture or image.architecture) for each in releases.images
        ):
            kind = f"{image.architecture} " if image.architecture else ""
            return f"{member.source.name} has no {kind}image to offer. Check `imageUpdates`."
        return None


def _source(cloud: Images, pool: Pool, group: Group) -> ImageSource | PoolwardenError | None:
    if pool.image_updates is None:
        return None
    try:
        with defects_as_errors():
            return cloud.image_source(group, pool.extra[IMAGE], pool.image_updates)
    except PoolwardenError as error:
        return error


def _pool_image(member: _Member) -> PoolImage:
    image, live, updates = member.pool.extra[IMAGE], member.group.extra.get(IMAGE), member.pool.image_updates
    pool = PoolImage(image, None if same(IMAGE, image, live) else live)
    if updates and isinstance(member.source, ImageSource):
        return replace(
            pool, source=member.source.key, source_name=member.source.name, min_age=updates.min_age
        )
    return pool
