"""The command line: every command is registered here."""

from collections.abc import Callable
from typing import Annotated

import typer

from bot.cli import (
    approve,
    demo,
    doctor,
    explain,
    history,
    holds,
    importing,
    init,
    plan,
    reconcile,
    sandbox,
    schema,
    serve,
    status,
    terraform,
    validate,
)
from bot.cli.repeats import CheckedGroup

app = typer.Typer(
    name="poolwarden",
    cls=CheckedGroup,
    help="Keeps cloud node pools equal to their specs in Git.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "init": init.init,
    "validate": validate.validate,
    "explain": explain.explain,
    "plan": plan.plan,
    "reconcile": reconcile.reconcile,
    "status": status.status,
    "history": history.history,
    "hold": holds.hold,
    "release": holds.release,
    "approve": approve.approve,
    "serve": serve.serve,
    "doctor": doctor.doctor,
    "schema": schema.schema,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(importing.app, name="import")
app.add_typer(terraform.check, name="check")
app.add_typer(sandbox.app, name="sandbox")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"poolwarden {version('poolwarden')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())
