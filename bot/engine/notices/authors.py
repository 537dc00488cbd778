"""Asks the clouds' audit logs who caused the drift that is proposed. No step or pull request waits for it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple

from bot.core.errors import AccessDenied, PoolwardenError
from bot.core.model.author import Author
from bot.core.model.policy import Action
from bot.core.model.pool import Provider
from bot.core.model.state import Record
from bot.core.ports.audit_log import AuditLog, AuthorQuery
from bot.engine.defects import defects_as_errors
from bot.engine.pools.background import Background
from bot.engine.pools.decisions import PoolDecisions
from bot.engine.wiring import Ports

SEARCHED_FOR: Final = 65 * 60.0
"""Events take up to 20 minutes to arrive, and an hourly schedule should get a second look."""
SEARCHED_EVERY: Final = 300.0
LOOK_BACK: Final = 7 * 86400.0
PATIENCE: Final = 10.0


class _Subject(NamedTuple):
    """One live value of one field."""

    pool: str
    field: str
    value: str


_Answers = Mapping[_Subject, Author | PoolwardenError | None]


class AuthorSearch:
    def __init__(self, ports: Ports, decisions: PoolDecisions) -> None:
        self._ports, self._decisions = ports, decisions
        self._background: Background[Provider, _Answers] = Background(ports.clock, PATIENCE)
        self._next_search = -math.inf
        self._found: dict[_Subject, Author | AccessDenied] = {}

    @property
    def denials(self) -> set[str]:
        return {str(each) for each in self._found.values() if isinstance(each, AccessDenied)}

    def search(self, *, wait: bool) -> bool:
        """True if something new has been learnt, and put into the records."""
        background, now = self._background, self._ports.clock.now()
        if now >= self._next_search:
            by_provider: dict[Provider, dict[_Subject, AuthorQuery]] = defaultdict(dict)
            for subject, query in self._open_questions(now):
                by_provider[query.group.location.provider][subject] = query
            for provider in by_provider.keys() - background.calls.keys():
                background.start(provider, partial(self._ask, provider, by_provider[provider]))
                self._next_search = now + SEARCHED_EVERY
        if wait:
            background.wait(list(background.calls))
        answers = (each for call in background.take_ended().values() for each in call.result().items())
        news = {subject: answer for subject, answer in answers if isinstance(answer, Author | AccessDenied)}
        self._found |= news
        self.amend_records()
        return bool(news)

    def amend_records(self) -> None:
        """Also for after the state has been read again."""
        for subject, answer in self._found.items():
            entry = self._decisions.entries.get(subject.pool)
            live = {change.field: repr(change.live) for change in entry.decision.changes} if entry else {}
            if live.get(subject.field) == subject.value:
                self._decisions.amend(subject.pool, partial(_with_answer, field=subject.field, answer=answer))

    def _open_questions(self, now: float) -> Iterator[tuple[_Subject, AuthorQuery]]:
        for key, entry in self._decisions.entries.items():
            record, group = entry.decision.record, entry.decision.group
            for change in entry.decision.changes if record and group and record.drift else ():
                assert record and group
                drift, seen_at = record.drift.get(change.field), record.changed_at.get(change.field)
                if change.action is not Action.PROPOSE or drift is None or drift.author or drift.searched:
                    continue
                if (
                    seen_at is not None
                    and now - seen_at <= SEARCHED_FOR
                    and record.seen[change.field].live == change.live
                ):
                    after = max(drift.after or 0.0, seen_at - LOOK_BACK)
                    subject = _Subject(key, change.field, repr(change.live))
                    yield subject, AuthorQuery(group, change.field, change.live, after, seen_at)

    def _ask(self, provider: Provider, queries: Mapping[_Subject, AuthorQuery]) -> _Answers:
        answers: Sequence[Author | PoolwardenError | None]
        try:
            with defects_as_errors():
                cloud = self._ports.cloud(provider)
                answers = cloud.authors(list(queries.values())) if isinstance(cloud, AuditLog) else ()
        except PoolwardenError as error:
            answers = [error] * len(queries)
        return dict(zip(queries, answers, strict=False))


def _with_answer(record: Record, field: str, answer: Author | AccessDenied) -> Record:
    if (drift := record.drift.get(field)) is None:
        return record
    drift = replace(drift, author=answer) if isinstance(answer, Author) else replace(drift, searched=True)
    return replace(record, drift=record.drift | {field: drift})
