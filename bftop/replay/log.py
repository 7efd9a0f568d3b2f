"""Finds the files behind the paths given, and works out what kind of log they are."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from bftop.errors import Failure, UsageError, reason
from bftop.panels import units
from bftop.replay.kind import Fold, Kind, Loaded, Plan, Settings
from bftop.replay.reel import LoadedReel, Reel, StreamReel
from bftop.replay.source import Source

if TYPE_CHECKING:
    from bftop.replay.follow import Watcher

MAX_FILES = 10_000
MAX_DEPTH = 4

_RELIST_S = 2.0

Registry = Mapping[str, Callable[[], Kind[Any]]]
"""Each kind's name, and a function that imports it."""


def _files_under(folder: str, depth: int = 0) -> Iterator[str]:
    with os.scandir(folder) as listing:
        items = sorted((item for item in listing if not item.name.startswith(".")), key=lambda item: item.name)
    for item in items:
        if item.is_file():
            yield item.path
        elif item.is_dir(follow_symlinks=False) and depth < MAX_DEPTH and os.access(item.path, os.R_OK | os.X_OK):
            yield from _files_under(item.path, depth + 1)


def _without_copies(sources: list[Source]) -> list[Source]:
    """A file named twice, or lying beside its own compressed copy, counts once."""
    by_path = {source.path: source for source in sources}
    kept: dict[tuple[int, int], Source] = {}
    for source in sources:
        plain = by_path.get(source.unpacked_path, source)
        if plain is source or not plain.head.startswith(source.head):
            kept.setdefault(source.identity, source)
    return list(kept.values())


class Log:
    def __init__(
        self,
        paths: Sequence[str],
        registry: Registry,
        settings: Settings,
        *,
        forced: str | None = None,
        follow: bool = False,
        once: bool = False,
        waiting: Callable[[], None] = lambda: None,
    ) -> None:
        """`waiting` is called again and again while a pipe or a followed file has too little in it to be known."""
        self._waiting = waiting
        self.settings = settings
        self.follow = follow
        self.name = ", ".join("stdin" if path == "-" else path for path in paths[:3]) + ", …" * (len(paths) > 3)
        first = "stdin" if paths[0] == "-" else os.path.basename(os.path.abspath(paths[0]))
        self.title = first + (f" +{len(paths) - 1}" if len(paths) > 1 else "")
        self._registry = registry
        self._forced = forced
        self._once = once
        self._watcher: Watcher | None = None
        self._reel: Reel | None = None
        self._unread: list[str] = []
        self._listed: dict[str, set[str]] = {}
        self._late_file, self._relist_at = "", 0.0
        found: dict[str, list[Source]] = {}
        for path in dict.fromkeys(paths):
            for name, source in self._folder(path) if os.path.isdir(path) else [self._named_file(path)]:
                found.setdefault(name, []).append(source)
        if len(found) > 1:
            examples = " and ".join(f"{name} ({sources[0].name})" for name, sources in found.items())
            raise Failure(
                f"{self.name}: holds logs of different kinds, {examples}; name the files, or choose with --format"
            )
        ((self.kind_name, sources),) = found.items()
        self.kind = registry[self.kind_name]()
        sources += map(self._open, self.kind.companions(sources))
        self._sources = _without_copies(sources)
        self.plan: Plan = self.kind.plan(self._sources, settings)

    def _open(self, path: str) -> Source:
        return Source(path, follow=self.follow, once=self._once)

    def _detect(self, source: Source) -> str | None:
        if source.head[257:263] in (b"ustar\0", b"ustar "):
            raise Failure(f"{source.name}: a tar archive; unpack it, and replay the folder")
        for name in [self._forced] if self._forced else self._registry:
            if self._registry[name]().recognises(source):
                return name
        return None

    def _named_file(self, path: str) -> tuple[str, Source]:
        if path == "-" and os.isatty(0):
            raise UsageError("--replay - reads a log from a pipe, but stdin is a terminal")
        if path != "-" and not os.path.exists(path):
            raise Failure(f"{path}: no such file or folder; {self._kinds_read()}")
        source = self._open(path)
        while not (name := self._detect(source)) and not (self._forced and source.head) and source.look_further(0.2):
            self._waiting()
        name = name or (self._forced if source.head.strip() else None) or self._detect_deep(source)
        if name:
            return name, source
        head = source.head
        cause = (
            "empty"
            if not head.strip()
            else "binary data, not a log"
            if b"\0" in head[:4096]
            else "not a log that bftop knows"
        )
        if source.warning and not head:
            cause = "the archive is damaged from its start"
        raise Failure(f"{source.name}: {cause}; {self._kinds_read()}")

    def _detect_deep(self, source: Source) -> str | None:
        """A log may begin with a long stretch of something else."""
        head, offset, name = source.head, len(source.head), None
        while not name and offset < 4 << 20 and b"\0" not in head and (data := source.read(0, offset * 2)[offset:]):
            source.head, offset = data.partition(b"\n")[2], offset + len(data)
            name = self._detect(source)
        if not name:
            source.head = head
        return name

    def _kinds_read(self) -> str:
        return f"bftop reads {', '.join(self._registry)} (see --format)"

    def _folder(self, folder: str) -> list[tuple[str, Source]]:
        found: list[tuple[str, Source]] = []
        refusal: Failure | None = None
        listed = self._listed[folder] = set()
        try:
            for count, path in enumerate(_files_under(folder)):
                if count >= MAX_FILES:
                    raise Failure(f"{folder}: more than {MAX_FILES:,} files; name a smaller folder")
                source = None
                listed.add(path)
                try:
                    source = self._open(path)
                    if name := self._detect(source):
                        found.append((name, source))
                except Failure as failure:
                    refusal = refusal or failure
                    if source is None:
                        self._unread.append(str(failure))
        except OSError as error:
            raise Failure(f"{folder}: {reason(error)}") from None
        if not found:
            raise refusal or Failure(f"{folder}: no log in this folder; {self._kinds_read()}")
        return found

    @property
    def sources(self) -> list[Source]:
        return [track.source for track in self.plan.tracks]

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def is_loaded(self) -> bool:
        return isinstance(self.plan.fold, Loaded)

    def check(self, state: Fold) -> None:
        self.kind.check(state, self.name)

    def replanned(self) -> Plan:
        """With a fresh fold."""
        self.plan = self.kind.plan(self._sources, self.settings)
        return self.plan

    def plan_totals(self) -> Plan:
        self.settings = replace(self.settings, totals_only=True)
        return self.replanned()

    def reel(self) -> Reel:
        def replan() -> Plan:
            return self.kind.plan([source.reopened() for source in self._sources], self.settings)

        if self.is_loaded:
            rereads = self.follow and not any(source.is_pipe for source in self._sources)
            self._reel = LoadedReel(self.plan, self.check, replan if rereads else None)
        else:
            self._reel = StreamReel(self.plan, self.check)
        return self._reel

    def watch(self, wake: Callable[[], None]) -> None:
        """Call `wake` when more may have come."""
        for source in self.sources:
            source.wake = wake
        paths = [source.path for source in self.sources if not source.is_pipe]
        if self.follow and paths and self._watcher is None:
            from bftop.replay.follow import Watcher

            self._watcher = Watcher(paths, self.sources[0].notify)

    def wait(self, seconds: float) -> None:
        """Sleep until more may have come."""
        if self._watcher is None:
            self.watch(lambda: None)
        next((source for source in self.sources if source.is_pipe), self.sources[0]).wait(seconds)

    def damage(self) -> list[str]:
        if self.follow and not self._late_file and time.monotonic() > self._relist_at:
            self._late_file, self._relist_at = self._find_late_file(), time.monotonic() + _RELIST_S
        late = [f"{self._late_file} is new; start bftop again to include it"] * bool(self._late_file)
        return self._unread[:3] + [source.warning for source in self.sources if source.warning] + late

    def _find_late_file(self) -> str:
        """A log that came into a followed folder. One named after a followed file is only a rotated part of it."""
        followed = tuple(source.path for source in self._sources)
        for folder, listed in self._listed.items():
            with contextlib.suppress(OSError, Failure):
                for path in islice(_files_under(folder), MAX_FILES):
                    is_new = path not in listed and not path.startswith(followed)
                    if is_new and self.kind.recognises(Source(path, once=True)):
                        return os.path.basename(path)
        return ""

    def warnings(self, state: Fold) -> list[str]:
        skipped = [f"{units.plural(state.skipped, self.kind.skipped_noun)} skipped"] if state.skipped else []
        return self.damage() + skipped + state.notes()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        if self._reel:
            self._reel.close()
        for source in (*self._sources, *self.sources):
            source.close()
