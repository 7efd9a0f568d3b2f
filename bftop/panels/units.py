"""Numbers as people read them. `None` is unknown, and never prints as zero."""

from __future__ import annotations

import time
from typing import Literal

UNKNOWN = "?"
ABSENT = "-"

Zone = Literal["utc", "local", "elapsed"]
"""How a time is shown: as the log spelled it, in the viewer's zone, or counted from the start."""


def number(value: float | None) -> str:
    """About three significant digits, without an exponent for everyday sizes."""
    if value is None:
        return UNKNOWN
    magnitude = abs(value)
    if magnitude >= 1e9 or 0 < magnitude < 0.005:
        return f"{value:.1g}"
    if magnitude >= 99.95 or value == int(value):
        return f"{value:.0f}"
    return f"{value:.1f}" if magnitude >= 9.995 else f"{value:.2f}"


def tidy(value: float) -> float:
    """For JSON and CSV: a whole number has no point, and any other has no float noise."""
    return int(value) if value == int(value) else round(value, 6)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 0:
        return "-" + duration(-seconds)
    if seconds < 0.0009995:
        return f"{seconds * 1e6:.0f} µs" if seconds > 5e-7 else "<1 µs" if seconds else "0 s"
    if seconds < 0.9995:
        return f"{seconds * 1e3:.1f} ms" if seconds < 0.00995 else f"{seconds * 1e3:.0f} ms"
    if seconds < 99.95:
        return f"{seconds:.0f} s" if seconds == int(seconds) else f"{seconds:.1f} s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour:02}h"
    return f"{hours}h{minute:02}m" if hours else f"{minute}m{second:02}s"


def _scaled(value: float, step: int, units: tuple[str, ...]) -> str:
    index = 0
    while abs(value) >= 999.5 and index < len(units) - 1:
        value /= step
        index += 1
    return number(value) + units[index]


def memory(size: float | None) -> str:
    """Memory and ring sizes, in powers of 1024."""
    return UNKNOWN if size is None else _scaled(size, 1024, (" B", " KiB", " MiB", " GiB", " TiB", " PiB"))


def volume(size: float | None) -> str:
    """Bytes moved, in powers of 1000."""
    return UNKNOWN if size is None else _scaled(size, 1000, (" B", " kB", " MB", " GB", " TB", " PB"))


def byte_rate(per_second: float | None) -> str:
    return UNKNOWN if per_second is None else volume(per_second) + "/s"


def count(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return number(value) if abs(value) < 1e5 else _scaled(value, 1000, ("", "k", "M", "G", "T"))


def percent(share: float | None, digits: int = 0) -> str:
    return UNKNOWN if share is None else f"{share * 100:.{digits}f}%"


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "es" if noun.endswith("s") else "s")


def clock(seconds: float, zone: Zone, pattern: str = "%H:%M:%S") -> str:
    if zone == "elapsed":
        if abs(seconds) < 100:
            return f"+{seconds:.2f}s"
        minutes, second = divmod(int(seconds), 60)
        hours, minute = divmod(minutes, 60)
        days, hour = divmod(hours, 24)
        return f"+{days}d{hour:02}:{minute:02}" if days else f"+{hour}:{minute:02}:{second:02}"
    try:
        return time.strftime(pattern, time.gmtime(seconds) if zone == "utc" else time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return UNKNOWN


DATED = "%Y-%m-%d %H:%M:%S"
