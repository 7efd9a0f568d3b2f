"""What the Bifrost views share: colours, cells, and tables grouped by pipeline."""

from __future__ import annotations

import shlex
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from bftop.bifrost.block import Block
from bftop.bifrost.findings import Finding
from bftop.bifrost.model import HostState
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.ring import Ring
from bftop.bifrost.sample import parse_point
from bftop.panels import charts, units
from bftop.panels.table import TableView
from bftop.panels.text import ACCENT, ALARM, BOLD, DIM, GOOD, PLAIN, WARN, Line, Span, facts, section, wrap
from bftop.panels.view import Scene

Item = TypeVar("Item", bound=Block | Ring)

SEVERITY_STYLES = {"ok": GOOD, "warning": WARN, "critical": ALARM, "unknown": ALARM}
STATE_STYLES = {
    "busy": "bold magenta",
    "blocked": WARN,
    "starved": GOOD,
    "source": GOOD,
    "sending": GOOD,
    "stalled": ALARM,
    "no_data": ALARM,
}
MARKS = {"warning": "! ", "critical": "!! "}


def state_cell(block: Block) -> Span:
    return block.state.replace("_", " "), STATE_STYLES.get(block.state, DIM)


def fill_style(ring: Ring) -> str:
    return WARN if (ring.fill or 0.0) >= 0.75 else ACCENT


def fill_text(ring: Ring) -> str:
    if ring.fill is None:
        return "lossy" if ring.lossy else units.ABSENT if ring.unallocated else units.UNKNOWN
    return "~" * (ring.fill_source == "estimated") + units.percent(ring.fill)


def fill_cell(ring: Ring, width: int) -> Line:
    bar = charts.bar(ring.fill, width - 6, fill_style(ring))
    return [*bar, (fill_text(ring).rjust(6), DIM if ring.fill is None else PLAIN)]


def numbers(values: Sequence[int]) -> str:
    return ",".join(map(str, values)) or units.ABSENT


def finding_lines(findings: Sequence[Finding], scene: Scene[HostState]) -> list[Line]:
    return [
        line
        for finding in findings
        for line in wrap(
            f"{MARKS[finding.severity]}{finding.message} (since {units.clock(finding.since, 'local')})",
            scene.width,
            SEVERITY_STYLES[finding.severity],
            indent=2,
        )
    ]


def point_lines(pipeline: Pipeline, paths: Sequence[str], width: int) -> list[Line]:
    """Monitor points exactly as they were read."""
    lines: list[Line] = []
    for path in paths:
        stamp, text = pipeline.sample.files[path]
        age = units.duration(round(max(0.0, pipeline.time - stamp / 1000), 1))
        lines += [[], [(path.rpartition("/")[2], BOLD), (f"  written {age} ago", DIM)]]
        rows = [row for row in text.split("\n") if row.strip()]
        if rows and len(fields := parse_point(text)) == len(rows):
            lines += facts(list(fields.items())[:500], width)
        else:
            lines += [line for row in rows[:500] or ["(empty)"] for line in wrap(row, width)]
        if len(rows) > 500:
            lines.append([(f"and {len(rows) - 500:,} more lines; --json has them all", DIM)])
    return lines


def pipeline_heading(pipeline: Pipeline) -> Line:
    process = pipeline.sample.process
    name = (f"{pipeline.pid} {pipeline.label.removeprefix(f'pid {pipeline.pid}')}", BOLD)
    if pipeline.exited:
        return [name, ("  exited", ALARM)]
    threads = units.UNKNOWN if process.threads is None else process.threads
    figures = (
        f"  {process.user or units.UNKNOWN}  cpu {units.percent(pipeline.cpu):>4}  rss {units.memory(process.rss)}"
        f"  {threads} thr  up {units.duration(pipeline.uptime and round(pipeline.uptime))}"
    )
    return [name, ("  stopped" * (process.state == "stopped"), ALARM), (figures, DIM)]


def pipeline_details(pipeline: Pipeline, scene: Scene[HostState]) -> list[Line]:
    process = pipeline.sample.process
    pairs = [
        ("command", shlex.join(process.argv) or units.UNKNOWN),
        ("process", process.state),
        ("started", units.clock(process.started, "local", units.DATED) if process.started else units.UNKNOWN),
        ("logs", f"{scene.state.info.root}/{pipeline.pid}"),
        ("holds", f"{units.plural(len(pipeline.blocks), 'block')}, {units.plural(len(pipeline.rings), 'ring')}"),
    ]
    if pipeline.rings and not pipeline.exited:
        pairs.append(
            ("ring fill", f"estimated: {pipeline.sample.ring_note}" if pipeline.sample.ring_note else "measured")
        )
    own_points = sorted(path for path in pipeline.sample.files if "/" not in path)
    return [
        pipeline_heading(pipeline),
        *facts(pairs, scene.width),
        *section("Findings", finding_lines(pipeline.findings, scene)),
        *point_lines(pipeline, own_points, scene.width),
    ]


def waiting_text(host: HostState) -> str:
    return (
        host.problem
        or host.info.problem
        or (f"No pipelines in {host.info.root}. Waiting for one to start. To see bftop at work, run bftop --demo.")
    )


class PipelineTable(TableView[HostState, tuple[Pipeline, Item]], Generic[Item]):
    """Rows under a heading for each pipeline. A heading's row has None for its item."""

    def __init__(self) -> None:
        super().__init__()
        self.newest_first = False

    def items(self, pipeline: Pipeline) -> Sequence[Item]:
        raise NotImplementedError

    def name(self, item: Item) -> str:
        return item.name if isinstance(item, Block) else item.key

    def search_text(self, item: Item) -> str:
        return self.name(item)

    def item_details(self, pipeline: Pipeline, item: Item, scene: Scene[HostState]) -> list[Line]:
        raise NotImplementedError

    def rows(self, scene: Scene[HostState]) -> Sequence[tuple[Pipeline, Item]]:
        pipelines = sorted(scene.state.pipelines.values(), key=lambda pipeline: pipeline.pid, reverse=self.newest_first)
        groups: dict[int, list[tuple[Pipeline, Item]]] = {}
        for pipeline in pipelines:
            rows = [(pipeline, item) for item in self.items(pipeline)]
            if scene.filter:
                about = f"{pipeline.pid} {pipeline.label} "
                rows = [row for row in rows if scene.matches(about + self.search_text(row[1]))]
            if rows or (not pipeline.sample.files and not scene.filter):
                groups[pipeline.pid] = rows
        if self.sorted_by:
            # Pipelines come in the order of their first rows.
            everything = self.ordered([row for rows in groups.values() for row in rows])
            groups = {row[0].pid: [] for row in everything} | {pid: [] for pid in groups}
            for row in everything:
                groups[row[0].pid].append(row)
        heading: Item = None  # type: ignore[assignment]
        return [row for pid, rows in groups.items() for row in ((scene.state.pipelines[pid], heading), *rows)]

    def identity(self, row: tuple[Pipeline, Item]) -> Hashable:
        return row[0].pid, self.name(row[1]) if row[1] else None

    def heading(self, row: tuple[Pipeline, Item], width: int) -> Line | None:
        return None if row[1] else pipeline_heading(row[0])

    def details(self, row: tuple[Pipeline, Item], scene: Scene[HostState]) -> list[Line]:
        return self.item_details(*row, scene) if row[1] else pipeline_details(row[0], scene)

    def empty(self, scene: Scene[HostState]) -> str:
        return (
            f"No pipeline here has anything for the {self.title} view."
            if scene.state.pipelines
            else waiting_text(scene.state)
        )
