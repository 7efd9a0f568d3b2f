"""Fuzzes one reader with atheris: `python tests/fuzz.py TARGET [SECONDS]`. pytest runs the targets on their seeds."""

import contextlib
import json
import math
import os
import struct
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    import atheris

# Coverage of the drawing code would only slow the search down.
_DRAWING = [
    "bftop.panels",
    "bftop.workqueue.grid",
    *(f"bftop.{kind}.views" for kind in ("bifrost", "crunchstat", "workqueue", "swf", "dprof", "lifecycle")),
]

with (
    atheris.instrument_imports(include=["bftop"], exclude=_DRAWING)
    if __name__ == "__main__"
    else contextlib.nullcontext()
):
    from bftop.bifrost.collect import ringlayout
    from bftop.bifrost.recording import frames
    from bftop.bifrost.recording.codec import Encoder
    from bftop.bifrost.sample import Host, PipelineSample, Process, Sample, Update
    from bftop.errors import Failure
    from bftop.kinds import KINDS
    from bftop.outputs.structured import csv_cell, to_json
    from bftop.panels.dashboard import Dashboard
    from bftop.panels.text import decode, line_width, plain
    from bftop.replay.kind import Settings
    from bftop.replay.log import Log
    from bftop.replay.moments import Moment
    from bftop.replay.player import Player
    from bftop.replay.tape import BulkReader

    for load in KINDS.values():
        load()

FIXTURES = Path(__file__).parent.parent / "fixtures"


def read_and_draw(kind, files):
    """Only a `Failure` may come out, and only clean frames. A third of the inputs are played as well as summed."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Failure):
        paths = [os.path.join(folder, name) for name in files]
        for path, data in zip(paths, files.values(), strict=True):
            Path(path).write_bytes(data)
        with contextlib.closing(Log(paths, KINDS, Settings(totals_only=True), forced=kind)) as log:
            reader = BulkReader(log.plan)
            while not reader.finished:
                reader.advance(math.inf)
            log.check(reader.fold)
            summary = log.kind.summary(reader.fold, log.settings)
            to_json([summary.data(), list(summary.lines), [list(map(csv_cell, row)) for row in summary.table]])
        if sum(data) % 3:
            return
        with contextlib.closing(Log(paths, KINDS, Settings(), forced=kind)) as log:
            player = Player(log, None, Moment("share", 1.0 if len(data) % 2 else 0.6))
            player.paused, dashboard = True, Dashboard(player, log.kind.layout(log.settings))
            while player.work() == 0:
                pass
            for key in (str(len(data) % 6 + 1), "down", "z", "enter"):
                for line in dashboard.frame(90, 16):
                    assert line_width(line) == 90 and plain(line).isprintable()
                dashboard.press(key)
            dashboard.frame(90, 16)
            if log.kind.has_samples:
                to_json(log.kind.samples(player.reel.state))


def recording(data):
    """A checksum would stop every mutation, so lines of JSON are also packed into sound frames."""
    packed, key = [], 0
    for index, payload in enumerate(data.split(b"\n")[:20]):
        frame, checksum = frames.pack(payload[:1] or b"K", 1_798_167_600 + index, key, payload[1:])
        packed.append(frame)
        key = checksum if payload[:1] == b"K" else key
    read_and_draw("recording", {"r": frames.HEADER + b"".join(packed) + data})


def monitor_points(data):
    """Samples are parted by a form feed; each file is its path and a line end, its text, then a NUL."""
    files, encoder, packed = {}, Encoder(), [frames.HEADER]
    for second, part in enumerate(data.split(b"\f")[:12], 1_798_167_600):
        files = files | {
            decode(path): (second * 1000, decode(text))
            for path, _, text in (each.partition(b"\n") for each in part.split(b"\0"))
        }
        packed.append(
            encoder.encode(
                Update("h", second, Sample(second, 0, Host("h"), (PipelineSample(1, Process("running"), files, {}),)))
            )
        )
    read_and_draw("recording", {"r": b"".join(packed)})


def ring_memory(data):
    def read(address, size):
        return data[address : address + size]

    ring = ringlayout.identify(read, 0, b"r", b"/rings/r")
    if reading := ring and ringlayout.measure(read, ring):
        _, unread, capacity = reading[0]
        assert capacity > 0 and 0 <= (unread or 0) <= capacity


def _pieces(name, head, size=14):
    lines = (FIXTURES / name).read_bytes().splitlines(True)
    return [
        b"".join(lines[:head] + lines[at : at + size]) for at in range(head, len(lines), max(size, len(lines) // 25))
    ]


def _ring_seed():
    memory = bytearray(520)
    ringlayout.HEAD.pack_into(memory, 0, 160, 1, 4096, 16, 256, 272, 1, 0, 100, 100)
    struct.pack_into("<QQ", memory, 128, 168, 8)
    struct.pack_into("<8s8s", memory, 160, b"r", b"/rings/r")
    ringlayout.MAP.pack_into(memory, 336, 400, 1)
    return bytes(memory)


def _recording_seed():
    parts = map(frames.unpack, frames.split((FIXTURES / "v1.bftop").read_bytes(), True)[0][:3])
    return b"\n".join(frame.type + frames.payload_of(frame) for frame in parts)


def _points_seed():
    graph = b"A/out\nring0 : r\0B/in\nring0 : r\0A/sizes\nnsrc : 4\0B/bind\ncore0 : 1\0"
    graph += b"rings/r\nghost : 8\nspan : 1\nstride : 9\nnringlet : 1"
    gulp = b"\fA/perf\nreserve_time : 1\nprocess_time : 1\0B/perf\nacquire_time : 0\nprocess_time : 2\0"
    gulp += b"A/stats\nngood_bytes : %d\nnmissing_bytes : %d\0B/error\nnerror : %d"
    return graph + b"".join(gulp % (at * 9, at * 3, at) for at in range(6))


def _lifecycle_seed():
    return b"\n".join(
        json.dumps(json.loads((FIXTURES / f"lifecycle/{name}.json").read_text())[:2]).encode()
        for name in ("submitted", "sampled")
    )


def _one_file(kind):
    return lambda data: read_and_draw(kind, {"log": data})


def _queue_seeds(name, head, size):
    return [piece for engine in ("workqueue", "taskvine") for piece in _pieces(f"{engine}/{name}.log", head, size)]


TARGETS = {
    "crunchstat": (
        _one_file("crunchstat"),
        [*_pieces("crunch.log", 3), b"crunchstat: mem 5 rss\n", b"2020-01-01T00:00:00.000000000Z mem 5 rss\n" * 3],
    ),
    "debug": (_one_file("workqueue"), _queue_seeds("debug", 0, 36)),
    "transactions": (_one_file("workqueue"), _queue_seeds("transactions", 0, 12)),
    "performance": (_one_file("workqueue"), _queue_seeds("performance", 1, 3)),
    "swf": (
        _one_file("swf"),
        [*_pieces("cluster.swf", 4, 6), b"; OWF Format: 1.0\n1 10 15 35 60 2 0 1 1 1 1 0 1 0 0 0\n"],
    ),
    "dprof": (
        _one_file("dprof"),
        [*_pieces("dprof/tmon.out", 18, 40), b"#fOrTyTwO\nPART2\n+ 1 1 5 a::b\n- 2 2 9 a::b\n"],
    ),
    "lifecycle": (
        lambda data: read_and_draw(
            "lifecycle", dict(zip(("submitted.json", "sampled.json"), data.partition(b"\n")[::2], strict=True))
        ),
        [_lifecycle_seed()],
    ),
    "recording": (recording, [_recording_seed(), b'A["h",false,"down"]']),
    "points": (monitor_points, [_points_seed()]),
    "ring": (ring_memory, [_ring_seed()]),
}

if __name__ == "__main__":
    target, seeds = TARGETS[sys.argv[1]]
    corpus = tempfile.mkdtemp(prefix="bftop-fuzz-")
    for number, seed in enumerate(seeds):
        Path(corpus, str(number)).write_bytes(seed)
    limits = [
        f"-max_total_time={sys.argv[2] if sys.argv[2:] else 300}",
        "-rss_limit_mb=1024",
        "-timeout=10",
        "-max_len=6000",
    ]
    atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", "-print_final_stats=1", *limits], target)
    atheris.Fuzz()
