"""What happened during a recording: its incidents, and each block's percentiles."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from bftop.bifrost.model import Fleet, HostState
from bftop.bifrost.sample import Update
from bftop.panels import units
from bftop.panels.text import aligned, facts, section
from bftop.replay.kind import Summary

_MEASURES = ("acquire_s", "reserve_s", "process_s", "busy")


class _Distribution:
    """Counts of values rounded to three digits, so that memory does not grow with the recording."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._highest = 0.0

    def add(self, value: float) -> None:
        self._counts[float(f"{value:.3g}")] += 1
        self._highest = max(self._highest, value)

    def figures(self) -> dict[str, float] | None:
        if not self._counts:
            return None
        return {"p50": self._rank(0.5), "p95": self._rank(0.95), "p99": self._rank(0.99), "max": self._highest}

    def _rank(self, share: float) -> float:
        left = math.ceil(share * self._counts.total())
        for value in sorted(self._counts):
            left -= self._counts[value]
            if left <= 0:
                return min(value, self._highest)
        return self._highest


class _BlockFigures:
    def __init__(self) -> None:
        self.label = ""
        self.updated: float | None = None
        self.gulps = 0
        self.measures = [_Distribution() for _ in _MEASURES]


class Statistics:
    def __init__(self) -> None:
        self.samples = 0
        self.start: float | None = None
        self.blocks: dict[tuple[str, int, str], _BlockFigures] = {}

    def add(self, update: Update, host: HostState) -> None:
        self.start = update.time if self.start is None else self.start
        self.samples += update.sample is not None and not update.warm_up
        for pipeline in host.pipelines.values():
            for block in pipeline.blocks.values():
                key = (host.name, pipeline.pid, block.name)
                figures = self.blocks.get(key) or self.blocks.setdefault(key, _BlockFigures())
                figures.label = pipeline.label
                # A stale reading would otherwise be counted again at every sample.
                if block.updated != figures.updated and not block.overdue:
                    figures.updated = block.updated
                    figures.gulps += 1
                    values = (block.acquire, block.reserve, block.process, block.busy)
                    for distribution, value in zip(figures.measures, values, strict=True):
                        if value is not None:
                            distribution.add(value)


def summarise(fleet: Fleet, statistics: Statistics) -> Summary:
    start = fleet.time if statistics.start is None else statistics.start
    incidents: list[dict[str, Any]] = [
        {"host": each.host, "pid": each.pid, "label": each.label, "start": each.start, "end": each.end}
        | {name: getattr(each.finding, name) for name in ("kind", "severity", "block", "message")}
        for each in fleet.incidents
    ]
    blocks: list[dict[str, Any]] = [
        {"host": host, "pid": pid, "label": figures.label, "name": name, "gulps_seen": figures.gulps}
        | {measure: each.figures() for measure, each in zip(_MEASURES, figures.measures, strict=True)}
        for (host, pid, name), figures in statistics.blocks.items()
    ]
    data = {"start": start, "end": fleet.time, "samples": statistics.samples, "hosts": list(fleet.hosts)}

    def where(row: dict[str, Any]) -> str:
        return " ".join(str(part) for part in (row["host"] * (len(fleet.hosts) > 1), row["pid"], row["label"]) if part)

    def shown(row: dict[str, Any], measure: str, rank: str) -> str:
        unit = units.percent if measure == "busy" else units.duration
        return unit(row[measure][rank]) if row[measure] else units.ABSENT

    incident_rows = [
        (
            units.clock(row["start"], "local", units.DATED),
            "to the end" if row["end"] is None else units.duration(round(row["end"] - row["start"])),
            row["severity"],
            where(row),
            row["message"],
        )
        for row in incidents
    ]
    columns = [
        ("process_s", "p50"),
        ("process_s", "p95"),
        ("process_s", "max"),
        ("acquire_s", "p95"),
        ("reserve_s", "p95"),
    ]
    columns += [("busy", "p50"), ("busy", "p95")]
    block_rows = [(where(row), row["name"], *(shown(row, *column) for column in columns)) for row in blocks]
    titles = ("PIPELINE", "BLOCK", *(f"{measure.removesuffix('_s').upper()} {rank}" for measure, rank in columns))
    period = f"{units.clock(start, 'local', units.DATED)}, for {units.duration(round(fleet.time - start))}"
    lines = facts([("recorded", period), ("hosts", ", ".join(fleet.hosts)), ("samples", f"{statistics.samples:,}")])
    incident_table = aligned([("START", "LASTED", "SEVERITY", "PIPELINE", "FINDING"), *incident_rows], "<>")
    lines += section("Incidents", incident_table if incidents else [[("none", "")]])
    lines += section("Blocks", aligned([titles, *block_rows], "<<" + ">" * 7) if blocks else [])
    ranks = [(measure, rank) for measure in _MEASURES for rank in ("p50", "p95", "p99", "max")]
    table: list[list[object]] = [["host", "pid", "label", "block", *(f"{measure}_{rank}" for measure, rank in ranks)]]
    table += [
        [
            row["host"],
            row["pid"],
            row["label"],
            row["name"],
            *(row[measure] and row[measure][rank] for measure, rank in ranks),
        ]
        for row in blocks
    ]
    return Summary("recording", lambda: data | {"incidents": incidents, "blocks": blocks}, lines, table)
