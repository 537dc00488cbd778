"""Results as JSON. Keys are only ever added: scripts rely on them."""

import json
from typing import Any

from bot.core.durations import iso_time
from bot.core.model.author import Author
from bot.core.model.catalog import Problem
from bot.core.model.manual_holds import ManualHold
from bot.core.model.outcome import Forecast, Outcome, PoolOutcome, Unmanaged
from bot.core.model.pool import Location
from bot.core.model.proposal import ProposalLink
from bot.report.images import image_json
from bot.report.stages import change_json


def render_json(outcome: Outcome) -> str:
    document = {
        "version": 1,
        "errors": [_problem(error) for error in outcome.errors],
        "pools": [_pool(pool) for pool in outcome.pools],
        "notes": outcome.notes,
        "namesProposal": outcome.names_proposal and _link(outcome.names_proposal),
        "commit": outcome.commit,
        "unmanaged": outcome.unmanaged and _unmanaged(outcome.unmanaged),
        "staged": [
            change_json(each) | {"rollback": each.rollback and _link(each.rollback)}
            for each in outcome.staged
        ],
    }
    return as_json(document)


def as_json(document: dict[str, Any]) -> str:
    # A workflow runner obeys "##[" anywhere in a line. Escaped, it still reads back as the same text.
    return json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"


def _problem(problem: Problem) -> dict[str, Any]:
    return {"file": problem.file, "line": problem.line, "pool": problem.pool, "message": problem.message}


def _pool(pool: PoolOutcome) -> dict[str, Any]:
    image = pool.image
    return {
        "name": pool.name,
        "cloudName": pool.cloud_name,
        "location": pool.location and _location(pool.location),
        "status": pool.status,
        "message": pool.message,
        "live": pool.live,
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
        "staleNodes": pool.stale_nodes,
        "notes": pool.notes,
        "done": pool.done,
        "forecast": pool.forecast and _forecast(pool.forecast) | {"ifReleased": pool.is_held_back},
        "proposal": pool.proposal and _link(pool.proposal),
        "hold": pool.hold and hold_json(pool.hold),
        "image": image and image_json(image) | {"proposal": image.proposal and _link(image.proposal)},
    }


def _location(location: Location) -> dict[str, Any]:
    return {
        "provider": location.provider,
        "account": location.account,
        "region": location.region,
        "subscription": location.subscription,
        "resourceGroup": location.resource_group,
        "cluster": location.cluster,
    }


def _unmanaged(unmanaged: Unmanaged) -> dict[str, Any]:
    groups = [
        {
            "cloudName": group.name,
            "location": _location(group.location),
            "nodes": group.nodes,
            "owner": group.owner,
            "controller": group.controller,
        }
        for group in unmanaged.groups
    ]
    return {"complete": unmanaged.complete, "groups": groups}


def author_json(author: Author) -> dict[str, Any]:
    return {"who": author.who, "tool": author.tool or None, "at": iso_time(author.at)}


def hold_json(hold: ManualHold) -> dict[str, Any]:
    return {
        "since": iso_time(hold.since),
        "until": iso_time(hold.ends),
        "by": hold.by or None,
        "reason": hold.reason,
        "tagOn": hold.tag_on or None,
    }


def _forecast(forecast: Forecast) -> dict[str, Any]:
    return {
        "nodesReplaced": forecast.replaced,
        "nodesAdded": forecast.added - forecast.replaced,
        "nodesRemoved": forecast.removed - forecast.replaced,
        "nodesReimaged": forecast.reimaged,
        "waves": forecast.waves,
        "peakTotal": forecast.peak_total,
        "lowestReady": forecast.lowest_ready,
        "newGroup": forecast.new_group,
        "blockedBy": forecast.blocked_by,
        "warnings": forecast.warnings,
    }


def _link(link: ProposalLink) -> dict[str, Any]:
    return {
        "branch": link.branch,
        "standing": link.standing,
        "number": link.number,
        "url": link.url,
        "note": link.note,
    }
