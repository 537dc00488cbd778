"""The Specs port for YAML files: a root's settings, policies and pools as one Catalog."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog, Problem, Settings
from bot.core.model.explanation import Explanation
from bot.core.model.pool import Source
from bot.core.ports.specs import SpecEditor, Tree
from bot.core.values import Value
from bot.specs.document import Document, Unreadable
from bot.specs.files import FileCache, check_folder_size, yaml_files
from bot.specs.folders import Folders, PoolFile
from bot.specs.inheritance import Inheritance, Layer
from bot.specs.limits import MAX_POOLS
from bot.specs.membership import broken_stages, empty_stages
from bot.specs.policies import PolicyIndex, read_policy_file
from bot.specs.pool_files import Draft
from bot.specs.reading import read_documents
from bot.specs.resolver import PoolResolver
from bot.specs.scalars import nearest, shown
from bot.specs.section import validate
from bot.specs.settings_schema import Defaults, SettingsSpec
from bot.specs.stage_schema import repeated_names
from bot.specs.templates import read_template

SETTINGS_FILES = ("poolwarden.yaml", "poolwarden.yml")
_NO_POOLS = (
    "there is no pools/ folder here that Git would keep (it needs a file in it); "
    "run this in the directory that holds it, "
    "name that directory with --root, or start one with `poolwarden init` and push it"
)


class _SettingsFile(NamedTuple):
    spec: SettingsSpec | None
    """None if it is broken."""
    problems: Sequence[Problem] = ()
    inheritance: Inheritance = Inheritance(settings_broken=True)
    stage_places: Sequence[Source] = ()
    gates_place: Source | None = None


class YamlSpecs:
    """Keep one for as long as the process runs: it parses a file again only when its digest changes."""

    def __init__(self) -> None:
        self._files = FileCache()
        self._edited: ChainMap[tuple[str, bytes, str, Inheritance | None], bytes] = ChainMap()
        """Results of `edit`. Each is dropped once it has gone unused from one load to the next."""

    def load(self, tree: Tree) -> Catalog:
        read = self._settings(tree)
        policies = self._policies(tree)
        files = self._pool_files(tree)
        folders = Folders(read.inheritance, {} if isinstance(files, Problem) else files)
        drafts, file_problems = ([], [files]) if isinstance(files, Problem) else _drafts(files, folders)
        hiding = [*folders.broken_files, *(problem.file or "pools" for problem in file_problems)]
        for draft in drafts:
            # A policy under pools/ is an error. It may be meant to override a built-in, so that isn't used.
            if draft.kind == "policy" and draft.name:
                policies.mark_broken(draft.name, draft.source.file)
                file_problems += [Problem(f.message, draft.source.file, f.line) for f in draft.faults]
        drafts = [draft for draft in drafts if not (draft.kind == "policy" and draft.name)]
        defaults = (read.spec.defaults or Defaults.model_construct()) if read.spec else None
        settings = read.spec.to_settings() if read.spec else Settings()
        templates = self._templates(tree, drafts)
        resolver = PoolResolver(defaults, policies, templates, settings.stages, read.gates_place)
        pools, pool_problems = resolver.pools(drafts)
        self._files.forget_unused()
        self._edited = ChainMap({}, self._edited.maps[0])
        # What is wrong with Defaults comes before all the pools that wait on it.
        in_pools = sorted(
            folders.problems + file_problems + pool_problems,
            key=lambda each: (each.file not in folders.broken_files, each.file or "", each.line or 0),
        )
        labels = _broken_labels(drafts, {problem.pool for problem in pool_problems})
        hiding += (problem.file or "pools" for problem in pool_problems if problem.pool is None)
        broken = broken_stages(settings.stages, labels, hiding)
        return Catalog(
            pools=tuple(pools),
            policies=policies.usable(),
            settings=settings,
            problems=(*read.problems, *policies.problems, *in_pools),
            broken_stages=broken,
            warnings=tuple(empty_stages(settings.stages, read.stage_places, pools, broken)),
            broken_labels=labels,
        )

    def settings(self, tree: Tree) -> Settings | None:
        spec = self._settings(tree).spec
        return spec.to_settings() if spec else None

    def edit(
        self,
        path: str,
        content: bytes,
        edits: Mapping[str, Mapping[str, Value]],
        inheritance: Inheritance | None = None,
    ) -> bytes:
        from bot.specs.editor import edit_file  # Imported late, as most runs edit nothing.

        # An open proposal asks for the same edit at every poll. Unlike ==, repr tells true from 1.
        key = (path, content, repr(edits), inheritance)
        edited = self._edited[key] = self._edited.get(key) or edit_file(path, content, edits, inheritance)
        return edited

    def explain(self, tree: Tree, name: str) -> Explanation:
        """Raises PoolwardenError if no spec has that name."""
        from bot.specs.explaining import explained_values

        catalog = self.load(tree)
        pool = next((each for each in catalog.pools if each.name.casefold() == name.casefold()), None)
        if pool is None:
            return Explanation(name, errors=_why_not_loaded(catalog, name))
        read, file = self._settings(tree), pool.source.file
        documents = read_documents(tree.read([file])[file])
        own = next(each for each in documents if each.peek("name") == pool.name)
        values = explained_values(pool, self.folders(tree).inheritance(file).apply(own))
        places = dict(zip((stage.name for stage in catalog.settings.stages), read.stage_places, strict=True))
        return Explanation(pool.name, pool.source, tuple(values), pool.stage, places.get(pool.stage or ""))

    def editor(self, tree: Tree) -> SpecEditor:
        return _TreeEditor(self, tree)

    def folders(self, tree: Tree) -> Folders:
        files = self._pool_files(tree)
        return Folders(self._settings(tree).inheritance, {} if isinstance(files, Problem) else files)

    def _settings(self, tree: Tree) -> _SettingsFile:
        entries = [entry for name in SETTINGS_FILES if (entry := tree.entry(name))]
        if not entries:
            return _SettingsFile(SettingsSpec.model_construct(), inheritance=Inheritance())
        if len(entries) > 1:
            message = f"there is also a {entries[0].path}; keep only one"
            return _SettingsFile(None, [Problem(message, entries[1].path)])
        (result,) = self._files.parse(tree, entries, _read_settings_file).values()
        return _SettingsFile(None, [result]) if isinstance(result, Problem) else result

    def _policies(self, tree: Tree) -> PolicyIndex:
        entries = yaml_files(tree.under("policies"))
        if problem := check_folder_size("policies", entries):
            return PolicyIndex([problem])
        return PolicyIndex(self._files.parse(tree, entries, read_policy_file).values())

    def _pool_files(self, tree: Tree) -> Mapping[str, PoolFile | Problem] | Problem:
        everything = tree.under("pools")
        if not everything and ((folder := tree.entry("pools")) is None or folder.regular):
            return Problem(_NO_POOLS)
        entries = yaml_files(everything)
        return check_folder_size("pools", entries) or self._files.parse(tree, entries, PoolFile)

    def _templates(self, tree: Tree, drafts: list[Draft]) -> dict[str, Mapping[str, Value] | Problem]:
        paths = sorted({draft.template for draft in drafts if draft.template and draft.pool})
        found = self._files.parse(
            tree, [entry for path in paths if (entry := tree.entry(path))], read_template
        )
        absent = "there is no such file; give its path from the root, through no link"
        return {path: found.get(path) or Problem(absent, path) for path in paths}


class _TreeEditor:
    def __init__(self, specs: YamlSpecs, tree: Tree) -> None:
        self._specs, self._tree = specs, tree

    @cached_property
    def _folders(self) -> Folders:
        return self._specs.folders(self._tree)

    def edit(self, path: str, content: bytes, edits: Mapping[str, Mapping[str, Value]]) -> bytes:
        return self._specs.edit(path, content, edits, self._folders.inheritance(path))


def _drafts(files: Mapping[str, PoolFile | Problem], folders: Folders) -> tuple[list[Draft], list[Problem]]:
    readable = (file for file in files.values() if isinstance(file, PoolFile))
    drafts = [draft for file in readable for draft in file.drafts(folders.inheritance(file.path))]
    if len(drafts) > MAX_POOLS:
        message = f"there are {len(drafts):,} pools, and the limit is {MAX_POOLS:,}; use several roots"
        return [], [Problem(message, "pools")]
    templates = {draft.template for draft in drafts}
    problems = (file if isinstance(file, Problem) else file.problem for file in files.values())
    return (
        [draft for draft in drafts if draft.source.file not in templates or draft.kind == "pool"],
        [problem for problem in problems if problem and problem.file not in templates],
    )


def _broken_labels(drafts: list[Draft], names: Collection[str | None]) -> dict[str, Mapping[str, str] | None]:
    labels: dict[str, Mapping[str, str] | None] = {}
    for draft in drafts:
        if draft.name and draft.name in names and labels.setdefault(draft.name, draft.labels) != draft.labels:
            labels[draft.name] = None  # Two pools have the name.
    return labels


def _why_not_loaded(catalog: Catalog, name: str) -> tuple[Problem, ...]:
    """The pool's own problems, after those of the files that they refer to."""
    own = [each for each in catalog.problems if (each.pool or "").casefold() == name.casefold() and each.pool]
    shared = [each for each in catalog.problems if each.pool is None]
    if own:
        said = " ".join(each.message for each in own)
        cited = (each for each in shared if each.file in SETTINGS_FILES or (each.file and each.file in said))
        return (*cited, *own)
    guess = nearest(name, [*(pool.name for pool in catalog.pools), *catalog.broken_labels])
    remedy = f"Did you mean {guess!r}?" if guess else "Check the name, and --root."
    if shared and not guess:
        remedy = f"It may be in a file that can't be read: {shared[0]}."
    raise PoolwardenError(f"No pool is named {shown(name)}. {remedy}")


def _read_settings_file(path: str, content: bytes) -> _SettingsFile:
    documents = read_documents(content) or [Document(lines={(): 1})]
    if len(documents) > 1:
        raise Unreadable("the settings are one mapping, and this is a second; join them", documents[1].line())
    (document,) = documents
    spec, faults = validate(SettingsSpec, document)
    if spec is None or (faults := list(repeated_names(spec.stages, document))):
        return _SettingsFile(None, [Problem(fault.message, path, fault.line) for fault in faults])
    lines = {key[1:]: line for key, line in document.lines.items() if key[:1] == ("defaults",)}
    layer = Layer(path, Document(document.data["defaults"], lines)) if spec.defaults else None
    return _SettingsFile(
        spec,
        inheritance=Inheritance.of_settings(layer),
        stage_places=[Source(path, document.line("stages", n, "select")) for n in range(len(spec.stages))],
        gates_place=Source(path, document.line("defaults", "rollout", "gates")),
    )
