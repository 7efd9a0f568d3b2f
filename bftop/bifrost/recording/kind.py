"""A recording as a kind of log for the player."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bftop.bifrost.model import Fleet
from bftop.bifrost.recording import frames
from bftop.bifrost.recording.codec import Decoder
from bftop.bifrost.recording.summary import Statistics, summarise
from bftop.bifrost.report import snapshot_of
from bftop.bifrost.views.layout import BifrostLayout
from bftop.errors import Failure
from bftop.replay.kind import Fold, Kind, Plan, Settings, Summary, Track
from bftop.replay.source import Source


class Playback(Fold, Fleet):
    def __init__(self, tracks: int, settings: Settings) -> None:
        Fold.__init__(self)
        Fleet.__init__(self, 100_000 if settings.totals_only else 1000)
        self.statistics = Statistics() if settings.totals_only else None
        self.listener: Callable[[object], None] | None = None
        self._decoders = [Decoder() for _ in range(tracks)]
        self._limits = settings.limits

    @property
    def marks(self) -> int:
        return self.incidents_seen

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        for record in records:
            update = self._decoders[track].decode(record)
            if update is None:
                self.skipped += 1
                continue
            if update.sample and self._limits:
                limits = update.sample.limits._replace(**self._limits)
                update = update._replace(sample=update.sample._replace(limits=limits))
            host = self.update(update)
            if self.statistics:
                self.statistics.add(update, host)
            if self.listener and not update.warm_up:
                self.listener(snapshot_of(host))


def _stamp(record: bytes) -> float:
    return frames.unpack(record).time


class Recording(Kind[Playback]):
    is_text = False
    has_samples = True
    flags = ("--dot", "--stall-periods", "--stall-seconds", "--loss-warning", "--loss-critical", "--blocked")
    skipped_noun = "damaged part"

    def recognises(self, source: Source) -> bool:
        frames.check_version(source.head[:4096], source.name)
        return frames.HEADER in source.head[:4096] or (
            frames.MARK in source.head and bool(frames.split(source.head, True)[0])
        )

    def plan(self, sources: Sequence[Source], settings: Settings) -> Plan:
        for source in sources:
            frames.check_version(source.head[:4096], source.name)
        tracks = [Track(source, _stamp, split=frames.split) for source in sources]
        return Plan(Playback(len(tracks), settings), tracks, "local")

    def layout(self, settings: Settings) -> BifrostLayout:
        return BifrostLayout(None)

    def check(self, state: Playback, name: str) -> None:
        if not state.hosts:
            raise Failure(f"{name}: the recording holds no whole sample")

    def samples(self, state: Playback) -> Sequence[object]:
        return [snapshot_of(host) for host in state.hosts.values()]

    def listen(self, state: Playback, listener: Callable[[object], None]) -> None:
        state.listener = listener

    def summary(self, state: Playback, settings: Settings) -> Summary:
        return summarise(state, state.statistics or Statistics())


KIND = Recording()
