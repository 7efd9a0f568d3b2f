"""The Textual application. Textual owns terminal modes, keys and resizing; the painter sends the cells."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import signal
import time
from collections.abc import Callable

from textual import events
from textual.app import App

from bftop.panels.dashboard import Dashboard
from bftop.ui.driver import QuietDriver
from bftop.ui.painter import Painter

# Key repeats are batched into one frame.
_KEY_FRAME_S = 0.04
_BUSY_FRAME_S = 0.2


class Screen(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, dashboard: Dashboard, painter: Painter) -> None:
        super().__init__(driver_class=QuietDriver, ansi_color=True)
        self.failure: Exception | None = None
        self.ended_by = 0
        self._dashboard = dashboard
        self._painter = painter
        self._due: asyncio.TimerHandle | None = None
        self._drawn_at = 0.0
        self._urgent = True
        self._events: asyncio.AbstractEventLoop | None = None

    def on_mount(self) -> None:
        self._events = loop = asyncio.get_running_loop()
        self._wake_on_signals(loop)

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._wake)

        self._dashboard.feed.begin(wake)
        # What exists now lives until exit: the collector need not walk it again, nor run at each sample.
        gc.freeze()
        gc.set_threshold(50_000)
        self._schedule(0)

    def _wake_on_signals(self, loop: asyncio.AbstractEventLoop) -> None:
        # Any handler of the loop's own makes signals that reach other threads wake it.
        loop.add_signal_handler(signal.SIGURG, lambda: None)
        if self.ended_by:
            self.exit()

    def end_on_signal(self, number: int) -> None:
        self.ended_by = number
        if self._events and not self._events.is_closed():
            self._events.call_soon_threadsafe(self.exit)

    def post_display_hook(self) -> None:
        self._painter.forget()
        self._redraw_soon()

    def on_resize(self) -> None:
        self.post_display_hook()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self._press(event.character if event.is_printable and event.character else event.key)
        elif isinstance(event, events.Paste):
            for char in event.text[:200] if self._dashboard.typing else "":
                self._press(char)
        elif not isinstance(event, (events.AppBlur, events.AppFocus)):
            await super().on_event(event)

    def _press(self, key: str) -> None:
        if key == "ctrl+z":
            self.action_suspend_process()
        elif key == "ctrl+l":
            self._painter.forget()
        else:
            self._guarded(lambda: self._dashboard.press("space" if key == " " else key))
        if self._dashboard.finished:
            self.exit()
        self._redraw_soon()

    def _guarded(self, action: Callable[[], None]) -> None:
        """A failure is reported in one line, after the terminal has been restored."""
        try:
            action()
        except Exception as error:
            self.failure = error
            self.exit()

    def _redraw_soon(self) -> None:
        self._urgent = True
        self._schedule(self._drawn_at + _KEY_FRAME_S - time.monotonic())

    def _wake(self) -> None:
        wait = self._drawn_at + _BUSY_FRAME_S - time.monotonic()
        if wait > 0:
            self._schedule(wait)
        else:
            self._guarded(self._turn)

    def _schedule(self, delay: float) -> None:
        if self._events is None or self.failure:
            return
        when = self._events.time() + max(0.0, delay)
        if self._due is None or when < self._due.when():
            if self._due:
                self._due.cancel()
            self._due = self._events.call_at(when, self._guarded, self._turn)

    def _turn(self) -> None:
        if self._due:
            self._due.cancel()
        self._due = None
        delay = self._dashboard.feed.work()
        busy = delay == 0 and time.monotonic() - self._drawn_at < _BUSY_FRAME_S
        if (self._urgent or not busy) and self._driver and not self._exit:
            self._urgent = False
            self._drawn_at = time.monotonic()
            if changes := self._painter.changes(self._dashboard.frame(*self.size)):
                self._driver.write(changes)
        if delay is not None:
            # Even when busy, a moment's pause lets keys in.
            self._schedule(max(delay, 0.001))
