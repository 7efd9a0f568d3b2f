"""Checksummed frames that can be found again after damage."""

from __future__ import annotations

import re
import struct
import zlib
from typing import NamedTuple

from bftop.errors import Failure

VERSION = 1
HEADER = b"BFTOP-RECORDING %d\n" % VERSION
MARK = b"\xb7BF\x01"
MAX_BODY = 64 << 20
MAX_PAYLOAD = 256 << 20

_FIELDS = struct.Struct("<cqII")
"""Type, time in milliseconds, the checksum of the key frame that it needs, and the body's length."""
_BODY_AT = len(MARK) + 4 + _FIELDS.size
_HEADER_LINE = re.compile(rb"BFTOP-RECORDING (\d{1,6})\n")


class Frame(NamedTuple):
    type: bytes
    time: float
    key: int
    checksum: int
    body: bytes


def pack(frame_type: bytes, time: float, key: int, payload: bytes) -> tuple[bytes, int]:
    """The frame, and its checksum."""
    deflate = zlib.compressobj(6, wbits=-15)
    body = deflate.compress(payload) + deflate.flush()
    if len(body) > MAX_BODY or len(payload) > MAX_PAYLOAD:
        raise Failure(f"a sample is too large to record (over {MAX_BODY >> 20} MiB compressed); use --pid")
    checked = _FIELDS.pack(frame_type, round(time * 1000), key, len(body)) + body
    checksum = zlib.crc32(checked)
    return MARK + checksum.to_bytes(4, "little") + checked, checksum


def unpack(record: bytes) -> Frame:
    frame_type, milliseconds, key, _ = _FIELDS.unpack_from(record, 8)
    return Frame(frame_type, milliseconds / 1000, key, int.from_bytes(record[4:8], "little"), record[_BODY_AT:])


def payload_of(frame: Frame) -> bytes:
    inflate = zlib.decompressobj(wbits=-15)
    payload = inflate.decompress(frame.body, MAX_PAYLOAD)
    if not inflate.eof:
        raise ValueError("the body is cut or too large")
    return payload


def check_version(data: bytes, name: str) -> None:
    match = _HEADER_LINE.search(data)
    if match and int(match[1]) > VERSION:
        raise Failure(
            f"{name}: recording format {int(match[1])} is newer than this bftop reads ({VERSION}); upgrade bftop"
        )


def split(data: bytes, final: bool) -> tuple[list[bytes], int, int]:
    """The whole frames in `data`, the bytes used up, and how many damaged stretches lay between."""
    records: list[bytes] = []
    good_until = search_from = damaged = 0

    def is_damage(gap: bytes) -> bool:
        return bool(_HEADER_LINE.sub(b"", gap))

    while (start := data.find(MARK, search_from)) >= 0:
        length = int.from_bytes(data[start + _BODY_AT - 4 : start + _BODY_AT], "little")
        end = start + _BODY_AT + length
        if end > len(data) and length <= MAX_BODY and not final:
            break
        if end <= len(data) and zlib.crc32(memoryview(data)[start + 8 : end]) == int.from_bytes(
            data[start + 4 : start + 8], "little"
        ):
            damaged += start > good_until and is_damage(data[good_until:start])
            records.append(data[start:end])
            good_until = search_from = end
        else:
            search_from = start + 1
    # What follows the last frame waits for more, unless it is long and holds no start of a frame.
    if final or (start < 0 and len(data) - good_until > 1 << 16):
        used = len(data) if final else len(data) - len(MARK)
        return records, used, damaged + is_damage(data[good_until:used])
    if start - good_until > 1 << 16:
        return records, start, damaged + 1
    return records, good_until, damaged
