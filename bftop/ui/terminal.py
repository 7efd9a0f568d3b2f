"""Opens the full screen, and leaves the terminal as it was."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import termios
from collections.abc import Callable, Iterator

from bftop.panels.dashboard import Dashboard

_GRACE_S = 3


def show(dashboard: Dashboard, *, ascii_only: bool) -> int:
    """Run until the user quits. Returns the signal that ended it, or 0."""
    # Plain keys are all that is needed, and a crash cannot then leave the keyboard in another mode.
    os.environ["TEXTUAL_DISABLE_KITTY_KEY"] = "1"
    for name in ("COLUMNS", "LINES"):
        os.environ.pop(name, None)
    # asyncio does without TLS if it is missing, and the screen needs none: this saves 4 MB.
    sys.modules.setdefault("ssl", None)  # type: ignore[arg-type]
    from bftop.ui.app import Screen
    from bftop.ui.painter import Painter

    screen = Screen(dashboard, Painter(ascii_only=ascii_only, colour=not os.environ.get("NO_COLOR")))
    _take_keyboard()
    with _ending_on_signals(screen.end_on_signal):
        screen.run(mouse=False)
    if screen.failure:
        raise screen.failure
    return screen.ended_by


def _take_keyboard() -> None:
    """Textual reads keys from stdin, which may be a piped log; whoever reads that log has its own descriptor."""
    if os.isatty(0):
        return
    try:
        keyboard = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        keyboard = os.open(os.ttyname(1), os.O_RDWR | os.O_NOCTTY)
    if keyboard != 0:
        os.dup2(keyboard, 0)
        os.close(keyboard)


@contextlib.contextmanager
def _ending_on_signals(end: Callable[[int], None]) -> Iterator[None]:
    modes = termios.tcgetattr(0)

    def ask(number: int, _: object) -> None:
        signal.alarm(_GRACE_S)
        end(number)

    def give_up(*_: object) -> None:
        # A terminal that takes no output blocks an orderly exit for ever.
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, modes)
        os._exit(1)

    handlers = dict.fromkeys((signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT), ask)
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    before[signal.SIGALRM] = signal.signal(signal.SIGALRM, give_up)
    try:
        yield
    finally:
        signal.alarm(0)
        for number, handler in before.items():
            signal.signal(number, handler)
