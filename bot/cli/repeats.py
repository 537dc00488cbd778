"""No option silently loses a value when it is given twice. This covers every command of the program."""

from copy import copy
from typing import Any, Final

import typer
from typer.core import TyperGroup, TyperOption

COMMA_LISTS: Final = frozenset({"--fail-on"})
"""Their repeats add up. So do those of an option whose type is a list."""


class CheckedGroup(TyperGroup):
    """For the top of the command line, from where it checks the subcommand that is named too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _settle_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


def _settle_repeats(command: Any, context: Any, arguments: list[str]) -> None:
    given, rest = _every_value(command, context, arguments)
    for option in command.params:
        if not _takes_one(option) or len(values := list(dict.fromkeys(given.get(option.name, ())))) < 2:
            continue
        if COMMA_LISTS.isdisjoint(option.opts):
            # The values aren't quoted, as one may be a URL that holds a token.
            raise typer.BadParameter(
                f"it is given {len(values)} different values, and takes one. Give it once.", context, option
            )
        joined = ",".join(values)
        option.callback = lambda *_, joined=joined: joined
    if rest and (child := getattr(command, "commands", {}).get(rest[0])):
        _settle_repeats(child, typer.Context(child, context, rest[0]), rest[1:])


def _every_value(command: Any, context: Any, arguments: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Parsed as if every option were a list. Any other mistake is left for the real parse to report."""
    lenient = copy(command)
    lenient.params = [copy(parameter) for parameter in command.params]
    for option in filter(_takes_one, lenient.params):
        option.multiple = True
    parser = lenient.make_parser(typer.Context(lenient, context.parent, resilient_parsing=True))
    given, rest, _ = parser.parse_args(list(arguments))
    return given, rest


def _takes_one(parameter: Any) -> bool:
    return isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.count)
