"""Host lists such as `gpu[01-08],head`."""

from __future__ import annotations

import itertools
import re

from bftop.errors import UsageError

MAX_HOSTS = 256

# Nothing here means anything to a shell, and the first character cannot begin an option.
_SAFE = re.compile(r"([A-Za-z0-9_][A-Za-z0-9_.-]*@)?[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}")


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise UsageError(f"--host: [{ranges}] is not a range; write it like gpu[01-08] or gpu[1,3,5-7]")
        values = range(int(match[1]), int(match[2] or match[1]) + 1)
        numbers += [str(value).zfill(len(match[1])) for value in values[: MAX_HOSTS + 1]]
    return numbers


def expand(text: str) -> list[str]:
    hosts: dict[str, None] = {}
    for item in re.split(r",(?![^\[]*\])", text):
        parts = re.split(r"\[([^\[\]]*)\]", item.strip())
        choices = [_numbers(part) if index % 2 else [part] for index, part in enumerate(parts)]
        for count, pieces in enumerate(itertools.product(*choices)):
            host = "".join(pieces)
            if not _SAFE.fullmatch(host):
                raise UsageError(f"--host: {host!r} is not a host name; use letters, digits, '.', '_' and '-'")
            hosts[host] = None
            if max(count + 1, len(hosts)) > MAX_HOSTS:
                raise UsageError(f"--host: more than {MAX_HOSTS} hosts; for a fleet that size use --prometheus on each")
    return list(hosts)
