"""The counts above the grid, and the Tasks and Timeline views."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import Any

from bftop.panels import charts, units
from bftop.panels.table import Column, TableView, name_width
from bftop.panels.text import ACCENT, ACTIVE, BAD, BOLD, DIM, GOOD, PLAIN, WARN, Cell, Line, facts, natural
from bftop.panels.view import Layout, PageView, Scene, View
from bftop.workqueue import summary
from bftop.workqueue.grid import GridView, short_name, shown_workers, state_of, worker_details
from bftop.workqueue.model import Cluster
from bftop.workqueue.parts import Levels, Task, Worker
from bftop.workqueue.run import Run

_STATE_STYLES = {
    "running": ACTIVE,
    "fetching": BAD,
    "succeeded": GOOD,
    "failed": BAD,
    "waiting": WARN,
    "lost": BAD,
    "busy": ACTIVE,
}
_FIGURES: tuple[tuple[str, str, str], ...] = (
    ("workers", "workers", ACCENT),
    ("cores_used", "cores", ACTIVE),
    ("waiting", "waiting", WARN),
    ("running", "running", ACTIVE),
    ("done", "done", GOOD),
    ("failed", "failed", BAD),
    ("moved", "moved", ACCENT),
)


def _figure(levels: Levels, field: str) -> str:
    if field == "cores_used":
        return f"{units.count(levels.cores_used)}/{units.count(levels.cores)}"
    return (units.volume if field == "moved" else units.count)(getattr(levels, field))


def _history(scene: Scene[Run], width: int) -> list[Levels]:
    run = scene.state
    return run.trend.columns(run.levels(), max(run.now, 0 if run.ended else scene.now), width) if run.trend else []


def _counts(scene: Scene[Run], wanted: Sequence[tuple[str, str, str]] = _FIGURES) -> list[Line]:
    """Each figure, over its history since the run began."""
    levels = scene.state.levels()
    figures = [(_figure(levels, field), name) for field, name, _ in wanted]
    room = scene.width + 1 - sum(len(value) + len(name) + 2 for value, name in figures)
    if room < 0 and wanted is _FIGURES:
        return _counts(scene, _FIGURES[:3]) + _counts(scene, _FIGURES[3:])
    spare = max(0, room) // len(figures)
    top: Line = []
    bottom: Line = []
    for (value, name), (field, _, style) in zip(figures, wanted, strict=True):
        width, gap = len(value) + len(name) + 1 + spare, " " * bool(top)
        top += [(gap + value, f"bold {style}" if field == "failed" and levels.failed else BOLD)]
        top += [(f" {name}" + " " * spare, PLAIN)]
        history = [getattr(each, field) for each in _history(scene, width - (spare > 1))]
        bottom.append((gap + charts.sparkline(history).ljust(width), style))
    return [top, bottom]


def _charts(scene: Scene[Run]) -> list[Line]:
    margin, height = 20, max(1, (scene.height - 1) // len(_FIGURES))
    width = max(1, scene.width - margin)
    history, lines = _history(scene, width), []
    for field, name, style in _FIGURES:
        show: Callable[[float], str] = units.volume if field == "moved" else units.count
        values = [getattr(each, field) for each in history]
        chart = charts.tall_chart(
            values,
            height,
            show if any(each is not None for each in values) else lambda _: units.UNKNOWN,
            margin - 8,
            style,
        )
        lines += [[(f"{name * (row == 0):<8}", BOLD), *line] for row, line in enumerate(chart)]
    run = scene.state
    return [
        *lines,
        [(" " * margin + scene.axis(run.start or 0.0, max(run.now, 0 if run.ended else scene.now), width), DIM)],
    ]


class TasksView(TableView[Run, Task]):
    title = "Tasks"

    def __init__(self) -> None:
        super().__init__()
        self._now = 0.0

    def rows(self, scene: Scene[Run]) -> Sequence[Task]:
        run, self._now = scene.state, scene.now
        slowest = sorted(run.slowest, reverse=True)
        least = slowest[-1][0] if slowest else 0.0
        running = [
            task
            for worker in run.workers.values()
            for task in worker.tasks.values()
            if (self._ran(task) or 0.0) > least
        ]
        slow = sorted(
            [*running, *(run.tasks[number] for _, number in slowest)], key=lambda task: -(self._ran(task) or 0.0)
        )
        rows = list(
            dict.fromkeys([*sorted(run.troubled.values(), key=lambda task: task.state != "failed"), *slow[:50]])
        )
        if scene.filter:
            rows = [
                task
                for task in rows
                if scene.matches(
                    f"#{task.id} {task.state} {self._note(task)} {task.command or task.name} {self._place(task)}"
                )
            ]
        return self.ordered(rows)

    def _ran(self, task: Task) -> float | None:
        return (
            round(self._now - task.started, 2) if task.state == "running" and task.started is not None else task.run_s
        )

    def _place(self, task: Task) -> str:
        return short_name(task.worker) if task.worker else units.ABSENT

    def _note(self, task: Task) -> str:
        if task.state == "failed":
            return task.trouble
        return (
            "retried"
            if task.attempts > 1
            else "to be retried"
            if task.state == "waiting"
            else ""
            if task.state == "cancelled"
            else "among the slowest"
        )

    def identity(self, row: Task) -> Hashable:
        return row.id

    def empty(self, scene: Scene[Run]) -> str:
        return "No slow, failed or retried task so far."

    def columns(self, scene: Scene[Run] | None, rows: Sequence[Task]) -> Sequence[Column[Task]]:
        return [
            Column("TASK", 7, lambda task, _: str(task.id), right=True, sort=lambda task: task.id),
            Column(
                "STATE",
                9,
                lambda task, _: (task.state, _STATE_STYLES.get(task.state, DIM)),
                sort=lambda task: task.state,
            ),
            Column(
                "WHY LISTED",
                17,
                lambda task, _: self._note(task),
                "failed and retried tasks come first, then the 50 slowest",
                grow=24,
            ),
            Column(
                "RAN",
                7,
                lambda task, _: units.duration(ran) if (ran := self._ran(task)) is not None else units.ABSENT,
                "the last attempt's run time",
                right=True,
                sort=self._ran,
                descending=True,
            ),
            Column(
                "TRIES",
                6,
                lambda task, _: str(task.attempts),
                right=True,
                keep=2,
                sort=lambda task: task.attempts,
                descending=True,
            ),
            Column(
                "WORKER",
                10,
                lambda task, _: self._place(task),
                keep=3,
                grow=21,
                sort=lambda task: natural(self._place(task)),
            ),
            Column(
                "COMMAND",
                14,
                lambda task, _: task.command or task.name,
                "only a debug log has commands",
                keep=4,
                grow=300,
                sort=lambda task: task.name,
            ),
        ]

    def details(self, row: Task, scene: Scene[Run]) -> list[Line]:
        pairs = [
            ("state", f"{row.state} {row.trouble}"),
            ("command", row.command or "not in this log"),
            ("worker", f"{row.worker.host} {row.worker.address}".strip() if row.worker else units.ABSENT),
            ("cores", units.number(row.cores)),
            ("attempts", str(row.attempts)),
            ("started", units.ABSENT if row.started is None else scene.clock(row.started)),
            ("ran", units.duration(self._ran(row))),
            ("exit code", units.ABSENT if row.exit_code is None else str(row.exit_code)),
        ]
        return [[(f"task {row.id}", BOLD)], *facts(pairs, scene.width)]


class TimelineView(TableView[Run, Worker]):
    title = "Timeline"

    def __init__(self) -> None:
        super().__init__()
        self._span = (0.0, 1.0)

    def rows(self, scene: Scene[Run]) -> Sequence[Worker]:
        run = scene.state
        self._span = (run.start or 0.0, max((run.start or 0.0) + 0.01, run.now, 0 if run.ended else scene.now))
        return self.ordered(shown_workers(scene) if scene.filter else run.everyone)

    def identity(self, row: Worker) -> Hashable:
        return row.address, row.joined

    def empty(self, scene: Scene[Run]) -> str:
        return "No worker has joined yet."

    def details(self, row: Worker, scene: Scene[Run]) -> list[Line]:
        return worker_details(row, scene)

    def _share(self, worker: Worker, start: float, end: float) -> float | None:
        start, end = max(start, worker.joined), min(end, end if worker.left is None else worker.left)
        used = worker.occupancy.until(end) - worker.occupancy.until(start)
        return min(1.0, used / (end - start) / worker.cores) if end > start and worker.cores else None

    def _occupancy(self, worker: Worker, width: int) -> Cell:
        start, end = self._span
        edges = [start + (end - start) * column / width for column in range(width + 1)]
        text = charts.sparkline([self._share(worker, *pair) for pair in pairwise(edges)], 1.0, 0.005).rstrip()
        return [(text[: width - worker.is_lost], ACTIVE), ("×" * worker.is_lost, BAD)]

    def columns(self, scene: Scene[Run] | None, rows: Sequence[Worker]) -> Sequence[Column[Worker]]:
        least, wanted = name_width([short_name(worker) for worker in rows[:500]], "WORKER", 15)
        return [
            Column(
                "WORKER",
                least,
                lambda worker, _: short_name(worker),
                grow=wanted,
                sort=lambda worker: natural(worker.name),
            ),
            Column(
                "OCCUPANCY",
                20,
                self._occupancy,
                "the share of its cores that ran tasks; blank while it was away, × where it was lost",
                grow=600,
                header=lambda width: scene.axis(*self._span, width) if scene else "",
            ),
            Column(
                "USED",
                5,
                lambda worker, _: units.percent(self._share(worker, *self._span)),
                right=True,
                keep=5,
                sort=lambda worker: self._share(worker, *self._span),
            ),
            Column(
                "DONE",
                5,
                lambda worker, _: units.count(worker.succeeded),
                right=True,
                keep=3,
                sort=lambda worker: worker.succeeded,
                descending=True,
            ),
            Column(
                "FAILED",
                7,
                lambda worker, _: (units.count(worker.failed), BAD if worker.failed else DIM),
                right=True,
                keep=4,
                sort=lambda worker: worker.failed,
                descending=True,
            ),
            Column(
                "STATE",
                6,
                lambda worker, _: (state_of(worker), _STATE_STYLES.get(state_of(worker), DIM)),
                keep=2,
                sort=state_of,
            ),
        ]


class QueueLayout(Layout[Cluster]):
    def __init__(self) -> None:
        self._charts = PageView[Run]("Charts", _charts)
        self._totals = PageView[Run]("Totals", lambda scene: summary.report(scene.state, scene.zone, scene.shift))
        super().__init__(GridView(), TasksView(), TimelineView(), self._charts, self._totals)

    def views(self, state: Cluster) -> list[View[Any]]:
        return [self._charts, self._totals] if state.current and state.current.counters is not None else self.all_views

    def focus(self, scene: Scene[Cluster], view: View[Any]) -> Scene[Run]:
        return scene.about(scene.state.current or Run("", keeps_history=False))

    def banner(self, scene: Scene[Cluster]) -> list[Line]:
        runs, current = scene.state.runs, scene.state.current
        which: list[Line] = [[(f"run {runs.index(current) + 1}", DIM)]] if len(runs) > 1 and current in runs else []
        return which + _counts(scene.about(current)) if current else []
