"""`reconcile`: one pass over the base branch of a URL, a bare repository or a clone's origin."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple

from bot.app.adapters import Adapters, SystemClock, reconciler
from bot.app.arguments import clean_root, remote_and_root
from bot.core.model.outcome import Outcome
from bot.core.ports.wording import Progress
from bot.engine.wiring import Options
from bot.repo.clone import has_unpushed_specs

_UNPUSHED: Final = (
    "This clone has changes to the specs that aren't pushed, and only the base branch of origin counts. "
    "Commit and push them, or preview them with `poolwarden plan`."
)


class Reconciled(NamedTuple):
    outcome: Outcome
    root: str
    """From the repository's top."""


def run_reconcile(
    repo: str,
    root: str,
    *,
    pools: frozenset[str],
    revert: frozenset[str],
    wait: float,
    poll: float,
    dry_run: bool,
    stop: threading.Event,
    progress: Progress,
    select: Mapping[str, str] | None = None,
) -> Reconciled:
    """No `pools` means all. Once `stop` is set, the pass finishes the step in hand and frees the lease."""
    selected = pools | revert if pools else pools
    options = Options(selected, revert, wait, poll, dry_run, stopping=stop.is_set, select=select or {})
    remote, from_top = remote_and_root(repo, root)
    with reconciler(Adapters(SystemClock(stop)), remote, from_top) as run_pass:
        outcome = run_pass(options, progress)
    if remote != repo and has_unpushed_specs(Path(repo, clean_root(root))):
        outcome = replace(outcome, notes=(*outcome.notes, _UNPUSHED))
    return Reconciled(outcome, from_top)
