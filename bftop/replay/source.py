"""The bytes of one log, whether plain, compressed, piped or still growing."""

from __future__ import annotations

import codecs
import os
import re
import select
import stat
import threading
from collections.abc import Callable
from functools import cached_property
from typing import IO

from bftop.errors import Failure, reason
from bftop.replay.unpack import Chunks, Damaged, decoded, decompressor

HEAD_BYTES = 64 << 10
MAX_SPOOL_BYTES = 16 << 30

_CHUNK = 256 << 10
_PIPE_IDLE_S = 0.03
_OTHER_ARCHIVES = {b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip", b"\x04\x22\x4d\x18": "lz4", b"7z\xbc\xaf": "7z"}


class _Spool:
    """An unnamed temporary file, so that what cannot be read twice can still be sought in."""

    def __init__(self, name: str) -> None:
        import tempfile

        self.size = 0
        self._name = name
        try:
            self._file: IO[bytes] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise Failure(f"{name}: cannot make a temporary file: {reason(error)}; set TMPDIR") from None

    def append(self, data: bytes) -> None:
        if self.size + len(data) > MAX_SPOOL_BYTES:
            raise Failure(
                f"{self._name}: over {MAX_SPOOL_BYTES >> 30} GiB; play it from a plain file, or use --summary"
            )
        try:
            while data:
                written = os.pwrite(self._file.fileno(), data, self.size)
                data, self.size = data[written:], self.size + written
        except OSError as error:
            raise Failure(f"{self._name}: cannot write a temporary file: {reason(error)}; set TMPDIR") from None

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def close(self) -> None:
        self._file.close()


class Source:
    """Reads by offset. With `once`, offsets may only go forward, and nothing is copied to disk."""

    def __init__(self, path: str, *, follow: bool = False, once: bool = False) -> None:
        self.path = path
        self.name = "stdin" if path == "-" else path
        self.follow = follow
        self.earlier: list[str] = []
        """Rotated parts that come before this file."""
        self.warning = ""
        self.is_live = False
        """A pipe whose writer keeps its own pace."""
        self.wake: Callable[[], None] = lambda: None
        self._once = once
        self._chunks: Chunks | None = None
        self._spool: _Spool | None = None
        self._window, self._window_at = b"", 0
        self._finished = False
        self._raw_read = 0
        self._arrived = threading.Event()
        try:
            info = os.fstat(0) if path == "-" else os.stat(path)
            self.is_pipe = path == "-" or not stat.S_ISREG(info.st_mode)
            self._size = info.st_size
            self.identity = (info.st_dev, info.st_ino)
            self._plain = not (self.is_pipe or follow) and self._looks_plain()
            if self.is_pipe:
                self._chunks = decoded(
                    self._piped(os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK))
                )
        except OSError as error:
            raise Failure(f"{self.name}: {reason(error)}") from None

    def _looks_plain(self) -> bool:
        with open(self.path, "rb") as file:
            start = file.read(6)
        for magic, name in _OTHER_ARCHIVES.items():
            if start.startswith(magic):
                raise Failure(
                    f"{self.name}: a {name} archive; unpack it first (gzip, bzip2 and xz are read as they are)"
                )
        return not (decompressor(start) or start.startswith((codecs.BOM_UTF8, b"\xff\xfe", b"\xfe\xff")))

    @property
    def unpacked_path(self) -> str:
        return re.sub(r"(?i)\.(?:gz|bz2|xz)$", "", self.path)

    def after(self, earlier: Source) -> Source:
        """This log, with an older part of it played first."""
        joined = Source(self.path, follow=self.follow, once=self._once)
        joined.earlier, joined._plain = [earlier.path], False
        joined._size += earlier._size
        return joined

    def reopened(self) -> Source:
        """The file as it is now."""
        return Source(self.path, once=True)

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    @cached_property
    def head(self) -> bytes:
        return self.read(0, HEAD_BYTES)

    def look_further(self, seconds: float) -> bool:
        """Wait for more of a pipe's or a followed file's head. False once there can be no more."""
        if len(self.head) >= HEAD_BYTES or self.ended(len(self.head)):
            return False
        self.wait(seconds)
        if not self.head and not self.is_pipe:
            self._chunks = None
        del self.head
        return True

    def wait(self, seconds: float) -> None:
        self._arrived.wait(seconds)
        self._arrived.clear()

    def notify(self) -> None:
        self._arrived.set()
        self.wake()

    def ended(self, offset: int) -> bool:
        """Whether nothing will ever follow `offset`."""
        return offset >= self._size if self._plain else self._finished and offset >= self._available

    def progress(self, offset: int) -> tuple[int, int]:
        """Bytes done and bytes in all, of the file as it is stored; 0 in all if that is unknown."""
        if self._plain:
            return offset, self._size
        return int(self._raw_read * offset / max(1, self._available)), max(self._size, self._raw_read) * (
            not self.is_pipe
        )

    @property
    def _available(self) -> int:
        return self._spool.size if self._spool else self._window_at + len(self._window)

    def read(self, offset: int, size: int) -> bytes:
        try:
            if self._plain:
                with open(self.path, "rb", buffering=0) as file:
                    data = os.pread(file.fileno(), max(0, min(size, self._size - offset)), offset)
                if len(data) < size and offset + len(data) < self._size:
                    self._size, self.warning = offset + len(data), f"{self.name} shrank while it was being read"
                return data
            self._pull(offset, offset + size)
        except OSError as error:
            raise Failure(f"{self.name}: {reason(error)}") from None
        if self._spool:
            return self._spool.read(offset, size)
        return self._window[offset - self._window_at : offset - self._window_at + size]

    def _pull(self, start: int, end: int) -> None:
        if self._chunks is None:
            self._chunks = self._stored()
        pieces, missing = [], end - self._available
        try:
            while missing > 0 and not self._finished:
                chunk = next(self._chunks, None)
                self._finished = chunk is None
                if not chunk:
                    break
                pieces.append(chunk)
                missing -= len(chunk)
        except Damaged as damage:
            self._finished, self.warning = True, f"{self.name}: the archive {damage}; it is read up to there"
        if self._once:
            self._window, self._window_at = b"".join([self._window[start - self._window_at :], *pieces]), start
        elif self._spool:
            self._spool.append(b"".join(pieces))
        else:
            # Small logs, of which a folder may hold thousands, stay in memory.
            self._window = b"".join([self._window, *pieces])
            if len(self._window) > 2 * _CHUNK:
                self._spool = _Spool(self.name)
                self._spool.append(self._window)
                self._window = b""

    def _stored(self) -> Chunks:
        for path in self.earlier:
            last = b"\n"
            for last in decoded(self._file(path)):
                yield last
            if not last.endswith(b"\n"):
                yield b"\n"
        yield from decoded(self._followed() if self.follow else self._file(self.path))

    def _file(self, path: str) -> Chunks:
        offset = 0
        while True:
            with open(path, "rb", buffering=0) as file:
                chunk = os.pread(file.fileno(), 64 << 10, offset)
            if not chunk:
                return
            offset += len(chunk)
            self._raw_read += len(chunk)
            yield chunk

    def _followed(self) -> Chunks:
        from bftop.replay.follow import tail

        for chunk in tail(self.path):
            self._raw_read += len(chunk)
            yield chunk

    def _piped(self, descriptor: int) -> Chunks:
        """A thread drains the pipe, so that neither its writer nor the screen waits for the other."""
        from queue import Empty, Queue

        queue: Queue[bytes] = Queue(64)

        def drain() -> None:
            chunk, started = b"-", False
            while chunk:
                try:
                    if not select.select([descriptor], [], [], _PIPE_IDLE_S)[0]:
                        self.is_live |= started
                        select.select([descriptor], [], [])
                    chunk, started = os.read(descriptor, _CHUNK), True
                except OSError:
                    chunk = b""
                queue.put(chunk)
                self.notify()
            os.close(descriptor)

        threading.Thread(target=drain, name="pipe", daemon=True).start()
        # The first bytes say whether it is compressed, so they are waited for.
        chunk = first = queue.get()
        while chunk and len(first) < 6:
            chunk = queue.get()
            first += chunk
        yield first
        while chunk:
            try:
                chunk = queue.get_nowait()
            except Empty:
                yield b""
                continue
            self._raw_read += len(chunk)
            if chunk:
                yield chunk
