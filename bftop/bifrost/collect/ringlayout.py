"""Decodes Bifrost's ring object (64-bit libstdc++) from a process's memory. No lock is held, so all is checked."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NamedTuple

from bftop.bifrost.sample import Geometry, RingPosition

Read = Callable[[int, int], bytes]
"""Address and size to bytes; short or empty where it cannot or may not read."""

GEOMETRY_AT = 48
MAP_AFTER_PATH = 208
HEAD = struct.Struct("<QQ24xQ4Q8x3Q")
"""Name and its length; data pointer; the four numbers; tail, head and reserve head."""
MAP = struct.Struct("<24xQ8xQ")
"""Leftmost node and node count."""
KEY_AT = 32

_PATH_SEARCH = range(HEAD.size, 1024, 8)
_MOST_READERS = 4096
_TRIES = 4
_WRAP = 1 << 64


class RingObject(NamedTuple):
    address: int
    name_pointer: int
    map_offset: int
    data_start: int
    data_end: int


def signature(geometry: Geometry) -> bytes:
    return struct.pack("<4Q", *geometry)


def identify(read: Read, address: int, name: bytes, path: bytes) -> RingObject | None:
    """The ring at `address`, if it has this name and the path of its file ends in `path`."""
    block = read(address, _PATH_SEARCH.stop + 8)
    if len(block) < HEAD.size:
        return None
    name_pointer, name_length, data, _, _, stride, ringlets, *_ = HEAD.unpack_from(block)
    if name_length != len(name) or read(name_pointer, name_length) != name:
        return None
    for offset in _PATH_SEARCH:
        if offset + 16 > len(block):
            break
        pointer, length = struct.unpack_from("<QQ", block, offset)
        # Bifrost doubles the slash in `rings_2//name`.
        if len(path) <= length <= 4096 and read(pointer, length).replace(b"//", b"/").endswith(path):
            return RingObject(address, name_pointer, offset + MAP_AFTER_PATH, data, data + stride * ringlets)
    return None


def measure(read: Read, ring: RingObject) -> tuple[RingPosition, RingObject] | None:
    """The ring's position, and the ring as it is after any resize; None if no reading held together."""
    size = ring.map_offset + MAP.size
    after = read(ring.address, size)
    empty_maps = 0
    for _ in range(_TRIES):
        before = after
        if len(before) < size:
            return None
        name_pointer, _, data, ghost, span, stride, ringlets, tail, head, reserved = HEAD.unpack_from(before)
        leftmost, nodes = MAP.unpack_from(before, ring.map_offset)
        key = read(leftmost + KEY_AT, 8) if 0 < nodes <= _MOST_READERS else b""
        after = read(ring.address, size)
        steady = before[: HEAD.size] == after[: HEAD.size] and before[ring.map_offset :] == after[ring.map_offset :]
        sound = (
            name_pointer == ring.name_pointer
            and span > 0
            and 0 < stride * ringlets < 1 << 48
            and span <= stride
            and ghost <= stride
            and (reserved - head) % _WRAP <= stride
            and (head - tail) % _WRAP < _WRAP // 2
        )
        if not (steady and sound):
            continue
        unread = None
        if nodes == 0 and leftmost in (0, ring.address + ring.map_offset + 8):
            # The map is empty for an instant whenever a lone reader moves on.
            empty_maps += 1
            if empty_maps < _TRIES - 1:
                continue
        elif len(key) == 8 and (behind := (head - int.from_bytes(key, "little")) % _WRAP) <= span:
            unread = behind * ringlets
        else:
            continue
        if data != ring.data_start:
            ring = ring._replace(data_start=data, data_end=data + stride * ringlets)
        return (head * ringlets, unread, span * ringlets), ring
    return None
