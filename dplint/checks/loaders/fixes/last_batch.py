"""Keep the last batch of an evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.checks.loaders.dropped_tails import DroppedTail, dropped_tails, dropping
from dplint.editing.arguments import can_be_repeated, holder_of
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.libraries.flows import Link
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.passes import usage_of
from dplint.safety.accounting import refuse_any
from dplint.safety.ranks import tests_over
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import trace_back
from dplint.semantics.calls import called_names
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.values import Constant, Site
from dplint.source.edits import Fix, NoFixError

_IS_TRAIN = re.compile(r"""\(?[\w.]+ ?== ?["']train["']\)?""")
_STACKING = ("array", "asarray", "stack", "tensor")


def keep_last_batch(tails: Sequence[DroppedTail], all_loaders: Sequence[Loader]) -> Fix:
    editor, causes = Editor(), {tail.cause.site.node: tail.cause.site for tail in tails}
    if any(tail.sampler for tail in tails):
        raise NoFixError("a sampler drops the samples, and may repeat others if it does not")
    if any(site.code() != "True" for site in causes.values()):
        raise NoFixError("`drop_last` is computed, and not a plain `True`")
    for loader in dict.fromkeys(tail.loader for tail in tails):
        for loop in (each for each in usage_of(loader).consumers if isinstance(each.node, cst.For)):
            refuse_any(_stacks_of_batches(loop), "{} needs batches of one size. Concatenate them")
            refuse_any(_full_shapes(loop, loader), "{} takes every batch to be full")
    others = (each for each in all_loaders if not any(dropped_tails(each)))
    training = [(each, case.site) for each in others for case, _ in dropping(each)]
    editor.guess("the model and the evaluation code accept a smaller last batch")
    for node, site in causes.items():
        own = [tail for tail in tails if tail.cause.site.node is node]
        sharing = [(loader, cause) for loader, cause in training if cause.node is node]
        if not sharing and not any(tail.is_shared for tail in own):
            editor.replace(_with_choice(site), "False")
            continue
        test = _shuffle_test(own, [loader for loader, _ in sharing]) or _parameter_test(
            [tail.cause.site for tail in own], [cause for _, cause in sharing]
        )
        if not test:
            raise NoFixError("the same `drop_last` also serves a loader that is not for evaluation")
        editor.guess(f"`{test}` is true for training, and only then")
        editor.replace(site, test)
    return editor.done("Keep the last batch")


def _stacks_of_batches(loop: Site) -> Iterator[Site]:
    """`np.array(labels)`, after `labels.append(y)` in every step."""
    calls = loop.frame.calls()
    appends = (each for each in calls if each.name == "append" and each.is_inside(loop))
    whole = (e for e in appends if any(_is_a_batch(item, loop) for item in given_to(e)))
    lists = {dotted(owner) for each in whole if (owner := receiver(each.node))} - {""}
    for call in (each for each in calls if each.name in _STACKING):
        is_stock = any(each.startswith(("numpy.", "torch.")) for each in called_names(call))
        if is_stock and len(given := given_to(call)) == 1 and dotted(given[0].node) in lists:
            rebound = call.scope.reaching(dotted(given[0].node), statement_of(call).node)[0]
            yield from [call] * all(isinstance(each.value, cst.List) for each in rebound)


def _is_a_batch(item: Site, loop: Site) -> bool:
    walked = loop.at(cst.ensure_type(loop.node, cst.For).iter)
    for step in trace_back([item], Link.CONTENTS):
        if step.site.is_inside(walked):
            return not any(_may_leave_rows(each.site) for each in step.route())
    return False


def _may_leave_rows(site: Site) -> bool:
    if not isinstance(site.node, cst.Subscript):
        return site.name == "item"
    first = site.at(site.node.slice[0].slice).code()
    return first != ":" and first[0] not in "\"'"


def _full_shapes(loop: Site, loader: Loader) -> Iterator[Site]:
    sizes = {each.code() for each in loader.sites("batch_size") if dotted(each.node)}
    for call in (each for each in loop.frame.calls() if each.name in ("view", "reshape")):
        is_guarded = any(each.is_inside(loop) for each in tests_over(call))
        for size in given_to(call)[:1] if call.is_inside(loop) and not is_guarded else ():
            is_measured = any(each.target.is_inside(loop) for each in definitions(size))
            yield from [call] * (size.code() in sizes and not is_measured)


def _shuffle_test(tails: Sequence[DroppedTail], training: Sequence[Loader]) -> str:
    """The `shuffle` beside a shared `drop_last`, if it tells the splits apart."""
    cause, evaluating = tails[0].cause.site, [tail.loader for tail in tails]
    tests = {site.node: site for e in (*evaluating, *training) for site in e.sites("shuffle")}
    for test in tests.values() if len(tests) == 1 else ():
        is_beside = test.scope is cause.scope and holder_of(test) is holder_of(cause)
        is_off = all(list(each.values("shuffle")) == [Constant(False)] for each in evaluating)
        is_seen = is_off and bool(training) and all(e.is_always_on("shuffle") for e in training)
        if is_beside and can_be_repeated(test) and (is_seen or _IS_TRAIN.fullmatch(test.code())):
            return text_of(test)
    return ""


def _parameter_test(evaluating: Sequence[Site], training: Sequence[Site]) -> str:
    """A parameter that is "train" in the calls for training, and another text in all others."""
    scope = evaluating[0].scope
    for parameter in scope.all(cst.Param) if training else ():
        name = parameter.name.value
        reads = scope.reads.get(name, ())
        held_out = [v for each in evaluating for read in reads for v in each.at(read).values()]
        trained = {v for each in training for read in reads for v in each.at(read).values()}
        is_apart = all(isinstance(e, Constant) and e.value != "train" for e in held_out)
        is_intact = len(scope.bindings.get(name, ())) == 1
        if held_out and is_apart and is_intact and trained == {Constant("train")}:
            return f'{name} == "train"'
    return ""


def _with_choice(value: Site) -> Site:
    """All of `True if validating else False`, which will have nothing left to choose."""
    parent = value.scope.parent_of(value.node)
    if not isinstance(parent, cst.IfExp):
        return value
    sides = {value.at(each).code() for each in (parent.body, parent.orelse)}
    return value.at(parent) if sides == {"True", "False"} else value
