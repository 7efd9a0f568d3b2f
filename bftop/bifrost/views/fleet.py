"""The views that span hosts and time: a line per host, and the list of findings."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from bftop.bifrost.diagnosis.pressure import least_headroom
from bftop.bifrost.model import Fleet, HostState, Incident
from bftop.bifrost.views import common
from bftop.panels import units
from bftop.panels.table import Column, TableView, name_width
from bftop.panels.text import BOLD, DIM, PLAIN, Cell, Line, Span, facts
from bftop.panels.view import Key, Scene

_URGENCY = ("ok", "warning", "unknown", "critical")


def all_well(host: HostState) -> str:
    """What to say when there is no finding."""
    pairs = [(pipeline, block) for pipeline in host.pipelines.values() if (block := least_headroom(pipeline))]
    if not pairs:
        return "no findings" if host.pipelines else "no pipelines"
    pipeline, block = max(pairs, key=lambda pair: pair[1].busy or 0.0)
    name = block.short_name + f" in {pipeline.label}" * (len(host.pipelines) > 1)
    if block.state == "busy":
        lossy = any(pipeline.rings[key].lossy for key in block.inputs)
        risk = "; it reads without a guarantee and may be losing data" * lossy
        return f"{name} has little headroom: {units.percent(block.busy)} busy{risk}"
    return f"{name} has the least headroom: {units.percent(block.busy)} busy"


def _worst(host: HostState) -> Span:
    if host.problem or host.info.problem:
        return host.problem or host.info.problem, PLAIN
    findings = host.findings
    if not findings:
        return all_well(host), DIM
    pipeline, finding = findings[0]
    more = f"(+{len(findings) - 1}) " * (len(findings) > 1)
    return f"{more}{pipeline.label}: {finding.message}", common.SEVERITY_STYLES[finding.severity]


def _memory(host: HostState) -> float | None:
    return host.info.memory[0] / host.info.memory[1] if host.info.memory and host.info.memory[1] else None


def _alive(host: HostState) -> int | None:
    return None if host.problem else sum(not pipeline.exited for pipeline in host.pipelines.values())


class HostsView(TableView[Fleet, HostState]):
    title = "Hosts"

    def __init__(self, choose: Callable[[str], None]) -> None:
        super().__init__()
        self._choose = choose
        self._names: list[str] = []

    def rows(self, scene: Scene[Fleet]) -> Sequence[HostState]:
        hosts = [
            host
            for host in scene.state.hosts.values()
            if not scene.filter or scene.matches(f"{host.name} {host.status} {_worst(host)[0]}")
        ]
        rows = self.ordered(hosts)
        self._names = [host.name for host in rows]
        return rows

    def columns(self, scene: Scene[Fleet] | None, rows: Sequence[HostState]) -> Sequence[Column[HostState]]:
        least, most = name_width([host.name for host in rows], "HOST", 16)
        return [
            Column("HOST", least, lambda host, _: host.name, grow=most, sort=lambda host: host.name),
            Column(
                "STATUS",
                8,
                lambda host, _: (host.status, common.SEVERITY_STYLES[host.status]),
                "of its worst finding; unknown if it sends no samples",
                keep=8,
                sort=lambda host: _URGENCY.index(host.status),
                descending=True,
            ),
            Column(
                "PIPES",
                5,
                lambda host, _: units.count(_alive(host)),
                "pipelines alive",
                right=True,
                keep=4,
                sort=_alive,
            ),
            Column(
                "CPU",
                4,
                lambda host, _: units.percent(host.cpu),
                right=True,
                keep=3,
                sort=lambda host: host.cpu,
                descending=True,
            ),
            Column(
                "MEM",
                4,
                lambda host, _: units.percent(_memory(host)),
                right=True,
                keep=2,
                sort=_memory,
                descending=True,
            ),
            Column("WORST FINDING", 44, lambda host, _: _worst(host), "or why there are no figures", keep=7, grow=400),
        ]

    def identity(self, row: HostState) -> Hashable:
        return row.name

    def caption(self, row: HostState, scene: Scene[Fleet]) -> list[Line]:
        lines = facts([(row.name, _worst(row)[0])], scene.width)[:2]
        return lines + [[]] * (2 - len(lines))

    def keys(self) -> list[Key]:
        inherited = super().keys()
        others = [key for key in inherited if "enter" not in key.names]
        return [*others, Key(("enter",), "open this host's views; Esc comes back", self._open, "Enter open")]

    def _open(self, _: str) -> None:
        if self._names:
            self._choose(self._names[min(self.cursor, len(self._names) - 1)])


def _lasted(incident: Incident, now: float) -> str:
    return units.duration(round(max(0.0, (now if incident.end is None else incident.end) - incident.start)))


class FindingsView(TableView[Fleet, Incident]):
    title = "Findings"

    def __init__(self, host: Callable[[], str | None]) -> None:
        super().__init__()
        self._host = host

    def rows(self, scene: Scene[Fleet]) -> Sequence[Incident]:
        host = self._host()
        return [
            each
            for each in reversed(scene.state.incidents)
            if host in (None, each.host)
            and scene.matches(f"{each.host} {each.label} {each.finding.kind} {each.finding.message}")
        ]

    def columns(self, scene: Scene[Fleet] | None, rows: Sequence[Incident]) -> Sequence[Column[Incident]]:
        now = scene.state.time if scene else 0.0
        several = scene is not None and len(scene.state.hosts) > 1 and self._host() is None

        def where(each: Incident) -> str:
            return f"{each.host} {each.label}" if several else each.label

        def message(each: Incident, _: int) -> Cell:
            style = common.SEVERITY_STYLES[each.finding.severity] if each.end is None else DIM
            return common.MARKS[each.finding.severity] + each.finding.message, style

        least, most = name_width([where(each) for each in rows], "PIPELINE", 14)
        return [
            Column("START", 8, lambda each, _: units.clock(each.start, "local"), "newest first"),
            Column(
                "END",
                8,
                lambda each, _: ("ongoing", BOLD) if each.end is None else units.clock(each.end, "local"),
                keep=5,
            ),
            Column("LASTED", 6, lambda each, _: _lasted(each, now), right=True, keep=2),
            Column("PIPELINE", least, lambda each, _: where(each), keep=3, grow=most),
            Column("FINDING", 40, message, "! a warning, !! critical", grow=400),
        ]

    def identity(self, row: Incident) -> Hashable:
        return row.number

    def details(self, row: Incident, scene: Scene[Fleet]) -> list[Line]:
        finding = row.finding
        pairs = [
            ("finding", finding.message),
            ("kind", f"{finding.kind}, {finding.severity}"),
            ("host", row.host),
            ("pipeline", f"{row.pid} {row.label}" if row.pid else units.ABSENT),
            ("block", finding.block or units.ABSENT),
            ("began", units.clock(row.start, "local", units.DATED)),
            ("lasted", _lasted(row, scene.state.time) + " so far" * (row.end is None)),
        ]
        return facts(pairs, scene.width)

    def empty(self, scene: Scene[Fleet]) -> str:
        return "Nothing has gone wrong so far."
