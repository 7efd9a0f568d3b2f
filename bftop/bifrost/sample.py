"""Raw samples: what the collector reads, a recording stores and the model folds."""

from __future__ import annotations

import math
from typing import NamedTuple

Point = tuple[int, str]
"""A monitor point's modification time in epoch milliseconds, and its text."""
RingPosition = tuple[int, int | None, int]
"""Bytes committed so far, bytes unread (None if no reader holds a guarantee), and capacity."""


class Files(dict[str, Point]):
    """A pipeline's points, with a note of which changed since the reading before. That spares a search for them."""

    __slots__ = ("changed", "serial")
    changed: list[str]
    serial: tuple[object, int]
    """Who read it, and how many readings came before."""

    def __reduce__(self) -> tuple[object, ...]:
        return dict, (dict(self),)


def changed_paths(old: dict[str, Point], new: dict[str, Point]) -> list[str]:
    """Those that are new or different."""
    if isinstance(old, Files) and isinstance(new, Files) and new.serial == (old.serial[0], old.serial[1] + 1):
        return new.changed
    return [path for path, point in new.items() if old.get(path) != point]


class Process(NamedTuple):
    state: str
    """`running`, `stopped` or `exited`."""
    user: str | None = None
    argv: tuple[str, ...] = ()
    started: float | None = None
    cpu_ms: int | None = None
    rss: int | None = None
    threads: int | None = None


class PipelineSample(NamedTuple):
    pid: int
    process: Process
    files: dict[str, Point]
    """By path below the PID. Empty once the folder has gone."""
    rings: dict[str, RingPosition]
    """By the path of the ring's file; only rings that were measured in this sample."""
    ring_note: str = ""
    """Why some ring is not measured, and what to do about it."""
    problem: str = ""
    """Why the files are incomplete."""


class Gpu(NamedTuple):
    number: int
    name: str
    load: float | None
    memory_used: int | None
    memory_total: int | None
    power_w: float | None


class Core(NamedTuple):
    number: int
    node: int | None
    siblings: tuple[int, ...]


class Interrupts(NamedTuple):
    core: int
    interface: str
    per_second: int | None


class Host(NamedTuple):
    name: str
    root: str = ""
    problem: str = ""
    load: tuple[float, ...] = ()
    memory: tuple[int, ...] = ()
    """Used and total bytes; empty if unknown. So is `swap`."""
    swap: tuple[int, ...] = ()
    cores: tuple[Core, ...] = ()
    busy: tuple[int, ...] = ()
    """Per cent for each of `cores` since the last sample; -1 if unknown. So is `irq`."""
    irq: tuple[int, ...] = ()
    interrupts: tuple[Interrupts, ...] = ()
    gpus: tuple[Gpu, ...] = ()


class Limits(NamedTuple):
    """The thresholds of findings. They travel with the samples, so that a replay finds what was found."""

    stall_periods: float = 3.0
    stall_s: float = 3.0
    loss_warning: float = 0.01
    loss_critical: float = 0.10
    blocked: float = 0.05


class Sample(NamedTuple):
    time: float
    session: float
    """When its collector started. History does not carry over from one collector to the next."""
    host: Host
    pipelines: tuple[PipelineSample, ...]
    limits: Limits = Limits()


class Update(NamedTuple):
    """News of one host: a sample, or the reason why there is none."""

    host: str
    time: float
    """By the clock of the machine that received it."""
    sample: Sample | None
    problem: str = ""
    warm_up: bool = False
    """Taken only so that the first real sample has rates; not printed."""


Value = int | float | str


def parse_point(text: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in text.lstrip("\ufeff").split("\n"))
    return {key.strip(): value.strip() for key, colon, value in pairs if colon}


def typed(value: str) -> Value:
    """A finite number where the text is one; else the text."""
    if len(value) > 40 or "_" in value or not value.isascii():
        return value
    try:
        return int(value)
    except ValueError:
        try:
            number = float(value)
        except ValueError:
            return value
        return number if math.isfinite(number) else value


def whole_number(fields: dict[str, str], key: str) -> int | None:
    value = typed(fields.get(key, ""))
    return int(value) if not isinstance(value, str) and abs(value) < 2**64 and value == int(value) else None


def is_ring_file(path: str) -> bool:
    """`rings/<name>`, or `rings_2/<name>` for a second ring of that name."""
    if not path.startswith("rings") or path.count("/") != 1:
        return False
    suffix = path[5 : path.index("/")]
    return not suffix or (suffix[0] == "_" and suffix[1:].isdigit())


class Geometry(NamedTuple):
    """A ring file's four numbers, in the order of the ring object."""

    ghost: int
    span: int
    stride: int
    ringlets: int

    @classmethod
    def parse(cls, fields: dict[str, str]) -> Geometry | None:
        numbers = [whole_number(fields, key) for key in ("ghost", "span", "stride", "nringlet")]
        known = [number for number in numbers if number is not None and number >= 0]
        if len(known) < 4:
            return None
        # Bifrost writes the first two swapped; the larger is the capacity whether or not that is ever mended.
        return cls(min(known[:2]), max(known[:2]), known[2], known[3])

    @property
    def capacity(self) -> int:
        return self.span * self.ringlets
