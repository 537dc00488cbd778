"""The flags that several commands share, and how their values are read."""

from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from bot.core.durations import parse_duration
from bot.core.errors import PoolwardenError
from bot.core.outcome import Status


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


PathArgument = Annotated[Path, typer.Argument(help="A working tree.", show_default=False)]
RepoArgument = Annotated[
    str, typer.Argument(help="A URL, a bare repository, or a clone whose origin to use.", show_default=False)
]
PoolOption = Annotated[
    list[str] | None, typer.Option("--pool", metavar="NAME", help="Only this pool. May be repeated.")
]
RootOption = Annotated[
    str, typer.Option(metavar="DIR", help="The folder that holds pools/, if not the top.", show_default=False)
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def duration(text: str, name: str, *, zero: bool = True) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise PoolwardenError(f"{name}: {error}.") from None
    if not (seconds or zero):
        raise PoolwardenError(f"{name} must be more than 0; try 15s.")
    return seconds


def clean_root(root: str) -> str:
    path = PurePosixPath(root.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise PoolwardenError(
            f"--root {root} leaves the repository. Give a folder inside it, such as clusters/prod."
        )
    return "/".join(path.parts)


def statuses(text: str) -> set[Status]:
    words = [word.strip().lower() for word in text.split(",") if word.strip()]
    if unknown := [word for word in words if word not in set(Status)]:
        raise PoolwardenError(f"--fail-on: {unknown[0]!r} is not a status. Choose from {', '.join(Status)}.")
    return {Status(word) for word in words}


def root_folder(path: Path, root: str) -> Path:
    folder = path / clean_root(root)
    if not folder.is_dir():
        raise PoolwardenError(f"{folder} is not a directory. Give the folder that holds pools/.")
    if not folder.resolve().is_relative_to(path.resolve()):
        raise PoolwardenError(f"--root {root} is a link that leaves {path}. Give the real folder.")
    return folder
