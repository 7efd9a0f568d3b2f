"""One scale test, read whole from its two files."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from bftop.errors import Failure
from bftop.lifecycle.jobs import REASONS, STAGES, Job, Skip, join
from bftop.panels.text import decode
from bftop.replay.kind import Loaded, Settings

MOST_BYTES = 512 << 20

_ALWAYS_COUNTED = ("missing_submit", "replaced_pod", "negative_total")


def _parse(name: str, data: bytes) -> list[Any]:
    if not data.strip():
        raise Failure(f"{name}: empty, perhaps while it is being rewritten; try again, or use --follow")
    try:
        entries = json.loads(decode(data), strict=False)
    except (ValueError, RecursionError) as error:
        place = f" at character {error.pos:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise Failure(f"{name}: half-written or not JSON{place}; try again, or use --follow") from None
    if not isinstance(entries, list):
        raise Failure(f"{name}: not a JSON array of jobs")
    return entries


class ScaleTest(Loaded):
    def __init__(self, names: Sequence[str], settings: Settings) -> None:
        """`names` are of the submitted and the sampled file."""
        super().__init__()
        self.jobs: list[Job] = []
        self.skips: list[Skip] = []
        self.usable = self.not_sampled = 0
        self._names = names
        self._settings = settings
        self._contents = [bytearray(), bytearray()]

    def feed(self, track: int, records: list[bytes], now: float | None) -> None:
        self._contents[track] += b"".join(records)
        if len(self._contents[track]) > MOST_BYTES:
            raise Failure(f"{self._names[track]}: over {MOST_BYTES >> 20} MiB, more than bftop reads as one JSON array")

    def finish(self) -> None:
        submitted, sampled = (_parse(name, bytes(data)) for name, data in zip(self._names, self._contents, strict=True))
        self._contents.clear()
        settings = self._settings
        jobs, self.skips, self.not_sampled = join(submitted, sampled, keep_errors=settings.keep_errors)
        self.usable, jobs = len(jobs), jobs[: settings.head]
        self.jobs = jobs if settings.tail is None else jobs[max(0, len(jobs) - settings.tail) :]
        self.skipped = sum(skip.reason not in _ALWAYS_COUNTED for skip in self.skips)

    def moments(self) -> Sequence[float]:
        return sorted({job.known_at(event) for job in self.jobs for event in job.times})

    def skip_counts(self) -> dict[str, int]:
        counts = Counter(skip.reason for skip in self.skips)
        return {reason: counts[reason] for reason in REASONS if counts[reason] or reason in _ALWAYS_COUNTED}

    def values(self, stage: str, until: float = float("inf")) -> list[int]:
        """In submit order, of the jobs that have passed the stage."""
        event = STAGES[stage][1]
        return [
            job.stages[stage]
            for job in self.jobs
            if stage in job.stages and job.submit <= until and job.times[event] <= until
        ]
