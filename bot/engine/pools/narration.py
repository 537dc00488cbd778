"""What a pool's steps are for: each field that they apply or revert, from its old value to its new one."""

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.compare.drift import stale_nodes
from bot.core.model.fields import field_named, same
from bot.core.model.outcome import APPLYING, REVERTING
from bot.core.model.policy import Action
from bot.core.model.state import Aim, Origin
from bot.core.model.value_text import show_pair
from bot.core.observed.situation import Decision
from bot.core.values import Value


class Purpose(NamedTuple):
    key: tuple[float, str]
    """The same for as long as the change lasts, although a count's old value moves."""
    text: str


def purposes(decision: Decision) -> Iterator[Purpose]:
    intent = decision.record.intent if decision.record else None
    if intent is None:
        return
    changes = {change.field: change for change in decision.changes}
    for field, aim in intent.aims.items():
        change, target = changes.get(field), aim.own[-1]
        if change and change.action not in (Action.APPLY, Action.REVERT):
            continue  # Drift has paused it.
        before = change.live if change else _earlier_value(decision, field, aim)
        if change or not same(field, before, target):
            old, new = show_pair(field, before, target)
            verb = APPLYING if aim.origin is Origin.GIT else REVERTING
            yield Purpose((intent.started_at, field), f"{verb} {field} {old} -> {new}")


def _earlier_value(decision: Decision, field: str, aim: Aim) -> Value:
    """The group has Git's value by now, and its nodes may have yet to follow."""
    stale = stale_nodes(field, aim.own[-1], decision.group)[0] if decision.group else ()
    return sorted({str(field_named(field).read_node(node)) for node in stale}) or aim.own[-2]
