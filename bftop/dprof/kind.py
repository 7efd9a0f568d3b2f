"""DProf profiles as a kind for the player."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from bftop.dprof.model import Passes
from bftop.dprof.profile import MAGIC, Profile, WallClock, settings_in
from bftop.dprof.views import ProfileLayout, seconds_text
from bftop.errors import Failure
from bftop.panels import units
from bftop.panels.text import BOLD, PLAIN, Line, aligned
from bftop.replay.kind import Kind, Plan, Settings, Summary, Track
from bftop.replay.lines import head_lines
from bftop.replay.source import Source

_SUBS_LISTED = 15
_TITLES = ("name", "calls", "exclusive_s", "inclusive_s")


def _epoch(source: Source, stem: str) -> int | None:
    match = re.fullmatch(rf"{stem}_([0-9]{{1,11}})(?:\.(?:gz|bz2|xz))?", os.path.basename(source.path).lower())
    return int(match[1]) if match else None


def _pass_data(profile: Profile) -> dict[str, Any]:
    elapsed, total = profile.totals()
    subs = [
        dict(zip(_TITLES, (row.name, row.calls, round(row.exclusive, 9), round(row.inclusive, 9)), strict=True))
        for row in profile.table()
    ]
    head = {"file": profile.name, "start": profile.epoch, "unfinished": profile.is_unfinished}
    return head | {"elapsed_s": round(elapsed, 9), "total_s": round(total, 9), "subs": subs}


def _pass_lines(profile: Profile) -> Iterator[Line]:
    (elapsed, total), table = profile.totals(), profile.table()
    when = f"  {units.clock(profile.epoch, 'local', units.DATED)}" if profile.epoch else ""
    about = "~" * profile.is_unfinished
    yield [
        (os.path.basename(profile.name) + when, BOLD),
        (f"  elapsed {about}{seconds_text(elapsed)} s, user+system {about}{seconds_text(total)} s", PLAIN),
    ]
    rows = [
        (
            seconds_text(100 * round(row.exclusive, 3) / total, 1) if total else units.ABSENT,
            *(seconds_text(row.exclusive), seconds_text(row.inclusive), str(row.calls)),
            *(seconds_text(row.exclusive / row.calls, 4), seconds_text(row.inclusive / row.calls, 4), row.name),
        )
        for row in table[:_SUBS_LISTED]
    ]
    yield from aligned([("%Time", "ExclSec", "CumulS", "#Calls", "sec/call", "Csec/c", "Name"), *rows], ">" * 6)
    if len(table) > _SUBS_LISTED:
        yield [(f"and {len(table) - _SUBS_LISTED:,} more; --json and --csv have them all", PLAIN)]


class Dprof(Kind[Passes]):
    def recognises(self, source: Source) -> bool:
        is_empty_pass = not source.head and not source.follow and _epoch(source, "tmon") is not None
        has_magic = MAGIC in source.head[:4096] and MAGIC in head_lines(source.head[:4096])
        return has_magic or is_empty_pass or _epoch(source, "tmondate") is not None

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        # A date file repeats the start that is in its profile's name.
        found = sorted(
            (each for each in sources if _epoch(each, "tmondate") is None), key=lambda each: _epoch(each, "tmon") or 0
        )
        if not found:
            raise Failure(f"{sources[0].name}: holds only a pass's dates; give its tmon_ file, or the folder")
        epochs = [_epoch(source, "tmon") for source in found]
        tracks = [
            Track(source, WallClock(epoch or 0.0, max(0, settings_in(source.head[:4096]).get("hz", 0)) or 100))
            for source, epoch in zip(found, epochs, strict=True)
        ]
        passes = Passes(
            [Profile(source.name, epoch) for source, epoch in zip(found, epochs, strict=True)], is_series=all(epochs)
        )
        return Plan(
            passes, tracks, "local" if all(epochs) else "elapsed", independent=True, one_stream=len(tracks) == 1
        )

    def layout(self, settings: Settings) -> ProfileLayout:
        return ProfileLayout()

    def check(self, state: Passes, name: str) -> None:
        if not state.usable:
            only = (
                "only goto records"
                if any(sub.calls for each in state.profiles for sub in each.subs.values())
                else "no calls"
            )
            raise Failure(
                f"{name}: the profile has no usable records ({only}); profile the program again with perl -d:DProf"
            )

    def summary(self, state: Passes, settings: Settings) -> Summary:
        passes = state.usable
        lines = (line for index, profile in enumerate(passes) for line in [*[[]] * bool(index), *_pass_lines(profile)])
        table = [
            ("file", "start", *_TITLES),
            *((each.name, each.epoch, *row) for each in passes for row in each.table()),
        ]
        return Summary("dprof", lambda: {"passes": list(map(_pass_data, passes))}, lines, table)


KIND = Dprof()
