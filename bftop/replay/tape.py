"""Reads tracks in time order into a fold, and can be put back to where it once was."""

from __future__ import annotations

import copy
import heapq
import math
import pickle
import time
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from bftop.replay.kind import Fold, Plan, Split, Stamp, Track
from bftop.replay.moments import SteadyClock
from bftop.replay.source import Source

TAIL_LINES = 120

_FIRST_BLOCK = 16 << 10
_BLOCK = 128 << 10
_BULK_BLOCK = 512 << 10
_BATCH = 2000


def read_block(source: Source, split: Split, offset: int, size: int) -> tuple[list[bytes], int, int]:
    """Whole records from `offset` on, the bytes used up, and the records skipped. Nothing is used if none has come."""
    while True:
        data = source.read(offset, size)
        result = split(data, source.ended(offset + len(data)))
        if result[1] or len(data) < size:
            return result
        size *= 4


@dataclass
class _Cursor:
    """A place in one track: a block of records read ahead, in batches that share a time."""

    stamp: Stamp
    split: Split
    clock: SteadyClock
    batches: deque[tuple[float, float, list[bytes]]]
    """Play time, the clock's shift, and the records."""
    offset: int = 0

    def refill(self, source: Source, fold: Fold) -> bool:
        """False if nothing more has come."""
        records, used, skipped = read_block(source, self.split, self.offset, _BLOCK if self.offset else _FIRST_BLOCK)
        self.offset += used
        fold.skipped += skipped
        stamp, clock = self.stamp, self.clock
        batch: list[bytes] = []
        last = None
        for record in records:
            moment = stamp(record)
            if (moment is not None and moment != last) or not 0 < len(batch) < _BATCH:
                batch, last = [], moment
                self.batches.append((clock.now if moment is None else clock.advance(moment), clock.shift, batch))
            batch.append(record)
        return used > 0


class Tape:
    def __init__(self, plan: Plan) -> None:
        self.fold: Fold = plan.fold
        self.tracks: list[Track] = plan.tracks
        self.start: float | None = None
        self.time = -math.inf
        """Of the last records fed."""
        self.shift = 0.0
        self.tail: deque[bytes] = deque(maxlen=TAIL_LINES)
        self.finished = False
        self.observer: Callable[[list[bytes]], None] | None = None
        self._cursors = [
            _Cursor(copy.deepcopy(each.stamp), copy.deepcopy(each.split), SteadyClock(), deque())
            for each in self.tracks
        ]
        self._ready: list[tuple[float, int]] = []
        self._dry = list(range(len(self.tracks)))

    @property
    def bytes_read(self) -> int:
        return sum(cursor.offset for cursor in self._cursors)

    def progress(self) -> float | None:
        return share_done(
            [each.source.progress(cursor.offset) for each, cursor in zip(self.tracks, self._cursors, strict=True)]
        )

    def _refill(self, index: int) -> None:
        cursor, source = self._cursors[index], self.tracks[index].source
        if not cursor.batches and cursor.refill(source, self.fold) and not cursor.batches:
            # A block with no records still counts as a step, so that the caller's deadline is looked at.
            cursor.batches.append((-math.inf, cursor.clock.shift, []))
        if cursor.batches:
            heapq.heappush(self._ready, (cursor.batches[0][0], index))
        elif not source.ended(cursor.offset):
            self._dry.append(index)

    def next_time(self) -> float | None:
        """When the next records are due; None at the end, or at the edge of a growing log."""
        dry, self._dry = self._dry, []
        for index in dry:
            self._refill(index)
        if not self._ready and not self._dry and not self.finished:
            self.finished = True
            self.fold.finish()
        return self._ready[0][0] if self._ready else None

    def advance(self, until: float, deadline: float = math.inf) -> bool:
        """Feed everything due by `until`. False if the monotonic `deadline` came first."""
        self.next_time()
        ready = self._ready
        while ready and ready[0][0] <= until:
            _, index = heapq.heappop(ready)
            moment, shift, records = self._cursors[index].batches.popleft()
            if moment > self.time:
                self.time, self.shift = moment, shift
                self.start = moment if self.start is None else self.start
            self.fold.feed(index, records, 0.0 if self.start is None else self.time)
            self.tail.extend(records)
            if self.observer:
                self.observer(records)
            self._refill(index)
            if time.monotonic() > deadline and ready and ready[0][0] <= until:
                return False
        if not ready:
            self.next_time()
        return not (ready and ready[0][0] <= until)

    def checkpoint(self) -> bytes:
        state = {name: value for name, value in vars(self).items() if name not in ("tracks", "observer")}
        return zlib.compress(pickle.dumps(state, pickle.HIGHEST_PROTOCOL), 1)

    def restore(self, checkpoint: bytes) -> None:
        """Only from this process's own checkpoints: nothing that was read is ever unpickled."""
        vars(self).update(pickle.loads(zlib.decompress(checkpoint)))


def share_done(parts: list[tuple[int, int]]) -> float | None:
    total = sum(size for _, size in parts)
    return (
        min(1.0, sum(done for done, _ in parts) / total)
        if total and all(size or not done for done, size in parts)
        else None
    )


class BulkReader:
    """Feeds each track whole, in large blocks and without timing its lines: the fast way to totals."""

    def __init__(self, plan: Plan) -> None:
        self.fold: Fold = plan.fold
        self.finished = False
        self._tracks = plan.tracks
        self._offsets = [0] * len(plan.tracks)
        self._index = 0

    def progress(self) -> float | None:
        return share_done(
            [each.source.progress(offset) for each, offset in zip(self._tracks, self._offsets, strict=True)]
        )

    def advance(self, deadline: float) -> bool:
        """False if it has to wait for a pipe."""
        while self._index < len(self._tracks):
            track, offset = self._tracks[self._index], self._offsets[self._index]
            records, used, skipped = read_block(track.source, track.split, offset, _BULK_BLOCK)
            self._offsets[self._index] += used
            self.fold.skipped += skipped
            self.fold.feed(self._index, records, None)
            if track.source.ended(offset + used):
                self._index += 1
            elif not used:
                return False
            if time.monotonic() > deadline:
                return True
        if not self.finished:
            self.fold.finish()
            self.finished = True
        return True
