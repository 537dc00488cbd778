"""What `doctor` asks of images: that each managed one can be read, and that each source answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from bot.core.errors import PoolwardenError
from bot.core.model.fields import IMAGE
from bot.core.model.group import Group
from bot.core.model.images import ImageSource, Releases
from bot.core.model.pool import Pool, Provider
from bot.core.ports.cloud import Cloud
from bot.core.ports.images import Images
from bot.core.text import counted, listed
from bot.engine.defects import defects_as_errors


class ImageFinding(NamedTuple):
    fails: bool | None
    """None if it couldn't be checked."""
    subject: str
    text: str


def judge_images(
    pools: Sequence[Pool], groups: Mapping[str, Group], cloud_of: Callable[[Provider], Cloud]
) -> Iterator[ImageFinding]:
    """`groups` is by pool name, and holds those that were read."""
    managed = [pool for pool in pools if IMAGE in pool.extra and not pool.retire]
    read = [(pool, groups[pool.name]) for pool in managed if pool.name in groups]
    for pool, group in read:
        if group.extra.get(IMAGE) is None:
            why = group.unknown.get(IMAGE, "")
            yield ImageFinding(True, f"image of {pool.name}", f"It can't be known. {why}".rstrip())
    yield from _sources(read, cloud_of)
    if unread := [pool.name for pool in managed if pool.image_updates and pool.name not in groups]:
        yield ImageFinding(
            None, f"imageUpdates of {listed(unread)}", "A source is tried once its pool's group can be read."
        )


def _sources(
    read: Sequence[tuple[Pool, Group]], cloud_of: Callable[[Provider], Cloud]
) -> Iterator[ImageFinding]:
    lookups: dict[str, tuple[ImageSource, Callable[[], Releases]]] = {}
    followers: dict[str, list[str]] = defaultdict(list)
    for pool, group in read:
        cloud = cloud_of(pool.location.provider)
        if pool.image_updates is None or not isinstance(cloud, Images):
            continue
        asked = group, pool.extra[IMAGE], pool.image_updates
        try:
            with defects_as_errors():
                source = cloud.image_source(*asked)
        except PoolwardenError as error:
            yield ImageFinding(True, f"imageUpdates of {pool.name}", str(error))
            continue
        lookups.setdefault(source.key, (source, partial(cloud.releases, *asked)))
        followers[source.key].append(pool.name)
    for key, (source, look_up) in lookups.items():
        yield _tried(f"imageUpdates of {listed(followers[key])}", source, look_up)


def _tried(subject: str, source: ImageSource, look_up: Callable[[], Releases]) -> ImageFinding:
    try:
        with defects_as_errors():
            images = look_up().images
    except PoolwardenError as error:
        return ImageFinding(True, subject, f"{source.name} can't be looked up. {error}")
    if not images:
        return ImageFinding(True, subject, f"{source.name} has no image to offer. Check `imageUpdates`.")
    return ImageFinding(False, subject, f"{source.name} offers {counted(len(images), 'image')}.")
