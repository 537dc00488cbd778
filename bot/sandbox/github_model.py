"""What the simulated GitHub holds, and how each thing looks on the wire."""

from dataclasses import dataclass, field
from typing import Any

from bot.core.durations import iso_time
from bot.sandbox.clock import START

Json = dict[str, Any]


class Rejection(Exception):
    def __init__(self, status: int, message: str, detail: str = "") -> None:
        self.status = status
        self.payload = {"message": message} | ({"errors": [{"message": detail}]} if detail else {})


def invalid(detail: str) -> Rejection:
    return Rejection(422, "Validation Failed", detail)


def check_text(content: Json) -> None:
    for name, limit in (("title", 256), ("body", 65_536)):
        if len(content.get(name) or "") > limit:
            raise invalid(f"{name} is too long (maximum is {limit} characters)")
    if content.get("title") == "":
        raise invalid("title can't be blank")


def user(login: str) -> Json:
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Comment:
    id: int
    author: str
    body: str
    number: int = 0
    created_at: float = START
    updated_at: float = START
    reactions: set[tuple[str, str]] = field(default_factory=set)
    """Each is a login and what it reacted with."""

    def json(self) -> Json:
        return {
            "id": self.id,
            "user": user(self.author),
            "body": self.body,
            "issue_url": f"https://github.invalid/api/v3/issues/{self.number}",
            "created_at": iso_time(self.created_at),
            "updated_at": iso_time(self.updated_at),
        }


@dataclass(kw_only=True)
class Issue:
    number: int
    url: str
    author: str
    title: str
    body: str
    state: str = "open"
    updated: int = 0
    labels: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)

    def json(self) -> Json:
        return {
            "number": self.number,
            "html_url": self.url,
            "user": user(self.author),
            "title": self.title,
            "body": self.body or None,
            "state": self.state,
            "updated_at": iso_time(START + self.updated),
            "labels": [{"name": label} for label in self.labels],
        }


@dataclass(kw_only=True)
class Pull(Issue):
    branch: str
    base: str
    head: str
    fork: bool = False
    merged: bool = False
    landed: list[str] = field(default_factory=list)
    """The commits that merging it brought to the base."""
    reviewers: list[str] = field(default_factory=list)

    def json(self) -> Json:
        issue = super().json()
        return issue | {
            "pull_request": {"html_url": self.url},
            "merged_at": issue["updated_at"] if self.merged else None,
            "merge_commit_sha": self.landed[0] if self.landed else None,
            "head": {"ref": self.branch, "sha": self.head, "repo": {"id": 2 if self.fork else 1}},
            "base": {"ref": self.base, "repo": {"id": 1}},
        }
