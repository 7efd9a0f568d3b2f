"""Says what is wrong with a pipeline. A pure function of the samples so far: no clock and no I/O."""

from __future__ import annotations

from bftop.bifrost.diagnosis import counters, pressure, stops
from bftop.bifrost.findings import Finding
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.sample import Limits


def diagnose(pipeline: Pipeline, limits: Limits) -> list[Finding]:
    """What this sample suggests; the tracker decides what has lasted. Stopped blocks and their rings are marked."""
    sample = pipeline.sample
    if pipeline.exited:
        if sample.files:
            return [
                Finding(
                    "exited", "critical", None, "the process has exited and left its logs behind: it died or was killed"
                )
            ]
        return [Finding("exited", "warning", None, "the process has exited and removed its logs")]
    found = [Finding("unreadable", "warning", None, sample.problem)] if sample.problem else []
    if not sample.files and not sample.problem:
        message = "the process is alive but its logs are gone; logind's RemoveIPC can delete them"
        return [Finding("logs_gone", "warning", None, message)]
    if pipeline.overdue:
        found += stops.find(pipeline)
    bottlenecks = pressure.find_bottlenecks(pipeline, limits)
    found += bottlenecks + pressure.find_filling(pipeline)
    for block in pipeline.special:
        found += counters.find(pipeline, block, limits)
    return found
