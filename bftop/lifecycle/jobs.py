"""Joins submits to samples, and works out each job's stages."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from bftop.replay.moments import parse_date_time

EVENTS = (
    "workloadCreated",
    "jobCreated",
    "firstPodCreated",
    "lastPodCreated",
    "podGroupCreated",
    "podSchedulingDecision",
    "firstEviction",
    "firstPVCBindRequest",
    "firstPVCBind",
    "backendJobCreated",
)
STAGES = {
    "Workload Creation": ("submit", "workloadCreated"),
    "Job Creation": ("workloadCreated", "jobCreated"),
    "First Pod Creation": ("jobCreated", "firstPodCreated"),
    "Last Pod Creation": ("jobCreated", "lastPodCreated"),
    "Pod Group Creation": ("firstPodCreated", "podGroupCreated"),
    "Pod Scheduling Decision": ("podGroupCreated", "podSchedulingDecision"),
    "First Eviction": ("podGroupCreated", "firstEviction"),
    "First PVC Bind Request": ("podGroupCreated", "firstPVCBindRequest"),
    "First PVC Bind": ("firstPVCBindRequest", "firstPVCBind"),
    "Backend Job Creation": ("podGroupCreated", "backendJobCreated"),
    "Total Pod Scheduling Decision": ("submit", "podSchedulingDecision"),
    "Total Backend Job Creation": ("submit", "backendJobCreated"),
}
"""Each stage runs from one event to another."""
REASONS = {
    "missing_submit": "sampled, but never submitted",
    "replaced_pod": "its pod group is older than its first pod, so the pod was replaced",
    "negative_total": "its scheduling decision came before its submit",
    "bad_timestamp": "a timestamp is null, missing or unreadable",
    "bad_entry": "not an object with a jobName and a projectName",
}

_OPTIONAL = EVENTS[6:]


class Job(NamedTuple):
    name: str
    project: str
    times: dict[str, float]
    """By event; only those that were measured."""
    stages: dict[str, int]
    error: str

    @property
    def submit(self) -> float:
        return self.times["submit"]

    def known_at(self, event: str) -> float:
        """Clocks differ, so an event can seem to come before the job exists."""
        return max(self.submit, self.times[event])


class Skip(NamedTuple):
    name: str
    project: str
    reason: str
    detail: str = ""


class Joined(NamedTuple):
    jobs: list[Job]
    skips: list[Skip]
    not_sampled: int


def _time(entry: Mapping[str, Any], event: str) -> float:
    text = entry.get(event + "Timestamp")
    try:
        seconds, zoned = parse_date_time(text.strip() if isinstance(text, str) else "")
    except ValueError:
        seconds, zoned = 0.0, False
    # A time with no zone could be hours out, and year 1 is Go's "never".
    if not zoned or seconds < 0:
        raise ValueError(f"{event}Timestamp")
    return seconds


def _measured(times: dict[str, float]) -> dict[str, float]:
    """The sampler fills in an event that it did not see with another's time."""
    decision = times["podSchedulingDecision"]
    placeholders = {event for event in _OPTIONAL[:3] if times.get(event) == decision}
    if "firstPVCBind" in times and "firstPVCBind" not in placeholders:
        placeholders.discard("firstPVCBindRequest")
    if times.get("backendJobCreated") == times["workloadCreated"]:
        placeholders.add("backendJobCreated")
    return {event: time for event, time in times.items() if event not in placeholders}


def _job(key: tuple[str, str], submit: Mapping[str, Any], sample: Mapping[str, Any]) -> Job:
    wanted = (event for event in EVENTS if event not in _OPTIONAL or event + "Timestamp" in sample)
    times = _measured({"submit": _time(submit, "submit")} | {event: _time(sample, event) for event in wanted})
    whole = {event: math.floor(time) for event, time in times.items()}
    spans = {
        stage: whole[end] - whole[start] for stage, (start, end) in STAGES.items() if start in whole and end in whole
    }
    # One second below zero is only two clocks rounding differently.
    stages = {stage: 0 if seconds == -1 else seconds for stage, seconds in spans.items()}
    error = (
        "replaced_pod"
        if spans["Pod Group Creation"] < 0
        else "negative_total"
        if stages["Total Pod Scheduling Decision"] < 0
        else ""
    )
    return Job(*key, times, stages, error)


def _key(entry: object) -> tuple[str, str] | None:
    name, project = (entry.get("jobName"), entry.get("projectName")) if isinstance(entry, dict) else (None, None)
    return (name, project) if isinstance(name, str) and isinstance(project, str) else None


def join(submitted: list[Any], sampled: list[Any], *, keep_errors: bool) -> Joined:
    """Jobs come in submit order. Of entries that are repeated, the last wins."""
    skips = [
        Skip("", "", "bad_entry", f"entry {index + 1} of {name}")
        for name, entries in (("submitted", submitted), ("sampled", sampled))
        for index, entry in enumerate(entries)
        if not _key(entry)
    ]
    submits, samples = ({key: entry for entry in entries if (key := _key(entry))} for entries in (submitted, sampled))
    jobs = []
    for key, sample in samples.items():
        try:
            job = _job(key, submits[key], sample) if key in submits else None
        except ValueError as error:
            skips.append(Skip(*key, "bad_timestamp", str(error)))
            continue
        if job is None or (job.error and not keep_errors):
            skips.append(Skip(*key, job.error if job else "missing_submit"))
        else:
            jobs.append(job)
    return Joined(sorted(jobs, key=lambda job: job.submit), skips, len(submits.keys() - samples.keys()))


def statistics(values: list[int]) -> dict[str, float] | None:
    if not values:
        return None
    ordered, count = sorted(values), len(values)
    median = (ordered[count // 2] + ordered[(count - 1) // 2]) / 2
    p95 = ordered[-(-95 * count // 100) - 1]
    return {
        "n": count,
        "mean": sum(ordered) / count,
        "median": median,
        "p95": p95,
        "min": ordered[0],
        "max": ordered[-1],
    }
