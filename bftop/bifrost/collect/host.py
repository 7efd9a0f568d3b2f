"""The host's load, cores, memory and GPUs."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections import Counter

import psutil

from bftop.bifrost.collect import topology
from bftop.bifrost.collect.gpu import GpuReader
from bftop.bifrost.sample import Core, Host, Interrupts

_MEMORY_EVERY_S = 5.0
_INTERRUPTS_EVERY_S = 15.0


class HostReader:
    def __init__(self, root: str, interval: float) -> None:
        self._host = Host(os.uname().nodename, root, cores=topology.read_cores())
        self._times: list[tuple[float, float, float]] = []
        self._memory_due = self._interrupts_due = 0.0
        self._served: tuple[float, Counter[tuple[int, str]]] | None = None
        self._gpus = GpuReader(interval)
        self._gpus.start()

    def close(self) -> None:
        self._gpus.close()

    def read(self, now: float, problem: str) -> Host:
        """`now` is monotonic."""
        busy, irq = self._cpu_shares()
        if now >= self._memory_due:
            self._memory_due = now + _MEMORY_EVERY_S
            self._read_memory()
        if now >= self._interrupts_due:
            self._read_interrupts(now)
        try:
            load = tuple(round(value, 2) for value in os.getloadavg())
        except OSError:
            load = ()
        return self._host._replace(problem=problem, load=load, busy=busy, irq=irq, gpus=self._gpus.read())

    def _cpu_shares(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        try:
            # Guest time is already counted in user time.
            times = [(sum(t[:8]), t.idle + t.iowait, t.irq + t.softirq) for t in psutil.cpu_times(percpu=True)]
        except OSError:
            times = []
        before, self._times = self._times, times
        if len(times) != len(self._host.cores):
            cores = topology.read_cores()
            if len(cores) != len(times):
                cores = tuple(Core(number, None, ()) for number in range(len(times)))
            self._host = self._host._replace(cores=cores)
        if len(before) != len(times):
            return (-1,) * len(times), (-1,) * len(times)
        busy, irq = [], []
        for (total, idle, serving), (old_total, old_idle, old_serving) in zip(times, before, strict=True):
            span = total - old_total
            known = span > 0.015
            busy.append(max(0, min(100, round(100 - 100 * (idle - old_idle) / span))) if known else -1)
            irq.append(max(0, min(100, round(100 * (serving - old_serving) / span))) if known else -1)
        return tuple(busy), tuple(irq)

    def _read_memory(self) -> None:
        self._host = self._host._replace(memory=(), swap=())
        with contextlib.suppress(OSError, KeyError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # psutil warns about fields that are not used here.
            memory, swap = psutil.virtual_memory(), psutil.swap_memory()
            used = memory.total - memory.available
            self._host = self._host._replace(memory=(used, memory.total), swap=(swap.used, swap.total))

    def _read_interrupts(self, now: float) -> None:
        served = topology.read_interrupts()
        if self._served is None:
            rates = [Interrupts(core, interface, None) for core, interface in served]
        else:
            then, before = self._served
            rates = [
                Interrupts(core, interface, max(1, round(grown / (now - then))))
                for (core, interface), grown in (served - before).items()
            ]
        # The second reading comes early, so that rates soon exist.
        self._interrupts_due = now + (_INTERRUPTS_EVERY_S if self._served else 0.7)
        self._served = (now, served)
        self._host = self._host._replace(interrupts=tuple(sorted(rates)))
