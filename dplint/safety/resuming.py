"""Whether a run can go on from the middle, where a fix keeps a count or a place from the start."""

from __future__ import annotations

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.safety.accounting import require_none
from dplint.safety.counters import COUNTING
from dplint.safety.ranks import known_routes
from dplint.semantics.arguments import given_to
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.tree import dotted, last_name, walk
from dplint.semantics.values import Site, is_always, names_a_class


def loops_over(editor: Editor, site: Site) -> list[Site]:
    """Those around the site, in its own function and in all that lead to it."""
    sites = (each for route in known_routes(editor, site) for each in route)
    return [each.at(loop) for each in sites for loop in each.scope.loops_around(each.node)]


def require_no_resuming(editor: Editor, site: Site) -> None:
    """Every loop around the site counts from the start, and the program restores no state."""
    resumed = (each for each in loops_over(editor, site) if not _counts_from_the_start(each))
    require_none(editor, resumed, "{} never goes on from a later epoch")
    modules = program_of(site).modules
    restores = (read for name in known.RESTORES for read in reads_named(name, site, modules))
    require_none(editor, restores, "a run that {} resumes need not get the same batches")


def _counts_from_the_start(loop: Site) -> bool:
    node, scope = loop.node, loop.scope
    if isinstance(node, cst.While):
        bindings = (b for n in walk(node.test) for b in scope.bindings.get(dotted(n), ()))
        counters = {dotted(b.target) for b in bindings if scope.is_inside(b.target, node)}
        outer = (
            b for n in counters for b in scope.bindings[n] if not scope.is_inside(b.target, node)
        )
        firsts = [loop.at(each.value or each.target) for each in outer]
        return all(map(_is_first, firsts)) and (bool(firsts) or is_endless(node))
    counted = loop.at(getattr(getattr(node, "for_in", node), "iter", node))
    parts = sources([counted], into_calls=False, skip=_builds_an_object)
    for part in parts:
        given = given_to(part)
        has_start = len(given) > (part.name != "count") and part.name in COUNTING
        if (
            isinstance(part.node, cst.Slice)
            or part.name == "islice"
            or (has_start and not _is_first(given[0]))
        ):
            return False
    return parts.complete


def _builds_an_object(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and names_a_class(last_name(node))


def _is_first(site: Site) -> bool:
    return is_always(site.values(), 0) or is_always(site.values(), 1)
