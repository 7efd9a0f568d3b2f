"""The whole screen as lines: header, banner, view, log pane and footer, and the keys that change it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bftop.errors import UsageError
from bftop.panels.text import (
    BOLD,
    DIM,
    INVERSE,
    PLAIN,
    WARN,
    Line,
    facts,
    fit,
    join_fitting,
    line_width,
    section,
    spread,
)
from bftop.panels.view import MOVES, Key, Layout, Pager, Scene, View

_KEY_LABELS = {"left": "←", "right": "→", "escape": "Esc", "up": "↑", "down": "↓", "pageup": "PgUp", "pagedown": "PgDn"}
_LONGEST_ENTRY = 200


@dataclass
class Prompt:
    """A line of text being typed in the footer."""

    label: str
    accept: Callable[[str], str | None]
    """Takes the text on Enter, and may answer with a complaint."""
    text: str = ""


class Feed:
    """Where the screen's state comes from: the live monitor or the player."""

    prompt: Prompt | None = None

    def begin(self, wake: Callable[[], None]) -> None:
        """Start. `wake` may be called from any thread when there is something new."""

    def work(self) -> float | None:
        """Do a short slice of work. Returns seconds until more is due, or None to wait for `wake`."""
        return None

    def draw(self, painter: Callable[[Scene[Any]], list[Line]]) -> list[Line]:
        """Call `painter` with the current scene, which holds still meanwhile."""
        raise NotImplementedError

    def header(self, scene: Scene[Any]) -> list[Line]:
        return []

    def log_tail(self, rows: int) -> list[str] | None:
        """The latest lines of the log's text, or None if it has none."""
        return None

    def keys(self) -> list[Key]:
        return []


class Dashboard:
    def __init__(self, feed: Feed, layout: Layout[Any], filter_text: str = "", sort: str | None = None) -> None:
        self.feed = feed
        self.layout = layout
        self.filter = filter_text
        self.finished = False
        self._views: list[View[Any]] = layout.all_views
        self._tab = 0
        self._help: Pager | None = None
        self._wide_log = False
        self._complaint = ""
        self._filtering: Prompt | None = None
        if sort:
            self._sort(sort.lower())

    def _sort(self, name: str) -> None:
        known = dict.fromkeys(each for view in self.layout.all_views for each in view.sort_names())
        if name not in known:
            raise UsageError(f"--sort {name}: no such column here; choose from {', '.join(known) or 'none'}")
        for view in self.layout.all_views:
            if name in view.sort_names():
                view.choose_sort(name)

    @property
    def view(self) -> View[Any]:
        return self._views[self._tab]

    @property
    def typing(self) -> bool:
        return bool(self._filtering or self.feed.prompt)

    def _general_keys(self) -> list[Key]:
        keys = [
            Key(tuple("123456789"[: len(self._views)]), "choose a view", self._switch),
            Key(("tab", "shift+tab"), "next or previous view", self._switch),
            Key(("/",), "filter: show only rows that hold every word typed", self._ask_filter),
            Key(("escape",), "go back, or clear the filter", self._back),
            Key(("?", "h"), "this help", self._toggle_help),
            Key(("q", "ctrl+c"), "quit", self._quit),
        ]
        if self.feed.log_tail(0) is not None:
            keys.insert(2, Key(("l",), "show more or less of the log's text", self._toggle_log))
        return keys

    def press(self, key: str) -> None:
        """`key` is a printable character, or a name such as `space`, `enter` or `pageup`."""
        self._complaint = ""
        prompt = self._filtering or self.feed.prompt
        if prompt and key != "ctrl+c":
            self._type(prompt, key)
        elif self._help and key in MOVES:
            self._help.move(key)
        elif self._help and key not in ("q", "ctrl+c"):
            self._help = None
        else:
            for binding in (*self.view.keys(), *self.feed.keys(), *self._general_keys()):
                if key in binding.names:
                    binding.action(key)
                    return

    def _type(self, prompt: Prompt, key: str) -> None:
        if key == "backspace":
            prompt.text = prompt.text[:-1]
        elif key in ("ctrl+u", "escape"):
            prompt.text = ""
        elif (len(key) == 1 or key == "space") and len(prompt.text) < _LONGEST_ENTRY:
            prompt.text += " " if key == "space" else key
        if prompt is self._filtering:
            self.filter = prompt.text
        if key in ("enter", "escape"):
            self._filtering = self.feed.prompt = None
            if prompt.text:
                self._complaint = prompt.accept(prompt.text) or ""

    def _switch(self, key: str) -> None:
        step = -1 if key == "shift+tab" else 1
        self._tab = int(key) - 1 if key.isdigit() else (self._tab + step) % len(self._views)

    def _ask_filter(self, _: str) -> None:
        self._filtering = Prompt("filter", lambda _: None, self.filter)

    def _back(self, _: str) -> None:
        if self.view.back():
            return
        if self.filter:
            self.filter = ""
        else:
            self.layout.back()

    def _toggle_help(self, _: str) -> None:
        self._help = Pager()

    def _toggle_log(self, _: str) -> None:
        self._wide_log = not self._wide_log

    def _quit(self, _: str) -> None:
        self.finished = True

    def frame(self, width: int, height: int, *, printed: bool = False) -> list[Line]:
        """Exactly `height` lines of exactly `width` cells. A printed frame has no cursor or footer."""
        lines = self.feed.draw(lambda scene: self._compose(self._staged(scene, width, height, printed)))
        return [fit(line, width) for line in lines[:height]]

    def page(self, width: int) -> list[Line]:
        """The frame as plain output: as long as its lists, without cursor, log pane or footer."""

        def paint(scene: Scene[Any]) -> list[Line]:
            scene = replace(self._staged(scene, width, 40, True), whole=True)
            return (
                self._top(scene) + self.view.render(self.layout.focus(scene, self.view)) + self.layout.appendix(scene)
            )

        return [fit(line, width) for line in self.feed.draw(paint)]

    def _staged(self, scene: Scene[Any], width: int, height: int, printed: bool) -> Scene[Any]:
        views = self.layout.views(scene.state)
        if views != self._views:
            self._views, self._tab = views, 0
        return replace(scene, width=max(1, width), height=max(1, height), filter=self.filter, printed=printed)

    def _top(self, scene: Scene[Any]) -> list[Line]:
        return self.feed.header(scene) + self.layout.banner(scene)

    def _compose(self, scene: Scene[Any]) -> list[Line]:
        width, height = scene.width, scene.height
        bottom = [] if scene.printed or height < 3 else [self._footer(width)]
        if self._help:
            top: list[Line] = []
            body = self._help.show(self._help_lines(width), height - len(bottom))
        else:
            top = self._top(scene)[: max(1, height // 2)]
            bottom = self._log_pane(width, height) + bottom
            room = height - len(top) - len(bottom)
            body = self.view.render(self.layout.focus(scene.sized(width, room), self.view))[: max(0, room)]
        return top + body + [[]] * (height - len(top) - len(body) - len(bottom)) + bottom

    def _log_pane(self, width: int, height: int) -> list[Line]:
        rows = height // 3 if self._wide_log else 0 if height < 12 else 1 if height < 36 else 4
        tail = self.feed.log_tail(rows) if rows else None
        if tail is None:
            return []
        lines: list[Line] = [[]] * (rows - len(tail)) + [[(text, DIM)] for text in tail]
        return lines if rows == 1 else [[("── log " + "─" * width, DIM)], *lines]

    def _footer(self, width: int) -> Line:
        prompt = self._filtering or self.feed.prompt
        if prompt:
            return [(f"{prompt.label}: ", BOLD), (prompt.text, PLAIN), (" ", INVERSE)]
        if self._complaint:
            return [(self._complaint, WARN)]
        if self._help:
            return [("↑ ↓ scroll; any other key closes the help", DIM)]
        tabs: Line = []
        for index, view in enumerate(self._views):
            tabs += [(f"{index + 1} {view.title}", INVERSE if index == self._tab else PLAIN), ("  ", PLAIN)]
        if self.filter:
            tabs.insert(0, (f"/{self.filter}  ", WARN))
        always: Line = [("  ? help  q quit", DIM)]
        hints = [key.hint for key in (*self.view.keys(), *self.feed.keys()) if key.hint] + ["/ filter"]
        room = width - line_width(tabs) - line_width(always) - 1
        extra = join_fitting([[(hint, DIM)] for hint in hints], room) if room >= len(hints[0]) else []
        return spread(tabs, extra + always, width)

    def _help_lines(self, width: int) -> list[Line]:
        def table(keys: list[Key]) -> list[Line]:
            return facts(((" ".join(map(_key_label, key.names)), key.help) for key in keys), width)

        return [
            [("bftop help", BOLD), ("    ? unknown    - does not apply    ~ estimate", DIM)],
            *section(f"Keys in {self.view.title}", table(self.view.keys())),
            *section("Keys everywhere", table(self.feed.keys() + self._general_keys())),
            *section(f"Reading {self.view.title}", facts(self.view.legend(), width)),
        ]


def _key_label(name: str) -> str:
    return _KEY_LABELS.get(name, name if len(name) == 1 else name.title())
