"""A line for the log about each step that a person would care about."""

from bot.core.roster import counted, listed
from bot.core.situation import Act
from bot.core.steps import Cordon, Create, Delete, Remodel, Remove, Resize


def narrate(act: Act) -> str | None:
    step, group = act
    if isinstance(step, Create):
        return f"created {step.name} with {counted(step.count)}"
    if isinstance(step, Cordon):
        return f"cordoned {step.member}"
    if group is None:
        return None
    match step:
        case Resize():
            sizes = (
                ("count", group.count, step.count),
                ("min", group.min, step.min),
                ("max", group.max, step.max),
            )
            moved = (
                f"{name} {'none' if old is None else old} -> {new}"
                for name, old, new in sizes
                if new is not None
            )
            return f"set {', '.join(moved)} on {group.name}"
        case Remodel():
            names = (("sku", step.sku), ("subnets", step.subnets))
            parts = [
                f"{name} to {', '.join(each.rpartition('/')[2] for each in value)}"
                for name, value in names
                if value
            ]
            return f"set {' and '.join([*parts, *step.settings])} on {group.name}"
        case Remove():
            return f"removed {listed([node.label for node in group.nodes if node.id in step.nodes])}"
        case Delete():
            return f"deleted {group.name}"
    return None
