"""The action's inputs, which action.yml puts in the environment, as a command line."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Final

from bot.core.errors import PoolwardenError

FLAGS: Final[Mapping[str, tuple[str, ...]]] = {
    "validate": ("root",),
    "plan": ("root", "pool", "select", "changed-since", "comment"),
    "reconcile": ("root", "pool", "select", "wait", "poll", "revert", "dry-run", "fail-on"),
    "check terraform": ("root", "pool", "select", "plan-file"),
}
_PREFIX: Final = "INPUT_"


def take_inputs(environ: MutableMapping[str, str]) -> dict[str, str]:
    """Those that are set. They leave the environment, so that no child process inherits a secret one."""
    taken = {name: environ.pop(name).strip() for name in list(environ) if name.startswith(_PREFIX)}
    return {
        name.removeprefix(_PREFIX).lower().replace("_", "-"): text for name, text in taken.items() if text
    }


def command_line(inputs: Mapping[str, str], environ: Mapping[str, str]) -> list[str]:
    command = inputs.get("command", "")
    if command not in FLAGS:
        raise PoolwardenError(f"The input command is {command!r}. Choose from {', '.join(FLAGS)}.")
    # Ignoring one would be worse than failing: think of dry-run.
    if strays := sorted(
        {name for names in FLAGS.values() for name in names if name in inputs} - {*FLAGS[command]}
    ):
        raise PoolwardenError(f"{command} doesn't take the input {strays[0]}. Remove it.")
    given = [name for name in FLAGS[command] if name in inputs and name != "plan-file"]
    flags = [flag for name in given for flag in _flags(name, inputs[name])]
    if command == "check terraform":
        if "plan-file" not in inputs:
            raise PoolwardenError(f"{command} needs the input plan-file. Save `terraform show -json` there.")
        path = f"--path={inputs.get('path', '.')}"
        return [*command.split(), "--github", *flags, path, "--", inputs["plan-file"]]
    own = f"{environ.get('GITHUB_SERVER_URL')}/{environ.get('GITHUB_REPOSITORY')}"
    return [command, "--github", *flags, "--", inputs.get("path", own if command == "reconcile" else ".")]


def _flags(name: str, text: str) -> Iterator[str]:
    """Each value is joined to its flag, so that none can pass for a flag itself."""
    if name == "dry-run":
        if text.lower() not in ("true", "false"):
            raise PoolwardenError(f"The input dry-run is {text!r}. Write true or false.")
        if text.lower() == "true":
            yield "--dry-run"
    elif name in ("pool", "revert"):
        if not (pools := text.replace(",", " ").split()):
            raise PoolwardenError(f"The input {name} is {text!r}. Name a pool, or leave it empty.")
        yield from (f"--{name}={pool}" for pool in pools)
    elif name == "select":
        yield from (f"--select={line}" for line in text.splitlines() if line.strip())
    else:
        yield f"--{name}={text}"
