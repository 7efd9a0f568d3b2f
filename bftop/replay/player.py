"""Plays a reel at the log's own pace, with pause, step, speed and seek."""

from __future__ import annotations

import math
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

from bftop.panels import units
from bftop.panels.dashboard import Feed, Prompt
from bftop.panels.text import ACCENT, BOLD, DIM, GOOD, PLAIN, WARN, Line, clip, line_width, wrap
from bftop.panels.view import Key, Scene
from bftop.replay.log import Log
from bftop.replay.moments import Moment

FITTED_S = 120.0
"""How long a trace of months takes to play, unless a speed is given."""

_SLICE_S = 0.03
_FRAME_S = 0.1
_SILENCE_S = 15.0
_JUMP = 0.05
_FASTEST = 1e8


def _round_speed(speed: float) -> float:
    """The nearest of 1, 2, 5, 10, 20 and so on."""
    decade = 10.0 ** math.floor(math.log10(speed))
    return min((decade * step for step in (1, 2, 5, 10)), key=lambda each: abs(math.log(each / speed)))


class Player(Feed):
    def __init__(
        self, log: Log, speed: float | None, begin_at: Moment | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.log = log
        self.reel = log.reel()
        self.speed = 1.0 if speed is None else speed
        self.paused = False
        self.position: float | None = None
        self._clock = clock
        self._chosen_speed = speed is not None
        self._wanted = begin_at
        self._seeking = False
        self._anchor = (0.0, 0.0)
        """A position and the clock's reading at it. Later positions are reckoned from here, so they cannot drift."""
        self._may_pin = speed is None and begin_at is None
        self._pinned = self._may_pin and log.follow
        """Staying at the edge of a growing log."""
        self._snap_to_event = False

    def begin(self, wake: Callable[[], None]) -> None:
        self.log.watch(wake)

    @property
    def at_end(self) -> bool:
        return self.reel.scanned and not self.busy and (self.position or 0.0) >= (self.reel.end or 0.0)

    @property
    def busy(self) -> bool:
        """Not yet showing the moment that was asked for."""
        return self.position is None or self._wanted is not None or self._seeking

    def work(self) -> float | None:
        reel = self.reel
        reel.scan(time.monotonic() + _SLICE_S)
        if reel.start is None or reel.end is None:
            return None if reel.scanned else 0.0
        if self.position is None:
            if self.log.kind.fits_speed and not self._chosen_speed:
                self.speed = _round_speed(max(1.0, (reel.end - reel.start) / FITTED_S))
            self.seek(reel.start)
        if self._wanted and (reel.scanned or not self._wanted.needs_end):
            target = self._wanted.resolve(reel.start, reel.end, reel.zone)
            if reel.scanned or target <= reel.end:
                self.seek(target)
                self._wanted = None
        if self._may_pin and self.log.is_live:
            self._pinned = True
        assert self.position is not None
        if not (self.paused or self._seeking or self._wanted):
            racing = self._pinned or self.speed <= 0
            position = math.inf if racing else self._anchor[0] + (self._clock() - self._anchor[1]) * self.speed
            self.position = max(reel.start, min(position, reel.end))
            if position > reel.end and reel.scanned:
                self._pinned |= not reel.complete
                self._anchor = (self.position, self._clock())
        arrived = reel.move(self.position, time.monotonic() + 2 * _SLICE_S)
        if arrived and self._seeking:
            if self._snap_to_event:
                self.position = max(reel.start, reel.event_times()[0])
            self._seeking = self._snap_to_event = False
            self._anchor = (self.position, self._clock())
        if not (arrived and reel.scanned):
            return 0.0
        if self.paused or self.position >= reel.end:
            return None
        if self.speed <= 0 or self._pinned:
            return 0.0
        upcoming = reel.event_times()[1]
        ahead = 1.0 if upcoming is None else min(1.0, upcoming - self.position)
        return max(_FRAME_S, min(0.5, ahead / self.speed))

    def seek(self, target: float) -> None:
        if self.reel.start is not None and self.reel.end is not None:
            self.position = max(self.reel.start, min(target, self.reel.end))
            self._seeking = True

    def show_moment(self, target: float) -> None:
        """Go there however long it takes, as if playing."""
        self.position, self.paused, self._seeking = target, False, False
        self.reel.move(target, math.inf)

    def go(self, moment: Moment) -> None:
        self._wanted, self._pinned, self._may_pin = moment, False, False

    def draw(self, painter: Callable[[Scene[Any]], list[Line]]) -> list[Line]:
        reel = self.reel
        now = -math.inf if self.position is None else self.position
        if self._seeking and reel.tail() is not None:
            now = min(now, reel.event_times()[0])
        start = reel.start or 0.0
        return painter(Scene(reel.state, max(start, now), start=start, zone=reel.zone, shift=reel.shift))

    def log_tail(self, rows: int) -> list[str] | None:
        tail = self.reel.tail()
        if tail is None or not self.log.kind.is_text:
            return None
        lines = [line for line in tail if line.strip()][-rows:] if rows else []
        return [self.log.kind.readable(self.log.kind.rewrite(line, self.log.settings))[:2000] for line in lines]

    def _status(self) -> tuple[str, str]:
        if self.busy:
            return "… seeking" if self.position is not None else "… reading", WARN
        if self.paused:
            return "‖ paused", WARN
        if self.at_end:
            return ("end", BOLD) if self.reel.complete else ("● following", GOOD)
        return "▶ " + ("max" if self.speed <= 0 or self._pinned else f"{units.count(self.speed)}×"), GOOD

    def header(self, scene: Scene[Any]) -> list[Line]:
        reel = self.reel
        span = (reel.end or 0.0) - (reel.start or 0.0)
        dated = span > 43200 or scene.width >= 110 or scene.whole
        clock = "" if reel.start is None else scene.clock(scene.now, units.DATED if dated else "%H:%M:%S")
        line: Line = [
            ("bftop ", BOLD),
            (clip(self.log.title, max(12, scene.width // 4), keep_end=True), PLAIN),
            (f"  {clock}  ", PLAIN),
        ]
        if not scene.whole:
            status, style = self._status()
            line.append((status.ljust(8) + " ", style))
        share = min(1.0, (scene.now - scene.start) / span) if span > 0 else 1.0
        if reel.scanned:
            right = f" {share:4.0%} of {units.duration(round(span, 2) if span < 10 else round(span))}"
        else:
            share *= reel.progress() or 0.0
            right = "" if scene.whole else f" indexing {units.percent(reel.progress())}"
        room = max(0, scene.width - line_width(line) - len(right))
        line += [("━" * round(share * room), ACCENT), ("─" * (room - round(share * room)), DIM), (right, PLAIN)]
        notes = [*self.log.warnings(reel.state), *[reel.problem] * bool(reel.problem)]
        upcoming = None if self.busy or scene.printed else reel.event_times()[1]
        if upcoming is not None and self.speed > 0 and (upcoming - scene.now) / max(1.0, self.speed) > _SILENCE_S:
            notes.append(f"nothing happens for {units.duration(round(upcoming - scene.now))}: s skips the silence")
        return [line, *(wrap("; ".join(notes), scene.width, WARN, most=2) if notes else [])]

    def keys(self) -> list[Key]:
        keys = [
            Key(
                ("space",),
                "pause or play; at the end, play again",
                self._toggle,
                "space play" if self.paused else "space pause",
            ),
            Key(("+", "-", "="), "faster or slower", self._change_speed, "+ - speed"),
            Key(("<", ">", "left", "right"), f"jump back or forward {_JUMP:.0%} of the log", self._jump, "< > seek"),
            Key(("[", "]"), "step back or forward one event", self._step),
            Key(("g",), "go to a time", self._ask_time),
            Key(("s",), "skip the silence before the next event", self._skip),
        ]
        if self.log.kind.has_samples:
            keys.insert(1, Key(("n", "N"), "go to the next or previous finding", self._next_mark, "n next finding"))
        return keys

    def _user_seek(self, target: float) -> None:
        self._wanted, self._pinned, self._may_pin = None, False, False
        self.seek(target)

    def _toggle(self, _: str) -> None:
        if self.at_end and self.reel.complete:
            self._user_seek(-math.inf)
            self.paused = False
        else:
            self.paused = not self.paused
            self._anchor = (self.position or 0.0, self._clock())

    def _change_speed(self, key: str) -> None:
        if self.speed > 0:
            self.speed = min(_FASTEST, max(0.001, self.speed * (0.5 if key == "-" else 2)))
        elif key == "-":
            self.speed = 1.0
        self._chosen_speed = True
        self._anchor = (self.position or 0.0, self._clock())

    def _jump(self, key: str) -> None:
        span = (self.reel.end or 0.0) - (self.reel.start or 0.0)
        self._user_seek((self.position or 0.0) + span * _JUMP * (-1 if key in ("<", "left") else 1))

    def _events_around(self) -> tuple[float, float | None]:
        """Keys can come faster than frames, so first finish the move that the last one began."""
        if self._seeking:
            self.work()
        return self.reel.event_times()

    def _step(self, key: str) -> None:
        self.paused = True
        last, upcoming = self._events_around()
        if key == "[":
            self._user_seek(math.nextafter(last, -math.inf))
            self._snap_to_event = True
        elif upcoming is not None:
            self._user_seek(upcoming)

    def _skip(self, _: str) -> None:
        if (upcoming := self._events_around()[1]) is not None:
            self._user_seek(upcoming)

    def _next_mark(self, key: str) -> None:
        marks, position = self.reel.marks, self.position or 0.0
        place = bisect_right(marks, position) if key == "n" else bisect_left(marks, position) - 1
        if 0 <= place < len(marks):
            self.paused = True
            self._user_seek(marks[place])

    def _ask_time(self, _: str) -> None:
        self.prompt = Prompt("go to (+5m, 50%, @14:02, 2026-12-25 03:00)", self._go_to)

    def _go_to(self, text: str) -> str | None:
        try:
            self.go(Moment.parse(text))
        except ValueError as error:
            return str(error)
        return None
