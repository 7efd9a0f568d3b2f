import copy
import math
import random
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trees import CAPTURES, PERF, capture_updates, cold_look, findings_over, sample_of, update_of

from bftop.bifrost.model import Fleet
from bftop.bifrost.report import snapshot_of
from bftop.bifrost.sample import Core, Host
from bftop.demos.simulation import SimulatedPipeline, Stage, updates


def messages(host):
    return " | ".join(finding.message for _, finding in host.findings)


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_gives_its_reading_and_nothing_else(name):
    seen, _ = findings_over(capture_updates(name, [*cold_look(0.6), *range(2, 29)]))
    assert [found for found, _ in groupby(seen)] in ([CAPTURES[name]], [[], CAPTURES[name]])
    for start in range(12, 28, 3):
        assert findings_over(capture_updates(name, cold_look(start + 0.03)))[0][-1] == CAPTURES[name]


def test_the_captures_figures():
    def pipeline(name):
        return snapshot_of(findings_over(capture_updates(name, range(10, 20)))[1]).pipelines[0]

    assert [(ring.fill, ring.fill_source, ring.capacity_bytes) for ring in pipeline("slow-middle").rings] == [
        (fill, "estimated", 16 << 20) for fill in (1, 1, 0)
    ]
    healthy = pipeline("healthy")
    assert healthy.least_headroom == "BeamformOp" and healthy.blocks[2].busy == pytest.approx(0.5, abs=0.02)
    loss = pipeline("udp-loss")
    assert (loss.blocks[0].packets.loss, loss.blocks[0].packets.packets_per_s) == pytest.approx(
        (1 / 32, 4960), rel=0.02
    )
    assert "1 of 32 sources" in loss.findings[0].message
    nested = pipeline("high-level")
    assert (
        len(nested.blocks) == 5
        and [bool(ring.writer and ring.readers) for ring in nested.rings] == [True] * 3 + [False] * 4
    )


def random_pipeline(seed, fault):
    """A random tree. Returns its stages, the right findings, its gulp period and when it has settled."""
    noise = random.Random(seed)
    period, size = 0.016 * 625 ** noise.random(), noise.randint(2, 8)
    feeds = [None, *(noise.randrange(index) for index in range(1, size))]
    loads = [1.0, *(noise.uniform(0.05, 0.7) for _ in feeds[1:])]
    culprit = 0 if fault == "no_data" else noise.randrange(1, size)
    lossy = [index not in (0, culprit, *feeds) and noise.random() < 0.3 for index in range(size)]
    loads = [load * 8 if is_lossy else load for load, is_lossy in zip(loads, lossy, strict=True)]
    if fault == "bottleneck":
        loads[culprit] = noise.uniform(1.3, 3)
    dies_at = noise.uniform(20, 30) * period if fault in ("stalled", "no_data") else math.inf

    def work(index):
        return lambda time: (
            math.inf if index == culprit and time > dies_at else period * loads[index] * noise.uniform(0.98, 1.02)
        )

    # A slow lossy reader skips ahead in Bifrost, but here it would work through its backlog long after a fault.
    loads = [
        min(load, 0.7) if is_lossy and dies_at < math.inf else load for load, is_lossy in zip(loads, lossy, strict=True)
    ]
    stages = [Stage(f"B{index}", work(index), feeds[index], lossy[index]) for index in range(size)]
    return stages, [(fault, f"B{culprit}")] if fault else [], period, period * 40 * (size + 2) + 8


@settings(max_examples=200)
@given(st.integers(0, 10**9), st.sampled_from(["", "bottleneck", "stalled", "no_data"]), st.booleans())
def test_the_right_block_is_named_in_any_graph(seed, fault, measured):
    stages, right, period, settled = random_pipeline(seed, fault)
    step = max(1.0, period / 3)
    times = [step * index for index in range(1, int(settled / step))]
    late = SimulatedPipeline(1, random_pipeline(seed, fault)[0], 8)
    assert findings_over(updates([late], cold_look(settled), measured=measured))[0][-1] == right
    seen, _ = findings_over(updates([SimulatedPipeline(1, stages, 8)], times, measured=measured))
    assert seen[-1] == right
    # Bifrost does not log which readers are lossy, so a busy one can be blamed while the rings are still filling.
    excused = {stage.name for stage in stages if stage.lossy and fault == "bottleneck"}
    assert {block for found in seen for _, block in found} <= {block for _, block in right} | excused
    assert sum(named for named, _ in groupby(set(right) <= set(found) for found in seen)) == 1, "it flapped"


def test_diagnosis_depends_on_the_samples_alone():
    samples = list(updates([SimulatedPipeline(1, random_pipeline(1, "stalled")[0])], range(1, 60)))
    untouched = copy.deepcopy(samples)
    assert snapshot_of(findings_over(samples)[1]) == snapshot_of(findings_over(untouched)[1])
    assert samples == untouched


def chain(*works, depth=16):
    return SimulatedPipeline(
        1, [Stage(f"B{index}", work, index - 1 if index else None) for index, work in enumerate(works)], depth
    )


def test_a_filling_ring_gives_the_time_left():
    seen, host = findings_over(updates([chain(lambda _: 0.1, lambda _: 0.125, depth=64)], range(1, 13)))
    assert seen[-1] == [("ring_filling", "B1")]
    assert any(f"full in about {left} s" in messages(host) for left in (19, 20, 21))


@pytest.mark.parametrize("measured", [True, False])
def test_waiting_for_a_far_slower_block_is_no_stall(measured):
    pipeline = chain(lambda _: 2, lambda _: 1, lambda _: 10, lambda _: 1, depth=4)
    seen, _ = findings_over(updates([pipeline], range(1, 120), measured=measured))
    assert {block for found in seen for _, block in found} == {"B2"}


def test_one_slow_gulp_is_no_alarm():
    seen, _ = findings_over(
        updates([chain(lambda _: 0.1, lambda time: 0.9 if 10 < time < 10.1 else 0.03)], range(1, 30))
    )
    assert not any(seen)


def test_a_bottleneck_is_named_promptly_and_clears():
    pipeline = chain(lambda _: 0.05, lambda _: 0.01, lambda time: 0.1 if 10 < time < 30 else 0.02)
    seen, _ = findings_over(updates([pipeline], range(1, 45)))
    assert all(found == [("bottleneck", "B2")] for found in seen[16:29]) and not seen[8] and not seen[-1]


def wiring(name, inputs=(), outputs=()):
    listed = {"in": inputs, "out": outputs}
    return {
        f"{name}/{point}": (0, "".join(f"ring{at} : {ring}\n" for at, ring in enumerate(rings)))
        for point, rings in listed.items()
        if rings
    }


def perf(time, acquire, reserve, process):
    return time, f"acquire_time : {acquire}\nreserve_time : {reserve}\nprocess_time : {process}\n"


def test_a_merge_points_at_its_slow_input():
    graph = wiring("A", (), "a") | wiring("B", (), "b") | wiring("Slow", "b", "s") | wiring("Join", "as")
    timings = {"A": (-1, 0.09, 0.01), "B": (-1, 0.09, 0.01), "Slow": (0, 0, 0.1), "Join": (0.08, -1, 0.02)}
    looks = (
        update_of(time, sample_of(graph | {f"{name}/perf": perf(time, *each) for name, each in timings.items()}))
        for time in range(5)
    )
    assert findings_over(looks)[0][-1] == [("bottleneck", "Slow")]


def capture(counters, reserve=0.0, sources=16):
    """`counters` gives the good and missing bytes at each second."""
    for time, (good, missing) in enumerate(counters):
        moved = max(at for at in range(time + 1) if not at or counters[at] != counters[at - 1])
        files = wiring("rx", (), "r") | wiring("Work", "r") | {"rx/sizes": (0, f"nsrc : {sources}\n")}
        files["rx/stats"] = (time, f"ngood_bytes : {good}\nnmissing_bytes : {missing}\n")
        files |= {
            "rx/perf": perf(time, -1, reserve, 0.1),
            "Work/perf": perf(moved, 0 if reserve else 0.08, -1, 0.02 + reserve * 3),
        }
        yield update_of(time, sample_of(files))


@pytest.mark.parametrize(
    ("missing", "status", "cause"),
    [(5, "ok", ""), (30, "warning", "3.0% of its data"), (125, "critical", "2 of 16 sources")],
)
def test_packet_loss_thresholds(missing, status, cause):
    _, host = findings_over(capture([((1000 - missing) * time, missing * time) for time in range(6)]))
    assert host.status == status and cause in messages(host)


def test_loss_behind_a_full_ring_points_at_the_block():
    _, host = findings_over(capture([(750 * time, 250 * time) for time in range(6)], reserve=0.04))
    assert "its ring is full because of Work" in messages(host)


def test_a_counter_that_falls_starts_a_new_baseline():
    seen, _ = findings_over(
        capture([(10**6 + 1000 * time, 10**6) for time in range(5)] + [(1000 * time, 0) for time in range(5)])
    )
    assert not any(seen)


def test_silence_is_no_data_and_its_loss_is_unknown():
    seen, host = findings_over(capture([(1000 * min(time, 4), 0) for time in range(10)]))
    assert seen[-1] == [("no_data", "rx")] and not seen[6]
    assert snapshot_of(host).pipelines[0].blocks[0].packets.loss is None


def test_a_block_that_never_writes_perf_is_not_stalled():
    seen, host = findings_over(update_of(time, sample_of({"Quiet/bind": (0, "core0 : 1")})) for time in range(20))
    assert not any(seen) and host.pipelines[1].blocks["Quiet"].state == "unknown"


def test_only_a_rising_error_count_is_a_finding():
    seen, host = findings_over(
        update_of(time, sample_of({"B/error": (time, f"nerror : {5 + time // 3}\nlast : bad header\n")}))
        for time in range(4)
    )
    assert seen == [[], [], [], [("errors", "B")]] and "bad header" in messages(host)


def test_an_exit_and_lost_logs():
    assert findings_over([update_of(0, sample_of({"B/perf": (0, PERF)}, "exited"))])[0] == [[("exited", None)]]
    assert findings_over(update_of(time, sample_of({})) for time in range(4))[0][-1] == [("logs_gone", None)]


@pytest.mark.parametrize(
    ("second_core", "load", "found"), [(0, 99, True), (1, 99, True), (0, 60, False), (2, 99, False)]
)
def test_sharing_a_core_matters_only_when_it_is_saturated(second_core, load, found):
    host = Host("h", cores=(Core(0, 0, (1,)), Core(1, 0, (0,)), Core(2, 0, ())), busy=(load,) * 3)
    files = {"A/bind": (0, "core0 : 0\n"), "B/bind": (0, f"core0 : {second_core}\n")}
    assert (
        findings_over(update_of(time, sample_of(files), host=host) for time in range(6))[0][-1]
        == [("shared_core", "A")] * found
    )


def silent_capture(stops_at, time_out, times):
    """Real Bifrost goes on writing at each time-out, and at the first two hands on what it had buffered."""
    for time in times:
        waits = max(0, (time - stops_at) // time_out)
        written, good = (
            min(time, stops_at + waits * time_out),
            round(1000 * min(time, stops_at)) + 7 * int(min(waits, 2)),
        )
        files = wiring("rx", (), "r") | wiring("Work", "r") | {"rx/sizes": (0, "nsrc : 16\n")}
        files["rx/stats"] = (written, f"ngood_bytes : {good}\nnmissing_bytes : 0\n")
        files["rx/perf"] = perf(written, -1, 0, time_out if waits else 0.1)
        files["Work/perf"] = perf(min(time, stops_at + min(waits, 2) * time_out), time_out if waits else 0.09, -1, 0.01)
        yield update_of(time, sample_of(files))


@pytest.mark.parametrize("time_out", [0.1, 0.5, 1, 2, 5, 10])
@pytest.mark.parametrize("stops_at", [8.05, 8.4, 8.9])
def test_a_capture_that_falls_silent_is_one_outage_whatever_its_time_out(stops_at, time_out):
    seen, _ = findings_over(silent_capture(stops_at, time_out, range(1, 45)))
    assert [found for found, _ in groupby(seen)] == [[], [("no_data", "rx")]]


def test_an_outage_ends_when_packets_flow_again():
    seen, _ = findings_over(capture([(1000 * (min(time, 4) + max(0, time - 12)), 0) for time in range(20)]))
    assert [found for found, _ in groupby(seen)] == [[], [("no_data", "rx")], []]


def test_a_hiccup_before_a_stall_does_not_shift_the_blame():
    pipeline = chain(lambda _: 0.1, lambda _: 0.02, lambda time: math.inf if time > 5 else 0.05)
    samples = list(updates([pipeline], range(1, 20), measured=False))
    for missed in samples[3:5]:
        missed.sample.pipelines[0].files["B1/perf"] = samples[2].sample.pipelines[0].files["B1/perf"]
    assert findings_over(samples)[0][-1] == [("stalled", "B2")]


@pytest.mark.parametrize("measured", [True, False])
def test_a_slow_first_gulp_is_no_critical(measured):
    pipeline = chain(lambda _: 0.1, lambda _: 0.01, lambda _: 10, depth=4)
    seen, _ = findings_over(updates([pipeline], range(1, 40), measured=measured))
    assert {finding for found in seen for finding in found} == {("bottleneck", "B2")}


def test_a_reader_that_never_finishes_a_gulp_is_named():
    for measured, evidence in ((True, "held by B1"), (False, "or it waits for B1")):
        _, host = findings_over(updates([chain(lambda _: 0.1, lambda _: math.inf)], range(1, 16), measured=measured))
        assert evidence in messages(host) and "readers are waiting" not in messages(host)


def test_loss_at_the_critical_threshold_does_not_flap():
    missing = [100 * time + 15 * (time % 4 == 1) - 15 * (time % 4 == 3) for time in range(40)]
    fleet = Fleet()
    statuses = [fleet.update(each).status for each in capture([(1000 * at - n, n) for at, n in enumerate(missing)])]
    assert set(statuses[5:]) == {"critical"}


@pytest.mark.parametrize(("state", "found"), [("waiting", []), ("running", [("stalled", "Corr")])])
def test_a_block_that_says_it_is_waiting_is_not_stalled(state, found):
    graph = wiring("Gen", (), "r") | wiring("Corr", "r") | {"Corr/perf": perf(1, 0.05, -1, 0.05)}
    graph["Corr/stats"] = (1, f"state : {state}\n")
    looks = (update_of(time, sample_of(graph | {"Gen/perf": perf(time, -1, 0, 0.1)})) for time in range(1, 10))
    assert findings_over(looks)[0][-1] == found


@pytest.mark.parametrize(
    "text", [perf(0, "nan", 0, 0.1)[1], perf(0, "n/a", 0, 0.1)[1], perf(0, 0, "inf", 0.1)[1], "process_time : 0.1\n"]
)
def test_unreadable_timings_give_no_shares(text):
    _, host = findings_over([update_of(0, sample_of({"B/perf": (0, text)}))])
    block = snapshot_of(host).pipelines[0].blocks[0]
    assert (block.process_s, block.busy, block.starved, block.blocked) == (0.1, None, None, None)
