"""Short names that tell apart pipelines which differ only in their arguments."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from bftop.panels.text import shared_start

_INTERPRETER = re.compile(r"(python|pypy)[0-9.]*")
_LONGEST_WORD = 28


def _split(argv: Sequence[str]) -> tuple[str, list[str]]:
    """The program's name, and its arguments with each option joined to its value."""
    words = list(argv)
    if not words:
        return "", []
    name = os.path.basename(words.pop(0))
    if _INTERPRETER.fullmatch(name):
        while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
            del words[: 2 if words[0] in ("-X", "-W") else 1]
        if words[:1] == ["-c"]:
            del words[:2]
        elif words[:1] == ["-m"] and len(words) > 1:
            name, words = words[1].rpartition(".")[2], words[2:]
        elif words:
            name = os.path.basename(words.pop(0)).removesuffix(".py")
    groups: list[str] = []
    for word in words:
        if groups and re.fullmatch(r"--?[A-Za-z][\w-]*", groups[-1]) and not re.match(r"--?[A-Za-z]", word):
            groups[-1] += " " + word
        else:
            groups.append(word)
    return name, groups


def _brief(group: str, rivals: set[str]) -> str:
    """Paths shrink to their last part, unless that is not where they differ."""

    def last_parts(text: str) -> str:
        return re.sub(r"[^ =]*/(?=[^ /])", "", text)

    if all(last_parts(rival) != last_parts(group) for rival in rivals):
        group, rivals = last_parts(group), {last_parts(rival) for rival in rivals}
    if len(group) <= _LONGEST_WORD:
        return group
    alike = max((len(shared_start([group, rival])) for rival in rivals), default=0)
    start = max(0, min(alike - _LONGEST_WORD // 2, len(group) - _LONGEST_WORD))
    return ("…" if start else "") + group[start : start + _LONGEST_WORD] + "…" * (start + _LONGEST_WORD < len(group))


def label_all(commands: Mapping[int, Sequence[str]]) -> dict[int, str]:
    parts = {pid: _split(argv) for pid, argv in commands.items()}
    labels = {}
    for pid, (name, groups) in parts.items():
        rivals = [set(others) for other_name, others in parts.values() if other_name == name and others != groups]
        rival_groups = set().union(*rivals) - set(groups)
        chosen: list[str] = []
        while rivals and groups and len(chosen) < 4:
            best = max(groups, key=lambda group: sum(group not in rival for rival in rivals))
            if all(best in rival for rival in rivals):
                break
            chosen.append(best)
            rivals = [rival for rival in rivals if best in rival]
        words = [_brief(group, rival_groups) for group in dict.fromkeys(groups) if group in chosen]
        labels[pid] = " ".join([name[:40], *words]) if name else f"pid {pid}"
    return labels
