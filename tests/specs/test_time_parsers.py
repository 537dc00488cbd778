import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.cron import parse_cron
from bot.specs import scalars, windows


def test_cron_expands_names_ranges_and_steps():
    cron = parse_cron("*/20 9-17/4,23 * JAN-mar fri-sun")
    assert (cron.minutes, cron.hours) == ({0, 20, 40}, {9, 13, 17, 23})
    assert (cron.months, cron.weekdays) == ({1, 2, 3}, {5, 6, 0})
    assert (cron.days_restricted, cron.weekdays_restricted) == (False, True)
    assert parse_cron("@weekly") == parse_cron("0 0 * * 7") == parse_cron("0 0 * * sun")


@pytest.mark.parametrize(
    "line", ["* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *", "@reboot", "1,,2 * * * *"]
)
def test_bad_cron_lines_are_refused_with_a_remedy(line):
    with pytest.raises(ValueError, match="; "):
        parse_cron(line)


def near(*pieces, joint=""):
    return st.lists(st.sampled_from([*pieces, "²", "-", ",", " "]), min_size=1, max_size=5).map(joint.join)


@pytest.mark.parametrize(
    ("parser", "texts", "is_sound"),
    [
        (scalars.duration, near("0", "15", ".", "s", "m", "H", "e9"), lambda seconds: 0 < seconds < 1e15),
        (windows.days, near("mon", "Friday", "su", "thurs"), lambda days: days and days <= set(range(7))),
        (windows.closing_time, near("0", "9", "24", ":", "00", "60"), lambda time: time.second == 0),
        (windows.time_zone, near("Europe", "/", "Berlin", "..", "utc"), lambda zone: "." not in str(zone)),
        (
            parse_cron,
            st.lists(st.just("*") | near("*", "/", "0", "7", "61", "sun"), min_size=5, max_size=5).map(
                " ".join
            ),
            lambda cron: max(cron.minutes) < 60 and max(cron.weekdays) < 7 and min(cron.days) > 0,
        ),
    ],
)
@given(data=st.data())
def test_any_text_gives_a_sound_value_or_a_remedy(parser, texts, is_sound, data):
    try:
        value = parser(data.draw(texts | st.text(max_size=12)))
    except ValueError as error:
        assert "; " in str(error)
    else:
        assert is_sound(value)
