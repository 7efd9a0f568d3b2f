"""The transactions log: each change of a task or a worker."""

from __future__ import annotations

import re

from bftop.panels.text import decode
from bftop.workqueue.model import UNREADABLE, Manager, Reader
from bftop.workqueue.parts import OUTCOMES, Task, Worker
from bftop.workqueue.run import Run

RECORD = re.compile(rb"(?m)^\s*(\d{15,17}) +(\d+) +(?:MANAGER|MASTER|TASK|WORKER|CATEGORY|TRANSFER) ")

_NUMBER = rb'":\s*\[\s*(-?[0-9][0-9.e+-]*)\s*,'
_RESOURCE = re.compile(rb'"(cores|memory|disk|gpus)' + _NUMBER)
_CORES = re.compile(rb'"cores' + _NUMBER)
_WALL_TIME = re.compile(rb'\} \{.*?"wall_time' + _NUMBER + rb'\s*"s"')
_ORDERLY = {b"EXPLICIT": "released", b"IDLE_OUT": "idle", b"STATUS_WORKER": "only a status query"}
_LOSSES = {
    b"FAILURE": "its connection broke",
    b"FAST_ABORT": "dropped as too slow",
    b"XFER_ERRORS": "too many transfer errors",
}
_NEVER_RAN = (b"INPUT_MISS", b"FORSAKEN")
_MIB = 1 << 20


def stamp_of(line: bytes) -> float | None:
    """Epoch microseconds in the first column, as in the performance log too."""
    first = line.lstrip()[:18].partition(b" ")[0]
    return int(first) / 1e6 if 15 <= len(first) <= 17 and first.isdigit() else None


class TransactionsReader(Reader):
    def __init__(self, manager: Manager, *, engine: str) -> None:
        super().__init__(manager)
        self.aided_run: Run | None = None
        """One whose files and exit codes come from a debug log."""
        self._run = Run(engine, keeps_history=False)
        self._pid = b""
        self._by_id: dict[bytes, Worker] = {}
        self._inputs: list[tuple[bytes, int, bool]] = []
        """Work Queue names a task's inputs before it names the worker."""
        self._input_s = 0.0
        self._uncached: dict[int, list[bytes]] = {}

    @property
    def _tracks_files(self) -> bool:
        return self._run.keeps_history and self._run is not self.aided_run

    def feed(self, lines: list[bytes], now: float | None) -> int:
        skipped = 0
        for line in lines:
            words = line.split(None, 7)
            if not words or words[0].startswith(b"#"):
                continue
            try:
                if not (15 <= len(words[0]) <= 17 and words[1].isdigit() and words[2].isupper()):
                    raise ValueError(line)
                time, kind = int(words[0]) / 1e6, words[2]
                starts = kind in (b"MANAGER", b"MASTER") and b"START" in words[3:5]
                if starts or words[1] != self._pid:
                    self._begin(words, starts)
                self._run.tick(self.clock.advance(time) if now is None else now)
                if kind == b"TASK":
                    self._task(self._run.task(int(words[3])), words, line)
                elif kind == b"WORKER":
                    self._worker(words, line)
                elif kind == b"TRANSFER":
                    self._task_transfer(line.split(None, 8))
                elif kind in (b"MANAGER", b"MASTER"):
                    self._run.ended = b"END" in words[3:5]
            except UNREADABLE:
                skipped += 1
        return skipped

    def _begin(self, words: list[bytes], starts: bool) -> None:
        engine = self._run.engine if not starts else "Work Queue" if words[3] == b"START" else "TaskVine"
        self._run, self._pid = self.manager.begin(engine, words[1]), words[1]
        self._run.began_late, self._run.logs_queue = not starts, True
        self._by_id, self._inputs, self._uncached = {}, [], {}

    def _named(self, name: bytes) -> Worker:
        """By TaskVine's worker ID, or by address."""
        worker = self._by_id.get(name)
        return worker if worker and worker.left is None else self._run.join(decode(name))

    def _task(self, task: Task, words: list[bytes], line: bytes) -> None:
        run, state = self._run, words[4]
        if state in (b"WAITING", b"READY"):
            task.category = decode(words[5][:64])
            run.queue(task)
        elif state == b"RUNNING":
            if len(words) < 7:
                raise ValueError(line)
            self._dispatch(task, self._named(words[5]), line)
        elif state == b"WAITING_RETRIEVAL":
            if worker := task.worker or (self._named(words[5]) if run.began_late else None):
                run.hear(task, worker)
        elif state == b"CANCELED" or (state in (b"RETRIEVED", b"DONE") and words[5] in (b"CANCELLED", b"CANCELED")):
            self._drop_inputs(task)
            run.cancel(task)
        elif state in (b"RETRIEVED", b"DONE") and task.state not in OUTCOMES:
            self._finish(task, words, line)

    def _dispatch(self, task: Task, worker: Worker, line: bytes) -> None:
        cores = _CORES.search(line)
        worker.transfer_s += self._input_s
        self._run.dispatch(task, worker, float(cores[1]) if cores else 1.0)
        self._run.talking = (worker, True)
        for name, size, _ in self._inputs:
            self._run.files.mention(name)
            worker.files[name] = size or worker.files.get(name)
        if uncached := [name for name, _, cached in self._inputs if not cached]:
            self._uncached[task.id] = uncached
        self._inputs, self._input_s = [], 0.0

    def _drop_inputs(self, task: Task) -> None:
        for name in self._uncached.pop(task.id, ()):
            if task.worker:
                task.worker.files.pop(name, None)

    def _finish(self, task: Task, words: list[bytes], line: bytes) -> None:
        result = words[5]
        if words[4] == b"RETRIEVED" and b"{" not in line and len(words) > 6:
            raise ValueError(line)  # Cut short, perhaps within the exit code.
        if len(words) == 6 and result != b"SUCCESS" and b"SUCCESS".startswith(result):
            raise ValueError(line)
        if len(words) > 6 and not words[6].startswith(b"{"):
            code = int(words[6])
            task.exit_code = None if result.startswith(_NEVER_RAN) or (code == -1 and result != b"SUCCESS") else code
        elif self._run is not self.aided_run:
            self.manager.notes["where the log has no exit codes, a task that ran counts as succeeded"] = None
        if result != b"SUCCESS":
            task.problem = re.sub("miss$", "missing", decode(result[:40]).lower().replace("_", " "))
        if wall_time := _WALL_TIME.search(line):
            self._run.note_run_time(task, float(wall_time[1]))
        self._drop_inputs(task)
        self._run.finish(task)
        if task.worker:
            self._run.talking = (task.worker, False)

    def _worker(self, words: list[bytes], line: bytes) -> None:
        run, name = self._run, words[3]
        # Work Queue puts the address before the event, and TaskVine after it.
        event, detail = (words[5], words[4]) if b":" in words[4] else (words[4], b"".join(words[5:6]))
        if name == b"(null)":
            return
        if event == b"CONNECTION":
            self._by_id[name] = run.join(decode(detail or words[5]))
        elif (
            worker := self._by_id.get(name) or run.workers.get(decode(name if event is words[4] else detail))
        ) is None or worker.left is not None:
            return
        elif event == b"DISCONNECTION":
            self._leave(worker, words[-1])
        elif event == b"RESOURCES":
            for resource, total in _RESOURCE.findall(line):
                run.report(worker, resource.decode(), max(0.0, float(total)))
        elif event == b"TRANSFER":
            self._worker_transfer(worker, detail == b"INPUT", line.split(None, 6)[6].rstrip())
        elif event == b"CACHE_UPDATE" and self._tracks_files:
            run.files.mention(detail)
            worker.files[detail] = int(float(words[6]))

    def _leave(self, worker: Worker, why: bytes) -> None:
        if why == b"DISCONNECTION":
            self.manager.notes["the log gives no reasons why workers left, so only those with tasks count as lost"] = (
                None
            )
            self._run.leave(worker, "no reason is logged", lost=bool(worker.tasks))
        else:
            self._run.leave(
                worker, _ORDERLY.get(why) or _LOSSES.get(why, "no reason is logged"), lost=why not in _ORDERLY
            )

    def _task_transfer(self, words: list[bytes]) -> None:
        size, seconds, is_input = round(float(words[6]) * _MIB), float(words[7]), words[3] == b"INPUT"
        self._run.moved(size, to_worker=is_input)
        if is_input and 0 <= seconds < 1e9:
            self._input_s += seconds
            if self._tracks_files and len(self._inputs) < 10_000:
                self._inputs.append((words[8].rstrip(), size, words[5] != b"0"))

    def _worker_transfer(self, worker: Worker, is_input: bool, text: bytes) -> None:
        """The name may hold spaces, so the figures are read from the right."""
        if b"." in text.rpartition(b" ")[2]:
            name, megabytes, duration = text.rsplit(None, 2)
            size, seconds = round(float(megabytes) * _MIB), float(duration)
        else:
            name, length, microseconds, _ = text.rsplit(None, 3)
            size, seconds = int(length), int(microseconds) / 1e6
        self._run.moved(size, to_worker=is_input)
        self._run.talking = (worker, is_input)
        if is_input and 0 <= seconds < 1e9:
            worker.transfer_s += seconds
            if self._tracks_files:
                self._run.files.mention(name)
                worker.files[name] = size
