"""Pipelines of known behaviour on real Bifrost: is the right block named, is the fill right, is any harm done?"""

import contextlib
import json
import shutil
import signal
import statistics
import subprocess
import sys
import time

from common import BFTOP, Result, bifrost_python, on_terminal, running, shared

SETTLED_S = 100

# Blocks as real_pipeline.py takes them (w is work), and the one right finding.
CASES = [
    ("A,w=.016 B,w=.004 C,w=.008", None),
    ("A,w=.1 B,w=.08 C,w=.05 D,w=.01", None),
    ("A,w=1 B,w=.5 C,w=.2 D,from=1,w=.7", None),
    ("A,w=10 B,w=4 C,w=1", None),
    ("A,w=.05 B,w=.01 C,from=0,lossy=1,w=.4", None),
    ("A,w=.05 B,lossy=1,w=.2 C,w=.01", None),
    ("A,w=.016 B,w=.03 C,w=.004 D,w=.004", "bottleneck B"),
    ("A,w=.016 B,w=.004 C,w=.004 D,w=.025", "bottleneck D"),
    ("A,w=.02 B,w=.01 C,w=.1 D,w=.01", "bottleneck C"),
    ("A,w=.1 B,w=.09 C,w=.12 D,w=.11", "bottleneck C"),
    ("A,w=.05 B,w=.01 C,w=.02 D,from=1,w=.15 E,w=.01", "bottleneck D"),
    ("A,w=.05 B,w=.02 C,w=.2 D,from=0,w=.03 E,w=.04", "bottleneck C"),
    ("A,w=.05 B,w=.01 C,lossy=1,w=.5 D,from=1,w=.1", "bottleneck D"),
    ("A,w=.5 B,w=.1 C,w=2 D,w=.3", "bottleneck C"),
    ("--depth 4 A,w=2 B,w=1 C,w=10 D,w=1", "bottleneck C"),
    ("--depth 4 A,w=5 B,w=10 C,w=2", "bottleneck B"),
    ("A,w=.016 B,w=.004,die=8 C,w=.004", "stalled B"),
    ("A,w=.016 B,w=.004 C,w=.004 D,w=.004,die=8", "stalled D"),
    ("A,w=.1 B,w=.02 C,w=.05,die=8 D,w=.01", "stalled C"),
    ("A,w=.05 B,w=.01 C,w=.02 D,from=1,w=.02,die=8 E,w=.01", "stalled D"),
    ("A,w=.02 B,w=.01 C,w=.1,die=20 D,w=.01", "stalled C"),
    ("A,w=.05 B,w=.01 C,from=0,lossy=1,w=.02,die=8", "stalled C"),
    ("A,w=.05 B,w=.01,die=8 C,from=0,lossy=1,w=.02", "stalled B"),
    ("A,w=2 B,w=.5 C,w=1,die=15 D,w=.1", "stalled C"),
    ("--depth 4 A,w=10 B,w=2,die=25 C,w=1", "stalled B"),
    ("A,w=.016,die=8 B,w=.004 C,w=.004", "no_data A"),
    ("A,w=.5,die=8 B,w=.1 C,w=.3 D,from=0,w=.2", "no_data A"),
    ("A,w=10,die=25 B,w=2 C,w=1", "no_data A"),
]


@contextlib.contextmanager
def pipelines(*specs, seconds=300):
    start = [bifrost_python(), shared("tools/real_pipeline.py"), "--seconds", seconds, "--gulp", 1 << 16]
    with running(*([*start, *spec.replace(",w=", ",work=").split()] for spec in specs)) as processes:
        try:
            yield processes
        finally:
            for process in processes:
                process.kill()
                process.wait()
                shutil.rmtree(f"/dev/shm/bifrost/{process.pid}", ignore_errors=True)


def gulps(process):
    # A signal that comes as the pipeline returns to sleep from the last one is not handled until it exits.
    time.sleep(0.02)
    process.send_signal(signal.SIGUSR1)
    return json.loads(process.stdout.readline())


def watch(processes, *flags):
    return [*BFTOP, "--json", "--pid", ",".join(str(process.pid) for process in processes), *flags]


def named(sample):
    return {
        each["pid"]: [f"{finding['kind']} {finding['block']}" for finding in each["findings"]]
        for each in sample["pipelines"]
    }


def diagnosis():
    """A cold look after the faults, and a watch through them in which no wrong block may ever be named."""
    modes = {"with": [], "without": ["--no-ring-memory"]}
    with pipelines(*(spec for spec, _ in CASES)) as processes:
        truth = {process.pid: case for process, case in zip(processes, CASES, strict=True)}
        time.sleep(8)
        with running(*(watch(processes, "-n", SETTLED_S, *flags) for flags in modes.values())) as watchers:
            histories = [[] for _ in watchers]
            for lines in zip(*(watcher.stdout for watcher in watchers), strict=True):
                for history, line in zip(histories, lines, strict=True):
                    history.append(named(json.loads(line)))
        for (mode, flags), history in zip(modes.items(), histories, strict=True):
            looks = [named(json.loads(subprocess.check_output(watch(processes, "--once", *flags)))) for _ in range(5)]
            wrong = 0
            for pid, (spec, right) in truth.items():
                settled = {tuple(look.get(pid, ["unseen"])) for look in (*looks, *history[-15:])}
                blamed = {finding for look in history for finding in look.get(pid, [])}
                # A block may be slow before it dies, and a ring fills before it is full.
                if settled != {(right,) if right else ()} or any(not right or each[-1] != right[-1] for each in blamed):
                    wrong += 1
                    print(f"wrong {mode} ring memory: {spec}: {settled}, at times {blamed}", file=sys.stderr)
            yield Result(f"Real pipelines misread {mode} ring memory, of {len(CASES)}", wrong, "", 0)


def fill():
    with (
        pipelines("--depth 64 A,w=.1 B,w=.15 C,lossy=1,w=.3") as (process,),
        running(watch([process], "-d", "0.5")) as (watcher,),
    ):
        errors, rates, began = [], [], None
        for line in watcher.stdout:
            rings = {ring["name"]: ring for each in json.loads(line)["pipelines"] for ring in each["rings"]}
            if rings.get("ring-0", {}).get("bytes_per_s"):
                counts, now = gulps(process), time.monotonic()
                began = began or (counts[0], now)
                errors.append(abs(rings["ring-0"]["fill"] * 64 - (counts[0] - counts[1])))
                rates.append(rings["ring-0"]["bytes_per_s"])
                if rings["ring-0"]["fill"] > 0.9:
                    break
    assert rings["ring-1"]["fill"] is None and rings["ring-1"]["bytes_per_s"] > 0, (
        "a lossy ring has throughput and no fill"
    )
    true_rate = (counts[0] - began[0]) * (1 << 16) / (now - began[1])
    yield Result("Measured fill, worst error in gulps while a ring fills", max(errors), "", 2)
    yield Result("Measured throughput, worst error", max(abs(rate / true_rate - 1) for rate in rates) * 100, "%", 10)


def harm():
    """Turns with and without the full screen alternate, so that drift cancels."""
    rates = {True: [], False: []}
    with pipelines("A,w=.002 B,w=.001 C,w=.001 D,w=.001") as (process,):
        time.sleep(4)
        for watched in (True, False, False, True) * 3:
            before, start = gulps(process)[-1], time.monotonic()
            on_terminal([*BFTOP, "--pid", process.pid], "ACQUIRE", 7) if watched else time.sleep(10)
            rates[watched].append((gulps(process)[-1] - before) / (time.monotonic() - start))
    change = statistics.mean(rates[True]) / statistics.mean(rates[False]) - 1
    yield Result("Change in a real pipeline's gulp rate while watched", abs(change) * 100, "%", 1)


BENCHMARKS = [diagnosis, fill, harm]
