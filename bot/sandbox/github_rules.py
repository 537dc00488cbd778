"""The simulated GitHub's rules: what an administrator sets, and what the REST API shows of it.

Once any is set, every push meets them, as from a token without the `workflows` permission.
"""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Final
from urllib.parse import unquote

from bot.sandbox import github_hook
from bot.sandbox.github_git import BareRepository
from bot.sandbox.github_model import Json, Rejection
from bot.sandbox.http import Request

CLOSURES: Final = {
    "archived": (
        "This repository was archived so it is read-only.",
        "Repository was archived so is read-only.",
    ),
    "sso": (
        "The 'example' organization has enabled or enforced SAML SSO.",
        "Resource protected by organization SAML enforcement. "
        "You must grant your Personal Access token access to this organization.",
    ),
    "quota": (
        "error: Repository is above its size quota. Contact GitHub Support for further assistance.",
        "",
    ),
}
"""Why a whole repository takes no push: what Git is told, and what the API says."""


class Rules:
    def __init__(self, bare_repo: Path) -> None:
        self._path = bare_repo.resolve()
        self.admin = False
        """Whether the caller may read classic branch protection."""
        self.closure: str | None = None
        self._rulesets: list[Json] = []
        self._classic: dict[str, list[Json]] = {}
        self._private: list[str] = []
        self._secrets: list[str] = []
        self._signers: list[str] = []

    # What an administrator does.

    def add_ruleset(
        self,
        name: str,
        *rules: str | Json,
        include: Sequence[str] = ("~ALL",),
        exclude: Sequence[str] = (),
        bypass: bool = False,
    ) -> None:
        """A rule is its type, or its JSON. `bypass` puts the caller on the bypass list."""
        self._rulesets.append(
            {
                "id": len(self._rulesets) + 1,
                "name": name,
                "enforcement": "active",
                "current_user_can_bypass": "always" if bypass else "never",
                "conditions": {"ref_name": {"include": include, "exclude": exclude}},
                "rules": [{"type": rule} if isinstance(rule, str) else rule for rule in rules],
            }
        )
        self.enforce()

    def protect(self, branch: str, *rules: str) -> None:
        """Classic protection, which also forbids force pushes and deletion."""
        self._classic[branch] = _classic(*rules)
        self.enforce()

    def note_protected(self, branch: str) -> None:
        """Shows a protection that BareRepository's own, quicker hook enforces."""
        self._classic[branch] = _classic("pull_request")

    def add_signing_key(self, email: str, public_key: str) -> None:
        self._signers.append(f"{email} {public_key.strip()}\n")
        self.enforce()

    def keep_private(self, email: str) -> None:
        self._private.append(email)
        self.enforce()

    def scan_for(self, secret: str) -> None:
        self._secrets.append(secret)
        self.enforce()

    def close(self, closure: str) -> None:
        """For one of CLOSURES."""
        self.closure = closure
        self.enforce()

    def enforce(self) -> None:
        hook, config, signers = (self._path / "hooks" / name for name in ("update", "rules.json", "signers"))
        hook.parent.mkdir(exist_ok=True)
        signers.write_text("".join(self._signers))
        rules = {"rulesets": self._rulesets, "classic": self._classic, "signers": str(signers)}
        closed = CLOSURES[self.closure][0] if self.closure else ""
        config.write_text(
            json.dumps(rules | {"closed": closed, "private": self._private, "secrets": self._secrets})
        )
        command = shlex.join([sys.executable, "-I", "-S", github_hook.__file__, str(config)])
        hook.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        hook.chmod(0o755)

    # The service.

    def check_open(self, request: Request) -> None:
        if self.closure == "sso" or (self.closure == "archived" and request.method != "GET"):
            raise Rejection(403, CLOSURES[self.closure][1])

    def get_branch_rules(self, request: Request, branch: str) -> list[Json]:
        return [
            rule | {"ruleset_source_type": "Repository", "ruleset_id": ruleset["id"]}
            for ruleset in self._rulesets
            if github_hook.covers(ruleset, unquote(branch))
            for rule in ruleset["rules"]
        ]

    def get_ruleset(self, request: Request, number: str) -> Json:
        if not 0 < int(number) <= len(self._rulesets):
            raise Rejection(404, "Not Found")
        return self._rulesets[int(number) - 1]

    def get_branch(self, request: Request, branch: str) -> Json:
        if (name := unquote(branch)) not in BareRepository(self._path).heads():
            raise Rejection(404, "Branch not found")
        classic = name in self._classic
        protected = classic or bool(self.get_branch_rules(request, branch))
        return {"name": name, "protected": protected, "protection": {"enabled": classic}}

    def get_branch_protection(self, request: Request, branch: str) -> Json:
        if not self.admin:
            raise Rejection(403, "Resource not accessible by integration")
        if not self.get_branch(request, branch)["protection"]["enabled"]:
            raise Rejection(404, "Branch not protected")
        kinds = {rule["type"] for rule in self._classic[unquote(branch)]}
        switches = {
            "enforce_admins": True,
            "allow_force_pushes": False,
            "allow_deletions": False,
            "required_signatures": "required_signatures" in kinds,
            "lock_branch": "update" in kinds,
        }
        protection: Json = {name: {"enabled": enabled} for name, enabled in switches.items()}
        if "pull_request" in kinds:
            protection["required_pull_request_reviews"] = {"required_approving_review_count": 1}
        if "required_status_checks" in kinds:
            protection["required_status_checks"] = {"contexts": ["build"]}
        return protection


def _classic(*rules: str) -> list[Json]:
    return [{"type": rule} for rule in (*rules, "non_fast_forward", "deletion")]
