"""The command line: its flags, its help, and which flags go together."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from bftop import __version__
from bftop.errors import UsageError
from bftop.kinds import ALIASES, KINDS

T = TypeVar("T")

_EXAMPLES = """examples:
  bftop                                 every pipeline on this host
  bftop --demo                          the same, with no telescope
  bftop --check --expect 2              for Nagios or Icinga
  bftop --host 'gpu[01-08]'             a line for each host, over ssh
  bftop --record night.bftop            watch, and keep every sample
  bftop --replay night.bftop            see it again; n jumps to a finding
  bftop --replay crunch.log --speed 4   play a log
  bftop --replay debug.log --summary    why a run was slow

On the screen, ? lists the keys. Exit status: 0 fine, 1 failure, 2 wrong usage;
with --check, 0 OK, 1 WARNING, 2 CRITICAL, 3 UNKNOWN."""

THRESHOLD_FLAGS = {
    "--stall-periods": "stall_periods",
    "--stall-seconds": "stall_s",
    "--loss-warning": "loss_warning",
    "--loss-critical": "loss_critical",
    "--blocked": "blocked",
}
KIND_FLAGS = ("--job-uuid", "--group-by", "--keep-errors", "--head", "--tail", "--dot", *THRESHOLD_FLAGS)
"""In a replay, each of these belongs to some kinds of log only."""

_LIVE_ONLY = ("--root", "--pid", "--host", "--interval", "--no-ring-memory", "--record", "--check", "--prometheus")
_REPLAY_ONLY = ("--speed", "--from", "--follow", "--format", "--summary", "--csv", "--emit", "--gif", *KIND_FLAGS[:5])
_NEEDS = {"--ssh": "--host", "--remote-command": "--host", "--expect": "--check"}
_ONE_OF = (
    ("--demo", "--replay", "--host"),
    ("--once", "--count", "--summary", "--check", "--emit", "--prometheus"),
    ("--json", "--csv", "--check", "--dot", "--emit", "--gif", "--prometheus"),
)
_NOT_WITH = {
    "--demo": ("--root", "--pid", "--format", "--follow"),
    "--summary": ("--from", "--follow", "--dot", "--gif", "--sort", "--filter"),
    "--csv": ("--from", "--follow", "--count", "--sort", "--filter"),
    "--gif": ("--once", "--follow"),
    "--dot": ("--count", "--sort", "--filter"),
    **dict.fromkeys(("--json", "--check", "--emit", "--prometheus"), ("--sort", "--filter")),
}


class Options(argparse.Namespace):
    given: set[str]
    """The flags that were typed, by their long names."""
    root: str | None
    pid: list[int] | None
    demo: str | None
    replay: list[str] | None
    host: list[str] | None
    interval: float | None
    no_ring_memory: bool
    record: str | None
    ssh: list[str] | None
    remote_command: str | None
    speed: float | None
    start: str | None
    follow: bool
    format: str | None
    job_uuid: str | None
    group_by: str | None
    keep_errors: bool
    head: int | None
    tail: int | None
    once: bool
    count: int | None
    json: bool
    summary: bool
    csv: bool
    emit: bool
    check: bool
    dot: bool
    gif: str | None
    prometheus: tuple[str, int] | None
    expect: int | None
    filter: str | None
    sort: str | None
    ascii: bool

    @property
    def is_replay(self) -> bool:
        return self.replay is not None or self.demo in KINDS

    @property
    def limits(self) -> dict[str, float]:
        return {name: getattr(self, name) for flag, name in THRESHOLD_FLAGS.items() if flag in self.given}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ')}; see bftop --help")


def _typed(convert: Callable[[str], T]) -> Callable[[str], T]:
    """Keeps the converter's own complaint, which argparse would replace."""

    def checked(text: str) -> T:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _number(convert: Callable[[str], Any], least: float, most: float) -> Callable[[str], Any]:
    def within(text: str) -> Any:
        try:
            value = convert(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise ValueError(f"{text!r} is not a {'whole ' * (convert is int)}number from {least:g} to {most:g}")
        return value

    return _typed(within)


def _percentage(text: str) -> float:
    return float(_number(float, 0, 100)(text.removesuffix("%"))) / 100


def _pids(text: str) -> list[int]:
    return [_number(int, 1, 1e9)(part) for part in text.split(",")]


def _hosts(text: str) -> list[str]:
    from bftop.bifrost.hostnames import expand

    return expand(text)


def _words(text: str) -> list[str]:
    import shlex

    if not (words := shlex.split(text)):
        raise ValueError("the command is empty")
    return words


def _moment(text: str) -> str:
    from bftop.replay.moments import Moment

    Moment.parse(text)
    return text


def _address(text: str) -> tuple[str, int]:
    address, _, port = text.rpartition(":")
    return address.strip("[]") or "127.0.0.1", _number(int, 1, 65535)(port)


def _uuid(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]{5}-[A-Za-z0-9]{5}-[A-Za-z0-9]{15}", text):
        raise ValueError(f"{text!r} is not a UUID such as zzzzz-8i9sb-0123456789abcde")
    return text


def _path(text: str) -> str:
    if not text:
        raise ValueError("the path is empty")
    return text


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bftop",
        usage="bftop [--demo [KIND] | --replay PATH... | --host HOSTS] [options]",
        description="A top for Bifrost pipelines and the clusters they run on.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"bftop {__version__}")
    kinds, path, many = ", ".join(KINDS), _typed(_path), _number(int, 0, 1e9)
    group: Any = None

    def add(flags: str, metavar: str, text: str, **more: Any) -> None:
        more |= {"metavar": metavar} if metavar else {"action": "store_true"}
        group.add_argument(*flags.split(), help=text, **more)

    group = parser.add_argument_group("what to watch (default: this host's pipelines)")
    add("--root", "DIR", "where pipelines log (BFTOP_ROOT, or /dev/shm/bifrost)", type=path)
    add("-p --pid", "PID[,PID]", "only these processes", type=_pids, action="extend")
    add("--host", "HOST[,HOST]", "other hosts, over ssh; ranges like gpu[01-08]", type=_typed(_hosts), action="extend")
    add("--replay", "PATH", "log files or a folder; - is stdin", nargs="+", type=path, action="extend")
    add(
        "--demo",
        "KIND",
        f"a demo pipeline, or a made-up log: {kinds}",
        nargs="?",
        const="live",
        choices=["live", *KINDS],
    )

    group = parser.add_argument_group("live")
    add("-d --interval", "SECONDS", "time between samples (1)", type=_number(float, 0.01, 3600))
    add("--no-ring-memory", "", "estimate ring fill; never read a process's memory")
    add("--record", "FILE", "append every sample to FILE; - is stdout", type=path)
    add("--ssh", "COMMAND", "use this in place of ssh", type=_typed(_words))
    add("--remote-command", "COMMAND", "use this in place of bftop on the far side", type=path)

    group = parser.add_argument_group("replay")
    add("--speed", "X", "times the log's own pace (1); 0 means no delay", type=_number(float, -1e9, 1e9))
    add(
        "--from",
        "TIME",
        "start at 90, +5m, 1:30:00, 50%%, @14:02 or a date and time",
        dest="start",
        type=_typed(_moment),
    )
    add("--follow", "", "keep reading as the log grows")
    add("--format", "KIND", f"if not detected: {kinds}", type=lambda name: ALIASES.get(name, name), choices=list(KINDS))
    add("--job-uuid", "UUID", "crunchstat: replace the job's UUID", type=_typed(_uuid))
    add("--group-by", "WHAT", "crunchstat: task, label, node or job", choices=("task", "label", "node", "job"))
    add("--keep-errors", "", "lifecycle: keep jobs whose times are in error")
    add("--head", "N", "lifecycle: only the first N jobs", type=many)
    add("--tail", "N", "lifecycle: only the last N jobs", type=many)

    group = parser.add_argument_group("output (default: the full screen, or text if stdout is no terminal)")
    add("--once", "", "print one frame")
    add("-n --count", "N", "print N frames; with --gif, draw N", type=_number(int, 1, 1e9))
    add("--json", "", "an object per line and sample, or a log's totals")
    add("--summary", "", "read a whole log and print its totals")
    add("--csv", "", "a log's totals as CSV")
    add("--emit", "", "write a log's lines at its pace")
    add("--gif", "FILE", "write a replay as an animation", type=path)
    add("--dot", "", "print the pipelines' graph for Graphviz")
    add("--check", "", "one status line and an exit status, for monitoring")
    add("--prometheus", "[ADDRESS:]PORT", "serve metrics, on 127.0.0.1 unless told", type=_address)

    group = parser.add_argument_group("thresholds of findings")
    add("--expect", "N", "with --check: pipelines that each host should run", type=many)
    add("--stall-periods", "N", "silent gulp periods that make a stall (3)", type=_number(float, 1, 1e6))
    add("--stall-seconds", "S", "but at least this long (3)", dest="stall_s", type=_number(float, 0.1, 1e6))
    add("--loss-warning", "PERCENT", "packet loss that is a warning (1)", type=_percentage)
    add("--loss-critical", "PERCENT", "packet loss that is critical (10)", type=_percentage)
    add("--blocked", "PERCENT", "time waiting for room that marks a bottleneck (5)", type=_percentage)

    group = parser.add_argument_group("look")
    add("--filter", "TEXT", "only rows that hold every word of TEXT")
    add("--sort", "COLUMN", "sort by this column")
    add("--ascii", "", "draw in ASCII; set NO_COLOR for no colour")
    return parser


def parse(arguments: Sequence[str]) -> Options:
    parser = build_parser()
    options = parser.parse_args(_joined_offsets(arguments), Options())
    values = {action.option_strings[-1]: getattr(options, action.dest, None) for action in parser._actions}
    options.given = {flag for flag, value in values.items() if value is not None and value is not False}
    _check_together(options)
    return options


def _joined_offsets(arguments: Sequence[str]) -> list[str]:
    """argparse would take the `-5m` of `--from -5m` for a flag."""
    joined: list[str] = []
    for word in arguments:
        if joined[-1:] == ["--from"] and re.match(r"-[0-9]", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _check_together(options: Options) -> None:
    given = options.given
    for flag in _LIVE_ONLY if options.is_replay else _REPLAY_ONLY:
        if flag in given:
            raise UsageError(
                f"{flag} is for live monitoring, not a replay" if options.is_replay else f"{flag} needs --replay"
            )
    for flag, needed in _NEEDS.items():
        if flag in given and needed not in given:
            raise UsageError(f"{flag} needs {needed}")
    clashes = [[flag for flag in group if flag in given] for group in _ONE_OF]
    clashes += [[flag, other] for flag, others in _NOT_WITH.items() for other in others if {flag, other} <= given]
    if options.record == "-":
        clashes += [["--record -", flag] for flag in _ONE_OF[2] if flag in given]
    for clash in clashes:
        if len(clash) > 1:
            raise UsageError(f"{clash[0]} and {clash[1]} cannot be used together")
