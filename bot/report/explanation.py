"""What `explain` prints."""

import json
from typing import Final

from bot.core.model.explanation import ExplainedValue, Explanation
from bot.core.model.pool import Source
from bot.core.values import Value
from bot.report.markdown import code, prose
from bot.report.phrases import printable
from bot.report.text import Line

_WIDEST_COLUMN: Final = 44


def explanation_lines(explanation: Explanation) -> list[Line]:
    if explanation.errors:
        return [Line(printable(f"error: {problem}"), "red") for problem in explanation.errors]
    rows = [[printable(cell) for cell in row] for row in _rows(explanation)]
    key, value = (
        max(len(row[column]) for row in rows if len(row[column]) <= _WIDEST_COLUMN) for column in (0, 1)
    )
    return [
        Line(printable(f"Pool {explanation.pool}, at {_place(explanation.source)}"), "bold"),
        *(Line(f"  {row[0]:{key}}  {row[1]:{value}}  {row[2]}".rstrip()) for row in rows),
    ]


def explanation_markdown(explanation: Explanation) -> str:
    if explanation.errors:
        body = [f"- **Error:** {prose(str(problem))}" for problem in explanation.errors]
    else:
        rows = (f"| {' | '.join(map(code, row))} |" for row in _rows(explanation))
        body = ["| Key | Value | From |", "|---|---|---|", *rows]
    return "\n".join([f"### {code(explanation.pool)}", "", *body, ""])


def explanation_json(explanation: Explanation) -> str:
    stage = explanation.stage and {"name": explanation.stage, **_source_json(explanation.stage_source)}
    document = {
        "version": 1,
        "pool": explanation.pool,
        **_source_json(explanation.source),
        "stage": stage,
        "values": [
            {"key": each.key, "value": each.value, **_source_json(each.source)} for each in explanation.values
        ],
        "errors": [
            {"file": each.file, "line": each.line, "pool": each.pool, "message": each.message}
            for each in explanation.errors
        ],
    }
    return json.dumps(document, indent=2) + "\n"


def _source_json(source: Source | None) -> dict[str, Value]:
    return {"file": source.file if source else None, "line": source.line if source else None}


def _rows(explanation: Explanation) -> list[tuple[str, str, str]]:
    stage = (explanation.stage, _place(explanation.stage_source)) if explanation.stage else ("none", "")
    return [
        ("stage", *stage),
        *((each.key, _shown(each), _place(each.source)) for each in explanation.values),
    ]


def _place(source: Source | None) -> str:
    return f"{source.file}:{source.line}" if source else "built in"


def _shown(explained: ExplainedValue) -> str:
    value = explained.value
    if value is None:
        return "null (cleared)" if explained.source else "unmanaged"
    return _flow(value[0] if explained.key == "sku" and len(value) == 1 else value)


def _flow(value: Value) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_flow(inner)}' for key, inner in value.items())}}}"
    return " ".join(value.split()) if isinstance(value, str) and value else json.dumps(value)
