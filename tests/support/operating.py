"""What an on-call engineer does: holds, comments, and reading the answers."""

from contextlib import closing

from bot.app.adapters import open_repository
from bot.core.model.hold_edits import with_hold, without_hold
from bot.core.model.manual_holds import ManualHold
from bot.core.observed.hold_tag import HOLD_TAG
from bot.forge.markers import text_of
from tests.support.rig import HOUR

ON_CALL = "on-call"


def _edit_holds(rig, edit, root=""):
    with closing(open_repository(rig.remote, root, rig.clock)) as repository:
        return repository.holds.update(lambda holds: (edit(holds), "Edit the holds"))


def hold(rig, *pools, seconds=6 * HOUR):
    placed = ManualHold(rig.clock.now(), rig.clock.now() + seconds, ON_CALL, "incident")
    _edit_holds(rig, lambda holds: with_hold(holds, pools or ["web"], placed))


def release(rig, *pools):
    _edit_holds(rig, lambda holds: without_hold(holds, pools or ["web"], rig.clock.now()))


def stored_holds(rig, root=""):
    return _edit_holds(rig, lambda holds: holds, root)


def tag_hold(group, value):
    """None removes the tag."""
    with group.console():
        group.tags = {key: each for key, each in (group.tags | {HOLD_TAG: value}).items() if each is not None}


def say(rig, number, text, author=ON_CALL):
    rig.github.discussion.permissions[ON_CALL] = "write"
    rig.clock.advance(5)
    return rig.github.comment(number, text, author=author)


def answers(rig, number):
    return [text_of(body) for body in rig.github.comments(number) if "comment=answer" in body]


def drifted(rig, kind, count=7, **spec):
    """A pool whose drift is in pull request 1, and on the dashboard, which is issue 2."""
    group = rig.adopt(kind, **spec)
    group.set_count(count)
    rig.clock.advance(120)
    assert rig.step().proposal.number == 1
    return group
