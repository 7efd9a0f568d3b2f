"""What begins each line of a debug log: the time, the process and the flag."""

from __future__ import annotations

import calendar
import re
from functools import lru_cache

STAMP_LENGTH = 22
PREFIX = re.compile(
    rb"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d\d"
    rb"( ([^\s\[]{0,64})\[(\d{1,10})\](?: ([^\s:]{1,64}):(?= \w+:))? ?)(\w{1,32}):(?: |$)"
)
"""Groups: the process's whole tag, its program, its PID, its program as 4.1 wrote it, and the flag."""


@lru_cache(maxsize=64)
def _minute(text: bytes) -> int:
    parts = int(text[:4]), int(text[5:7]), int(text[8:10]), int(text[11:13]), int(text[14:16])
    return calendar.timegm((*parts, 0))


def seconds_of(line: bytes) -> float:
    """As the log spells it, with no zone. The line must have a prefix."""
    if not line[17:19].isdigit() or not line[20:STAMP_LENGTH].isdigit():
        raise ValueError(line[:STAMP_LENGTH])
    return _minute(line[:16]) + float(line[17:STAMP_LENGTH])


def time_or_none(line: bytes) -> float | None:
    try:
        return seconds_of(line)
    except ValueError:
        return None


class DebugStamp:
    """A process's first line has no time: with TZ unset, it alone is in local time."""

    def __init__(self, offset: float = 0.0) -> None:
        self._offset = offset
        self._tag = b"\0"
        self._text = b""
        self._time: float | None = None

    def __call__(self, line: bytes) -> float | None:
        if not line.startswith(self._tag, STAMP_LENGTH):
            if match := PREFIX.match(line):
                self._tag = match[1]
            return None
        if line[:STAMP_LENGTH] != self._text:
            self._text = line[:STAMP_LENGTH]
            self._time = time_or_none(line)
        return self._time and self._time + self._offset
