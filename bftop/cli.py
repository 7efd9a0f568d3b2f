"""Flags to one source and one output, and every way of ending to an exit status."""

from __future__ import annotations

import contextlib
import io
import os
import resource
import signal
import sys
from collections.abc import Sequence

from bftop import options as command_line
from bftop.errors import Failure, Stopped, reason
from bftop.panels.text import clean

_CHECK_UNKNOWN = 3
_WANTED_DESCRIPTORS = 16384


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    checking = "--check" in arguments
    _prepare_process()
    try:
        status = _run(command_line.parse(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        _discard_output()
        return 0
    except Stopped as stop:
        _discard_output()
        return _CHECK_UNKNOWN if checking else 128 + stop.number
    except Exception as error:
        if os.environ.get("BFTOP_DEBUG") and not isinstance(error, Failure):
            raise
        message = clean(_describe(error))
        with contextlib.suppress(OSError):
            if checking:
                print(f"BFTOP UNKNOWN - {message.replace('|', '/')}", flush=True)
        with contextlib.suppress(OSError):
            print(f"bftop: {message}", file=sys.stderr)
        _discard_output()
        return _CHECK_UNKNOWN if checking else error.status if isinstance(error, Failure) else 1


def _run(options: command_line.Options) -> int:
    if options.is_replay:
        from bftop.commands import replay

        return replay.run(options)
    from bftop.commands import live

    return live.run(options)


def _describe(error: Exception) -> str:
    if isinstance(error, Failure):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'cannot go on'}: {reason(error)}"
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error, {type(error).__name__}: {error}; set BFTOP_DEBUG=1 for details to report"


def _prepare_process() -> None:
    def stop(number: int, _: object) -> None:
        # A second signal must not cut the clean-up short.
        signal.signal(number, signal.SIG_IGN)
        raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Each block's busiest files are held open.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED_DESCRIPTORS)), hard))


def _discard_output() -> None:
    """Python flushes stdout once more at exit, and would complain or block."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
