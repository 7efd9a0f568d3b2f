"""Watches this host, a demo pipeline or other hosts."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
import time
from collections.abc import Iterator

from bftop.bifrost.collect.collector import Collector
from bftop.bifrost.live import LiveFeed
from bftop.bifrost.model import HostState
from bftop.bifrost.monitor import LocalHost, Monitor, UpdateSource
from bftop.bifrost.proclog import resolve_root
from bftop.bifrost.sample import Limits
from bftop.bifrost.views.layout import BifrostLayout
from bftop.errors import Failure, Stopped, UsageError, missing_extra
from bftop.options import Options
from bftop.outputs import console
from bftop.panels.dashboard import Dashboard
from bftop.panels.text import to_ascii

LONGEST_LOOK_S = 12.0
"""Long enough for the slowest gulps in use."""


def run(options: Options) -> int:
    batch = not options.given.isdisjoint(("--once", "--count", "--json", "--check", "--dot", "--prometheus"))
    on_screen = console.has_screen() and not batch and options.record != "-"
    if options.record == "-" and sys.stdout.isatty():
        raise UsageError("--record - writes binary data; send it to a pipe or a file")
    with contextlib.ExitStack() as stack:
        source = _open_source(options, stack)
        monitor = Monitor(source, outlast_recorder=on_screen or bool(options.prometheus))
        feed = LiveFeed(monitor, "over ssh" if options.host else source.hosts[0])
        layout = BifrostLayout(source.collector.ring_placement if isinstance(source, LocalHost) else None)
        dashboard = Dashboard(feed, layout, options.filter or "", options.sort)
        if options.record:
            from bftop.bifrost.recording.writer import Recorder

            monitor.recorder = stack.enter_context(contextlib.closing(Recorder(options.record)))
        if on_screen:
            from bftop.ui.terminal import show

            stack.callback(feed.close)
            feed.start()
            show(dashboard, ascii_only=console.wants_ascii(options.ascii))
            return 0
        stack.callback(monitor.close)
        if options.check:
            return _check(options, monitor)
        with contextlib.suppress(Stopped):
            if options.prometheus:
                _serve(monitor, *options.prometheus)
            else:
                _print(options, monitor, dashboard)
        # A script that asked for a few samples must not take "no answer" for "nothing to report".
        hosts = monitor.fleet.hosts.values()
        if (options.once or options.count or options.dot) and hosts and all(host.problem for host in hosts):
            raise Failure("; ".join(f"{host.name}: {host.problem}" for host in list(hosts)[:3]))
        return 0


def _open_source(options: Options, stack: contextlib.ExitStack) -> UpdateSource:
    interval, limits = options.interval or 1.0, Limits(**options.limits)
    if options.host:
        from bftop.bifrost.remote import DEFAULT_SSH, RemoteHosts

        hosts = list(dict.fromkeys(options.host))
        return RemoteHosts(hosts, options.ssh or DEFAULT_SSH, _remote_command(options), interval, limits)
    root = resolve_root(options.root)
    if options.demo:
        from bftop.demos.launcher import demo_pipeline

        root = stack.enter_context(demo_pipeline())
    elif os.path.exists(root) and not os.path.isdir(root):
        raise Failure(f"{root}: not a folder; --root is the folder that holds one folder per PID")
    collector = Collector(
        root, pids=options.pid or (), ring_memory=not options.no_ring_memory, interval=interval, limits=limits
    )
    return LocalHost(collector, interval)


def _remote_command(options: Options) -> str:
    words = ["--record", "-"]
    words += [f"--interval={options.interval:g}"] if options.interval else []
    words += [f"--root={options.root}"] if options.root else []
    words += [f"--pid={','.join(map(str, options.pid))}"] if options.pid else []
    words += ["--no-ring-memory"] * options.no_ring_memory
    return f"{options.remote_command or 'bftop'} {shlex.join(words)}"


def _rounds(monitor: Monitor) -> Iterator[None]:
    """Yields once every host has answered, or has a reason not to, and then once an interval."""
    waiting, due = set(monitor.source.hosts), 0.0
    for update, _ in monitor.run():
        if update.warm_up:
            continue
        waiting.discard(update.host)
        if len(monitor.source.hosts) == 1 or (not waiting and time.monotonic() >= due):
            due = time.monotonic() + 0.9 * monitor.source.interval
            yield


def _one_look(monitor: Monitor) -> Iterator[None]:
    """Yields once: after one round, or later while that would give a false all-clear."""
    deadline = time.monotonic() + LONGEST_LOOK_S
    for _ in _rounds(monitor):
        if time.monotonic() > deadline or not any(host.is_undecided for host in monitor.fleet.hosts.values()):
            yield
            return


def _samples(monitor: Monitor, count: int | None) -> Iterator[HostState]:
    """Each host's next `count` samples, as they come."""
    taken = dict.fromkeys(monitor.source.hosts, 0)
    for update, host in monitor.run():
        if not update.warm_up and taken[host.name] != count:
            taken[host.name] += 1
            yield host
            if min(taken.values()) == count:
                return


def _print(options: Options, monitor: Monitor, dashboard: Dashboard) -> None:
    count = 1 if options.once or options.dot else options.count
    silent = options.record == "-" or bool(
        options.record and not (options.once or options.json or options.dot or sys.stdout.isatty())
    )
    if options.record == "-" or not silent:
        console.on_output_closed(monitor.source.stop)
    if silent and count is None:
        for update in monitor.updates:
            monitor.record(update)
    elif silent:
        for _ in _samples(monitor, count):
            pass
    elif options.json:
        from bftop.bifrost.report import snapshot_of
        from bftop.outputs.structured import print_json

        looked = (monitor.fleet.hosts[name] for _ in _one_look(monitor) for name in monitor.source.hosts)
        for host in looked if options.once else _samples(monitor, count):
            print_json(snapshot_of(host))
    else:
        for number, _ in enumerate(_one_look(monitor) if options.once else _rounds(monitor), 1):
            if options.dot:
                from bftop.outputs.dot import graph

                print("\n".join(graph(monitor.fleet)))
            else:
                print(end="\n" * (number > 1))
                page = dashboard.page(console.width())
                console.print_lines(page, ascii_only=console.wants_ascii(options.ascii))
            if number == count:
                return


def _check(options: Options, monitor: Monitor) -> int:
    from bftop.outputs import check

    for _ in _one_look(monitor):
        pass
    status, lines = check.report(monitor.fleet, options.expect, Limits(**options.limits), name_hosts=bool(options.host))
    with contextlib.suppress(BrokenPipeError):
        os.write(1, "".join(f"{to_ascii(line)}\n" for line in lines).encode())
    return status


def _serve(monitor: Monitor, address: str, port: int) -> None:
    try:
        from bftop.outputs.prometheus import serve
    except ImportError:
        raise missing_extra("--prometheus", "prometheus-client", "prometheus") from None
    serve(monitor, address, port)
    console.warn([f"serving metrics on port {port} of {address}"])
    reported = ""
    for _ in monitor.run():
        if monitor.recording_problem != reported:
            reported = monitor.recording_problem
            console.warn([reported or "recording again"])
