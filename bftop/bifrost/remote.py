"""Watches other hosts by running `bftop --record -` on each through ssh."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Generator, Iterator, Sequence

from bftop.bifrost.recording import frames
from bftop.bifrost.recording.codec import Decoder
from bftop.bifrost.sample import Limits, Update
from bftop.errors import Failure, reason
from bftop.panels import units
from bftop.panels.text import clean, decode

DEFAULT_SSH = ("ssh", "-T", "-oBatchMode=yes", "-oServerAliveInterval=5", "--")

_FIRST_SAMPLE_S = 8.0
_GIVE_UP_S = 30.0
_RETRY_S = (1.0, 2.0, 4.0, 8.0, 15.0)
_REFUSED_RETRY_S = 60.0
"""Repeated failed logins get an address banned."""
_KEPT_BYTES = 2000


class _Link:
    """One host's ssh process, and what it has sent."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.process: subprocess.Popen[bytes] | None = None
        self.problem = "connecting"
        self.settled = False
        """Whether it has given a sample or a reason for giving none."""
        self.retry_at = self.heard_at = self.report_at = 0.0
        self.failures = 0
        self.begin()

    def begin(self) -> None:
        self.pending = self.said = self.errors = b""
        self.decoder = Decoder()
        self.streaming = False


def explain(status: int | None, stderr: bytes, stdout: bytes) -> str:
    """Why ssh ended, from its last words."""
    lines = [line.strip() for line in decode(stderr if stderr.strip() else stdout).splitlines() if line.strip()]
    last = clean(lines[-1])[:200] if lines else ""
    if status == 127:
        return f"bftop not found there; install it or use --remote-command ({last})"
    if status == 255 and "Permission denied" in last:
        return f"login refused or needs a password; set up an ssh key ({last})"
    if "Host key verification failed" in last:
        return "host key unknown or changed; run ssh to this host once by hand"
    return last or f"the connection ended (exit status {status})"


class RemoteHosts:
    """One thread serves every host, and never waits for any one of them."""

    def __init__(self, hosts: list[str], ssh: Sequence[str], command: str, interval: float, limits: Limits) -> None:
        self.hosts = hosts
        self.interval = interval
        self._ssh = ssh
        self._command = command
        self._limits = limits
        self._links = [_Link(host) for host in hosts]
        self._selector = selectors.DefaultSelector()
        self._stopped = False
        self._wake_reader, self._wake_writer = os.pipe()

    def stop(self) -> None:
        self._stopped = True
        os.write(self._wake_writer, b"\0")

    def updates(self) -> Generator[Update, None, None]:
        self._selector.register(self._wake_reader, selectors.EVENT_READ)
        try:
            for link in self._links:
                yield self._absence(link, time.monotonic())
            review_at = 0.0
            while not self._stopped:
                # Read first: after a pause on this side, what is waiting proves that the host is well.
                for key, _ in self._selector.select(max(0.0, review_at - time.monotonic())):
                    if key.data and key.data.process and not key.fileobj.closed:  # type: ignore[union-attr]
                        yield from self._receive(key.data, key.fd)
                if (now := time.monotonic()) >= review_at:
                    review_at = now + min(0.5, self.interval)
                    for link in self._links:
                        yield from self._review(link, now)
        finally:
            for link in self._links:
                self._disconnect(link)
            self._selector.close()

    def _absence(self, link: _Link, now: float) -> Update:
        link.report_at = now + self.interval * 0.95 if link.settled else 0.0
        return Update(link.host, round(time.time(), 3), None, link.problem, warm_up=not link.settled)

    def _review(self, link: _Link, now: float) -> Iterator[Update]:
        if link.process is None and now >= link.retry_at:
            self._connect(link, now)
        elif link.process:
            silence = now - link.heard_at
            if silence > (2 * self.interval + 2 if link.streaming else _FIRST_SAMPLE_S):
                if link.streaming or link.problem == "connecting" or link.problem.startswith("no "):
                    what = "no sample" if link.streaming else "no answer"
                    words = link.errors + link.said
                    hint = f" ({explain(None, words, b'')})" if words.strip() and not link.streaming else ""
                    link.problem = f"{what} for {units.duration(round(silence))}{hint}"
                link.settled = True
                if silence > _GIVE_UP_S + 3 * self.interval:
                    self._fail(link, link.problem, now)
        if link.problem and link.settled and now >= link.report_at:
            yield self._absence(link, now)

    def _connect(self, link: _Link, now: float) -> None:
        link.begin()
        link.heard_at = now
        try:
            # A session of its own has no terminal, so ssh cannot ask for a password on ours.
            link.process = subprocess.Popen(
                [*self._ssh, link.host, self._command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
                env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            )
        except OSError as error:
            self._fail(link, f"cannot run {self._ssh[0]}: {reason(error)}", now)
            return
        for stream in (link.process.stdout, link.process.stderr):
            assert stream
            os.set_blocking(stream.fileno(), False)
            self._selector.register(stream, selectors.EVENT_READ, link)

    def _receive(self, link: _Link, descriptor: int) -> Iterator[Update]:
        assert link.process and link.process.stderr
        now = time.monotonic()
        try:
            data = os.read(descriptor, 1 << 18)
        except BlockingIOError:
            return
        if descriptor == link.process.stderr.fileno():
            link.errors = (link.errors + data)[-_KEPT_BYTES:]
            if not data:
                self._selector.unregister(descriptor)
        elif not data:
            with contextlib.suppress(subprocess.TimeoutExpired):
                link.process.wait(0.1)
            link.errors += link.process.stderr.read(1 << 16) or b""
            self._fail(link, explain(link.process.returncode, link.errors, b"" if link.streaming else link.said), now)
            yield self._absence(link, now)
        else:
            yield from self._samples(link, data, now)

    def _samples(self, link: _Link, data: bytes, now: float) -> Iterator[Update]:
        if not link.streaming:
            try:
                frames.check_version(link.said + data, "its bftop")
            except Failure as failure:
                self._fail(link, str(failure), now)
                return
            link.said = (link.said + data)[-_KEPT_BYTES:].partition(frames.HEADER)[0]
        records, used, _ = frames.split(link.pending + data, False)
        link.pending = (link.pending + data)[used:]
        for record in records:
            update = link.decoder.decode(record)
            if update and update.sample:
                if not link.streaming:
                    link.errors = b""  # A login banner is no reason for a later failure.
                link.streaming, link.settled, link.problem, link.heard_at = True, True, "", now
                link.failures *= update.warm_up
                sample = update.sample._replace(limits=self._limits)
                yield Update(link.host, round(time.time(), 3), sample, warm_up=update.warm_up)

    def _fail(self, link: _Link, problem: str, now: float) -> None:
        self._disconnect(link)
        refused = problem.startswith("login refused")
        link.retry_at = now + (_REFUSED_RETRY_S if refused else _RETRY_S[min(link.failures, len(_RETRY_S) - 1)])
        link.problem, link.settled = problem, True
        link.failures += 1

    def _disconnect(self, link: _Link) -> None:
        """The far side ends when its output closes."""
        process, link.process = link.process, None
        if process is None:
            return
        for stream in (process.stdin, process.stdout, process.stderr):
            assert stream
            with contextlib.suppress(KeyError):
                self._selector.unregister(stream)
            stream.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if process.poll() is None:
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(0.3)
