"""Summaries, first frames and seeks in big logs."""

import bz2
import gzip
import random
import statistics
import time

from common import BFTOP, PROJECT, SPLIT_LOOP, Result, cost, first_frame, peer, scratch, shared, write_up_to

from bftop.demos import logs
from bftop.kinds import KINDS
from bftop.replay.kind import Settings
from bftop.replay.log import Log


def summary_cost(path, repeats=3):
    return cost([*BFTOP, "--replay", path, "--summary"], repeats)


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
        ours = summary_cost(path)
        yield Result(
            "crunchstat summary, 100 MB, to a splitting loop", ours.cpu_s / cost([*SPLIT_LOOP, path]).cpu_s, "×", 10, 5
        )
        yield Result("crunchstat summary, 100 MB, memory", ours.peak_mb, " MB", 100)


def gigabyte():
    with scratch() as folder:
        small = summary_cost(_crunch_log(folder / "100MB.log", 10**8))
        large = summary_cost(path := _crunch_log(folder / "1GB.log", 10**9), 2)
        yield Result("crunchstat time per byte, 1 GB to 100 MB", large.cpu_s / small.cpu_s / 10, "×", 1.1)
        yield Result("crunchstat memory, 1 GB to 100 MB", large.peak_mb / small.peak_mb, "×", 1.2)
        big, tiny = (
            first_frame([*BFTOP, "--replay", each], "Series") for each in (path, PROJECT / "fixtures/crunch.log")
        )
        yield Result("First frame, 1 GB to a tiny log", big / tiny, "×", 1.5)
        yield Result("A seek in 1 GB, to its summary", _seek_s(path) / large.cpu_s * 100, "%", 1)


def work_queue():
    with scratch() as folder:
        per_line = []
        for workers in (50, 5000):
            text = "".join(logs.work_queue_lines(workers, 30_000))
            (folder / "log").write_text(text)
            per_line.append(summary_cost(folder / "log").cpu_s / text.count("\n"))
        yield Result("Work Queue cost per line, 5,000 workers to 50", per_line[1] / per_line[0], "×", 1.25)
        (folder / "bwa").write_bytes(bz2.decompress(shared("data/workqueue/public/bwa_large.log.bz2").read_bytes()))
        ratio = summary_cost(folder / "bwa").cpu_s / cost([*SPLIT_LOOP, folder / "bwa"]).cpu_s
        yield Result("Work Queue summary, bwa_large, to a splitting loop", ratio, "×", 15, 5)


def taskvine():
    plotter = peer("VINE_PLOT_TXN_LOG", "the command of CCTools' vine_plot_txn_log").split()
    with scratch() as folder:
        (folder / "log").write_bytes(
            gzip.decompress(shared("data/workqueue/runs/vine-large/transactions.log.gz").read_bytes())
        )
        theirs = cost([*plotter, "--mode", "csv", folder / "log", folder / "out"])
        yield Result(
            "TaskVine summary, vine-large, to vine_plot_txn_log",
            summary_cost(folder / "log").cpu_s / theirs.cpu_s,
            "×",
            1 / 3,
        )


def traces():
    with scratch() as folder:
        small, large = (
            summary_cost(write_up_to(folder / "swf", logs.trace_lines(jobs, 4096), 10**10), 2)
            for jobs in (200_000, 2_000_000)
        )
        yield Result("SWF summary, 200,000 jobs, memory", small.peak_mb, " MB", 125)
        yield Result("SWF time per job, 2,000,000 to 200,000", large.cpu_s / small.cpu_s / 10, "×", 1.25)


def profiles():
    with scratch() as folder:
        small, large = (
            summary_cost(write_up_to(folder / "tmon", logs.profile_lines(size // 300), size), 1)
            for size in (10**8, 10**9)
        )
        yield Result("DProf time per byte, 1 GB to 100 MB", large.cpu_s / small.cpu_s / 10, "×", 1.25)
        yield Result("DProf memory, 1 GB to 100 MB", large.peak_mb / small.peak_mb, "×", 1.2)


BENCHMARKS = [crunchstat, gigabyte, work_queue, taskvine, traces, profiles]
