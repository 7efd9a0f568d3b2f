"""The demo's child process: threads joined by bounded rings, with a bottleneck that moves. They sleep, not compute."""

from __future__ import annotations

import os
import random
import shutil
import sys
import threading
import time

from bftop import ProcLog
from bftop.bifrost.proclog import resolve_root
from bftop.demos.ringimage import RingImage

PERIOD_S = 0.05
GULP = 4 << 20
DEPTH = 16

_PACKET = 8192
_TURN_S = 10.0
_SLOW_IN_TURN = ("Channelize", "Beamform", None, "Correlate")
# Name, share of a period that it works, input ring, output ring.
_BLOCKS = (
    ("udp_capture", 1.0, None, "packets"),
    ("Unpack", 0.25, "packets", "samples"),
    ("Channelize", 0.55, "samples", "spectra"),
    ("Beamform", 0.45, "spectra", "beams"),
    ("BeamWriter", 0.15, "beams", None),
    ("Correlate", 0.65, "spectra", "visibilities"),
    ("VisWriter", 0.1, "visibilities", None),
)

# Held for good at the end, so that no thread writes into the folder while it is removed.
_logging = threading.Lock()


class Ring:
    def __init__(self, name: str, root: str) -> None:
        self.name = name
        self.written = 0
        self.read: dict[str, int] = {}
        self.changed = threading.Condition()
        self._image = RingImage(name, f"{root}/{os.getpid()}/rings/{name}", GULP, GULP * DEPTH)
        ProcLog(f"rings/{name}").update(self._image.point)

    def has_room(self) -> bool:
        return self.written - min(self.read.values()) < DEPTH

    def advance(self, reader: str | None) -> None:
        with self.changed:
            if reader is None:
                self.written += 1
            else:
                self.read[reader] += 1
            self._image.move(self.written * GULP, min(self.read.values()) * GULP)
            self.changed.notify_all()


class Block(threading.Thread):
    def __init__(self, name: str, load: float, source: Ring | None, sink: Ring | None, core: int) -> None:
        super().__init__(name=name, daemon=True)
        self.has_run = threading.Event()
        self._load, self._source, self._sink, self._core = load, source, sink, core
        self._perf, self._stats = ProcLog(f"{name}/perf"), ProcLog(f"{name}/stats")
        self._gulps, self._missed = 0, 0.0
        ProcLog(f"{name}/bind").update({"ncore": 1, "core0": core})
        for point, ring in (("in", source), ("out", sink)):
            if ring:
                ProcLog(f"{name}/{point}").update({"nring": 1, "ring0": ring.name})
        if source:
            source.read[name] = 0

    def run(self) -> None:
        os.sched_setaffinity(0, {self._core})
        source, sink = self._source, self._sink
        started = began = time.monotonic()
        while True:
            if source:
                with source.changed:
                    source.changed.wait_for(lambda: source.written > source.read[self.name])
            acquired = time.monotonic()
            if sink:
                with sink.changed:
                    sink.changed.wait_for(sink.has_room)
            reserved = time.monotonic()
            slow = _SLOW_IN_TURN[int((reserved - started) / _TURN_S) % len(_SLOW_IN_TURN)] == self.name
            time.sleep(PERIOD_S * (1.5 if slow else self._load) * (random.uniform(0.9, 1.1) if source else 1))
            if sink:
                sink.advance(None)
            if source:
                source.advance(self.name)
            done = time.monotonic()
            timings = (acquired - began if source else -1, reserved - acquired if sink else -1, done - reserved)
            with _logging:
                self._perf.update(dict(zip(("acquire_time", "reserve_time", "process_time"), timings, strict=True)))
                if not source:
                    self._count_packets(reserved - acquired)
            self.has_run.set()
            began = done

    def _count_packets(self, waited: float) -> None:
        """Packets that arrive while a capture waits for room are lost."""
        self._gulps += 1
        self._missed += waited / PERIOD_S if waited > 0.001 else 0.0
        good = self._gulps * GULP
        counters = {"ngood_bytes": good, "nmissing_bytes": int(self._missed * GULP), "ninvalid": 0, "nlate": 0}
        self._stats.update(counters | {"nvalid": good // _PACKET})


def main() -> None:
    root, cores = resolve_root(None), sorted(os.sched_getaffinity(0))
    rings = {name: Ring(name, root) for *_, name in _BLOCKS if name}
    blocks = [
        Block(name, load, rings.get(source or ""), rings.get(sink or ""), cores[index % len(cores)])
        for index, (name, load, source, sink) in enumerate(_BLOCKS)
    ]
    try:
        for block in blocks:
            block.start()
        for block in blocks:
            block.has_run.wait(2)
        print(os.getpid(), flush=True)
        sys.stdin.read()
    finally:
        _logging.acquire()
        ours = os.path.basename(root).startswith("bftop-demo-")
        shutil.rmtree(root if ours else f"{root}/{os.getpid()}", ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main()
