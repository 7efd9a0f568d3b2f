"""Checks decoded JSON against the sample types, so that the model never meets a wrong value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from bftop.bifrost.sample import Core, Gpu, Interrupts, RingPosition

Check = Callable[[Any], Any]


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("unexpected value")


def text(value: Any) -> str:
    _require(type(value) is str)
    return str(value)


def integer(value: Any) -> int:
    _require(type(value) is int and abs(value) < 1 << 100)
    return int(value)


def real(value: Any) -> float:
    _require(type(value) in (int, float) and abs(value) < 1e15)
    return float(value)


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def many(check: Check, *lengths: int) -> Check:
    def each(values: Any) -> tuple[Any, ...]:
        _require(type(values) is list and (not lengths or len(values) in lengths))
        return tuple(map(check, values))

    return each


def fields(checks: Sequence[Check], values: Any) -> list[Any]:
    """Later releases may add fields at the end."""
    _require(type(values) is list and len(values) >= len(checks))
    return [check(value) for check, value in zip(checks, values, strict=False)]


def record(make: Callable[..., Any], *checks: Check) -> Check:
    return lambda values: make(*fields(checks, values))


def position(values: Any) -> RingPosition:
    head, unread, capacity = fields((integer, optional(integer), integer), values)
    return head, unread, capacity


PROCESS = (text, optional(text), many(text), optional(real), optional(integer), optional(integer), optional(integer))
HOST = (
    text,
    text,
    text,
    many(real, 0, 3),
    many(integer, 0, 2),
    many(integer, 0, 2),
    many(record(Core, integer, optional(integer), many(integer))),
    many(integer),
    many(integer),
    many(record(Interrupts, integer, text, optional(integer))),
    many(record(Gpu, integer, text, optional(real), optional(integer), optional(integer), optional(real))),
)
LIMITS = (real,) * 5
