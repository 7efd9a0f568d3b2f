"""The fast way to totals: many lines of one label, checked and converted a column at a time.

It takes only lines that the line-by-line reader would read in just the same way, and declines the rest.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import NamedTuple

from bftop.crunchstat import reader
from bftop.crunchstat.reader import Event, Sample, Shape

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_CRUNCH1_STAMP = b"0000-00-00_00:00:00 "
_CRUNCH2_STAMP = b"0000-00-00T00:00:00.000000000Z "
_JOB = re.compile(reader.UUID)

Column = tuple[bytes, ...]


class Columns(NamedTuple):
    """Samples of one shape. A `dt` of 0 marks a line without an interval."""

    shape: Shape
    owners: Sequence[tuple[bytes, bytes]] | None
    """Each line's job and task, where lines name them."""
    earliest: float
    latest: float
    values: list[list[float]]
    dts: list[float]
    deltas: list[list[float]]


def read_columns(lines: list[bytes]) -> tuple[list[Columns], list[Event]] | None:
    """The samples by label, and the other events; None if any sample is irregular."""
    labels: defaultdict[bytes, list[list[bytes]]] = defaultdict(list)
    others = []
    middle = reader.PREFIX.match(lines[len(lines) // 2])
    if middle is None:
        return None
    if middle[2]:
        at = 6
        for line in lines:
            words = line.split(b" ")
            if len(words) > 8 and words[5] == b"crunchstat:" and words[7][-1:].isdigit():
                labels[words[6]].append(words)
            elif len(words) < 6 or words[4] != b"stderr" or reader.MARKER in line or len(words[1]) != 27:
                others.append(line)
    else:
        at = 2 if middle.string.startswith(reader.MARKER, middle.end()) else 1
        for line in lines:
            words = line.split(b" ")
            if len(words) > at + 2 and words[at + 1][-1:].isdigit():
                labels[words[at]].append(words)
            else:
                others.append(line)
    events = [event for line in others for event in reader.read_line(line)]
    found = []
    for rows in labels.values():
        if columns := _convert(rows, at):
            found.append(columns)
        else:
            events += [event for row in rows for event in reader.read_line(b" ".join(row))]
    return None if any(isinstance(event.content, Sample) for event in events) else (found, events)


def _convert(rows: list[list[bytes]], at: int) -> Columns | None:
    """`at` is the label's place in a row."""
    lengths = set(map(len, rows))
    model = max(rows, key=len) if len(lengths) > 1 else rows[0]
    sample = reader.read_sample(model[at:])
    if sample is None or not reader.is_known(model[at]):
        return None
    end = at + 1 + 2 * len(sample.values)
    if len(lengths) > 1:
        if lengths != {end, len(model)}:
            return None
        filler = [*model[end : end + 2], b"0", *model[end + 3 :]]
        rows = [row + filler if len(row) == end else row for row in rows]
    count, table = len(rows), list(zip(*rows, strict=True))
    numeric = [*range(at + 1, end, 2), *range(end + 2, len(model), 2)]
    first_fixed = 4 if at == 6 else 1
    if any(
        table[index].count(model[index]) != count for index in range(first_fixed, len(model)) if index not in numeric
    ):
        return None
    converted = [column for index in numeric if (column := _numbers(table[index])) is not None]
    template = _CRUNCH1_STAMP if at == 6 else _CRUNCH2_STAMP
    if len(converted) < len(numeric) or (b" ".join(table[0]) + b" ").translate(_ZEROS) != template * count:
        return None
    earliest, latest = reader.seconds_of(min(table[0])), reader.seconds_of(max(table[0]))
    if earliest is None or latest is None:
        return None
    owners = _owners(table) if at == 6 else None
    if (at == 6 and owners is None) or (at == 2 and table[1][0] != b"crunchstat:"):
        return None
    fields = len(sample.values)
    dts = converted[fields] if len(model) > end else []
    if (
        any(not abs(sum(column)) < reader.LARGEST / 2 for column in converted)
        or min(filter(None, dts), default=1) < 1e-6
    ):
        return None
    return Columns(sample.shape, owners, earliest, latest, converted[:fields], dts, converted[fields + 1 :])


def _is_uniform(column: Column) -> bool:
    return column[0] == column[-1] and column.count(column[0]) == len(column)


def _distinct(column: Column) -> Collection[bytes]:
    return column[:1] if _is_uniform(column) else set(column)


def _numbers(column: Column) -> list[float] | None:
    if _is_uniform(column):
        return (one := reader.numbers(column[:1])) and one * len(column)
    return reader.numbers(column)


def _owners(table: list[Column]) -> list[tuple[bytes, bytes]] | None:
    """Each line's job and task; None unless every prefix is a plain one."""
    jobs, tasks = _distinct(table[1]), set(table[3])
    if not (
        table[4][0] == b"stderr"
        and all(map(_JOB.fullmatch, jobs))
        and all(map(bytes.isdigit, (*_distinct(table[2]), *tasks)))
        and max(map(len, tasks)) < 10
    ):
        return None
    # One object for the job is hashed once, however many lines name it.
    return list(zip(table[1] if len(jobs) > 1 else repeat(table[1][0]), table[3], strict=False))
