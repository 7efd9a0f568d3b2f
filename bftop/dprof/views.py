"""dprofpp's table as it fills in, the call stack, and each sub's growth over passes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import groupby

from bftop.dprof.model import Passes
from bftop.dprof.profile import Profile, Times
from bftop.panels import charts, units
from bftop.panels.table import Column, TableView
from bftop.panels.text import ACCENT, BOLD, DIM, PLAIN, Line, aligned, clip, facts, section, side_by_side
from bftop.panels.view import Key, Layout, Scene

_STACK_WIDTH = 34
_SORT_KEYS = {"e": "exclsec", "i": "cumuls", "c": "calls"}


def _current(passes: Passes) -> Profile:
    """A pass that ended with nothing usable is left out."""
    latest = passes.profiles[passes.reached]
    return (passes.usable or [latest])[-1] if latest.ended else latest


def seconds_text(value: float, digits: int = 3) -> str:
    """Compensation can leave a cheap sub a hair below zero."""
    return f"{round(value, digits) + 0.0:.{digits}f}"


def _stack(profile: Profile, most: int) -> list[str]:
    """Innermost first, with recursion folded."""
    runs = (
        (name, sum(1 for _ in frames))
        for name, frames in groupby(sub.name for sub in reversed(profile.stack[1:][-5000:]))
    )
    return [name + f" ×{count}" * (count > 1) for _, (name, count) in zip(range(most), runs, strict=False)]


class SubsView(TableView[Passes, Times]):
    title = "Subs"

    def __init__(self) -> None:
        super().__init__()
        self.sorted_by = "exclsec"
        self.wall = False
        self._total = 0.0
        self._passes: list[Profile] = []

    def keys(self) -> list[Key]:
        return [
            Key(("w",), "CPU time or wall time", self._toggle_clock, "w clock"),
            Key(
                tuple(_SORT_KEYS),
                "sort by exclusive time, inclusive time or calls",
                lambda key: self.sort_by(_SORT_KEYS[key]),
                "e i c sort",
            ),
            *super().keys(),
        ]

    def sort_names(self) -> list[str]:
        return [*super().sort_names(), "exclusive", "inclusive"]

    def choose_sort(self, name: str) -> None:
        super().choose_sort({"exclusive": "exclsec", "inclusive": "cumuls"}.get(name, name))

    def _toggle_clock(self, _: str) -> None:
        self.wall = not self.wall

    def rows(self, scene: Scene[Passes]) -> Sequence[Times]:
        profile = _current(scene.state)
        self._total, self._passes = profile.totals(wall=self.wall)[1], scene.state.usable
        return self.ordered(
            [row for row in profile.table(wall=self.wall) if not scene.filter or scene.matches(row.name)]
        )

    def identity(self, row: Times) -> Hashable:
        return row.name

    def empty(self, scene: Scene[Passes]) -> str:
        return "No sub has been called yet."

    def _shown_time(self, row: Times) -> float:
        return row.inclusive if self.sorted_by == "cumuls" else row.exclusive

    def _over_passes(self, name: str) -> list[float | None]:
        """A pass that never called it is a gap."""
        found = [(profile, profile.subs.get(name)) for profile in self._passes]
        return [
            max(0.0, self._shown_time(profile.times_of(sub, wall=self.wall))) if sub else None for profile, sub in found
        ]

    def _growth(self, row: Times, width: int) -> tuple[str, str]:
        values = self._over_passes(row.name)
        values = charts.resample(values, width) if len(values) > width else values
        return charts.sparkline(values, max(0.02, charts.highest(values)), 0.0005), ACCENT

    def columns(self, scene: Scene[Passes] | None, rows: Sequence[Times]) -> Sequence[Column[Times]]:
        def share(row: Times, _: int) -> str:
            return seconds_text(100 * round(self._shown_time(row), 3) / self._total, 1) if self._total else units.ABSENT

        columns: list[Column[Times]] = [
            Column(
                "%Time",
                5,
                share,
                "share of the total: exclusive, or inclusive when sorted by CumulS",
                right=True,
                keep=5,
            ),
            Column(
                "ExclSec",
                8,
                lambda row, _: seconds_text(row.exclusive),
                "seconds in the sub itself, less the profiler's cost; it can be negative",
                right=True,
                sort=lambda row: row.exclusive,
                descending=True,
            ),
            Column(
                "CumulS",
                7,
                lambda row, _: seconds_text(row.inclusive),
                "seconds in it and all that it called",
                right=True,
                keep=7,
                sort=lambda row: row.inclusive,
                descending=True,
            ),
            Column(
                "#Calls",
                9,
                lambda row, _: str(row.calls),
                right=True,
                keep=6,
                sort=lambda row: row.calls,
                descending=True,
            ),
            Column(
                "sec/call",
                8,
                lambda row, _: seconds_text(row.exclusive / row.calls, 4),
                "ExclSec for each call",
                right=True,
                keep=2,
            ),
            Column(
                "Csec/c",
                7,
                lambda row, _: seconds_text(row.inclusive / row.calls, 4),
                "CumulS for each call",
                right=True,
                keep=1,
            ),
            Column(
                "Passes",
                8,
                self._growth,
                "its time in each pass so far, oldest first",
                keep=8,
                grow=min(60, len(self._passes)),
            ),
            Column(
                "Name", 24, lambda row, width: clip(row.name, width, keep_end=True), grow=200, sort=lambda row: row.name
            ),
        ]
        return [column for column in columns if column.title != "Passes" or not scene or len(scene.state.profiles) > 1]

    def render(self, scene: Scene[Passes]) -> list[Line]:
        profile = _current(scene.state)
        if self.open or (scene.whole and len(profile.stack) == 1):
            return super().render(scene)
        if scene.width < 110:
            stack: Line = [("stack ", BOLD), (" ← ".join(_stack(profile, 20)) or "empty", DIM)]
            return [stack, *super().render(scene.sized(scene.width, scene.height - 1))]
        width = scene.width - _STACK_WIDTH
        frames: list[Line] = [
            [("  " + clip(name, _STACK_WIDTH - 2, keep_end=True), PLAIN)] for name in _stack(profile, scene.height - 1)
        ]
        return side_by_side(
            super().render(scene.sized(width, scene.height)),
            width,
            [[("  CALL STACK", BOLD)], *(frames or [[("  empty", DIM)]])],
        )

    def details(self, row: Times, scene: Scene[Passes]) -> list[Line]:
        profile = _current(scene.state)
        callers = {
            sub.name: sub.callees[row.name]
            for sub in (profile.stack[0], *profile.subs.values())
            if row.name in sub.callees
        }

        def listing(calls: dict[str, int]) -> list[Line]:
            return aligned(
                [(f"{count:,}", name) for name, count in sorted(calls.items(), key=lambda item: -item[1])],
                ">",
                header=False,
            )

        pairs = [
            ("calls", f"{row.calls:,}"),
            ("exclusive", f"{seconds_text(row.exclusive)} s"),
            ("inclusive", f"{seconds_text(row.inclusive)} s"),
        ]
        values = self._over_passes(row.name)
        columns = charts.resample(values, max(1, min(4 * len(values), scene.width - 12)))
        return [
            [(row.name, BOLD)],
            *facts(pairs, scene.width),
            *section("Callers, with their calls to it", listing(callers)),
            *section("Callees, with its calls to them", listing(profile.subs[row.name].callees)),
            *section("In each pass", charts.tall_chart(columns, 6, units.duration, 12) if len(values) > 1 else []),
        ]


class ProfileLayout(Layout[Passes]):
    def __init__(self) -> None:
        self._subs = SubsView()
        super().__init__(self._subs)

    def banner(self, scene: Scene[Passes]) -> list[Line]:
        passes, wall = scene.state, self._subs.wall
        profile = _current(passes)
        elapsed, total = profile.totals(wall=wall)
        estimate = "~" * (profile.ended and profile.is_unfinished)
        line: Line = [(f"pass {passes.profiles.index(profile) + 1} of {len(passes.profiles)}  ", BOLD)] * (
            len(passes.profiles) > 1
        )
        line += [("elapsed ", DIM), (f"{estimate}{seconds_text(elapsed)} s  ", PLAIN)]
        line += [("wall " if wall else "user+system ", DIM), (f"{estimate}{seconds_text(total)} s", BOLD)]
        return [[*line, ("  so far" * (not profile.ended), DIM)]]
