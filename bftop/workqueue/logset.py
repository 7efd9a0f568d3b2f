"""Tells the three logs apart, and works out which of them describe the same run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from bftop.errors import Failure
from bftop.replay.kind import Track
from bftop.replay.lines import head_lines
from bftop.replay.source import Source
from bftop.workqueue import debug, performance, prefix, transactions, zones
from bftop.workqueue.joint import Joint, JointReader
from bftop.workqueue.model import Manager, Reader

_NOT_MANAGERS = re.compile(rb"(?:work_queue|vine)_(worker|factory|pool)")
_WORKER_TALK = re.compile(rb"(?:wq|vine): (?:rx from|tx to) (?:master|manager):|: connected to (?:master|manager) ")
_MANAGER_TALK = re.compile(
    rb"(?:wq|vine): (?:rx from|tx to) \S+ \(|(?:wq|vine): (?:Work Queue is listening|manager start)"
)
# The debug log drops fractions of a hundredth; this keeps its lines after their transactions.
_DEBUG_LAG_S = 0.0101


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
    by_name = {source.unpacked_path.lower(): source for source in sources}
    for source in sources:
        name = source.unpacked_path.lower()
        if not (name.endswith(".old") and name[:-4] in by_name):
            earlier = by_name.get(name + ".old")
            yield source.after(earlier) if earlier and not earlier.is_pipe else source


def _pairs(records: list[Source], talks: list[Source]) -> dict[Source, tuple[Source, float]]:
    """For each transactions log that has one: its debug log, and that log's zone."""
    found = {}
    talks = list(talks)
    for record in records:
        offsets = ((talk, offset) for talk in talks if (offset := zones.measured(talk, record)) is not None)
        if pair := next(offsets, None):
            found[record] = pair
            talks.remove(pair[0])
    if len(talks) == 1 == len(left := [record for record in records if record not in found]):
        found[left[0]] = (talks[0], zones.assumed(talks[0]))
    return found


def _detailed(records: list[Source], talks: list[Source], keeps_history: bool) -> Iterator[tuple[Track, Reader]]:
    pairs = _pairs(records, talks)
    for record in records:
        track = Track(record, transactions.stamp_of)
        engine = "TaskVine" if re.search(rb"MANAGER (?:\d+|manager_pid) START| READY ", record.head) else "Work Queue"
        if record in pairs:
            talk, offset = pairs[record]
            joint = Joint(engine=engine, keeps_history=keeps_history, logs_transfers=b"TRANSFER" in record.head)
            yield track, JointReader(joint, is_debug=False)
            yield Track(talk, prefix.DebugStamp(offset + _DEBUG_LAG_S)), JointReader(joint, is_debug=True)
        else:
            yield track, transactions.TransactionsReader(Manager(keeps_history=keeps_history), engine=engine)
    paired = {talk for talk, _ in pairs.values()}
    for talk in talks:
        if talk not in paired:
            yield Track(talk, prefix.DebugStamp()), debug.DebugReader(Manager(keeps_history=keeps_history))


def arrange(sources: Sequence[Source], *, keeps_history: bool) -> tuple[list[Track], list[Reader], list[str]]:
    """The tracks, a reader for each, and notes on logs that were left out."""
    folders: dict[str, dict[str, list[Source]]] = {}
    for source in _with_rotated_parts(sources):
        folder = folders.setdefault(os.path.dirname(os.path.abspath(source.path)), {})
        folder.setdefault(dialect_of(source) or "debug", []).append(source)
    pairs: list[tuple[Track, Reader]] = []
    notes = []
    for folder in folders.values():
        detailed = list(_detailed(folder.get("transactions", []), folder.get("debug", []), keeps_history))
        counters = folder.get("performance", [])
        if detailed and len(counters) > len(detailed):
            notes.append("performance logs beside more detailed logs are not read")
        pairs += detailed or [
            (Track(source, transactions.stamp_of), performance.PerformanceReader(Manager(keeps_history=keeps_history)))
            for source in counters
        ]
    return [track for track, _ in pairs], [reader for _, reader in pairs], notes
