"""Which assignments, parameters and imports a variable can come from."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.bindings import EACH, Binding, Kind, unpack
from dplint.semantics.conditions import can_hold, conditions_in, conditions_of
from dplint.semantics.control import EXIT, Guard
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import matching
from dplint.semantics.tree import by_node, dotted
from dplint.semantics.values import ALWAYS, Conditions, Frame, Site, new

_FIXED = (Kind.IMPORT, Kind.DEFINITION)


class Definition(NamedTuple):
    binding: Binding
    frame: Frame
    conditions: Conditions = ALWAYS

    @property
    def target(self) -> Site:
        return new(Site, (self.binding.target, self.frame))

    @property
    def value(self) -> Site | None:
        return self.frame.at(self.binding.value) if self.binding.value else None


def is_builtin(name: str) -> bool:
    return hasattr(builtins, name)


@by_node
def is_fixed_global(scope: Scope, node: cst.Name) -> bool:
    """An import, a definition or a builtin means the same to every function."""
    if not scope.is_function or node.value in scope.hiding_globals or not scope.step_of(node):
        return False
    bindings = scope.module.scope.bindings.get(node.value)
    return all(each.kind in _FIXED for each in bindings) if bindings else is_builtin(node.value)


def definitions(site: Site) -> list[Definition]:
    """For a name, all that can reach it. For a dotted variable, those in its own scope."""
    node, frame = site
    evident = _evident_bindings(frame.scope, node)
    if evident is None:
        return _definitions(site)
    return [new(Definition, (evident[0], frame, evident[1]))] if evident else []


@by_node
def _evident_bindings(
    scope: Scope, node: cst.CSTNode
) -> tuple[Binding, Conditions] | tuple[()] | None:
    """Most variables have one binding or none, whoever calls. None for the others."""
    variable = dotted(node)
    if type(node) is not cst.Name and variable not in scope.bindings:
        return ()
    if variable in scope.comprehension_names and (found := _in_comprehension(scope, node)):
        return found, ALWAYS
    step = scope.step_of(node)
    live, maybe_unbound = scope.reaching(variable, step) if step else ([], True)
    if len(live) == 1 and (not maybe_unbound or _is_confined(variable, scope)):
        return live[0], conditions_in(scope, live[0].target)
    return None


def _is_confined(variable: str, scope: Scope) -> bool:
    """Whether bindings in other scopes are out of the question."""
    is_local = scope.is_function and variable in scope.bindings
    return "." in variable or (is_local and variable not in scope.shared_names)


@memoized(nothing)
def _definitions(site: Site) -> list[Definition]:
    variable, scope = dotted(site.node), site.frame.scope
    step = scope.step_of(site.node)
    if step is None:
        return _at_definition(variable, site.frame)
    live, maybe_unbound = scope.reaching(variable, step)
    found = select(live, site.frame)
    if not maybe_unbound or _is_confined(variable, scope):
        return found
    if scope.parent is None:
        return found + _assigned_by_functions(variable, site.frame)
    return found + _enclosing(variable, site.frame.outer)


def is_assigned_locally(site: Site) -> bool:
    """Whether a dotted variable is set on every path to `site` in its own scope."""
    step = site.scope.step_of(site.node)
    return step is not None and not site.scope.reaching(dotted(site.node), step)[1]


def final_definitions(variable: str, frame: Frame) -> list[Definition]:
    """What code that runs later, such as a closure or an importer, can find in a variable."""
    scope = frame.scope
    live = scope.reaching(variable, EXIT)[0] or scope.bindings.get(variable, [])
    found = select(live, frame)
    return found if scope.parent else found + _assigned_by_functions(variable, frame)


def select(live: list[Binding], frame: Frame) -> list[Definition]:
    """Tie each binding to its branch, and drop those whose branch cannot be taken."""
    return [
        new(Definition, (binding, frame, conditions))
        for binding, guards, conditions in _branches(frame.scope, *live)
        if not guards or can_hold(guards, frame)
    ]


@by_node
def _branches(scope: Scope, *live: Binding) -> list[tuple[Binding, list[Guard], Conditions]]:
    if len(live) == 1:
        return [(live[0], [], conditions_in(scope, live[0].target))]
    if len(live) > limits.BRANCHES:
        return [(binding, [], ALWAYS) for binding in live]
    guards = [scope.guards_of(binding.target) for binding in live]
    found = []
    for position, binding in enumerate(live):
        own = guards[position]
        # A default holds only where the later `if` that overrides it is not taken.
        overridden = [
            Guard(later[-1].test, not later[-1].outcome)
            for other, later in zip(live[position + 1 :], guards[position + 1 :], strict=True)
            if later and later[:-1] == own and not scope.loops_around(other.target)
        ]
        conditions = conditions_in(scope, binding.target) | conditions_of(overridden)
        found.append((binding, own + overridden, conditions))
    return found


def _in_comprehension(scope: Scope, node: cst.CSTNode) -> Binding | None:
    for parent, _ in scope.ancestors(node):
        clause: cst.CompFor | None = getattr(parent, "for_in", None)
        while clause and not scope.is_inside(node, clause.iter):
            for name, binding in unpack(clause.target, clause.iter, (EACH,)):
                if name == dotted(node):
                    return binding
            clause = clause.inner_for_in
    return None


def _at_definition(variable: str, frame: Frame) -> list[Definition]:
    """Bases, defaults and decorators see the parent scope as it was at the definition."""
    outer = frame.outer
    if outer is None:
        return []
    nodes = (node for node, child in outer.scope.children.items() if child is frame.scope)
    step = next(map(outer.scope.step_of, nodes), None)  # None if the parent did not parse.
    live = outer.scope.reaching(variable, step)[0] if step else []
    return select(live, outer) if live else _enclosing(variable, outer)


def _enclosing(variable: str, frame: Frame | None) -> list[Definition]:
    while frame:
        scope = frame.scope
        if not scope.is_class and (scope.parent is None or variable in scope.bindings):
            return final_definitions(variable, frame)
        frame = frame.outer
    return []


@memoized(nothing)
def _global_writers(module: Frame) -> list[Frame]:
    scopes = matching(module.scope, word_pattern("global"))
    return [module.analysis.any_call_of(s) for s in scopes if s.parent and s.shared_names]


def _assigned_by_functions(variable: str, module: Frame) -> list[Definition]:
    live = module.scope.bindings.get(variable, ())
    if any(binding.kind is Kind.DEFINITION for binding in live) or (
        not live and is_builtin(variable)
    ):
        return []
    return [
        Definition(binding, frame)
        for frame in _global_writers(module)
        if variable in frame.scope.shared_names
        for binding in frame.scope.bindings.get(variable, ())
    ]


def free_reads(variable: str, frame: Frame) -> Iterator[Site]:
    """Where the scopes inside `frame` read its variable."""
    for scope in matching(frame.scope, word_pattern(variable)):
        if scope is not frame.scope:
            inner = frame.analysis.any_call_of(scope, within=frame)
            for site in map(inner.at, scope.reads.get(variable, ())):
                if any(each.frame.scope is frame.scope for each in definitions(site)) or (
                    frame.scope.parent is None and variable not in scope.bindings
                ):
                    yield site
