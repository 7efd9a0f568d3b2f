"""The player and the files it opens, for every kind of log."""

import bz2
import gzip
import lzma
import random
import subprocess
import tarfile
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageSequence
from support import COMMAND, FIXTURES, LOGS, Replay, Terminal, background, refusal, run, strict_json, summary

from bftop.demos import logs
from bftop.errors import Failure
from bftop.kinds import KINDS
from bftop.outputs import gif
from bftop.outputs.structured import to_json
from bftop.replay import index, lines
from bftop.replay.kind import Settings
from bftop.replay.log import Log
from bftop.replay.moments import Moment
from bftop.replay.player import Player
from bftop.replay.tape import BulkReader

CRUNCH = FIXTURES / "crunch.log"
TEXT_LOGS = [
    CRUNCH,
    *(
        FIXTURES / engine / f"{name}.log"
        for engine in ("workqueue", "taskvine")
        for name in ("debug", "transactions", "performance")
    ),
    FIXTURES / "cluster.swf",
    FIXTURES / "dprof/tmon.out",
    FIXTURES / "lifecycle/sampled.json",
]
SAVED_AS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda data: data.replace(b"\n", b"  \n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
    "gzip": gzip.compress,
    "two gzips": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


def log_id(path):
    return f"{path.parent.name}/{path.name}"


def totals_of(folder, original, data):
    """The summary of `data`, saved under the original's name in upper case, and the lines skipped."""
    (folder / "submitted.json").write_bytes((FIXTURES / "lifecycle/submitted.json").read_bytes())
    (path := folder / original.name.upper()).write_bytes(data)
    log = Log([str(path)], KINDS, Settings(totals_only=True), once=True)
    reader = BulkReader(log.plan)
    while not reader.finished:
        reader.advance(float("inf"))
    log.check(reader.fold)
    found = log.kind.summary(reader.fold, log.settings)
    assert list(found.lines) and list(found.table)
    return to_json(found.data()), reader.fold.skipped


@pytest.mark.parametrize("path", TEXT_LOGS, ids=log_id)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, path):
    clean = totals_of(tmp_path, path, path.read_bytes())
    for name, save in SAVED_AS.items():
        assert totals_of(tmp_path, path, save(path.read_bytes())) == clean, name


@pytest.mark.parametrize("path", TEXT_LOGS[:-1], ids=log_id)
def test_leading_junk_is_skipped_and_counted(tmp_path, path):
    junk = b"Script started on Monday\nuser@caf\xe9:~$ cat log\n"
    assert totals_of(tmp_path, path, junk + path.read_bytes()) == (totals_of(tmp_path, path, path.read_bytes())[0], 2)


@pytest.mark.parametrize(
    ("kind", "name"), [("crunchstat", b"compute1"), ("workqueue", b"align"), ("dprof", b"fits"), ("lifecycle", b"demo")]
)
def test_latin_1_names_are_read(tmp_path, kind, name):
    for path in LOGS[kind].iterdir() if LOGS[kind].is_dir() else [LOGS[kind]]:
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(name, b"caf\xe9"))
    assert "café" in str(summary(tmp_path))


@pytest.mark.parametrize("path", [*TEXT_LOGS, LOGS["recording"]], ids=log_id)
def test_a_log_cut_at_any_byte_is_read_or_refused(tmp_path, path):
    data, noise, outcomes = path.read_bytes()[:20_000], random.Random(0), set()
    for cut in (*range(0, 200, 7), *noise.choices(range(len(data)), k=40), len(data)):
        try:
            outcomes.add(type(strict_json(totals_of(tmp_path, path, data[:cut])[0])))
        except Failure as failure:
            outcomes.add(Failure)
            assert str(tmp_path) in str(failure)
    assert outcomes == {dict, Failure}


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (bytes(range(256)), "binary"), (b"Dear diary\n", "not a log")]
)
def test_what_is_no_log_gets_one_line(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    message = refusal("--replay", tmp_path / "file")
    assert cause in message and all(kind in message for kind in KINDS)
    assert "no such file" in (message := refusal("--replay", tmp_path / "other")) and "crunchstat" in message


def test_kinds_are_not_mixed_and_format_chooses():
    assert "different kinds" in refusal("--replay", FIXTURES, "--summary")
    assert summary(FIXTURES, "--format", "swf")["jobs"] == 150


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_damaged_archive_plays_up_to_the_damage(compress):
    packed = compress(CRUNCH.read_bytes())
    found = summary("-", stdin=packed[: len(packed) // 2])
    assert 100 < found["samples"] < summary(CRUNCH)["samples"] and "cut short" in found["warnings"][0]


def test_an_over_long_line_is_skipped():
    data = CRUNCH.read_bytes()
    found = summary("-", stdin=data + b"x" * (5 * lines.MAX_LINE_BYTES) + b"\n" + data)
    assert (found["samples"], found["skipped_lines"]) == (2 * summary(CRUNCH)["samples"], 1)


@given(
    st.lists(st.binary(max_size=5).filter(lambda line: not set(line) & set(b"\r\n\xef"))),
    st.integers(1, 9),
    st.sampled_from([b"\n", b"\r\n"]),
)
def test_lines_do_not_depend_on_how_bytes_arrive(wanted, step, ending):
    data, split, found, offset = b"".join(line + ending for line in wanted), lines.LineSplitter(), [], 0
    for end in range(0, len(data) + step, step):
        whole, used, _ = split(data[offset:end], end >= len(data))
        found, offset = found + whole, offset + used
    assert found == wanted


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("90", 1090),
        ("+5m", 1300),
        ("1:30:00", 6400),
        ("1h30m", 6400),
        ("25%", 3000),
        ("-100", 8900),
        ("1970-01-01 01:00", 3600),
        ("1970-01-01T03:00:00+02:00", 3600),
        ("@00:30", 1800),
    ],
)
def test_times(text, expected):
    assert Moment.parse(text).resolve(1000, 9000, "utc") == expected


@pytest.mark.parametrize("kind", LOGS)
def test_seeking_gives_the_state_that_playing_gives(kind, monkeypatch):
    monkeypatch.setattr(index, "_LEAST_SPACING", 1)
    monkeypatch.setattr(index, "_SAVE_EVERY_S", 0)
    played, sought = Replay(LOGS[kind], at="0"), Replay(LOGS[kind])
    for share in range(0, 101, 4):
        played.go(f"{share}%")
        sought.go(f"{random.Random(share).randrange(100)}%")
        sought.go(f"{share}%")
        assert sought.text(140, 50) == played.text(140, 50)


def paced(path, speed):
    clock = [0.0]
    player = Player(Log([str(path)], KINDS, Settings()), speed, None, lambda: clock[0])

    def after(seconds):
        clock[0] += seconds
        while player.work() == 0:
            pass
        return player.position - player.reel.start

    after(0)
    return player, after


def test_the_pace_does_not_drift():
    player, after = paced(CRUNCH, 4)
    assert [after(0.137) for _ in range(500)][-1] == pytest.approx(4 * 68.5)
    player.paused = True
    assert after(100) == pytest.approx(4 * 68.5)
    assert paced(CRUNCH, 0)[0].at_end and paced(CRUNCH, -1)[0].at_end


def test_time_that_steps_back_keeps_the_pace(tmp_path):
    (tmp_path / "log").write_bytes(CRUNCH.read_bytes() * 2)
    player, after = paced(tmp_path / "log", 1)
    after(1000)
    assert 1.2 < player.reel.state.samples / summary(CRUNCH)["samples"] < 1.8


def test_step_and_skip_a_silence(tmp_path):
    (tmp_path / "log").write_text(
        "".join(f"2020-01-01T{at}.0Z mem 5 rss\n" for at in ("00:00:00", "09:00:00", "09:00:07"))
    )
    replay = Replay(tmp_path / "log", at="0")
    assert "s skips the silence" in replay.text()
    assert ["09:00:00" in replay.press("s"), "09:00:07" in replay.press("]"), "09:00:00" in replay.press("[")] == [
        True
    ] * 3
    assert replay.state.samples == 2


def test_emit_passes_lines_through_and_can_replace_the_uuid():
    data, uuid = CRUNCH.read_bytes(), "abcde-8i9sb-000000000000000"
    assert run("--replay", CRUNCH, "--emit", "--speed", 0).stdout == data
    assert run("--replay", CRUNCH, "--emit", "--speed", -1, "--job-uuid", uuid).stdout == data.replace(
        data.split()[1], uuid.encode()
    )
    assert run("--replay", CRUNCH, "--emit", "--speed", 0, "--from", "-0").stdout == data.splitlines(True)[-1]


def test_emit_never_runs_ahead_of_the_log():
    began = time.monotonic()
    run("--replay", CRUNCH, "--emit", "--speed", 400)
    assert time.monotonic() - began > 733 / 400


def test_follow_through_half_lines_truncation_and_rotation(tmp_path):
    path = tmp_path / "log"
    samples = [f"2020-01-01T00:00:{at:02}.0Z mem {at} rss\n" for at in range(5)]
    path.write_text(samples[0] + samples[1][:-6])
    with background([*COMMAND, "--replay", path, "--follow", "--emit"], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == samples[0]
        with path.open("a") as file:
            file.write(samples[1][-6:])
        assert process.stdout.readline() == samples[1]
        path.write_text(samples[2])
        assert process.stdout.readline() == samples[2]
        with path.rename(tmp_path / "old").open("a") as file:
            file.write(samples[3])
        path.write_text(samples[4])
        assert [process.stdout.readline() for _ in range(2)] == samples[3:]


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    (tmp_path / "log").write_text("".join(logs.crunch_lines(300, 30, 1000)))
    with Terminal("--replay", tmp_path / "log") as terminal:
        assert "Series" in terminal.expect("indexing")
    with Terminal("--replay", tmp_path / "log", "--once") as terminal:
        terminal.expect("reading log [")


@pytest.mark.parametrize("kind", LOGS)
def test_a_gif_of_any_kind(tmp_path, kind):
    run("--replay", LOGS[kind], "--gif", tmp_path / "out.gif", "-n", 4)
    frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(tmp_path / "out.gif"))]
    assert len(frames) == 4 and ImageChops.difference(frames[0], frames[2]).getbbox()


def test_gif_frames_come_back_as_drawn_and_a_failure_leaves_nothing(tmp_path):
    def images(fail):
        for colour in ("red", "blue", "blue"):
            image = Image.new("RGB", (20, 10), "white")
            image.paste(colour, (5, 2, 9, 6))
            yield image
        if fail:
            raise OSError(28, "No space left on device")

    with pytest.raises(Failure, match="no space"):
        gif.write_gif(str(tmp_path / "a.gif"), images(True))
    assert not list(tmp_path.iterdir())
    gif.write_gif(str(tmp_path / "a.gif"), images(False))
    assert [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(Image.open(tmp_path / "a.gif"))] == [
        image.tobytes() for image in images(False)
    ]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_archive_is_refused(tmp_path, mode):
    with tarfile.open(tmp_path / "logs", mode) as archive:
        archive.add(LOGS["crunchstat"], "crunch.log")
    assert "a tar archive" in refusal("--replay", tmp_path / "logs", "--summary")


def test_following_says_what_it_waits_for_and_what_it_misses(tmp_path):
    (tmp_path / "a.log").touch()
    with Terminal("--replay", tmp_path / "a.log", "--follow") as terminal:
        terminal.expect("waiting for the log to begin")
        (tmp_path / "a.log").write_bytes(LOGS["crunchstat"].read_bytes())
        terminal.expect("following")
    with Terminal("--replay", tmp_path, "--follow") as terminal:
        terminal.expect("following")
        for name in ("a.log.1", "b.log"):
            (tmp_path / name).write_bytes(LOGS["crunchstat"].read_bytes())
        terminal.expect("b.log is new")
