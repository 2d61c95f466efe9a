"""Everything that an expression is computed from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import libcst as cst

from dplint.semantics.attributes import stores
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import evident_callees, is_member_of_known_object
from dplint.semantics.names import Definition, definitions, is_assigned_locally
from dplint.semantics.tree import dotted, last_name, walk
from dplint.semantics.values import Instance, Site, Values
from dplint.semantics.variables import parameter_sources, unpacked

_Skip = Callable[[cst.CSTNode], bool]

_MOST_EXPRESSIONS = 300


def sources(
    starts: Iterable[Site],
    *,
    into_calls: bool = True,
    skip: _Skip | None = None,
) -> Iterator[Site]:
    """Each node of the expressions, and of those that their variables were given."""
    pending = list(starts)
    seen = set(pending)
    for expression in pending:
        for node in walk(expression.node, skip):
            site = expression.at(node)
            yield site
            for earlier in _inputs(site, into_calls):
                if earlier not in seen and len(seen) < _MOST_EXPRESSIONS:
                    seen.add(earlier)
                    pending.append(earlier)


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


def stored_definitions(site: Site) -> list[Definition]:
    """Where a variable, or an attribute of one of the project's objects, was assigned."""
    node, found = site.node, definitions(site)
    if isinstance(node, cst.Attribute) and not (found and is_assigned_locally(site)):
        owners = [each for each in _owners(site.at(node.value)) if isinstance(each, Instance)]
        return found + [each for owner in owners for each in stores(owner, node.attr.value)]
    return found


def _owners(site: Site) -> Values:
    return site.values() if is_member_of_known_object(site) else site.evident_values()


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


def _inputs(site: Site, into_calls: bool) -> Iterator[Site]:
    node = site.node
    if isinstance(node, cst.Name | cst.Attribute):
        for definition in stored_definitions(site):
            yield from assigned(definition)
        if dotted(node) != site.scope.self_name:
            yield from put_into(dotted(node), site)
    elif isinstance(node, cst.Call) and into_calls:
        for frame in evident_callees(site):
            yield from frame.returned()


def put_into(variable: str, site: Site) -> Iterator[Site]:
    """What the scope stores in the variable's collection, by a key or by `append` and its kin."""
    for change in site.scope.changes.get(variable, ()):
        if isinstance(change, Binding):
            if change.value and isinstance(change.target, cst.Subscript):
                yield site.at(change.value)
        elif last_name(change) in ("append", "extend", "add", "insert", "update"):
            yield from (site.at(each.value) for each in change.args)
