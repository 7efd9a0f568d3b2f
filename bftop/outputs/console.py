"""Plain text on stdout, and what kind of terminal it is."""

from __future__ import annotations

import os
import select
import shutil
import sys
import threading
from collections.abc import Callable, Iterable

from bftop.panels.text import Line, clean, plain, to_ascii

_PIPE_WIDTH = 132


def has_screen() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM", "dumb") not in ("", "dumb", "unknown")


def _is_utf8() -> bool:
    """By the locale that the user set: Python itself turns a plain C locale into UTF-8."""
    names = (os.environ.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    locale = next((name for name in names if name), "").lower().replace("-", "")
    coerced = sys.flags.utf8_mode and not os.environ.get("PYTHONUTF8") and sys.version_info < (3, 15)
    return "utf8" in locale and not coerced and (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"


def wants_ascii(asked: bool) -> bool:
    return asked or not _is_utf8()


def width() -> int:
    return max(20, min(1000, shutil.get_terminal_size((_PIPE_WIDTH, 24)).columns))


def print_lines(lines: Iterable[Line], *, ascii_only: bool) -> None:
    text = "".join(clean(plain(line)).rstrip() + "\n" for line in lines)
    sys.stdout.write(to_ascii(text) if ascii_only else text)
    sys.stdout.flush()


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"bftop: {clean(message)}", file=sys.stderr)


def on_output_closed(action: Callable[[], None]) -> None:
    """Notice at once, not at the next write, that the pipe's reader or the terminal has gone."""

    def watch() -> None:
        poller = select.poll()
        poller.register(1, 0)
        poller.poll()
        action()

    threading.Thread(target=watch, name="stdout", daemon=True).start()
