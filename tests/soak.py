"""The live screen's whole path on a fast clock, with pipelines starting and dying: `python tests/soak.py`."""

import collections
import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil

from bftop.bifrost.collect.collector import Collector
from bftop.bifrost.live import LiveFeed
from bftop.bifrost.monitor import LocalHost, Monitor
from bftop.bifrost.sample import Update
from bftop.bifrost.views.layout import BifrostLayout
from bftop.panels.dashboard import Dashboard
from bftop.ui.painter import Painter

LIFE = 100
Reading = collections.namedtuple("Reading", "samples rss_mb descriptors incidents")


def soak(root, samples, readings):
    clock, living = [time.time()], collections.deque()

    def write(path, text):
        path.write_text(text)
        os.utime(path, (clock[0], clock[0]))

    def start():
        living.append(subprocess.Popen(["sleep", str(clock[0])]))
        for name, point in (("A", "out"), ("B", "in")):
            (root / f"{living[-1].pid}/{name}").mkdir(parents=True, exist_ok=True)
            write(root / f"{living[-1].pid}/{name}/{point}", f"ring0 : r{clock[0]}\n")

    def end():
        with living.popleft() as process:
            process.kill()
        shutil.rmtree(root / str(process.pid))

    with contextlib.ExitStack() as stack:
        for name in ("time", "monotonic"):
            stack.enter_context(mock.patch(f"time.{name}", lambda: clock[0]))
        stack.enter_context(mock.patch("time.time_ns", lambda: int(clock[0] * 1e9)))
        collector = stack.enter_context(contextlib.closing(Collector(str(root))))
        monitor = Monitor(LocalHost(collector, 1))
        feed = LiveFeed(monitor, "soak")
        dashboard, painter = Dashboard(feed, BifrostLayout(None)), Painter(ascii_only=False, colour=True)
        for number in range(1, samples + 1):
            clock[0] += 1
            if number % LIFE == 1:
                start()
                end() if len(living) > 2 else None
                dashboard.press("tab")
            for process in living:
                write(
                    root / f"{process.pid}/A/perf", f"reserve_time : {number % 50 // 25}\nprocess_time : 0.{number}\n"
                )
                write(root / f"{process.pid}/B/perf", f"acquire_time : 0\nprocess_time : 1.{number}\n")
            sample = collector.sample()
            feed.take(Update("soak", sample.time, sample))
            painter.changes(dashboard.frame(100, 20))
            if number % (samples // readings) == 0:
                me = psutil.Process()
                yield Reading(number, me.memory_info().rss / 1e6, me.num_fds(), monitor.fleet.incidents_seen)
        while living:
            end()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for reading in soak(Path(folder), 100_000, 10):
            print(reading, flush=True)
