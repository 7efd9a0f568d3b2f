"""Finds a process's rings and reads their positions through /proc/<pid>/mem, without attaching or writing."""

from __future__ import annotations

import os
import time
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from bftop.bifrost.collect import ringlayout
from bftop.bifrost.collect.ringlayout import RingObject
from bftop.bifrost.sample import Geometry, RingPosition
from bftop.errors import reason

SEARCH_BYTES = 512 << 20
SEARCH_CPU_S = 2.0
MOST_SEARCHES = 8

_CHUNK = 256 << 10
_ARENA_SIZE = 64 << 20
_MAPS_AGE_S = 2.0
_PATIENCE = 3

DISABLED = "--no-ring-memory was given; drop it for measured fill"
_SEARCHING = "still looking for the rings in the process's memory"
_DENIED = "no permission to read ring memory; run as root, or as the pipeline's user with CAP_SYS_PTRACE"
_NOT_FOUND = "rings not found in memory; that needs 64-bit Bifrost 0.9+"
_OVER_BUDGET = "search budget spent; create rings early, on the main thread"


class _Region(NamedTuple):
    start: int
    end: int
    is_heap: bool


class RingMemory:
    def __init__(self, pid: int) -> None:
        self.note = ""
        self.found: dict[str, RingObject] = {}
        self._pid = pid
        self._descriptor = -1
        self._refusal = ""
        self._regions: list[_Region] = []
        self._starts: list[int] = []
        self._maps_read_at = -_MAPS_AGE_S
        self._sought: dict[str, Geometry] = {}
        self._search: Iterator[None] | None = None
        self._searches = 0
        self._search_cpu = 0.0
        self._miss = _NOT_FOUND
        self._failures: dict[str, int] = {}

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def search(self, rings: dict[str, Geometry], seconds: float) -> None:
        """Look for up to `seconds` for rings that have not been sought in this shape before."""
        if self._search is None:
            new = {path: shape for path, shape in rings.items() if self._sought.get(path) != shape}
            self._sought = rings
            if new.keys() <= self.found.keys() or self._searches >= MOST_SEARCHES or not self._open():
                return
            self._searches += 1
            self._search = self._scan({path: shape for path, shape in rings.items() if path not in self.found})
        began = time.thread_time()
        for _ in self._search:
            spent = time.thread_time() - began
            if self._search_cpu + spent > SEARCH_CPU_S:
                self._miss, self._searches = _OVER_BUDGET, MOST_SEARCHES
                break
            if spent >= seconds:
                self._search_cpu += spent
                return
        self._search_cpu += time.thread_time() - began
        self._search = None

    def positions(self, rings: dict[str, Geometry]) -> dict[str, RingPosition]:
        positions = {}
        for path, ring in list(self.found.items()):
            reading = ringlayout.measure(self._read, ring) if path in rings else None
            if reading:
                positions[path], self.found[path] = reading
                self._failures.pop(path, None)
                continue
            self._failures[path] = self._failures.get(path, 0) + 1
            if self._failures[path] > _PATIENCE or path not in rings:
                # Destroyed, perhaps to be made again elsewhere.
                del self.found[path], self._failures[path]
                self._sought = {known: shape for known, shape in self._sought.items() if known != path}
        if len(positions) == len(rings):
            self.note = ""
        elif len(self.found) == len(rings):
            self.note = "a ring moved while it was being read; the next sample tries again"
        else:
            pending = self._search is not None or (self._sought != rings and self._searches < MOST_SEARCHES)
            self.note = self._refusal or (_SEARCHING if pending else self._miss)
        return positions

    def _open(self) -> bool:
        if self._descriptor < 0 and not self._refusal:
            try:
                self._descriptor = os.open(f"/proc/{self._pid}/mem", os.O_RDONLY)
            except PermissionError:
                self._refusal = _DENIED
            except OSError as error:
                self._refusal = f"cannot open /proc/{self._pid}/mem: {reason(error)}"
        return not self._refusal

    def _read_maps(self) -> None:
        """Only the heap and private anonymous memory: never a file, shared memory or a device."""
        self._maps_read_at = time.monotonic()
        regions = []
        try:
            with open(f"/proc/{self._pid}/maps", "rb") as maps:
                for line in maps:
                    span, mode, _, _, inode, *name = line.split()
                    private = name in ([], [b"[heap]"]) or name[0].startswith(b"[anon:")
                    if mode == b"rw-p" and inode == b"0" and private:
                        start, end = (int(address, 16) for address in span.split(b"-"))
                        regions.append(_Region(start, end, name == [b"[heap]"]))
        except (OSError, ValueError):
            regions = []
        self._regions, self._starts = regions, [region.start for region in regions]

    def _room(self, address: int) -> int:
        """How many bytes may be read from `address` on."""
        index = bisect_right(self._starts, address) - 1
        end = self._regions[index].end if index >= 0 else 0
        for ring in self.found.values():
            if ring.data_start <= address < ring.data_end:
                return 0
            if address < ring.data_start < end:
                end = ring.data_start
        return end - address

    def _read(self, address: int, size: int) -> bytes:
        room = self._room(address)
        # Heaps grow, so a plausible address is worth a fresh look at the map.
        if room <= 0 and 1 << 16 <= address < 1 << 56 and time.monotonic() - self._maps_read_at > _MAPS_AGE_S:
            self._read_maps()
            room = self._room(address)
        try:
            return os.pread(self._descriptor, min(size, room), address) if room > 0 else b""
        except (OSError, OverflowError):
            return b""

    def _heaps(self) -> Iterator[_Region]:
        """The main heap, then other threads' arenas, which begin on a boundary with a header giving their size."""
        regions = self._regions
        yield from (region for region in regions if region.is_heap)
        for region in regions:
            start = -(-region.start // _ARENA_SIZE) * _ARENA_SIZE
            if region.is_heap or not 0 < region.end - start <= _ARENA_SIZE:
                continue
            header = self._read(start, 32)
            owner, size = int.from_bytes(header[:8], "little"), int.from_bytes(header[16:24], "little")
            if 0 < owner % _ARENA_SIZE <= 256 and 0 < size <= _ARENA_SIZE:
                yield _Region(start, min(region.end, start + size), False)

    def _scan(self, wanted: dict[str, Geometry]) -> Iterator[None]:
        """Yields after each small step, so that the caller sets the pace."""
        self._read_maps()
        by_signature: dict[bytes, list[str]] = {}
        for path, shape in wanted.items():
            by_signature.setdefault(ringlayout.signature(shape), []).append(path)
        left = SEARCH_BYTES
        for region in self._heaps():
            address = region.start
            while address < region.end:
                if left <= 0:
                    self._miss = _OVER_BUDGET
                    return
                chunk = self._read(address, min(_CHUNK, region.end - address))
                for signature, paths in list(by_signature.items()):
                    at = chunk.find(signature)
                    while at >= 0 and paths:
                        self._claim(address + at - ringlayout.GEOMETRY_AT, paths)
                        at = chunk.find(signature, at + 1)
                        yield
                    if not paths:
                        del by_signature[signature]
                if not by_signature:
                    return
                left -= len(chunk)
                address = self._after(address, len(chunk))
                yield

    def _after(self, address: int, size: int) -> int:
        """Where to read next: overlapping a full chunk, and stepping over the data of rings found so far."""
        address += size - 24 if size == _CHUNK else size
        for ring in sorted(self.found.values(), key=lambda ring: ring.data_start):
            if ring.data_start <= address < ring.data_end:
                address, size = ring.data_end, 1
        return address if size else address + _CHUNK

    def _claim(self, address: int, paths: list[str]) -> None:
        pointer = self._read(address, 16)
        length = int.from_bytes(pointer[8:], "little")
        name = self._read(int.from_bytes(pointer[:8], "little"), length) if 0 < length < 256 else b""
        for path in paths:
            encoded = b"/" + os.fsencode(path)
            if encoded.endswith(b"/" + name) and (ring := ringlayout.identify(self._read, address, name, encoded)):
                self.found[path] = ring
                paths.remove(path)
                return
