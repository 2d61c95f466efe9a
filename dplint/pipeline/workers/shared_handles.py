"""Handles that are opened before a loader's workers start, and that all of them read through."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import libcst as cst

from dplint.pipeline.datasets import Dataset, has_dataset_base, is_dataset_class
from dplint.pipeline.frameworks import samples as known
from dplint.pipeline.gpu.transfers import starts_fresh_workers
from dplint.pipeline.samples.storage import Store, binding_of, own_accesses
from dplint.pipeline.samples.touches import touches_of
from dplint.pipeline.workers.handles import HandleTracer, Held, file_suffixes, may_keep_handle
from dplint.pipeline.workers.worker_lives import fewest_workers
from dplint.pipeline.workers.worker_pools import readers_of, start_code, workers_of
from dplint.semantics.arguments import argument_sites, passed_sites
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import evident_callees, invoke, method_frame, reach, setup_frames
from dplint.semantics.classes import class_mentions, lineage, method
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.control import Guard
from dplint.semantics.patterns import store_pattern, word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import dotted, last_name, receiver, subscript_key, words
from dplint.semantics.values import Frame, Instance, Site, may_coincide

_MOST_READER_FRAMES = 40
_SET_UP = ("__init__", "__post_init__", "setup", "prepare_data")
_PER_SAMPLE = ("__getitem__", "__getitems__", "__iter__", "__next__", "get")
_COUNT = re.compile(r"(?i)count|cnt|\blen\b|length|total|rows")
_PROCESS_CHECK = word_pattern(*known.PROCESS_CHECKS)


class SharedHandle(NamedTuple):
    """`trigger` is the call that opens a lazy handle too early."""

    noun: str
    corrupts: bool
    opening: Site
    read: Site
    trigger: Site | None
    loader: Site | None
    certain: bool

    @property
    def places(self) -> list[Site]:
        """Where it can be reported, best first."""
        owners = (site.frame.receiver for site in (self.opening, self.read))
        in_dataset = any(isinstance(o, Instance) and has_dataset_base(o.cls) for o in owners)
        outer = [] if in_dataset else [*self.opening.stack()[1:], *self.read.stack()[1:]]
        return [self.opening, self.read, *outer]


def shared_handles(dataset: Dataset) -> Iterator[SharedHandle]:
    if not isinstance(dataset.made, Instance) or not _may_open(dataset, dataset.made):
        return
    main = _MainProcess(dataset, dataset.made)
    tracer, seen = HandleTracer(main.runs), set()
    code = dict.fromkeys([*dataset.sample_code, *_indexed_readers(dataset)])
    frames = (frame for frame in code if _may_hold(frame, dataset))
    for read in (site for frame in frames for site in _uses(frame)):
        for held in tracer.held(read):
            if held.nesting or not held.keeper or held.opening.node in seen:
                continue
            if _reads_through(read, held) and _is_left_open(held.opening, dataset.made):
                seen.add(held.opening.node)
                if not main.releases(held, tracer) and not _is_reopened(held, dataset):
                    yield from _with_workers(dataset, held, read, main.trigger(held.keeper))


def _may_open(dataset: Dataset, made: Instance) -> bool:
    """Whether the dataset's classes, its maker or the code that it runs may keep a handle."""
    scopes = [cls.scope for cls in lineage(made.cls)]
    scopes += (site.scope for site in (made.site.stack() if made.site else ()))
    for frame in dataset.sample_code:
        scopes.append(frame.scope.owner or frame.scope)
    given = (v for site in passed_sites(made.arguments) for v in site.evident_values())
    scopes += (c.scope for each in given if isinstance(each, Instance) for c in lineage(each.cls))
    if made.site and any(
        isinstance(p, cst.With) for p, _ in made.site.scope.ancestors(made.site.node)
    ):
        return True
    built = (call for frame in setup_frames(made) for call in frame.calls())
    helpers = (
        f.scope.owner or f.scope
        for call in built
        if not receiver(call.node)
        for f in evident_callees(call)
    )
    return any(
        may_keep_handle(scope) for each in (dict.fromkeys(scopes), helpers) for scope in each
    )


def _indexed_readers(dataset: Dataset) -> Iterator[Frame]:
    """The code behind `self.store[key]`, where that is an object of the project but no dataset."""
    frames = [frame for frame in dataset.sample_code if frame.receiver == dataset.made]
    for frame in islice(frames, _MOST_READER_FRAMES):
        for access in own_accesses(frame):
            parent = frame.scope.parent_of(access.node)
            for value in access.values() if isinstance(parent, cst.Subscript) else ():
                is_reader = isinstance(value, Instance) and not is_dataset_class(value.cls)
                getter = method(value, "__getitem__") if isinstance(value, Instance) else None
                for entered in reach(invoke(getter, access)) if is_reader and getter else ():
                    frames.append(entered)
                    yield entered


def _is_left_open(opening: Site, made: Instance) -> bool:
    """What `with` opens lasts only for a dataset that is made in the block."""
    scope = opening.scope
    item = scope.parent_of(opening.node)
    block = scope.parent_of(item) if isinstance(item, cst.WithItem) else None
    makers = made.site.stack() if made.site else []
    return not block or any(s.is_inside(opening.at(block)) for s in makers)


def _may_hold(frame: Frame, dataset: Dataset) -> bool:
    """Transforms are most of the code, and open nothing. A reader does, or its maker."""
    owner = frame.receiver
    if not isinstance(owner, Instance) or owner == dataset.made:
        return True
    scopes = [
        *(cls.scope for cls in lineage(owner.cls)),
        *([owner.site.scope] if owner.site else []),
    ]
    return any(map(may_keep_handle, scopes))


def _uses(frame: Frame) -> Iterator[Site]:
    """The expressions that are indexed, looped over, passed on or asked to act."""
    scope = frame.scope
    kinds = (cst.Attribute, cst.Subscript, cst.Name, cst.Call)
    for node in (each for kind in kinds for each in scope.all(kind)):
        parent = scope.parent_of(node)
        is_looped = isinstance(parent, cst.For | cst.CompFor) and parent.iter is node
        is_method = isinstance(parent, cst.Attribute) and frame.at(parent).is_called
        is_streamed = isinstance(parent, cst.Return) and scope.name == "__iter__"
        if (
            is_looped
            or is_method
            or is_streamed
            or isinstance(parent, cst.Subscript | cst.Arg | cst.From)
        ):
            yield frame.at(node)


def _reads_through(use: Site, held: Held) -> bool:
    scope = use.scope
    parent = scope.parent_of(use.node)
    if not can_run(use) or not may_coincide(conditions_along(use), conditions_along(held.opening)):
        return False
    if held.kind is known.NPZ:
        key = subscript_key(parent) if isinstance(parent, cst.Subscript) else None
        suffixes = file_suffixes(held.opening) if key else set()
        is_named = isinstance(key, cst.BaseString) and not argument_sites(held.opening, "mmap_mode")
        return ".npz" in suffixes or (is_named and ".npy" not in suffixes)
    if isinstance(parent, cst.Arg):
        call = use.at(scope.parent_of(parent) or parent)
        inspects = call.name in ("len", "isinstance", "hasattr", "print", "type", "str", "id")
        return isinstance(call.node, cst.Call) and not inspects and not evident_callees(call)
    return not (isinstance(parent, cst.Attribute) and last_name(parent) in known.POSITIONLESS)


class _MainProcess:
    """The code that runs on a dataset before a loader copies it into workers."""

    def __init__(self, dataset: Dataset, made: Instance) -> None:
        self._dataset, self._made = dataset, made

    @cached_property
    def _frames(self) -> list[Frame]:
        lengths = filter(None, map(self._dataset.method, ("__len__", "len")))
        return list(reach([*setup_frames(self._made)[:1], *lengths, *self._peeks]))

    @cached_property
    def _peeks(self) -> dict[Frame, Site]:
        """What the scope that makes the dataset calls on it, as in `dataset[0]`."""
        found, maker = {}, self._made.site
        for touch in touches_of(self._dataset):
            name = "__getitem__" if isinstance(touch.node, cst.Subscript) else touch.name
            frame = method_frame(self._made, name)
            if frame and maker and touch.scope is maker.scope and self._precedes_loading(touch):
                found[frame] = touch
        return found

    def _precedes_loading(self, touch: Site) -> bool:
        scope = touch.scope
        loops = (each for each in scope.all(cst.For) if "loader" in words(each.iter).lower())
        return all(scope.order[touch.node] < scope.order[each] for each in list(loops)[-1:])

    def _entries_to(self, scope: Scope) -> list[Frame]:
        return [frame for frame in self._frames if frame.scope is scope]

    def runs(self, store: Store) -> bool:
        stack = store.site.stack()
        names = [site.scope.name for site in stack]
        if names[-1] not in _PER_SAMPLE and (
            not stack[-1].scope.is_function or {*names} & {*_SET_UP}
        ):
            return True
        if self._entries_to(store.site.scope):
            return True
        if store.site.frame.receiver:
            return False
        return any(map(_is_set_up, call_stacks(store.site)))

    def trigger(self, store: Store) -> Site | None:
        for frame in self._entries_to(store.site.scope):
            root = [*frame.stack()][-1]
            if root not in setup_frames(self._made):
                calls = (each.site for each in frame.stack() if each.site)
                return self._peeks.get(root) or [None, *calls][-1]
        return None

    def releases(self, held: Held, tracer: HandleTracer) -> bool:
        """Whether the handle is closed or dropped again before the workers start."""
        assert held.keeper
        keeper = held.keeper
        homes = (site.frame for site in (*held.opening.stack(), *keeper.site.stack()))
        for frame in dict.fromkeys([*self._frames, *homes]):
            for call in frame.calls():
                owner = receiver(call.node)
                if owner and call.name in ("close", "clear", "release") and _undoes(call, held):
                    closed = (h.opening.node for h in tracer.held(call.at(owner)) if not h.is_view)
                    if last_name(owner) == keeper.name or held.opening.node in closed:
                        return True
        entries = (frame.site for frame in self._entries_to(keeper.site.scope) if frame.site)
        calls = [site for entry in entries for site in entry.stack()]
        return any(_drops_after(site, keeper.name) for site in (*keeper.site.stack(), *calls))


def _undoes(close: Site, held: Held) -> bool:
    """A script closes its files when it is done, and a method, before it returns."""
    scope = close.scope
    opened = (scope.order[each.node] for each in held.opening.stack() if each.scope is scope)
    is_later = all(each < scope.order[close.node] for each in opened)
    return is_later and scope.owner is not None and not scope.is_in_handler(close.node)


def _is_set_up(stack: list[Site]) -> bool:
    names = {site.scope.name for site in stack}
    owners = (site.frame.receiver for site in stack if site.scope.name in _SET_UP)
    holders = (each.cls.scope.name for each in owners if isinstance(each, Instance))
    return names.isdisjoint(_PER_SAMPLE) and any("data" in name.lower() for name in holders)


def _drops_after(site: Site, name: str) -> bool:
    scope, step = site.scope, site.scope.step_of(site.node)
    for later in scope.flow.after(step) if step else ():
        if isinstance(later, cst.Del) and name in words(later).split():
            return True
        is_emptied = isinstance(later, cst.Assign) and words(later.value) in ("None", "", "dict")
        if is_emptied and isinstance(later, cst.Assign) and not scope.is_in_handler(later):
            targets = (each.target for each in later.targets)
            if any(isinstance(t, cst.Attribute) and t.attr.value == name for t in targets):
                return True
    return False


def _is_reopened(held: Held, dataset: Dataset) -> bool:
    """Whether each worker replaces the handle that it inherits."""
    assert held.keeper
    keeper, owner = held.keeper, held.keeper.site.frame.receiver
    if isinstance(owner, Instance):
        if class_mentions(owner.cls, _PROCESS_CHECK):
            return True
    elif keeper.site.scope.module.scope.may_mention(_PROCESS_CHECK):
        return True
    for frame in dataset.sample_code:
        stores = (
            frame.at(n) for n in frame.scope.all(cst.Attribute) if n.attr.value == keeper.name
        )
        if any(binding_of(each) and _replaces(each) for each in stores):
            return True
    return _is_reopened_at_start(keeper, dataset)


def _replaces(store: Site) -> bool:
    """Not if it waits for the attribute to be empty, or for a read to reach the end."""
    scope = store.scope
    tests = (words(g.test) for site in store.stack() for g in site.scope.guards_of(site.node))
    earlier = (
        n
        for n in scope.reads.get(dotted(store.node), ())
        if scope.order[n] < scope.order[store.node]
    )
    is_rewind = any(isinstance(scope.step_of(node), cst.Assign | cst.For) for node in earlier)
    is_rewind = is_rewind or any(map(_compares_counts, scope.guards_of(store.node)))
    return store.name not in " ".join(tests).split() and not is_rewind


def _compares_counts(guard: Guard) -> bool:
    text = words(guard.test)
    return (
        isinstance(guard.test, cst.Comparison)
        and bool(_COUNT.search(text))
        and "worker" not in text
    )


def _is_reopened_at_start(keeper: Store, dataset: Dataset) -> bool:
    assignment = store_pattern(keeper.name)
    setters = {each.name for each in keeper.site.scope.module.scope.matching(assignment)}
    return any(
        frame.scope.may_mention(assignment) or any(call.name in setters for call in frame.calls())
        for frame in start_code(readers_of(dataset), dataset.analysis)
    )


def _with_workers(
    dataset: Dataset, held: Held, read: Site, trigger: Site | None
) -> Iterator[SharedHandle]:
    assert held.keeper
    readers, kind, owner = readers_of(dataset), held.kind, held.keeper.site.frame.receiver
    workers = workers_of(readers, dataset.analysis)
    loaders = [each for each in readers.loaders if each.switches("num_workers")]
    is_dropped = isinstance(owner, Instance) and method_frame(owner, "__getstate__") is not None
    if workers is None or (is_dropped and not kind.corrupts):
        return
    # A spawned worker gets only what is pickled, and runs the modules afresh.
    if is_dropped or not isinstance(owner, Instance):
        if loaders and all(map(starts_fresh_workers, loaders)):
            return
        if is_dropped and dataset.analysis.project.mentioning("set_start_method"):
            return
    is_direct = not any(map(conditions_along, (held.opening, read))) or trigger is not None
    certain = kind.corrupts and is_direct and any(fewest_workers(each) > 1 for each in loaders)
    yield SharedHandle(kind.noun, kind.corrupts, held.opening, read, trigger, workers.site, certain)
