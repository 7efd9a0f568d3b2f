"""Jobs, makespan, waits, peak and utilisation: overall, by user and by queue."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from bftop.panels import units
from bftop.panels.text import PLAIN, Line, aligned, facts, section
from bftop.replay.kind import Summary
from bftop.swf.timeline import peak
from bftop.swf.trace import Trace

_LISTED = 15
_KEYS = (
    "jobs",
    "makespan_s",
    "wait_mean_s",
    "wait_median_s",
    "wait_max_s",
    "peak_procs",
    "peak_queued",
    "proc_seconds",
    "utilisation",
)


def identifier(value: float) -> int | float | None:
    """A job's, user's or queue's number."""
    return None if value < 0 else int(value) if value.is_integer() else value


def _figures(trace: Trace, jobs: Sequence[int], whole_span: float | None) -> dict[str, Any]:
    """A group's utilisation is its share of the whole cluster over the whole trace."""
    submits, waits, runs, procs, start_of = trace.submits, trace.waits, trace.runs, trace.procs, trace.start_of
    placed = sorted((job for job in jobs if submits[job] >= 0 and runs[job] >= 0 and procs[job] > 0), key=start_of)
    work = math.fsum(runs[job] * procs[job] for job in placed)
    peak_procs = peak(((start := start_of(job)), start + runs[job], procs[job]) for job in placed)
    span = (
        max(start_of(job) + runs[job] for job in placed) - min(submits[job] for job in jobs if submits[job] >= 0)
        if placed
        else None
    )
    del placed
    known = sorted(wait for job in jobs if (wait := waits[job]) >= 0)
    middle = (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2 if known else None
    wait_figures = (math.fsum(known) / len(known), middle, known[-1]) if known else (None, None, None)
    queued = sorted((job for job in jobs if submits[job] >= 0 and waits[job] > 0), key=submits.__getitem__)
    peak_queued = peak((submits[job], start_of(job), 1.0) for job in queued) if known else None
    room = trace.capacity[0] * ((span if whole_span is None else whole_span) or 0.0)
    values = (len(jobs), span, *wait_figures, peak_procs, peak_queued, work, work / room if room else None)
    return {key: None if value is None else units.tidy(value) for key, value in zip(_KEYS, values, strict=True)}


def _groups(trace: Trace, name: str, column: Iterable[float], span: float | None) -> list[dict[str, Any]]:
    members: defaultdict[float, array[int]] = defaultdict(lambda: array("l"))
    for job, value in enumerate(column):
        members[max(-1.0, value)].append(job)
    rows = [{name: identifier(value)} | _figures(trace, jobs, span) for value, jobs in sorted(members.items())]
    return sorted(rows, key=lambda row: -row["proc_seconds"])


def figures(trace: Trace) -> dict[str, Any]:
    overall = _figures(trace, range(len(trace)), None)
    return overall | {
        "capacity": identifier(trace.capacity[0]),
        "capacity_from": trace.capacity[1],
        "users": _groups(trace, "user", trace.users, overall["makespan_s"]),
        "queues": _groups(trace, "queue", trace.queues, overall["makespan_s"]),
    }


def _duration(seconds: float | None) -> str:
    return units.duration(seconds and round(seconds, 1))


def _utilisation(row: dict[str, Any], guess: str) -> str:
    return guess * (row["utilisation"] is not None) + units.percent(row["utilisation"], 1)


def report(known: dict[str, Any]) -> list[Line]:
    guess = "~" * (known["capacity_from"] is None)
    waits = ", ".join(f"{name} {_duration(known[f'wait_{name}_s'])}" for name in ("mean", "median", "max"))
    lines = facts(
        [
            ("jobs", f"{known['jobs']:,}"),
            ("makespan", _duration(known["makespan_s"])),
            ("wait", waits if known["wait_mean_s"] is not None else "not in the trace"),
            ("peak", f"{known['peak_procs']:,} processors in use, {units.count(known['peak_queued'])} jobs queued"),
            ("capacity", f"{guess}{known['capacity']:,} processors ({known['capacity_from'] or 'a guess: the peak'})"),
            ("utilisation", _utilisation(known, guess)),
        ]
    )
    for name in ("user", "queue"):
        groups = known[name + "s"]
        rows = [
            (
                *(units.UNKNOWN if row[name] is None else str(row[name]), f"{row['jobs']:,}"),
                *(_duration(row[key]) for key in ("makespan_s", "wait_mean_s", "wait_max_s")),
                *(f"{row['peak_procs']:,}", _utilisation(row, guess)),
            )
            for row in groups[:_LISTED]
        ]
        more: list[Line] = [[(f"and {len(groups) - _LISTED:,} more; --json and --csv have them all", PLAIN)]]
        titles = (name.upper(), "JOBS", "MAKESPAN", "MEAN WAIT", "MAX WAIT", "PEAK PROCS", "UTILISATION")
        lines += section(f"By {name}", aligned([titles, *rows], ">" * 7) + more * (len(groups) > _LISTED))
    return lines


def summarise(trace: Trace) -> Summary:
    known = figures(trace)
    table = [("group", "id", *_KEYS), ("all", None, *map(known.get, _KEYS))]
    table += [(name, row[name], *map(row.get, _KEYS)) for name in ("user", "queue") for row in known[name + "s"]]
    return Summary("swf", lambda: known, report(known), table)
