"""The totals, each stage in detail, the jobs as they move, and those that were skipped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from bftop.lifecycle.jobs import REASONS, STAGES, Job, Skip, statistics
from bftop.lifecycle.model import ScaleTest
from bftop.panels import charts, units
from bftop.panels.table import Column, TableView, name_width
from bftop.panels.text import ACCENT, BOLD, DIM, GOOD, PLAIN, WARN, Cell, Line, facts, flow, pad, section
from bftop.panels.view import Layout, PageView, Scene

_BINS = 10
_TOTALS = ("Total Pod Scheduling Decision", "Total Backend Job Creation")
# What a job is waiting for, until each event in turn.
_PHASES = {
    "workloadCreated": "workload",
    "jobCreated": "job",
    "firstPodCreated": "pod",
    "podGroupCreated": "pod group",
    "podSchedulingDecision": "decision",
}
_DECIDED = "decided"


def seconds_text(value: float | None) -> str:
    return units.ABSENT if value is None else f"{round(value, 1):g} s"


def _phase(job: Job, now: float) -> str:
    return next((phase for event, phase in _PHASES.items() if job.times[event] > now), _DECIDED)


def _submitted(scene: Scene[ScaleTest]) -> list[Job]:
    return [job for job in scene.state.jobs if job.submit <= scene.now]


class Stage(NamedTuple):
    name: str
    values: list[int]
    figures: dict[str, float] | None
    is_measured: bool


def _stage(scene: Scene[ScaleTest], name: str) -> Stage:
    values = scene.state.values(name, scene.now)
    return Stage(name, values, statistics(values), bool(values) or any(name in job.stages for job in scene.state.jobs))


def _headline(stage: Stage) -> Line:
    if stage.figures is None:
        return [
            (stage.name, BOLD),
            ("  no job has got this far" if stage.is_measured else "  absent: not measured in this test", DIM),
        ]
    figures = "  ".join(f"{key} {seconds_text(stage.figures[key])}" for key in ("mean", "median", "p95"))
    return [(stage.name, BOLD), (f"  {figures}", PLAIN)]


def _chart(stage: Stage, width: int, height: int) -> list[Line]:
    room = max(1, width - 11)
    columns = charts.resample(stage.values, min(room, 4 * len(stage.values)))
    return [
        *charts.tall_chart(columns, height, seconds_text, 10),
        [(" " * 10 + f"{units.plural(len(stage.values), 'job')}, in submit order", DIM)],
    ]


def _general(scene: Scene[ScaleTest]) -> list[Line]:
    stages = [_stage(scene, name) for name in _TOTALS]
    drawn = max(1, sum(stage.is_measured for stage in stages))
    height = max(1, min(16, (scene.height - 4 - drawn) // drawn))
    return [
        line
        for stage in stages
        for line in ([], _headline(stage), *(_chart(stage, scene.width, height) if stage.values else []))
    ]


class StagesView(TableView[ScaleTest, Stage]):
    title = "Stages"

    def rows(self, scene: Scene[ScaleTest]) -> Sequence[Stage]:
        return self.ordered([_stage(scene, name) for name in STAGES if scene.matches(name)])

    def identity(self, row: Stage) -> Hashable:
        return row.name

    def columns(self, scene: Scene[ScaleTest] | None, rows: Sequence[Stage]) -> Sequence[Column[Stage]]:
        def figure(key: str) -> Column[Stage]:
            def value(row: Stage) -> float | None:
                return row.figures[key] if row.figures else None

            return Column(
                key.upper(),
                7,
                lambda row, _: seconds_text(value(row)),
                right=True,
                keep=3 if key == "max" else 8,
                sort=value,
                descending=True,
            )

        def by_job(row: Stage, width: int) -> Cell:
            if not row.is_measured:
                return "absent", DIM
            return charts.sparkline(charts.resample(row.values, min(width, len(row.values)))), ACCENT

        def spread(row: Stage, _: int) -> Cell:
            return charts.sparkline([count or None for _, _, count in charts.histogram(row.values, _BINS)]), GOOD

        return [
            Column(
                "STAGE",
                29,
                lambda row, _: (row.name, PLAIN if row.is_measured else DIM),
                "stages overlap, so they do not add up to the totals",
            ),
            Column(
                "BY JOB",
                12,
                by_job,
                "each job's time, in submit order; absent if the test did not measure it",
                grow=120,
            ),
            Column("HISTOGRAM", _BINS, spread, "ten equal bins, from the least time to the most", keep=7),
            *map(figure, ("mean", "median", "p95", "max")),
        ]

    def details(self, row: Stage, scene: Scene[ScaleTest]) -> list[Line]:
        bins = charts.histogram(row.values, _BINS)
        most = max((count for _, _, count in bins), default=1)
        bars: list[Line] = [
            [
                (pad(f"{seconds_text(low)} to {seconds_text(high)}", 22, right=True) + f" {count:>6,} ", PLAIN),
                *charts.bar(count / most, max(1, min(60, scene.width - 31)), GOOD),
            ]
            for low, high, count in bins
        ]
        start, end = STAGES[row.name]
        return [
            _headline(row),
            [(f"from {start} to {end}", DIM)],
            *(_chart(row, scene.width, 5) if row.values else []),
            *section("Histogram", bars),
        ]


class JobsView(TableView[ScaleTest, Job]):
    title = "Jobs"

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0

    def rows(self, scene: Scene[ScaleTest]) -> Sequence[Job]:
        self._now = scene.now
        jobs = _submitted(scene)[::-1]
        return self.ordered(
            [job for job in jobs if scene.matches(f"{job.name} {job.project} {_phase(job, scene.now)}")]
            if scene.filter
            else jobs
        )

    def identity(self, row: Job) -> Hashable:
        return row.name, row.project

    def empty(self, scene: Scene[ScaleTest]) -> str:
        return "No job has been submitted yet."

    def _elapsed(self, job: Job) -> float:
        return job.stages[_TOTALS[0]] if _phase(job, self._now) == _DECIDED else int(self._now) - int(job.submit)

    def _progress(self, job: Job, _: int) -> Cell:
        phase = _phase(job, self._now)
        steps = [*_PHASES.values(), _DECIDED].index(phase)
        text = phase if phase == _DECIDED else f"awaits {phase}"
        return "●" * steps + "○" * (len(_PHASES) - steps) + f" {text}", GOOD if phase == _DECIDED else WARN

    def columns(self, scene: Scene[ScaleTest] | None, rows: Sequence[Job]) -> Sequence[Column[Job]]:
        names, projects = (
            name_width([job.name for job in rows[:200]], "JOB", 16),
            name_width([job.project for job in rows[:200]], "PROJECT", 14),
        )
        return [
            Column("JOB", names[0], lambda job, _: job.name, grow=names[1], sort=lambda job: job.name),
            Column(
                "PROJECT",
                projects[0],
                lambda job, _: job.project,
                keep=2,
                grow=projects[1],
                sort=lambda job: job.project,
            ),
            Column(
                "SUBMITTED",
                10,
                lambda job, _: scene.clock(job.submit) if scene else "",
                keep=4,
                sort=lambda job: job.submit,
            ),
            Column("STAGE", 22, self._progress, "workload, job, first pod, pod group, scheduling decision"),
            Column(
                "TOTAL",
                7,
                lambda job, _: seconds_text(self._elapsed(job)),
                "since its submit, until its decision",
                right=True,
                sort=self._elapsed,
                descending=True,
            ),
            Column(
                "ERROR", 14, lambda job, _: (job.error, WARN), "why it would be skipped without --keep-errors", keep=1
            ),
        ]

    def details(self, row: Job, scene: Scene[ScaleTest]) -> list[Line]:
        def shown(stage: str) -> str:
            if stage not in row.stages:
                return "absent"
            return seconds_text(row.stages[stage]) if row.times[STAGES[stage][1]] <= scene.now else "not yet"

        return [
            [(f"{row.name} in {row.project}", BOLD)],
            *facts([(stage, shown(stage)) for stage in STAGES], scene.width),
        ]


def why_skipped(skip: Skip) -> str:
    return REASONS[skip.reason] + f" ({skip.detail})" * bool(skip.detail)


class SkippedView(TableView[ScaleTest, Skip]):
    title = "Skipped"

    def rows(self, scene: Scene[ScaleTest]) -> Sequence[Skip]:
        return self.ordered([skip for skip in scene.state.skips if scene.matches(" ".join(skip))])

    def identity(self, row: Skip) -> Hashable:
        return row

    def empty(self, scene: Scene[ScaleTest]) -> str:
        return "No job was skipped."

    def columns(self, scene: Scene[ScaleTest] | None, rows: Sequence[Skip]) -> Sequence[Column[Skip]]:
        return [
            Column(
                "JOB",
                10,
                lambda skip, _: skip.name,
                grow=name_width([skip.name for skip in rows], "JOB", 10)[1],
                sort=lambda skip: skip.name,
            ),
            Column("REASON", 15, lambda skip, _: (skip.reason, WARN), sort=lambda skip: skip.reason),
            Column("MEANING", 30, lambda skip, _: why_skipped(skip), grow=120, keep=3),
        ]

    def details(self, row: Skip, scene: Scene[ScaleTest]) -> list[Line]:
        return facts([("job", row.name), ("project", row.project), (row.reason, why_skipped(row))], scene.width)


class LifecycleLayout(Layout[ScaleTest]):
    def __init__(self) -> None:
        self._stages = StagesView()
        super().__init__(PageView[ScaleTest]("General", _general), self._stages, JobsView(), SkippedView())

    def appendix(self, scene: Scene[ScaleTest]) -> list[Line]:
        return [[], *self._stages.render(scene)]

    def banner(self, scene: Scene[ScaleTest]) -> list[Line]:
        test, jobs = scene.state, _submitted(scene)
        phases = Counter(_phase(job, scene.now) for job in jobs)
        totals: Line = [
            (f"{len(jobs):,} of {len(test.jobs):,} submitted", BOLD),
            (f"  {phases[_DECIDED]:,} decided", GOOD),
        ]
        totals += [
            (f"  {len(test.skips):,} skipped" * bool(test.skips), WARN),
            (f"  {test.not_sampled:,} not sampled" * bool(test.not_sampled), DIM),
        ]
        waiting: list[Line] = [
            [(f"{phase} ", DIM), (f"{phases[phase]:,}", WARN if phases[phase] else DIM)] for phase in _PHASES.values()
        ]
        return [totals, *flow([[("awaiting", DIM)], *waiting], scene.width)]
