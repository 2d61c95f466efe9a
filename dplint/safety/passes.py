"""The passes over a loader: who makes them, and whether they rely on a batch's position."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.safety.accounting import Judge, Verdict, account, inert, is_call_of, measured, members
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Holder
from dplint.semantics.references import routes
from dplint.semantics.tree import walk
from dplint.semantics.uses import How, Use, returned
from dplint.semantics.values import Site, origin


def passing(use: Use) -> Verdict:
    """A pass over the loader, or something that hands its batches on."""
    site, holder = use.site, use.holder
    if use.how is How.ITERATED:
        node = site.node
        owner = site.scope.parent_of(node)
        if isinstance(node, cst.From | cst.For) and _yields(node):
            return list(returned(holder._replace(site=site, started=True)))
        if isinstance(owner, cst.GeneratorExp):
            return [] if _is_drained(site.at(owner)) else [_started(holder, site.at(owner))]
        return ()
    if use.how is How.CALLED and not holder.path:
        is_bar = any(is_progress_bar(origin(v) or holder.site) for v in holder.site.values())
        if site.name == "__iter__":
            return [_started(holder, site)]
        is_shown = is_bar and known.PROGRESS_METHODS.fullmatch(site.name)
        return () if is_shown or site.name in ("next", "__next__") else None
    if use.how is not How.PASSED:
        return None
    names = called_names(site)
    if is_progress_bar(site):
        return [holder.moved(site)]
    if (libraries.ITERATORS | libraries.ENDLESS_ITERATORS).has_any(names):
        return [_started(holder, site)]
    return () if is_call_of(use, "next") or known.DRAINS.has_any(names) else None


def _started(holder: Holder, site: Site) -> Holder:
    return Holder(site, holder.path, True)


def _yields(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.From) or any(isinstance(each, cst.Yield) for each in walk(node))


def _is_drained(generator: Site) -> bool:
    argument = generator.scope.parent_of(generator.node)
    call = generator.scope.parent_of(argument) if isinstance(argument, cst.Arg) else None
    return call is not None and known.DRAINS.has_any(called_names(generator.at(call)))


def sized(use: Use) -> Verdict:
    """Only the loader is asked for its length. What wraps it may give an iterator with none."""
    return None if use.holder.started else measured(use)


def loader_uses(editor: Editor, built: Site, assumption: str, *more: Judge) -> list[Use]:
    judges = [*more, inert, sized, members(*known.LOADER_SETTINGS), passing]
    return account(editor, [built], judges, assumption)


def starts_among(uses: Sequence[Use]) -> list[Site]:
    """Where a pass begins."""
    found = (
        use.site
        for use in uses
        if not use.holder.started and passing(use) is not None and not _only_wraps(use)
    )
    return list({each.node: each for each in found}.values())


def _only_wraps(use: Use) -> bool:
    return (use.how is How.CALLED and use.site.name != "__iter__") or is_progress_bar(use.site)


def steps_among(uses: Sequence[Use]) -> list[Site]:
    """The loops that take one batch in each round, and the other takers of batches."""
    found = []
    for use in (each for each in uses if passing(each) is not None):
        if use.how is How.ITERATED:
            found.append(use.site)
        elif use.site.name in ("next", "__next__"):
            around = (s.at(n) for s in _callers_too(use.site) for n in s.scope.loops_around(s.node))
            found.append(next(around, use.site))
        elif known.DRAINS.has_any(called_names(use.site)):
            found.append(use.site)
    return list({each.node: each for each in found}.values())


def body_of(step: Site) -> Site:
    return step.at(getattr(step.node, "body", step.node))


def _callers_too(site: Site) -> list[Site]:
    return next(iter(routes(site) or []), [site])
