"""The base class of the schema's models, and pydantic's errors reworded with a line and a remedy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from bot.specs import scalars
from bot.specs.document import Data, Document, Fault, KeyPath
from bot.specs.limits import MAX_FAULTS_SHOWN

API_VERSION = "poolwarden/v1"


def reads(reader: Callable[[Data], object], written_as: Any = str) -> PlainValidator:
    """`written_as` is the type that editors are told to expect."""
    return PlainValidator(reader, json_schema_input_type=written_as)


def one_of(*words: str) -> PlainValidator:
    return reads(scalars.keyword(*words), Literal[words])


def list_of_at_most(limit: int, what: str) -> Callable[[Data], Data]:
    def check(value: Data) -> Data:
        if value is None:
            raise ValueError(f"the list is empty; write [] for no {what}, or remove the key")
        if isinstance(value, list) and len(value) > limit:
            raise ValueError(f"there are more than {limit} {what}; keep fewer")
        return value

    return check


TEXT = reads(scalars.text)
NAME = reads(scalars.name, str | float)
FLAG = reads(scalars.flag, bool)
NUMBER = reads(scalars.whole_number, int)
AMOUNT = reads(scalars.amount, int | str)
DURATION = reads(scalars.duration)
DELAY = reads(scalars.delay)
TEXTS = reads(scalars.texts, list[str] | str)
NON_EMPTY_TEXTS = reads(scalars.non_empty_texts, list[str] | str)
ApiVersion = Annotated[str, one_of(API_VERSION)]


class Incomplete(ValueError):
    """Something is missing, which in Defaults is left to the pools."""


@dataclass(frozen=True, slots=True)
class _UnknownKey:
    """Replaces an unknown key's value, so that pydantic's error carries the valid keys to suggest."""

    known: tuple[str, ...]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _mark_unknown_keys(cls, data: Data) -> Data:
        known = _keys(cls)
        if data is None:
            return {}
        if not isinstance(data, dict):
            raise ValueError(f"this must be a mapping; write 'key: value' for any of {', '.join(known)}")
        return {key: value if key in known else _UnknownKey(known) for key, value in data.items()}


SectionT = TypeVar("SectionT", bound=Section)


@cache
def _keys(section: type[Section]) -> tuple[str, ...]:
    return tuple(field.alias or name for name, field in section.model_fields.items())


def validate(section: type[SectionT], document: Document) -> tuple[SectionT | None, list[Fault]]:
    """The document as `section`, or everything that is wrong with it."""
    try:
        spec = section.model_validate(document.data)
    except ValidationError as error:
        faults = [*document.faults, *_explain(error.errors(include_url=False), document)]
    else:
        if not document.faults:
            return spec, []
        faults = document.faults
    return None, sorted(dict.fromkeys(faults), key=lambda fault: fault.line)[:MAX_FAULTS_SHOWN]


def partial_faults(section: type[Section], document: Document) -> list[Fault]:
    """As `validate`, but its mappings may lack keys."""
    try:
        section.model_validate(document.data)
    except ValidationError as error:
        details = [
            detail
            for detail in error.errors(include_url=False)
            if not (detail["type"] == "missing" and len(detail["loc"]) > 1)
            and not isinstance(detail.get("ctx", {}).get("error"), Incomplete)
        ]
        return list(dict.fromkeys([*document.faults, *_explain(details, document)]))[:MAX_FAULTS_SHOWN]
    return document.faults[:MAX_FAULTS_SHOWN]


def fault_at(document: Document, path: KeyPath, message: str) -> Fault:
    return document.fault(path, _placed(path, message))


def _placed(path: KeyPath, message: str) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
    return f"{place}: {message}" if place else message


def _explain(details: Sequence[Any], document: Document) -> Iterator[Fault]:
    details = details[:MAX_FAULTS_SHOWN]
    guesses = {
        detail["loc"]: scalars.nearest(str(detail["loc"][-1]), detail["input"].known)
        for detail in details
        if isinstance(detail["input"], _UnknownKey)
    }
    misspelt = {(*path[:-1], guess) for path, guess in guesses.items()}
    for detail in details:
        path = detail["loc"]
        if path in guesses:
            guess, known = guesses[path], ", ".join(detail["input"].known)
            remedy = f"did you mean {guess!r}?" if guess else f"the keys here are {known}"
            message = f"unknown key {scalars.shown(str(path[-1]))}; {remedy}"
            yield Fault(document.line(*path), _placed(path[:-1], message))
        elif detail["type"] == "missing":
            if path not in misspelt:
                example = f"'apiVersion: {API_VERSION}'" if path == ("apiVersion",) else "it"
                yield fault_at(document, path[:-1], f"the key {path[-1]!r} is missing; add {example}")
        elif detail["type"] == "value_error":
            yield fault_at(document, path, str(detail["ctx"]["error"]))
        else:  # Every other type has a reader of its own.
            yield fault_at(document, path, "this must be a list; start each item with '- '")
