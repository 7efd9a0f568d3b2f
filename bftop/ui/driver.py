"""Textual's terminal driver, with an input loop that sleeps when idle and survives a lost terminal."""

from __future__ import annotations

import codecs
import contextlib
import os
import select
import signal
from typing import Any

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

# Long enough for the parser to decide that a lone Esc begins no sequence.
_ESCAPE_WAIT_MS = 50
_ESCAPE_CHECKS = 4


class QuietDriver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._wake_reader, self._wake_writer = os.pipe()

    def write(self, data: str) -> None:
        """Straight to the terminal: a writer thread would cost a wake-up a frame, and die with the terminal."""
        pending = data.encode(errors="replace")
        with contextlib.suppress(OSError):
            while pending:
                select.select([], [1], [])
                pending = pending[os.write(1, pending) :]

    def disable_input(self) -> None:
        os.write(self._wake_writer, b"\0")
        super().disable_input()

    def close(self) -> None:
        super().close()
        os.close(self._wake_reader)
        os.close(self._wake_writer)

    def run_input_thread(self) -> None:
        poller = select.poll()
        poller.register(self.fileno, select.POLLIN)
        poller.register(self._wake_reader, select.POLLIN)
        parser = XTermParser(False)
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        checks_left = 0
        while not self.exit_event.is_set():
            ready = dict(poller.poll(_ESCAPE_WAIT_MS if checks_left else None))
            checks_left = max(0, checks_left - 1)
            if self._wake_reader in ready:
                os.read(self._wake_reader, 64)
                checks_left = _ESCAPE_CHECKS
            if self.fileno in ready:
                data = b""
                with contextlib.suppress(OSError):
                    data = os.read(self.fileno, 4096)
                if not data:
                    # The terminal has gone, perhaps without the hang-up signal that should say so.
                    signal.raise_signal(signal.SIGHUP)
                    return
                checks_left = _ESCAPE_CHECKS
                if text := decode(data):
                    for message in parser.feed(text):
                        self.process_message(message)
            for message in parser.tick():
                self.process_message(message)
