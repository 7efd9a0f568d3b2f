import random
import resource
import signal
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COMMAND, FIXTURES, Replay, background, refusal, run, strict_json, summary, wait_for
from trees import PERF, sample_of, update_of, write_tree

from bftop.bifrost.model import Fleet
from bftop.bifrost.recording import frames
from bftop.bifrost.recording.codec import Decoder, Encoder
from bftop.bifrost.report import snapshot_of
from bftop.bifrost.rewind import SPAN_S, Rewind, restore
from bftop.demos.simulation import SimulatedPipeline, Stage, updates

V1 = FIXTURES / "v1.bftop"


def decoded(data):
    return list(filter(None, map(Decoder().decode, frames.split(data, True)[0])))


def recorder(folder, *flags):
    write_tree(folder, {"B/perf": PERF})
    return ["--root", folder, "--record", folder / "night", "-d", "0.02", *flags]


def test_version_1_opens_whole():
    found = summary(V1)
    assert (found["samples"], found["skipped_lines"], found["hosts"]) == (180, 0, ["gpu03"])
    named = [(each["kind"], each["block"]) for each in found["incidents"] if each["kind"] != "ring_filling"]
    assert named[:2] == [("bottleneck", "Correlate"), ("stalled", "Accumulate")]
    correlate = next(block for block in found["blocks"] if block["name"] == "Correlate")["process_s"]
    assert (correlate["p50"], correlate["p95"]) == pytest.approx((0.06, 0.125), rel=0.06)


def test_n_jumps_to_the_next_finding():
    replay = Replay(V1, at="+80")
    assert "has stalled" not in replay.text() and "Accumulate has stalled" in replay.press("n")
    assert "Correlate" in replay.press("N").splitlines()[2]
    assert "digraph" in run("--replay", V1, "--dot", "--from", "50%").out


VALUES = st.one_of(
    st.floats().map(repr),
    st.integers().map(str),
    st.integers(0, 2**30).map(lambda ticks: repr(ticks / 2**22)),
    st.text(max_size=4),
    st.sampled_from(["-0.0", "007", " 5", "1_0"]),
)


@given(st.lists(st.dictionaries(st.sampled_from(["A/perf", "A/stats"]), VALUES, min_size=1), min_size=1, max_size=8))
def test_any_samples_come_back_exactly(series):
    written = [
        update_of(at, sample_of({path: (at, f"key : {value}\n") for path, value in values.items()}))
        for at, values in enumerate(series)
    ]
    assert decoded(b"".join(map(Encoder().encode, written))) == written


@given(st.integers(0, V1.stat().st_size), st.binary(max_size=30))
def test_a_cut_loses_only_what_follows_and_recording_goes_on(cut, junk):
    data = V1.read_bytes()
    records, everything = frames.split(data, True)[0], decoded(data)
    whole = sum(data.index(record) + len(record) <= cut for record in records)
    assert decoded(data[:cut]) == everything[:whole]
    assert decoded(data[:cut] + junk + data[len(frames.HEADER) :]) == everything[:whole] + everything


@pytest.mark.parametrize("seed", range(4))
def test_damage_in_the_middle_loses_only_that_part(tmp_path, seed):
    data, noise = bytearray(V1.read_bytes()), random.Random(seed)
    at = noise.randrange(3000, len(data) // 2)
    data[at : at + 300] = noise.randbytes(300)
    (tmp_path / "night").write_bytes(data)
    found = summary(tmp_path / "night")
    assert 140 < found["samples"] < 180 and found["skipped_lines"] and found["end"] == summary(V1)["end"]


def test_a_killed_recorder_loses_nothing_that_it_printed(tmp_path):
    noise, printed = random.Random(0), []
    for _ in range(5):
        with background([*COMMAND, *recorder(tmp_path, "--json")], stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            time.sleep(noise.random() * 0.2)
            process.kill()
            printed += [line for line in (first, *process.stdout) if line.endswith("\n")]
    assert set(printed) <= set(run("--replay", tmp_path / "night", "--json").out.splitlines(True))


def test_a_full_disk_ends_it_with_a_message_and_it_can_go_on(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    done = subprocess.run(
        [*COMMAND, *map(str, recorder(tmp_path))], capture_output=True, text=True, preexec_fn=small_disk, timeout=60
    )
    assert (done.returncode, done.stdout) == (1, "") and "cannot record" in done.stderr
    before = summary(tmp_path / "night")["samples"]
    assert run(*recorder(tmp_path, "-n", 3)).out == ""
    assert summary(tmp_path / "night")["samples"] == before + 3


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "night").write_text("my notes")
    assert "not a bftop recording" in refusal(*recorder(tmp_path))
    assert (tmp_path / "night").read_text() == "my notes"


def test_a_newer_version_gets_a_clear_message(tmp_path):
    (tmp_path / "night").write_bytes(b"BFTOP-RECORDING 2\nxyz")
    assert "upgrade bftop" in refusal("--replay", tmp_path / "night") and "upgrade bftop" in refusal(
        *recorder(tmp_path)
    )


def test_a_second_recorder_is_turned_away(tmp_path):
    with background([*COMMAND, *recorder(tmp_path)]):
        wait_for(lambda: (tmp_path / "night").exists() and (tmp_path / "night").stat().st_size)
        assert "another bftop" in refusal(*recorder(tmp_path))


def test_a_recording_travels_through_a_pipe(tmp_path):
    stream = run("--root", tmp_path, "--record", "-", "-n", 2, "-d", "0.05").stdout
    assert [strict_json(line)["kind"] for line in run("--replay", "-", "--json", stdin=stream).out.splitlines()] == [
        "bifrost"
    ] * 2


def test_rewind_gives_the_past_as_it_was_within_its_bounds():
    fleet, rewind, small, past = Fleet(), Rewind(), Rewind(40_000), {}
    for update in updates(
        [SimulatedPipeline(1, [Stage("A", lambda _: 0.3), Stage("B", lambda time: time / 2000, 0)])], range(1, 900)
    ):
        rewind.add(fleet, update)
        small.add(fleet, update)
        past[update.time] = snapshot_of(fleet.update(update))
    assert SPAN_S <= rewind.times[-1] - rewind.times[0] <= SPAN_S + 60 and small.size <= 40_000
    for moment in rewind.times[::37]:
        assert snapshot_of(restore(*rewind.copy_until(moment)).hosts["gpu03"]) == past[moment]
