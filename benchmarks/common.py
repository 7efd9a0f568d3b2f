"""Measuring tools for the benchmarks. Every figure is a ratio of two measurements from one run."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
SHARED = PROJECT.parent / "shared"
BFTOP = [str(Path(sys.executable).parent / "bftop")]
SPLIT_LOOP = [sys.executable, "-c", "import sys\nfor line in open(sys.argv[1], errors='replace'): line.split()"]


class Skipped(Exception):
    pass


class Result(NamedTuple):
    what: str
    value: float
    unit: str
    limit: float | None = None
    aim: float | None = None


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def shared(path):
    if not (SHARED / path).exists():
        raise Skipped(f"../shared/{path} is not here")
    return SHARED / path


def peer(variable, what):
    if not os.environ.get(variable):
        raise Skipped(f"set {variable} to {what}")
    return os.environ[variable]


def bifrost_python():
    return peer("BIFROST_PYTHON", "a Python that can import Bifrost, with its telemetry off")


def cost(command):
    """One run, on the core that all such runs share. GNU time would do; this needs no other program."""
    # A child starts with its parent's peak memory, so a fresh small process does the forking.
    probe = (
        "import os, sys\n"
        "os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])\n"
        "quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]\n"
        "pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)\n"
        "_, status, use = os.wait4(pid, 0)\n"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss * 1024 / 1e6); sys.exit(status != 0)"
    )
    run = subprocess.run([sys.executable, "-S", "-c", probe, *map(str, command)], capture_output=True, check=True)
    return Cost(*map(float, run.stdout.split()))


def side_by_side(*commands, seconds=20):
    """The mean cost of each command, when all are repeated at once on one core.

    A shared machine's speed can halve from one minute to the next. Commands that share a core see the same speed.
    """
    runs, deadline, failed = [[] for _ in commands], time.monotonic() + seconds, threading.Event()

    def is_over():
        return all(runs) and time.monotonic() > deadline

    def repeat(command, costs):
        try:
            while not failed.is_set() and not is_over():
                spent = cost(command)
                # A run that outlasts the others had the core to itself for a time.
                if not is_over():
                    costs.append(spent)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(repeat, commands, runs))
    return [Cost(*map(statistics.mean, zip(*costs, strict=True))) for costs in runs]


def on_terminal(command, until="Op", seconds=15.0):
    tool = [sys.executable, shared("tools/ptycost.py"), "--seconds", seconds, "--until", until, "--"]
    return json.loads(subprocess.run(list(map(str, [*tool, *command])), stdout=subprocess.PIPE, check=True).stdout)


def first_frame_ratio(ours, theirs, until):
    """The median of seven alternating turns."""
    turns = [[on_terminal(command, until, 0.01)["first_frame_s"] for command in (ours, theirs)] for _ in range(7)]
    return statistics.median(first / second for first, second in turns)


@contextlib.contextmanager
def running(*commands, **more):
    more = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL} | more
    processes = [subprocess.Popen(list(map(str, command)), **more) for command in commands]
    try:
        yield processes
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.communicate()


@contextlib.contextmanager
def players(root, count, copies):
    capture = [sys.executable, shared("tools/play_capture.py"), shared("data/bifrost/healthy.jsonl.gz"), root]
    with running(*[[*capture, "--copies", copies]] * count) as processes:
        for process in processes:
            process.stdout.readline()
        time.sleep(1)
        yield processes


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="bftop-bench-") as folder:
        yield Path(folder)


def write_up_to(path, lines, size):
    with open(path, "w") as file:
        for line in lines:
            size -= file.write(line)
            if size <= 0:
                break
    return path
