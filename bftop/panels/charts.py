"""Sparklines, bars, tall charts, histograms and time axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

from bftop.panels import units
from bftop.panels.text import ACCENT, DIM, PLAIN, Line, pad

LEVELS = "▁▂▃▄▅▆▇█"
GAP = 255
"""In a byte history of percentages, a sample with no value."""

Values = Sequence[float | None]


def level(value: float | None, top: float, near_zero: float = 0.0) -> str:
    """A gap is blank, near zero is the lowest bar, and anything more is taller than that."""
    if value is None:
        return " "
    if value < -near_zero:
        return "▼"
    if value <= near_zero or top <= 0:
        return LEVELS[0]
    return LEVELS[max(1, round(min(1.0, value / top) * 7))]


_PERCENT_LEVELS = {value: level(value if value <= 100 else None, 100, 1) for value in range(256)}


def percent_sparkline(history: bytes | bytearray, width: int) -> str:
    """The newest `width` entries of a byte history, at the right."""
    return history[-width:].decode("latin-1").translate(_PERCENT_LEVELS).rjust(width)


def highest(values: Values) -> float:
    return max((value for value in values if value is not None), default=0.0)


def sparkline(values: Values, top: float | None = None, near_zero: float = 0.0) -> str:
    top = highest(values) if top is None else top
    return "".join([level(value, top, near_zero) for value in values])


def bar(share: float | None, width: int, style: str = ACCENT) -> Line:
    """Blank when unknown, so that it cannot be taken for empty."""
    if share is None:
        return [(" " * width, PLAIN)]
    filled = min(width, max(round(share * width), 1 if share >= 0.02 else 0))
    return [("█" * filled, style), ("·" * (width - filled), DIM)]


@lru_cache(maxsize=512)
def _split(edges: tuple[int, ...], looks: tuple[tuple[str, str], ...]) -> Line:
    starts = (0, *edges)
    return [(glyph * (edges[index] - starts[index]), style) for index, (glyph, style) in enumerate(looks)]


def split_bar(shares: Sequence[float], looks: tuple[tuple[str, str], ...], width: int) -> Line:
    """Shares that add up to 1, each drawn with its own glyph and style."""
    edges, total = [], 0.0
    for share in shares[:-1]:
        total += share
        edges.append(min(width, round(total * width)))
    return _split((*edges, width), looks)


def tall_chart(
    values: Values, height: int, label: Callable[[float], str], margin: int, style: str = ACCENT
) -> list[Line]:
    """Columns over `height` rows, with a scale in the left `margin`."""
    top = highest(values)
    lines: list[Line] = []
    for row in range(height - 1, -1, -1):
        cells = []
        for value in values:
            eighths = 0 if value is None or value <= 0 else round(value / top * height * 8) - row * 8
            if row == 0 and eighths < 2:
                cells.append(level(value, math.inf))
            else:
                cells.append(LEVELS[min(8, eighths) - 1] if eighths > 0 else " ")
        mark = label(top) if row == height - 1 else label(0) if row == 0 else ""
        lines.append([(pad(mark, margin - 2, right=True) + " │", DIM), ("".join(cells), style)])
    return lines


def histogram(values: Sequence[float], bins: int) -> list[tuple[float, float, int]]:
    """Equal bins over the values' range, as (low, high, count)."""
    if not values:
        return []
    low, high = min(values), max(values)
    if low == high:
        return [(low, high, len(values))]
    counts = [0] * bins
    step = (high - low) / bins
    for value in values:
        counts[min(bins - 1, int((value - low) / step))] += 1
    return [(low + index * step, low + (index + 1) * step, tally) for index, tally in enumerate(counts)]


def resample(values: Values, width: int) -> list[float | None]:
    """Stretched or squeezed to `width` columns. Squeezing keeps the highest, so that spikes survive."""
    columns: list[float | None] = []
    for column in range(width if values else 0):
        first = column * len(values) // width
        group = values[first : max(first + 1, (column + 1) * len(values) // width)]
        columns.append(max((value for value in group if value is not None), default=None))
    return columns or [None] * width


_TICK_STEPS = (0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


def time_axis(start: float, end: float, width: int, zone: units.Zone) -> str:
    """Round times, each label beginning at its moment."""
    if width < 1 or end <= start:
        return " " * width
    least = (end - start) / width * 12
    step = next((step for step in _TICK_STEPS if step >= least), math.ceil(least / 86400) * 86400)
    pattern = "%H:%M:%S" if step < 60 else "%H:%M" if step < 86400 else "%b %d"
    axis = ""
    for tick in range(math.ceil(start / step), math.floor(end / step) + 1):
        column = int((tick * step - start) / (end - start) * width)
        label = units.clock(tick * step, zone, pattern)
        if (
            column >= len(axis)
            and column + len(label) <= width
            and label not in axis
            and (zone != "elapsed" or tick >= 0)
        ):
            axis = axis.ljust(column) + label + " "
    return axis[:width].ljust(width)
