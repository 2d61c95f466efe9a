"""What decides a value in `__getitem__`: the index, a cursor, a queue or a draw."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

import libcst as cst

from dplint.checks.samples import picks
from dplint.checks.samples.index_traces import (
    INDEXED,
    NEUTRAL,
    Source,
    Trace,
    either,
    only_index,
    together,
)
from dplint.libraries.flows import Link, Slot
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import Fold, Step, trace_back, usual_inputs
from dplint.semantics.bindings import Binding, Kind, place_of
from dplint.semantics.calls import (
    callees,
    evident_callees,
    implicit_calls,
    is_plainly_named,
    own_frames,
)
from dplint.semantics.classes import method
from dplint.semantics.inputs import Input, inputs
from dplint.semantics.names import definitions, is_assigned_locally
from dplint.semantics.tree import dotted, last_name, receiver, subscript_key, walk
from dplint.semantics.values import Frame, Instance, Site


def _skips_first_round(site: Site, loop: cst.CSTNode) -> bool:
    """Under `if is_retry:` or `if attempt > 0:`, where the loop sets that variable."""
    scope = site.scope
    tests = (guard.test for guard in scope.guards_of(site.node) if guard.outcome)
    flags = (re.sub(r" (>|!=) 0$", "", site.at(each).code()) for each in tests)
    setters = (binding for flag in flags for binding in scope.bindings.get(flag, ()))
    return any(scope.is_inside(each.target, loop) for each in setters)


class Decisions(Fold[Trace]):
    """What decides each value in the method that has the index, and in those that it calls."""

    def __init__(self, frame: Frame, dataset: Dataset) -> None:
        super().__init__(NEUTRAL)
        self.index = frame.at(frame.scope.positional[1])
        self._dataset = dataset
        self._own_frames = own_frames(frame)

    def returned(self, step: Step) -> Trace:
        site = step.site
        if site.scope.is_in_handler(site.node):
            return NEUTRAL
        trace = self._controlled(site, self.of(step))
        return NEUTRAL if trace.source is Source.RANDOM and self._is_last_resort(site) else trace

    def _is_last_resort(self, site: Site) -> bool:
        """It is reached only after a `try` or a loop has failed to return the indexed sample."""
        scope = site.scope
        for earlier in takewhile(lambda each: each is not site.node, scope.returned):
            blocks = (
                p
                for p, _ in scope.ancestors(earlier)
                if isinstance(p, cst.Try | cst.For | cst.While)
            )
            if any(not scope.is_inside(site.node, block) for block in blocks):
                return self.of(site.at(earlier)).source is Source.INDEX
        return False

    def _is_seeded_by_index(self) -> bool:
        calls = (
            call for frame in self._own_frames for call in frame.calls() if "seed" in call.name
        )
        given = (each for call in calls for each in given_to(call))
        return any(self.of(each).source is Source.INDEX for each in given)

    def _controlled(self, site: Site, trace: Trace) -> Trace:
        """What happens only for some indices, such as a retry, follows the index."""
        if trace.source is Source.INDEX:
            return trace
        scope = site.scope
        tests: list[cst.CSTNode] = [guard.test for guard in scope.guards_of(site.node)]
        for loop in scope.loops_around(site.node):
            tests += (getattr(loop, part) for part in ("iter", "test") if hasattr(loop, part))
        decided = any(self.of(site.at(test)).source is Source.INDEX for test in tests)
        return INDEXED if decided else trace

    def answer(self, step: Step) -> Trace:
        site, node = step.site, step.site.node
        if site == self.index:
            return INDEXED
        if site.is_own_attribute:
            return self._attribute(step)
        if isinstance(node, cst.Attribute):
            return self.of(site.at(node.value))
        if isinstance(node, cst.Call):
            return self._call(step, node)
        if isinstance(node, cst.Subscript):
            return self._subscript(step, node)
        if isinstance(node, cst.Lambda):
            return INDEXED if self.index.name in map(dotted, walk(node.body)) else NEUTRAL
        if isinstance(node, cst.Name):
            return self._variable(step)
        ways: list[Trace] = []
        parts: list[Trace] = []
        for source in inputs(site):
            if (earlier := step.back(source)) and not (source.put and self._is_echo(source.site)):
                trace = self.of(earlier)
                is_test = isinstance(node, cst.IfExp) and source.link is Link.CHOICE
                is_way = isinstance(node, cst.IfExp) and not is_test
                (ways if is_way else parts).append(only_index(trace) if is_test else trace)
        return together([either(ways), *parts])

    def _is_echo(self, element: Site) -> bool:
        """`return sample, index` does not make the sample follow the index."""
        is_returned = isinstance(element.scope.step_of(element.node), cst.Return)
        return is_returned and dotted(element.node) == self.index.name

    def _variable(self, step: Step) -> Trace:
        site = step.site
        found = [each for each in definitions(site) if each.frame.scope.is_function]
        if not found or site.scope.is_self(site.node):
            return NEUTRAL
        if any(each.target == self.index for each in found) and len(found) == 1:
            return INDEXED
        value = either(self._assigned(step, each.target) for each in found)
        return together([value, *self._changes(dotted(site.node), site.frame, step)])

    def _assigned(self, read: Step, target: Site) -> Trace:
        given = [each for each in inputs(read.site) if each.store == target]
        if isinstance(target.node, cst.Param):
            return self._passed(read, target, given)
        for each in given:
            if each.taken == (Slot.ITEM,) and picks.is_open_file(each.site):
                return self._controlled(target, Trace(Source.QUEUE, each.site))
        trace = together(map(self.of, filter(None, map(read.back, given))))
        is_drifting = trace.source not in (Source.NOTHING, Source.INDEX)
        return (
            INDEXED if is_drifting and self._is_retry(target) else self._controlled(target, trace)
        )

    def _passed(self, read: Step, parameter: Site, given: list[Input]) -> Trace:
        call = parameter.frame.site
        if parameter == self.index or call is None:
            return self.of(parameter)
        arguments = getattr(call.node, "args", ())
        if not any(each.site.is_inside(call) for each in given):
            # `f(*divmod(index, n))` fills parameters, though how many is not known.
            is_packed = cst.ensure_type(parameter.node, cst.Param).star
            spread = (call.at(each.value) for each in arguments if each.star or is_packed)
            if any(self.of(each).source is Source.INDEX for each in spread):
                return INDEXED
        return either(map(self.of, filter(None, map(read.back, given))))

    def _is_retry(self, target: Site) -> bool:
        """A new value in a handler, or in a loop that has already tried the old one."""
        scope = target.scope
        if scope.is_in_handler(target.node):
            return True
        loops = scope.loops_around(target.node)
        is_later_try = bool(loops) and _skips_first_round(target, loops[0])
        tries = (
            target.at(read)
            for read in scope.reads.get(dotted(target.node), ())
            if (is_later_try or scope.order[read] < scope.order[target.node])
            and any(scope.is_inside(read, loop) for loop in loops)
        )
        return any(
            self._assigned(Step(read), first.target).source is Source.INDEX
            for read in tries
            for first in definitions(read)
            if not scope.is_inside(first.binding.target, loops[-1])
        )

    def _changes(self, variable: str, frame: Frame, read: Step | None = None) -> Iterator[Trace]:
        """What the scope puts into a variable's object, as in `out.append(x)` and `f.seek(n)`."""
        scope = frame.scope
        elsewhere = (
            {e.store.node for e in inputs(read.site) if e.store and not read.back(e)}
            if read
            else ()
        )
        for change in scope.changes.get(variable, ()):
            if isinstance(change, Binding):
                if change.target in elsewhere:
                    continue
                parts = [change.value] if change.value else []
            else:
                parts = [each.value for each in change.args]
            node = place_of(change)
            if not scope.is_in_handler(node):
                trace = together(self.of(frame.at(part)) for part in parts)
                is_statement = isinstance(change, Binding) or isinstance(
                    scope.parent_of(node), cst.Expr
                )
                if is_statement:
                    yield self._controlled(frame.at(node), trace) if "." not in variable else trace
        for use in scope.reads.get(variable, ()):
            call = scope.parent_of(scope.parent_of(use) or use)
            filled = isinstance(call, cst.Call) and isinstance(scope.parent_of(call), cst.Expr)
            if filled and isinstance(call, cst.Call) and _helpers(frame.at(call)):
                others = (each.value for each in call.args if each.value is not use)
                yield only_index(together(self.of(frame.at(each)) for each in others))

    def _attribute(self, step: Step) -> Trace:
        site, name = step.site, step.site.name
        for getter in implicit_calls(site.frame):
            if getter.site == site:
                return self._results(getter, step)
        if is_assigned_locally(site):
            local = either(self._assigned(step, each.target) for each in definitions(site))
            if local.source is not Source.NOTHING:
                return local
        is_dataset = site.frame.receiver == self.index.frame.receiver
        frames = self._own_frames if is_dataset else own_frames(site.frame)
        written = together(trace for frame in frames for trace in self._writes(name, frame))
        is_returned = isinstance(site.scope.step_of(site.node), cst.Return) and isinstance(
            site.scope.parent_of(site.node), cst.Return | cst.Element
        )
        return Trace(Source.FIXED, site) if is_returned and self._is_counted(site) else written

    def _writes(self, name: str, frame: Frame) -> Iterator[Trace]:
        variable = f"{frame.scope.self_name}.{name}"
        for binding in frame.scope.bindings.get(variable, ()):
            target = frame.at(binding.target)
            value = self.of(frame.at(binding.value)) if binding.value else NEUTRAL
            steps = binding.kind is Kind.AUGMENTED or (
                isinstance(binding.value, cst.BinaryOperation)
                and any(dotted(each) == variable for each in walk(binding.value))
            )
            if value.source is Source.INDEX or not steps:
                yield value
            elif frame.scope.loops_around(binding.target):
                yield self._controlled(target, Trace(Source.CURSOR, None, target))
            else:
                yield Trace(Source.CURSOR, None, target)
        yield from map(only_index, self._changes(variable, frame))

    def _results(self, frame: Frame, call: Step) -> Trace:
        part = either(self.returned(Step(each, call.path)) for each in frame.returned())
        is_fixed_part = call.path and part.source is Source.NOTHING
        return self._results(frame, Step(call.site)) if is_fixed_part else part

    def _call(self, step: Step, node: cst.Call) -> Trace:
        site, name, owner = step.site, last_name(node), receiver(node)
        if name == "len":
            return only_index(together(self.of(site.at(each.value)) for each in node.args))
        given = together(self.of(site.at(e)) for e in (node.func, *(a.value for a in node.args)))
        # A function that is given the sample, and not the index, merely processes it.
        processes = given.source is Source.INDEX and not self._is_given_index(site, node)
        own = [] if processes else _helpers(site)
        if (
            not own
            and not node.args
            and owner
            and given is NEUTRAL
            and picks.is_stored(site.at(owner))
        ):
            own = evident_callees(site)  # A reader object, which may keep the cursor.
        if own and all(frame.scope.returned for frame in own):
            result = either(self._results(each, step) for each in own)
            if result.source is not Source.NOTHING:
                return result
        if given.source is Source.INDEX or given.pick:
            return given
        if picks.takes_next(site):
            if self._is_wound(site.at(owner or node.args[0].value)):
                return INDEXED
            return self._controlled(site, Trace(Source.QUEUE, site))
        if picks.is_draw(site):
            return self._draw(site)
        looks_up = (
            name == "__getitem__"
            or (given.source is Source.CURSOR and hints.LOOKS_UP.search(name))
            or (given.source is Source.RANDOM and picks.reads_named_file(site))
        )
        return (
            given._replace(pick=site) if looks_up and given.source is not Source.NOTHING else given
        )

    def _is_wound(self, reader: Site) -> bool:
        """Some statement tells the same reader the index, under whatever name it has there."""
        kept = picks.attributes_behind(reader)
        return any(
            any(self.of(each).source is Source.INDEX for each in given_to(call))
            and not kept.isdisjoint(picks.attributes_behind(call.at(owner)))
            for frame in self._own_frames
            for call in frame.calls()
            if (owner := receiver(call.node))
            and isinstance(frame.scope.parent_of(call.node), cst.Expr)
        )

    def _is_given_index(self, site: Site, node: cst.Call) -> bool:
        """The helpers that pass the index on may each have their own name for it."""
        parts = (site.at(e) for e in walk(node) if isinstance(e, cst.Name))
        return any(each.site == self.index for each in trace_back(parts, inputs_of=_arguments))

    def _draw(self, call: Site) -> Trace:
        if self._is_seeded_by_index():
            return INDEXED
        if picks.draws_data(call):
            return Trace(Source.RANDOM, call)
        return NEUTRAL if picks.draws_option(call) else Trace(Source.RANDOM, None, call)

    def _subscript(self, step: Step, node: cst.Subscript) -> Trace:
        site = step.site
        for callee in implicit_calls(site.frame):
            if callee.site == site:
                return NEUTRAL
        whole = together(map(self.of, filter(None, map(step.back, inputs(site)))))
        if whole.source is Source.INDEX or whole.pick:
            return whole
        if whole.source is not Source.NOTHING and picks.is_data(site.at(node.value)):
            return whole._replace(pick=site)
        is_fixed = self._is_counted(site.at(node.value)) or self._is_shadowed_key(site, node)
        return Trace(Source.FIXED, site) if is_fixed else whole

    def _is_shadowed_key(self, site: Site, node: cst.Subscript) -> bool:
        """The index's name, read after a loop that has used it as its own variable."""
        key = subscript_key(node)
        if key is None or dotted(key) != self.index.name or site.scope.loops_around(node):
            return False
        return site.frame is self.index.frame and all(
            d.binding.path for d in definitions(site.at(key))
        )

    def _is_counted(self, data: Site) -> bool:
        """It is what `__len__` counts, and is used while the index is not read at all."""
        if self.index.scope.reads.get(self.index.name) or data.frame is not self.index.frame:
            return False
        length = self._dataset.method("__len__")
        counted = [
            dotted(each.args[0].value)
            for each in (step.site.node for step in trace_back(length.returned() if length else ()))
            if isinstance(each, cst.Call) and last_name(each) == "len" and each.args
        ]
        variable = dotted(data.node).removesuffix(".iloc")
        return bool(variable) and variable in counted and not picks.has_one_entry(data)


def _arguments(step: Step) -> Iterator[Input]:
    return (e for e in usual_inputs(step) if e.store and isinstance(e.store.node, cst.Param))


def _helpers(call: Site) -> list[Frame]:
    """The functions and the dataset's own methods that a call enters."""
    owner = receiver(call.node)
    is_own = owner is not None and last_name(owner) in (call.scope.self_name, "super")
    if is_own and isinstance(call.frame.receiver, Instance):
        is_own = method(call.frame.receiver, call.name) is not None
    frames = callees(call) if is_own or is_plainly_named(call) else []
    return [frame for frame in frames if frame.receiver in (None, call.frame.receiver)]
