"""Which loaders read a dataset, and with how many workers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.configs.files import Experiment
from dplint.configs.nodes import paths_to
from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset, has_dataset_base, wrappers_made_by
from dplint.pipeline.data.hf_trainers import Trainer, trainer_of
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.semantics import limits
from dplint.semantics.callers import callers, constructions
from dplint.semantics.calls import called_names
from dplint.semantics.classes import methods_matching
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.found import Found
from dplint.semantics.memo import memoized
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, last_name, subscript_key
from dplint.semantics.values import Frame, Instance, Opaque, Site, Value

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_BUILDS_LOADER = re.compile(r"Loader\s*\(")


class Workers(NamedTuple):
    """A reader that has workers, or may have. No `site` means that none is in sight."""

    site: Site | None
    certain: bool


class Readers(NamedTuple):
    """`handovers` are the other library calls that receive the dataset."""

    loaders: list[Loader]
    wrappers: list[Dataset]
    trainers: list[Trainer]
    handovers: list[Site]
    is_private: bool
    """The project iterates over it by itself, and lets nobody else have it."""
    is_only_looked_at: bool = False
    """Samples are picked from it, as by `data[0]`, and it is not seen to go anywhere."""


UNSEEN = Readers([], [], [], [], False)


def is_sharding_wrapper(site: Site) -> bool:
    """Whether the called or named function splits a stream among the workers."""
    names = called_names(site) or [getattr(value, "name", "") for value in site.values()]
    return known.SHARDING_WRAPPERS.has_any(names)


def readers_of(dataset: Dataset) -> Readers:
    made = dataset.made
    if not isinstance(made, Instance):
        return _of_library(dataset)
    readers = _readers(made)
    # Such an object stands for the class's unseen ones, unless one with a loader is in sight.
    if readers.is_only_looked_at and any(_readers(e).loaders for e in constructions(made.cls)):
        return readers._replace(is_private=True)
    return readers


def _of_library(dataset: Dataset) -> Readers:
    return _sorted_out(dataset.made, [dataset.made.site] if dataset.made.site else [])


@memoized(lambda _: UNSEEN)
def _readers(made: Instance) -> Readers:
    starts = [made.site] if made.site else []
    for frame in methods_matching(made, _BUILDS_LOADER):
        starts += map(frame.at, frame.scope.reads.get(frame.scope.self_name, ()))
    return _sorted_out(made, starts)


def _sorted_out(made: Value, starts: list[Site]) -> Readers:
    found_uses = [follow(start, _onwards, limits.FORWARD_STEPS) for start in starts]
    uses = list(chain.from_iterable(found_uses))
    loaders, trainers, handovers = [], [], []
    for call in (use.site for use in uses if use.act is Act.PASSED):
        built = [call.frame.receiver] if call.name == "__init__" else call.values()
        if found := [loader for each in built if each and (loader := loader_of(each))]:
            loaders += found
        elif given := [trainer for each in built if each and (trainer := trainer_of(each))]:
            trainers += given
        else:
            handovers.append(call)
    holders = (site.frame.receiver for use in uses for site in use.site.stack())
    outer = [Dataset(h) for h in holders if isinstance(h, Instance) and has_dataset_base(h.cls)]
    wrappers = [each for each in dict.fromkeys(outer) if each.made != made]
    acts = {use.act for use in uses}
    is_private = Act.STARTED in acts and Act.RETURNED not in acts
    if not (is_private or handovers or loaders or trainers) and any(map(_picks_in_loop, uses)):
        is_private = all(callers(site.frame).complete for act, site in uses if act is Act.RETURNED)
    stays = not wrappers and all(each.complete for each in found_uses)
    is_picked = acts == {Act.TOUCHED} and any(type(e.site.node) is cst.Subscript for e in uses)
    loaders = list(dict.fromkeys(loaders))
    return Readers(
        loaders, wrappers, trainers, handovers, is_private and stays, is_picked and stays
    )


def _picks_in_loop(use: Use) -> bool:
    """`data[i]` for each `i` of a `range`. `data[0]` is only a look at a sample."""
    node, scope = use.site.node, use.site.scope
    key = subscript_key(node) if isinstance(node, cst.Subscript) else None
    return isinstance(key, cst.Name) and any(
        isinstance(loop, cst.For)
        and dotted(loop.target) == key.value
        and last_name(loop.iter) == "range"
        for loop in scope.loops_around(node)
    )


def _onwards(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    names = called_names(call)
    is_collected = libraries.COLLECTORS.has_any(names) and not holder.path
    if wrappers := wrappers_made_by(call):
        yield from wrappers
    elif libraries.ITERATORS.has_any(names) or call.name in known.PROGRESS_BARS or is_collected:
        yield Use(Act.STARTED, call)
    elif libraries.BYSTANDERS.has_any(names):
        return
    elif (
        not holder.path
        or known.STREAM_LIBRARIES.has_any(names)
        or any(map(loader_of, call.values()))
    ):
        yield Use(Act.PASSED, call)


def loader_workers(loader: Loader, fewest: int = 1) -> Workers | None:
    switches = loader.switches("num_workers")
    if loader.sites("num_workers"):
        # A number in the code holds, though an unknown `**overrides` could replace it.
        switches = [each for each in switches if each.site != loader.site]
    left_open = {each.site for each in switches if not isinstance(each.value, int)}
    enough = {
        each.site for each in switches if isinstance(each.value, int) and each.value >= fewest
    }
    return Workers(loader.site, bool(enough - left_open)) if enough or left_open else None


def workers_of(readers: Readers, analysis: Analysis, fewest: int = 1) -> Workers | None:
    """The surest sign of at least `fewest` workers. None if the code shows that there are not."""
    if not (readers.loaders or readers.trainers):
        is_open = not readers.is_private and _may_use_workers(analysis.root_frame)
        return Workers(None, False) if is_open else None
    found = (loader_workers(each, fewest) for each in (*readers.loaders, *readers.trainers))
    return max(filter(None, found), key=lambda each: each.certain, default=None)


def possible_loaders(dataset: Dataset) -> list[Loader]:
    """Its loaders, or with none in sight, those of the program whose dataset is not known."""
    readers = readers_of(dataset)
    if readers.loaders or readers.trainers or readers.is_private:
        return readers.loaders
    frames = program_frames(dataset.analysis, "DataLoader", strays=True)
    calls = (call for frame in frames for call in frame.calls() if call.name == "DataLoader")
    loaders = filter(None, (loader_of(value) for call in calls for value in call.values()))
    return [each for each in loaders if any(map(is_unknown, each.values("dataset")))]


def is_unknown(value: Value) -> bool:
    """Also true of an object whose class is looked up by a text, as with `eval`."""
    return isinstance(value, Opaque) and (not value.name or value.name.startswith(known.BY_TEXT))


@memoized(lambda _: True)
def _may_use_workers(root: Frame) -> bool:
    """False for a program that builds its loaders without workers, or that needs no loader."""
    calls = (
        call for frame in program_frames(root.analysis, "DataLoader") for call in frame.calls()
    )
    made = (value for call in calls if call.name == "DataLoader" for value in call.values())
    is_built = False
    for loader in filter(None, map(loader_of, made)):
        if loader_workers(loader):
            return True
        is_built = True
    return not is_built and not _trains_without_loader(root)


def _trains_without_loader(root: Frame) -> bool:
    """It has a training loop of its own, and neither uses a loader nor sets a number of workers."""
    analysis, signs = root.analysis, set(known.LOADER_SIGNS)
    for scope in (each.scope for each in program_frames(analysis, *known.LOADER_SIGNS)):
        keywords = (each.keyword.value for each in scope.all(cst.Arg) if each.keyword)
        if scope.is_class or not signs.isdisjoint([scope.name, *scope.reads_by_word, *keywords]):
            return False
    calls = (call for frame in program_frames(analysis, "backward") for call in frame.calls())
    trains = any(call.name == "backward" for call in calls)
    project = analysis.project
    files = project.configs_with("num_workers") if trains and project.declared.read_configs else []
    trees = (project.config_files.tree(Experiment(each)) for each in files)
    return trains and not any(any(paths_to(each, "num_workers")) for each in trees)


def frames_beyond(searches: list[Found[Frame]], analysis: Analysis, *words: str) -> Iterator[Frame]:
    """The code with one of the words that the searches may have missed, if one was cut short."""
    if not all(each.complete for each in searches):
        seen = {frame.scope for each in searches for frame in each}
        unseen = (each for each in program_frames(analysis, *words) if each.scope not in seen)
        yield from (each for each in unseen if each.scope.is_function)


def program_frames(analysis: Analysis, *words: str, strays: bool = False) -> Iterator[Frame]:
    """The code that has one of the words, and can run in one process with this file."""
    paths = [path for word in words for path in analysis.mentioning(word)]
    paths += (path for word in words if strays for path in analysis.strays_mentioning(word))
    for module in map(analysis.project.module, dict.fromkeys(paths)):
        yield from analysis.frames_matching(word_pattern(*words), module)
