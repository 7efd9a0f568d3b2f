"""Folds the logs of one or more managers into runs."""

from __future__ import annotations

from collections.abc import Sequence

from bftop.panels.units import Zone
from bftop.replay.kind import Fold
from bftop.replay.moments import SteadyClock
from bftop.workqueue.run import MOST_TASKS, MOST_WORKERS, Run

MOST_RUNS = 10_000

UNREADABLE = (ValueError, IndexError, OverflowError)
"""What a cut or garbled line raises on its way through a reader."""


class Manager:
    """The runs in one set of logs."""

    def __init__(self, *, keeps_history: bool) -> None:
        self.keeps_history = keeps_history
        self.runs: list[Run] = []
        self.notes: dict[str, None] = {}

    def believed(self) -> list[Run]:
        return [run for run in self.runs if run.start is not None]

    def current(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    def begin(self, engine: str, pid: bytes = b"") -> Run:
        if len(self.runs) >= MOST_RUNS:
            del self.runs[0]
            self.notes[f"only the last {MOST_RUNS:,} runs are kept"] = None
        self.runs.append(Run(engine, keeps_history=self.keeps_history))
        self.runs[-1].pid = pid
        return self.runs[-1]


class Reader:
    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self.clock = SteadyClock()
        """For lines that come in bulk."""

    def feed(self, lines: list[bytes], now: float | None) -> int:
        """Returns how many lines were skipped."""
        raise NotImplementedError


class Cluster(Fold):
    def __init__(self, readers: Sequence[Reader], notes: Sequence[str], zone: Zone) -> None:
        super().__init__()
        self.zone = zone
        self._readers = readers
        self._managers = list(dict.fromkeys(reader.manager for reader in readers))
        self._latest = self._managers[0]
        self._notes = notes

    @property
    def runs(self) -> list[Run]:
        runs = [run for manager in self._managers for run in manager.believed()]
        return sorted(runs, key=lambda run: run.start or 0.0) if len(self._managers) > 1 else runs

    @property
    def current(self) -> Run | None:
        return self._latest.current()

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        reader = self._readers[track]
        self.skipped += reader.feed(records, now)
        if reader.manager is not self._latest and reader.manager.current():
            self._latest = reader.manager

    def notes(self) -> list[str]:
        runs = self.runs
        notes = {
            "the log begins in the middle of a run, so earlier tasks and workers are missing": any(
                run.began_late for run in runs
            ),
            f"only {MOST_TASKS:,} tasks and {MOST_WORKERS:,} workers of a run are read": any(
                run.over_limit for run in runs
            ),
        }
        own = dict.fromkeys(note for manager in self._managers for note in manager.notes)
        return [*self._notes, *own, *(note for note, applies in notes.items() if applies)]
