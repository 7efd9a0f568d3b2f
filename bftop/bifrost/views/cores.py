"""The Cores view: each core's load, and what is pinned to it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from bftop.bifrost.block import HISTORY
from bftop.bifrost.diagnosis.cores import SATURATED, pinned_blocks
from bftop.bifrost.model import HostState
from bftop.bifrost.sample import Core
from bftop.bifrost.views import common
from bftop.panels import charts, units
from bftop.panels.table import Column, TableView, name_width
from bftop.panels.text import ACCENT, BOLD, PLAIN, WARN, Cell, Line, facts
from bftop.panels.view import Scene


class Row(NamedTuple):
    core: Core
    busy: float | None
    irq: float | None
    history: bytearray
    blocks: str
    interrupts: str


def _load(row: Row, width: int) -> Cell:
    style = WARN if (row.busy or 0) * 100 >= SATURATED else ACCENT
    return [*charts.bar(row.busy, width - 5, style), (units.percent(row.busy).rjust(5), PLAIN)]


def _node(row: Row) -> str:
    return units.UNKNOWN if row.core.node is None else str(row.core.node)


class CoresView(TableView[HostState, Row]):
    title = "Cores"

    def rows(self, scene: Scene[HostState]) -> Sequence[Row]:
        host, info = scene.state, scene.state.info
        pinned = pinned_blocks(host.pipelines.values())
        several = len(host.pipelines) > 1
        rows = []
        for core, busy, irq in zip(info.cores, info.busy, info.irq, strict=False):
            blocks = [
                block.short_name + f" ({pipeline.pid})" * several for pipeline, block in pinned.get(core.number, ())
            ]
            served = [
                each.interface + ("" if each.per_second is None else f" {units.count(each.per_second)}/s")
                for each in info.interrupts
                if each.core == core.number
            ]
            shares = (busy / 100 if busy >= 0 else None, irq / 100 if irq >= 0 else None)
            rows.append(Row(core, *shares, host.core_history[core.number], ", ".join(blocks), ", ".join(served)))
        return self.ordered([row for row in rows if scene.matches(f"{row.core.number} {row.blocks} {row.interrupts}")])

    def columns(self, scene: Scene[HostState] | None, rows: Sequence[Row]) -> Sequence[Column[Row]]:
        served = name_width([row.interrupts for row in rows], "NET IRQS", 12)
        blocks = name_width([row.blocks for row in rows], "BLOCKS", 20)
        return [
            Column("CORE", 4, lambda row, _: str(row.core.number), right=True, sort=lambda row: row.core.number),
            Column(
                "NODE", 4, lambda row, _: _node(row), "NUMA node", right=True, keep=4, sort=lambda row: row.core.node
            ),
            Column(
                "SIBLING",
                7,
                lambda row, _: common.numbers(row.core.siblings),
                "other threads of the same physical core",
                right=True,
                keep=3,
            ),
            Column(
                "LOAD", 12, _load, "busy since the last sample", grow=22, sort=lambda row: row.busy, descending=True
            ),
            Column(
                "IRQ",
                4,
                lambda row, _: units.percent(row.irq),
                "time spent serving interrupts",
                right=True,
                keep=5,
                sort=lambda row: row.irq,
                descending=True,
            ),
            Column(
                "HISTORY",
                7,
                lambda row, width: (charts.percent_sparkline(row.history, width), ACCENT),
                "load, one mark a sample",
                keep=1,
                grow=HISTORY // 3,
            ),
            Column(
                "NET IRQS",
                served[0],
                lambda row, _: row.interrupts,
                "network interrupts that it serves",
                keep=2,
                grow=served[1],
            ),
            Column("BLOCKS", blocks[0], lambda row, _: row.blocks, "blocks pinned to it", keep=7, grow=blocks[1]),
        ]

    def identity(self, row: Row) -> Hashable:
        return row.core.number

    def details(self, row: Row, scene: Scene[HostState]) -> list[Line]:
        pairs = [
            ("load", f"{units.percent(row.busy)}, of which interrupts take {units.percent(row.irq)}"),
            ("NUMA node", _node(row)),
            ("siblings", common.numbers(row.core.siblings)),
            ("blocks", row.blocks or units.ABSENT),
            ("network interrupts", row.interrupts or units.ABSENT),
        ]
        history = charts.percent_sparkline(row.history, scene.width).lstrip()
        return [[(f"core {row.core.number}", BOLD)], *facts(pairs, scene.width), [], [(history, ACCENT)]]

    def empty(self, scene: Scene[HostState]) -> str:
        return scene.state.problem or "The host's cores could not be read."
