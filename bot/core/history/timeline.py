"""The events between two states, and those of many commits as one story."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from bot.core.history.events import Event, EventKind
from bot.core.history.group_events import record_events
from bot.core.history.report_events import report_events
from bot.core.model.state import State

_OF_PROPOSALS: Final = (EventKind.PROPOSED, EventKind.EDITED, EventKind.DECLINED, EventKind.CLOSED)


def state_events(before: State, after: State, at: float, owner: str | None = None) -> list[Event]:
    """Records and reports that are the same in both may be left out of both.

    Without the root's `owner`, a group that the bot created can't be told from one that it adopted.
    """
    events = [*record_events(before, after, at, owner), *report_events(before, after, at)]
    # What ends comes first, so that a change doesn't seem to begin while the pool is still blocked or held.
    ending = (EventKind.CLEARED, EventKind.RELEASED, EventKind.EXPIRED)
    return sorted(events, key=lambda event: (event.pool, event.kind not in ending))


def as_one_story(events: Iterable[Event]) -> list[Event]:
    """Oldest first, with each late author given to its drift, and no proposal told of twice running."""
    story: list[Event] = []
    drifts: dict[tuple[str, str | None], int] = {}
    proposals: dict[str, str] = {}
    for event in sorted(events, key=lambda event: int(event.at)):
        place = drifts.get((event.pool, event.field))
        if event.kind is EventKind.ATTRIBUTED and place is not None and story[place].new == event.new:
            story[place] = replace(story[place], author=event.author)
            continue
        if event.kind is EventKind.DRIFTED:
            drifts[event.pool, event.field] = len(story)
        elif event.kind in _OF_PROPOSALS:
            if proposals.get(event.pool) == event.message:
                continue
            proposals[event.pool] = event.message
        story.append(event)
    return story
