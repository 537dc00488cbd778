"""The Activity Log keeps a request's id, but not its user agent and seldom its body.

So each of the bot's ids says that it is the bot's, and which fields the request can change.
"""

import re
import uuid
from contextvars import ContextVar
from enum import IntFlag
from typing import Any, Final

from azure.core.pipeline import PipelineRequest
from azure.core.pipeline.policies import SansIOHTTPPolicy

from bot.core.model.fields import COUNT, MAX, MIN
from bot.core.model.steps import Create, GroupStep, Remove, Resize, UpdateModel

_PREFIX: Final = "706f6f6"
_OWN_ID: Final = re.compile(rf"{_PREFIX}([0-7])-")


class Reach(IntFlag):
    """Written into Azure's log, so the numbers must never change."""

    NOTHING = 0
    COUNT = 1
    BOUNDS = 2
    MODEL = 4

    def covers(self, field: str) -> bool:
        return {COUNT: Reach.COUNT, MIN: Reach.BOUNDS, MAX: Reach.BOUNDS}.get(field, Reach.MODEL) in self


_reach: Final = ContextVar("reach", default=Reach.NOTHING)


def label_requests(step: GroupStep | Create) -> None:
    """This thread's requests belong to this step, until it is called again."""
    reach = Reach.NOTHING
    match step:
        case Create():
            reach = Reach.COUNT | Reach.BOUNDS | Reach.MODEL
        case Resize():
            reach = Reach.COUNT if step.min is None and step.max is None else Reach.COUNT | Reach.BOUNDS
        case Remove():
            reach = Reach.COUNT
        case UpdateModel():
            reach = Reach.MODEL
    _reach.set(reach)


def reach_of(request_id: str) -> Reach | None:
    """None if the request wasn't the bot's."""
    match = _OWN_ID.match(request_id)
    return Reach(int(match[1])) if match else None


class OwnRequestIdPolicy(SansIOHTTPPolicy[Any, Any]):
    def on_request(self, request: PipelineRequest[Any]) -> None:
        rest = str(uuid.uuid4()).partition("-")[2]
        request.http_request.headers["x-ms-client-request-id"] = f"{_PREFIX}{_reach.get().value}-{rest}"
