"""A ring's bookkeeping, laid out on the heap as Bifrost lays it out, so that it is measured in the same way."""

from __future__ import annotations

import ctypes
import mmap
import struct

_PATH_AT = 448
_MAP_AT = _PATH_AT + 208
_NODE_AT, _TEXT_AT, _SIZE = 1024, 1088, 8192


class RingImage:
    def __init__(self, name: str, path: str, gulp: int, capacity: int) -> None:
        self._object = (ctypes.c_char * _SIZE)()
        self._address = ctypes.addressof(self._object)
        text = name.encode() + path.encode()
        self._object[_TEXT_AT : _TEXT_AT + len(text)] = text  # type: ignore[call-overload]
        self._put(0, self._address + _TEXT_AT, len(name.encode()))
        self._put(_PATH_AT, self._address + _TEXT_AT + len(name.encode()), len(path.encode()))
        self.resize(gulp, capacity)
        self.move(0, 0)

    def _put(self, offset: int, *values: int) -> None:
        struct.pack_into(f"<{len(values)}Q", self._object, offset, *values)

    def resize(self, gulp: int, capacity: int) -> None:
        # Never touched, so it takes no memory.
        self._data = mmap.mmap(-1, capacity + gulp, mmap.MAP_PRIVATE)
        self._put(40, ctypes.addressof(ctypes.c_char.from_buffer(self._data)), gulp, capacity, capacity + gulp, 1)
        # Bifrost writes `ghost` and `span` swapped.
        self.point = {
            "space": "system",
            "alignment": 4096,
            "ghost": capacity,
            "span": gulp,
            "stride": capacity + gulp,
            "nringlet": 1,
        }

    def move(self, head: int, slowest_reader: int | None) -> None:
        """`slowest_reader` is None if no reader holds a guarantee."""
        self._put(88, 0, head, head)
        self._put(_NODE_AT + 32, slowest_reader or 0)
        leftmost = self._address + (_MAP_AT + 8 if slowest_reader is None else _NODE_AT)
        self._put(_MAP_AT + 24, leftmost, leftmost, slowest_reader is not None)
