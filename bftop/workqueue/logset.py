"""Tells the three logs apart, and works out which of them describe the same run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from bftop.errors import Failure
from bftop.replay.kind import Track
from bftop.replay.lines import head_lines
from bftop.replay.source import Source
from bftop.workqueue import debug, performance, prefix, transactions
from bftop.workqueue.model import Manager, Reader

_NOT_MANAGERS = re.compile(rb"(?:work_queue|vine)_(worker|factory|pool)")
_WORKER_TALK = re.compile(rb"(?:wq|vine): (?:rx from|tx to) (?:master|manager):|: connected to (?:master|manager) ")
_MANAGER_TALK = re.compile(
    rb"(?:wq|vine): (?:rx from|tx to) \S+ \(|(?:wq|vine): (?:Work Queue is listening|manager start)"
)
_DISPATCH = re.compile(rb"(?m)^(.{22}).*: tx to \S+ \S+ task (\d+)\s*$")
_ZONE_STEP_S = 900
# The debug log drops fractions of a hundredth; this keeps its lines after their transactions.
_DEBUG_LAG_S = 0.0101
_SEARCHED_BYTES = 256 << 20


def dialect_of(source: Source) -> str | None:
    head = source.head
    if transactions.RECORD.search(head) or re.search(rb"(?m)^# (?:date )?time (?:manager|master)[_-]pid ", head):
        return "transactions"
    if performance.HEADER.search(head):
        return "performance"
    prefixes = [match for line in head_lines(head) if (match := prefix.PREFIX.match(line))]
    programs = b" ".join({match[2] or match[4] or b"" for match in prefixes})
    if not _MANAGER_TALK.search(head) and ((other := _NOT_MANAGERS.search(programs)) or _WORKER_TALK.search(head)):
        role = "factory" if other and other[1] != b"worker" else "worker"
        raise Failure(
            f"{source.name}: this is a {role}'s log; bftop needs the manager's debug, transactions or performance log"
        )
    # Makeflow can write megabytes before its first line about workers.
    is_manager = any(match[5] in (b"wq", b"vine") for match in prefixes) or re.search(
        rb"makeflow|work_queue|vine", programs
    )
    return "debug" if is_manager else None


def _with_rotated_parts(sources: Sequence[Source]) -> Iterator[Source]:
    by_path = {source.path: source for source in sources}
    for source in sources:
        if not (source.path.lower().endswith(".old") and source.path[:-4] in by_path):
            earlier = by_path.get(source.path + ".old") or by_path.get(source.path + ".OLD")
            yield source.after(earlier) if earlier and not earlier.is_pipe else source


def _first_debug_line(source: Source) -> tuple[bytes, float] | None:
    stamp = prefix.DebugStamp()
    for line in head_lines(source.head):
        if (time := stamp(line)) is not None and (match := prefix.PREFIX.match(line)):
            return match[3], time
    return None


def _dispatch_time(source: Source, task: bytes) -> float | None:
    wanted = re.compile(rb"(?m)^\s*(\d{15,17}) +\d+ +TASK +%b +RUNNING " % task)
    copy, offset = source.reopened(), 0
    while offset < _SEARCHED_BYTES and len(data := copy.read(offset, 1 << 20)) > 100:
        if match := wanted.search(data):
            return int(match[1]) / 1e6
        offset += len(data) - 100
    return None


def _zone_offset(talk: Source, record: Source) -> float | None:
    """What makes the debug log's zoneless times the transactions log's; None if they are not of one manager."""
    first, start = _first_debug_line(talk), transactions.RECORD.search(record.head)
    if first is None or start is None or talk.is_pipe or record.is_pipe:
        return None
    pairs: list[tuple[float | None, float]] = [(int(start[1]) / 1e6, first[1])] if first[0] == start[2] else []
    if (dispatch := _DISPATCH.search(talk.head)) and (time := prefix.time_or_none(dispatch[1])) is not None:
        pairs.insert(0, (_dispatch_time(record, dispatch[2]), time))
    for index, (exact, local) in enumerate(pairs):
        offset = round(((exact or 0.0) - local) / _ZONE_STEP_S) * _ZONE_STEP_S
        if exact and abs(offset) <= 50400 and (abs(exact - local - offset) < 60 or (index or not dispatch)):
            return offset + _DEBUG_LAG_S
    return None


def arrange(sources: Sequence[Source], *, keeps_history: bool) -> tuple[list[Track], list[Reader], list[str]]:
    """The tracks, a reader for each, and notes on logs that were left out.

    Where a run has several logs, the transactions log is believed, and the debug log adds names and files.
    """
    folders: dict[str, dict[str, list[Source]]] = {}
    for source in _with_rotated_parts(sources):
        folder = folders.setdefault(os.path.dirname(os.path.abspath(source.path)), {})
        folder.setdefault(dialect_of(source) or "debug", []).append(source)
    pairs: list[tuple[Track, Reader]] = []
    notes = []
    for folder in folders.values():
        talks, records = folder.get("debug", []), folder.get("transactions", [])
        detailed = len(talks) + len(records)
        for record in records:
            manager = Manager(keeps_history=keeps_history)
            offsets = ((talk, offset) for talk in talks if (offset := _zone_offset(talk, record)) is not None)
            aide = next(offsets, None)
            engine = (
                "TaskVine" if re.search(rb"MANAGER (?:\d+|manager_pid) START| READY ", record.head) else "Work Queue"
            )
            reader = transactions.TransactionsReader(manager, engine=engine, aided=aide is not None)
            pairs.append((Track(record, transactions.stamp_of), reader))
            if aide:
                talks.remove(aide[0])
                helper = debug.DebugReader(manager, aide=True, counts_bytes=b"TRANSFER" not in record.head)
                pairs.append((Track(aide[0], prefix.DebugStamp(aide[1])), helper))
        pairs += [
            (Track(talk, prefix.DebugStamp()), debug.DebugReader(Manager(keeps_history=keeps_history)))
            for talk in talks
        ]
        counters = folder.get("performance", [])
        if detailed and len(counters) > detailed:
            notes.append("performance logs beside more detailed logs are not read")
        for source in [] if detailed else counters:
            pairs.append(
                (
                    Track(source, transactions.stamp_of),
                    performance.PerformanceReader(Manager(keeps_history=keeps_history)),
                )
            )
    return [track for track, _ in pairs], [reader for _, reader in pairs], notes
