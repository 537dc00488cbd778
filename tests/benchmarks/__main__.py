"""The benchmark's command line."""

import argparse
import os
import platform
import shutil
import sys
from pathlib import Path

from tests.benchmarks.cases import CASES, Bench
from tests.benchmarks.peers import PROVIDER, Custodian, OpenTofu
from tests.benchmarks.report import Report
from tests.benchmarks.world import WrongResult


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def program(text):
    if found := shutil.which(text):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"{text} is not a program")


def parse(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description="Times whole processes against a simulated cloud. "
        "Exits 1 if a tool fails or gives a wrong result; a missed target is only printed.",
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all by default")
    add("--runs", type=positive, default=3, help="how many runs each median is taken over (3)")
    add("--pools", type=positive, default=1000, help="the size of a fleet; the targets assume 1000")
    add("--latency", type=int, default=50, metavar="MS", help="added to every request (50)")
    add("--no-peers", action="store_true", help="skip OpenTofu and Cloud Custodian, even if installed")
    add("--tofu", type=program, default=shutil.which("tofu"), metavar="PROGRAM", help="if not on PATH")
    add(
        "--tofu-plugins",
        type=Path,
        metavar="DIR",
        help="holds the AWS provider (../plugins from tofu's folder)",
    )
    add(
        "--custodian",
        type=program,
        default=shutil.which("custodian"),
        metavar="PROGRAM",
        help="if not on PATH",
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(CASES)}")
    return options


def peers(options):
    if options.no_peers:
        return
    if options.tofu:
        plugins = (options.tofu_plugins or options.tofu.parent.parent / "plugins").absolute()
        if (plugins / PROVIDER).is_dir():
            yield OpenTofu(options.tofu, plugins)
        else:
            print(f"Skipping OpenTofu: {plugins} has no {PROVIDER}. Give --tofu-plugins.")
    if options.custodian:
        yield Custodian(options.custodian)


def main(arguments=None):
    options, report = parse(arguments), Report()
    bench = Bench(report, options.runs, options.latency / 1000, options.pools, tuple(peers(options)))
    print(
        f"Medians of {options.runs}, {options.latency} ms added to each request, "
        f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}."
    )
    try:
        for name in options.cases or CASES:
            CASES[name](bench)
    except WrongResult as error:
        print(f"\nerror: {error}", file=sys.stderr)
        return 1
    print(f"\nEvery result was checked and right. Targets missed: {report.missed}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
