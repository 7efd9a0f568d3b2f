"""Folds crunchstat lines into tasks, totals and history."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bftop.crunchstat import reader
from bftop.crunchstat.columns import Columns, read_columns
from bftop.crunchstat.history import MOST_DRAWN, History
from bftop.crunchstat.reader import Ended, Event, Sample, Started
from bftop.crunchstat.totals import LabelTotals
from bftop.panels.text import decode
from bftop.replay.kind import Fold, Settings

MOST_TASKS = 100_000
MOST_LABELS = 1000
MOST_SERIES = 500_000

_CHUNK, _SMALL_CHUNK = 512, 128


class Origin(NamedTuple):
    """What a file's lines belong to, if they do not say so themselves."""

    job: str
    is_host: bool = False


@dataclass(slots=True)
class Task:
    job: str
    number: int | None
    node: str = ""
    state: str = "running"
    retries: int = 0
    reported_s: float | None = None
    """How long it ran, by the controller."""
    first: float = math.inf
    last: float = -math.inf
    is_container: bool = False

    @property
    def elapsed(self) -> float | None:
        """As crunchstat-summary counts it."""
        if self.is_container and self.last > self.first:
            return math.floor(self.last) - math.floor(self.first) or None
        return self.reported_s


class Job(Fold):
    def __init__(self, origins: Sequence[Origin], settings: Settings) -> None:
        super().__init__()
        self.tasks: list[Task] = []
        self.labels: dict[str, LabelTotals] = {}
        self.history = None if settings.totals_only else History()
        self.samples = 0
        self.first, self.last = math.inf, -math.inf
        self._origins = origins
        self._job_uuid = settings.job_uuid
        self._clocks = [reader.IntervalClock() for _ in origins]
        self._is_timed = [False] * len(origins)
        self._task_ids: dict[tuple[bytes | str, bytes], int] = {}
        self._series = 0
        self._over_limit = self._old_bodies = False

    def notes(self) -> list[str]:
        notes = {
            f"only {MOST_TASKS:,} tasks, {MOST_LABELS:,} labels and {MOST_SERIES:,} series are read": self._over_limit,
            "figures in the form used before October 2014 are not read": self._old_bodies,
            f"only the latest {MOST_DRAWN:,} series are drawn": self.history and self.history.dropped,
        }
        return [note for note, applies in notes.items() if applies]

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        if now is None and self.history is None:
            for at in range(0, len(records), _CHUNK):
                self._feed_chunk(track, records[at : at + _CHUNK])
        else:
            for line in records:
                self._take(track, reader.read_line(line), now)

    def _feed_chunk(self, track: int, lines: list[bytes]) -> None:
        near_limit = len(self.tasks) + _CHUNK > MOST_TASKS or self._series + _CHUNK > MOST_SERIES
        found = None if near_limit else read_columns(lines)
        if found and len(self.labels) + len(found[0]) <= MOST_LABELS:
            self._take(track, found[1], None)
            for columns in found[0]:
                self._add_columns(track, columns)
        elif len(lines) > _SMALL_CHUNK:
            for at in range(0, len(lines), _SMALL_CHUNK):
                self._feed_chunk(track, lines[at : at + _SMALL_CHUNK])
        else:
            self._take(track, [event for line in lines for event in reader.read_line(line)], None)

    def _task_id(self, track: int, job: bytes | None, number: bytes) -> int | None:
        key = (job or self._origins[track].job, number)
        known = self._task_ids.get(key)
        if known is None and len(self.tasks) < MOST_TASKS:
            known = self._task_ids[key] = len(self.tasks)
            name = self._job_uuid or (job.decode() if job else self._origins[track].job)
            self.tasks.append(Task(name, int(number) if number else None, is_container=job is None))
        return known

    def _label(self, track: int, label: str) -> str:
        """The node's figures include the container's, so they must never be added to them."""
        return "host:" + label if self._origins[track].is_host else label

    def _take(self, track: int, events: list[Event], now: float | None) -> None:
        for stamp, job, number, content in events:
            if isinstance(content, str):
                self.skipped += 1
                self._old_bodies |= content == "old"
            elif (task_id := self._task_id(track, job, number)) is None:
                self._pass_over()
            elif isinstance(content, Sample):
                self._add_sample(track, task_id, stamp, content, now)
            else:
                self._note_attempt(self.tasks[task_id], content)

    def _pass_over(self) -> None:
        self.skipped += 1
        self._over_limit = True

    def _note_attempt(self, task: Task, news: Started | Ended) -> None:
        if isinstance(news, Started):
            task.node, task.state = reader.masked(decode(news.node)), "running"
        elif news.outcome == b"temporary":
            task.state, task.retries = "retrying", task.retries + 1
        else:
            task.state, task.reported_s = "done" if news.outcome == b"success" else "failed", news.seconds

    def _add_sample(self, track: int, task_id: int, stamp: bytes | None, sample: Sample, now: float | None) -> None:
        label = self._label(track, sample.shape.label)
        totals = self.labels.get(label)
        if totals is None or task_id not in totals.peaks:
            if self._series >= MOST_SERIES or (totals is None and len(self.labels) >= MOST_LABELS):
                self._pass_over()
                return
            totals = self.labels.setdefault(label, LabelTotals())
            self._series += 1
        totals.add(task_id, sample)
        self.samples += 1
        if stamp:
            if (time := reader.seconds_of(stamp)) is not None:
                self._note_times(track, task_id, time, time)
        elif not self._is_timed[track]:
            time = self._clocks[track].add(sample)
            self._stretch(track, task_id, time, time)
        if self.history and now is not None:
            self.history.add(task_id, label, sample, now)

    def _note_times(self, track: int, task_id: int, earliest: float, latest: float) -> None:
        if not self._is_timed[track]:
            # Times made up for earlier lines that had none do not mix with real ones.
            self._is_timed[track] = True
            if self.first == 0:
                self.first, self.last = math.inf, -math.inf
            if (task := self.tasks[task_id]).first == 0:
                task.first, task.last = math.inf, -math.inf
        self._stretch(track, task_id, earliest, latest)

    def _stretch(self, track: int, task_id: int, earliest: float, latest: float) -> None:
        self.first, self.last = min(self.first, earliest), max(self.last, latest)
        task = self.tasks[task_id]
        if task.is_container and not self._origins[track].is_host:
            task.first, task.last = min(task.first, earliest), max(task.last, latest)

    def _add_columns(self, track: int, columns: Columns) -> None:
        count = len(columns.values[0])
        if columns.owners is None:
            tasks = [self._task_id(track, None, b"") or 0] * count
        else:
            try:
                tasks = list(map(self._task_ids.__getitem__, columns.owners))
            except KeyError:
                tasks = [self._task_id(track, *owner) or 0 for owner in columns.owners]
        totals = self.labels.setdefault(self._label(track, columns.shape.label), LabelTotals())
        self._series -= len(totals.peaks)
        totals.add_columns(tasks, columns)
        self._series += len(totals.peaks)
        self.samples += count
        self._note_times(track, tasks[0], columns.earliest, columns.latest)
