"""Metrics for Prometheus. Each scrape shows the present state alone, so what has gone leaves no series."""

from __future__ import annotations

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bftop.bifrost.block import Block, Packets
from bftop.bifrost.model import HostState
from bftop.bifrost.monitor import Monitor
from bftop.bifrost.pipeline import Pipeline
from bftop.errors import Failure, reason
from bftop.panels.text import clean

METRICS = {
    "host_up": "1 if the host gives fresh samples, else 0.",
    "pipelines": "Pipelines running on the host.",
    "pipeline_cpu_seconds_total": "CPU time used by the pipeline's process.",
    "pipeline_resident_memory_bytes": "Resident memory of the pipeline's process.",
    "block_acquire_seconds": "Time that the last gulp waited for input.",
    "block_reserve_seconds": "Time that the last gulp waited for room in the output ring.",
    "block_process_seconds": "Time that the last gulp took to process.",
    "block_busy_ratio": "Share of the recent window spent processing.",
    "block_starved_ratio": "Share of the recent window spent waiting for input.",
    "block_blocked_ratio": "Share of the recent window spent waiting for room.",
    "block_age_seconds": "Time since the block last wrote its timings.",
    "ring_capacity_bytes": "Capacity of the ring.",
    "ring_fill_ratio": "Unread share of the ring; source says whether it is measured or estimated.",
    "ring_written_bytes_total": "Bytes committed to the ring, where it is measured.",
    "packet_good_bytes_total": "Bytes received or sent.",
    "packet_missing_bytes_total": "Bytes lost.",
    "packets_valid_total": "Valid packets.",
    "packets_late_total": "Late packets.",
    "packets_invalid_total": "Invalid packets.",
    "packet_loss_ratio": "Share of data lost over the recent window.",
    "finding": "1 while a finding holds.",
}

Labels = dict[str, str]
Reading = tuple[str, Labels, float | None]


def _packet_readings(packets: Packets, labels: Labels) -> Iterator[Reading]:
    labels = labels | {"direction": "rx" if packets.receives else "tx"}
    last = packets.readings[-1]
    yield "packet_good_bytes_total", labels, last.good_bytes
    yield "packet_missing_bytes_total", labels, last.missing_bytes
    yield "packets_valid_total", labels, last.packets
    yield "packets_late_total", labels, last.late
    yield "packets_invalid_total", labels, last.invalid
    yield "packet_loss_ratio", labels, packets.loss()


def _block_readings(pipeline: Pipeline, block: Block, labels: Labels) -> Iterator[Reading]:
    yield "block_age_seconds", labels, pipeline.age(block)
    if block.packets:
        yield from _packet_readings(block.packets, labels)
    if not block.overdue:
        yield from (
            (f"block_{name}_seconds", labels, getattr(block, name)) for name in ("acquire", "reserve", "process")
        )
        yield from ((f"block_{name}_ratio", labels, getattr(block, name)) for name in ("busy", "starved", "blocked"))


def _pipeline_readings(pipeline: Pipeline, labels: Labels) -> Iterator[Reading]:
    process = pipeline.sample.process
    yield "pipeline_cpu_seconds_total", labels, None if process.cpu_ms is None else process.cpu_ms / 1000
    yield "pipeline_resident_memory_bytes", labels, process.rss
    for block in pipeline.blocks.values():
        yield from _block_readings(pipeline, block, labels | {"block": block.name})
    for ring in pipeline.rings.values():
        ring_labels, position = labels | {"ring": ring.key}, pipeline.sample.rings.get(ring.path)
        yield "ring_capacity_bytes", ring_labels, ring.capacity
        yield "ring_fill_ratio", ring_labels | {"source": ring.fill_source or ""}, ring.fill
        yield "ring_written_bytes_total", ring_labels, position[0] if position else None


def _host_readings(host: HostState, fresh: bool) -> Iterator[Reading]:
    up = fresh and not host.problem
    yield "host_up", {"host": host.name}, up
    if not up:
        return
    running = [pipeline for pipeline in host.pipelines.values() if not pipeline.exited]
    yield "pipelines", {"host": host.name}, len(running)
    commands = {(), *(pipeline.sample.process.argv for pipeline in running)}
    for pipeline in host.pipelines.values():
        labels = {"host": host.name, "pipeline": pipeline.label, "pid": "" if pipeline.exited else str(pipeline.pid)}
        if not pipeline.exited:
            yield from _pipeline_readings(pipeline, labels)
        elif pipeline.sample.process.argv in commands:
            continue  # It has been restarted, or was dead before anyone looked.
        for finding in pipeline.findings:
            yield (
                "finding",
                labels | {"kind": finding.kind, "severity": finding.severity, "block": finding.block or ""},
                1,
            )


class FleetMetrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        monitor = self._monitor
        with monitor.lock:
            fresh = time.time() - monitor.fleet.time < 3 * monitor.source.interval + 5
            readings = [reading for host in monitor.fleet.hosts.values() for reading in _host_readings(host, fresh)]
        series: dict[str, dict[tuple[tuple[str, str], ...], float]] = {}
        for name, labels, value in readings:
            if value is not None:
                series.setdefault(name, {})[tuple((key, clean(text)) for key, text in labels.items())] = float(value)
        for name, values in series.items():
            family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"bftop_{name}", METRICS[name]
            )
            for pairs, value in values.items():
                family.add_sample(f"bftop_{name}", dict(pairs), value)
            yield family


def serve(monitor: Monitor, address: str, port: int) -> None:
    """In a background thread, until the program ends."""
    registry = CollectorRegistry()
    registry.register(FleetMetrics(monitor))
    try:
        server, _ = start_http_server(port, address, registry)
    except (OSError, UnicodeError) as error:
        raise Failure(
            f"cannot serve metrics on {address}:{port}: {reason(error)}; choose another address or port"
        ) from None
    # A scraper that hangs up early is no reason for a traceback.
    server.handle_error = lambda *_: None  # type: ignore[method-assign]
