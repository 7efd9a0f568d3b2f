"""Which NUMA nodes hold a ring's pages. The kernel walks page tables for this, so it is read only on request."""

from __future__ import annotations

import re

from bftop.errors import reason
from bftop.panels import units


def describe(pid: int, address: int | None, size: int) -> str:
    """Without the address of the ring's data, mappings of the same size stand in for it."""
    try:
        with open(f"/proc/{pid}/maps", errors="replace") as maps:
            spans = [[int(bound, 16) for bound in line.split()[0].split("-")] for line in maps]
        if address is not None:
            chosen = {start: end for start, end in spans if start < address + size and address < end}
        else:
            chosen = {start: end for start, end in spans if 0 <= end - start - size <= 3 * 4096}
        if not chosen:
            return "unknown: the ring's data was not found among the process's mappings"
        with open(f"/proc/{pid}/numa_maps", errors="replace") as numa_maps:
            lines = [line for line in numa_maps if int(line.split()[0], 16) in chosen]
    except OSError as error:
        return f"unknown: {error.filename}: {reason(error)}"
    text = summarise(lines)
    if address is None:
        return f"~ {text} (over {units.plural(len(chosen), 'mapping')} of this ring's size)"
    if sum(end - start for start, end in chosen.items()) > size + 3 * 4096:
        return f"~ {text} (its mapping also holds other data)"
    return text


def summarise(lines: list[str]) -> str:
    by_node: dict[int, int] = {}
    for line in lines:
        page = re.search(r"kernelpagesize_kB=(\d+)", line)
        for node, pages in re.findall(r"\bN(\d+)=(\d+)", line):
            by_node[int(node)] = by_node.get(int(node), 0) + int(pages) * 1024 * (int(page[1]) if page else 4)
    total = sum(by_node.values())
    nodes = [
        f"node {node}: {units.memory(size)} ({size / total:.0%})" for node, size in sorted(by_node.items()) if size
    ]
    policies = ", ".join(sorted({line.split()[1] for line in lines}))
    return f"{', '.join(nodes) or 'no pages in memory yet'}; policy {policies or units.UNKNOWN}"
