"""Replace a dataset's uniform random pick by the index."""

from __future__ import annotations

import libcst as cst

from dplint.checks.samples.indexing import IgnoredIndex
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.names import fresh_name
from dplint.pipeline.data.datasets import Dataset, objects_of
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.randomness.draws import global_package
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.arguments import given_to
from dplint.semantics.tree import assigned_by, dotted
from dplint.semantics.values import Instance, Site
from dplint.source.edits import Fix, NoFixError


def pick_by_index(ignored: IgnoredIndex, dataset: Dataset) -> Fix:
    editor, draw, index = Editor(), ignored.cause or ignored.pick, ignored.parameter.name
    if draw.scope is not ignored.parameter.scope or not isinstance(draw.node, cst.Call):
        raise NoFixError("the sample is not drawn in the method that has the index")
    items, is_position = _drawn_from(draw)
    scope, statement = draw.scope, statement_of(draw)
    loops = scope.loops_around(draw.node)
    assigned = [
        each
        for each in scope.bindings[index][1:]
        if scope.step_of(each.target) is not statement.node
    ]
    if (
        assigned
        or index == "_"
        or len(loops) > 1
        or not all(isinstance(e, cst.While) for e in loops)
    ):
        raise NoFixError("the index is not at hand, once for each sample, where the draw is")
    _require_shuffling(editor, dataset)
    length = dataset.method("__len__")
    counted = [length.at(each).code() for each in length.scope.returned] if length else []
    position = index
    if counted != [f"len({text_of(items)})"]:
        editor.guess(
            f"the dataset is at least as long as `{text_of(items)}`, or some are never seen"
        )
        position = f"{index} % len({text_of(items)})"
    picked = position if is_position else f"{text_of(items)}[{position}]"
    editor.guess("sampling with replacement was not meant")
    if loops:
        _draw_only_on_retry(editor, draw, draw.at(loops[0]), picked)
    elif statement.code() == f"{index} = {draw.code()}" and picked == index:
        editor.remove_statement(statement)
    else:
        is_whole = getattr(statement.node, "value", None) is draw.node or picked == index
        editor.replace(draw, picked if is_whole or not is_position else f"({picked})")
    return editor.done(f"Look the sample up by `{index}`")


def _drawn_from(draw: Site) -> tuple[Site, bool]:
    """The items among which the draw chooses evenly, and whether it gives a position."""
    given, package = given_to(draw), global_package(draw)
    is_plain = not any(each.keyword for each in cst.ensure_type(draw.node, cst.Call).args)
    if is_plain and package and draw.name == "choice" and len(given) == 1:
        if measured := _measured(given[0]):
            return measured, True
        if given[0].is_own_attribute:
            return given[0], False
    if is_plain and package != "torch" and draw.name in ("randint", "randrange") and given:
        *first, last = given
        if package == "random" and draw.name == "randint":  # Its upper end is included.
            is_less_one = isinstance(last.node, cst.BinaryOperation) and last.code().replace(
                " ", ""
            ).endswith(")-1")
            last = last.at(getattr(last.node, "left", last.node)) if is_less_one else draw
        if (
            package
            and [each.code() for each in first] in ([], ["0"])
            and (items := _measured(last))
        ):
            return items, True
    raise NoFixError("the draw is no even choice among the stored samples")


def _measured(site: Site) -> Site | None:
    given = given_to(site) if site.name == "len" else []
    return given[0] if given and dotted(given[0].node) else None


def _require_shuffling(editor: Editor, dataset: Dataset) -> None:
    assert isinstance(dataset.made, Instance)
    loaders = [each for d in objects_of(dataset.made.cls) for each in readers_of(d).loaders]
    training = [each for each in loaders if usage_of(each).role is not Role.EVALUATION]
    if any(orders_of(each) == {Order.SEQUENTIAL} for each in training):
        raise NoFixError("its loader does not shuffle, and so relies on the draw for its order")
    if not training:
        editor.guess("the training loader shuffles")


def _draw_only_on_retry(editor: Editor, draw: Site, loop: Site, picked: str) -> None:
    statement = statement_of(draw)
    is_each_round = draw.scope.guards_of(draw.node) == draw.scope.guards_of(loop.node)
    variable = dotted(assigned_by(statement.node) or draw.node)
    if statement.code() != f"{variable} = {draw.code()}" or not is_each_round:
        raise NoFixError("the draw is not simply assigned in each try")
    flag = fresh_name("is_retry", loop)
    first = [f"{variable} = {picked}"] * (variable != picked)
    editor.insert_before(loop, [*first, f"{flag} = False"])
    editor.put_under(statement, f"if {flag}:")
    editor.insert_after(statement, [f"{flag} = True"])
