import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, Replay, read_json, refusal, run, shared, strict_json, summary

from bftop.demos import logs
from bftop.swf.summary import figures
from bftop.swf.trace import Trace

PUBLIC = [
    "NASA-iPSC-1993-3.1-cln.swf.gz",
    "batsim-easy.swf",
    "metacentrum-wagap-2013-head.swf",
    "oar-gofree.swf",
    "oar_trace_server.owf",
]


def job(submit, wait, run_s, procs, status=1, user=1):
    return f"1 {submit} {wait} {run_s} {procs} -1 -1 -1 -1 -1 {status} {user} -1 -1 1 -1 -1 -1\n"


@pytest.mark.parametrize("name", PUBLIC)
def test_public_traces_give_their_expected_figures(name):
    expected, found = read_json(shared("data/swf/expected.json"))["files"][name], summary(shared(f"data/swf/{name}"))
    for key in (
        "jobs",
        "makespan_s",
        "wait_mean_s",
        "wait_median_s",
        "wait_max_s",
        "peak_procs",
        "utilisation",
        "capacity",
    ):
        assert found[key] == pytest.approx(expected[key.removesuffix("_s")], abs=2e-6), key
    assert (found["peak_queued"] or 0, found["skipped_lines"]) == (expected["peak_queued_jobs"], 0)
    assert (
        sum(user["jobs"] for user in found["users"]) == sum(queue["jobs"] for queue in found["queues"]) == found["jobs"]
    )


def test_the_definitions():
    trace = (
        "; MaxProcs: 10 (4 6)\n"
        + job(5, 1, 4, 4, status=5)
        + job(0, 4, 6, 2, user=2)
        + job(10, -1, 0, 9)
        + job(3, 7, -1, 8)
        + "1 2 3\n"
    )
    found = summary("-", stdin=trace.encode())
    assert [
        found[key] for key in ("jobs", "makespan_s", "wait_mean_s", "peak_procs", "utilisation", "skipped_lines")
    ] == [4, 10, 4, 6, 0.28, 1]
    assert [(user["user"], user["utilisation"]) for user in found["users"]] == [(1, 0.16), (2, 0.12)]


def test_unknown_waits_and_size_are_not_made_up():
    found = summary("-", stdin=job(0, -1, 5, 3).encode())
    assert (found["wait_mean_s"], found["peak_queued"], found["capacity_from"]) == (None, None, None)
    assert "guess" in found["warnings"][0]


def test_owf_gives_instants():
    found = summary(
        "-", stdin=b"; OAR trace workload file\n; Nb Defaults Resource: 4\n1 10 15 35 60 2 0 1 1 1 1 0 1 0 0 0\n"
    )
    assert (found["wait_mean_s"], found["makespan_s"], found["utilisation"]) == (5, 25, 0.4)


def test_pieces_of_preempted_jobs_count_once():
    trace = (
        "; MaxProcs: 1\n; Preemption: Double\n"
        + job(0, 0, 10, 1)
        + job(0, 0, 4, 1, status=2)
        + job(0, 4, 6, 1, status=3)
    )
    assert summary("-", stdin=trace.encode())["utilisation"] == 1


def test_flash_and_empty_traces_are_refused():
    assert "Flash" in refusal("--replay", "-", stdin=b"CWS\x0a\x10\0\0\0x\x9c")
    assert "no job lines" in refusal("--replay", "-", "--summary", stdin=b"; MaxProcs: 4\n")


@given(
    st.lists(
        st.tuples(*[st.integers(0, 30), st.integers(-1, 9), st.integers(-1, 9), st.integers(-1, 5)]),
        min_size=1,
        max_size=300,
    )
)
def test_any_moment_matches_a_count_by_brute_force(jobs):
    trace = Trace("", owf=False)
    trace.feed(0, [job(*each).encode() for each in jobs], None)
    levels = []
    for now in range(50):
        running = [
            at
            for at, (submit, wait, length, procs) in enumerate(jobs)
            if procs > 0 and 0 <= now - submit - max(0, wait) < length
        ]
        levels.append(sum(jobs[at][3] for at in running))
        assert sorted(trace.timeline.running.jobs_at(now)) == running
        assert trace.timeline.running.level(now) == levels[-1]
        assert trace.timeline.queued.level(now) == sum(submit <= now < submit + wait for submit, wait, _, _ in jobs)
    assert figures(trace)["peak_procs"] == max(levels)
    assert trace.timeline.running.mean_level(0, 50) == pytest.approx(sum(levels) / 50, abs=1e-5)


def test_from_starts_with_the_jobs_then_running():
    found = strict_json(
        run("--replay", "-", "--once", "--json", "--from", "7", stdin=(job(0, 0, 9, 3) + job(1, 8, 5, 2)).encode()).out
    )
    assert (found["at"]["procs"], found["at"]["queued"]) == (3, 1)


def test_the_default_speed_fits_the_trace_and_is_shown():
    replay = Replay(FIXTURES / "cluster.swf", at="50%")
    replay.player.paused = False
    assert 60 < (replay.player.reel.end - replay.player.reel.start) / replay.player.speed < 240
    assert f"▶ {replay.player.speed:.0f}×" in replay.text()


def test_the_grid_zooms_to_a_hundred_thousand_processors(tmp_path):
    (tmp_path / "big.swf").write_text("".join(logs.trace_lines(300, 100_000)))
    replay = Replay(tmp_path / "big.swf", at="30%")
    assert "44 processors a cell, by job; placement is illustrative" in replay.text()
    assert "1 processor a cell, by user" in replay.press("z", "z", "z", "b")
