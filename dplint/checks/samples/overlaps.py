"""Whether one epoch meets the same stored memory under several indices."""

from __future__ import annotations

import libcst as cst

from dplint.pipeline.data.aliases import Alias
from dplint.pipeline.data.datasets import Dataset
from dplint.semantics.dependence import earlier_values, sources
from dplint.semantics.names import definitions
from dplint.semantics.tree import code, last_name
from dplint.semantics.values import Site


def is_fetched_again(alias: Alias, dataset: Dataset) -> bool:
    """Windows overlap, or the index wraps around the data."""
    return _repeating_key(alias, dataset) is not None


def windows_overlap(alias: Alias, dataset: Dataset) -> bool:
    return isinstance(_repeating_key(alias, dataset), cst.Slice)


def _repeating_key(alias: Alias, dataset: Dataset) -> cst.BaseSlice | None:
    taken, indexer = alias.taken, dataset.indexer
    if indexer is None or not isinstance(taken.node, cst.Subscript):
        return None
    picks = [taken.node]
    while isinstance(outer := taken.scope.parent_of(picks[-1]), cst.Subscript):
        picks.append(outer)
    index = indexer.scope.positional[1:2]
    for key in (each.slice[0].slice for each in picks):
        start = key.lower if isinstance(key, cst.Slice) else key
        parts = list(sources([taken.at(start)], into_calls=False, skip=_is_size)) if start else []
        if not any(e.binding.target in index for each in parts for e in definitions(each)):
            continue
        steps = [each.node for each in parts if isinstance(each.node, cst.BinaryOperation)]
        if isinstance(key, cst.Slice):
            # A table of starts may hold windows that lie side by side.
            is_listed = not steps and any(isinstance(each.node, cst.Subscript) for each in parts)
            strides = [code(each) for each in steps if isinstance(each.operator, cst.Multiply)]
            width = _width(taken, key)
            is_apart = width in ("", "1") or is_listed or width in " ".join(strides)
            return None if is_apart else key
        if any(isinstance(each.operator, cst.Modulo) and _is_size(each.right) for each in steps):
            return key
    return None


def _width(within: Site, window: cst.Slice) -> str:
    """The `n` of `start : start + n`, also where the end has a name."""
    ends = [within.at(window.upper)] if window.upper else []
    if isinstance(window.upper, cst.Name):
        ends = earlier_values(ends[0])
    for end in (each.node for each in ends if isinstance(each.node, cst.BinaryOperation)):
        if window.lower and code(end.left) == code(window.lower):
            return code(end.right)
    return ""


def _is_size(node: cst.CSTNode) -> bool:
    return last_name(node) in ("len", "shape", "size")
