"""Draws lines of styled text as an image, cell by cell, as a dark terminal would."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont
from rich.color import Color
from rich.style import Style

from bftop.panels.charts import LEVELS
from bftop.panels.text import Line, to_ascii, width_of

CELL_WIDTH, CELL_HEIGHT = 9, 18

Rgb = tuple[int, int, int]

_PAPER, _INK = (24, 26, 31), (215, 218, 224)
_ANSI = (
    (24, 26, 31),
    (240, 100, 110),
    (130, 200, 120),
    (229, 192, 90),
    (90, 160, 250),
    (205, 125, 225),
    (80, 190, 205),
    _INK,
)
_FONTS = ("DejaVuSansMono{}.ttf", "LiberationMono{}.ttf")
# Which of the four arms (left, right, up, down) a box-drawing character has, and how thick they are.
_BOXES = dict(zip("─│┌┐└┘├┤", ((arms, 1) for arms in ("lr", "ud", "rd", "ld", "ru", "lu", "udr", "udl")), strict=True))
_BOXES |= dict(zip("━┃┏┓┗┛╸", ((arms, 3) for arms in ("lr", "ud", "rd", "ld", "ru", "lu", "l")), strict=True))


def _mix(first: Rgb, second: Rgb, share: float) -> Rgb:
    red, green, blue = (round(one * share + other * (1 - share)) for one, other in zip(first, second, strict=True))
    return red, green, blue


def _rgb(colour: Color | None, default: Rgb) -> Rgb:
    if colour is None or colour.is_default:
        return default
    return _ANSI[colour.number % 8] if colour.number is not None and colour.number < 16 else colour.get_truecolor()


@lru_cache(maxsize=2)
def _font(bold: bool) -> ImageFont.FreeTypeFont | None:
    for name in _FONTS:
        for weight in ("-Bold",) * bold + ("", "-Regular"):
            with contextlib.suppress(OSError):
                return ImageFont.truetype(name.format(weight), 15)
    return None


@lru_cache(maxsize=4096)
def _tile(char: str, style_name: str) -> Image.Image:
    style = Style.parse(style_name)
    ink, paper = _rgb(style.color, _INK), _rgb(style.bgcolor, _PAPER)
    ink = _mix(ink, paper, 0.6) if style.dim else ink
    ink, paper = (paper, ink) if style.reverse else (ink, paper)
    tile = Image.new("RGB", (CELL_WIDTH * max(1, width_of(char)), CELL_HEIGHT), paper)
    draw = ImageDraw.Draw(tile)
    # Fonts leave seams between bars and lines, so those are drawn as shapes.
    if char in LEVELS:
        draw.rectangle((0, CELL_HEIGHT - 2 * (LEVELS.index(char) + 1), CELL_WIDTH, CELL_HEIGHT), ink)
    elif char in "▒░":
        draw.rectangle((0, 2, CELL_WIDTH, CELL_HEIGHT), _mix(ink, paper, 0.55 if char == "▒" else 0.25))
    elif char in _BOXES:
        (arms, thickness), x, y = _BOXES[char], CELL_WIDTH // 2, CELL_HEIGHT // 2
        ends = {"l": (0, y), "r": (CELL_WIDTH, y), "u": (x, 0), "d": (x, CELL_HEIGHT)}
        for arm in arms:
            draw.line(((x, y), ends[arm]), ink, thickness)
    elif font := _font(bool(style.bold)):
        draw.text((0, 0), char, ink, font)
    else:
        fallback, text = ImageFont.load_default(13), to_ascii(char)
        draw.text(((tile.width - draw.textlength(text, fallback)) / 2, 1), text, ink, fallback)
    return tile


def draw_lines(lines: Sequence[Line], columns: int) -> Image.Image:
    """The lines must be clean, as a dashboard's frames are."""
    image = Image.new("RGB", ((columns + 2) * CELL_WIDTH, (len(lines) + 1) * CELL_HEIGHT), _PAPER)
    for row, line in enumerate(lines):
        column = 1
        for text, style in line:
            for char in text:
                size = width_of(char)
                if size and (char != " " or style):
                    image.paste(_tile(char, style), (column * CELL_WIDTH, row * CELL_HEIGHT + CELL_HEIGHT // 2))
                column += size
    return image
