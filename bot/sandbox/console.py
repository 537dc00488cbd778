"""What a person would do in the clouds' consoles and on GitHub, served so that another terminal can ask."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from bot.core.errors import PoolwardenError
from bot.core.model.group import POOL_TAG
from bot.sandbox.actors import PERSON, Tool
from bot.sandbox.aws.group import SimAsg
from bot.sandbox.aws.node_group import SimNodeGroup
from bot.sandbox.aws.resources import architecture_of
from bot.sandbox.azure.agent_pool import SimAgentPool
from bot.sandbox.azure.arm import subnet_id
from bot.sandbox.azure.sizes import SIZES
from bot.sandbox.fleet import SimGroup
from bot.sandbox.github_model import Issue, Pull
from bot.sandbox.http import Operation, Request, Response
from bot.sandbox.sandbox import Sandbox

YOU = "you"
LONGEST_COMMENT = 65_536
_HAND_TOOLS = (Tool.CONSOLE, Tool.CLI, Tool.TERRAFORM, Tool.SDK)


def visible(body: str) -> str:
    """Markdown without the comments that a browser would hide."""
    return re.sub(r"<!--.*?-->", "", body, flags=re.DOTALL).strip()


class Console:
    """Each action is a POST of its arguments, and is answered with text for the terminal."""

    name = "console"

    def __init__(self, sandbox: Sandbox) -> None:
        self._fleet = sandbox.fleet
        self._github = sandbox.github
        self._actions: dict[str, Callable[..., str]] = {
            "/status": self._status,
            "/set": self._set,
            "/show": self._show,
            "/merge": self._merge,
            "/close": self._close,
            "/comment": self._comment,
        }

    def describe(self, request: Request) -> Operation:
        # Not logged as a write, since the invariants take every write for the bot's.
        return Operation(request.path, write=False)

    def error(self, request: Request, status: int) -> Response:
        return Response(status, b"Use the `poolwarden sandbox` commands.")

    def handle(self, request: Request) -> Response:
        if request.method != "POST" or request.path not in self._actions:
            return self.error(request, 404)
        try:
            return Response(200, self._actions[request.path](**request.json()).encode())
        except PoolwardenError as error:
            return Response(400, str(error).encode())

    def _status(self) -> str:
        pulls = [f"#{pull.number}  {pull.title}" for pull in self._github.pulls()]
        issues = [f"#{issue.number}  {issue.title} (issue)" for issue in self._github.issues()]
        return "\n".join([*_table(self._groups()), "", *(pulls or ["No open pull requests."]), *issues])

    def _set(
        self,
        name: str,
        count: int | None,
        low: int | None,
        high: int | None,
        sku: str | None,
        subnets: list[str],
        who: str | None = None,
        tool: str | None = None,
    ) -> str:
        group = self._group(name)
        if sku or subnets:
            _check_model(group, sku, subnets)
        if tool and tool not in _HAND_TOOLS:
            raise PoolwardenError(f"The sandbox has no tool {tool!r}. Use one of {', '.join(_HAND_TOOLS)}.")
        bounds = None if low is None and high is None else _bounds(group, low, high)
        with group.console(who or PERSON, tool or Tool.CONSOLE):
            if bounds:
                group.set_bounds(*bounds)
            if count is not None:
                group.set_count(count)
            if sku:
                group.set_sku(sku)
            if subnets:
                group.set_subnets(subnets if isinstance(group, SimAsg) else [subnet_id(subnets[0])])
        return "\n".join(_table([group]))

    def _show(self, number: int) -> str:
        item = self._item(number)
        diff = [self._github.diff(number)] if isinstance(item, Pull) and item.state == "open" else []
        comments = (f"{each.author}: {visible(each.body)}" for each in item.comments)
        return "\n\n".join([f"#{number}  {item.title}", visible(item.body), *diff, *comments])

    def _comment(self, number: int, text: str) -> str:
        self._github.discussion.permissions[YOU] = "write"
        self._github.comment(self._item(number).number, text[:LONGEST_COMMENT], author=YOU)
        return f"Commented on #{number}. The next `poolwarden reconcile` reads it."

    def _item(self, number: int) -> Issue:
        for item in (*self._github.pulls("all"), *self._github.issues("all")):
            if item.number == number:
                return item
        raise PoolwardenError(
            f"There is no pull request or issue #{number}. `poolwarden sandbox status` lists them."
        )

    def _merge(self, number: int) -> str:
        pull = self._pull(number)
        try:
            self._github.merge(number, squash=True, delete_branch=True)
        except RuntimeError:
            raise PoolwardenError(
                f"#{number} conflicts with main. Run `poolwarden reconcile` to bring it up to date."
            ) from None
        return f"Merged #{number}: {pull.title}\nRun `git pull` in the clone to see it."

    def _close(self, number: int) -> str:
        pull = self._pull(number)
        self._github.close(number)
        return f"Closed #{number}: {pull.title}"

    def _groups(self) -> list[SimGroup]:
        return [group for group in self._fleet.groups if group.exists]

    def _group(self, name: str) -> SimGroup:
        groups = self._groups()
        found = [group for group in groups if group.name == name]
        found = found or [group for group in groups if group.tags.get(POOL_TAG) == name]
        if len(found) != 1:
            names = ", ".join(group.name for group in groups)
            raise PoolwardenError(f"{name!r} doesn't name one group. The sandbox has {names}.")
        return found[0]

    def _pull(self, number: int) -> Pull:
        for pull in self._github.pulls():
            if pull.number == number:
                return pull
        raise PoolwardenError(
            f"#{number} is not an open pull request. `poolwarden sandbox status` lists them."
        )


def _check_model(group: SimGroup, sku: str | None, subnets: Sequence[str]) -> None:
    """Refuses what the cloud's console would."""
    if isinstance(group, SimNodeGroup | SimAgentPool):
        raise PoolwardenError(f"EKS and AKS can't change the SKU or subnets of {group.name}.")
    if isinstance(group, SimAsg):
        if sku and architecture_of(sku) is None:
            raise PoolwardenError(f"The sandbox has no instance type {sku!r}. Try m6i.large.")
        if not set(subnets) <= group.region.subnets.keys():
            raise PoolwardenError(f"The sandbox's AWS subnets are {', '.join(group.region.subnets)}.")
    elif sku and sku.lower() not in SIZES:
        raise PoolwardenError(f"The sandbox has no VM size {sku!r}. Try Standard_D4s_v5.")
    elif len(subnets) > 1 or not all(re.fullmatch(r"[\w-]+", name) for name in subnets):
        raise PoolwardenError("A scale set sits in one subnet. Give its name alone, such as b.")


def _bounds(group: SimGroup, low: int | None, high: int | None) -> tuple[int, int]:
    if group.min is None or group.max is None:
        raise PoolwardenError(f"{group.name} has no autoscaler, so it has no bounds. Use --count.")
    low, high = group.min if low is None else low, group.max if high is None else high
    if low > high:
        raise PoolwardenError(f"A min of {low} would be above the max of {high}. Give both --min and --max.")
    return low, high


def _table(groups: Sequence[SimGroup]) -> Iterator[str]:
    rows = [("GROUP", "SKU", "COUNT", "BOUNDS", "NODES"), *map(_row, groups)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _row(group: SimGroup) -> tuple[str, str, str, str, str]:
    tally = Counter(f"{machine.sku} {machine.state.name.lower()}" for machine in group.machines)
    nodes = ", ".join(f"{number} {kind}" for kind, number in tally.items())
    bounds = "-" if group.max is None else f"{group.min}..{group.max}"
    return group.name, ",".join(group.sku), str(group.desired), bounds, nodes or "-"
