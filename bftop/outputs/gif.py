"""Writes an animation a frame at a time. Pillow's own writer would hold every frame in memory."""

from __future__ import annotations

import contextlib
import io
import os
import struct
from collections.abc import Iterable
from typing import IO

from PIL import Image, ImageChops

from bftop.errors import Failure, reason

FRAME_S = 0.2

_LAST_FRAME_S = 3.0
_LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"


def _frame(image: Image.Image, left: int, top: int, seconds: float) -> bytes:
    """Pillow encodes a one-frame GIF, whose colour table and pixels are wrapped as a frame of the animation."""
    encoded = io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(encoded, "GIF", interlace=False)
    data = encoded.getvalue()
    depth = data[10] & 7
    at = table_end = 13 + 3 * (2 << depth)
    while data[at : at + 1] == b"!":
        at += 2
        while data[at]:
            at += data[at] + 1
        at += 1
    control = struct.pack("<3sBHH", b"!\xf9\x04", 4, round(seconds * 100), 0)
    descriptor = struct.pack("<c4HB", b",", left, top, *image.size, 0x80 | depth)
    return control + descriptor + data[13:table_end] + data[at + 10 : -1]


def _write_frames(file: IO[bytes], images: Iterable[Image.Image]) -> None:
    last = None
    for image in images:
        if last is None:
            file.write(struct.pack("<6sHHBBB", b"GIF89a", *image.size, 0x70, 0, 0) + _LOOP_FOR_EVER)
        box = (0, 0, *image.size) if last is None else ImageChops.difference(image, last).getbbox() or (0, 0, 1, 1)
        control_at = file.tell()
        file.write(_frame(image.crop(box), box[0], box[1], FRAME_S))
        last = image
    file.write(b";")
    file.seek(control_at + 4)
    file.write(struct.pack("<H", round(_LAST_FRAME_S * 100)))


def write_gif(path: str, images: Iterable[Image.Image]) -> None:
    """The file appears whole or not at all. There must be at least one image."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise Failure(f"{path}: not a regular file; give --gif a file's name")
    partial = os.path.join(os.path.dirname(target), f".bftop-{os.urandom(6).hex()}.part")
    try:
        with open(partial, "xb") as file:
            _write_frames(file, images)
        os.replace(partial, target)
    except OSError as error:
        raise Failure(f"{path}: cannot write it: {reason(error)}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
