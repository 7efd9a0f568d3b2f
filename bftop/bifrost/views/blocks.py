"""The Blocks view: where each block's time goes."""

from __future__ import annotations

from collections.abc import Sequence

from bftop.bifrost.block import HISTORY, Block
from bftop.bifrost.model import HostState
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.views import common
from bftop.panels import charts, units
from bftop.panels.table import Column, name_width
from bftop.panels.text import ACCENT, BOLD, DIM, PLAIN, WARN, Cell, Line, Span, clip, facts, natural, section
from bftop.panels.view import Key, Scene

Row = tuple[Pipeline, Block]

_SPLIT = (("█", ACCENT), ("▒", WARN), ("·", DIM))
_SORT_KEYS = {"b": "block", "c": "core", "t": "total", "a": "acquire", "p": "process", "r": "reserve"}


def _timing(block: Block, seconds: float | None) -> Span:
    if seconds is None:
        return units.UNKNOWN if block.garbled else units.ABSENT, DIM
    return units.duration(seconds), DIM if block.overdue else PLAIN


def _name(row: Row, width: int) -> Cell:
    pipeline, block = row
    severity = next((finding.severity for finding in pipeline.findings if finding.block == block.name), None)
    return " " + clip(block.short_name, width - 1, keep_end=True), common.SEVERITY_STYLES[
        severity
    ] if severity else PLAIN


def split_cell(row: Row, width: int) -> Cell:
    pipeline, block = row
    if block.overdue:
        progress = pipeline.last_progress(block)
        age = units.duration(None if progress is None else round(pipeline.time - progress))
        return f"{age} old" if progress is not None else "", DIM
    if block.busy is None:
        return ""
    return charts.split_bar((block.busy, block.blocked or 0.0, block.starved or 0.0), _SPLIT, width)


def _output(row: Row, width: int) -> Cell:
    rings = [ring for key in row[1].outputs if not (ring := row[0].rings[key]).unallocated]
    return common.fill_cell(max(rings, key=lambda ring: -1 if ring.fill is None else ring.fill), width) if rings else ""


def _output_rate(row: Row) -> float | None:
    rates = [rate for key in row[1].outputs if (rate := row[0].rings[key].rate) is not None]
    return sum(rates) if rates else None


def _output_fill(row: Row) -> float | None:
    return max((fill for key in row[1].outputs if (fill := row[0].rings[key].fill) is not None), default=None)


def _busy(row: Row) -> float | None:
    return None if row[1].overdue else row[1].busy


def _timing_column(title: str, field: str, about: str, keep: int) -> Column[Row]:
    def seconds(row: Row) -> float | None:
        return None if row[1].updated is None else getattr(row[1], field)

    return Column(
        title,
        7,
        lambda row, _: _timing(row[1], seconds(row)),
        about,
        right=True,
        keep=keep,
        sort=seconds,
        descending=True,
    )


_CORE: Column[Row] = Column(
    "CORE",
    4,
    lambda row, _: common.numbers(row[1].cores),
    "cores it is pinned to",
    right=True,
    keep=5,
    sort=lambda row: row[1].cores or None,
)
_GPU: Column[Row] = Column(
    "GPU",
    3,
    lambda row, _: common.numbers(row[1].gpus),
    "GPUs it uses",
    right=True,
    keep=4,
    sort=lambda row: row[1].gpus or None,
)
_RATE: Column[Row] = Column(
    "RATE",
    9,
    lambda row, _: "" if (rate := _output_rate(row)) is None else units.byte_rate(rate),
    "measured throughput of its output rings",
    right=True,
    keep=2,
    sort=_output_rate,
    descending=True,
)
_FIGURES: list[Column[Row]] = [
    _timing_column("ACQUIRE", "acquire", "last gulp: waiting for input", 6),
    _timing_column("RESERVE", "reserve", "last gulp: waiting for room in the output ring", 6),
    _timing_column("PROCESS", "process", "last gulp: working; for a source, waiting for data too", 8),
    _timing_column("TOTAL", "gulp", "the three together: the gulp period", 0),
    Column(
        "BUSY",
        4,
        lambda row, _: "" if _busy(row) is None else units.percent(_busy(row)),
        "share of the last five seconds spent in process",
        right=True,
        keep=1,
        sort=_busy,
        descending=True,
    ),
    Column("SPLIT", 8, split_cell, "█ process, ▒ reserve, · acquire; or how old the figures are", keep=4, grow=16),
    Column(
        "STATE",
        7,
        lambda row, _: common.state_cell(row[1]),
        "starved: waits for input, as is normal. busy: no headroom. blocked: waits for room. source: sets the pace. "
        "stalled, no data: the cause of a stop. stale: stopped because of another",
        keep=8,
        sort=lambda row: row[1].state,
    ),
    Column(
        "HISTORY",
        7,
        lambda row, width: (charts.percent_sparkline(row[1].history, width), ACCENT),
        "busy share, one mark a sample",
        keep=3,
        grow=HISTORY // 2,
    ),
    Column(
        "OUTPUT",
        10,
        _output,
        "its fullest output ring; ~ is an estimate, and lossy means that no reader holds data back",
        keep=7,
        grow=16,
        sort=_output_fill,
        descending=True,
    ),
]


def block_details(pipeline: Pipeline, block: Block, scene: Scene[HostState]) -> list[Line]:
    def rings(keys: list[str]) -> str:
        return ", ".join(f"{key} ({common.fill_text(pipeline.rings[key])})" for key in keys) or units.ABSENT

    pairs = [("cores", common.numbers(block.cores)), ("GPUs", common.numbers(block.gpus))]
    pairs += [("inputs", rings(block.inputs)), ("outputs", rings(block.outputs))]
    if block.updated is not None:
        timings = {"acquire": block.acquire, "reserve": block.reserve, "process": block.process}
        last = ", ".join(f"{name} {_timing(block, seconds)[0]}" for name, seconds in timings.items())
        pairs.append(("last gulp", f"{last}; {units.duration(pipeline.age(block))} ago"))
    if block.busy is not None and not block.overdue:
        shares = {"busy": block.busy, "starved": block.starved, "blocked": block.blocked}
        pairs.append(("recently", ", ".join(f"{units.percent(share)} {name}" for name, share in shares.items())))
    history: Line = [(charts.percent_sparkline(block.history, min(HISTORY, scene.width)).lstrip(), ACCENT)]
    return [
        [(block.name, BOLD), ("  ", PLAIN), common.state_cell(block), (f"  in {pipeline.pid} {pipeline.label}", DIM)],
        *common.finding_lines([finding for finding in pipeline.findings if finding.block == block.name], scene),
        *facts(pairs, scene.width),
        *section("Busy share", [history] if history[0][0] else []),
        *common.point_lines(pipeline, block.paths, scene.width),
    ]


class BlocksView(common.PipelineTable[Block]):
    title = "Blocks"
    _by_pid = False

    def items(self, pipeline: Pipeline) -> Sequence[Block]:
        return list(pipeline.blocks.values())

    def search_text(self, item: Block) -> str:
        return f"{item.name} {item.state}"

    def item_details(self, pipeline: Pipeline, item: Block, scene: Scene[HostState]) -> list[Line]:
        return block_details(pipeline, item, scene)

    def columns(self, scene: Scene[HostState] | None, rows: Sequence[Row]) -> Sequence[Column[Row]]:
        blocks = [block for _, block in rows if block]
        least, most = name_width(
            [block.short_name for block in blocks], "BLOCK", max(12, scene.width // 4) if scene else 12
        )
        name: Column[Row] = Column(
            "BLOCK", least + 1, _name, "in flow order", grow=most + 1, sort=lambda row: natural(row[1].name)
        )
        gpu = scene is None or any([block.gpus for block in blocks])  # noqa: C419
        rate = scene is None or any(pipeline.sample.rings for pipeline in scene.state.pipelines.values())
        return [name, _CORE, *[_GPU] * gpu, *_FIGURES, *[_RATE] * rate]

    def sort_names(self) -> list[str]:
        return ["flow", "pid", *super().sort_names()]

    def sort_by(self, name: str) -> None:
        if name in ("flow", "pid"):
            self.newest_first = name == "pid" and self._by_pid and not self.newest_first
            self.sorted_by = None
        else:
            super().sort_by(name)
        self._by_pid = name == "pid"

    def keys(self) -> list[Key]:
        about = "sort by " + ", ".join(_SORT_KEYS.values()) + "; again reverses"
        return [
            *super().keys(),
            Key(tuple(_SORT_KEYS), about, lambda key: self.sort_by(_SORT_KEYS[key])),
            Key(("i",), "pipelines by PID; again reverses", lambda _: self.sort_by("pid")),
            Key(("f",), "flow order", lambda _: self.sort_by("flow")),
        ]
