"""Which loaders read a dataset, with how many workers, and what runs when a worker starts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from dplint import libraries
from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset, has_dataset_base, wrappers_made_by
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names, invoke
from dplint.semantics.classes import library_bases, methods_matching
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.memo import memoized
from dplint.semantics.patterns import word_pattern
from dplint.semantics.reach import reach
from dplint.semantics.values import Constant, Frame, Instance, Opaque, Site, Value

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_BUILDS_LOADER = re.compile(r"Loader\s*\(")
_WORKER = re.compile(r"(?i)worker")
_STARTS_WORKER = re.compile(r"(?i)worker.*(init|seed)|(init|seed|setup).*worker")
_TAKES_DATASET = re.compile(r"(?:info|get_worker_info\(\))\.dataset\b")


class Workers(NamedTuple):
    """A reader that has workers, or may have. No `site` means that none is in sight."""

    site: Site | None
    certain: bool


class Readers(NamedTuple):
    """`handovers` are the other library calls that receive the dataset."""

    loaders: list[Loader]
    wrappers: list[Dataset]
    trainers: list[Site]
    handovers: list[Site]
    is_private: bool
    """The project iterates over it by itself, and lets nobody else have it."""


UNSEEN = Readers([], [], [], [], False)


def is_sharding_wrapper(site: Site) -> bool:
    """Whether the called or named function splits a stream among the workers."""
    names = called_names(site) or [getattr(value, "name", "") for value in site.values()]
    return known.SHARDING_WRAPPERS.has_any(names)


def readers_of(dataset: Dataset) -> Readers:
    return _readers(dataset.made) if isinstance(dataset.made, Instance) else _of_library(dataset)


def _of_library(dataset: Dataset) -> Readers:
    return _sorted_out(dataset.made, [dataset.made.site] if dataset.made.site else [])


@memoized(lambda _: UNSEEN)
def _readers(made: Instance) -> Readers:
    starts = [made.site] if made.site else []
    for frame in methods_matching(made, _BUILDS_LOADER):
        starts += map(frame.at, frame.scope.reads.get(frame.scope.self_name, ()))
    return _sorted_out(made, starts)


def _sorted_out(made: Value, starts: list[Site]) -> Readers:
    uses = [use for start in starts for use in follow(start, _onwards, limits.FORWARD_STEPS)]
    loaders, trainers, handovers = [], [], []
    for call in (use.site for use in uses if use.act is Act.PASSED):
        built = [call.frame.receiver] if call.name == "__init__" else call.values()
        if found := [loader for each in built if each and (loader := loader_of(each))]:
            loaders += found
        elif known.TRAINERS.has_any([*called_names(call), *_own_bases(call)]):
            trainers.append(call)
        else:
            handovers.append(call)
    holders = (site.frame.receiver for use in uses for site in use.site.stack())
    outer = [Dataset(h) for h in holders if isinstance(h, Instance) and has_dataset_base(h.cls)]
    wrappers = [each for each in dict.fromkeys(outer) if each.made != made]
    acts = {use.act for use in uses}
    is_private = Act.STARTED in acts and Act.RETURNED not in acts and not wrappers
    return Readers(list(dict.fromkeys(loaders)), wrappers, trainers, handovers, is_private)


def _own_bases(call: Site) -> list[str]:
    """Of the object that a call of a library's constructor makes, directly or by `super()`."""
    made = [call.frame.receiver] if call.name == "__init__" else call.values()
    return [name for each in made if isinstance(each, Instance) for name in library_bases(each.cls)]


def _onwards(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    names = called_names(call)
    if wrappers := wrappers_made_by(call):
        yield from wrappers
    elif libraries.ITERATORS.has_any(names) or call.name == "tqdm":
        yield Use(Act.STARTED, call)
    elif libraries.BYSTANDERS.has_any(names):
        return
    elif (
        not holder.path
        or known.SELF_SHARDING_STREAMS.has_any(names)
        or any(map(loader_of, call.values()))
    ):
        yield Use(Act.PASSED, call)


def loader_workers(loader: Loader, fewest: int = 1) -> Workers | None:
    counts = [each.value for each in loader.switches("num_workers")]
    enough = [each for each in counts if not isinstance(each, int) or each >= fewest]
    certain = any(isinstance(each, int) for each in enough)
    return Workers(loader.site, certain) if enough else None


def _trainer_workers(trainer: Site, fewest: int) -> Workers | None:
    for settings in argument_values(trainer, "args", 1):
        if not isinstance(settings, Opaque) or not known.TRAINER_SETTINGS.made(settings.name):
            return Workers(trainer, False)
        for count in argument_values(settings.site, "dataloader_num_workers"):
            if not isinstance(count, Constant):
                return Workers(trainer, False)
            if isinstance(count.value, int) and count.value >= fewest:
                return Workers(trainer, True)
    return None


def workers_of(readers: Readers, analysis: Analysis, fewest: int = 1) -> Workers | None:
    """The surest sign of at least `fewest` workers. None if the code shows that there are not."""
    if not (readers.loaders or readers.trainers):
        is_open = not readers.is_private and _may_use_workers(analysis)
        return Workers(None, False) if is_open else None
    found = [loader_workers(each, fewest) for each in readers.loaders]
    found += (_trainer_workers(each, fewest) for each in readers.trainers)
    return max(filter(None, found), key=lambda each: each.certain, default=None)


def _may_use_workers(analysis: Analysis) -> bool:
    """False for a project that builds its own loaders and never speaks of workers."""
    project = analysis.project
    if analysis.mentioning("num_workers"):
        return True
    codes = [
        project.module(path).code for path in analysis.mentioning("DataLoader")[: limits.FILES]
    ]
    building = [code for code in codes if _BUILDS_LOADER.search(code)]
    return not building or any("**" in code or _WORKER.search(code) for code in building)


def start_functions(loader: Loader) -> list[Frame]:
    """The loader's `worker_init_fn`. The worker's id is the parameter that nothing fills."""
    given = loader.values("worker_init_fn")
    return [frame for value in given for frame in invoke(value, loader.site)]


def start_code(readers: Readers, analysis: Analysis) -> list[Frame]:
    """What runs as a worker starts. Where that is not known, all that the project has for it."""
    given = (value for loader in readers.loaders for value in loader.values("worker_init_fn"))
    if not readers.loaders or any(isinstance(value, Opaque) for value in given):
        return _project_start_code(analysis.root_frame)
    return list(reach(f for loader in readers.loaders for f in start_functions(loader)))


@memoized(lambda _: [])
def _project_start_code(root: Frame) -> list[Frame]:
    analysis, project = root.analysis, root.analysis.project
    paths = [
        *root.analysis.mentioning("worker_init_fn"),
        *root.analysis.mentioning("get_worker_info"),
    ]
    pattern = word_pattern("get_worker_info", "worker_id")
    frames: Iterable[Frame] = (
        frame
        for path in list(dict.fromkeys(paths))[: limits.FILES]
        for frame in analysis.frames_matching(pattern, project.module(path))
        if frame.scope.is_function
        and (_STARTS_WORKER.search(frame.scope.name) or frame.scope.may_mention(_TAKES_DATASET))
    )
    return list(reach(frames, depth=3))
