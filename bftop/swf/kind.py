"""Job traces as a kind for the player."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from bftop.errors import Failure
from bftop.replay.kind import Kind, Plan, Settings, Summary, Track
from bftop.replay.lines import head_lines
from bftop.replay.source import Source
from bftop.swf.summary import identifier, summarise
from bftop.swf.trace import Trace, is_owf
from bftop.swf.views import TraceLayout

_NUMBER = rb"-?\d{1,20}(?:\.\d*)?(?:[eE][+-]?\d+)?"
_JOB = re.compile(rb"(?:%b\s+){17}%b(?:$|\s+\D)" % (_NUMBER, _NUMBER))
_OWF_JOB = re.compile(rb"(?:%b\s+){15}%b$" % (_NUMBER, _NUMBER))
_HEADER = re.compile(rb";\s*(?:MaxJobs|MaxRecords|MaxProcs|UnixStartTime)\s*:")


def _is_bare_owf(source: Source) -> bool:
    return ".owf" in source.path.lower() and any(map(_OWF_JOB.match, head_lines(source.head)))


def _submit_time(line: bytes) -> float | None:
    """For `--emit`: a job's line goes out when it is submitted."""
    words = line.split(None, 2)
    return (
        float(words[1])
        if len(words) > 2 and words[0].isdigit() and re.fullmatch(rb"\d{1,15}(?:\.\d*)?", words[1])
        else None
    )


class Swf(Kind[Trace]):
    fits_speed = True

    def recognises(self, source: Source) -> bool:
        if re.match(rb"[FCZ]WS[\x01-\x40]", source.head) and (b"\0" in source.head or ".swf" in source.path.lower()):
            raise Failure(f"{source.name}: an Adobe Flash movie, not a job trace in the Standard Workload Format")
        lines = head_lines(source.head)[:400]
        return any(_JOB.match(line) or _HEADER.match(line) or is_owf(line) for line in lines) or _is_bare_owf(source)

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        if len(sources) > 1:
            raise Failure(
                f"{sources[0].name} and {sources[1].name}: each trace is a whole cluster; replay one at a time"
            )
        return Plan(Trace(sources[0].name, owf=_is_bare_owf(sources[0])), [Track(sources[0], _submit_time)], "elapsed")

    def layout(self, settings: Settings) -> TraceLayout:
        return TraceLayout()

    def check(self, state: Trace, name: str) -> None:
        if not len(state):
            raise Failure(
                f"{name}: the trace has no job lines of 18 numbers (16 in OWF); {state.skipped:,} lines skipped"
            )

    def summary(self, state: Trace, settings: Settings) -> Summary:
        return summarise(state)

    def at_moment(self, state: Trace, now: float) -> dict[str, Any]:
        running, queued = state.timeline.running, state.timeline.queued
        jobs = [identifier(state.numbers[job]) for job in running.jobs_at(now)]
        waiting = round(queued.level(now)) if len(queued) else None
        return {"at": {"time": now, "running": jobs, "procs": identifier(running.level(now)), "queued": waiting}}


KIND = Swf()
