"""Whether the sample that a dataset returns follows from the index that it was asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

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
from dplint.pipeline.data.datasets import Dataset
from dplint.semantics.bindings import EACH, Binding, Kind, place_of
from dplint.semantics.calls import (
    callees,
    evident_callees,
    implicit_calls,
    is_plainly_named,
    own_frames,
)
from dplint.semantics.classes import method
from dplint.semantics.dependence import assigned
from dplint.semantics.names import Definition, definitions, is_assigned_locally
from dplint.semantics.tree import children, dotted, last_name, receiver, subscript_key, walk, words
from dplint.semantics.values import (
    Frame,
    Instance,
    Site,
)

_LOOKS_UP = re.compile(r"(?i)load|open|read|get|fetch")


class IgnoredIndex(NamedTuple):
    """`returned` holds what `pick` chose without the index. `cause` is the draw or the cursor."""

    source: Source
    parameter: Site
    returned: Site
    pick: Site
    cause: Site | None


def ignored_index(dataset: Dataset) -> Iterator[IgnoredIndex]:
    frame = dataset.indexer
    if frame is None or dataset.is_stream or len(frame.scope.positional) != 2:
        return
    tracer = _Tracer(frame, dataset)
    for returned in frame.returned():
        trace = tracer.returned(returned)
        if trace.pick:
            yield IgnoredIndex(trace.source, tracer.index, returned, trace.pick, trace.cause)


def _skips_first_round(site: Site, loop: cst.CSTNode) -> bool:
    """Under `if is_retry:` or `if attempt > 0:`, where the loop sets that variable."""
    scope = site.scope
    tests = (guard.test for guard in scope.guards_of(site.node) if guard.outcome)
    flags = (re.sub(r" (>|!=) 0$", "", site.at(each).code()) for each in tests)
    setters = (binding for flag in flags for binding in scope.bindings.get(flag, ()))
    return any(scope.is_inside(each.target, loop) for each in setters)


class _Tracer:
    def __init__(self, frame: Frame, dataset: Dataset) -> None:
        self.index = frame.at(frame.scope.positional[1])
        self._dataset = dataset
        self._own_frames = own_frames(frame)
        self._traces: dict[object, Trace] = {}

    def returned(self, site: Site) -> Trace:
        if site.scope.is_in_handler(site.node):
            return NEUTRAL
        trace = self._controlled(site, self._trace(site))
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
                return self._trace(site.at(earlier)).source is Source.INDEX
        return False

    def _is_seeded_by_index(self) -> bool:
        calls = (
            call for frame in self._own_frames for call in frame.calls() if "seed" in call.name
        )
        given = (call.at(each) for call in calls for each in getattr(call.node, "args", ()))
        return any(self._trace(each).source is Source.INDEX for each in given)

    def _controlled(self, site: Site, trace: Trace) -> Trace:
        """What happens only for some indices, such as a retry, follows the index."""
        if trace.source is Source.INDEX:
            return trace
        scope = site.scope
        tests: list[cst.CSTNode] = [guard.test for guard in scope.guards_of(site.node)]
        for loop in scope.loops_around(site.node):
            tests += (getattr(loop, part) for part in ("iter", "test") if hasattr(loop, part))
        decided = any(self._trace(site.at(test)).source is Source.INDEX for test in tests)
        return INDEXED if decided else trace

    def _trace(self, site: Site) -> Trace:
        if site not in self._traces:
            self._traces[site] = NEUTRAL
            self._traces[site] = self._expression(site)
        return self._traces[site]

    def _expression(self, site: Site) -> Trace:
        node = site.node
        if isinstance(node, cst.Name):
            return self._variable(site)
        if site.is_own_attribute:
            return self._attribute(site)
        if isinstance(node, cst.Call):
            return self._call(site, node)
        if isinstance(node, cst.Subscript):
            return self._subscript(site, node)
        if isinstance(node, cst.IfExp):
            branches = either(self._trace(site.at(each)) for each in (node.body, node.orelse))
            return together([branches, only_index(self._trace(site.at(node.test)))])
        if isinstance(node, cst.Lambda):
            return INDEXED if self.index.name in words(node.body).split() else NEUTRAL
        if isinstance(node, cst.Element | cst.DictElement) and self._is_echo(site):
            return NEUTRAL
        return together(self._trace(site.at(child)) for child in children(node))

    def _is_echo(self, element: Site) -> bool:
        """`return sample, index` does not make the sample follow the index."""
        is_index = dotted(children(element.node)[-1]) == self.index.name
        step = element.scope.step_of(element.node)
        display = element.scope.parent_of(element.node)
        return is_index and isinstance(step, cst.Return) and step.value is display

    def _variable(self, site: Site) -> Trace:
        found = [each for each in definitions(site) if each.frame.scope.is_function]
        value = either(map(self._definition, found))
        if not found or dotted(site.node) == site.scope.self_name:
            return value
        return together([value, *self._changes(dotted(site.node), site.frame)])

    def _definition(self, definition: Definition) -> Trace:
        binding, target = definition.binding, definition.target
        if target == self.index:
            return INDEXED
        if binding.kind is Kind.PARAMETER and definition.frame.site is None:
            return NEUTRAL
        if binding.kind is Kind.PARAMETER and self._may_be_spread_into(definition):
            return INDEXED
        if binding.path == (EACH,) and definition.value and picks.is_open_file(definition.value):
            return self._controlled(target, Trace(Source.QUEUE, definition.value))
        parts = [self._trace(site) for site in assigned(definition)]
        trace = either(parts) if binding.kind is Kind.PARAMETER else together(parts)
        if binding.value and binding.path:
            whole = self._trace(target.at(binding.value))
            trace = whole if whole.source is Source.INDEX or not trace.pick else trace
        if trace.source in (Source.NOTHING, Source.INDEX):
            return trace if binding.kind is Kind.PARAMETER else self._controlled(target, trace)
        return INDEXED if self._is_retry(target) else self._controlled(target, trace)

    def _may_be_spread_into(self, parameter: Definition) -> bool:
        """`f(*divmod(index, n))` fills parameters, though how many is not known."""
        call = parameter.frame.site
        given = getattr(call.node, "args", ()) if call else ()
        if not call or any(each.is_inside(call) for each in assigned(parameter)):
            return False
        spread = (call.at(each.value) for each in given if each.star == "*")
        is_self = parameter.target.name == parameter.frame.scope.self_name
        return not is_self and any(self._trace(each).source is Source.INDEX for each in spread)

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
        others = (each for read in tries for each in definitions(read) if each.target != target)
        firsts = (each for each in others if not scope.is_inside(each.binding.target, loops[-1]))
        return any(self._definition(each).source is Source.INDEX for each in firsts)

    def _changes(self, variable: str, frame: Frame) -> Iterator[Trace]:
        """What the scope puts into a variable's object, as in `out.append(x)` and `f.seek(n)`."""
        scope = frame.scope
        for change in scope.changes.get(variable, ()):
            if isinstance(change, Binding):
                parts = [change.value] if change.value else []
            else:
                parts = [each.value for each in change.args]
            node = place_of(change)
            if not scope.is_in_handler(node):
                trace = together(self._trace(frame.at(part)) for part in parts)
                is_statement = isinstance(change, Binding) or isinstance(
                    scope.parent_of(node), cst.Expr
                )
                if is_statement:
                    yield self._controlled(frame.at(node), trace) if "." not in variable else trace
        for read in scope.reads.get(variable, ()):
            call = scope.parent_of(scope.parent_of(read) or read)
            filled = isinstance(call, cst.Call) and isinstance(scope.parent_of(call), cst.Expr)
            if filled and isinstance(call, cst.Call) and _helpers(frame.at(call)):
                others = (each.value for each in call.args if each.value is not read)
                yield only_index(together(self._trace(frame.at(each)) for each in others))

    def _attribute(self, site: Site) -> Trace:
        name = site.name
        for getter in implicit_calls(site.frame):
            if getter.site == site:
                return self._results(getter)
        if is_assigned_locally(site):
            local = either(map(self._definition, definitions(site)))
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
            value = self._trace(frame.at(binding.value)) if binding.value else NEUTRAL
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

    def _results(self, frame: Frame) -> Trace:
        return either(self.returned(frame.at(node)) for node in frame.scope.returned)

    def _call(self, site: Site, node: cst.Call) -> Trace:
        name, owner = last_name(node), receiver(node)
        if name == "len":
            return only_index(together(self._trace(site.at(each)) for each in node.args))
        given = together(self._trace(site.at(part)) for part in children(node))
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
            result = either(map(self._results, own))
            if result.source is not Source.NOTHING:
                return result
        if given.source is Source.INDEX or given.pick:
            return given
        if picks.takes_next(site):
            return self._controlled(site, Trace(Source.QUEUE, site))
        if picks.is_draw(site):
            return self._draw(site)
        looks_up = (
            name == "__getitem__"
            or (given.source is Source.CURSOR and _LOOKS_UP.search(name))
            or (given.source is Source.RANDOM and picks.reads_named_file(site))
        )
        return (
            given._replace(pick=site) if looks_up and given.source is not Source.NOTHING else given
        )

    def _is_given_index(self, site: Site, node: cst.Call) -> bool:
        """The helpers that pass the index on may each have their own name for it."""
        pending = [site.at(each.value) for each in node.args]
        for given in pending:
            for each in (d for d in definitions(given) if d.binding.kind is Kind.PARAMETER):
                if each.target == self.index:
                    return True
                pending += assigned(each) if each.frame.site else []
        return self.index.name in words(node).split()

    def _draw(self, call: Site) -> Trace:
        if self._is_seeded_by_index():
            return INDEXED
        if picks.draws_data(call):
            return Trace(Source.RANDOM, call)
        return NEUTRAL if picks.draws_option(call) else Trace(Source.RANDOM, None, call)

    def _subscript(self, site: Site, node: cst.Subscript) -> Trace:
        for callee in implicit_calls(site.frame):
            if callee.site == site:
                return NEUTRAL
        key = together(self._trace(site.at(each)) for each in node.slice)
        whole = together([self._trace(site.at(node.value)), key])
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
            for each in (length.scope.returned if length else ())
            if isinstance(each, cst.Call) and last_name(each) == "len" and each.args
        ]
        return (
            bool(dotted(data.node))
            and dotted(data.node) in counted
            and not picks.has_one_entry(data)
        )


def _helpers(call: Site) -> list[Frame]:
    """The functions and the dataset's own methods that a call enters."""
    owner = receiver(call.node)
    is_own = owner is not None and last_name(owner) in (call.scope.self_name, "super")
    if is_own and isinstance(call.frame.receiver, Instance):
        is_own = method(call.frame.receiver, call.name) is not None
    frames = callees(call) if is_own or is_plainly_named(call) else []
    return [frame for frame in frames if frame.receiver in (None, call.frame.receiver)]
