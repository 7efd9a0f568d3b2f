"""The workers as cards, as lines or as single cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from string import ascii_lowercase

from bftop.panels import units
from bftop.panels.text import (
    ACTIVE,
    BAD,
    BOLD,
    DIM,
    INVERSE,
    PLAIN,
    WARN,
    Line,
    Span,
    aligned,
    category,
    clip,
    facts,
    fit,
    flow,
    pad,
    section,
    side_by_side,
    width_of,
)
from bftop.panels.view import MOVES, Key, Pager, Scene, View, moved, notice
from bftop.workqueue.parts import Task, Worker
from bftop.workqueue.run import Run

_ZOOMS = ("cards", "lines", "cells")
_CARD = 19
_LINE_NAME = 12
_MOST_LINE_CORES = 16
_LEGEND = 22
_FILE_SLOTS = 7
_MOST_CORE_ROWS = 64
_LOOKS = {"running": ("▶", ACTIVE), "fetching": ("↑", BAD)}
_IDLE = ("·", DIM)


def shown_workers(scene: Scene[Run]) -> list[Worker]:
    """Those present, and the latest to leave, in the order in which they joined."""
    run = scene.state
    workers = sorted([*run.workers.values(), *run.recently_left], key=lambda worker: worker.joined)
    if not scene.filter:
        return workers
    return [
        each
        for each in workers
        if scene.matches(
            f"{each.host} {each.address} {state_of(each)} {' '.join(task.name for task in each.tasks.values())}"
        )
    ]


def state_of(worker: Worker) -> str:
    return "lost" if worker.is_lost else "left" if worker.left is not None else "busy" if worker.tasks else "idle"


def short_name(worker: Worker) -> str:
    return worker.name if worker.name[:1].isdigit() else worker.name.partition(".")[0] if worker.host else worker.name


def _core_rows(worker: Worker) -> list[Task | None]:
    """The log does not say which core a task uses, so tasks are simply listed in order."""
    rows: list[Task | None] = [task for task in worker.tasks.values() for _ in range(max(1, math.ceil(task.cores)))]
    return rows + [None] * (max(1, math.ceil(worker.cores)) - len(rows))


def _file_cells(worker: Worker, popular: Sequence[bytes], gap: str) -> Line:
    line: Line = []
    for index, key in enumerate(popular):
        line += [
            (ascii_lowercase[index], category(index, filled=True)) if key in worker.files else (" ", PLAIN),
            (gap, PLAIN),
        ]
    others = len(worker.files) - sum(key in worker.files for key in popular)
    return [*line, (f"+{min(others, 99)}" if others else "", DIM)]


def _arrow(run: Run, worker: Worker) -> str:
    return ("←", "→")[not run.talking[1]] if run.talking and run.talking[0] is worker and worker.left is None else ""


def _card_height(worker: Worker) -> int:
    return 3 + min(_MOST_CORE_ROWS, max(1, math.ceil(worker.cores), len(worker.tasks)))


def _card(run: Run, worker: Worker, popular: Sequence[bytes], selected: bool) -> list[Line]:
    arrow, inner = _arrow(run, worker), _CARD - 2
    left_top, right_top, left_bottom, right_bottom, across, down = "┏┓┗┛━┃" if arrow else "┌┐└┘─│"
    edge = WARN if arrow else BAD if worker.is_lost else DIM
    name = clip(short_name(worker), inner - 2, keep_end=not worker.host)
    rows: list[Line] = [_file_cells(worker, popular, " ")]
    cores = _core_rows(worker)
    if worker.left is not None:
        rows = [
            [("× lost", BAD) if worker.is_lost else (worker.why, DIM)],
            [(f"{worker.succeeded} done, {worker.failed} failed", DIM)],
        ]
        cores = []
    for index, task in enumerate(cores[:_MOST_CORE_ROWS]):
        if task is None:
            rows.append([("· idle", DIM)])
        else:
            (mark, style), number = (
                _LOOKS[task.state],
                f" #{task.id}" if index == 0 or cores[index - 1] is not task else " ''",
            )
            rows.append([(f"{mark} {pad(task.name, max(1, inner - 2 - len(number)))}{number}", style)])
    foot = {"←": "← from manager", "→": "→ to manager"}.get(arrow) or (
        f"+{len(cores) - _MOST_CORE_ROWS} cores" if len(cores) > _MOST_CORE_ROWS else ""
    )
    return [
        [
            (left_top + (">" if selected else " "), edge),
            (name, INVERSE if selected else BOLD),
            (" " + across * (inner - 2 - width_of(name)) + right_top, edge),
        ],
        *([(down, edge), *fit(row, inner), (down, edge)] for row in rows),
        [
            (
                left_bottom
                + f" {foot} ".ljust(inner, across) * bool(foot)
                + across * inner * (not foot)
                + right_bottom,
                edge,
            )
        ],
    ]


def _line(run: Run, worker: Worker, popular: Sequence[bytes], selected: bool) -> list[Line]:
    arrow, room = _arrow(run, worker), _MOST_LINE_CORES
    name = pad(clip(short_name(worker), _LINE_NAME, keep_end=not worker.host), _LINE_NAME)
    line: Line = [
        (">" if selected else " ", BOLD),
        (name, INVERSE if selected else WARN if arrow else PLAIN),
        (arrow or " ", WARN),
    ]
    if worker.left is not None:
        return [[*line, ("× lost", BAD) if worker.is_lost else (worker.why, DIM)]]
    cores = _core_rows(worker)
    picked = cores if len(cores) <= room else [cores[index * len(cores) // room] for index in range(room)]
    return [
        [
            *line,
            *fit(_file_cells(worker, popular, "")[:-1], len(popular) + 1),
            *(_LOOKS[task.state] if task else _IDLE for task in picked),
        ]
    ]


def _line_width(workers: Sequence[Worker], popular: Sequence[bytes]) -> int:
    cores = math.ceil(max(max(worker.cores, worker.busy) for worker in workers))
    return _LINE_NAME + 2 + max(8, len(popular) + 1 + min(_MOST_LINE_CORES, cores))


def _cell(run: Run, worker: Worker) -> Span:
    if worker.left is not None:
        return ("×", BAD) if worker.is_lost else ("-", DIM)
    if arrow := _arrow(run, worker):
        return arrow, WARN
    if any(task.state == "fetching" for task in worker.tasks.values()):
        return _LOOKS["fetching"]
    return ("●" if worker.busy >= worker.cores else "○", ACTIVE) if worker.tasks else _IDLE


def _legend(run: Run, popular: Sequence[bytes]) -> list[Line]:
    return [
        [
            (ascii_lowercase[index], category(index, filled=True)),
            (" " + pad(run.files.name(key), _LEGEND - 9), PLAIN),
            (f"{units.count(run.files.mentions[key]):>6}", DIM),
        ]
        for index, key in enumerate(popular)
    ]


def worker_details(worker: Worker, scene: Scene[Run]) -> list[Line]:
    run, resources = scene.state, worker.resources
    sizes = [f"{units.number(resources[name])} {name}" for name in ("cores", "gpus") if name in resources]
    sizes += [f"{units.memory(resources[name] * 2**20)} {name}" for name in ("memory", "disk") if name in resources]
    pairs = [
        ("address", worker.address),
        ("resources", ", ".join(sizes) or "not reported"),
        ("joined", scene.clock(worker.joined)),
    ]
    pairs.append(("finished", f"{worker.succeeded:,} succeeded, {worker.failed:,} failed"))
    if worker.left is not None:
        pairs.append(("lost" if worker.is_lost else "left", f"{scene.clock(worker.left)}: {worker.why}"))
    if worker.lost_tasks:
        numbers = " ".join(f"#{number}" for number in worker.lost_tasks[:100])
        pairs.append(("work lost", f"{units.duration(round(worker.lost_core_s, 1))} of core time, in {numbers}"))
    failed = [task for task in run.troubled.values() if task.worker is worker and task.state == "failed"]
    tasks = [
        (
            f"#{task.id}",
            task.state,
            task.trouble
            if task.state == "failed"
            else units.duration(None if task.started is None else round(scene.now - task.started, 2)),
            task.command or task.name,
        )
        for task in (*worker.tasks.values(), *failed[-100:])
    ]
    keys = sorted(worker.files, key=lambda key: -run.files.mentions.get(key, 0))
    files = [(run.files.name(key), units.volume(worker.files[key])) for key in keys[:500]]
    return [
        [(worker.name, BOLD)],
        *facts(pairs, scene.width),
        *section("Tasks", aligned(tasks, header=False)),
        *section(f"Files ({len(keys):,})", aligned(files, "<>", header=False)),
    ]


class GridView(View[Run]):
    title = "Workers"

    def __init__(self) -> None:
        self._zoom: str | None = None
        """None picks the largest that fits."""
        self._drawn = "cards"
        self._cursor = self._top = 0
        self._across = self._page = 1
        self._details: Pager | None = None

    def keys(self) -> list[Key]:
        return [
            Key(("z",), "zoom: cards, a line each, a cell each", self._next_zoom, "z zoom"),
            Key((*MOVES, "left", "right"), "move among the workers", self._move),
            Key(("enter",), "open or close the worker's resources, tasks and files", self._enter),
        ]

    def legend(self) -> list[tuple[str, str]]:
        return [
            ("▶ blue", "a core that runs a task"),
            ("↑ red", "its task has finished, but has not been fetched"),
            ("·", "an idle core"),
            ("a b c", "the most mentioned files, each in its own place; a blank is missing there. +N counts the rest"),
            ("← → yellow", "the manager's last message went to, or came from, this worker"),
            ("● ○ × -", "a cell per worker: all cores in use, some in use, lost, or left"),
        ]

    def back(self) -> bool:
        details, self._details = self._details, None
        return details is not None

    def _next_zoom(self, _: str) -> None:
        self._zoom = self._drawn = _ZOOMS[(_ZOOMS.index(self._drawn) + 1) % len(_ZOOMS)]

    def _enter(self, _: str) -> None:
        self._details = None if self._details else Pager()

    def _move(self, key: str) -> None:
        if key in ("left", "right"):
            self._cursor = max(0, self._cursor + (1 if key == "right" else -1))
        elif self._details:
            self._details.move(key)
        else:
            self._cursor = moved(self._cursor, key, self._page, self._across)

    def render(self, scene: Scene[Run]) -> list[Line]:
        run, workers = scene.state, shown_workers(scene)
        if not workers:
            empty = (
                "A performance log has no detail of workers."
                if run.counters is not None
                else "No worker has joined yet."
            )
            return notice(f"Nothing matches '{scene.filter}'." if scene.filter else empty, scene.width)
        self._cursor = min(self._cursor, len(workers) - 1)
        if self._details:
            return self._details.show(worker_details(workers[self._cursor], scene), scene.height)
        popular = run.files.popular()[:_FILE_SLOTS]
        legend = _legend(run, popular)
        beside = bool(legend) and scene.width >= 5 * (_CARD + 1) + _LEGEND
        width = scene.width - _LEGEND * beside
        below = (
            []
            if beside
            else flow(([*line[:1], (" " + clip(line[1][0].strip(), 16), DIM)] for line in legend), width)[
                : 1 + scene.height // 16
            ]
        )
        height = max(1, scene.height - len(below))
        self._drawn = self._zoom or self._fitting(workers, _line_width(workers, popular), width, height)
        if self._drawn == "cells":
            return self._cells(scene, workers)
        body = self._tiles(scene, workers, popular, width, 1 << 30 if scene.whole else height)
        if beside:
            return side_by_side(body, width, [[("FILES        MENTIONS", BOLD)], *legend])
        return body + [[]] * (height - len(body)) * (not scene.whole) + below

    def _fitting(self, workers: Sequence[Worker], line: int, width: int, height: int) -> str:
        across = max(1, (width + 1) // (_CARD + 1))
        if len(workers) <= across * height:
            rows = (max(map(_card_height, workers[at : at + across])) for at in range(0, len(workers), across))
            if sum(rows) <= height:
                return "cards"
        return "lines" if len(workers) <= height * max(1, (width + 1) // (line + 1)) else "cells"

    def _tiles(
        self, scene: Scene[Run], workers: Sequence[Worker], popular: Sequence[bytes], width: int, height: int
    ) -> list[Line]:
        draw, size = (_card, _CARD) if self._drawn == "cards" else (_line, _line_width(workers, popular))
        self._across = across = max(1, (width + 1) // (size + 1))

        def tall(row: int) -> int:
            return max(map(_card_height, workers[row * across : (row + 1) * across])) if draw is _card else 1

        first = self._cursor // across
        room = height - tall(first)
        while first > self._top and (room := room - tall(first - 1)) >= 0:
            first -= 1
        self._top = first
        lines: list[Line] = []
        for row in range(first, math.ceil(len(workers) / across)):
            if len(lines) >= height:
                break
            self._page = row - first + 1
            places = range(row * across, min(len(workers), (row + 1) * across))
            tiles = [draw(scene.state, workers[at], popular, at == self._cursor and not scene.printed) for at in places]
            for level in range(max(map(len, tiles))):
                lines.append(
                    [span for tile in tiles for span in fit(tile[level] if level < len(tile) else [], size + 1)]
                )
        return lines[:height]

    def _cells(self, scene: Scene[Run], workers: Sequence[Worker]) -> list[Line]:
        step = 2 if 2 * len(workers) <= scene.width * (scene.height - 2) else 1
        self._across = across = max(1, scene.width // step)
        rows = math.ceil(len(workers) / across)
        self._page = page = rows if scene.whole else max(1, scene.height - 1)
        self._top = max(0, min(self._top, self._cursor // across, rows - page), self._cursor // across - page + 1)
        lines: list[Line] = []
        for start in range(self._top * across, min(len(workers), (self._top + page) * across), across):
            line: Line = []
            for at in range(start, min(len(workers), start + across)):
                glyph, style = _cell(scene.state, workers[at])
                style = f"reverse {style}" if at == self._cursor and not scene.printed else style
                if line and line[-1][1] == style:
                    line[-1] = (line[-1][0] + glyph.ljust(step), style)
                else:
                    line.append((glyph.ljust(step), style))
            lines.append(line)
        chosen, last = workers[self._cursor], min(len(workers), (self._top + page) * across)
        about = (
            f"{chosen.name}  {state_of(chosen)}  {units.number(chosen.busy)}/{units.number(chosen.cores)} cores  "
            * (not scene.printed)
        )
        return [
            *lines,
            [(about, PLAIN), (f"a cell each: workers {self._top * across + 1:,} to {last:,} of {len(workers):,}", DIM)],
        ]
