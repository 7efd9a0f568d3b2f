"""Tasks, workers and files, and the bounded histories kept of them."""

from __future__ import annotations

import os
import re
from array import array
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from bftop.panels.text import decode

OUTCOMES = ("succeeded", "failed", "cancelled")
POPULAR_FILES = 26

_MOST_POINTS = 256
_MOST_FILES = 200_000
_CACHE_NAME = re.compile(rb"(?:file|piece)-(?:\d+-)?[0-9a-f]{32}-(.+)")
_NOT_THE_PROGRAM = re.compile(r"[A-Za-z_]\w*=\S*|env|time|exec|nice|\(")


def executable_of(command: str) -> str:
    words = (word for word in command.split(None, 12) if not _NOT_THE_PROGRAM.fullmatch(word))
    return os.path.basename(next(words, "").strip("'\"();"))[:64]


@dataclass(slots=True, eq=False)
class Task:
    id: int
    state: str = "new"
    """`new`, `waiting`, `running`, `fetching`, or one of `OUTCOMES`."""
    command: str = ""
    category: str = ""
    worker: Worker | None = None
    cores: float = 1.0
    takes_all: bool = False
    started: float | None = None
    heard: float | None = None
    """When the manager heard that it had finished."""
    reported_s: float | None = None
    """Its run time by the worker."""
    exit_code: int | None = None
    problem: str = ""
    attempts: int = 0

    @property
    def name(self) -> str:
        """Transactions logs have no command lines, so the category stands in."""
        return executable_of(self.command) or (self.category if self.category != "default" else "") or "task"

    @property
    def run_s(self) -> float | None:
        if self.reported_s is not None or self.started is None or self.heard is None:
            return self.reported_s
        return self.heard - self.started

    @property
    def trouble(self) -> str:
        return self.problem or (f"exit {self.exit_code}" if self.exit_code else "")


class Occupancy:
    """Core-seconds used so far, at times. Dropping points blurs the curve but keeps its area."""

    __slots__ = ("busy", "times", "used")

    def __init__(self, now: float) -> None:
        self.times, self.used, self.busy = array("d", [now]), array("d", [0.0]), 0.0

    def change(self, now: float, cores: float) -> None:
        if now > self.times[-1]:
            self.used.append(self.until(now))
            self.times.append(now)
            if len(self.times) > _MOST_POINTS:
                self.times, self.used = self.times[::2], self.used[::2]
        self.busy += cores

    def until(self, time: float) -> float:
        times, used = self.times, self.used
        at = bisect_right(times, time)
        if at == len(times):
            return used[-1] + self.busy * (time - times[-1])
        return (
            used[at - 1] + (used[at] - used[at - 1]) * (time - times[at - 1]) / (times[at] - times[at - 1])
            if at
            else 0.0
        )


@dataclass(slots=True, eq=False)
class Worker:
    address: str
    host: str
    joined: float
    occupancy: Occupancy
    resources: dict[str, float] = field(default_factory=dict)
    cores: float = 1.0
    """One, until it reports or is seen to run more."""
    busy: float = 0.0
    tasks: dict[int, Task] = field(default_factory=dict)
    files: dict[bytes, int | None] = field(default_factory=dict)
    """Sizes by cache name."""
    succeeded: int = 0
    failed: int = 0
    left: float | None = None
    why: str = ""
    is_lost: bool = False
    lost_tasks: tuple[int, ...] = ()
    lost_core_s: float = 0.0
    transfer_s: float = 0.0
    """Spent sending the next task's inputs."""

    @property
    def name(self) -> str:
        return self.host or self.address

    @property
    def machine(self) -> str:
        return self.host or self.address.rpartition(":")[0] or self.address


class Files:
    """How often each file is mentioned. The leaders are kept up to date at a cost that does not grow."""

    def __init__(self) -> None:
        self.mentions: dict[bytes, int] = {}
        self._names: dict[bytes, bytes] = {}
        self._leaders: dict[bytes, None] = {}
        self._floor = 0

    def mention(self, key: bytes, name: bytes | None = None) -> None:
        count = self.mentions[key] = self.mentions.get(key, 0) + 1
        if name:
            self._names[key] = name
        if count > self._floor and key not in self._leaders:
            self._leaders[key] = None
            if len(self._leaders) > POPULAR_FILES:
                weakest = min(reversed(self._leaders), key=self.mentions.__getitem__)
                self._floor = self.mentions[weakest]
                del self._leaders[weakest]
        if len(self.mentions) > _MOST_FILES:
            kept = [*self._leaders, *sorted(self.mentions, key=self.mentions.__getitem__)[_MOST_FILES // 2 :]]
            self.mentions = {key: self.mentions[key] for key in kept}
            self._names = {key: self._names[key] for key in kept if key in self._names}

    def popular(self) -> list[bytes]:
        return sorted(self._leaders, key=lambda key: -self.mentions[key])

    def name(self, key: bytes) -> str:
        if key in self._names:
            return decode(unquote_to_bytes(self._names[key]))
        match = _CACHE_NAME.fullmatch(key)
        return decode(match[1] if match else key)


class Levels(NamedTuple):
    """None where the log does not say."""

    workers: float | None
    cores_used: float | None
    cores: float | None
    waiting: float | None
    running: float | None
    done: float | None
    failed: float | None
    moved: float | None


class Trend:
    """The levels at even steps over the run. The step doubles as the run grows."""

    def __init__(self, start: float) -> None:
        self.start = self.due = start
        self.step = 0.01
        self.points: list[Levels] = []

    def record(self, levels: Levels, until: float) -> None:
        """`levels` have held since the last call."""
        while (until - self.start) / self.step > 2 * _MOST_POINTS:
            self.points, self.step = self.points[::2], self.step * 2
        self.points += [levels] * (int((until - self.start) / self.step) + 1 - len(self.points))
        self.due = self.start + len(self.points) * self.step

    def columns(self, current: Levels, now: float, width: int) -> list[Levels]:
        places = (int((now - self.start) * (column + 1) / width / self.step) for column in range(width))
        return [self.points[place] if 0 <= place < len(self.points) else current for place in places]
