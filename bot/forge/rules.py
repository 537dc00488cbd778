"""Reads the rules for a branch: GitHub's rulesets and classic protection, and Gitea's protections.

Rules that these credentials may bypass are left out.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Final
from urllib.parse import quote

from pydantic import StringConstraints, TypeAdapter

from bot.core.errors import AccessDenied
from bot.core.model.branch_rules import BranchRule, Restricts
from bot.forge.api import Api, NotFound

Json = dict[str, Any]

_DEMANDS: Final = {
    "creation": (Restricts.CREATION, "restricts creation"),
    "update": (Restricts.UPDATE, "restricts updates"),
    "deletion": (Restricts.DELETION, "restricts deletion"),
    "non_fast_forward": (Restricts.FORCE_PUSH, "blocks force pushes"),
    "required_signatures": (Restricts.SIGNATURE, "requires signed commits"),
    "pull_request": (Restricts.UPDATE, "requires a pull request"),
    "merge_queue": (Restricts.UPDATE, "requires the merge queue"),
    "required_status_checks": (Restricts.UPDATE, "requires status checks"),
    "required_deployments": (Restricts.UPDATE, "requires deployments"),
    "workflows": (Restricts.UPDATE, "requires workflows to pass"),
    "code_scanning": (Restricts.UPDATE, "requires code scanning"),
}
"""By GitHub's name for the rule."""
_PATTERNS: Final = {
    "commit_message_pattern": (Restricts.MESSAGE, "commit messages"),
    "commit_author_email_pattern": (Restricts.EMAIL, "authors' addresses"),
    "committer_email_pattern": (Restricts.EMAIL, "committers' addresses"),
    "branch_name_pattern": (Restricts.BRANCH_NAME, "branch names"),
}
_OPERATORS: Final[Mapping[str, tuple[str, Callable[[str, str], bool]]]] = {
    "starts_with": ("start with", str.startswith),
    "ends_with": ("end with", str.endswith),
    "contains": ("contain", str.__contains__),
}
_GLOB_PARTS: Final = {"**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")", ",": "|"}
_CLASSIC: Final = "its branch protection"
_HIDDEN: Final = BranchRule(Restricts.UNKNOWN, _CLASSIC, "is shown only to an administrator", certain=False)


class BranchRules:
    def __init__(self, api: Api, full_name: str) -> None:
        self._api, self._repo = api, f"/repos/{full_name}"
        self._rulesets: dict[int, Json] = {}

    def of(self, branch: str) -> list[BranchRule]:
        """The branch need not exist."""
        if self._api.gitea:
            return list(self._gitea(branch))
        return [*self._from_rulesets(branch), *self._classic(branch)]

    @property
    def shows_new_branches(self) -> bool:
        """Whether `of` finds every rule for a branch that doesn't exist yet."""
        return self._api.gitea and self._gitea_protections is not None

    def close(self) -> None:
        self._api.close()

    def _from_rulesets(self, branch: str) -> Iterator[BranchRule]:
        try:
            rules = list(self._api.pages(f"{self._repo}/rules/branches/{quote(branch, safe='')}"))
        except AccessDenied as denial:
            if isinstance(denial, NotFound) or "Upgrade to GitHub" in str(denial):
                return  # An older server, or a plan without rulesets.
            raise
        for rule in rules:
            ruleset = self._ruleset(rule["ruleset_id"])
            bypass = ruleset.get("current_user_can_bypass")
            if bypass in ("always", "exempt"):
                continue
            source = f'the ruleset "{ruleset.get("name", rule["ruleset_id"])}"'
            if rule["type"] in _DEMANDS:
                yield _rule(rule["type"], source, certain=bypass is not None)
            elif rule["type"] in _PATTERNS:
                restricts, what = _PATTERNS[rule["type"]]
                demand, allows = _pattern(rule["parameters"])
                yield BranchRule(restricts, source, f"requires {what} {demand}", allows, bypass is not None)

    def _ruleset(self, number: int) -> Json:
        if number not in self._rulesets:
            self._rulesets[number] = self._get(f"rulesets/{number}") or {}
        return self._rulesets[number]

    def _classic(self, branch: str) -> Iterator[BranchRule]:
        path = f"branches/{quote(branch, safe='')}"
        found = self._get(path) or {}
        if not found.get("protection", {}).get("enabled", found.get("protected")):
            return
        if (protection := self._get(f"{path}/protection")) is None:
            yield _HIDDEN
            return

        def is_on(name: str) -> bool:
            return bool(protection.get(name, {}).get("enabled"))

        # Whoever can read this is often an administrator, who is exempt unless the rule says otherwise.
        binding = is_on("enforce_admins")
        if reviews := protection.get("required_pull_request_reviews"):
            exceptions = any(reviews.get("bypass_pull_request_allowances", {}).values())
            yield _rule("pull_request", _CLASSIC, certain=binding and not exceptions)
        if protection.get("required_status_checks", {}).get("contexts"):
            yield _rule("required_status_checks", _CLASSIC, certain=binding)
        if is_on("lock_branch") or "restrictions" in protection:
            yield _rule("update", _CLASSIC, certain=binding and is_on("lock_branch"))
        if is_on("required_signatures"):
            yield _rule("required_signatures", _CLASSIC, certain=binding)
        if not is_on("allow_force_pushes"):
            yield _rule("non_fast_forward", _CLASSIC)
        if not is_on("allow_deletions"):
            yield _rule("deletion", _CLASSIC)

    def _gitea(self, branch: str) -> Iterator[BranchRule]:
        if self._gitea_protections is None:
            found = self._get(f"branches/{quote(branch)}") or {}
            if found.get("protected"):
                yield from () if found["user_can_push"] else [_rule("update", _CLASSIC)]
                yield from (_rule("deletion", _CLASSIC), _HIDDEN)
            return
        # They come in order of priority, and only the first that matches counts.
        rule = next((each for each in self._gitea_protections if _covers(each["rule_name"], branch)), None)
        if rule is None:
            return
        source = f'the branch protection "{rule["rule_name"]}"'
        for kind, switch, listing in (
            ("update", "push", "whitelist"),
            ("non_fast_forward", "force_push", "allowlist"),
        ):
            if not rule.get(f"enable_{switch}"):
                yield _rule(kind, source)
            elif rule.get(f"enable_{switch}_{listing}") and self._login not in (
                rule[f"{switch}_{listing}_usernames"] or ()
            ):
                yield _rule(kind, source, certain=not rule[f"{switch}_{listing}_teams"])
        yield _rule("deletion", source)
        if rule["require_signed_commits"]:
            yield _rule("required_signatures", source)
        if files := rule["protected_file_patterns"]:
            globs = [glob.strip() for glob in files.lower().split(";")]
            yield BranchRule(
                Restricts.PATH,
                source,
                f"protects the files {files!r}",
                lambda path: not any(_covers(glob, path.lower(), separators="./") for glob in globs),
            )

    @cached_property
    def _gitea_protections(self) -> list[Json] | None:
        """None unless the credentials administer the repository."""
        found: list[Json] | None = self._get("branch_protections")
        return found

    @cached_property
    def _login(self) -> str:
        return str(self._api.call("GET", "/user")["login"])

    def _get(self, path: str) -> Any:
        with suppress(AccessDenied):
            return self._api.call("GET", f"{self._repo}/{path}")
        return None


def _rule(kind: str, source: str, *, certain: bool = True) -> BranchRule:
    restricts, demand = _DEMANDS[kind]
    return BranchRule(restricts, source, demand, certain=certain)


def _pattern(parameters: Json) -> tuple[str, Callable[[str], bool] | None]:
    pattern, negate = parameters["pattern"], bool(parameters.get("negate"))
    verb, test = _OPERATORS.get(parameters["operator"], ("match", None))
    matches = (lambda text: test(text, pattern)) if test else _regex(pattern)
    demand = f'{"not " if negate else ""}to {verb} "{pattern}"'
    return demand, (lambda text: matches(text) != negate) if matches else None


def _regex(pattern: str) -> Callable[[str], bool] | None:
    """By an engine that, like GitHub's and unlike `re`, takes linear time on any pattern."""
    try:
        matching: TypeAdapter[str] = TypeAdapter(Annotated[str, StringConstraints(pattern=pattern)])
    except Exception:  # pydantic doesn't export its error for a pattern that it can't compile.
        return None
    return matching.validator.isinstance_python


def _covers(glob: str, name: str, separators: str = "/") -> bool:
    """Gitea's globs. A plain name is compared without case."""
    if not re.search(r"[*?\[{]", glob):
        return glob.lower() == name.lower()
    parts = (
        "[^" + part[2:]
        if part.startswith("[!")
        else part
        if part.startswith("[")
        else _GLOB_PARTS.get(part, re.escape(part)).replace("^/", f"^{separators}")
        for part in re.findall(r"\*\*|\[.+?\]|.", glob)
    )
    matches = _regex(f"^(?:{''.join(parts)})$")
    return bool(matches and matches(name))
