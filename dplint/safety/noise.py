"""Whether what a dataset draws is noise on a model's input, and no label or sample of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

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
from dplint.semantics.values import Frame, Instance, Site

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
            require_none(editor, _runs_on_later_fields(editor, runs, steps), _ASSUMPTION)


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


def _runs_on_later_fields(
    editor: Editor, runs: list[Site], steps: Sequence[Site]
) -> Iterator[Site]:
    """If a model takes another field than the first, the first may be its target."""
    for call in (each for each in runs if any(map(has_weights, function_values(each)))):
        parts = all_sources(editor, given_to(call)[:1])
        inside = (each for each in parts if any(map(each.is_inside, steps)))
        yield from filter(_is_later_field, inside)


def _is_later_field(read: Site) -> bool:
    if isinstance(read.node, cst.Subscript):
        return not read.code().endswith("[0]") and "[:," not in read.code()
    for binding in (each.binding for each in definitions(read)):
        is_numbered = binding.value and read.at(binding.value).name in ("enumerate", "zip")
        fields = [each for each in binding.path if each != EACH][bool(is_numbered) :]
        if any(fields):
            return True
    return False
