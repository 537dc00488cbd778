"""A live group as a short, commented spec that is in sync with it as written."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final

from bot.core.compare.drift import stale_nodes
from bot.core.model.fields import FIELDS, IMAGE, SKU, Field, as_names, node_fields
from bot.core.model.group import Group, Operation
from bot.core.model.pool import Location
from bot.core.model.providers import PROVIDERS
from bot.core.text import counted
from bot.specs.imported_settings import imported_settings
from bot.specs.pool_files import read_pool_file
from bot.specs.rendering import render
from bot.specs.section import API_VERSION


@dataclass(frozen=True, slots=True)
class Extras:
    """What a spec holds besides the group's own values."""

    comment: str | None = None
    """The first line."""
    observe: str | None = None
    """Why the group is only to be reported on. It overrides `policy`."""
    policy: str | None = None
    context: str | None = None
    settings: bool = False
    why_no_image: str | None = None
    """Leaves the image out, with this reason. Each of its lines becomes a comment."""


_NO_EXTRAS: Final = Extras()
_LONGEST_COMMENT: Final = 2000


def spec_from_group(name: str, group: Group, extras: Extras = _NO_EXTRAS) -> str:
    """Raises ValueError, with the reason, for a group that no spec can name."""
    try:
        return _checked_spec(name, group, extras)
    except ValueError:
        if not (image := FIELDS[IMAGE].read(group)):
            raise
    # If the image wasn't the fault, this raises again.
    reason = f"{' '.join(str(image).split())} isn't an exact image that a spec can hold."
    return _checked_spec(name, group, replace(extras, why_no_image=reason))


def _checked_spec(name: str, group: Group, extras: Extras) -> str:
    fields = (field for field in node_fields() if field.name in group.extra or not field.on_request)
    lines = [
        *([_comment(extras.comment)] if extras.comment else ()),
        f"apiVersion: {API_VERSION}",
        "kind: Pool",
        f"name: {render(name)}",
        *_location(group.location),
        *(_settings(group) if extras.settings else ()),
        f"cloudName: {render(group.name)}",
        *(line for field in fields for line in _node_field(field, group, extras)),
        *_count(group),
        *_policy(group, extras),
        *_cluster(group, extras.context),
    ]
    text = "\n".join(lines) + "\n"
    (draft,) = read_pool_file("", text.encode())
    if draft.pool is None:
        raise ValueError(draft.faults[0].message)
    if draft.pool.cloud_name != group.name:
        raise ValueError("its name starts or ends with a space, which a spec can't hold")
    return text


def is_report_only(group: Group) -> bool:
    return group.controller is not None or Operation.ANY in group.refusals


def _comment(text: str) -> str:
    """One line, whatever the cloud put in the text."""
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_COMMENT])


def _location(location: Location) -> Iterator[str]:
    keys = {key: getattr(location, name) for key, name in PROVIDERS[location.provider].location_keys.items()}
    yield f"{location.provider}:"
    yield from (f"  {key}: {render(value)}" for key, value in keys.items() if value)
    if location.account:
        yield f"  account: {render(location.account)}"


def _settings(group: Group) -> Iterator[str]:
    if settings := dict(imported_settings(group)):
        yield "  settings:"
    for key, value in settings.items():
        if isinstance(value, dict):
            yield f"    {key}:"
            yield from (f"      {render(label)}: {render(text)}" for label, text in value.items())
        else:
            yield f"    {key}: {render(value)}"


def _node_field(field: Field, group: Group, extras: Extras) -> Iterator[str]:
    key, value = field.name, field.read(group)
    if key == IMAGE and extras.why_no_image:
        yield from map(_comment, f"{key} is left out, so unmanaged: {extras.why_no_image}".split("\n"))
        return
    names = as_names(value)
    if not names:
        yield _comment(f"{key} is left out, so unmanaged: the group names none.")
        return
    line = f"{key}: {render(names[0] if key == SKU and len(names) == 1 else value)}"
    if stale := stale_nodes(key, value, group)[0]:
        others = sorted({str(field.read_node(node)) for node in stale})
        yield _comment(
            f"{key} is left out, so unmanaged: {counted(len(stale))} still on {', '.join(others)}."
        )
        yield _comment("Uncommented after the first reconcile, it counts as a change in Git.")
        yield _comment(line)
    else:
        yield line


def _count(group: Group) -> Iterator[str]:
    if group.autoscaled and group.min is not None and group.max is not None:
        yield f"count: {{min: {group.min}, max: {group.max}}}  # an autoscaler picks the number"
    elif group.autoscaled:
        yield _comment("count is left out, so unmanaged: an autoscaler picks it, within no fixed bounds.")
    elif group.count is None:
        yield _comment("count is left out, so unmanaged: the group names none.")
    else:
        yield f"count: {group.count}"


def _policy(group: Group, extras: Extras) -> Iterator[str]:
    owned = f"It belongs to {group.controller}." if group.controller else group.refusals.get(Operation.ANY)
    if reason := owned or extras.observe:
        yield _comment(f"Only reported on, never changed. {reason}")
        yield "policy: observe"
    elif extras.policy:
        yield f"policy: {render(extras.policy)}"


def _cluster(group: Group, context: str | None) -> Iterator[str]:
    if context:
        yield f"cluster: {{context: {render(context)}}}"
    elif group.kubernetes and not is_report_only(group):
        yield _comment(
            "Kubernetes nodes: name the kubeconfig context, so that they are drained before removal."
        )
        yield _comment(f"cluster: {{context: {render(group.location.cluster or 'NAME')}}}")
