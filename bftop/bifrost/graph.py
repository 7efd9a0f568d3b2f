"""Builds a pipeline's blocks and rings from its files, and puts them in flow order."""

from __future__ import annotations

import re

from bftop.bifrost.block import Block
from bftop.bifrost.ring import Ring
from bftop.bifrost.sample import Geometry, Point, is_ring_file, parse_point, typed, whole_number
from bftop.panels.text import natural, shared_start

SHAPING_POINTS = ("bind", "in", "out", "sizes")


def _listed(fields: dict[str, str], stem: str) -> list[str]:
    """The values of `ring0`, `ring1` and so on."""
    keys = sorted((key for key in fields if key.startswith(stem) and key[len(stem) :].isdigit()), key=natural)
    return list(dict.fromkeys(fields[key] for key in keys if fields[key]))


def _pinned(fields: dict[str, str], stem: str) -> tuple[int, ...]:
    numbers = (typed(value) for value in _listed(fields, stem))
    return tuple(number for number in numbers if isinstance(number, int) and 0 <= number < 1 << 20)


def build(
    files: dict[str, Point], old_blocks: dict[str, Block], old_rings: dict[str, Ring]
) -> tuple[dict[str, Block], dict[str, Ring]]:
    """Blocks and rings that were there before keep their history."""
    blocks: dict[str, Block] = {}
    rings: dict[str, Ring] = {}

    def ring_for(key: str) -> Ring:
        if key not in rings:
            ring = rings[key] = old_rings.get(key) or Ring(key)
            ring.writer, ring.readers, ring.path, ring.space, ring.geometry = None, [], "", None, None
        return rings[key]

    for path in sorted(files):
        folder, _, point = path.rpartition("/")
        if is_ring_file(path):
            ring, fields = ring_for(point if folder == "rings" else path), parse_point(files[path][1])
            ring.path, ring.space, ring.geometry = path, fields.get("space") or None, Geometry.parse(fields)
        elif folder:
            if folder not in blocks:
                blocks[folder] = old_blocks.get(folder) or Block(folder)
                blocks[folder].paths = []
            blocks[folder].paths.append(path)

    blocks = {name: blocks[name] for name in sorted(blocks, key=natural)}
    for name, block in blocks.items():
        bind, inputs, outputs, sizes = (parse_point(files.get(f"{name}/{each}", (0, ""))[1]) for each in SHAPING_POINTS)
        block.cores, block.gpus = _pinned(bind, "core"), _pinned(bind, "gpu")
        block.inputs, block.outputs = _listed(inputs, "ring"), _listed(outputs, "ring")
        block.sources = whole_number(sizes, "nsrc")
        for key in block.inputs:
            ring_for(key).readers.append(block)
        for key in block.outputs:
            ring_for(key).writer = ring_for(key).writer or block
        block.find_direction()

    _join_replaced_rings(rings)
    _shorten_names(blocks)
    blocks = _in_flow_order(blocks, rings)
    order = [key for block in blocks.values() for key in (*block.inputs, *block.outputs)]
    order += sorted(rings, key=natural)
    return blocks, {key: rings[key] for key in sorted(dict.fromkeys(order), key=lambda key: rings[key].unallocated)}


def _join_replaced_rings(rings: dict[str, Ring]) -> None:
    """A `bifrost.pipeline` copy block logs `ring_N` but writes to `ring_N+1`, which so has no logged writer."""
    for key, ring in rings.items():
        match = re.fullmatch(r"ring_([0-9]{1,9})(.*)", key)
        if not (match and ring.writer and ring.unallocated and not ring.readers):
            continue
        real = rings.get(f"ring_{int(match[1]) + 1}{match[2]}")
        if real and real.writer is None and ring.writer not in real.readers and not real.unallocated:
            real.writer, ring.writer = ring.writer, None
            real.writer.outputs = [real.key if output == key else output for output in real.writer.outputs]


def _shorten_names(blocks: dict[str, Block]) -> None:
    """Drop the folders that all blocks share, such as `Pipeline_0/`."""
    shared = shared_start(list(blocks)).rfind("/") + 1
    for name, block in blocks.items():
        block.short_name = name[shared:]


def _in_flow_order(blocks: dict[str, Block], rings: dict[str, Ring]) -> dict[str, Block]:
    """Each branch in one piece, and a block after all that feed it. Blocks with no rings go last."""
    feeders = {
        name: {writer.name for key in block.inputs if (writer := rings[key].writer) and writer is not block}
        for name, block in blocks.items()
    }
    ordered: dict[str, Block] = {}
    starts = sorted(blocks.values(), key=lambda block: (not (block.inputs or block.outputs), bool(feeders[block.name])))
    for start in starts:
        stack = [start]
        while stack:
            block = stack.pop()
            # A cycle has no proper start, so its first block is taken as one.
            if block.name not in ordered and (block is start or feeders[block.name] <= ordered.keys()):
                ordered[block.name] = block
                stack += reversed([reader for key in block.outputs for reader in rings[key].readers])
    return ordered
