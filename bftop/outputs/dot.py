"""The pipelines' graphs for Graphviz."""

from __future__ import annotations

from collections.abc import Iterator

from bftop.bifrost.model import Fleet
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.views.common import fill_text
from bftop.panels import units
from bftop.panels.text import clip

_GREEN, _YELLOW, _RED, _GREY = "#cdeccd", "#ffe9a8", "#ffb3b3", "#e4e4e4"
_STATE_COLOURS = {"busy": "#efc3ef", "blocked": _YELLOW, "stalled": _RED, "no_data": _RED}
_STATE_COLOURS |= dict.fromkeys(("starved", "source", "sending"), _GREEN)


def _label(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even inside quotes."""
    escaped = (
        clip(line, 200).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines if line
    )
    return 'label="' + "\\n".join(escaped) + '"'


def _statements(pipeline: Pipeline, prefix: str) -> Iterator[str]:
    blocks = {name: f"{prefix}_b{index}" for index, name in enumerate(pipeline.blocks)}
    for name, block in pipeline.blocks.items():
        busy = "" if block.busy is None or block.overdue else f", {units.percent(block.busy)} busy"
        cores = "core " + ",".join(map(str, block.cores)) if block.cores else ""
        label = _label(name, block.state.replace("_", " ") + busy, cores)
        border = ", penwidth=3" * any(finding.block == name for finding in pipeline.findings)
        yield f'{blocks[name]} [{label}, shape=box, fillcolor="{_STATE_COLOURS.get(block.state, _GREY)}"{border}];'
    for index, ring in enumerate(pipeline.rings.values()):
        if ring.unallocated and not ring.readers:
            continue
        node = f"{prefix}_r{index}"
        label = _label(ring.key, f"{units.memory(ring.capacity)}, fill {fill_text(ring)}")
        yield f'{node} [{label}, fillcolor="{_YELLOW if (ring.fill or 0.0) >= 0.75 else "white"}"];'
        yield from (
            f"{blocks[name]} -> {node};" for name, block in pipeline.blocks.items() if ring.key in block.outputs
        )
        yield from (f"{node} -> {blocks[reader.name]};" for reader in ring.readers)


def graph(fleet: Fleet) -> list[str]:
    lines = ["digraph bftop {", '  node [style=filled, fontname="sans-serif"];', '  fontname="sans-serif";']
    pipelines = [(host, pipeline) for host in fleet.hosts.values() for pipeline in host.pipelines.values()]
    for index, (host, pipeline) in enumerate(pipelines):
        title = _label(
            f"{host.name} {pipeline.pid} {pipeline.label}", *(each.message for each in pipeline.findings[:3])
        )
        lines += [f"  subgraph cluster_{index} {{", f"    {title};"]
        lines += [*(f"    {statement}" for statement in _statements(pipeline, f"p{index}")), "  }"]
    return [*lines, "}"]
