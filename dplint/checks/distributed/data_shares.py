"""Whether a dataset, or the loop over it, takes a share by rank without a sampler."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import libcst as cst

from dplint.libraries import loops as known
from dplint.libraries.ranks import EPOCH_STREAMS
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, datasets_in
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import (
    depends_on_rank,
    is_aside,
    is_rank,
    may_depend_on_rank,
    reads_rank,
    runs_only_on,
)
from dplint.pipeline.data.samplers import (
    Order,
    orders_of,
    rank_sampler,
)
from dplint.pipeline.jobs.parallelism import job_frames
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.randomness.draws import (
    given_generator,
    runs_before,
    seedings_in,
)
from dplint.pipeline.randomness.seeds import is_same_on_ranks
from dplint.semantics.arguments import (
    argument_values,
    given_to,
    passed_sites,
)
from dplint.semantics.bindings import Binding
from dplint.semantics.calls import (
    called_names,
    is_plainly_named,
)
from dplint.semantics.classes import methods_matching
from dplint.semantics.conditions import truth_of
from dplint.semantics.dependence import earlier_values, sources
from dplint.semantics.tree import dotted, last_name, subscript_key, walk
from dplint.semantics.values import (
    Instance,
    Library,
    ModuleValue,
    Opaque,
    Site,
    library_name,
    only,
    origin,
)

_SAMPLER_CODE = re.compile(r"Sampler\s*\(")
_CUTTERS = ("chunk", "tensor_split", "array_split")


def is_unknown(dataset: Dataset) -> bool:
    made = dataset.made
    if not isinstance(made, Opaque) or made.name.startswith(("torch.", "torchvision.")):
        return False
    if made.name.partition("(")[0] not in known.TABLE_READERS:
        return True
    calls = (each for each in sources([made.site]) if each.name in known.TABLE_READERS.words)
    asked = (argument_values(call, "streaming") for call in calls)
    return "to_iterable" in made.name or any(truth_of(v) is not False for a in asked for v in a)


def splits_data(loader: Loader) -> bool:
    given = loader.sites("dataset")
    return (
        any(hints.OWN_EXPERIENCE.search(each.name) for each in given)
        or _each_dataset_splits(loader)
        or any(map(_is_sharding_call, sources(given, skip=is_aside)))
        or may_depend_on_rank([*given, *_changes_to(given)])
    )


def _each_dataset_splits(loader: Loader) -> bool:
    """One of a registry's classes does not excuse the others. Most streams are DPL202's."""
    groups = [datasets_in(flattened(only(each))) for each in loader.values("dataset")]
    if Order.RANDOM not in orders_of(loader) and any(
        _is_other_stream(d) for g in groups for d in g
    ):
        return True  # This may be the branch for the streams among them.
    seen = [g for g in groups if any(isinstance(d.made, Instance) or _is_excused(d) for d in g)]
    return bool(seen) and all(any(map(_is_excused, group)) for group in seen)


def _is_other_stream(dataset: Dataset) -> bool:
    is_own = isinstance(dataset.made, Instance)
    return dataset.is_stream and (is_own or dataset.stream_kind not in EPOCH_STREAMS)


def _is_excused(dataset: Dataset) -> bool:
    made = dataset.made
    if _is_other_stream(dataset) or _is_noise(dataset):
        return True
    return isinstance(made, Instance) and _knows_rank(made)


def _knows_rank(dataset: Instance) -> bool:
    """It reads the rank, or builds a sampler that does."""
    building = methods_matching(dataset, _SAMPLER_CODE)
    calls = (c for frame in building for c in frame.calls() if c.name.endswith("Sampler"))
    is_built = any(rank_sampler(value) for call in calls for value in call.values())
    return is_built or reads_rank(methods_matching(dataset, hints.RANK))


def _is_sharding_call(site: Site) -> bool:
    is_named = isinstance(site.node, cst.Call) and is_plainly_named(site)
    return is_named and known.MAY_SHARD_BY_RANK.has_any(called_names(site))


def _is_noise(dataset: Dataset) -> bool:
    """Random tensors of which each rank draws its own."""
    given = passed_sites(dataset.arguments) if isinstance(dataset.made, Opaque) else []
    values = (value for each in given[:1] for value in each.values())
    draws = (origin(each) for each in values if known.NOISE.made(library_name(each)))
    return any(not (each and _is_seeded_alike(each)) for each in draws)


def _is_seeded_alike(draw: Site) -> bool:
    if generator := given_generator(draw):
        seeds = [each for each in sources([generator]) if each.name == "manual_seed"]
        return bool(seeds) and is_same_on_ranks(generator)
    found = [each for each in seedings_in(job_frames(draw, draw)) if "torch" in each.packages]
    earlier = [each for each in found if runs_before(each.call, draw)]
    return bool(earlier) and all(
        seed and not runs_only_on(call) and is_same_on_ranks(seed) for call, seed, _ in earlier
    )


def _changes_to(datasets: list[Site]) -> Iterator[Site]:
    """What goes into `data.rows = ...` and `data.split(...)`."""
    for site in sources(datasets, into_calls=False, skip=is_aside):
        is_variable = isinstance(site.node, cst.Name) and not site.scope.is_self(site.node)
        changes = (
            site.scope.changes.get(dotted(site.node), ()) if is_variable or site in datasets else ()
        )
        if not changes or hints.SETTINGS.fullmatch(site.name) or _is_module(site):
            continue
        for change in changes:
            if isinstance(change, cst.Call) and not isinstance(
                site.scope.parent_of(change), cst.Expr
            ):
                continue  # It makes another object.
            given = [change.value] if isinstance(change, Binding) else change.args
            yield from (site.at(each) for each in given if each)


def _is_module(site: Site) -> bool:
    """`torch.cuda.set_device(rank)` changes no data, though `torch` is a part of most."""
    return all(isinstance(each, Library | ModuleValue) for each in site.evident_values())


def splits_batches(usage: Usage, loop: Site) -> bool:
    slices = (start for start in usage.starts if start.name == "islice")
    if depends_on_rank(site for each in slices for site in given_to(each)[1:]):
        return True
    return any(_takes_a_share(loop.at(node)) for node in walk(loop.node))


def may_be_told_its_share(loader: Loader, usage: Usage, loop: Site) -> bool:
    """Whether one of several parts is picked by a parameter that no caller in sight fills."""
    given = (s for name in ("dataset", "sampler", "batch_sampler") for s in loader.sites(name))
    near = [*sources(given, skip=is_aside), *usage.starts, *map(loop.at, walk(loop.node))]
    picks = (site.at(node) for site in near for pick in _parts_picked(site) for node in walk(pick))
    return any(map(_is_unseen_argument, picks))


def _parts_picked(site: Site) -> list[cst.BaseExpression]:
    """`k` in `range(k, n, parts)`, `rows[k::parts]`, `rows.chunk(parts)[k]` and their kin."""
    match site.node:
        case cst.Call(args=[first, _, step]) if site.name == "range":
            start, stride = first.value, step.value
        case cst.Call(args=[_, first, _, step]) if site.name == "islice":
            start, stride = first.value, step.value
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Slice(lower=lower, step=by)), *_]):
            is_block = isinstance(getattr(lower, "operator", None), cst.Multiply)
            is_strided = by is not None and not isinstance(by, cst.Integer)
            return [lower] if lower and (is_block or is_strided) else []
        case cst.Subscript(value=cst.Call()) if last_name(site.node.value) in _CUTTERS:
            return list(filter(None, [subscript_key(site.node)]))
        case cst.Comparison(cst.BinaryOperation(operator=cst.Modulo(), right=stride), [target]):
            start = target.comparator
        case _:
            return []
    return [] if isinstance(stride, cst.Integer) else [start]


def _is_unseen_argument(read: Site) -> bool:
    values = read.evident_values() if isinstance(read.node, cst.Name) else {}
    origins = (origin(each) for each in values)
    return bool(values) and all(each and isinstance(each.node, cst.Param) for each in origins)


def _takes_a_share(site: Site) -> bool:
    node = site.node
    if isinstance(node, cst.Subscript):
        is_setting = isinstance(subscript_key(node), cst.SimpleString)
        is_stored = isinstance(site.scope.parent_of(node), cst.AssignTarget | cst.AugAssign)
        if is_setting or is_stored or hints.DEVICE.search(last_name(node.value)):
            return False
        return _reads_rank(map(site.at, node.slice))
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Modulo):
        if is_rank(site.at(node.left), hints.SOME_RANK):
            return False  # `rank % gpus == 0` picks one process of each node.
        is_tested = isinstance(site.scope.parent_of(node), cst.Comparison)
        return is_tested and _reads_rank([site.at(site.scope.parent_of(node) or node)])
    return isinstance(node, cst.Call) and last_name(node) == "scatter"


def _reads_rank(starts: Iterable[Site]) -> bool:
    """In the expression or through one variable. A batch's index depends on all that led to it."""
    parts = [each.at(node) for each in starts for node in walk(each.node)]
    held = (
        each for part in parts if isinstance(part.node, cst.Name) for each in earlier_values(part)
    )
    return any(is_rank(each, hints.RANK) for each in chain(parts, held))
