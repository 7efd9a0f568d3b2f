"""The live screen, the recorder and the fleet viewer."""

import contextlib
import shlex
import statistics
import sys
import time

from common import BFTOP, Result, bifrost_python, first_frame_ratio, on_terminal, peer, players, running, scratch

from bftop.bifrost.recording import frames

ROOT = "/dev/shm/bifrost"
"""like_top.py reads no other."""

# Stands in for ssh: it sends a recording's frames at the pace of a live host.
FAKE_HOST = """
import itertools, os, sys, time
from bftop.bifrost.recording import frames
for frame in itertools.cycle(frames.split(open(sys.argv[1], "rb").read(), True)[0]):
    os.write(1, frame)
    time.sleep(1)
"""


def like_top():
    return [bifrost_python(), peer("LIKE_TOP", "the path of Bifrost's like_top.py")]


def _beside_like_top(count, copies):
    """The medians of five alternating turns."""
    turns = []
    for _ in range(5):
        with players(ROOT, count, copies):
            turns.append((on_terminal(BFTOP), on_terminal(like_top())))
    ours = {key: statistics.median(turn[0][key] for turn in turns) for key in turns[0][0]}
    return ours, {key: statistics.median(turn[0][key] / turn[1][key] for turn in turns) for key in ours}


def screen():
    like_top()
    for blocks, count, copies, limit, aim in (("48", 4, 3, 1.0, 0.5), ("1,000", 10, 25, 0.25, 0.125)):
        ours, ratios = _beside_like_top(count, copies)
        yield Result(f"Live CPU, {blocks} blocks, to like_top.py's", ratios["cpu_percent"], "×", limit, aim)
        yield Result(f"First frame, {blocks} blocks, to like_top.py's", ratios["first_frame_s"], "×", 1.0)
        yield Result(f"Memory, {blocks} blocks, to like_top.py's", ratios["rss_mb"], "×", 1.0)
        yield Result(f"Sent to the terminal, {blocks} blocks", ours["bytes_per_s"] / 1000, " kB/s", 15, 4)


def _cpu_s(process):
    return time.clock_gettime(((~process.pid) << 3) | 2)


def recorder():
    with scratch() as folder:
        with players(ROOT, 4, 3):
            theirs = on_terminal(like_top(), seconds=25)["cpu_percent"]
        with players(ROOT, 4, 3), running([*BFTOP, "--record", folder / "r"]) as (process,):
            time.sleep(3)
            before, size = _cpu_s(process), (folder / "r").stat().st_size
            time.sleep(50)
            used, written = _cpu_s(process) - before, (folder / "r").stat().st_size - size
    yield Result("Recording CPU, 48 blocks, to like_top.py's", used / 50 * 100 / theirs, "×", 0.5)
    yield Result("Recording size, 48 blocks", written / 50 * 86400 / 1e6, " MB/day", 100)


@contextlib.contextmanager
def _minute_recorded():
    with scratch() as folder:
        with (
            players(folder / "root", 4, 3),
            running([*BFTOP, "--root", folder / "root", "--record", folder / "minute", "-n", 50]) as (process,),
        ):
            process.wait()
        yield folder / "minute"


def _stretch_to_a_day(minute, day):
    """The same frames again and again, stamped later."""
    parts = [
        (frame, frames.payload_of(frame)) for frame in map(frames.unpack, frames.split(minute.read_bytes(), True)[0])
    ]
    with open(day, "wb") as file:
        file.write(frames.HEADER)
        key = 0
        for shift in range(0, 86400, 52):
            for frame, payload in parts:
                packed, checksum = frames.pack(
                    frame.type, frame.time + shift, 0 if frame.type == b"K" else key, payload
                )
                key = checksum if frame.type == b"K" else key
                file.write(packed)
    return day


def fleet():
    with _minute_recorded() as minute:
        ssh = shlex.join([sys.executable, "-c", FAKE_HOST, str(minute)])
        # The figures include the stand-ins for ssh, which also cost the same for each host.
        few, many = (
            on_terminal([*BFTOP, "--host", f"h[1-{hosts}]", "--ssh", ssh], "headroom", 20)["cpu_percent"] / hosts
            for hosts in (4, 32)
        )
        yield Result("Viewer CPU per host, 32 hosts to 4", many / few, "×", 1.2)
        long, short = (
            [*BFTOP, "--replay", path] for path in (_stretch_to_a_day(minute, minute.parent / "day"), minute)
        )
        yield Result("First frame, a day's recording to a minute's", first_frame_ratio(long, short, "Op"), "×", 1.5)


BENCHMARKS = [screen, recorder, fleet]
