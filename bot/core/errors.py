"""Failures, sorted by what the caller should do next.

A message is shown to the user as it is: it gives the cause and the remedy, and never holds a secret.
"""


class PoolwardenError(Exception):
    """Trying again won't help until a person changes something."""


class AccessDenied(PoolwardenError):
    """Credentials are missing, expired or lack a permission, which the message names when known."""


class Refused(PoolwardenError):
    """The service understood a write and declined it (no quota, say). The pool is blocked."""


class TemporaryError(PoolwardenError):
    """A timeout, reset or server error. A write that ends this way may or may not have landed."""


class Throttled(TemporaryError):
    """A rate limit was reached, and nothing was written."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Conflict(TemporaryError):
    """The thing changed since it was read, and nothing was written. Read it again and decide afresh."""


class HoldPlaced(Conflict):
    """Someone has placed a hold since the pools were decided."""


class LeaseHeld(TemporaryError):
    """Another process is the writer. The message says who, and until when."""


class LeaseLost(TemporaryError):
    """This process is no longer the writer and must stop writing."""


class BranchProtected(PoolwardenError):
    """The remote takes no direct push to this branch."""


class StateUnreadable(PoolwardenError):
    """The state branch is corrupt, or of a newer format."""


class EditError(PoolwardenError):
    """A spec can't be edited without changing something else."""
