"""A log that can show any moment: streamed with an index, or loaded whole."""

from __future__ import annotations

import copy
import math
import os
from bisect import bisect_right
from collections.abc import Callable, Sequence

from bftop.errors import Failure
from bftop.panels.units import Zone
from bftop.replay.index import Index
from bftop.replay.kind import Fold, Loaded, Plan
from bftop.replay.tape import BulkReader, Tape


class Reel:
    state: Fold
    zone: Zone
    start: float | None = None
    end: float | None = None
    """The latest time known so far."""
    scanned = False
    """Everything there is has been read, though more may come."""
    complete = False
    """No more will come."""
    shift = 0.0
    problem = ""
    marks: Sequence[float] = ()

    def scan(self, deadline: float) -> None:
        """Read ahead until the monotonic `deadline`."""
        raise NotImplementedError

    def progress(self) -> float | None:
        raise NotImplementedError

    def move(self, target: float, deadline: float) -> bool:
        """Bring the state to `target`. False if the deadline came first."""
        raise NotImplementedError

    def event_times(self) -> tuple[float, float | None]:
        """The last event that the state holds, and the next one."""
        raise NotImplementedError

    def tail(self) -> Sequence[bytes] | None:
        return None

    def close(self) -> None:
        pass


class StreamReel(Reel):
    def __init__(self, plan: Plan, check: Callable[[Fold], None]) -> None:
        self.zone = plan.zone
        self._check = check
        self._index = Index(Tape(plan._replace(fold=copy.deepcopy(plan.fold))))
        self._tape = Tape(plan)
        self.state, self.marks = self._tape.fold, self._index.marks

    def close(self) -> None:
        self._index.close()

    def scan(self, deadline: float) -> None:
        if self.complete:
            return
        self._index.work(deadline)
        ahead = self._index.tape
        self.scanned, self.complete = self._index.caught_up, ahead.finished
        if self.complete:
            self._check(ahead.fold)
        if ahead.start is not None:
            self.start, self.end = ahead.start, ahead.time
        elif self.complete:
            self.start = self.end = 0.0

    def progress(self) -> float | None:
        return self._index.tape.progress()

    def move(self, target: float, deadline: float) -> bool:
        self._index.rewind(self._tape, target)
        arrived = self._tape.advance(target, deadline)
        self.state, self.shift = self._tape.fold, self._tape.shift
        return arrived

    def event_times(self) -> tuple[float, float | None]:
        return self._tape.time, self._tape.next_time()

    def tail(self) -> Sequence[bytes]:
        return self._tape.tail


class LoadedReel(Reel):
    def __init__(self, plan: Plan, check: Callable[[Fold], None], replan: Callable[[], Plan] | None) -> None:
        """With `replan`, the files are read again whenever they change."""
        self.zone = plan.zone
        self.state = copy.deepcopy(plan.fold)
        self._check = check
        self._replan = replan
        self._paths = [track.source.path for track in plan.tracks]
        self._stamps = self._file_stamps()
        self._reader: BulkReader | None = BulkReader(replan() if replan else plan)
        self._moments: Sequence[float] = ()
        self._position = -math.inf

    def _file_stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for path in self._paths:
            try:
                info = os.stat(path)
                stamps.append((info.st_mtime_ns, info.st_size))
            except OSError:
                stamps.append(None)
        return stamps

    def scan(self, deadline: float) -> None:
        try:
            if self._reader is None and self._replan and (stamps := self._file_stamps()) != self._stamps:
                self._stamps, self._reader = stamps, BulkReader(self._replan())
            if self._reader:
                self._load(self._reader, deadline)
        except Failure as failure:
            if not self._replan:
                raise
            # A file caught half-written will be whole soon.
            self.problem = (
                "showing the last good reading" if self._moments else "waiting"
            ) + f": {str(failure).partition('; ')[0]}"
            self._reader, self.scanned = None, True

    def _load(self, reader: BulkReader, deadline: float) -> None:
        self.scanned = not reader.advance(deadline)
        if not reader.finished:
            return
        assert isinstance(reader.fold, Loaded)
        self._check(reader.fold)
        self.state, self.zone, self._moments = reader.fold, reader.fold.clock_style(), reader.fold.moments()
        self.start, self.end = (self._moments[0], self._moments[-1]) if self._moments else (0.0, 0.0)
        self._reader, self.problem, self.scanned, self.complete = None, "", True, self._replan is None

    def progress(self) -> float | None:
        return self._reader.progress() if self._reader else 1.0

    def move(self, target: float, deadline: float) -> bool:
        self._position = target
        return True

    def event_times(self) -> tuple[float, float | None]:
        place = bisect_right(self._moments, self._position)
        return self._moments[place - 1] if place else -math.inf, self._moments[place] if place < len(
            self._moments
        ) else None
