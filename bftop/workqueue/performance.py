"""The performance log: rows of counters, with no detail of workers or tasks."""

from __future__ import annotations

import re

from bftop.panels.text import decode
from bftop.workqueue.model import Manager, Reader
from bftop.workqueue.transactions import stamp_of

HEADER = re.compile(rb"(?m)^\s*#\s*timestamp\s.*\b(?:total_)?workers_(?:connected|init)\b")

_RENAMED = {
    "total_workers_connected": "workers_connected",
    "total_workers_joined": "workers_joined",
    "total_tasks_complete": "tasks_done",
    "total_tasks_cancelled": "tasks_cancelled",
    "total_bytes_sent": "bytes_sent",
    "total_bytes_received": "bytes_received",
}
_CAVEAT = "a performance log has counters only: 'failed' ignores exit codes, and 'done' is no count of successes"


class PerformanceReader(Reader):
    def __init__(self, manager: Manager) -> None:
        super().__init__(manager)
        self._names: list[str] = []
        manager.notes[_CAVEAT] = None

    def feed(self, lines: list[bytes], now: float | None) -> int:
        skipped = 0
        for line in lines:
            if HEADER.match(line):
                self._names = [_RENAMED.get(name, name) for name in decode(line).replace("#", " ").split()]
                self.manager.begin("TaskVine" if "workers_slow" in self._names else "Work Queue").counters = {}
            elif line.strip() and not line.lstrip().startswith(b"#"):
                skipped += not self._take_row(line, now)
        return skipped

    def _take_row(self, line: bytes, now: float | None) -> bool:
        try:
            row = dict(zip(self._names, map(float, line.split()), strict=True))
        except ValueError:
            return False
        time = stamp_of(line)
        if time is None or not sum(map(abs, row.values())) < 1e30:
            return False
        run = self.manager.runs[-1]
        run.tick(self.clock.advance(time) if now is None else now)
        run.counters = row
        return True
