"""Summaries, first frames and seeks in big logs."""

import bz2
import gzip
import random
import statistics
import time

from common import (
    BFTOP,
    PROJECT,
    SPLIT_LOOP,
    Result,
    first_frame_ratio,
    peer,
    scratch,
    shared,
    side_by_side,
    write_up_to,
)

from bftop.demos import logs
from bftop.kinds import KINDS
from bftop.replay.kind import Settings
from bftop.replay.log import Log


def summary(path):
    return [*BFTOP, "--replay", path, "--summary"]


def _crunch_log(path, size):
    """64 tasks at a time, of about two hours each."""
    return write_up_to(path, logs.crunch_lines(10**6, 64, 7200), size)


def _seek_s(path):
    """The mean CPU time of a seek to a random moment, once the index is built."""
    reel = Log([str(path)], KINDS, Settings()).reel()
    while not reel.complete:
        reel.scan(time.monotonic() + 1)
    noise, times = random.Random(0), []
    for _ in range(30):
        before = time.process_time()
        reel.move(noise.uniform(reel.start, reel.end), float("inf"))
        times.append(time.process_time() - before)
    return statistics.mean(times)


def crunchstat():
    with scratch() as folder:
        path = _crunch_log(folder / "100MB.log", 10**8)
        ours, loop = side_by_side(summary(path), [*SPLIT_LOOP, path])
        yield Result("crunchstat summary, 100 MB, to a splitting loop", ours.cpu_s / loop.cpu_s, "×", 10, 5)
        yield Result("crunchstat summary, 100 MB, memory", ours.peak_mb, " MB", 100)


def gigabyte():
    with scratch() as folder:
        path = _crunch_log(folder / "1GB.log", 10**9)
        small, large = side_by_side(summary(_crunch_log(folder / "100MB.log", 10**8)), summary(path))
        yield Result("crunchstat time per byte, 1 GB to 100 MB", large.cpu_s / small.cpu_s / 10, "×", 1.1)
        yield Result("crunchstat memory, 1 GB to 100 MB", large.peak_mb / small.peak_mb, "×", 1.2)
        big, tiny = ([*BFTOP, "--replay", each] for each in (path, PROJECT / "fixtures/crunch.log"))
        yield Result("First frame, 1 GB to a tiny log", first_frame_ratio(big, tiny, "Series"), "×", 1.5)
        yield Result("A seek in 1 GB, to its summary", _seek_s(path) / large.cpu_s * 100, "%", 1)


def work_queue():
    with scratch() as folder:
        paths, lines = [folder / "50", folder / "5000"], []
        for path in paths:
            text = "".join(logs.work_queue_lines(int(path.name), 30_000))
            path.write_text(text)
            lines.append(text.count("\n"))
        few, many = (each.cpu_s / count for each, count in zip(side_by_side(*map(summary, paths)), lines, strict=True))
        yield Result("Work Queue cost per line, 5,000 workers to 50", many / few, "×", 1.25)
        (folder / "bwa").write_bytes(bz2.decompress(shared("data/workqueue/public/bwa_large.log.bz2").read_bytes()))
        ours, loop = side_by_side(summary(folder / "bwa"), [*SPLIT_LOOP, folder / "bwa"])
        yield Result("Work Queue summary, bwa_large, to a splitting loop", ours.cpu_s / loop.cpu_s, "×", 15, 5)


def taskvine():
    plotter = peer("VINE_PLOT_TXN_LOG", "the command of CCTools' vine_plot_txn_log").split()
    with scratch() as folder:
        (folder / "log").write_bytes(
            gzip.decompress(shared("data/workqueue/runs/vine-large/transactions.log.gz").read_bytes())
        )
        ours, theirs = side_by_side(
            summary(folder / "log"), [*plotter, "--mode", "csv", folder / "log", folder / "out"]
        )
        yield Result("TaskVine summary, vine-large, to vine_plot_txn_log", ours.cpu_s / theirs.cpu_s, "×", 1 / 3)


def traces():
    with scratch() as folder:
        paths = [write_up_to(folder / str(jobs), logs.trace_lines(jobs, 4096), 10**10) for jobs in (200_000, 2_000_000)]
        small, large = side_by_side(*map(summary, paths))
        yield Result("SWF summary, 200,000 jobs, memory", small.peak_mb, " MB", 125)
        yield Result("SWF time per job, 2,000,000 to 200,000", large.cpu_s / small.cpu_s / 10, "×", 1.25)


def profiles():
    with scratch() as folder:
        paths = [write_up_to(folder / str(size), logs.profile_lines(size // 300), size) for size in (10**8, 10**9)]
        small, large = side_by_side(*map(summary, paths))
        yield Result("DProf time per byte, 1 GB to 100 MB", large.cpu_s / small.cpu_s / 10, "×", 1.25)
        yield Result("DProf memory, 1 GB to 100 MB", large.peak_mb / small.peak_mb, "×", 1.2)


BENCHMARKS = [crunchstat, gigabyte, work_queue, taskvine, traces, profiles]
