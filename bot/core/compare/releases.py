"""What is remembered of images, and which newer one a pool should be offered."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Final, NamedTuple, TypeVar

from bot.core.model.images import (
    Image,
    ImageHistory,
    ImageStanding,
    KnownImage,
    NewerImage,
    PoolImage,
    Releases,
)
from bot.core.values import digest

MOST_REMEMBERED: Final = 200
"""Of one source's images."""

_Found = TypeVar("_Found")


def updated_history(
    history: ImageHistory,
    pools: Mapping[str, PoolImage],
    described: Mapping[str, Image | None],
    releases: Mapping[str, Releases],
    now: float,
    gone: Container[str] = (),
) -> ImageHistory:
    """`pools` has every pool that is to be remembered, and `releases` each source that has answered.

    `gone` holds the remembered images that the cloud no longer has.
    """
    known = dict(history.known)
    for image_id in (each for pool in pools.values() for each in pool.images):
        known.setdefault(image_id.casefold(), KnownImage(image_id, now))
    for image in filter(None, (*described.values(), *(i for each in releases.values() for i in each.images))):
        before = known.get(image.id.casefold()) or KnownImage(image.id, now)
        known[image.id.casefold()] = replace(
            before,
            rank=list(image.rank),
            name=image.name or before.name,
            published=image.published or before.published,
            architecture=image.architecture or before.architecture,
        )
    pools = {name: _with_previous(pool, history.pools.get(name)) for name, pool in pools.items()}
    for name, pool in pools.items():
        left = known.get((pool.previous or "").casefold())
        if left and _could_follow(left, known[pool.image.casefold()]):
            known[left.id.casefold()] = replace(
                left, taken_back=left.taken_back or history.pools[name].source
            )
    sources = {}
    for key in sorted({pool.source for pool in pools.values() if pool.source}):
        earlier = [each for each in history.sources.get(key, ()) if each not in gone]
        offered = _offered(earlier, releases.get(key), known)
        followers = [pool for pool in pools.values() if pool.source == key]
        sources[key] = list(_worth_keeping(offered, followers, known, now))[:MOST_REMEMBERED]
    kept = {each for ids in sources.values() for each in ids}
    kept |= {each.casefold() for pool in pools.values() for each in (*pool.images, pool.previous or "")}
    return ImageHistory({key: image for key, image in known.items() if key in kept}, sources, pools)


def _with_previous(pool: PoolImage, before: PoolImage | None) -> PoolImage:
    """Ranks only compare within a source, so a move to another says nothing of the image that was left."""
    if before is None or not before.source_name or pool.source_name not in ("", before.source_name):
        return pool
    moved = before.image.casefold() != pool.image.casefold()
    return replace(pool, previous=before.image if moved else before.previous)


def _offered(
    earlier: list[str], releases: Releases | None, known: Mapping[str, KnownImage]
) -> list[KnownImage]:
    """Newest first. With no answer, the source is taken to offer what it did."""
    remembered = [known[key] for key in earlier if key in known]
    if releases is None:
        return remembered
    offered = {image.id.casefold(): known[image.id.casefold()] for image in releases.images}
    if releases.only_current:
        # Otherwise a source that moves daily would never have an image old enough. One that has moved back
        # has withdrawn the images after it.
        older = (old for old in remembered if any(_is_newer(new, old) for new in offered.values()))
        offered |= {old.id.casefold(): old for old in older}
    return sorted(offered.values(), key=lambda image: (image.rank or [], image.id), reverse=True)


def _worth_keeping(
    offered: Iterable[KnownImage], followers: list[PoolImage], known: Mapping[str, KnownImage], now: float
) -> Iterator[str]:
    """Those that some pool is offered, or may yet be."""
    waiting = {(known[pool.image.casefold()].id, pool.min_age) for pool in followers}
    for image in offered:
        if takers := {each for each in waiting if _could_follow(image, known[each[0].casefold()])}:
            yield image.id.casefold()
            waiting -= {each for each in takers if now - image.since >= each[1]}


def _is_newer(one: KnownImage, other: KnownImage) -> bool:
    return one.rank is not None and other.rank is not None and one.rank > other.rank


def _could_follow(new: KnownImage, old: KnownImage) -> bool:
    same_kind = not (new.architecture and old.architecture) or new.architecture == old.architecture
    return same_kind and _is_newer(new, old)


class ReleaseDigests(NamedTuple):
    """By which a pull request holds a release. Its copies in several regions share a name, not an id."""

    of_id: str
    of_name: str
    of_place: str
    """The name where this source is looked up."""

    def find_in(self, closed: Mapping[str, _Found]) -> _Found | None:
        """Another image of that name in the same place has been built again, and is another release."""
        return closed.get(self.of_id) or (None if self.of_place in closed else closed.get(self.of_name))


def release_digests(pool: PoolImage, image: KnownImage) -> ReleaseDigests:
    parts = (image.id.casefold(), [_release_name(image)], [_release_name(image), pool.source])
    return ReleaseDigests(*(digest(pool.source_name, each, length=10) for each in parts))


def _release_name(image: KnownImage) -> str:
    return (image.name or image.id).casefold()


class ImageStandings:
    """Where each pool's image stands, by one history."""

    def __init__(self, history: ImageHistory, now: float) -> None:
        self._history, self._now = history, now
        self._taken_back = [image for image in history.known.values() if image.taken_back]

    def of(self, pool: str, image_id: str, nodes_behind: int | None) -> ImageStanding:
        """`image_id` is the spec's, which the history may not have caught up with."""
        image = self._history.known.get(image_id.casefold())
        if image is None:
            return ImageStanding(image_id, nodes_behind)
        remembered = self._history.pools.get(pool)
        is_current = remembered is not None and remembered.image.casefold() == image_id.casefold()
        newer = self._newer(remembered, image) if remembered and is_current else None
        return ImageStanding(image_id, nodes_behind, image, max(0.0, self._now - image.since), newer)

    def _is_taken_back(self, image: KnownImage, pool: PoolImage) -> bool:
        """Also a copy in another region, but not an image that has since been built under the same name."""
        twins = [each for each in self._taken_back if _release_name(each) == _release_name(image)]
        here = [each for each in twins if each.taken_back == pool.source]
        return any(each.id == image.id for each in twins) or bool(twins and not here)

    def _newer(self, pool: PoolImage, image: KnownImage) -> NewerImage | None:
        """The newest that is old enough, or else the first that will be."""
        known = self._history.known
        live = known.get((pool.live or "").casefold())
        offered = (known[key] for key in self._history.sources.get(pool.source or "", ()) if key in known)
        candidates = [
            NewerImage(
                each,
                each.since + pool.min_age if self._now - each.since < pool.min_age else None,
                self._is_taken_back(each, pool),
            )
            for each in offered
            if _could_follow(each, image) and not (live and _is_newer(live, each))
        ]
        due = next((each for each in candidates if each.due_at is None), None)
        young = [each for each in candidates if each.due_at is not None and not each.taken_back]
        if due and not (due.taken_back and young):
            return due
        return min(young, key=lambda each: each.due_at or 0.0, default=None)
