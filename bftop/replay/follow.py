"""Tails growing files through rotation and truncation."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence

POLL_S = 1.0
"""NFS tells no one about writes from other machines, so a slow poll backs up the watcher."""

_CHUNK = 256 << 10
_REMEMBERED = 64


def tail(path: str) -> Iterator[bytes]:
    """Everything ever written under this name, with an empty chunk whenever it has caught up."""
    descriptor = os.open(path, os.O_RDONLY)
    offset, last = 0, b""
    try:
        while True:
            # A file that was emptied and has already grown again differs where it was last read.
            restarted = os.pread(descriptor, len(last), offset - len(last)) != last
            if not restarted:
                replaced = _is_replaced(path, descriptor)
                if chunk := os.pread(descriptor, _CHUNK, offset):
                    offset, last = offset + len(chunk), (last + chunk[-_REMEMBERED:])[-_REMEMBERED:]
                    yield chunk
                    continue
                if replaced:
                    with contextlib.suppress(OSError):
                        successor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                        os.close(descriptor)
                        descriptor, restarted = successor, True
            if restarted:
                if last and not last.endswith(b"\n"):
                    yield b"\n"
                offset, last = 0, b""
            else:
                yield b""
    finally:
        os.close(descriptor)


def _is_replaced(path: str, descriptor: int) -> bool:
    """Until the new file has something in it, the writer may still be using the old one."""
    try:
        named, held = os.stat(path), os.fstat(descriptor)
    except OSError:
        return False
    return (named.st_dev, named.st_ino) != (held.st_dev, held.st_ino) and named.st_size > 0 and os.path.isfile(path)


class Watcher:
    """Calls `changed` soon after any of the files changes, and at every poll in any case."""

    def __init__(self, paths: Sequence[str], changed: Callable[[], None]) -> None:
        self._paths = {os.path.realpath(path) for path in paths}
        self._changed = changed
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2)

    def _run(self) -> None:
        # With no watches left, or a folder gone, polling alone will do.
        with contextlib.suppress(Exception):
            import watchfiles

            for _ in watchfiles.watch(
                *{os.path.dirname(path) for path in self._paths},
                watch_filter=lambda _, path: path in self._paths,
                debounce=200,
                step=100,
                stop_event=self._stop,
                rust_timeout=int(POLL_S * 1000),
                yield_on_timeout=True,
                recursive=False,
            ):
                self._changed()
        while not self._stop.wait(POLL_S):
            self._changed()
