import gzip
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, Replay, Terminal, background, read_json, refusal, run, shared, summary

from bftop.demos import logs
from bftop.workqueue.debug import DebugReader
from bftop.workqueue.model import Manager
from bftop.workqueue.summary import figures
from bftop.workqueue.transactions import TransactionsReader

RUNS = "wq-plain-1 wq-faults-1 wq-large vine-large vine-plain-1 vine-faults-1 wq-debian-faults"
RUNS += " wq-odd wq-tz-unset wq710-appended wq-rotated makeflow-wq"
W = "node1 (10.0.0.1:5)"
JOIN = f"{W} running CCTools version 7.16.4 on Linux (operating system) with architecture x86_64 is ready"


def outcomes(found):
    return [(task["id"], task["outcome"], task["exit_code"], task["worker"]) for task in found["tasks"]]


def debug_log(*messages, prefix="p[1]wq: "):
    lines = ("Work Queue is listening on port 1.", *messages)
    return "".join(f"2026/01/01 00:00:{at:02}.00 {prefix}{text}\n" for at, text in enumerate(lines)).encode()


def only_run(data):
    (found,) = summary("-", stdin=data)["runs"]
    return found


@pytest.mark.parametrize("which", ["debug.log", "transactions.log", ""])
@pytest.mark.parametrize("name", RUNS.split())
def test_public_runs_give_their_truth(name, which):
    if (name, which) == ("wq-rotated", "debug.log"):
        (found,) = (data := summary(shared("data/workqueue/runs/wq-rotated/debug.log")))["runs"]
        assert found["succeeded"] > 0 == found["failed"] and "middle of a run" in data["warnings"][0]
        return
    folder = shared(f"data/workqueue/runs/{name}")
    data = summary(min(folder.glob(which + "*")) if which else folder)
    assert data["skipped_lines"] == 0
    for found, truth in zip(data["runs"], map(read_json, sorted(folder.glob("truth*"))), strict=True):
        assert [found[key] for key in ("succeeded", "failed", "cancelled")] == [
            truth[key] for key in ("succeeded", "failed", "cancelled")
        ]
        assert found["workers_joined"] == (23 if name == "vine-large" else truth["workers_started"])
        assert found["workers_lost"] == truth.get("workers_killed", 0)
        assert found["elapsed_s"] < 3600
        if "tasks" in truth:
            assert outcomes(found) == [
                (
                    task["id"],
                    "cancelled" if task["outcome"] == "cancelled" else "succeeded" if task["succeeded"] else "failed",
                    None if task["role"] == "input_missing" else task.get("exit_code"),
                    task.get("worker"),
                )
                for task in truth["tasks"]
            ]
        if which != "transactions.log" and name != "wq-rotated":
            assert all(task["executable"] and task["host"] for task in found["tasks"] if task["outcome"] == "succeeded")


def test_an_old_log_needs_no_converter():
    plain, converted = (
        summary(shared(f"data/workqueue/public/{name}.log.bz2"))["runs"]
        for name in ("bwa_large", "converted_bwa_large")
    )
    assert (len(plain), plain[0]["workers_joined"], plain[0]["succeeded"], len(plain[0]["tasks"])) == (
        1,
        23,
        4082,
        4082,
    )
    assert outcomes(plain[0]) == outcomes(converted[0]) and converted[0]["workers_joined"] == 23


@pytest.mark.parametrize(
    ("name", "runs", "workers", "tasks"),
    [
        ("good_wc.log.bz2", 1, 1, 100),
        ("prune_wq.debug", 6, 1, 5),
        ("wq_capacity_heavy.debug", 1, 2, None),
        ("shadho_test.debug.gz", 1, 5, None),
        ("prune_wq.log", 6, None, 0),
        ("wq_capacity_heavy.wqlog", 1, 2, 0),
    ],
)
def test_other_public_logs_play(name, runs, workers, tasks):
    path = shared(f"data/workqueue/public/{name}")
    found = summary(path)
    assert (len(found["runs"]), found["skipped_lines"]) == (runs, 0)
    assert workers in (None, sum(each["workers_joined"] for each in found["runs"]))
    assert tasks in (None, sum(len(each["tasks"]) for each in found["runs"]))
    assert "workers" in Replay(path, at="60%").text()


def test_a_crashed_manager_leaves_tasks_unfinished():
    talk, record = (
        summary(shared(f"data/workqueue/runs/wq-crash/{name}.log"))["runs"][0] for name in ("debug", "transactions")
    )
    assert talk["unfinished"] > 0 and talk["workers_lost"] == record["workers_lost"] < talk["workers_joined"]
    assert outcomes(talk) == outcomes(record)


@pytest.mark.parametrize("which", ["debug.log", "transactions.log", ""])
@pytest.mark.parametrize("engine", ["workqueue", "taskvine"])
def test_the_fixtures_give_their_truth(engine, which):
    truth, (found,) = read_json(FIXTURES / engine / "truth.json"), summary(FIXTURES / engine / which)["runs"]
    assert outcomes(found) == outcomes(truth)
    assert (found["workers_joined"], found["workers_lost"]) == (3, 1)
    assert found["lost_workers"][0]["tasks"] and found["core_time_s"]["running"] > 9


def test_a_debug_log_in_another_zone_still_names_the_transactions(tmp_path):
    shutil.copy(FIXTURES / "workqueue/transactions.log", tmp_path)
    lines = (FIXTURES / "workqueue/debug.log").read_text().splitlines(True)
    (tmp_path / "debug.log").write_text("".join(f"{line[:11]}{(int(line[11:13]) - 6):02}{line[13:]}" for line in lines))
    assert summary(tmp_path)["runs"] == summary(FIXTURES / "workqueue")["runs"]


def test_a_rotated_log_is_joined_or_plays_from_the_middle(tmp_path):
    lines = (FIXTURES / "workqueue/debug.log").read_text().splitlines(True)
    (tmp_path / "debug.log.old").write_text("".join(lines[:300]))
    (tmp_path / "debug.log").write_text("".join(lines[300:]))
    assert summary(tmp_path)["runs"] == summary(FIXTURES / "workqueue/debug.log")["runs"]
    late = summary(tmp_path / "debug.log")
    assert "middle of a run" in late["warnings"][0] and late["runs"][0]["core_time_s"]["idle_with_none"] is None


@pytest.mark.parametrize("name", ["debug.log", "transactions.log", "performance.log"])
def test_appended_runs_with_one_pid_stay_apart(name):
    once = (FIXTURES / "workqueue" / name).read_bytes()
    first, second = summary("-", stdin=once * 2)["runs"]
    assert outcomes(first) == outcomes(second) and first["workers_joined"] == second["workers_joined"] == 3


def test_a_performance_log_gives_counts_and_no_false_outcomes():
    (found,) = summary(FIXTURES / "workqueue/performance.log")["runs"]
    assert (found["workers_joined"], found["succeeded"], found["failed"], found["tasks"]) == (3, None, None, [])
    assert "15 done" in Replay(FIXTURES / "workqueue/performance.log").text()


def test_the_oldest_dialect():
    talk = (f"{W} <-- task 1", f"{W} --> result 2 0 500000 1", f"{W} done in 0.5s")
    assert outcomes(only_run(debug_log(JOIN, *talk, prefix="[1] p: wq: "))) == [(1, "failed", 2, "10.0.0.1:5")]


def test_a_command_that_looks_like_a_message_is_only_a_command():
    found = only_run(
        debug_log(JOIN, f"tx to {W}: task 1", f"tx to {W}: cmd 9", f"worker {W} removed", f"tx to {W}: end")
    )
    assert (found["workers_lost"], found["tasks"][0]["executable"]) == (0, "worker")


def test_status_queries_and_stray_sockets_are_not_workers():
    stray = (
        "worker 10.0.0.9:1 connected",
        "rx from unknown (10.0.0.9:1): worker_status",
        "worker QUEUE_STATUS (10.0.0.9:1) removed",
    )
    assert only_run(debug_log(*stray, "worker unknown (10.0.0.9:2) removed"))["workers_joined"] == 0


@pytest.mark.parametrize(
    ("notice", "lost"), [(f"tx to {W}: release", 0), (f"rx from {W}: info idle-disconnecting 900", 0), ("", 1)]
)
def test_a_worker_is_lost_without_a_notice_and_does_not_come_back(notice, lost):
    found = only_run(debug_log(JOIN, notice, f"worker {W} removed", f"tx to {W}: kill 3"))
    assert (found["workers_joined"], found["workers_lost"]) == (1, lost)


def test_core_time_is_split_four_ways():
    found = only_run(
        debug_log(
            JOIN,
            f"rx from {W}: resource cores 2 2 2",
            "Task 1 state change: UNKNOWN (0) to WAITING (1)",
            f"tx to {W}: put a 5 0644",
            f"tx to {W}: task 1",
            *[""] * 4,
            f"rx from {W}: result 0 0 0 3000000 1",
            "Task 1 state change: WAITING_RETRIEVAL (3) to RETRIEVED (4)",
        )
    )
    assert list(found["core_time_s"].values()) == [3, 4, 3, 9, None]


@pytest.mark.parametrize("program", ["work_queue_worker", "vine_worker", "work_queue_factory"])
def test_other_programs_logs_are_refused(program):
    assert "needs the manager's" in refusal(
        "--replay", "-", "--summary", stdin=f"2026/01/01 00:00:00.00 {program}[1]wq: hello\n".encode()
    )


def test_a_public_factory_log_is_refused():
    assert "factory's log" in refusal("--replay", shared("data/workqueue/public/shadho_factory.debug.gz"))


@given(st.integers(0, 10**6), st.sampled_from(["workqueue", "taskvine"]), st.sampled_from(["debug", "transactions"]))
def test_shuffled_and_garbled_lines_keep_the_books_straight(seed, engine, name):
    noise, lines = random.Random(seed), (FIXTURES / engine / f"{name}.log").read_bytes().splitlines()
    for _ in range(40):
        at, other = noise.randrange(len(lines)), noise.randrange(len(lines))
        lines[at] = noise.choice([lines[other], lines[at][: noise.randrange(120)], lines[at].replace(b"1", b"-9")])
    manager = Manager(keeps_history=True)
    (DebugReader(manager) if name == "debug" else TransactionsReader(manager, engine="")).feed(lines, None)
    for each in manager.runs:
        assert sum(each.states.values()) == len(each.tasks) and min(each.states.values(), default=0) >= 0
        assert sum(len(worker.tasks) for worker in each.workers.values()) == each.levels().running
        assert all(seconds is None or seconds >= 0 for seconds in figures(each)["core_time_s"].values())


@pytest.mark.parametrize(("workers", "shown"), [(4, "┌>node01"), (40, ">node01 "), (5000, "of 5,000")])
def test_the_default_zoom_fits(tmp_path, workers, shown):
    (tmp_path / "log").write_text("".join(logs.work_queue_lines(workers, workers * 4)))
    assert shown in Replay(tmp_path / "log", at="+4.6").text().replace("┏", "┌")


def test_cards_details_tasks_and_timeline():
    replay = Replay(FIXTURES / "workqueue", at="+0.5")
    text = replay.text(140, 30)
    assert "▶ align" in text and "a genome.ref" in text and "6/6 cores" in text
    assert "2 cores, 0 gpus, 500 MiB memory" in replay.press("enter")
    replay.go("100%")
    text = replay.press("escape", "2")
    assert "exit 3" in text and "output missing" in text and "retried" in text
    assert "×" in replay.press("3") and "its connection broke" in replay.press("5")


def test_odd_file_names_stay_text(tmp_path):
    name = "a%1B%5B31m[bold]b"
    (tmp_path / "log").write_bytes(
        debug_log(JOIN, f"tx to {W}: task 1", f"tx to {W}: infile file-0-{'0' * 32}-{name} {name} 1")
    )
    assert "a?[31m[bold]b" in run("--replay", tmp_path / "log", "--once").out


def test_following_a_real_manager(tmp_path):
    worker = shutil.which("work_queue_worker") or pytest.skip("ndcctools is not on the PATH")
    (tmp_path / "debug.log").touch()
    python = Path(worker).parent / "python"
    with (
        Terminal("--replay", tmp_path / "debug.log", "--follow") as terminal,
        background(
            [python, FIXTURES / "make_queue_run.py", "wq", tmp_path], env=os.environ, stderr=subprocess.DEVNULL
        ) as manager,
    ):
        terminal.expect("▶ align")
        terminal.expect("× lost")
        assert "following" in terminal.expect(lambda text: "13 done" in text and "2 failed" in text)
        assert manager.wait(30) == 0


def a_day_later(text):
    """The same run from the same PID, in either log."""
    text = re.sub(r"(?m)^\d{16}", lambda match: str(int(match[0]) + 86400 * 10**6), text)
    return text.replace("2026/12/25 ", "2026/12/26 ")


DEBUG, RECORDS = ((FIXTURES / f"workqueue/{name}.log").read_text() for name in ("debug", "transactions"))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("debug", "records", "named"),
    [
        (DEBUG + a_day_later(DEBUG), RECORDS, [True, True]),
        (DEBUG + a_day_later(DEBUG), a_day_later(RECORDS), [True, True]),
        (DEBUG + a_day_later(DEBUG), RECORDS + a_day_later(RECORDS), [True, True]),
        (DEBUG, RECORDS + a_day_later(RECORDS), [True, False]),
        (a_day_later(DEBUG), RECORDS + a_day_later(RECORDS), [False, True]),
        (DEBUG, a_day_later(RECORDS), [True, False]),
        (DEBUG, RECORDS[: len(RECORDS) // 2].rpartition("\n")[0], [True]),
    ],
    ids=range(7),
)
def test_each_run_in_a_folder_counts_once_whichever_log_has_it(tmp_path, debug, records, named, zone):
    (tmp_path / "debug").write_text(debug)
    (tmp_path / "transactions").write_text(records)
    runs = summary(tmp_path, TZ=zone)["runs"]
    assert [(found["succeeded"], found["failed"]) for found in runs] == [(13, 2)] * len(named)
    assert [any(task["host"] for task in found["tasks"]) for found in runs] == named


def test_following_from_a_managers_first_moment_counts_its_run_once(tmp_path):
    heads = {"debug": DEBUG.index("\n") + 1, "transactions": re.search(r"(?m)^\d", RECORDS).start()}
    texts = {"debug": DEBUG, "transactions": RECORDS}
    for name, text in texts.items():
        (tmp_path / name).write_text(text[: heads[name]])
    with Terminal("--replay", tmp_path, "--follow", size=(120, 30)) as terminal:
        terminal.expect("bftop")
        for name, text in texts.items():
            with open(tmp_path / name, "a") as file:
                file.write(text[heads[name] :])
        text = terminal.expect(lambda text: "following" in text and re.search(r"\b13 done|done +13\b", text))
    assert "run 2" not in text


def test_compressed_parts_and_copies_are_one_run(tmp_path):
    middle = DEBUG.index("\n", len(DEBUG) // 2) + 1
    (tmp_path / "debug.old.gz").write_bytes(gzip.compress(DEBUG[:middle].encode()))
    (tmp_path / "debug.gz").write_bytes(gzip.compress(DEBUG[middle:].encode()))
    assert [found["succeeded"] for found in summary(tmp_path)["runs"]] == [13]
    (tmp_path / "debug").write_text(DEBUG[middle:])
    assert [found["succeeded"] for found in summary(tmp_path)["runs"]] == [13]


def test_failures_are_grouped_by_machine_where_hosts_have_no_names():
    assert summary(FIXTURES / "workqueue/transactions.log")["runs"][0]["failures_by_host"] == {"127.0.0.1": 2}


def test_a_worker_lost_in_a_transfer_is_not_a_missing_input():
    found = only_run(
        debug_log(
            "Task 1 state change: UNKNOWN (0) to WAITING (1)",
            JOIN,
            f"tx to {W}: put file-0-aa-big 1000 0644",
            f"Failed to send task 1 to worker {W}.",
            "Task 1 state change: RUNNING (2) to WAITING (1)",
            f"worker {W} removed",
        )
    )
    assert found["tasks"][0]["problem"] is None and found["core_time_s"]["transfer"] == 1
    assert found["lost_workers"][0]["why"] == "a task could not be sent to it"
