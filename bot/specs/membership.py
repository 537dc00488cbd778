"""What can be told of the stages' members when some specs are broken."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from bot.core.model.catalog import Problem
from bot.core.model.labels import matches, selector_text
from bot.core.model.pool import Pool, Source
from bot.core.model.stages import Stage
from bot.specs import scalars
from bot.specs.document import Document
from bot.specs.label_schema import read_labels
from bot.specs.pool_schema import IGNORE_DEFAULTS, ignored_keys

_LABEL_KEYS = ("labels", IGNORE_DEFAULTS)


def labels_of_broken(document: Document, own: Document) -> Mapping[str, str] | None:
    """None if the mistake may lie in them: a key that is repeated, misspelt or wrongly indented."""
    if document.faults or (own.peek("kind") or "").lower() != "pool" or own.data.get("labels", {}) is None:
        return None
    for key, value in own.data.items():
        is_misspelt = key not in _LABEL_KEYS and scalars.nearest(key, _LABEL_KEYS)
        if is_misspelt or (isinstance(value, dict) and value.keys() & _LABEL_KEYS):
            return None
    with suppress(ValueError):
        ignored_keys(own.data.get(IGNORE_DEFAULTS, []))
        return read_labels(document.data.get("labels"))
    return None


def broken_stages(
    stages: Sequence[Stage], labels: Mapping[str, Mapping[str, str] | None], files: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """As `Catalog.broken_stages`. `labels` are those of the pools in error, and `files` may hide any pool."""
    found = {
        stage.name: (
            *sorted(name for name, known in labels.items() if known is None or matches(stage.select, known)),
            *sorted(set(files)),
        )
        for stage in stages
    }
    return {name: members for name, members in found.items() if members}


def empty_stages(
    stages: Sequence[Stage], places: Sequence[Source], pools: Sequence[Pool], broken: Mapping[str, object]
) -> Iterator[Problem]:
    used = {pool.stage for pool in pools} | broken.keys()
    for stage, place in zip(stages, places, strict=True):
        if stage.name not in used:
            message = f"stage {stage.name!r} selects no pool, as none has {selector_text(stage.select)}"
            yield Problem(f"{message}; correct its select, or label its pools", place.file, place.line)
