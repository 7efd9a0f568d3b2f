"""The lines of every crunchstat era: their prefixes, their times and their samples."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from bftop.replay.moments import parse_date_time

MARKER = b"crunchstat: "
UUID = rb"[A-Za-z0-9]{5}-[A-Za-z0-9]{5}-[A-Za-z0-9]{15}"
MOST_FIELDS = 32
LARGEST = 1e30

_MONTHS = b"JanFebMarAprMayJunJulAugSepOctNovDec"
_ISO = rb"\d{4}-\d\d-\d\d[_T]\d\d:\d\d:\d\d(?:\.\d{1,12})?(?:Z|[+-]\d\d:\d\d)?"
_CTIME = rb"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d \d{4}"
_STAMP = re.compile(rb"\s*(%b|%b)(?: |$)" % (_ISO, _CTIME))
PREFIX = re.compile(rb"\s*(%b|%b)(?: (%b) \d+ (\d{0,9})(?: |$)| |$)" % (_ISO, _CTIME, UUID))
_GLUED = re.compile(rb"(?<=.)(?=\d{4}-\d\d-\d\d(?:_\d\d:\d\d:\d\d %b \d+ |T\d\d:\d\d:\d\d\.\d{9}Z ))" % UUID)
_NAME = re.compile(rb"[A-Za-z][A-Za-z0-9_.:@/+-]{0,63}(?<!:)")
_OLD_BODY = re.compile(rb"(?:cpuacct|memory|blkio|cpuset)\.[a-z_.]+ ")
_MESSAGE_WORDS = (b"error", b"using", b"read", b"reading", b"open", b"caught", b"cgroup", b"CID", b"Running")
_STARTED = re.compile(rb"child \d+ started on (\S{1,200})\.\d+")
_ENDED = re.compile(rb"(?:(success) in|failure \(#\d+, (temporary|permanent)\) after) (\d{1,12}) seconds")

# By the label's first word: the fields that a whole line has, and those it may have besides.
_FIELDS = {
    "cpu": (("user", "sys"), ("cpus",)),
    "mem": ((), ("cache", "swap", "pgmajfault", "rss")),
    "net": (("tx", "rx"), ()),
    "blkio": (("write", "read"), ()),
    "statfs": (("used",), ("available", "total")),
    "procmem": ((), ("arv-mount", "crunch-run", "keepstore")),
    "keepcalls": (("put", "get"), ()),
    "keepcache": (("hit", "miss"), ()),
    "fuseops": (("write", "read"), ()),
    "fuseop": (("count", "time"), ()),
}


class Shape(NamedTuple):
    label: str
    names: tuple[str, ...]
    delta_names: tuple[str, ...]


class Sample(NamedTuple):
    shape: Shape
    values: list[float]
    dt: float
    """0 where the line has no usable interval."""
    deltas: list[float]


class Started(NamedTuple):
    node: bytes


class Ended(NamedTuple):
    outcome: bytes
    """`success`, `temporary` or `permanent`."""
    seconds: int


Content = Sample | Started | Ended | str
"""A string is the reason why a line is skipped: `malformed`, or `old` for a body from before October 2014."""


class Event(NamedTuple):
    stamp: bytes | None
    job: bytes | None
    task: bytes
    content: Content


def family(label: str) -> str:
    return label.removeprefix("host:").partition(":")[0]


def is_known(label: bytes) -> bool:
    return label.partition(b":")[0].decode("latin-1") in _FIELDS and not label.endswith(b":")


@lru_cache(maxsize=256)
def seconds_of(stamp: bytes) -> float | None:
    text = stamp.decode()
    if stamp[:1].isalpha():
        _, month, day, clock, year = text.split()
        text = f"{year}-{_MONTHS.find(month.encode()) // 3 + 1}-{day} {clock}"
    try:
        return parse_date_time(text)[0]
    except ValueError:
        return None


def stamp_of(line: bytes) -> float | None:
    """To the second: the samples of one round then share a time."""
    match = _STAMP.match(line)
    if not match:
        return None
    stamp = match[1]
    return seconds_of(stamp[:19] if stamp.endswith(b"Z") else stamp)


def numbers(words: list[bytes] | tuple[bytes, ...]) -> list[float] | None:
    """Plain decimals only."""
    if b"".join(words).translate(None, b"0123456789.-"):
        return None
    try:
        return list(map(float, words))
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def _shape(label: bytes, names: tuple[bytes, ...], delta_names: tuple[bytes, ...]) -> Shape | None:
    """None unless the names are whole: a line that was cut, or run into, can still look like pairs."""
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, (label, *names, *delta_names))):
        return None
    shape = Shape(label.decode(), tuple(map(bytes.decode, names)), tuple(map(bytes.decode, delta_names)))
    if masked(spelled := " ".join((shape.label, *shape.names))) != spelled:
        return None
    needed, optional = _FIELDS.get(family(shape.label), ((), ()))
    known = needed + optional
    for part in (shape.names, shape.delta_names):
        last = part[-1] if part else ""
        mangled = last not in known and any(name.startswith(last) or last.startswith(name) for name in known)
        if part and (mangled or not set(needed) <= set(part)):
            return None
    return shape if len(set(shape.delta_names) & set(shape.names)) == len(delta_names) else None


def read_sample(words: list[bytes]) -> Sample | None:
    end = words.index(b"--") if b"--" in words else len(words)
    if end % 2 == 0 or not 3 <= end <= 2 * MOST_FIELDS + 1:
        return None
    interval = words[end:]
    if interval and (len(interval) % 2 or len(interval) < 6 or interval[1] != b"interval" or interval[3] != b"seconds"):
        return None
    values = numbers(words[1:end:2] + interval[2::2])
    if values is None or max(values) >= LARGEST or min(values) <= -LARGEST:
        return None
    shape = _shape(words[0], tuple(words[2:end:2]), tuple(interval[5::2]))
    if shape is None:
        return None
    count = end // 2
    dt = values[count] if interval and values[count] >= 1e-6 else 0.0
    return Sample(shape, values[:count], dt, values[count + 1 :])


def _read_body(body: bytes, marked: bool) -> Content | None:
    """None for a message."""
    words = body.split(None, 4 * MOST_FIELDS + 6)
    if not words or words == [b"mem"]:
        return None
    sample = read_sample(words)
    # Prose can look like a sample too: "copied 12 files".
    if sample and ((marked and words[0] not in _MESSAGE_WORDS) or sample.dt or is_known(words[0])):
        return sample
    if is_known(words[0]) or b" -- interval " in body:
        return "malformed"
    return "old" if _OLD_BODY.match(body) else None


def read_line(line: bytes, *, may_be_glued: bool = True) -> list[Event]:
    """What the line says; nothing for a message or a task's own output."""
    match = PREFIX.match(line)
    stamp, job, task = match.groups() if match else (None, None, None)
    text = line[match.end() :] if match else line
    contents: list[Content | None]
    if job and not text.startswith((b"stderr", MARKER)):
        contents = [_read_controller(text)]
    elif MARKER in text:
        before, *bodies = text.split(MARKER)
        contents = [_read_body(body, True) for body in bodies]
        if not job and is_known(before.partition(b" ")[0]):
            contents.insert(0, _read_body(before, False))
    elif job:
        return []
    else:
        contents = [_read_body(text, False) or (None if match or text.strip() in (b"", b"mem") else "malformed")]
    whole = len(contents) == 1 and isinstance(contents[0], Sample) and match and text.find(MARKER) <= 7
    if may_be_glued and not whole and len(parts := _GLUED.split(line.lstrip(), 64)) > 1:
        return [event for part in parts for event in read_line(part, may_be_glued=False)]
    return [Event(stamp, job, task or b"", content) for content in contents if content]


def _read_controller(text: bytes) -> Content | None:
    if started := _STARTED.match(text):
        return Started(started[1])
    ended = _ENDED.match(text)
    return Ended(ended[1] or ended[2], int(ended[3])) if ended else None


class IntervalClock:
    """Time for a log with no timestamps: each label's intervals, added up."""

    def __init__(self) -> None:
        self.now = 0.0
        self._labels: dict[str, float] = {}

    def add(self, sample: Sample) -> float:
        label = sample.shape.label
        if len(self._labels) < 100 or label in self._labels:
            if sample.dt:
                self._labels[label] = self._labels.get(label, max(0.0, self.now - sample.dt)) + sample.dt
                self.now = max(self.now, self._labels[label])
            else:
                self._labels[label] = self.now
        return self.now

    def __call__(self, line: bytes) -> float | None:
        times = [self.add(event.content) for event in read_line(line) if isinstance(event.content, Sample)]
        return times[-1] if times else None


_SECRETS = re.compile(
    r"(?i)((?:token|secret|password|passwd|api_?key)[\w-]{0,30}(?:\\?['\"])?\s{0,3}[=:]\s{0,3}(?:\\?['\"])?"
    r"|(?:bearer|oauth2) )[^\s'\",\\]+"
    r"|(v2/[a-z0-9]{5}-[a-z0-9]{5}-[a-z0-9]{15}/)[a-z0-9]+"
    r"|((?:\+|%2B)[AR](?:[a-z0-9]{5}-)?)[0-9a-f]{16,}"
    r"|(?<![a-z0-9])(?=[a-z0-9]{0,60}[g-z])[a-z0-9]{41,}"
)


def masked(text: str) -> str:
    """Without API tokens and Keep signatures."""
    return _SECRETS.sub(lambda match: (match[1] or match[2] or match[3] or "") + "***", text)
