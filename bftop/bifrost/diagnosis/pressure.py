"""Back-pressure: follows waiting writers downstream to the block that they wait for."""

from __future__ import annotations

import math

from bftop.bifrost.block import Block
from bftop.bifrost.findings import Finding
from bftop.bifrost.pipeline import WAITING, Pipeline
from bftop.bifrost.ring import Ring
from bftop.bifrost.sample import Limits
from bftop.panels import units

_FULL = 0.9
_SLIGHTLY_BLOCKED = 0.015
_SAME_PACE = math.log(1.08)
_LEAST_RISE = 0.05


def _has_backlog(block: Block) -> bool:
    """It hardly waits for input, over the window and in its last gulp."""
    return (
        not block.overdue
        and block.starved is not None
        and block.starved < WAITING
        and (block.acquire or 0.0) <= 2 * WAITING * block.gulp
    )


def _behind(readers: list[Block]) -> list[Block]:
    """A reader that waits for room is surely behind; one that is only busy may be lossy."""
    held = [reader for reader in readers if not reader.overdue and (reader.reserve or 0.0) > WAITING * reader.gulp]
    return held or [reader for reader in readers if _has_backlog(reader)]


def _may_be_full(ring: Ring) -> bool:
    fill = ring.measured_fill
    return not ring.lossy and (fill is None or fill + 2 * ring.gulp_share >= 0.5)


def _holder(writer: Block, rings: list[Ring]) -> Block | None:
    """The reader that keeps `writer` waiting. Lossy readers can be just as busy, but do not share its pace."""
    readers = _behind([reader for ring in rings for reader in ring.readers if reader is not writer])
    if len(readers) < 2 or not writer.gulp:
        return readers[0] if readers else None
    distance = [abs(math.log(max(reader.gulp, 1e-9) / writer.gulp)) for reader in readers]
    nearest = min(distance)
    close = [(each, reader) for reader, each in zip(readers, distance, strict=True) if each <= nearest + _SAME_PACE]
    return min(close, key=lambda pair: pair[0] + _out_of_step(writer, pair[1]))[1]


def _out_of_step(writer: Block, reader: Block) -> float:
    """From 0 to a half. A writer's wait ends just as the reader that held it finishes a gulp."""
    if writer.updated is None or reader.updated is None or not reader.gulp:
        return 0.5
    gulps = (writer.updated - (writer.process or 0.0) - reader.updated) / reader.gulp
    return abs(gulps - round(gulps))


def _is_full(ring: Ring) -> bool:
    """The gulp being written takes room too."""
    fill = ring.measured_fill or 0.0
    return fill >= _FULL or (fill >= 0.75 and fill + ring.gulp_share > 0.999)


def _pauses(writer: Block, reader: Block) -> bool:
    """A writer of small gulps waits once for each big gulp of its reader, and its `perf` seldom shows that one."""
    return writer.longest_wait > 3 * writer.gulp + 0.15 and reader.gulp > 3 * writer.gulp


def waits_on(pipeline: Pipeline, writer: Block, threshold: float) -> Block | None:
    """The next block downstream that `writer` is waiting for, if it is waiting."""
    rings = [ring for key in writer.outputs if _may_be_full(ring := pipeline.rings[key])]
    full = [ring for ring in rings if _is_full(ring)]
    holder = _holder(writer, full or rings)
    if holder:
        return holder if full or (writer.blocked or 0.0) >= threshold or _pauses(writer, holder) else None
    if (writer.blocked or 0.0) < max(threshold, WAITING):
        return None
    readers = [reader for ring in rings for reader in ring.readers if reader is not writer]
    for merge in readers:
        if len(merge.inputs) > 1 and (slow := _slow_feeder(pipeline, merge, writer)):
            return slow
    untimed = [reader for reader in readers if reader.updated is None]
    others_wait = all(
        reader in untimed or (reader.state == "starved" and len(reader.inputs) == 1) for reader in readers
    )
    return untimed[0] if len(untimed) == 1 and others_wait and (writer.blocked or 0.0) >= 0.5 else None


def _slow_feeder(pipeline: Pipeline, merge: Block, waiting: Block) -> Block | None:
    """A block that joins two inputs leaves one full while it waits for the other."""
    seen, stack = {merge.name, waiting.name}, [merge]
    while stack:
        for key in stack.pop().inputs:
            feeder = pipeline.rings[key].writer
            if feeder and feeder.name not in seen and not feeder.is_source:
                seen.add(feeder.name)
                if feeder.state == "busy":
                    return feeder
                if feeder.state == "starved":
                    stack.append(feeder)
    return None


def culprit(pipeline: Pipeline, first: Block) -> Block | None:
    """The end of the chain of waiting that begins with `first`; None if it leads to no busy block."""
    seen, block = {first.name}, first
    while (following := waits_on(pipeline, block, _SLIGHTLY_BLOCKED)) and following.name not in seen:
        seen.add(following.name)
        block = following
    return block if not block.is_source and (block.updated is None or (block.busy or 0.0) >= 0.75) else None


def find_bottlenecks(pipeline: Pipeline, limits: Limits) -> list[Finding]:
    waiting: dict[str, list[Block]] = {}
    ends: dict[str, Block | None] = {}
    # Downstream first, so that a long chain is walked only once.
    for writer in reversed(pipeline.blocks.values()):
        suspect = (writer.blocked or 0.0) >= limits.blocked or writer.longest_wait > 3 * writer.gulp + 0.15
        if not writer.outputs or writer.overdue:
            continue
        if not suspect and not (pipeline.sample.rings and any(_is_full(pipeline.rings[key]) for key in writer.outputs)):
            continue
        if following := waits_on(pipeline, writer, limits.blocked):
            end = ends[writer.name] = ends[following.name] if following.name in ends else culprit(pipeline, following)
            if end and end is not writer:
                waiting.setdefault(end.name, []).append(writer)
    found = []
    for name, waiters in sorted(waiting.items(), key=lambda item: -len(item[1])):
        block = pipeline.blocks[name]
        load = "it logs no timings" if block.busy is None else f"{units.percent(block.busy)} busy"
        held = f"{waiters[0].short_name} waits" if len(waiters) == 1 else f"{len(waiters)} blocks wait"
        found.append(
            Finding("bottleneck", "warning", name, f"{block.short_name} is the bottleneck: {load}, {held} on it")
        )
    return found


def find_filling(pipeline: Pipeline) -> list[Finding]:
    found = []
    for ring in pipeline.rings.values() if pipeline.sample.rings else ():
        fill = ring.measured_fill
        if fill is None or fill < _LEAST_RISE or _is_full(ring) or not ring.writer or ring.writer.state == "blocked":
            continue
        slow = _behind(ring.readers)
        rate = _rise_per_second(ring) if slow else None
        if rate and (block := culprit(pipeline, min(slow, key=lambda reader: reader.gulp))):
            left = units.duration(max(1, round((1 - fill) / rate)))
            message = f"{ring.key} is filling: {units.percent(fill)} now, full in about {left}"
            message += f"; {block.short_name} is not keeping up"
            found.append(Finding("ring_filling", "warning", block.name, message, ring.key))
    return found


def _rise_per_second(ring: Ring) -> float | None:
    """Fill moves a gulp at a time, so a rise counts once it is several gulps, with no real fall on the way."""
    now, fill = ring.trend[-1]
    slack = 1.5 * ring.gulp_share
    start_time, start_fill, steps = now, fill, 0
    for time, earlier in reversed(ring.trend):
        if earlier > start_fill + slack:
            break
        if earlier < start_fill:
            start_time, start_fill, steps = time, earlier, steps + 1
    # One jump is a hiccup, and a rise that has stopped is no longer filling.
    recent = [level for time, level in ring.trend if time >= (start_time + now) / 2]
    if steps < 3 or fill - start_fill < max(_LEAST_RISE, 2.5 * ring.gulp_share) or fill <= min(recent):
        return None
    return (fill - start_fill) / (now - start_time)


def least_headroom(pipeline: Pipeline) -> Block | None:
    working = [block for block in pipeline.blocks.values() if block.state in ("busy", "starved", "blocked")]
    return max((block for block in working if not block.is_source), key=lambda block: block.busy or 0.0, default=None)
