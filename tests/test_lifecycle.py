import csv
import io
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, Replay, Terminal, read_json, refusal, run, shared, summary

from bftop.lifecycle.jobs import EVENTS, STAGES, join, statistics

FOLDER = FIXTURES / "lifecycle"


def entries(name="j", submit="2024-03-12T10:00:00.9+00:00", **seconds):
    usual = dict(zip(EVENTS, (1, 2, 3, 4, 5, 9, 9, 9, 9, 1), strict=True)) | seconds
    names = {"jobName": name, "projectName": "p"}
    times = {f"{event}Timestamp": at and f"2024-03-12T10:00:{at:02}Z" for event, at in usual.items()}
    return names | {"submitTimestamp": submit}, names | times


def write(folder, *jobs):
    for name, column in zip(("submitted", "sampled"), zip(*jobs, strict=True), strict=True):
        (folder / f"{name}.json").write_text(json.dumps(column))
    return folder


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(run("--replay", *arguments, "--csv").out)))


def test_the_public_test_gives_its_expected_figures():
    folder = shared("data/lifecycle/synthetic-small")
    expected, found = read_json(folder / "expected.json"), summary(folder)
    assert found["kept"] == expected["kept"]
    assert found["skipped"] == {reason: len(names) for reason, names in expected["skipped"].items()}
    for stage, figures in (expected["summary"] | expected["summary_without_placeholders"]).items():
        assert (
            found["stages"][stage] is None
            if not figures["n"]
            else {key: found["stages"][stage][key] for key in figures} == pytest.approx(figures)
        )
    measured = [stage for stage in STAGES if found["stages"][stage]]
    assert [[row["jobName"], *(int(row[stage]) for stage in measured)] for row in rows(folder)] == [
        [job[0], *(value for stage, value in zip(STAGES, job[2:], strict=True) if stage in measured)]
        for job in expected["jobs_in_submit_order"]
    ]


def test_real_events_are_measured_and_placeholders_are_absent(tmp_path):
    found = summary(write(tmp_path, entries(firstPVCBindRequest=6, firstPVCBind=8)))["stages"]
    assert [found[stage] and found[stage]["mean"] for stage in STAGES] == [1, 1, 1, 2, 2, 4, None, 1, 2, None, 9, None]


def test_offsets_are_applied(tmp_path):
    jobs = entries("a", "2024-03-12T12:00:00+02:00"), entries("b", "2024-03-12T05:00:00-05:00")
    assert [row["Total Pod Scheduling Decision"] for row in rows(write(tmp_path, *jobs))] == ["9", "9"]


def test_skipped_jobs_have_reasons_and_can_be_kept(tmp_path):
    lonely = entries("other")[0], entries("lonely")[1]
    jobs = (
        entries(),
        entries("pod", podGroupCreated=2),
        entries("late", "2024-03-12T10:00:30Z"),
        entries("null", jobCreated=None),
        lonely,
    )
    found = summary(write(tmp_path, *jobs))
    assert (found["kept"], found["not_sampled"], found["skipped_lines"]) == (1, 1, 1)
    assert found["skipped"] == {"missing_submit": 1, "replaced_pod": 1, "negative_total": 1, "bad_timestamp": 1}
    assert summary(tmp_path, "--keep-errors")["kept"] == 3
    assert (
        "replaced_pod" in Replay(tmp_path).press("4")
        and "jobCreatedTimestamp" in run("--replay", tmp_path, "--summary").out
    )


def test_head_and_tail_select_whole_jobs():
    everything = rows(FOLDER)
    assert rows(FOLDER, "--head", 5, "--tail", 2) == everything[3:5]
    assert rows(FOLDER, "--tail", 500) == everything and rows(FOLDER, "--tail", 0) == []


def test_csv_is_safe_in_a_spreadsheet(tmp_path):
    (row,) = rows(write(tmp_path, entries('=cmd|"a,b"\x1b', "2024-03-12T10:00:04Z")))
    assert (row["jobName"], row["Workload Creation"]) == ('\'=cmd|"a,b"?', "-3")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "missing"),
        ("", "empty"),
        ('[{"jobName": "j', "half-written"),
        ("{}", "not a JSON array"),
        ("[]", "no job"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    shutil.copy(FOLDER / "submitted.json", tmp_path)
    if content is not None:
        (tmp_path / "sampled.json").write_text(content)
    assert cause in refusal("--replay", tmp_path, "--summary")


@given(
    st.lists(
        st.dictionaries(st.sampled_from(list(entries()[1])), st.one_of(st.none(), st.integers(), st.text(max_size=5))),
        max_size=5,
    )
)
def test_every_sampled_job_is_kept_or_skipped(changes):
    pairs = [entries(f"j{index}") for index in range(len(changes))]
    joined = join(
        [pair[0] for pair in pairs],
        [pair[1] | change for pair, change in zip(pairs, changes, strict=True)],
        keep_errors=False,
    )
    assert len(joined.jobs) == changes.count({})
    assert bool(joined.skips) == any(changes)


def test_p95_is_the_nearest_rank():
    assert [statistics(list(range(1, size + 1)))["p95"] for size in (1, 20, 21, 100)] == [1, 19, 20, 95]


def test_jobs_appear_and_move_through_their_stages(tmp_path):
    replay = Replay(write(tmp_path, entries(), entries("later", "2024-03-12T10:00:03Z")), at="+1.5")
    text = replay.press("3")
    assert "1 of 2 submitted" in text and "awaits pod" in text and "later" not in text
    replay.go("100%")
    assert replay.text().count("●●●●● decided") == 2 and "absent" in replay.press("2")


def test_following_files_that_are_rewritten(tmp_path):
    with Terminal("--replay", write(tmp_path, entries()), "--follow") as terminal:
        terminal.expect("1 of 1 submitted")
        (tmp_path / "sampled.json").write_text('[{"jobN')
        assert "1 of 1 submitted" in terminal.expect("last good reading")
        write(tmp_path, entries(), entries("second"))
        terminal.expect("2 of 2 submitted")


def test_a_pair_named_in_full_is_not_joined_by_its_neighbours(tmp_path):
    write(tmp_path, entries("a"), entries("b"))
    other = tmp_path / "other"
    other.mkdir()
    write(other, entries("a"))
    assert [row["jobName"] for row in rows(tmp_path / "submitted.json", other / "sampled.json")] == ["a"]
