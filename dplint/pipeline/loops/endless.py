"""Loaders whose first pass never ends."""

from __future__ import annotations

import libcst as cst

from dplint.pipeline import hints
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.streams import stream_of
from dplint.semantics.calls import method_frame
from dplint.semantics.control import is_endless
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.values import Instance, Site

CUTS = ("islice", "zip")


def has_endless_pass(loader: Loader) -> bool:
    given = [site for name in ("sampler", "batch_sampler") for site in loader.sites(name)]
    return any(map(_never_ends, sources(given, into_calls=False))) or any(
        each.is_stream and stream_of(each).is_endless for each in datasets_of(loader)
    )


def _never_ends(sampler: Site) -> bool:
    made = sampler.evident_values() if isinstance(sampler.node, cst.Call) else ()
    passes = (method_frame(each, "__iter__") for each in made if isinstance(each, Instance))
    whole = (each for each in passes if each and not any(c.name in CUTS for c in each.calls()))
    loops = (loop for frame in reach(whole) for loop in frame.scope.all(cst.While))
    return any(map(is_endless, loops)) or bool(hints.ENDLESS.search(sampler.name))
