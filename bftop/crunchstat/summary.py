"""crunchstat-summary's table, and the figures under it."""

from __future__ import annotations

import math
from typing import Any

from bftop.crunchstat.model import Job
from bftop.crunchstat.totals import Metric
from bftop.panels import units
from bftop.panels.text import Line, aligned, facts
from bftop.replay.kind import Summary

_TITLES = ("category", "metric", "task_max", "task_max_rate", "job_total")
_GAUGES = ("cpus", "cache", "swap", "rss")

Row = tuple[str, str, float, float | None, float | None]


def _table(job: Job) -> list[Row]:
    rows: list[Row] = [
        (
            label,
            name,
            units.tidy(metric.highest),
            None if metric.highest_rate is None else units.tidy(metric.highest_rate),
            None if name in _GAUGES else units.tidy(math.fsum(metric.last.values())),
        )
        for label, totals in job.labels.items()
        for name, metric in totals.metrics.items()
    ]
    if elapsed := [seconds for task in job.tasks if (seconds := task.elapsed) is not None]:
        rows.append(("time", "elapsed", max(elapsed), None, sum(elapsed)))
    return sorted(rows, key=lambda row: row[:2])


def _metric(job: Job, label: str, name: str) -> Metric | None:
    return job.labels[label].metrics.get(name) if label in job.labels else None


def _overall_cpu(job: Job) -> float | None:
    """Over the tasks whose length is known."""
    cpu = _metric(job, "cpu", "user+sys")
    timed = {index: seconds for index, task in enumerate(job.tasks) if (seconds := task.elapsed) is not None}
    used = [cpu.last[index] for index in timed if index in cpu.last] if cpu else []
    return math.fsum(used) / sum(timed.values()) if used and sum(timed.values()) else None


def figures(job: Job) -> dict[str, Any]:
    cpu, rss = _metric(job, "cpu", "user+sys"), _metric(job, "mem", "rss")
    return {
        "tasks": len({task for totals in job.labels.values() for task in totals.peaks}),
        "samples": job.samples,
        "elapsed_s": round(job.last - job.first, 6) if job.last >= job.first else None,
        "peak_cpu_cores": cpu and cpu.highest_rate,
        "overall_cpu_cores": _overall_cpu(job),
        "peak_rss_bytes": rss and int(rss.highest),
    }


def report(job: Job) -> list[Line]:
    def shown(value: float | None) -> str:
        return units.ABSENT if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"

    def cpu(cores: float | None) -> str:
        return units.percent(cores, 2) + " of one core" * (cores is not None)

    known = figures(job)
    pairs = [
        ("tasks", f"{known['tasks']:,}"),
        ("samples", f"{job.samples:,} over {units.duration(known['elapsed_s'])}" if job.samples else "none"),
        ("peak CPU", cpu(known["peak_cpu_cores"])),
        ("overall CPU", cpu(known["overall_cpu_cores"])),
        ("peak memory", units.memory(known["peak_rss_bytes"])),
    ]
    rows = [(*row[:2], *map(shown, row[2:])) for row in _table(job)]
    return facts(pairs) + ([[], *aligned([_TITLES, *rows], "<<>>>")] if rows else [])


def _series(job: Job) -> list[dict[str, Any]]:
    order = sorted(range(len(job.tasks)), key=lambda index: (job.tasks[index].job, job.tasks[index].number or 0))
    rank = {index: place for place, index in enumerate(order)}
    keys = sorted((rank[task], label) for label, totals in job.labels.items() for task in totals.peaks)
    series = []
    for place, label in keys:
        index, totals = order[place], job.labels[label]
        task, points = job.tasks[index], totals.points[index]
        peak = totals.peaks[index] if points else None
        series.append(
            {
                "job": task.job,
                "task": task.number,
                "node": task.node or None,
                "label": label,
                "points": points,
                "peak": peak,
            }
        )
    return series


def summarise(job: Job) -> Summary:
    table = _table(job)

    def data() -> dict[str, Any]:
        return figures(job) | {"series": _series(job), "table": [dict(zip(_TITLES, row, strict=True)) for row in table]}

    return Summary("crunchstat", data, report(job), [_TITLES, *table])
