"""The real command on a pseudo-terminal."""

import os
import random
import signal
import subprocess

import pytest
from support import COMMAND, FIXTURES, LOGS, Replay, Terminal, background, wait_for
from trees import PERF, write_tree

from bftop.panels.text import line_width, plain, to_ascii

EVERY_KEY = [
    *"123456zbwoOlsnN[]<>+-=/g?ctaprife 5%",
    *["enter", "escape", "up", "down", "left", "right", "pageup", "pagedown", "home", "end", "tab", "backspace"],
]


@pytest.fixture
def root(tmp_path):
    files = {
        "Zeta/out": "ring0 : r\n",
        "Alpha/in": "ring0 : r\n",
        "Alpha/note": "colour : [red]teal\n",
        "Alpha/bind": "core0 : 7\n",
    }
    write_tree(
        tmp_path,
        files
        | {"Zeta/perf": PERF.replace("0.06", "-1").replace("0.03", "50"), "Alpha/perf": PERF.replace("0.06", "49")},
    )
    return tmp_path


def test_sort_details_filter_help_and_resize(root):
    with Terminal("--root", root) as terminal:
        text = terminal.expect("Alpha")
        assert text.index("  Zeta") < text.index("  Alpha") and "49 s" in text and "30 ms" in text
        terminal.press("down", "down", "b")
        terminal.expect(lambda text: 0 <= text.find("> Alpha") < text.find("  Zeta"))
        terminal.press("enter")
        terminal.resize(120, 50)
        terminal.expect("[red]teal")
        terminal.press("escape", "/", "zet", "enter")
        terminal.expect(lambda text: "  Alpha" not in text and "HISTORY" in text and "/zet" in text)
        terminal.press("escape", "2")
        terminal.expect("READERS")
        terminal.press("?")
        terminal.expect("Keys in Rings")
        terminal.press("q")
        assert terminal.exit_status() == 0
        terminal.assert_restored()


def test_it_waits_for_a_pipeline_and_rewinds_to_before_it(tmp_path):
    with Terminal("--root", tmp_path, "-d", "0.2", "--record", tmp_path / "night") as terminal:
        terminal.expect("--demo")
        write_tree(tmp_path, {"Late/perf": PERF})
        terminal.expect("Late")
        terminal.press(" ")
        terminal.expect("paused")
        size = (tmp_path / "night").stat().st_size
        terminal.press(*"[" * 20)
        terminal.expect("No pipelines")
        assert (tmp_path / "night").stat().st_size > size
        terminal.press(" ")
        terminal.expect("Late")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_restores_the_terminal(root, number):
    with Terminal("--root", root) as terminal:
        terminal.expect("Alpha")
        terminal.process.send_signal(number)
        assert terminal.exit_status() == 0
        terminal.assert_restored()


@pytest.mark.parametrize("term", ["xterm", "dumb"])
@pytest.mark.parametrize("hang_up_signal", [True, False])
def test_it_exits_when_its_terminal_goes_away(root, hang_up_signal, term):
    with Terminal("--root", root, "-d", "2", controlling=hang_up_signal, TERM=term) as terminal:
        terminal.expect("Alpha")
        terminal.hang_up()
        assert terminal.exit_status() == 0


def test_a_dumb_terminal_gets_plain_text(root):
    with Terminal("--root", root, TERM="dumb") as terminal:
        terminal.expect("Alpha")
        assert b"\x1b" not in terminal.output


@pytest.mark.parametrize("locale", [{"LANG": "C"}, {"LC_ALL": "POSIX"}, {"LANG": "en_US.ISO-8859-1"}])
def test_other_locales_get_ascii(root, locale):
    with Terminal("--root", root, **locale) as terminal:
        terminal.expect("####")
        assert terminal.output.isascii()


@pytest.mark.parametrize(("setting", "coloured"), [("", True), ("1", False)])
def test_no_color(root, setting, coloured):
    with Terminal("--root", root, NO_COLOR=setting) as terminal:
        terminal.expect("Alpha")
        colours = {
            colour for row in terminal.screen.buffer.values() for cell in row.values() for colour in (cell.fg, cell.bg)
        }
        assert (colours != {"default"}) == coloured


def test_a_piped_replay_takes_keys():
    with (
        background(
            [*COMMAND, "--replay", FIXTURES / "crunch.log", "--emit", "--speed", 30], stdout=subprocess.PIPE
        ) as emitter,
        Terminal("--replay", "-", stdin=emitter.stdout) as terminal,
    ):
        emitter.stdout.close()
        terminal.expect("03:01:")
        terminal.press("3")
        terminal.expect("peak memory")
        terminal.press("q")
        assert terminal.exit_status() == 0
        assert wait_for(lambda: emitter.poll() is not None) and emitter.returncode == 0


def test_a_replay_stays_open_at_its_end_and_seeks():
    with Terminal("--replay", FIXTURES / "crunch.log", "--speed", 0) as terminal:
        terminal.expect("  end  ")
        terminal.press("-", "g", "+2m", "enter", " ")
        terminal.expect(lambda text: "03:02:0" in text and "paused" in text)


@pytest.mark.parametrize("kind", ["live", *LOGS])
def test_random_keys_and_sizes_on_a_real_screen(kind):
    noise = random.Random(kind)
    with Terminal("--demo", kind) as terminal:
        terminal.expect("q quit")
        for _ in range(25):
            terminal.resize(*noise.choice([(1, 1), (300, 100), (noise.randint(1, 300), noise.randint(1, 100))]))
            os.write(
                terminal.master,
                "".join(noise.choices([*EVERY_KEY[:36], "\r", "\x1b[B", "\x1b[D", "\t", "\x1b[6~"], k=6)).encode(),
            )
            terminal.read(0.06)
        terminal.resize(100, 24)
        terminal.press("enter", "escape", "escape")
        terminal.expect("q quit")
        terminal.press("q")
        assert terminal.exit_status() == 0


@pytest.mark.parametrize(
    "path",
    [*LOGS.values(), FIXTURES / "workqueue/performance.log", FIXTURES / "taskvine/transactions.log"],
    ids=lambda path: path.name,
)
def test_every_frame_fills_any_size_exactly(path):
    noise, replay = random.Random(1), Replay(path, at="50%")
    for _ in range(600):
        width, height = (noise.choice([1, 2, 3, noise.randint(1, 30), noise.randint(1, most)]) for most in (300, 100))
        replay.dashboard.press(noise.choice(EVERY_KEY).replace(" ", "space"))
        replay.player.work()
        frame = replay.dashboard.frame(width, height)
        assert [line_width(line) for line in frame] == [width] * height
        assert all(to_ascii(plain(line)).count("?") == plain(line).count("?") for line in frame), (
            "a glyph has no ASCII form"
        )
