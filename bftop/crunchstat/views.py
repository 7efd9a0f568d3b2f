"""Sparklines for each task and label, a compact grid of tasks, and the totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from bftop.crunchstat import summary
from bftop.crunchstat.history import WINDOW_S, Series
from bftop.crunchstat.measures import measure_of
from bftop.crunchstat.model import Job, Task
from bftop.panels import charts, units
from bftop.panels.table import Column, TableView, name_width
from bftop.panels.text import (
    BAD,
    BOLD,
    DIM,
    GOOD,
    INVERSE,
    PLAIN,
    WARN,
    Cell,
    Line,
    clip,
    flow,
    natural,
    pad,
    spread,
    wrap,
)
from bftop.panels.view import MOVES, Key, Layout, Pager, PageView, Scene, View, notice

GROUPINGS = ("task", "label", "node", "job")

_ZOOMS = (WINDOW_S, 3600.0, None)
_STATE_STYLES = {"running": PLAIN, "retrying": WARN, "done": GOOD, "failed": BAD}
_FIRST_LABELS = {"cpu": 0, "mem": 1}
_NO_SAMPLES = "No samples so far."


class Window:
    """The stretch of time that all charts share."""

    def __init__(self) -> None:
        self.zoom = 0
        self.cursor: float | None = None

    def key(self) -> Key:
        return Key(("z",), "zoom: ten minutes, an hour, the whole run", self._next_zoom, "z zoom")

    def _next_zoom(self, _: str) -> None:
        self.zoom = (self.zoom + 1) % len(_ZOOMS)

    @property
    def name(self) -> str:
        return ("window 10 min", "window 1 h", "whole run")[self.zoom]

    def span(self, scene: Scene[Job]) -> tuple[float, float]:
        """It fills from the left and then scrolls; it goes back with the cursor."""
        length = _ZOOMS[self.zoom] or max(10.0, scene.now - scene.start)
        end = scene.now if self.cursor is None else min(scene.now, self.cursor + 0.9 * length)
        start = max(scene.start, end - length)
        return start, start + length


def _all_series(scene: Scene[Job]) -> list[Series]:
    job = scene.state
    found = list(job.history.series.values()) if job.history else []
    if not scene.filter:
        return found
    words = scene.filter.lower().split()

    def matches(series: Series) -> bool:
        task = job.tasks[series.task]
        text = f"task {series.label} {task.node} {task.job} {task.state}".lower()
        # A bare number is a task: it would otherwise match half the UUIDs and node names.
        return all(word == str(task.number) if word.isdigit() else word in text for word in words)

    return list(filter(matches, found))


def _task_name(task: Task) -> str:
    return units.ABSENT if task.number is None else str(task.number)


def _job_cell(job: str, width: int) -> str:
    """Containers named by their logs' paths differ in their folders."""
    return clip(job.rpartition("/")[0] or job, width, keep_end=True)


def _task_order(task: Task) -> tuple[str, int]:
    return task.job, task.number or 0


def _current(series: Series, now: float) -> float | None:
    return series.value(len(series) - 1) if len(series) and series.is_current(now) else None


def _sparkline(series: Series, span: tuple[float, float], width: int, top: float = 0.0) -> str:
    measure, values = measure_of(series.label), series.columns(*span, width)
    return charts.sparkline(values, max(top or charts.highest(values), measure.least_top), measure.near_zero)


class Row(NamedTuple):
    series: Series
    task: Task
    heading: str = ""


class SeriesView(TableView[Job, Row]):
    title = "Series"

    def __init__(self, window: Window, group_by: str | None) -> None:
        super().__init__()
        self._window = window
        self._group_by = group_by
        self._now = 0.0
        self._steps = 0
        """Cursor moves that the next frame carries out."""

    def keys(self) -> list[Key]:
        return [
            Key(("left", "right"), "move the cursor over the points", self._move_cursor, "← → point"),
            self._window.key(),
            Key(("b",), "group by task, label, node or job", self._next_grouping, "b group"),
            *super().keys(),
        ]

    def legend(self) -> list[tuple[str, str]]:
        marks = "blank: no sample. ▁ near zero. ▼ below zero, as when files are deleted. Each row has its own scale"
        return [*super().legend(), ("▁▂▄█", marks)]

    def _move_cursor(self, key: str) -> None:
        self._steps += 1 if key == "right" else -1

    def _next_grouping(self, _: str) -> None:
        order = (None, *GROUPINGS)
        self._group_by = order[(order.index(self._group_by) + 1) % len(order)]

    def back(self) -> bool:
        if super().back():
            return True
        cursor, self._window.cursor = self._window.cursor, None
        return cursor is not None

    def rows(self, scene: Scene[Job]) -> Sequence[Row]:
        rows = [Row(series, scene.state.tasks[series.task]) for series in _all_series(scene)]

        rows.sort(key=lambda row: (_task_order(row.task), _FIRST_LABELS.get(row.series.label, 2), row.series.label))
        if len(rows) >= scene.height and not scene.whole:
            # With too many for the screen, tasks that have ended give way to those at work.
            start = self._window.span(scene)[0]
            rows = [row for row in rows if row.series.last_seen >= start] or rows
            rows.sort(key=lambda row: row.task.state == "done")
        self._now = scene.now
        ordered = self.ordered(rows)
        several_jobs = len({row.task.job for row in rows}) > 1
        grouping = self._group_by or ("job" if several_jobs else None)
        if grouping is None:
            return ordered
        groups: dict[str, list[Row]] = {}
        for row in ordered:
            job = f" of {row.task.job}" * several_jobs
            names = {
                "task": f"task {_task_name(row.task)}{job}",
                "label": row.series.label,
                "job": f"job {row.task.job}",
                "node": f"node {row.task.node or 'unknown'}",
            }
            groups.setdefault(names[grouping], []).append(row)
        names_in_order = sorted(groups, key=natural) if grouping == "node" and not self.sorted_by else groups
        return [row for name in names_in_order for row in (groups[name][0]._replace(heading=name), *groups[name])]

    def select(self, row: Row, scene: Scene[Job]) -> None:
        series, window, steps = row.series, self._window, self._steps
        self._steps = 0
        if window.cursor is not None and window.cursor > scene.now:
            window.cursor = None
        if steps and len(series):
            index = len(series) - 1 if window.cursor is None else series.index_at(window.cursor)
            window.cursor = series.end(max(0, index + steps)) if index + steps < len(series) else None

    def identity(self, row: Row) -> Hashable:
        return row.heading or (row.series.task, row.series.label)

    def heading(self, row: Row, width: int) -> Line | None:
        return [(row.heading, BOLD)] if row.heading else None

    def empty(self, scene: Scene[Job]) -> str:
        return _NO_SAMPLES

    def columns(self, scene: Scene[Job] | None, rows: Sequence[Row]) -> Sequence[Column[Row]]:
        span = self._window.span(scene) if scene else (0.0, 1.0)
        labels = name_width([row.series.label for row in rows], "LABEL", 16)[0]
        nodes = name_width([row.task.node for row in rows], "NODE", 12)[0]
        columns: list[Column[Row]] = [
            Column("TASK", 5, lambda row, _: _task_name(row.task), right=True, sort=lambda row: row.task.number),
            Column("NODE", nodes, lambda row, _: (row.task.node, DIM), keep=1, sort=lambda row: natural(row.task.node)),
            Column("LABEL", labels, lambda row, _: row.series.label, sort=lambda row: row.series.label),
            Column(
                "HISTORY",
                24,
                lambda row, width: self._history(row, span, width),
                grow=600,
                keep=8,
                header=lambda width: scene.axis(*span, width) if scene else "",
            ),
            Column(
                "NOW",
                11,
                lambda row, _: self._now_cell(row),
                "sum(deltas)/Dt of the last sample; for mem, the rss",
                right=True,
                keep=7,
                sort=lambda row: _current(row.series, self._now),
                descending=True,
            ),
            Column(
                "PEAK",
                11,
                lambda row, _: self._show(row, row.series.peak),
                "the highest so far",
                right=True,
                keep=5,
                sort=lambda row: row.series.peak,
                descending=True,
            ),
        ]
        if self._group_by in ("label", "node") and len(jobs := {row.task.job for row in rows}) > 1:
            width = name_width(list(jobs), "JOB", 15)[0]
            columns.insert(0, Column("JOB", width, lambda row, room: _job_cell(row.task.job, room), keep=6))
        return [
            column for column in columns if column.title != "NODE" or not scene or any(row.task.node for row in rows)
        ]

    def _show(self, row: Row, value: float | None) -> str:
        return units.UNKNOWN if value is None else measure_of(row.series.label).show(value)

    def _now_cell(self, row: Row) -> Cell:
        if row.task.state != "running":
            return row.task.state, _STATE_STYLES[row.task.state] if row.task.state != "done" else DIM
        return self._show(row, _current(row.series, self._now)) if row.series.is_current(self._now) else ("stale", DIM)

    def _cursor_column(self, span: tuple[float, float], width: int) -> int | None:
        cursor = self._window.cursor
        return (
            None
            if cursor is None
            else max(0, min(width, int((cursor - span[0]) / (span[1] - span[0]) * width + 0.5)) - 1)
        )

    def _history(self, row: Row, span: tuple[float, float], width: int) -> Line:
        text, style = _sparkline(row.series, span, width), measure_of(row.series.label).style
        at = self._cursor_column(span, width)
        if at is None:
            return [(text, style)]
        return [(text[:at], style), ("│" if text[at] == " " else text[at], BOLD), (text[at + 1 :], style)]

    def caption(self, row: Row, scene: Scene[Job]) -> list[Line]:
        series, cursor = row.series, self._window.cursor
        name = f"task {_task_name(row.task)}  " * (row.task.number is not None) + series.label
        index = len(series) - 1 if cursor is None else series.index_at(cursor)
        if row.heading:
            return [[]]
        if not 0 <= index < len(series) or (cursor is not None and series.span(index)[0] > cursor):
            return [[(name, BOLD), ("  no point " + (f"at {scene.clock(cursor)}" if cursor else "yet"), DIM)]]
        measure, (dt, figures) = measure_of(series.label), series.details(index)
        counted = ("pgmajfault",)
        parts = " / ".join(
            f"{(units.count if field in counted else measure.show_delta)(value)} {field}" for field, value in figures
        )
        rate = (
            ""
            if series.is_gauge and figures
            else f" in {dt:.1f} s" * bool(dt) + f" = {measure.show(series.value(index))}"
        )
        start, end = series.span(index)
        merged = end - start > 1.9 * dt + 1.5 and dt > 0
        when = f"highest from {scene.clock(start)} to {scene.clock(end)}" if merged else scene.clock(end)
        return [[(name, BOLD), (f"  {parts}{rate}", PLAIN), (f"  {when}", DIM)]]

    def details(self, row: Row, scene: Scene[Job]) -> list[Line]:
        series, task, measure = row.series, row.task, measure_of(row.series.label)
        span, margin = self._window.span(scene), 14
        width = max(1, scene.width - margin)
        about = [f"job {task.job}", *[f"on {task.node}"] * bool(task.node), *[task.state] * (not task.is_container)]
        about += [f"retried {units.plural(task.retries, 'time')}"] * bool(task.retries) + [
            f"peak {self._show(row, series.peak)}"
        ]
        top = wrap("  ".join(about), scene.width, DIM, most=2)
        chart = charts.tall_chart(
            series.columns(*span, width), max(1, scene.height - 3 - len(top)), measure.show, margin, measure.style
        )
        at = self._cursor_column(span, width)
        pointer: Line = [] if at is None else [(" " * (margin + at) + "▲", BOLD)]
        axis: Line = [(" " * margin + scene.axis(*span, width), DIM)]
        return [*self.caption(row._replace(heading=""), scene), *top, *chart, pointer, axis]


class GridView(View[Job]):
    """One label at a time, on one scale, for every task."""

    title = "Grid"

    def __init__(self, window: Window) -> None:
        self._window = window
        self._pager = Pager()
        self._label = 0

    def keys(self) -> list[Key]:
        return [
            Key(("b",), "show the next label", self._next_label, "b label"),
            self._window.key(),
            Key(MOVES, "scroll", self._pager.move),
        ]

    def legend(self) -> list[tuple[str, str]]:
        return [("12 ▁▂▄█", "a task and its history; all tasks share one scale"), ("!", "failed or retried")]

    def _next_label(self, _: str) -> None:
        self._label += 1

    def render(self, scene: Scene[Job]) -> list[Line]:
        tasks, span, found = scene.state.tasks, self._window.span(scene), _all_series(scene)
        labels = sorted({series.label for series in found}, key=lambda label: (_FIRST_LABELS.get(label, 2), label))
        if not labels:
            return notice(f"Nothing matches '{scene.filter}'." if scene.filter else _NO_SAMPLES, scene.width)
        label = labels[self._label % len(labels)]
        shown = [series for series in found if series.label == label and series.last_seen >= span[0]]
        shown.sort(key=lambda series: _task_order(tasks[series.task]))
        measure = measure_of(label)
        top = max(measure.least_top, max((series.peak or 0.0 for series in shown), default=0.0))
        digits = max((len(_task_name(tasks[series.task])) for series in shown), default=1)
        across = max(1, -(-len(shown) // max(1, scene.height - 1)), scene.width // 40)
        length = max(1, min(40, (scene.width + 1) // across - digits - 2))
        cells: list[Line] = []
        for series in shown:
            task = tasks[series.task]
            troubled = task.state == "failed" or task.retries > 0
            name = pad(_task_name(task), digits, right=True) + ("!" if troubled else " ")
            style = BAD if task.state == "failed" else WARN if troubled else DIM if task.state == "done" else PLAIN
            cells.append([(name, style), (_sparkline(series, span, length, top), measure.style)])
        title: Line = [
            (f" {label} ", INVERSE),
            (f"  {units.plural(len(shown), 'task')} in the window, █ is {measure.show(top)}", PLAIN),
        ]
        return [title, *self._pager.show(flow(cells, scene.width, " "), max(1, scene.height - 1))]


class CrunchLayout(Layout[Job]):
    def __init__(self, group_by: str | None) -> None:
        self._window = Window()
        totals = PageView[Job]("Totals", lambda scene: summary.report(scene.state))
        super().__init__(SeriesView(self._window, group_by), GridView(self._window), totals)

    def banner(self, scene: Scene[Job]) -> list[Line]:
        tasks = scene.state.tasks
        jobs = {task.job for task in tasks}
        states = Counter(task.state for task in tasks if not task.is_container)
        line: Line = [(next(iter(jobs)) if len(jobs) == 1 else units.plural(len(jobs), "job"), BOLD)]
        line += [(f"  {states[state]:,} {state}", style) for state, style in _STATE_STYLES.items() if states[state]]
        return [spread(line, [(self._window.name, DIM)], scene.width)]
