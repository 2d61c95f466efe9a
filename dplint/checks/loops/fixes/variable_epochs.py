"""Put the runtime's engine in the place of Ignite's."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.checks.loops.engine_runs import DataChange
from dplint.editing.editor import Editor, statement_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.libraries import effects as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import loader_of
from dplint.safety.accounting import Verdict, account, inert, members, require_none
from dplint.safety.batches import require_rows_alike_in, require_rows_alike_through
from dplint.safety.budgets import require_no_budget
from dplint.safety.data import (
    is_table,
    require_fixed_inputs,
    require_no_epoch_of_its_own,
    require_readable_again,
    require_real_length,
    require_stateless,
    require_stock_order,
    require_tables,
)
from dplint.safety.effects import Does, effects_in, whole, written_reads
from dplint.safety.neighbours import require_any_size_of_batch
from dplint.safety.ranks import may_have_ranks
from dplint.safety.results import combined_with, logging_branch, reported
from dplint.safety.shapes import require_even_samples
from dplint.safety.short_batches import require_short_batches_will_do
from dplint.safety.sites import is_report, possible_values, quoted
from dplint.safety.training import require_an_update_in_each_step, schedules
from dplint.semantics.arguments import argument_sites, given_to, parameter_positions
from dplint.semantics.calls import invoke
from dplint.semantics.flow import Holder
from dplint.semantics.holders import variable_reads
from dplint.semantics.references import references
from dplint.semantics.tree import code
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Frame, Function, Opaque, Site
from dplint.source.edits import Fix, NoFixError

_ASSUMPTION = "{} does not rely on epochs of one length"
_REPLACEMENTS = {
    "Engine()": "VariableEpochEngine",
    "create_supervised_trainer()": "create_supervised_trainer",
}


def use_variable_epoch_engine(found: DataChange) -> Fix:
    editor = Editor()
    if not found.engines:
        raise NoFixError("the place where the engine is made is not in sight")
    for engine in found.engines:
        kind = engine.name.rpartition(".")[2] if isinstance(engine, Opaque) else ""
        made = engine.site
        if made is None or kind not in _REPLACEMENTS or not isinstance(made.node, cst.Call):
            raise NoFixError(
                "the engine is not seen to be made by `Engine` or `create_supervised_trainer`"
            )
        _require_whole_epochs(editor, made, found)
        editor.replace(
            made.at(made.node.func), import_name(editor, made, RUNTIME, _REPLACEMENTS[kind])
        )
    for statement in dict.fromkeys(map(statement_of, found.set_by_hand)):
        node = statement.node
        if (
            not isinstance(node, cst.Assign)
            or len(node.targets) > 1
            or isinstance(node.targets[0].target, cst.Tuple)
        ):
            raise NoFixError("`epoch_length` is set by a statement that does more")
        swaps = (each for each in statement.frame.calls() if each.name == "set_data")
        lengths = {f"len({data.code()})" for each in swaps for data in given_to(each)}
        if lengths != {code(node.value)}:
            editor.guess("the length that is set by hand is that of the data")
        editor.remove_statement(statement)
    return editor.done("Use the runtime's engine, whose epochs are as long as their data")


def _require_whole_epochs(editor: Editor, made: Site, found: DataChange) -> None:
    """The engine only runs sized data, changes it between epochs, and nobody counts its steps."""
    if may_have_ranks(made):
        editor.guess("all ranks get data of one length, or some would wait for the others")
    by_hand = {each.node for each in found.set_by_hand}

    def given_to_engine(use: Use) -> Verdict:
        step = use.site.scope.step_of(use.site.node)
        is_by_hand = any(statement_of(each).node is step for each in found.set_by_hand)
        return (
            ()
            if is_by_hand or (use.how is How.PASSED and use.site.name in ("run", "set_data"))
            else None
        )

    def run(use: Use) -> Verdict:
        call = use.site
        if use.how is not How.CALLED or use.holder.path or call.name not in ("run", "set_data"):
            return None
        if call.name == "set_data" and not _is_between_epochs(call):
            _refuse_iteration_handler(call)
            editor.guess(f"{quoted(call)} is called only between epochs")
        for given in argument_sites(call, "data", 0):
            for value in possible_values(given):
                if loader := loader_of(value):
                    require_tables(editor, loader, "{} comes to an end")
                    require_real_length(editor, loader)
                    require_readable_again(editor, loader)
                    require_stock_order(editor, loader)
                    require_even_samples(editor, loader)
                    require_stateless(editor, datasets_of(loader))
                    require_fixed_inputs(editor, loader)
                    require_no_epoch_of_its_own(editor, loader)
                    require_any_size_of_batch(editor, loader)
                    for frame in frames:
                        require_rows_alike_in(editor, frame, loader)
                    require_short_batches_will_do(editor, loader, map(whole, frames))
                    require_no_budget(editor, loader, list(map(whole, frames)))
                    account(editor, [loader.site], [inert, given_to_engine], _ASSUMPTION)
                else:
                    require_none(editor, [given] * (not is_table(value)), "{} comes to an end")
                    is_read = made.name != "Engine" or any(map(_reads_its_batch, frames))
                    require_none(editor, [given] * is_read, "the step can take every item of {}")
        limits = [s for name in ("epoch_length", "max_iters") for s in argument_sites(call, name)]
        return None if limits or given_to(call)[2:] else [_state(call)] * (call.name == "run")

    def handled(use: Use) -> Verdict:
        is_attached = use.how is How.CALLED and use.site.name in ("on", "add_event_handler")
        frames = _handlers(use.site) if is_attached else []
        return list(_first_parameters(frames)) if frames else None

    def state(use: Use) -> Verdict:
        site = use.site
        if use.how is How.READ and not use.holder.path:
            return [_state(site)] if site.name == "state" else None
        is_plain = use.how is How.READ and site.name in known.ENGINE_STATE
        return () if use.holder.path and (is_plain or site.node in by_hand) else None

    judges = [inert, members("terminate"), run, handled, state]
    step = (value for given in given_to(made)[:1] for value in given.values())
    frames = [f for each in step if isinstance(each, Function) for f in invoke(each, None)]
    uses = account(editor, [made, *_first_parameters(frames)], judges, _ASSUMPTION)
    if made.name != "Engine":
        for given in (*argument_sites(made, "model", 0), *argument_sites(made, "loss_fn", 2)):
            require_rows_alike_through(editor, given)
    require_an_update_in_each_step(editor, effects_in(map(whole, frames)), made, "more or fewer")
    attached = [each.site for each in uses if each.site.name in ("on", "add_event_handler")]
    by_step = (call for call in attached if re.search(r"ITERATION\w*\(", call.code()))
    require_none(
        editor, (c for c in by_step if not all(map(_only_logs, _handlers(c)))), _ASSUMPTION
    )
    frames += (frame for call in attached for frame in _handlers(call))
    effects = effects_in(map(whole, frames))
    require_none(editor, schedules(effects), _ASSUMPTION)
    counted = written_reads([each for each in effects if each.does is Does.WRITE])
    kept = [reported, logging_branch, combined_with(lambda _: False)]
    account(editor, map(Holder, counted), kept, _ASSUMPTION)
    callables = (value for given in given_to(made)[:1] for value in possible_values(given))
    if made.name == "Engine" and not all(isinstance(each, Function) for each in callables):
        editor.guess("the step function does not rely on epochs of one length")
    steps = [Holder(e.site) for e in uses if e.how is How.READ and e.site.name == "iteration"]
    judges = [reported, logging_branch, combined_with(lambda _: False)]
    account(editor, steps, judges, _ASSUMPTION)


def _reads_its_batch(step: Frame) -> bool:
    return any(step.scope.reads.get(each.name.value) for each in parameter_positions(step)[1:2])


def _state(site: Site) -> Holder:
    """The key stands for the engine, which its state tells of."""
    return Holder(site, (".engine",))


def _handlers(call: Site) -> list[Frame]:
    """Empty unless all are the project's functions."""
    if call.name == "on":
        decorated = isinstance(call.scope.parent_of(call.node), cst.Decorator)
        frames = [call.frame] if decorated else []
    else:
        handlers = [v for given in given_to(call)[1:2] for v in given.values()]
        frames = [f for each in handlers if isinstance(each, Function) for f in invoke(each, None)]
        frames *= len(frames) == len(handlers)
    return frames


def _only_logs(handler: Frame) -> bool:
    calls = (
        each for each in handler.calls() if isinstance(handler.scope.parent_of(each.node), cst.Expr)
    )
    return all(map(is_report, calls)) and not effects_in([whole(handler)])


def _first_parameters(frames: list[Frame]) -> Iterator[Holder]:
    """A handler gets the engine as its first argument."""
    for frame in frames:
        for parameter in parameter_positions(frame)[:1]:
            binding = next(b for b in frame.scope.all_bindings if b.target is parameter)
            yield from map(
                Holder, variable_reads(parameter.name.value, binding, frame.at(parameter))
            )


def _refuse_iteration_handler(call: Site) -> None:
    """Each switch begins a new pass, so an epoch that is as long as its data would never end."""
    events = (code(each.decorator) for each in getattr(call.scope.node, "decorators", ()))
    if any("ITERATION" in each and "once=" not in each for each in events):
        raise NoFixError(f"{quoted(call)} switches the data in the middle of an epoch")


def _is_between_epochs(call: Site) -> bool:
    """In a handler of an epoch's event, or in the function that also runs the engine."""
    scope = call.scope
    events = [call.at(each.decorator) for each in getattr(scope.node, "decorators", ())]
    for read in references(call.frame).others if scope.is_function else ():
        argument = read.scope.parent_of(read.node)
        events.append(read.at(read.scope.parent_of(argument or read.node) or read.node))
    is_called = scope.is_function and bool(references(call.frame).calls)
    named = (next(iter(given_to(each)), each) for each in events)
    return not is_called and all(
        each.name in known.EPOCH_EVENTS and not isinstance(each.node, cst.BinaryOperation)
        for each in named
    )
