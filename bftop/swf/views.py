"""The cluster's processors, its queue and its running jobs at one moment."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from string import ascii_letters

from bftop.panels import charts, units
from bftop.panels.table import Column, TableView
from bftop.panels.text import ACCENT, ACTIVE, BOLD, DIM, PLAIN, WARN, Line, category, facts, pad
from bftop.panels.view import MOVES, Key, Layout, PageView, Scene, View, moved, notice
from bftop.swf import summary
from bftop.swf.trace import Trace

_LABEL = 30
_LOADING = "Reading the trace."


def _name(value: float) -> str:
    known = summary.identifier(value)
    return units.UNKNOWN if known is None else str(known)


def _matching(scene: Scene[Trace], jobs: list[int]) -> list[int]:
    """`u7` is user 7 and `q2` is queue 2; a bare number is a job."""
    trace, words = scene.state, set(scene.filter.lower().split())
    if not words:
        return jobs
    return [
        job
        for job in jobs
        if words <= {_name(trace.numbers[job]), "u" + _name(trace.users[job]), "q" + _name(trace.queues[job])}
    ]


class ProcessorsView(View[Trace]):
    title = "Processors"

    def __init__(self) -> None:
        self._by_user = False
        self._zoom = self._top = 0
        self._page = self._per_cell = 1

    def keys(self) -> list[Key]:
        return [
            Key(("b",), "colour by job or by user", self._toggle, "b colour"),
            Key(("z",), "zoom in, until a cell is one processor; then out again", self._next_zoom, "z zoom"),
            Key(MOVES, "scroll", self._scroll),
        ]

    def legend(self) -> list[tuple[str, str]]:
        return [
            ("a b c", "processors in use; a letter and colour stand for one job, or one user"),
            ("·", "idle"),
            ("░", "in use by a job that the filter leaves out. u7 picks user 7, q2 queue 2, and a number a job"),
            ("placement", "traces do not say where a job ran, so jobs are simply packed in the order of their starts"),
        ]

    def _toggle(self, _: str) -> None:
        self._by_user = not self._by_user

    def _next_zoom(self, _: str) -> None:
        self._zoom = self._zoom + 1 if self._per_cell > 1 else 0

    def _scroll(self, key: str) -> None:
        self._top = moved(self._top, key, self._page)

    def render(self, scene: Scene[Trace]) -> list[Line]:
        trace = scene.state
        if not trace.is_loaded:
            return notice(_LOADING, scene.width)
        size = max(1.0, trace.capacity[0], trace.timeline.running.level(scene.now))
        self._page = height = max(1, scene.height - 1)
        self._per_cell = per_cell = max(1, math.ceil(size / (scene.width * height) / 4**self._zoom))
        cells = math.ceil(size / per_cell)
        # A small cluster gets wider cells, so that it fills the screen.
        stretch = next((wide for wide in (8, 4, 2) if math.ceil(cells / max(1, scene.width // wide)) <= height), 1)
        across = max(1, scene.width // stretch)
        self._top = max(0, min(self._top, math.ceil(cells / across) - height))
        first = self._top * across
        looks = self._looks(scene, first, min(cells, first + across * height))
        lines: list[Line] = [
            [
                ((glyph.ljust(stretch) * len(list(same))), style)
                for (glyph, style), same in groupby(looks[at : at + across])
            ]
            for at in range(0, len(looks), across)
        ]
        shown = f", from {first * per_cell:,}" * bool(first)
        about = f"{units.plural(per_cell, 'processor')} a cell{shown}"
        about += f", by {'user' if self._by_user else 'job'}; placement is illustrative"
        return [[(about, DIM)], *lines]

    def _looks(self, scene: Scene[Trace], first: int, last: int) -> list[tuple[str, str]]:
        """Each cell takes the look of the job on its first processor."""
        trace, jobs = scene.state, scene.state.timeline.running.jobs_at(scene.now)
        wanted = set(_matching(scene, jobs))
        looks: list[tuple[str, str]] = []
        used = 0.0
        for job in sorted(jobs, key=trace.users.__getitem__) if self._by_user else jobs:
            used += trace.procs[job]
            key = int(trace.users[job]) if self._by_user else job
            look = (
                ("?" if key < 0 else ascii_letters[key % 52], category(key * 5, filled=True))
                if job in wanted
                else ("░", DIM)
            )
            looks += [look] * (min(last, math.ceil(used / self._per_cell)) - first - len(looks))
        return looks + [("·", DIM)] * (last - first - len(looks))


class JobsView(TableView[Trace, int]):
    def __init__(self, *, queued: bool) -> None:
        super().__init__()
        self.title = "Queue" if queued else "Running"
        self._queued = queued
        self._trace, self._now = Trace("", owf=False), 0.0

    def rows(self, scene: Scene[Trace]) -> Sequence[int]:
        self._trace, self._now = scene.state, scene.now - scene.state.epoch if scene.state.is_loaded else 0.0
        if not scene.state.is_loaded:
            return []
        timeline = scene.state.timeline
        return self.ordered(
            _matching(scene, (timeline.queued if self._queued else timeline.running).jobs_at(scene.now))
        )

    def identity(self, row: int) -> Hashable:
        return row

    def empty(self, scene: Scene[Trace]) -> str:
        if not scene.state.is_loaded:
            return _LOADING
        if self._queued and not len(scene.state.timeline.queued):
            return "The trace does not record waits, so its queue is unknown."
        return "No job is waiting." if self._queued else "No job is running."

    def _so_far(self, job: int) -> float:
        return round(self._now - (self._trace.submits[job] if self._queued else self._trace.start_of(job)), 1)

    def columns(self, scene: Scene[Trace] | None, rows: Sequence[int]) -> Sequence[Column[int]]:
        trace = self._trace

        def column(
            title: str, values: Callable[[int], float], show: Callable[[float], str], text: str = ""
        ) -> Column[int]:
            def cell(job: int, _: int) -> str:
                return show(value) if (value := values(job)) >= 0 else units.UNKNOWN

            return Column(
                title, 9, cell, text, right=True, sort=values, descending=show is units.duration or title == "PROCS"
            )

        return [
            column("JOB", trace.numbers.__getitem__, _name),
            column("USER", trace.users.__getitem__, _name),
            column("QUEUE", trace.queues.__getitem__, _name),
            column("PROCS", trace.procs.__getitem__, _name, "processors allocated"),
            column(
                "SO FAR",
                self._so_far,
                units.duration,
                "how long it has waited" if self._queued else "how long it has run",
            ),
            column("WAIT", trace.waits.__getitem__, units.duration, "its whole wait"),
            column("RUN", trace.runs.__getitem__, units.duration, "its whole run time"),
        ]

    def details(self, row: int, scene: Scene[Trace]) -> list[Line]:
        pairs = [(column.title.lower(), str(column.cell(row, 20))) for column in self.columns(scene, ())]
        return facts(
            [*pairs, ("submitted", scene.clock(scene.state.submits[row] + scene.state.epoch, units.DATED))], scene.width
        )


@lru_cache(maxsize=1)
def _totals(trace: Trace) -> list[Line]:
    return summary.report(summary.figures(trace))


class TraceLayout(Layout[Trace]):
    def __init__(self) -> None:
        totals = PageView[Trace]("Totals", lambda scene: _totals(scene.state) if scene.state.is_loaded else [])
        super().__init__(ProcessorsView(), JobsView(queued=True), JobsView(queued=False), totals)

    def banner(self, scene: Scene[Trace]) -> list[Line]:
        """The axis spans the whole trace, and the sparklines grow along it."""
        trace, now = scene.state, scene.now
        if not trace.is_loaded:
            return []
        running, queued, moments = trace.timeline.running, trace.timeline.queued, trace.timeline.moments
        width, (capacity, stated) = max(1, scene.width - _LABEL), trace.capacity
        edges = [moments[0] + (moments[-1] - moments[0]) * column / width for column in range(width + 1)]
        spans = [(start, min(end, now)) for start, end in pairwise(edges) if start <= now]
        used = [running.mean_level(*span) for span in spans]
        lengths = [queued.mean_level(*span) if len(queued) else None for span in spans]
        waits = [queued.mean_length(start - (start == moments[0]), end) for start, end in spans]
        latest = next((wait for wait in reversed(waits) if wait is not None), None)
        share = units.percent(running.level(now) / capacity if capacity else None)
        rows = (
            (
                "in use",
                f"{'~' * (not stated and capacity > 0)}{share} of {'~' * (not stated)}{units.count(capacity)}",
                charts.sparkline(used, capacity),
                ACTIVE,
            ),
            (
                "queue",
                units.plural(round(queued.level(now)), "job") if len(queued) else units.UNKNOWN,
                charts.sparkline(lengths),
                WARN,
            ),
            ("recent wait", units.duration(latest and round(latest, 1)), charts.sparkline(waits), ACCENT),
        )
        lines: list[Line] = [
            [(pad(name, 12), DIM), (pad(value, _LABEL - 12), BOLD), (line, style)] for name, value, line, style in rows
        ]
        done = f"{running.ended(now):,} of {len(running):,}"
        return [
            *lines,
            [
                (pad("finished", 12), DIM),
                (pad(done, _LABEL - 12), PLAIN),
                (scene.axis(moments[0], moments[-1], width), DIM),
            ],
        ]
