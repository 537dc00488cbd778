"""Turning a job's next move into the decision that the engine records and reports."""

from dataclasses import replace

from bot.core.job import Job, Next, Stage
from bot.core.outcome import Status
from bot.core.situation import Decision
from bot.core.succession import expecting


def conclude(job: Job, upcoming: Next, base: Decision, *, started: bool, uses_slot: bool = False) -> Decision:
    """`base` is the decision if nothing were done. An intent is kept only once there is a write to cover."""
    if upcoming.question:
        return replace(base, question=upcoming.question)
    if upcoming.stage is Stage.DONE:
        return base
    working = upcoming.stage is Stage.WORKING
    if upcoming.stage is Stage.BLOCKED:
        status = Status.BLOCKED
    else:
        status = Status.ROLLING if working and started else Status.PENDING

    record = base.record
    # --revert is asked for once, so it must be remembered while a window or a queue holds it back.
    deferred = upcoming.stage is Stage.HELD and any(aim.forced for aim in job.intent.aims.values())
    if record and (started or deferred or upcoming.acts or upcoming.waiting_for):
        since = job.situation.now if upcoming.waiting_for else None
        same_wait = upcoming.waiting_for == job.intent.waiting_for
        intent = replace(
            job.intent,
            holds_slot=uses_slot and working and (job.gate is None or job.intent.holds_slot),
            move=job.intent.move and expecting(job.intent.move, upcoming.acts),
            waiting_for=upcoming.waiting_for,
            waiting_since=job.intent.waiting_since if same_wait else since,
        )
        record = replace(record, intent=intent)
    return replace(
        base,
        status=status,
        message=upcoming.message,
        acts=upcoming.acts,
        record=record,
        name=upcoming.name or base.name,
        in_flight=working,
    )
