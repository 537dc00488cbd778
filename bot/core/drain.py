"""Emptying the chosen nodes before they are removed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from bot.core.durations import format_duration
from bot.core.group import Node
from bot.core.job import Job, Next, blocked, releases, working
from bot.core.member import Member, Workload
from bot.core.roster import listed
from bot.core.situation import Act
from bot.core.steps import Cordon, Evict, Shield

CONNECTIONS_CLOSE_IN: Final = 5.0
"""Seconds from leaving the load balancers until a node may go."""


@dataclass(frozen=True, slots=True)
class Drain:
    empty: tuple[Node, ...]
    next: Next | None
    """What the other nodes need."""


def drain(job: Job, victims: Sequence[Node]) -> Drain:
    situation = job.situation
    empty, cordons, busy = [], [], []
    for node in victims:
        member = job.roster.member(node) if job.roster.drains else None
        if member is None:
            empty.append(node)
        elif member.draining_since is None or not member.unschedulable:
            cordons.append(member)
        else:
            workload = situation.workloads.get(member.name)
            settled = abs(situation.now - member.draining_since) >= CONNECTIONS_CLOSE_IN
            if workload and _is_vacated(member, workload) and settled:
                empty.append(node)
            else:
                busy.append((member, workload or Workload()))
    if cordons:
        # Every node of the wave is cordoned before any eviction, so that no pod has to move twice.
        acts = (Act(Cordon(member.name, situation.now)) for member in cordons)
        return Drain(tuple(empty), working(f"Cordoning {listed([member.name for member in cordons])}.", acts))
    return Drain(tuple(empty), _evict(job, busy) if busy else None)


def _is_vacated(member: Member, workload: Workload) -> bool:
    # A dead kubelet never confirms that an evicted pod has stopped.
    return not workload.pods or not (member.ready or workload.evictable or workload.forbids)


def _evict(job: Job, busy: Sequence[tuple[Member, Workload]]) -> Next:
    rollout, now = job.situation.pool.rollout, job.situation.now
    acts, obstacles = [], []
    for member, workload in busy:
        if workload.forbids:
            obstacles.append(f"{member.name} can't be drained: {workload.forbids}")
        elif workload.delays and now - (member.draining_since or now) > rollout.drain_timeout:
            obstacles.append(
                f"Past drainTimeout ({format_duration(rollout.drain_timeout)}) on {member.name}: "
                f"{workload.delays.rstrip('.')}. Nothing is forced: add a replica or relax the budget, "
                "and the drain resumes."
            )
        elif workload.evictable:
            acts.append(Act(Evict(member.name, rollout.drain_rules)))
    if obstacles:
        return blocked(obstacles[0], acts)
    names = [member.name for member, _ in busy]
    pods = [pod for _, workload in busy for pod in workload.pods]
    delay = next((workload.delays.rstrip(".") for _, workload in busy if workload.delays), None)
    what = delay or (f"{listed(pods)} yet to leave" if pods else "connections are closing")
    waiting = job.wait(
        f"drain {names[0]} {len(names)} {'evicting' if acts else 'terminating'}",
        f"draining {listed(names)}; {what}",
        "Nothing is forced: see why the pods stay, and the drain resumes when they are gone.",
        draining=True,
    )
    return replace(waiting, acts=tuple(acts))


def tend_members(job: Job, nodes: Sequence[Node], victims: Sequence[Node], new: Sequence[Node]) -> list[Act]:
    """Uncordon nodes that are to stay after all, and shield new ones from the autoscaler."""
    roster = job.roster
    going = {node.id for node in victims}
    spared = [node for node in nodes if roster.is_draining(node) and node.id not in going]
    fresh = (roster.member(node) for node in new if node.id not in roster.originals and node.id not in going)
    shields = [Act(Shield(member.name)) for member in fresh if member and not member.shielded]
    return releases(job.situation, spared) + shields
