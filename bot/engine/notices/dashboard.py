"""What the dashboard lists."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from bot.core.model.catalog import Catalog
from bot.core.model.holds import WaitKind
from bot.core.model.manual_holds import EVERY_POOL, ManualHolds
from bot.core.model.outcome import Status
from bot.core.model.state import Report

NEED_A_PERSON: Final = (Status.ERROR, Status.BLOCKED, Status.MISSING, Status.DRIFTED)


def active_pools(catalog: Catalog) -> set[str]:
    passive = {name for name, policy in catalog.policies.items() if policy.only_observes}
    return {pool.name for pool in catalog.pools if pool.policy not in passive}


def listed_reports(catalog: Catalog, reports: Mapping[str, Report]) -> dict[str, Report]:
    """A change that replaces no node is over too soon to be worth an edit."""
    active = active_pools(catalog)
    return {
        name: report
        for name, report in reports.items()
        if name in active
        if report.status in NEED_A_PERSON
        or report.replaces_nodes
        or report.hold
        or report.waits_for == WaitKind.GATE
    }


def listed_holds(holds: ManualHolds, now: float) -> ManualHolds:
    pools = {name: hold for name, hold in holds.pools.items() if hold.applies(now)}
    return replace(ManualHolds(), pools=pools, released=holds.released if EVERY_POOL in pools else [])


def broken_files(catalog: Catalog) -> list[str]:
    return sorted({problem.file or "pools/" for problem in catalog.problems})
