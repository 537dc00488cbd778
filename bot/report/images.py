"""The pools' images in a report: how old each is, how many nodes are behind, and what is newer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Final

from bot.core.durations import format_time, iso_time
from bot.core.model.images import ImageStanding, KnownImage, NewerImage
from bot.core.text import counted, listed
from bot.report import phrases

_MOST_NAMED: Final = 8


def image_facts(pools: Iterable[tuple[str, ImageStanding | None]]) -> Iterator[tuple[str, str | None]]:
    """For each image, a line on it and one on what is newer. Pools of which the same is said share them."""
    alike: dict[tuple[str, str | None], dict[str, int | None]] = defaultdict(dict)
    for name, image in pools:
        if image:
            alike[_with_age(image), _newer(image)][name] = image.nodes_behind
    for (words, newer), behind in alike.items():
        counts = [each for each in behind.values() if each is not None]
        nodes = f"; {counted(sum(counts)) if sum(counts) else 'no node'} behind" if counts else ""
        yield f"{listed(list(behind), _MOST_NAMED)}: {words}{nodes}", newer


def _with_age(image: ImageStanding) -> str:
    if image.known is None or image.age is None:
        return f"{short_id(image.id)}, of unknown age"
    days = int(image.age // 86400)
    age = counted(days, "day") if days else "less than a day"
    return f"{_named(image.known)}, {f'{age} old' if image.known.published else f'first seen {age} ago'}"


def _newer(image: ImageStanding) -> str | None:
    if (newer := image.newer) is None:
        return None
    words = f"{_named(newer.image)}, {dated(newer.image)}"
    if newer.taken_back:
        return f"{words}, was taken back, so it isn't proposed again"
    if newer.due_at is not None:
        return f"{words}, reaches minAge at {format_time(newer.due_at)}"
    link = image.proposal
    return (
        f"{words}: {phrases.proposal_standing(link)}{f' ({link.url})' if link.url else ''}" if link else words
    )


def _named(image: KnownImage) -> str:
    return f"{short_id(image.id)} ({image.name})" if image.name else short_id(image.id)


def short_id(image_id: str) -> str:
    """Of a resource id, the part from the image's own name on."""
    start = image_id.lower().rfind("/images/")
    return image_id if start < 0 else image_id[start + len("/images/") :]


def dated(image: KnownImage) -> str:
    return f"{'published' if image.published else 'first seen'} {format_time(image.since)[:10]}"


def image_json(image: ImageStanding) -> dict[str, Any]:
    return {
        **(
            _known_json(image.known) if image.known else dict.fromkeys(("name", "publishedAt", "firstSeenAt"))
        ),
        "id": image.id,
        "ageSeconds": None if image.age is None else int(image.age),
        "nodesBehind": image.nodes_behind,
        "newer": image.newer and _newer_json(image.newer),
    }


def _known_json(image: KnownImage) -> dict[str, Any]:
    return {
        "id": image.id,
        "name": image.name or None,
        "publishedAt": image.published and iso_time(image.published),
        "firstSeenAt": iso_time(image.seen_at),
    }


def _newer_json(newer: NewerImage) -> dict[str, Any]:
    due_at = newer.due_at and iso_time(newer.due_at)
    return _known_json(newer.image) | {"dueAt": due_at, "takenBack": newer.taken_back}
