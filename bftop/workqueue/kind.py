"""Work Queue and TaskVine logs as a kind for the player."""

from __future__ import annotations

from collections.abc import Sequence

from bftop.errors import Failure
from bftop.panels.units import Zone
from bftop.replay.kind import Kind, Plan, Settings, Summary
from bftop.replay.source import Source
from bftop.workqueue import logset
from bftop.workqueue.debug import DebugReader
from bftop.workqueue.model import Cluster
from bftop.workqueue.summary import summarise
from bftop.workqueue.views import QueueLayout


class WorkQueue(Kind[Cluster]):
    def recognises(self, source: Source) -> bool:
        return logset.dialect_of(source) is not None

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        tracks, readers, notes = logset.arrange(sources, keeps_history=not settings.totals_only)
        independent = len({reader.manager for reader in readers}) == len(readers)
        zone: Zone = "utc" if all(isinstance(reader, DebugReader) for reader in readers) else "local"
        return Plan(Cluster(readers, notes, zone), tracks, zone, independent, one_stream=len(tracks) == 1)

    def layout(self, settings: Settings) -> QueueLayout:
        return QueueLayout()

    def check(self, state: Cluster, name: str) -> None:
        if not state.runs:
            raise Failure(
                f"{name}: holds no run of a Work Queue or TaskVine manager; log with -d wq, -d vine or -d all"
            )

    def summary(self, state: Cluster, settings: Settings) -> Summary:
        return summarise(state)


KIND = WorkQueue()
