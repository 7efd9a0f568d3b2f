"""What a kind of log gives the player. A new kind is a package with a `Kind`, and a line in `bftop.kinds`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from bftop.panels.text import Line, decode
from bftop.panels.units import Zone
from bftop.panels.view import Layout
from bftop.replay.lines import LineSplitter
from bftop.replay.source import Source

Stamp = Callable[[bytes], float | None]
"""A record's time, or None if it has none of its own. It is copied into checkpoints, so it may keep state."""
Split = Callable[[bytes, bool], tuple[list[bytes], int, int]]


@dataclass(frozen=True)
class Settings:
    totals_only: bool = False
    """Only a summary is wanted, so history need not be kept."""
    job_uuid: str | None = None
    group_by: str | None = None
    keep_errors: bool = False
    head: int | None = None
    tail: int | None = None
    limits: Mapping[str, float] = field(default_factory=dict)


class Fold:
    """A log's state so far. It does no I/O, reads no clock, and can be pickled."""

    def __init__(self) -> None:
        self.skipped = 0

    @property
    def marks(self) -> int:
        """How many moments worth jumping to have passed."""
        return 0

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        """Take records that share the play time `now`; if that is None they come in bulk, with times of their own."""
        raise NotImplementedError

    def finish(self) -> None:
        """The log has ended."""

    def notes(self) -> list[str]:
        """What the user should know about the reading: a limit that was met, or a figure that stands in."""
        return []


class Loaded(Fold):
    """A log that is not in time order. It is read whole, and can then show any moment."""

    def moments(self) -> Sequence[float]:
        """When anything happens, in order. Called after `finish`."""
        raise NotImplementedError

    def clock_style(self) -> Zone:
        return "utc"


F = TypeVar("F", bound=Fold)


def _untimed(record: bytes) -> None:
    return None


@dataclass
class Track:
    source: Source
    stamp: Stamp = _untimed
    split: Split = field(default_factory=LineSplitter)


class Plan(NamedTuple):
    fold: Any
    tracks: list[Track]
    zone: Zone
    independent: bool = False
    """Totals do not depend on how the tracks interleave."""
    one_stream: bool = True
    """The tracks' lines, merged, would still make a log."""


class Summary(NamedTuple):
    """Three forms of one answer. Each may be lazy, as only one is printed."""

    kind: str
    data: Callable[[], dict[str, Any]]
    lines: Iterable[Line]
    table: Iterable[Sequence[object]]
    """For CSV, titles first."""


class Kind(Generic[F]):
    is_text = True
    fits_speed = False
    """Its logs span so long that the default speed is chosen to fit each one."""
    has_samples = False
    """It is a series of live samples, with findings: `--json` prints those, not totals."""
    skipped_noun = "line"
    flags: tuple[str, ...] = ()
    """The options that only this kind takes."""

    def recognises(self, source: Source) -> bool:
        """From `source.head`. May raise `Failure` for a near miss that deserves its own message."""
        raise NotImplementedError

    def companions(self, sources: Sequence[Source]) -> list[str]:
        """Other files that must be read with these."""
        return []

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        raise NotImplementedError

    def layout(self, settings: Settings) -> Layout[Any]:
        raise NotImplementedError

    def check(self, state: F, name: str) -> None:
        """Raise `Failure` if the whole log held nothing usable."""

    def summary(self, state: F, settings: Settings) -> Summary:
        raise NotImplementedError

    def samples(self, state: F) -> Sequence[object]:
        """With `has_samples`: the latest ones, for JSON."""
        raise NotImplementedError

    def listen(self, state: F, listener: Callable[[object], None]) -> None:
        """With `has_samples`: pass on each one as it is fed."""
        raise NotImplementedError

    def at_moment(self, state: F, now: float) -> dict[str, Any]:
        """For a loaded log, whose summary is always of the whole: JSON keys that describe one moment."""
        return {}

    def rewrite(self, record: bytes, settings: Settings) -> bytes:
        """A line as `--emit` writes it."""
        return record

    def readable(self, record: bytes) -> str:
        """A line as a terminal may show it."""
        return decode(record)
