import csv
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, Replay, Terminal, read_json, refusal, run, shared, summary

from bftop.crunchstat import columns, history, model, reader
from bftop.crunchstat.model import Job, Origin
from bftop.crunchstat.summary import summarise
from bftop.demos import logs
from bftop.replay.kind import Settings

LOG = FIXTURES / "crunch.log"
PREFIX = "2015-12-04_19:03:49 zzzzz-8i9sb-0123456789abcde 77 0 stderr crunchstat: "
CPU = "cpu 12.0000 user 3.0000 sys 8 cpus -- interval 10.0000 seconds 12.0000 user 3.0000 sys"
PUBLIC = [
    "c1-2tasks-a",
    "c1-2tasks-b",
    "c1-errors",
    "c1-fixtures",
    "c1-net",
    "c1-replay",
    "c2-2018",
    "c2-2018-frac",
    "c2-mount",
]


def totals(lines, *, bulk=True):
    job = Job([Origin("job")], Settings(totals_only=bulk))
    job.feed(0, [line.encode("latin-1") for line in lines], None if bulk else 0.0)
    return summarise(job).data() | {"skipped": job.skipped}


def row(data, category, metric):
    return next(each for each in data["table"] if (each["category"], each["metric"]) == (category, metric))


@pytest.mark.parametrize("name", PUBLIC)
def test_public_logs_give_their_expected_figures(name):
    folder = shared("data/crunchstat")
    expected, found = read_json(folder / "expected.json")["logs"][f"{name}.log"], summary(folder / f"{name}.log")
    assert found["tasks"] == (5 if name == "c1-fixtures" else expected["tasks"])
    assert (found["samples"], found["skipped_lines"], found["peak_rss_bytes"]) == (
        expected["stat_lines"],
        0,
        expected["peak_rss"],
    )
    assert {series["label"] for series in found["series"]} == set(expected["labels"])
    for label, figures in expected["labels"].items():
        series = [each for each in found["series"] if each["label"] == label]
        assert sum(each["points"] for each in series) == figures["points"]
        assert max((each["peak"] for each in series if each["points"]), default=None) == pytest.approx(
            figures["peak"], abs=1e-6
        )


@pytest.mark.parametrize(
    "name", [*(each for each in PUBLIC if each[3:] not in ("errors", "fixtures", "replay")), "c2-2018-frac+mount"]
)
def test_the_table_is_crunchstat_summarys(name):
    folder = shared("data/crunchstat")
    found = summary(*(folder / f"{each}.log" for each in name.replace("+", " c2-").split()))
    report = (folder / f"{name}.report").read_text().splitlines()
    expected = [line.split("\t") for line in report[1:] if not line.startswith("#")]
    assert [[each["category"], each["metric"]] for each in found["table"]] == [each[:2] for each in expected]
    for mine, theirs in zip(found["table"], expected, strict=True):
        assert list(mine.values())[2:] == [
            None if text == "-" else pytest.approx(float(text), abs=0.0051) for text in theirs[2:]
        ]
    overall = float(next(line for line in report if "Overall CPU" in line).split()[-1].rstrip("%"))
    assert (found["overall_cpu_cores"] or 0) * 100 == pytest.approx(overall, abs=0.006)


@pytest.mark.parametrize(
    "prefix",
    [
        PREFIX,
        "Wed Nov  5 07:12:39 2014 zzzzz-8i9sb-0123456789abcde 77 0 stderr crunchstat: ",
        "2018-10-03T18:21:17.824503045Z ",
        "2018-10-03T18:21:17.824503045Z crunchstat: ",
        "crunchstat: ",
        "arvados-server crunchstat: ",
    ],
)
def test_every_era_is_detected_and_read(prefix):
    found = summary("-", stdin=f"{prefix}{CPU}\n{prefix}notice: reading stats from /sys\n".encode())
    assert [(each["label"], each["points"], each["peak"]) for each in found["series"]] == [("cpu", 1, 1.5)]
    assert found["skipped_lines"] == 0


def test_elapsed_keeps_whole_days():
    found = totals([f"2020-01-01T00:00:00.900000000Z {CPU}", f"2020-01-02T01:00:00.100000000Z {CPU}"])
    assert row(found, "time", "elapsed")["job_total"] == 90000
    assert found["elapsed_s"] == pytest.approx(89999.2)
    assert found["overall_cpu_cores"] == pytest.approx(15 / 90000)


def test_only_the_last_attempt_counts_towards_the_total():
    found = totals([PREFIX + CPU, PREFIX + "cpu 1.0000 user 0.5000 sys 8 cpus"])
    assert list(row(found, "cpu", "user+sys").values())[2:] == [15, 1.5, 1.5]


@pytest.mark.parametrize(
    ("line", "samples", "skipped"),
    [
        (PREFIX.replace("crunchstat: ", "50% donecrunchstat: ") + CPU, 1, 0),
        (PREFIX + CPU + "crunchstat: mem 5 rss", 2, 0),
        (PREFIX + CPU + PREFIX + "mem 5 rss", 2, 0),
        (PREFIX + CPU + "Hello there", 0, 1),
        (PREFIX + CPU.replace("12.0000 user", "nan user"), 0, 1),
        (PREFIX.replace("crunchstat: ", "") + CPU, 0, 0),
        (PREFIX + "read /proc/3305/net/dev: no such file", 0, 0),
        (PREFIX + "cpuacct.stat user 12", 0, 1),
        (PREFIX + "mem", 0, 0),
    ],
)
def test_glued_and_odd_lines(line, samples, skipped):
    found = totals([line])
    assert (found["samples"], found["skipped"]) == (samples, skipped)


def test_a_line_cut_within_its_interval_never_gives_a_rate():
    for end in range(CPU.index("--") + 1, len(CPU)):
        found = totals([PREFIX + CPU[:end]])
        assert (found["samples"], found["skipped"]) == (0, 1), CPU[:end]


@given(st.integers(0, 10**6), st.integers(0, 6), st.booleans())
def test_the_columnar_reader_agrees_with_the_plain_one(seed, faults, crunch2):
    noise, lines = random.Random(seed), LOG.read_text().splitlines()[:300]
    if crunch2:
        lines = [f"{line[:10]}T{line[11:19]}.123456789Z {line.partition('crunchstat: ')[2]}" for line in lines]
    for _ in range(faults):
        at, cut = noise.randrange(len(lines)), noise.randrange(150)
        lines[at] = (
            lines[at][:cut]
            + noise.choice(["", "x", " ", "-", "1e9", lines[at - 1]])
            + lines[at][cut + 1 :] * noise.randrange(2)
        )
    assert totals(lines) == totals(lines, bulk=False)


@pytest.mark.parametrize(
    "prefix", [PREFIX, *(f"2020-01-01T00:00:00.123456789Z {mark}" for mark in ("", "crunchstat: "))]
)
def test_regular_lines_of_each_era_take_the_columnar_path(prefix):
    lines = [prefix + CPU.replace("12.0000", used) for used in ("12.0000", "13.0000", "12.0000")]
    (found,), events = columns.read_columns([line.encode() for line in lines])
    assert (found.values, events) == ([[12, 13, 12], [3, 3, 3], [8, 8, 8]], [])


def test_the_columnar_reader_tells_interleaved_jobs_apart():
    lines = [(PREFIX + CPU).replace("abcde", job) for job in ("abcde", "other", "abcde")]
    (found,), _ = columns.read_columns([line.encode() for line in lines])
    assert [job[-5:] for job, _ in found.owners] == [b"abcde", b"other", b"abcde"]


@given(
    st.lists(
        st.sampled_from([*CPU.split(), "mem", "rss", "-1", "0", "9" * 400, "crunchstat:", "\xff", "."]), max_size=20
    )
)
def test_any_words_are_read_or_skipped(words):
    found = totals([PREFIX + " ".join(words)])
    assert found["samples"] + found["skipped"] <= 1 + words.count("crunchstat:")


def test_host_figures_are_never_added_to_the_containers(tmp_path):
    for name in ("crunchstat.txt", "hoststat.txt"):
        (tmp_path / name).write_text(f"2020-01-01T00:00:00.000000000Z {CPU}\n")
    found = summary(tmp_path)
    assert found["tasks"] == 1
    assert row(found, "cpu", "user")["job_total"] == row(found, "host:cpu", "user")["job_total"] == 12


def test_endless_labels_meet_a_limit():
    job = Job([Origin("job")], Settings(totals_only=True))
    job.feed(0, [f"{PREFIX}net:e{number} 1 tx 1 rx".encode() for number in range(model.MOST_LABELS + 50)], None)
    assert (len(job.labels), job.skipped) == (model.MOST_LABELS, 50)
    assert "labels" in job.notes()[0]


def test_old_points_are_merged_and_keep_their_peak(monkeypatch):
    monkeypatch.setattr(history, "_KEPT_POINTS", 200)
    past = history.History()
    for tick in range(5000):
        past.add(
            0,
            "cpu",
            reader.read_sample(CPU.replace("12.0", "97.0" if tick == 7 else "12.0").encode().split()),
            tick * 10.0,
        )
    series = past.series[0, "cpu"]
    assert len(series) < 400
    assert series.columns(0, 50000, 10) == [10.0] + [1.5] * 9
    assert series.span(len(series) - 59) == (49400, 49410)


def test_a_gap_is_not_a_zero_and_small_is_not_zero(tmp_path):
    rates = {10: 10**9, 20: 0, 30: 50_000, 90: 0, 100: 10**9}
    lines = (
        f"2020-01-01T00:{at // 60:02}:{at % 60:02}.0Z net:eth0 0 tx 0 rx -- interval 10 seconds {rate} tx 0 rx\n"
        for at, rate in rates.items()
    )
    (tmp_path / "log").write_text("".join(lines))
    line = next(line for line in Replay(tmp_path / "log").press("z", "z").splitlines() if line.startswith(">"))
    drawn = line.partition("net:eth0")[2].strip()
    assert "".join(char for at, char in enumerate(drawn) if char != drawn[at - 1 : at]).startswith("█▁▂ ▁█")


def test_the_cursor_names_each_delta_and_enter_opens_a_chart():
    replay = Replay(LOG, at="+45")
    text = replay.press("down", "down", "down", "left")
    assert "task 0  net:eth0" in text and " tx / " in text and " rx in 10.0 s = " in text and "03:00:32" in text
    assert "on compute0" in replay.press("enter")
    assert "TASK" in replay.press("escape")


def test_filter_grouping_and_the_grid(tmp_path):
    lines = run("--replay", LOG, "--once", "--filter", "2 cpu", "--group-by", "node").out.splitlines()[3:]
    assert [line.split()[:2] for line in lines] == [["node", "compute2"], ["2", "compute2"]]
    (tmp_path / "many.log").write_text("".join(logs.crunch_lines(300, 300, 40)))
    text = Replay(tmp_path / "many.log", at="+60").press("2")
    assert "300 tasks" in text and "299 " in text


def test_secrets_reach_neither_the_pane_nor_a_summary():
    assert "madeup" in LOG.read_text()
    replay = Replay(LOG, at="+3")
    replay.press("l")
    text = replay.text(200, 60)
    assert "ARVADOS_API_TOKEN=***" in text
    assert "madeup" not in text + run("--replay", LOG, "--summary").out + run("--replay", LOG, "--json").out
    assert (
        reader.masked("a+3+A" + "0f" * 20 + "@5 v2/zzzzz-gj3su-000000000000000/s3cr3t")
        == "a+3+A***@5 v2/zzzzz-gj3su-000000000000000/***"
    )


def test_the_fixture_has_what_the_readme_promises():
    found = summary(LOG)
    assert found["tasks"] == 6 and len({series["node"] for series in found["series"]}) == 3
    rows = list(csv.DictReader(io.StringIO(run("--replay", LOG, "--csv").out)))
    assert float(rows[-1]["job_total"]) == row(found, "time", "elapsed")["job_total"]
    assert [task.retries for task in Replay(LOG).state.tasks if task.retries] == [1]


def test_sparklines_change_on_a_real_screen():
    with Terminal("--replay", LOG, "--speed", "60") as terminal:

        def bars(text):
            return sum(map(text.count, "▂▃▄▅▆▇█"))

        first = bars(terminal.expect(bars))
        terminal.expect(lambda text: bars(text) > first + 50)
        terminal.press("q")
        assert terminal.exit_status() == 0


def test_the_parts_of_a_split_log_may_come_in_any_order(tmp_path):
    lines = (FIXTURES / "crunch.log").read_bytes().splitlines(keepends=True)
    (tmp_path / "job.log.1").write_bytes(b"".join(lines[:400]))
    (tmp_path / "job.log").write_bytes(b"".join(lines[400:]))
    assert summary(tmp_path)["table"] == summary(FIXTURES / "crunch.log")["table"]


def container(folder):
    folder.mkdir()
    for name, text in {"crunchstat": "mem 5 rss", "hoststat": "mem 9 rss", "stderr": "mem 512 GB"}.items():
        (folder / f"{name}.txt").write_text(f"2023-01-01T00:00:00.000000000Z {text}\n")
    return folder


def test_a_containers_own_output_is_not_read_and_its_hosts_is_not_emitted_with_it(tmp_path):
    found = summary(folder := container(tmp_path / "a"))
    assert (found["tasks"], found["samples"], found["peak_rss_bytes"]) == (1, 2, 5)
    assert "one stream" in refusal("--replay", folder, "--emit", status=2)


def test_rows_name_their_job_when_the_heading_does_not(tmp_path):
    container(tmp_path / "left"), container(tmp_path / "right")
    text = run("--replay", tmp_path, "--once", "--group-by", "label").out
    assert text.count("/left ") == text.count("/right ") == 2


def test_messages_and_tokens_are_not_series():
    bodies = ("mem 5 rss", "read 4096 bytes", "caught 15 SIGTERM", "z9" * 25 + " 3 things")
    found = summary("-", stdin="".join(f"crunchstat: {body}\n" for body in bodies).encode())
    assert [series["label"] for series in found["series"]] == ["mem"]
