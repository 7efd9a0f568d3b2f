"""Findings from running counters: lost packets and errors."""

from __future__ import annotations

from bftop.bifrost.block import Block
from bftop.bifrost.diagnosis import pressure
from bftop.bifrost.findings import Finding
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.sample import Limits
from bftop.panels import units

ERROR_SHOWN_S = 60.0
# How far from k/nsrc, in sources, a loss may be and still be read as k silent sources.
_MATCH = 0.05


def find(pipeline: Pipeline, block: Block, limits: Limits) -> list[Finding]:
    found = []
    if block.error_rose_at is not None and pipeline.time - block.error_rose_at < ERROR_SHOWN_S:
        message = f"{block.short_name}'s error count rose to {block.errors}"
        found.append(
            Finding("errors", "warning", block.name, message + f": {block.error_text}" * bool(block.error_text))
        )
    loss = block.packets.loss() if block.packets else None
    if loss is not None and loss > min(limits.loss_warning, limits.loss_critical):
        verb = "is losing" if block.is_capture else "fails to send"
        message = (
            f"{block.short_name} {verb} {units.percent(loss, 1)} of its data{_cause(pipeline, block, loss, limits)}"
        )
        found.append(
            Finding("packet_loss", "critical" if loss > limits.loss_critical else "warning", block.name, message)
        )
    return found


def _cause(pipeline: Pipeline, capture: Block, loss: float, limits: Limits) -> str:
    holder = pressure.waits_on(pipeline, capture, limits.blocked)
    if holder:
        return f": its ring is full because of {(pressure.culprit(pipeline, holder) or holder).short_name}"
    sources = capture.sources or 0
    silent = round(loss * sources)
    # A loss that is rising passes through every share on its way.
    steady = capture.packets is not None and abs((capture.packets.loss(2) or 0.0) - loss) * sources < 0.5
    if steady and 0 < silent < sources and abs(loss * sources - silent) <= _MATCH:
        return f", as if {silent} of {sources} sources {'is' if silent == 1 else 'are'} silent"
    return ""
