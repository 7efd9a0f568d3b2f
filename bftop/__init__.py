"""A top for Bifrost pipelines. `snapshot` and `ProcLog` are the whole public API."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from bftop.bifrost.proclog import ProcLog

if TYPE_CHECKING:
    from bftop.bifrost.report import Snapshot

__all__ = ["ProcLog", "snapshot"]
__version__ = "0.1.0"


def snapshot(root: str | os.PathLike[str] | None = None) -> Snapshot:
    """One live sample of this host's pipelines, as frozen objects named like the JSON keys.

    It watches for half a second, so that rates and findings exist.
    """
    from bftop.bifrost.monitor import take_snapshot

    return take_snapshot(root)
