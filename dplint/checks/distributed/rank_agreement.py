"""What all ranks must work out alike: the sampler's order, their places in it, and data splits."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.pipeline.data.ranks import own_rank, rank_words
from dplint.pipeline.jobs.jobs import parallel_sign
from dplint.pipeline.jobs.parallelism import job_frames
from dplint.pipeline.randomness.draws import Seeding, runs_before, seeding_at, seedings_in
from dplint.semantics import limits
from dplint.semantics.arguments import argument, argument_sites, argument_values, arguments_of
from dplint.semantics.callers import call_stacks, in_each_context
from dplint.semantics.calls import called_names, is_plainly_named
from dplint.semantics.conditions import can_run, conditions_along, truth_of
from dplint.semantics.dependence import sources
from dplint.semantics.tree import dotted
from dplint.semantics.values import Missing, Site, is_always

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_CODE = re.compile(r"DistributedSampler\s*\(|random_split\s*\(")
_LOCAL = re.compile(r"local_?rank|local_process_index|slurm_localid")
_GLOBAL = re.compile(r"^(get_rank|global_rank|node_rank|slurm_procid|process_index|node|nr)$")
_ONE_NODE = re.compile(r"device_count|local_(world_)?size|gpus|nproc")
_JOINS_GROUP = re.compile(r"init_process_group\s*\(")
_ONE_RANK = re.compile(r"(?i)rank\S* (==|in|<=) |is_(main|master)")


class Fault(enum.Enum):
    SEED_BY_RANK = enum.auto()
    LOCAL_RANK = enum.auto()
    UNSEEDED_SPLIT = enum.auto()
    SPLIT_BY_RANK = enum.auto()


class Disagreement(NamedTuple):
    """`argument` of `call` is at fault, if it has one. `cause` is the rank, the seed or the job."""

    fault: Fault
    call: Site
    argument: Site | None
    cause: Site | None
    certain: bool


def disagreements(analysis: Analysis) -> Iterator[Disagreement]:
    for frame in analysis.frames_matching(_CODE):
        for call in filter(is_plainly_named, frame.calls()):
            names = called_names(call) if _CODE.search(f"{call.name}(") else []
            if libraries.DISTRIBUTED_SAMPLERS.has_any(names) and can_run(call):
                yield from filter(None, (_seed_by_rank(call), _local_rank(call)))
            elif libraries.DATASET_SPLITTERS.has_any(names) and can_run(call):
                yield from filter(None, [_split(call)])


def _seed_by_rank(sampler: Site) -> Disagreement | None:
    if not argument_sites(sampler, "seed", 4):
        return None
    for call in in_each_context(sampler):
        shuffles = set(map(truth_of, argument_values(call, "shuffle", 3))) or {True}
        is_alone = is_always(argument_values(call, "num_replicas", 1), 1)
        for seed in argument_sites(call, "seed", 4) if shuffles != {False} and not is_alone else ():
            if rank := own_rank(seed):
                return Disagreement(Fault.SEED_BY_RANK, call, seed, rank, shuffles == {True})
    return None


def _local_rank(sampler: Site) -> Disagreement | None:
    for rank in argument_sites(sampler, "rank", 2):
        names = rank_words(rank)
        if not any(map(_LOCAL.search, names)) or any(map(_GLOBAL.search, names)):
            continue
        parts = list(sources([rank]))
        is_computed = any(isinstance(each.node, cst.BinaryOperation) for each in parts)
        reads_global = any(
            each.code().strip("'\"") == "RANK"
            for each in parts
            if isinstance(each.node, cst.SimpleString)
        )
        sizes = argument_sites(sampler, "num_replicas", 1)
        is_one_node = any(_ONE_NODE.search(each.name.lower()) for each in sources(sizes))
        if not (
            is_computed or reads_global or is_one_node or _joins_by_local_rank(sampler.analysis)
        ):
            return Disagreement(Fault.LOCAL_RANK, sampler, rank, None, False)
    return None


def _joins_by_local_rank(analysis: Analysis) -> bool:
    """Such a job cannot run on several nodes, so its local rank is its rank."""
    project = analysis.project
    paths = analysis.mentioning("init_process_group")
    own = [path for path in paths if path == analysis.module.path]
    for module in map(project.module, own or paths[: limits.FILES]):
        for frame in analysis.frames_matching(_JOINS_GROUP, module):
            for call in (each for each in frame.calls() if each.name == "init_process_group"):
                names = {
                    name for site in argument_sites(call, "rank", 4) for name in rank_words(site)
                }
                if any(map(_LOCAL.search, names)) and not any(map(_GLOBAL.search, names)):
                    return True
    return False


def _split(call: Site) -> Disagreement | None:
    choices = argument(arguments_of(call), "generator", 2)
    if any(each.source is not Missing.ABSENT for each in choices):
        return _split_with_generator(call)
    is_for_one = any(_ONE_RANK.search(test) for test, _ in conditions_along(call))
    parallel = None if is_for_one else parallel_sign(call)
    if parallel is None:
        return None
    frames = [*job_frames(call, call), *job_frames(parallel, parallel)]
    frames += [call.analysis.any_call_of(f.scope.module.scope) for f in frames if not f.site]
    seedings = [each for each in seedings_in(dict.fromkeys(frames)) if "torch" in each.packages]
    if seedings:
        return _split_after_seeds(call, seedings)
    seeding_files = {
        path for word in known.SEEDING_WORDS for path in call.analysis.mentioning(word)
    }
    is_caller_unknown = call.scope.parent is not None and len(next(call_stacks(call))) == 1
    calls = (each for frame in frames for each in frame.calls() if "seed" in each.name.lower())
    if (seeding_files and is_caller_unknown) or not all(map(seeding_at, calls)):
        return None
    return Disagreement(Fault.UNSEEDED_SPLIT, call, None, parallel, not seeding_files)


def _split_with_generator(call: Site) -> Disagreement | None:
    for generator in argument_sites(call, "generator", 2):
        changes = generator.scope.changes.get(dotted(generator.node), ())
        later = (generator.at(each) for each in changes if isinstance(each, cst.Call))
        for seeding in (s for s in (*sources([generator]), *later) if s.name == "manual_seed"):
            for seed in argument_sites(seeding, "seed", 0):
                if rank := own_rank(seed):
                    return Disagreement(Fault.SPLIT_BY_RANK, call, seed, rank, True)
    return None


def _split_after_seeds(call: Site, seedings: list[Seeding]) -> Disagreement | None:
    if not all(each.seed and own_rank(each.seed) for each in seedings):
        return None
    leading = [site for stack in call_stacks(call) for site in stack]
    earlier = (e.call for e in seedings if any(runs_before(e.call, site) for site in leading))
    seed = next(earlier, None)
    return Disagreement(Fault.SPLIT_BY_RANK, call, None, seed, False) if seed else None
