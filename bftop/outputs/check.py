"""The status line and exit status of a monitoring plugin."""

from __future__ import annotations

from collections.abc import Iterator

from bftop.bifrost.diagnosis.pressure import least_headroom
from bftop.bifrost.model import Fleet, HostState
from bftop.bifrost.sample import Limits
from bftop.panels import units
from bftop.panels.text import clean

_STATUSES = {"ok": 0, "warning": 1, "critical": 2, "unknown": 3}
_WORST_FIRST = ("critical", "unknown", "warning")


def _running(host: HostState) -> int:
    return sum(not pipeline.exited for pipeline in host.pipelines.values())


def _problems(host: HostState, expected: int | None) -> Iterator[tuple[str, str]]:
    if problem := host.problem or host.info.problem:
        yield "unknown", problem
    elif expected is None and not host.pipelines:
        yield "unknown", f"no pipelines in {host.info.root}; use --expect to say how many there should be"
    elif expected is not None and (running := _running(host)) != expected:
        yield (
            "critical" if running < expected else "warning",
            f"{units.plural(running, 'pipeline')} running, {expected} expected",
        )
    for pipeline, finding in host.findings:
        name = f"{pipeline.label.removeprefix(f'pid {pipeline.pid}')} (pid {pipeline.pid})".strip()
        yield finding.severity, f"{name}: {finding.message} [{finding.kind}]"


def _performance(fleet: Fleet, limits: Limits) -> str:
    pipelines = [each for host in fleet.hosts.values() for each in host.pipelines.values() if not each.exited]
    blocks = [block for pipeline in pipelines for block in pipeline.blocks.values()]
    busiest = [block.busy for pipeline in pipelines if (block := least_headroom(pipeline))]
    fills = [ring.measured_fill for pipeline in pipelines for ring in pipeline.rings.values()]
    losses = [block.packets.loss() for block in blocks if block.packets]
    counts = {"pipelines": len(pipelines), "blocks": len(blocks)}
    counts["findings"] = sum(len(host.findings) for host in fleet.hosts.values())
    if len(fleet.hosts) > 1:
        counts["hosts_down"] = sum(bool(host.problem) for host in fleet.hosts.values())
    figures = [f"{name}={count};;;0" for name, count in counts.items()]
    loss_limits = f"{limits.loss_warning * 100:g};{limits.loss_critical * 100:g}"
    for name, shares, marks in (
        ("max_busy", busiest, ";"),
        ("max_fill", fills, ";"),
        ("max_loss", losses, loss_limits),
    ):
        if known := [share for share in shares if share is not None]:
            figures.append(f"{name}={max(known) * 100:.2f}%;{marks};0;100")
    return " ".join(figures)


def _text(message: str) -> str:
    """A bar would begin the performance data."""
    return clean(message).replace("|", "/")


def report(fleet: Fleet, expected: int | None, limits: Limits, *, name_hosts: bool) -> tuple[int, list[str]]:
    problems = [
        (severity, _text(f"{host.name}: " * name_hosts + message))
        for host in fleet.hosts.values()
        for severity, message in _problems(host, expected)
    ]
    problems.sort(key=lambda problem: _WORST_FIRST.index(problem[0]))
    if problems:
        status, headline = problems[0]
        headline += f" (and {len(problems) - 1} more)" * (len(problems) > 1)
    else:
        running = units.plural(sum(map(_running, fleet.hosts.values())), "pipeline")
        status, headline = (
            "ok",
            running + f" on {units.plural(len(fleet.hosts), 'host')}" * name_hosts + ", no findings",
        )
    first = f"BFTOP {status.upper()} - {headline} | {_performance(fleet, limits)}"
    return _STATUSES[status], [first, *(f"{severity.upper()}: {message}" for severity, message in problems)]
