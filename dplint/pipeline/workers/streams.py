"""What a stream reads, and whether it ends."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.workers.stream_origins import Origin, may_hold_splitting, origin_of
from dplint.pipeline.workers.worker_pools import is_sharding_wrapper
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import called_names, evident_callees, method_frame, own_frames
from dplint.semantics.conditions import can_run, truth_of
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources, varies_with
from dplint.semantics.memo import shared
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.tree import dotted, last_name, receiver, walk
from dplint.semantics.values import Constant, Frame, Generator, Instance, Opaque, Site, Value

_DEEPEST = 18
_RESAMPLES = known.DRAWS - known.SHUFFLES - {"sample"}
_SHARED_SOURCE = re.compile(r"(?i)queue|socket|consumer|redis|kafka|(^|_)envs?$|replay")


@dataclass
class Stream:
    """`sources` are read from start to end, the same in every process."""

    dataset: Dataset
    sources: list[Site] = field(default_factory=list)
    roots: list[Frame] = field(default_factory=list)
    is_endless: bool = False
    is_delegated: bool = False
    """It reads another stream, which splits itself or answers for not doing so."""
    wraps_unknown: bool = False
    """It reads some dataset that it was given, in a project where none splits itself."""

    @property
    def code(self) -> list[Frame]:
        inner = [each for each in self.roots if each not in self.dataset.sample_code]
        return [*self.dataset.sample_code, *reach(inner)]


def is_torch_stream(dataset: Dataset) -> bool:
    return libraries.STREAM_BASES.has_any(dataset.bases)


def frames_run_by(dataset: Dataset) -> list[Frame]:
    """The per-sample code, and for a stream also that of what it reads."""
    return stream_of(dataset).code if dataset.is_stream else dataset.sample_code


def stream_of(dataset: Dataset) -> Stream:
    made = dataset.made
    return _stream(made) if isinstance(made, Instance) else Stream(dataset, is_delegated=True)


@shared
def _stream(made: Instance) -> Stream:
    stream = Stream(Dataset(made))
    _Reader(stream).object(made, 0)
    return stream


class _Reader:
    """Follows a stream's items back to where they come from."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._seen: set[object] = set()

    def _is_new(self, key: object, depth: int) -> bool:
        is_new = key not in self._seen and depth <= _DEEPEST
        self._seen.add(key)
        return is_new

    def object(self, made: Instance, depth: int) -> bool:
        start, step = method_frame(made, "__iter__"), method_frame(made, "__next__")
        if self._is_new(made, depth):
            self._stream.roots += filter(None, (start, step))
            if start:
                self._function(start, depth + 1)
            if step:
                self._stepper(step, depth + 1)
        return bool(start or step)

    def _function(self, frame: Frame, depth: int) -> None:
        scope = frame.scope
        if not self._is_new(frame, depth):
            return
        self._stream.roots.append(frame)
        yields = [site for site in map(frame.at, scope.all(cst.Yield)) if can_run(site)]
        if not yields:
            for site in filter(can_run, map(frame.at, scope.returned)):
                self._iterable(site, depth)
        for site in yields:
            self._yielded(site, depth)

    def _yielded(self, site: Site, depth: int) -> None:
        """The outermost loop that moves through data is the source. Others only repeat."""
        node = cst.ensure_type(site.node, cst.Yield)
        has_source = False
        for loop in map(site.at, reversed(site.scope.loops_around(node))):
            has_source |= self._loop(loop, site, depth, is_inner=has_source)
        if isinstance(node.value, cst.From):
            self._iterable(site.at(node.value.item), depth, is_inner=has_source)

    def _loop(self, loop: Site, item: Site, depth: int, *, is_inner: bool) -> bool:
        node = loop.node
        if isinstance(node, cst.For):
            walked = loop.at(node.iter)
            if not _counts(walked):
                self._iterable(walked, depth, is_inner=is_inner)
                return True
            self._stream.is_endless |= walked.name == "count"
        elif is_endless(node) and not any(_leaves(loop, each) for each in walk(node)):
            self._stream.is_endless |= not is_inner
        calls = (loop.at(each) for each in walk(node) if isinstance(each, cst.Call))
        reads = [c for c in calls if _is_sequential_read(c.node) or _reads_record(c, loop)]
        for read in reads:
            self._read(read, depth, is_inner=is_inner)
        if reads or is_inner or not _is_chosen_by(item, loop):
            return bool(reads)
        self._stream.sources.append(loop.at(node.iter) if isinstance(node, cst.For) else loop)
        return True

    def _stepper(self, step: Frame, depth: int) -> None:
        frames = own_frames(step)
        reads = [
            call for frame in frames for call in frame.calls() if _is_sequential_read(call.node)
        ]
        for read in reads:
            self._read(read, depth, is_inner=False)
        if reads:
            return
        if not any(each.scope.may_mention(word_pattern("StopIteration")) for each in frames):
            self._stream.is_endless = True
        bindings = (each for f in frames for each in f.scope.all_bindings)
        counters = {dotted(each.target) for each in bindings if _steps(each)} - {""}
        for site in sources(step.returned()):
            keys = site.node.slice if isinstance(site.node, cst.Subscript) else ()
            if any(dotted(s.node) in counters for s in sources(map(site.at, keys))):
                self._stream.sources.append(site)
                return

    def _read(self, call: Site, depth: int, *, is_inner: bool) -> None:
        given = given_to(call)
        owner = None if call.name == "load" else receiver(call.node)
        before = len(self._stream.sources)
        self._iterable(call.at(owner) if owner else given[0], depth, is_inner=is_inner)
        # A split cannot be wrapped around what is read piece by piece.
        self._stream.sources[before:] = [call] * (len(self._stream.sources) > before)

    def _iterable(self, site: Site, depth: int, *, is_inner: bool = False) -> None:
        if self._is_new(site, depth) and self._is_data(site, depth + 1) and not is_inner:
            self._stream.sources.append(site)

    def _is_data(self, site: Site, depth: int) -> bool:
        """Whether the expression is stored data. Any code that it stands for is read instead."""
        node = site.node
        if depth > _DEEPEST or _SHARED_SOURCE.search(site.name):
            return False
        if isinstance(node, cst.GeneratorExp | cst.ListComp):
            walked = site.at(node.for_in.iter)
            targets = {dotted(each) for each in walk(node.for_in.target)} - {""}
            if _counts(walked):
                return any(dotted(each) in targets for each in walk(node.elt))
            return self._is_data(walked, depth + 1)
        if isinstance(node, cst.Call):
            names = called_names(site)
            if is_sharding_wrapper(site):
                self._stream.is_delegated = True
            if site.name in _RESAMPLES:
                return False
            if known.STREAM_WRAPPERS.has_any(names) or site.name == "tqdm":
                self._stream.is_endless |= libraries.ENDLESS_ITERATORS.has_any(names)
                given = given_to(site)
                given = given[1:] if site.name in ("map", "filter", "starmap") else given
                given = given if site.name in ("zip", "chain", "map") else given[:1]
                return self._any_data(given, depth)
            if site.name == "__iter__" and (owner := receiver(node)) and not evident_callees(site):
                return self._is_data(site.at(owner), depth + 1)
            if frames := [f for f in evident_callees(site) if f.scope.name != "__init__"]:
                return True in [self._returns_data(each, depth) for each in frames]
        values = list(site.values())
        for inner in flattened(site.values()):
            if inner not in values and not isinstance(inner, Opaque):
                self._is_value_data(inner, site, depth)
        return self._is_any_data(values, site, depth)

    def _is_any_data(self, alternatives: list[Value], site: Site, depth: int) -> bool:
        """The stream is endless through them only if it is so through each."""
        stream, answers, endings = self._stream, [], []
        was_endless = stream.is_endless
        for value in (each for each in alternatives if each != Constant(None)):
            stream.is_endless = False
            answers.append(self._is_value_data(value, site, depth))
            endings.append(stream.is_endless)
        stream.is_endless = was_endless or (bool(endings) and all(endings))
        return any(answers)

    def _returns_data(self, frame: Frame, depth: int) -> bool:
        if frame.scope.all(cst.Yield):
            self._function(frame, depth)
            return False
        self._stream.roots.append(frame)
        return self._any_data(filter(can_run, frame.returned()), depth)

    def _any_data(self, sites: Iterable[Site], depth: int) -> bool:
        answers = [self._is_data(each, depth + 1) for each in sites]
        return any(answers)

    def _is_value_data(self, value: Value, site: Site, depth: int) -> bool:
        stream = self._stream
        if isinstance(value, Generator):
            self._function(value.frame, depth)
            return False
        if loader_of(value):
            stream.is_delegated = True
        elif isinstance(value, Instance):
            inner = Dataset(value)
            stream.is_delegated |= value != stream.dataset.made and is_torch_stream(inner)
            if self.object(value, depth):
                return False
            # With neither method, this is a mixin or an heir of some library's class.
            stream.is_delegated |= inner.indexer is None
        elif isinstance(value, Opaque):
            return self._is_unknown_data(value, site, depth)
        return truth_of(value) is not False

    def _is_unknown_data(self, value: Opaque, use: Site, depth: int) -> bool:
        made, stream = value.site, self._stream
        if (
            made != use
            and isinstance(made.node, cst.Call)
            and known.STREAM_WRAPPERS.made(value.name)
        ):
            return self._is_data(made, depth + 1)
        owner = receiver(made.node)
        if made.name in _RESAMPLES or (owner and _SHARED_SOURCE.search(last_name(owner))):
            return False
        origin = origin_of(value, use)
        if origin is not Origin.DATA and may_hold_splitting(use.analysis, origin):
            stream.is_delegated = True
        stream.wraps_unknown |= origin is Origin.DATASET
        return origin is not Origin.CALLBACK


def _steps(binding: Binding) -> bool:
    """`n += 1`, or `n = n + 1`."""
    parts = walk(binding.value) if isinstance(binding.value, cst.BinaryOperation) else ()
    return binding.kind is Kind.AUGMENTED or dotted(binding.target) in map(dotted, parts)


def _counts(walked: Site) -> bool:
    node = walked.node
    if isinstance(node, cst.Call) and walked.name == "tqdm" and node.args:
        return _counts(walked.at(node.args[0].value))
    return isinstance(node, cst.Call) and walked.name in ("range", "trange", "count")


def _leaves(loop: Site, node: cst.CSTNode) -> bool:
    is_own = isinstance(node, cst.Break) and loop.scope.loops_around(node)[0] is loop.node
    return (is_own or isinstance(node, cst.Return)) and can_run(loop.at(node))


def _is_sequential_read(node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Call) or last_name(node) not in known.SEQUENTIAL_READS:
        return False
    owner = receiver(node)
    if owner is None:
        return last_name(node) == "next" and bool(node.args)
    # `soundfile.read(path)` and `file.read()` take one whole thing.
    return last_name(node) != "read" or bool(re.search(r"(?i)cap|video", last_name(owner)))


def _reads_record(call: Site, loop: Site) -> bool:
    """`file.read(n)` or `pickle.load(file)`, of a file that was opened before the loop."""
    given = given_to(call) if call.name in ("read", "load") else []
    owner = receiver(call.node) if call.name == "read" else None
    found = definitions(call.at(owner) if owner else given[0]) if given else []
    return not call.scope.may_mention(word_pattern("seek")) and any(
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
    if any(varies_with([key], loop, skip=_is_draw) for key in keys):
        return True
    return not any(_is_draw(s.node) or _SHARED_SOURCE.search(s.name) for s in parts)


def _is_draw(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and last_name(node) in known.DRAWS
