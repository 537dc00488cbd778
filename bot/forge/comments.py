"""The comments port on GitHub and Gitea. After the first listing, only what has changed is asked for."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Final
from urllib.parse import quote

from bot.core.commands import command_line
from bot.core.durations import iso_time
from bot.core.errors import AccessDenied
from bot.core.ports.comments import IssueComment
from bot.core.ports.forge import PullRequest
from bot.forge.api import Api, NotFound
from bot.forge.bodies import marker_first
from bot.forge.markers import fields_of

COMMENTS_READ: Final = 5000
_OVERLAP: Final = 60.0
"""A comment can show up in listings a little after a later one."""

Json = dict[str, Any]


class GitHubComments:
    def __init__(
        self, api: Api, repo: str, is_own: Callable[[Json], bool], as_pull: Callable[[Json], PullRequest]
    ) -> None:
        self._api, self._repo, self._is_own, self._as_pull = api, repo, is_own, as_pull
        self._known: dict[int, IssueComment] = {}
        self._read_until = 0.0

    def recent(self, since: float) -> Sequence[IssueComment]:
        start = iso_time(max(since, self._read_until - _OVERLAP))
        order = {} if self._api.gitea else {"sort": "updated", "direction": "desc"}
        listing = self._api.pages(f"{self._repo}/issues/comments", since=start, **order)
        items = list(islice(listing, COMMENTS_READ))
        changed = {item["id"]: self._comment(item) for item in items}
        self._known = {
            key: comment
            for key, comment in sorted((self._known | changed).items())
            if comment and comment.created_at >= since
        }
        self._read_until = max([self._read_until, *(_seconds(item["updated_at"]) for item in items)])
        return list(self._known.values())

    def place(self, number: int, root: str) -> PullRequest | bool:
        try:
            issue = self._api.call("GET", f"{self._repo}/issues/{number}")
        except NotFound:
            return False
        if issue.get("pull_request"):
            return self._as_pull(self._api.call("GET", f"{self._repo}/pulls/{number}"))
        return fields_of(marker_first(issue["body"])).get("dashboard") == f"/{root}" and self._is_own(issue)

    def may_write(self, login: str) -> bool:
        try:
            answer = self._api.call("GET", f"{self._repo}/collaborators/{quote(login, safe='')}/permission")
        except NotFound:
            return False
        except AccessDenied:
            if self._api.gitea:
                raise AccessDenied(
                    "Gitea says who may write only to the repository's admins. Make the bot's account one."
                ) from None
            raise
        return answer.get("permission") in ("write", "admin", "owner")

    def react(self, comment: IssueComment, *, accepted: bool) -> None:
        path = f"{self._repo}/issues/comments/{comment.id}/reactions"
        self._api.call("POST", path, {"content": "+1" if accepted else "confused"})

    def _comment(self, item: Json) -> IssueComment | None:
        key, line = fields_of(item["body"]).get("comment", ""), command_line(item["body"] or "")
        if not (line or (key and self._is_own(item))):
            return None
        # Gitea fills in one of the two, with the address of the web page.
        number = int((item["issue_url"] or item["pull_request_url"]).rpartition("/")[2])
        login, created = (item.get("user") or {}).get("login", ""), _seconds(item["created_at"])
        edited = _seconds(item["updated_at"]) != created
        return IssueComment(item["id"], number, login, line or "", created, edited, key)


def _seconds(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
