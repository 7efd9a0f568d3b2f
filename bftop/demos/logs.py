"""Made-up logs, of any size. The same arguments always give the same text."""

from __future__ import annotations

import hashlib
import heapq
import itertools
import json
import math
import random
import time
from collections.abc import Callable, Iterator, Mapping

START = 1_798_167_600
_JOB = "zzzzz-8i9sb-bftopdemo000001"


def _spell(pattern: str, seconds: float) -> str:
    return time.strftime(pattern, time.gmtime(START + seconds))


def _attempt(task: int, node: str, start: int, length: int, fails: bool) -> Iterator[tuple[int, str]]:
    """A task downloads, computes in bursts, then uploads."""
    noise = random.Random(task * 2 + fails)
    yield start, f"{task} child {9000 + task} started on {node}"
    yield start, f"{task} stderr Running [docker run --env=ARVADOS_API_TOKEN={'madeup' * 8}00 align]"
    totals = dict.fromkeys(("user", "sys", "tx", "rx", "write", "read"), 0.0)
    for tick in range(0, length + 1, 10):
        share, sway = tick / length, noise.uniform(0.85, 1.15)
        cores = 0.3 if share < 0.15 or share > 0.88 else 2.2 + 1.6 * math.sin(tick / 25 + task)
        rx, tx = 4e7 * (share < 0.15) + 20, 2e7 * (share > 0.88) + 20
        rates = {
            "user": cores * 0.92,
            "sys": cores * 0.08,
            "tx": tx,
            "rx": rx,
            "write": rx * 0.9 - 18,
            "read": cores * 2e6,
        }
        deltas = {name: rate * sway * 10 * bool(tick) for name, rate in rates.items()}
        totals = {
            name: total + round(deltas[name], 2 if name in ("user", "sys") else 0) for name, total in totals.items()
        }
        rss = int(2e8 + (7.5e9 * share if fails else 2.5e9 * min(1, 3 * share)) * sway**0.1)
        yield (
            start + tick,
            f"{task} stderr crunchstat: mem {int(totals['write'])} cache 0 swap {tick // 50} pgmajfault {rss} rss",
        )
        for label, first, second in (("cpu", "user", "sys"), ("net:eth0", "tx", "rx"), ("blkio:8:0", "write", "read")):
            digits = 4 if label == "cpu" else 0
            now, grown = (
                f"{each[first]:.{digits}f} {first} {each[second]:.{digits}f} {second}" for each in (totals, deltas)
            )
            interval = f" -- interval {noise.uniform(9.999, 10.001):.4f} seconds {grown}" * bool(tick)
            yield start + tick, f"{task} stderr crunchstat: {label} {now}{' 8 cpus' * (label == 'cpu')}{interval}"
    yield (
        start + length + 1,
        f"{task} {'failure (#1, temporary) after' if fails else 'success in'} {length + 1} seconds",
    )


def crunch_lines(tasks: int = 6, slots: int = 4, length: int = 300) -> Iterator[str]:
    """Every fifth task, from task 2, runs out of memory and is tried again."""

    def slot(number: int) -> Iterator[tuple[int, str]]:
        node, clock = f"compute{number % max(3, slots // 4)}.{number + 1}", 2 + number % 10 * 3
        for task in range(number, tasks, slots):
            for fails in (True, False) if task % 5 == 2 else (False,):
                seconds = (length + task * 37 % 120) // (2 if fails else 1)
                yield from _attempt(task, node, clock, seconds, fails)
                clock += seconds + 25

    for moment, text in heapq.merge([(0, " start")], *map(slot, range(slots)), key=lambda event: event[0]):
        yield f"{_spell('%Y-%m-%d_%H:%M:%S', moment)} {_JOB} 8100 {text}\n"


def _queue_events(workers: int, tasks: int) -> Iterator[tuple[float, str]]:
    noise, order = random.Random(2), itertools.count()
    names = [
        f"node{number + 1:02} (10.0.{number // 250}.{number % 250 + 1}:9{number % 1000:03})"
        for number in range(workers)
    ]
    free, caches = [(4, 2, 4, 3)[number % 4] for number in range(workers)], [set[str]() for _ in names]
    running: list[dict[int, int]] = [{} for _ in names]
    waiting = list(range(tasks, 0, -1))
    agenda = [(0.5 + 4 * number / workers, next(order), "join", number, 0) for number in range(workers)]
    agenda += [(21.0 + number % 7, next(order), "lose", number, 0) for number in range(2, workers, 40)]
    heapq.heapify(agenda)
    lost: set[int] = set()
    yield 0.0, "workers connections -- known: 0, connecting: 0, available: 0."
    yield 0.0, "Work Queue is listening on port 9123."
    yield from ((0.1, f"Task {task} state change: UNKNOWN (0) to WAITING (1)") for task in reversed(waiting))
    now = 0.0
    while agenda:
        now, _, what, number, task = heapq.heappop(agenda)
        name, lines = names[number], []
        if number in lost:
            continue
        if what == "join":
            lines += [
                f"{name} running CCTools version 7.16.4 on Linux (operating system) with architecture x86_64 is ready"
            ]
            lines += [
                f"rx from {name}: resource {kind} {size} {size} {size}"
                for kind, size in (("memory", 16000), ("cores", free[number]))
            ]
        elif what == "lose":
            lines += [f"Failed to read from worker {name}", f"worker {name} removed"]
            lines += [f"Task {each} state change: RUNNING (2) to WAITING (1)" for each in running[number]]
            waiting += running[number]
            lost.add(number)
        elif what == "result":
            lines += [f"rx from {name}: result 0 {int(task % 23 == 7)} 0 {running[number][task]} {task}"]
            lines += [f"Task {task} state change: RUNNING (2) to WAITING_RETRIEVAL (3)"]
            heapq.heappush(agenda, (now + noise.uniform(0.1, 1.2), next(order), "fetch", number, task))
        else:
            lines += [f"rx from {name}: file out.{task} {noise.randrange(10**6)}", f"tx to {name}: kill {task}"]
            lines += [f"Task {task} state change: WAITING_RETRIEVAL (3) to RETRIEVED (4)"]
            free[number] += 1 + (task % 9 == 0)
            del running[number][task]
        while number not in lost and waiting and free[number] >= (cores := 1 + (waiting[-1] % 9 == 0)):
            task, program = waiting[-1], ("bwa", "bwa", "sort", "bwa", "call")[waiting.pop() % 5]
            files = {
                f"file-0-{hashlib.sha256(each.encode()).hexdigest()[:32]}-{each}": each
                for each in (program, "genome.ref", *["index.sa"] * (program == "bwa"))
            }
            lines += [
                f"tx to {name}: put {key} {len(each) * 3_000_000} 0644"
                for key, each in files.items()
                if key not in caches[number]
            ]
            lines += [
                f"tx to {name}: task {task}",
                f"tx to {name}: cmd 20",
                f"./{program} part.{task}",
                f"tx to {name}: cores {cores}",
            ]
            lines += [*(f"tx to {name}: infile {key} {each} 1" for key, each in files.items()), f"tx to {name}: end"]
            lines += [f"Task {task} state change: WAITING (1) to RUNNING (2)"]
            seconds = noise.uniform(3, 7) * (5 if task % 61 == 30 else 1)
            caches[number] |= files.keys()
            free[number], running[number][task] = free[number] - cores, round(seconds * 1e6)
            heapq.heappush(agenda, (now + seconds, next(order), "result", number, task))
        yield from ((now, line) for line in lines)
    for number in sorted(set(range(workers)) - lost):
        yield from ((now + 1, line) for line in (f"tx to {names[number]}: release", f"worker {names[number]} removed"))


def work_queue_lines(workers: int = 8, tasks: int = 240) -> Iterator[str]:
    """A debug log, with failures, stragglers and lost workers."""
    for moment, text in _queue_events(workers, tasks):
        yield f"{_spell('%Y/%m/%d %H:%M:%S', moment)}.{int(moment % 1 * 100):02} manager[4100]wq: {text}\n"


def trace_lines(jobs: int = 1500, procs: int = 512) -> Iterator[str]:
    """First come, first served, with busy days and quiet nights."""
    noise = random.Random(3)
    yield f"; Version: 2.2\n; Computer: made up\n; MaxProcs: {procs}\n; UnixStartTime: {START}\n"
    ends: list[tuple[int, int]] = []
    submit = start = used = 0
    for number in range(1, jobs + 1):
        submit += int(noise.expovariate(1 / 420) * (0.5 if submit % 86400 < 40000 else 3))
        size, run = max(1, procs >> noise.randrange(2, 10)), int(noise.lognormvariate(8, 1.1))
        start = max(start, submit)
        while ends and (ends[0][0] <= start or used + size > procs):
            end, freed = heapq.heappop(ends)
            start, used = max(start, end), used - freed
        heapq.heappush(ends, (start + run, size))
        used += size
        user = int(noise.paretovariate(0.9)) % 20
        yield (
            f"{number} {submit} {start - submit} {run} {size} -1 -1 {size} {run * 2} -1 1 "
            + f"{user} 1 -1 {1 + (size > 16)} -1 -1 -1\n"
        )


def profile_lines(jobs: int) -> Iterator[str]:
    """A scheduler pass, in which finding a slot grows with the square of the jobs."""
    subs = ("main schedule", "OAR::IO get_jobs", "main place_job", "Gantt find_slot", "OAR::IO save", "Gantt fits")

    def records(job: int) -> str:
        search = 1 + job % 1000 // 12
        return "+ 4\n+ 5\n" + "+ 7\n- 7\n" * search + f"@ {search} 0 {search}\n- 5\n+ 6\n@ 0 {job % 2} 3\n- 6\n- 4\n"

    cpu = sum(1 + job % 1000 // 12 for job in range(jobs))
    yield "#fOrTyTwO\n$hz=100;\n$over_utime=1; $over_stime=0; $over_rtime=1;\n$over_tests=10000;\n"
    yield f"$rrun_utime={cpu + 20}; $rrun_stime={jobs // 2 + 5}; $rrun_rtime={cpu + 3 * jobs + 60};\n"
    yield f"$total_marks={4 + 6 * jobs + 2 * cpu}\n\nPART2\n"
    yield from (f"& {number} {name}\n" for number, name in enumerate(subs, 2))
    yield "+ 2\n+ 3\n@ 20 5 60\n- 3\n"
    yield from map(records, range(jobs))
    yield "- 2\n"


def scale_test(jobs: int = 120) -> dict[str, str]:
    noise, submitted, sampled = random.Random(4), [], []
    for number in range(jobs):
        submit = number * 0.4 + noise.random() * 0.3
        names = {"jobName": f"j-{noise.getrandbits(24):06x}", "projectName": "demo", "jobNamespace": "runai-demo"}
        workload = int(submit) + noise.randrange(2)
        job = workload + noise.randrange(3)
        pod = job + noise.randrange(1, 4)
        group = pod + (-2 if number % 50 == 17 else noise.randrange(2))
        decision = group + 2 + int(noise.expovariate(1 / (1 + number / 15)))
        events = {
            "workloadCreated": workload,
            "jobCreated": job,
            "firstPodCreated": pod,
            "lastPodCreated": pod + number % 3,
            "podGroupCreated": group,
        }
        events |= dict.fromkeys(
            ("podSchedulingDecision", "firstEviction", "firstPVCBindRequest", "firstPVCBind"), decision
        )
        events["backendJobCreated"] = workload
        submitted.append(
            names | {"submitTimestamp": _spell(f"%Y-%m-%dT%H:%M:%S.{int(submit % 1 * 1e6):06}+00:00", submit)}
        )
        sampled.append(names | {f"{event}Timestamp": _spell("%Y-%m-%dT%H:%M:%SZ", at) for event, at in events.items()})
    return {"submitted.json": json.dumps(submitted), "sampled.json": json.dumps(sampled)}


DEMOS: dict[str, Callable[[], Mapping[str, str]]] = {
    "crunchstat": lambda: {"crunch.log": "".join(crunch_lines())},
    "workqueue": lambda: {"debug.log": "".join(work_queue_lines())},
    "swf": lambda: {"cluster.swf": "".join(trace_lines())},
    "dprof": lambda: {f"tmon_{START + 9 * index}": "".join(profile_lines(20 + 10 * index)) for index in range(8)},
    "lifecycle": scale_test,
}
