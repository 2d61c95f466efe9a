"""Whether rows that are stored side by side may go to different batches, as a split sends them.

A loader that keeps the stored order can be what cuts out windows, or the documents of a query.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import ordinary as known
from dplint.libraries.effects import FILE_READERS
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.safety.accounting import all_sources, require_none
from dplint.safety.counters import counter_reads
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import body_of
from dplint.safety.sites import calls_named
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names
from dplint.semantics.values import Site, is_always

_TOGETHER = "{} does not need rows that are stored side by side to share a batch"


def require_neighbours_may_part(editor: Editor, loader: Loader, steps: Sequence[Site]) -> None:
    if not loader.sites("batch_size") or is_always(loader.values("batch_size"), 1):
        numbers = (read for step in steps for read in counter_reads(step))
        require_none(editor, numbers, "{} is not the number of a stored row")
        return
    runs = list(sites_of(effects_in(map(body_of, steps)), Does.TRAIN))
    if not runs:
        return
    parts = all_sources(editor, _first_fields(loader))
    is_parsed = any(FILE_READERS.has_any(called_names(each)) for each in parts)
    if not (is_parsed or any(map(_gives_rows_an_axis, parts))):
        # A layer takes a batch of single numbers for the features of one row.
        require_none(editor, loader.sites("dataset"), _TOGETHER)
    # With an axis more or less, an operator or a loss sets each row against the others.
    turns = (call for name in ("squeeze", "unsqueeze") for call in calls_named(name, loader.site))
    is_in_dataset = {each.node for each in parts}.__contains__
    in_steps = (each for each in turns if not is_in_dataset(each.node) and _is_on_a_batch(each))
    require_none(editor, in_steps, _TOGETHER)


def _first_fields(loader: Loader) -> Iterator[Site]:
    for dataset in datasets_of(loader):
        samples = [each for frame in dataset.entries for each in frame.outputs()]
        for sample in samples:
            fields = sample.node.elements if isinstance(sample.node, cst.Tuple) else []
            yield sample.at(fields[0].value) if fields else sample
        if not samples and (made := dataset.made.site):
            yield given_to(made)[0] if made.name == "TensorDataset" and given_to(made) else made


def _gives_rows_an_axis(site: Site) -> bool:
    given = given_to(site)
    sizes = getattr(given[0].node, "elements", given) if given else ()
    return isinstance(site.node, cst.Call) and (
        site.name in known.WITH_FEATURES or (site.name in known.OF_SIZES and len(sizes) > 1)
    )


def _is_on_a_batch(call: Site) -> bool:
    """As against on a table that the same expression makes."""
    owner = getattr(getattr(call.node, "func", None), "value", None)
    return owner is None or call.at(owner).name not in ("arange", "linspace")
