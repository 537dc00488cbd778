"""The check of a Terraform plan, and the advice on sharing or handing over, as text, Markdown and JSON."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from bot.core.model.catalog import Problem
from bot.core.observed.marks import PREFIX
from bot.core.terraform.model import Advice, Finding, PlanCheck
from bot.core.text import counted, listed
from bot.report.json_report import as_json
from bot.report.markdown import code, prose
from bot.report.phrases import printable
from bot.report.text import Line


class _Step(NamedTuple):
    text: str
    code: tuple[str, ...] = ()
    language: str = "hcl"


def as_problem(finding: Finding) -> Problem:
    place = ": ".join(filter(None, (finding.address.text, finding.attribute)))
    message = f"{place}: for pool {finding.pool}, the plan {finding.message}."
    return Problem(message, finding.source.file, finding.source.line, finding.pool)


def check_lines(check: PlanCheck) -> list[Line]:
    lines = [
        *(Line(f"conflict: {as_problem(each).message}", "red") for each in check.conflicts),
        *(Line(f"observed: {as_problem(each).message}", "yellow") for each in check.observed),
        *(Line(f"error: {error}", "red") for error in check.errors),
        Line(_summary(check), "bold"),
    ]
    return [Line(printable(line.text), line.style) for line in lines] + advice_lines(check.advice)


def advice_lines(advice: Advice) -> list[Line]:
    lines = []
    for title, steps in _ways(advice):
        lines += [Line(""), Line(title, "bold")]
        for step in steps:
            lines += [Line(""), Line(step.text), *(Line(f"    {line}") for line in step.code)]
    return [Line(printable(line.text), line.style) for line in lines]


def check_markdown(check: PlanCheck) -> str:
    blocks = [
        f"**{_summary(check)}**",
        "\n".join(f"- **Error:** {prose(str(each))}" for each in check.errors),
    ]
    for title, findings in (("Conflicts", check.conflicts), ("Only observed", check.observed)):
        if findings:
            head = ("| Pool | Address | Attribute | The plan |", "|---|---|---|---|")
            blocks += [f"### {title}", "\n".join([*head, *map(_row, findings)])]
    for title, steps in _ways(check.advice):
        blocks.append(f"### {title}")
        for step in steps:
            blocks.append(prose(step.text))
            if step.code:
                blocks.append("\n".join([f"```{step.language}", *map(printable, step.code), "```"]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _row(finding: Finding) -> str:
    names = (finding.pool, finding.address.text, finding.attribute or "")
    return f"| {' | '.join(map(code, names))} | {prose(finding.message)} |"


def check_json(check: PlanCheck) -> str:
    advice = check.advice
    return as_json(
        {
            "version": 1,
            "errors": [asdict(each) for each in check.errors],
            "pools": check.pools,
            "conflicts": [_finding_json(each) for each in check.conflicts],
            "observed": [_finding_json(each) for each in check.observed],
            "advice": {
                "ignoreChanges": dict(advice.ignore_changes),
                "ignoreTagPrefixes": [PREFIX] if advice.ignore_tags else [],
                "needTemporaryName": advice.temporary_names,
                "removed": advice.removed,
                "stateRm": advice.state_rm,
            },
        }
    )


def _finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "pool": finding.pool,
        "file": finding.source.file,
        "line": finding.source.line,
        "address": finding.address.text,
        "attribute": finding.attribute,
        "field": finding.field,
        "effect": finding.effect,
        "message": finding.message,
    }


def _summary(check: PlanCheck) -> str:
    if check.errors and not check.conflicts:
        return f"{counted(len(check.errors), 'error')}, so the plan isn't known to be safe."
    if not check.pools:
        return "The plan holds no pool's group."
    found = counted(len(check.conflicts), "conflict") if check.conflicts else "No conflict"
    summary = f"{found} with the {counted(len(check.pools), 'pool')} in this plan."
    return summary + " What is only observed is Terraform's to change, and the specs won't match." * bool(
        check.observed
    )


def _ways(advice: Advice) -> Iterator[tuple[str, list[_Step]]]:
    if sharing := list(_sharing(advice)):
        yield "To share the groups with Terraform", sharing
    if leaving := list(_handing_over(advice)):
        yield f"{'Or, to' if sharing else 'To'} hand them over to poolwarden", leaving


def _sharing(advice: Advice) -> Iterator[_Step]:
    for block, paths in advice.ignore_changes.items():
        yield _Step(f"Add to {block}:", ("lifecycle {", f"  ignore_changes = [{', '.join(paths)}]", "}"))
    if advice.ignore_tags:
        yield _Step("Add to the aws provider:", ("ignore_tags {", f'  key_prefixes = ["{PREFIX}"]', "}"))
    if advice.temporary_names:
        yield _Step(
            f"Set rollout.temporaryName in the spec of {listed(advice.temporary_names, 20)}. "
            "Otherwise a new SKU or subnet renames the group, and Terraform makes the old one again."
        )


def _handing_over(advice: Advice) -> Iterator[_Step]:
    for block in advice.removed:
        removed = ("removed {", f"  from = {block}", "  lifecycle {", "    destroy = false", "  }", "}")
        yield _Step(f"Delete the resource block of {block}, add this to the root module, and apply:", removed)
    if advice.state_rm:
        commands = tuple(f"terraform state rm {shlex.quote(address)}" for address in advice.state_rm)
        yield _Step(
            "Run this, and change the configuration so that it no longer makes these:", commands, "sh"
        )
    if any(re.search(r"\[\d+\]", address) for address in advice.state_rm):
        yield _Step(
            "Lowering a count destroys its last instance, whichever one you meant. So first renumber "
            "the later ones with `terraform state mv`, in every resource that has that count."
        )
    if any(address.startswith("module.") for address in advice.state_rm):
        yield _Step(
            "Other groups may come from the same module, so leave its resource blocks alone. Removing a "
            "module's call or key destroys all that it made and that is still in the state."
        )
    if advice.removed or advice.state_rm:
        yield _Step(
            "Keep what the groups use, such as launch templates, roles and subnets. "
            "Read the next plan before you apply it: it must destroy nothing."
        )
    if advice.default_pools:
        yield _Step(f"Not {listed(advice.default_pools, 20)}: a cluster's default pool can only be shared.")
