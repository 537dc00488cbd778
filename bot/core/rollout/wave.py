"""One wave: how many nodes to launch and which ones to remove, whichever groups they are in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.durations import format_duration
from bot.core.model.fields import as_names, node_fields
from bot.core.model.group import Health, Node
from bot.core.observed.readiness import Readiness
from bot.core.rollout.job import Job, NextSteps, blocked
from bot.core.rollout.phases import Mechanism
from bot.core.text import counted, listed
from bot.core.values import folded


@dataclass(frozen=True, slots=True)
class Wave:
    launch: int
    victims: tuple[Node, ...]
    held: bool
    """A hold kept something from starting."""


def plan_wave(job: Job, old: Sequence[Node], new: Sequence[Node], unlaunched: int, leaving: int) -> Wave:
    """`unlaunched` nodes have been asked for and don't exist yet; `leaving` ones still fill the ceiling."""
    budget, readiness = job.budget, job.readiness
    new_count, new_ready = len(new) + unlaunched, readiness.count_ready(new)
    next_old, next_new = budget.next_counts(len(old), new_count, new_ready)
    old_ready = readiness.count_ready(old)
    spare_ready = old_ready + new_ready - budget.floor
    if old and not new_ready and budget.target:
        # Launch one node first, to prove the change. Remove healthy nodes only to make room for it.
        next_new = min(next_new, max(new_count, 1))
        unready_going = min(len(old) - old_ready, len(old) - next_old)
        spare_ready = min(spare_ready, len(old) - unready_going + 1 - budget.ceiling)
    # Under churn some node may always be coming up, so sparing the last old ones takes more than N new.
    extra_surge = job.intent.churn and bool(old and new_ready) and job.mechanism is Mechanism.IN_PLACE
    if extra_surge and new_count > new_ready and spare_ready < len(old):
        next_new = max(next_new, min(budget.ceiling - len(old), 2 * budget.target - new_ready))

    total = len(old) + new_count
    launch = max(0, min(next_new - new_count, budget.ceiling - total - (leaving if old or job.aims else 0)))
    # A wave's launches all come up before its drains begin, so that waves stay whole and pods move once.
    coming_up = launch or unlaunched > 0 or any(map(readiness.is_coming_up, new))
    most = 0 if coming_up and not job.intent.churn else len(old) - next_old
    if _is_first_drain(job, old, new):
        most = min(most, 1)
    order = _replacement_order(job, old, new) if most or any(map(readiness.is_draining, old)) else ()
    victims = _choose(job, order, most, spare_ready, drains_finish=True)
    spare_ready -= readiness.count_ready(victims)
    surplus = 0 if extra_surge else len(new) - budget.target
    victims += _choose(job, _shrink_order(job, new, surplus), surplus, spare_ready)

    if job.hold is None:
        return Wave(launch, tuple(victims), held=False)
    begun = tuple(node for node in victims if readiness.is_draining(node))
    growth = max(0, min(launch, budget.target - total))
    return Wave(growth, begun, held=growth < launch or len(begun) < len(victims))


def _is_first_drain(job: Job, old: Sequence[Node], new: Sequence[Node]) -> bool:
    """One node's pods try the new nodes before the others' do."""
    originals, present = set(job.readiness.originals), {node.id for node in (*old, *new)}
    return job.checks_pods and originals <= present and any(node.id in originals for node in old)


def _choose(
    job: Job, order: Sequence[Node], most: int, spare_ready: int, *, drains_finish: bool = False
) -> list[Node]:
    readiness = job.readiness
    chosen: list[Node] = []
    for node in order:
        begun = readiness.is_draining(node)
        if len(chosen) >= most and not (begun and drains_finish):
            break
        if readiness.must_stay(node) or (readiness.is_ready(node) and spare_ready <= 0):
            continue
        spare_ready -= readiness.is_ready(node)
        chosen.append(node)
    return chosen


def _replacement_order(job: Job, old: Sequence[Node], new: Sequence[Node]) -> list[Node]:
    left, renewed = Counter(node.zone for node in old), Counter(node.zone for node in new)
    turn: Counter[str | None] = Counter()
    ranks = {}
    for node in old:
        in_zone = zone_priority(job.mechanism, left[node.zone], renewed[node.zone], turn[node.zone])
        ranks[node.id] = removal_priority(job.readiness, node), in_zone, node.id
        turn[node.zone] += 1
    return sorted(old, key=lambda node: ranks[node.id])


def removal_priority(readiness: Readiness, node: Node) -> tuple[bool, ...]:
    """Lowest first: drains begun, then unready nodes, then those of a change that was given up."""
    return not readiness.is_draining(node), readiness.is_ready(node), node.id in readiness.originals


def zone_priority(mechanism: Mechanism, old: int, new: int, turn: int) -> tuple[int, int]:
    """Lowest first, for a node that comes after `turn` others in a zone with `old` and `new` nodes.

    In place, the zone with fewest new nodes goes first, as it fills next. A successor fills its zones in
    its own order, so there the fullest zone with a new node goes first, for the disks in it.
    """
    room = old + new - turn if mechanism is Mechanism.REPLACEMENT and new else 0
    return -room, new + turn


def _shrink_order(job: Job, nodes: Sequence[Node], surplus: int) -> list[Node]:
    """Unready nodes first, then those that the spec doesn't describe, then from the fullest zone.

    A node that someone has shielded from cluster-autoscaler goes after its equals.
    """
    if surplus <= 0:
        return []
    readiness, pool = job.readiness, job.situation.pool
    named = [(field, set(folded(as_names(field.read(pool))))) for field in node_fields()]

    def urgency(node: Node) -> tuple[bool, ...]:
        values = ((field.read_node(node), names) for field, names in named if names)
        fits = all(value is None or value.casefold() in names for value, names in values)
        kube_node = readiness.kube_node(node)
        shielded = kube_node is not None and kube_node.shielded and not kube_node.marked
        return not readiness.is_draining(node), readiness.is_ready(node), fits, shielded

    left = Counter(node.zone for node in nodes)
    keyed = []
    for node in sorted(nodes, key=lambda node: (urgency(node), node.id in readiness.originals, node.id)):
        if not readiness.must_stay(node):
            keyed.append((urgency(node), -left[node.zone], node.id in readiness.originals, node.id, node))
            left[node.zone] -= 1
    return [entry[-1] for entry in sorted(keyed, key=lambda entry: entry[:-1])]


def failed_nodes(job: Job, new: Sequence[Node]) -> list[Node]:
    return [node for node in new if node.health is Health.FAILED and not job.readiness.must_stay(node)]


def stopped_nodes(job: Job, new: Sequence[Node]) -> list[Node]:
    """Those launched during the change that will never be ready, such as a Spot VM that was evicted."""
    readiness = job.readiness
    return [
        node
        for node in new
        if node.stopped and node.id not in readiness.originals and not readiness.must_stay(node)
    ]


def launch_failed(words: str | None) -> str:
    return (
        f"The cloud could not launch a node: {(words or 'it gave no reason').rstrip('.')}. The remaining "
        "nodes stay. It is tried again on a later pass; revert the change in Git to roll back."
    )


def stop_relaunching(job: Job) -> NextSteps | None:
    """This ends the attempt, so the next pass launches again with the whole timeout."""
    if not (job.has_lost_launches and job.is_overdue):
        return None
    limit = format_duration(job.situation.pool.rollout.ready_timeout)
    return blocked(
        f"Past readyTimeout ({limit}): new nodes keep being removed or stopped before they can take over. "
        "See what does that, such as an autoscaler or Spot evictions. It is tried again on a later pass; "
        "revert the change in Git to roll back."
    )


def explain_wait(
    job: Job, old: Sequence[Node], new: Sequence[Node], unlaunched: int, leaving: int
) -> NextSteps:
    """Why nothing can be launched or removed now, and whether that is worth waiting for."""
    readiness, situation = job.readiness, job.situation
    unready = [node for node in new if not readiness.is_ready(node)]
    resume = "The change resumes when the cause clears; revert it in Git to roll back."
    if unlaunched > 0 and situation.launch_failure:
        return blocked(launch_failed(situation.launch_failure))
    if unready:
        if stopped := [node.label for node in unready if node.stopped]:
            resume = f"Start or delete {listed(stopped)}. {resume}"
        elif old and job.intent.churn and len(unready) < len(new):
            resume = f"If nodes keep coming and going, raise rollout.maxSurge. {resume}"
        waiting = job.wait_for_nodes(listed([readiness.why_unready(node) for node in unready]), resume)
        return replace(waiting, is_harm=not stopped)
    if unlaunched > 0:
        return job.wait_for_nodes(f"the cloud has {counted(unlaunched)} to launch", resume)
    if leaving:
        return job.wait_for_nodes(f"{counted(leaving)} still shutting down", resume)
    stuck = [node for node in old or new if readiness.must_stay(node)]
    if stuck and readiness.is_unmatched(stuck[0]):
        return job.wait_for_nodes(readiness.why_unready(stuck[0]), readiness.must_stay(stuck[0]) or resume)
    if stuck:
        return blocked(readiness.must_stay(stuck[0]) or resume)
    return job.wait_for_nodes("too few nodes are ready to spare another", resume)
