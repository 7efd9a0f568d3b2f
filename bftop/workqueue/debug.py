"""The debug log: the manager's conversation with its workers."""

from __future__ import annotations

import re
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

from bftop.panels.text import decode
from bftop.workqueue.model import UNREADABLE, Manager, Reader
from bftop.workqueue.parts import OUTCOMES, Task, Worker
from bftop.workqueue.prefix import PREFIX, STAMP_LENGTH, seconds_of
from bftop.workqueue.run import Run

_RUN_STARTS = (b"Work Queue is listening on port", b"manager start")

_ENGINES = {b"wq": "Work Queue", b"vine": "TaskVine"}
_PEER = re.compile(rb"(\S+) \((\S+:\d+)\)")
_STATE = re.compile(rb"Task (\d+) state change: \D*(\d+)\D+(\d+)")
_STRANGERS = (b"unknown", b"QUEUE_STATUS")
_RESOURCES = (b"cores", b"memory", b"disk", b"gpus")
_PROBLEMS = {
    1: "input missing",
    2: "output missing",
    4: "stdout missing",
    8: "killed by a signal",
    16: "resources exceeded",
    24: "deadline passed",
    32: "unknown result",
    40: "forsaken by its worker",
    48: "retries spent",
    56: "run-time limit",
}
_NEVER_RAN = (1, 40)
_ORDERLY = ("released", "told to exit", "idle")


def _cache_key(name: bytes) -> bytes:
    """Some messages encode a name twice."""
    return unquote_to_bytes(unquote_to_bytes(name)) if b"%" in name else name


class _Link:
    """What is under way with one worker."""

    __slots__ = ("depth", "missing_output", "notice", "sending", "sending_since", "unsent", "worker")

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.sending: Task | None = None
        self.sending_since: float | None = None
        self.unsent: Task | None = None
        """Either its input was missing, or the worker is about to be dropped."""
        self.depth = 0
        """How many directories are open in a transfer."""
        self.missing_output = False
        self.notice = ""


class DebugReader(Reader):
    """As an `aide` to a transactions log it adds only what that lacks: hosts, commands and files."""

    def __init__(self, manager: Manager, *, aide: bool = False, counts_bytes: bool = True) -> None:
        super().__init__(manager)
        self._aide = aide
        self._counts_bytes = counts_bytes
        self._run = Run("", keeps_history=False)
        self._pid = b""
        self._tag = self._process = self._last_process = b"\0"
        self._first_line = self._line = self._previous = self._ticked = b""
        self._now: float | None = None
        self._reset()

    def _reset(self) -> None:
        self._links: dict[bytes, _Link] = {}
        self._gone: set[bytes] = set()
        self._command_of: Task | bool = False
        self._reporting: Worker | None = None
        self._has_states = self._has_kills = self._saw_start = False

    def assist(self, run: Run) -> None:
        if run is not self._run:
            self._run = run
            self._reset()

    def feed(self, lines: list[bytes], now: float | None) -> int:
        self._now, skipped = now, 0
        tag, process, previous = self._tag, self._process, self._previous
        start = STAMP_LENGTH + len(tag)
        sent_handlers = _SENT if self.manager.keeps_history else _SENT_FOR_TOTALS
        for line in lines:
            if line.startswith(tag, STAMP_LENGTH):
                message = line[start:]
            elif line.startswith(process, STAMP_LENGTH) and not self._command_of:
                previous = line
                continue
            elif (found := self._unfamiliar(line, match := PREFIX.match(line))) is None:
                if match:
                    previous = line
                else:
                    skipped += self._is_stray(line, previous)
                continue
            else:
                message, tag, process = found, self._tag, self._process
                start = STAMP_LENGTH + len(tag)
            self._line = previous = line
            try:
                if self._command_of:
                    self._take_command(message)
                elif message.startswith((b"tx to ", b"rx from ")):
                    peer, _, text = message.partition(b"): ")
                    verb, _, rest = text.partition(b" ")
                    sent = message[0] == 116
                    handler = (sent_handlers if sent else _RECEIVED).get(verb)
                    if handler or now is not None:
                        self._converse(peer[6 if sent else 8 :], sent, handler, rest)
                else:
                    self._remark(message)
            except UNREADABLE:
                skipped += 1
        self._previous = previous
        return skipped

    def _unfamiliar(self, line: bytes, match: re.Match[bytes] | None) -> bytes | None:
        """The message of a manager's line with a new tag; None for any other line."""
        if match and match[1] != self._last_process:
            self._last_process, self._first_line = match[1], line
        if match and match[5] in _ENGINES:
            if match[3] != self._pid:
                self._pid = match[3]
                self._begin(_ENGINES[match[5]])
            self._tag, self._process = match[1] + match[5] + b": ", match[1]
            return line[match.end() :]
        if self._command_of and line.strip():
            self._take_command(line)
        return None

    def _is_stray(self, line: bytes, previous: bytes) -> bool:
        """A line with no prefix may continue a command or an error's text, but not a protocol message."""
        if not line.strip():
            return False
        return not previous or bool(
            re.search(rb": (?:Task \d+ state|(?:tx to|rx from) \S+ \S+ (?!cmd |env ))", previous)
        )

    def _begin(self, engine: str) -> None:
        if not self._aide:
            self._run = self.manager.begin(engine, self._pid)
            self._ticked = b""
            self._reset()

    def _tick(self) -> None:
        """Only lines that change something are timed."""
        if self._aide:
            return
        if self._now is not None:
            self._run.tick(self._now)
        elif (stamp := self._line[:STAMP_LENGTH]) != self._ticked:
            self._ticked = stamp
            self._run.tick(self.clock.advance(seconds_of(stamp)))

    def _take_command(self, text: bytes) -> None:
        task, self._command_of = self._command_of, False
        if isinstance(task, Task):
            task.command = decode(text[:1000]).strip()

    def _link(self, peer: bytes, *, joining: bool = False) -> _Link | None:
        """`peer` is `HOST (IP:PORT`. A worker that was never introduced joined before the log begins."""
        link = self._links.get(peer)
        if link is not None and link.worker.left is None:
            return link
        host, _, address = peer.partition(b" (")
        if not joining and (host in _STRANGERS or address in self._gone or not address):
            return None
        if self._aide:
            if (worker := self._run.workers.get(decode(address))) is None:
                return None
        else:
            self._tick()
            self._run.began_late |= not joining and not self._saw_start
            worker = self._run.join(decode(address))
        worker.host = decode(host[:255])
        self._gone.discard(address)
        link = self._links[peer] = _Link(worker)
        return link

    def _converse(self, peer: bytes, sent: bool, handler: Handler | None, rest: bytes) -> None:
        link = self._link(peer) if handler else self._links.get(peer)
        if link:
            self._run.talking = (link.worker, sent)
            if handler:
                handler(self, link, rest.split())

    def _remark(self, message: bytes) -> None:
        """A line that is not a protocol message."""
        if self._run.start is None and self._line is not self._first_line:
            self._tick()
        if self._reporting:
            words = message.split()
            if len(words) == 2 and (words[1].isdigit() or words[1] == b"-1"):
                if words[0] in _RESOURCES:
                    self._run.report(self._reporting, words[0].decode(), float(words[1]))
                return
            self._reporting = None
        if message.startswith(b"Task "):
            if (match := _STATE.match(message)) and not self._aide:
                self._change_state(int(match[1]), int(match[2]), int(match[3]))
        elif message.startswith((b"worker ", b"Failed to ", b"Removing worker ")):
            self._worker_news(message.rstrip())
        elif message.startswith(_RUN_STARTS):
            if self._saw_start and (self._run.tasks or self._run.everyone or self._run.ended):
                self._begin(self._run.engine)
            self._saw_start = True
            if self._line is not self._first_line:
                self._tick()
        elif message.startswith(b"manager end") and not self._aide:
            self._tick()
            self._run.ended = True
        else:
            peer, _, text = message.partition(b") ")
            if text.startswith((b"running CCTools", b"done in ", b"needs ", b"<-- ", b"--> ")):
                self._about_worker(peer, text)

    def _about_worker(self, peer: bytes, text: bytes) -> None:
        if text.startswith(b"running"):
            self._link(peer, joining=True)
        elif text.startswith((b"<", b"-")):
            verb, _, rest = text[4:].partition(b" ")
            sent = text.startswith(b"<")
            self._converse(peer, sent, (_SENT if sent else _RECEIVED).get(verb), rest)
        elif (link := self._links.get(peer)) is None or self._aide:
            return
        elif text.startswith(b"needs"):
            self._start_sending(link)
        elif not (self._has_states or self._has_kills):
            # The oldest managers say only that some task is done.
            fetched = next((task for task in link.worker.tasks.values() if task.state == "fetching"), None)
            if fetched:
                self._fetched(link, fetched)

    def _worker_news(self, message: bytes) -> None:
        if message.endswith(b" connected"):
            self._gone.discard(message.split()[1])
        match = _PEER.search(message)
        if match is None or self._aide:
            if match and message.endswith(b" removed"):
                self._links.pop(match[0][:-1], None)
                self._gone.add(match[2])
            return
        link = self._link(match[0][:-1])
        if link is None:
            return
        self._tick()
        if message.startswith(b"Failed to send task "):
            task = self._run.task(int(message.split()[4]))
            if task.state != "running" or task.worker is not link.worker:
                self._dispatch(link, task)
            link.unsent, task.problem = task, "input missing"
        elif message.startswith(b"Failed to read"):
            link.notice = link.notice or "its connection broke"
        elif message.startswith(b"Removing"):
            link.notice = decode(message[match.end() :]).lstrip(": ")[:200]
        elif message.endswith(b" removed"):
            if link.unsent and link.unsent.state not in OUTCOMES and link.notice not in _ORDERLY:
                link.unsent.problem, link.notice = "", link.notice or "a task could not be sent to it"
            self._run.leave(link.worker, link.notice or "no reason is logged", lost=link.notice not in _ORDERLY)
            self._gone.add(match[2])
            del self._links[match[0][:-1]]

    def _change_state(self, number: int, old: int, new: int) -> None:
        self._tick()
        run = self._run
        run.began_late |= old != 0 and number not in run.tasks and not self._saw_start and run.logs_queue is False
        task, self._has_states = run.task(number), True
        if new == 1:
            run.logs_queue = True
            run.queue(task)
        elif new == 6 or (
            new == 4 and task.heard is None and old < 3 and not task.problem and run.engine == "TaskVine"
        ):
            run.cancel(task)
        elif new in (4, 5) and task.state not in OUTCOMES:
            if task.heard is None and not task.problem:
                if old >= 3:
                    return  # Its result came before the log begins.
                task.problem = "never ran"
            run.finish(task)

    def _start_sending(self, link: _Link) -> None:
        if link.sending_since is None:
            self._tick()
            link.sending_since = self._run.now

    def _fetched(self, link: _Link, task: Task) -> None:
        if link.missing_output:
            task.problem, link.missing_output = task.problem or "output missing", False
        if not self._has_states:
            self._tick()
            if task.problem == _PROBLEMS[40]:
                self._run.queue(task)
            else:
                self._run.finish(task)

    def on_task(self, link: _Link, words: list[bytes]) -> None:
        self._tick()
        link.sending = self._run.task(int(words[0]))
        if not self._aide:
            self._dispatch(link, link.sending)

    def _dispatch(self, link: _Link, task: Task) -> None:
        link.worker.transfer_s = 0.0 if link.sending_since is None else self._run.now - link.sending_since
        link.sending_since, link.unsent, link.missing_output = None, None, False
        self._run.dispatch(task, link.worker)

    def on_command(self, link: _Link, words: list[bytes]) -> None:
        self._command_of = link.sending or True

    def on_cores(self, link: _Link, words: list[bytes]) -> None:
        cores = float(words[0])
        if link.sending and not self._aide and cores != 1 and cores < 1e6:
            link.sending.takes_all = cores < 0
            sharing = len(link.worker.tasks) > 1
            self._run.allot(link.sending, cores if cores >= 0 else 1.0 if sharing else link.worker.cores)

    def on_end(self, link: _Link, words: list[bytes]) -> None:
        if link.depth:
            link.depth -= 1
        else:
            link.sending = None

    def on_task_file(self, link: _Link, words: list[bytes]) -> None:
        if self._run.keeps_history:
            self._run.files.mention(_cache_key(words[0]), words[1])

    def on_input(self, link: _Link, words: list[bytes]) -> None:
        if self._run.keeps_history:
            key = _cache_key(words[0])
            self._run.files.mention(key, words[1])
            # Work Queue sends nothing on a cache hit, so the file must be there.
            if self._run.engine != "TaskVine":
                link.worker.files.setdefault(key, None)

    def on_put(self, link: _Link, words: list[bytes]) -> None:
        size = int(words[2 if self._run.engine == "TaskVine" else 1])
        if self._counts_bytes:
            self._run.moved(size, to_worker=True)
        if not link.depth:
            self._start_sending(link)
            self._store(link, words[0], size)

    def on_directory(self, link: _Link, words: list[bytes]) -> None:
        if not link.depth and _cache_key(words[0]) not in link.worker.files:
            self._store(link, words[0], None)
        link.depth += 1

    def _store(self, link: _Link, name: bytes, size: int | None) -> None:
        if self._run.keeps_history:
            link.worker.files[_cache_key(name)] = size

    def on_unlink(self, link: _Link, words: list[bytes]) -> None:
        link.worker.files.pop(_cache_key(words[0]), None)

    def on_kill(self, link: _Link, words: list[bytes]) -> None:
        task = None if self._aide else link.worker.tasks.get(int(words[0]))
        if task and task.state == "fetching":
            self._has_kills = True
            self._fetched(link, task)
        elif task and not self._has_states:
            self._tick()
            self._run.cancel(task)

    def on_release(self, link: _Link, words: list[bytes]) -> None:
        link.notice = "released"

    def on_exit(self, link: _Link, words: list[bytes]) -> None:
        link.notice = link.notice if link.notice == "idle" else "told to exit"

    def on_info(self, link: _Link, words: list[bytes]) -> None:
        if words[0] == b"idle-disconnecting":
            link.notice = "idle"

    def on_resource(self, link: _Link, words: list[bytes]) -> None:
        if words[0] in _RESOURCES:
            self._tick()
            self._run.report(link.worker, words[0].decode(), float(words[-3]))

    def on_resources(self, link: _Link, words: list[bytes]) -> None:
        self._tick()
        self._reporting = link.worker

    def on_result(self, link: _Link, words: list[bytes]) -> None:
        figures = [int(word) for word in words]
        if len(figures) == 4 and not self._has_states:
            figures.insert(0, 0)
        if len(figures) not in ((6, 7, 8) if self._run.engine == "TaskVine" else (5,)):
            raise ValueError(words)
        self._tick()
        run, (status, exit_code) = self._run, figures[:2]
        task = run.task(figures[-1])
        if self._aide:
            # Transactions logs before 7.1 have no exit codes.
            if task.exit_code is None and status == 0 and task.state != "cancelled":
                task.exit_code = exit_code
                if task.state in OUTCOMES:
                    run.finish(task)
        elif task.state not in OUTCOMES:
            run.hear(task, link.worker)
            task.problem = _PROBLEMS.get(status, f"result {status}") if status else ""
            task.exit_code = None if status in _NEVER_RAN else exit_code
            begun = 3 if len(figures) == 6 else 4
            run.note_run_time(task, (figures[3] if len(figures) == 5 else figures[begun + 1] - figures[begun]) / 1e6)

    def on_file(self, link: _Link, words: list[bytes]) -> None:
        if self._counts_bytes:
            self._run.moved(int(words[1]), to_worker=False)

    def on_missing(self, link: _Link, words: list[bytes]) -> None:
        link.missing_output = True

    def on_cached(self, link: _Link, words: list[bytes]) -> None:
        self._store(link, words[0], int(words[3 if len(words) > 6 else 1]))


Handler = Callable[[DebugReader, _Link, list[bytes]], None]

_SENT: dict[bytes, Handler] = {
    b"task": DebugReader.on_task,
    b"cmd": DebugReader.on_command,
    b"cores": DebugReader.on_cores,
    b"end": DebugReader.on_end,
    b"infile": DebugReader.on_input,
    b"outfile": DebugReader.on_task_file,
    b"put": DebugReader.on_put,
    b"dir": DebugReader.on_directory,
    b"unlink": DebugReader.on_unlink,
    b"kill": DebugReader.on_kill,
    b"release": DebugReader.on_release,
    b"exit": DebugReader.on_exit,
}
_SENT_FOR_TOTALS = {verb: each for verb, each in _SENT.items() if verb not in (b"infile", b"outfile", b"unlink")}
_RECEIVED: dict[bytes, Handler] = {
    b"info": DebugReader.on_info,
    b"resource": DebugReader.on_resource,
    b"resources": DebugReader.on_resources,
    b"result": DebugReader.on_result,
    b"complete": DebugReader.on_result,
    b"file": DebugReader.on_file,
    b"missing": DebugReader.on_missing,
    b"error": DebugReader.on_missing,
    b"cache-update": DebugReader.on_cached,
    b"cache-invalid": DebugReader.on_unlink,
}
