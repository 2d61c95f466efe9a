"""Give a loop the iterator that it needs: one that goes on, or one that begins anew."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import libcst as cst

from dplint import libraries
from dplint.checks.loops.cycles import CycledLoader
from dplint.checks.loops.exhaustion import SpentIterator
from dplint.checks.loops.fixes.endless import endless_generator
from dplint.checks.loops.fixes.restart_safety import require_fresh_passes
from dplint.checks.loops.peeks import peeks, taken_from
from dplint.checks.loops.restarts import Restart
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.editing.names import fresh_name
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.batch_sources import Source, source_at
from dplint.pipeline.loops.roles import evaluates
from dplint.pipeline.loops.rounds import is_named_for_epochs, lies_in
from dplint.pipeline.randomness.draws import runs_before
from dplint.safety.accounting import account, inert, require_none
from dplint.safety.counters import counter_reads
from dplint.safety.data import is_table
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import body_of, passing, steps_among
from dplint.safety.ranks import is_setting, may_have_ranks
from dplint.safety.results import EMPTY
from dplint.safety.resuming import require_no_resuming
from dplint.safety.shares import require_shares_may_change
from dplint.safety.sites import possible_values
from dplint.safety.steps import require_any_order_will_do, require_plain_step
from dplint.safety.training import (
    require_an_update_in_each_step,
    require_more_passes_will_do,
    schedules,
    updates_weights,
)
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.conditions import truth_of
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions, free_reads
from dplint.semantics.references import anywhere
from dplint.semantics.tree import code, dotted, receiver, walk
from dplint.semantics.uses import How
from dplint.semantics.values import Site, library_name, origin
from dplint.source.edits import Fix, NoFixError

_REPLAYED = "{} does not need the same batches in every pass"


def repeat_instead_of_cycle(found: CycledLoader) -> Fix:
    proof, cycled, inner = Editor(), found.cycled, None
    if cycled and not source_at(cycled):
        inner = _argument_of_iter(cycled)
        if inner is None or not source_at(inner):
            raise NoFixError("`cycle` is given an iterator, which cannot be begun again")
    require_fresh_passes(proof, inner or cycled or given_to(found.call)[1], found.source)
    if cycled:
        uses = account(proof, [Holder(anywhere(found.call), (), True)], [inert, passing], _REPLAYED)
        require_any_order_will_do(proof, found.source.loaders, uses, is_endless=True)
        is_looped_over = any(each.how is How.ITERATED for each in uses)
        if is_looped_over and _may_be_empty(found.source):
            proof.guess("the loader gives a batch, since `repeat` raises where `cycle` ends")
        for step in steps_among(uses):
            require_no_resuming(proof, body_of(step))
        _require_new_shares_will_do(proof, found.source, steps_among(uses))
        evaluations = (each for each in steps_among(uses) if evaluates(each))
        require_none(proof, evaluations, _REPLAYED)

    def rewritten(name_in: Callable[[Editor], str], message: str) -> Fix:
        editor = Editor(proof)
        if cycled and inner:
            editor.replace(cycled, text_of(inner))
        editor.replace(found.function, name_in(editor))
        return editor.done(message)

    fix = rewritten(
        lambda editor: import_name(editor, found.call, RUNTIME, "repeat"),
        "Use `repeat`, which begins a new pass each time",
    )
    generator = partial(endless_generator, use=found.call, source=found.source)
    return fix.or_else(partial(rewritten, generator, "Begin a new pass each time"))


def _may_be_empty(source: Source) -> bool:
    """Torch refuses to shuffle an empty dataset."""
    return any(e.switches("drop_last") or not e.always_shuffles for e in source.loaders)


def _require_new_shares_will_do(editor: Editor, source: Source, steps: list[Site]) -> None:
    """The new iterator moves a sampler's epoch on, and so deals the samples out anew."""
    for sampler in (value for each in source.loaders for value in each.values("sampler")):
        made = origin(sampler)
        if made and libraries.DISTRIBUTED_SAMPLERS.made(library_name(sampler)):
            require_shares_may_change(editor, made, steps)


def keep_one_iterator(found: Restart) -> Fix:
    editor, (take, start, subject), loop = Editor(), found.peek, found.loop
    scope = take.scope
    if loop is None or not lies_in(take, loop) or not isinstance(loop.node, cst.For | cst.While):
        raise NoFixError("the loop over the steps is not a statement of the same function")
    if taken_from(take.node) is not start.node or _argument_of_iter(start) != subject:
        raise NoFixError("the batch is not taken by a plain `next(iter(loader))`")
    if scope.is_in_handler(take.node):
        raise NoFixError("another iterator has to be renewed")
    if not dotted(subject.node) or _is_assigned_in(subject, loop):
        raise NoFixError("the loader has no name before the loop")
    if not _full_batches(found.source):
        editor.guess("the loop can take the short batch at the end of a pass, which it never met")
    loaders = found.source.loaders
    # The new line reads it even if the loop makes no round.
    needed = _tests_on_the_way([take, *(each.site for each in loaders)])
    if not needed <= _tests_on_the_way([loop]):
        editor.guess("the loader exists whenever the loop is reached")
    if any(each.switches("persistent_workers") for each in loaders):
        editor.guess("nothing else passes over the loader during the loop")
    ahead_of = _loop_that_keeps(editor, found, loop)
    require_fresh_passes(editor, subject, found.source, during=loop)
    _require_one_pass_will_do(editor, found, loop)
    # Of the loader's whole name, since fixes for two loaders do not see each other.
    name = fresh_name(dotted(subject.node).replace(".", "_").removeprefix("self_") + "_iter", loop)

    def rewritten(name_in: Callable[[Editor], str]) -> Fix:
        own = Editor(editor)
        own.insert_before(ahead_of, [f"{name} = {name_in(own)}({text_of(subject)})"])
        if receiver(take.node):
            own.replace(take, f"next({name})")
        else:
            own.replace(start, name)
        return own.done("Make one iterator before the loop")

    fix = rewritten(lambda own: import_name(own, ahead_of, RUNTIME, "repeat"))
    return fix.or_else(
        partial(rewritten, partial(endless_generator, use=ahead_of, source=found.source))
    )


def _tests_on_the_way(sites: list[Site]) -> set[tuple[cst.CSTNode, bool]]:
    calls = (each for site in sites for each in site.stack())
    guards = (guard for each in calls for guard in each.scope.guards_of(each.node))
    return {(test, outcome) for test, outcome in guards if "__main__" not in code(test)}


def _loop_that_keeps(editor: Editor, found: Restart, loop: Site) -> Site:
    """Without shuffling, an iterator for each epoch would give the same first batches."""
    scope = loop.scope
    outer = [loop.at(each) for each in scope.loops_around(loop.node)]
    if not outer or not found.repeats_one_batch:
        return loop
    subjects = [each.subject for each in peeks(loop.analysis) if lies_in(each.take, loop)]
    is_steady = not any(_is_assigned_in(each, outer[0]) for each in subjects)
    changed = {each.changed.name for each in effects_in([body_of(outer[0])]) if each.changed}
    is_steady &= changed.isdisjoint(n for each in subjects for n in dotted(each.node).split("."))
    is_steady &= scope.guards_of(loop.node) == scope.guards_of(outer[0].node)
    if (
        is_steady
        and is_named_for_epochs(outer[0])
        and isinstance(outer[0].node, cst.For | cst.While)
    ):
        return outer[0]
    editor.guess("each round of the outer loop may begin at the first batch")
    return loop


def _full_batches(source: Source) -> bool:
    drops = [set(map(truth_of, each.values("drop_last"))) for each in source.loaders]
    return bool(drops) and all(each == {True} for each in drops)


def _require_one_pass_will_do(editor: Editor, found: Restart, loop: Site) -> None:
    """Each step had a pass of its own, which saw all that the loop had done by then."""
    take = found.peek.take
    if any(each.switches("num_workers") for each in found.source.loaders):
        editor.guess("nothing that the workers read changes during the loop")
    if not found.trains_on_it:
        editor.guess("the loop is not meant to look at the same batch each time")
    if found.repeats_one_batch and updates_weights(loop):
        editor.guess("the loop is not meant to overfit its first batch")
    require_no_resuming(editor, take)
    _require_new_shares_will_do(editor, found.source, [loop])
    others = [
        peek
        for peek in peeks(take.analysis)
        if peek.take.node is not take.node and lies_in(peek.take, loop)
    ]
    takes = [take, *(each.take for each in others)]
    require_plain_step(editor, found.source.loaders, loop, takes, is_endless=True)
    for other in others:
        # Batches that are taken side by side may be pairs, so both must move on or neither.
        source = source_at(other.subject)
        name, guards = dotted(other.subject.node), loop.scope.guards_of(other.take.node)
        is_plain = other.take.code() == f"next(iter({name}))" and name != dotted(
            found.peek.subject.node
        )
        is_alike = (
            is_plain
            and source
            and _full_batches(source)
            and guards == loop.scope.guards_of(take.node)
            and loop.scope.loops_around(other.take.node) == loop.scope.loops_around(take.node)
        )
        require_none(editor, [other.take] * (not is_alike), "{} need not line up with this batch")
        if source:
            require_fresh_passes(editor, other.subject, source)
            if any(each.switches("num_workers") for each in source.loaders):
                editor.guess("nothing that the workers read changes during the loop")


def build_in_the_loop(found: SpentIterator) -> Fix:
    editor, made, loop = Editor(), found.made, found.loop
    scope, statement = made.scope, statement_of(made)
    node = statement.node
    if not isinstance(found.consumer.node, cst.For):
        raise NoFixError("the pass is not made by a `for` loop")
    if scope is not loop.scope or not isinstance(node, cst.Assign) or node.value is not made.node:
        raise NoFixError("the iterator is not assigned in the function that holds the loop")
    variable = dotted(node.targets[0].target)
    if len(node.targets) > 1 or not variable.isidentifier() or len(scope.bindings[variable]) > 1:
        raise NoFixError("the iterator's variable is assigned elsewhere too")
    reads = [made.at(each) for each in scope.reads.get(variable, ())]
    reads = [each for each in reads if not _shows_progress(each, found.consumer)]
    is_shared = any(free_reads(variable, made.frame))
    if len(reads) != 1 or not lies_in(reads[0], loop) or is_shared:
        raise NoFixError("the iterator is used in more than one place")
    parts = [made.at(each) for each in walk(made.node) if dotted(each)]
    if any(_is_assigned_in(each, loop) or _is_replaced(each, loop) for each in parts):
        raise NoFixError("what the iterator is made from changes before the pass")
    if "\n" in text_of(statement) or "#" in _line_of(statement):
        raise NoFixError("the statement spans lines or has a comment")
    if scope.guards_of(node) != scope.guards_of(loop.node):
        raise NoFixError("the iterator is made in another branch than the loop")
    calls = [made.at(each) for each in walk(made.node) if isinstance(each, cst.Call)]
    if not all(map(_only_wraps, calls)):
        editor.guess("the calls that make the iterator can run once for each epoch")
    if statement_of(reads[0]).node is not found.consumer.node and found.consumer.scope is scope:
        raise NoFixError("the iterator reaches the pass through another variable")
    loaders = _require_whole_new_passes(editor, found)
    step, sums_passes = found.consumer, _adds_up_all_epochs(found)
    require_plain_step(editor, loaders, step, [], is_endless=False, sums_passes=sums_passes)
    effects = effects_in([body_of(found.consumer)])
    require_none(editor, schedules(effects), "{} does not count on the present number of steps")
    require_an_update_in_each_step(editor, effects, loop, "more")
    require_more_passes_will_do(editor, loop)
    require_none(editor, _left_in_eval_mode(found), "{} is undone before the next pass")
    trained = sites_of(effects_in([body_of(loop)]), Does.TRAIN)
    in_pass = {each.node for each in sites_of(effects, Does.TRAIN)}
    between = (each for each in trained if each.name == "backward" and each.node not in in_pass)
    require_none(editor, between, "{} leaves no gradients for the next pass")
    require_none(editor, _rebound_after_pass(found), "{} leaves a value that the next pass can use")
    require_none(editor, _lone_numbers(found), "{} may start again in each epoch")
    if may_have_ranks(loop):
        counted = loop.at(getattr(loop.node, "iter", None) or getattr(loop.node, "test", loop.node))
        require_none(editor, [counted] * (not is_setting(counted)), "{} is the same on all ranks")
    if not found.certain:
        editor.guess("each epoch is meant to be a whole pass")
    editor.remove_statement(statement)
    editor.insert_before(statement_of(reads[0]), [text_of(statement)])
    return editor.done("Make the iterator inside the loop")


def _adds_up_all_epochs(found: SpentIterator) -> bool:
    """A total that no epoch sets back was that of one pass, and will be that of many."""
    step, loop = found.consumer, found.loop
    groups = step.scope.bindings.values() if step.scope is loop.scope else ()
    inside = ([each for each in group if step.at(each.target).is_inside(loop)] for group in groups)
    return any(each and all(e.kind is Kind.AUGMENTED for e in each) for each in inside)


def _rebound_after_pass(found: SpentIterator) -> Iterator[Site]:
    """What gives the passes that never ran another value than the first one began with."""
    loop = found.loop
    scope = loop.scope
    step = next((each for each in found.consumer.stack() if each.scope is scope), loop)
    for name, group in scope.bindings.items():
        firsts = [each for each in group if scope.order[each.target] < scope.order[step.node]]
        for binding in scope.reaching(name, step.node)[0] if firsts else ():
            is_reset = binding.value is not None and code(binding.value) in EMPTY
            is_known = is_reset or binding in firsts or binding.kind is Kind.AUGMENTED
            target = loop.at(binding.target)
            yield from [statement_of(target)] * (not is_known and not target.is_inside(step))


def _left_in_eval_mode(found: SpentIterator) -> list[Site]:
    """The switch of a model's mode that the passes which never ran would start with."""
    calls = sites_of(effects_in([body_of(found.loop)]), Does.TRAIN)
    switches = [each for each in calls if each.name in ("train", "eval")]
    offs = [each for each in switches if each.name == "eval" or given_to(each)]
    ons = [each for each in switches if each not in offs and _always_runs(each, found.loop)]

    def is_undone(off: Site) -> bool:
        model = {*off.at(receiver(off.node) or off.node).values()}
        own = (
            each for each in ons if model == {*each.at(receiver(each.node) or each.node).values()}
        )
        return any(runs_before(e, found.consumer) or runs_before(off, e) for e in own)

    return [each for each in offs if not is_undone(each)]


def _always_runs(call: Site, loop: Site) -> bool:
    return _tests_on_the_way([call]) <= _tests_on_the_way([loop])


def _lone_numbers(found: SpentIterator) -> Iterator[Site]:
    """The iterator's numbers, where no epoch beside them shows that they count within one."""
    epochs, step = list(counter_reads(found.loop)), found.consumer
    for read in counter_reads(step):
        is_handed_out = all(each.binding.path for each in definitions(read))
        own = statement_of(read)
        yield from [read] * (is_handed_out and not any(each.is_inside(own) for each in epochs))


def _require_whole_new_passes(editor: Editor, found: SpentIterator) -> list[Loader]:
    """All that the iterator is made from can be passed over again. Returns its loaders."""
    loaders: list[Loader] = []
    made, consumer = found.made, found.consumer
    inputs = [made]
    for site in inputs:
        if isinstance(site.node, cst.Call) and _only_wraps(site):
            given = [site.at(each.value) for each in site.node.args if not each.keyword]
            applied = given[: site.name in ("map", "filter")]
            require_none(editor, applied, "{} can be applied to the same data again")
            inputs += given[
                site.name in ("map", "filter") : 1 if site.name == "enumerate" else None
            ]
        elif source := source_at(site):
            require_fresh_passes(editor, site, source)
            loaders += source.loaders
        else:
            is_known = all(map(is_table, possible_values(site))) and dotted(site.node)
            require_none(editor, [site] * (not is_known), "{} can be passed over again")
    require_none(editor, [made] * (not loaders), "the step leaves the items of {} as they are")
    around = (each for each, _ in consumer.scope.ancestors(consumer.node))
    retries = (e for e in around if isinstance(e, cst.Try) and consumer.at(e).is_inside(found.loop))
    leaves = (each for each in walk(consumer.node) if isinstance(each, cst.Break))
    if any(retries) or any(leaves):
        editor.guess("no round of the loop is meant to go on where the last one stopped")
    return loaders


def _shows_progress(read: Site, consumer: Site) -> bool:
    """`bar.set_description(...)`, during the pass."""
    member = read.at(read.scope.parent_of(read.node) or read.node)
    return read.is_inside(consumer) and member.is_called and member.name.startswith("set_")


def _argument_of_iter(site: Site) -> Site | None:
    node = site.node
    is_iter = isinstance(node, cst.Call) and dotted(node.func) == "iter" and len(node.args) == 1
    return site.at(cst.ensure_type(node, cst.Call).args[0].value) if is_iter else None


def _is_assigned_in(variable: Site, loop: Site) -> bool:
    names = (dotted(each) for each in walk(variable.node))
    bound = (each for name in names for each in loop.scope.bindings.get(name, ()))
    return any(loop.scope.is_inside(each.target, loop.node) for each in bound)


def _is_replaced(variable: Site, loop: Site) -> bool:
    """Whether the name means something else by the time of the loop."""
    deleted = (dotted(n) for each in loop.scope.all(cst.Del) for n in walk(each.target))
    if dotted(variable.node) in deleted:
        return True
    before = {each.binding for each in definitions(variable)}
    return not before.issuperset(loop.scope.reaching(dotted(variable.node), loop.node)[0])


def _line_of(statement: Site) -> str:
    return statement.scope.module.source.lines[statement.scope.span(statement.node).start.row - 1]


def _only_wraps(call: Site) -> bool:
    return call.name in ("zip", "enumerate", "iter", "map", "filter", "chain", "tqdm", "len")
