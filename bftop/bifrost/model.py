"""Folds updates into the state of each host. Live, recorded and remote samples all take this path."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from bftop.bifrost import labels
from bftop.bifrost.block import HISTORY
from bftop.bifrost.diagnosis import cores, diagnose
from bftop.bifrost.findings import SEVERITIES, Finding, Tracker, worst
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.sample import Host, Sample, Update
from bftop.panels.charts import GAP

MAX_INCIDENTS = 1000


@dataclass
class Incident:
    """A finding from its start to its end, in the words of its worst moment."""

    number: int
    host: str
    pid: int | None
    label: str
    finding: Finding
    start: float
    end: float | None = None


class HostState:
    def __init__(self, name: str) -> None:
        self.name = name
        self.problem = ""
        """Why there are no figures."""
        self.time = 0.0
        self.session: float | None = None
        self.info = Host(name)
        self.core_history: dict[int, bytearray] = {}
        self.pipelines: dict[int, Pipeline] = {}
        self._trackers: dict[int, Tracker] = {}

    @property
    def cpu(self) -> float | None:
        known = [busy for busy in self.info.busy if busy >= 0]
        return sum(known) / len(known) / 100 if known else None

    @property
    def findings(self) -> list[tuple[Pipeline, Finding]]:
        pairs = [(pipeline, finding) for pipeline in self.pipelines.values() for finding in pipeline.findings]
        return sorted(pairs, key=lambda pair: pair[1].rank)

    @property
    def status(self) -> str:
        return "unknown" if self.problem else worst(finding for _, finding in self.findings)

    @property
    def is_undecided(self) -> bool:
        """Whether a few more samples may bring a finding, as when a capture has shown neither a rate nor a silence."""
        return any(pipeline.undecided for pipeline in self.pipelines.values()) or any(
            block.packets and block.is_capture and not block.packets.silent and block.packets.moved_at is None
            for pipeline in self.pipelines.values()
            for block in pipeline.special
        )

    def lose(self, problem: str, now: float) -> None:
        self.problem, self.time, self.session, self.info = problem, now, None, Host(self.name)
        self.pipelines, self._trackers, self.core_history = {}, {}, {}

    def update(self, sample: Sample) -> None:
        now = sample.time
        if sample.session != self.session or now < self.time:
            self.lose("", now)
        self.problem, self.time, self.session, self.info = "", now, sample.session, sample.host
        for core, busy in zip(sample.host.cores, sample.host.busy, strict=False):
            history = self.core_history.setdefault(core.number, bytearray())
            history.append(busy if 0 <= busy <= 100 else GAP)
            del history[:-HISTORY]
        before, self.pipelines = self.pipelines, {}
        relabel = len(before) != len(sample.pipelines)
        for raw in sample.pipelines:
            pipeline = before.get(raw.pid)
            revived = pipeline is not None and pipeline.exited and raw.process.state != "exited"
            if pipeline is None or revived or pipeline.sample.process.started != raw.process.started:
                pipeline, self._trackers[raw.pid], relabel = Pipeline(raw, now), Tracker(), True
            self.pipelines[raw.pid] = pipeline
            pipeline.update(raw, now, sample.limits)
        if relabel:
            self._trackers = {pid: self._trackers[pid] for pid in self.pipelines}
            commands = {pid: pipeline.sample.process.argv for pid, pipeline in self.pipelines.items()}
            for pid, label in labels.label_all(commands).items():
                self.pipelines[pid].label = label
        crowded = cores.find(sample.host, self.core_history, self.pipelines.values())
        for pid, pipeline in self.pipelines.items():
            candidates = diagnose(pipeline, sample.limits) + crowded.get(pid, [])
            pipeline.findings = self._trackers[pid].update(candidates, now, now - pipeline.first_seen)
            pipeline.remember_fills()


class Fleet:
    """Every host being watched; often just this one."""

    def __init__(self, most_incidents: int = MAX_INCIDENTS) -> None:
        self.hosts: dict[str, HostState] = {}
        self.time = 0.0
        self.incidents: deque[Incident] = deque(maxlen=most_incidents)
        self.incidents_seen = 0
        self._open: dict[str, dict[object, Incident]] = {}

    def update(self, update: Update) -> HostState:
        host = self.hosts.get(update.host)
        if host is None:
            host = self.hosts[update.host] = HostState(update.host)
        last_heard, self.time = host.time, update.time
        session = host.session
        if update.sample is None:
            host.lose(update.problem, update.time)
        else:
            host.update(update.sample)
            if session is not None and session != host.session:
                # Nobody was watching in between, so what was open ends where the watching did.
                self._note_incidents(host.name, {}, last_heard + update.time - update.sample.time)
        current: dict[object, tuple[Pipeline | None, Finding]] = {
            (pipeline.pid, finding.key): (pipeline, finding) for pipeline, finding in host.findings
        }
        if host.problem and not update.warm_up:
            current["host"] = (None, Finding("unreadable", "warning", None, host.problem, since=host.time))
        self._note_incidents(host.name, current, update.time, update.time - host.time)
        return host

    def _note_incidents(
        self, host: str, current: dict[object, tuple[Pipeline | None, Finding]], now: float, skew: float = 0.0
    ) -> None:
        still_open = self._open.setdefault(host, {})
        for key in still_open.keys() - current.keys():
            still_open.pop(key).end = now
        for key, (pipeline, finding) in current.items():
            incident = still_open.get(key)
            if incident is None:
                self.incidents_seen += 1
                pid, label = (pipeline.pid, pipeline.label) if pipeline else (None, "")
                still_open[key] = Incident(self.incidents_seen, host, pid, label, finding, finding.since + skew)
                self.incidents.append(still_open[key])
            elif SEVERITIES.index(finding.severity) >= SEVERITIES.index(incident.finding.severity):
                incident.finding = finding
