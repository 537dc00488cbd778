"""What the pools of a folder inherit, and a pool's document with that merged in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Final

from bot.core.model.pool import Provider, Source
from bot.core.model.providers import PROVIDERS
from bot.specs import scalars
from bot.specs.document import Data, Document, Fault, KeyPath
from bot.specs.merging import holds, merged, value_at, without
from bot.specs.pool_schema import IGNORE_DEFAULTS, ignored_keys
from bot.specs.section import fault_at

_BLOCKS: Final = tuple(provider.value for provider in Provider)
_PLACE_KEYS: Final = ("region", "account", "roleArn", "subscription", "resourceGroup")
"""They hold for both blocks of a cloud. Otherwise an eks pool could miss its folder's account."""
_NOT_VALUES: Final = ("apiVersion", "kind", IGNORE_DEFAULTS)
_IN_SETTINGS: Final = ("policy", "cluster", "rollout")


@dataclass(frozen=True, slots=True, eq=False)
class Layer:
    """A Defaults document, or the settings' `defaults`."""

    file: str
    document: Document
    """Its data is a mapping."""


@dataclass(slots=True)
class LayeredDocument(Document):
    """Its data is merged. Its lines are those of the pool's own document."""

    own: Data = None
    inherited: Data = None
    layers: Sequence[Layer] = ()
    """The weakest first."""

    def inherited_from(self, *path: str | int) -> Source | None:
        """None if the pool itself gives the value at `path`, or the nearest one around it."""
        while not holds(self.data, path):
            path = path[:-1]
        return None if holds(self.own, path) else self._nearest(path)

    def fault(self, path: KeyPath, message: str) -> Fault:
        if source := self.inherited_from(*path):
            message = inherited_error(source, message)
        elif path and holds(self.own, path) and (source := self._nearest(path)):
            if value_at(self.own, path) != value_at(self.data, path):
                message += f" (it is merged with {source.file}:{source.line})"
            elif value_at(self.own, path) is None:
                message += f", or inherit none with '{IGNORE_DEFAULTS}: [{'.'.join(map(str, path))}]'"
        return Fault(self.line(*path), message)

    def _nearest(self, path: KeyPath) -> Source | None:
        layer = next((each for each in reversed(self.layers) if holds(each.document.data, path)), None)
        return Source(layer.file, layer.document.line(*path)) if layer else None


def inherited_error(source: Source, message: str) -> str:
    return f"inherited from {source.file}:{source.line}: {message}"


@dataclass(frozen=True, slots=True)
class Inheritance:
    """Equal for as long as the files that it came from are unchanged, so it can be a cache's key."""

    origins: tuple[Layer, ...] = ()
    broken: str | None = None
    """The Defaults file that has an error."""
    has_defaults: bool = False
    """There is more than the settings."""
    settings_broken: bool = False
    layers: tuple[Layer, ...] = field(default=(), compare=False)
    """`origins`, without what nearer ones ignore."""
    _by_block: dict[str | None, tuple[list[Layer], Data]] = field(
        default_factory=dict, compare=False, init=False
    )

    @classmethod
    def of_settings(cls, layer: Layer | None) -> "Inheritance":
        return cls((layer,), layers=(_values_of(layer),)) if layer else cls()

    def under(self, layer: Layer) -> tuple["Inheritance", list[Fault]]:
        """With a nearer layer. The faults are that layer's."""
        kept, faults = self._ignoring(layer.document)
        layers = (*kept.layers, _values_of(layer))
        return replace(self, origins=(*self.origins, layer), layers=layers, has_defaults=True), faults

    def applies_to(self, document: Document) -> bool:
        """The settings alone are applied later, so that changing them has no file read again."""
        return isinstance(document.data, dict) and (self.has_defaults or IGNORE_DEFAULTS in document.data)

    def apply(self, document: Document) -> LayeredDocument:
        """Its data must be a mapping."""
        document = _with_lower_case_labels(document)
        kept, faults = self._ignoring(document)
        own = document.data
        blocks = [key for key in _BLOCKS if key in own] or kept._nearest_blocks(document, faults)
        layers, inherited = kept._for_block(blocks[0] if blocks else None)
        data = merged(inherited, own)
        if "imageUpdates" in data and "imageUpdates" not in own and not _can_update(data):
            del data["imageUpdates"]
        return LayeredDocument(data, document.lines, [*document.faults, *faults], own, inherited, layers)

    def _ignoring(self, document: Document) -> tuple["Inheritance", list[Fault]]:
        if IGNORE_DEFAULTS not in document.data:
            return self, []
        try:
            keys = ignored_keys(document.data[IGNORE_DEFAULTS])
        except ValueError:  # The schema reports it.
            return self, []
        layers, faults = self.layers, []
        for key in keys:
            dotted = key.lower() if key.startswith("labels.") else key
            if any(without(each.document.data, dotted) is not each.document.data for each in self.layers):
                layers = tuple(_holding(each, without(each.document.data, dotted)) for each in layers)
            elif not (self.settings_broken and key.startswith(_IN_SETTINGS)):
                known = [name for each in self.layers for name in _dotted_keys(each.document.data)]
                remedy = f"did you mean {guess!r}?" if (guess := scalars.nearest(key, known)) else "remove it"
                message = f"nothing above this gives {scalars.shown(key)}; {remedy}"
                faults.append(fault_at(document, (IGNORE_DEFAULTS,), message))
        return replace(self, layers=layers), faults

    def _nearest_blocks(self, document: Document, faults: list[Fault]) -> list[str]:
        for layer in reversed(self.layers):
            if blocks := [key for key in _BLOCKS if key in layer.document.data]:
                if len(blocks) > 1:
                    found = f"the pool has no location, and {layer.file} gives {' and '.join(blocks)}"
                    faults.append(Fault(document.line(), f"{found}; choose one, as in '{blocks[0]}: {{}}'"))
                return blocks
        return []

    def _for_block(self, block: str | None) -> tuple[list[Layer], Data]:
        if block not in self._by_block:
            layers = [_with_only(layer, block) for layer in self.layers]
            self._by_block[block] = layers, reduce(merged, (each.document.data for each in layers), {})
        return self._by_block[block]


def _can_update(data: Data) -> bool:
    return "image" in data and bool((data["imageUpdates"] or {}).keys() - {"minAge", "owner"})


def _holding(layer: Layer, data: Data) -> Layer:
    return Layer(layer.file, Document(data, layer.document.lines))


def _values_of(layer: Layer) -> Layer:
    document = _with_lower_case_labels(layer.document)
    data = {key: value for key, value in document.data.items() if key not in _NOT_VALUES}
    return Layer(layer.file, Document(data, document.lines))


def _with_lower_case_labels(document: Document) -> Document:
    labels = document.data.get("labels")
    if not isinstance(labels, dict) or all(key == key.strip().lower() for key in labels):
        return document
    lowered = {key.strip().lower(): value for key, value in labels.items()}
    if len(lowered) < len(labels):  # The schema reports it.
        return document
    lines: dict[KeyPath, int] = {
        ("labels", key.strip().lower()): document.line("labels", key) for key in labels
    }
    return Document(document.data | {"labels": lowered}, {**document.lines, **lines}, document.faults)


def _with_only(layer: Layer, block: str | None) -> Layer:
    """Without the other location blocks, but for what one of the same cloud says of the place."""
    written, lines = layer.document.data, dict(layer.document.lines)
    data = {key: value for key, value in written.items() if key == block or key not in _BLOCKS}
    for other in _same_cloud(block) if block else ():
        for key in _PLACE_KEYS:
            if holds(written, (other, key)) and block and not holds(data, (block, key)):
                data[block] = (data.get(block) or {}) | {key: written[other][key]}
                lines[block, key] = lines[other, key]
                lines.setdefault((block,), lines[other,])
    return Layer(layer.file, Document(data, lines))


def _same_cloud(block: str) -> list[str]:
    factory = PROVIDERS[Provider(block)].factory
    return [key.value for key, each in PROVIDERS.items() if each.factory == factory and key != block]


def _dotted_keys(data: Data) -> Iterator[str]:
    for key, value in data.items() if isinstance(data, dict) else ():
        yield key
        yield from (f"{key}.{inner}" for inner in _dotted_keys(value))
