"""Readers of labels, and of the selectors that match them."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from bot.core.model.labels import LABEL_RULE, LABEL_WORD, MAX_LABELS
from bot.specs import scalars
from bot.specs.document import Data
from bot.specs.section import reads

_key = scalars.matching(LABEL_WORD.pattern, "a label's key", LABEL_RULE, lower=True)
_value = scalars.matching(LABEL_WORD.pattern, "a label's value", LABEL_RULE, lower=True)


def _mapping(value: Data) -> Data:
    if not isinstance(value, dict | None):
        raise ValueError("this must be a mapping; write one such as {env: prod}")
    if len(value or ()) > MAX_LABELS:
        raise ValueError(f"there are more than {MAX_LABELS} labels; keep fewer")
    spellings: dict[str, str] = {}
    for key in value or ():
        if "=" in key or ":" in key:
            raise ValueError(f"{scalars.shown(key)} is not 'key: value'; write one such as env: prod")
        if (other := spellings.setdefault(_key(key), key)) != key:
            raise ValueError(f"{other!r} and {key!r} are one label, as case doesn't count; keep only one")
    return value or {}


def read_labels(value: Data) -> dict[str, str]:
    return {_key(key): _value(each) for key, each in _mapping(value).items()}


Labels = Annotated[
    dict[str, Annotated[str, reads(_value, str | float | bool)]],
    BeforeValidator(_mapping),
    AfterValidator(lambda labels: {_key(key): value for key, value in labels.items()}),
]
