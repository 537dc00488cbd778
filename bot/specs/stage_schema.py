"""The keys of `stages` in the settings."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from bot.core.durations import format_duration, parse_duration
from bot.core.model.stages import Stage
from bot.specs import scalars
from bot.specs.document import Data, Document, Fault
from bot.specs.label_schema import Labels
from bot.specs.limits import MAX_SOAK, MAX_STAGES
from bot.specs.section import FLAG, NAME, Section, fault_at, list_of_at_most, reads


def _soak(value: Data) -> float:
    if (seconds := parse_duration(scalars.text(value))) > MAX_SOAK:
        raise ValueError(f"this is more than the limit; write at most {format_duration(MAX_SOAK)}")
    return seconds


def _not_empty(selector: dict[str, str]) -> dict[str, str]:
    if not selector:
        raise ValueError("this names no label; write one such as {env: prod}")
    return selector


class StageSpec(Section):
    name: Annotated[str, NAME] = Field(description="The stage's name, unique in the root.")
    select: Annotated[Labels, AfterValidator(_not_empty)] = Field(
        description="The labels that its pools have. All must match."
    )
    soak: Annotated[float, reads(_soak)] = Field(
        0.0, description="How long its pools must serve with a change before the next stage begins. 0s."
    )
    approval: Annotated[bool, FLAG] = Field(
        False, description="True makes a change wait for `approve` before this stage begins."
    )

    def to_stage(self) -> Stage:
        return Stage(self.name, self.select, self.soak, self.approval)


Stages = Annotated[tuple[StageSpec, ...], BeforeValidator(list_of_at_most(MAX_STAGES, "stages"))]


def repeated_names(stages: Sequence[StageSpec], document: Document) -> Iterator[Fault]:
    first: dict[str, int] = {}
    for index, stage in enumerate(stages):
        if (other := first.setdefault(stage.name.casefold(), index)) != index:
            line = document.line("stages", other, "name")
            message = f"{stage.name!r} is also the name of the stage on line {line}; rename one"
            yield fault_at(document, ("stages", index, "name"), message)
