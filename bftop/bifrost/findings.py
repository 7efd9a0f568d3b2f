"""Findings, and the debouncing that keeps them from flapping."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

SEVERITIES = ("ok", "warning", "critical")
KINDS = (
    "exited",
    "logs_gone",
    "stalled",
    "no_data",
    "ring_full",
    "packet_loss",
    "bottleneck",
    "ring_filling",
    "errors",
    "shared_core",
    "unreadable",
)
"""Causes come before their effects."""

_CONFIRM_S = 2.0
_CLEAR_S = 3.0
_CRITICAL_S = 10.0
# These rest on shares that one odd gulp can move. The others have already waited out a limit.
_NEEDS_CONFIRMING = ("bottleneck", "packet_loss", "ring_filling", "shared_core", "logs_gone")
_OVERRULING = ("exited", "logs_gone", "stalled", "no_data", "ring_full")
_ONE_CAUSE = ("bottleneck", "stalled", "no_data", "ring_full", "logs_gone", "exited")


class Finding(NamedTuple):
    kind: str
    severity: str
    block: str | None
    message: str
    subject: str = ""
    """Tells apart findings of one kind on one block."""
    since: float = 0.0

    @property
    def key(self) -> tuple[str, str | None, str]:
        return self.kind, self.block, self.subject

    @property
    def rank(self) -> tuple[int, int]:
        return -SEVERITIES.index(self.severity), KINDS.index(self.kind)


def worst(findings: Iterable[Finding]) -> str:
    return max((finding.severity for finding in findings), key=SEVERITIES.index, default="ok")


@dataclass
class _Tracked:
    finding: Finding
    last_seen: float
    sightings: int = 0
    raised: bool = False
    critical_at: float = -math.inf


class Tracker:
    """Raises a finding once it has lasted, and clears it once it has been absent for a while."""

    def __init__(self) -> None:
        self._tracked: dict[tuple[str, str | None, str], _Tracked] = {}

    def update(self, candidates: list[Finding], now: float, watched_s: float) -> list[Finding]:
        if not candidates and not self._tracked:
            return []
        present = {candidate.key for candidate in candidates}
        for candidate in candidates:
            tracked = self._tracked.setdefault(candidate.key, _Tracked(candidate._replace(since=now), now))
            if candidate.severity == "critical":
                tracked.critical_at = now
            stays_critical = (
                tracked.raised and candidate.kind == "packet_loss" and now - tracked.critical_at < _CRITICAL_S
            )
            severity = "critical" if stays_critical else candidate.severity
            tracked.finding = candidate._replace(severity=severity, since=min(now, tracked.finding.since))
            tracked.last_seen = now
            tracked.sightings += 1
            lasted = now - tracked.finding.since
            # A fault that was there from the first look need not be waited for again.
            from_the_start = tracked.sightings >= 3 and lasted >= 0.45 * watched_s
            tracked.raised |= candidate.kind not in _NEEDS_CONFIRMING or lasted >= _CONFIRM_S - 0.1 or from_the_start
        raised_now = {
            tracked.finding.kind for key, tracked in self._tracked.items() if key in present and tracked.raised
        }
        for key, tracked in list(self._tracked.items()):
            kind = tracked.finding.kind
            overruled = not raised_now.isdisjoint(_OVERRULING) or (kind in _ONE_CAUSE and kind in raised_now)
            if key not in present and (not tracked.raised or overruled or abs(now - tracked.last_seen) >= _CLEAR_S):
                del self._tracked[key]
        return sorted(
            (tracked.finding for tracked in self._tracked.values() if tracked.raised), key=lambda each: each.rank
        )
