"""What decides a value in `__getitem__`, and how the answers for its parts combine."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import NamedTuple

from dplint.semantics.values import Site


class Source(enum.Enum):
    """What decides a value."""

    NOTHING = enum.auto()
    INDEX = enum.auto()
    CURSOR = enum.auto()
    QUEUE = enum.auto()
    RANDOM = enum.auto()
    FIXED = enum.auto()


class Trace(NamedTuple):
    """`pick` is where stored data was chosen by `source`, once that has happened."""

    source: Source
    pick: Site | None = None
    cause: Site | None = None


NEUTRAL = Trace(Source.NOTHING)
INDEXED = Trace(Source.INDEX)


def together(traces: Iterable[Trace]) -> Trace:
    """A value made of several parts follows the index if one of them does."""
    best = NEUTRAL
    for trace in traces:
        if trace.source is Source.INDEX:
            return trace
        best = max(best, trace, key=_weight)
    return best


def either(traces: Iterable[Trace]) -> Trace:
    """Of several paths, one that ignores the index counts."""
    return max(traces, key=_weight, default=NEUTRAL)


def _weight(trace: Trace) -> tuple[bool, bool, bool]:
    drifts = trace.source not in (Source.NOTHING, Source.INDEX)
    return trace.pick is not None, drifts, trace.source in (Source.INDEX, Source.CURSOR)


def only_index(trace: Trace) -> Trace:
    return trace if trace.source is Source.INDEX else NEUTRAL
