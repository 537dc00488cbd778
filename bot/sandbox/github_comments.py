"""The simulated GitHub's comments, reactions and collaborators."""

import itertools
from collections.abc import Callable, Iterator
from datetime import datetime

from bot.sandbox.github_model import Comment, Issue, Json, Rejection, check_text, invalid
from bot.sandbox.http import Request

_REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


class Discussion:
    def __init__(
        self, items: dict[int, Issue], now: Callable[[], float], caller: Callable[[Request], str]
    ) -> None:
        self.permissions: dict[str, str] = {}
        """By login: admin, write or read. Anyone else may read, as on a public repository."""
        self._items, self._now, self._caller = items, now, caller
        self._ids = itertools.count(1001)

    def add(self, issue: Issue, body: str, author: str) -> Comment:
        check_text({"body": body})
        comment = Comment(next(self._ids), author, body, issue.number, self._now(), self._now())
        issue.comments.append(comment)
        return comment

    def edit(self, comment: Comment, body: str) -> None:
        check_text({"body": body})
        comment.body, comment.updated_at = body, self._now()

    def list_repository_comments(self, request: Request) -> list[Json]:
        since = datetime.fromisoformat(request.query.get("since", "1970-01-01T00:00:00Z")).timestamp()
        found = sorted(
            (comment for comment in self._all() if int(comment.updated_at) >= since),
            key=lambda each: (each.updated_at if request.query.get("sort") == "updated" else 0, each.id),
            reverse="sort" in request.query and request.query.get("direction") == "desc",
        )
        return [comment.json() for comment in found]

    def update_comment(self, request: Request, number: str) -> Json:
        comment = self._find(int(number))
        self.edit(comment, request.json()["body"])
        return comment.json()

    def create_reaction(self, request: Request, number: str) -> Json:
        if (content := request.json()["content"]) not in _REACTIONS:
            raise invalid("content is not a reaction")
        self._find(int(number)).reactions.add((self._caller(request), content))
        return {"content": content}

    def get_permission(self, request: Request, login: str) -> Json:
        return {"permission": self.permissions.get(login, "read")}

    def _all(self) -> Iterator[Comment]:
        return (comment for item in self._items.values() for comment in item.comments)

    def _find(self, number: int) -> Comment:
        if (comment := next((each for each in self._all() if each.id == number), None)) is None:
            raise Rejection(404, "Not Found")
        return comment
