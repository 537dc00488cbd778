import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.binding import bind, candidate_names
from bot.core.errors import PoolwardenError
from bot.core.group import OWNER_TAG
from bot.core.ports.cloud import NameRule, Sighting
from bot.core.state import Record, State
from tests.support.situations import HERE, OURS, OWNER, a_group, a_pool

UNBOUND = a_pool(cloud_name=None)


def named(name, **tags):
    return a_group(id=name, name=name, tags=tags)


def test_the_tag_beats_the_name_which_beats_another_tools_tag():
    tagged, exact, aliased = named("t", **OURS), named("web"), named("k8s-web")
    for sighting, name in [
        (Sighting({"web": exact}, (tagged,), (aliased,)), "t"),
        (Sighting({"web": exact}, (), (aliased,)), "web"),
        (Sighting({}, (), (aliased,)), "k8s-web"),
        (Sighting(), None),
    ]:
        assert bind(UNBOUND, sighting, OWNER, State()).name == name


def test_several_matches_are_listed():
    with pytest.raises(PoolwardenError, match="Several groups match: one, two"):
        bind(UNBOUND, Sighting(tagged=(named("two", **OURS), named("one", **OURS))), OWNER, State())


def test_another_owners_group_is_never_found_by_tag_and_is_an_error_when_named():
    theirs = named("web", **OURS | {OWNER_TAG: "other"})
    assert bind(UNBOUND, Sighting(tagged=(theirs,)), OWNER, State()).group is None
    with pytest.raises(PoolwardenError, match="belongs to the poolwarden owner 'other'"):
        bind(a_pool(), Sighting({"web": theirs}), OWNER, State())


def test_a_former_name_resolves_only_to_a_group_tagged_as_the_pools():
    state = State({"heir": Record("web", "heir", HERE, former_names=["web"])})
    assert bind(a_pool(), Sighting(tagged=(named("heir", **OURS),)), OWNER, state).name == "heir"
    assert bind(a_pool(), Sighting(aliased=(named("heir"),)), OWNER, state).group is None


@given(
    st.from_regex(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", fullmatch=True),
    st.sampled_from([6, 12, 63]),
    st.booleans(),
)
def test_generated_names_fit_the_service(pool, length, hyphens):
    for name in candidate_names(pool, OWNER, None, NameRule(length, hyphens)):
        assert len(name) <= length
        assert re.fullmatch("[a-z][a-z0-9-]*[a-z0-9]" if hyphens else "[a-z][a-z0-9]*", name)


def test_like_names_and_successors_get_different_names():
    rule = NameRule(6, hyphens=False)
    asked = [("windows-a", None), ("windows-b", None), ("windows-a", "win123")]
    assert len({next(candidate_names(pool, OWNER, older, rule)) for pool, older in asked}) == 3
