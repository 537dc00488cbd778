"""Walks the whole command tree, so a new command or option is covered without a word here."""

import pytest
import typer
from typer.core import TyperOption

from bot.cli.app import app
from bot.cli.repeats import COMMA_LISTS


def options(command, words=()):
    yield from ((words, each) for each in command.params if isinstance(each, TyperOption))
    for name, child in getattr(command, "commands", {}).items():
        yield from options(child, (*words, name))


def parsed(*arguments):
    """The values that the command would get. It isn't run."""
    command = typer.main.get_command(app)
    command.make_context("poolwarden", list(arguments))
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command.make_context("poolwarden", list(arguments), resilient_parsing=True).params


def test_no_option_of_any_command_loses_a_value():
    top, seen = typer.main.get_command(app), set()
    for words, option in options(top):
        flag = option.opts[0]
        if option.is_flag and not option.secondary_opts:
            continue
        twice = [flag, option.secondary_opts[0]] if option.is_flag else [flag, "1", f"{flag}=2"]
        if flag in COMMA_LISTS:
            assert parsed(*words, *twice)[option.name] == "1,2"
        elif option.multiple:
            assert list(map(str, parsed(*words, *twice)[option.name])) == ["1", "2"], (words, flag)
        else:
            with pytest.raises(typer.BadParameter, match="2 different values") as refused:
                top.make_context("poolwarden", [*words, *twice])
            assert refused.value.param is option
        seen.add(flag)
    assert seen >= {*COMMA_LISTS, "--region", "--root", "--count"}


@pytest.mark.parametrize(
    ("line", "root"),
    [
        ("plan --root a --root=a", "a"),
        ("plan --pool --root --root a", "a"),
        ("plan --root a -- --root=b", "a"),
        ("plan --github --github --root a", "a"),
    ],
)
def test_what_is_no_conflict(line, root):
    assert parsed(*line.split())["root"] == root


def test_a_conflict_is_a_usage_error_that_quotes_no_value(run):
    refused = run("hold", "--all", "--for", "1h", ".", "--reason", "s3cret", "--reason", "other")

    assert refused.code == 1
    assert "Usage: poolwarden hold" in refused.err
    assert "'--reason'" in refused.err
    assert "s3cret" not in refused.err


def test_the_first_fail_on_still_counts(run):
    assert "'stuck' is not a status" in run("reconcile", "--fail-on", "stuck", "--fail-on", "blocked").err
