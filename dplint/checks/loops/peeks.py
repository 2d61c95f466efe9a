"""Places that begin a pass over something and take only its first item."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.pipeline.data.loaders import loaders_in
from dplint.semantics.names import definitions, is_assigned_locally
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import Frame, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_VIEWS = ("keys", "values", "items", "parameters", "named_parameters", "children", "modules")
_PEEK_CODE = re.compile(
    rf"next\s*\((?!\s*(?:iter\()?[\w.]+\.(?:{'|'.join(_VIEWS)})\()|\.(?:next|__next__)\(\)"
)
_FIRST_ROUND_CODE = re.compile(r"for [^\n]*:[ \t]*\n([ \t]+)(?:[^\n:]*\n\1)?(?:break|return)\b")
_BEGINS_CODE = re.compile(r"iter(?:__)?\s*\(|next\s*\(\s*[\w.]+\(|(?i:loader)")
_NEAR_BATCHES = re.compile(
    r"(?i)loader|batch|backward|train|queue|cuda|data|sample|\bdl|dl\b"
    r"|range\(len|\.next\("
)
_BEGINNERS = ("iter", "enumerate", "zip", "tqdm", "cycle")


class Peek(NamedTuple):
    """`take` gets the first item of the pass over `subject` that begins at `start`."""

    take: Site
    start: Site
    subject: Site

    def within(self, frame: Frame) -> Peek:
        return Peek(*(frame.at(each.node) for each in self))


def peeks(analysis: Analysis) -> Iterator[Peek]:
    for frame in analysis.frames_matching(_PEEK_CODE):
        if not frame.scope.may_mention(_BEGINS_CODE) or not _is_near_batches(frame):
            continue
        for call in frame.calls():
            if (taken := taken_from(call.node)) and (start := _fresh(call.at(taken))):
                yield from (Peek(call, start, start.at(each)) for each in _subjects(start.node))
    for frame in analysis.frames_matching(_FIRST_ROUND_CODE):
        loops = frame.scope.all(cst.For) if _is_near_batches(frame) else ()
        for loop in filter(_stops_at_once, loops):
            for subject in list(_subjects(loop.iter)) or [loop.iter]:
                yield Peek(frame.at(loop.iter), frame.at(loop.iter), frame.at(subject))


def _is_near_batches(frame: Frame) -> bool:
    return frame.scope.may_mention(_NEAR_BATCHES) or bool(loaders_in(frame.analysis))


def taken_from(call: cst.CSTNode) -> cst.BaseExpression | None:
    """`a` in `next(a)`, `a.next()` and `a.__next__()`."""
    if not isinstance(call, cst.Call) or last_name(call) not in ("next", "__next__"):
        return None
    owner = receiver(call)
    return (None if owner else call.args[0].value) if call.args else owner


def _fresh(iterator: Site) -> Site | None:
    """The call that made the iterator, if it runs once for each item that is taken."""
    node, scope = iterator.node, iterator.scope
    if isinstance(node, cst.Call):
        return iterator
    variable, found = dotted(node), definitions(iterator)
    if len(found) != 1 or found[0].binding.path or not is_assigned_locally(iterator):
        return None
    made = found[0].value
    if made is None or not isinstance(made.node, cst.Call) or scope.is_in_handler(made.node):
        return None
    places = [made.node, *scope.reads.get(variable, ())]
    is_together = all(scope.loops_around(each) == scope.loops_around(node) for each in places)
    is_kept = "." in variable and scope.guards_of(made.node)
    return made if is_together and not is_kept and len(places) == 2 else None


def _subjects(start: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if not isinstance(start, cst.Call):
        return
    name = last_name(start)
    if name == "__iter__":
        given = [receiver(start)]
    elif name in _BEGINNERS:
        given = [each.value for each in start.args[: None if name == "zip" else 1]]
    else:
        return
    for each in filter(None, given):
        if not (isinstance(each, cst.Call) and last_name(each) in _VIEWS):
            yield from list(_subjects(each)) or [each]


def _stops_at_once(loop: cst.For) -> bool:
    """`for batch in loader: return batch`, with one statement at most before the end."""
    lines = loop.body.body
    last = lines[-1].body[-1] if isinstance(lines[-1], cst.SimpleStatementLine) else lines[-1]
    is_simple = not any(isinstance(each, cst.BaseCompoundStatement) for each in lines)
    return len(lines) <= 2 and is_simple and isinstance(last, cst.Break | cst.Return)
