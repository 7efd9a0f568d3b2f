"""The unit and scale of each label."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bftop.crunchstat.reader import family
from bftop.panels import units
from bftop.panels.text import ACCENT, ACTIVE, GOOD, WARN


class Measure(NamedTuple):
    show: Callable[[float | None], str]
    show_delta: Callable[[float | None], str]
    near_zero: float
    least_top: float
    """So that idle noise does not fill the height."""
    style: str


def _per_second(noun: str) -> Callable[[float | None], str]:
    return lambda rate: f"{units.count(rate)} {noun}/s"


def _cores(rate: float | None) -> str:
    return f"{rate:.2f} cores" if rate is not None and abs(rate) < 10 else f"{units.number(rate)} cores"


_MEMORY = Measure(units.memory, units.memory, 0, 0, "magenta")
_DISK = Measure(units.byte_rate, units.volume, 100, 1e4, WARN)
_MEASURES = {
    "cpu": Measure(_cores, lambda seconds: f"{units.number(seconds)} s", 0.005, 0.25, GOOD),
    "mem": _MEMORY,
    "procmem": _MEMORY,
    "net": _DISK._replace(style=ACCENT),
    "blkio": _DISK,
    "statfs": _DISK,
    "keepcalls": Measure(_per_second("calls"), units.count, 0, 1, ACTIVE),
    "fuseops": Measure(_per_second("ops"), units.count, 0, 1, ACTIVE),
    "fuseop": Measure(_per_second("ops"), units.count, 0, 1, ACTIVE),
}
_OTHER = Measure(lambda rate: f"{units.count(rate)}/s", units.count, 0, 0, ACTIVE)


def measure_of(label: str) -> Measure:
    return _MEASURES.get(family(label), _OTHER)
