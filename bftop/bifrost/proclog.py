"""Writes monitor points as Bifrost does, from any Python program."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from collections.abc import Mapping
from typing import Any

DEFAULT_ROOT = "/dev/shm/bifrost"

_open_paths: dict[str, str] = {}
"""Each open point's file, and its process's folder."""
_lock = threading.Lock()


def resolve_root(root: str | os.PathLike[str] | None) -> str:
    return os.path.abspath(root or os.environ.get("BFTOP_ROOT") or DEFAULT_ROOT)


class ProcLog:
    """One monitor point, named `block/point`. Its file appears at the first update and goes on close or exit.

    As in Bifrost, a second point of the same name goes to `block_2/point`.
    """

    def __init__(self, name: str, root: str | os.PathLike[str] | None = None) -> None:
        parts = name.split("/")
        if len(parts) < 2 or "\0" in name or any(part in ("", ".", "..") for part in parts):
            raise ValueError(f"a monitor point is named 'block/point', not {name!r}")
        self._root = resolve_root(root)
        home = os.path.join(self._root, str(os.getpid()))
        with _lock:
            path, copy = os.path.join(home, name), 1
            while path in _open_paths:
                copy += 1
                path = os.path.join(home, f"{parts[0]}_{copy}", *parts[1:])
            _open_paths[path] = home
        self._path: str | None = path

    def update(self, contents: Mapping[Any, object] | str) -> None:
        """Replace the point's contents with `key : value` lines, or with free text."""
        if self._path is None:
            raise ValueError("this ProcLog is closed")
        if isinstance(contents, Mapping):
            contents = "".join(" ".join(f"{key} : {value}".splitlines()) + "\n" for key, value in contents.items())
        elif not isinstance(contents, str):
            raise TypeError(f"a monitor point holds a dict or text, not {type(contents).__name__}")
        data = contents.encode(errors="replace")
        try:
            _write(self._path, data)
        except FileNotFoundError:
            with _lock:
                if self._root == DEFAULT_ROOT and not os.path.isdir(self._root):
                    os.makedirs(self._root, exist_ok=True)
                    # Other users' pipelines must be able to log here too.
                    os.chmod(self._root, 0o777)
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                _write(self._path, data)

    def close(self) -> None:
        """Remove the point's file. Closing twice is harmless."""
        path, self._path = self._path, None
        if path is not None:
            _remove(path)

    def __enter__(self) -> ProcLog:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _write(path: str, data: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o666)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)


def _remove(path: str) -> None:
    with _lock:
        home = _open_paths.pop(path, None)
        # A forked child must leave its parent's files alone.
        if home is None or os.path.basename(home) != str(os.getpid()):
            return
        with contextlib.suppress(OSError):
            os.unlink(path)
            while path != home:
                path = os.path.dirname(path)
                os.rmdir(path)


@atexit.register
def _remove_all() -> None:
    for path in list(_open_paths):
        _remove(path)
