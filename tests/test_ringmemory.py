"""Ring memory without Bifrost: a child process holds rings laid out as Bifrost's are."""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PROJECT, background, run, strict_json

from bftop.bifrost.collect import ringlayout, ringmemory
from bftop.bifrost.collect.collector import Collector

CHILD = """
import os, sys
from bftop import ProcLog
from bftop.demos.ringimage import RingImage
rings = {name: RingImage(name, f"{sys.argv[1]}/{os.getpid()}/rings/{name}", 100, 1600) for name in "ab"}
logs = {name: ProcLog(f"rings/{name}", sys.argv[1]) for name in rings}
print(flush=True)
for line in sys.stdin:
    exec(line)
    for name, ring in rings.items():
        logs[name].update(ring.point)
    print(flush=True)
"""


@pytest.fixture
def tell(tmp_path):
    """Runs a statement in the child, and gives the next sample."""
    collector = Collector(str(tmp_path))
    with background(
        [sys.executable, "-c", CHILD, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()

        def tell(statement):
            print(statement, file=child.stdin, flush=True)
            child.stdout.readline()
            for _ in range(3):
                collector.sample()
                collector.search_rings()
            return collector.sample().pipelines[0]

        yield tell
    collector.close()


def test_rings_of_one_shape_are_told_apart(tell):
    found = tell("rings['a'].move(5000, 4600); rings['b'].move(300, 300)")
    assert (found.rings, found.ring_note) == ({"rings/a": (5000, 400, 1600), "rings/b": (300, 0, 1600)}, "")


def test_a_ring_with_only_lossy_readers_has_no_fill(tell):
    assert tell("rings['a'].move(5000, None)").rings["rings/a"] == (5000, None, 1600)


def test_a_resize_is_survived(tell):
    tell("pass")
    assert tell("rings['a'].resize(200, 6400); rings['a'].move(9000, 5800)").rings["rings/a"] == (9000, 3200, 6400)


@pytest.mark.parametrize("move", ["5000, 1000", "5000, 5100"])
def test_an_impossible_reading_is_not_reported(tell, move):
    tell("pass")
    found = tell(f"rings['a'].move({move})")
    assert "rings/a" not in found.rings and found.ring_note


def test_ring_data_is_never_read(tell, monkeypatch):
    reads, pread = [], os.pread
    monkeypatch.setattr(
        os, "pread", lambda descriptor, size, at: reads.append((at, at + size)) or pread(descriptor, size, at)
    )
    pid = tell("pass").pid
    heap = next(line.split()[0] for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "[heap]" in line)
    start, end = (int(bound, 16) for bound in heap.split("-"))
    in_memory = [span for span in reads if span[0] > 1 << 20]
    assert in_memory and all(start <= first and last <= end for first, last in in_memory)


def test_a_spent_budget_is_explained(tell, monkeypatch):
    monkeypatch.setattr(ringmemory, "SEARCH_BYTES", 1)
    found = tell("pass")
    assert not found.rings and "budget" in found.ring_note


@given(st.binary(min_size=700, max_size=700), st.integers(0, 2**64 - 1), st.integers(0, 3000), st.integers(0, 2))
def test_the_decoder_gives_a_possible_reading_or_none(noise, head, behind, readers):
    memory = bytearray(noise + bytes(100))
    ringlayout.HEAD.pack_into(memory, 0, 7, 1, 0, 100, 1600, 1700, 1, head, head, head)
    ringlayout.MAP.pack_into(memory, 656, 720 * bool(readers), readers)
    struct.pack_into("<Q", memory, 752, (head - behind) % 2**64)
    reading = ringlayout.measure(
        lambda at, size: bytes(memory[at : at + size]), ringlayout.RingObject(0, 7, 656, 0, 1700)
    )
    assert (reading and reading[0]) == (
        None if readers and behind > 1600 else (head, behind if readers else None, 1600)
    )


@pytest.mark.parametrize(("flags", "source"), [((), "measured"), (("--no-ring-memory",), "estimated")])
def test_the_demo_is_measured_like_any_pipeline(flags, source):
    (pipeline,) = strict_json(run("--demo", "--once", "--json", *flags).out)["pipelines"]
    beams = next(ring for ring in pipeline["rings"] if ring["name"] == "beams")
    assert (beams["fill_source"], bool(beams["bytes_per_s"]), bool(pipeline["fill_note"])) == (
        source,
        not flags,
        bool(flags),
    )


def test_another_users_pipeline_is_estimated_and_says_why():
    if os.getuid():
        pytest.skip("only root can become another user")
    root = tempfile.mkdtemp(prefix="bftop-demo-")
    os.chmod(root, 0o755)
    # Everything is imported first: nobody may be allowed to read this Python's own files.
    as_nobody = "import os, sys, bftop.cli, bftop.commands.live, shutil, pwd\n"
    as_nobody += "os.setgid(65534); os.setuid(65534); sys.exit(bftop.cli.main())"
    with background(
        [sys.executable, "-m", "bftop.demos.pipeline"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"BFTOP_ROOT": root},
        cwd=PROJECT,
    ) as child:
        child.stdout.readline()
        text = subprocess.check_output([sys.executable, "-c", as_nobody, "--root", root, "--once"], text=True)
    shutil.rmtree(root, ignore_errors=True)
    assert "~0%" in text and "CAP_SYS_PTRACE" in text and "Channelize" in text and " root " in text
