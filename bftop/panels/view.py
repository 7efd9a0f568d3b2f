"""What a kind of input gives the screen: a layout with a banner and views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from bftop.panels import charts, units
from bftop.panels.text import DIM, Line, wrap

S = TypeVar("S")
U = TypeVar("U")


@dataclass(frozen=True)
class Scene(Generic[S]):
    """A state at one moment, and the room to draw it in."""

    state: S
    now: float
    width: int = 80
    height: int = 24
    start: float = 0.0
    filter: str = ""
    zone: units.Zone = "local"
    shift: float = 0.0
    """Play time less the log's own time; not zero once the log's clock has stepped back."""
    printed: bool = False
    """Going to a file or a picture: no cursor."""
    whole: bool = False
    """Lists show every row, whatever the height."""

    def about(self, state: U) -> Scene[U]:
        other: Scene[Any] = self
        return replace(other, state=state)

    def sized(self, width: int, height: int) -> Scene[S]:
        return replace(self, width=max(1, width), height=max(1, height))

    def clock(self, time: float, pattern: str = "%H:%M:%S") -> str:
        return units.clock(time - self.shift, self.zone, pattern)

    def axis(self, start: float, end: float, width: int) -> str:
        return charts.time_axis(start - self.shift, end - self.shift, width, self.zone)

    def matches(self, text: str) -> bool:
        """Whether the text holds every word of the filter, in any case."""
        text = text.lower()
        return all(word in text for word in self.filter.lower().split())


class Key(NamedTuple):
    """One entry drives both the binding and its line in the help."""

    names: tuple[str, ...]
    help: str
    action: Callable[[str], object]
    hint: str = ""
    """A short reminder for the footer."""


MOVES = ("up", "down", "pageup", "pagedown", "home", "end")


def moved(position: int, key: str, page: int, step: int = 1) -> int:
    """Where one of `MOVES` leads. The caller clamps it when it next draws."""
    if key in ("home", "end"):
        return 0 if key == "home" else 1 << 40
    distance = step * (max(1, page - 1) if key.startswith("page") else 1)
    return max(0, position + (distance if key.endswith("down") else -distance))


class Pager:
    """Scrolls over lines that are drawn afresh for each frame."""

    def __init__(self) -> None:
        self.top = 0
        self._page = 1

    def move(self, key: str) -> None:
        self.top = moved(self.top, key, self._page)

    def show(self, lines: Sequence[Line], height: int) -> list[Line]:
        self._page = height
        self.top = max(0, min(self.top, len(lines) - height))
        shown = list(lines[self.top : self.top + height])
        below = len(lines) - self.top - height
        if below > 0 and height > 2:
            shown[-1] = [(f"↓ {below + 1} more lines", DIM)]
        return shown


class View(Generic[S]):
    """One tab. It holds the cursor and zoom, never the data."""

    title = ""

    def render(self, scene: Scene[S]) -> list[Line]:
        raise NotImplementedError

    def keys(self) -> list[Key]:
        return []

    def legend(self) -> list[tuple[str, str]]:
        """What the columns and glyphs mean, for the help."""
        return []

    def back(self) -> bool:
        """Leave a detail page; false if none is open."""
        return False

    def sort_names(self) -> list[str]:
        return []

    def choose_sort(self, name: str) -> None:
        """Sort by one of `sort_names`."""


class PageView(View[S]):
    """Lines of text that scroll."""

    def __init__(self, title: str, draw: Callable[[Scene[S]], list[Line]]) -> None:
        self.title = title
        self._draw = draw
        self._pager = Pager()

    def keys(self) -> list[Key]:
        return [Key(MOVES, "scroll", self._pager.move)]

    def render(self, scene: Scene[S]) -> list[Line]:
        lines = self._draw(scene)
        return lines if scene.whole else self._pager.show(lines, scene.height)


class Layout(Generic[S]):
    """The part of the screen that belongs to one kind of input."""

    def __init__(self, *views: View[Any]) -> None:
        self.all_views = list(views)

    def views(self, state: S) -> list[View[Any]]:
        return self.all_views

    def focus(self, scene: Scene[S], view: View[Any]) -> Scene[Any]:
        """The part of the scene that `view` draws."""
        return scene

    def appendix(self, scene: Scene[S]) -> list[Line]:
        """For plain output: what a reader of the screen would reach with Enter."""
        return []

    def banner(self, scene: Scene[S]) -> list[Line]:
        return []

    def back(self) -> bool:
        return False


def notice(text: str, width: int) -> list[Line]:
    """What a view says when it has nothing to draw."""
    return [[], *([("  ", ""), *line] for line in wrap(text, max(1, width - 4), DIM))]
