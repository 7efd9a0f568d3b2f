"""Undoes compression and text encodings on a stream of bytes."""

from __future__ import annotations

import codecs
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from bftop.errors import Failure

_CHUNK = 256 << 10

Chunks = Iterator[bytes]
"""An empty chunk means that nothing more has come yet."""


class Damaged(Exception):
    pass


def decompressor(start: bytes) -> Callable[[], Any] | None:
    if start.startswith(b"\x1f\x8b"):
        return lambda: zlib.decompressobj(31)
    try:
        if re.match(rb"BZh[1-9]", start):
            import bz2

            return bz2.BZ2Decompressor
        if start.startswith(b"\xfd7zXZ\0"):
            import lzma

            return lzma.LZMADecompressor
    except ImportError as error:
        raise Failure(f"this Python was built without {error.name}; unpack the file first") from None
    return None


def _decompress(chunks: Chunks, make: Callable[[], Any]) -> Chunks:
    """A piece at a time, so that all before any damage comes out, and a bomb cannot fill the memory."""
    engine = None
    for chunk in chunks:
        if not chunk:
            yield b""
        for at in range(0, len(chunk), 16384):
            data, more = chunk[at : at + 16384], False
            while more or (data := data if engine else data.lstrip(b"\0")):
                engine = engine or make()
                before = engine.copy() if hasattr(engine, "copy") else None
                try:
                    output = engine.decompress(data, _CHUNK)
                except Exception:
                    yield from _salvage(before, data)
                    raise Damaged("is damaged") from None
                if output:
                    yield output
                if engine.eof:
                    data, more, engine = engine.unused_data, False, None
                else:
                    data, more = getattr(engine, "unconsumed_tail", b""), len(output) == _CHUNK
    if engine:
        raise Damaged("is cut short")


def _salvage(engine: Any, data: bytes) -> Chunks:
    """zlib drops the output of a call that fails, so go over the same bytes again in small steps."""
    try:
        for at in range(0, len(data) if engine else 0, 8):
            if output := engine.decompress(data[at : at + 8]):
                yield output
    except zlib.error:
        return


def _peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """The first bytes, and the whole stream again. Waits for no more than has come."""
    taken: list[bytes] = []
    failure: Damaged | None = None
    try:
        for chunk in chunks:
            taken.append(chunk)
            if not chunk or sum(map(len, taken)) >= size:
                break
    except Damaged as error:
        failure = error

    def again() -> Chunks:
        yield from taken
        if failure:
            raise failure
        yield from chunks

    return b"".join(taken), again()


def decoded(chunks: Chunks) -> Chunks:
    """Unpacked, in UTF-8 if it was UTF-16, and without a byte order mark."""
    start, chunks = _peek(chunks, 6)
    for _ in range(2):
        if make := decompressor(start):
            start, chunks = _peek(_decompress(chunks, make), 6)
    decoder = codecs.getincrementaldecoder("utf-16")("replace") if start[:2] in (b"\xff\xfe", b"\xfe\xff") else None
    skip = 3 if start.startswith(codecs.BOM_UTF8) else 0
    for chunk in chunks:
        output = decoder.decode(chunk).encode() if decoder else chunk[skip:]
        skip = max(0, skip - len(chunk))
        if output or not chunk:
            yield output
