"""Helpers that run the real command, in a pipe or on a pseudo-terminal."""

import contextlib
import fcntl
import gzip
import json
import os
import pty
import select
import shutil
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte
import pytest

from bftop.kinds import KINDS
from bftop.panels.dashboard import Dashboard
from bftop.panels.text import plain
from bftop.replay.kind import Settings
from bftop.replay.log import Log
from bftop.replay.moments import Moment
from bftop.replay.player import Player

PROJECT = Path(__file__).parent.parent
FIXTURES = PROJECT / "fixtures"
SHARED = PROJECT.parent / "shared"
COMMAND = [sys.executable, "-m", "bftop"]
PATIENCE_S = 30
LOGS = {
    "crunchstat": FIXTURES / "crunch.log",
    "workqueue": FIXTURES / "workqueue",
    "swf": FIXTURES / "cluster.swf",
    "dprof": FIXTURES / "dprof/tmon.out",
    "lifecycle": FIXTURES / "lifecycle",
    "recording": FIXTURES / "v1.bftop",
}
KEYS = {"enter": "\r", "escape": "\x1b", "up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D"}


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not here")
    return SHARED / path


def program(name):
    """CI installs these programs, so there a missing one is a failure."""
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("BFTOP_REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return found


def environment(**changes):
    unwanted = ("NO_COLOR", "LC_ALL", "LC_CTYPE", "COLUMNS", "LINES", "BFTOP_ROOT", "BFTOP_DEBUG")
    inherited = {name: value for name, value in os.environ.items() if name not in unwanted}
    return inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "TZ": "UTC"} | changes


def run(*arguments, stdin=b"", status=0, **changes):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, env=environment(**changes)
    )
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert "Traceback" not in done.err and "internal error" not in done.err, done.err
    assert status is None or done.returncode == status, done.err + done.out
    return done


def refusal(*arguments, status=1, **more):
    lines = run(*arguments, status=status, **more).err.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))


def summary(*paths, **more):
    return strict_json(run("--replay", *paths, "--summary", "--json", **more).out)


def read_json(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def background(command, **more):
    with subprocess.Popen(list(map(str, command)), **{"env": environment(), **more}) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


class Replay:
    """A paused player and its dashboard, in this process."""

    def __init__(self, *paths, at="100%", forced=None, **settings):
        self.log = Log(list(map(str, paths)), KINDS, Settings(**settings), forced=forced)
        self.player = Player(self.log, None, Moment.parse(at))
        self.player.paused = True
        self.dashboard = Dashboard(self.player, self.log.kind.layout(self.log.settings))
        self.settle()

    def settle(self):
        while self.player.work() == 0:
            pass

    @property
    def state(self):
        return self.player.reel.state

    def go(self, moment):
        self.player.go(Moment.parse(moment))
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.dashboard.frame(100, 30)
            self.dashboard.press(key)
            self.settle()
        return self.text()

    def text(self, width=100, height=30):
        return "\n".join(map(plain, self.dashboard.frame(width, height)))


class Terminal:
    """The real command on a pseudo-terminal, with its screen kept by a terminal emulator."""

    def __init__(self, *arguments, size=(80, 24), command=COMMAND, controlling=True, stdin=None, **changes):
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(*size)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)
        self.resize(*size)
        self.modes_before = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stdin=self.slave if stdin is None else stdin,
            stdout=self.slave,
            stderr=self.slave,
            env=environment(**changes),
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0)) if controlling else None,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            os.close(self.slave)
            self.master = None

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds=0.05):
        deadline = time.monotonic() + seconds
        while select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]:
            data = os.read(self.master, 1 << 16)
            self.output += data
            self._stream.feed(data)
            if time.monotonic() > deadline + 1:
                break
        return "\n".join(self.screen.display)

    def press(self, *keys):
        for key in keys:
            os.write(self.master, KEYS.get(key, key).encode())
            self.read(0.3 if key == "escape" else 0.05)

    def expect(self, wanted):
        """`wanted` is text on the screen, or a test of the screen's text."""
        deadline = time.monotonic() + PATIENCE_S
        while not (wanted(text := self.read()) if callable(wanted) else wanted in (text := self.read())):
            assert time.monotonic() < deadline, f"never saw {wanted!r} in\n{text}"
        return text

    def exit_status(self):
        wait_for(
            lambda: (self.master is not None and self.read() and False) or self.process.poll() is not None, "the exit"
        )
        if self.master is not None:
            self.read()
        assert b"Traceback" not in self.output
        return self.process.returncode

    def assert_restored(self):
        assert termios.tcgetattr(self.slave) == self.modes_before
        assert self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h") >= 0
        assert self.output.rfind(b"\x1b[?25h") > self.output.rfind(b"\x1b[?25l")
