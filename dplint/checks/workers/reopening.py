"""Whether each worker replaces a handle that it has inherited."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.checks.workers.handles import Held
from dplint.checks.workers.main_process import MainProcess, releases_in
from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.storage import binding_of
from dplint.pipeline.workers.worker_pools import frames_beyond, readers_of
from dplint.pipeline.workers.worker_starts import start_code
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names, own_frames, setup_frames
from dplint.semantics.classes import methods_matching
from dplint.semantics.dependence import sources
from dplint.semantics.patterns import word_pattern
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import Frame, Instance, Site


class Reopening(enum.Enum):
    NEVER = enum.auto()
    REFUSED = enum.auto()
    """The worker opens it while it still has the inherited one, which the library forbids."""
    IN_EACH_WORKER = enum.auto()


def reopening(held: Held, dataset: Dataset, code: list[Frame]) -> Reopening:
    """`code` is what runs for each sample."""
    if _has_fork_hook(held):
        return Reopening.IN_EACH_WORKER
    at_start = list(_run_at_start(held, dataset))
    in_samples = [site for frame in code for site in _accesses(frame, held.name)]
    releases = [site for frame in at_start for site in releases_in(frame, held)]
    if not (
        releases
        or any(binding_of(site) for frame in at_start for site in _accesses(frame, held.name))
        or any(
            _is_by_process(each) or (binding_of(each) and _replaces(each)) for each in in_samples
        )
    ):
        return Reopening.NEVER
    releases += (site for frame in code for site in releases_in(frame, held))
    return Reopening.REFUSED if held.kind.exclusive and not releases else Reopening.IN_EACH_WORKER


def may_be_replaced_unseen(held: Held, dataset: Dataset, main: MainProcess) -> bool:
    """Whether code past a limit of the search may close the handle or open it anew."""
    analysis = dataset.analysis
    searches = [dataset.sample_code, main.frames, start_code(readers_of(dataset), analysis)]
    return any(
        any(releases_in(frame, held)) or any(map(binding_of, _accesses(frame, held.name)))
        for frame in frames_beyond(searches, analysis, held.name)
        if frame.scope.name != "__init__"
    )


def _accesses(frame: Frame, name: str) -> Iterator[Site]:
    """The reads and the assignments of an attribute, or of a module's variable."""
    scope = frame.scope
    stored = (each.target for each in scope.all_bindings if last_name(each.target) == name)
    is_global = name in scope.shared_names
    yield from (frame.at(each) for each in stored if is_global or isinstance(each, cst.Attribute))
    yield from map(frame.at, scope.reads_by_word.get(name, ()))


def _is_by_process(access: Site) -> bool:
    """It is replaced or emptied after a test of the process, or is looked up by the process."""
    parent = access.scope.parent_of(access.node)
    if isinstance(parent, cst.Subscript) and _asks_for_process(map(access.at, parent.slice)):
        return True
    tests = (site.at(g.test) for site in access.stack() for g in site.scope.guards_of(site.node))
    is_changed = binding_of(access) or (parent and last_name(parent) in ("clear", "pop", "close"))
    return bool(is_changed) and _asks_for_process(tests)


def _asks_for_process(sites: Iterable[Site]) -> bool:
    calls = (each for each in sources(sites) if each.name in known.PROCESS_CHECKS.words)
    return any(known.PROCESS_CHECKS.has_any(called_names(each)) for each in calls)


def _has_fork_hook(held: Held) -> bool:
    owner, module = held.keeper.frame.receiver, held.keeper.scope.module
    frames = [held.keeper.frame, held.keeper.analysis.any_call_of(module.scope)]
    frames += setup_frames(owner) if isinstance(owner, Instance) else ()
    calls = (c for frame in frames for c in frame.calls() if c.name in known.FORK_HOOKS.words)
    return any(known.FORK_HOOKS.has_any(called_names(each)) for each in calls)


def _replaces(store: Site) -> bool:
    """Not if it waits for the attribute to be empty, or for a read to reach the end."""
    scope = store.scope
    tests = [site.at(g.test) for site in store.stack() for g in site.scope.guards_of(site.node)]
    reads = scope.reads.get(dotted(store.node), ())
    earlier = (scope.step_of(each) for each in reads if scope.order[each] < scope.order[store.node])
    return not (
        any(store.name in words(each.node).split() for each in tests)
        or any(isinstance(each, cst.Assign | cst.For) for each in earlier)
        or any(map(_compares_counts, tests))
    )


def _compares_counts(test: Site) -> bool:
    """One side is a length, or something that the object counts up or sets back to 0."""
    parts = map(test.at, walk(test.node)) if isinstance(test.node, cst.Comparison) else ()
    for part in parts:
        stores = (each.binding for each in stored_definitions(part) if part.is_own_attribute)
        if part.name == "len" or any(
            each.kind is Kind.AUGMENTED or getattr(each.value, "value", "") == "0"
            for each in stores
        ):
            return True
    return False


def _run_at_start(held: Held, dataset: Dataset) -> Iterator[Frame]:
    """With the methods of the handle's owner that they call by name, on the worker's copy."""
    starts, owner = start_code(readers_of(dataset), dataset.analysis), held.keeper.frame.receiver
    yield from starts
    names = sorted({call.name for frame in starts for call in frame.calls()} - {""})
    for made in dict.fromkeys([owner, dataset.made]) if names else ():
        if isinstance(made, Instance):
            named = methods_matching(made, word_pattern(*names))
            yield from (f for each in named if each.scope.name in names for f in own_frames(each))
