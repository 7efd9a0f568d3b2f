"""A scrolling, sortable table that draws only the rows in sight."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bftop.panels.text import BOLD, DIM, INVERSE, PLAIN, Cell, Line, fit, pad, spread
from bftop.panels.view import MOVES, Key, Pager, S, Scene, View, moved, notice

R = TypeVar("R")


@dataclass(frozen=True)
class Column(Generic[R]):
    """One record drives a column's header, cells, sorting and help."""

    title: str
    width: int
    cell: Callable[[R, int], Cell]
    help: str = ""
    right: bool = False
    keep: int = 9
    """On a narrow screen the lowest goes first."""
    grow: int = 0
    """The most cells it takes when there is room."""
    sort: Callable[[R], Any] | None = None
    """A key; rows for which it is None go last."""
    descending: bool = False
    header: Callable[[int], str] | None = None

    @property
    def name(self) -> str:
        return self.title.lower().replace(" ", "-").lstrip("#")


def lay_out(columns: Sequence[Column[R]], width: int) -> list[tuple[Column[R], int]]:
    """The columns that fit, with their widths."""
    gap = gap_for(width)
    shown = list(columns)
    while len(shown) > 1 and sum(column.width + gap for column in shown) - gap > width:
        shown.remove(min(reversed(shown), key=lambda column: column.keep))
    widths = [min(column.width, max(1, width)) for column in shown]
    spare = width + gap - sum(widths) - gap * len(shown)
    while spare > 0 and (growing := [index for index, column in enumerate(shown) if widths[index] < column.grow]):
        portion = max(1, spare // len(growing))
        for index in growing:
            extra = min(portion, spare, shown[index].grow - widths[index])
            widths[index] += extra
            spare -= extra
    return list(zip(shown, widths, strict=True))


def gap_for(width: int) -> int:
    return 2 if width >= 110 else 1


def name_width(names: Sequence[str], title: str, most: int) -> tuple[int, int]:
    """The least and the wanted width of a column of names."""
    longest = max(len(title) + 1, max(map(len, names), default=0))
    return min(longest, most), min(longest, 72)


def sort_rows(rows: Sequence[R], key: Callable[[R], Any], descending: bool) -> list[R]:
    known = sorted((row for row in rows if key(row) is not None), key=key, reverse=descending)
    return known + [row for row in rows if key(row) is None]


class TableView(View[S], Generic[S, R]):
    """Subclasses give columns and rows. The selection follows its row through sorts and changes."""

    def __init__(self) -> None:
        self.sorted_by: str | None = None
        self.reversed = False
        self.open = False
        self._pager = Pager()
        self.cursor = self._top = 0
        self._page = 1
        self._selected: Hashable = None

    def columns(self, scene: Scene[S] | None, rows: Sequence[R]) -> Sequence[Column[R]]:
        """With no scene, every column there can be."""
        raise NotImplementedError

    def rows(self, scene: Scene[S]) -> Sequence[R]:
        """Filtered and ordered."""
        raise NotImplementedError

    def identity(self, row: R) -> Hashable:
        raise NotImplementedError

    def heading(self, row: R, width: int) -> Line | None:
        """For a row that spans all columns."""
        return None

    def details(self, row: R, scene: Scene[S]) -> list[Line]:
        raise NotImplementedError

    def caption(self, row: R, scene: Scene[S]) -> list[Line]:
        """Lines under the table, about the selected row."""
        return []

    def select(self, row: R, scene: Scene[S]) -> None:
        """Called with the selected row before each frame is drawn."""

    def empty(self, scene: Scene[S]) -> str:
        return "Nothing yet."

    def ordered(self, rows: Sequence[R]) -> Sequence[R]:
        if self.sorted_by is not None:
            for column in self.columns(None, ()):
                if column.name == self.sorted_by and column.sort:
                    return sort_rows(rows, column.sort, column.descending != self.reversed)
        return rows

    def sort_names(self) -> list[str]:
        return [column.name for column in self.columns(None, ()) if column.sort]

    def choose_sort(self, name: str) -> None:
        if name != self.sorted_by:
            self.sort_by(name)

    def sort_by(self, name: str) -> None:
        self.reversed = name == self.sorted_by and not self.reversed
        self.sorted_by = name

    def _next_sort(self, key: str) -> None:
        if key == "O":
            self.reversed = not self.reversed
            return
        order = [None, *TableView.sort_names(self)]
        index = order.index(self.sorted_by) if self.sorted_by in order else 0
        self.sorted_by, self.reversed = order[(index + 1) % len(order)], False

    def keys(self) -> list[Key]:
        keys = [
            Key(MOVES, "move", self._move),
            Key(("enter",), "open or close the selected row's details", self._enter),
        ]
        if self.sort_names():
            keys.append(Key(("o", "O"), "sort by the next column; reverse the order", self._next_sort))
        return keys

    def legend(self) -> list[tuple[str, str]]:
        return [(column.title, column.help) for column in self.columns(None, ()) if column.help]

    def back(self) -> bool:
        was_open, self.open = self.open, False
        return was_open

    def _enter(self, _: str) -> None:
        self.open = not self.open
        self._pager.top = 0

    def _move(self, key: str) -> None:
        if self.open:
            self._pager.move(key)
        else:
            self.cursor = moved(self.cursor, key, self._page)
            self._selected = None

    def _find_selection(self, rows: Sequence[R]) -> bool:
        """Put the cursor on the selected row; false if that row is gone."""
        self.cursor = min(self.cursor, len(rows) - 1)
        if self._selected is None:
            # Until the user moves, the cursor keeps to the top rather than to a row.
            if self.cursor or self.open:
                self._selected = self.identity(rows[self.cursor])
            return True
        if self.identity(rows[self.cursor]) == self._selected:
            return True
        for index, row in enumerate(rows):
            if self.identity(row) == self._selected:
                self.cursor = index
                return True
        if not self.open:
            self._selected = None
        return False

    def render(self, scene: Scene[S]) -> list[Line]:
        rows = self.rows(scene)
        if not rows:
            self.open = False
            text = f"Nothing matches '{scene.filter}'." if scene.filter else self.empty(scene)
            return notice(text, scene.width)
        present = self._find_selection(rows)
        self.select(rows[self.cursor], scene)
        if self.open:
            if not present:
                return notice("This row is not there at this moment. Esc goes back.", scene.width)
            return self._pager.show(self.details(rows[self.cursor], scene), scene.height)
        caption = [] if scene.whole or scene.height < 6 else self.caption(rows[self.cursor], scene)
        self._page = page = len(rows) if scene.whole else max(1, scene.height - 1 - len(caption))
        self._top = max(0, min(self._top, self.cursor, len(rows) - page), self.cursor - page + 1)
        layout = lay_out(self.columns(scene, rows), scene.width - 1)
        gap = " " * gap_for(scene.width - 1)
        lines = [self._header(layout, gap)]
        for index in range(self._top, min(len(rows), self._top + page)):
            line = self.heading(rows[index], scene.width - 1) or _cells(rows[index], layout, gap)
            if index == self.cursor and not scene.printed:
                lines.append([(">", BOLD), (line[0][0], INVERSE), *line[1:]])
            else:
                lines.append([(" ", PLAIN), *line])
        below = len(rows) - self._top - page
        if below > 0 and page > 2 and self.cursor < self._top + page - 1:
            lines[-1] = spread([], [(f"↓ {below + 1} more", DIM)], scene.width)
        if caption:
            lines += [[]] * (page + 1 - len(lines)) + caption
        return lines

    def _header(self, layout: list[tuple[Column[R], int]], gap: str) -> Line:
        line: Line = []
        for column, width in layout:
            title = column.header(width) if column.header else column.title
            style = BOLD
            if column.name == self.sorted_by:
                title = title[: width - 1] + ("▼" if column.descending != self.reversed else "▲")
                style = "bold underline"
            line += [(gap if line else " ", PLAIN), (pad(title, width, right=column.right), style)]
        return line


def _cells(row: R, layout: list[tuple[Column[R], int]], gap: str) -> Line:
    line: Line = []
    for column, width in layout:
        cell = column.cell(row, width)
        if isinstance(cell, str):
            line.append((pad(cell, width, right=column.right) + gap, PLAIN))
        elif isinstance(cell, tuple):
            line.append((pad(cell[0], width, right=column.right) + gap, cell[1]))
        else:
            line += fit(cell, width)
            line.append((gap, PLAIN))
    line[-1] = (line[-1][0][: -len(gap)], line[-1][1])
    return line
