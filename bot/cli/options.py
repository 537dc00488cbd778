"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bot.core.errors import PoolwardenError
from bot.core.model.outcome import Status


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class PlainFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


PathArgument = Annotated[Path, typer.Argument(help="A working tree.", show_default=False)]
RepoArgument = Annotated[
    str, typer.Argument(help="A URL, a bare repository, or a clone whose origin to use.", show_default=False)
]
PoolOption = Annotated[
    list[str] | None, typer.Option("--pool", metavar="NAME", help="Only this pool. May be repeated.")
]
PoolsOption = Annotated[
    list[str] | None,
    typer.Option("--pool", metavar="GLOB", help="A pool, or a glob such as 'web-*'. May be repeated."),
]
SelectOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only pools with this label. May be repeated; all must match."),
]
RootOption = Annotated[
    str, typer.Option(metavar="DIR", help="The folder that holds pools/, if not the top.", show_default=False)
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
PlainFormatOption = Annotated[PlainFormat, typer.Option("--format", help="How to print the result.")]


def statuses(text: str) -> set[Status]:
    words = [word.strip().lower() for word in text.split(",") if word.strip()]
    if unknown := [word for word in words if word not in set(Status)]:
        raise PoolwardenError(f"--fail-on: {unknown[0]!r} is not a status. Choose from {', '.join(Status)}.")
    return {Status(word) for word in words}
