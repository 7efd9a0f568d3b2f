"""One block's timings and packet counters over the recent past."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

from bftop.bifrost.sample import Point, parse_point, typed, whole_number

WINDOW_S = 5.0
PACKET_WINDOW_S = 10.0
HISTORY = 120
"""Samples kept for a sparkline."""

_TIMINGS = ("acquire_time", "reserve_time", "process_time")
_LONGEST_GULP_S = 1e7
_SLOWEST_PACE_S = 15.0
_CAPTURE_BUFFERS = 2
_CAPTURES = ("udp_capture", "udp_verbs_capture", "udp_sniffer", "disk_reader")
_SENDERS = ("udp_transmit", "udp_verbs_transmit", "disk_writer")


class Counters(NamedTuple):
    time: float
    good_bytes: int
    missing_bytes: int
    packets: int | None
    late: int | None
    invalid: int | None


class Packets:
    """Rates come from the times at which the file was written, not from the times it was read."""

    def __init__(self) -> None:
        self.receives = True
        self.readings: list[Counters] = []
        self.moved_at: float | None = None
        """When the counters were last seen to rise."""
        self.moved_after = 0.0
        """The reading before that one. They rose at some time between the two."""
        self.first_at = 0.0
        self.flow_period = 0.0
        """The gulp period while data flowed; a silent capture's is just its socket's time-out."""
        self.silent = False
        self._doubted_rises = 0
        self.rate_history: list[float | None] = []
        self.loss_history: list[float | None] = []

    @property
    def is_unfed(self) -> bool:
        """It has written its counters since they last rose, so it waits for packets and not for room."""
        return (len(self.readings) > 1 or self._doubted_rises > 0) and self.readings[-1].time > (self.moved_at or 0.0)

    def add(self, counters: Counters, *, doubt: int = 0) -> None:
        """The first `doubt` rises in a row do not count as a flow."""
        last = self.readings[-1] if self.readings else None
        if last is None:
            self.first_at = counters.time
        elif counters.time == last.time:
            return
        elif counters.time < last.time or any(
            new is not None and old is not None and new < old for new, old in zip(counters[1:], last[1:], strict=True)
        ):
            # The block was made again, as on retuning: a new baseline.
            self.readings, self.moved_at, self.moved_after = [], counters.time, last.time
        elif (counters.good_bytes, counters.packets) != (last.good_bytes, last.packets):
            if self.silent and self.receives:
                self.readings = []
            self._doubted_rises = self._doubted_rises + 1 if self._doubted_rises < doubt else 0
            if not self._doubted_rises:
                self.moved_at, self.moved_after = counters.time, last.time
        else:
            self._doubted_rises = 0
        self.readings.append(counters)
        while len(self.readings) > 2 and self.readings[1].time <= counters.time - PACKET_WINDOW_S:
            del self.readings[0]

    def per_second(self, field: str, span: int = 0) -> float | None:
        """Over the window, or over the last `span` readings."""
        if len(self.readings) < 2 or self.silent:
            return None
        first, last = self.readings[-span], self.readings[-1]
        old, new = getattr(first, field), getattr(last, field)
        return None if old is None or new is None else float((new - old) / (last.time - first.time))

    def loss(self, span: int = 0) -> float | None:
        good, missing = self.per_second("good_bytes", span), self.per_second("missing_bytes", span)
        return missing / (good + missing) if good is not None and missing is not None and good + missing else None

    @property
    def spacing(self) -> float:
        """The longest recent time between two readings."""
        return max((new.time - old.time for old, new in pairwise(self.readings)), default=0.0)

    @property
    def total_loss(self) -> float | None:
        last = self.readings[-1]
        total = last.good_bytes + last.missing_bytes
        return last.missing_bytes / total if total else None

    def remember(self) -> None:
        self.rate_history.append(self.per_second("good_bytes", 2))
        self.loss_history.append(self.loss(2))
        del self.rate_history[:-HISTORY], self.loss_history[:-HISTORY]


class Block:
    def __init__(self, name: str) -> None:
        self.name = name
        self.short_name = name
        self.paths: list[str] = []
        self.cores: tuple[int, ...] = ()
        self.gpus: tuple[int, ...] = ()
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        """Keys of rings."""
        self.sources: int | None = None
        self.acquire: float | None = None
        self.reserve: float | None = None
        self.process: float | None = None
        self.garbled = False
        """A timing that is None could not be read; otherwise it does not apply."""
        self.updated: float | None = None
        """When `perf` was written; None for a block that has no timings."""
        self.gulp = 0.0
        self.longest_wait = 0.0
        """The greatest age that `perf` reached before a recent update."""
        self.updates = 0
        self.busy: float | None = None
        self.starved: float | None = None
        self.blocked: float | None = None
        self.state = "unknown"
        self.overdue = False
        self.history = bytearray()
        self.packets: Packets | None = None
        self.errors: int | None = None
        self.error_text = ""
        self.error_rose_at: float | None = None
        self._timings_named = 0
        self._window: list[tuple[float, float, float, float, float]] = []
        """For each recent gulp: when it was written, its three timings, and the wait before it."""

    @property
    def is_source(self) -> bool:
        """Its waiting for data counts as processing, so it looks busy when all is well."""
        return not self.inputs and (bool(self.outputs) or self.acquire is None)

    @property
    def is_capture(self) -> bool:
        return self.packets is not None and self.packets.receives

    @property
    def period(self) -> float:
        """Time between updates. Integrating blocks write less often than their timings add up to."""
        return max(self.gulp, self.longest_wait)

    @property
    def usual_period(self) -> float:
        """The period without one earlier hiccup."""
        waits = [gulp[4] for gulp in self._window]
        return max(self.gulp, *waits[-1:], *sorted(waits)[-2:-1], 0.0)

    def read_timings(self, point: Point, previous_sample: float) -> None:
        words = point[1].split()
        try:
            if (
                len(words) != 9
                or words[0] != "acquire_time"
                or words[3] != "reserve_time"
                or words[6] != "process_time"
            ):
                raise ValueError
            acquire, reserve, process, named = float(words[2]), float(words[5]), float(words[8]), 3
        except ValueError:
            fields = parse_point(point[1])
            values = [typed(fields.get(key, "")) for key in _TIMINGS]
            named = 3 - values.count("")
            if not named or named < self._timings_named:
                return  # Cut short: no news.
            acquire, reserve, process = (
                float(value) if not isinstance(value, str) else -1.0 if value == "" and named > 1 else math.nan
                for value in values
            )
        self._timings_named = named
        self.garbled = not abs(acquire) + abs(reserve) + abs(process) < _LONGEST_GULP_S
        self.acquire = acquire if 0.0 <= acquire < _LONGEST_GULP_S else None
        self.reserve = reserve if 0.0 <= reserve < _LONGEST_GULP_S else None
        self.process = process if 0.0 <= process < _LONGEST_GULP_S else None
        acquire, reserve, process = self.acquire or 0.0, self.reserve or 0.0, self.process or 0.0
        self.gulp = acquire + reserve + process
        written, window, updated = point[0] / 1000, self._window, self.updated
        waited, oldest = 0.0, written - WINDOW_S
        if written == updated:
            waited = window.pop()[4]
        elif updated is not None:
            self.updates += 1
            waited = (previous_sample if previous_sample < written else written) - updated
            if written < updated:
                window.clear()
            elif self.overdue and waited > _SLOWEST_PACE_S:
                # That was a fault, and says nothing about its own pace.
                waited = 0.0
        self.updated = written
        while window and window[0][0] < oldest:
            del window[0]
        if self.garbled:
            acquire = reserve = process = 0.0
        gulp, longest = (written, acquire, reserve, process, waited), waited
        for _, old_acquire, old_reserve, old_process, old_waited in window:
            acquire += old_acquire
            reserve += old_reserve
            process += old_process
            if old_waited > longest:
                longest = old_waited
        window.append(gulp)
        self.longest_wait = longest
        total = acquire + reserve + process
        if total > 0.0 and self.process is not None and not self.garbled:
            self.busy, self.starved, self.blocked = process / total, acquire / total, reserve / total
        else:
            self.busy = self.starved = self.blocked = None

    def read_counters(self, point: Point) -> None:
        fields = parse_point(point[1]) if "ngood_bytes" in point[1] else {}
        good, missing = whole_number(fields, "ngood_bytes"), whole_number(fields, "nmissing_bytes")
        if good is None or missing is None or good < 0 or missing < 0:
            return
        others = [whole_number(fields, key) for key in ("nvalid", "nlate", "ninvalid")]
        counters = Counters(point[0] / 1000, good, missing, *others)
        if self.packets is None:
            self.packets = Packets()
            self.find_direction()
        elif self.packets.readings and counters.count(None) > self.packets.readings[-1].count(None):
            return  # Cut short: no news.
        # When packets stop, each time-out of the socket flushes one of the capture's buffers into the counters.
        self.packets.add(counters, doubt=_CAPTURE_BUFFERS if self.state == "no_data" else 0)
        if self.packets.moved_at == counters.time:
            self.packets.flow_period = min(self.gulp, self.packets.flow_period * 2 or self.gulp)

    def find_direction(self) -> None:
        """Senders and captures have the same counters; only captures have an output ring and sizes."""
        if self.packets:
            name = self.name.rpartition("/")[2]
            points = {path.rpartition("/")[2] for path in self.paths}
            self.packets.receives = bool(points & {"out", "sizes", "chans"}) or (
                not name.startswith(_SENDERS) and (name.startswith(_CAPTURES) or ("perf" in points and not self.inputs))
            )

    def read_errors(self, point: Point) -> None:
        fields = parse_point(point[1])
        errors = whole_number(fields, "nerror")
        if errors is None:
            return
        if self.errors is not None and errors > self.errors:
            self.error_rose_at = point[0] / 1000
        self.errors, self.error_text = errors, fields.get("last", self.error_text)[:300]
