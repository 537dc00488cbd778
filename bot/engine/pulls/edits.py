"""The edits that the specs need: names to write back, and drift to propose."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Final, NamedTuple

from bot.core.compare.drift_record import drift_digests
from bot.core.decide import is_paused_by_drift
from bot.core.errors import EditError, PoolwardenError
from bot.core.forecast_inputs import ForecastInputs
from bot.core.model.fields import (
    CLOUD_NAME,
    COUNT,
    MAX,
    MIN,
    field_named,
    with_values,
)
from bot.core.model.outcome import Change, Forecast
from bot.core.model.policy import Action
from bot.core.model.pool import Pool
from bot.core.model.proposal import Proposal
from bot.core.model.stages import Stage
from bot.core.observed.situation import Situation
from bot.core.ports.specs import SpecEditor, Specs, Tree, editor_for
from bot.core.ports.wording import Wording
from bot.core.values import Value, digest
from bot.engine.defects import defects_as_errors
from bot.engine.pools.decisions import PoolDecisions, PoolEntry
from bot.engine.pools.observer import Observer
from bot.engine.pools.summary import describe, read_for_forecast

NAMES_TOPIC: Final = "names"
DRIFT_TOPIC: Final = "drift/"
MOST_CHECKED: Final = 20
"""The pools of one proposal whose forecast may cost requests."""
RESUMES: Final = "This drift has paused a rollout, and merging resumes it."


@dataclass(frozen=True, slots=True)
class Edits:
    names: Mapping[str, str]
    proposals: tuple[Proposal, ...]
    """The one for names, if any, is committed directly where the base branch allows."""
    failures: Mapping[str, str]
    """By pool."""
    bodies: Mapping[str, Callable[[], str]] = field(default_factory=dict, compare=False)
    """By topic, what writes the body of a proposal that has none yet, as it takes a forecast."""


class _Prepared(NamedTuple):
    situation: Situation
    basis: Callable[[], str]
    forecast: Callable[[], Forecast | None]


class MergeForecasts:
    """What merging each proposal would do. Pods are read once a pass, however often it is asked."""

    def __init__(self, observer: Observer, *, preflight: bool = False, reads: bool = True) -> None:
        self._observer, self._preflight, self._reads = observer, preflight, reads
        self._known: dict[str, _Prepared] = {}

    def forecast(self, merged: Situation) -> Forecast | None:
        return self._prepare(merged).forecast()

    def basis(self, merged: Situation) -> str:
        """A digest of the forecast's inputs. It takes the reads, and little else."""
        return self._prepare(merged).basis()

    def _prepare(self, merged: Situation) -> _Prepared:
        known = self._known.get(merged.pool.name)
        if known is None or known.situation != replace(merged, now=known.situation.now):
            inputs = (
                read_for_forecast(self._observer, merged, waits=False, preflight=self._preflight)
                if self._reads
                else ForecastInputs(merged, {})
            )
            basis = cache(inputs.digest)
            ahead = known.forecast if known and known.basis() == basis() else cache(inputs.forecast)
            known = self._known[merged.pool.name] = _Prepared(merged, basis, ahead)
        return known


class EditForecasts:
    """For a proposal that edits many pools, of which only those that are `checked` may cost requests."""

    def __init__(self, observer: Observer) -> None:
        self._checked = MergeForecasts(observer, preflight=True)
        self._unchecked = MergeForecasts(observer, reads=False)

    def forecast(
        self, entry: PoolEntry, situation: Situation, values: Mapping[str, Value], *, checked: bool
    ) -> tuple[Forecast | None, str]:
        """With a remark that says why, if it can't be worked out."""
        merged = replace(as_decided(situation, entry), pool=with_values(entry.pool, values), objections=None)
        try:
            with defects_as_errors():
                return (self._checked if checked else self._unchecked).forecast(merged), ""
        except PoolwardenError as error:
            return None, f"Not known: {error}"


def names_due(decisions: PoolDecisions) -> dict[str, str]:
    due = {}
    for key, entry in decisions.entries.items():
        name, situation, record = entry.decision.name, entry.situation, entry.decision.record
        if name is None or situation is None or name.casefold() == (entry.pool.cloud_name or "").casefold():
            continue
        if not situation.policy.only_observes or (record and record.intent):
            due[key] = name
    return due


def gather_edits(
    decisions: PoolDecisions,
    tree: Tree,
    specs: Specs,
    wording: Wording,
    forecasts: MergeForecasts | None = None,
) -> Edits:
    """Without `forecasts`, what runs on the nodes is left out of the proposals."""
    names = names_due(decisions)
    drifted = {key: entry for key, entry in decisions.entries.items() if proposed(entry)}
    contents = tree.read(sorted({decisions.entries[key].pool.source.file for key in drifted}))
    editor = editor_for(specs, tree)
    files, errors = edit_pools(
        decisions, {pool: {CLOUD_NAME: name} for pool, name in names.items()}, tree, specs
    )
    failures = {pool: f"cloudName: {names[pool]} can't be written: {error}" for pool, error in errors.items()}
    names = {pool: name for pool, name in names.items() if pool not in failures}
    proposals, stages = [], decisions.catalog.settings.stages
    if names:
        text = wording.names(names)
        proposals.append(Proposal(NAMES_TOPIC, text.title, text.body, files, digest(names, length=16)))
    bodies = {}
    for key, entry in drifted.items():
        try:
            proposal = _drift_proposal(entry, contents[entry.pool.source.file], editor, wording)
        except EditError as error:
            failures[key] = f"The drift can't be proposed: {error}"
            continue
        if merge := _Merge.of(entry, stages, wording):
            if forecasts:
                bodies[proposal.topic] = partial(merge.body, forecasts)
                proposal = replace(proposal, body="", basis=merge.basis(proposal, forecasts))
            else:
                proposal = replace(proposal, body=merge.body(None))
        proposals.append(proposal)
    return Edits(names, tuple(proposals), failures, bodies)


def edit_pools(
    decisions: PoolDecisions, values: Mapping[str, Mapping[str, Value]], tree: Tree, specs: Specs
) -> tuple[dict[str, bytes], dict[str, EditError]]:
    """The files with these pools' fields set, and the pools that can't be edited."""
    by_file: dict[str, dict[str, Mapping[str, Value]]] = defaultdict(dict)
    for pool, fields in values.items():
        by_file[decisions.entries[pool].pool.source.file][pool] = fields
    contents, files, failures = tree.read(sorted(by_file)), {}, {}
    editor = editor_for(specs, tree)
    for path, edits in by_file.items():
        try:
            files[path] = editor.edit(path, contents[path], edits)
        except EditError:
            # One pool that can't be edited mustn't hold back the rest of its file.
            for pool, edit in edits.items():
                try:
                    files[path] = editor.edit(path, files.get(path, contents[path]), {pool: edit})
                except EditError as error:
                    failures[pool] = error
    return files, failures


def proposed(entry: PoolEntry) -> list[Change]:
    return [change for change in entry.decision.changes if change.action is Action.PROPOSE]


def has_unread_drift(entry: PoolEntry) -> bool:
    """A field had drifted, and its lookup has now failed. That doesn't show the drift to be gone."""
    record, group = entry.decision.record, entry.decision.group
    fields = (field_named(name) for name in (record.drift if record else ()))
    return group is not None and any(field.on_request and field.read(group) is None for field in fields)


def _drift_proposal(entry: PoolEntry, content: bytes, specs: SpecEditor, wording: Wording) -> Proposal:
    """Its text is that for a merge which changes nothing in the cloud."""
    pool, record, fields = entry.pool, entry.decision.record, [change.field for change in proposed(entry)]
    values = _spec_values(pool, proposed(entry))
    edited = specs.edit(pool.source.file, content, {pool.name: values})
    text = wording.drift(describe(entry), None)
    drift = drift_digests(record, fields)
    inherited = record is not None and all(record.drift[name].inherited for name in drift)
    topic, files = DRIFT_TOPIC + pool.name, {pool.source.file: edited}
    return Proposal(
        topic,
        text.title,
        text.body,
        files,
        fingerprint_of(entry),
        drift,
        inherited,
        entry.hold is not None or has_unread_drift(entry),
        frozenset(fields),
    )


def fingerprint_of(entry: PoolEntry) -> str:
    values = _spec_values(entry.pool, proposed(entry))
    return digest({name: field_named(name).canonical(value) for name, value in values.items()}, length=16)


def _spec_values(pool: Pool, changes: list[Change]) -> dict[str, Value]:
    values = {change.field: change.live for change in changes}
    if COUNT in values and pool.min is not None and pool.max is not None:
        # A group with no bounds of its own can leave the spec's, which must then widen to hold it.
        count = values[COUNT] if pool.count is not None else values.pop(COUNT)
        if count < values.get(MIN, pool.min):
            values[MIN] = count
        if count > values.get(MAX, pool.max):
            values[MAX] = count
    return values


@dataclass(frozen=True, slots=True)
class _Merge:
    """The merge of a drift proposal that may change something in the cloud."""

    entry: PoolEntry
    now: Situation
    merged: Situation
    needs_approval: bool
    wording: Wording

    @classmethod
    def of(cls, entry: PoolEntry, stages: Sequence[Stage], wording: Wording) -> "_Merge | None":
        """Accepting sizes changes nothing; accepting a model replaces the nodes that predate it."""
        if entry.situation is None:
            return None
        pool, now = entry.pool, as_decided(entry.situation, entry)
        values = _spec_values(pool, proposed(entry))
        if all(field_named(name).is_size for name in values) and not is_paused_by_drift(now):
            return None
        needs_approval = any(each.name == pool.stage and each.approval for each in stages)
        return cls(entry, now, replace(now, pool=with_values(pool, values)), needs_approval, wording)

    def basis(self, proposal: Proposal, forecasts: MergeForecasts) -> str:
        text = proposal.title, proposal.body, self.needs_approval, is_paused_by_drift(self.now)
        return digest(text, forecasts.basis(self.merged), length=16)

    def body(self, forecasts: MergeForecasts | None) -> str:
        merged = self.merged
        ahead = forecasts.forecast(merged) if forecasts else ForecastInputs(merged, {}).forecast()
        ahead = saying_if_it_resumes(ahead, self.now, merged)
        if ahead and ahead.replaced and self.needs_approval:
            waits = f"No node is replaced until the change is approved for stage {merged.pool.stage}."
            ahead = replace(ahead, warnings=(waits, *ahead.warnings))
        return self.wording.drift(describe(self.entry), ahead).body


def as_decided(situation: Situation, entry: PoolEntry) -> Situation:
    """What the next pass starts from, but for holds, which only delay."""
    return replace(situation, record=entry.decision.record, revert=False, revert_request=None, holds=())


def saying_if_it_resumes(ahead: Forecast | None, now: Situation, merged: Situation) -> Forecast | None:
    if not is_paused_by_drift(now) or is_paused_by_drift(merged):
        return ahead
    ahead = ahead or Forecast(0, 0, 0, 0, 0, 0)
    return replace(ahead, warnings=(RESUMES, *ahead.warnings))
