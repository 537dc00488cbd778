"""Runs poolwarden's commands as a user would type them."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from bot.cli.main import main

PROGRAM = Path(sys.executable).with_name("poolwarden")


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """In this process."""

    def run(*arguments):
        capsys.readouterr()
        return Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


def files_under(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {str(file.relative_to(folder)): file.read_bytes() for file in found}


class RunningSandbox(NamedTuple):
    process: subprocess.Popen
    script: Path
    printed: str

    def shell(self, commands, **options):
        """As in a second terminal."""
        done = subprocess.run(
            ["sh", "-ec", f'. "$0"\n{commands}', self.script], capture_output=True, text=True, **options
        )
        return Ran(done.returncode, done.stdout, done.stderr)


@contextmanager
def running_sandbox(program=PROGRAM, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, "sandbox"], **pipes, **options) as process:
        try:
            lines = [process.stdout.readline()]
            while not lines[-1].startswith("# Running"):
                assert lines[-1], process.stderr.read()
                lines.append(process.stdout.readline())
            yield RunningSandbox(process, Path(lines[1].removeprefix("#   . ").strip("'\n")), "".join(lines))
        finally:
            process.send_signal(signal.SIGTERM)
