"""One manager's run. The readers of all three logs speak to it in the same few verbs, each at a fixed cost."""

from __future__ import annotations

import heapq
from collections import Counter, deque

from bftop.workqueue.parts import OUTCOMES, Files, Levels, Occupancy, Task, Trend, Worker

MOST_TASKS = 2_000_000
MOST_WORKERS = 200_000
MOST_CORES = 4096

_SLOWEST_KEPT = 50
_LEFT_SHOWN = 200


class Run:
    def __init__(self, engine: str, *, keeps_history: bool) -> None:
        self.engine = engine
        self.pid = b""
        self.keeps_history = keeps_history
        self.start: float | None = None
        self.now = 0.0
        self.ended = False
        self.began_late = False
        """The log does not reach back to the manager's start."""
        self.logs_queue = False
        self.over_limit = False
        self.tasks: dict[int, Task] = {}
        self.states: Counter[str] = Counter()
        self.workers: dict[str, Worker] = {}
        """Those present, by address."""
        self.everyone: list[Worker] = []
        self.recently_left: deque[Worker] = deque(maxlen=_LEFT_SHOWN)
        self.workers_lost = 0
        self.troubled: dict[int, Task] = {}
        self.slowest: list[tuple[float, int]] = []
        self.files = Files()
        self.sent: float | None = None
        self.received: float | None = None
        self.talking: tuple[Worker, bool] | None = None
        """The worker of the last message, and whether the manager sent it."""
        self.counters: dict[str, float] | None = None
        """The latest row, where a performance log is all there is."""
        self.trend: Trend | None = None
        self.cores = self._running_cores = self._fetching_cores = 0.0
        self.running_s = self.transfer_s = self.starved_s = self.idle_s = 0.0
        """Core time: running, waiting on transfers or retrieval, idle with tasks waiting, and idle otherwise."""

    @property
    def knows_queue(self) -> bool:
        return self.logs_queue and not self.began_late

    def levels(self) -> Levels:
        if (counters := self.counters) is not None:
            names = ("workers_connected", "committed_cores", "total_cores", "tasks_waiting", "tasks_running")
            moved = counters["bytes_sent"] + counters.get("bytes_received", 0) if "bytes_sent" in counters else None
            return Levels(*map(counters.get, names), counters.get("tasks_done"), counters.get("tasks_failed"), moved)  # type: ignore[call-arg]
        states = self.states
        return Levels(
            len(self.workers),
            round(self._running_cores + self._fetching_cores, 3),
            self.cores,
            states["waiting"] if self.knows_queue else None,
            states["running"] + states["fetching"],
            states["succeeded"],
            states["failed"],
            None if self.sent is None and self.received is None else (self.sent or 0) + (self.received or 0),
        )

    def tick(self, now: float) -> None:
        """Must come before any change that happens at `now`."""
        if self.start is None:
            self.start = self.now = now
            self.trend = Trend(now) if self.keeps_history else None
        elif now > self.now:
            span, self.now = now - self.now, now
            self.running_s += span * self._running_cores
            self.transfer_s += span * self._fetching_cores
            idle = span * max(0.0, self.cores - self._running_cores - self._fetching_cores)
            if self.states["waiting"]:
                self.starved_s += idle
            else:
                self.idle_s += idle
            if self.trend and now >= self.trend.due:
                self.trend.record(self.levels(), now)

    def moved(self, size: float, *, to_worker: bool) -> None:
        if to_worker:
            self.sent = (self.sent or 0) + size
        else:
            self.received = (self.received or 0) + size

    def join(self, address: str, host: str = "") -> Worker:
        worker = self.workers.get(address)
        if worker is None:
            worker = Worker(address, host, self.now, Occupancy(self.now))
            if len(self.everyone) >= MOST_WORKERS:
                self.over_limit = True
                raise OverflowError
            self.workers[address] = worker
            self.everyone.append(worker)
            self.cores += 1
        return worker

    def report(self, worker: Worker, resource: str, total: float) -> None:
        if not 0 <= total < 1e15:
            raise ValueError(total)
        worker.resources[resource] = total
        if resource == "cores" and worker.left is None:
            self._resize(worker, total)
            for task in worker.tasks.values():
                if task.takes_all:
                    self.allot(task, total / len(worker.tasks))

    def _resize(self, worker: Worker, cores: float) -> None:
        self.cores += min(cores, MOST_CORES) - worker.cores
        worker.cores = min(cores, MOST_CORES)

    def leave(self, worker: Worker, why: str, *, lost: bool) -> None:
        worker.lost_tasks = tuple(worker.tasks)
        for task in list(worker.tasks.values()):
            worker.lost_core_s += task.cores * (self.now - (self.now if task.started is None else task.started))
            self.queue(task)
        worker.left, worker.why, worker.is_lost, worker.files = self.now, why, lost, {}
        self.workers_lost += lost
        self.cores -= worker.cores
        del self.workers[worker.address]
        self.recently_left.append(worker)

    def task(self, number: int) -> Task:
        task = self.tasks.get(number)
        if task is None:
            if len(self.tasks) >= MOST_TASKS:
                self.over_limit = True
                raise OverflowError
            task = self.tasks[number] = Task(number)
            self.states["new"] += 1
        return task

    def _occupy(self, task: Task, sign: int) -> None:
        """Add the task's cores to the totals, or take them away."""
        worker, cores = task.worker, sign * task.cores
        assert worker
        worker.busy += cores
        if task.state == "fetching":
            self._fetching_cores += cores
        else:
            self._running_cores += cores
            if self.keeps_history:
                worker.occupancy.change(self.now, cores)
        if worker.busy > worker.cores and "cores" not in worker.resources:
            self._resize(worker, worker.busy)

    def _move(self, task: Task, state: str, worker: Worker | None = None) -> None:
        old, place = task.state, task.worker
        if place and old in ("running", "fetching"):
            self._occupy(task, -1)
            del place.tasks[task.id]
        elif place and old in OUTCOMES:
            place.succeeded -= old == "succeeded"
            place.failed -= old == "failed"
        self.states[old] -= 1
        self.states[state] += 1
        task.state = state
        if worker:
            task.worker, worker.tasks[task.id] = worker, task
            self._occupy(task, 1)

    def queue(self, task: Task) -> None:
        if task.state != "waiting":
            self._move(task, "waiting")
            if task.attempts:
                task.worker = task.exit_code = task.started = task.heard = task.reported_s = None
                self.troubled[task.id] = task

    def dispatch(self, task: Task, worker: Worker, cores: float = 1.0) -> None:
        """Negative `cores` means the whole worker."""
        self._move(task, "waiting")
        task.takes_all, task.cores = cores < 0, worker.cores if cores < 0 else min(cores, MOST_CORES)
        task.started, task.problem, task.attempts = self.now, "", task.attempts + 1
        task.exit_code = task.heard = task.reported_s = None
        self._move(task, "running", worker)
        # The cores were counted as idle while its inputs were on their way.
        claimed, worker.transfer_s = worker.transfer_s * task.cores, 0.0
        from_starved = min(claimed, self.starved_s)
        from_idle = min(claimed - from_starved, self.idle_s)
        self.starved_s, self.idle_s = self.starved_s - from_starved, self.idle_s - from_idle
        self.transfer_s += from_starved + from_idle

    def allot(self, task: Task, cores: float) -> None:
        if task.state in ("running", "fetching"):
            self._occupy(task, -1)
            task.cores = cores
            self._occupy(task, 1)

    def hear(self, task: Task, worker: Worker) -> None:
        """The task has finished, and waits to be fetched."""
        if worker.left is None and (task.state != "fetching" or task.worker is not worker):
            self._move(task, "fetching", worker)
            task.heard = self.now

    def note_run_time(self, task: Task, seconds: float) -> None:
        """The manager may hear long after the task ended; the difference was spent waiting."""
        if task.reported_s is None and 0 <= seconds < 1e9:
            seen, task.reported_s = task.run_s, seconds
            late = min(self.running_s, max(0.0, (seen or 0.0) - seconds) * task.cores)
            self.running_s, self.transfer_s = self.running_s - late, self.transfer_s + late

    def finish(self, task: Task) -> None:
        """Its exit code and any problem are known by now."""
        first_time, failed = task.state not in OUTCOMES, bool(task.problem or task.exit_code)
        self._move(task, "failed" if failed else "succeeded")
        if task.worker:
            task.worker.failed += failed
            task.worker.succeeded += not failed
        if failed:
            self.troubled[task.id] = task
        if self.keeps_history and first_time and (seconds := task.run_s) is not None:
            (heapq.heappush if len(self.slowest) < _SLOWEST_KEPT else heapq.heappushpop)(
                self.slowest, (seconds, task.id)
            )

    def cancel(self, task: Task) -> None:
        self._move(task, "cancelled")
        task.worker = task.exit_code = None
        task.problem = ""
