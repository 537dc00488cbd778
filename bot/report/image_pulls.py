"""The pull request that proposes newer images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from bot.core.durations import format_duration
from bot.core.model.fields import IMAGE
from bot.core.model.stages import Stage
from bot.core.ports.operator_wording import ImageUpdate
from bot.core.ports.wording import Text
from bot.core.text import counted, listed
from bot.report import phrases
from bot.report.images import dated, short_id
from bot.report.markdown import code, prose
from bot.report.pull_requests import title_for

_MOST_NAMED: Final = 30
_OTHER_CHOICES: Final = (
    "- **To leave a pool out**, edit this branch. The next pass says here what merging then does.\n"
    "- **Close** to skip this release. The next one is still proposed."
)


def image_pull(sources: Sequence[str], updates: Sequence[ImageUpdate], stages: Sequence[Stage]) -> Text:
    pools = updates[0].pool if len(updates) == 1 else counted(len(updates), "pool")
    releases = {each.new.name or phrases.show(IMAGE, each.new.id) for each in updates}
    title = f"Update the image of {pools}"
    if len(releases) == 1:
        title = title_for("Update to", "Update the", pools, {IMAGE: releases.pop()})
    news = f"{', '.join(map(code, sources))} has a newer image for {counted(len(updates), 'pool')}."
    # What would block comes before the tables, in case the body has to be cut.
    blocks = [
        f"{news} {_total(updates)}".rstrip(),
        *_remarks(updates, blocking=True),
        f"- **Merge** it to replace the nodes{_in_order(stages)}.\n{_OTHER_CHOICES}",
        "\n".join(_images(updates)),
        "\n".join(_pools(updates)),
        *_remarks(updates, blocking=False),
    ]
    if unchecked := sum(not each.checked for each in updates):
        blocks.append(
            f"The cloud and the pods weren't checked for the last {counted(unchecked, 'pool')}. "
            "`poolwarden plan` on this branch checks them all."
        )
    return Text(title, "\n\n".join(blocks))


def _in_order(stages: Sequence[Stage]) -> str:
    def named(stage: Stage) -> str:
        soak = f"soaks {format_duration(stage.soak)}" if stage.soak else ""
        terms = ", ".join(filter(None, ("needs approval" if stage.approval else "", soak)))
        return code(stage.name) + (f" ({terms})" if terms else "")

    return f", stage by stage: {', then '.join(map(named, stages))}" if stages else ""


def _total(updates: Sequence[ImageUpdate]) -> str:
    nodes = sum(each.forecast.replaced + each.forecast.reimaged for each in updates if each.forecast)
    unknown = any(each.remark or (each.forecast and each.forecast.blocked_by) for each in updates)
    if unknown and not nodes:
        return ""
    return f"Merging **replaces {'at least ' if unknown else ''}{counted(nodes)}**."


def _images(updates: Sequence[ImageUpdate]) -> Iterator[str]:
    yield from ("| | Image | Name | Date |", "|---|---|---|---|")
    images = {each.new.id: ("New", each.new) for each in updates}
    images |= {each.old.id: ("Now", each.old) for each in updates if each.old.id not in images}
    for role, image in images.values():
        yield f"| {role} | {code(short_id(image.id))} | {code(image.name)} | {dated(image)} |"


def _pools(updates: Sequence[ImageUpdate]) -> Iterator[str]:
    alike: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in updates:
        alike[*phrases.show_pair(IMAGE, each.old.id, each.new.id), _effect(each)].append(code(each.pool))
    yield from ("| Pools | From | To | Merging, for each |", "|---|---|---|---|")
    for (old, new, effect), pools in alike.items():
        yield f"| {', '.join(pools)} | {code(old)} | {code(new)} | {effect} |"


def _effect(update: ImageUpdate) -> str:
    if update.remark:
        return prose(update.remark)
    if update.forecast is None:
        return "replaces no node"
    return "**would be blocked**" if update.forecast.blocked_by else phrases.cost(update.forecast)


def _remarks(updates: Sequence[ImageUpdate], *, blocking: bool) -> Iterator[str]:
    pools: dict[str, list[str]] = defaultdict(list)
    for each in updates:
        if forecast := each.forecast:
            for text in filter(None, [forecast.blocked_by] if blocking else forecast.warnings):
                pools[text].append(code(each.pool))
    heading = "Would block" if blocking else "Warning for"
    return (f"**{heading} {listed(names, _MOST_NAMED)}:** {prose(text)}" for text, names in pools.items())
