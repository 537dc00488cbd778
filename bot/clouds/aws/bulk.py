"""Splitting reads into batches, and making independent ones at the same time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from bot.core.errors import PoolwardenError
from bot.core.model.pool import Location
from bot.core.ports.cloud import Matches, Query
from bot.core.threads import READ_THREAD

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 10


def batches(items: Iterable[str], size: int) -> list[list[str]]:
    """Never an empty batch: to AWS an empty list means everything."""
    ordered = sorted(set(items))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def concurrently(read: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) <= 1:
        return [read(item) for item in items]
    with ThreadPoolExecutor(_AT_ONCE) as executor:
        return list(executor.map(read, items))


def merged(read: Callable[[T], Mapping[str, R]], items: Sequence[T]) -> dict[str, R]:
    return {key: value for part in concurrently(read, items) for key, value in part.items()}


@contextmanager
def read_ahead(pages: Iterator[T], count: int) -> Iterator[Iterator[T]]:
    """The same pages, with the first `count` read meanwhile. One that isn't taken can't fail or delay."""

    def joined() -> Iterator[T]:
        for future in first:
            yield from future.result()
        yield from pages

    executor = ThreadPoolExecutor(1, READ_THREAD)
    first = [executor.submit(lambda: list(islice(pages, 1))) for _ in range(count)]
    try:
        yield joined()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def by_location(
    queries: Sequence[Query], observe: Callable[[Location, list[Query]], Mapping[Query, Matches]]
) -> dict[Query, Matches | PoolwardenError]:
    """Observe each location at the same time. One that fails takes only its own queries with it."""
    scopes: dict[Location, list[Query]] = defaultdict(list)
    for query in queries:
        scopes[query.location].append(query)

    def attempt(location: Location) -> Mapping[Query, Matches | PoolwardenError]:
        try:
            return observe(location, scopes[location])
        except PoolwardenError as error:
            return dict.fromkeys(scopes[location], error)

    return {query: seen for part in concurrently(attempt, list(scopes)) for query, seen in part.items()}
