"""Takes the manual's screenshots from the real command on a pseudo-terminal: `make screenshots`."""

from pathlib import Path

from support import FIXTURES, Terminal

from bftop.outputs.picture import draw_lines

SHOTS = {
    "live": (["--demo"], (120, 16), "Beamform is the bottleneck", 2),
    "crunchstat": (["--replay", FIXTURES / "crunch.log", "--from", "+270"], (110, 22), "compute2", 1),
    "workqueue": (["--demo", "workqueue", "--from", "+31"], (124, 22), "× lost", 0.3),
    "swf": (["--demo", "swf", "--from", "45%"], (110, 22), "placement", 0.3),
}


def _colour(name):
    return "yellow" if name == "brown" else f"#{name}" if all(char in "0123456789abcdef" for char in name) else name


def _style(cell):
    return " ".join([_colour(cell.fg), "on", _colour(cell.bg), "bold" * cell.bold, "reverse" * cell.reverse])


for name, (arguments, (columns, rows), wanted, seconds) in SHOTS.items():
    with Terminal(*arguments, size=(columns, rows)) as terminal:
        terminal.expect(wanted)
        terminal.read(seconds)
        cells = [[terminal.screen.buffer[row][column] for column in range(columns)] for row in range(rows)]
        terminal.press("q")
        terminal.exit_status()
    image = draw_lines([[(cell.data, _style(cell)) for cell in row] for row in cells], columns)
    image.save(Path(__file__).parent / f"{name}.png", optimize=True)
