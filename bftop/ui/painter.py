"""Turns frames into the fewest bytes that change the last frame into the next."""

from __future__ import annotations

import os

from rich.color import ColorSystem
from rich.style import Style

from bftop.panels.text import Line, is_narrow, to_ascii, width_of


class Painter:
    def __init__(self, *, ascii_only: bool, colour: bool) -> None:
        self._ascii_only = ascii_only
        self._colour = colour
        rich_palette = "256" in os.environ.get("TERM", "") or os.environ.get("COLORTERM")
        self._system = ColorSystem.EIGHT_BIT if rich_palette else ColorSystem.STANDARD
        self._codes: dict[str, str] = {}
        self._shown: list[tuple[Line, dict[int, tuple[str, str]]]] = []

    def forget(self) -> None:
        """Something else has drawn on the terminal: the next frame goes out whole."""
        self._shown = []

    def _code(self, name: str) -> str:
        style = Style.parse(name)
        rendered = (style if self._colour else style.without_color).render("\0", color_system=self._system)
        start = rendered.partition("\0")[0]
        self._codes[name] = code = "\x1b[0;" + start[2:] if start else "\x1b[0m"
        return code

    def changes(self, frame: list[Line]) -> str:
        """Every line of `frame` must be clean and as wide as the terminal."""
        if len(frame) != len(self._shown):
            self._shown = [([], {})] * len(frame)
        output: list[str] = []
        current_style = None
        for row, line in enumerate(frame):
            old_line, old_spans = self._shown[row]
            if line == old_line:
                continue
            spans: dict[int, tuple[str, str]] = {}
            narrow = is_narrow("".join([text for text, _ in line]))
            column, cursor = 0, -1
            for span in line:
                text, style = span
                size = len(text) if narrow else width_of(text)
                if not size:
                    continue
                spans[column] = span
                old = old_spans.get(column)
                start, end = column, column + size
                column = end
                if old == span:
                    continue
                if narrow and old and old[1] == style and len(old[0]) == size:
                    first, last = _differing(old[0], text)
                    text, start, end = text[first:last], start + first, start + last
                if cursor < 0 or not narrow:
                    output.append(f"\x1b[{row + 1};{start + 1}H")
                elif cursor != start:
                    output.append(f"\x1b[{start + 1}G")
                if style != current_style:
                    output.append(self._codes.get(style) or self._code(style))
                    current_style = style
                output.append(text)
                cursor = end
            # Terminals disagree about wide characters, so such lines are never patched.
            self._shown[row] = (line, spans if narrow else {})
        text = "".join(output) + "\x1b[0m" if output else ""
        return to_ascii(text) if self._ascii_only else text


def _differing(old: str, new: str) -> tuple[int, int]:
    first, last = 0, len(new)
    while old[first] == new[first]:
        first += 1
    while old[last - 1] == new[last - 1]:
        last -= 1
    return first, last
