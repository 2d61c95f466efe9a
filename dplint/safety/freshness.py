"""Whether a piece of code made an object itself, so that no other code sees it change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import effects as known
from dplint.safety.kinds import is_array
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import (
    called_names,
    function_values,
)
from dplint.semantics.dependence import assigned, earlier_values
from dplint.semantics.names import Definition, definitions
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.uses import entered_by
from dplint.semantics.values import (
    Frame,
    Instance,
    Library,
    Site,
)

_COMPUTED = (
    *(cst.BaseNumber, cst.BaseString, cst.BinaryOperation, cst.UnaryOperation, cst.Comparison),
    cst.Lambda,
)


class Region:
    """A piece of code, with the calls that it is known to make."""

    def __init__(self, region: Site) -> None:
        self._region = region
        self.frames: list[Frame] = []

    def is_new(
        self,
        site: Site,
        depth: int = limits.PROOF_DEPTH,
        *,
        items: bool = False,
        deep: bool = False,
    ) -> bool:
        """Whether the region made the object, and with `deep` all that it holds.

        With `items`, what a loop or a parameter there took counts as new too.
        """
        node = site.node

        def are_new(parts: Iterable[Site], *, items: bool = items, deep: bool = deep) -> bool:
            others = (each for each in parts if each != site)
            return all(depth and self.is_new(e, depth - 1, items=items, deep=deep) for e in others)

        if isinstance(node, cst.Attribute | cst.Subscript):
            stored = earlier_values(site) if site.is_own_attribute and not items else []
            is_made = self.is_new(site.at(node.value), depth, items=items, deep=not items)
            return is_made and are_new(each for each in stored if each.code() != site.code())
        if isinstance(node, cst.Call):
            if given := [each for f in entered_by(site) or () for each in f.returned()]:
                return are_new(given)
            if site.name in ("get", "setdefault", "pop") and (owner := receiver(node)):
                return are_new([site.at(owner)], deep=not items)
            is_own = items or (_copies_shallowly(site) and not deep)
            return is_own or are_new(may_view(site))
        if not isinstance(node, cst.Name):
            entries = _entries(site)
            is_container = entries is not None and (not deep or are_new(entries))
            return is_container or isinstance(node, _COMPUTED)
        if site.scope.is_self(node):
            made = site.frame.receiver
            return isinstance(made, Instance) and made.site is not None and self.holds(made.site)
        if node.value in ("None", "True", "False"):
            return True
        found = definitions(site)
        if not found or (deep and not are_new(_put_into(site))):
            return False
        return all(
            self.holds(each.target)
            and (
                (items and _is_handed_in(each))
                or (
                    bool(given := [e for e in assigned(each) if e != each.target])
                    and are_new(given, deep=deep or (bool(each.binding.path) and not items))
                )
            )
            for each in found
        )

    def holds(self, site: Site) -> bool:
        region = self._region
        if site.frame in self.frames:
            return True
        loop = region.scope.parent_of(region.node)
        is_item = isinstance(loop, cst.For) and site.is_inside(region.at(loop.target))
        return site.frame is region.frame and (is_item or site.is_inside(region))


def may_view(call: Site) -> list[Site]:
    """The arrays whose memory a library's result may share, as `x.float()` can that of `x`."""
    if not isinstance(call.node, cst.Call):
        return []
    owner, functions = receiver(call.node), function_values(call)
    is_function = all(isinstance(each, Library) for each in functions)
    if owner and not is_function and not call.scope.is_self(owner):
        is_copy = call.name == "copy" and is_array(call.at(owner))
        return [] if is_copy or call.name in known.NEW_FROM_METHODS else [call.at(owner)]
    is_new = is_function and all(each in known.NEW_RESULTS for each in called_names(call))
    if is_new and not argument_sites(call, "copy"):
        return []
    is_builtin = any(each.startswith("builtins.") for each in called_names(call))
    return given_to(call)[: None if is_builtin else 1]


def _copies_shallowly(call: Site) -> bool:
    if all(isinstance(each, Library) for each in function_values(call)):
        return all(each in known.SHALLOW_COPIES for each in called_names(call))
    return call.name in known.SHALLOW_METHODS


def _entries(display: Site) -> list[Site] | None:
    """None unless it is a display or a comprehension."""
    node = display.node
    if isinstance(node, cst.List | cst.Tuple | cst.Set | cst.Dict):
        return [display.at(each.value) for each in node.elements]
    if isinstance(node, cst.ListComp | cst.SetComp | cst.GeneratorExp):
        return [display.at(node.elt)]
    return [display.at(node.value)] if isinstance(node, cst.DictComp) else None


def _put_into(container: Site) -> Iterator[Site]:
    """What its function stores in the variable's object."""
    for each in container.scope.all_bindings:
        is_entry = isinstance(each.target, cst.Subscript) and each.kind is not Kind.AUGMENTED
        if is_entry and each.value and base_of(container.at(each.target)).code() == container.name:
            yield container.at(each.value)
    for call in container.frame.calls():
        owner = receiver(call.node)
        if owner and dotted(owner) == container.name and call.name in known.CHANGING_METHODS:
            yield from given_to(call)


def _is_handed_in(definition: Definition) -> bool:
    return EACH in definition.binding.path or definition.binding.kind is Kind.PARAMETER


def base_of(site: Site) -> Site:
    """`a.b` in `a.b[i][j]`."""
    while isinstance(site.node, cst.Subscript):
        site = site.at(site.node.value)
    return site
