"""Feeds the screen from a running monitor, with pause and rewind."""

from __future__ import annotations

import threading
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from bftop.bifrost.model import Fleet
from bftop.bifrost.monitor import Monitor
from bftop.bifrost.rewind import Rewind, restore
from bftop.bifrost.sample import Update
from bftop.panels import units
from bftop.panels.dashboard import Feed, Prompt
from bftop.panels.text import ALARM, BOLD, DIM, GOOD, PLAIN, WARN, Line, spread
from bftop.panels.view import Key, Scene
from bftop.replay.moments import Moment

_JUMP_S = 30.0


class LiveFeed(Feed):
    def __init__(self, monitor: Monitor, title: str) -> None:
        self._monitor = monitor
        self._title = title
        self._rewind = Rewind()
        self._paused_at: float | None = None
        self._past: Fleet | None = None
        self._failure: Exception | None = None
        self._wake: Callable[[], None] = lambda: None
        self._thread = threading.Thread(target=self._sample, name="sampler", daemon=True)

    def start(self) -> None:
        """Sampling and recording have a thread of their own, so a stalled terminal cannot hold them up."""
        self._thread.start()

    def begin(self, wake: Callable[[], None]) -> None:
        self._wake = wake

    def close(self) -> None:
        self._monitor.source.stop()
        self._thread.join(5)

    def take(self, update: Update) -> None:
        monitor = self._monitor
        monitor.record(update)
        with monitor.lock:
            self._rewind.add(monitor.fleet, update)
            monitor.fleet.update(update)
        self._wake()

    def _sample(self) -> None:
        try:
            for update in self._monitor.updates:
                self.take(update)
        except Exception as error:
            self._failure = error
            self._wake()

    def work(self) -> float | None:
        if self._failure:
            raise self._failure
        if self._paused_at is not None and self._past is None:
            with self._monitor.lock:
                frozen = self._rewind.copy_until(self._paused_at)
            self._past = restore(*frozen)
            self._paused_at = self._past.time
        return None

    def draw(self, painter: Callable[[Scene[Any]], list[Line]]) -> list[Line]:
        with self._monitor.lock:
            fleet = self._past or self._monitor.fleet
            return painter(Scene(fleet, fleet.time))

    def header(self, scene: Scene[Any]) -> list[Line]:
        monitor = self._monitor
        left: Line = [
            ("bftop ", BOLD),
            (self._title, PLAIN),
            (f"  {scene.clock(scene.now) if scene.now else ''}", PLAIN),
        ]
        status: Line = [("live", GOOD), (f" every {units.duration(monitor.source.interval)}", DIM)]
        if self._past:
            status = [(f"‖ paused, {units.duration(round(monitor.fleet.time - scene.now))} ago", WARN)]
        if monitor.recorder and not monitor.recording_problem:
            status.insert(0, ("● recording  ", DIM))
        problem: list[Line] = [[(f"! {monitor.recording_problem}", ALARM)]] if monitor.recording_problem else []
        return [spread(left, status, scene.width), *problem]

    def keys(self) -> list[Key]:
        paused = self._paused_at is not None
        return [
            Key(
                ("space",),
                "pause, or return to live; sampling goes on",
                self._toggle,
                "space live" if paused else "space pause",
            ),
            Key(
                ("[", "]"),
                "step back or forward one sample, within the last ten minutes",
                self._step,
                "[ ] step" * paused,
            ),
            Key(("<", ">", "left", "right"), f"jump back or forward {units.duration(_JUMP_S)}", self._jump),
            Key(("g",), "go to a time", self._ask_time),
        ]

    def _times(self) -> list[float]:
        with self._monitor.lock:
            return self._rewind.times

    def _go(self, time: float | None) -> None:
        self._paused_at, self._past = time if self._times() else None, None

    @property
    def _position(self) -> float:
        return self._monitor.fleet.time if self._paused_at is None else self._paused_at

    def _toggle(self, _: str) -> None:
        self._go(self._position if self._paused_at is None else None)

    def _step(self, key: str) -> None:
        if times := self._times():
            index = (
                bisect_right(times, self._position) - 1 + len(self._monitor.source.hosts) * (1 if key == "]" else -1)
            )
            self._go(times[max(0, min(index, len(times) - 1))])

    def _jump(self, key: str) -> None:
        if key in ("<", "left"):
            self._go(self._position - _JUMP_S)
        elif self._paused_at is not None:
            self._go(self._position + _JUMP_S)

    def _ask_time(self, _: str) -> None:
        self.prompt = Prompt("go to (14:02:11, -90, 50%)", self._go_to)

    def _go_to(self, text: str) -> str | None:
        try:
            moment = Moment.parse(text, prefer_time_of_day=True)
        except ValueError as error:
            return str(error)
        if times := self._times():
            self._go(moment.resolve(times[0], times[-1], "local"))
        return None
