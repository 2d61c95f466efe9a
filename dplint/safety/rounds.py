"""Whether the loops of a step only count its rounds, so that all rounds are of one run.

The rounds of a loop over models, settings or tasks may be meant to get the same batches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.models import has_weights
from dplint.pipeline.loops.batch_sources import source_at
from dplint.safety.accounting import all_sources, require_none
from dplint.safety.counters import counter_reads, is_counting
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import body_of
from dplint.safety.ranks import known_routes
from dplint.safety.results import only_reports
from dplint.semantics.dependence import varies_with
from dplint.semantics.tree import walk
from dplint.semantics.values import Site

_RUNS = "the runs that {} makes need not get the same batches"


def require_one_run(editor: Editor, step: Site, takes: Sequence[Site]) -> None:
    """`takes` are the calls of `next` that give the step its batches."""
    routes = known_routes(editor, step)
    loops = [each.at(loop) for each in routes[0] for loop in each.scope.loops_around(each.node)]
    require_none(editor, [*(route[-1] for route in routes[1:]), *loops[1:]], _RUNS)
    counted = [*loops, step] if takes else loops
    require_none(editor, (each for each in counted if not _only_counts(each, step)), _RUNS)
    for loop in (*loops, step):
        require_none(editor, [loop] * any(_new_starts(loop)), _RUNS)
    for loop in loops[:1]:
        require_none(editor, _chosen_by(loop, step), _RUNS)
        require_none(editor, _branches_by(editor, loop, step), "{} does not compare two passes")


def _only_counts(loop: Site, step: Site) -> bool:
    """Or, for the step itself, it takes the batches of another loader."""
    if not isinstance(loop.node, cst.For | cst.CompFor):
        return True
    iterated = loop.at(loop.node.iter)
    return is_counting(iterated) or (loop == step and source_at(iterated) is not None)


def _new_starts(loop: Site) -> Iterator[Site]:
    """The calls that make a model, or an optimizer for one."""
    for call in sites_of(effects_in([body_of(loop)]), Does.TRAIN, Does.DRAW):
        is_built = call.name[:1].isupper() and any(
            is_model(each) and has_weights(each) for each in call.values()
        )
        yield from [call] * (is_built or call.name == "parameters")


def _chosen_by(epochs: Site, step: Site) -> Iterator[Site]:
    """The models and optimizers of the step that are others from pass to pass."""
    runs = sites_of(effects_in([body_of(step)]), Does.TRAIN)
    calls = (call for each in runs if each.name != "backward" for call in each.stack())
    for call in dict.fromkeys(calls):
        callee = call.at(getattr(call.node, "func", call.node))
        yield from [epochs] * varies_with([callee], epochs)


def _branches_by(editor: Editor, epochs: Site, step: Site) -> Iterator[Site]:
    """Those by which one pass steps or updates in another way than the next."""
    counters = {each.node for each in counter_reads(epochs)} - {e.node for e in counter_reads(step)}
    parts = (each.at(node) for each in (step, epochs) for node in walk(each.node) if counters)
    for branch in parts:
        if not isinstance(branch.node, cst.If | cst.IfExp) or only_reports(branch):
            continue
        if branch.is_inside(step) or any(e.site.name == "step" for e in effects_in([branch])):
            tested = all_sources(editor, [branch.at(branch.node.test)])
            yield from [branch] * any(each.node in counters for each in tested)
