"""Which of several events is named."""

import pytest

from bot.clouds.authors import LONGEST_NAME, CutOff, Write, find_author, fits, plain
from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.group import Group
from bot.core.ports.audit_log import AuthorQuery
from tests.support.aws import HERE

GROUP = Group("aws/1/r/web", "web", HERE, created_at=0, settings={"labels": {"git": "2", "other": "1"}})
QUERY = AuthorQuery(GROUP, "count", 5, after=100.5, before=200)
TOO_MANY = PoolwardenError("too many")


def write(who, at, fit, nameable=True, tool="x"):
    return Write(Author(who, tool, at), fit, nameable)


@pytest.mark.parametrize(
    ("writes", "named"),
    [
        ([("a", 110, True), ("b", 120, True)], "a"),
        ([("a", 110, True), ("b", 120, False), ("c", 130, True)], "c"),
        ([("a", 110, True), ("b", 900, False)], None),
        ([("a", 110, True), ("b", 110, False)], "a"),
        ([("a", 110, True), ("b", 110, True)], None),
        ([("a", 110, True), ("b", 120, None)], "a"),
        ([("a", 110, None), ("b", 120, True)], None),
        ([("a", 110, None), ("b", 115, False), ("c", 120, None)], "c"),
        ([("a", 110, None), ("a", 120, None)], "a"),
        ([("a", 110, None, False)], None),
        ([("a", 110, None, False), ("b", 120, None)], None),
        ([("", 110, True)], None),
        ([("a", 99, True)], None),
        ([("a", 100, True)], "a"),
        ([("a", 260, True)], "a"),
        ([("a", 261, True)], None),
    ],
)
def test_the_first_to_send_the_value_is_named_if_nobody_else_could_have(writes, named):
    found = find_author(QUERY, [write(*each) for each in writes], [], all_arrived=True)
    assert (found and found.who) == named


def test_an_event_without_values_waits_for_the_others_to_arrive():
    assert find_author(QUERY, [write("a", 110, None)], [], all_arrived=False) is None
    assert find_author(QUERY, [write("a", 110, True)], [], all_arrived=False).who == "a"


def test_one_person_with_two_tools_is_named_without_either():
    writes = [write("a", 110, None, tool="x"), write("a", 120, None, tool="y")]
    assert find_author(QUERY, writes, [], all_arrived=True) == Author("a", "", 120)


@pytest.mark.parametrize(
    ("whole_after", "earlier", "named"),
    [(105, False, True), (110, False, False), (105, True, False), (99, True, True)],
)
def test_a_cut_off_listing_answers_only_if_it_holds_the_change(whole_after, earlier, named):
    writes = [write("a", 110, earlier), write("a", 120, True)]
    found = find_author(QUERY, writes, [CutOff(whole_after, TOO_MANY)], all_arrived=True)
    assert isinstance(found, Author) if named else found is TOO_MANY


def test_an_earlier_group_of_the_same_name_is_another_group():
    query = AuthorQuery(Group("id", "web", HERE, created_at=150), "count", 5, 100, 200)
    assert find_author(query, [write("a", 110, True)], [], all_arrived=True) is None


@pytest.mark.parametrize(
    ("sent", "fit"),
    [
        ({"git": 2, "other": "0"}, True),
        ({"git": "1", "other": "1"}, False),
        ({"git": "2", "gone": "1"}, None),
    ],
)
def test_only_the_keys_that_git_names_decide_a_setting(sent, fit):
    assert fits(AuthorQuery(GROUP, "settings.labels", {"git": "2"}, 0, 1), sent) is fit


def test_a_name_is_one_short_printable_line():
    assert plain("a\x1b[2J\nb\u202ec\ud800") == "a [2J b c"
    assert len(plain("x" * 5000)) == LONGEST_NAME
    assert plain({"a": 1}) == ""
