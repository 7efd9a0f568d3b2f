"""The process behind a folder of monitor points."""

from __future__ import annotations

import contextlib
import os
import time

import psutil

from bftop.bifrost.sample import Process

# Start times are derived from the boot time, which is known only roughly.
_START_SLACK_S = 2.0
_MOST_ARGUMENTS = 256
_SIZES_EVERY_S = 4.5


class ProcessReader:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._process: psutil.Process | None = None
        self._known = Process("running")
        self._sizes: tuple[int | None, int | None] = (None, None)
        self._sizes_due = 0.0

    def read(self, last_write: float) -> Process:
        """`last_write` is when the folder last changed: a process that started later is not its writer."""
        try:
            if self._process is None and not self._adopt(last_write):
                return self._exited()
            assert self._process
            with self._process.oneshot():
                status = self._process.status()
                if status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD):
                    return self._exited()
                times = self._process.cpu_times()
                if time.monotonic() >= self._sizes_due:
                    self._sizes_due = time.monotonic() + _SIZES_EVERY_S
                    self._sizes = self._process.memory_info().rss, self._process.num_threads()
                return self._known._replace(
                    state="stopped" if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP) else "running",
                    cpu_ms=round((times.user + times.system) * 1000),
                    rss=self._sizes[0],
                    threads=self._sizes[1],
                )
        except psutil.NoSuchProcess:
            return self._known if self._is_hidden() else self._exited()
        except (psutil.Error, OSError):
            return self._known

    @property
    def adopted(self) -> bool:
        return self._process is not None

    def was_replaced(self) -> bool:
        """Whether the PID now belongs to another process."""
        return self._process is not None and not self._process.is_running()

    def _adopt(self, last_write: float) -> bool:
        process = psutil.Process(self._pid)
        started = process.create_time()
        if started > last_write + _START_SLACK_S:
            return False
        self._process, self._known = process, Process("running", started=round(started, 2))
        self._sizes_due = 0.0
        with contextlib.suppress(psutil.AccessDenied):
            self._known = self._known._replace(user=process.username())
            argv = process.cmdline() or [process.name()]
            self._known = self._known._replace(argv=tuple(word[:4096] for word in argv[:_MOST_ARGUMENTS]))
        return True

    def _exited(self) -> Process:
        self._process = None
        return self._known._replace(state="exited")

    def _is_hidden(self) -> bool:
        """With /proc mounted `hidepid`, another user's process exists but cannot be seen."""
        try:
            os.getpgid(self._pid)
        except OSError:
            return False
        return not os.path.exists(f"/proc/{self._pid}")
