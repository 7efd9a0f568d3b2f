"""Each run's totals, where its core time went, and what went wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bftop.panels import charts, units
from bftop.panels.text import BOLD, PLAIN, Line, aligned, facts, pad, section
from bftop.panels.units import Zone
from bftop.replay.kind import Summary
from bftop.workqueue.model import Cluster
from bftop.workqueue.parts import OUTCOMES, Task
from bftop.workqueue.run import Run

STRAGGLER_TIMES = 3
"""A straggler ran this many times as long as the median task of its executable, and at least a second longer."""

_LISTED = 10
_CORE_TIME = {
    "running": "running",
    "transfer": "waiting on transfers or retrieval",
    "idle_with_tasks_waiting": "idle, with tasks waiting",
    "idle_with_none": "idle, with none waiting",
    "idle_queue_unknown": "idle (the log does not show the queue)",
}
_TASK_TITLES = ("id", "outcome", "exit_code", "worker", "host", "executable", "run_s", "attempts", "problem")


def _task_row(task: Task) -> tuple[Any, ...]:
    final, worker, seconds = task.state in OUTCOMES, task.worker, task.run_s
    return (
        task.id,
        task.state if final else "unfinished",
        task.exit_code,
        worker and worker.address,
        (worker and worker.host) or None,
        task.name if task.command else None,
        seconds and round(seconds, 6),
        task.attempts,
        task.problem or None,
    )


def _stragglers(run: Run) -> list[dict[str, Any]]:
    groups: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    for task in run.tasks.values():
        if task.state in OUTCOMES and (seconds := task.run_s) is not None:
            groups[task.name].append((seconds, task.id))
    found = []
    for name, times in groups.items():
        median = sorted(times)[(len(times) - 1) // 2][0]
        found += [
            {
                "id": number,
                "name": name,
                "run_s": round(seconds, 6),
                "median_s": round(median, 6),
                "worker": (worker := run.tasks[number].worker) and worker.name,
            }
            for seconds, number in times
            if len(times) > 2 and seconds >= max(STRAGGLER_TIMES * median, median + 1)
        ]
    return sorted(found, key=lambda row: -row["run_s"])


def _core_time(run: Run) -> dict[str, float | None]:
    known = run.knows_queue
    idle = (run.starved_s, run.idle_s, None) if known else (None, None, run.starved_s + run.idle_s)
    return {
        name: value and round(value, 3)
        for name, value in zip(_CORE_TIME, (run.running_s, run.transfer_s, *idle), strict=True)
    }


def figures(run: Run) -> dict[str, Any]:
    head = {"engine": run.engine, "start": run.start, "elapsed_s": round(run.now - (run.start or run.now), 6)}
    if run.counters is not None:
        counters = {name: int(value) if value.is_integer() else value for name, value in run.counters.items()}
        known = {
            name: counters.get(name) for name in ("workers_joined", "workers_lost", "bytes_sent", "bytes_received")
        }
        return (
            head
            | known
            | {"succeeded": None, "failed": None, "cancelled": counters.get("tasks_cancelled"), "counters": counters}
        )
    failed = [task for task in run.troubled.values() if task.state == "failed"]
    lost = [worker for worker in run.everyone if worker.is_lost]
    return head | {
        "workers_joined": len(run.everyone),
        "workers_lost": run.workers_lost,
        **{outcome: run.states[outcome] for outcome in OUTCOMES},
        "unfinished": len(run.tasks) - sum(run.states[outcome] for outcome in OUTCOMES),
        "retried": sum(task.attempts > 1 for task in run.tasks.values()),
        "bytes_sent": run.sent,
        "bytes_received": run.received,
        "core_time_s": _core_time(run),
        "stragglers": _stragglers(run),
        "lost_workers": [
            {
                "worker": each.address,
                "host": each.host or None,
                "time": each.left,
                "why": each.why,
                "tasks": each.lost_tasks,
                "core_s": round(each.lost_core_s, 3),
            }
            for each in lost
        ],
        "failures_by_executable": dict(Counter(task.name for task in failed).most_common()),
        "failures_by_host": dict(
            Counter(task.worker.machine if task.worker else "no worker" for task in failed).most_common()
        ),
    }


def _listing(titles: tuple[str, ...], rows: Sequence[tuple[str, ...]], align: str) -> list[Line]:
    more: list[Line] = [[(f"and {len(rows) - _LISTED:,} more; --json has them all", PLAIN)]]
    return aligned([titles, *rows[:_LISTED]], align) + more * (len(rows) > _LISTED) if rows else []


def report(run: Run, zone: Zone, shift: float = 0.0) -> list[Line]:
    known = figures(run)

    def tally(*names: str) -> str:
        return ", ".join(f"{units.count(known[name])} {name.removeprefix('workers_')}" for name in names)

    when = units.clock((run.start or 0.0) - shift, zone, units.DATED)
    pairs = [("ran", f"{run.engine}, from {when} for {units.duration(round(known['elapsed_s'], 2))}")]
    pairs.append(("workers", tally("workers_joined", "workers_lost")))
    moved = ("moved", f"{units.volume(known['bytes_sent'])} to workers, {units.volume(known['bytes_received'])} back")
    if run.counters is not None:
        levels = run.levels()
        return facts(
            [*pairs, ("counters", f"{units.count(levels.done)} tasks done, {units.count(levels.failed)} failed"), moved]
        )
    lines = facts(
        [*pairs, ("tasks", f"{len(run.tasks):,}: " + tally(*OUTCOMES, "unfinished") + "; " + tally("retried")), moved]
    )
    spent = {_CORE_TIME[name]: seconds for name, seconds in known["core_time_s"].items() if seconds is not None}
    total, margin = sum(spent.values()), max(map(len, spent))
    shares: list[Line] = [
        [
            (f"{pad(name, margin)} {units.duration(round(seconds, 2)):>8} {units.percent(seconds / total):>5} ", PLAIN),
            *charts.bar(seconds / total, 20),
        ]
        for name, seconds in spent.items()
        if total
    ]
    slow = [
        (
            str(row["id"]),
            row["name"],
            units.duration(row["run_s"]),
            units.duration(row["median_s"]),
            row["worker"] or units.UNKNOWN,
        )
        for row in known["stragglers"]
    ]
    lost = [
        (
            f"{row['host']} ({row['worker']})" if row["host"] else row["worker"],
            units.clock(row["time"] - shift, zone),
            str(len(row["tasks"])),
            units.duration(round(row["core_s"], 1)),
            row["why"],
        )
        for row in known["lost_workers"]
    ]
    lines += section("Where the core time went", shares)
    lines += section("Stragglers", _listing(("TASK", "EXECUTABLE", "RAN", "MEDIAN", "WORKER"), slow, "><>>"))
    lines += section("Lost workers", _listing(("WORKER", "AT", "TASKS LOST", "CORE TIME LOST", "WHY"), lost, "<<>>"))
    for what in ("executable", "host"):
        rows = [(name, f"{count:,}") for name, count in known[f"failures_by_{what}"].items()]
        lines += section(f"Failures by {what}", _listing((what.upper(), "FAILED"), rows, "<>"))
    return lines


def summarise(cluster: Cluster) -> Summary:
    runs = cluster.runs

    def table() -> Iterator[tuple[Any, ...]]:
        yield ("run", *_TASK_TITLES)
        for number, run in enumerate(runs, 1):
            yield from ((number, *_task_row(run.tasks[task])) for task in sorted(run.tasks))

    def lines() -> Iterator[Line]:
        for number, run in enumerate(runs, 1):
            yield from [*[[]] * (number > 1), [(f"Run {number} of {len(runs)}", BOLD)]] * (len(runs) > 1)
            yield from report(run, cluster.zone)

    def data(run: Run) -> dict[str, Any]:
        return figures(run) | {
            "tasks": [dict(zip(_TASK_TITLES, _task_row(run.tasks[task]), strict=True)) for task in sorted(run.tasks)]
        }

    return Summary("workqueue", lambda: {"runs": list(map(data, runs))}, lines(), table())
