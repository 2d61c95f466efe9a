"""Hugging Face Trainers, which pin memory unless told not to, that are given device tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries import workers as known
from dplint.pipeline.devices.devices import Transfer
from dplint.pipeline.devices.residence import transfer_behind
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names, invoke
from dplint.semantics.patterns import word_pattern
from dplint.semantics.values import Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


def pinning_trainers(analysis: Analysis) -> Iterator[tuple[Site, Transfer]]:
    for frame in analysis.frames_matching(word_pattern(known.TRAINER_COLLATE)):
        for call in (each for each in frame.calls() if each.name in known.TRAINERS.words):
            if not known.TRAINERS.has_any(called_names(call)):
                continue
            given = argument_values(call, known.TRAINER_COLLATE)
            batches = [s for value in given for f in invoke(value, call) for s in f.outputs()]
            transfer = transfer_behind(batches)
            if transfer and not analysis.mentioning(known.TRAINER_PINNING):
                yield call, transfer
