"""What decides the order of a loader's samples, and whether it knows of ranks and epochs."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from dplint import libraries
from dplint.pipeline import hints
from dplint.pipeline.data.constructions import base_arguments
from dplint.pipeline.data.library import passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.semantics import limits
from dplint.semantics.arguments import argument, argument_values, arguments_of, passed_sites
from dplint.semantics.calls import method_frame, own_frames
from dplint.semantics.classes import class_mentions, library_bases
from dplint.semantics.conditions import can_run, truth_of
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import (
    Constant,
    Instance,
    Missing,
    Opaque,
    Site,
    Value,
    chosen,
    library_name,
    union,
)


class Order(enum.Enum):
    SEQUENTIAL = enum.auto()
    RANDOM = enum.auto()
    BY_RANK = enum.auto()
    UNKNOWN = enum.auto()


class EpochSampler(NamedTuple):
    """A sampler that shuffles by the number given to `set_epoch`, and by nothing else."""

    made: Instance | Opaque
    site: Site
    always_shuffles: bool


def samplers_of(loader: Loader) -> list[Value]:
    """The samplers that the loader can be given, and those that they wrap."""
    given = union([loader.values("sampler"), loader.values("batch_sampler")])
    return [each for value in given for each in _with_wrapped(value, limits.WRAPPING)]


def _with_wrapped(value: Value, depth: int) -> Iterator[Value]:
    if isinstance(value, Opaque) and libraries.BATCH_SAMPLERS.made(value.name) and depth:
        for inner in argument_values(value.site, "sampler", 0):
            yield from _with_wrapped(inner, depth - 1)
        return
    if value != Constant(None):
        yield value
    if isinstance(value, Instance) and depth:
        for inner in filter(_is_sampler, passed_values(value.arguments)):
            yield from _with_wrapped(inner, depth - 1)


def _is_sampler(value: Value) -> bool:
    if isinstance(value, Instance):
        return any("Sampler" in name for name in (value.cls.scope.name, *library_bases(value.cls)))
    return isinstance(value, Opaque) and "sampler" in (value.name or value.site.name).lower()


def orders_of(loader: Loader) -> set[Order]:
    if loader.kind in libraries.SHARDING_LOADERS:
        return {Order.BY_RANK}
    shuffled = Order.RANDOM if loader.switches("shuffle") else Order.SEQUENTIAL
    return set(map(_order, samplers_of(loader))) or {shuffled}


def _order(sampler: Value) -> Order:
    name = library_name(sampler)
    if libraries.DISTRIBUTED_SAMPLERS.made(name):
        return Order.BY_RANK
    if isinstance(sampler, Opaque) and libraries.PLAIN_SAMPLERS.made(name):
        arguments = arguments_of(sampler.site)
        is_random = libraries.RANDOM_SAMPLERS.made(name)
    elif isinstance(sampler, Instance):
        bases = library_bases(sampler.cls)
        if libraries.DISTRIBUTED_SAMPLERS.has_any(bases) or class_mentions(sampler.cls, hints.RANK):
            return Order.BY_RANK
        known = libraries.SAMPLER_BASES | libraries.PLAIN_SAMPLERS | libraries.BATCH_SAMPLERS
        if not all(base in known for base in bases):
            return Order.UNKNOWN
        arguments = sampler.arguments
        is_random = class_mentions(sampler.cls, re.compile(r"(?i)rand|shuffle"))
    else:
        return Order.UNKNOWN
    if depends_on_rank(passed_sites(arguments)):
        return Order.BY_RANK
    return Order.RANDOM if is_random else Order.SEQUENTIAL


def epoch_samplers(loader: Loader) -> Iterator[EpochSampler]:
    samplers = samplers_of(loader)
    if loader.kind in libraries.SHARDING_LOADERS and not samplers:
        samplers = [loader.made]
    for sampler in samplers:
        if isinstance(sampler, Instance | Opaque) and sampler.site:
            shuffles = _shuffles(sampler, sampler is loader.made)
            if shuffles - {False}:
                yield EpochSampler(
                    sampler, sampler.site, shuffles == {True} and sampler is not loader.made
                )


def _shuffles(sampler: Instance | Opaque, is_implicit: bool) -> set[bool | None]:
    if isinstance(sampler, Opaque):
        if not is_implicit and not libraries.DISTRIBUTED_SAMPLERS.made(sampler.name):
            return set()
        return _shuffle_argument(arguments_of(sampler.site), sampler.site)
    if _order(sampler) is not Order.BY_RANK or sampler.site is None:
        return set()
    inherits = libraries.DISTRIBUTED_SAMPLERS.has_any(library_bases(sampler.cls))
    arguments = base_arguments(sampler) if inherits else None
    inherited = set() if arguments is None else _shuffle_argument(arguments, sampler.site)
    iterate = method_frame(sampler, "__iter__")
    if iterate is None:
        return inherited
    if not inherits and not method_frame(sampler, "set_epoch"):
        return set()
    frames = own_frames(iterate)
    reads: list[Site] = []
    for frame in frames:
        epoch = f"{frame.scope.self_name}.epoch"
        calls = [call.node for call in frame.calls()]
        if epoch in frame.scope.bindings or "set_epoch" in map(last_name, calls):
            return set()
        reads += map(frame.at, frame.scope.reads.get(epoch, ()))
    if any(map(can_run, reads)) and inherited != {False}:
        return {None}
    calls_base = any(
        call.name == "__iter__" and last_name(receiver(call.node) or call.node) == "super"
        for call in iterate.calls()
    )
    reshuffles = any(frame.scope.may_mention(re.compile(r"rand|shuffle\(")) for frame in frames)
    return inherited if calls_base and not reshuffles else set()


def _shuffle_argument(arguments: tuple[Site, ...], site: Site) -> set[bool | None]:
    choices = argument(arguments, "shuffle", 3)
    by_default = any(choice.source is Missing.ABSENT for choice in choices)
    return {*map(truth_of, chosen(choices, site)), *[True] * by_default}
