"""Updates to frames and back. A key frame holds a whole sample; a delta needs only its key frame."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bftop.bifrost.recording import frames, shapes
from bftop.bifrost.sample import Host, Limits, PipelineSample, Point, Process, RingPosition, Sample, Update

KEY, DELTA, ABSENCE = b"K", b"D", b"A"
MAX_HOSTS = 1024

# A key frame is due once its deltas outweigh it this many times, or after this long.
_DELTAS_PER_KEY = 6
_KEY_EVERY_S = 300.0
# Differences of Unix times held in doubles are whole multiples of this, and most timings are just that.
_TICKS = 1 << 22

_dump = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def _changed_fields(new: Sequence[Any], old: Sequence[Any]) -> list[Any]:
    return [item for index, value in enumerate(new) if value != old[index] for item in (index, value)]


def _with_fields(old: Sequence[Any], changes: list[Any], checks: Sequence[shapes.Check]) -> list[Any]:
    values = list(old)
    for index, value in zip(changes[::2], changes[1::2], strict=True):
        if index < len(checks):
            values[index] = checks[index](value)
    return values


def _text_change(new: str, old: str) -> Any:
    """A list with an entry per line where only values changed; else the whole text."""
    new_lines, old_lines = new.split("\n"), old.split("\n")
    if len(new_lines) != len(old_lines):
        return new
    changes: list[Any] = []
    for line, old_line in zip(new_lines, old_lines, strict=True):
        key, colon, value = line.partition(": ")
        if line == old_line:
            changes.append(None)
        elif not colon or not old_line.startswith(key + colon):
            return new
        else:
            changes.append(_value_change(value, old_line[len(key) + 2 :]))
    return changes


def _value_change(value: str, old: str) -> Any:
    try:
        if "." in value:
            ticks = float(value) * _TICKS
            if ticks.is_integer() and abs(ticks) < 2**53 and repr(int(ticks) / _TICKS) == value:
                return int(ticks)
        elif len(value) < 30 and len(old) < 30 and str(int(value)) == value:
            return [int(value) - int(old)]
    except ValueError:
        pass
    return value


def _changed_text(old: str, change: Any) -> str:
    if type(change) is str:
        return change
    lines = old.split("\n")
    for index, value in enumerate(change):
        if value is not None:
            key, _, old_value = lines[index].partition(": ")
            if type(value) is int:
                value = repr(value / _TICKS)
            elif type(value) is list:
                value = int(old_value) + shapes.integer(value[0])
            lines[index] = f"{key}: {value}"
    return "\n".join(lines)


def _pipeline_delta(new: PipelineSample, key: PipelineSample, milliseconds: int) -> list[Any]:
    steps, ages, changes = [], [], []
    last = 0
    for index, (path, old) in enumerate(key.files.items()):
        point = new.files[path]
        if point != old:
            steps.append(index - last)
            ages.append(milliseconds - point[0])
            changes.append(_text_change(point[1], old[1]))
            last = index
    rings: Any = new.rings
    if new.rings.keys() == key.rings.keys() and all(new.rings[path][2] == old[2] for path, old in key.rings.items()):
        rings = [item for path, old in key.rings.items() for item in (new.rings[path][0] - old[0], new.rings[path][1])]
    return [_changed_fields(new.process, key.process), steps, ages, changes, rings, _changed_fields(new[4:], key[4:])]


def _apply_delta(key: PipelineSample, paths: list[str], delta: list[Any], milliseconds: int) -> PipelineSample:
    process, steps, ages, changes, moves, notes = delta[:6]
    files, index = key.files.copy(), 0
    for step, age, change in zip(steps, ages, changes, strict=True):
        index += step
        files[paths[index]] = (milliseconds - shapes.integer(age), _changed_text(key.files[paths[index]][1], change))
    if type(moves) is list:
        pairs = zip(key.rings.items(), moves[::2], moves[1::2], strict=True)
        moves = {path: [old[0] + moved, unread, old[2]] for (path, old), moved, unread in pairs}
    return PipelineSample(
        key.pid,
        Process(*_with_fields(key.process, process, shapes.PROCESS)),
        files,
        _positions(moves),
        *_with_fields(key[4:], notes, (shapes.text, shapes.text)),
    )


def _positions(rings: dict[str, Any]) -> dict[str, RingPosition]:
    return {path: shapes.position(position) for path, position in rings.items()}


def _whole_pipeline(values: list[Any]) -> PipelineSample:
    pid, process, files, rings, note, problem = values[:6]
    points: dict[str, Point] = {
        path: (shapes.integer(stamp), shapes.text(text)) for path, (stamp, text) in files.items()
    }
    return PipelineSample(
        shapes.integer(pid),
        Process(*shapes.fields(shapes.PROCESS, process)),
        points,
        _positions(rings),
        shapes.text(note),
        shapes.text(problem),
    )


@dataclass
class _Key:
    sample: Sample
    checksum: int
    budget: int


class Encoder:
    def __init__(self) -> None:
        self._keys: dict[str, _Key] = {}

    def restart(self) -> None:
        """After a lost write: begin again with key frames."""
        self._keys.clear()

    def encode(self, update: Update) -> bytes:
        sample = update.sample
        if sample is None:
            return frames.pack(ABSENCE, update.time, 0, _dump([update.host, update.warm_up, update.problem]).encode())[
                0
            ]
        key = self._keys.get(update.host)
        if key is None or key.budget <= 0 or not _same_shape(sample, key.sample):
            frame, checksum = frames.pack(KEY, update.time, 0, _dump([update.host, update.warm_up, *sample]).encode())
            self._keys[update.host] = _Key(sample, checksum, len(frame) * _DELTAS_PER_KEY)
            return frame
        milliseconds = round(sample.time * 1000)
        delta = [
            int(update.warm_up),
            milliseconds - round(update.time * 1000),
            _changed_fields(sample.host, key.sample.host),
            [
                _pipeline_delta(new, old, milliseconds)
                for new, old in zip(sample.pipelines, key.sample.pipelines, strict=True)
            ],
        ]
        frame = frames.pack(DELTA, update.time, key.checksum, _dump(delta).encode())[0]
        key.budget -= len(frame)
        return frame


def _same_shape(sample: Sample, key: Sample) -> bool:
    return (
        0 <= sample.time - key.time < _KEY_EVERY_S
        and (sample.session, sample.limits, len(sample.pipelines)) == (key.session, key.limits, len(key.pipelines))
        and all(
            new.pid == old.pid and new.files.keys() == old.files.keys()
            for new, old in zip(sample.pipelines, key.pipelines, strict=True)
        )
    )


class Decoder:
    def __init__(self) -> None:
        self._keys: dict[int, tuple[str, Sample, list[list[str]]]] = {}
        self._latest: dict[str, int] = {}

    def decode(self, record: bytes) -> Update | None:
        """None for a frame that makes no sense, or whose key frame was lost."""
        frame = frames.unpack(record)
        try:
            return self._decode(frame, json.loads(frames.payload_of(frame)))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, zlib.error):
            return None

    def _decode(self, frame: frames.Frame, values: list[Any]) -> Update | None:
        if frame.type == DELTA:
            name, key, paths = self._keys[frame.key]
            warm_up, skew, host, deltas = values[:4]
            milliseconds = round(frame.time * 1000) + shapes.integer(skew)
            pipelines = zip(key.pipelines, paths, deltas, strict=True)
            sample = key._replace(
                time=shapes.real(milliseconds / 1000),
                host=Host(*_with_fields(key.host, host, shapes.HOST)),
                pipelines=tuple(_apply_delta(old, names, delta, milliseconds) for old, names, delta in pipelines),
            )
            return Update(name, frame.time, sample, "", bool(warm_up))
        name = shapes.text(values[0])
        if frame.type not in (KEY, ABSENCE) or (name not in self._latest and len(self._latest) >= MAX_HOSTS):
            return None
        self._latest.setdefault(name, -1)
        if frame.type == ABSENCE:
            return Update(name, frame.time, None, shapes.text(values[2]) or "no reason given", bool(values[1]))
        time, session, host, whole_pipelines, limits = values[2:7]
        sample = Sample(
            shapes.real(time),
            shapes.real(session),
            Host(*shapes.fields(shapes.HOST, host)),
            tuple(map(_whole_pipeline, whole_pipelines)),
            Limits(*shapes.fields(shapes.LIMITS, limits)),
        )
        self._keys.pop(self._latest[name], None)
        self._latest[name] = frame.checksum
        self._keys[frame.checksum] = (name, sample, [list(pipeline.files) for pipeline in sample.pipelines])
        return Update(name, frame.time, sample, "", bool(values[1]))
