"""A debug log's times name no zone. This finds the seconds that make them a transactions log's."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from bftop.replay.lines import head_lines
from bftop.replay.moments import local_to_epoch
from bftop.replay.source import Source
from bftop.workqueue import prefix, transactions

_DISPATCH = re.compile(rb"(?m)^(.{22}).*: tx to \S+ \((\S+)\): task (\d+)\s*$")
_CONNECTION = re.compile(rb"(?m)^\s*(\d{15,17}) +\d+ +WORKER +worker\S+ +(?:CONNECTION +)?(\S+:\d+)\s+(?!DIS)")
_ZONE_STEP_S = 900
_FARTHEST_ZONE_S = 50400
_SAME_EVENT_S = 60
_SEARCHED_BYTES = 256 << 20
_OVERLAP = 300


def _search(source: Source, pattern: bytes, needle: bytes) -> Iterator[bytes]:
    """The first group of each match. `needle` is in every match, and is quick to look for."""
    copy, offset = source.reopened(), 0
    while offset < _SEARCHED_BYTES and (data := copy.read(offset, 1 << 20)):
        if needle in data:
            yield from re.findall(pattern, data)
        offset += len(data) - _OVERLAP * (len(data) == 1 << 20)


def _first_line(talk: Source) -> tuple[bytes, float] | None:
    """A PID and a time. The very first line may be in another zone than the rest."""
    matches = [match for line in head_lines(talk.head) if (match := prefix.PREFIX.match(line))][:2]
    spelled = prefix.time_or_none(matches[-1].string) if matches else None
    return None if spelled is None else (matches[-1][3], spelled)


def _shared_events(talk: Source, record: Source) -> Iterator[tuple[float, float | None]]:
    """Times of what may be one event in both logs, exact and as spelled."""
    first, start = _first_line(talk), transactions.RECORD.search(record.head)
    if dispatch := _DISPATCH.search(talk.head):
        place = rb"(?:%b|worker\S+)" % re.escape(dispatch[2])
        for exact in _search(record, rb"(\d{15,17}) +\d+ +TASK +%b +RUNNING +%b " % (dispatch[3], place), b"RUNNING"):
            yield int(exact) / 1e6, prefix.time_or_none(dispatch[1])
    elif first and start and first[0] == start[2]:
        yield int(start[1]) / 1e6, first[1]
    if joined := _CONNECTION.search(record.head):
        greeting = b"(%b) running CCTools" % joined[2]
        for spelled in _search(talk, rb"(?m)^(.{22}).*" + re.escape(greeting), greeting):
            yield int(joined[1]) / 1e6, prefix.time_or_none(spelled)


def measured(talk: Source, record: Source) -> float | None:
    """None if the two logs are not seen to share an event."""
    for exact, spelled in () if talk.is_pipe or record.is_pipe else _shared_events(talk, record):
        offset = round((exact - (spelled or 0.0)) / _ZONE_STEP_S) * _ZONE_STEP_S
        if spelled and abs(offset) <= _FARTHEST_ZONE_S and abs(exact - spelled - offset) < _SAME_EVENT_S:
            return offset
    return None


def assumed(talk: Source) -> float:
    """As if it were written in this machine's zone."""
    spelled = first[1] if (first := _first_line(talk)) else time.time()
    return round(local_to_epoch(spelled) - spelled)
