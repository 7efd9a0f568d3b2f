"""Styled lines, and the one place where untrusted text is made safe to show."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

Span = tuple[str, str]
"""Text and a Rich style name. The text is never parsed as markup."""
Line = list[Span]
Cell = str | Span | Line

# The terminal's own sixteen colours, so that light and dark palettes both work.
PLAIN = ""
DIM = "dim"
BOLD = "bold"
GOOD = "green"
WARN = "yellow"
BAD = "red"
ALARM = "bold red"
ACCENT = "cyan"
ACTIVE = "blue"
INVERSE = "reverse"

# Mid-tones for telling things apart; black text is readable on each.
_CATEGORY_COLOURS = (74, 179, 107, 175, 73, 209, 140, 143, 110, 168, 78, 137)

_GLYPHS = "▁▂▃▄▅▆▇█▒░·─━│┃┌┐└┘├┤┏┓┗┛╸▶▲▼●○↑↓←→…µ×‖"
_ASCII = "_.:-=+*#%:.-=||++`++|####>>^v*o^v<>~ux|"
_TO_ASCII = str.maketrans(_GLYPHS, _ASCII)
_maybe_wide = re.compile(f"[^ -~{_GLYPHS}]").search


def category(index: int, *, filled: bool = False) -> str:
    colour = f"color({_CATEGORY_COLOURS[index % len(_CATEGORY_COLOURS)]})"
    return f"color(16) on {colour}" if filled else colour


def decode(raw: bytes) -> str:
    """UTF-8 where the bytes allow it, else Latin-1, which never fails."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def clean(text: str) -> str:
    """Without control characters, direction overrides or undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char in "\t\n\r" else "?" for char in text)


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts `Copy_2` before `Copy_10`."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"([0-9]+)", name)]


def shared_start(texts: Sequence[str]) -> str:
    first, last = min(texts, default=""), max(texts, default="")
    return first[: next((index for index, char in enumerate(first) if char != last[index]), len(first))]


def is_narrow(text: str) -> bool:
    """Whether every character is known to be printable and one cell wide."""
    return not _maybe_wide(text)


@lru_cache(maxsize=1024)
def _char_width(char: str) -> int:
    from rich.cells import get_character_cell_size

    return get_character_cell_size(char)


def width_of(text: str) -> int:
    return sum(map(_char_width, clean(text))) if _maybe_wide(text) else len(text)


def _cut(text: str, width: int) -> str:
    used = 0
    for index, char in enumerate(text):
        used += _char_width(char) if _maybe_wide(char) else 1
        if used > width:
            return text[:index]
    return text


def clip(text: str, width: int, *, keep_end: bool = False) -> str:
    """Cleaned, and shortened to `width` cells with an ellipsis."""
    text = clean(text)
    if width_of(text) <= width:
        return text
    if width < 1:
        return ""
    return "…" + _cut(text[::-1], width - 1)[::-1] if keep_end else _cut(text, width - 1) + "…"


def pad(text: str, width: int, *, right: bool = False) -> str:
    """Cleaned, and exactly `width` cells wide."""
    room = width
    if len(text) > width or _maybe_wide(text):
        text = clip(text, width)
        room += len(text) - width_of(text)
    return text.rjust(room) if right else text.ljust(room)


def line_width(line: Line) -> int:
    return sum(width_of(text) for text, _ in line)


def fit(line: Line, width: int) -> Line:
    """The line cleaned, and clipped or padded to exactly `width` cells."""
    whole = "".join([text for text, _ in line])
    if len(whole) <= width and not _maybe_wide(whole):
        return line if len(whole) == width else [*line, (" " * (width - len(whole)), PLAIN)]
    fitted: Line = []
    left = width
    for text, style in line:
        if left <= 0:
            break
        size = width_of(text)
        fitted.append((clean(text) if size <= left else pad(text, left), style))
        left -= size
    return [*fitted, (" " * left, PLAIN)] if left > 0 else fitted


def plain(line: Line) -> str:
    return "".join([text for text, _ in line])


def to_ascii(text: str) -> str:
    """The same number of cells, in ASCII."""
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if text.isascii():
        return text
    return "".join(char if char.isascii() else "?" * _char_width(char) for char in text)


def spread(left: Line, right: Line, width: int) -> Line:
    """`left` and `right` at the two ends of a line; `left` gives way."""
    return fit(left, max(0, width - line_width(right) - 1)) + [(" ", PLAIN)] + right  # noqa: RUF005


def join_fitting(parts: Iterable[Line], width: int, gap: str = "  ") -> Line:
    """As many whole parts as fit, in order."""
    line: Line = []
    left = width + len(gap)
    for part in parts:
        left -= line_width(part) + len(gap)
        if left < 0 and line:
            break
        line += [(gap, PLAIN), *part] if line else part
    return line


def flow(parts: Iterable[Line], width: int, gap: str = "  ") -> list[Line]:
    """Whole parts, on as many lines as they need."""
    lines: list[Line] = []
    left = -1
    for part in parts:
        size = line_width(part)
        if size + len(gap) > left:
            lines.append(list(part))
            left = width - size
        else:
            lines[-1] += [(gap, PLAIN), *part]
            left -= size + len(gap)
    return lines


def wrap(text: str, width: int, style: str = PLAIN, *, indent: int = 0, most: int = 40) -> list[Line]:
    """Text broken at spaces; lines after the first are indented. Past `most` lines it is clipped."""
    text = clean(text[: max(1, width) * (most + 1)])
    indent = indent if indent < width // 2 else 0
    lines: list[Line] = []
    margin = ""
    while len(lines) < most - 1 and width_of(text[: width + 1]) > width - len(margin):
        head = _cut(text, width - len(margin)) or text[0]
        space = text.rfind(" ", len(head) // 2, len(head) + 1)
        head = text[:space] if space > 0 else head
        lines.append([(margin + head, style)])
        text, margin = text[len(head) :].lstrip(" "), " " * indent
    return [*lines, [(clip(margin + text, width), style)]]


def side_by_side(left: Sequence[Line], left_width: int, right: Sequence[Line]) -> list[Line]:
    return [
        fit(left[row] if row < len(left) else [], left_width) + (right[row] if row < len(right) else [])
        for row in range(max(len(left), len(right)))
    ]


def aligned(rows: Sequence[Sequence[str]], align: str = "", *, header: bool = True) -> list[Line]:
    """A static table. `align` has `<` or `>` for each column; the default is left."""
    if not rows:
        return []
    widths = [min(120, max(width_of(cell) for cell in column)) for column in zip(*rows, strict=True)]
    lines: list[Line] = []
    for row in rows:
        cells = (pad(cell, widths[index], right=align[index : index + 1] == ">") for index, cell in enumerate(row))
        lines.append([("  ".join(cells).rstrip(), BOLD if header and not lines else PLAIN)])
    return lines


def facts(pairs: Iterable[tuple[str, str]], width: int = 200) -> list[Line]:
    """Names and values in two columns, with long values wrapped."""
    pairs = list(pairs)
    margin = min(max((width_of(name) for name, _ in pairs), default=0) + 2, max(2, width // 2))
    lines: list[Line] = []
    for name, value in pairs:
        for row, part in enumerate(wrap(value, max(1, width - margin))):
            lines.append([(pad("" if row else name, margin - 1) + " ", DIM), *part])
    return lines


def section(title: str, body: Sequence[Line]) -> list[Line]:
    """A titled block after a blank line, or nothing if it has no body."""
    return [[], [(title, BOLD)], *body] if body else []
