"""One profile, read as a stream. Its header is matched against a pattern, never executed."""

from __future__ import annotations

import re
from typing import NamedTuple

from bftop.panels.text import decode

MAGIC = b"#fOrTyTwO"
MOST_SUBS = 200_000
MOST_FRAMES = 1_000_000

_SETTING = re.compile(
    rb"\$(hz|rrun_[usr]time|over_[usr]time|over_tests|total_marks)\s*=\s*(-?\d{1,15})\s*(?:;|$)", re.MULTILINE
)
_FLUSH = b"Devel::DProf::write"
_LONGEST_TICKS = 10**15


def settings_in(text: bytes) -> dict[str, int]:
    return {name.decode(): int(value) for name, value in _SETTING.findall(text)}


class Sub:
    """Ticks are complex numbers, CPU and wall, so that one addition keeps both clocks.

    The profiler's cost is the same for each mark, so marks are only counted, and priced when times are asked for.
    """

    __slots__ = ("callees", "calls", "depth", "inclusive_marks", "inclusive_ticks", "marks", "name", "ticks")

    def __init__(self, name: str) -> None:
        self.name = name
        self.calls = self.depth = self.marks = self.inclusive_marks = 0
        self.ticks = self.inclusive_ticks = 0j
        self.callees: dict[str, int] = {}


class Times(NamedTuple):
    name: str
    calls: int
    exclusive: float
    inclusive: float


class Profile:
    def __init__(self, name: str, epoch: int | None) -> None:
        self.name = name
        self.epoch = epoch
        self.header: dict[str, int] = {}
        self.subs: dict[str, Sub] = {}
        self.stack = [Sub("(top level)")]
        self.has_entries = False
        self.has_second = False
        """Another profile follows in the same file, with its own clock and subs."""
        self.ended = False
        self._in_header = True
        self._by_id: dict[bytes, Sub] = {}
        self._known: dict[bytes, Sub | None] = {}
        """Whole lines met before: the sub that one enters, or None for a return."""
        self._ticks = self._flush_ticks = self._trailing_ticks = 0j
        self._marks = self._records = 0
        self._marks_at_tick = -1
        self._flushing = False
        self._old_reading: complex | None = None

    def feed(self, lines: list[bytes]) -> int:
        """Returns how many lines were skipped."""
        skipped, known, stack, unknown = 0, self._known, self.stack, self.stack[0]
        marks = self._marks
        for line in lines:
            sub = known.get(line, unknown)
            # The two commonest records are `_enter` and `_leave` written out, which halves the time.
            if sub is None and len(stack) > 1:
                marks += 1
                sub = stack.pop()
                sub.marks += 1
                sub.depth -= 1
                if not sub.depth:
                    sub.inclusive_ticks += self._ticks
                    sub.inclusive_marks += marks
            elif sub is not unknown and sub and len(stack) < MOST_FRAMES:
                marks += 1
                caller = stack[-1]
                caller.marks += 1
                caller.callees[sub.name] = caller.callees.get(sub.name, 0) + 1
                sub.calls += 1
                if not sub.depth:
                    sub.inclusive_ticks -= self._ticks
                    sub.inclusive_marks -= marks
                sub.depth += 1
                stack.append(sub)
            else:
                self._marks = marks
                try:
                    self._take(line)
                except (ValueError, LookupError):
                    skipped += 1
                marks = self._marks
        self._marks = marks
        return skipped

    def _take(self, line: bytes) -> None:
        words = line.split()
        if words == [MAGIC] and not self._in_header:
            self.has_second = True
            self._known.clear()
        if not words or words[0].startswith(b"#"):
            return
        if self.has_second:
            raise ValueError("a second profile")
        if self._in_header:
            self._in_header = words != [b"PART2"]
            self.header |= settings_in(line)
            if self._in_header and not words[0].startswith(b"$"):
                raise ValueError(line)
        elif words[0] == b"@" and len(words) == 4:
            self._advance(_reading(words))
        elif words[0] == b"&" and len(words) >= 4:
            self._known.pop(b"+ " + words[1], None)
            if words[1] in self._by_id:
                self._known.clear()
            elif len(self._by_id) >= 5 * MOST_SUBS:
                raise ValueError("too many subs")
            self._by_id[words[1]] = self._sub(words[2] + b"::" + b" ".join(words[3:]))
        elif words[1:] == [b"&", _FLUSH]:
            self._flushing = words[0] == b"+"
            if not self._flushing:
                self._mark()
                self._records -= 1
        elif len(words) == 2 and words[0] in (b"+", b"-", b"/", b"*"):
            self._call_record(line, words[0], words[1])
        elif len(words) >= 5 and words[0] in (b"+", b"-"):
            self._old_record(words)
        else:
            raise ValueError(line)

    def _sub(self, raw_name: bytes) -> Sub:
        name = decode(raw_name[:500])
        if name not in self.subs:
            if len(self.subs) >= MOST_SUBS:
                raise ValueError("too many subs")
            self.subs[name] = Sub(name)
        return self.subs[name]

    def _advance(self, ticks: complex) -> None:
        if self._flushing:
            self._flush_ticks += ticks
            return
        self._trailing_ticks = ticks + (self._trailing_ticks if self._marks_at_tick == self._marks else 0)
        self._marks_at_tick = self._marks
        self._ticks += ticks
        self.stack[-1].ticks += ticks

    def _call_record(self, line: bytes, kind: bytes, number: bytes) -> None:
        if kind in (b"-", b"/"):
            self._leave()
        else:
            # A frame whose name was lost must still be there for its return to close.
            sub = self._by_id.get(number) or self._sub(b"(unnamed sub %b)" % number[:16])
            if kind == b"*":
                # The frame that did the goto is credited to its own name, which dprofpp gets wrong.
                self._records -= 1
                self._leave() if len(self.stack) > 1 else self._mark()
            self._enter(sub)
            self.has_entries |= kind == b"+"
        if kind != b"*" and number in self._by_id and len(self._known) < 8 * MOST_SUBS and len(line) < 24:
            self._known[line] = self._by_id[number] if kind == b"+" else None

    def _old_record(self, words: list[bytes]) -> None:
        reading = _reading(words)
        self._advance(0j if self._old_reading is None else reading - self._old_reading)
        self._old_reading = reading
        if words[0] == b"+":
            self._enter(self._sub(b" ".join(words[4:])))
            self.has_entries = True
        else:
            self._leave()

    def _mark(self) -> None:
        self._marks += 1
        self.stack[-1].marks += 1

    def _enter(self, sub: Sub) -> None:
        if len(self.stack) >= MOST_FRAMES:
            raise ValueError("too deep")
        self._mark()
        callees = self.stack[-1].callees
        callees[sub.name] = callees.get(sub.name, 0) + 1
        sub.calls += 1
        if not sub.depth:
            sub.inclusive_ticks -= self._ticks
            sub.inclusive_marks -= self._marks
        sub.depth += 1
        self.stack.append(sub)

    def _leave(self) -> None:
        if len(self.stack) == 1:
            raise ValueError("a return from nothing")
        self._mark()
        sub = self.stack.pop()
        sub.depth -= 1
        if not sub.depth:
            sub.inclusive_ticks += self._ticks
            sub.inclusive_marks += self._marks

    @property
    def hz(self) -> int:
        return self.header["hz"] if self.header.get("hz", 0) > 0 else 100

    @property
    def is_unfinished(self) -> bool:
        return "rrun_rtime" not in self.header

    @property
    def is_cut(self) -> bool:
        return self.ended and self._marks + self._records < self.header.get("total_marks", 0)

    def _setting(self, stem: str, wall: bool) -> int:
        return sum(self.header.get(f"{stem}_{clock}time", 0) for clock in ("r" if wall else "us"))

    def _seconds(self, ticks: complex, marks: int, wall: bool) -> float:
        cost = self._setting("over", wall) / (2 * (self.header.get("over_tests") or 1))
        return ((ticks.imag if wall else ticks.real) - marks * cost) / self.hz

    def totals(self, *, wall: bool = False) -> tuple[float, float]:
        """Elapsed time, and the total on the chosen clock, both less that clock's overhead, as in dprofpp."""
        overhead = self._seconds(self._flush_ticks, -self._marks, wall)
        run = self._ticks + self._flush_ticks
        if self.ended and not self.is_unfinished:
            run = complex(self._setting("rrun", False), self._setting("rrun", True))
        return run.imag / self.hz - overhead, max(0.0, (run.imag if wall else run.real) / self.hz - overhead)

    def times_of(self, sub: Sub, *, wall: bool = False) -> Times:
        """Open frames count up to now; in a profile that has ended, up to its last mark."""
        trailing = self._trailing_ticks if self.ended and self._marks_at_tick == self._marks else 0j
        ticks, marks = sub.inclusive_ticks, sub.inclusive_marks
        if sub.depth:
            ticks, marks = ticks + self._ticks - trailing, marks + self._marks
        own = sub.ticks - (trailing if sub is self.stack[-1] else 0)
        return Times(sub.name, sub.calls, self._seconds(own, sub.marks, wall), self._seconds(ticks, marks, wall))

    def table(self, *, wall: bool = False) -> list[Times]:
        """Largest exclusive time first."""
        return sorted(
            (self.times_of(sub, wall=wall) for sub in self.subs.values() if sub.calls), key=lambda row: -row.exclusive
        )


def _reading(words: list[bytes]) -> complex:
    user, system, wall = map(int, words[1:4])
    if abs(user) + abs(system) + abs(wall) > _LONGEST_TICKS:
        raise ValueError(words)
    return complex(user + system, wall)


class WallClock:
    """A record's time in a replay: the wall time so far, from the pass's start."""

    def __init__(self, start: float, hz: int) -> None:
        self._start = start
        self._hz = hz
        self._ticks = 0.0
        self._first_reading: float | None = None

    def __call__(self, line: bytes) -> float:
        if len(line) > 6 and len(words := line.split()) >= 4 and words[0] in (b"@", b"+", b"-"):
            try:
                ticks = _reading(words).imag
                if words[0] == b"@":
                    self._ticks += max(0.0, ticks)
                else:
                    self._first_reading = ticks if self._first_reading is None else self._first_reading
                    self._ticks = ticks - self._first_reading
            except ValueError:
                pass
        return self._start + self._ticks / self._hz
