"""The simulated GitHub's update hook: refuses a push of one ref as GitHub does, and in its words.

Git runs this file as a script, so it imports nothing of poolwarden.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Final

Json = dict[str, Any]

_BY_PULL_REQUEST: Final = {
    "update": "Cannot update this protected ref.",
    "pull_request": "Changes must be made through a pull request.",
    "merge_queue": "Changes must be made through the merge queue",
    "required_status_checks": 'Required status check "build" is expected.',
}
_METADATA: Final = {
    "commit_message_pattern": ("Commit message", "%B"),
    "commit_author_email_pattern": ("Commit author email address", "%ae"),
    "committer_email_pattern": ("Committer email address", "%ce"),
}
_OPERATORS: Final = {
    "starts_with": ("start with a matching pattern", r"\A{}"),
    "ends_with": ("end with a matching pattern", r"{}\Z"),
    "contains": ("contain a matching pattern", "{}"),
    "regex": ("match a given regex pattern", ""),
}


def covers(ruleset: Json, branch: str) -> bool:
    """A star stays within one part of a name, and `**/` spans any number of parts."""

    def matches(pattern: str) -> bool:
        glob = re.escape(pattern.removeprefix("refs/heads/")).replace(r"\*\*/", "(.+/)?")
        return pattern == "~ALL" or bool(re.fullmatch(glob.replace(r"\*", "[^/]*"), branch))

    names = ruleset["conditions"]["ref_name"]
    return any(map(matches, names["include"])) and not any(map(matches, names["exclude"]))


class _Push:
    def __init__(self, config: Json, ref: str, old: str, new: str) -> None:
        self._config, self._ref, self._branch = config, ref, ref.removeprefix("refs/heads/")
        self._old, self._new = (commit if commit.strip("0") else None for commit in (old, new))
        self._commits = _git("rev-list", new, "--not", "--all").split() if self._new else []

    def refusal(self) -> Iterator[str]:
        config = self._config
        if config["closed"]:
            yield config["closed"]
        if {_show(commit, "%ae") for commit in self._commits if config["private"]} & set(config["private"]):
            yield "error: GH007: Your push would publish a private email address."
        if self._ref == self._branch:
            return
        if workflow := next(self._new_workflows(), None):
            yield (
                f"refusing to allow a GitHub App to create or update workflow `{workflow}` "
                "without `workflows` permission"
            )
        if broken := list(self._violations(config["classic"].get(self._branch, ()))):
            yield f"error: GH006: Protected branch update failed for {self._ref}.\n"
            yield from (f"- {each}" for each in broken)
        rules = [
            rule
            for ruleset in config["rulesets"]
            if covers(ruleset, self._branch) and ruleset["current_user_can_bypass"] != "always"
            for rule in ruleset["rules"]
        ]
        if broken := [*self._violations(rules), *self._secrets()]:
            yield f"error: GH013: Repository rule violations found for {self._ref}."
            yield f"Review all repository rules at https://github.invalid/rules?ref={self._ref}\n"
            yield from (f"- {each}" for each in broken)

    def _violations(self, rules: Sequence[Json]) -> Iterator[str]:
        old, new = self._old, self._new
        for rule in rules:
            kind, parameters = rule["type"], rule.get("parameters", {})
            checks_creation = kind == "required_status_checks" and not parameters.get(
                "do_not_enforce_on_create"
            )
            if kind == "creation" and not old:
                yield "Cannot create ref due to creations being restricted."
            elif kind == "deletion" and not new:
                yield "Cannot delete this branch"
            elif kind == "non_fast_forward" and old and new and _git("rev-list", f"{new}..{old}"):
                yield "Cannot force-push to this branch"
            elif kind in _BY_PULL_REQUEST and new and (old or checks_creation):
                yield _BY_PULL_REQUEST[kind]
            elif kind == "required_signatures" and not all(map(self._is_verified, self._commits)):
                yield "Commits must have verified signatures."
            elif kind == "branch_name_pattern" and not old:
                yield from _mismatch("Branch name", parameters, [self._branch])
            elif kind in _METADATA:
                what, field = _METADATA[kind]
                yield from _mismatch(what, parameters, [_show(commit, field) for commit in self._commits])

    def _is_verified(self, commit: str) -> bool:
        """By a key of the account that has the committer's address."""
        signers = f"gpg.ssh.allowedSignersFile={self._config['signers']}"
        verdict, *addresses = _git("-c", signers, "show", "-s", "--format=%G? %GS %ce", commit).split()
        return verdict == "G" and addresses[0] == addresses[1]

    def _new_workflows(self) -> Iterator[str]:
        """Those that no branch has with the same path and content."""

        def workflows(commit: str) -> set[str]:
            return set(_git("ls-tree", "-r", commit, ".github/workflows").splitlines())

        if self._new and (found := workflows(self._new)):
            known = map(workflows, _git("for-each-ref", "--format=%(objectname)", "refs/heads").split())
            yield from (line.partition("\t")[2] for line in sorted(found.difference(*known)))

    def _secrets(self) -> Iterator[str]:
        if any(text in _git("show", commit) for text in self._config["secrets"] for commit in self._commits):
            yield "GITHUB PUSH PROTECTION\n    - Push cannot contain secrets"


def _mismatch(what: str, parameters: Mapping[str, Any], values: Sequence[str]) -> Iterator[str]:
    words, form = _OPERATORS[parameters["operator"]]
    pattern, negate = parameters["pattern"], parameters.get("negate", False)
    regex = form.format(re.escape(pattern)) if form else pattern
    if any(bool(re.search(regex, value)) == negate for value in values):
        yield f"{what} must {'not ' if negate else ''}{words}: {pattern}"


def _show(commit: str, field: str) -> str:
    return _git("show", "-s", f"--format={field}", commit)


def _git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    sys.exit("\n".join(_Push(json.loads(Path(sys.argv[1]).read_text()), *sys.argv[2:]).refusal()) or None)
