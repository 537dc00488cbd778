"""The audit log port on AWS. Its cost follows the kinds of change, not the number of groups."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from bot.clouds.authors import SKEW, Write, find_author, start_of
from bot.clouds.aws import event_effects as effects
from bot.clouds.aws import reading
from bot.clouds.aws.activities import History, read_histories
from bot.clouds.aws.bulk import concurrently
from bot.clouds.aws.cloudtrail import CloudTrail, Event, Listing
from bot.clouds.aws.sessions import Api, Sessions
from bot.clouds.aws.templates import DEFAULT, LATEST, TemplateRef, summarise
from bot.core.errors import PoolwardenError
from bot.core.model.author import Author
from bot.core.model.fields import COUNT, IMAGE, MAX, MIN, SETTING_PREFIX, SKU, SUBNETS
from bot.core.model.pool import Provider
from bot.core.ports.audit_log import AuthorQuery
from bot.core.ports.clock import Clock

DELIVERY: Final = 15 * 60.0
"""An event is taken to have arrived after this long. Five minutes is usual."""
LONGEST_LAG: Final = 300.0
"""From a call to the change of the count that it brings. EKS takes the longest."""

_IN_TEMPLATES: Final = (SKU, IMAGE)
_TEMPLATE_EVENTS: Final = {
    LATEST: (effects.NEW_VERSION, effects.DELETE_VERSIONS),
    DEFAULT: (effects.MODIFY_TEMPLATE,),
}
_NODE_GROUP_EVENTS: Final = {
    **dict.fromkeys((COUNT, MIN, MAX), effects.UPDATE_CONFIG),
    **dict.fromkeys((SKU, IMAGE), effects.UPDATE_VERSION),
    **{
        SETTING_PREFIX + key: effects.UPDATE_CONFIG
        for key in ("labels", "taints", "updateConfig", "nodeRepairConfig", "warmPoolConfig")
    },
    **{
        SETTING_PREFIX + key: effects.UPDATE_VERSION
        for key in ("version", "releaseVersion", "launchTemplate")
    },
}
"""No call changes the other fields."""

Answer = Author | PoolwardenError | None


@dataclass(frozen=True, slots=True)
class _Search:
    query: AuthorQuery
    history: History
    sources: Mapping[str, str]
    """By the name of an event, the subject that it must have."""

    def events(self, listings: Mapping[str, Listing]) -> list[Event]:
        return [
            each for name, subject in self.sources.items() for each in listings[name].events.get(subject, ())
        ]


def read_authors(sessions: Sessions, queries: Sequence[AuthorQuery]) -> list[Answer]:
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for position, query in enumerate(queries):
        account, region = query.group.id.split("/")[1:3]
        places[account, region, query.group.location.role_arn or ""].append(position)

    def attempt(place: tuple[str, ...]) -> Sequence[Answer]:
        asked = [queries[position] for position in places[place]]
        try:
            return _in_region(sessions.api(asked[0].group.location), sessions.clock, place[0], asked)
        except PoolwardenError as error:
            return [error] * len(asked)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            kind = type(error).__name__  # Its text may quote an event.
            odd = PoolwardenError(f"A CloudTrail event has a shape that poolwarden doesn't know ({kind}).")
            return [odd] * len(asked)

    answers: dict[int, Answer] = {}
    for positions, found in zip(places.values(), concurrently(attempt, list(places)), strict=True):
        answers.update(zip(positions, found, strict=True))
    return [answers[position] for position in range(len(queries))]


def _in_region(api: Api, clock: Clock, account: str, queries: list[AuthorQuery]) -> list[Answer]:
    asked_at = clock.now()
    searches = _plan(api, queries)
    since: dict[str, float] = {}
    for search in searches:
        for name in search.sources:
            since[name] = min(start_of(search.query), since.get(name, asked_at))
    trail = CloudTrail(api, clock, account)
    listings = {name: trail.events_named(name, start) for name, start in since.items()}
    named = (
        effects.version_named(event, each.query.field)
        for each in searches
        if each.query.field in _IN_TEMPLATES
        for event in each.events(listings)
    )
    versions = summarise(api, set(filter(None, named)))

    def answer(search: _Search) -> Answer:
        query = search.query
        writes = effects.writes_of(query, search.events(listings), versions) + [
            Write(each.author, each.sizes[query.field] == query.value)
            for each in search.history.resizings
            if each.author and query.field in each.sizes
        ]
        cut_offs = (search.history.cut_off, *(listings[name].cut_off for name in search.sources))
        return find_author(
            query, writes, filter(None, cut_offs), all_arrived=asked_at >= query.before + DELIVERY
        )

    return [answer(search) for search in searches]


def _plan(api: Api, queries: list[AuthorQuery]) -> list[_Search]:
    since: dict[str, float] = {}
    for query in queries:
        if name := _resized_group(query):
            since[name] = min(start_of(query), since.get(name, query.before))
    histories = read_histories(api, since)
    retyped = {query.group.name for query in queries if query.field in _IN_TEMPLATES and not _is_eks(query)}
    partials = reading.read_partial_groups(api, queries[0].group.location, retyped)
    searches = []
    for query in queries:
        history = histories.get(_resized_group(query) or "", History())
        partial, narrowed = partials.get(query.group.name), _narrowed(query, history)
        template = partial.template if partial else None
        if partial and query.field == IMAGE and len(partial.launches_from) == 1:
            (template,) = partial.launches_from
        searches.append(_Search(narrowed, history, _sources(narrowed, history, template)))
    return searches


def _is_eks(query: AuthorQuery) -> bool:
    return query.group.location.provider is Provider.EKS


def _resized_group(query: AuthorQuery) -> str | None:
    """The Auto Scaling group that holds this field, if it is a size."""
    if _is_eks(query):
        return query.group.native if query.field == COUNT else None
    return query.group.name if query.field in (COUNT, MIN, MAX) else None


def _narrowed(query: AuthorQuery, history: History) -> AuthorQuery:
    """Knowing when the count changed saves reading a week of other groups' events."""
    counts = [each for each in history.resizings if COUNT in each.sizes] if query.field == COUNT else []
    last = max(counts, key=lambda each: each.at, default=None)
    if last is None or last.sizes[COUNT] != query.value:
        return query
    if not query.after - 1 < last.at <= query.before + SKEW:
        return query
    # Auto Scaling's own doing has no call before it.
    after = max(query.after, last.at - (0 if last.author else LONGEST_LAG))
    return replace(query, after=after, before=min(query.before, last.at))


def _sources(query: AuthorQuery, history: History, template: TemplateRef | None) -> dict[str, str]:
    group, sources = query.group, {}
    if _is_eks(query):
        if name := _NODE_GROUP_EVENTS.get(query.field):
            sources[name] = f"{group.location.cluster}/{group.name}"
    elif query.field in (MIN, MAX, SUBNETS):
        sources[effects.UPDATE_GROUP] = group.name
    elif query.field in _IN_TEMPLATES:
        sources = dict.fromkeys((effects.UPDATE_GROUP, effects.REFRESH), group.name)
        if template:
            sources |= dict.fromkeys(_TEMPLATE_EVENTS.get(template.version, ()), template.template)
    if query.field == COUNT and (asg := _resized_group(query)):
        rare = (call for call, at in history.calls.items() if at >= query.after - SKEW)
        sources |= dict.fromkeys((effects.UPDATE_GROUP, effects.SET_CAPACITY, *rare), asg)
    return sources
