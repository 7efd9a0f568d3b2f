"""One ring's fill and throughput over the recent past."""

from __future__ import annotations

from bftop.bifrost.block import WINDOW_S, Block
from bftop.bifrost.sample import Geometry, RingPosition

_TREND_S = 60.0
_TREND_POINTS = 64


class Ring:
    def __init__(self, key: str) -> None:
        self.key = key
        """Its name, or `rings_2/<name>` for a second ring of one name."""
        self.path = ""
        self.space: str | None = None
        self.geometry: Geometry | None = None
        self.writer: Block | None = None
        self.readers: list[Block] = []
        self.fill: float | None = None
        self.fill_source: str | None = None
        self.lossy = False
        """Measured, and no reader holds a guarantee."""
        self.rate: float | None = None
        self.history = bytearray()
        self.trend: list[tuple[float, float]] = []
        self._marks: list[tuple[float, int]] = []

    @property
    def capacity(self) -> int | None:
        return self.geometry.capacity or None if self.geometry else None

    @property
    def unallocated(self) -> bool:
        return self.geometry is not None and not self.geometry.capacity

    @property
    def gulp_share(self) -> float:
        """About how much of the ring one gulp takes."""
        return self.geometry.ghost / self.geometry.span if self.geometry and self.geometry.span else 0.0

    @property
    def measured_fill(self) -> float | None:
        return self.fill if self.fill_source == "measured" else None

    def unmeasured(self) -> None:
        self.fill = self.fill_source = self.rate = None
        self.lossy = False

    def measure(self, position: RingPosition, now: float, previous_sample: float, patience: float) -> None:
        head, unread, capacity = position
        self.lossy = unread is None
        self.fill = None if unread is None or capacity <= 0 else max(0.0, min(1.0, unread / capacity))
        self.fill_source = None if self.fill is None else "measured"
        if self.fill is not None and (not self.trend or now - self.trend[-1][0] >= 0.2):
            self.trend.append((now, self.fill))
            while len(self.trend) > _TREND_POINTS or self.trend[0][0] < now - _TREND_S:
                del self.trend[0]
        self._mark(head, now, previous_sample)
        (first_time, first_head), (last_time, last_head) = self._marks[0], self._marks[-1]
        writer = self.writer
        stopped = writer.overdue if writer and writer.updated is not None else now - last_time > patience
        if stopped and last_time <= previous_sample:
            self.rate, self._marks = 0.0, self._marks[-1:]
        else:
            self.rate = (last_head - first_head) / (last_time - first_time) if last_time > first_time else None

    def _mark(self, head: int, now: float, previous_sample: float) -> None:
        """The head moves a gulp at a time. Timing each move by the writer's own stamp keeps slow gulps exact."""
        marks = self._marks
        if marks and head == marks[-1][1]:
            return
        written = self.writer.updated if self.writer else None
        fresh = written is not None and (not marks or written > max(marks[-1][0], previous_sample - 0.01))
        moved_at = written if written is not None and fresh else now
        if marks and (head < marks[-1][1] or moved_at <= marks[-1][0] or self.rate == 0):
            marks.clear()
        marks.append((moved_at, head))
        while len(marks) > 2 and marks[1][0] <= moved_at - WINDOW_S:
            del marks[0]
