"""From a function to the datasets and loaders whose workers run it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import options
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import (
    Dataset,
    datasets_in,
    datasets_of,
    has_dataset_base,
    is_dataset_class,
    objects_of,
    wrappers_made_by,
)
from dplint.pipeline.data.hf_trainers import trainer_of
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.workers.streams import frames_run_by
from dplint.pipeline.workers.worker_pools import UNSEEN, Readers, readers_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites
from dplint.semantics.callers import constructions
from dplint.semantics.calls import called_names, function_values, is_plainly_named, method_frame
from dplint.semantics.classes import family_of, inherits, library_bases, lineage
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import use_pattern
from dplint.semantics.reach import reach
from dplint.semantics.tree import words
from dplint.semantics.values import Class, Frame, Instance, Site

_TRANSFORM_ENTRIES = ("__call__", "forward", "transform")


class WorkerCode(NamedTuple):
    """What a worker runs for each sample or batch.

    For a transform that no dataset is seen to apply, `is_seen` is false.
    """

    frames: list[Frame]
    readers: Readers
    dataset: Dataset | None = None
    is_seen: bool = True


def is_related(frame: Frame, other: Frame) -> bool:
    """Whether the two can be methods of one object."""
    mine, theirs = frame.receiver, other.receiver
    if not (isinstance(mine, Instance) and isinstance(theirs, Instance)):
        return True
    if mine.site and theirs.site:
        return mine.site.node is theirs.site.node
    return inherits(mine.cls, theirs.cls.scope) or inherits(theirs.cls, mine.cls.scope)


def worker_code_with(users: list[Frame]) -> Iterator[WorkerCode]:
    """The code of each dataset or collate function that may run one of the functions."""
    scopes, is_seen = {each.scope for each in users}, False
    for runner in _runners(users):
        if isinstance(runner, Dataset):
            frames = frames_run_by(runner)
        else:
            frames = reach(runner.collate_frames())
        if any(frame.scope in scopes for frame in frames):
            is_seen = True
            if isinstance(runner, Dataset):
                yield WorkerCode(frames, readers_of(runner), runner)
            else:
                yield WorkerCode(frames, UNSEEN._replace(loaders=[runner]))
    for owner in () if is_seen else dict.fromkeys(each.receiver for each in users):
        if isinstance(owner, Instance) and (owner.site is None or owner.site.scope.is_function):
            yield from _as_transforms(owner.cls)


def _runners(users: list[Frame]) -> Iterator[Dataset | Loader]:
    """The datasets and loaders that call the functions, or are given them or their objects."""
    pending, climbed, found = list(users), set(), set()
    for frame in islice(pending, limits.FRAMES_TO_A_DATASET):
        owner = frame.receiver
        key = owner if isinstance(owner, Instance) else frame.scope
        if key in climbed or not frame.scope.is_function:
            continue
        climbed.add(key)
        own = _as_datasets(owner) if isinstance(owner, Instance) else []
        # A dataset's methods run elsewhere only if one of them collates.
        is_settled = bool(own) and frame.scope in {f.scope for d in own for f in frames_run_by(d)}
        starts = () if is_settled else _handles_on(frame)
        for each in chain(own, chain.from_iterable(map(_receivers, starts))):
            if isinstance(each, Frame):
                pending += () if own else [each]
            elif each not in found:
                found.add(each)
                yield each


def _handles_on(frame: Frame) -> Iterator[Site]:
    """Where the method's object is made, or the function is named."""
    owner, scope, analysis = frame.receiver, frame.scope, frame.analysis
    if isinstance(owner, Instance):
        made = (
            [owner] if owner.site else (o for c in family_of(owner.cls) for o in constructions(c))
        )
        yield from (each.site for each in made if each.site)
    elif isinstance(scope.node, cst.Lambda) and frame.outer:
        yield frame.outer.at(scope.node)
    else:
        paths = analysis.users_mentioning(scope.name, scope.module)
        for module in map(analysis.project.module, paths):
            for user in analysis.frames_matching(use_pattern(scope.name), module):
                for site in map(user.at, user.scope.reads_by_word.get(scope.name, ())):
                    if any(getattr(each, "scope", None) is scope for each in site.values()):
                        yield site


def _receivers(start: Site) -> Iterator[Dataset | Loader | Frame]:
    """The loaders and datasets that an object gets to, and the code that makes or uses it."""
    yield from start.frame.stack()
    yield from _made_in(start.frame)
    for act, site in follow(start, _into_wrappers, limits.FORWARD_STEPS):
        if act is not Act.PASSED:
            yield from site.frame.stack()
            continue
        made = site.values()
        loaders = [each for v in made if (each := loader_of(v) or trainer_of(v))]
        for loader in loaders:
            yield from datasets_of(loader)
            yield loader
        yield from () if loaders else datasets_in(made)


@memoized(nothing)
def _made_in(frame: Frame) -> list[Dataset]:
    """An object is often handed to a dataset that is made beside it, with no loader in sight."""
    return [
        dataset
        for call in filter(is_plainly_named, frame.calls())
        if any(isinstance(v, Class) and has_dataset_base(v) for v in function_values(call))
        for dataset in datasets_in(call.values())
    ]


def _into_wrappers(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    names = called_names(call)
    given = (each for name in libraries.TRANSFORM_ARGUMENTS for each in argument_sites(call, name))
    if wrappers := wrappers_made_by(call):
        yield from wrappers
    elif (options.LOADERS | options.HF_TRAINERS).has_any(names):
        yield Use(Act.PASSED, call)
    elif (libraries.TRANSFORM_WRAPPERS | options.PARTIALS).has_any(names):
        yield Holder(call)
        yield from [Use(Act.PASSED, call)] * (holder.site in given)


def _as_datasets(owner: Instance) -> list[Dataset]:
    if owner.site:
        return [Dataset(owner)] if is_dataset_class(owner.cls) else []
    return [d for cls in filter(is_dataset_class, family_of(owner.cls)) for d in objects_of(cls)]


def _as_transforms(cls: Class) -> Iterator[WorkerCode]:
    """A callable class that is named or registered as a transform, in a program that has torch."""
    for member in family_of(cls) if cls.analysis.mentioning("torch") else ():
        scopes = [each.scope for each in lineage(member)]
        decorators = (words(d) for each in scopes for d in getattr(each.node, "decorators", ()))
        names = chain((each.name for each in scopes), library_bases(member), decorators)
        if any(map(hints.TRANSFORM_CLASS.search, names)):
            entries = (method_frame(Instance(member), name) for name in _TRANSFORM_ENTRIES)
            if frames := reach(filter(None, entries)):
                yield WorkerCode(frames, UNSEEN, is_seen=False)
