"""A pipeline simulated gulp by gulp, giving the samples that a collector would. Its truth is known."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bftop.bifrost.recording import frames
from bftop.bifrost.recording.codec import Encoder
from bftop.bifrost.sample import Core, Host, PipelineSample, Point, Process, Sample, Update

EPOCH = 1_798_167_600.0
GULP = 1 << 20


@dataclass
class Stage:
    name: str
    work: Callable[[float], float]
    """Seconds for a gulp that starts at this time; infinity for a thread that has died."""
    feed: int | None = None
    """The stage whose ring it reads."""
    lossy: bool = False
    gulps: int = 0
    began: float = 0.0
    acquired: float | None = None
    reserved: float | None = None
    done: float = math.inf


class SimulatedPipeline:
    def __init__(
        self, pid: int, stages: Sequence[Stage], depth: int = 16, argv: tuple[str, ...] = ("pipeline.py",)
    ) -> None:
        self._pid, self._stages, self._depth, self._argv = pid, stages, depth, argv
        self._readers = [[each for each in stages if each.feed == index] for index in range(len(stages))]
        self._now = 0.0
        self._files: dict[str, Point] = {}
        for index, stage in enumerate(stages):
            self._write(f"{stage.name}/bind", {"ncore": 1, "core0": index % 8})
            if stage.feed is not None:
                self._write(f"{stage.name}/in", {"nring": 1, "ring0": f"ring-{stage.feed}"})
            if self._readers[index]:
                self._write(f"{stage.name}/out", {"nring": 1, "ring0": f"ring-{index}"})
                sizes = {"ghost": GULP * depth, "span": GULP, "stride": GULP * (depth + 1), "nringlet": 1}
                self._write(f"rings/ring-{index}", {"space": "system", **sizes})
        self._start_what_can()

    def _write(self, path: str, fields: dict[str, object]) -> None:
        text = "".join(f"{key} : {value}\n" for key, value in fields.items())
        self._files[path] = (int((EPOCH + self._now) * 1000), text)

    def _unread(self, index: int) -> int | None:
        return max(
            (self._stages[index].gulps - each.gulps for each in self._readers[index] if not each.lossy), default=None
        )

    def _start_what_can(self) -> None:
        for index, stage in enumerate(self._stages):
            if stage.acquired is None and (stage.feed is None or self._stages[stage.feed].gulps > stage.gulps):
                stage.acquired = self._now
            if stage.acquired is not None and stage.reserved is None and (self._unread(index) or 0) < self._depth:
                stage.reserved, stage.done = self._now, self._now + stage.work(self._now)

    def _finish(self, index: int) -> None:
        stage = self._stages[index]
        assert stage.acquired is not None and stage.reserved is not None
        # Differences of Unix times, as real timings are.
        began, acquired, reserved, done = (
            EPOCH + time for time in (stage.began, stage.acquired, stage.reserved, stage.done)
        )
        timings = (
            -1 if stage.feed is None else acquired - began,
            reserved - acquired if self._readers[index] else -1,
            done - reserved,
        )
        self._write(
            f"{stage.name}/perf", dict(zip(("acquire_time", "reserve_time", "process_time"), timings, strict=True))
        )
        stage.gulps += 1
        stage.began, stage.acquired, stage.reserved, stage.done = self._now, None, None, math.inf

    def sample(self, time: float, *, measured: bool = True) -> PipelineSample:
        """`time` is seconds since it started, and must not go back."""
        stages = self._stages
        while stages[index := min(range(len(stages)), key=lambda each: stages[each].done)].done <= time:
            self._now = stages[index].done
            self._finish(index)
            self._start_what_can()
        rings = {
            f"rings/ring-{index}": (
                stage.gulps * GULP,
                (unread := self._unread(index)) and unread * GULP,
                self._depth * GULP,
            )
            for index, stage in enumerate(stages)
            if measured and self._readers[index]
        }
        process = Process("running", "operator", self._argv, EPOCH, round(time * 2100), 3 << 30, len(stages) + 1)
        return PipelineSample(self._pid, process, dict(self._files), rings, "" if measured else "not simulated")


def updates(
    pipelines: Sequence[SimulatedPipeline], times: Sequence[float], *, measured: bool = True, name: str = "gpu03"
) -> Iterator[Update]:
    cores = tuple(Core(number, 0, ()) for number in range(8))
    for time in times:
        busy = tuple(20 + (number * 17 + int(time) * 3) % 23 + number * 5 for number in range(8))
        host = Host(name, "/dev/shm/bifrost", "", (3.1, 3.0, 2.9), (61 << 30, 252 << 30), (0, 0), cores, busy, (0,) * 8)
        now = round(EPOCH + time, 3)
        yield Update(
            name, now, Sample(now, EPOCH, host, tuple(each.sample(time, measured=measured) for each in pipelines))
        )


def demo_recording() -> dict[str, bytes]:
    """Three minutes, with a bottleneck and then a stall."""
    noise = random.Random(1)

    def work(usual: float, start: float = 0.0, end: float = 0.0, then: float = 0.0) -> Callable[[float], float]:
        return lambda time: (then if start <= time < end else usual) * noise.uniform(0.95, 1.05)

    stages = [
        Stage("Capture", work(0.1)),
        Stage("Copy", work(0.02), 0),
        Stage("Correlate", work(0.06, 15, 60, 0.125), 1),
        Stage("Accumulate", work(0.03, 120, 120.5, 25), 2),
        Stage("Writer", work(0.01), 3),
    ]
    encoder, pipeline = Encoder(), SimulatedPipeline(41230, stages, argv=("xengine.py", "-p", "0"))
    return {"night.bftop": frames.HEADER + b"".join(map(encoder.encode, updates([pipeline], range(1, 181))))}
