"""What runs as a worker starts, and what code learns from `get_worker_info`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.workers.worker_pools import Readers, program_frames
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import invoke
from dplint.semantics.dependence import sources
from dplint.semantics.found import Found, cut_short
from dplint.semantics.memo import memoized
from dplint.semantics.reach import reach
from dplint.semantics.tree import receiver
from dplint.semantics.values import Frame, Opaque, Site, library_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def is_worker_info(site: Site) -> bool:
    names = map(library_name, site.evident_values())
    return site.name in known.WORKER_INFO.words or any(map(known.WORKER_INFO.made, names))


def depends_on_worker(sites: Iterable[Site]) -> bool:
    return any(each.name in known.WORKER_INFO.words for each in sources(sites))


def takes_dataset(frame: Frame) -> bool:
    """Whether the function asks for the worker's copy of the dataset."""
    reads = frame.scope.reads_by_word.get("dataset", ())
    return any(isinstance(n, cst.Attribute) and is_worker_info(frame.at(n.value)) for n in reads)


def start_functions(loader: Loader) -> list[Frame]:
    """The loader's `worker_init_fn`. The worker's id is the parameter that nothing fills."""
    given = loader.values("worker_init_fn")
    return [frame for value in given for frame in invoke(value, loader.site)]


def start_code(readers: Readers, analysis: Analysis) -> Found[Frame]:
    """What runs as a worker starts. Where that is not known, all that the program has for it."""
    given = (value for loader in readers.loaders for value in loader.values("worker_init_fn"))
    if not readers.loaders or any(isinstance(value, Opaque) for value in given):
        return any_start_code(analysis.root_frame)
    return reach(f for loader in readers.loaders for f in start_functions(loader))


@memoized(cut_short)
def any_start_code(root: Frame) -> Found[Frame]:
    """The functions that the program gives to any loader, or that take a worker's dataset."""
    asking = program_frames(root.analysis, *known.WORKER_INFO.words, strays=True)
    found = list(filter(takes_dataset, asking))
    for frame in program_frames(root.analysis, "worker_init_fn"):
        for call in frame.calls():
            arguments = cst.ensure_type(call.node, cst.Call).args
            if any(each.keyword and each.keyword.value == "worker_init_fn" for each in arguments):
                given = argument_values(call, "worker_init_fn")
                found += (each for value in given for each in invoke(value, call))
    return reach(found, limits.NEAR_CALLS)


def methods_run_at_start(dataset: Dataset, starts: list[Frame]) -> Iterator[Frame]:
    """What they call on the worker's copy, whose class `get_worker_info` does not show."""
    frames = starts if any(map(takes_dataset, starts)) else []
    names = (call.name for frame in frames for call in frame.calls() if receiver(call.node))
    return iter(reach(filter(None, map(dataset.method, dict.fromkeys(names)))))
