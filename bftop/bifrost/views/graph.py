"""The Graph view: blocks and the rings between them, with branches."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from bftop.bifrost.block import Block
from bftop.bifrost.model import HostState
from bftop.bifrost.pipeline import Pipeline
from bftop.bifrost.ring import Ring
from bftop.bifrost.views import common
from bftop.bifrost.views.blocks import block_details, split_cell
from bftop.bifrost.views.rings import rate_cell, ring_details
from bftop.panels import units
from bftop.panels.table import Column, TableView
from bftop.panels.text import DIM, Cell, Line, line_width
from bftop.panels.view import Scene

_DEEPEST_INDENT = 60


class Node(NamedTuple):
    pipeline: Pipeline
    item: Block | Ring | None
    """None for the pipeline's heading."""
    prefix: str = ""
    repeated: bool = False


def _name(item: Block | Ring) -> str:
    return item.short_name if isinstance(item, Block) else item.key


def nodes_of(pipeline: Pipeline) -> list[Node]:
    """A chain runs straight down; only a fork indents. A block with several inputs is drawn once, then named."""
    nodes: list[Node] = []
    drawn: set[int] = set()
    orphans = [ring for ring in pipeline.rings.values() if ring.writer is None and ring.readers]
    roots: list[Block | Ring] = [block for block in pipeline.blocks.values() if not block.inputs and block.outputs]
    for root in (*roots, *orphans, *pipeline.blocks.values()):
        stack: list[tuple[Block | Ring, str, str]] = [] if id(root) in drawn else [(root, "", "")]
        while stack:
            item, prefix, below = stack.pop()
            nodes.append(Node(pipeline, item, prefix[-_DEEPEST_INDENT:], id(item) in drawn))
            if id(item) in drawn:
                continue
            drawn.add(id(item))
            following: Sequence[Block | Ring] = (
                item.readers
                if isinstance(item, Ring)
                else [ring for key in item.outputs if not (ring := pipeline.rings[key]).unallocated or ring.readers]
            )
            if len(following) == 1:
                stack.append((following[0], below, below))
            elif following:
                stack.append((following[-1], below + "└─", below + "  "))
                stack += [(each, below + "├─", below + "│ ") for each in reversed(following[:-1])]
    return nodes


def _label(node: Node) -> Line:
    item = node.item
    assert item
    start = (" " + node.prefix, DIM)
    if node.repeated:
        return [start, (f"→ {_name(item)} (above)", DIM)]
    if isinstance(item, Block):
        return [start, (f"● {item.short_name}", common.state_cell(item)[1])]
    return [start, (f"↓ {item.key}", DIM if item.fill is None else common.fill_style(item))]


def _load(node: Node, width: int) -> Cell:
    if isinstance(node.item, Ring):
        return common.fill_cell(node.item, width)
    assert node.item
    split = split_cell((node.pipeline, node.item), width - 6)
    return [*split, (units.percent(node.item.busy).rjust(6), "")] if isinstance(split, list) else split


def _state(node: Node, _: int) -> Cell:
    assert node.item
    return common.state_cell(node.item) if isinstance(node.item, Block) else rate_cell(node.item)


def _where(node: Node, _: int) -> Cell:
    item = node.item
    assert item
    if isinstance(item, Ring):
        return f"{units.memory(item.capacity)} {item.space or ''}", DIM
    pinned = [f"{name} {common.numbers(each)}" for name, each in (("core", item.cores), ("gpu", item.gpus)) if each]
    return ", ".join(pinned), DIM


class GraphView(TableView[HostState, Node]):
    title = "Graph"

    def rows(self, scene: Scene[HostState]) -> Sequence[Node]:
        rows: list[Node] = []
        for pipeline in scene.state.pipelines.values():
            # A filter chooses whole pipelines: a graph with holes would mislead.
            if scene.matches(" ".join([str(pipeline.pid), pipeline.label, *pipeline.blocks, *pipeline.rings])):
                rows += [Node(pipeline, None), *nodes_of(pipeline)]
        return rows

    def columns(self, scene: Scene[HostState] | None, rows: Sequence[Node]) -> Sequence[Column[Node]]:
        widest = max((line_width(_label(node)) for node in rows if node.item and not node.repeated), default=8)
        return [
            Column(
                "FLOW",
                min(widest, 36),
                lambda node, _: _label(node),
                "● a block, ↓ a ring, → a branch that joins a block drawn above",
                grow=widest,
            ),
            Column("BUSY / FILL", 16, _load, "a block's time split and busy share; a ring's fill", keep=5, grow=26),
            Column("STATE / RATE", 12, _state, "a block's state; a ring's throughput", keep=6),
            Column("WHERE", 12, _where, "a block's core and GPU; a ring's capacity and space", keep=1, grow=24),
        ]

    def identity(self, row: Node) -> Hashable:
        return (
            row.pipeline.pid,
            isinstance(row.item, Block),
            _name(row.item) if row.item else None,
            row.prefix,
            row.repeated,
        )

    def heading(self, row: Node, width: int) -> Line | None:
        return common.pipeline_heading(row.pipeline) if row.item is None else _label(row) if row.repeated else None

    def details(self, row: Node, scene: Scene[HostState]) -> list[Line]:
        if isinstance(row.item, Block):
            return block_details(row.pipeline, row.item, scene)
        return ring_details(row.pipeline, row.item, scene) if row.item else common.pipeline_details(row.pipeline, scene)

    def empty(self, scene: Scene[HostState]) -> str:
        return common.waiting_text(scene.state)
