"""One pipeline, folded from its samples."""

from __future__ import annotations

from bftop.bifrost import graph
from bftop.bifrost.block import HISTORY, Block
from bftop.bifrost.findings import Finding, worst
from bftop.bifrost.ring import Ring
from bftop.bifrost.sample import Limits, PipelineSample, Point, Value, changed_paths, is_ring_file, parse_point, typed
from bftop.panels.charts import GAP

WAITING = 0.1
"""The share of a gulp above which a block counts as waiting."""
SATURATED = 0.9


class Pipeline:
    def __init__(self, first: PipelineSample, now: float) -> None:
        self.pid = first.pid
        self.label = ""
        self.sample = first._replace(files={})
        self.first_seen = self.time = now
        self.cpu: float | None = None
        """In cores."""
        self.blocks: dict[str, Block] = {}
        self.rings: dict[str, Ring] = {}
        self.overdue: list[Block] = []
        self.undecided = False
        """A block has stopped, and the next few seconds will show why."""
        self.special: list[Block] = []
        """Blocks with packet or error counters."""
        self.findings: list[Finding] = []
        self._timed: dict[str, Block] = {}

    @property
    def exited(self) -> bool:
        return self.sample.process.state == "exited"

    @property
    def status(self) -> str:
        return worst(self.findings)

    @property
    def bottleneck(self) -> str | None:
        return next((finding.block for finding in self.findings if finding.kind == "bottleneck"), None)

    @property
    def uptime(self) -> float | None:
        started = self.sample.process.started
        return None if started is None or self.exited else round(max(0.0, self.time - started), 3)

    def age(self, block: Block) -> float | None:
        """Seconds since its timings were written."""
        return None if block.updated is None else round(max(0.0, self.time - block.updated), 3)

    def points(self, block: Block) -> dict[str, dict[str, Value] | str]:
        return {path.rpartition("/")[2]: read_point(self.sample.files[path]) for path in block.paths}

    def update(self, sample: PipelineSample, now: float, limits: Limits) -> None:
        before, previous = self.sample, self.time
        self.sample, self.time = sample, now
        old_cpu, cpu = before.process.cpu_ms, sample.process.cpu_ms
        known = cpu is not None and old_cpu is not None and cpu >= old_cpu and now > previous
        self.cpu = ((cpu or 0) - (old_cpu or 0)) / 1000 / (now - previous) if known else None
        self._read_changes(before.files, sample.files, previous)
        self._judge_blocks(now, limits)
        for ring in self.rings.values():
            if position := sample.rings.get(ring.path):
                ring.measure(position, now, previous, limits.stall_s)
            else:
                ring.unmeasured()
                self._estimate(ring)

    def _read_changes(self, old: dict[str, Point], files: dict[str, Point], previous: float) -> None:
        reshaped = len(old) != len(files)
        others = []
        for path in changed_paths(old, files):
            if block := self._timed.get(path):
                block.read_timings(files[path], previous)
                continue
            others.append(path)
            if path not in old or (
                old[path][1] != files[path][1]
                and (path.rpartition("/")[2] in graph.SHAPING_POINTS or is_ring_file(path))
            ):
                reshaped = True
        if reshaped:
            # A block whose `perf` has gone has ended, and starts afresh if it comes back.
            kept = {
                name: block for name, block in self.blocks.items() if block.updated is None or f"{name}/perf" in files
            }
            self.blocks, self.rings = graph.build(files, kept, self.rings)
            self._timed = {f"{name}/perf": block for name, block in self.blocks.items() if f"{name}/perf" in files}
        for path in others:
            name, _, point = path.rpartition("/")
            if block := self.blocks.get(name):
                if point == "perf":
                    block.read_timings(files[path], previous)
                elif point == "stats":
                    block.read_counters(files[path])
                elif point == "error":
                    block.read_errors(files[path])
        if reshaped or others:
            self.special = [block for block in self.blocks.values() if block.packets or block.errors is not None]

    def limit(self, block: Block, limits: Limits) -> float:
        """How long a block may stay silent."""
        period = block.period
        if block.packets and block.is_capture and block.packets.flow_period:
            period = min(period, block.packets.flow_period)
        if not block.updates:
            # Until it has been seen to update, it may be an integrator, which sets its readers' pace.
            for reader in self.readers_of(block):
                if reader.updated is not None and 0 <= reader.updated - (block.updated or 0.0) + 0.1 < block.period:
                    period = max(period, reader.gulp)
        return max(limits.stall_s, limits.stall_periods * period)

    def readers_of(self, block: Block) -> list[Block]:
        return [reader for key in block.outputs for reader in self.rings[key].readers if reader is not block]

    def last_progress(self, block: Block) -> float | None:
        """When it last handled data. A capture goes on writing its files when no packets come."""
        packets = block.packets
        if packets is None or not packets.receives:
            return block.updated
        if packets.moved_at is not None or len(packets.readings) < 2:
            return packets.moved_at or packets.readings[-1].time
        # The counters have never been seen to move: the readers tell when the last data came.
        readers = [reader.updated for reader in self.readers_of(block) if reader.updated is not None]
        return min(packets.first_at, max(readers, default=packets.first_at))

    def _judge_blocks(self, now: float, limits: Limits) -> None:
        self.overdue, self.undecided = [], False
        exited, fresh_after = self.exited, now - limits.stall_s
        for block in self.blocks.values():
            progress = block.updated if block.packets is None else self.last_progress(block)
            block.overdue = exited or (
                progress is not None and progress < fresh_after and now - progress > self.limit(block, limits)
            )
            busy = block.busy
            if block.overdue:
                self.overdue.append(block)
                block.state, busy = "exited" if exited else "stale", None
            elif busy is None:
                block.state = "unknown"
            elif (block.blocked or 0.0) >= WAITING:
                block.state = "blocked"
            elif not block.inputs and block.is_source:
                block.state = "source"
            else:
                block.state = "busy" if busy >= SATURATED else "starved"
            block.history.append(GAP if busy is None else int(busy * 100 + 0.5))
            if len(block.history) > HISTORY + 16:
                del block.history[:16]
        for block in self.special:
            if packets := block.packets:
                unwritten = now - packets.readings[-1].time
                packets.silent = block.overdue or (
                    block.updated is None and unwritten > max(limits.stall_s, limits.stall_periods * packets.spacing)
                )
                if block.updated is None and not block.overdue and not packets.receives:
                    block.state = "idle" if packets.silent else "sending"
                packets.remember()

    def _estimate(self, ring: Ring) -> None:
        """Timings show only the two ends: full if the writer waits for room, empty if every reader waits for data."""
        writer = ring.writer
        if not ring.readers or ring.unallocated or (writer and writer.overdue):
            return
        all_waiting = True
        for reader in ring.readers:
            if reader.overdue:
                return
            # A block with several inputs may be waiting for another one.
            if (reader.starved or 0.0) < WAITING or len(reader.inputs) > 1:
                all_waiting = False
        if writer and writer.state == "blocked" and (len(writer.outputs) == 1 or self._only_suspect(ring, writer)):
            ring.fill, ring.fill_source = 1.0, "estimated"
        elif all_waiting:
            ring.fill, ring.fill_source = 0.0, "estimated"

    def _only_suspect(self, ring: Ring, writer: Block) -> bool:
        suspects = [
            key
            for key in writer.outputs
            if any((reader.starved or 0.0) < WAITING for reader in self.rings[key].readers)
        ]
        return suspects == [ring.key]

    def remember_fills(self) -> None:
        for ring in self.rings.values():
            ring.history.append(GAP if ring.fill is None else int(ring.fill * 100 + 0.5))
            if len(ring.history) > HISTORY + 16:
                del ring.history[:16]


def read_point(point: Point) -> dict[str, Value] | str:
    """Its keys and values, or its text if any line is not `key : value`."""
    text = point[1]
    if any(line.strip() and ":" not in line for line in text.split("\n")) and " : " not in text:
        return text
    return {key: typed(value) for key, value in parse_point(text).items()}
