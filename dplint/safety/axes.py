"""How many axes an array has, where the code that makes it tells."""

from __future__ import annotations

import libcst as cst

from dplint.libraries import ordinary as known
from dplint.safety.freshness import may_view
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import receiver
from dplint.semantics.uses import entered_by
from dplint.semantics.values import Site


def axes_of(site: Site, depth: int = limits.PROOF_DEPTH * 3) -> int | None:
    """The fewest that it can have. None if the code does not tell."""
    node = site.node
    if isinstance(node, cst.BaseNumber):
        return 0
    if isinstance(node, cst.BinaryOperation) and depth:  # Broadcasting only adds axes.
        sides = (axes_of(site.at(each), depth - 1) for each in (node.left, node.right))
        return max((each for each in sides if each), default=None)
    if isinstance(node, cst.Call) and not entered_by(site) and (axes := _of_new_array(site)):
        return axes
    found = [(axes_of(each, depth - 1), more) for each, more in _origins(site)] if depth else []
    counts = [axes + more for axes, more in found if axes is not None]
    return max(min(counts), 0) if found and len(counts) == len(found) else None


def _of_new_array(call: Site) -> int | None:
    if known.EVEN_DATASETS.has_any(called_names(call)):
        return 4
    if call.name not in known.OF_SIZES:
        return known.AXES_OF_NEW_ARRAYS.get(call.name)
    unnamed = (each for each in cst.ensure_type(call.node, cst.Call).args if not each.keyword)
    given = argument_sites(call, "size") or [call.at(each.value) for each in unnamed]
    shapes = [each.node for each in given if isinstance(each.node, cst.Tuple | cst.List)]
    if shapes:
        return len(shapes[0].elements)
    return len(given) if known.OF_SIZES[call.name] and len(given) > 1 else None


def _origins(site: Site) -> list[tuple[Site, int]]:
    """What the value is made from, each with the axes that it gains over that."""
    node = site.node
    if isinstance(node, cst.Subscript):
        picks = sum(isinstance(each.slice, cst.Index) for each in node.slice)
        return [(site.at(node.value), -picks)]
    if isinstance(node, cst.From):
        return [(site.at(node.item), -1)]
    if isinstance(node, cst.ListComp):
        return [(site.at(node.elt), 1)]
    if isinstance(node, cst.Call):
        if frames := entered_by(site):
            return [(each, 0) for frame in frames for each in frame.returned()]
        if site.name in known.CONVERSIONS | known.ELEMENTWISE | {"unsqueeze"}:
            owner = receiver(node)
            sources = may_view(site) or [site.at(each) for each in (owner,) if each]
            return [(each, site.name == "unsqueeze") for each in sources]
        return [(each, 0) for each in given_to(site)[:1] if site.name in known.SAME_ROWS]
    origins = []
    for found in stored_definitions(site) if isinstance(node, cst.Name | cst.Attribute) else ():
        path = found.binding.path
        if path == (EACH,) and found.value:
            origins.append((found.value, -1))
        elif EACH in path:
            return []
        elif found.binding.kind is not Kind.AUGMENTED:
            origins += ((each, 0) for each in assigned(found))
    return origins
