"""The pools that `--select` chooses."""

from collections.abc import Collection, Mapping

from bot.core.errors import PoolwardenError
from bot.core.model.catalog import Catalog
from bot.core.model.labels import matches, selector_text
from bot.core.text import listed


def selected_pools(
    catalog: Catalog, selector: Mapping[str, str], among: Collection[str] = (), *, doubtful: bool = True
) -> frozenset[str]:
    """Never empty, which would mean every pool: raises PoolwardenError instead. No `among` means all.

    With `doubtful`, it adds the broken pools whose labels can't be made out.
    """
    every = {**catalog.broken_labels, **{pool.name: pool.labels for pool in catalog.pools}}
    labels = {name: every[name] for name in among if name in every} if among else every
    unknown = sorted(name for name, known in labels.items() if known is None)
    chosen = frozenset(name for name, known in labels.items() if known and matches(selector, known))
    if chosen:
        return chosen.union(unknown) if doubtful else chosen
    found = f"No pool{' that --pool names' if among else ''} has {selector_text(selector)}."
    if unknown or (not among and any(problem.pool is None for problem in catalog.problems)):
        hidden = f"The labels of {listed(unknown)} can't be read" if unknown else "Some files can't be read"
        raise PoolwardenError(f"{found} {hidden}: run `poolwarden validate`, or name the pools with --pool.")
    raise PoolwardenError(f"{found} {_in_use(selector, [each for each in labels.values() if each])}")


def _in_use(selector: Mapping[str, str], labels: Collection[Mapping[str, str]]) -> str:
    pairs = {pair for each in labels for pair in each.items()}
    near = {pair for pair in pairs if pair[0] in selector} or pairs
    if not near:
        return "Give pools `labels`, or leave --select out."
    return f"The labels in use are {listed([f'{key}={value}' for key, value in sorted(near)], 10)}."
