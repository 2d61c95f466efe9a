"""Whether code takes one worker's share of its data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.workers.worker_pools import is_sharding_wrapper, program_frames
from dplint.pipeline.workers.worker_starts import is_worker_info, takes_dataset
from dplint.semantics.calls import evident_callees, is_plainly_named
from dplint.semantics.conditions import can_run
from dplint.semantics.names import free_reads
from dplint.semantics.tree import last_name, walk
from dplint.semantics.values import Frame, Site

_WORKER_CODE = re.compile(r"worker|shard|Shard")
_ANY_CODE = re.compile(r"\w")
_NO_SHARE = ("seed", "dataset")
"""The members of `get_worker_info()` by which no share is chosen."""


def may_split(frame: Frame) -> bool:
    declared = frame.analysis.project.declared.sharding_wrappers
    return bool(declared) or frame.scope.may_mention(_WORKER_CODE)


def worker_splits(frames: Iterable[Frame], idle: tuple[str, ...] = _NO_SHARE) -> Iterator[Site]:
    """Where code takes one worker's share. To seed by worker is not to take one."""
    for frame in filter(may_split, frames):
        for call in filter(can_run, frame.calls()):
            if call.name in known.WORKER_INFO.words:
                yield from _uses_beyond_seeds(call, set(), idle)
            elif (
                call.name in known.PIPE_SHARDERS
                or (hints.WORKER.search(call.name) and not evident_callees(call))
                or (is_plainly_named(call) and is_sharding_wrapper(call))
            ):
                yield call
        reads = frame.scope.reads_by_word
        stages = (frame.at(n) for w in known.SHARDING_WRAPPERS.words for n in reads.get(w, ()))
        yield from filter(is_sharding_wrapper, stages)


def has_own_share(frames: list[Frame]) -> bool:
    """The number of workers is the same in each, so it alone tells none apart."""
    return any(worker_splits(frames, (*_NO_SHARE, "num_workers")))


def takes_same_share(frames: list[Frame]) -> bool:
    """The share goes by the number of workers alone, so that each of them takes the same one."""
    cuts = (
        isinstance(parent, cst.Slice) or last_name(parent) == "islice"
        for split in worker_splits(frames)
        for parent, _ in split.scope.ancestors(split.node)
    )
    return any(cuts) and not has_own_share(frames)


def deals_out(starts: list[Frame]) -> bool:
    """A `worker_init_fn` that takes the worker's id to its copy of the dataset, and not to seed."""
    for frame in filter(takes_dataset, starts):
        scope = frame.scope
        ids = (n for each in scope.positional[-1:] for n in scope.reads.get(each.name.value, ()))
        if any(worker_splits([frame])) or any(
            any(_uses_beyond_seeds(frame.at(each), set(), _NO_SHARE)) for each in ids
        ):
            return True
    return False


def _uses_beyond_seeds(site: Site, seen: set[Site], idle: tuple[str, ...]) -> Iterator[Site]:
    """Where what is worked out from this node ends up, other than in seeds and messages."""
    if site in seen or not can_run(site):
        return
    seen.add(site)
    scope, onward = site.scope, None
    for parent, child in scope.ancestors(site.node):
        name = last_name(parent)
        if isinstance(parent, cst.Call) and child is not parent.func:
            is_seed = name in known.GENERATORS.words or hints.SEEDING.search(name)
            called = evident_callees(site.at(parent)) if is_seed else ()
            is_stream = any(each.scope.all(cst.Yield) for each in called)
            if (is_seed and not is_stream) or hints.MESSAGE.search(name):
                return
        elif _seeds_an_order(site.at(parent)) or (
            isinstance(parent, cst.Attribute) and name in idle
        ):
            return
        elif isinstance(parent, cst.NamedExpr):
            for read in scope.reads.get(last_name(parent.target), ()):
                yield from _uses_beyond_seeds(site.at(read), seen, idle)
        elif isinstance(parent, cst.If | cst.IfExp) and child is parent.test:
            refuses_workers = any(isinstance(each, cst.Raise) for each in walk(parent))
            if _asks_if_in_worker(site.at(child)) and not refuses_workers:
                return
            break
        elif isinstance(parent, cst.Return) and site.frame.site and _is_numbers(site.at(child)):
            onward = [site.frame.site]
        elif isinstance(parent, cst.Assign) and child is parent.value:
            target = parent.targets[0].target
            if isinstance(target, cst.Attribute) and hints.SEEDING.search(target.attr.value):
                return
            if all(map(_is_local, walk(target))):
                names = [each.value for each in walk(target) if isinstance(each, cst.Name)]
                onward = [site.at(read) for each in names for read in scope.reads.get(each, ())]
                onward += (read for each in names for read in free_reads(each, site.frame))
            elif site.at(target).is_own_attribute and _is_arithmetic(child):
                onward = _reads_of(site.at(target)) or None
            if onward and not _is_numbers(site.at(child)):
                onward = None
    if onward is None:
        yield site
    for each in onward or ():
        yield from _uses_beyond_seeds(each, seen, idle)


def _seeds_an_order(argument: Site) -> bool:
    """As in `rows.shuffle(seed=worker)`, which leaves every row in."""
    keyword = argument.node.keyword if isinstance(argument.node, cst.Arg) else None
    call = argument.scope.parent_of(argument.node) if keyword else None
    is_order = call is not None and last_name(call) in known.SHUFFLES
    return bool(is_order and keyword and hints.SEEDING.search(keyword.value))


def _is_arithmetic(value: cst.CSTNode) -> bool:
    """A call that is given the id may take a share by it."""
    return not any(isinstance(each, cst.Arg) for each in walk(value))


def _reads_of(attribute: Site) -> list[Site]:
    """By its name in the whole program, since other objects may be handed the stream."""
    name, analysis = attribute.name, attribute.analysis
    project, frames = analysis.project, list(program_frames(analysis, name))
    if project.program_with(name, analysis.module, rf"""["']{name}["']"""):
        return []
    # A search of the code does not see into f-strings.
    for path in project.program_with(name, analysis.module, rf"\{{[^{{}}]*\.{name}\b"):
        frames += analysis.frames_matching(_ANY_CODE, project.module(path))
    reads = (frame.at(n) for frame in frames for n in frame.scope.reads_by_word.get(name, ()))
    return [each for each in reads if isinstance(each.node, cst.Attribute)]


def _is_local(target: cst.CSTNode) -> bool:
    return not isinstance(target, cst.Attribute | cst.Subscript)


def _is_numbers(site: Site) -> bool:
    """Not yet a share of something, as a slice is."""
    return not any(isinstance(each, cst.Slice | cst.CompIf) for each in walk(site.node))


def _asks_if_in_worker(test: Site) -> bool:
    node = test.node
    if isinstance(node, cst.UnaryOperation):
        node = node.expression
    elif isinstance(node, cst.Comparison) and last_name(node.comparisons[0].comparator) == "None":
        node = node.left
    return is_worker_info(test.at(node.value if isinstance(node, cst.NamedExpr) else node))
