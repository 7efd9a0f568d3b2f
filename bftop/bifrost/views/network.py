"""The Network view: each capture and sender."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bftop.bifrost.block import HISTORY, Block, Packets
from bftop.bifrost.model import HostState
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.views import common
from bftop.bifrost.views.blocks import block_details
from bftop.panels import charts, units
from bftop.panels.table import Column, name_width
from bftop.panels.text import ACCENT, DIM, PLAIN, WARN, Cell, Line, clip, natural
from bftop.panels.view import Scene

Row = tuple[Pipeline, Block]


def _packets(row: Row) -> Packets:
    assert row[1].packets
    return row[1].packets


def _loss_text(loss: float | None) -> str:
    return "<0.01%" if loss and loss < 0.00005 else units.percent(loss, 2 if (loss or 0) < 0.9995 else 0)


def _figure(
    title: str,
    width: int,
    value: Callable[[Packets], float | None],
    text: Callable[[float | None], str],
    about: str,
    keep: int,
) -> Column[Row]:
    def cell(row: Row, _: int) -> Cell:
        figure = value(_packets(row))
        alarm = next(
            (each for each in row[0].findings if each.kind == "packet_loss" and each.block == row[1].name), None
        )
        if title == "LOSS" and alarm:
            return text(figure), common.SEVERITY_STYLES[alarm.severity]
        return text(figure), DIM if figure is None or _packets(row).silent else PLAIN

    return Column(
        title, width, cell, about, right=True, keep=keep, sort=lambda row: value(_packets(row)), descending=True
    )


def _history(values: list[float | None], width: int, least_top: float, style: str) -> Cell:
    shown = values[-width:]
    return charts.sparkline(shown, max(least_top, charts.highest(shown))).rjust(width), style


_FIGURES: list[Column[Row]] = [
    Column("DIR", 3, lambda row, _: "rx" if _packets(row).receives else "tx", "rx a capture, tx a sender", keep=6),
    _figure(
        "RATE",
        9,
        lambda each: each.per_second("good_bytes"),
        units.byte_rate,
        "good bytes, over the last ten seconds",
        8,
    ),
    _figure("PKT/S", 6, lambda each: each.per_second("packets"), units.count, "valid packets a second", 5),
    _figure(
        "LOSS",
        6,
        lambda each: each.loss(),
        _loss_text,
        "missing over good plus missing, in the last ten seconds; ? with no data",
        8,
    ),
    _figure("TOTAL", 6, lambda each: each.total_loss, _loss_text, "loss since the counters began", 7),
    _figure("LATE", 5, lambda each: each.readings[-1].late, units.count, "packets that came too late, in all", 4),
    _figure(
        "INVALID", 7, lambda each: each.readings[-1].invalid, units.count, "packets that were not understood, in all", 4
    ),
    Column(
        "TRAFFIC",
        7,
        lambda row, width: _history(_packets(row).rate_history, width, 1, ACCENT),
        "rate, one mark a sample",
        keep=2,
        grow=HISTORY // 3,
    ),
    Column(
        "LOSSES",
        7,
        lambda row, width: _history(_packets(row).loss_history, width, 0.1, WARN),
        "loss, one mark a sample; full height is 10% or more",
        keep=3,
        grow=HISTORY // 3,
    ),
]


class NetworkView(common.PipelineTable[Block]):
    title = "Network"

    def items(self, pipeline: Pipeline) -> Sequence[Block]:
        return [block for block in pipeline.special if block.packets]

    def columns(self, scene: Scene[HostState] | None, rows: Sequence[Row]) -> Sequence[Column[Row]]:
        least, most = name_width([block.short_name for _, block in rows if block], "BLOCK", 13)
        name: Column[Row] = Column(
            "BLOCK",
            least + 1,
            lambda row, width: " " + clip(row[1].short_name, width - 1, keep_end=True),
            grow=most + 1,
            sort=lambda row: natural(row[1].name),
        )
        return [name, *_FIGURES]

    def item_details(self, pipeline: Pipeline, item: Block, scene: Scene[HostState]) -> list[Line]:
        return block_details(pipeline, item, scene)

    def empty(self, scene: Scene[HostState]) -> str:
        return "No block here captures or sends packets." if scene.state.pipelines else common.waiting_text(scene.state)
