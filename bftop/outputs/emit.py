"""Writes a log's lines to stdout at the log's own pace."""

from __future__ import annotations

import math
import sys
import time

from bftop.errors import UsageError
from bftop.panels.text import clean
from bftop.replay.kind import Fold
from bftop.replay.log import Log
from bftop.replay.moments import Moment
from bftop.replay.pacing import Pacer
from bftop.replay.tape import Tape


class _Nothing(Fold):
    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        """Lines pass through unread."""


def emit(log: Log, speed: float, begin_at: Moment | None) -> Fold:
    if not (log.kind.is_text and log.plan.one_stream):
        raise UsageError(f"--emit writes one stream of lines, which {log.name} is not; name a single text log")
    to_terminal = sys.stdout.isatty()

    def write(records: list[bytes]) -> None:
        lines = [log.kind.rewrite(record, log.settings) for record in records]
        if to_terminal:
            sys.stdout.write("".join(clean(log.kind.readable(line)) + "\n" for line in lines))
        elif lines:
            sys.stdout.buffer.write(b"\n".join(lines) + b"\n")

    def sleep(seconds: float) -> None:
        sys.stdout.flush()
        time.sleep(seconds)

    end = math.inf
    if begin_at and begin_at.needs_end:
        ahead = Tape(log.plan._replace(fold=_Nothing()))
        for _ in Pacer(log, ahead, 0).steps(until_caught_up=True):
            pass
        end = ahead.time
    tape = Tape(log.plan._replace(fold=_Nothing()))
    pacer = Pacer(log, tape, speed, sleep=sleep, before_waiting=sys.stdout.flush)
    for due in pacer.steps(begin_at, end):
        tape.observer = write if due else None
    return tape.fold
