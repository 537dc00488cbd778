"""The installed `poolwarden` program, run as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("poolwarden")
WAIT = ("--wait", "2m", "--poll", "0.1s")


def start(*arguments, **options):
    command = [PROGRAM, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def poolwarden(*arguments, code=0):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=180)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def pools(*arguments, code=0):
    document = json.loads(poolwarden(*arguments, "--format", "json", code=code).stdout)
    return {pool["name"]: pool for pool in document["pools"]}


def without_delays(rig):
    """A separate process has its own clock, so the fleet's can't be waited on."""
    rig.fleet.boot_delay = rig.fleet.shutdown_delay = 0
