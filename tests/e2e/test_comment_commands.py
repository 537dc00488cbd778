"""Commands in comments: who may give them, where, and that each runs once."""

import pytest

from bot.app.adapters import open_repository
from tests.e2e.test_notices import edited, merge_pull, quiet_pass
from tests.support.crash import Killer
from tests.support.git import git
from tests.support.kinds import ASG
from tests.support.operating import ON_CALL, answers, drifted, say, stored_holds
from tests.support.rig import HOUR, dump

pytestmark = pytest.mark.sweep
DASHBOARD = 2


def test_revert_undoes_the_drift_once(rig):
    group = drifted(rig, ASG)
    comment = say(rig, 1, "/poolwarden revert")
    assert (rig.settle().status, group.desired, rig.github.pulls()) == ("synced", 3, [])
    assert answers(rig, 1) == ["Reverting `web`: count from 7 to 3, unless the cloud changes again first."]
    assert comment.reactions == {(rig.github.login, "+1")}
    quiet_pass(rig)
    group.set_count(7)
    rig.github.pulls("closed")[0].comments.pop()  # someone deletes the answer
    for _ in range(2):
        assert (rig.settle().status, group.desired) == ("drifted", 7)
        rig.lose_state()


def test_strangers_edits_quotes_and_other_threads_do_nothing(rig):
    group = drifted(rig, ASG)
    rig.person.commit({"README.md": "Unrelated."}, "other")
    other = rig.github.open_pull("other", "Unrelated", author="reviewer").number
    ignored = [
        say(rig, 1, "/poolwarden revert", author="stranger"),
        say(rig, 1, "> /poolwarden revert\n\nShould we?"),
        say(rig, other, "/poolwarden hold web 6h"),
    ]
    outcome = quiet_pass(rig)
    assert "from stranger on #1 was ignored" in outcome.notes[0]
    assert [each.reactions for each in ignored] == [set()] * 3

    changed = say(rig, 1, "Looks odd.")
    rig.clock.advance(5)
    rig.github.discussion.edit(changed, "/poolwarden revert")
    rig.settle()
    assert group.desired == 7 and "has been edited" in answers(rig, 1)[0]

    rig.person.commit({"poolwarden.yaml": "commands: {allow: ['@Stranger']}\n"})
    rig.settle()
    assert group.desired == 3


def test_a_revert_is_refused_for_drift_that_its_writer_did_not_see(rig):
    group = drifted(rig, ASG)
    say(rig, 1, "/poolwarden revert")
    say(rig, DASHBOARD, "/poolwarden revert web")
    rig.clock.advance(5)
    group.set_count(9)
    rig.faults.inject(403, "github", "list_repository_comments")
    assert "can't be taken for now" in rig.reconcile().notes[0]
    rig.settle()  # by now the pull request shows 9
    assert group.desired == 9
    for number in (1, DASHBOARD):
        assert "wasn't up to date" in answers(rig, number)[0]
    say(rig, DASHBOARD, "/poolwarden revert web")
    rig.settle()
    assert group.desired == 3


def test_a_revert_that_a_limit_or_a_hold_stops_says_so_and_leaves_the_proposal(rig):
    group = drifted(rig, ASG, policy=rig.policy(limits={"maxScaleDown": 1}))
    say(rig, 1, "/poolwarden revert")
    rig.settle()
    rig.policy()
    say(rig, 1, "/poolwarden hold 1h")
    say(rig, 1, "/poolwarden revert")
    rig.settle()
    rig.clock.advance(2 * HOUR)
    assert (rig.settle().proposal.number, group.desired) == (1, 7)
    limited, _, held = answers(rig, 1)
    assert "not reverted" in limited and "maxScaleDown" in limited and "not reverted. Held until" in held


def test_a_comment_on_the_merged_pull_request_pauses_its_rollout_within_the_pass(rig):
    group = rig.adopt(ASG)
    number = merge_pull(rig, edited(rig, sku=ASG.skus[1]))

    def comment_once_surged(call):
        if group.desired == 4:
            rig.sandbox.network.after.clear()
            say(rig, number, "/poolwarden hold 6h errors are up @everyone <img>")

    rig.sandbox.network.after.append(comment_once_surged)
    assert rig.settle().hold.reason == "errors are up @everyone <img>"
    assert sum(machine.sku == ASG.skus[0] for machine in group.machines) == 3
    assert "`@everyone` `<img>.`" in rig.github.issues()[0].body
    say(rig, number, "/poolwarden release")
    rig.settle()
    rig.assert_at_rest(count=3, sku=ASG.skus[1])
    assert answers(rig, number)[1] == "Released `web`."


def test_a_hold_needs_no_lease_and_a_revert_waits_for_it(rig):
    group = drifted(rig, ASG)
    rig.adopt(ASG, "api", bind=False)
    other = open_repository(rig.remote, "", rig.clock)
    lease = other.acquire()
    say(rig, DASHBOARD, "/poolwarden hold a* 6h")
    say(rig, 1, "/poolwarden revert")
    rig.reconcile()
    assert (list(stored_holds(rig).pools), group.desired) == (["api"], 7)
    lease.release()
    other.close()
    assert (rig.settle().status, group.desired) == ("synced", 3)


def test_mistakes_are_answered_with_the_way_to_write_it(rig):
    drifted(rig, ASG)
    mistakes = {
        "/poolwarden hold 6h": "must name its pools",
        "/poolwarden hold wbe 6h": "No pool is named 'wbe'",
        "/poolwarden hold web 31d": "at most 30d",
        "/poolwarden revert --all": "Name each pool",
        "/poolwarden release web": "no hold to end",
    }
    comments = [say(rig, DASHBOARD, text) for text in mistakes]
    rig.step()
    for words, answer, comment in zip(mistakes.values(), answers(rig, DASHBOARD), comments, strict=True):
        assert words in answer and comment.reactions == {(rig.github.login, "confused")}
    assert stored_holds(rig).pools == {}


def test_each_root_takes_a_command_for_its_own_pools(rig):
    def specs(count, roots):
        pool = {"apiVersion": "poolwarden/v1", "kind": "Pool", **ASG.location, "count": count}
        return {f"{root}/pools/p.yaml": dump(pool | {"name": root, "cloudName": root}) for root in roots}

    rig.person.commit(specs(3, "abc"))
    number = merge_pull(rig, specs(4, "ab"), squash=True)
    say(rig, number, "/poolwarden hold 1h")
    for root in "abc":
        rig.reconcile(root=root)
    assert [list(stored_holds(rig, root).pools) for root in "abc"] == [["a"], ["b"], []]
    assert [answer[:7] for answer in answers(rig, number)] == ["In `a`:", "In `b`:"]


@pytest.mark.parametrize("before", [False, True], ids=["after", "before"])
def test_each_command_runs_once_although_every_run_is_killed(rig, before):
    group = drifted(rig, ASG)
    comments = [say(rig, 1, f"/poolwarden {words}") for words in ("hold 6h", "release", "revert")]
    killer, survived = Killer(rig), set()

    def is_new(writes):
        seen = (
            writes[-1],
            writes.count(writes[-1]),
            git(rig.remote, "for-each-ref", "refs/heads/poolwarden/holds"),
        )
        return seen not in survived and not survived.add(seen)

    kills = 0
    while killer.run(is_new, before=before):
        kills += 1
    assert kills > 10
    log = git(rig.remote, "log", "--format=%s", "poolwarden/holds").splitlines()
    assert log == [f"Take a command from {ON_CALL} on 1"] * 3
    assert [answer.split()[0] for answer in answers(rig, 1)] == ["Holding", "Released", "Reverting"]
    assert all(comment.reactions == {(rig.github.login, "+1")} for comment in comments)
    assert (group.desired, stored_holds(rig).pools) == (3, {})
    group.set_count(7)
    assert rig.settle().status == "drifted"


def test_a_hold_cancels_a_revert_that_has_not_begun(rig):
    group = drifted(rig, ASG)
    say(rig, 1, "/poolwarden revert")
    say(rig, 1, "/poolwarden hold 1h no, wait")
    rig.settle()
    rig.clock.advance(2 * HOUR)
    assert (rig.settle().status, group.desired) == ("drifted", 7)


def test_a_revert_is_not_for_a_later_incident_or_for_what_the_dashboard_did_not_show(rig):
    group = drifted(rig, ASG)
    say(rig, 1, "/poolwarden revert", author="newcomer")
    for count in (3, 7):
        group.set_count(count)
        rig.clock.advance(HOUR)
        rig.step()
    rig.github.discussion.permissions["newcomer"] = "write"
    assert (rig.settle().status, group.desired) == ("drifted", 7)

    group.set_count(20)
    rig.clock.advance(60)
    rig.step(pools=["web"])
    say(rig, DASHBOARD, "/poolwarden revert web")
    assert (rig.settle().status, group.desired) == ("drifted", 20)


def test_one_failed_poll_delays_a_hold_by_one_poll_and_a_refused_answer_is_not_retried(rig):
    group = rig.adopt(ASG)
    say(rig, merge_pull(rig, edited(rig, sku=ASG.skus[1])), "/poolwarden hold 6h")
    rig.faults.inject(403, "github", "list_repository_comments")
    rig.faults.inject(403, "github", "create_comment", times=None)
    assert rig.settle().hold and sum(each.active and each.sku == ASG.skus[0] for each in group.machines) == 3
    rig.clock.advance(600)
    quiet_pass(rig)
