"""The generators inside the transforms of libraries, which torch does not seed in workers."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.randomness.renewals import reseeds_transforms
from dplint.pipeline.workers.worker_pools import UNSEEN, loader_workers
from dplint.pipeline.workers.worker_starts import start_code, takes_dataset
from dplint.semantics.calls import called_names, function_values
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import sources
from dplint.semantics.tree import receiver
from dplint.semantics.values import Class, Frame, Opaque, Site, library_name


class LibraryCopy(NamedTuple):
    package: str
    loader: Site
    transform: Site


def monai_copy(loader: Loader) -> LibraryCopy | None:
    """One of MONAI's random transforms under a loader that does not reseed it."""
    workers = None if reseeds_transforms(loader) else loader_workers(loader)
    for site in sources(loader.sites("dataset")) if workers else ():
        made = function_values(site) if site.name[:1].isupper() else ()
        names = (library_bases(v) if isinstance(v, Class) else [library_name(v)] for v in made)
        if any(map(known.RANDOMIZABLE.match, chain.from_iterable(names))):
            return LibraryCopy("monai", loader.site, site)
    return None


def imgaug_copy(loader: Loader) -> LibraryCopy | None:
    """An augmenter that the main process built, which takes imgaug's generator into each worker."""
    datasets = datasets_of(loader) if loader_workers(loader) else []
    code = [frame for each in datasets for frame in each.sample_code]
    made = _inherited_augmenter(code)
    if made is None:
        return None
    starts = start_code(UNSEEN._replace(loaders=[loader]), loader.analysis)
    if any(_seeds_augmenters(call) for frame in (*code, *starts) for call in frame.calls()):
        return None
    # A worker that takes its copy of the dataset does so to build or seed the augmenters anew.
    if any(map(takes_dataset, starts)):
        return None
    return LibraryCopy("imgaug", loader.site, made)


def _seeds_augmenters(call: Site) -> bool:
    seeders = known.AUGMENTER_SEEDERS
    is_global = call.name in seeders.words and seeders.has_any(called_names(call))
    return is_global or call.name in known.AUGMENTER_RESEEDS


def _inherited_augmenter(code: list[Frame]) -> Site | None:
    scopes = {frame.scope for frame in code}
    users = (frame for frame in code if "imgaug" in frame.scope.module.code)
    for call in filter(can_run, (call for frame in users for call in frame.calls())):
        owner = receiver(call.node) if call.name in known.AUGMENTER_METHODS else None
        for value in call.at(owner).values() if owner else function_values(call):
            if (
                isinstance(value, Opaque)
                and known.AUGMENTERS.fullmatch(value.name)
                and scopes.isdisjoint(each.scope for each in value.site.stack())
                and any(known.RANDOM_AUGMENTERS.fullmatch(s.name) for s in sources([value.site]))
            ):
                return value.site
    return None
