"""The policies that pools can name. A pool whose policy is broken is in error, and gets no fallback."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bot.core.model.catalog import Problem
from bot.core.model.policy import Policy
from bot.specs import scalars
from bot.specs.document import Document, Fault
from bot.specs.policy_schema import PolicySpec
from bot.specs.reading import read_documents
from bot.specs.section import validate

BUILT_IN = ("observe", "review", "enforce")
DEFAULT_POLICY = "review"
_UNDER_POOLS = {"pool": "a Pool", "defaults": "a Defaults document"}


@dataclass(frozen=True, slots=True)
class PolicyDraft:
    file: str
    line: int
    name: str | None
    """None if it can't be told which policy this was meant to be."""
    policy: Policy | None
    faults: tuple[Fault, ...]


def read_policy_file(path: str, content: bytes) -> list[PolicyDraft]:
    return [_draft(path, document) for document in read_documents(content)]


def _draft(path: str, document: Document) -> PolicyDraft:
    spec, faults = validate(PolicySpec, document)
    if what := _UNDER_POOLS.get((document.peek("kind") or "").lower()):
        faults = [Fault(document.line("kind"), f"{what} has no effect under policies/; move it to pools/")]
    try:
        # Repeated keys may be two policies that lack a --- between them.
        name = None if document.faults else scalars.name(document.peek("name"))
    except ValueError:
        name = None
    return PolicyDraft(path, document.line("name"), name, spec.to_policy() if spec else None, tuple(faults))


@cache
def built_in_policies() -> Mapping[str, Policy]:
    package = Path(__file__).parent.parent
    folder = package / "policies" if (package / "policies").is_dir() else package.parent / "policies"
    documents = [read_documents((folder / f"{name}.yaml").read_bytes())[0] for name in BUILT_IN]
    policies = [PolicySpec.model_validate(document.data).to_policy() for document in documents]
    return {policy.name: policy for policy in policies}


class PolicyIndex:
    """Names are matched without case."""

    def __init__(self, files: Iterable[list[PolicyDraft] | Problem]) -> None:
        self.problems: list[Problem] = []
        self._valid = dict(built_in_policies())
        self._broken: dict[str, str] = {}
        self._unreadable_file: str | None = None
        drafts: list[PolicyDraft] = []
        for file in files:
            if isinstance(file, Problem):
                self.problems.append(file)
                self._unreadable_file = self._unreadable_file or file.file
            else:
                drafts += file
        uses = Counter(draft.name.casefold() for draft in drafts if draft.name)
        for draft in drafts:
            self._add(draft, repeated=uses[(draft.name or "").casefold()] > 1)

    def _add(self, draft: PolicyDraft, *, repeated: bool) -> None:
        self.problems += [Problem(fault.message, draft.file, fault.line) for fault in draft.faults]
        if repeated:
            message = f"more than one policy is named {draft.name!r}; rename or remove all but one"
            self.problems.append(Problem(message, draft.file, draft.line))
        if draft.name is None:
            self._unreadable_file = self._unreadable_file or draft.file
        elif draft.policy is None or repeated:
            self.mark_broken(draft.name, draft.file)
        else:
            self._valid[draft.name.casefold()] = draft.policy

    def mark_broken(self, name: str, file: str) -> None:
        self._valid.pop(name.casefold(), None)
        self._broken[name.casefold()] = file

    def usable(self) -> dict[str, Policy]:
        return {} if self._unreadable_file else {policy.name: policy for policy in self._valid.values()}

    def find(self, name: str) -> Policy:
        """Raises ValueError with the reason that a pool can't use it."""
        if file := self._broken.get(name.casefold()):
            raise ValueError(f"its policy {name!r} has an error; fix {file}")
        if self._unreadable_file:
            raise ValueError(
                f"its policy {name!r} may be in {self._unreadable_file}, which has an error; fix that"
            )
        if policy := self._valid.get(name.casefold()):
            return policy
        guess = scalars.nearest(name, self.usable())
        remedy = (
            f"did you mean {guess!r}?" if guess else f"add it under policies/, or use {', '.join(BUILT_IN)}"
        )
        raise ValueError(f"there is no policy named {name!r}; {remedy}")
