"""A whole trace, held in columns. Lines are not in time order, so it is read before it is played."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property

from bftop.errors import Failure
from bftop.panels import units
from bftop.panels.text import decode
from bftop.panels.units import Zone
from bftop.replay.kind import Loaded
from bftop.swf.timeline import Timeline, peak

MOST_JOBS = 20_000_000
UNKNOWN = -1.0

_SETTING = re.compile(
    rb"\s*;+\s*(MaxProcs|MaxNodes|Nb Defaults Resource|UnixStartTime|Preemption|OWF Format)\s*:\s*(\S*)", re.IGNORECASE
)
_CAPACITIES = ("MaxProcs", "Nb Defaults Resource", "MaxNodes")
_PIECES = (2, 3, 4)
_LARGEST = 1e15
_EPOCH_LIKE = 3e8


def is_owf(line: bytes) -> bool:
    return line.lstrip().startswith(b";") and (b"OAR trace workload file" in line or b"OWF Format" in line)


class Trace(Loaded):
    def __init__(self, name: str, *, owf: bool) -> None:
        super().__init__()
        self.is_loaded = False
        self._name = name
        self._owf = owf
        self._header: dict[str, str] = {}
        self._pieces = 0
        self.numbers, self.submits, self.waits, self.runs = array("d"), array("d"), array("d"), array("d")
        self.procs, self.users, self.queues = array("d"), array("d"), array("d")

    def __len__(self) -> int:
        return len(self.numbers)

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        for line in records:
            words = line.split(None, 18)
            if words and words[0].startswith(b";"):
                self._owf |= is_owf(line)
                if setting := _SETTING.match(line):
                    self._header.setdefault(setting[1].decode().lower(), decode(setting[2]))
            elif words:
                try:
                    self._add(words, line)
                except ValueError:
                    self.skipped += 1
        if len(self) > MOST_JOBS:
            raise Failure(f"{self._name}: more than {MOST_JOBS:,} jobs; split the trace")

    def _add(self, words: list[bytes], line: bytes) -> None:
        if self._owf:
            number, submit, start, stop, _, procs, _, _, user, _, queue, *_ = figures = list(map(float, words[:16]))
            wait, run, status = start - submit, stop - start if start >= 0 else UNKNOWN, 0.0
        else:
            number, submit, wait, run, procs, _, _, _, _, _, status, user, _, _, queue, *_ = figures = list(
                map(float, words[:18])
            )
        # The sum shows NaN and infinity wherever they are.
        total = sum(figures)
        if (
            len(figures) < (16 if self._owf else 18)
            or total - total
            or max(abs(submit), abs(wait), abs(run), abs(procs)) > _LARGEST
        ):
            raise ValueError(line)
        if status in _PIECES and self._header.get("preemption", "").lower() == "double":
            self._pieces += 1
            return
        self.numbers.append(number)
        self.submits.append(submit if submit >= 0 else UNKNOWN)
        self.waits.append(wait if wait >= 0 else UNKNOWN)
        self.runs.append(run if run >= 0 else UNKNOWN)
        self.procs.append(procs)
        self.users.append(user)
        self.queues.append(queue)

    def _whole_setting(self, name: str) -> int:
        digits = re.match(r"[0-9]{1,12}", self._header.get(name.lower(), ""))
        return int(digits[0]) if digits else 0

    def start_of(self, job: int) -> float:
        return self.submits[job] + max(0.0, self.waits[job])

    def placed(self) -> Iterator[int]:
        """The jobs that held processors."""
        figures = zip(self.submits, self.runs, self.procs, strict=True)
        return (job for job, (submit, run, procs) in enumerate(figures) if submit >= 0 and run >= 0 and procs > 0)

    @cached_property
    def peak_procs(self) -> float:
        jobs = sorted(self.placed(), key=self.start_of)
        return peak(((start := self.start_of(job)), start + self.runs[job], self.procs[job]) for job in jobs)

    @cached_property
    def capacity(self) -> tuple[float, str | None]:
        """Processors, and the header line that says so; without one the peak is a guess at it."""
        stated = ((float(size), name) for name in _CAPACITIES if (size := self._whole_setting(name)))
        return next(stated, None) or (self.peak_procs, None)

    @cached_property
    def first_submit(self) -> float | None:
        return min((submit for submit in self.submits if submit >= 0), default=None)

    @property
    def epoch(self) -> float:
        """What to add to the trace's times to get dates."""
        return 0 if (self.first_submit or 0.0) > _EPOCH_LIKE else self._whole_setting("UnixStartTime")

    def clock_style(self) -> Zone:
        return "utc" if self.epoch or (self.first_submit or 0.0) > _EPOCH_LIKE else "elapsed"

    @cached_property
    def timeline(self) -> Timeline:
        epoch, submits, waits = self.epoch, self.submits, self.waits
        running = (
            ((start := self.start_of(job) + epoch), start + self.runs[job], self.procs[job], job)
            for job in self.placed()
        )
        timed = [job for job in range(len(self)) if submits[job] >= 0 and waits[job] >= 0]
        queued = ((submits[job] + epoch, self.start_of(job) + epoch, 1.0, job) for job in timed)
        return Timeline(running, queued, None if self.first_submit is None else self.first_submit + epoch)

    def moments(self) -> Sequence[float]:
        return self.timeline.moments

    def notes(self) -> list[str]:
        notes = [f"{units.plural(self._pieces, 'piece')} of preempted jobs are counted in their summary lines"] * bool(
            self._pieces
        )
        if self.is_loaded and self.capacity[1] is None:
            notes.append("the trace does not give the cluster's size; the peak in use is a guess at it")
        return notes

    def finish(self) -> None:
        self.is_loaded = True
