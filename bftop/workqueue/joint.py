"""A debug log and a transactions log, read together. Either may hold runs that the other lacks."""

from __future__ import annotations

from bftop.workqueue.debug import DebugReader
from bftop.workqueue.model import Manager, Reader
from bftop.workqueue.parts import OUTCOMES
from bftop.workqueue.run import Run
from bftop.workqueue.transactions import TransactionsReader

# A manager opens one log after the other.
_OPENING_S = 5.0


def _finished(run: Run) -> int:
    return sum(run.states[outcome] for outcome in OUTCOMES)


class Joint(Manager):
    """Each log is read by itself. Two runs of one PID at one time are twins, and count once.

    The transactions log is believed, with names and files from the debug log, unless it has seen fewer tasks end.
    """

    def __init__(self, *, engine: str, keeps_history: bool, logs_transfers: bool) -> None:
        super().__init__(keeps_history=keeps_history)
        self._records = TransactionsReader(self, engine=engine)
        self._aide = DebugReader(self, aide=True, counts_bytes=not logs_transfers)
        self._talk = DebugReader(Manager(keeps_history=keeps_history))
        self._twins: dict[Run, Run] = {}
        """Both ways."""

    def _better(self, recorded: Run) -> Run:
        talked = self._twins.get(recorded)
        return talked if talked and _finished(talked) > _finished(recorded) else recorded

    def believed(self) -> list[Run]:
        alone = [run for run in self._talk.manager.believed() if run not in self._twins]
        return sorted([*map(self._better, super().believed()), *alone], key=lambda run: run.start or 0.0)

    def current(self) -> Run | None:
        recorded, talked = super().current(), self._talk.manager.current()
        if talked and talked not in self._twins and not (recorded and recorded.now > talked.now):
            return talked
        return recorded and self._better(recorded)

    def _latest_twin(self) -> Run | None:
        """The transactions log's latest run, if the debug log's latest is the same one."""
        recorded, talked = super().current(), self._talk.manager.current()
        if not (recorded and talked) or recorded.start is None or talked.start is None:
            return None
        if recorded not in self._twins and talked not in self._twins and recorded.pid == talked.pid:
            apart = max(recorded.start, talked.start) - min(recorded.now, talked.now)
            if apart <= (0.0 if recorded.everyone or talked.everyone else _OPENING_S):
                self._twins[recorded], self._twins[talked] = talked, recorded
                self._records.aided_run = recorded
        return recorded if self._twins.get(talked) is recorded else None

    def feed_records(self, lines: list[bytes], now: float | None) -> int:
        skipped = self._records.feed(lines, now)
        self._latest_twin()
        return skipped

    def feed_talk(self, lines: list[bytes], now: float | None) -> int:
        skipped = self._talk.feed(lines, now)
        if twin := self._latest_twin():
            self._aide.assist(twin)
            self._aide.feed(lines, now)
        return skipped


class JointReader(Reader):
    def __init__(self, joint: Joint, *, is_debug: bool) -> None:
        super().__init__(joint)
        self._joint = joint
        self._is_debug = is_debug

    def feed(self, lines: list[bytes], now: float | None) -> int:
        return self._joint.feed_talk(lines, now) if self._is_debug else self._joint.feed_records(lines, now)
