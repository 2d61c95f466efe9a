"""Keep the workers from epoch to epoch, and with them the cache that they fill."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.checks.workers.state_changes import change_by, change_by_method
from dplint.checks.workers.worker_results import LostResult, lost_results
from dplint.editing.arguments import has_workers_text
from dplint.editing.editor import Editor
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.touches import members_through, touches_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.safety.accounting import refuse_any
from dplint.semantics.callers import call_stacks
from dplint.semantics.flow import Act
from dplint.semantics.tree import words
from dplint.semantics.values import Site
from dplint.source.edits import Fix, NoFixError


def keep_workers(lost: LostResult, datasets: Iterable[Dataset]) -> Fix:
    """For the loaders of every object that fills this cache."""
    editor, loaders = Editor(), []
    for dataset in datasets:
        for each in lost_results(dataset):
            if each.change.site.node is lost.change.site.node:
                if not readers_of(dataset).loaders:
                    raise NoFixError("the loader that reads this dataset is out of sight")
                loaders += each.loaders
    editor.guess("there is memory for a copy of the whole cache in each worker")
    editor.guess("no code changes the dataset, or a cached sample, between epochs")
    for loader in loaders:
        refuse_any(_later_changes(loader), "workers that stay would miss the change in {}")
        if any(map(_is_in_epoch_loop, loader.site.stack())):
            raise NoFixError("the loader is built anew for each epoch")
        editor.add_argument(loader.site, f"persistent_workers={has_workers_text(loader)}")
    return editor.done("Keep the workers between epochs")


def _is_in_epoch_loop(site: Site) -> bool:
    loops = (each for each in site.scope.loops_around(site.node) if isinstance(each, cst.For))
    return any(hints.EPOCH_LOOP.search(f"{words(e.target)} {words(e.iter)}") for e in loops)


def _later_changes(loader: Loader) -> Iterator[Site]:
    """What new workers would pick up at the start of an epoch."""
    datasets = datasets_of(loader)
    touches = (site for act, site in usage_of(loader).uses if act is Act.TOUCHED)
    accesses = [access for each in touches for access in members_through(each)]
    accesses += (touch for each in datasets for touch in touches_of(each))
    for access in (each for each in accesses if isinstance(each.node, cst.Attribute)):
        steps = (step for stack in call_stacks(access) for step in stack)
        is_repeated = hints.EPOCH_LOOP.search(access.scope.name) or any(
            map(_is_in_epoch_loop, steps)
        )
        if is_repeated and change_by(access, datasets):
            yield access
    # A framework may call this one.
    yield from (found.site for e in datasets if (found := change_by_method(e, "set_epoch")))
