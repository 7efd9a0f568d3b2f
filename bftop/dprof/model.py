"""A series of profiles, one for each scheduler pass; often just one."""

from __future__ import annotations

import os
from collections.abc import Sequence

from bftop.dprof.profile import Profile
from bftop.replay.kind import Fold

_NAMED = 3


class Passes(Fold):
    def __init__(self, profiles: Sequence[Profile], *, is_series: bool) -> None:
        super().__init__()
        self.profiles = profiles
        self.reached = 0
        """The latest pass that has begun."""
        self._is_series = is_series

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        for earlier in self.profiles[self.reached : track] if self._is_series else ():
            earlier.ended = True
        self.reached = max(self.reached, track)
        self.skipped += self.profiles[track].feed(records)

    def finish(self) -> None:
        for profile in self.profiles:
            profile.ended = True

    @property
    def usable(self) -> list[Profile]:
        return [profile for profile in self.profiles[: self.reached + 1] if profile.has_entries]

    def notes(self) -> list[str]:
        usable = self.usable
        troubles = {
            "unfinished: open calls are closed at the last record, and the sum of the ticks stands in for the totals": [
                each for each in usable if each.is_unfinished
            ],
            "cut short: the totals are of the whole run, but calls are missing": [
                each for each in usable if each.is_cut
            ],
            "no usable records, so left out": [each for each in self.profiles if each.ended and not each.has_entries],
            "holds more than one profile, and only the first is read; give each its own file": [
                each for each in self.profiles if each.has_second
            ],
            "no $hz in the header; 100 is assumed": [each for each in usable if each.header.get("hz", 0) <= 0],
        }
        return [
            ", ".join(os.path.basename(each.name) for each in found[:_NAMED])
            + f" and {len(found) - _NAMED} more" * (len(found) > _NAMED)
            + f": {trouble}"
            for trouble, found in troubles.items()
            if found
        ]
