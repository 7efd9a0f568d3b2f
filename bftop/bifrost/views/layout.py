"""The host header, the findings under it, and which views are on offer."""

from __future__ import annotations

from collections import Counter
from typing import Any

from bftop.bifrost.model import Fleet, HostState
from bftop.bifrost.views import common
from bftop.bifrost.views.blocks import BlocksView
from bftop.bifrost.views.cores import CoresView
from bftop.bifrost.views.fleet import FindingsView, HostsView, all_well
from bftop.bifrost.views.graph import GraphView
from bftop.bifrost.views.network import NetworkView
from bftop.bifrost.views.rings import PlacementReader, RingsView
from bftop.panels import charts, units
from bftop.panels.text import ACCENT, ALARM, BOLD, DIM, GOOD, PLAIN, Line, flow, wrap
from bftop.panels.view import Layout, Scene, View


def _used(used: int | None, total: int | None) -> str:
    if used is None or total is None:
        return units.UNKNOWN
    return f"{used / 2**30:.{1 if used < 10 << 30 else 0}f}/{total / 2**30:.0f} GiB"


def _host_lines(host: HostState, width: int, named: bool) -> list[Line]:
    info = host.info
    loads = [busy / 100 if busy >= 0 else None for busy in info.busy]
    per_core = charts.sparkline(charts.resample(loads, min(len(loads), width // 5)), 1.0, 0.02)
    parts: list[Line] = [
        *[[(host.name, BOLD)]] * named,
        [("load ", DIM), (f"{info.load[0]:.2f}" if info.load else units.UNKNOWN, PLAIN)],
        [("cpu ", DIM), (f"{units.percent(host.cpu):>4} ", PLAIN), (per_core, ACCENT)],
        [("mem ", DIM), (_used(*info.memory or (None, None)), PLAIN)],
        [("swap ", DIM), ("none" if info.swap[1:] == (0,) else _used(*info.swap or (None, None)), PLAIN)],
    ]
    for gpu in info.gpus:
        power = units.UNKNOWN if gpu.power_w is None else f"{gpu.power_w:.0f}"
        figures = f"{units.percent(gpu.load):>4} {_used(gpu.memory_used, gpu.memory_total)} {power} W"
        parts.append([(f"gpu{gpu.number} ", DIM), (figures, PLAIN)])
    return flow(parts, width)


def _finding_lines(scene: Scene[Fleet], host: HostState) -> list[Line]:
    findings = host.findings
    if not findings:
        return [[("ok ", GOOD), (all_well(host), PLAIN)]] if host.pipelines else []
    room = len(findings) * 3 if scene.whole else max(2, scene.height // 7)
    lines: list[Line] = []
    for index, (pipeline, finding) in enumerate(findings):
        if len(lines) >= room:
            return [*lines, [(f"  and {len(findings) - index} more in the Findings view", DIM)]]
        twins = sum(other.label == pipeline.label for other in host.pipelines.values()) > 1
        who = f"{pipeline.pid} " * twins + f"{pipeline.label}: " if len(host.pipelines) > 1 else ""
        text = common.MARKS[finding.severity] + who + finding.message
        lines += wrap(
            text, scene.width, common.SEVERITY_STYLES[finding.severity], indent=2, most=3 if scene.whole else 2
        )
    return lines


class BifrostLayout(Layout[Fleet]):
    def __init__(self, read_placement: PlacementReader | None) -> None:
        self._is_local = read_placement is not None
        self._chosen: str | None = None
        self._findings = FindingsView(lambda: self._chosen)
        self._fleet_views: list[View[Any]] = [HostsView(self._choose), self._findings]
        self._host_views: list[View[Any]] = [
            BlocksView(),
            RingsView(read_placement),
            GraphView(),
            NetworkView(),
            CoresView(),
            self._findings,
        ]
        super().__init__(*self._host_views, self._fleet_views[0])

    def _choose(self, host: str) -> None:
        self._chosen = host

    def back(self) -> bool:
        chosen, self._chosen = self._chosen, None
        return chosen is not None

    def _host(self, fleet: Fleet) -> HostState | None:
        """The host in view; None for the list of hosts."""
        if not fleet.hosts:
            waiting = HostState("")
            waiting.problem = "Waiting for the first sample."
            return waiting
        return next(iter(fleet.hosts.values())) if len(fleet.hosts) == 1 else fleet.hosts.get(self._chosen or "")

    def views(self, state: Fleet) -> list[View[Any]]:
        return self._host_views if self._host(state) else self._fleet_views

    def focus(self, scene: Scene[Fleet], view: View[Any]) -> Scene[Any]:
        return scene if view in self._fleet_views else scene.about(self._host(scene.state))

    def appendix(self, scene: Scene[Fleet]) -> list[Line]:
        if self._host(scene.state):
            return []
        lines: list[Line] = []
        for host in scene.state.hosts.values():
            if host.pipelines:
                lines += [[], *self._host_banner(scene, host, True), *self._host_views[0].render(scene.about(host))]
            elif host.problem:
                lines += [[], *self._host_banner(scene, host, True)]
        return lines

    def banner(self, scene: Scene[Fleet]) -> list[Line]:
        host = self._host(scene.state)
        if host:
            return self._host_banner(scene, host, not self._is_local) if host.name else []
        tally = Counter(each.status for each in scene.state.hosts.values())
        counts = [
            (f"  {tally[status]} {status}", style) for status, style in common.SEVERITY_STYLES.items() if tally[status]
        ]
        return [[(units.plural(len(scene.state.hosts), "host"), BOLD), *counts]]

    def _host_banner(self, scene: Scene[Fleet], host: HostState, named: bool) -> list[Line]:
        if host.problem:
            return wrap(f"!! {host.name}: {host.problem}", scene.width, ALARM, indent=2, most=3)
        lines = _host_lines(host, scene.width, named)
        if host.info.problem:
            lines += wrap(f"!! {host.info.problem}", scene.width, ALARM, most=2)
        lines += _finding_lines(scene, host)
        notes = {pid: each.sample.ring_note for pid, each in host.pipelines.items() if each.rings}
        pids = [pid for pid, note in notes.items() if note]
        if not pids:
            return lines
        which = "" if len(pids) == len(notes) else f" in {pids[0]}" + f" +{len(pids) - 1}" * (len(pids) > 1)
        return [*lines, *wrap(f"~ estimated{which}: {notes[pids[0]]}", scene.width, DIM, indent=2, most=2)]
