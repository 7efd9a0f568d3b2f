"""A host's state as frozen objects. Their fields are the JSON keys, so the two cannot disagree."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from bftop.bifrost import block as blocks
from bftop.bifrost import pipeline as pipelines
from bftop.bifrost.diagnosis.pressure import least_headroom
from bftop.bifrost.model import HostState
from bftop.bifrost.sample import Value

Points = Mapping[str, Mapping[str, Value] | str]


@dataclass(frozen=True)
class Packets:
    direction: str
    bytes_per_s: float | None
    packets_per_s: float | None
    loss: float | None
    total_loss: float | None
    late: int | None
    invalid: int | None


@dataclass(frozen=True)
class Block:
    name: str
    state: str
    cores: tuple[int, ...]
    gpus: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    acquire_s: float | None
    reserve_s: float | None
    process_s: float | None
    busy: float | None
    starved: float | None
    blocked: float | None
    age_s: float | None
    packets: Packets | None
    points: Points


@dataclass(frozen=True)
class Ring:
    name: str
    space: str | None
    capacity_bytes: int | None
    writer: str | None
    readers: tuple[str, ...]
    fill: float | None
    fill_source: str | None
    bytes_per_s: float | None


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    block: str | None
    message: str
    since: float


@dataclass(frozen=True)
class Pipeline:
    pid: int
    label: str
    command: str | None
    user: str | None
    alive: bool
    cpu_cores: float | None
    rss_bytes: int | None
    threads: int | None
    uptime_s: float | None
    status: str
    bottleneck: str | None
    least_headroom: str | None
    fill_note: str | None
    blocks: tuple[Block, ...]
    rings: tuple[Ring, ...]
    findings: tuple[Finding, ...]
    points: Points


@dataclass(frozen=True)
class Core:
    number: int
    node: int | None
    siblings: tuple[int, ...]
    busy: float | None
    interrupt: float | None
    interfaces: tuple[str, ...]


@dataclass(frozen=True)
class Gpu:
    number: int
    name: str
    load: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    power_w: float | None


@dataclass(frozen=True)
class Host:
    name: str
    error: str | None
    load: tuple[float, ...] | None
    cpu: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    swap_used_bytes: int | None
    swap_total_bytes: int | None
    cores: tuple[Core, ...]
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True)
class Snapshot:
    schema: int
    kind: str
    time: float
    host: Host
    pipelines: tuple[Pipeline, ...]


def snapshot_of(state: HostState) -> Snapshot:
    return Snapshot(1, "bifrost", state.time, _host(state), tuple(map(_pipeline, state.pipelines.values())))


def _share(percents: tuple[int, ...], index: int) -> float | None:
    return percents[index] / 100 if index < len(percents) and percents[index] >= 0 else None


def _host(state: HostState) -> Host:
    info = state.info
    cores = tuple(
        Core(
            *core,
            _share(info.busy, index),
            _share(info.irq, index),
            tuple(served.interface for served in info.interrupts if served.core == core.number),
        )
        for index, core in enumerate(info.cores)
    )
    memory_used, memory_total = info.memory or (None, None)
    swap_used, swap_total = info.swap or (None, None)
    problem, gpus = state.problem or info.problem or None, tuple(Gpu(*gpu) for gpu in info.gpus)
    return Host(
        state.name, problem, info.load or None, state.cpu, memory_used, memory_total, swap_used, swap_total, cores, gpus
    )


def _frozen(points: Mapping[str, dict[str, Value] | str]) -> Points:
    return MappingProxyType(
        {name: each if isinstance(each, str) else MappingProxyType(each) for name, each in points.items()}
    )


def _pipeline(pipeline: pipelines.Pipeline) -> Pipeline:
    process, files = pipeline.sample.process, pipeline.sample.files
    tightest = least_headroom(pipeline)
    return Pipeline(
        pid=pipeline.pid,
        label=pipeline.label,
        command=shlex.join(process.argv) or None,
        user=process.user,
        alive=not pipeline.exited,
        cpu_cores=pipeline.cpu,
        rss_bytes=process.rss,
        threads=process.threads,
        uptime_s=pipeline.uptime,
        status=pipeline.status,
        bottleneck=pipeline.bottleneck,
        least_headroom=tightest.name if tightest else None,
        fill_note=pipeline.sample.ring_note or None,
        blocks=tuple(_block(pipeline, block) for block in pipeline.blocks.values()),
        rings=tuple(
            Ring(
                name=ring.key,
                space=ring.space,
                capacity_bytes=ring.capacity,
                writer=ring.writer.name if ring.writer else None,
                readers=tuple(reader.name for reader in ring.readers),
                fill=ring.fill,
                fill_source=ring.fill_source,
                bytes_per_s=ring.rate,
            )
            for ring in pipeline.rings.values()
        ),
        findings=tuple(
            Finding(each.kind, each.severity, each.block, each.message, each.since) for each in pipeline.findings
        ),
        points=_frozen({path: pipelines.read_point(files[path]) for path in sorted(files) if "/" not in path}),
    )


def _block(pipeline: pipelines.Pipeline, block: blocks.Block) -> Block:
    return Block(
        name=block.name,
        state=block.state,
        cores=block.cores,
        gpus=block.gpus,
        inputs=tuple(block.inputs),
        outputs=tuple(block.outputs),
        acquire_s=block.acquire,
        reserve_s=block.reserve,
        process_s=block.process,
        busy=None if block.overdue else block.busy,
        starved=None if block.overdue else block.starved,
        blocked=None if block.overdue else block.blocked,
        age_s=pipeline.age(block),
        packets=_packets(block.packets) if block.packets else None,
        points=_frozen(pipeline.points(block)),
    )


def _packets(packets: blocks.Packets) -> Packets:
    last = packets.readings[-1]
    return Packets(
        direction="rx" if packets.receives else "tx",
        bytes_per_s=packets.per_second("good_bytes"),
        packets_per_s=packets.per_second("packets"),
        loss=packets.loss(),
        total_loss=packets.total_loss,
        late=last.late,
        invalid=last.invalid,
    )
