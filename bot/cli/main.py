"""The entry point: every failure ends here as a message and an exit code.

It imports little at first, so that Ctrl-C is handled while the rest is loading.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import Final

from bot.cli.signals import interrupt_once
from bot.cli.streams import guard_streams
from bot.core.threads import READ_THREAD

INTERRUPTED: Final = 130


def main(arguments: list[str] | None = None) -> int:
    import typer

    from bot.app.failures import system_failures
    from bot.cli.app import app
    from bot.core.errors import PoolwardenError
    from bot.report.phrases import printable

    try:
        with system_failures():
            return int(app(arguments, prog_name="poolwarden", standalone_mode=False) or 0)
    except PoolwardenError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
    except typer.TyperException as error:
        # Left to itself Typer exits with 2, which here means that something differs.
        error.show()  # type: ignore[attr-defined]
    return 1


def run(command: Callable[[], int] = main) -> None:
    """As the whole of this process."""
    interrupt_once()
    results = guard_streams()
    # A command keeps most of what it builds until it exits, so hunting for cycles is wasted time.
    if sys.argv[1:2] in (["plan"], ["validate"]):
        gc.disable()
    elif sys.argv[1:2] != ["serve"]:
        gc.set_threshold(500_000)
    status = _status_of(command)
    sys.stdout.flush()
    if results.failure:
        lost = f"The output couldn't be written: {results.failure.strerror}. Make room, or send it elsewhere."
        print(f"error: {lost}", file=sys.stderr)
        status = 1
    if any(thread.name.startswith(READ_THREAD) for thread in threading.enumerate()):
        os._exit(status)  # An ordinary exit would wait for the requests of a read that was given up.
    gc.freeze()
    sys.exit(status)


def _status_of(command: Callable[[], int]) -> int:
    try:
        return command()
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        from bot.service.logs import stack_summary

        fault = "This is a fault in poolwarden. It is safe to run again. Please report this line"
        print(f"error: {fault}: {stack_summary(error)}", file=sys.stderr)
        return os.EX_SOFTWARE
