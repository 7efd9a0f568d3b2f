"""The Rings view: how full each ring is and what flows through it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from bftop.bifrost.block import HISTORY
from bftop.bifrost.model import HostState
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.ring import Ring
from bftop.bifrost.views import common
from bftop.panels import charts, units
from bftop.panels.table import Column, name_width
from bftop.panels.text import ACCENT, BOLD, DIM, PLAIN, Cell, Line, clip, facts, natural, section
from bftop.panels.view import Key, Scene

Row = tuple[Pipeline, Ring]
PlacementReader = Callable[[int, str, int], str]
"""A PID, the path of a ring's file and the ring's size, to a description of where its pages are."""


def _capacity(ring: Ring) -> str:
    return "unused" if ring.unallocated else units.memory(ring.capacity)


def rate_cell(ring: Ring) -> tuple[str, str]:
    return units.ABSENT if ring.unallocated else units.byte_rate(ring.rate), DIM if ring.rate is None else PLAIN


def _writer(ring: Ring) -> str:
    return ring.writer.short_name if ring.writer else units.ABSENT if ring.unallocated else units.UNKNOWN


def _readers(ring: Ring) -> str:
    return ", ".join(reader.short_name for reader in ring.readers) or units.ABSENT


def _history(row: Row, width: int) -> Cell:
    return charts.percent_sparkline(row[1].history, width), common.fill_style(row[1])


def ring_details(pipeline: Pipeline, ring: Ring, scene: Scene[HostState], placement: str = "") -> list[Line]:
    how = {
        "measured": "measured in the process's memory",
        "estimated": f"estimated from timings: {pipeline.sample.ring_note}",
    }
    unknown = (
        "no reader holds a guarantee, so slow readers lose data silently" if ring.lossy else pipeline.sample.ring_note
    )
    pairs = [
        ("fill", f"{common.fill_text(ring)}  {how.get(ring.fill_source or '', unknown)}"),
        ("throughput", rate_cell(ring)[0]),
        ("space", ring.space or units.UNKNOWN),
        ("capacity", _capacity(ring)),
        ("writer", _writer(ring)),
        ("readers", _readers(ring)),
    ]
    if ring.geometry and ring.capacity:
        pairs.append(("memory used", units.memory(ring.geometry.stride * ring.geometry.ringlets)))
    if placement:
        pairs.append(("NUMA", placement))
    history = charts.percent_sparkline(ring.history, min(HISTORY, scene.width)).lstrip()
    return [
        [(ring.key, BOLD), (f"  in {pipeline.pid} {pipeline.label}", DIM)],
        *common.finding_lines([finding for finding in pipeline.findings if finding.subject == ring.key], scene),
        *facts(pairs, scene.width),
        *section("Fill", [[(history, ACCENT)]] if history else []),
        *common.point_lines(pipeline, [ring.path] if ring.path else [], scene.width),
    ]


class RingsView(common.PipelineTable[Ring]):
    title = "Rings"

    def __init__(self, read_placement: PlacementReader | None) -> None:
        super().__init__()
        self._read_placement = read_placement
        self._shown: Row | None = None
        self._placement: tuple[tuple[int, str], str] | None = None

    def items(self, pipeline: Pipeline) -> Sequence[Ring]:
        return list(pipeline.rings.values())

    def search_text(self, item: Ring) -> str:
        return f"{item.key} {item.space} {_writer(item)} {_readers(item)}"

    def columns(self, scene: Scene[HostState] | None, rows: Sequence[Row]) -> Sequence[Column[Row]]:
        rings = [ring for _, ring in rows if ring]
        least, most = name_width([ring.key for ring in rings], "RING", 14)
        space, _ = name_width([ring.space or "" for ring in rings], "SPACE", 12)
        writer = name_width([_writer(ring) for ring in rings], "WRITER", 10)
        readers = name_width([_readers(ring) for ring in rings], "READERS", 10)
        return [
            Column(
                "RING", least + 1, lambda row, _: " " + row[1].key, grow=most + 1, sort=lambda row: natural(row[1].key)
            ),
            Column(
                "SPACE",
                space,
                lambda row, _: row[1].space or units.UNKNOWN,
                "the kind of memory",
                keep=2,
                sort=lambda row: row[1].space,
            ),
            Column(
                "CAPACITY",
                8,
                lambda row, _: _capacity(row[1]),
                "unused: never allocated",
                right=True,
                keep=4,
                sort=lambda row: row[1].capacity,
                descending=True,
            ),
            Column(
                "FILL",
                11,
                lambda row, width: common.fill_cell(row[1], width),
                "unread by the slowest reader; ~ is an estimate, and lossy means that no reader holds data back",
                grow=22,
                sort=lambda row: row[1].fill,
                descending=True,
            ),
            Column("HISTORY", 7, _history, "fill, one mark a sample", keep=3, grow=HISTORY // 2),
            Column(
                "RATE",
                9,
                lambda row, _: rate_cell(row[1]),
                "measured throughput",
                right=True,
                keep=7,
                sort=lambda row: row[1].rate,
                descending=True,
            ),
            Column(
                "WRITER",
                writer[0],
                lambda row, width: clip(_writer(row[1]), width, keep_end=True),
                keep=5,
                grow=writer[1],
            ),
            Column("READERS", readers[0], lambda row, _: _readers(row[1]), keep=6, grow=readers[1]),
        ]

    def item_details(self, pipeline: Pipeline, item: Ring, scene: Scene[HostState]) -> list[Line]:
        self._shown = (pipeline, item)
        placement = (
            "press m to read it" if self._read_placement else "can be read only live, on the pipeline's own host"
        )
        if self._placement and self._placement[0] == (pipeline.pid, item.key):
            placement = self._placement[1]
        return ring_details(pipeline, item, scene, "" if item.unallocated else placement)

    def keys(self) -> list[Key]:
        return [
            *super().keys(),
            Key(("m",), "in a ring's details, read which NUMA nodes hold its memory", self._ask_placement),
        ]

    def _ask_placement(self, _: str) -> None:
        if not (self.open and self._shown and self._read_placement and self._shown[1].geometry):
            return
        read, (pipeline, ring), shape = self._read_placement, self._shown, self._shown[1].geometry
        key = (pipeline.pid, ring.key)
        if self._placement == (key, "reading…"):
            return
        self._placement = (key, "on the GPU" if ring.space == "cuda" else "reading…")

        def work() -> None:
            self._placement = (key, read(pipeline.pid, ring.path, shape.stride * shape.ringlets))

        if ring.space != "cuda":
            reader = threading.Thread(target=work, name="numa", daemon=True)
            reader.start()
            reader.join(0.1)
