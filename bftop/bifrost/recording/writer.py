"""Appends updates to a recording, or streams them to stdout."""

from __future__ import annotations

import fcntl
import os
import stat

from bftop.bifrost.recording import frames
from bftop.bifrost.recording.codec import Encoder
from bftop.bifrost.sample import Update
from bftop.errors import Failure, reason


class Recorder:
    """Each update is one write, so a killed recorder loses at most that one. Nothing is ever cut or rewritten."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._encoder = Encoder()
        try:
            self._descriptor = os.dup(1) if path == "-" else os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise Failure(f"{path}: cannot record there: {reason(error)}") from None
        try:
            self._append(frames.HEADER if path == "-" else self._claim())
        except BaseException:
            self.close()
            raise

    def _claim(self) -> bytes:
        """Lock the file and check that it is ours. Returns what is missing of its header."""
        if not stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            raise Failure(f"{self.path}: not a regular file; use --record - to write to a pipe")
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            start = os.pread(self._descriptor, 64, 0)
        except BlockingIOError:
            raise Failure(
                f"{self.path}: another bftop is recording to it; stop that one or choose another file"
            ) from None
        except OSError as error:
            raise Failure(f"{self.path}: cannot lock it for recording: {reason(error)}") from None
        frames.check_version(start, self.path)
        if start.startswith(frames.HEADER) or frames.HEADER.startswith(start):
            return frames.HEADER[len(start) :]
        raise Failure(f"{self.path}: exists and is not a bftop recording; it was left as it is, so choose another name")

    def write(self, update: Update) -> None:
        self._append(self._encoder.encode(update))

    def _append(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            self._encoder.restart()
            raise Failure(f"{self.path}: cannot record: {reason(error)}; what was written is intact") from None

    def close(self) -> None:
        os.close(self._descriptor)
