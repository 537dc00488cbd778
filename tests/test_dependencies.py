"""What bot/ imports is declared, so that it doesn't depend on what another package happens to bring."""

import ast
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
DECLARED = [
    Requirement(line) for line in (*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["notify"])
]
NEVER_INSTALLED = {*sys.stdlib_module_names, "bot", "_typeshed"}


def third_party_imports():
    found = set()
    for file in (CHECKOUT / "bot").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found.add(node.module)
    return {module for module in found if module.partition(".")[0] not in NEVER_INSTALLED}


def modules_of(name):
    """Whole dotted names, because Azure's distributions share one top-level package."""
    files = [str(file) for file in distribution(name).files if file.suffix == ".py"]
    return {file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files}


def test_every_imported_module_comes_from_a_declared_dependency():
    imported = third_party_imports()
    assert "azure.core" in imported
    assert imported.difference(*(modules_of(each.name) for each in DECLARED)) == set()


def test_every_dependency_is_locked_at_a_version_that_it_allows():
    lines = (CHECKOUT / "requirements-dev.lock").read_text().split()
    locked = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for each in DECLARED:
        assert locked[canonicalize_name(each.name)] in each.specifier, each
