"""What a stream reads, where that is a library's object or cannot be seen at all."""

from __future__ import annotations

import enum

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline import hints
from dplint.pipeline.data.library_streams import stream_kind
from dplint.pipeline.workers.worker_pools import is_sharding_wrapper, program_frames
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.semantics.arguments import argument_values, arguments_of
from dplint.semantics.calls import called_names, invoke
from dplint.semantics.conditions import truth_of
from dplint.semantics.dependence import sources
from dplint.semantics.memo import memoized
from dplint.semantics.reach import reach
from dplint.semantics.tree import last_name, receiver, walk
from dplint.semantics.values import Frame, Function, Opaque, Site, is_always


class Origin(enum.Enum):
    DATA = enum.auto()
    """It is the same in every process."""
    SPLIT_BY_WORKER = enum.auto()
    STREAM = enum.auto()
    """A loader, or a stream that splits itself or answers for not doing so."""
    ANY_DATASET = enum.auto()
    """It is unknown, and said to be a dataset or an iterator, which may split itself."""
    READER = enum.auto()
    """A callback that is told what to read, such as a path."""
    FRESH = enum.auto()
    """A queue or a callback, which may give each process other items."""


def origin_of(value: Opaque, names: list[str]) -> Origin:
    """`names` are those under which the stream knows the object."""
    made, name = value.site, value.name
    steps = list(sources([made]))
    if any(known.COMMON_READERS.has_any(called_names(each)) for each in steps):
        return Origin.FRESH
    if (made.name in known.UNSPLIT_READS and receiver(made.node)) or unsplit_pipe(steps):
        return Origin.DATA
    if origin := _of_hugging_face(steps) if name in known.HUGGING_FACE or not name else None:
        return origin
    if (
        name in known.STREAM_LIBRARIES | known.HUGGING_FACE
        or known.STREAM_TYPES.search(name)
        or any(last_name(node) in known.STREAM_CLASSES for node in walk(made.node))
        or (name and is_sharding_wrapper(made))
    ):
        return Origin.STREAM
    if name and not isinstance(made.node, cst.Param):
        return Origin.DATA
    annotation = getattr(made.node, "annotation", None)
    declared = made.at(annotation.annotation).code() if annotation else ""
    if known.STREAM_TYPES.search(declared) or any(map(hints.LOADER.search, names)):
        return Origin.STREAM
    if _is_callback(made):
        is_reader = any(map(_tells_what_to_read, arguments_of(made)))
        return Origin.READER if is_reader else Origin.FRESH
    is_named = any(hints.DATASET_OBJECT.search(n) or hints.ITERATOR.search(n) for n in names)
    return Origin.ANY_DATASET if is_named or "Dataset" in declared else Origin.DATA


def _of_hugging_face(steps: list[Site]) -> Origin | None:
    if any(each.name == known.TABLE_TO_STREAM for each in steps):
        return Origin.SPLIT_BY_WORKER
    loads = (each for each in steps if each.name in known.HUGGING_FACE_TABLES.words)
    calls = [each for each in loads if known.HUGGING_FACE_TABLES.has_any(called_names(each))]
    streaming = {truth_of(value) for call in calls for value in argument_values(call, "streaming")}
    if not calls:
        return None
    return Origin.SPLIT_BY_WORKER if streaming - {False} else Origin.DATA


def _is_callback(call: Site) -> bool:
    """A call of a function that the dataset was given, or of a method that it lacks."""
    owner = receiver(call.node)
    is_own = owner is not None and (call.scope.is_self(owner) or last_name(owner) == "super")
    return is_own or (isinstance(call.node, cst.Call) and owner is None)


def _tells_what_to_read(argument: Site) -> bool:
    """A place, or all the arguments that were stored for the callback. A size is neither."""
    node = cst.ensure_type(argument.node, cst.Arg)
    given = argument.at(node.value)
    return bool((node.star and given.is_own_attribute) or hints.PLACE_OF_DATA.search(given.name))


def unsplit_pipe(stages: list[Site]) -> Site | None:
    """The start of a torchdata or WebDataset pipeline that no stage splits by worker."""
    start = next(filter(_starts_pipe, stages), None)
    named = (each for each in stages if isinstance(each.node, cst.Name | cst.Attribute))
    return None if start is None or any(map(_splits, named)) else start


def _starts_pipe(site: Site) -> bool:
    names = called_names(site)
    is_stream = known.STREAM_LIBRARIES.has_any(names)
    if is_stream and is_always(argument_values(site, known.WORKER_SPLITTER), None):
        return not argument_values(site, "resampled")
    return known.UNSPLIT_PIPES.has_any(names)


def _splits(stage: Site) -> bool:
    if stage.name in known.PIPE_SHARDERS or is_sharding_wrapper(stage):
        return True
    values = stage.values()
    own = (f for each in values if isinstance(each, Function) for f in invoke(each, None))
    is_unknown = any(isinstance(each, Opaque) and not each.name for each in values)
    return any(worker_splits(reach(own))) or (
        is_unknown and bool(hints.SHARDING.search(stage.name))
    )


@memoized(lambda _: True)
def has_splitting_stream(root: Frame) -> bool:
    """Whether the program makes a stream that splits itself, which an unknown dataset may be."""
    for frame in program_frames(root.analysis, *known.STREAM_MAKERS):
        for call in (each for each in frame.calls() if each.name in known.STREAM_MAKERS):
            is_stream = _of_hugging_face([call]) is Origin.SPLIT_BY_WORKER
            if is_stream or any(map(stream_kind, call.values())):
                return True
    words = (*known.WORKER_INFO.words, *sorted(known.PIPE_SHARDERS))
    return any(worker_splits(program_frames(root.analysis, *words)))
