"""`poolwarden sandbox`, and the subcommands that reach a running one from another terminal."""

import shlex
from typing import Annotated, Final

import typer

from bot.cli.signals import stop_signals
from bot.core.errors import PoolwardenError
from bot.report.phrases import printable

MOST_NODES: Final = 200

_GUIDE: Final = """
# Then try:
#   poolwarden reconcile --wait 5m --poll 1s    bind the pools, and write their names back
#   poolwarden sandbox set web --count 5        change a group behind Git's back
#   poolwarden reconcile                        that becomes a pull request
#   poolwarden sandbox status                   list the groups and pull requests
#   poolwarden sandbox merge 1                  or show 1, or close 1
#
# Running. Ctrl-C stops it and deletes all of it, the clone included."""

app = typer.Typer()

NumberArgument = Annotated[int, typer.Argument(help="The pull request's number.", show_default=False)]


@app.callback(invoke_without_command=True)
def sandbox(context: typer.Context) -> None:
    """Run a simulated AWS, Azure, Kubernetes and GitHub on loopback, to try things by hand."""
    if context.invoked_subcommand is None:
        _run()


@app.command()
def status() -> None:
    """List the running sandbox's groups and open pull requests."""
    _ask("status")


@app.command("set")
def change(
    name: Annotated[str, typer.Argument(help="A group, or the pool that it is tagged with.")],
    count: Annotated[int | None, typer.Option(min=0, max=MOST_NODES, help="The number of nodes.")] = None,
    low: Annotated[int | None, typer.Option("--min", min=0, max=MOST_NODES, help="The lower bound.")] = None,
    high: Annotated[int | None, typer.Option("--max", min=0, max=MOST_NODES, help="The upper bound.")] = None,
    sku: Annotated[str | None, typer.Option(help="What new nodes will be.")] = None,
    subnets: Annotated[
        list[str] | None, typer.Option("--subnet", help="Where new nodes will go. May be repeated on AWS.")
    ] = None,
    who: Annotated[str | None, typer.Option(help="The address that the audit log gives.")] = None,
    tool: Annotated[str | None, typer.Option(help="console, cli, terraform or sdk.")] = None,
) -> None:
    """Change a group behind Git's back, as someone in the cloud's console would."""
    if (count, low, high) == (None, None, None) and not (sku or subnets):
        raise PoolwardenError("Say what to change: --count, --min, --max, --sku or --subnet.")
    _ask(
        "set", name=name, count=count, low=low, high=high, sku=sku, subnets=subnets or [], who=who, tool=tool
    )


@app.command()
def show(number: NumberArgument) -> None:
    """Print a pull request or an issue, with its diff and comments."""
    _ask("show", number=number)


@app.command()
def merge(number: NumberArgument) -> None:
    """Merge a pull request."""
    _ask("merge", number=number)


@app.command()
def close(number: NumberArgument) -> None:
    """Close a pull request without merging it."""
    _ask("close", number=number)


@app.command()
def comment(
    number: NumberArgument, text: Annotated[str, typer.Argument(help="Such as '/poolwarden revert'.")]
) -> None:
    """Comment on a pull request or the dashboard, as someone with write access."""
    _ask("comment", number=number, text=text)


def _run() -> None:
    from bot.app.sandbox import running_sandbox

    with stop_signals() as stop, running_sandbox() as script:
        print(f"# In another terminal, run:\n#   . {shlex.quote(str(script))}\n# which holds:\n")
        print(script.read_text() + _GUIDE, flush=True)
        stop.wait()
    print("# Stopped. Close the other terminal: its environment leads nowhere now.")


def _ask(action: str, **arguments: object) -> None:
    from bot.app.sandbox import ask_sandbox

    print("\n".join(map(printable, ask_sandbox(action, **arguments).splitlines())))
