"""The results of `status`, `history`, `hold` and `release` as JSON. Keys are only ever added."""

from typing import Any

from bot.core.durations import iso_time
from bot.core.history.events import Event, History
from bot.core.model.manual_holds import ManualHold
from bot.core.model.state import ReportedPull
from bot.core.stages.approving import ApprovalOutcome
from bot.core.status.hold_outcome import HoldOutcome
from bot.core.status.standing import PoolStanding, Standing
from bot.report.images import image_json
from bot.report.json_report import as_json, author_json, hold_json
from bot.report.stages import change_json


def standing_json(standing: Standing) -> str:
    errors = [
        {"file": each.file, "line": each.line, "pool": each.pool, "message": each.message}
        for each in standing.errors
    ]
    return as_json(
        {
            "version": 1,
            "errors": errors,
            "recordedAt": _time(standing.recorded_at),
            "hold": _hold(standing.hold),
            "released": standing.released,
            "pools": [_pool(pool) for pool in standing.pools],
            "staged": [change_json(each) for each in standing.staged],
            "notes": standing.notes,
        }
    )


def history_json(history: History) -> str:
    return as_json(
        {
            "version": 1,
            "errors": [],
            "since": iso_time(history.since),
            "complete": history.complete,
            "events": [_event(event) for event in history.events],
            "notes": history.notes,
        }
    )


def hold_outcome_json(outcome: HoldOutcome) -> str:
    pools = [
        {"name": each.name, "message": each.message, "hold": _hold(each.hold), "before": _hold(each.before)}
        for each in outcome.pools
    ]
    return as_json({"version": 1, "errors": [], "pools": pools, "notes": outcome.notes})


def approval_json(outcome: ApprovalOutcome) -> str:
    return as_json(
        {
            "version": 1,
            "errors": [],
            "stage": outcome.stage,
            "commit": outcome.commit,
            "pullRequest": outcome.pull,
            "pools": outcome.pools,
            "waived": outcome.waived,
            "message": outcome.message,
        }
    )


def _pool(pool: PoolStanding) -> dict[str, Any]:
    return {
        "name": pool.name,
        "cloudName": pool.cloud_name,
        "status": pool.status,
        "since": _time(pool.since),
        "message": pool.message,
        "changes": [
            {
                "field": each.field,
                "git": each.git,
                "live": each.live,
                "origin": each.origin,
                "action": each.action,
            }
            | ({"author": author_json(each.author)} if each.author else {})
            for each in pool.changes
        ],
        "proposal": _proposal(pool.proposal),
        "hold": _hold(pool.hold),
        "image": pool.image and image_json(pool.image),
        "notes": pool.notes,
    }


def _event(event: Event) -> dict[str, Any]:
    return {
        "at": iso_time(event.at),
        "pool": event.pool,
        "kind": event.kind,
        "message": event.message,
        "field": event.field,
        "old": event.old,
        "new": event.new,
        "origin": event.origin,
        "author": event.author and author_json(event.author),
        "by": event.by,
        "hold": _hold(event.hold),
        "proposal": _proposal(event.proposal),
    }


def _proposal(pull: ReportedPull | None) -> dict[str, Any] | None:
    if pull is None:
        return None
    return {"branch": pull.branch, "standing": pull.standing, "number": pull.number, "url": pull.url}


def _hold(hold: ManualHold | None) -> dict[str, Any] | None:
    return hold_json(hold) if hold else None


def _time(moment: float | None) -> str | None:
    return None if moment is None else iso_time(moment)
