"""Running totals for each label, from which crunchstat-summary's table is made."""

from __future__ import annotations

import math
from collections import Counter
from itertools import compress
from operator import add, truediv

from bftop.crunchstat.columns import Columns
from bftop.crunchstat.reader import Sample

_SUMS = (("user", "sys"), ("tx", "rx"))
MOST_METRICS = 64


class Metric:
    __slots__ = ("highest", "highest_rate", "last")

    def __init__(self) -> None:
        self.highest = 0.0
        self.highest_rate: float | None = None
        self.last: dict[int, float] = {}
        """By task."""

    def add_rate(self, rate: float) -> None:
        if self.highest_rate is None or rate > self.highest_rate:
            self.highest_rate = max(0.0, rate)


def _pair(names: tuple[str, ...]) -> tuple[str, int, int] | None:
    """The two fields that are also reported as their sum."""
    for first, second in _SUMS:
        if first in names and second in names:
            return f"{first}+{second}", names.index(first), names.index(second)
    return None


class LabelTotals:
    def __init__(self) -> None:
        self.metrics: dict[str, Metric] = {}
        self.points: Counter[int] = Counter()
        self.peaks: dict[int, float] = {}
        """By task, for every task with this label; minus infinity until it has a point."""

    def _metric(self, name: str) -> Metric:
        metric = self.metrics.get(name)
        if metric is None:
            metric = Metric()
            if len(self.metrics) < MOST_METRICS:
                self.metrics[name] = metric
        return metric

    def add(self, task: int, sample: Sample) -> None:
        (_, names, delta_names), values, dt, deltas = sample
        if pair := _pair(names):
            names, values = (*names, pair[0]), [*values, values[pair[1]] + values[pair[2]]]
        for name, value in zip(names, values, strict=True):
            metric = self._metric(name)
            metric.last[task] = value
            if value > metric.highest:
                metric.highest = value
        peak = self.peaks.setdefault(task, -math.inf)
        if dt:
            self.points[task] += 1
            total = 0.0
            for name, delta in zip(delta_names, deltas, strict=True):
                self._metric(name).add_rate(delta / dt)
                total += delta
            if pair := _pair(delta_names):
                self._metric(pair[0]).add_rate((deltas[pair[1]] + deltas[pair[2]]) / dt)
            if total / dt > peak:
                self.peaks[task] = total / dt

    def add_columns(self, tasks: list[int], columns: Columns) -> None:
        (_, names, delta_names), values, dts, deltas = columns.shape, columns.values, columns.dts, columns.deltas
        if pair := _pair(names):
            names, values = (*names, pair[0]), [*values, list(map(add, values[pair[1]], values[pair[2]]))]
        last_rows = dict(zip(tasks, range(len(tasks)), strict=True))
        for name, column in zip(names, values, strict=True):
            metric = self._metric(name)
            metric.last.update(zip(last_rows, map(column.__getitem__, last_rows.values()), strict=True))
            metric.highest = max(metric.highest, max(column))
        peaks = self.peaks
        peaks.update({task: -math.inf for task in last_rows if task not in peaks})
        if not all(dts):
            tasks, deltas = list(compress(tasks, dts)), [list(compress(column, dts)) for column in deltas]
            dts = list(filter(None, dts))
        if not dts:
            return
        self.points.update(tasks)
        sums = deltas[0]
        for index, (name, column) in enumerate(zip(delta_names, deltas, strict=True)):
            self._metric(name).add_rate(max(map(truediv, column, dts)))
            sums = list(map(add, sums, column)) if index else sums
        rates = list(map(truediv, sums, dts))
        if pair := _pair(delta_names):
            paired = rates if len(deltas) == 2 else map(truediv, map(add, deltas[pair[1]], deltas[pair[2]]), dts)
            self._metric(pair[0]).add_rate(max(paired))
        for task, rate in zip(tasks, rates, strict=True):
            if rate > peaks[task]:
                peaks[task] = rate
