"""A progress bar on stderr, for long work when that is a terminal."""

from __future__ import annotations

import shutil
import sys
import time

from bftop.panels.text import clip, to_ascii

_QUIET_S = 0.3
_EVERY_S = 0.2
_BAR = 24


class Progress:
    def __init__(self, label: str) -> None:
        self._label = label
        self._due = time.monotonic() + _QUIET_S if sys.stderr.isatty() else float("inf")
        self._shown = 0

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._write(" " * self._shown + "\r")

    def show(self, share: float | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _EVERY_S
        bar = "..." if share is None else f" [{'#' * round(share * _BAR):.<{_BAR}}] {share:4.0%}"
        room = shutil.get_terminal_size().columns - 1
        text = (to_ascii(clip(self._label, room - len(bar))) + bar)[:room]
        self._write(text.ljust(self._shown))
        self._shown = max(self._shown, len(text))

    def _write(self, text: str) -> None:
        print("\r" + text, end="", file=sys.stderr, flush=True)
