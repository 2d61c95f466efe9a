"""What a stream reads, and whether it ends."""

from __future__ import annotations

from dataclasses import dataclass, field

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.libraries.flows import Link
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.workers.stream_items import (
    counts,
    is_draw,
    is_own_making,
    is_sequential_read,
    passed_through,
)
from dplint.pipeline.workers.stream_origins import Origin, origin_of
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.backward import Step, trace_back
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import called_names, method_frame, own_frames
from dplint.semantics.conditions import can_run, truth_of
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.found import Found
from dplint.semantics.memo import shared
from dplint.semantics.names import definitions
from dplint.semantics.reach import reach
from dplint.semantics.tree import dotted, last_name, receiver, walk
from dplint.semantics.values import (
    Collection,
    Constant,
    Frame,
    Generator,
    Instance,
    Opaque,
    Site,
    Value,
    only,
)


@dataclass
class Stream:
    """`sources` are read from start to end, the same in every process."""

    dataset: Dataset
    sources: list[Site] = field(default_factory=list)
    roots: list[Frame] = field(default_factory=list)
    is_endless: bool = False
    complete: bool = True
    origins: set[Origin] = field(default_factory=set)
    """Of the objects that it reads and that are not the project's."""

    @property
    def reads_stream(self) -> bool:
        """Whether what it reads may be split by worker already."""
        return not self.origins <= {Origin.DATA, Origin.READER, Origin.FRESH}

    @property
    def code(self) -> Found[Frame]:
        own = self.dataset.sample_code
        inner = reach(each for each in self.roots if each not in own)
        is_whole = self.complete and inner.complete and len(own) < limits.REACH_FRAMES
        return Found([*own, *inner], is_whole)


def is_torch_stream(dataset: Dataset) -> bool:
    return libraries.STREAM_BASES.has_any(dataset.bases)


def frames_run_by(dataset: Dataset) -> list[Frame]:
    """The per-sample code, and for a stream also that of what it reads."""
    return stream_of(dataset).code if dataset.is_stream else dataset.sample_code


def stream_of(dataset: Dataset) -> Stream:
    made = dataset.made
    return _stream(made) if isinstance(made, Instance) else Stream(dataset, origins={Origin.STREAM})


@shared
def _stream(made: Instance) -> Stream:
    stream = Stream(Dataset(made))
    _Reader(stream).object(made)
    stream.sources = [each for each in stream.sources if not is_own_making(each, stream.dataset)]
    return stream


class _Reader:
    """Follows a stream's items back to where they come from."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._seen: set[object] = set()

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        self._stream.complete &= len(self._seen) <= limits.STREAM_PARTS
        return is_new and self._stream.complete

    def object(self, made: Instance) -> bool:
        start, step = method_frame(made, "__iter__"), method_frame(made, "__next__")
        if self._is_new(made):
            self._stream.roots += filter(None, (start, step))
            if start:
                self._function(start)
            if step:
                self._stepper(step)
        return bool(start or step)

    def _function(self, frame: Frame) -> None:
        scope = frame.scope
        if not self._is_new(frame):
            return
        self._stream.roots.append(frame)
        yields = [site for site in map(frame.at, scope.all(cst.Yield)) if can_run(site)]
        if not yields:
            for site in filter(can_run, map(frame.at, scope.returned)):
                self._iterable(site)
        for site in yields:
            self._yielded(site)

    def _yielded(self, site: Site) -> None:
        """The outermost loop that moves through data is the source. Others only repeat."""
        node = cst.ensure_type(site.node, cst.Yield)
        has_source = False
        for loop in map(site.at, reversed(site.scope.loops_around(node))):
            has_source |= self._loop(loop, site, is_inner=has_source)
        if isinstance(node.value, cst.From):
            self._iterable(site.at(node.value.item), is_inner=has_source)

    def _loop(self, loop: Site, item: Site, *, is_inner: bool) -> bool:
        node = loop.node
        if isinstance(node, cst.For):
            walked = loop.at(node.iter)
            if not counts(walked):
                self._iterable(walked, is_inner=is_inner)
                return True
            self._stream.is_endless |= walked.name == "count"
        elif is_endless(node) and not any(_leaves(loop, each) for each in walk(node)):
            self._stream.is_endless |= not is_inner
        calls = (loop.at(each) for each in walk(node) if isinstance(each, cst.Call))
        reads = [c for c in calls if is_sequential_read(c.node) or _reads_record(c, loop)]
        for read in reads:
            self._read(read, is_inner=is_inner)
        if reads or is_inner or not _is_chosen_by(item, loop):
            return bool(reads)
        self._stream.sources.append(loop.at(node.iter) if isinstance(node, cst.For) else loop)
        return True

    def _stepper(self, step: Frame) -> None:
        frames = own_frames(step)
        reads = [
            call for frame in frames for call in frame.calls() if is_sequential_read(call.node)
        ]
        for read in reads:
            self._read(read, is_inner=False)
        if reads:
            return
        if not any("StopIteration" in each.scope.reads for each in frames):
            self._stream.is_endless = True
        bindings = (each for f in frames for each in f.scope.all_bindings)
        counters = {dotted(each.target) for each in bindings if _steps(each)} - {""}
        for site in sources(step.returned()):
            keys = site.node.slice if isinstance(site.node, cst.Subscript) else ()
            if any(dotted(s.node) in counters for s in sources(map(site.at, keys))):
                self._stream.sources.append(site)
                return

    def _read(self, call: Site, *, is_inner: bool) -> None:
        given = given_to(call)
        owner = None if call.name == "load" else receiver(call.node)
        before = len(self._stream.sources)
        self._iterable(call.at(owner) if owner else given[0], is_inner=is_inner)
        # A split cannot be wrapped around what is read piece by piece.
        self._stream.sources[before:] = [call] * (len(self._stream.sources) > before)

    def _iterable(self, site: Site, *, is_inner: bool = False) -> None:
        """Notes the site if it is stored data. Any code that it stands for is read instead."""
        if not self._is_new(site):
            return
        stream, is_data, endings = self._stream, False, []
        was_endless = stream.is_endless
        trace = trace_back([site], Link.CONTENTS, passed_through)
        stream.complete &= trace.complete
        for end in trace.ends:
            route = [step.site for step in end.route()]
            if any(hints.SHARED_SOURCE.search(each.name) for each in route):
                continue
            for value in (each for each in end.site.values() if each != Constant(None)):
                stream.is_endless = any(map(_cycles, route))
                is_data |= self._is_data(value, end)
                endings.append(stream.is_endless)
        # The stream is endless through the alternatives only if it is so through each.
        stream.is_endless = was_endless or (bool(endings) and all(endings))
        if is_data and not is_inner:
            stream.sources.append(site)

    def _is_data(self, value: Value, end: Step) -> bool:
        stream, site = self._stream, end.site
        if isinstance(value, Generator):
            self._function(value.frame)
            return False
        if loader_of(value):
            stream.origins.add(Origin.STREAM)
        elif isinstance(value, Collection):
            for inner in flattened(only(value)):
                if not isinstance(inner, Opaque | Collection):
                    self._is_data(inner, end)
            return not _counts_only(site)
        elif isinstance(value, Instance) and not end.path:
            is_read, dataset = self.object(value), Dataset(value)
            # With no method to read it by, this is a mixin or an heir of some library's class.
            is_foreign = not is_read and (dataset.indexer is None or dataset.splits_itself)
            if is_foreign or (value != stream.dataset.made and is_torch_stream(dataset)):
                stream.origins.add(Origin.STREAM)
            return not is_read
        elif isinstance(value, Opaque):
            owner = receiver(site.node)
            is_drawn = site.name in known.RESAMPLES and not _builds(site, stream.dataset)
            if is_drawn or (owner and hints.SHARED_SOURCE.search(last_name(owner))):
                return False
            kept = (each.site for each in end.route() if each.site.is_own_attribute)
            origin = origin_of(value, [site.name, *(each.name for each in kept)])
            stream.origins.add(origin)
            return origin is not Origin.FRESH and not _counts_only(site)
        return truth_of(value) is not False


def _builds(site: Site, dataset: Dataset) -> bool:
    """What is drawn as the dataset is built is the same in every worker."""
    if site.scope.name == "__init__":
        return site.frame.receiver == dataset.made
    return dataset.made.site is not None and site.scope is dataset.made.site.scope


def _cycles(site: Site) -> bool:
    return libraries.ENDLESS_ITERATORS.has_any(called_names(site))


def _counts_only(site: Site) -> bool:
    """A comprehension that makes so many items, and looks none up by its count."""
    node = site.node
    if not isinstance(node, cst.GeneratorExp | cst.ListComp):
        return False
    targets = {dotted(each) for each in walk(node.for_in.target)} - {""}
    return not any(dotted(each) in targets for each in walk(node.elt))


def _steps(binding: Binding) -> bool:
    """`n += 1`, or `n = n + 1`."""
    parts = walk(binding.value) if isinstance(binding.value, cst.BinaryOperation) else ()
    return binding.kind is Kind.AUGMENTED or dotted(binding.target) in map(dotted, parts)


def _leaves(loop: Site, node: cst.CSTNode) -> bool:
    is_own = isinstance(node, cst.Break) and loop.scope.loops_around(node)[0] is loop.node
    return (is_own or isinstance(node, cst.Return)) and can_run(loop.at(node))


def _reads_record(call: Site, loop: Site) -> bool:
    """`file.read(n)` or `pickle.load(file)`, of a file that was opened before the loop."""
    given = given_to(call) if call.name in ("read", "load") else []
    owner = receiver(call.node) if call.name == "read" else None
    found = definitions(call.at(owner) if owner else given[0]) if given else []
    return "seek" not in call.scope.reads_by_word and any(
        each.value
        and each.value.name == "open"
        and not call.scope.is_inside(each.binding.target, loop.node)
        for each in found
    )


def _is_chosen_by(item: Site, loop: Site) -> bool:
    """Whether the item is looked up, or worked out, from the loop's count."""
    value = cst.ensure_type(item.node, cst.Yield).value
    if value is None or not varies_with([item.at(value)], loop):
        return False
    parts = list(sources([item.at(value)]))
    keys = [s.at(k) for s in parts if isinstance(s.node, cst.Subscript) for k in s.node.slice]
    if any(varies_with([key], loop, skip=is_draw) for key in keys):
        return True
    return not any(is_draw(s.node) or hints.SHARED_SOURCE.search(s.name) for s in parts)
