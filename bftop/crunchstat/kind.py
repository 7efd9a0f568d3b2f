"""crunchstat logs as a kind for the player."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from bftop.crunchstat import reader
from bftop.crunchstat.model import Job, Origin
from bftop.crunchstat.summary import summarise
from bftop.crunchstat.views import CrunchLayout
from bftop.panels.text import decode, shared_start
from bftop.replay.kind import Kind, Plan, Settings, Summary, Track
from bftop.replay.lines import head_lines
from bftop.replay.source import Source

_CRUNCH1 = re.compile(rb"(?m)^\s*[^\n]{19,24} %b \d+ \d* " % reader.UUID)
_NOTICE = re.compile(rb"(?m)^\S*(?:Z|crunchstat:) notice: (?:reading stats from|monitoring temp dir) ")
_SAMPLE_LIKE = re.compile(
    rb"(?m)(?:^|Z |crunchstat: )(?:cpu|mem|net:|blkio|statfs|procmem|keepca|fuseop)\S{0,70} \d[^\r\n]*"
)
_MOUNT_LABELS = re.compile(rb" (?:keepcalls|keepcache|fuseops|net:keep0) \d")
_CONTAINER_LABELS = re.compile(rb" (?:cpu|mem|statfs) \d")


def _job_name(source: Source, others: Sequence[Source]) -> str:
    """Crunch2 lines do not name their container, so the path must."""
    if uuids := re.findall(reader.UUID, os.fsencode(source.path)):
        return bytes(uuids[-1]).decode()
    twins = sum(os.path.basename(other.name) == os.path.basename(source.name) for other in others)
    return os.path.basename(source.name) if twins == 1 else source.name


def _origins(sources: Sequence[Source]) -> list[Origin]:
    """A container's mount and host logs belong with its own log: the one whose path is most like theirs."""

    def is_host(source: Source) -> bool:
        return "hoststat" in os.path.basename(source.path).lower() or b" procmem " in source.head

    def is_mount(source: Source) -> bool:
        return bool(_MOUNT_LABELS.search(source.head)) and not _CONTAINER_LABELS.search(source.head)

    containers = [
        source for source in sources if not (is_host(source) or is_mount(source) or _CRUNCH1.search(source.head))
    ]
    folders: dict[str, list[Source]] = {}
    for container in containers:
        folders.setdefault(os.path.dirname(container.path), []).append(container)
    origins = []
    for source in sources:
        near = folders.get(os.path.dirname(source.path), [])
        owner = (
            source
            if source in near
            else max(near, key=lambda other: len(shared_start([other.path, source.path])), default=source)
        )
        origins.append(Origin(_job_name(owner, sources), is_host(source) and owner is not source))
    return origins


def _first_time(source: Source) -> float | None:
    return next((time for line in head_lines(source.head) if (time := reader.stamp_of(line)) is not None), None)


def _without_own_output(sources: Sequence[Source]) -> list[Source]:
    """What a container prints can look like a sample."""
    places = [os.path.split(source.unpacked_path.lower()) for source in sources]
    containers = {folder for folder, name in places if name == "crunchstat.txt"}
    return [
        source
        for source, (folder, name) in zip(sources, places, strict=True)
        if not (folder in containers and name in ("stdout.txt", "stderr.txt"))
    ]


class Crunchstat(Kind[Job]):
    flags = ("--job-uuid", "--group-by")

    def recognises(self, source: Source) -> bool:
        head = source.head
        return bool(_CRUNCH1.search(head) or _NOTICE.search(head)) or any(
            isinstance(event.content, reader.Sample)
            for match in _SAMPLE_LIKE.finditer(head)
            for event in reader.read_line(match[0].removeprefix(b"Z "))
        )

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        starts = {source: _first_time(source) for source in _without_own_output(sources)}
        # Totals take each task's last value, so the parts of a split log must be read in order.
        sources = sorted(starts, key=lambda source: starts[source] or 0.0)
        tracks = [Track(each, reader.IntervalClock() if starts[each] is None else reader.stamp_of) for each in sources]
        origins = _origins(sources)
        # Only Crunch1 lines say whose they are.
        unnamed = {origin for source, origin in zip(sources, origins, strict=True) if not _CRUNCH1.search(source.head)}
        timed = any(start is not None for start in starts.values())
        return Plan(
            Job(origins, settings), tracks, "utc" if timed else "elapsed", independent=True, one_stream=len(unnamed) < 2
        )

    def layout(self, settings: Settings) -> CrunchLayout:
        return CrunchLayout(settings.group_by)

    def summary(self, state: Job, settings: Settings) -> Summary:
        return summarise(state)

    def rewrite(self, record: bytes, settings: Settings) -> bytes:
        match = reader.PREFIX.match(record) if settings.job_uuid else None
        return record.replace(match[2], (settings.job_uuid or "").encode()) if match and match[2] else record

    def readable(self, record: bytes) -> str:
        return reader.masked(decode(record))


KIND = Crunchstat()
