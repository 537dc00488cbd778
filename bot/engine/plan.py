"""`plan`: a tree of specs against the cloud, with forecasts. It is given nothing that could write to Git."""

from dataclasses import replace

from bot.core.model.catalog import Catalog
from bot.core.model.outcome import Outcome
from bot.core.model.state import State
from bot.core.ports.specs import Tree
from bot.core.stages.progress import staged_progress, with_estimates
from bot.engine.merged_changes import with_unseen
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.pools.images import ImageLookups
from bot.engine.pools.summary import describe, summarise, with_forecast, with_name_due
from bot.engine.pulls.edits import names_due
from bot.engine.wiring import Options, Ports


def plan(ports: Ports, tree: Tree, state: State, default_owner: str, options: Options) -> Outcome:
    ports.progress.phase("Reading the specs")
    return plan_catalog(ports, ports.specs.load(tree), state, default_owner, options)


def plan_catalog(
    ports: Ports, catalog: Catalog, state: State, default_owner: str, options: Options
) -> Outcome:
    decisions = PoolDecisions(ports, options, default_owner)
    decisions.manual_holds = options.holds
    ports.progress.phase("Reading the clouds")
    decisions.read_all(catalog, with_unseen(state, catalog, "", ports.clock.now()))
    images = ImageLookups(ports, decisions)
    images.send_early()
    observer, names = decisions.forecast_observer, names_due(decisions)
    pools = [
        with_name_due(with_forecast(ports, observer, entry, describe(entry)), names)
        for entry in decisions.entries.values()
        if not entry.orphan
    ]
    images.look_up()
    outcome = replace(
        summarise(decisions, options, pools), staged=staged_progress(decisions.stages.open, options.pools)
    )
    return images.report(with_estimates(outcome, catalog, ports.clock.now()))
