"""Turns the operating system's errors into messages with a remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.app.secrets import withhold_secrets
from bot.core.errors import PoolwardenError


@contextmanager
def system_failures() -> Iterator[None]:
    """Puts into words what the operating system refused, wherever nothing closer has."""
    withhold_secrets()  # Every command and every call of bot.api starts here, before any child process.
    try:
        yield
    except OSError as error:
        try:
            Path.cwd()
        except FileNotFoundError:
            raise PoolwardenError("The current folder has been deleted. Change to one that exists.") from None
        if not error.strerror:  # A library's own, whose text might hold a secret.
            raise
        raise PoolwardenError(
            f"Can't use {error.filename or 'a file'}: {error.strerror}. "
            "Check the path, its permissions and the free space, and run this again."
        ) from None
