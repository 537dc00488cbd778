"""When the next scheduled pass is due.

APScheduler's triggers do the calendar. Its scheduler isn't used: that drops a tick that comes during a run.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from apscheduler.triggers.cron import CronTrigger

from bot.core.catalog import Schedule
from bot.core.cron import parse_cron
from bot.core.durations import format_duration

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


def next_tick(schedule: Schedule, after: float) -> float:
    if schedule.cron is None:
        assert schedule.every is not None
        return after + schedule.every
    start = datetime.fromtimestamp(int(after) + 1, UTC)
    times = (
        trigger.get_next_fire_time(None, start) for trigger in _triggers(schedule.cron, schedule.timezone)
    )
    return min(float(time.timestamp()) for time in times if time)


def describe(schedule: Schedule) -> str:
    if schedule.every is not None:
        return f"every {format_duration(schedule.every)}"
    return f"at {schedule.cron} ({schedule.timezone})"


def _triggers(line: str, timezone: str) -> list[CronTrigger]:
    """APScheduler counts weekdays from Monday, and needs both kinds of day to match."""
    cron = parse_cron(line)
    shared = {"minute": _listed(cron.minutes), "hour": _listed(cron.hours), "month": _listed(cron.months)}
    by_date = {"day": _listed(cron.days)}
    by_weekday = {"day_of_week": ",".join(_WEEKDAYS[day] for day in cron.weekdays)}
    either = cron.days_restricted and cron.weekdays_restricted
    choices = [by_date, by_weekday] if either else [by_date | by_weekday]
    return [CronTrigger(timezone=timezone, **shared, **days) for days in choices]


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(numbers)))
