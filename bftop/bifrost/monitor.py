"""Keeps a fleet up to date from a source of updates, and records them on the way."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Protocol

from bftop.bifrost.collect.collector import Collector
from bftop.bifrost.model import Fleet, HostState
from bftop.bifrost.proclog import resolve_root
from bftop.bifrost.sample import Update
from bftop.errors import Failure

if TYPE_CHECKING:
    from bftop.bifrost.recording.writer import Recorder
    from bftop.bifrost.report import Snapshot

WARM_UP_SAMPLES = 4
"""Taken within the first interval, so that the first real sample has rates and a window."""
_SNAPSHOT_S = 0.5


class UpdateSource(Protocol):
    interval: float
    hosts: list[str]

    def updates(self) -> Generator[Update, None, None]:
        """Until `stop`. Closing the iterator releases everything."""

    def stop(self) -> None:
        """May be called from another thread."""


class LocalHost:
    def __init__(self, collector: Collector, interval: float) -> None:
        self.collector = collector
        self.interval = interval
        self.hosts = [os.uname().nodename]
        self._stopped = threading.Event()

    def stop(self) -> None:
        self._stopped.set()

    def updates(self) -> Generator[Update, None, None]:
        taken, due = 0, time.monotonic()
        try:
            while True:
                sample = self.collector.sample()
                yield Update(self.hosts[0], sample.time, sample, warm_up=taken < WARM_UP_SAMPLES)
                self.collector.search_rings()
                step = self.interval / WARM_UP_SAMPLES if taken < WARM_UP_SAMPLES else self.interval
                taken += 1
                # After a delay there is no catching up: a burst of samples would say nothing.
                now = time.monotonic()
                due = max(due + step, now + step / 4)
                if self._stopped.wait(due - now):
                    return
        finally:
            self.collector.close()


class Monitor:
    def __init__(self, source: UpdateSource, *, outlast_recorder: bool = False) -> None:
        """With `outlast_recorder`, a failed write is noted and tried again; without, it ends the run."""
        self.source = source
        self.updates = source.updates()
        self.recorder: Recorder | None = None
        self.recording_problem = ""
        self.fleet = Fleet()
        self.lock = threading.RLock()
        self._outlast_recorder = outlast_recorder

    def record(self, update: Update) -> None:
        if self.recorder is None:
            return
        try:
            self.recorder.write(update)
            self.recording_problem = ""
        except Failure as failure:
            if not self._outlast_recorder:
                raise
            self.recording_problem = str(failure)

    def close(self) -> None:
        """Only from the thread that took the updates."""
        self.updates.close()

    def run(self) -> Iterator[tuple[Update, HostState]]:
        for update in self.updates:
            self.record(update)
            with self.lock:
                host = self.fleet.update(update)
            yield update, host


def take_snapshot(root: str | os.PathLike[str] | None) -> Snapshot:
    from bftop.bifrost.report import snapshot_of

    monitor = Monitor(LocalHost(Collector(resolve_root(root)), _SNAPSHOT_S))
    for update, _ in monitor.run():
        if not update.warm_up:
            monitor.source.stop()
    return snapshot_of(next(iter(monitor.fleet.hosts.values())))
