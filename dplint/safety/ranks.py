"""Whether a statement runs equally often on every rank."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.pipeline import hints
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.models import has_weights
from dplint.safety.accounting import refuse_any, require_none
from dplint.safety.effects import Does, effects_in
from dplint.safety.passes import body_of
from dplint.safety.sites import quoted
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import function_values
from dplint.semantics.defaults import declared_defaults
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of
from dplint.semantics.references import routes
from dplint.semantics.tree import walk
from dplint.semantics.values import Site

_ONE_RANK = re.compile(r"(?i)main(?!__)|master|primary|chief|leader|is_global_zero")
_RANK_TEST = re.compile(r"(?i)rank\S* [=!]= 0\b|is_(main|master|primary)")
_READS_SETTINGS = ("parse_args", "ArgumentParser", "is_available", "is_initialized", "len", "range")


def may_have_ranks(site: Site) -> bool:
    return program_of(site).mentions(known.STARTS_RANKS)


def known_routes(editor: Editor, site: Site) -> list[list[Site]]:
    found = routes(site)
    if found is None:
        editor.guess(f"{quoted(site)} runs only by way of the calls that dplint sees")
    return found or [site.stack()]


def require_every_rank(editor: Editor, site: Site) -> None:
    tests = (t for route in known_routes(editor, site) for each in route for t in tests_over(each))
    doubts = (each for each in tests if not is_setting(each))
    require_none(editor, doubts, "{} is the same on all ranks")


def require_same_steps(editor: Editor, steps: Iterable[Site]) -> None:
    """With other samples, a rank that skips or repeats an update would leave the rest waiting."""
    for step in steps:
        parts = map(step.at, walk(step.node))
        moves = (s for s in parts if isinstance(s.node, cst.Continue) or s.name == "backward")
        tests = (test for each in moves for test in tests_over(each) if test.is_inside(step))
        doubts = [each for each in tests if not is_setting(each)]
        require_none(editor, doubts, "all ranks still decide alike at {}")


def require_one_model(editor: Editor, steps: Iterable[Site]) -> None:
    """One that a rank has to itself, as in an ensemble, may be meant for that rank's samples."""
    calls = (each.site for each in effects_in(map(body_of, steps)) if each.does is Does.TRAIN)
    local = (c for c in calls if any(is_model(v) and has_weights(v) for v in function_values(c)))
    require_none(editor, local, "{} is kept alike on all ranks in some other way")


def refuse_one_rank(site: Site) -> None:
    tests = (test for route in routes(site) or () for each in route for test in tests_over(each))
    own = (each for each in tests if _RANK_TEST.search(each.code()))
    refuse_any(own, "one rank reads the loader by itself, under {}")


def tests_over(site: Site) -> Iterator[Site]:
    return (site.at(guard.test) for guard in site.scope.guards_of(site.node))


def is_setting(test: Site) -> bool:
    """Whether it is made of constants and options alone, none of which tells the ranks apart."""
    defaults = [each for part in sources([test]) for each in declared_defaults(part)]
    parts = sources([test, *defaults])
    for part in parts:
        if may_tell_ranks_apart(part) or _ONE_RANK.search(part.name):
            return False
        if isinstance(part.node, cst.Call) and part.name not in _READS_SETTINGS:
            return False
        if any(d.frame.scope.loops_around(d.binding.target) for d in definitions(part)):
            return False
    return parts.complete


def may_name_the_rank(read: Site) -> bool:
    return bool(hints.RANK.search(read.name)) or read.name in ("environ", "getenv")


def may_tell_ranks_apart(read: Site) -> bool:
    """The environment, or a parameter with no known caller, can hold the rank under any name."""
    if may_name_the_rank(read):
        return True
    is_owner = isinstance(read.scope.parent_of(read.node), cst.Attribute)
    parameters = (each for each in definitions(read) if each.binding.kind is Kind.PARAMETER)
    is_owner |= read.scope.is_self(read.node)
    return not is_owner and not all(map(assigned, parameters))
