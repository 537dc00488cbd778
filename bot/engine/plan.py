"""`plan`: a tree of specs against the cloud, with forecasts. It is given nothing that could write to Git."""

from bot.core.outcome import Outcome
from bot.core.ports.specs import Tree
from bot.core.state import State
from bot.engine.board import Board
from bot.engine.edits import names_due
from bot.engine.observer import Observer
from bot.engine.summary import describe, summarise, with_forecast, with_name_due
from bot.engine.wiring import Options, Ports


def plan(ports: Ports, tree: Tree, state: State, default_owner: str, options: Options) -> Outcome:
    board = Board(ports, options, default_owner)
    ports.progress.phase("Reading the specs")
    catalog = ports.specs.load(tree)
    ports.progress.phase("Reading the clouds")
    board.read_all(catalog, state)
    observer, names = Observer(ports), names_due(board)
    pools = [
        with_name_due(with_forecast(ports, observer, entry, describe(entry)), names)
        for entry in board.entries.values()
        if not entry.orphan
    ]
    return summarise(board, options, pools)
