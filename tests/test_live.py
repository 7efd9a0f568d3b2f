"""The live monitor without a screen: text, JSON, --check and --dot."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support import COMMAND, background, program, run, shared, strict_json, wait_for
from trees import CAPTURES, PERF, write_tree

from bftop.demos import launcher

CHAIN = {"A/out": "ring0 : r\n", "B/in": "ring0 : r\n"}
HEALTHY = CHAIN | {
    "A/perf": "acquire_time : -1\nreserve_time : 0\nprocess_time : 9\n",
    "B/perf": PERF.replace("0.06", "8.96"),
}
SLOW = CHAIN | {
    "A/perf": "acquire_time : -1\nreserve_time : 6\nprocess_time : 3\n",
    "B/perf": "acquire_time : 0\nreserve_time : -1\nprocess_time : 9\n",
}


def check(root, *flags):
    done = run("--root", root, "--check", "-d", "0.2", *flags, status=None)
    word = ("OK", "WARNING", "CRITICAL", "UNKNOWN")[done.returncode]
    assert done.out.startswith(f"BFTOP {word} - ")
    return word, done.out


def test_check_statuses(tmp_path):
    assert [check(tmp_path, *flags)[0] for flags in ((), ("--expect", 0), ("--expect", 1), ("--bogus",))] == [
        "UNKNOWN",
        "OK",
        "CRITICAL",
        "UNKNOWN",
    ]
    home = write_tree(tmp_path, HEALTHY)
    word, text = check(tmp_path, "--expect", 1)
    assert word == "OK" and all(
        re.fullmatch(r"\w+=[\d.]+%?(;[\d.]*){3,4}", each) for each in text.split(" | ")[1].split()
    )
    write_tree(tmp_path, SLOW)
    assert check(tmp_path)[0] == "WARNING" and "B is the bottleneck" in check(tmp_path)[1].splitlines()[1]
    assert check(tmp_path, "--blocked", 80)[0] == "OK"
    os.utime(home / "B/perf", (time.time() - 60,) * 2)
    assert check(tmp_path)[0] == "CRITICAL" and "B has stalled" in check(tmp_path)[1]
    assert check(tmp_path, "--stall-seconds", 100)[0] == "WARNING"


@pytest.fixture
def memory_path(tmp_path):
    """On a busy disk, the player of a capture would itself stall."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path) as folder:
        yield Path(folder)


def test_captures_live_recorded_and_checked_after_the_fault(tmp_path, memory_path):
    player = [sys.executable, shared("tools/play_capture.py")]
    with contextlib.ExitStack() as stack:

        def start(command):
            return stack.enter_context(background(command, stdout=subprocess.PIPE, text=True))

        for each in [
            start([*player, shared(f"data/bifrost/{name}.jsonl.gz"), memory_path / name]) for name in CAPTURES
        ]:
            each.stdout.readline()
        watchers = {
            name: start(
                [*COMMAND, "--root", memory_path / name, "--json", "-n", 12, "--record", tmp_path / f"{name}.bftop"]
            )
            for name in CAPTURES
        }
        time.sleep(13)
        checks = {name: start([*COMMAND, "--root", memory_path / name, "--check"]) for name in CAPTURES}
        live = {name: watcher.communicate()[0] for name, watcher in watchers.items()}
        assert [each.wait() for each in checks.values()] == [0, 1, 2, 1, 0]
    for name, right in CAPTURES.items():
        assert run("--replay", tmp_path / f"{name}.bftop", "--json").out == live[name]
        (pipeline,) = strict_json(live[name].splitlines()[-1])["pipelines"]
        found = [(each["kind"], each["block"]) for each in pipeline["findings"]]
        # Two blocks of slow-middle share a core, which other work on the test's host may saturate.
        assert found == right or (name, found) == ("slow-middle", [*right, ("shared_core", "CopyOp")])
        assert {ring["fill_source"] for ring in pipeline["rings"]} - {None} == {"estimated"}


def test_count_prints_frames_or_objects(tmp_path):
    write_tree(tmp_path, HEALTHY)
    assert run("-n", 3, "-d", "0.05", BFTOP_ROOT=str(tmp_path)).out.count("ACQUIRE") == 3
    samples = list(map(strict_json, run("--root", tmp_path, "-n", 2, "-d", "0.05", "--json").out.splitlines()))
    assert [(each["schema"], each["kind"]) for each in samples] == [(1, "bifrost")] * 2 and samples[0][
        "time"
    ] < samples[1]["time"]


def test_with_no_pipelines_it_says_where_it_looks(tmp_path):
    text = " ".join(run("--root", tmp_path / "none", "--once", "-d", "0.05", COLUMNS="400").out.split())
    assert f"No pipelines in {tmp_path}/none" in text and "--demo" in text


@pytest.mark.parametrize("flags", [(), ("--json",), ("--record", "-")])
def test_a_closed_pipe_ends_it_quietly(tmp_path, flags):
    with background(
        [*COMMAND, "--root", tmp_path, "-d", "1", *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (0, b"")


def test_graphviz_accepts_any_names(tmp_path):
    name, ring = 'say "hi" \\N &amp; <b>', 'r "1" \\'
    write_tree(tmp_path, {f"{name}/out": f"ring0 : {ring}\n", "B/in": f"ring0 : {ring}\n", "B/perf": PERF})
    graph = strict_json(
        subprocess.check_output([program("dot"), "-Tjson"], input=run("--root", tmp_path, "--dot", "-d", "0.1").stdout)
    )
    drawn = [step["text"] for node in graph["objects"] for step in node["_ldraw_"] if "text" in step]
    assert name in drawn and ring in drawn and len(graph["edges"]) == 2


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_the_demo_leaves_nothing_behind(tmp_path, ending):
    with background(
        [*COMMAND, "--demo", "--json"], stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as process:
        pid = strict_json(process.stdout.readline())["pipelines"][0]["pid"]
        assert list(tmp_path.iterdir())
        getattr(process, ending)()
        wait_for(lambda: not list(tmp_path.iterdir()) and not os.path.exists(f"/proc/{pid}/fd/0"), "the clean-up")


def test_the_demo_runs_in_memory_where_it_can(tmp_path, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    for memory, parent in ((tmp_path, tmp_path), (tmp_path / "absent", tempfile.gettempdir())):
        monkeypatch.setattr(launcher, "_MEMORY", str(memory))
        with launcher.demo_pipeline() as root:
            assert Path(root).parent == Path(parent) and os.listdir(root)
        assert not os.path.exists(root)


def test_the_demos_bottleneck_moves():
    with background([*COMMAND, "--demo", "--json", "-n", 25], stdout=subprocess.PIPE) as process:
        named = (strict_json(line)["pipelines"][0]["bottleneck"] for line in process.stdout)
        assert "Channelize" in named and "Beamform" in named
