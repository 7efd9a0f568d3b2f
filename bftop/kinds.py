"""The kinds of log, in the order in which they are tried. Each is imported only when it is needed."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bftop.replay.kind import Kind

_MODULES = {
    "recording": "bftop.bifrost.recording.kind",
    "dprof": "bftop.dprof.kind",
    "crunchstat": "bftop.crunchstat.kind",
    "workqueue": "bftop.workqueue.kind",
    "lifecycle": "bftop.lifecycle.kind",
    "swf": "bftop.swf.kind",
}
ALIASES = {"taskvine": "workqueue", "makeflow": "workqueue", "owf": "swf", "bifrost": "recording"}


def _load(module: str) -> Kind[Any]:
    kind: Kind[Any] = importlib.import_module(module).KIND
    return kind


KINDS: dict[str, Callable[[], Kind[Any]]] = {name: partial(_load, module) for name, module in _MODULES.items()}
