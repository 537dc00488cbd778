"""Reasons not to begin: the policy's limits, and what the group or its cluster rules out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from bot.core.compare.assessment import Assessment
from bot.core.compare.origin import Finding
from bot.core.model.fields import IMAGE, MAX, SKU, field_named, same
from bot.core.model.group import Group, Health, Operation
from bot.core.model.policy import Action, Policy
from bot.core.observed.marks import Marks, MovedBound, Sizes
from bot.core.rollout.guards import plan_guards
from bot.core.rollout.job import Job
from bot.core.rollout.phases import Mechanism, Phase
from bot.core.text import counted, listed


def find_refusals(job: Job, assessment: Assessment) -> Iterator[str]:
    """Each gives a reason and its way out. The most basic come first."""
    differs = any(finding.comparison.differs for finding in assessment.aimed)
    if not (job.replaces_nodes or job.phase is Phase.GUARDED or differs):
        return
    replacement = assessment.replacement
    if replacement is None:
        yield from group_refusals(job, assessment.group, replacing=job.replaces_nodes)
    elif replacement.source and not (replacement.source.deleting or replacement.destination.deleting):
        yield from group_refusals(job, replacement.source, replacing=True)
    yield from policy_limits(job, assessment.aimed)
    if job.replaces_nodes and replacement is None:
        yield from unaccepted_drift(job, assessment.findings)
    if job.aims and not job.phase.has_work_to_undo:
        yield from _too_many_tags(job, assessment.group, assessment.marks)
    if job.mechanism is Mechanism.IN_PLACE:
        yield from model_overridden(job, assessment.group)
    else:
        yield from _too_little_surge(job)


def _too_many_tags(job: Job, group: Group, marks: Marks) -> Iterator[str]:
    pool = job.situation.pool
    if job.mechanism is Mechanism.REPLACEMENT:  # The successor inherits the group's other tags.
        most = Marks(job.aims, predecessor=group.name, sizes=Sizes(0, None, None))
    else:
        raised = MovedBound(0, 1) if pool.count is None and group.min_raises_count and job.stale else None
        most = replace(plan_guards(job, group, marks)[0], surge=len(job.stale), raised=raised)
    needed = len(most.tags(pool.name, job.situation.owner).keys() - group.tags.keys())
    if group.free_tags is not None and needed > group.free_tags:
        yield (
            f"The change needs {counted(needed, 'tag')} on {group.name} to note what it must undo, "
            f"and there is room for {group.free_tags}. Remove {needed - group.free_tags} of its tags."
        )


def _too_little_surge(job: Job) -> Iterator[str]:
    pool = job.situation.pool
    if pool.context is None and pool.rollout.drain and job.budget.surge < job.budget.target:
        yield (
            "Without a cluster, the old nodes can only go all at once, which needs maxSurge: 100%. "
            "Raise it, or add cluster: {context: NAME}."
        )


def size_and_sku_limits(policy: Policy, skus: Sequence[str], sizes: Sequence[int]) -> Iterator[str]:
    limits = policy.limits
    if (patterns := limits.allowed_skus) is not None:
        for sku in skus:
            if not any(fnmatchcase(sku.casefold(), pattern.casefold()) for pattern in patterns):
                yield (
                    f"{sku} is not among the allowedSkus of policy {policy.name} ({', '.join(patterns)}). "
                    "Choose an allowed SKU, or add it to the policy."
                )
    if limits.max_count is not None and sizes and max(sizes) > limits.max_count:
        yield (
            f"{counted(max(sizes))} is more than the maxCount of policy {policy.name} ({limits.max_count}). "
            "Ask for fewer, or raise the limit."
        )


def policy_limits(job: Job, aimed: Sequence[Finding]) -> Iterator[str]:
    policy, target, start = job.situation.policy, job.budget.target, job.intent.start_count
    comparisons = {finding.field: finding.comparison for finding in aimed}
    skus: list[str] = []
    if SKU in comparisons and (comparisons[SKU].differs or comparisons[SKU].stale):
        first, *aimed_at = job.intent.aims[SKU].own
        rolls_back = len(aimed_at) > 1 and same(SKU, first, comparisons[SKU].git)
        skus = [] if rolls_back else comparisons[SKU].git
    sizes = [target] if target > max(job.demand, start) else []
    if MAX in comparisons and comparisons[MAX].differs and comparisons[MAX].git > comparisons[MAX].live:
        sizes.append(comparisons[MAX].git)
    yield from size_and_sku_limits(policy, skus, sizes)

    if (limit := policy.limits.max_scale_down) and target < job.demand:
        most = max(1, limit.rounded_down(start))
        if start - target > most:
            yield (
                f"Going from {start} to {counted(target)} removes {start - target}, and the "
                f"maxScaleDown of policy {policy.name} ({limit}) allows {most}. Shrink in smaller steps, or "
                "raise the limit."
            )


def unaccepted_drift(job: Job, findings: Sequence[Finding]) -> Iterator[str]:
    """New nodes are built from the whole model, so they would spread a change that nobody has accepted."""
    for finding in findings:
        if finding.comparison.live is None and field_named(finding.field).on_request:
            why = next(
                (g.unknown.get(finding.field) for g in job.situation.binding.groups if g.unknown), None
            )
            yield (
                f"No node is replaced while the {finding.field} that new ones would get can't be known. "
                + (why or f"Name it in the group's own settings, or remove {finding.field} from the spec.")
            )
        elif finding.acted_on and finding.comparison.stale and finding.comparison.live is None:
            yield (
                f"The group's {finding.field} can't be known, so new nodes might be no different. "
                f"Name it in the group's own settings, or remove {finding.field} from the spec."
            )
        undecided = finding.action in (Action.PROPOSE, Action.REPORT)
        if undecided and finding.comparison.differs and not field_named(finding.field).is_size:
            yield (
                f"New nodes would get the {finding.field} that the cloud has and Git doesn't. Accept it in "
                f"Git, or undo it with `poolwarden reconcile --revert {job.situation.pool.name}`."
            )


def group_refusals(job: Job, group: Group, *, replacing: bool) -> Iterator[str]:
    in_place = job.mechanism is Mechanism.IN_PLACE
    count, target = group.count, job.budget.target
    shrinks = count is not None and target < count and len(group.present) > 0
    grows = count is not None and target > count
    needed = {
        Operation.ANY: True,
        Operation.UPDATE_MODEL: job.model is not None and in_place,
        Operation.REPLACE_NODES: replacing and in_place,
        Operation.GROW: (grows or replacing) and in_place,
        Operation.SET_COUNT: in_place and (replacing or (grows and job.situation.pool.count is not None)),
        Operation.REMOVE_NODES: shrinks or replacing,
    }
    yield from (reason for operation, reason in group.refusals.items() if needed.get(operation))
    if job.model and not group.is_relieved_by({**group.settings, **job.model.settings}):
        yield group.refusals[Operation.DELETE]
    if target < group.fewest:
        yield f"The service keeps at least {counted(group.fewest)} in {group.name}. Raise the count."
    if shrinks or replacing:
        yield from cluster_refusals(job, group, whole_group=not in_place)


def cluster_refusals(job: Job, group: Group, *, whole_group: bool) -> Iterator[str]:
    """`whole_group`: every node goes with the group, which a service may drain by itself."""
    situation, readiness = job.situation, job.readiness
    pool = situation.pool
    if situation.signals and situation.signals.other_scheduler and pool.rollout.drain:
        yield (
            f"{group.name} runs the tasks of {situation.signals.other_scheduler}, which the bot can't drain. "
            "Add rollout: {drain: false} to remove its nodes with their tasks."
        )
    if pool.context is None:
        service_drains = whole_group and group.drains_on_delete and not group.ignores_budgets
        if group.kubernetes and pool.rollout.drain and not service_drains:
            yield (
                f"{group.name} holds Kubernetes nodes, and the spec names no cluster to drain them in. Add "
                "cluster: {context: NAME}, or rollout: {drain: false} to remove them with their pods."
            )
    elif situation.cluster_error:
        yield f"No node is removed while cluster {pool.context} can't be read: {situation.cluster_error}"
    elif not situation.kube_nodes:
        booted = (Health.HEALTHY, Health.UNHEALTHY)
        expected = [
            node.label for node in group.present if readiness.may_have_joined(node) and node.health in booted
        ]
        if expected:
            yield (
                f"Cluster {pool.context} has none of this group's machines ({listed(expected)}). "
                "Check that cluster.context names the right cluster."
            )


def model_overridden(job: Job, group: Group) -> Iterator[str]:
    """A node launched after the model changed is stale too, so replacing nodes would never end."""
    known = job.intent.nodes_at_remodel
    launched = job.stale.difference(known) if known is not None else ()
    for node in group.present if launched else ():
        if node.id in launched:
            image = f" from {node.extra[IMAGE]}" if node.extra.get(IMAGE) else ""
            yield (
                f"The cloud built {node.label} as {node.sku} in {node.subnet}{image} after the model had "
                "changed, so replacing more nodes wouldn't help. Find what overrides the model, then remove "
                "that node."
            )
