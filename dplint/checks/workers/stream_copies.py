"""Streams that every worker, or every rank, reads in full."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.libraries.ranks import ANY_RANK_SAMPLER
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import Dataset, objects_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.ranks import depends_on_rank, is_aside, is_rank
from dplint.pipeline.facts import once_each
from dplint.pipeline.jobs.jobs import parallel_sign
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.pipeline.randomness.draws import (
    drawn_generator,
    draws_in,
    generator_kind,
    generators_at,
    global_package,
    seeding_at,
    seedings_in,
)
from dplint.pipeline.randomness.seeds import Varies, is_same_on_ranks, variation
from dplint.pipeline.workers.stream_origins import Origin, has_splitting_stream
from dplint.pipeline.workers.streams import Stream, frames_run_by, is_torch_stream, stream_of
from dplint.pipeline.workers.worker_pools import (
    Readers,
    Workers,
    frames_beyond,
    is_sharding_wrapper,
    readers_of,
    workers_of,
)
from dplint.pipeline.workers.worker_shares import deals_out, takes_same_share, worker_splits
from dplint.pipeline.workers.worker_starts import (
    depends_on_worker,
    methods_run_at_start,
    start_code,
)
from dplint.semantics.analysis import Analysis
from dplint.semantics.arguments import passed_sites
from dplint.semantics.bindings import EACH
from dplint.semantics.calls import evident_callees, is_plainly_named
from dplint.semantics.classes import (
    body_frame,
    lineage,
    methods_matching,
    subclasses,
)
from dplint.semantics.conditions import conditions_along, conditions_at
from dplint.semantics.dependence import sources
from dplint.semantics.reach import reach
from dplint.semantics.tree import children, last_name, walk, words
from dplint.semantics.values import Class, Frame, Instance, Opaque, Site, library_name, may_coincide

_BLOCKS = (cst.BaseSuite, cst.Else, cst.If, cst.ExceptHandler, cst.Finally, cst.MatchCase)


class CopiedStream(NamedTuple):
    """`workers` read it in full, or else the ranks of the job that `parallel` starts."""

    stream: Stream
    declared: Site
    readers: Readers
    workers: Workers | None
    parallel: Site | None = None
    splits_by_worker: bool = False
    """With `workers`, it does so on another branch only."""
    is_same_share: bool = False
    """The workers each read one share, but it is the same one."""

    @property
    def certain(self) -> bool:
        return bool(self.workers and self.workers.certain)


def copied_streams(datasets: list[Dataset], analysis: Analysis) -> Iterator[CopiedStream]:
    """One for each cause: a base class and its heirs that read the same source are one."""
    for found in _surest(datasets):
        cls, source = _class_of(found), found.stream.sources[0].node
        bases = _surest(each for base in lineage(cls)[1:] for each in objects_of(base))
        if any(
            each.stream.sources[0].node is source and each.certain >= found.certain
            for each in bases
        ):
            continue
        if found.stream.dataset.made.site is None:
            heirs = _surest(each for heir in subclasses(cls) for each in objects_of(heir))
            same = [each for each in heirs if each.stream.sources[0].node is source]
            if any(each.certain for each in same) or (_is_abstract(found) and not same):
                continue
        # An heir's own file may not show that it has to do with datasets.
        here = (each for each in lineage(cls) if each.scope.module is analysis.module)
        yield found._replace(declared=_declaration(next(here, cls)))


def _surest(datasets: Iterable[Dataset]) -> Iterator[CopiedStream]:
    found = filter(None, map(_copied_stream, datasets))
    return once_each(found, lambda each: each.declared, lambda each: each.certain)


def _class_of(found: CopiedStream) -> Class:
    made = found.stream.dataset.made
    assert isinstance(made, Instance)
    return made.cls


def _declaration(cls: Class) -> Site:
    return body_frame(cls).at(cst.ensure_type(cls.scope.node, cst.ClassDef).name)


def _is_abstract(found: CopiedStream) -> bool:
    """It leaves a step to its heirs, which have been judged for themselves."""
    scopes = (frame.scope for frame in found.stream.code)
    return bool(subclasses(_class_of(found))) and any(
        "abstractmethod" in each.decorators or "NotImplementedError" in each.reads
        for each in scopes
    )


def _copied_stream(dataset: Dataset) -> CopiedStream | None:
    made = dataset.made
    if not isinstance(made, Instance) or not is_torch_stream(dataset):
        return None
    stream, analysis = stream_of(dataset), made.analysis
    is_stage = known.PIPE_BASES.has_any(dataset.bases) or dataset.splits_itself
    if Origin.STREAM in stream.origins or not stream.sources or is_stage:
        return None
    is_drawn = stream.is_endless and _draws_its_order(stream)
    if is_drawn and not _draws_alike_on_ranks(stream):
        return None
    readers = readers_of(dataset)
    if any(map(is_sharding_wrapper, readers.handovers)) or (
        readers.handovers and not readers.loaders
    ):
        return None
    is_doubtful = Origin.ANY_DATASET in stream.origins
    # What is out of sight may split the stream, unless nothing in the whole program does.
    is_partly_seen = is_doubtful or not stream.code.complete
    if is_partly_seen and has_splitting_stream(analysis.root_frame):
        return None
    starts = start_code(readers, analysis)
    if any(frames_beyond([dataset.sample_code, starts], analysis, *known.WORKER_INFO.words)):
        return None
    around = [f for each in readers.wrappers for f in frames_run_by(each)]
    around += methods_run_at_start(dataset, starts)
    is_split = (
        Origin.SPLIT_BY_WORKER in stream.origins or any(worker_splits(around)) or deals_out(starts)
    )
    splits, declared = list(worker_splits(stream.code)), _declaration(made.cls)
    whole = [] if is_split else [each for each in stream.sources if not _is_split(each, splits)]
    if whole and not is_drawn and (workers := workers_of(readers, analysis, 2)):
        if is_doubtful and not workers.site:
            return None
        is_plain = not (is_partly_seen or splits or Origin.READER in stream.origins)
        workers = workers._replace(certain=workers.certain and is_plain)
        stream = replace(stream, sources=whole)
        return CopiedStream(stream, declared, readers, workers, None, bool(splits))
    is_alike = splits and not is_split and not is_partly_seen and takes_same_share(stream.code)
    if (
        is_alike
        and not any(draws_in(stream.code))
        and (workers := workers_of(readers, analysis, 2))
    ):
        workers = workers._replace(certain=False)
        return CopiedStream(stream, declared, readers, workers, None, True, is_same_share=True)
    for loader in readers.loaders if stream.code.complete else ():
        parallel = parallel_reader(loader)
        if parallel and not (
            knows_rank(stream, readers, starts) or _shuffles_apart(stream, loader)
        ):
            return CopiedStream(stream, declared, readers, None, parallel, is_split or bool(splits))
    return None


def _draws_its_order(stream: Stream) -> bool:
    """A draw in a transform changes a sample, but not which one comes next."""
    return any(
        each.name in known.ORDERINGS
        or each.frame in stream.roots
        or each.frame.receiver == stream.dataset.made
        for each in draws_in(stream.code)
    )


def _shuffles_apart(stream: Stream, loader: Loader) -> bool:
    """The loader is seeded by the rank, so that each rank's workers draw an order of their own."""
    is_drawn = any(map(global_package, draws_in(stream.code))) and _draws_its_order(stream)
    given = loader.sites("generator") if is_drawn else []
    makers = (each.site.frame for site in given for each in generators_at(site))
    seeds = (seed for _, seed, packages in seedings_in(makers) if seed and not packages)
    return depends_on_rank([*given, *seeds])


def _draws_alike_on_ranks(stream: Stream) -> bool:
    """Whether all draws are from generators of its own, whose seeds only the worker changes."""
    frames = stream.code
    owners = list(map(drawn_generator, draws_in(frames)))
    if not all(owners):
        return False
    made = [value for each in filter(None, owners) for value in each.values()]
    seedings = seedings_in(frames)
    seedings += filter(None, (seeding_at(v.site) for v in made if isinstance(v, Opaque)))
    if not all(map(generator_kind, made)) or not seedings:
        return False
    scopes = {each.scope for each in frames}
    return all(
        seed
        and variation(seed, scopes) in (Varies.NEVER, Varies.BY_WORKER)
        and is_same_on_ranks(seed)
        for _, seed, _ in seedings
    )


def _is_split(source: Site, splits: list[Site]) -> bool:
    """Not if each split lies on another branch than this source."""
    if not splits:
        return False
    stack, when = source.stack(), conditions_along(source)
    tests = [site.at(each.test) for site in stack for each in site.scope.guards_of(site.node)]
    # `reach` enters a helper by one route only, which may be the other branch's.
    calls = (c for site in stack for c in site.frame.calls())
    beside = (f for c in calls if may_coincide(conditions_at(c), when) for f in evident_callees(c))
    return (
        any(may_coincide(conditions_along(each), when) for each in splits)
        or depends_on_worker([source, *tests])
        or any(may_coincide(conditions_along(each), when) for each in worker_splits(reach(beside)))
    )


def knows_rank(stream: Stream, readers: Readers, starts: Iterable[Frame] = ()) -> bool:
    datasets = [stream.dataset, *readers.wrappers]
    objects = (each.made for each in datasets if isinstance(each.made, Instance))
    code = [*stream.code, *starts]
    methods = [f for each in objects for f in methods_matching(each, hints.RANK_SHARE)]
    given = [site for each in datasets for site in passed_sites(each.arguments)]
    given += (site for loader in readers.loaders for site in loader.sites("dataset"))
    # A rank that is passed as such counts only by what the class does with it.
    is_taken = any(each.scope.name == "__init__" for each in methods)
    ranks = {each.node for each in given if is_taken and hints.RANK_SHARE.search(each.name)}

    def is_skipped(node: cst.CSTNode) -> bool:
        return is_aside(node) or (node.value if isinstance(node, cst.Arg) else node) in ranks

    return (
        _uses_rank([*code, *methods])
        or any(_is_wrapper(call) for frame in code for call in frame.calls())
        or any(map(_names_a_sharder, sources([*stream.sources, *given])))
        or any(is_rank(each, hints.RANK) for each in sources(given, skip=is_skipped))
    )


def _names_a_sharder(site: Site) -> bool:
    """A loop's variable `shard` is one of the files."""
    if site.name in ANY_RANK_SAMPLER.words:
        return ANY_RANK_SAMPLER.has_any(map(library_name, site.evident_values()))
    bound = site.scope.bindings.get(site.name, ()) if isinstance(site.node, cst.Name) else ()
    return site.name in known.RANK_SHARDERS and not any(EACH in each.path for each in bound)


def _uses_rank(frames: list[Frame]) -> bool:
    """To read the rank and to keep it, in a variable that nothing reads, is not to use it."""
    scopes = (each.scope for each in frames if each.scope.may_mention(hints.RANK_SHARE))
    steps = (step for scope in scopes for step in scope.flow.guards)
    return any(hints.RANK_SHARE.search(_own_words(e)) and not _only_names_rank(e) for e in steps)


def _only_names_rank(step: cst.CSTNode) -> bool:
    if isinstance(step, cst.Expr):
        return isinstance(step.value, cst.Call) and bool(
            hints.MESSAGE.search(last_name(step.value))
        )
    if not isinstance(step, cst.Assign):
        return isinstance(step, cst.Assert)
    names = {*words(step.targets[0].target).split()} - {"self"}
    is_plain = not any(isinstance(each, cst.Slice | cst.CompFor) for each in walk(step.value))
    return is_plain and all(map(hints.RANK_VARIABLE.fullmatch, names))


def _own_words(step: cst.CSTNode) -> str:
    """Of a compound statement only the header, since its body has steps of its own."""
    if isinstance(step, cst.FunctionDef | cst.ClassDef) or not hasattr(step, "body"):
        return words(step)
    return " ".join(words(e) for e in children(step) if not isinstance(e, _BLOCKS))


def _is_wrapper(call: Site) -> bool:
    return call.name in known.RANK_SHARDERS or (
        is_plainly_named(call) and is_sharding_wrapper(call)
    )


def parallel_reader(loader: Loader) -> Site | None:
    """What makes the job parallel, if it trains on the loader and no library splits that."""
    if not (parallel := parallel_sign(loader.site)):
        return None
    usage = usage_of(loader)
    if usage.lightning:
        return parallel
    loop = usage.training_loop
    idle = {call for call, preparer in usage.preparations.items() if preparer.looks_first}
    if {*usage.handovers} - idle or usage.role is Role.EVALUATION or loop is None:
        return None
    takes_turns = any(_takes_turns(each.test) for each in loop.scope.all(cst.If))
    slices = (s for start in usage.starts if start.name == "islice" for s in sources([start]))
    return None if takes_turns or any(hints.RANK.search(s.name) for s in slices) else parallel


def _takes_turns(test: cst.CSTNode) -> bool:
    """`step % world_size == rank`. In `step % 100 == 0 and rank == 0` the rank has no turn."""
    if isinstance(test, cst.BooleanOperation | cst.UnaryOperation):
        return any(map(_takes_turns, children(test)))
    has_modulo = any(isinstance(getattr(e, "operator", None), cst.Modulo) for e in walk(test))
    return has_modulo and bool(hints.RANK_SHARE.search(words(test)))
