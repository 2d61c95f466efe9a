"""What all ranks must work out alike: the sampler's order, their places in it, and data splits."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import workers as known
from dplint.libraries.loops import LIGHTNING_DATA_HOOKS, SPAWNING_STRATEGIES
from dplint.libraries.ranks import (
    ANY_RANK_SAMPLER,
    ARRAY_SPLITTERS,
    DEVICE_PICKERS,
    GLOBAL_RANK_GETTERS,
    NODE_WORDS,
)
from dplint.pipeline import hints
from dplint.pipeline.data.preparers import model_preparer_of
from dplint.pipeline.data.ranks import (
    devices_picked_by,
    is_aside,
    is_rank,
    may_depend_on_rank,
    own_rank,
    rank_words,
    runs_only_on,
)
from dplint.pipeline.data.samplers import sampler_option, shuffle_option
from dplint.pipeline.jobs.jobs import is_in_lightning_class, parallel_sign, parallel_trainer
from dplint.pipeline.jobs.parallelism import job_frames
from dplint.pipeline.jobs.trainers import strategies
from dplint.pipeline.randomness.draws import (
    Seeding,
    drawn_generator,
    generators_at,
    global_package,
    is_left_to_chance,
    runs_before,
    seeding_at,
    seedings_in,
)
from dplint.pipeline.randomness.shuffles import is_same_variable, shuffles_in
from dplint.pipeline.workers.worker_pools import frames_beyond
from dplint.semantics.arguments import (
    argument,
    argument_sites,
    argument_values,
    arguments_of,
    given_to,
)
from dplint.semantics.callers import call_stacks, in_each_context
from dplint.semantics.calls import called_names, is_plainly_named
from dplint.semantics.conditions import can_run, conditions_along
from dplint.semantics.dependence import earlier_values, sources, terms_of
from dplint.semantics.flow import Act, follow
from dplint.semantics.names import definitions
from dplint.semantics.patterns import followed_by, word_pattern
from dplint.semantics.reach import whole_reach
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.values import (
    Constant,
    Frame,
    Missing,
    Site,
    is_always,
    library_name,
    may_coincide,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_WORDS = (*ANY_RANK_SAMPLER.words, *libraries.DATASET_SPLITTERS.words, *ARRAY_SPLITTERS.words)
_SHUFFLES = re.compile(r"shuffle\s*\(")
_PERMUTES = re.compile(r"(?:randperm|permutation)\s*\(")
_SETS_EPOCH = re.compile(r"set_epoch\s*\(")
_RANK_CODE = re.compile(r"(?i)rank|process_index")
_JOINS_GROUP = re.compile(r"init_process_group\s*\(")


class Fault(enum.Enum):
    SEED_BY_RANK = enum.auto()
    SEED_BY_CHANCE = enum.auto()
    EPOCH_BY_RANK = enum.auto()
    LOCAL_RANK = enum.auto()
    FIXED_RANK = enum.auto()
    UNSEEDED_SPLIT = enum.auto()
    SPLIT_BY_RANK = enum.auto()
    ARRAYS_BY_RANK = enum.auto()
    SHUFFLE_BY_RANK = enum.auto()


class Disagreement(NamedTuple):
    """`argument` of `call` is at fault, if it has one. `cause` is the rank, the seed or the job."""

    fault: Fault
    call: Site
    argument: Site | None
    cause: Site | None
    certain: bool
    is_hypothetical: bool = False
    """The harm takes several nodes, and nothing in the project speaks of any."""


def disagreements(analysis: Analysis) -> Iterator[Disagreement]:
    words = [alias for word in _WORDS for alias in analysis.module.names_for(word)]
    for frame in analysis.frames_matching(re.compile(followed_by(r"\s*\(", *words))):
        for call in (each for each in frame.calls() if each.name in words):
            names = called_names(call) if is_plainly_named(call) and can_run(call) else []
            if ANY_RANK_SAMPLER.has_any(names):
                yield from filter(None, (_seed_by_rank(call), _local_rank(call), _fixed_rank(call)))
            elif libraries.DATASET_SPLITTERS.has_any(names):
                yield from filter(None, [_split(call)])
            elif ARRAY_SPLITTERS.has_any(names):
                yield from filter(None, [_array_split(call)])
    for shuffle in shuffles_in(analysis.frames_matching(_SHUFFLES)):
        yield from filter(None, [_shuffle_by_rank(shuffle)])
    for frame in analysis.frames_matching(_PERMUTES):
        calls = (each for each in frame.calls() if each.name in ("randperm", "permutation"))
        yield from filter(None, map(_permutation_by_rank, calls))
    for frame in analysis.frames_matching(_SETS_EPOCH):
        if frame.scope.may_mention(_RANK_CODE):
            calls = (each for each in frame.calls() if each.name == "set_epoch")
            yield from filter(None, map(_epoch_by_rank, calls))


def _epoch_by_rank(call: Site) -> Disagreement | None:
    """The sampler adds the epoch to its seed."""
    owner = receiver(call.node)
    given = given_to(call)[:1]
    variables = (t for each in given for t in terms_of(each) if isinstance(t.node, cst.Name))
    stored = (e for each in variables for e in earlier_values(each) if e.frame is call.frame)
    terms = [term for each in stored for term in terms_of(each)]
    parts = [*(each.at(node) for each in given for node in walk(each.node)), *terms]
    rank = next((each for each in parts if is_rank(each, hints.OWN_RANK)), None)
    if not (owner and rank and own_rank(given[0])):
        return None
    shuffles = {each for made in call.at(owner).values() for each in shuffle_option(made, call)}
    if shuffles <= {False}:
        return None
    return Disagreement(Fault.EPOCH_BY_RANK, call, None, rank, False)


def _shuffle_by_rank(shuffle: Site) -> Disagreement | None:
    """A list that each rank shuffles in its own way, and of which it then takes a slice."""
    shuffled = given_to(shuffle)[:1] if shuffle.name == "shuffle" else []
    seeding = _last_seeding(shuffle) if shuffled else None
    if not seeding or not _differs_by_rank(seeding):
        return None
    if any(hints.SHARED_BY_RANKS.search(each.name) for each in shuffle.frame.calls()):
        return None
    reads = map(shuffle.at, shuffle.scope.reads.get(dotted(shuffled[0].node), ()))
    starts = [each for each in reads if is_same_variable(each, shuffled[0])]
    starts += (each.value for each in definitions(shuffled[0]) if each.value)
    uses = (use for start in starts for use in follow(start, lambda *_: ()))
    for cut in (site for act, site in uses if act is Act.TOUCHED and _is_share_of_rank(site)):
        is_together = may_coincide(conditions_along(cut), conditions_along(shuffle))
        if is_together and not runs_before(cut, shuffle):
            return Disagreement(Fault.SHUFFLE_BY_RANK, shuffle, None, cut, False)
    return None


def _permutation_by_rank(draw: Site) -> Disagreement | None:
    """The same for an order that is drawn, and then cut in the same function."""
    seeding = _last_seeding(draw)
    if not seeding or not _differs_by_rank(seeding):
        return None
    if any(hints.SHARED_BY_RANKS.search(each.name) for each in draw.frame.calls()):
        return None
    for cut in filter(_is_share_of_rank, map(draw.at, draw.scope.all(cst.Subscript))):
        whole = cut.at(cst.ensure_type(cut.node, cst.Subscript).value)
        is_together = may_coincide(conditions_along(cut), conditions_along(draw))
        if is_together and runs_before(draw, cut) and draw in sources([whole], into_calls=False):
            return Disagreement(Fault.SHUFFLE_BY_RANK, draw, None, cut, False)
    return None


def _last_seeding(shuffle: Site) -> Seeding | None:
    """Of the shuffle's generator, in the shuffle's own function or else where it is made."""
    generator, package = drawn_generator(shuffle), global_package(shuffle)
    seedings = list(seedings_in([shuffle.frame]))
    if generator:
        held = dotted(generator.node)
        own = [e for e in seedings if held and dotted(receiver(e.call.node) or e.call.node) == held]
        if not own:
            made = [seeding_at(each.site) for each in generators_at(generator)]
            return made[0] if len(made) == 1 else None
    else:
        own = [each for each in seedings if package in each.packages]
    earlier = (each for each in own if runs_before(each.call, shuffle))
    return max(earlier, key=lambda each: shuffle.scope.order[each.call.node], default=None)


def _is_share_of_rank(cut: Site) -> bool:
    key = cut.node.slice[0].slice if isinstance(cut.node, cst.Subscript) else None
    starts = [cut.at(key.lower)] if isinstance(key, cst.Slice) and key.lower else []
    return any(is_rank(each, hints.SOME_RANK) for each in sources(starts, skip=is_aside))


def _given(call: Site, name: str) -> list[Site]:
    choices = (each for sampler in call.values() for each in sampler_option(sampler, name))
    return [source for source, _ in choices if isinstance(source, Site)]


def _seed_by_rank(sampler: Site) -> Disagreement | None:
    for call in in_each_context(sampler) if _given(sampler, "seed") else ():
        shuffles = {each for made in call.values() for each in shuffle_option(made, call)}
        is_alone = any(is_always(each.values(), 1) for each in _given(call, "num_replicas"))
        for seed in _given(call, "seed") if shuffles != {False} and not is_alone else ():
            if rank := own_rank(seed):
                return Disagreement(Fault.SEED_BY_RANK, call, seed, rank, shuffles == {True})
            if draw := _drawn_apart(seed):
                return Disagreement(Fault.SEED_BY_CHANCE, call, seed, draw, False)
    return None


def _drawn_apart(seed: Site) -> Site | None:
    """A clock or a draw in the argument or its local variable, with no broadcast in between."""
    assigned = definitions(seed) if isinstance(seed.node, cst.Name) else []
    value = assigned[0].value if len(assigned) == 1 else None
    written = value if value and value.frame is seed.frame else seed
    found = [seed.at(each) for each in walk(written.node) if isinstance(each, cst.Call)]
    draw = next((each for each in found if _is_torchs_seed(each) or is_left_to_chance(each)), None)
    between = found if written is seed else seed.frame.calls()
    if not draw or any(hints.SHARED_BY_RANKS.search(each.name) for each in between):
        return None
    if _is_torchs_seed(draw) and any(isinstance(e, cst.Subtract) for e in _operators(written)):
        return None  # The rank may be taken out again.
    package = "torch" if _is_torchs_seed(draw) else global_package(draw)
    seedings = [each for each in seedings_in(job_frames(seed, seed)) if package in each.packages]
    return draw if not package or (seedings and all(map(_differs_by_rank, seedings))) else None


def _operators(site: Site) -> Iterator[cst.BaseBinaryOp]:
    return (each.operator for each in walk(site.node) if isinstance(each, cst.BinaryOperation))


def _is_torchs_seed(call: Site) -> bool:
    return call.name == "initial_seed" and "torch.initial_seed" in called_names(call)


def _local_rank(sampler: Site) -> Disagreement | None:
    for rank in _given(sampler, "rank"):
        if not _is_local(rank):
            continue
        parts = list(sources([rank]))
        is_computed = any(isinstance(each.node, cst.BinaryOperation) for each in parts)
        reads_global = any(
            each.code().strip("'\"") == "RANK"
            for each in parts
            if isinstance(each.node, cst.SimpleString)
        )
        sizes = _given(sampler, "num_replicas")
        is_one_node = any(
            hints.DEVICES_OF_A_NODE.search(each.name.lower()) for each in sources(sizes)
        )
        if is_computed or reads_global or is_one_node or _joins_by_local_rank(sampler.analysis):
            continue
        if not _picks_device_by_global_rank(sampler.analysis):
            is_one_node = not _speaks_of_nodes(sampler.analysis)
            return Disagreement(Fault.LOCAL_RANK, sampler, rank, None, False, is_one_node)
    return None


def _fixed_rank(sampler: Site) -> Disagreement | None:
    """Rank 0 of a job whose size is asked for, written out or as a default that a caller leaves."""
    may_be = any(Constant(0) in each.values() for each in _given(sampler, "rank"))
    for call in in_each_context(sampler) if may_be else ():
        ranks, sizes = _given(call, "rank"), _given(call, "num_replicas")
        if not ranks or not all(is_always(each.values(), 0) for each in ranks):
            continue
        asked = (each for each in sizes if not any(isinstance(v, Constant) for v in each.values()))
        is_of_job = not sizes or any(is_rank(each, hints.RANK_COUNT) for each in sources(asked))
        if is_of_job and can_run(call) and not any(map(runs_only_on, call.stack())):
            return Disagreement(Fault.FIXED_RANK, call, ranks[0], None, False)
    return None


def _speaks_of_nodes(analysis: Analysis) -> bool:
    project = analysis.project
    in_text = (project.naming(each) or project.configs_with(each) for each in NODE_WORDS)
    return analysis.mentions_any(NODE_WORDS) or any(in_text)


def _is_local(rank: Site) -> bool:
    names = rank_words(rank)
    is_global = any(map(hints.GLOBAL_RANK.search, names))
    return any(map(hints.LOCAL_RANK.search, names)) and not is_global


def _joins_by_local_rank(analysis: Analysis) -> bool:
    """Such a job cannot run on several nodes, so its local rank is its rank."""
    paths = analysis.mentioning("init_process_group")
    own = [path for path in paths if path == analysis.module.path]
    for module in map(analysis.project.module, own or paths):
        for frame in analysis.frames_matching(_JOINS_GROUP, module):
            joins = (each for each in frame.calls() if each.name == "init_process_group")
            if any(_is_local(rank) for call in joins for rank in argument_sites(call, "rank", 4)):
                return True
    return False


def _picks_device_by_global_rank(analysis: Analysis) -> bool:
    """Such a job cannot run on several nodes either."""
    paths = dict.fromkeys(path for word in DEVICE_PICKERS for path in analysis.mentioning(word))
    for module in map(analysis.project.module, paths):
        frames = analysis.frames_matching(word_pattern(*DEVICE_PICKERS), module)
        calls = (call for frame in frames for call in frame.calls())
        for device in (each for call in calls for each in devices_picked_by(call)):
            if all(map(GLOBAL_RANK_GETTERS.made, map(library_name, device.values()))):
                return True
    return False


def _split(call: Site) -> Disagreement | None:
    choices = argument(arguments_of(call), "generator", 2)
    if any(each.source is not Missing.ABSENT for each in choices):
        return _split_with_generator(call)
    parallel = None if any(map(runs_only_on, call.stack())) else parallel_sign(call)
    if parallel is None or _is_before_spawning(call):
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
    if seeding_files and _may_seed_far_off(frames, call.analysis):
        return None
    # Under Accelerate and Fabric it is the launcher that decides on the number of ranks.
    certain = not seeding_files and not model_preparer_of(parallel)
    return Disagreement(Fault.UNSEEDED_SPLIT, call, None, parallel, certain)


def _array_split(call: Site) -> Disagreement | None:
    """Data that is the rank's own already may be split in the rank's own way."""
    seeds = argument_sites(call, "random_state")
    rank = next(filter(None, map(own_rank, seeds)), None)
    if not rank or may_depend_on_rank(given_to(call)[:1]) or not parallel_sign(call):
        return None
    return Disagreement(Fault.ARRAYS_BY_RANK, call, seeds[0], rank, False)


def _may_seed_far_off(frames: list[Frame], analysis: Analysis) -> bool:
    code = whole_reach(frames)
    missed = frames_beyond([code], analysis, *known.SEEDING_WORDS)
    return any("torch" in each.packages for each in seedings_in([*code, *missed]))


def _is_before_spawning(split: Site) -> bool:
    trainer = parallel_trainer(split)
    if trainer is None or not SPAWNING_STRATEGIES.search(strategies(trainer)):
        return False
    places = (each for stack in call_stacks(split) for each in stack)
    return not any(
        e.scope.name in LIGHTNING_DATA_HOOKS and is_in_lightning_class(e) for e in places
    )


def _split_with_generator(call: Site) -> Disagreement | None:
    for generator in argument_sites(call, "generator", 2):
        changes = generator.scope.changes.get(dotted(generator.node), ())
        later = (generator.at(each) for each in changes if isinstance(each, cst.Call))
        for seeding in (s for s in (*sources([generator]), *later) if s.name == "manual_seed"):
            for seed in argument_sites(seeding, "seed", 0):
                if rank := own_rank(seed):
                    return Disagreement(Fault.SPLIT_BY_RANK, call, seed, rank, True)
    return None


def _differs_by_rank(seeding: Seeding) -> bool:
    is_by_device = is_always(argument_values(seeding.call, "device_specific"), True)
    return is_by_device or bool(seeding.seed and own_rank(seeding.seed))


def _split_after_seeds(call: Site, seedings: list[Seeding]) -> Disagreement | None:
    if not all(map(_differs_by_rank, seedings)):
        return None
    leading = [site for stack in call_stacks(call) for site in stack]
    earlier = (e.call for e in seedings if any(runs_before(e.call, site) for site in leading))
    seed = next(earlier, None)
    return Disagreement(Fault.SPLIT_BY_RANK, call, None, seed, False) if seed else None
