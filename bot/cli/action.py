"""What action.yml runs: its inputs become credentials and a command line, so that no shell reads them."""

import os

from bot.actions.identity import signed_in
from bot.actions.inputs import command_line, take_inputs
from bot.cli.github import Reporter
from bot.cli.main import main, run
from bot.core.errors import PoolwardenError


def run_action() -> int:
    inputs = take_inputs(os.environ)
    try:
        with Reporter(inputs.get("command", "")).failures():
            arguments = command_line(inputs, os.environ)
            with signed_in(inputs, os.environ):
                return main(arguments)
    except PoolwardenError:
        return 1


if __name__ == "__main__":
    run(run_action)
