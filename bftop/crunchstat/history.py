"""The points of each task and label, for drawing. Old points are merged, so that memory stays flat."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left

from bftop.crunchstat.reader import Sample, Shape, family

WINDOW_S = 600.0
MOST_DRAWN = 8000
"""Series that keep a history; the longest silent give way."""

_KEPT_POINTS = 60_000
_USUAL_INTERVAL_S = 10.0
# Timestamps are whole seconds, so neighbouring intervals need not quite touch.
_SEAM_S = 1.5
_START, _END, _VALUE, _DT, _DETAILS, _STRIDE = 0, 1, 2, 3, 4, 8


class Series:
    """A point covers the time from its start to its end, and has its interval and its first four figures."""

    __slots__ = ("data", "is_gauge", "label", "last_seen", "peak", "shapes", "spacing", "task")

    def __init__(self, task: int, label: str) -> None:
        self.task = task
        self.label = label
        self.is_gauge = family(label) in ("mem", "procmem")
        self.shapes: list[Shape] = []
        self.data = array("d")
        self.peak: float | None = None
        self.last_seen = -math.inf
        self.spacing = _USUAL_INTERVAL_S

    def __len__(self) -> int:
        return len(self.data) // _STRIDE

    def add(self, sample: Sample, now: float) -> bool:
        """Whether the sample gave a point."""
        since, self.last_seen = now - self.last_seen, now
        shape = sample.shape
        if self.is_gauge:
            if "rss" not in shape.names and family(self.label) == "mem":
                return False
            figures = sample.values
            value = figures[shape.names.index("rss")] if "rss" in shape.names else sum(figures)
            cover = since if since <= 2.5 * self.spacing else min(self.spacing, _USUAL_INTERVAL_S)
            self.spacing = since if 0 < since < math.inf else self.spacing
        elif sample.dt:
            figures, cover = sample.deltas, sample.dt
            # Calls and seconds do not add up to anything.
            value = (figures[0] if shape.delta_names == ("count", "time") else sum(figures)) / cover
            self.spacing = cover
        else:
            return False
        if shape not in self.shapes[-1:]:
            self.shapes = [shape]
            self._forget_details()
        start, data = now - cover, self.data
        if data and start < (end := data[_END - _STRIDE]) + _SEAM_S:
            start = end
        data.extend((start, now, value, sample.dt, *figures, 0.0, 0.0, 0.0)[:_STRIDE])
        if self.peak is None or value > self.peak:
            self.peak = value
        return True

    def _forget_details(self) -> None:
        """The fields have changed, so earlier figures no longer go with the names."""
        for at in range(len(self.data) - _STRIDE + _DETAILS, -1, -_STRIDE):
            if math.isnan(self.data[at]):
                break
            self.data[at] = math.nan

    def end(self, index: int) -> float:
        return self.data[index * _STRIDE + _END]

    def value(self, index: int) -> float:
        return self.data[index * _STRIDE + _VALUE]

    def span(self, index: int) -> tuple[float, float]:
        return self.data[index * _STRIDE + _START], self.end(index)

    def details(self, index: int) -> tuple[float, list[tuple[str, float]]]:
        """The point's interval, and its figures by name."""
        figures = self.data[index * _STRIDE + _DETAILS : (index + 1) * _STRIDE]
        names = self.shapes[0].names if self.is_gauge else self.shapes[0].delta_names
        return self.data[index * _STRIDE + _DT], [] if math.isnan(figures[0]) else list(
            zip(names, figures, strict=False)
        )

    def index_at(self, time: float) -> int:
        """The first point that ends at or after `time`."""
        return bisect_left(range(len(self)), time, key=self.end)

    def is_current(self, now: float) -> bool:
        return now - self.last_seen <= 2.5 * self.spacing + _SEAM_S

    def columns(self, start: float, end: float, width: int) -> list[float | None]:
        """Each column's highest point; None in a gap."""
        columns: list[float | None] = [None] * width
        scale, data = width / (end - start), self.data
        for at in range(self.index_at(start) * _STRIDE, len(data), _STRIDE):
            if data[at + _START] > end:
                break
            first = int((max(start, data[at + _START]) - start) * scale + 0.5)
            last = min(width, max(1, int((min(end, data[at + _END]) - start) * scale + 0.5)))
            value = data[at + _VALUE]
            for column in range(min(first, last - 1), last):
                known = columns[column]
                if known is None or value > known:
                    columns[column] = value
        return columns

    def thin(self, before: float, grain: float) -> None:
        """Merge old points that end within one `grain` of time, keeping the highest."""
        old = self.index_at(before) * _STRIDE
        kept = array("d")
        for at in range(0, old, _STRIDE):
            point = self.data[at : at + _STRIDE]
            if kept and kept[_END - _STRIDE] // grain == point[_END] // grain:
                start, end = kept[_START - _STRIDE], point[_END]
                if point[_VALUE] > kept[_VALUE - _STRIDE]:
                    kept[-_STRIDE:] = point
                kept[_START - _STRIDE], kept[_END - _STRIDE] = start, end
            else:
                kept += point
        self.data = kept + self.data[old:]


class History:
    def __init__(self) -> None:
        self.series: dict[tuple[int, str], Series] = {}
        self.dropped = 0
        self.grain = 0.0
        """The length of time into which old points have been merged."""
        self._points = 0
        self._thin_at = _KEPT_POINTS

    def add(self, task: int, label: str, sample: Sample, now: float) -> None:
        series = self.series.get((task, label))
        if series is None:
            if len(self.series) >= MOST_DRAWN:
                self._drop_oldest()
            series = self.series[task, label] = Series(task, label)
        self._points += series.add(sample, now)
        if self._points > self._thin_at:
            self._thin(now)

    def _drop_oldest(self) -> None:
        for series in sorted(self.series.values(), key=lambda series: series.last_seen)[: MOST_DRAWN // 10]:
            self._points -= len(self.series.pop((series.task, series.label)))
            self.dropped += 1

    def _thin(self, now: float) -> None:
        # The last window stays whole, unless a log without a running clock has overfilled it.
        before = now - WINDOW_S if self._points < 8 * _KEPT_POINTS else math.inf
        self.grain = self.grain or 2 * _USUAL_INTERVAL_S
        for _ in range(40):
            for series in self.series.values():
                if len(series) > 1:
                    series.thin(before, self.grain)
            old = sum(series.index_at(before) for series in self.series.values())
            if old <= _KEPT_POINTS // 2:
                break
            self.grain *= 2
        self._points = sum(map(len, self.series.values()))
        self._thin_at = self._points + _KEPT_POINTS // 2
