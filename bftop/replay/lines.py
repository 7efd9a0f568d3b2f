"""Cuts a log's bytes into lines."""

from __future__ import annotations

MAX_LINE_BYTES = 1 << 20

_BOM = b"\xef\xbb\xbf"


class LineSplitter:
    """Holds one fact between calls: whether it is in the middle of an over-long line."""

    def __init__(self) -> None:
        self._discarding = False

    def __call__(self, data: bytes, final: bool) -> tuple[list[bytes], int, int]:
        """The whole lines in `data`, the bytes used up, and how many lines were too long."""
        if b"\r" in data and b"\n" not in data and data.count(b"\r") > 1:
            data = data.replace(b"\r", b"\n")
        used = len(data) if final else data.rfind(b"\n") + 1
        if not used:
            if len(data) <= MAX_LINE_BYTES:
                return [], 0, 0
            first, self._discarding = not self._discarding, True
            return [], len(data), int(first)
        if b"\r" in data:
            data = data[:used].replace(b"\r\n", b"\n")
        if b"\xef" in data:
            # Joined files each bring their own mark.
            data = data.replace(b"\n" + _BOM, b"\n").removeprefix(_BOM)
        lines = data.split(b"\n")
        if not final or not lines[-1]:
            lines.pop()
        if self._discarding:
            self._discarding, lines = False, lines[1:]
        if used > MAX_LINE_BYTES and max(map(len, lines), default=0) > MAX_LINE_BYTES:
            kept = [line for line in lines if len(line) <= MAX_LINE_BYTES]
            return kept, used, len(lines) - len(kept)
        return lines, used, 0


def head_lines(head: bytes) -> list[bytes]:
    """The lines of a log's first bytes, without blank ones."""
    return [stripped for line in head.removeprefix(_BOM).splitlines() if (stripped := line.strip())]
