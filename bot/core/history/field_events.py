"""Changes, reverts and drift, from a group's record before and after. Every version has stored these."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Final

from bot.core.history.events import Event, EventKind, old_to_new, shown
from bot.core.model.fields import field_named
from bot.core.model.state import Aim, Origin, Record, Seen
from bot.core.values import Value

_DRIFT: Final[Mapping[Origin | None, str]] = {
    Origin.CLOUD: "changed in the cloud",
    Origin.BOTH: "changed in the cloud and in Git",
    Origin.UNKNOWN: "differed at first contact",
}


def field_events(before: Record | None, after: Record, at: float) -> Iterator[Event]:
    before = before or Record(after.pool, after.name, after.location)
    for name in sorted({*before.seen, *after.seen, *aims_of(before), *aims_of(after)}):
        yield from _Field(name, before, after, at).events()


def aims_of(record: Record) -> dict[str, Aim]:
    return {name: aim for name, aim in record.intent.aims.items() if aim.own} if record.intent else {}


def span(aim: Aim) -> tuple[Value, Value]:
    """From and to. A change that was rolled back to where it began goes from its last target."""
    rolled_back = len(aim.own) > 2 and aim.own[0] == aim.own[-1]
    return aim.own[-2 if rolled_back else 0], aim.own[-1]


def _alike(one: Value, other: Value) -> bool:
    """Whatever their order and case. Unlike `same`, it takes values of any shape."""
    if isinstance(one, list) and isinstance(other, list):
        return {str(each).casefold() for each in one} == {str(each).casefold() for each in other}
    return bool(one == other)


class _Field:
    def __init__(self, name: str, before: Record, after: Record, at: float) -> None:
        self._name, self._before, self._after = name, before, after
        self._was, self._seen = before.seen.get(name), after.seen.get(name)
        self._old_aim, self._aim = aims_of(before).get(name), aims_of(after).get(name)
        self._event = partial(Event, at, after.pool, field=name)

    def events(self) -> Iterator[Event]:
        ended, settled, drifted = self._ended(), self._settled(), self._drifted()
        yield from filter(None, (ended, settled, self._with_author(drifted), self._due(), self._aimed()))

    @property
    def _starts(self) -> bool:
        """A first aim, or a fresh start because someone has undone the bot's work or gone past it."""
        old, aim = self._old_aim, self._aim
        if old is None or aim is None:
            return aim is not None
        earlier = self._before.reverts.get(self._name, ())
        again = any(at not in earlier for at in self._after.reverts.get(self._name, ()))
        return again or old.own[0] != aim.own[0]

    def _aimed(self) -> Event | None:
        old, aim = self._old_aim, self._aim
        if aim is None:
            return None
        event = partial(self._event, origin=aim.origin, new=aim.own[-1])
        if self._starts and aim.origin is Origin.GIT:
            return event(EventKind.BEGUN, f"began {self._work(*span(aim))}, as Git asks", old=span(aim)[0])
        if self._starts:
            cause = "as someone asked" if aim.forced else f"under policy {self._policy}"
            message = f"began to revert {self._work(*span(aim))}, {cause}"
            return event(EventKind.REVERTING, message, old=span(aim)[0])
        if old and old.own[-1] != aim.own[-1]:
            message = (
                f"the target of the change has moved: {old_to_new(self._name, old.own[-1], aim.own[-1])}"
            )
            return event(EventKind.RETARGETED, message, old=old.own[-1])
        return None

    @property
    def _policy(self) -> str:
        return self._after.intent.policy if self._after.intent else ""

    def _ended(self) -> Event | None:
        aim, seen = self._old_aim, self._seen
        if aim is None or self._aim:
            return None
        old, new = span(aim)
        event, work = partial(self._event, old=old, new=new, origin=aim.origin), self._work(old, new)
        if seen and seen.origin is None and (_alike(seen.live, new) or self._is_git_as_it_was):
            kind = EventKind.APPLIED if aim.origin is Origin.GIT else EventKind.REVERTED
            return event(kind, f"{kind} {work}")
        if seen is None and self._name.startswith("settings.") and not new:
            return event(
                EventKind.APPLIED, f"applied {work}"
            )  # A setting that is gone is no longer compared.
        if seen is None:
            return event(EventKind.ABANDONED, f"gave up {work}, as it is no longer managed")
        git, live = shown(self._name, seen.git, seen.live)
        if seen.origin and git == live:
            return event(EventKind.ABANDONED, f"gave up {work} before every node had it")
        return event(EventKind.ABANDONED, f"gave up {work}; the group has {live}, and Git has {git}")

    @property
    def _is_git_as_it_was(self) -> bool:
        return bool(self._was and self._seen and self._was.git == self._seen.git)

    def _work(self, old: Value, new: Value) -> str:
        if field_named(self._name).replaces_nodes and _alike(old, new):
            return f"{self._name} {shown(self._name, new)[0]} on the nodes that differed"
        return old_to_new(self._name, old, new)

    def _drifted(self) -> Event | None:
        was, seen, aim = self._was, self._seen, self._aim
        if seen is None or seen.origin not in _DRIFT:
            return None
        live = aim.own[0] if aim and self._starts and not self._old_aim else seen.live
        own = (aim or self._old_aim) if not self._starts else None
        if (own and live in (own.reached, *own.own)) or (was and was.origin and was.live == live):
            return None
        event = partial(self._event, EventKind.DRIFTED, origin=seen.origin, new=live)
        git = shown(self._name, seen.git, live)[0]
        if _alike(seen.git, live) and not (was and was.live != live):
            return event(f"some nodes differ from the group's {self._name}, {git}", old=live)
        if was is None or was.live is None:
            now = shown(self._name, seen.git, live)[1]
            return event(f"{self._name} is {now} and Git has {git}; it {_DRIFT[seen.origin]}", old=seen.git)
        but = "" if _alike(was.live, seen.git) else f"; Git has {git}"
        return event(f"{old_to_new(self._name, was.live, live)}, {_DRIFT[seen.origin]}{but}", old=was.live)

    def _with_author(self, drifted: Event | None) -> Event | None:
        """An author that arrives later than its drift is an event of its own."""
        known, drift = self._before.drift.get(self._name), self._after.drift.get(self._name)
        if drift is None or drift.author is None or (known and known.author == drift.author):
            return drifted
        if drifted or self._seen is None:
            return drifted and replace(drifted, author=drift.author)
        live = self._aim.own[0] if self._aim else self._seen.live
        message = f"{self._name} was set to {shown(self._name, live)[0]}"
        return self._event(EventKind.ATTRIBUTED, message, new=live, author=drift.author)

    def _due(self) -> Event | None:
        """A change from Git that didn't begin at once."""
        was, seen = self._was, self._seen
        if seen is None or seen.origin is not Origin.GIT or self._aim or self._old_aim:
            return None
        if was and was.origin is Origin.GIT and self._is_git_as_it_was:
            return None
        message = f"Git asks for {self._work(seen.live, seen.git)}, which hasn't begun"
        return self._event(EventKind.DUE, message, old=seen.live, new=seen.git, origin=seen.origin)

    def _settled(self) -> Event | None:
        """A difference that has ended without the bot's doing."""
        was, seen = self._was, self._seen
        if was is None or was.origin is None or self._old_aim or self._after.retired:
            return None
        event = partial(self._event, origin=was.origin)
        if seen is None:
            return event(EventKind.RESOLVED, f"{self._name} is no longer managed", old=was.live)
        if was.origin in _DRIFT and _has_followed(was, seen):
            message = f"Git accepted the drift: {old_to_new(self._name, was.git, seen.git)}"
            return event(EventKind.ACCEPTED, message, old=was.git, new=seen.git)
        if seen.origin:
            return None
        if was.git != seen.git:
            message = f"Git went back to the live value: {old_to_new(self._name, was.git, seen.git)}"
            return event(EventKind.RESOLVED, message, old=was.git, new=seen.git)
        if was.live == seen.live:
            message = f"nothing differs in {self._name} any more"
        else:
            message = f"the difference is gone: {old_to_new(self._name, was.live, seen.live)} in the cloud"
        return event(EventKind.RESOLVED, message, old=was.live, new=seen.live)


def _has_followed(was: Seen, seen: Seen) -> bool:
    return was.git != seen.git and (seen.origin is None or _alike(seen.git, seen.live))
