"""Cores, their NUMA nodes and sibling threads, and which of them serve network interrupts."""

from __future__ import annotations

import os
import re
from collections import Counter

from bftop.bifrost.sample import Core


def _text(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def cpu_list(text: str) -> list[int]:
    """The kernel's `0-3,8` notation."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?", text)
    return [cpu for first, last in ranges for cpu in range(int(first), int(last or first) + 1)]


def read_cores(sysfs: str = "/sys") -> tuple[Core, ...]:
    system = f"{sysfs}/devices/system"
    nodes = {
        cpu: int(name[4:])
        for name in _names(f"{system}/node")
        if re.fullmatch(r"node\d+", name)
        for cpu in cpu_list(_text(f"{system}/node/{name}/cpulist"))
    }
    cores = []
    for cpu in cpu_list(_text(f"{system}/cpu/online")):
        threads = cpu_list(_text(f"{system}/cpu/cpu{cpu}/topology/thread_siblings_list"))
        cores.append(Core(cpu, nodes.get(cpu), tuple(other for other in threads if other != cpu)))
    return tuple(cores)


def read_interrupts(sysfs: str = "/sys", proc: str = "/proc") -> Counter[tuple[int, str]]:
    """Interrupts served so far, by core and network interface."""
    net = f"{sysfs}/class/net"
    interfaces = [name for name in sorted(_names(net)) if os.path.exists(f"{net}/{name}/device")]
    served: Counter[tuple[int, str]] = Counter()
    if not interfaces:
        return served
    owners = {}
    for name in interfaces:
        device = os.path.realpath(f"{net}/{name}/device")
        # A virtio device's interrupts belong to the PCI device above it.
        virtio = os.path.basename(device).startswith("virtio")
        owners.update(dict.fromkeys(_names(f"{os.path.dirname(device) if virtio else device}/msi_irqs"), name))
    named = re.compile(r"(?<![a-z0-9])(" + "|".join(map(re.escape, interfaces)) + r")(?![a-z0-9])")
    header, *rows = _text(f"{proc}/interrupts").splitlines() or [""]
    cpus = [int(cpu) for cpu in re.findall(r"CPU(\d+)", header)]
    for row in rows:
        number, _, rest = row.partition(":")
        match = named.search(rest[-80:])
        owner = match[1] if match else owners.get(number.strip())
        if owner:
            for cpu, total in zip(cpus, rest.split(), strict=False):
                if total.isdigit() and int(total):
                    served[cpu, owner] += int(total)
    return served
