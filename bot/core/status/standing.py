"""Where each pool stands, by the last pass that wrote and by the holds and specs as they are now."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Final

from bot.core.compare.releases import ImageStandings
from bot.core.history.events import old_to_new
from bot.core.history.field_events import aims_of, span
from bot.core.history.hold_events import recorded_tags
from bot.core.model.author import Author
from bot.core.model.catalog import Catalog, Problem
from bot.core.model.fields import IMAGE, same
from bot.core.model.images import ImageStanding
from bot.core.model.manual_holds import EVERY_POOL, ManualHold, ManualHolds
from bot.core.model.outcome import Status
from bot.core.model.policy import Action, Policy
from bot.core.model.pool import Pool
from bot.core.model.stage_progress import ChangeProgress
from bot.core.model.state import Difference, Origin, Record, Report, ReportedPull, State
from bot.core.stages.progress import open_orders, staged_progress
from bot.core.values import Value

UNSEEN: Final = "unseen"
"""The status of a pool of which no pass has recorded anything."""
_DERIVED: Final = (
    "Some pools were last recorded by a version that kept no reasons, pull requests, blocks or errors. "
    "The next pass adds them."
)


@dataclass(frozen=True, slots=True)
class RecordedChange:
    field: str
    git: Value
    live: Value
    """While it is rolling, the value that the change began from."""
    origin: str
    action: str | None = None
    author: Author | None = None


@dataclass(frozen=True, slots=True)
class PoolStanding:
    name: str
    status: str
    since: float | None = None
    message: str = ""
    cloud_name: str | None = None
    changes: tuple[RecordedChange, ...] = ()
    proposal: ReportedPull | None = None
    hold: ManualHold | None = None
    notes: tuple[str, ...] = ()
    image: ImageStanding | None = None


@dataclass(frozen=True, slots=True)
class Standing:
    pools: tuple[PoolStanding, ...] = ()
    recorded_at: float | None = None
    """When a pass last wrote the state. One that finds nothing new doesn't."""
    hold: ManualHold | None = None
    """The hold on every pool."""
    released: tuple[str, ...] = ()
    """The pools that it doesn't cover."""
    errors: tuple[Problem, ...] = ()
    notes: tuple[str, ...] = ()
    staged: tuple[ChangeProgress, ...] = ()


def pool_names(catalog: Catalog, state: State, holds: ManualHolds) -> set[str]:
    """Every pool that Git knows of, in a spec that is sound or broken, or in what the bot has stored."""
    names = {pool.name for pool in catalog.pools} | {each.pool for each in catalog.problems if each.pool}
    names |= {record.pool for record in state.groups.values() if not record.retired}
    return (names | {*state.reports, *holds.pools, *holds.released}) - {EVERY_POOL}


def held_by_tags(state: State, now: float) -> dict[str, ManualHold]:
    """By pool. A report's hold is left out unless it is a tag's, as it is an old copy of the holds branch."""
    found = [(record.pool, hold) for record in state.groups.values() for hold in recorded_tags(record)]
    found += [(pool, each.hold) for pool, each in state.reports.items() if each.hold and each.hold.tag_on]
    return {pool: hold for pool, hold in sorted(found, key=lambda pair: pair[1].ends) if hold.applies(now)}


def longest(*holds: ManualHold | None) -> ManualHold | None:
    return max(filter(None, holds), key=lambda hold: hold.ends, default=None)


def standing(
    catalog: Catalog, state: State, holds: ManualHolds, names: Iterable[str], now: float
) -> Standing:
    specs = {pool.name: pool for pool in catalog.pools}
    broken = {problem.pool: problem for problem in reversed(catalog.problems)}
    records = {each.pool: each for each in sorted(state.groups.values(), key=lambda each: not each.retired)}
    pools, derived, tags = [], False, held_by_tags(state, now)
    images = ImageStandings(state.images, now)
    for name in sorted(names):
        spec, record, report = specs.get(name), records.get(name), state.reports.get(name)
        if report is None and record:
            report = _derive(record, catalog.policies.get(spec.policy) if spec else None)
            derived |= report is not None
        pool = _pool(name, record, report)
        if name in broken and spec is None:
            since = pool.since if pool.status == Status.ERROR else None
            pool = replace(pool, status=Status.ERROR, since=since, message=str(broken[name]))
        notes = tuple(_notes(spec, record, has_spec=bool(spec or name in broken or None in broken)))
        hold = longest(holds.on(name, now), tags.get(name))
        if report and report.hold and report.status == Status.PENDING and not hold:
            notes += ("Its hold has ended since, so the next pass can go on.",)
        pools.append(replace(pool, hold=hold, notes=notes, image=_image(spec, record, images)))
    listed = {None, *(pool.name for pool in pools)}
    everything = holds.on(EVERY_POOL, now)
    return Standing(
        tuple(pools),
        state.saved_at,
        everything,
        tuple(holds.released) if everything else (),
        tuple(problem for problem in catalog.problems if problem.pool in listed),
        (_DERIVED,) if derived else (),
        staged_progress(
            open_orders(state.merged.changes, catalog, holds.approvals), {each.name for each in pools}
        ),
    )


def _pool(name: str, record: Record | None, report: Report | None) -> PoolStanding:
    cloud_name = record.name if record else None
    if report is None:
        return PoolStanding(name, Status.SYNCED if record else UNSEEN, cloud_name=cloud_name)
    authors = {field: drift.author for field, drift in record.drift.items()} if record else {}
    changes = tuple(
        RecordedChange(field, each.git, each.live, each.origin, each.action or None, authors.get(field))
        for field, each in report.changes.items()
    )
    since = report.since if report.since and report.status != Status.SYNCED else None
    return PoolStanding(name, report.status, since, report.message, cloud_name, changes, report.pull)


def _image(spec: Pool | None, record: Record | None, images: ImageStandings) -> ImageStanding | None:
    if spec is None or spec.retire or (image := spec.extra.get(IMAGE)) is None:
        return None
    is_counted = record and IMAGE in record.seen and same(IMAGE, record.seen[IMAGE].git, image)
    return images.of(spec.name, image, record.nodes_behind if record and is_counted else None)


def _derive(record: Record, policy: Policy | None) -> Report | None:
    """For a state without reports. None if the record shows nothing amiss."""
    changes = {
        name: Difference(seen.git, seen.live, seen.origin, "")
        for name, seen in record.seen.items()
        if seen.origin
        and (seen.origin is Origin.GIT or not policy or policy.drift_action(name) is not Action.IGNORE)
    }
    for name, aim in aims_of(record).items():
        live, git = span(aim)
        changes[name] = Difference(
            git, live, aim.origin, Action.APPLY if aim.origin is Origin.GIT else Action.REVERT
        )
    if record.intent:
        return Report(Status.ROLLING, record.intent.started_at, changes=changes)
    if not changes:
        return None
    from_git = any(each.origin == Origin.GIT for each in changes.values())
    return Report(Status.PENDING if from_git else Status.DRIFTED, 0.0, changes=changes)


def _notes(spec: Pool | None, record: Record | None, *, has_spec: bool) -> Iterator[str]:
    if not has_spec:
        yield "No spec has this name now."
    if spec is None or record is None or record.retired:
        return
    # A setting is remembered along with the keys that were taken out of it, so it can't be compared here.
    edits = [
        old_to_new(name, record.seen[name].git, value)
        for name, value in spec.values().items()
        if name in record.seen and not isinstance(value, dict) and record.seen[name].git != value
    ]
    if edits:
        yield f"Its spec has changed since: {', '.join(edits)}."
