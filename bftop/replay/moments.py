"""Times as people type them, and times as logs write them."""

from __future__ import annotations

import calendar
import math
import re
import time
from dataclasses import dataclass

from bftop.panels.units import Zone

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]*)?"
_AMOUNT = rf"({_NUMBER}) ?(ms|min|[smhdw])"
_DATE_TIME = re.compile(
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T _](\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
STEP_BACK_S = 60.0
"""A log's time may lag by this much before it counts as a fresh start."""


def parse_date_time(text: str) -> tuple[float, bool]:
    """Epoch seconds, and whether the text named its zone. Without one it is read as UTC."""
    match = _DATE_TIME.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a date and time")
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    if (
        not (year and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1])
        or hour > 23
        or minute > 59
        or second > 60
    ):
        raise ValueError(f"{text!r} is not a date and time")
    seconds = calendar.timegm((year, month, day, hour, minute, second)) + float("0." + (match[7] or ".")[1:7])
    zone = match[8] or ""
    if zone[:1] in ("+", "-"):
        seconds -= int(zone[0] + "1") * (int(zone[1:3]) * 3600 + int(zone[3:].lstrip(":") or 0) * 60)
    return seconds, bool(zone)


def local_to_epoch(naive: float) -> float:
    try:
        return time.mktime((*time.gmtime(naive)[:8], -1)) + naive % 1
    except (OverflowError, ValueError, OSError):
        return naive


@dataclass(frozen=True)
class Moment:
    form: str
    """`offset`, `from_end`, `share`, `instant`, `naive` or `time_of_day`."""
    value: float

    @classmethod
    def parse(cls, text: str, *, prefer_time_of_day: bool = False) -> Moment:
        text = text.strip()
        if match := re.fullmatch(rf"({_NUMBER}) ?%", text):
            if float(match[1]) > 100:
                raise ValueError(f"{text} is past the end")
            return cls("share", float(match[1]) / 100)
        if _DATE_TIME.fullmatch(text):
            seconds, zoned = parse_date_time(text)
            return cls("instant" if zoned else "naive", seconds)
        sign, rest = (text[0], text[1:]) if text[:1] in ("+", "-", "@") else ("", text)
        if re.fullmatch(rf"([0-9]{{1,6}}:){{1,2}}{_NUMBER}", rest) and (
            sign == "@" or (prefer_time_of_day and not sign)
        ):
            return cls(
                "time_of_day",
                sum(float(part) * unit for part, unit in zip(rest.split(":"), (3600, 60, 1), strict=False)),
            )
        if sign != "@" and re.fullmatch(rf"([0-9]{{1,6}}:){{0,2}}{_NUMBER}", rest):
            seconds = sum(float(part) * 60**index for index, part in enumerate(reversed(rest.split(":"))))
        elif sign != "@" and re.fullmatch(rf"(?:{_AMOUNT} ?)+", rest):
            seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_AMOUNT, rest))
        else:
            raise ValueError(f"{text!r} is not a time; try 90, +5m, 1:30:00, 50%, @14:02 or 2026-12-25T03:00:00")
        return cls("from_end" if sign == "-" else "offset", seconds)

    @property
    def needs_end(self) -> bool:
        return self.form in ("share", "from_end")

    def resolve(self, start: float, end: float, zone: Zone) -> float:
        if self.form == "offset":
            return start + self.value
        if self.form == "from_end":
            return end - self.value
        if self.form == "share":
            return end if self.value == 1 else start + (end - start) * self.value
        if self.form == "time_of_day":
            ahead = time.localtime(start).tm_gmtoff if zone == "local" and abs(start) < 1e11 else 0
            # The first such time from the start on; one just before the start means the start.
            wait = (self.value - start - ahead) % 86400
            return start if wait > 86400 - 3600 and start + wait > end else start + wait
        return local_to_epoch(self.value) if self.form == "naive" and zone == "local" else self.value


class SteadyClock:
    """Turns a log's times into play time, which never runs backwards.

    A small step back counts as no time. After a large one, as between joined logs, the pace is kept
    by shifting what follows; the shift is taken back if the log returns to where it was.
    """

    __slots__ = ("_left_at", "now", "shift")

    def __init__(self) -> None:
        self.now = -math.inf
        self.shift = 0.0
        self._left_at = math.inf

    def advance(self, stamp: float) -> float:
        moment = stamp + self.shift
        if moment < self.now - STEP_BACK_S:
            if not self.shift:
                self._left_at = self.now
            self.shift = self.now - stamp
        elif moment > self.now:
            if self.shift and moment > self.now + STEP_BACK_S and stamp >= self._left_at - STEP_BACK_S:
                self.shift = max(0.0, self.now - stamp)
                moment = stamp + self.shift
            self.now = max(self.now, moment)
        return self.now
