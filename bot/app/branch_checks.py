"""Whether a forge's rules would refuse what the bot pushes to each of its branches."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from bot.core.model.branch_rules import BranchRule, Restricts
from bot.core.model.committer import DEFAULT_COMMITTER
from bot.core.ports.repo import Snapshot
from bot.core.text import listed
from bot.engine.pulls.edits import DRIFT_TOPIC, NAMES_TOPIC
from bot.repo.holds_format import HOLDS_FILE
from bot.repo.layout import HEADS, Layout
from bot.repo.signing import KEY_VARIABLE
from bot.repo.state_format import STATE_FILE

_APPENDED: Final = frozenset({Restricts.CREATION, Restricts.UPDATE})
_REWRITTEN: Final = _APPENDED | {Restricts.FORCE_PUSH, Restricts.DELETION}
_EXEMPT: Final = "Exclude the bot's branches from it, or let the bot bypass it."
_BY_PULL_REQUEST: Final = "Names will be written back by pull request."


class Finding(NamedTuple):
    fails: bool | None
    """None if only a push can tell."""
    text: str


@dataclass(frozen=True, slots=True)
class BotBranch:
    name: str
    needs: frozenset[Restricts]
    message: str
    """A typical one."""
    path: str
    is_base: bool = False


def bot_branches(layout: Layout, snapshot: Snapshot, pool: str) -> list[BotBranch]:
    """One drift branch stands for them all: one that exists, or else this pool's."""
    drift = min((t for t in snapshot.branches if t.startswith(DRIFT_TOPIC)), default=DRIFT_TOPIC + pool)
    spec, names = f"{layout.folder}pools/{pool}.yaml", f"Record the cloud name of {pool}"
    return [
        BotBranch(snapshot.base_branch, frozenset({Restricts.UPDATE}), names, spec, is_base=True),
        BotBranch(layout.state_ref.removeprefix(HEADS), _APPENDED, "Record changes to 2 pools", STATE_FILE),
        BotBranch(layout.holds_ref.removeprefix(HEADS), _APPENDED, f"Release {pool}", HOLDS_FILE),
        BotBranch(layout.branch(drift), _REWRITTEN, f"Accept live count 5 for {pool}", spec),
        BotBranch(layout.branch(NAMES_TOPIC), _REWRITTEN, names, spec),
    ]


def judge_rules(
    branches: Sequence[BotBranch], rules_of: Callable[[str], Sequence[BranchRule]], email: str, signs: bool
) -> Iterator[Finding]:
    """One finding for each rule that matters, with every branch that it matters on."""
    found: dict[Finding, list[str]] = {}
    for branch in branches:
        for rule in rules_of(branch.name):
            if verdict := _judge(rule, branch, email, signs):
                fails, text = verdict.fails, f"{rule.source} {rule.demand}. {verdict.text}"
                if fails and not rule.certain:
                    fails, text = None, f"{text} These credentials may be exempt already."
                found.setdefault(Finding(fails, text), []).append(branch.name)
    for (fails, text), names in found.items():
        yield Finding(fails, f"On {listed(list(dict.fromkeys(names)), 5)}, {text}")


def _judge(rule: BranchRule, branch: BotBranch, email: str, signs: bool) -> Finding | None:
    if rule.restricts is Restricts.UNKNOWN:
        return Finding(None, "Run this with such a token to check it.")
    if rule.restricts is Restricts.SIGNATURE:
        return _judge_signature(email, signs)
    refused = Finding(False, _BY_PULL_REQUEST) if branch.is_base else Finding(True, _EXEMPT)
    texts: Mapping[Restricts, str] = {
        Restricts.EMAIL: email,
        Restricts.MESSAGE: branch.message,
        Restricts.BRANCH_NAME: branch.name,
        Restricts.PATH: branch.path,
    }
    if rule.restricts not in texts:
        return refused if rule.restricts in branch.needs else None
    if rule.restricts is Restricts.BRANCH_NAME and branch.is_base:
        return None
    if rule.allows is None:
        return Finding(None, "That pattern can't be tried here.")
    if rule.allows(texts[rule.restricts]):
        varies = rule.restricts is Restricts.MESSAGE
        return Finding(None, "A typical message of the bot's passes, but they vary.") if varies else None
    if rule.restricts is Restricts.EMAIL:
        return Finding(True, f"The bot commits as {email}. Set commits.email to an address that it allows.")
    if rule.restricts is Restricts.MESSAGE and branch.is_base:
        return Finding(False, f"{_BY_PULL_REQUEST} Squash the bot's, with a message that passes.")
    return refused


def _judge_signature(email: str, signs: bool) -> Finding:
    if not signs:
        return Finding(True, f"Set {KEY_VARIABLE} and commits.email.")
    if email == DEFAULT_COMMITTER.email:
        return Finding(True, "Set commits.email to an address of the account that has the signing key.")
    return Finding(None, f"The key must be a signing key of the account that has the address {email}.")
