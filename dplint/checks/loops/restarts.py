"""Loaders that are started afresh for every step, and give only their first batch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.checks.loops.peeks import Peek, peeks, taken_from
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_in
from dplint.pipeline.data.library import passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.samplers import Order, draws, iteration_code, orders_of, samplers_of
from dplint.pipeline.loops.batch_sources import Source, is_unknown, source_at, unpacking_behind
from dplint.pipeline.loops.rounds import (
    header_of,
    holds_a_pass,
    is_named_for_epochs,
    is_pass,
    lies_in,
    own_updates,
    parts_of,
    runs_in,
)
from dplint.semantics.arguments import arguments_of
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.callers import contexts
from dplint.semantics.conditions import can_run
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.tree import code, dotted, last_name, receiver, walk, words
from dplint.semantics.values import Constant, Instance, Site, origin

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_COUNTERS = ("range", "trange")
_FEW = range(17)


class Restart(NamedTuple):
    """`loop` runs the peek in every round. Without one, a framework or a caller does."""

    peek: Peek
    source: Source
    loop: Site | None
    trains_on_it: bool

    @property
    def repeats_one_batch(self) -> bool:
        return _has_one_order(self.source)

    @property
    def certain(self) -> bool:
        is_fallback = self.peek.take.scope.is_in_handler(self.peek.take.node)
        return self.trains_on_it and self.repeats_one_batch and not is_fallback


def restarts(analysis: Analysis) -> Iterator[Restart]:
    for peek in peeks(analysis):
        scope = peek.take.scope
        if (scope.parent or scope.loops_around(peek.take.node)) and _source_of(peek):
            found = filter(None, (_restart(peek.within(f)) for f in contexts(peek.take.frame)))
            yield from sorted(found, key=lambda each: not each.certain)[:1]


def _source_of(peek: Peek) -> Source | None:
    if source := source_at(peek.subject):
        return source if source.restarts else None
    may_be_loader = is_unknown(peek.subject) and not hints.KEEPS_ITS_PLACE.search(peek.subject.name)
    # In Python 3, `.next()` is found on little else than the iterators of older loaders.
    is_old = peek.take.name == "next" and receiver(peek.take.node) is not None
    is_read_as_one = _unpacks_tensors(peek.take) or _is_counted(peek) or is_old
    return Source() if may_be_loader and is_read_as_one else None


def _is_counted(peek: Peek) -> bool:
    """`for _ in range(len(x))` means to read all of `x`, unless the loop takes items out of it."""
    scope, name = peek.take.scope, code(peek.subject.node)
    headers = (header_of(peek.take.at(each)) for each in scope.loops_around(peek.take.node))
    is_changed = scope.changes.get(name) or scope.all(cst.Del)
    return not is_changed and any(code(each[-1]) == f"range(len({name}))" for each in headers)


def _unpacks_tensors(take: Site) -> bool:
    """`x, y = next(...)`, and then `x.cuda()`: only a batch is treated so."""
    scope = take.scope
    parts = [v for v, group in scope.bindings.items() for b in group if b.value is take.node]
    calls = (c for part in parts for c in scope.changes.get(part, ()) if isinstance(c, cst.Call))
    return len(parts) > 1 and any(last_name(each) in ("cuda", "to") for each in calls)


def _restart(peek: Peek) -> Restart | None:
    source = _source_of(peek)
    if source is None or not can_run(peek.take):
        return None
    if source.loaders and all(map(_loses_nothing, source.loaders)):
        return None
    stack = peek.take.stack()
    scope = peek.take.scope
    if not scope.loops_around(peek.take.node) and _steers(peek.take.at(scope.node), source):
        return None
    for height, site in enumerate(stack):
        for loop in map(site.at, site.scope.loops_around(site.node)):
            if _is_renewed(peek.subject, source, loop) or not _runs_every_round(
                stack[: height + 1], loop
            ):
                return None
            # A loop over several loaders takes one batch from each. The steps are further out.
            if not varies_with([peek.subject], site.at(getattr(loop.node, "for_in", loop.node))):
                return _in_loop(peek, source, loop)
    return _without_loop(peek, source)


def _in_loop(peek: Peek, source: Source, loop: Site) -> Restart | None:
    updates = list(own_updates(loop))
    trains_on_it = _is_made_from(updates, peek)
    if is_named_for_epochs(loop):
        is_step = trains_on_it
    else:
        is_step = bool(updates) or _reads_many_batches(peek, source, loop)
    return Restart(peek, source, loop, trains_on_it) if is_step else None


def _reads_many_batches(peek: Peek, source: Source, loop: Site) -> bool:
    """For a loop that is not seen to train, such as one that evaluates."""
    stack = peek.take.stack()
    below = stack[: next(at for at, each in enumerate(stack) if lies_in(each, loop))]
    if not all(_is_made_from(s.frame.returned(), peek) for s in below):
        return False
    if holds_a_pass(loop):
        return False
    if _has_one_order(source) or is_pass(loop):
        return True
    if source.loaders and not any(each.switches("num_workers") for each in source.loaders):
        return False  # Draws with replacement, at no great cost.
    if isinstance(loop.node, cst.While):
        yielded = [loop.at(each) for each in walk(loop.node) if isinstance(each, cst.Yield)]
        return not is_endless(loop.node) or _is_made_from(yielded, peek)
    nodes = (node for each in header_of(loop)[1:] for node in walk(each))
    counters = [loop.at(n) for n in nodes if isinstance(n, cst.Call) and last_name(n) in _COUNTERS]
    bounds = (value for each in counters for value in passed_values(arguments_of(each)))
    return any(not (isinstance(each, Constant) and each.value in _FEW) for each in bounds)


def _without_loop(peek: Peek, source: Source) -> Restart | None:
    stack = peek.take.stack()
    top, subject = stack[-1].scope, peek.subject
    if not top.owner or not _runs_every_round(stack, None):
        return None
    made = filter(None, map(origin, subject.values()))
    if any(_is_built(e) and any(s.scope is top for s in e.stack()) for e in made):
        return None
    is_getter = len(stack) == 1 and hints.NEXT_BATCH.search(top.name)
    whole = stack[-1].at(top.node)
    is_hook = hints.STEP_HOOK.fullmatch(top.name) or (
        "step" in top.name and any(own_updates(whole))
    )
    is_step = is_hook and not holds_a_pass(whole)
    return Restart(peek, source, None, False) if is_getter or is_step else None


def _is_made_from(results: list[Site], peek: Peek) -> bool:
    return any(each.node is peek.take.node for each in sources(results))


def _has_one_order(source: Source) -> bool:
    loaders = source.loaders
    is_indexed = not any(
        d.is_stream for each in loaders for d in datasets_in(each.values("dataset"))
    )
    in_order = all(orders_of(each) == {Order.SEQUENTIAL} for each in loaders)
    return source.proved and bool(loaders) and in_order and is_indexed


def _loses_nothing(loader: Loader) -> bool:
    """One batch holds all the data, or the batches are independent draws and no worker starts."""
    sizes = sources(loader.sites("batch_size"), into_calls=False)
    whole = [code(each.node) for each in loader.sites("batch_size")]
    if any(each.name == "len" for each in sizes) and not re.search(r"/|\*|min\(", " ".join(whole)):
        return True
    if loader.switches("num_workers"):
        return False
    streams = [each.made for each in datasets_in(loader.values("dataset")) if each.is_stream]
    return any(isinstance(each, Instance) and _gives_new_items(each) for each in streams)


def _gives_new_items(stream: Instance) -> bool:
    """It draws them, or steps an environment."""
    frames = iteration_code(stream)
    calls = (call for frame in frames for call in frame.calls())
    return draws(frames) or any(
        c.name == "step" or hints.DRAWS_FROM_MEMORY.search(c.name) for c in calls
    )


def _is_built(made: Site) -> bool:
    """Whether the object is the result of a call, and not merely picked from others."""
    binding = None if isinstance(made.node, cst.Call) else unpacking_behind(made)
    node = binding.value if binding and EACH not in binding.path else made.node
    return isinstance(node, cst.Call) and last_name(node) not in ("get", "choice")


def _is_renewed(subject: Site, source: Source, loop: Site) -> bool:
    """Whether each round has a new loader, or tells the loader what to give next."""
    made = filter(None, map(origin, subject.values()))
    if not isinstance(subject.node, cst.Call) and any(
        _is_built(e) and runs_in(e, loop) for e in made
    ):
        return True
    if isinstance(subject.node, cst.Call) and subject.node.args and subject.name != "getattr":
        return True
    variable = dotted(subject.node)
    for node in walk(loop.node):
        changed = node.target if isinstance(node, cst.AssignTarget) else receiver(node)
        if changed and variable and dotted(changed).startswith(f"{variable}."):
            return True
    return _steers(loop, source)


def _steers(region: Site, source: Source) -> bool:
    """Whether the code changes a dataset or a sampler, so that a new pass gives something new."""
    parts = {v for each in source.loaders for v in (*each.values("dataset"), *samplers_of(each))}
    for site in parts_of(region):
        is_setter = isinstance(site.node, cst.Call) and site.name.startswith(("set_", "reset"))
        changed = getattr(site.node, "func" if is_setter else "target", None)
        if isinstance(changed, cst.Attribute) and (
            changed.attr.value == "set_epoch"
            or hints.DATA_OR_ORDER.search(dotted(changed))
            or (parts & site.at(changed.value).evident_values().keys() and not _is_rewrite(site))
        ):
            return True
    return False


def _is_rewrite(store: Site) -> bool:
    """`data.x = data.x * 2` changes the samples, and not which of them come first."""
    value = getattr(store.scope.parent_of(store.node), "value", None)
    if not isinstance(store.node, cst.AssignTarget) or value is None:
        return False
    return dotted(store.node.target) in map(dotted, walk(value))


def _runs_every_round(stack: list[Site], loop: Site | None) -> bool:
    for site in stack:
        scope = site.scope
        if scope.is_in_handler(site.node) and not _follows_a_spent_iterator(site):
            return False
        for test, outcome in scope.guards_of(site.node):
            is_outside = loop and scope is loop.scope and not scope.is_inside(test, loop.node)
            if is_outside or (loop and _holds_for_an_epoch(site.at(test), outcome, loop)):
                continue
            if _is_occasional(site.at(test), site, loop):
                return False
    return True


def _holds_for_an_epoch(test: Site, outcome: bool, loop: Site) -> bool:
    """`if epoch > warm_up:` in a loop of steps holds for every step from some epoch on."""
    match test.node:
        case cst.Comparison(cst.Name(value=name), [cst.ComparisonTarget(operator=operator)]):
            is_later = isinstance(operator, cst.GreaterThan | cst.GreaterThanEqual) and outcome
            is_epoch = hints.EPOCH.search(name) and not is_named_for_epochs(loop)
            return bool(is_later and is_epoch) and not varies_with([test], loop)
    return False


def _is_occasional(test: Site, guarded: Site, loop: Site | None) -> bool:
    """Whether the test may hold in some rounds only, unlike one of a setting."""
    scope, nodes = test.scope, list(walk(test.node))
    if any(
        isinstance(n, cst.BinaryOperation) and isinstance(n.operator, cst.Modulo) for n in nodes
    ):
        return True
    branch = scope.parent_of(test.node)
    is_looped = loop is not None and scope is loop.scope
    if is_looped and branch and not scope.is_inside(guarded.node, branch):
        return False  # An early end of the loop.
    bound = (each for node in nodes for each in scope.bindings.get(dotted(node), ()))
    changing = (each.target for each in bound if each.kind is not Kind.PARAMETER)
    if any(not is_looped or (loop and scope.is_inside(e, loop.node)) for e in changing):
        return True
    if any(isinstance(each, cst.Call) for each in nodes):
        return not hints.DISTRIBUTED.search(words(test.node))
    return bool(hints.OCCASIONAL.search(words(test.node)) or (loop and varies_with([test], loop)))


def _collections_of(iterator: Site) -> list[str]:
    """The attributes that it is an entry of, by a key or as a loop's variable."""
    node, scope = iterator.node, iterator.scope
    holders: list[cst.CSTNode] = [node.value] if isinstance(node, cst.Subscript) else []
    if len(scope.bindings.get(dotted(node), ())) == 1:
        loops = (each for each in scope.loops_around(node) if isinstance(each, cst.For))
        own = (each for each in loops if dotted(node) in map(dotted, walk(each.target)))
        holders += (part for each in own for part in walk(each.iter))
    return [dotted(each) for each in holders if iterator.at(each).is_own_attribute]


def _follows_a_spent_iterator(site: Site) -> bool:
    """`except StopIteration: next(iter(loader))` leaves the old iterator in place for good."""
    scope = site.scope
    for statement, handler in scope.ancestors(site.node):
        if isinstance(statement, cst.Try) and isinstance(handler, cst.ExceptHandler):
            taken = filter(None, map(taken_from, walk(statement.body)))
            kept = [name for each in taken for name in _collections_of(site.at(each))]
            if kept:
                calls = (receiver(each) for each in walk(handler))
                is_delegated = any(each and scope.is_self(each) for each in calls)
                return not is_delegated and not any(map(scope.changes.get, kept))
            spent = [dotted(each) for each in map(taken_from, walk(statement.body)) if each]
            loops = scope.loops_around(statement)
            region = loops[0] if loops else scope.node
            bound = (each.target for name in spent for each in scope.bindings.get(name, ()))
            return any(spent) and not any(scope.is_inside(each, region) for each in bound)
    return False
