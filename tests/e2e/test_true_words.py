"""A pull request says what merging its head does, and the merge then does that."""

import pytest

from bot.forge.github import GitHubForge
from tests.e2e.test_notices import edited, forge_calls, merge_pull, quiet_pass, said
from tests.support.git import git
from tests.support.kinds import ASG, UNIFORM
from tests.support.operating import drifted, hold, release
from tests.support.rig import dump

pytestmark = pytest.mark.sweep
BRANCH = "poolwarden/drift/web"


def edit_branch(rig, files=None, **changes):
    return rig.person.commit(files or {"pools/web.yaml": dump(rig.spec(branch=BRANCH) | changes)}, BRANCH)


@pytest.mark.parametrize(("count", "squash"), [(4, False), (3, False), (3, True)])
def test_an_edited_branch_says_how_many_nodes_go_and_they_do(rig, count, squash):
    group = drifted(rig, ASG)
    head = edit_branch(rig, count=count)
    rig.step()
    (pull,) = rig.github.pulls()
    assert (pull.title, pull.head) == (f"Set count {count} for web", head)
    assert head[:10] in pull.body and f"removes {7 - count} nodes" in pull.body
    assert "Nothing changes" not in pull.body
    quiet_pass(rig)
    rig.github.merge(1, squash=squash, delete_branch=squash)
    rig.settle()
    rig.assert_at_rest(count=count)
    assert len(rig.github.pulls("all")) == 1
    assert said(rig, 1) == [f"**Applied**.\n\n- `web` matches Git: count `{count}`."]
    group.set_count(7)
    assert (rig.settle().proposal.standing, group.desired) == ("open", 7)


def test_one_field_can_be_accepted_and_another_put_back(rig):
    group = rig.adopt(ASG)
    group.set_count(5)
    group.set_sku(ASG.skus[1])
    rig.step()
    edit_branch(rig, count=3)
    rig.github.merge(1)
    rig.settle()
    rig.assert_at_rest(count=3, sku=ASG.skus[1])


def test_a_merge_that_lands_after_the_fetch_is_not_taken_for_gits_old_value(rig):
    group = drifted(rig, ASG)
    listing = GitHubForge.open_pulls

    def merge_then_list(forge):
        if rig.github.pulls():
            rig.github.merge(1)
        return listing(forge)

    rig.patch.setattr(GitHubForge, "open_pulls", merge_then_list)
    rig.settle()
    rig.assert_at_rest(count=7)
    assert (group.desired, rig.cloud_writes(), len(rig.github.pulls("all"))) == (7, [], 1)


def test_whatever_else_a_person_does_to_the_branch_is_told(rig):
    rig.adopt(ASG, "api", bind=False)
    group = drifted(rig, ASG)
    (pull,) = rig.github.pulls()

    def body_after(files=None, **changes):
        edit_branch(rig, files, **changes)
        rig.step()
        return pull.body

    assert "`api`: **count goes from `3` to `1`**" in body_after(edited(rig, "api", count=1))
    assert "DELETED" in body_after(retire=True)
    assert "then in error: `pools/web.yaml:8:`" in body_after(retire=False, count="many")
    body_after(count=5)
    group.set_count(3)
    rig.step()
    assert "nothing left to propose" in pull.body and "adds 2 nodes" in pull.body
    rig.merge(count=4)
    rig.settle()
    assert "conflicts with the base branch" in pull.body


def test_a_proposal_that_would_resume_a_rollout_says_so(rig):
    group = rig.adopt(ASG, bounds=(1, 9))
    rig.merge(sku=ASG.skus[1])
    rig.step()
    group.set_bounds(1, 12)
    assert rig.settle().message.startswith("Paused")
    (pull,) = rig.github.pulls()
    assert "merging resumes it" in pull.body and "Nothing changes" not in pull.body
    assert "replaces 2 nodes and removes 1 node" in pull.body
    rig.github.merge(pull.number)
    rig.settle()
    rig.assert_at_rest(count=3, sku=ASG.skus[1])


def test_closing_silences_one_incident(rig):
    group = drifted(rig, ASG)
    rig.github.close(1)
    for count, standing in ((7, "declined"), (8, "open"), (7, "declined"), (3, None), (7, "open")):
        group.set_count(count)
        rig.clock.advance(60)
        assert getattr(rig.step().proposal, "standing", None) == standing
    rig.github.close(rig.github.pulls()[0].number)
    rig.lose_state()
    assert rig.step().proposal.standing == "declined"
    assert len(rig.github.issues("all")) == 1


def test_notes_outlive_updates_and_a_team_that_cannot_be_asked_stops_none(rig):
    rig.person.commit({"poolwarden.yaml": "pullRequests: {reviewers: [acme/platform, reviewer]}\n"})
    group = rig.adopt(ASG)
    group.set_count(5)
    assert "can't ask a team" in rig.step().proposal.note
    (pull,), (issue,) = rig.github.pulls(), rig.github.issues()
    pull.body, issue.body = f"Leave this until Monday.\n{pull.body}", f"{issue.body}\nSee the runbook."
    quiet_pass(rig)
    group.set_count(7)
    rig.step()
    assert (pull.title, pull.reviewers) == ("Accept live count 7 for web", ["reviewer"])
    assert pull.body.endswith("\n\nLeave this until Monday.") and "`5`" not in pull.body
    assert issue.body.endswith("\n\nSee the runbook.") and "`7`" in issue.body


def test_a_merges_comment_follows_each_pool(rig):
    rig.adopt(ASG, "api", bind=False)
    rig.adopt(ASG, policy=rig.policy(limits={"allowedSkus": ["m5.*"]}))
    number = merge_pull(rig, edited(rig, sku=ASG.skus[1]) | edited(rig, "api", sku=ASG.skus[1]))
    rig.step()
    assert "`api` is still to be finished" in said(rig, number)[0]
    assert "### Rolling\n\n- `api`: sku `m5.large` → `m6i.large`." in rig.github.issues()[0].body
    rig.settle()
    assert "`api` matches Git" in said(rig, number)[0] and "Rolling" not in rig.github.issues()[0].body
    rig.policy()
    rig.step()
    assert said(rig, number)[0].startswith("**Under way**") and "blocked" not in said(rig, number)[0]
    rig.settle()
    assert said(rig, number)[0].startswith("**Applied**")


@pytest.mark.parametrize("why", ["held", "merged in mid-pass"])
def test_drift_that_a_merged_branch_never_offered_is_proposed_and_not_undone(rig, why):
    group = drifted(rig, ASG)
    group.set_sku(ASG.skus[1])
    if why == "held":
        hold(rig)
        rig.step()
        assert "sku stays `m6i.large`" in rig.github.pulls()[0].body
        rig.github.merge(1)
        release(rig)
    else:
        update = GitHubForge.update_pull
        head = rig.github.pulls()[0].head

        def merge_the_old_head_first(forge, pull, *arguments):
            if pull.number == 1 and rig.github.pulls():
                updated = update(forge, pull, *arguments)
                git(rig.remote, "update-ref", f"refs/heads/{BRANCH}", head)
                rig.github.merge(1)
                return updated
            return update(forge, pull, *arguments)

        rig.patch.setattr(GitHubForge, "update_pull", merge_the_old_head_first)
        rig.step()
    rig.settle()
    assert (rig.spec()["count"], rig.cloud_writes()) == (7, [])
    assert [pull.title for pull in rig.github.pulls()] == ["Accept live sku m6i.large for web"]


def test_a_merge_that_the_cloud_overtook_is_not_called_applied(rig):
    group = rig.adopt(ASG)
    hold(rig)
    number = merge_pull(rig, edited(rig, count=5))
    rig.step()
    group.set_count(4)
    release(rig)
    rig.settle()
    assert group.desired == 4 and said(rig, number)[0].startswith("**Blocked**")


def test_a_pool_that_retries_a_failing_launch_stays_blocked_in_every_telling(rig):
    rig.adopt(UNIFORM)
    rig.fleet.out_of_stock.add(UNIFORM.skus[1])
    merge_pull(rig, edited(rig, sku=UNIFORM.skus[1]))
    assert rig.settle().status == "blocked"
    told = len(forge_calls(rig))
    for _ in range(4):
        rig.clock.advance(900)
        rig.step()
    assert [call for call in forge_calls(rig)[told:] if call.write] == []
