"""Takes raw samples of this host."""

from __future__ import annotations

import os
import time
from collections.abc import Collection

from bftop.bifrost.collect import placement, ringmemory
from bftop.bifrost.collect.host import HostReader
from bftop.bifrost.collect.process import ProcessReader
from bftop.bifrost.collect.tree import ProclogTree
from bftop.bifrost.sample import (
    Geometry,
    Limits,
    PipelineSample,
    Point,
    Process,
    Sample,
    changed_paths,
    is_ring_file,
    parse_point,
)
from bftop.errors import reason

MAX_PIPELINES = 1024
EXIT_SHOWN_S = 30.0
"""How long a pipeline that left no folder stays on show."""

_SEARCH_SLICE_S = 0.1
_UPDATE_WAIT_S = 0.25
_FIRST_NAP_S = 0.001
_IDENTITY_EVERY_S = 10.0
_UNSEEN_PATIENCE_S = 10.0
_UNSEEN = "its process cannot be seen from here; run bftop in the same container"


class _Watched:
    """One PID's folder, process and rings."""

    def __init__(self, root: str, pid: int) -> None:
        self.pid = pid
        self.tree = ProclogTree(os.path.join(root, str(pid)))
        self.process = ProcessReader(pid)
        self.memory = ringmemory.RingMemory(pid)
        self.rings: dict[str, Geometry] = {}
        self.had_files = False
        self.gone_since: float | None = None
        self._files: dict[str, Point] = {}
        self._identity_due = self._unseen_until = 0.0
        self._orphan_stamp = 0

    def close(self) -> None:
        self.tree.close()
        self.memory.close()

    def sample(self, now: float, elapsed: float, measure: bool) -> PipelineSample:
        files = self.tree.poll(elapsed)
        self.had_files |= bool(files)
        if now >= self._identity_due:
            self._identity_due = now + _IDENTITY_EVERY_S
            if self.process.was_replaced():
                self.process = ProcessReader(self.pid)
        known = self.process.adopted
        process = self.process.read(0.0 if known else self.tree.changed_at)
        if self.process.adopted and not known:
            self._orphan_stamp = 0
            self.memory.close()
            self.memory = ringmemory.RingMemory(self.pid)
        if process.state == "exited":
            self.memory.close()
            self.rings, self._files = {}, {}
            if self._has_unseen_writer(files, now):
                return PipelineSample(self.pid, Process("running"), files, {}, _UNSEEN, self.tree.problem)
            return PipelineSample(self.pid, process, files, {}, "", self.tree.problem)
        if not measure:
            return PipelineSample(self.pid, process, files, {}, ringmemory.DISABLED, self.tree.problem)
        self._note_rings(files)
        positions = self.memory.positions(self.rings)
        return PipelineSample(self.pid, process, files, positions, self.memory.note, self.tree.problem)

    def _has_unseen_writer(self, files: dict[str, Point], now: float) -> bool:
        """Files that go on changing with no such process here are written from a container, or another machine."""
        newest = max((stamp for stamp, _ in files.values()), default=0)
        if self._orphan_stamp and newest > self._orphan_stamp:
            self._unseen_until = now + max(_UNSEEN_PATIENCE_S, 3 * min(60.0, (newest - self._orphan_stamp) / 1000))
        self._orphan_stamp = newest
        return bool(files) and now < self._unseen_until

    def _note_rings(self, files: dict[str, Point]) -> None:
        if len(files) != len(self._files) or any(
            path.startswith("rings") for path in changed_paths(self._files, files)
        ):
            shapes = {
                path: Geometry.parse(parse_point(point[1])) for path, point in files.items() if is_ring_file(path)
            }
            self.rings = {path: shape for path, shape in shapes.items() if shape and shape.capacity}
        self._files = files


class Collector:
    def __init__(
        self,
        root: str,
        *,
        pids: Collection[int] = (),
        ring_memory: bool = True,
        interval: float = 1.0,
        limits: Limits | None = None,
    ) -> None:
        self._root = root
        self._pids = pids
        self._ring_memory = ring_memory
        self._limits = limits or Limits()
        self._update_wait = min(_UPDATE_WAIT_S, interval / 4)
        self._host = HostReader(root, interval)
        self._watched: dict[int, _Watched] = {}
        self._session = round(time.time(), 3)
        self._sampled_at = time.monotonic()

    def close(self) -> None:
        self._host.close()
        for watched in self._watched.values():
            watched.close()

    def sample(self) -> Sample:
        now = time.monotonic()
        elapsed, self._sampled_at = now - self._sampled_at, now
        # Taken first, so that a slow pass cannot make files look older than they are.
        taken = round(time.time(), 3)
        present, problem = self._list_root()
        for pid in present - self._watched.keys():
            self._watched[pid] = _Watched(self._root, pid)
        pipelines = []
        for pid, watched in sorted(self._watched.items()):
            is_new = not watched.had_files
            pipeline = watched.sample(now, elapsed, self._ring_memory)
            if pid in present or pipeline.process.state != "exited":
                watched.gone_since = None
            elif watched.gone_since is None:
                watched.gone_since = now
            expired = watched.gone_since is not None and now - watched.gone_since > EXIT_SHOWN_S
            if expired or (pid not in present and not (watched.had_files and pipeline.process.argv)):
                self._watched.pop(pid).close()
            elif is_new and pipeline.process.state == "exited":
                continue  # It takes a second look to tell a dead process from one that is out of sight.
            elif watched.had_files or pipeline.problem:
                pipelines.append(pipeline)
        host = self._host.read(now, problem)
        # Last, so that the wait does not skew the rates of counters read above.
        self._await_updates()
        return Sample(taken, self._session, host, self._without_restarted(pipelines), self._limits)

    def _await_updates(self) -> None:
        """Passing over an emptied file would make a working block look a whole interval older, or stalled."""
        trees = [watched.tree for watched in self._watched.values()]
        left, nap = self._update_wait, _FIRST_NAP_S
        while left > 0 and (trees := [tree for tree in trees if tree.is_mid_update]):
            time.sleep(min(nap, left))
            left, nap = left - nap, nap * 2
            for tree in trees:
                tree.complete_reading()

    def search_rings(self) -> None:
        """A bounded slice of the search. Called between samples, so that no frame waits for it."""
        deadline = time.thread_time() + _SEARCH_SLICE_S
        for watched in self._watched.values():
            if watched.rings and (left := deadline - time.thread_time()) > 0:
                watched.memory.search(watched.rings, left)

    def ring_placement(self, pid: int, path: str, size: int) -> str:
        watched = self._watched.get(pid)
        ring = watched.memory.found.get(path) if watched else None
        return placement.describe(pid, ring.data_start if ring else None, size)

    def _without_restarted(self, pipelines: list[PipelineSample]) -> tuple[PipelineSample, ...]:
        """A pipeline that left nothing behind is forgotten once the same command has started again."""
        for gone in [each for each in pipelines if each.process.state == "exited" and not each.files]:
            left_at = time.time() - (time.monotonic() - (self._watched[gone.pid].gone_since or 0.0))
            if any(
                each.process.state != "exited"
                and each.process.argv == gone.process.argv
                and (each.process.started or 0.0) > left_at - 5
                for each in pipelines
            ):
                pipelines.remove(gone)
                self._watched.pop(gone.pid).close()
        return tuple(pipelines)

    def _list_root(self) -> tuple[set[int], str]:
        try:
            with os.scandir(self._root) as listing:
                names = [item.name for item in listing if item.is_dir(follow_symlinks=False)]
        except FileNotFoundError:
            return set(), ""
        except OSError as error:
            return set(), f"cannot read {self._root}: {reason(error)}"
        pids = {int(name) for name in names if name.isascii() and name.isdigit() and name[0] != "0" and len(name) < 10}
        if self._pids:
            pids.intersection_update(self._pids)
        if len(pids) <= MAX_PIPELINES:
            return pids, ""
        living_first = sorted(pids, key=lambda pid: (not os.path.exists(f"/proc/{pid}"), pid))
        return set(living_first[:MAX_PIPELINES]), f"only {MAX_PIPELINES:,} of {len(pids):,} folders are read; use --pid"
