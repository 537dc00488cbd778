"""The words for `plan --unmanaged`, which text and Markdown share."""

from bot.core.model.outcome import Unmanaged, UnmanagedGroup
from bot.core.text import counted


def unmanaged_heading(unmanaged: Unmanaged) -> str:
    number = len(unmanaged.groups)
    if unmanaged.complete:
        return f"Unmanaged groups: {number or 'none'}"
    return f"Unmanaged groups: {f'at least {number}' if number else 'not known'}, as the search is incomplete"


def unmanaged_facts(group: UnmanagedGroup) -> str:
    owner = group.owner is not None and f"belongs to the poolwarden owner {group.owner!r}"
    controller = group.controller and f"belongs to {group.controller}"
    return "; ".join(fact for fact in (counted(group.nodes), owner, controller) if fact)
