"""Blocks that compete for a core. Sharing is often deliberate, so it matters only once the core is saturated."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from bftop.bifrost.block import Block
from bftop.bifrost.findings import Finding
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.sample import Host

SATURATED = 95
_SAMPLES = 3


def pinned_blocks(pipelines: Iterable[Pipeline]) -> dict[int, list[tuple[Pipeline, Block]]]:
    pinned: dict[int, list[tuple[Pipeline, Block]]] = {}
    for pipeline in pipelines:
        for block in () if pipeline.exited else pipeline.blocks.values():
            for core in block.cores:
                pinned.setdefault(core, []).append((pipeline, block))
    return pinned


def find(host: Host, history: Mapping[int, bytearray], pipelines: Iterable[Pipeline]) -> dict[int, list[Finding]]:
    """By the PID of the first block on each such core."""
    saturated = [
        core
        for core, busy in zip(host.cores, host.busy, strict=False)
        if busy >= SATURATED
        and len(recent := history[core.number][-_SAMPLES:]) >= 2
        and all(SATURATED <= load <= 100 for load in recent)
    ]
    pinned = pinned_blocks(pipelines) if saturated else {}
    found: dict[int, list[Finding]] = {}
    reported: set[int] = set()
    for core in saturated:
        if core.number in reported or core.number not in pinned:
            continue
        threads = [thread for thread in sorted((core.number, *core.siblings)) if thread in pinned]
        sharing = list(dict.fromkeys(pair for thread in threads for pair in pinned[thread] if not pair[1].overdue))
        if len(sharing) < 2:
            continue
        reported.update(threads)
        owner = sharing[0][0]
        names = [
            block.short_name + (f" of {pipeline.pid}" if pipeline is not owner else "")
            for pipeline, block in sharing[:4]
        ]
        who = (
            ", ".join(names) + f" and {len(sharing) - 4} more"
            if len(sharing) > 4
            else ", ".join(names[:-1]) + " and " + names[-1]
        )
        where = f"core {core.number}, which"
        if len(threads) > 1:
            where = f"sibling threads {' and '.join(map(str, threads))}; core {core.number}"
        message = f"{who} share {where} is {history[core.number][-1]}% busy"
        found.setdefault(owner.pid, []).append(
            Finding("shared_core", "warning", sharing[0][1].name, message, str(threads[0]))
        )
    return found
