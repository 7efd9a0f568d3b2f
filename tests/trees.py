"""Proclog trees on disk, and captures as samples."""

import gzip
import json
import os

from support import shared

from bftop.bifrost.model import Fleet
from bftop.bifrost.sample import Host, PipelineSample, Process, Sample, Update

EPOCH = 1_800_000_000
PERF = "acquire_time : 0.06\nreserve_time : 0.01\nprocess_time : 0.03\n"
CAPTURES = {
    "healthy": [],
    "slow-middle": [("bottleneck", "CopyOp_2")],
    "dead-thread": [("stalled", "BeamformOp")],
    "udp-loss": [("packet_loss", "udp_capture")],
    "high-level": [],
}


def write_tree(root, files, pid=None):
    home = root / str(pid or os.getpid())
    for path, content in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return home


def update_of(time, *pipelines, host=None):
    return Update("h", EPOCH + time, Sample(EPOCH + time, 0.0, host or Host("h"), pipelines))


def sample_of(files, state="running", rings=None):
    """`files` maps each path to the time it was written, and its text."""
    points = {path: (int((EPOCH + time) * 1000), text) for path, (time, text) in files.items()}
    return PipelineSample(1, Process(state, argv=("p",)), points, rings or {})


def capture_updates(name, times):
    """What a collector would have read at these times."""
    with gzip.open(shared(f"data/bifrost/{name}.jsonl.gz"), "rt") as lines:
        steps = list(map(json.loads, lines))
    for time in times:
        files = {path: (step["t"], text) for step in steps if step["t"] <= time for path, text in step["files"].items()}
        yield update_of(time, sample_of(files))


def cold_look(start):
    """The times at which `--once` samples."""
    return [start + quarter / 4 for quarter in range(5)]


def findings_over(updates):
    """The findings after each update, and the last state."""
    fleet, seen = Fleet(), []
    for update in updates:
        host = fleet.update(update)
        seen.append([(finding.kind, finding.block) for _, finding in host.findings])
    return seen, host
