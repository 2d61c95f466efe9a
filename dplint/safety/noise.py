"""Whether what a dataset draws is noise on a model's input, and no label or sample of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import ordinary as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.models import has_weights
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety.accounting import all_sources, require_none
from dplint.safety.data import sample_effects
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import body_of
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import EACH
from dplint.semantics.calls import function_values
from dplint.semantics.names import definitions
from dplint.semantics.tree import walk
from dplint.semantics.values import Frame, Instance, Site, Value, library_name

_ASSUMPTION = "{} is not meant to be the same in every epoch, as a label is"


def require_only_noise(editor: Editor, loader: Loader, steps: Sequence[Site]) -> None:
    runs = list(sites_of(effects_in(map(body_of, steps)), Does.TRAIN))
    if not runs:
        return
    for dataset in datasets_of(loader):
        draws = [e for e in sites_of(sample_effects([dataset]), Does.DRAW) if not seeding_at(e)]
        require_none(editor, (each for each in draws if each.name not in known.NOISE), _ASSUMPTION)
        if draws and isinstance(dataset.made, Instance):
            nodes = {each.node for each in draws}
            labels = (e for frame in dataset.entries for e in _labels(editor, frame, nodes))
            require_none(editor, labels, _ASSUMPTION)
            require_none(editor, later_fields_in_models(editor, runs, steps), _ASSUMPTION)
            require_none(editor, _first_fields_as_targets(editor, runs, steps), _ASSUMPTION)


def _labels(editor: Editor, entry: Frame, draws: set[cst.CSTNode]) -> Iterator[Site]:
    """The fields that are drawn, but for a first one that is also read from the stored data."""
    for sample in entry.outputs():
        is_tuple = isinstance(sample.node, cst.Tuple)
        fields = [sample.at(e.value) for e in getattr(sample.node, "elements", ()) if is_tuple]
        for position, field in enumerate(fields or [sample]):
            parts = all_sources(editor, [field])
            is_stored = any(isinstance(each.node, cst.Subscript) for each in parts)
            is_input = position == 0 and is_stored and not isinstance(field.node, cst.Dict)
            yield from [field] * (not is_input and any(each.node in draws for each in parts))


def later_fields_in_models(
    editor: Editor, runs: list[Site], steps: Sequence[Site]
) -> Iterator[Site]:
    """The proofs take the first field for the input, and the others for targets."""
    for call in (each for each in runs if any(map(has_weights, function_values(each)))):
        parts = all_sources(editor, given_to(call))
        inside = (each for each in parts if any(map(each.is_inside, steps)))
        yield from filter(_is_later_field, inside)


def _first_fields_as_targets(
    editor: Editor, runs: list[Site], steps: Sequence[Site]
) -> Iterator[Site]:
    """The first field, which has the noise, reaches a loss only by way of a library's layer."""
    calls = [each for run in runs for each in run.stack()]
    passed = {each.node for each in calls if any(map(_has_weights, function_values(each)))}
    parts = [step.at(each) for step in steps for each in walk(body_of(step).node)]
    passed |= {each.node for each in parts if _is_later_field(each) and _is_taken(each)}
    losses = [each for each in runs if each.name == "backward"]
    forwards = dict.fromkeys(each.frame for each in calls if each.scope.name == "forward")
    losses += (each for frame in forwards for each in frame.returned())
    for part in all_sources(editor, losses, skip=passed.__contains__):
        is_in_step = part.node not in passed and any(map(part.is_inside, steps))
        yield from [part] * (is_in_step and isinstance(part.node, cst.Name) and _is_taken(part))


def _has_weights(model: Value) -> bool:
    return has_weights(model) or libraries.DATA_PARALLEL.made(library_name(model))


def _is_taken(read: Site) -> bool:
    """Straight from a loop, from `next`, or out of a batch that has fields."""
    if isinstance(read.node, cst.Subscript):
        return True
    return any(
        EACH in each.binding.path
        or (each.value and each.value.name == "next")
        or (each.binding.path and isinstance(each.binding.value, cst.Name))
        for each in definitions(read)
    )


def _is_later_field(read: Site) -> bool:
    if isinstance(read.node, cst.Subscript):
        return not read.code().endswith("[0]") and "[:," not in read.code()
    for binding in (each.binding for each in definitions(read)):
        is_numbered = binding.value and read.at(binding.value).name in ("enumerate", "zip")
        fields = [each for each in binding.path if each != EACH][bool(is_numbered) :]
        if any(fields):
            return True
    return False
