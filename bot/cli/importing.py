"""`poolwarden import aws` and `poolwarden import azure`."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import RootOption
from bot.cli.output import print_lines, progress
from bot.core.errors import PoolwardenError
from bot.core.model.group import Group
from bot.core.model.pool import Location
from bot.core.text import counted
from bot.report.phrases import printable
from bot.report.text import Line

if TYPE_CHECKING:
    from bot.app.spec_importer import Imported, Skipped, SpecImporter

app = typer.Typer(help="Write specs for live groups. Changes nothing in the cloud.", no_args_is_help=True)

NameOption = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="GLOB", help="Only groups so named. If repeated, any may match."),
]
TagOption = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="KEY[=VALUE]", help="Only groups so tagged. If repeated, all must match."),
]
PathOption = Annotated[
    Path, typer.Option(metavar="DIR", help="The working tree to write to.", show_default=False)
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Print the specs, and write nothing.")]
PrefixOption = Annotated[
    str, typer.Option(metavar="TEXT", help="Start each pool's name so, as in prod-web.", show_default=False)
]
IntoOption = Annotated[
    str, typer.Option(metavar="DIR", help="Write to this folder under pools/.", show_default=False)
]
PolicyOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The policy of the pools that aren't only observed.")
]
ContextOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The kubeconfig context of Kubernetes groups. May hold {cluster}, {region} and {account}.",
    ),
]
SettingsOption = Annotated[
    bool, typer.Option("--settings", help="Also manage EKS and AKS labels, taints, zones and version.")
]
ImageOption = Annotated[bool, typer.Option("--image", help="Also manage the image that the nodes boot from.")]


@app.command()
def aws(
    region: Annotated[
        list[str], typer.Option(metavar="NAME", help="A region, such as eu-west-1. May be repeated.")
    ],
    role_arn: Annotated[
        list[str] | None,
        typer.Option(metavar="ARN", help="A role to assume. May be repeated, for several accounts."),
    ] = None,
    names: NameOption = None,
    tags: TagOption = None,
    path: PathOption = Path(),
    root: RootOption = "",
    dry_run: DryRunOption = False,
    prefix: PrefixOption = "",
    into: IntoOption = "",
    policy: PolicyOption = None,
    context: ContextOption = None,
    settings: SettingsOption = False,
    image: ImageOption = False,
) -> None:
    """Import Auto Scaling groups and EKS node groups."""
    from bot.app.importing import aws_locations
    from bot.app.spec_importer import SpecImporter, SpecOptions

    writer = SpecImporter(path, root, SpecOptions(prefix, into, policy, context, settings, dry_run, image))
    _import(aws_locations(_each(region), _each(role_arn)), names or (), tags or (), writer)


@app.command()
def azure(
    subscription: Annotated[
        list[str], typer.Option(metavar="ID", help="A subscription's id. May be repeated.")
    ],
    resource_group: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this resource group. May be repeated.")
    ] = None,
    names: NameOption = None,
    tags: TagOption = None,
    path: PathOption = Path(),
    root: RootOption = "",
    dry_run: DryRunOption = False,
    prefix: PrefixOption = "",
    into: IntoOption = "",
    policy: PolicyOption = None,
    context: ContextOption = None,
    settings: SettingsOption = False,
    image: ImageOption = False,
) -> None:
    """Import scale sets and AKS agent pools."""
    from bot.app.importing import azure_locations
    from bot.app.spec_importer import SpecImporter, SpecOptions

    writer = SpecImporter(path, root, SpecOptions(prefix, into, policy, context, settings, dry_run, image))
    _import(azure_locations(_each(subscription), _each(resource_group)), names or (), tags or (), writer)


def _each(values: Sequence[str] | str | None) -> Sequence[str]:
    """A caller in Python may still give a single string."""
    return [values] if isinstance(values, str) else values or ()


def _import(
    locations: Sequence[Location], names: Sequence[str], tags: Sequence[str], writer: "SpecImporter"
) -> None:
    from bot.app.adoption import GroupFilter
    from bot.app.importing import advice, discover

    if keyless := [tag for tag in tags if not tag.partition("=")[0]]:
        raise PoolwardenError(f"--tag {keyless[0]!r} has no key. Write KEY or KEY=VALUE.")
    with progress() as shown:
        discovery = discover(locations, GroupFilter(names, tags), writer, shown)
    left_out = discovery.found - len(discovery.candidates) if names or tags else None
    if discovery.found or not discovery.failures:
        results = writer.write(discovery.candidates)
        specs = print_import(results, dry_run=writer.options.dry_run, filtered_out=left_out)
        print_notes([*advice(specs, writer.catalog.pools), *(writer.notes() if specs else ())])
    for failure in discovery.failures:
        print(f"error: {printable(failure)}", file=sys.stderr)
    if discovery.failures:
        raise typer.Exit(1)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print_lines([Line(printable(f"Note: {note}"))])


def print_import(
    results: Iterable["Imported | Skipped"], *, dry_run: bool, filtered_out: int | None = None
) -> list["Imported"]:
    """Prints each result as it comes, then the totals. Returns the specs."""
    from bot.app.spec_importer import Skipped

    added, skipped = [], 0
    for result in results:
        if isinstance(result, Skipped):
            print_lines([Line(printable(f"skipped  {_label(result.group)}: {result.reason}"), "yellow")])
            skipped += 1
        else:
            _print_imported(result, dry_run)
            added.append(result)
    summary = (
        f"{counted(len(added) + skipped + (filtered_out or 0), 'group')} found: "
        f"{len(added)} {'to import' if dry_run else 'imported'}, {skipped} skipped"
    )
    summary += "." if filtered_out is None else f", {filtered_out} filtered out."
    advice = " Check them with `poolwarden plan`, then commit." if added and not dry_run else ""
    print_lines([Line(summary + advice, "bold")])
    return added


def _print_imported(spec: "Imported", dry_run: bool) -> None:
    shown = f"{os.path.relpath(spec.file)}  ({_label(spec.group)}{'; observe only' * spec.observe_only})"
    if dry_run:
        print_lines([Line(printable(f"# {shown}"), "bold"), *map(Line, spec.text.split("\n"))])
    else:
        print_lines([Line(printable(f"wrote    {shown}"), "green")])


def _label(group: Group) -> str:
    return f"{group.name}, {group.location}"
