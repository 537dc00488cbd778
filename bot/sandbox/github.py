"""A strict GitHub for one repository: the REST calls that the bot makes, and what a person does there."""

import itertools
import re
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final
from urllib.parse import urlencode

from bot.sandbox.github_auth import SimulatedApp
from bot.sandbox.github_comments import Discussion
from bot.sandbox.github_git import BareRepository
from bot.sandbox.github_model import Comment, Issue, Json, Pull, Rejection, check_text, invalid, user
from bot.sandbox.github_rules import Rules
from bot.sandbox.http import Operation, Request, Response

API_PATH: Final = "/api/v3"

_ERRORS: Final = {
    401: "Bad credentials",
    403: "Resource not accessible by integration",
    429: "You have exceeded a secondary rate limit",
}


class SimulatedGitHub:
    name = "github"

    def __init__(
        self, bare_repo: Path, full_name: str, token: str, now: Callable[[], float] = time.time
    ) -> None:
        self.full_name = full_name
        self.token = token
        self.login = "github-actions[bot]"
        """Whose token it is. Without "[bot]", it is a personal one."""
        self.app: SimulatedApp | None = None
        self.may_create_pulls = True
        self.strangers: set[str] = set()
        """Users and teams that can't be asked for a review."""
        self._git = BareRepository(bare_repo)
        self.rules = Rules(bare_repo)
        self._items: dict[int, Issue] = {}
        self._ticks = itertools.count(1)
        self._lock = threading.RLock()
        self.discussion = Discussion(self._items, now, self._caller)
        repo = f"/repos/{re.escape(full_name)}"
        self._routes: list[tuple[str, str, Callable[..., Json | list[Json]]]] = [
            ("GET", "/user", self._get_user),
            ("GET", "/app", self._get_app),
            ("GET", f"{repo}/installation", self._get_installation),
            ("POST", r"/app/installations/(\d+)/access_tokens", self._create_token),
            ("GET", repo, self._get_repository),
            ("GET", f"{repo}/pulls", self._list_pulls),
            ("POST", f"{repo}/pulls", self._create_pull),
            ("GET", rf"{repo}/pulls/(\d+)", self._get_pull),
            ("PATCH", rf"{repo}/pulls/(\d+)", self._update_pull),
            ("POST", rf"{repo}/pulls/(\d+)/requested_reviewers", self._request_reviewers),
            ("GET", rf"{repo}/commits/(\w+)/pulls", self._list_commit_pulls),
            ("GET", f"{repo}/issues", self._list_issues),
            ("POST", f"{repo}/issues", self._create_issue),
            ("PATCH", rf"{repo}/issues/(\d+)", self._update_issue),
            ("POST", rf"{repo}/issues/(\d+)/labels", self._add_labels),
            ("GET", rf"{repo}/issues/(\d+)/comments", self._list_comments),
            ("POST", rf"{repo}/issues/(\d+)/comments", self._create_comment),
            ("PATCH", rf"{repo}/issues/comments/(\d+)", self.discussion.update_comment),
            ("GET", rf"{repo}/issues/(\d+)", self._get_issue),
            ("GET", f"{repo}/issues/comments", self.discussion.list_repository_comments),
            ("POST", rf"{repo}/issues/comments/(\d+)/reactions", self.discussion.create_reaction),
            ("GET", f"{repo}/collaborators/([^/]+)/permission", self.discussion.get_permission),
            ("GET", f"{repo}/rules/branches/(.+)", self.rules.get_branch_rules),
            ("GET", rf"{repo}/rulesets/(\d+)", self.rules.get_ruleset),
            ("GET", f"{repo}/branches/(.+)/protection", self.rules.get_branch_protection),
            ("GET", f"{repo}/branches/(.+)", self.rules.get_branch),
        ]

    # What a person does.

    def environment(self, url: str) -> dict[str, str]:
        """Points the bot at this service, given the address that it is served on."""
        return {
            "GITHUB_API_URL": url + API_PATH,
            "GITHUB_REPOSITORY": self.full_name,
            "GITHUB_TOKEN": self.token,
        }

    def pulls(self, state: str = "open") -> list[Pull]:
        """Oldest first. `state` is open, closed or all."""
        with self._lock:
            self._follow_branches()
            return [i for i in self._items.values() if isinstance(i, Pull) and state in (i.state, "all")]

    def issues(self, state: str = "open") -> list[Issue]:
        with self._lock:
            return [i for i in self._items.values() if not isinstance(i, Pull) and state in (i.state, "all")]

    def comments(self, number: int) -> list[str]:
        return [comment.body for comment in self._item(number).comments]

    def diff(self, number: int) -> str:
        pull = self._pull(number)
        return self._git.diff(f"refs/heads/{pull.base}", pull.head)

    def merge(self, number: int, *, squash: bool = False, delete_branch: bool = False) -> str:
        """Returns the base branch's new head."""
        with self._lock:
            pull = self._pull(number)
            if pull.state != "open":
                raise ValueError(f"#{number} is not open")
            pull.landed = self._git.merge(pull.base, pull.head, f"{pull.title} (#{number})", squash)
            pull.merged = True
            self.close(number)
            if delete_branch:
                self._git.delete(pull.branch)
            return self._git.heads()[pull.base]

    def close(self, number: int) -> None:
        with self._lock:
            self._follow_branches()
            self._edit(self._item(number), {"state": "closed"})

    def protect(self, branch: str = "main") -> None:
        self._git.protect(branch)
        self.rules.note_protected(branch)

    def open_pull(
        self, branch: str, title: str, body: str = "", *, base: str = "main", author: str, fork: bool = False
    ) -> Pull:
        with self._lock:
            check_text({"title": title, "body": body})
            heads = self._git.heads()
            if not fork:
                self._check_mergeable(branch, base, heads)
            number = len(self._items) + 1
            pull = self._items[number] = Pull(
                number=number,
                url=f"https://github.invalid/{self.full_name}/pull/{number}",
                author=author,
                title=title,
                body=body,
                updated=next(self._ticks),
                branch=branch,
                base=base,
                head=heads[base if fork else branch],
                fork=fork,
            )
            return pull

    def comment(self, number: int, body: str, *, author: str) -> Comment:
        with self._lock:
            return self.discussion.add(self._item(number), body, author)

    # The service.

    def describe(self, request: Request) -> Operation:
        route = self._route(request)
        name = route[0].__name__.lstrip("_") if route else "unknown"
        return Operation(name, request.method != "GET" and name != "create_token", request.path)

    def handle(self, request: Request) -> Response:
        route = self._route(request)
        try:
            if route is None:
                raise Rejection(404, "Not Found")
            handler, arguments = route
            if handler not in (self._get_app, self._get_installation, self._create_token):
                self._caller(request)
                self.rules.check_open(request)
            with self._lock:
                answer = handler(request, *arguments)
        except Rejection as rejection:
            return Response.json(rejection.payload, rejection.status)
        if request.method == "GET" and isinstance(answer, list):
            return _page(request, answer)
        return Response.json(answer, 201 if request.method == "POST" else 200)

    def error(self, request: Request, status: int) -> Response:
        headers = {"Retry-After": "0"} if status == 429 else {}
        return Response.json({"message": _ERRORS.get(status, "Server Error")}, status, headers)

    def _route(self, request: Request) -> tuple[Callable[..., Json | list[Json]], Sequence[str]] | None:
        for method, pattern, handler in self._routes:
            if method == request.method and (match := re.fullmatch(API_PATH + pattern, request.path)):
                return handler, match.groups()
        return None

    def _caller(self, request: Request) -> str:
        if _bearer(request) == self.token:
            return self.login
        if self.app and _bearer(request) in self.app.tokens:
            return f"{self.app.slug}[bot]"
        raise Rejection(401, _ERRORS[401])

    def _calling_app(self, request: Request) -> SimulatedApp:
        if self.app is None:
            raise Rejection(401, "Integration not found")
        self.app.verify(_bearer(request))
        return self.app

    def _get_user(self, request: Request) -> Json:
        if self._caller(request).endswith("[bot]"):
            raise Rejection(403, _ERRORS[403])
        return user(self.login)

    def _get_app(self, request: Request) -> Json:
        return {"slug": self._calling_app(request).slug}

    def _get_installation(self, request: Request) -> Json:
        return {"id": self._calling_app(request).installation}

    def _create_token(self, request: Request, installation: str) -> Json:
        return self._calling_app(request).grant(int(installation))

    def _get_repository(self, request: Request) -> Json:
        personal = not self._caller(request).endswith("[bot]")
        facts = {"has_issues": True, "archived": self.rules.closure == "archived"}
        return {"id": 1, "full_name": self.full_name, "permissions": {"push": personal}, **facts}

    def _list_pulls(self, request: Request) -> list[Json]:
        return _ordered(request, self.pulls("all"))

    def _create_pull(self, request: Request) -> Json:
        if not self.may_create_pulls:
            raise Rejection(403, "GitHub Actions is not permitted to create or approve pull requests.")
        sent, author = request.json(), self._caller(request)
        return self.open_pull(
            sent["head"], sent["title"], sent["body"], base=sent["base"], author=author
        ).json()

    def _get_pull(self, request: Request, number: str) -> Json:
        return self._pull(int(number)).json()

    def _update_pull(self, request: Request, number: str) -> Json:
        return self._edit(self._pull(int(number)), request.json())

    def _request_reviewers(self, request: Request, number: str) -> Json:
        pull, sent = self._pull(int(number)), request.json()
        names = [*sent.get("reviewers", ()), *sent.get("team_reviewers", ())]
        if sent.get("team_reviewers") and self._caller(request) == "github-actions[bot]":
            raise invalid("Could not resolve to a node with the global id of 'T_kwDOAAAAAc4AAAAB'.")
        if any(name in self.strangers or name == pull.author or "/" in name for name in names):
            raise Rejection(422, "Reviews may only be requested from collaborators other than the author.")
        pull.reviewers = list(dict.fromkeys([*pull.reviewers, *names]))
        return pull.json()

    def _list_commit_pulls(self, request: Request, commit: str) -> list[Json]:
        return [pull.json() for pull in self.pulls("all") if commit in (pull.head, *pull.landed)]

    def _list_issues(self, request: Request) -> list[Json]:
        return _ordered(request, [*self.issues("all"), *self.pulls("all")])

    def _create_issue(self, request: Request) -> Json:
        sent, number = request.json(), len(self._items) + 1
        check_text(sent)
        url = f"https://github.invalid/{self.full_name}/issues/{number}"
        issue = Issue(
            number=number, url=url, author=self._caller(request), title=sent["title"], body=sent["body"]
        )
        self._items[number] = issue
        return issue.json()

    def _update_issue(self, request: Request, number: str) -> Json:
        return self._edit(self._item(int(number)), request.json())

    def _add_labels(self, request: Request, number: str) -> list[Json]:
        item = self._item(int(number))
        item.labels = list(dict.fromkeys([*item.labels, *request.json()["labels"]]))
        return [{"name": label} for label in item.labels]

    def _list_comments(self, request: Request, number: str) -> list[Json]:
        return [comment.json() for comment in self._item(int(number)).comments]

    def _create_comment(self, request: Request, number: str) -> Json:
        return self.comment(int(number), request.json()["body"], author=self._caller(request)).json()

    def _get_issue(self, request: Request, number: str) -> Json:
        return self._item(int(number)).json()

    def _item(self, number: int) -> Issue:
        if number not in self._items:
            raise Rejection(404, "Not Found")
        return self._items[number]

    def _pull(self, number: int) -> Pull:
        self._follow_branches()
        if not isinstance(pull := self._item(number), Pull):
            raise Rejection(404, "Not Found")
        return pull

    def _edit(self, item: Issue, change: Json) -> Json:
        check_text(change)
        for name in change.keys() & {"title", "body", "state", "base"}:
            setattr(item, name, change[name])
        item.updated = next(self._ticks)
        return item.json()

    def _follow_branches(self) -> None:
        """An open pull request follows its branch, and closes when that is deleted."""
        following = [
            i for i in self._items.values() if isinstance(i, Pull) and i.state == "open" and not i.fork
        ]
        heads = self._git.heads() if following else {}
        for pull in following:
            if pull.branch in heads:
                pull.head = heads[pull.branch]
            else:
                self._edit(pull, {"state": "closed"})

    def _check_mergeable(self, branch: str, base: str, heads: dict[str, str]) -> None:
        if branch not in heads or base not in heads:
            raise invalid("head or base is invalid")
        if any((pull.branch, pull.base, pull.fork) == (branch, base, False) for pull in self.pulls()):
            raise invalid(f"A pull request already exists for {self.full_name.partition('/')[0]}:{branch}.")
        if not self._git.commits(heads[base], heads[branch]):
            raise invalid(f"No commits between {base} and {branch}")


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").partition(" ")[2]


def _ordered(request: Request, items: Sequence[Issue]) -> list[Json]:
    state, by_update = request.query.get("state", "open"), request.query.get("sort") == "updated"
    descending = request.query.get("direction", "asc" if by_update else "desc") == "desc"
    ordered = sorted(items, key=lambda item: item.updated if by_update else item.number, reverse=descending)
    return [item.json() for item in ordered if state in (item.state, "all")]


def _page(request: Request, items: list[Json]) -> Response:
    size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get("page", 1))
    following = f"{request.origin}{request.path}?{urlencode(request.query | {'page': str(page + 1)})}"
    headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return Response.json(items[(page - 1) * size : page * size], headers=headers)
