"""Answers "what was so at this moment?" for a whole trace, without playing up to it."""

from __future__ import annotations

import heapq
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, chain
from operator import mul

_BLOCK = 128

Stay = tuple[float, float, float, int]
"""Start, end, weight and job."""


def peak(stays: Iterable[tuple[float, float, float]]) -> float:
    """The greatest weight at one instant. `stays` are in order of their starts, and each ends just before its end."""
    ends: list[tuple[float, float]] = []
    level = highest = 0.0
    for start, end, weight in stays:
        while ends and ends[0][0] <= start:
            level -= heapq.heappop(ends)[1]
        if end > start:
            heapq.heappush(ends, (end, weight))
            level += weight
            highest = max(highest, level)
    return highest


class _Edges:
    """Sorted times, with running sums of their weights."""

    def __init__(self, times: array[float], weights: Iterable[float], origin: float) -> None:
        self.times, self._origin = times, origin
        weights = array("d", weights)
        self._weights = array("d", accumulate(weights, initial=0.0))
        self._moments = array("d", accumulate(map(mul, weights, (time - origin for time in times)), initial=0.0))

    def weight(self, time: float) -> float:
        return self._weights[bisect_right(self.times, time)]

    def area(self, time: float) -> float:
        passed = bisect_right(self.times, time)
        return self._weights[passed] * (time - self._origin) - self._moments[passed]


class Stays:
    """Jobs' stays in one place: on the processors, or in the queue."""

    def __init__(self, stays: Iterable[Stay], origin: float) -> None:
        columns = array("d"), array("d"), array("d"), array("d")
        for stay in stays:
            for column, value in zip(columns, stay, strict=True):
                column.append(value)
        order = sorted(range(len(columns[0])), key=columns[0].__getitem__)
        starts, self._ends, weights, self._jobs = (array("d", map(column.__getitem__, order)) for column in columns)
        order.sort(key=self._ends.__getitem__)
        self.starts = _Edges(starts, weights, origin)
        self.ends = _Edges(array("d", map(self._ends.__getitem__, order)), map(weights.__getitem__, order), origin)
        self._lengths = array("d", accumulate((self._ends[at] - starts[at] for at in order), initial=0.0))
        self._last_ends = [max(self._ends[at : at + _BLOCK]) for at in range(0, len(starts), _BLOCK)]

    def __len__(self) -> int:
        return len(self._ends)

    def level(self, time: float) -> float:
        return round(self.starts.weight(time) - self.ends.weight(time), 6)

    def mean_level(self, start: float, end: float) -> float:
        area = self.starts.area(end) - self.ends.area(end) - self.starts.area(start) + self.ends.area(start)
        return max(0.0, round(area / (end - start), 6)) if end > start else self.level(end)

    def ended(self, time: float) -> int:
        return bisect_right(self.ends.times, time)

    def mean_length(self, start: float, end: float) -> float | None:
        """Of the stays that ended after `start`, up to `end`."""
        first, last = self.ended(start), self.ended(end)
        return round((self._lengths[last] - self._lengths[first]) / (last - first), 6) if last > first else None

    def jobs_at(self, time: float) -> list[int]:
        """Earliest start first."""
        begun, ends = bisect_right(self.starts.times, time), self._ends
        blocks = (at for at in range(0, begun, _BLOCK) if self._last_ends[at // _BLOCK] > time)
        return [
            int(self._jobs[at])
            for first in blocks
            for at in range(first, min(begun, first + _BLOCK))
            if ends[at] > time
        ]


class Timeline:
    def __init__(self, running: Iterable[Stay], queued: Iterable[Stay], first: float | None) -> None:
        self.running, self.queued = Stays(running, first or 0.0), Stays(queued, first or 0.0)
        edges = (self.running.starts, self.running.ends, self.queued.starts, self.queued.ends)
        self.moments = array("d", sorted(chain([first or 0.0], *(each.times for each in edges))))
