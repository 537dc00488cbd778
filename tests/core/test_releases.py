"""Which newer image a pool is offered, and what is remembered to tell."""

from dataclasses import replace

import pytest

from bot.core.compare.releases import ImageStandings, release_digests, updated_history
from bot.core.model.images import Image, ImageHistory, KnownImage, PoolImage, Releases
from bot.core.model.policy import Action, Policy
from bot.engine.pulls.image_proposals import topic_of

DAY = 86400


def image(day, **changes):
    return replace(Image(f"v{day}", (day,), published=day * DAY), **changes)


FIRST = (image(1),)


class Follower:
    """One pool on v1 that follows one source, with a minAge of three days."""

    def __init__(self):
        self.history, self.pool = ImageHistory(), PoolImage("v1", None, "key", "golden", 3 * DAY)

    def look(self, day, *images, only_current=False, own=FIRST):
        releases = {"key": Releases(images, only_current)} if images else {}
        described = {each.id: each for each in own}
        self.history = updated_history(self.history, {"web": self.pool}, described, releases, day * DAY)
        newer = ImageStandings(self.history, day * DAY).of("web", self.pool.image, 0).newer
        return newer and (newer.image.id, newer.is_due)


@pytest.fixture
def web():
    return Follower()


def test_it_is_the_newest_that_is_old_enough(web):
    assert web.look(10, image(5), image(9), image(7), image(1)) == ("v7", True)


def test_until_one_is_old_enough_the_first_to_be_is_named(web):
    assert web.look(10, image(8), image(9)) == ("v8", False)


def test_an_older_image_than_the_specs_or_the_groups_is_never_offered(web):
    assert web.look(10, image(0), image(1)) is None
    web.pool = replace(web.pool, live="v6")
    assert web.look(10, image(5), own=[image(6)]) is None


def test_nothing_is_offered_while_the_pools_own_image_is_unknown(web):
    assert web.look(10, image(5), own=()) is None


def test_another_architecture_is_not_offered(web):
    offered = image(5, architecture="x86_64"), image(6, architecture="arm64")
    assert web.look(10, *offered, own=[image(1, architecture="x86_64")]) == ("v5", True)


def test_without_a_date_age_runs_from_first_sight(web):
    undated = image(2, published=None)
    assert [web.look(day, undated) for day in (10, 12, 13)] == [("v2", False), ("v2", False), ("v2", True)]


def test_a_source_that_moves_daily_still_offers_one_and_little_is_remembered(web):
    offers = [web.look(day, image(day), only_current=True) for day in range(2, 30)]
    assert (offers[2:5], offers[-1]) == ([("v2", False), ("v2", True), ("v3", True)], ("v26", True))
    assert sorted(web.history.known) == ["v1", "v26", "v27", "v28", "v29"]


def test_a_source_that_moves_back_has_withdrawn_what_came_after(web):
    for day in (2, 3):
        web.look(day, image(day), only_current=True)
    assert web.look(20, image(2), only_current=True) == ("v2", True)


def test_a_failed_lookup_changes_nothing(web):
    web.look(10, image(5))
    before = web.history
    assert (web.look(11), web.history) == (("v5", True), before)


def test_an_image_that_was_taken_back_is_not_offered_again_but_the_next_is(web):
    for spec in ("v1", "v5", "v1"):
        web.pool = replace(web.pool, image=spec)
        offer = web.look(10, image(5), image(4))
    assert offer == ("v5", False)
    assert web.look(20, image(5), image(15)) == ("v15", True)


def test_closing_skips_copies_in_other_regions_but_not_an_image_that_is_built_again(web):
    closed = dict.fromkeys(release_digests(web.pool, KnownImage("ami-1", 0, name="golden-7")), "closed")

    def is_skipped(image_id, name, source):
        return bool(
            release_digests(replace(web.pool, source=source), KnownImage(image_id, 0, name=name)).find_in(
                closed
            )
        )

    assert is_skipped("ami-1", "golden-7", "key") and is_skipped("ami-2", "golden-7", "elsewhere")
    assert not (is_skipped("ami-3", "golden-7", "key") or is_skipped("ami-4", "golden-8", "elsewhere"))


def test_a_move_to_another_architecture_takes_nothing_back(web):
    own = [image(5, architecture="x86_64"), image(4, architecture="arm64")]
    for spec in ("v5", "v4"):
        web.pool = replace(web.pool, image=spec)
        web.look(10, *own, own=own)
    assert [each.id for each in web.history.known.values() if each.taken_back] == []


@pytest.mark.parametrize("name", ["/golden/node", "self/a b*.lock", "..", "x" * 900])
def test_any_source_makes_a_safe_branch(name):
    slug = topic_of(name).removeprefix("images/")
    assert slug.replace("-", "").isalnum() and len(slug) < 100


def test_a_policy_that_does_not_name_image_treats_it_as_sku():
    assert Policy("old", on_drift={"sku": Action.REVERT}).drift_action("image") is Action.REVERT
    assert (
        Policy("new", on_drift={"sku": Action.REVERT, "image": Action.IGNORE}).drift_action("image")
        == "ignore"
    )
    passive = dict.fromkeys(("sku", "subnets", "count", "settings"), Action.REPORT)
    assert Policy("observe", Action.REPORT, passive).only_observes
