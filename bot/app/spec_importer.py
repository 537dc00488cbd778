"""Names and writes the specs of imported groups, wherever they were found. It reads no cloud."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Final, NamedTuple, TypeVar

from bot.app.adoption import file_name, pool_names
from bot.app.checkout import Checkout
from bot.app.contexts import check_context, contexts_of
from bot.app.working_specs import WorkingSpecs
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.group import Group
from bot.core.model.pool import Pool
from bot.core.ports.specs import Tree
from bot.specs import scalars
from bot.specs.from_group import Extras, is_report_only, spec_from_group
from bot.specs.imported_defaults import fitted_to_defaults
from bot.specs.loader import YamlSpecs
from bot.specs.pool_files import draft_of
from bot.specs.reading import read_documents
from bot.specs.starter import SCHEMA_FILE, schema_line

T = TypeVar("T")

_MOST_FOLDERS: Final = 8
_FOLDER: Final = re.compile(r"\w(?:[\w.-]{0,62}\w)?")
_read_prefix: Final = scalars.matching(
    r"[a-z0-9][\w-]{0,23}",
    "the start of a pool's name",
    "use up to 24 letters, digits, '-' and '_', a letter or digit first",
    lower=True,
)


@dataclass(frozen=True, slots=True)
class SpecOptions:
    """The flags that every `import` takes, as typed."""

    prefix: str = ""
    into: str = ""
    policy: str | None = None
    context: str | None = None
    settings: bool = False
    dry_run: bool = False
    image: bool = False


class Candidate(NamedTuple):
    group: Group
    comment: str | None = None
    """The spec's first line, such as a Terraform address."""
    observe: str | None = None
    """Why it gets `policy: observe`, whatever --policy says. A sentence."""
    skip: str | None = None
    """Why it gets no spec."""
    why_no_image: str | None = None
    """Why --image can't write one for it."""


class Imported(NamedTuple):
    group: Group
    name: str
    file: Path
    text: str
    observe_only: bool


class Skipped(NamedTuple):
    group: Group
    reason: str


class SpecImporter:
    """Making one checks the options and the root's files, so make it before any slow read."""

    def __init__(self, path: Path, root: str, options: SpecOptions) -> None:
        self.options = options
        self._checkout = Checkout.find(path, root)
        self._prefix = _flag("--prefix", _prefix, options.prefix)
        self._folder = _flag("--into", self._folder_in_pools, options.into)
        self._context = (
            None if options.context is None else _flag("--context", check_context, options.context)
        )
        specs, tree = YamlSpecs(), WorkingSpecs(self._checkout).tree
        self.catalog = _valid_catalog(specs, tree)
        self._inheritance = specs.folders(tree).inheritance(f"{self._folder}/")
        self._policy = (
            None if options.policy is None else _flag("--policy", self._known_policy, options.policy)
        )

    @cached_property
    def owner(self) -> str:
        return self.catalog.settings.owner or self._checkout.default_owner()

    def write(self, candidates: Sequence[Candidate]) -> Iterator[Imported | Skipped]:
        """Yields what became of each group, as it goes. The groups' ids must differ."""
        checkout, pools = self._checkout, self.catalog.pools
        wanted = [each for each in candidates if not each.skip]
        groups = [each.group for each in wanted]
        contexts = contexts_of(groups, self._context) if self._context else {}
        names = pool_names(groups, [pool.name for pool in pools], pools, self._prefix)
        taken = {file.name.lower() for file in (checkout.folder / self._folder).glob("*")}
        header = schema_line(len(self._folder.parts)) if (checkout.folder / SCHEMA_FILE).is_file() else ""
        yield from (Skipped(each.group, each.skip) for each in candidates if each.skip)
        for group, comment, observe, _, why_no_image in wanted:
            name = names[group.id]
            extras = Extras(
                comment, observe, self._policy, contexts.get(group.id), self.options.settings, why_no_image
            )
            try:
                text = fitted_to_defaults(spec_from_group(name, group, extras), self._inheritance)
            except ValueError as reason:
                yield Skipped(group, str(reason))
                continue
            path = checkout.from_top(str(self._folder / file_name(name, taken)))
            if not self.options.dry_run and not checkout.add(path, header + text):
                raise PoolwardenError(
                    f"{path} appeared during the import, and was left alone. Run this again."
                )
            yield Imported(group, name, checkout.top / path, text, bool(observe) or is_report_only(group))

    def pool_of(self, imported: Imported) -> Pool:
        """With what it inherits from Defaults, and no file."""
        (document,) = read_documents(imported.text.encode())
        pool = draft_of("", document, self._inheritance).pool
        assert pool is not None
        return pool

    def notes(self) -> Iterator[str]:
        """After writing: the specs that a commit would leave out."""
        return iter(()) if self.options.dry_run else WorkingSpecs(self._checkout).notes()

    def _folder_in_pools(self, into: str) -> PurePosixPath:
        """From the root. The user may leave pools/ out."""
        parts = PurePosixPath(into.replace("\\", "/")).parts
        parts = parts[1:] if parts[:1] == ("pools",) else parts
        if len(parts) > _MOST_FOLDERS or not all(map(_FOLDER.fullmatch, parts)):
            raise ValueError(
                f"{scalars.shown(into)} is not a folder under pools/; write one such as prod/eu, at most "
                f"{_MOST_FOLDERS} deep, each name of up to 64 letters and digits with '-', '_' or '.' between"
            )
        folder = PurePosixPath("pools", *parts)
        for step in (folder, *folder.parents[:-1]):
            place = self._checkout.folder / step
            if place.is_symlink() or place.is_file():
                raise ValueError(f"{step} is a link or a file, and specs are read from real folders; move it")
        return folder

    def _known_policy(self, name: str) -> str:
        known = {each.casefold(): each for each in sorted(self.catalog.policies)}
        if name.casefold() not in known:
            raise ValueError(
                f"there is no policy named {scalars.shown(name)}; "
                f"add it under policies/, or use one of {', '.join(known.values())}"
            )
        return known[name.casefold()]


def _flag(flag: str, read: Callable[[str], T], text: str) -> T:
    try:
        return read(text)
    except ValueError as error:
        raise PoolwardenError(f"{flag}: {error}.") from None


def _prefix(text: str) -> str:
    prefix = text and _read_prefix(text)
    return f"{prefix}-" if prefix[-1:].isalnum() else prefix


def _valid_catalog(specs: YamlSpecs, tree: Tree) -> Catalog:
    catalog = specs.load(tree)
    # The one problem with no file is that there is no pools/ yet.
    if problems := [problem for problem in catalog.problems if problem.file or tree.entry("pools")]:
        raise PoolwardenError(
            f"{problems[0]}. Nothing was imported, since a broken file may hide a pool. "
            "`poolwarden validate` lists all that needs fixing."
        )
    return catalog
