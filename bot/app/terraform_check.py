"""`check terraform`: a Terraform plan against the specs of a working tree, offline."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from bot.app.checkout import Checkout
from bot.app.working_specs import WorkingSpecs
from bot.core.errors import PoolwardenError
from bot.core.model.pool import Pool
from bot.core.model.selection import selected_pools
from bot.core.ports.specs import Tree
from bot.core.terraform.conflicts import check_plan
from bot.core.terraform.matching import PoolFinder
from bot.core.terraform.model import PlanCheck
from bot.specs.encoding import decode
from bot.specs.loader import YamlSpecs
from bot.terraform.files import read_document
from bot.terraform.formats import Plan, ShownState, StateFile
from bot.terraform.groups import changes_in, groups_in

ADDRESS_COMMENT: Final = "terraform: "


def run_check(
    file: Path, path: Path, root: str, globs: Sequence[str] = (), select: Mapping[str, str] | None = None
) -> PlanCheck:
    checkout = Checkout.find(path, root)
    plan = load(file)
    if not isinstance(plan, Plan):
        raise PoolwardenError(
            f"{name_of(file)} is a state, not a plan. Run `terraform plan -out=FILE`, "
            "and give what `terraform show -json FILE` prints."
        )
    if plan.errored:
        raise PoolwardenError(f"{name_of(file)} is of a plan that failed, so it is incomplete. Plan again.")
    tree = WorkingSpecs(checkout).tree
    catalog = YamlSpecs().load(tree)
    pools = _selected(catalog.pools, globs)
    if select:
        chosen = selected_pools(catalog, select, [pool.name for pool in pools] if globs else ())
        pools = [pool for pool in pools if pool.name in chosen]
    finder = PoolFinder(pools, catalog.settings.owner or checkout.default_owner(), _addresses(tree, pools))
    return replace(
        check_plan(changes_in(plan), finder, catalog.policies, groups_in(plan.prior_state)),
        errors=catalog.problems,
    )


def load(file: Path) -> StateFile | ShownState | Plan:
    if str(file) == "-":
        return read_document(sys.stdin.buffer, name_of(file))
    with file.open("rb") as stream:
        return read_document(stream, name_of(file))


def name_of(file: Path) -> str:
    return "Standard input" if str(file) == "-" else str(file)


def _selected(pools: Sequence[Pool], globs: Sequence[str]) -> Sequence[Pool]:
    for glob in globs:
        if not any(fnmatchcase(pool.name, glob) for pool in pools):
            raise PoolwardenError(f"--pool {glob!r} matches no valid pool. Check the name, and --root.")
    return [pool for pool in pools if not globs or any(fnmatchcase(pool.name, glob) for glob in globs)]


def _addresses(tree: Tree, pools: Sequence[Pool]) -> dict[str, str]:
    """By pool, the address that `import terraform` left in a comment of its YAML document."""
    comments: dict[str, dict[int, str]] = {}
    for file, content in tree.read(sorted({pool.source.file for pool in pools})).items():
        lines, start = decode(content)[0].split("\n"), 0
        ends = [number for number, line in enumerate(lines) if re.match(r"---(\s|$)", line)]
        by_line = comments.setdefault(file, {})
        for end in (*ends, len(lines)):
            document = lines[start:end]
            given = (line.strip() for line in document if line.startswith(f"# {ADDRESS_COMMENT}"))
            if address := next(given, "").removeprefix(f"# {ADDRESS_COMMENT}"):
                by_line |= dict.fromkeys(range(start + 1, end + 1), address)
            start = end
    found = ((pool.name, comments[pool.source.file].get(pool.source.line)) for pool in pools)
    return {name: address for name, address in found if address}
