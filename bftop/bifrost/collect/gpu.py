"""GPU figures through the optional nvidia-ml-py."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import Any

from bftop.bifrost.sample import Gpu

_EVERY_S = 2.0
_STALE_S = 10.0


class GpuReader:
    """The driver can take seconds to answer, or hang, so it is asked from a thread of its own."""

    def __init__(self, interval: float) -> None:
        self._every = max(_EVERY_S, interval)
        self._latest: tuple[float, tuple[Gpu, ...]] = (0.0, ())
        self._stop = threading.Event()

    def start(self) -> None:
        if os.path.exists("/dev/nvidiactl"):
            threading.Thread(target=self.run, name="gpu", daemon=True).start()

    def close(self) -> None:
        self._stop.set()

    def read(self) -> tuple[Gpu, ...]:
        taken, gpus = self._latest
        if time.monotonic() - taken < self._every + _STALE_S:
            return gpus
        return tuple(Gpu(gpu.number, gpu.name, None, None, gpu.memory_total, None) for gpu in gpus)

    def run(self) -> None:
        try:
            import pynvml as nvml
        except ImportError:
            return

        def ask(question: Callable[..., Any], *arguments: object) -> Any:
            try:
                return question(*arguments)
            except nvml.NVMLError:
                return None

        ask(nvml.nvmlInit)
        handles = [ask(nvml.nvmlDeviceGetHandleByIndex, index) for index in range(ask(nvml.nvmlDeviceGetCount) or 0)]
        devices = [
            (index, handle, ask(nvml.nvmlDeviceGetName, handle)) for index, handle in enumerate(handles) if handle
        ]
        while devices:
            gpus = []
            for index, handle, name in devices:
                rates = ask(nvml.nvmlDeviceGetUtilizationRates, handle)
                # The first version of this call counts memory that the driver reserves as used.
                memory = ask(nvml.nvmlDeviceGetMemoryInfo, handle, nvml.nvmlMemory_v2)
                memory = memory or ask(nvml.nvmlDeviceGetMemoryInfo, handle)
                milliwatts = ask(nvml.nvmlDeviceGetPowerUsage, handle)
                used, total = (int(memory.used), int(memory.total)) if memory else (None, None)
                power = None if milliwatts is None else milliwatts / 1000
                gpus.append(Gpu(index, str(name or ""), rates.gpu / 100 if rates else None, used, total, power))
            self._latest = (time.monotonic(), tuple(gpus))
            if self._stop.wait(self._every):
                break
        ask(nvml.nvmlShutdown)
