"""When blocks fall silent: which one stopped first in cause, and which only because of it."""

from __future__ import annotations

from bftop.bifrost.block import Block
from bftop.bifrost.findings import Finding
from bftop.bifrost.pipeline import WAITING, Pipeline
from bftop.bifrost.ring import Ring
from bftop.bifrost.sample import parse_point
from bftop.panels import units

_JITTER_S = 0.02
_FULL = 0.75
_FIRST_GULP_S = 12.0
_STARTING_S = 30.0


def _is_unfed(block: Block) -> bool:
    return block.packets is not None and block.is_capture and block.packets.is_unfed


def _by_timings(pipeline: Pipeline, writer: Block | None, reader: Block) -> bool:
    """Whether the order of the last updates shows that `reader` left data unread."""
    written = pipeline.last_progress(writer) if writer else None
    if writer is None or written is None or reader.updated is None or writer is reader:
        return False
    if _is_unfed(writer) and writer.packets and writer.packets.moved_at:
        written = writer.packets.moved_after
    lead = written - reader.updated
    if lead > 1.2 * max(reader.usual_period, writer.gulp) + _JITTER_S:
        return True
    # A reader with a backlog needs a whole gulp more after its writer's last one. This one did not finish it.
    had_backlog = (reader.acquire or 0.0) < WAITING * reader.gulp and reader.gulp >= 0.5 * writer.gulp
    return had_backlog and lead > -0.5 * reader.gulp


def _left_unread(pipeline: Pipeline, ring: Ring, reader: Block) -> bool:
    fill = ring.measured_fill
    if fill is not None and len(ring.readers) == 1:
        if fill >= _FULL:
            return True
        if fill <= ring.gulp_share <= 0.5:
            return False
    if _by_timings(pipeline, ring.writer, reader):
        return True
    if fill is None or fill < _FULL:
        return False
    if any(_by_timings(pipeline, ring.writer, other) or _is_at_work_on_a_backlog(other) for other in ring.readers):
        return False
    # Someone holds this full ring: the reader that stopped first, unless one shows no timings at all.
    return all(other.updated is not None and other.updated >= (reader.updated or 0.0) for other in ring.readers)


def _is_at_work_on_a_backlog(reader: Block) -> bool:
    """A slow reader makes a quick writer pause for far longer than the writer's own period."""
    enough = WAITING * reader.gulp
    return (
        not reader.overdue
        and reader.gulp > 0
        and ((reader.acquire or 0.0) < enough or (reader.reserve or 0.0) > enough)
    )


def _has_just_made_room(pipeline: Pipeline, writer: Block, reader: Block) -> bool:
    """The reader has finished one gulp since the writer's last, too lately for the writer to have used the room."""
    freed = reader.updated or 0.0
    is_first = freed - reader.gulp <= (writer.updated or 0.0) + _JITTER_S
    return is_first and pipeline.time - freed < 1.5 * (writer.process or 0.0) + _JITTER_S


def _is_held(pipeline: Pipeline, block: Block) -> bool:
    """Whether it stopped because one of its rings has no room."""
    for key in block.outputs:
        ring = pipeline.rings[key]
        fill = ring.measured_fill
        if fill is not None and fill >= _FULL:
            return True
        if ring.lossy or _is_unfed(block) or (fill is not None and fill + 2 * ring.gulp_share < _FULL):
            continue
        for reader in ring.readers:
            # A reader that has moved on since would have made room.
            idle = reader.overdue or (reader.updated or 0.0) <= (block.updated or 0.0) + 0.5 * block.gulp
            if reader is not block and idle and _left_unread(pipeline, ring, reader):
                return True
            if (
                fill is None
                and _is_at_work_on_a_backlog(reader)
                and (idle or _has_just_made_room(pipeline, block, reader))
            ):
                return True
    return False


def _undecided(writer: Block | None) -> bool:
    """A capture that has been read only once may be writing its files with no data coming."""
    return bool(writer and writer.packets and not writer.overdue and len(writer.packets.readings) < 2)


def _awaits_a_first_gulp(pipeline: Pipeline, block: Block) -> bool:
    """A slow reader has no timings until its first gulp is done, and a quick writer fills their ring before that."""
    if pipeline.time - (pipeline.last_progress(block) or 0.0) > _FIRST_GULP_S or _is_unfed(block):
        return False

    def is_starting(reader: Block) -> bool:
        began = min((pipeline.sample.files[path][0] for path in reader.paths), default=0) / 1000
        return reader.updated is None and pipeline.time - began < _STARTING_S

    return any(
        ring.readers
        and not ring.lossy
        and (ring.measured_fill is None or ring.measured_fill >= _FULL)
        and all(map(is_starting, ring.readers))
        for ring in (pipeline.rings[key] for key in block.outputs)
    )


def _is_resting(pipeline: Pipeline, block: Block) -> bool:
    """An X-engine block that says it is not running skips its gulps, writes no timings and holds nobody up."""
    stats = pipeline.sample.files.get(f"{block.name}/stats")
    writers = [pipeline.rings[key].writer for key in block.inputs]
    return (
        stats is not None
        and parse_point(stats[1]).get("state", "").startswith(("waiting", "stopped"))
        and bool(writers)
        and all(writer and not writer.overdue for writer in writers)
    )


def _or_untimed_reader(pipeline: Pipeline, block: Block) -> str:
    unmeasured = (
        ring for key in block.outputs if (ring := pipeline.rings[key]).measured_fill is None and not ring.lossy
    )
    untimed = [reader for ring in unmeasured for reader in ring.readers if reader.updated is None]
    return (
        f"; or it waits for {untimed[0].short_name}, which logs no timings" if untimed and not _is_unfed(block) else ""
    )


def find(pipeline: Pipeline) -> list[Finding]:
    if pipeline.sample.process.state == "stopped":
        sources = [block for block in pipeline.overdue if block.is_source] or pipeline.overdue[:1]
        return [_no_data(pipeline, block, ": the process is stopped (SIGSTOP or a debugger)") for block in sources]
    found = []
    unplaced = []
    for block in pipeline.overdue:
        inputs = [pipeline.rings[key] for key in block.inputs]
        traced = [ring for ring in inputs if ring.fill_source == "measured" or _has_timed_writer(pipeline, ring)]
        if _is_resting(pipeline, block):
            block.state = "idle"
        elif _awaits_a_first_gulp(pipeline, block):
            pipeline.undecided = True
        elif _is_held(pipeline, block):
            found += _untimed_holders(pipeline, block)
        elif block.is_source:
            waiting = ": its readers are waiting" * any(each.updated is not None for each in pipeline.readers_of(block))
            found.append(_no_data(pipeline, block, _or_untimed_reader(pipeline, block) or waiting))
        elif not traced:
            unplaced.append(block)
        elif all(_left_unread(pipeline, ring, block) and not _undecided(ring.writer) for ring in traced):
            found.append(_stalled(pipeline, block, traced[0]))
    if unplaced and not found:
        found.append(_stalled(pipeline, min(unplaced, key=lambda block: block.updated or 0.0), None))
    _estimate_fills(pipeline)
    return found


def _has_timed_writer(pipeline: Pipeline, ring: Ring) -> bool:
    return ring.writer is not None and pipeline.last_progress(ring.writer) is not None


def _silence(pipeline: Pipeline, block: Block) -> str:
    return units.duration(round(pipeline.time - (pipeline.last_progress(block) or pipeline.time)))


def _no_data(pipeline: Pipeline, block: Block, evidence: str) -> Finding:
    block.state = "no_data"
    what = "has received no packets" if block.is_capture else "has produced no data"
    message = f"{block.short_name} {what} for {_silence(pipeline, block)}{evidence}"
    return Finding("no_data", "critical", block.name, message)


def _stalled(pipeline: Pipeline, block: Block, ring: Ring | None) -> Finding:
    block.state = "stalled"
    message = f"{block.short_name} has stalled: no gulp for {_silence(pipeline, block)}"
    message += f" (one takes {units.duration(block.usual_period)})"
    if ring is None:
        message += "; what feeds it is not logged"
    elif ring.measured_fill is not None and (len(ring.readers) == 1 or ring.measured_fill >= _FULL):
        message += f", with {ring.key} {units.percent(ring.fill)} full"
    elif ring.writer:
        message += f", though {ring.writer.short_name} had data for it"
    return Finding("stalled", "critical", block.name, message + _or_untimed_reader(pipeline, block))


def _untimed_holders(pipeline: Pipeline, writer: Block) -> list[Finding]:
    """A full ring that no timed reader accounts for."""
    found = []
    for ring in (pipeline.rings[key] for key in writer.outputs):
        timed = [reader for reader in ring.readers if reader.updated is not None]
        explained = any(_left_unread(pipeline, ring, reader) or _is_at_work_on_a_backlog(reader) for reader in timed)
        if (ring.measured_fill or 0.0) >= _FULL and not explained:
            suspects = [reader for reader in ring.readers if reader not in timed]
            who = " or ".join(reader.short_name for reader in suspects) or "a reader that is not logged"
            message = (
                f"{writer.short_name} has waited {_silence(pipeline, writer)} for room in {ring.key}, held by {who}"
            )
            found.append(
                Finding("ring_full", "critical", suspects[0].name if len(suspects) == 1 else None, message, ring.key)
            )
    return found


def _estimate_fills(pipeline: Pipeline) -> None:
    """Between stopped blocks a ring is full if its reader left data behind, and empty if all caught up."""
    for ring in pipeline.rings.values():
        writer = ring.writer
        if ring.fill_source or ring.lossy or ring.unallocated or not (writer and writer.overdue and ring.readers):
            continue
        if all(reader.overdue for reader in ring.readers):
            behind = any(_by_timings(pipeline, writer, reader) for reader in ring.readers)
            if not behind or (writer.state == "stale" and len(writer.outputs) == 1):
                ring.fill, ring.fill_source = float(behind), "estimated"
