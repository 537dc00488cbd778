"""Runs a command and writes what it cost to a file: launcher.py FILE COMMAND...

It is a process of its own because a child's peak memory starts from its parent's, and this one is small.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

SAMPLE_EVERY = 0.05
MIB = 2**20
PROC = Path("/proc")


def resident(process):
    """Bytes held by a process and its descendants. It is 0 where there is no /proc."""
    try:
        own = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = [
            PROC / pid for task in process.glob("task/*/children") for pid in task.read_text().split()
        ]
        # Between vfork and exec a child shows its parent's memory as its own.
        started = [child for child in children if not (child / "exe").samefile(process / "exe")]
        return own + sum(map(resident, started))
    except OSError:
        return 0


def main(report, *command):
    samples = [0]
    started = time.perf_counter()
    pid = os.posix_spawn(command[0], command, os.environ)

    def sample():
        while True:
            time.sleep(SAMPLE_EVERY)
            samples.append(resident(PROC / str(pid)))

    threading.Thread(target=sample, daemon=True).start()
    _, status, usage = os.wait4(pid, 0)
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = {
        "wall": time.perf_counter() - started,
        "cpu": usage.ru_utime + usage.ru_stime,
        "memory": max(largest, *samples) / MIB,
    }
    Path(report).write_text(json.dumps(cost))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
