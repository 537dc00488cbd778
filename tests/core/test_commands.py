"""Which comments are commands, and what they say."""

import pytest

from bot.core.commands import Command, Verb, command_line, parse_command

HOUR = 3600


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("/poolwarden revert", Command(Verb.REVERT)),
        ("\r\n  /Poolwarden\u00a0Revert.\r\nThanks!", Command(Verb.REVERT)),
        ("/poolwarden release `web`, api", Command(Verb.RELEASE, ("web", "api"))),
        ("/poolwarden release --all", Command(Verb.RELEASE, every_pool=True)),
        (
            "/poolwarden hold --for=6h --pool api --reason x",
            Command(Verb.HOLD, ("api",), False, 6 * HOUR, "x"),
        ),
        ("/poolwarden hold --for 6h --all", Command(Verb.HOLD, (), True, 6 * HOUR)),
        ("/poolwarden hold 1h 500s on checkout", Command(Verb.HOLD, (), False, HOUR, "500s on checkout")),
        ("/poolwarden hold 6h", Command(Verb.HOLD, seconds=6 * HOUR)),
        ("/poolwarden hold for 1h30m: it's down", Command(Verb.HOLD, (), False, 1.5 * HOUR, "it's down")),
        ("/poolwarden hold web-* 2d $(id) 5m", Command(Verb.HOLD, ("web-*",), False, 48 * HOUR, "$(id) 5m")),
        ('/poolwarden hold --pool a --for 1h --reason "x y"', Command(Verb.HOLD, ("a",), False, HOUR, "x y")),
    ],
)
def test_commands_as_people_type_them(body, command):
    assert parse_command(command_line(body)) == command


@pytest.mark.parametrize(
    "body",
    [
        "",
        "> /poolwarden revert",
        "```\n/poolwarden revert\n```",
        "    /poolwarden revert",
        "\t/poolwarden revert",
        "`/poolwarden revert`",
        "Should we?\n/poolwarden revert",
        "/poolwardens revert",
        "<!--\n/poolwarden revert\n-->",
    ],
)
def test_quoted_or_buried_text_is_no_command(body):
    assert command_line(body) is None


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("/poolwarden", "names no command"),
        ("/poolwarden rvert", "'rvert' is not a command"),
        ("/poolwarden hold 6h --reason down --pool api", "before the reason"),
        ("/poolwarden hold until monday", "needs a duration"),
        ("/poolwarden hold 6h " + "x" * 2000, "2,000 characters"),
    ],
)
def test_a_mistake_is_explained(line, words):
    with pytest.raises(ValueError, match=words):
        parse_command(line)
