"""Streams that make their data with the model being trained, and what fetches them too early."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.loops.queries import (
    callables_of,
    generators_of,
    lightning_modules,
    replays,
    stream_query,
    trained_near,
    unsized_query,
)
from dplint.libraries import loops as known
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.library import is_model, passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.jobs.trainers import cuts_epochs
from dplint.pipeline.loops.passes import lightning_handover, usage_of
from dplint.pipeline.loops.roles import Role
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import callees, method_frame
from dplint.semantics.classes import family_of, method
from dplint.semantics.flow import Act, Use
from dplint.semantics.tree import last_name
from dplint.semantics.values import Frame, Generator, Instance, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_LIGHTNING_CODE = re.compile(r"train_dataloader\b|\.fit\(")


class Fetcher(enum.Enum):
    WORKERS = enum.auto()
    LIGHTNING = enum.auto()
    ACCELERATE = enum.auto()


class EarlyFetch(NamedTuple):
    """`fetcher`, set up at `cause`, asks for data that `query` then makes with old weights."""

    site: Site
    fetcher: Fetcher
    cause: Site
    query: Site
    certain: bool
    loader: Loader | None = None
    lightning: Site | None = None
    prepared: Site | None = None


def early_fetch(loader: Loader) -> EarlyFetch | None:
    datasets = datasets_of(loader)
    streams = [each for each in datasets if each.is_stream or callables_of(each)]
    if not streams:
        return _in_workers(loader, filter(_holds_a_model, datasets))
    usage = usage_of(loader)
    is_untouched = loader.kind in known.UNPREPARED_LOADERS
    prepared = None if is_untouched else usage.handed_to(libraries.ACCELERATE_PREPARE)
    places = [*loader.site.stack(), *(site for use in usage.uses for site in use.site.stack())]
    workers = loader.switches("num_workers")
    query = next(filter(None, (stream_query(stream, places) for stream in streams)), None)
    if query is None:
        # Even one rollout for each pass is stale if the workers never start again.
        return _in_workers(loader, streams) if loader.switches("persistent_workers") else None
    if usage.role is Role.EVALUATION and not usage.lightning:
        return None
    always = loader.is_always_on("num_workers")
    lightning = usage.lightning
    if lightning and (streams[0].method("__len__") or not _reads_ahead(lightning, places)):
        lightning = None
    causes = {
        Fetcher.WORKERS: workers[0].site if workers and always else None,
        Fetcher.LIGHTNING: lightning,
        Fetcher.ACCELERATE: prepared,
    }
    for fetcher, cause in causes.items():
        if cause:
            return EarlyFetch(loader.site, fetcher, cause, *query, loader, lightning, prepared)
    if not workers:
        return None
    return EarlyFetch(loader.site, Fetcher.WORKERS, workers[0].site, query.call, False, loader)


def _holds_a_model(dataset: Dataset) -> bool:
    return any(map(is_model, passed_values(dataset.arguments)))


def _in_workers(loader: Loader, datasets: Iterable[Dataset]) -> EarlyFetch | None:
    """Workers that run the trained model at all, with the weights that it had when they began."""
    workers = loader.switches("num_workers")
    for dataset in datasets if workers else ():
        usage = usage_of(loader)
        places = [*loader.site.stack(), *(site for use in usage.uses for site in use.site.stack())]
        frames = [*dataset.sample_code, *generators_of(dataset)]
        models = trained_near(places, frames[:1])
        if usage.role is not Role.EVALUATION and not any(map(replays, generators_of(dataset))):
            for call in (call for frame in frames for call in frame.calls()):
                if models.is_queried_by(call):
                    return EarlyFetch(
                        loader.site, Fetcher.WORKERS, workers[0].site, call, False, loader
                    )
    return None


def early_fetches_without_loader(analysis: Analysis) -> Iterator[EarlyFetch]:
    """Lightning also looks ahead in a stream or a generator that it is given as it is."""
    for frame in analysis.frames_matching(_LIGHTNING_CODE):
        for handover, site in _given_to_lightning(frame):
            for variant in chain([site], _in_subclasses(site)):
                is_generator = handover == site and frame.scope.all(cst.Yield)
                values = [Generator(variant.frame)] if is_generator else variant.values()
                query = next(filter(None, (unsized_query(each, variant) for each in values)), None)
                if query and _reads_ahead(handover, [variant]):
                    yield EarlyFetch(site, Fetcher.LIGHTNING, handover, *query, None, handover)
                    break


def _given_to_lightning(frame: Frame) -> Iterator[tuple[Site, Site]]:
    for site in frame.outputs() if frame.scope.name == "train_dataloader" else ():
        if lightning_handover([Use(Act.RETURNED, site)]):
            yield site, site
    for call in frame.calls():
        if call.name == "fit" and lightning_handover([Use(Act.PASSED, call)]):
            yield from ((call, each) for each in argument_sites(call, "train_dataloaders", 1))


def _in_subclasses(site: Site) -> Iterator[Site]:
    """The site as reached by each subclass that inherits the method at the top of its stack."""
    *inner, top = site.stack()
    base = top.frame.receiver
    for cls in family_of(base.cls)[1:] if isinstance(base, Instance) and not base.site else ():
        frame = method_frame(Instance(cls), top.scope.name)
        found = [frame.at(top.node)] if frame and frame.scope is top.scope else []
        for each in reversed(inner):
            entered = (f for call in found for f in callees(call) if f.scope is each.scope)
            found = [frame.at(each.node) for frame in entered]
        yield from found


def _reads_ahead(handover: Site, places: list[Site]) -> bool:
    steps = (method(each, "training_step") for each in lightning_modules([*places, handover]))
    parameters = (last_name(p) for each in steps if each for p in each.scope.positional)
    return known.BATCH_ITERATOR_PARAMETER not in parameters and not cuts_epochs(handover)
