"""The Specs port for YAML files: a root's settings, policies and pools as one Catalog."""

from collections import ChainMap
from collections.abc import Mapping

from bot.core.model.catalog import Catalog, Problem, Settings
from bot.core.ports.specs import Tree
from bot.core.values import Value
from bot.specs.document import Document, Unreadable
from bot.specs.files import FileCache, check_folder_size, yaml_files
from bot.specs.limits import MAX_POOLS
from bot.specs.policies import PolicyIndex, read_policy_file
from bot.specs.pool_files import Draft, read_pool_file
from bot.specs.reading import read_documents
from bot.specs.resolver import PoolResolver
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


class YamlSpecs:
    """Keep one for as long as the process runs: it parses a file again only when its digest changes."""

    def __init__(self) -> None:
        self._files = FileCache()
        self._edited: ChainMap[tuple[str, bytes, str], bytes] = ChainMap()
        """Results of `edit`. Each is dropped once it has gone unused from one load to the next."""

    def load(self, tree: Tree) -> Catalog:
        spec, settings_problems = self._settings(tree)
        policies = self._policies(tree)
        drafts, file_problems = self._drafts(tree)
        for draft in drafts:
            # A policy under pools/ is an error. It may be meant to override a built-in, so that isn't used.
            if draft.kind == "policy" and draft.name:
                policies.mark_broken(draft.name, draft.source.file)
                file_problems += [Problem(f.message, draft.source.file, f.line) for f in draft.faults]
        drafts = [draft for draft in drafts if not (draft.kind == "policy" and draft.name)]
        defaults = (spec.defaults or Defaults.model_construct()) if spec else None
        settings = spec.to_settings() if spec else Settings()
        resolver = PoolResolver(defaults, policies, self._templates(tree, drafts), settings.stages)
        pools, pool_problems = resolver.pools(drafts)
        self._files.forget_unused()
        self._edited = ChainMap({}, self._edited.maps[0])
        in_pools = sorted(file_problems + pool_problems, key=lambda each: (each.file or "", each.line or 0))
        return Catalog(
            pools=tuple(pools),
            policies=policies.usable(),
            settings=settings,
            problems=(*settings_problems, *policies.problems, *in_pools),
        )

    def settings(self, tree: Tree) -> Settings | None:
        spec, _ = self._settings(tree)
        return spec.to_settings() if spec else None

    def edit(self, path: str, content: bytes, edits: Mapping[str, Mapping[str, Value]]) -> bytes:
        from bot.specs.editor import edit_file  # Imported late, as most runs edit nothing.

        # An open proposal asks for the same edit at every poll. Unlike ==, repr tells true from 1.
        key = (path, content, repr(edits))
        edited = self._edited[key] = self._edited.get(key) or edit_file(path, content, edits)
        return edited

    def _settings(self, tree: Tree) -> tuple[SettingsSpec | None, list[Problem]]:
        entries = [entry for name in SETTINGS_FILES if (entry := tree.entry(name))]
        if not entries:
            return SettingsSpec.model_construct(), []
        if len(entries) > 1:
            return None, [Problem(f"there is also a {entries[0].path}; keep only one", entries[1].path)]
        (result,) = self._files.parse(tree, entries, _read_settings_file).values()
        return (None, [result]) if isinstance(result, Problem) else result

    def _policies(self, tree: Tree) -> PolicyIndex:
        entries = yaml_files(tree.under("policies"))
        if problem := check_folder_size("policies", entries):
            return PolicyIndex([problem])
        return PolicyIndex(self._files.parse(tree, entries, read_policy_file).values())

    def _drafts(self, tree: Tree) -> tuple[list[Draft], list[Problem]]:
        everything = tree.under("pools")
        if not everything and ((folder := tree.entry("pools")) is None or folder.regular):
            return [], [Problem(_NO_POOLS)]
        entries = yaml_files(everything)
        if problem := check_folder_size("pools", entries):
            return [], [problem]
        files = self._files.parse(tree, entries, read_pool_file)
        drafts = [draft for file in files.values() if isinstance(file, list) for draft in file]
        if len(drafts) > MAX_POOLS:
            message = f"there are {len(drafts):,} pools, and the limit is {MAX_POOLS:,}; use several roots"
            return [], [Problem(message, "pools")]
        templates = {draft.template for draft in drafts}
        return (
            [draft for draft in drafts if draft.source.file not in templates or draft.kind == "pool"],
            [file for path, file in files.items() if isinstance(file, Problem) and path not in templates],
        )

    def _templates(self, tree: Tree, drafts: list[Draft]) -> dict[str, Mapping[str, Value] | Problem]:
        paths = sorted({draft.template for draft in drafts if draft.template and draft.pool})
        found = self._files.parse(
            tree, [entry for path in paths if (entry := tree.entry(path))], read_template
        )
        absent = "there is no such file; give its path from the root, through no link"
        return {path: found.get(path) or Problem(absent, path) for path in paths}


def _read_settings_file(path: str, content: bytes) -> tuple[SettingsSpec | None, list[Problem]]:
    documents = read_documents(content) or [Document(lines={(): 1})]
    if len(documents) > 1:
        raise Unreadable("the settings are one mapping, and this is a second; join them", documents[1].line())
    spec, faults = validate(SettingsSpec, documents[0])
    if spec and (faults := list(repeated_names(spec.stages, documents[0]))):
        spec = None
    return spec, [Problem(fault.message, path, fault.line) for fault in faults]
