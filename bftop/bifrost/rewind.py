"""The last ten minutes, compressed, so that the live screen can step back."""

from __future__ import annotations

import pickle
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from bftop.bifrost.model import Fleet
from bftop.bifrost.sample import Point, Update, changed_paths

SPAN_S = 600.0
MAX_BYTES = 32 << 20

_STRETCH_S = 60.0
_STRETCH_SAMPLES = 120


def _freeze(value: object) -> bytes:
    return zlib.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1)


def _thaw(frozen: bytes) -> Any:
    return pickle.loads(zlib.decompress(frozen))


def _files(fleet: Fleet, host: str) -> dict[int, dict[str, Point]]:
    state = fleet.hosts.get(host)
    return {pid: pipeline.sample.files for pid, pipeline in state.pipelines.items()} if state else {}


@dataclass
class _Stretch:
    """A copy of the fleet, and the updates that followed, each holding only the files that changed."""

    start: float
    fleet: bytes
    size: int
    times: list[float] = field(default_factory=list)
    updates: list[bytes] = field(default_factory=list)


class Rewind:
    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._stretches: deque[_Stretch] = deque()

    @property
    def size(self) -> int:
        return sum(stretch.size for stretch in self._stretches)

    @property
    def times(self) -> list[float]:
        return [time for stretch in self._stretches for time in stretch.times]

    def add(self, fleet: Fleet, update: Update) -> None:
        """Call before `fleet` takes the update."""
        stretches = self._stretches
        if stretches and update.time < stretches[-1].times[-1]:
            stretches.clear()  # The clock was set back.
        if (
            not stretches
            or update.time - stretches[-1].start >= _STRETCH_S
            or len(stretches[-1].times) >= _STRETCH_SAMPLES * max(1, len(fleet.hosts))
            or stretches[-1].size - len(stretches[-1].fleet) > self._max_bytes // 4
        ):
            frozen = _freeze(fleet)
            stretches.append(_Stretch(update.time, frozen, len(frozen)))
        removed = {}
        if update.sample:
            known, pipelines = _files(fleet, update.host), []
            for pipeline in update.sample.pipelines:
                old = known.get(pipeline.pid, {})
                changed = {path: pipeline.files[path] for path in changed_paths(old, pipeline.files)}
                if len(old) != len(pipeline.files) or not changed.keys() <= old.keys():
                    removed[pipeline.pid] = old.keys() - pipeline.files.keys()
                pipelines.append(pipeline._replace(files=changed))
            update = update._replace(sample=update.sample._replace(pipelines=tuple(pipelines)))
        frozen = _freeze((update, removed))
        stretches[-1].times.append(update.time)
        stretches[-1].updates.append(frozen)
        stretches[-1].size += len(frozen) + 80
        while len(stretches) > 1 and (update.time - stretches[1].start > SPAN_S or self.size > self._max_bytes):
            stretches.popleft()

    def copy_until(self, time: float) -> tuple[bytes, list[bytes]]:
        """What `restore` needs for the fleet as it was at `time`, or at the oldest moment kept."""
        stretch = next((each for each in reversed(self._stretches) if each.start <= time), self._stretches[0])
        count = max(1, sum(each <= time for each in stretch.times))
        return stretch.fleet, stretch.updates[:count]


def restore(frozen_fleet: bytes, frozen_updates: list[bytes]) -> Fleet:
    fleet: Fleet = _thaw(frozen_fleet)
    for frozen in frozen_updates:
        update, removed = _thaw(frozen)
        if update.sample:
            known, pipelines = _files(fleet, update.host), []
            for pipeline in update.sample.pipelines:
                files = known.get(pipeline.pid, {}) | pipeline.files
                for path in removed.get(pipeline.pid, ()):
                    del files[path]
                pipelines.append(pipeline._replace(files=files))
            update = update._replace(sample=update.sample._replace(pipelines=tuple(pipelines)))
        fleet.update(update)
    return fleet
