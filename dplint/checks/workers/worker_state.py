"""Changes to a loader's dataset that its running workers never see."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.workers.state_changes import change_by, change_by_method, changes_to_helpers
from dplint.libraries import samples as known
from dplint.libraries.workers import RELOAD_OPTION
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import Change, own_accesses, own_changes
from dplint.pipeline.data.touches import members_through, touches_of
from dplint.pipeline.loops.passes import Usage, usage_of
from dplint.pipeline.loops.repetition import repeated_passes
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.workers.worker_lives import Persistence, fewest_workers, persistence
from dplint.pipeline.workers.worker_pools import program_frames
from dplint.pipeline.workers.worker_starts import any_start_code, takes_dataset
from dplint.semantics.arguments import argument_sites
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import method_frame
from dplint.semantics.conditions import can_run, conditions_along, truth
from dplint.semantics.flow import Act
from dplint.semantics.tree import dotted, last_name, walk, words
from dplint.semantics.values import Instance, Site, may_coincide


class Barrier(enum.Enum):
    """Why the workers miss the change."""

    PERSISTENT = enum.auto()
    MID_PASS = enum.auto()
    SAMPLER = enum.auto()
    CALLERS_LOADER = enum.auto()


class UnseenChange(NamedTuple):
    """`site` makes the change, through `change` if it is a call. `cause` keeps the workers."""

    barrier: Barrier
    site: Site
    change: Change
    cause: Site | None = None
    certain: bool = False
    is_harmless: bool = False


def changes_behind(loader: Loader) -> Iterator[UnseenChange]:
    """The changes made to a loader's dataset while its workers run."""
    workers = loader.switches("num_workers")
    if not workers:
        return
    kept, usage = persistence(loader), usage_of(loader)
    if not kept and not any(isinstance(each.node, cst.For) for each in usage.consumers):
        return
    datasets = datasets_of(loader)
    touches = [site for act, site in usage.uses if act is Act.TOUCHED]
    restarts = [each for each in touches if hints.RESTART.search(each.name)]
    accesses = [access for each in touches for access in members_through(each)]
    accesses += (touch for each in datasets for touch in touches_of(each))
    hooked = list(_in_epoch_hooks(loader)) if kept and usage.lightning else []
    loops = _epoch_loops(usage) if kept else []
    helped = changes_to_helpers(loader, datasets) if loops else {}
    restarts += _rebuilds(loader, loops)
    is_sure = fewest_workers(loader) > 0 and any(isinstance(d.made, Instance) for d in datasets)
    found = False
    for access in dict.fromkeys([*accesses, *hooked, *helped]):
        if not isinstance(access.node, cst.Attribute) or not can_run(access):
            continue
        is_hook = usage.lightning and access.scope.name in known.EPOCH_HOOKS
        if kept and (
            (is_hook and not _reloads(loader))
            or _is_between(access, loops, restarts)
            or (not restarts and _parts_phases(access, usage))
        ):
            barrier, cause, when = Barrier.PERSISTENT, kept.site, kept.conditions
            certain = kept.certain and access not in hooked
        elif any(_interrupts(access, each) for each in usage.consumers) and not restarts:
            barrier, cause, when = Barrier.MID_PASS, workers[0].site, workers[0].conditions
            certain = False  # The next epoch gets it, which may be enough.
        else:
            continue
        if not may_coincide(conditions_along(access), when):
            continue
        if change := helped.get(access) or change_by(access, datasets):
            found = True
            is_harmless = barrier is Barrier.MID_PASS and _is_occasional(access, usage)
            yield UnseenChange(barrier, access, change, cause, certain and is_sure, is_harmless)
    if kept and not found and not restarts:
        yield from _epoch_set_elsewhere(usage, kept, is_looped=bool(loops))


def _is_occasional(access: Site, usage: Usage) -> bool:
    """A refresh every so many steps is merely put off until the next epoch."""
    tests = (node for each in access.scope.guards_of(access.node) for node in walk(each.test))
    operators = (getattr(node, "operator", None) for node in tests)
    return any(isinstance(each, cst.Modulo) for each in operators) and bool(_epoch_loops(usage))


def _epoch_loops(usage: Usage) -> list[Site]:
    """Those that pass over the loader again without building it again."""
    built = usage.loader.site.stack()
    loops = (each.loop for each in repeated_passes(usage))
    return [loop for loop in loops if not any(site.is_inside(loop) for site in built)]


def _rebuilds(loader: Loader, loops: list[Site]) -> list[Site]:
    """Where an epoch loop puts another loader into this one's variable."""
    steps = (site.scope.step_of(site.node) for site in loader.site.stack())
    targets = (each.targets[0].target for each in steps if isinstance(each, cst.Assign))
    names = {dotted(part) for each in targets for part in walk(each)} - {""}
    bindings = (
        (loop, b) for loop in loops for n in sorted(names) for b in loop.scope.bindings.get(n, ())
    )
    return [loop.at(b.target) for loop, b in bindings if loop.at(b.target).is_inside(loop)]


def _parts_phases(access: Site, usage: Usage) -> bool:
    """One pass lies before the change and another after it, as in training in two stages."""
    scope, conditions = access.scope, conditions_along(access)
    starts = (site for start in usage.starts for site in start.stack() if site.scope is scope)
    met = (each for each in starts if may_coincide(conditions_along(each), conditions))
    return len({scope.order[each.node] < scope.order[access.node] for each in met}) == 2


def _is_between(access: Site, loops: list[Site], restarts: list[Site]) -> bool:
    def runs_in(site: Site, loop: Site) -> bool:
        return any(each.is_inside(loop) for stack in call_stacks(site) for each in stack)

    return any(
        runs_in(access, loop) and not any(runs_in(each, loop) for each in restarts)
        for loop in loops
    )


def _interrupts(access: Site, consumer: Site) -> bool:
    """It is made between two batches of a pass that then goes on."""
    loop = consumer.node
    if not isinstance(loop, cst.For) or not access.is_inside(consumer.at(loop.body)):
        return False
    blocks = (p for p, _ in access.scope.ancestors(access.node) if isinstance(p, cst.IndentedBlock))
    last = next(blocks, loop.body).body[-1]
    return not (isinstance(last, cst.SimpleStatementLine) and isinstance(last.body[-1], cst.Break))


def _epoch_set_elsewhere(
    usage: Usage, kept: Persistence, *, is_looped: bool
) -> Iterator[UnseenChange]:
    """A `set_epoch` that the loader's own method, a framework or a callback passes on."""
    loader = usage.loader
    is_rebuilt = any(
        s.scope.loops_around(s.node) for each in call_stacks(loader.site) for s in each
    )
    if is_rebuilt or usage.role is Role.EVALUATION or _reloads(loader):
        return
    datasets = datasets_of(loader)
    forwarder = (
        method_frame(loader.made, "set_epoch") if isinstance(loader.made, Instance) else None
    )
    for access in (
        a for own in (own_accesses(forwarder) if forwarder else ()) for a in members_through(own)
    ):
        if change := change_by(access, datasets):
            yield UnseenChange(Barrier.PERSISTENT, access, change, kept.site)
            return
    is_prepared = bool(usage.preparations)
    if is_looped and not is_prepared and not any(each.name == "run" for each in usage.starts):
        return
    for dataset in datasets:
        change = change_by_method(dataset, "set_epoch")
        if change and not _is_set_in_workers(change, dataset):
            yield UnseenChange(Barrier.PERSISTENT, change.site, change, kept.site)
            return


def _is_set_in_workers(change: Change, dataset: Dataset) -> bool:
    """By the samples' own code, or by a collate function that asks for the worker's copy."""
    if any(c.name == change.name for frame in dataset.sample_code for c in own_changes(frame)):
        return True
    asking = filter(takes_dataset, any_start_code(dataset.analysis.root_frame))
    return any(call.name == "set_epoch" for frame in asking for call in frame.calls())


def _in_epoch_hooks(loader: Loader) -> Iterator[Site]:
    """Lightning's hooks reach the training data through the trainer."""
    analysis, names = loader.analysis, {site.name for site in loader.sites("dataset")}
    for frame in program_frames(analysis, *sorted(known.EPOCH_HOOKS), strays=True):
        is_hook = frame.scope.name in known.EPOCH_HOOKS
        for site in map(frame.at, frame.scope.all(cst.Attribute) if is_hook else ()):
            owner = cst.ensure_type(site.node, cst.Attribute).value
            if site.name == "dataset" and "train_dataloader" in words(owner):
                yield from members_through(site)
            elif last_name(owner) in names and "datamodule" in words(owner):
                yield site


def _reloads(loader: Loader) -> bool:
    """Whether Lightning may be told to build its loaders again."""
    frames = program_frames(loader.analysis, RELOAD_OPTION, strays=True)
    calls = (call for frame in frames for call in frame.calls())
    given = (site for call in calls for site in argument_sites(call, RELOAD_OPTION))
    return any(truth(site) is not False for site in given)
