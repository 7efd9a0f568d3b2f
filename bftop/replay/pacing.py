"""Runs a tape straight through at the log's pace, for outputs that never seek."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

from bftop.replay.log import Log
from bftop.replay.moments import Moment
from bftop.replay.tape import Tape

_LONGEST_SLEEP_S = 3600.0


class Pacer:
    def __init__(
        self,
        log: Log,
        tape: Tape,
        speed: float,
        sleep: Callable[[float], None] = time.sleep,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self._log = log
        self._tape = tape
        self._speed = speed
        self._sleep = sleep
        self._before_waiting = before_waiting

    def steps(
        self, begin_at: Moment | None = None, end: float = math.inf, *, until_caught_up: bool = False
    ) -> Iterator[bool]:
        """Yields before each moment is fed: whether it is from `begin_at` on. Earlier moments take no time."""
        tape, begin, began_at = self._tape, None, None
        while True:
            upcoming = tape.next_time()
            if upcoming is None:
                if tape.finished or (until_caught_up and self._log.follow):
                    return
                self._before_waiting()
                self._log.wait(1.0)
                continue
            if begin is None and upcoming > -math.inf:
                begin = max(upcoming, begin_at.resolve(upcoming, end, self._log.plan.zone)) if begin_at else upcoming
            if begin is not None and upcoming >= begin and self._speed > 0:
                # Each moment is reckoned from the first, so delays cannot add up to drift.
                began_at = time.monotonic() if began_at is None else began_at
                while (wait := began_at + (upcoming - begin) / self._speed - time.monotonic()) > 0:
                    self._sleep(min(wait, _LONGEST_SLEEP_S))
            yield begin is None or upcoming >= begin
            tape.advance(upcoming)
