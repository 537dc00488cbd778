"""`plan`: a working tree against the cloud, and that plan as a comment on a pull request."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Final

from bot.app.adapters import Adapters, SystemClock, open_repository
from bot.app.arguments import root_folder
from bot.app.checkout import Checkout
from bot.app.unmanaged import with_unmanaged
from bot.app.working_specs import WorkingSpecs
from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Problem
from bot.core.model.manual_holds import ManualHolds
from bot.core.model.outcome import Outcome, Status
from bot.core.model.state import State
from bot.core.ports.wording import Progress
from bot.engine.plan import plan_catalog
from bot.engine.pools.background import in_a_thread
from bot.engine.review import NOTHING_CHANGED, plan_catalog_changes
from bot.engine.wiring import Options, with_globs_expanded
from bot.forge.access import forge_access
from bot.repo.clone import tree_at_fork
from bot.repo.remote import locate_clone
from bot.report.commands import AFTER_MERGE
from bot.report.markdown import render_markdown, titled

_NO_STATE: Final = (
    "With no remote named origin there is no state to say who changed what. "
    "Plan in a clone, or add one with `git remote add origin URL`."
)


def run_plan(
    path: Path,
    root: str,
    *,
    pools: frozenset[str],
    changed_since: str | None,
    progress: Progress,
    comment: int | None = None,
    unmanaged: bool = False,
    select: Mapping[str, str] | None = None,
) -> Outcome:
    """No `pools` means all. `comment` is the number of the pull request to keep the plan on."""
    folder = root_folder(path, root)
    try:
        outcome = plan_tree(
            Adapters(SystemClock()),
            path,
            root,
            pools,
            progress,
            changed_since,
            unmanaged=unmanaged,
            select=select,
        )
    except PoolwardenError as error:
        if comment:  # An earlier plan mustn't be left to speak for this commit.
            with suppress(PoolwardenError):
                _comment(folder, comment, Outcome(errors=(Problem(str(error)),)))
        raise
    if comment:
        try:
            _comment(folder, comment, outcome)
        except PoolwardenError as error:
            problem = Problem(f"The plan can't be posted on pull request {comment}: {error}")
            return replace(outcome, errors=(*outcome.errors, problem))
    return outcome


def plan_tree(
    adapters: Adapters,
    path: Path,
    root: str,
    pools: frozenset[str],
    progress: Progress,
    changed_since: str | None = None,
    *,
    unmanaged: bool = False,
    select: Mapping[str, str] | None = None,
) -> Outcome:
    checkout, state, holds = Checkout.find(path, root), State(), ManualHolds()
    earlier = None if changed_since is None else tree_at_fork(checkout.folder, changed_since)
    working, remote = WorkingSpecs(checkout), None
    # The specs are parsed while Git waits for the remote.
    loading = in_a_thread(lambda: adapters.specs.load(working.tree))
    if checkout.origin:
        progress.phase("Reading the state")
        with closing(open_repository(checkout.origin, checkout.root, adapters.clock)) as repository:
            remote = repository.view()
            state, holds = remote.state(), remote.holds()
    progress.phase("Reading the specs")
    catalog, owner = loading.result(), checkout.default_owner()
    ports = adapters.ports(progress)
    options = with_globs_expanded(Options(pools, holds=holds, select=select or {}), lambda: catalog)
    if earlier:
        outcome = plan_catalog_changes(ports, ports.specs.load(earlier), catalog, state, owner, options)
    else:
        outcome = plan_catalog(ports, catalog, state, owner, options)
    if unmanaged:
        outcome = with_unmanaged(outcome, ports, working.tree, catalog, state, owner, options.pools)
    notes = [*outcome.notes, *working.notes()]
    if remote and not earlier:  # A branch under review differs from its base on purpose.
        with closing(repository):  # It may have another branch listed.
            notes += working.notes_on_base(remote, ports.specs)
    if not checkout.origin and any(pool.changes for pool in outcome.pools):
        notes.append(_NO_STATE)
    return replace(outcome, notes=tuple(notes))


def _comment(folder: Path, number: int, outcome: Outcome) -> None:
    """A pull request that has never touched a pool gets none."""

    origin, root = locate_clone(folder)
    access = forge_access(origin, os.environ) if origin else None
    if access is None:
        raise PoolwardenError(
            "--comment needs GITHUB_TOKEN, and a clone whose origin is on GITHUB_API_URL's host."
        )
    body = titled("plan", root, render_markdown(outcome))
    if any(pool.status is Status.PENDING for pool in outcome.pools):
        body += f"\n{AFTER_MERGE}\n"
    with closing(access.forge()) as forge:
        forge.ensure_comment(
            number, f"plan/{root}", body, create=outcome.failed or NOTHING_CHANGED not in outcome.notes
        )
