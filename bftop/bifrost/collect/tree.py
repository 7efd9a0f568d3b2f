"""Reads one process's folder of monitor points. Anyone can write there, so nothing in it is trusted."""

from __future__ import annotations

import contextlib
import math
import os
import resource
import stat
import sys
import time
from collections import deque

from bftop.bifrost.sample import Files, Point
from bftop.errors import reason
from bftop.panels.text import decode

MAX_POINT_BYTES = 1 << 20
MAX_TREE_BYTES = 64 << 20
MAX_ENTRIES = 50_000
MAX_DEPTH = 64

_BUSY_POINTS = ("perf", "stats", "error")
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
# Quiet entries are checked in turn: all of them within this time, and sooner where there are few.
_SWEEP_S = 30.0
_SWEEP_LEAST = 24
# Timestamps are coarse: a file this new can change again and keep its stamp.
_UNSETTLED_NS = 12_000_000
_YOUNG_POLLS = 3
# A file that has been empty for longer is not in the middle of an update.
_UPDATE_NS = 2_000_000_000


class _Entry:
    __slots__ = ("busy", "descriptor", "is_folder", "names", "path", "stamp", "suspect")

    def __init__(self, path: str, is_folder: bool) -> None:
        self.path = path
        self.is_folder = is_folder
        self.names: tuple[str, ...] = ()
        self.stamp = 0
        self.suspect = 0
        """The stamp of a reading that looked cut short."""
        self.busy = False
        self.descriptor = -1


class ProclogTree:
    """Files that change often are held open and polled; the rest are reread when their stamp changes."""

    def __init__(self, home: str) -> None:
        self.problem = ""
        self._home = home + "/"
        self._files: dict[str, Point] = {}
        self._changed: list[str] = []
        self._serial = (object(), 0)
        self._reading = Files()
        self._emptied: set[_Entry] = set()
        self._bytes = 0
        self._top = _Entry("", True)
        self._entries: dict[str, _Entry] = {"": self._top}
        self._busy: dict[str, _Entry] = {}
        self._quiet: deque[_Entry] = deque()
        self._young: dict[_Entry, int] = {}
        self._unread: list[_Entry] = []
        self._settled_before = 0
        self._descriptor_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 256

    @property
    def changed_at(self) -> float:
        """When the folder or anything in it was last written."""
        newest = max((point[0] for point in self._files.values()), default=0) / 1e3
        with contextlib.suppress(OSError):
            newest = max(newest, os.lstat(self._home).st_mtime)
        return newest

    @property
    def is_mid_update(self) -> bool:
        """A point whose time is a sign of life was caught emptied, and not yet written again."""
        return bool(self._emptied)

    def close(self) -> None:
        for entry in self._busy.values():
            _release(entry)

    def poll(self, elapsed: float) -> dict[str, Point]:
        self._settled_before = time.time_ns() - _UNSETTLED_NS
        young, self._young = self._young, {}
        self._emptied.clear()
        due = [self._top, *young]
        turns = min(len(self._quiet), max(_SWEEP_LEAST, math.ceil(len(self._quiet) * elapsed / _SWEEP_S)))
        for _ in range(turns):
            entry = self._quiet.popleft()
            if not entry.busy and self._entries.get(entry.path) is entry:
                self._quiet.append(entry)
                due.append(entry)
        self._young.update((entry, polls - 1) for entry, polls in young.items() if polls > 1)
        for entry in due:
            self._check(entry)
        while self._unread:
            self._check(self._unread.pop())
        self._poll_busy()
        files = self._reading = Files(self._files)
        files.serial = self._serial = (self._serial[0], self._serial[1] + 1)
        files.changed, self._changed = [path for path in dict.fromkeys(self._changed) if path in files], []
        return files

    def complete_reading(self) -> None:
        """Amends the last poll's result with the emptied points that have been written since."""
        emptied, self._emptied = self._emptied, set()
        for entry in emptied:
            self._check(entry)
        written = {path: self._files[path] for path in self._changed if path in self._files}
        self._reading.update(written)
        self._reading.changed, self._changed = list(dict.fromkeys([*self._reading.changed, *written])), []

    def _poll_busy(self) -> None:
        files, settled_before = self._files, self._settled_before
        awkward = []
        for path, entry in self._busy.items():
            try:
                info = os.fstat(entry.descriptor)
                stamp = info.st_mtime_ns
                if info.st_nlink and stamp == entry.stamp:
                    continue
                # The usual case, a small whole file that has been read before, with no further calls.
                if info.st_nlink and 0 < info.st_size < 400 and path in files:
                    data = os.pread(entry.descriptor, 400, 0)
                    if len(data) == info.st_size:
                        if (point := (stamp // 1_000_000, data.decode())) != files[path]:
                            files[path] = point
                            self._changed.append(path)
                        entry.stamp = stamp if stamp < settled_before else 1
                        continue
            except (OSError, UnicodeDecodeError):
                pass
            awkward.append(entry)
        for entry in awkward:
            self._check(entry)

    def _check(self, entry: _Entry) -> None:
        if self._entries.get(entry.path) is not entry:
            return
        try:
            info = os.lstat(self._home + entry.path)
            if info.st_mtime_ns == entry.stamp and not entry.busy:
                return
            if not entry.is_folder:
                self._read(entry)
            elif stat.S_ISDIR(info.st_mode):
                self._list(entry, info.st_mtime_ns)
            else:
                self._forget(entry)
        except (FileNotFoundError, NotADirectoryError):
            self._forget(entry)
        except OSError as error:
            self.problem = f"cannot read {self._home}{entry.path}: {reason(error)}"

    def _list(self, folder: _Entry, stamp: int) -> None:
        if folder is self._top:
            self.problem = ""
        if folder.path.count("/") >= MAX_DEPTH:
            self.problem, folder.stamp = f"folders more than {MAX_DEPTH} deep are not read", stamp
            return
        prefix = folder.path + "/" if folder.path else ""
        found: dict[str, bool] = {}
        with os.scandir(self._home + folder.path) as listing:
            for item in listing:
                if len(found) >= MAX_ENTRIES:
                    break
                if item.is_dir(follow_symlinks=False) or item.is_file(follow_symlinks=False):
                    found[item.name] = item.is_dir(follow_symlinks=False)
        for name in folder.names:
            known = self._entries.get(prefix + name)
            if known and found.get(name) != known.is_folder:
                self._forget(known)
        folder.names = tuple(map(sys.intern, found))
        for name, is_folder in found.items():
            if prefix + name in self._entries:
                continue
            if len(self._entries) >= MAX_ENTRIES:
                self.problem = f"only the first {MAX_ENTRIES:,} files and folders are read"
                break
            entry = _Entry(prefix + name, is_folder)
            self._entries[entry.path] = entry
            self._unread.append(entry)
            self._quiet.append(entry)
        folder.stamp = stamp if stamp < self._settled_before else 0
        # A block's files appear one after another as it starts.
        if stamp > self._settled_before - 5e9:
            self._young[folder] = _YOUNG_POLLS

    def _read(self, entry: _Entry) -> None:
        _release(entry)
        descriptor = os.open(self._home + entry.path, _FLAGS)
        try:
            for _ in range(3):
                info = os.fstat(descriptor)
                if not stat.S_ISREG(info.st_mode):
                    self._forget(entry)
                    return
                size = min(info.st_size + 1, MAX_POINT_BYTES)
                data = os.pread(descriptor, size, 0)
                if data and len(data) == min(info.st_size, MAX_POINT_BYTES):
                    break
            self._store(entry, info.st_mtime_ns, data)
            if entry.busy and descriptor < self._descriptor_limit:
                entry.descriptor = descriptor
        finally:
            if entry.descriptor != descriptor:
                os.close(descriptor)

    def _store(self, entry: _Entry, stamp: int, data: bytes) -> None:
        text = decode(data)
        old = self._files.get(entry.path)
        shows_life = entry.path.rpartition("/")[2] in _BUSY_POINTS
        if shows_life or (old and old[0] != stamp // 1_000_000):
            entry.busy = True
            self._busy[entry.path] = entry
        if shows_life and not data and old and old[1] and abs(stamp - self._settled_before) < _UPDATE_NS:
            self._emptied.add(entry)
            return
        # An update empties the file and then writes it a page at a time. Believe such a size only if it lasts.
        torn = len(data) % 4096 == 0 or (old is not None and text != old[1] and old[1].startswith(text))
        if torn and entry.suspect != stamp and len(data) < MAX_POINT_BYTES:
            entry.suspect = stamp
            self._young[entry] = 1
            return
        grown = self._bytes + len(text) - (len(old[1]) if old else 0)
        if grown > MAX_TREE_BYTES:
            self.problem = f"only the first {MAX_TREE_BYTES >> 20} MiB of monitor points are read"
        elif data or not old:
            self._bytes = grown
            if (stamp // 1_000_000, text) != old:
                self._files[entry.path] = (stamp // 1_000_000, text)
                self._changed.append(entry.path)
        entry.stamp = stamp if stamp < self._settled_before else 1
        if entry.stamp == 1:
            self._young[entry] = 1

    def _forget(self, first: _Entry) -> None:
        doomed = [first]
        while doomed:
            entry = doomed.pop()
            prefix = entry.path + "/" if entry.path else ""
            doomed += [child for name in entry.names if (child := self._entries.get(prefix + name))]
            entry.names, entry.stamp = (), 0
            if entry is not self._top:
                _release(entry)
                del self._entries[entry.path]
                self._busy.pop(entry.path, None)
                self._bytes -= len(self._files.pop(entry.path, (0, ""))[1])


def _release(entry: _Entry) -> None:
    if entry.descriptor >= 0:
        os.close(entry.descriptor)
        entry.descriptor = -1
