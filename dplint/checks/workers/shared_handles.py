"""Handles that are opened before a loader's workers start, and that all of them read through."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from dplint.checks.workers.handles import Held, file_suffixes, handles_in, may_keep_handle
from dplint.checks.workers.main_process import MainProcess
from dplint.checks.workers.reopening import Reopening, may_be_replaced_unseen, reopening
from dplint.libraries import handles as known
from dplint.libraries.workers import START_METHOD_SETTERS
from dplint.pipeline.data.datasets import Dataset, has_dataset_base, is_dataset_class, objects_of
from dplint.pipeline.data.storage import own_accesses
from dplint.pipeline.devices.transfers import starts_fresh_workers
from dplint.pipeline.jobs.guessed import is_guessed, is_read_by_hand
from dplint.pipeline.workers.worker_lives import fewest_workers
from dplint.pipeline.workers.worker_pools import program_frames, readers_of, workers_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, argument_values, passed_sites
from dplint.semantics.calls import called_names, evident_callees, invoke, method_frame, setup_frames
from dplint.semantics.classes import lineage, method
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.modules import Module
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import last_name, receiver, subscript_key
from dplint.semantics.values import Frame, Instance, Site, is_always, may_coincide


class SharedHandle(NamedTuple):
    """`trigger` is the call that opens a lazy handle too early."""

    noun: str
    corrupts: bool
    opening: Site
    read: Site
    trigger: Site | None
    loader: Site | None
    certain: bool
    is_refused: bool
    """The workers try to open it again, which fails while they have the inherited one."""
    is_tolerated: bool
    """One worker alone reads it, or it may never meet any."""
    is_repeat: bool = False
    """The reader is in another file, and another of its datasets answers for it."""

    @property
    def places(self) -> list[Site]:
        """Where it can be reported, best first."""
        owners = (site.frame.receiver for site in (self.opening, self.read))
        in_dataset = any(isinstance(o, Instance) and has_dataset_base(o.cls) for o in owners)
        outer = [] if in_dataset else [*self.opening.stack()[1:], *self.read.stack()[1:]]
        return [self.opening, self.read, *outer]


def shared_handles(dataset: Dataset) -> Iterator[SharedHandle]:
    for found in _shared_handles(dataset):
        rivals = (
            each for rival in _ranked_before(dataset, found) for each in _shared_handles(rival)
        )
        is_repeat = any(
            each.opening.node is found.opening.node and each.certain >= found.certain
            for each in rivals
        )
        yield found._replace(is_repeat=is_repeat)


def _ranked_before(dataset: Dataset, found: SharedHandle) -> Iterator[Dataset]:
    """The datasets in other files that may use the same reader, in an order that all agree on."""
    analysis, home = dataset.analysis, found.opening.scope.module
    if home is analysis.module:
        return

    def rank(module: Module) -> tuple[bool, str, Path]:
        return module is not home, "".join(module.code.split()), module.path

    paths = analysis.users_mentioning("__getitem__", home)
    for module in sorted(map(analysis.project.module, paths), key=rank):
        if rank(module) >= rank(analysis.module):
            return
        classes = map(
            analysis.class_of, classes_matching(module.scope, word_pattern("__getitem__"))
        )
        yield from (each for cls in filter(has_dataset_base, classes) for each in objects_of(cls))


def _shared_handles(dataset: Dataset) -> Iterator[SharedHandle]:
    if not isinstance(dataset.made, Instance) or not _may_open(dataset, dataset.made):
        return
    main, seen = MainProcess(dataset, dataset.made), set()
    code = list(dict.fromkeys([*dataset.sample_code, *_indexed_readers(dataset)]))
    frames = (frame for frame in code if _may_hold(frame, dataset))
    for read in (site for frame in frames for site in _uses(frame)):
        for held in handles_in(read):
            if held.opening.node in seen or not can_run(held.keeper) or not main.runs(held.keeper):
                continue
            if _reads_through(read, held) and _is_left_open(held.opening, dataset.made):
                seen.add(held.opening.node)
                is_released = main.releases(held, conditions_along(read))
                if not is_released and not may_be_replaced_unseen(held, dataset, main):
                    yield from _with_workers(dataset, held, read, main, code)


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
    for frame in islice(frames, limits.READER_FRAMES):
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
    if owner == dataset.made or (not isinstance(owner, Instance) and frame.site is None):
        return True
    if not isinstance(owner, Instance):  # A helper has its own handle, or its caller's.
        assert frame.site is not None
        return may_keep_handle(frame.scope.module.scope) or _may_hold(frame.site.frame, dataset)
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
        inspects = call.name in known.INSPECTORS
        return isinstance(call.node, cst.Call) and not inspects and not evident_callees(call)
    return not (isinstance(parent, cst.Attribute) and last_name(parent) in known.POSITIONLESS)


def _with_workers(
    dataset: Dataset, held: Held, read: Site, main: MainProcess, code: list[Frame]
) -> Iterator[SharedHandle]:
    if (reopened := reopening(held, dataset, code)) is Reopening.IN_EACH_WORKER:
        return
    readers, kind, owner = readers_of(dataset), held.kind, held.keeper.frame.receiver
    workers = workers_of(readers, dataset.analysis)
    loaders = [each for each in readers.loaders if each.switches("num_workers")]
    is_dropped = isinstance(owner, Instance) and method_frame(owner, "__getstate__") is not None
    if workers is None or (is_dropped and not kind.corrupts):
        return
    # A spawned worker gets only what is pickled, and runs the modules afresh.
    if is_dropped or not isinstance(owner, Instance):
        if loaders and all(map(starts_fresh_workers, loaders)):
            return
        if is_dropped and _may_spawn(dataset):
            return
    trigger = main.trigger(held.keeper)
    is_direct = not any(map(conditions_along, (held.opening, read))) or trigger is not None
    certain = kind.corrupts and is_direct and any(fewest_workers(each) > 1 for each in loaders)
    is_refused = reopened is Reopening.REFUSED
    places = held.opening, read, trigger, workers.site
    is_tolerated = kind == known.LMDB and not is_refused
    is_tolerated = is_tolerated and (not workers.site or main.opens_on_demand(held))
    is_tolerated |= not is_refused and not workers_of(readers, dataset.analysis, 2)
    is_tolerated |= not is_refused and (is_guessed(dataset) or is_read_by_hand(dataset))
    certain &= not is_refused
    yield SharedHandle(kind.noun, kind.corrupts, *places, certain, is_refused, is_tolerated)


def _may_spawn(dataset: Dataset) -> bool:
    frames = program_frames(dataset.analysis, *START_METHOD_SETTERS.words)
    calls = (call for frame in frames for call in frame.calls())
    return any(
        START_METHOD_SETTERS.has_any(called_names(call))
        and not is_always(argument_values(call, "method", 0), "fork")
        for call in calls
        if call.name in START_METHOD_SETTERS.words
    )
