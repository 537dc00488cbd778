"""Asks an adapter who made a change, as the engine does."""

from bot.core.model.fields import field_named, is_setting
from bot.core.ports.audit_log import AuthorQuery
from bot.sandbox.clock import START

DANA, SAM = "dana@example.com", "sam@example.com"
ARRIVED = 20 * 60
"""By when every event is in either log."""


def asking(bench, location, field="count", name="web", *, after=START, value=None):
    """About the value that is live now."""
    group = bench.group(name, location)
    live = (
        group.settings.get(field.partition(".")[2]) if is_setting(field) else field_named(field).read(group)
    )
    return AuthorQuery(group, field, live if value is None else value, after, bench.clock.now())


def answer(bench, query, wait=ARRIVED):
    bench.clock.advance(wait)
    (found,) = bench.cloud(query.group.location).authors([query])
    return found


def said(author):
    return author and (author.who, author.tool)
