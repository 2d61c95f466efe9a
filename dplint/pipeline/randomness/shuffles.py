"""Data that each worker or rank shuffles in its own way before it takes its share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.options.cases import taking
from dplint.pipeline.options.scenarios import together
from dplint.pipeline.options.settings import branches_to
from dplint.pipeline.randomness.draws import (
    Seeding,
    drawn_generator,
    draws_in,
    generators_at,
    global_package,
    runs_before,
    seeding_at,
    seedings_in,
)
from dplint.pipeline.randomness.seeds import Varies, variation
from dplint.pipeline.workers.streams import is_torch_stream, stream_of
from dplint.pipeline.workers.worker_pools import (
    Workers,
    is_sharding_wrapper,
    readers_of,
    workers_of,
)
from dplint.pipeline.workers.worker_shares import may_split
from dplint.pipeline.workers.worker_starts import depends_on_worker, start_code
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names, evident_callees, is_plainly_named, setup_frames
from dplint.semantics.conditions import can_run, conditions_along, conditions_of
from dplint.semantics.dependence import sources
from dplint.semantics.names import definitions
from dplint.semantics.programs import frames_in, program_of
from dplint.semantics.reach import reach
from dplint.semantics.tree import COMPREHENSIONS, dotted, last_name, walk
from dplint.semantics.values import Frame, Instance, Site, may_be_same, may_coincide

_SEEDS = re.compile(r"(?i)seed|determinis")


class EarlyShuffle(NamedTuple):
    shuffle: Site
    split: Site
    workers: Workers


def early_shuffles(dataset: Dataset) -> Iterator[EarlyShuffle]:
    if not isinstance(dataset.made, Instance) or not is_torch_stream(dataset):
        return
    analysis = dataset.analysis
    stream = stream_of(dataset)
    shuffles = list(shuffles_in(stream.code))
    if stream.is_endless:
        # Shares that are drawn again and again even out. Those that are drawn once stay.
        again = {each.node for each in shuffles if _may_run_again(each)}
        shuffles = [each for each in shuffles if each.node not in again]
    splits = list(_splits(stream.code)) if shuffles else []
    for shuffle in shuffles:
        split = next((at for at, whole in splits if _reorders(shuffle, whole, at)), None)
        if split is None or not together(*(taking(branches_to(each)) for each in (shuffle, split))):
            continue
        readers = readers_of(dataset)
        code = [*stream.code, *start_code(readers, analysis)]
        workers = workers_of(readers, analysis, 2)
        is_handed_on = readers.handovers and not readers.loaders
        if workers and not is_handed_on and differs_by_worker(shuffle, code):
            yield EarlyShuffle(shuffle, split, workers)


def _may_run_again(call: Site) -> bool:
    """In one pass over the stream."""
    stack = call.stack()
    around = (node for site in stack for node, _ in site.scope.ancestors(site.node))
    return (
        any(site.scope.name in ("__next__", "<lambda>") for site in stack)
        or not any(site.scope.name == "__iter__" for site in stack)
        or any(site.scope.loops_around(site.node) for site in stack)
        or any(isinstance(each, COMPREHENSIONS) for each in around)
    )


def shuffles_in(code: Iterable[Frame]) -> Iterator[Site]:
    for call in filter(can_run, draws_in(code)):
        if call.name in known.SHUFFLES or (call.name == "sample" and "len(" in call.code()):
            yield call


def shuffles_behind(given: list[Site], datasets: Iterable[Dataset]) -> Iterator[Site]:
    """Those that order what the expressions are made from, or that run as a dataset is built."""
    made = (each.made for each in datasets if isinstance(each.made, Instance))
    yield from shuffles_in(reach(frame for each in made for frame in setup_frames(each)))
    parts = list(sources(given, skip=_is_size))
    for shuffle in shuffles_in(dict.fromkeys(each.frame for each in parts)):
        lists = given_to(shuffle)[:1] if shuffle.name == "shuffle" else []
        if shuffle in parts or any(is_same_variable(p, each) for each in lists for p in parts):
            yield shuffle


def is_never_seeded(draw: Site) -> bool:
    """It draws from a global generator, and nothing in the program may seed that."""
    package, program = global_package(draw), program_of(draw)
    if not package or package == "torch" or not program.is_complete:
        return False  # Frameworks seed torch, and may share its state among ranks.
    calls = (call for frame in frames_in(program, draw, _SEEDS) for call in frame.calls())
    for call in (each for each in calls if _SEEDS.search(each.name)):
        seeding = seeding_at(call)
        if package in seeding.packages if seeding else _may_seed_all(call):
            return False
    return True


def _may_seed_all(call: Site) -> bool:
    is_torch = any(name.startswith("torch.") for name in called_names(call))
    return not is_torch and not evident_callees(call)


def differs_by_worker(shuffle: Site, code: list[Frame]) -> bool:
    seedings = seedings_in(code)
    scopes = {frame.scope for frame in code}
    if package := global_package(shuffle):
        own = [each for each in seedings if package in each.packages]
        restores = any(c.name in known.RESTORES for f in code for c in f.calls())
        return not restores and all(_is_personal(each, code) for each in own)
    generator = drawn_generator(shuffle)
    made = generators_at(generator) if generator else []
    if not generator or not made:
        return False
    reseeds = [each for each in seedings if _is_on(each.call, generator)]
    fresh = [seeding_at(each.site) for each in made if each.site.scope in scopes]
    settings = reseeds or list(filter(None, fresh))
    return bool(settings) and all(_is_personal(each, code) for each in settings)


def _is_on(call: Site, generator: Site) -> bool:
    function = cst.ensure_type(call.node, cst.Call).func
    return dotted(function).rpartition(".")[0] == dotted(generator.node) != ""


def _is_personal(seeding: Seeding, code: list[Frame]) -> bool:
    if seeding.seed is None:
        return True
    scopes = {frame.scope for frame in code}
    calls = (site for site in sources([seeding.seed]) if isinstance(site.node, cst.Call))
    if any(call.scope is seeding.call.scope and global_package(call) for call in calls):
        return True
    return Varies.BY_WORKER in variation(seeding.seed, scopes) and not _cancels_id(seeding.seed)


def _cancels_id(seed: Site) -> bool:
    """The worker's seed less its id is the same in all workers."""
    nodes = (site.node for site in sources([seed]))
    return any(
        isinstance(n, cst.BinaryOperation) and isinstance(n.operator, cst.Subtract) for n in nodes
    )


def _splits(code: list[Frame]) -> Iterator[tuple[Site, Site]]:
    """Each place that takes a worker's share by position, with what it takes the share of."""
    if not any(map(may_split, code)):
        return
    for frame in code:
        for node in frame.scope.all(cst.Subscript):
            # `[:n]` starts at the same place in every worker.
            keys = [frame.at(each) for each in node.slice if getattr(each.slice, "lower", True)]
            is_chunk = frame.at(node.value).name in known.CHUNKERS
            if _counts_workers([frame.at(node.value)] if is_chunk else keys):
                yield frame.at(node), frame.at(node.value)
        for call in frame.calls():
            given = given_to(call)
            if (given and call.name == "islice" and _counts_workers(given[1:])) or (
                given and is_plainly_named(call) and is_sharding_wrapper(call)
            ):
                yield call, given[0]
        for test in frame.scope.all(cst.Comparison):
            if whole := _dealt_out(frame.at(test)):
                yield frame.at(test), whole


def _dealt_out(test: Site) -> Site | None:
    """What the loop walks, for a test such as `position % workers == worker`."""
    for node in walk(test.node):
        if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Modulo):
            if not isinstance(node.left, cst.Name) or not _counts_workers([test.at(node.right)]):
                return None
            for definition in definitions(test.at(node.left)):
                value = definition.value
                if value and value.name == "enumerate" and definition.binding.path[1:] == (0,):
                    return value
                if value and isinstance(test.scope.parent_of(value.node), cst.AugAssign):
                    loops = test.scope.loops_around(test.node)
                    return (
                        test.at(loops[0].iter) if loops and isinstance(loops[0], cst.For) else None
                    )
    return None


def _counts_workers(sites: list[Site]) -> bool:
    return any(each.name == "num_workers" for each in sources(sites, skip=_is_share))


def _is_share(node: cst.CSTNode) -> bool:
    """What comes out of a share depends on the number of workers too, but is not a new split."""
    is_taken = isinstance(node, (cst.Subscript, *COMPREHENSIONS)) or last_name(node) == "islice"
    return is_taken or _is_size(node)


def _reorders(shuffle: Site, whole: Site, split: Site) -> bool:
    shuffled_if, split_if = conditions_along(shuffle), conditions_along(split)
    # A split for some modes only, and a shuffle for some, are most often for different ones.
    guards = ((site, g) for site in split.stack() for g in site.scope.guards_of(site.node))
    modes = conditions_of(g for site, g in guards if not depends_on_worker([site.at(g.test)]))
    if not may_coincide(shuffled_if, split_if) or (modes - shuffled_if and shuffled_if - split_if):
        return False
    parts = list(sources([whole], skip=_is_size))
    if shuffle.name != "shuffle":
        return any(may_be_same(each, shuffle) for each in parts) and runs_before(shuffle, split)
    shuffled = given_to(shuffle)[:1]
    return any(
        is_same_variable(part, each) and runs_before(shuffle, part)
        for each in shuffled
        for part in parts
    )


def _is_size(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and dotted(node.func) == "len"


def is_same_variable(first: Site, second: Site) -> bool:
    variable = dotted(first.node)
    if not variable or variable != dotted(second.node):
        return False
    if first.scope is second.scope:
        ours, theirs = ({each.binding for each in definitions(s)} for s in (first, second))
        return not ours or bool(ours & theirs)
    return "." in variable and first.frame.receiver == second.frame.receiver
