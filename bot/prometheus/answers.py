"""What an answer of the query API says. Anything short of a whole result is an error, never "no series"."""

import re
from typing import Any, Final, Literal, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from bot.core.errors import AccessDenied, PoolwardenError, TemporaryError, Throttled
from bot.core.model.secrets import PROMETHEUS_TOKEN
from bot.core.text import shortened
from bot.prometheus.settings import URL_VARIABLE
from bot.prometheus.transport import MAX_ANSWER_MIB, Answer

_LONGEST_QUOTE: Final = 300
_FIRST_SERIES = re.compile(rb'"result"\s*:\s*\[\s*\{')
_ADVICE: Final = "PromQL info:"
"""Begins a remark on a query's style, which some versions send among the warnings."""


class BadQuery(PoolwardenError):
    """The message goes on from "the query …"."""


class Series(BaseModel):
    metric: dict[str, str]
    values: list[tuple[FiniteFloat, Any]] = []


class Result(NamedTuple):
    series: list[Series]
    too_many: bool = False
    """There are series, but more than can be read."""


class _Data(BaseModel):
    type: Literal["vector", "matrix", "scalar", "string"] = Field(alias="resultType")
    result: list[Any]


class _Envelope(BaseModel):
    status: Literal["success", "error"]
    data: Any = None
    error_type: str = Field("", alias="errorType")
    error: str = ""
    warnings: list[str] | None = None
    partial: bool = Field(False, alias="isPartial")


_SERIES = TypeAdapter(list[Series])
_NOT_SERIES: Final = {
    "scalar": "gives a number, not series. Make it a filter, such as `errors > 5`",
    "string": "gives a string, not series. Make it a filter, such as `errors > 5`",
    "matrix": "gives a range, not series. Put it in a function, such as max_over_time",
}


def result_of(answer: Answer, expected: Literal["vector", "matrix"], token: str) -> Result:
    """`token` is kept out of what is quoted, since a proxy may echo it."""
    _check_status(answer.status, token)
    if answer.oversized:
        if answer.status == 200 and _FIRST_SERIES.search(answer.body, 0, 1024):
            return Result([], too_many=True)
        raise PoolwardenError(f"Prometheus's answer is over {MAX_ANSWER_MIB} MiB. Check {URL_VARIABLE}.")
    try:
        envelope = _Envelope.model_validate_json(answer.body)
        if envelope.status == "error" or answer.status != 200:
            raise _failure(answer.status, envelope, token)
        data = _Data.model_validate(envelope.data)
        if data.type != expected:
            raise BadQuery(_NOT_SERIES.get(data.type, f"gives a {data.type}, not a {expected}"))
        series = _SERIES.validate_python(data.result)
    except ValidationError:
        raise _foreign(answer.status) from None
    if not series:
        _check_whole(envelope, token)
    return Result(series)


def _check_status(status: int, token: str) -> None:
    if status in (401, 403):
        remedy = f"Renew {PROMETHEUS_TOKEN}, or let it query" if token else f"Set {PROMETHEUS_TOKEN}"
        raise AccessDenied(f"Prometheus denied the query (status {status}). {remedy}.")
    if status == 429:
        raise Throttled("Prometheus throttled the query. It will be tried again.")
    if 300 <= status < 400:
        raise PoolwardenError(
            f"Prometheus's address redirects (status {status}), perhaps to a login page. "
            f"Set {URL_VARIABLE} to where the API itself answers, and check {PROMETHEUS_TOKEN}."
        )


def _check_whole(envelope: _Envelope, token: str) -> None:
    warnings = sorted(each for each in envelope.warnings or () if not each.startswith(_ADVICE))
    if warnings or envelope.partial:
        said = f" ({_quote(warnings[0], token)})" if warnings else ""
        raise TemporaryError(
            f"Prometheus found nothing, but warns that data may be missing{said}. It will be tried again."
        )


def _failure(status: int, envelope: _Envelope, token: str) -> PoolwardenError:
    said = _quote(envelope.error, token) or f"status {status}"
    if status == 400 and envelope.error_type == "bad_data":
        return BadQuery(f"isn't valid ({said}). Correct it in rollout.gates")
    if status >= 500:
        return TemporaryError(f"Prometheus failed to run the query ({said}). It will be tried again.")
    return PoolwardenError(f"Prometheus couldn't run the query ({said}). Try it there.")


def _foreign(status: int) -> PoolwardenError:
    if status >= 500:
        return TemporaryError(f"Prometheus is unavailable (status {status}). It will be tried again.")
    return PoolwardenError(
        f"The answer (status {status}) isn't from Prometheus's API, but perhaps from a login page. "
        f"Check {URL_VARIABLE}, with any path that comes before /api/v1."
    )


def _quote(text: str, token: str) -> str:
    return shortened(text.replace(token, "***") if token else text, _LONGEST_QUOTE).rstrip(".")
