"""JSON and CSV."""

from __future__ import annotations

import csv
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

from bftop.panels.text import clean

_FORMULA_STARTS = ("=", "+", "-", "@")


def _as_plain(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):
        return vars(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def to_json(value: object) -> str:
    """Strict, and in ASCII, so that no control character can reach a terminal."""
    try:
        text = json.dumps(value, default=_as_plain, allow_nan=False)
    except ValueError:
        text = json.dumps(json.loads(json.dumps(value, default=_as_plain), parse_constant=lambda _: None))
    return text.replace("\x7f", "\\u007f")


def print_json(value: object) -> None:
    print(to_json(value), flush=True)


def csv_cell(value: object) -> object:
    """Unknown is empty, and text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() else round(value, 9)
    if isinstance(value, str):
        text = clean(value)
        return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
    return value


def print_csv(rows: Iterable[Sequence[object]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(csv_cell, row) for row in rows)
