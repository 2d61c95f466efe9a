"""The order in which the statements of one scope can run, and the tests that guard them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from dplint.semantics.tree import code

Step = cst.CSTNode
"""A simple statement, or the header of a compound one."""

ENTRY: Step = cst.Pass()
EXIT: Step = cst.Pass()


class Guard(NamedTuple):
    """Code runs only if `test` came out as `outcome`."""

    test: cst.BaseExpression
    outcome: bool


class _Loop(NamedTuple):
    header: Step
    breaks: list[Step]


def is_endless(loop: cst.CSTNode) -> bool:
    return isinstance(loop, cst.While) and code(loop.test).strip("()") in ("True", "1")


class ControlFlow:
    """A graph of steps. Tests that lead only to a `raise` are not counted as guards."""

    def __init__(self, body: Sequence[cst.CSTNode]) -> None:
        self.successors: dict[Step, list[Step]] = defaultdict(list)
        self.predecessors: dict[Step, list[Step]] = defaultdict(list)
        self.guards: dict[Step, tuple[Guard, ...]] = {}
        self._order: list[Step] = []
        self._loops: list[_Loop] = []
        self._link(self._block(body, [ENTRY], ()), EXIT)

    def after(self, step: Step, stop: Callable[[Step], bool] = lambda _: False) -> Iterator[Step]:
        """The steps that can run later, up to and including those for which `stop` holds."""
        return _traverse(step, self.successors, stop)

    def before(self, step: Step, stop: Callable[[Step], bool] = lambda _: False) -> Iterator[Step]:
        return _traverse(step, self.predecessors, stop)

    def _link(self, sources: list[Step], step: Step) -> None:
        for source in sources:
            self.successors[source].append(step)
            self.predecessors[step].append(source)

    def _block(
        self, body: Sequence[cst.CSTNode], ends: list[Step], guards: tuple[Guard, ...]
    ) -> list[Step]:
        for statement in body:
            if isinstance(statement, cst.SimpleStatementLine):
                ends = self._block(statement.body, ends, guards)
                continue
            self._link(ends, statement)
            self._order.append(statement)
            self.guards[statement] = guards
            if isinstance(statement, cst.If):
                ends, guards = self._branches(statement, guards)
            else:
                ends = self._statement(statement, guards)
        return ends

    def _branches(
        self, statement: cst.If, guards: tuple[Guard, ...]
    ) -> tuple[list[Step], tuple[Guard, ...]]:
        if_true = (*guards, Guard(statement.test, True))
        if_false = (*guards, Guard(statement.test, False))
        taken = self._block(statement.body.body, [statement], if_true)
        raises = isinstance(self._order[-1], cst.Raise)
        other = statement.orelse
        rest = [other] if isinstance(other, cst.If) else other.body.body if other else []
        skipped = self._block(rest, [statement], if_false)
        return taken + skipped, if_false if not taken and not raises else guards

    def _statement(self, statement: cst.CSTNode, guards: tuple[Guard, ...]) -> list[Step]:
        if isinstance(statement, cst.For | cst.While):
            return self._loop(statement, guards)
        if isinstance(statement, cst.Try | cst.TryStar):
            return self._try(statement, guards)
        if isinstance(statement, cst.With | cst.ExceptHandler | cst.ExceptStarHandler):
            return self._block(statement.body.body, [statement], guards)
        if isinstance(statement, cst.Match):
            chosen = (*guards, Guard(statement.subject, True))
            cases = (self._block(case.body.body, [statement], chosen) for case in statement.cases)
            return [statement, *(end for ends in cases for end in ends)]
        if isinstance(statement, cst.Return):
            self._link([statement], EXIT)
        elif isinstance(statement, cst.Break) and self._loops:
            self._loops[-1].breaks.append(statement)
        elif isinstance(statement, cst.Continue) and self._loops:
            self._link([statement], self._loops[-1].header)
        elif not isinstance(statement, cst.Raise):
            return [statement]
        return []

    def _loop(self, loop: cst.For | cst.While, guards: tuple[Guard, ...]) -> list[Step]:
        self._loops.append(_Loop(loop, []))
        self._link(self._block(loop.body.body, [loop], guards), loop)
        breaks = self._loops.pop().breaks
        finished: list[Step] = [] if is_endless(loop) else [loop]
        return self._block(loop.orelse.body.body if loop.orelse else [], finished, guards) + breaks

    def _try(self, statement: cst.Try | cst.TryStar, guards: tuple[Guard, ...]) -> list[Step]:
        first = len(self._order) - 1
        ends = self._block(statement.body.body, [statement], guards)
        may_raise = self._order[first:]
        if statement.orelse:
            ends = self._block(statement.orelse.body.body, ends, guards)
        for handler in statement.handlers:
            ends = ends + self._block([handler], may_raise, guards)
        if statement.finalbody:
            cleaned = self._block(statement.finalbody.body.body, ends or may_raise, guards)
            return cleaned if ends else []
        return ends


def _traverse(
    start: Step, edges: dict[Step, list[Step]], stop: Callable[[Step], bool]
) -> Iterator[Step]:
    seen: set[int] = set()
    pending = list(edges.get(start, ()))
    while pending:
        step = pending.pop()
        if id(step) not in seen:
            seen.add(id(step))
            yield step
            if not stop(step):
                pending += edges.get(step, ())
