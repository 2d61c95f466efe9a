"""Whether the rows of a batch are samples to the model, and no parts of one sample.

A layer that is given too few axes takes the batch for the features or the channels of one row.
A loader that keeps the stored order can then be what cuts out windows, or the documents of a query.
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
from dplint.safety.axes import axes_of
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
    if not any(sites_of(effects_in(map(body_of, steps)), Does.TRAIN)):
        return
    fields = dict(_first_fields(loader))
    parts = all_sources(editor, fields)
    is_parsed = any(FILE_READERS.has_any(called_names(each)) for each in parts)
    needed = max(_axes_needed(loader.site), 1)
    if not fields or any(max(axes or 0, is_parsed) < needed for axes in fields.values()):
        require_none(editor, loader.sites("dataset"), _TOGETHER)
    # With an axis more or less, an operator or a loss sets each row against the others.
    turns = (call for name in ("squeeze", "unsqueeze") for call in calls_named(name, loader.site))
    is_in_dataset = {each.node for each in parts}.__contains__
    in_steps = (each for each in turns if not is_in_dataset(each.node) and _is_on_a_batch(each))
    require_none(editor, in_steps, _TOGETHER)


def require_any_size_of_batch(editor: Editor, loader: Loader) -> None:
    """For a fix that leaves a batch's rows together, or whose loader has always shuffled them."""
    needed = _axes_needed(loader.site)
    is_flat = any(axes is not None and axes < needed for _, axes in _first_fields(loader))
    adders = (call for name in known.ADD_AXES for call in calls_named(name, loader.site))
    if is_flat and not any(map(_is_on_a_batch, adders)):
        require_none(editor, loader.sites("dataset"), "no layer takes a batch of {} for one row")


def _axes_needed(place: Site) -> int:
    """In each row, by the most demanding layer of the program."""
    used = (axes for name, axes in known.LAYER_AXES.items() if any(calls_named(name, place)))
    return max(used, default=0)


def _first_fields(loader: Loader) -> Iterator[tuple[Site, int | None]]:
    """Each with the number of axes that it has in one sample."""
    for dataset in datasets_of(loader):
        samples = [each for frame in dataset.entries for each in frame.outputs()]
        for sample in samples:
            fields = sample.node.elements if isinstance(sample.node, cst.Tuple) else []
            field = sample.at(fields[0].value) if fields else sample
            yield field, axes_of(field)
        if not samples and (made := dataset.made.site) and made.name not in known.PARTS_OF_DATA:
            table = given_to(made)[0] if made.name == "TensorDataset" and given_to(made) else made
            axes = axes_of(table)
            yield table, axes and axes - 1


def _is_on_a_batch(call: Site) -> bool:
    """As against on a table that the same expression makes."""
    owner = getattr(getattr(call.node, "func", None), "value", None)
    return owner is None or call.at(owner).name not in ("arange", "linspace")
