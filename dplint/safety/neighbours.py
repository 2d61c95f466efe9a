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
from dplint.safety.noise import later_fields_in_models
from dplint.safety.passes import body_of
from dplint.safety.sites import calls_named
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names
from dplint.semantics.names import definitions
from dplint.semantics.tree import subscript_key, walk
from dplint.semantics.values import Site, is_always

_TOGETHER = "{} does not need rows that are stored side by side to share a batch"


def require_neighbours_may_part(editor: Editor, loader: Loader, steps: Sequence[Site]) -> None:
    if not loader.sites("batch_size") or is_always(loader.values("batch_size"), 1):
        numbers = (read for step in steps for read in counter_reads(step))
        require_none(editor, numbers, "{} is not the number of a stored row")
        return
    effects = effects_in(map(body_of, steps))
    # `counts[y] += 1` counts a value once in a batch, however many rows have it.
    tallies = [each.site for each in effects if _is_tally(each.site, steps)]
    if tallies and not any(_is_numbering(editor, each) for each in _all_fields(loader)):
        require_none(editor, tallies, _TOGETHER)
    runs = list(sites_of(effects, Does.TRAIN))
    if not runs:
        return
    fields = dict(_first_fields(loader))
    parts = all_sources(editor, fields)
    is_parsed = any(FILE_READERS.has_any(called_names(each)) for each in parts)
    needed = max(_axes_needed(loader.site), 1)
    if not fields or any(max(axes or 0, is_parsed) < needed for axes in fields.values()):
        require_none(editor, loader.sites("dataset"), _TOGETHER)
    require_none(editor, later_fields_in_models(editor, runs, steps), _TOGETHER)
    # With an axis more or less, an operator or a loss sets each row against the others.
    is_in_dataset = {each.node for each in all_sources(editor, _all_fields(loader))}.__contains__
    names = ("squeeze", "unsqueeze", *(known.MERGE_AXES if needed > 1 else ()))
    turns = (call for name in names for call in calls_named(name, loader.site))
    losses = all_sources(editor, (each for each in runs if each.name == "backward"))
    changes = (*filter(_is_on_a_batch, turns), *filter(_changes_axes, losses))
    require_none(editor, (each for each in changes if not is_in_dataset(each.node)), _TOGETHER)


def _changes_axes(site: Site) -> bool:
    """As `x[:, 0]`, `x.sum(1)` and `x.view(len(x))` do. `x.view(len(x), -1)` leaves rows apart."""
    node = site.node
    if isinstance(node, cst.Subscript):
        return any(isinstance(each.slice, cst.Index) for each in node.slice[1:])
    if not isinstance(node, cst.Call):
        return False
    given = len(node.args) - (f"torch.{site.name}" in called_names(site))
    if site.name in ("view", "reshape"):
        return given != 2
    return site.name in ("sum", "mean", "argmax") and given > 0


def _is_tally(update: Site, steps: Sequence[Site]) -> bool:
    target = update.node.target if isinstance(update.node, cst.AugAssign) else None
    key = subscript_key(target) if isinstance(target, cst.Subscript) else None
    found = (d for node in (walk(key) if key else ()) for d in definitions(update.at(node)))
    return any(each.target.is_inside(step) for each in found for step in steps)


def _all_fields(loader: Loader) -> Iterator[Site]:
    for dataset in datasets_of(loader):
        for sample in (each for frame in dataset.entries for each in frame.outputs()):
            parts = getattr(sample.node, "elements", ())
            yield from [sample.at(each.value) for each in parts] or [sample]
        if not dataset.entries and (made := dataset.made.site):
            yield from given_to(made) if made.name == "TensorDataset" else [made]


def _is_numbering(editor: Editor, field: Site) -> bool:
    """It is made of an index or a range, with no arithmetic, and so differs from row to row."""
    calls = {*known.SAME_ROWS, *known.CONVERSIONS, "arange", "range", "len"}
    calls |= {"unsqueeze", "view", "reshape"}
    return not any(
        isinstance(each.node, cst.BinaryOperation | cst.List)
        or (isinstance(each.node, cst.Call) and each.name not in calls)
        for each in all_sources(editor, [field])
    )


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
