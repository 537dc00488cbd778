"""Sends a pass's one notification. A channel that fails gives a note, and the next pass tries again."""

from collections.abc import Collection

from bot.core.model.catalog import Catalog
from bot.core.model.state import Notices, State
from bot.core.ports.alerts import AlertChannel, Delivery
from bot.engine.notices.alerts import due_alerts
from bot.engine.notices.finished import with_finished


class Alerter:
    """One for each pass. Without a channel that could send, it changes nothing in the state."""

    def __init__(self, channel: AlertChannel | None) -> None:
        checked = channel.check() if channel else Delivery(False)
        self._channel = channel if checked.ok else None
        self._has_tried = False
        self.notes = list(checked.notes)

    def with_finished(self, saved: State, state: State) -> State:
        """For each state that is to be saved, so that the end of a change is stored with the news of it."""
        return with_finished(saved, state) if self._channel else state

    def is_due(self, state: State, catalog: Catalog, looked_at: Collection[str]) -> bool:
        if self._channel is None or self._has_tried:
            return False
        return due_alerts(state, catalog, looked_at).notices != state.notices

    def send(self, state: State, catalog: Catalog, looked_at: Collection[str]) -> Notices:
        """Call it under the lease, and save the result. A kill in between repeats the message."""
        if self._channel is None or self._has_tried:
            return state.notices
        alerts, notices = due_alerts(state, catalog, looked_at)
        if not alerts:
            return notices
        self._has_tried = True
        delivery = self._channel.send(alerts)
        self.notes += delivery.notes
        return notices if delivery.ok else state.notices
