"""Reads ahead of the player, leaving checkpoints from which any moment can be reached quickly."""

from __future__ import annotations

import math
import os
import tempfile
import time
from bisect import bisect_right
from typing import IO, NamedTuple

from bftop.replay.tape import Tape

MAX_CHECKPOINTS = 2000
MAX_MARKS = 100_000

_WANTED_CHECKPOINTS = 1000
_LEAST_SPACING = 128 << 10
_SAVE_EVERY_S = 0.002
_SAVING_SHARE = 0.3


class _Checkpoint(NamedTuple):
    time: float
    offset: int
    size: int


class Index:
    """Checkpoints go to an unnamed temporary file, so memory stays flat however long the log is."""

    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.marks: list[float] = []
        self.caught_up = False
        self._origin = tape.checkpoint()
        self._checkpoints: list[_Checkpoint] = []
        self._file: IO[bytes] | None = None
        self._file_size = 0
        self._saved_at = self._last_size = 0
        self._thinned = 1
        self._may_save_at = 0.0
        self._seen_marks = 0
        tape.observer = self._note_marks

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _note_marks(self, _: list[bytes]) -> None:
        if self.tape.fold.marks != self._seen_marks and len(self.marks) < MAX_MARKS:
            self._seen_marks = self.tape.fold.marks
            self.marks.append(self.tape.time)

    def work(self, deadline: float) -> None:
        tape = self.tape
        while True:
            self.caught_up = tape.advance(math.inf, min(deadline, time.monotonic() + _SAVE_EVERY_S))
            if self.caught_up:
                return
            read = tape.bytes_read
            even = read / (tape.progress() or 1.0) / _WANTED_CHECKPOINTS
            # Never more bytes of checkpoints than of log, nor more than a share of the time.
            far_enough = read - self._saved_at >= max(even, self._last_size, _LEAST_SPACING * self._thinned)
            if far_enough and (began := time.thread_time()) >= self._may_save_at:
                self._saved_at = read
                self._save()
                self._may_save_at = began + (time.thread_time() - began) / _SAVING_SHARE
            if time.monotonic() > deadline:
                return

    def _save(self) -> None:
        data = self.tape.checkpoint()
        self._last_size = len(data)
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if os.pwrite(self._file.fileno(), data, self._file_size) < len(data):
                return
        except OSError:
            return  # Seeking is slower without checkpoints, and just as right.
        self._checkpoints.append(_Checkpoint(self.tape.time, self._file_size, len(data)))
        self._file_size += len(data)
        if len(self._checkpoints) > MAX_CHECKPOINTS:
            del self._checkpoints[::2]
            self._thinned *= 2

    def rewind(self, tape: Tape, target: float) -> None:
        """Put `tape` at the best place from which to play on to `target`."""
        place = bisect_right(self._checkpoints, target, key=lambda checkpoint: checkpoint.time)
        best = self._checkpoints[place - 1] if place else None
        if tape.time <= target and (best is None or best.time <= tape.time):
            return
        tape.restore(os.pread(self._file.fileno(), best.size, best.offset) if best and self._file else self._origin)
