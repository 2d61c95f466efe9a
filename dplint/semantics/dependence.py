"""Everything that an expression is computed from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.backward import Step, trace_back
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import evident_callees, with_room
from dplint.semantics.found import Found
from dplint.semantics.inputs import Input, put_into
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition, definitions
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted, last_name, walk
from dplint.semantics.values import Site
from dplint.semantics.variables import parameter_sources, unpacked

_Skip = Callable[[cst.CSTNode], bool]


class Sources:
    """A backward trace that takes each expression whole, and gives every node of it."""

    def __init__(self, starts: Iterable[Site], into_calls: bool, skip: _Skip | None) -> None:
        self._skip = skip
        self._trace = trace_back(starts, inputs_of=partial(_inputs, into_calls, skip))

    def __iter__(self) -> Iterator[Site]:
        return (site for step in self._trace for site in _nodes(step, self._skip))

    @property
    def complete(self) -> bool:
        """False if a limit cut the search short."""
        return self._trace.complete


def _nodes(step: Step, skip: _Skip | None) -> Iterator[Site]:
    return map(step.site.frame.at, walk(step.site.node, skip))


def _inputs(into_calls: bool, skip: _Skip | None, step: Step) -> Iterator[Input]:
    frame = step.site.frame
    for node in walk(step.site.node, skip):
        if type(node) is cst.Name or type(node) is cst.Attribute:
            yield from _stored_in(frame.at(node))
        elif into_calls and type(node) is cst.Call:
            entered = evident_callees(with_room(frame).at(node))
            yield from (Input(each) for callee in entered for each in callee.returned())


@memoized(nothing)
def _stored_in(variable: Site) -> list[Input]:
    node, frame = variable
    found = [*map(Input, earlier_values(variable))]
    for each in () if frame.scope.is_self(node) else put_into(dotted(node), frame):
        if each.put and each.store and not isinstance(each.store.node, cst.Attribute):
            found.append(Input(each.site))
    return found


def sources(
    starts: Iterable[Site], *, into_calls: bool = True, skip: _Skip | None = None
) -> Sources:
    """Each node of the expressions, and of those that their variables were given."""
    return Sources(starts, into_calls, skip)


def whole_sources(starts: Iterable[Site], skip: _Skip | None = None) -> Found[Site]:
    """Where `sources` was cut short. This reads each expression for one caller, and so goes on."""
    pending, steps = [*starts], dict[cst.CSTNode, Step]()
    for site in pending:
        if site.node not in steps and len(steps) <= limits.WHOLE_TRACE_STEPS:
            steps[site.node] = step = Step(site)
            pending += (each.site for each in _inputs(True, skip, step))
    sites = (site for step in steps.values() for site in _nodes(step, skip))
    return Found(sites, len(steps) <= limits.WHOLE_TRACE_STEPS)


def varies_with(starts: Iterable[Site], loop: Site, *, skip: _Skip | None = None) -> bool:
    """Whether the expressions depend on the loop's variable, or on one that the loop updates."""
    for site in sources(starts, skip=skip):
        for definition in definitions(site):
            binding, scope = definition.binding, definition.frame.scope
            if scope is loop.scope and scope.is_inside(binding.target, loop.node):
                is_counter = binding.value is getattr(loop.node, "iter", None)
                if is_counter or _updates_itself(binding):
                    return True
    return False


def _updates_itself(binding: Binding) -> bool:
    variable = dotted(binding.target)
    reads = map(dotted, walk(binding.value)) if binding.value else ()
    return binding.kind is Kind.AUGMENTED or (bool(variable) and variable in reads)


def assigned(definition: Definition) -> list[Site]:
    """The expressions that an assignment or a parameter takes its value from."""
    binding, value = definition.binding, definition.value
    if binding.kind is Kind.PARAMETER:
        is_self = last_name(binding.target) == definition.frame.scope.self_name
        choices = [] if is_self else parameter_sources(definition.target)
        return [s for s, _ in choices if isinstance(s, Site) and s.node is not binding.target]
    if value is None:
        return []
    if binding.kind is Kind.AUGMENTED:
        return [definition.target, value]
    return [s for s, _ in unpacked(value, binding.path) if isinstance(s, Site)] or [value]


def earlier_values(site: Site) -> list[Site]:
    """The expressions that a variable or an attribute was given."""
    return [each for definition in stored_definitions(site) for each in assigned(definition)]


def terms_of(number: Site) -> list[Site]:
    """The operands of an arithmetic expression, at any depth."""
    node = number.node
    if isinstance(node, cst.BinaryOperation):
        return [*terms_of(number.at(node.left)), *terms_of(number.at(node.right))]
    return [number]
