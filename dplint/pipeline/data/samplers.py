"""What decides the order of a loader's samples, and whether it knows of ranks and epochs."""

from __future__ import annotations

import enum
import re
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries.ranks import ANY_RANK_SAMPLER, RANK_SAMPLERS, RankSampler
from dplint.libraries.workers import DRAWS
from dplint.pipeline.data.constructions import construction_of, kind_of
from dplint.pipeline.data.library import passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import depends_on_rank, is_share_of_ranks, reads_rank
from dplint.semantics import limits
from dplint.semantics.arguments import (
    argument,
    argument_sites,
    argument_values,
    arguments_of,
    passed_sites,
)
from dplint.semantics.calls import method_frame, own_frames, setup_frames
from dplint.semantics.classes import library_bases, method
from dplint.semantics.conditions import can_run, truth_of
from dplint.semantics.memo import memoized
from dplint.semantics.reach import reach, whole_reach
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import (
    Choice,
    Constant,
    Frame,
    Instance,
    Missing,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    library_name,
    union,
)

_SEED = re.compile("seed")
_KNOWN_BASES = libraries.SAMPLER_BASES | libraries.PLAIN_SAMPLERS | libraries.BATCH_SAMPLERS


class Order(enum.Enum):
    SEQUENTIAL = enum.auto()
    RANDOM = enum.auto()
    BY_RANK = enum.auto()
    UNKNOWN = enum.auto()


class EpochSampler(NamedTuple):
    """A sampler or a stream that shuffles by the number given to `set_epoch`, and nothing else."""

    made: Instance | Opaque
    site: Site
    always_shuffles: bool
    is_stream: bool = False


def given_samplers(loader: Loader) -> Values:
    return union([loader.values("sampler"), loader.values("batch_sampler")])


def samplers_of(loader: Loader) -> list[Value]:
    """The samplers that the loader can be given, and those that they wrap."""
    return [each for value in given_samplers(loader) for each in with_wrapped(value)]


def with_wrapped(value: Value, depth: int = limits.WRAPPING) -> Iterator[Value]:
    if isinstance(value, Opaque) and libraries.BATCH_SAMPLERS.made(value.name) and depth:
        for inner in argument_values(value.site, "sampler", 0):
            yield from with_wrapped(inner, depth - 1)
        return
    if value != Constant(None):
        yield value
    if isinstance(value, Instance) and depth:
        for inner in filter(_is_sampler, passed_values(value.arguments)):
            yield from with_wrapped(inner, depth - 1)


def _is_sampler(value: Value) -> bool:
    if isinstance(value, Instance):
        is_duck = method(value, "__iter__") and not method(value, "__getitem__")
        return bool(is_duck) or any("Sampler" in name for name in library_bases(value.cls))
    return isinstance(value, Opaque) and "sampler" in (value.name or value.site.name).lower()


def rank_sampler(value: Value) -> RankSampler | None:
    """What is known of the library's sampler that this is, or inherits from."""
    if isinstance(value, Instance):
        kind = kind_of(value.cls, ANY_RANK_SAMPLER)
    else:
        built = construction_of(value, ANY_RANK_SAMPLER)
        kind = built.kind if built else ""
    return next((each for each in RANK_SAMPLERS if kind in each.names), None)


def sampler_option(value: Value, name: str) -> list[Choice]:
    """What the library's class of a `rank_sampler` is given. Empty if that is out of sight."""
    row, built = rank_sampler(value), construction_of(value, ANY_RANK_SAMPLER)
    if row is None or built is None:
        return []
    return argument(built.arguments, name, row.order.index(name) if name in row.order else None)


def shuffle_option(sampler: Value, site: Site) -> set[bool | None]:
    choices = sampler_option(sampler, "shuffle")
    by_default = any(choice.source is Missing.ABSENT for choice in choices)
    return {*map(truth_of, chosen(choices, site)), *[True] * by_default}


def orders_of(loader: Loader) -> set[Order]:
    if loader.kind in libraries.SHARDING_LOADERS:
        return {Order.BY_RANK}
    shuffled = Order.RANDOM if loader.switches("shuffle") else Order.SEQUENTIAL
    return set(map(order_of, samplers_of(loader))) or {shuffled}


def order_of(sampler: Value) -> Order:
    if rank_sampler(sampler):
        return Order.BY_RANK
    if isinstance(sampler, Opaque) and libraries.PLAIN_SAMPLERS.made(sampler.name):
        position = libraries.NUM_SAMPLES_POSITIONS.get(sampler.site.name)
        counts = argument_sites(sampler.site, "num_samples", position)
        if any(map(is_share_of_ranks, counts)):
            return Order.BY_RANK
        given = [each for each in passed_sites(arguments_of(sampler.site)) if each not in counts]
        is_random = libraries.RANDOM_SAMPLERS.made(library_name(sampler))
    elif isinstance(sampler, Instance):
        bases, frames = library_bases(sampler.cls), iteration_code(sampler)
        if reads_rank(_bearing_on_order(frames, sampler)):
            return Order.BY_RANK
        if not all(base in _KNOWN_BASES for base in bases) or _may_read_rank_far_off(sampler):
            return Order.UNKNOWN
        given = list(passed_sites(sampler.arguments))
        is_random = draws(frames) or libraries.RANDOM_SAMPLERS.has_any(bases)
    else:
        return Order.UNKNOWN
    if depends_on_rank(given):
        return Order.BY_RANK
    return Order.RANDOM if is_random else Order.SEQUENTIAL


def iteration_code(made: Instance) -> list[Frame]:
    """All that sets the object up, tells it the epoch and iterates it."""
    return list(reach(_entries(made), limits.NEAR_CALLS))


def _entries(made: Instance) -> list[Frame]:
    methods = (method_frame(made, name) for name in ("__iter__", "__next__", "set_epoch"))
    return [*setup_frames(made), *filter(None, methods)]


@memoized(lambda _: False)
def _may_read_rank_far_off(sampler: Instance) -> bool:
    code = whole_reach(_entries(sampler))
    return not code.complete or reads_rank(_bearing_on_order(code, sampler))


def _bearing_on_order(frames: Iterable[Frame], sampler: Instance) -> list[Frame]:
    """Not a function that gives nothing back and seeds nothing, such as one that logs or saves."""
    found = list(frames)
    if any(each.scope.may_mention(_SEED) for each in found if each.receiver != sampler):
        return found
    own = {each.receiver for each in found if each.scope.name == "__init__"} | {sampler}
    return [each for each in found if not any(_is_procedure(f, own) for f in each.stack())]


def _is_procedure(frame: Frame, objects: Container[object]) -> bool:
    scope = frame.scope
    if frame.site is None or frame.receiver in objects or not scope.is_function:
        return False
    is_silent = not scope.returned and not scope.all(cst.Yield)
    return is_silent and not any(
        isinstance(e.target, cst.Attribute | cst.Subscript) for e in scope.all_bindings
    )


def draws(frames: Iterable[Frame]) -> bool:
    return any(call.name in DRAWS and can_run(call) for frame in frames for call in frame.calls())


def epoch_samplers(loader: Loader) -> Iterator[EpochSampler]:
    samplers = samplers_of(loader)
    if loader.kind in libraries.SHARDING_LOADERS and not samplers:
        asked = set(map(truth_of, loader.values("shuffle")))
        yield from [EpochSampler(loader.made, loader.site, False)] * (asked != {False})
    for sampler in samplers:
        if isinstance(sampler, Instance | Opaque) and sampler.site:
            shuffles = _shuffles(sampler, sampler.site)
            if shuffles - {False}:
                yield EpochSampler(sampler, sampler.site, shuffles == {True})


def _shuffles(sampler: Instance | Opaque, site: Site) -> set[bool | None]:
    row = rank_sampler(sampler)
    inherited = shuffle_option(sampler, site) if row and row.needs_epoch else set()
    iterate = method_frame(sampler, "__iter__") if isinstance(sampler, Instance) else None
    if iterate is None or not isinstance(sampler, Instance):
        return inherited
    told = {"epoch"} if row else set()
    if setter := method_frame(sampler, "set_epoch"):
        told |= _stored_by(setter)
    if not told or order_of(sampler) is not Order.BY_RANK:
        return set()
    frames = own_frames(iterate)
    if any(_moves_epoch(each, told) for each in frames) or not whole_reach([iterate]).lacks(
        lambda each: each.receiver == sampler and _moves_epoch(each, told)
    ):
        return set()
    variables = ((f, f"{f.scope.self_name}.{name}") for f in frames for name in told)
    reads = (f.at(node) for f, variable in variables for node in f.scope.reads.get(variable, ()))
    if any(map(can_run, reads)) and inherited != {False}:
        return {None} if row or draws(iteration_code(sampler)) else set()
    calls_base = any(
        call.name == "__iter__" and last_name(receiver(call.node) or call.node) == "super"
        for call in iterate.calls()
    )
    wrapped = islice(with_wrapped(sampler), 1, None)
    is_redrawn = draws(frames) or any(order_of(each) is Order.RANDOM for each in wrapped)
    return inherited if calls_base and not is_redrawn else set()


def _moves_epoch(frame: Frame, told: set[str]) -> bool:
    return bool(told & _stored_by(frame)) or any(c.name == "set_epoch" for c in frame.calls())


def _stored_by(frame: Frame) -> set[str]:
    owner = f"{frame.scope.self_name}."
    return {name.removeprefix(owner) for name in frame.scope.bindings if name.startswith(owner)}
