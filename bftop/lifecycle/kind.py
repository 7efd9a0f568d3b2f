"""Run:ai scale tests as a kind for the player."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from bftop.errors import Failure
from bftop.lifecycle.jobs import EVENTS, STAGES, statistics
from bftop.lifecycle.model import ScaleTest
from bftop.lifecycle.views import LifecycleLayout, seconds_text, why_skipped
from bftop.panels import units
from bftop.panels.text import PLAIN, Line, aligned, facts, section
from bftop.replay.kind import Kind, Plan, Settings, Summary, Track
from bftop.replay.source import Source

_ROLES = ("submitted", "sampled")
_FILE_NAME = re.compile(r"(submitted|sampled)\.json(?:\.(?:gz|bz2|xz))?", re.IGNORECASE)
_FIGURES = ("mean", "median", "p95", "max")
_LISTED = 50


def _role(source: Source) -> str | None:
    if re.match(rb"\s*\[", source.head) and b'"jobName"' in source.head:
        if b'"submitTimestamp"' in source.head:
            return "submitted"
        if b'"workloadCreatedTimestamp"' in source.head:
            return "sampled"
    named = _FILE_NAME.fullmatch(os.path.basename(source.path))
    return named[1].lower() if named else None


def _unsplit(data: bytes, final: bool) -> tuple[list[bytes], int, int]:
    return [data], len(data), 0


def _table(test: ScaleTest) -> Iterator[Sequence[object]]:
    events = ("submit", *EVENTS)
    yield ("jobName", "projectName", *(event + "Timestamp" for event in events), *STAGES, "error")
    for job in test.jobs:
        times = (units.clock(job.times[event], "utc", units.DATED) if event in job.times else None for event in events)
        yield (job.name, job.project, *times, *map(job.stages.get, STAGES), job.error)


def _report(test: ScaleTest, stages: dict[str, dict[str, float] | None]) -> list[Line]:
    kept = f"{len(test.jobs):,} kept" + f" of {test.usable:,}" * (test.usable != len(test.jobs))
    rows = [
        (name, str(known["n"]), *(seconds_text(known[key]) for key in _FIGURES))
        if known
        else (name, "absent", *[units.ABSENT] * 4)
        for name, known in stages.items()
    ]
    skips = aligned([(skip.name, skip.reason, why_skipped(skip)) for skip in test.skips[:_LISTED]], header=False)
    more: list[Line] = [[(f"and {len(test.skips) - _LISTED:,} more; --json has them all", PLAIN)]]
    return [
        *facts([("jobs", f"{kept}, {len(test.skips):,} skipped, {test.not_sampled:,} not sampled")]),
        [],
        *aligned([("STAGE", "JOBS", *map(str.upper, _FIGURES)), *rows], "<>>>>>"),
        *section("Skipped", skips + more * (len(test.skips) > _LISTED)),
    ]


class Lifecycle(Kind[ScaleTest]):
    is_text = False
    skipped_noun = "unreadable job"
    flags = ("--keep-errors", "--head", "--tail")

    def recognises(self, source: Source) -> bool:
        return _role(source) is not None

    def companions(self, sources: Sequence[Source]) -> list[str]:
        """One file of the pair finds the other beside it."""
        if len(sources) == 1 and not sources[0].is_pipe:
            folder = os.path.dirname(sources[0].path)
            with contextlib.suppress(OSError):
                for name in sorted(os.listdir(folder or ".")):
                    if (named := _FILE_NAME.fullmatch(name)) and named[1].lower() != _role(sources[0]):
                        return [os.path.join(folder, name)]
        return []

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        pair = []
        for role in _ROLES:
            found = [source for source in sources if _role(source) == role]
            folder = os.path.dirname(sources[0].path) or "."
            if not found:
                raise Failure(
                    f"{folder}: {role}.json is missing; a scale test needs both submitted.json and sampled.json"
                )
            if len(found) > 1:
                raise Failure(f"{found[0].name} and {found[1].name}: more than one scale test; name one test's folder")
            pair += found
        return Plan(
            ScaleTest([each.name for each in pair], settings),
            [Track(each, split=_unsplit) for each in pair],
            "utc",
            independent=True,
        )

    def layout(self, settings: Settings) -> LifecycleLayout:
        return LifecycleLayout()

    def check(self, state: ScaleTest, name: str) -> None:
        if not state.usable:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in state.skip_counts().items() if count)
            raise Failure(
                f"{name}: every job was skipped ({reasons})" if reasons else f"{name}: no job has been sampled yet"
            )

    def summary(self, state: ScaleTest, settings: Settings) -> Summary:
        stages = {name: statistics(state.values(name)) for name in STAGES}

        def data() -> dict[str, Any]:
            skips = [{"name": skip.name, "project": skip.project, "reason": skip.reason} for skip in state.skips]
            counts = {"kept": len(state.jobs), "skipped": state.skip_counts(), "not_sampled": state.not_sampled}
            return counts | {"stages": stages, "skipped_jobs": skips}

        return Summary("lifecycle", data, _report(state, stages), _table(state))


KIND = Lifecycle()
