"""Whether something that a stream reads, and that dplint cannot see into, may split itself."""

from __future__ import annotations

import enum
import re
from typing import TYPE_CHECKING

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.workers.worker_pools import is_sharding_wrapper
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names
from dplint.semantics.conditions import truth_of
from dplint.semantics.dependence import sources
from dplint.semantics.tree import last_name, receiver, walk
from dplint.semantics.values import Opaque, Site

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_DATASET_NAME = re.compile(r"(?i)datasets?\d*$|(^|_)(ds|dsets?|dp)$|stream|pipe")
_DATASET_TYPE = re.compile(r"Dataset|Pipe")
_STREAM_TYPE = re.compile(r"Iterable(Dataset|Wrapper)|DataPipe|datapipes|Loader")
_ITERABLE_NAME = re.compile(
    r"(?i)reader|iterables?$|iterators?$|sampler|generator|(^|_)(gen|it|iter)$"
)


class Origin(enum.Enum):
    DATA = enum.auto()
    STREAM = enum.auto()
    """A library's stream, which splits itself, or a loader."""
    DATASET = enum.auto()
    ITERABLE = enum.auto()
    CALLBACK = enum.auto()


def origin_of(value: Opaque, use: Site) -> Origin:
    name, made = value.name, value.site
    if any(last_name(node) in known.STREAM_CLASSES for node in walk(made.node)):
        return Origin.STREAM
    if name in known.SELF_SHARDING_STREAMS or (name and is_sharding_wrapper(made)):
        return Origin.STREAM
    if name in known.HUGGING_FACE or not name:
        steps = list(sources([use]))
        if any(each.name == known.TABLE_TO_STREAM for each in steps):
            return Origin.STREAM
        loads = [each for each in steps if each.name in known.HUGGING_FACE_TABLES.words]
        if loads := [each for each in loads if known.HUGGING_FACE.has_any(called_names(each))]:
            streaming = (v for call in loads for v in argument_values(call, "streaming"))
            return Origin.STREAM if set(map(truth_of, streaming)) - {False} else Origin.DATA
    if name and not isinstance(made.node, cst.Param):
        return (
            Origin.STREAM
            if name in known.HUGGING_FACE or _STREAM_TYPE.search(name)
            else Origin.DATA
        )
    annotation = getattr(made.node, "annotation", None)
    declared = made.at(annotation.annotation).code() if annotation else ""
    names = (use.name, made.name)
    if _STREAM_TYPE.search(declared) or any(map(hints.LOADER.search, names)):
        return Origin.STREAM
    if _DATASET_TYPE.search(declared) or any(map(_DATASET_NAME.search, names)):
        return Origin.DATASET
    if _is_callback(made):
        return Origin.CALLBACK
    return Origin.ITERABLE if any(map(_ITERABLE_NAME.search, names)) else Origin.DATA


def _is_callback(call: Site) -> bool:
    """A call of a function that the dataset was given, or of a method that it lacks."""
    owner = receiver(call.node)
    is_own = owner is not None and (call.scope.is_self(owner) or last_name(owner) == "super")
    return is_own or (isinstance(call.node, cst.Call) and owner is None)


def may_hold_splitting(analysis: Analysis, origin: Origin) -> bool:
    """Whether the project has anything that such an object could split itself with."""
    words = known.SPLITTING_WORDS + known.STREAMING_WORDS * (origin is Origin.DATASET)
    return origin is Origin.STREAM or any(map(analysis.mentioning, words))
