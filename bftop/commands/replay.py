"""Plays or summarises a log."""

from __future__ import annotations

import contextlib
import gc
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from bftop.errors import Failure, Stopped, UsageError, missing_extra
from bftop.kinds import KINDS
from bftop.options import KIND_FLAGS, Options
from bftop.outputs import console
from bftop.outputs.progress import Progress
from bftop.outputs.structured import print_csv, print_json
from bftop.panels.dashboard import Dashboard
from bftop.panels.text import Line, to_ascii
from bftop.replay.kind import Fold, Settings
from bftop.replay.log import Log
from bftop.replay.moments import Moment
from bftop.replay.pacing import Pacer
from bftop.replay.player import Player
from bftop.replay.tape import BulkReader, Tape

GIF_SIZE = (100, 30)
GIF_FRAMES = 100
MOST_GIF_FRAMES = 20_000

_SLICE_S = 0.1
_END = Moment("share", 1.0)


def run(options: Options) -> int:
    with contextlib.ExitStack() as stack:
        paths = options.replay or []
        if options.demo:
            from bftop.demos.launcher import demo_log

            paths = [stack.enter_context(demo_log(options.demo))]
        # A pipe or an archive is copied to disk only if some output may go back in it.
        forwards = (
            options.summary
            or options.csv
            or ((options.emit or options.json) and not (options.start or options.once or options.follow))
        )
        settings = Settings(
            False, options.job_uuid, options.group_by, options.keep_errors, options.head, options.tail, options.limits
        )
        with Progress("waiting for the log to begin") as progress:
            log = Log(
                paths,
                KINDS,
                settings,
                forced=options.format,
                follow=options.follow,
                once=forwards,
                waiting=lambda: progress.show(None),
            )
        stack.callback(log.close)
        for flag in KIND_FLAGS:
            if flag in options.given and flag not in log.kind.flags:
                raise UsageError(f"{flag} does not apply to {log.name}, which is a log of the kind '{log.kind_name}'")
        _Replay(options, log).run()
    return 0


class _Replay:
    def __init__(self, options: Options, log: Log) -> None:
        self.options = options
        self.log = log
        self.begin_at = Moment.parse(options.start) if options.start else None
        self.ascii_only = console.wants_ascii(options.ascii)

    def run(self) -> None:
        options, has_samples = self.options, self.log.kind.has_samples
        still = options.once or options.dot
        if (
            options.summary
            or options.csv
            or (options.json and not (has_samples or still or options.start or options.follow))
        ):
            self._report(self._totals())
        elif options.gif:
            self._write_gif(options.gif)
        elif console.has_screen() and not (still or options.count or options.json or options.emit):
            from bftop.ui.terminal import show

            show(self._dashboard(Player(self.log, options.speed, self.begin_at)), ascii_only=self.ascii_only)
        elif still or not (
            options.emit
            or options.count
            or options.follow
            or (options.speed or 0) > 0
            or (options.json and has_samples)
        ):
            player = self._player_at(self.begin_at or _END)
            self._print_moment(player, self._dashboard(player))
        else:
            self._stream()

    def _dashboard(self, player: Player) -> Dashboard:
        return Dashboard(player, self.log.kind.layout(self.log.settings), self.options.filter or "", self.options.sort)

    def _totals(self) -> Fold:
        log = self.log
        plan = log.plan_totals()
        # Parsers make no cycles, and the collector would walk their growing tables again and again.
        gc.disable()
        with Progress(f"reading {log.title}") as progress:
            if plan.independent or len(plan.tracks) == 1:
                reader = BulkReader(plan)
                while not reader.finished:
                    if not reader.advance(time.monotonic() + _SLICE_S):
                        log.wait(_SLICE_S)
                    progress.show(reader.progress())
            else:
                tape = Tape(plan)
                while not tape.finished:
                    if tape.advance(math.inf, time.monotonic() + _SLICE_S) and not tape.finished:
                        log.wait(_SLICE_S)
                    progress.show(tape.progress())
        log.check(plan.fold)
        state: Fold = plan.fold
        return state

    def _report(self, state: Fold, more: dict[str, Any] | None = None) -> None:
        summary, warnings = self.log.kind.summary(state, self.log.settings), self.log.warnings(state)
        if self.options.json:
            head = {"schema": 1, "kind": summary.kind, "skipped_lines": state.skipped, "warnings": warnings}
            print_json(head | summary.data() | (more or {}))
        elif self.options.csv:
            print_csv(summary.table)
        else:
            skipped: list[Line] = [[], [(f"skipped {self.log.kind.skipped_noun}s: {state.skipped:,}", "")]]
            console.print_lines([*summary.lines, *skipped * bool(state.skipped)], ascii_only=self.ascii_only)
        console.warn(self.log.damage() if self.options.json else warnings)

    def _player_at(self, moment: Moment, *, whole: bool = False) -> Player:
        """Paused at `moment`. With `whole`, the log's end is known too."""
        player = Player(self.log, self.options.speed, moment)
        player.paused, reel = True, player.reel
        # A pipe that has gone quiet has not ended.
        whole |= any(source.is_pipe for source in self.log.sources)
        with Progress(f"reading {self.log.title}") as progress:
            while whole and not (reel.complete or (self.log.follow and reel.scanned)):
                reel.scan(time.monotonic() + _SLICE_S)
                if reel.scanned and not reel.complete:
                    self.log.wait(_SLICE_S)
                progress.show(reel.progress())
            while player.busy and not (reel.scanned and reel.start is None):
                player.work()
                progress.show(reel.progress())
        return player

    def _print_moment(self, player: Player, dashboard: Dashboard) -> None:
        state: Any = player.reel.state
        if self.options.dot:
            from bftop.outputs.dot import graph

            print("\n".join(graph(state)))
        elif not self.options.json:
            console.print_lines(dashboard.page(console.width()), ascii_only=self.ascii_only)
        elif self.log.kind.has_samples:
            for sample in self.log.kind.samples(state):
                print_json(sample)
        else:
            self._report(state, self.log.kind.at_moment(state, player.position or 0.0))
            return
        console.warn(self.log.damage())

    def _stream(self) -> None:
        """Outputs that go on for as long as the log plays."""
        options, main = self.options, threading.get_ident()
        console.on_output_closed(lambda: signal.pthread_kill(main, signal.SIGTERM))
        with contextlib.suppress(Stopped):
            if options.emit:
                from bftop.outputs.emit import emit

                speed = options.speed if options.speed is not None else 0.0 if options.follow else 1.0
                console.warn(self.log.warnings(emit(self.log, speed, self.begin_at)))
            elif options.json and self.log.kind.has_samples:
                self._print_samples()
            else:
                self._print_frames()
            signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def _print_samples(self) -> None:
        """A sample for each one that the live run printed. There is no delay unless a speed is given."""
        log, end = self.log, math.inf
        if self.begin_at and self.begin_at.needs_end:
            end = self._player_at(_END).position or 0.0
        tape, left, due = Tape(log.replanned()), self.options.count or math.inf, False

        def print_sample(sample: object) -> None:
            nonlocal left
            if due and left:
                left -= 1
                print_json(sample)

        log.kind.listen(tape.fold, print_sample)
        for due in Pacer(log, tape, self.options.speed or 0.0).steps(self.begin_at, end):  # noqa: B007
            if not left:
                break
        log.check(tape.fold)
        console.warn(log.warnings(tape.fold))

    def _print_frames(self) -> None:
        """At most one a second, and only when the log has moved on."""
        player = Player(self.log, self.options.speed, self.begin_at)
        dashboard, left, due, shown = self._dashboard(player), self.options.count or math.inf, 0.0, None
        while left:
            delay = player.work()
            ended = player.at_end and player.reel.complete
            mark = (player.reel.event_times()[0], player.reel.state, self.options.count and player.position)
            if not player.busy and (ended or (time.monotonic() >= due and mark != shown and delay != 0)):
                if shown and not self.options.json:
                    print()
                self._print_moment(player, dashboard)
                left, due, shown = left - 1, time.monotonic() + 1, mark
            if ended:
                return
            if delay != 0:
                self.log.wait(delay or 0.5)

    def _write_gif(self, path: str) -> None:
        try:
            from bftop.outputs import gif, picture
        except ImportError:
            raise missing_extra("--gif", "pillow", "gif") from None
        if os.path.exists(path) and any(
            not each.is_pipe and os.path.samefile(path, each.path) for each in self.log.sources
        ):
            raise Failure(f"{path}: that is the log itself; give --gif another name")
        player = self._player_at(self.begin_at or Moment("offset", 0.0), whole=True)
        dashboard, start, end = self._dashboard(player), player.position or 0.0, player.reel.end or 0.0
        speed = max(0.0, self.options.speed or 0.0)
        frames = self.options.count or (math.ceil((end - start) / speed / gif.FRAME_S) + 1 if speed else GIF_FRAMES)
        if frames > MOST_GIF_FRAMES:
            raise UsageError(f"{path} would have {frames:,} frames, over {MOST_GIF_FRAMES:,}; raise --speed or use -n")
        player.speed = (end - start) / max(1, frames - 1) / gif.FRAME_S

        def images(progress: Progress) -> Iterator[Any]:
            for index in range(frames if end > start else 1):
                player.show_moment(end if index == frames - 1 else start + index * player.speed * gif.FRAME_S)
                lines = dashboard.frame(*GIF_SIZE, printed=True)
                if self.options.ascii:
                    lines = [[(to_ascii(text), style) for text, style in line] for line in lines]
                yield picture.draw_lines(lines, GIF_SIZE[0])
                progress.show((index + 1) / frames)

        with Progress(f"drawing {path}") as progress:
            gif.write_gif(path, images(progress))
        console.warn(self.log.warnings(player.reel.state))
