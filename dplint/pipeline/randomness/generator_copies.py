"""Generator objects that are made before the workers start, and drawn from in each of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.libraries.rows import TABLE
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.loops.passes import only_evaluates
from dplint.pipeline.randomness.draws import generator_kind, given_generator, is_fallback
from dplint.pipeline.randomness.renewals import is_renewed
from dplint.pipeline.workers.streams import stream_of
from dplint.pipeline.workers.worker_code import WorkerCode, is_related, worker_code_with
from dplint.pipeline.workers.worker_pools import Workers, program_frames, workers_of
from dplint.pipeline.workers.worker_shares import worker_splits
from dplint.pipeline.workers.worker_starts import start_code
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values, given_to
from dplint.semantics.attributes import stores
from dplint.semantics.callers import callers
from dplint.semantics.calls import is_plainly_named, own_calls
from dplint.semantics.classes import family_of, methods_matching, subclasses
from dplint.semantics.conditions import can_run, truth
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.patterns import attribute_pattern, followed_by, word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, walk
from dplint.semantics.values import Class, Frame, Instance, Site, library_name
from dplint.semantics.variables import parameter_sources

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_MAKES_GENERATOR = re.compile(
    r"_rng\b(?<=default_rng)|RandomState\b|check_random_state|Random\b(?<!\wRandom)|"
    + followed_by(r"\s*\(", "Generator")
)


class GeneratorCopy(NamedTuple):
    """`draws` run in `code`. `optional_seed` reseeds the generator only if given a seed."""

    made: Site
    kind: str
    draws: list[Site]
    code: WorkerCode
    workers: Workers
    optional_seed: Site | None
    all_draws: list[Site]
    """With those that other datasets may run."""

    @property
    def is_harmless(self) -> bool:
        """An evaluation with a fixed seed is meant to draw the same every time."""
        is_seeded = bool(given_to(self.made))
        is_evaluation = is_seeded and only_evaluates(self.code.readers.loaders)
        return is_evaluation or all(map(is_fallback, self.draws))


def generator_copies(analysis: Analysis) -> Iterator[GeneratorCopy]:
    for frame in analysis.frames_matching(_MAKES_GENERATOR):
        for made, kind in _generators_made(frame):
            yield from filter(None, [_gravest(_copies_of(made, kind))])


def _gravest(copies: Iterable[GeneratorCopy]) -> GeneratorCopy | None:
    """A dataset with no loader in sight must not hide one that is seen to have workers."""
    doubtful = harmless = None
    for found in copies:
        if found.is_harmless:
            harmless = harmless or found
        elif found.workers.site:
            return found
        else:
            doubtful = doubtful or found
    return doubtful or harmless


def _generators_made(frame: Frame) -> Iterator[tuple[Site, str]]:
    for call in map(frame.at, frame.scope.all(cst.Call)):
        if call.name == "field":
            names = map(library_name, argument_values(call, "default_factory"))
            yield from ((call, name) for name in names if name in known.GENERATORS)
        elif call.name in known.GENERATORS.words and is_plainly_named(call):
            outer = call.scope.parent_of(call.node)
            is_chained = isinstance(outer, cst.Attribute) and outer.attr.value == "manual_seed"
            made = call.at(call.scope.parent_of(outer) or outer) if outer and is_chained else call
            yield from ((made, kind) for kind in filter(None, map(generator_kind, made.values())))


def _copies_of(made: Site, kind: str) -> Iterator[GeneratorCopy]:
    uses = _uses(_holders(made)) or _uses(_same_named(made))
    later = [use for use in uses if _is_draw(use) and not _is_while_made(use, made)]
    users = list(dict.fromkeys(draw.stack()[-1].frame for draw in later))
    if all(_always_reseeds(each, uses) for each in users):
        return
    names = {*map(_holder_name, uses), _holder_name(made)} - {""}
    owners = [each.receiver.cls for each in users if isinstance(each.receiver, Instance)]
    for code in worker_code_with(users):
        draws = [d for d in later if _runs_in(d, code) and not _is_given_another(d, made, code)]
        workers = workers_of(code.readers, made.analysis)
        if not draws or not workers or _is_shared_on_purpose(draws, code):
            continue
        starts = start_code(code.readers, made.analysis)
        reseeds = [use for use in uses if use.name in known.RESEEDS and _runs_in(use, code)]
        if (
            starts.complete
            and all(_is_optional(each, code) for each in reseeds)
            and not _is_made_in(made, [*code.frames, *starts])
            and not is_renewed(names, owners, code, starts)
        ):
            workers = workers._replace(certain=workers.certain and not reseeds)
            yield GeneratorCopy(made, kind, draws, code, workers, next(iter(reseeds), None), later)


def _always_reseeds(user: Frame, uses: list[Site]) -> bool:
    """This spares the search for the datasets that run it."""
    helpers = (each for call, each in own_calls(user) if not user.scope.guards_of(call.node))
    scopes = {user.scope, *(each.scope for each in helpers)}
    return any(
        use.name in known.RESEEDS and use.scope in scopes and not use.scope.guards_of(use.node)
        for use in uses
    )


def _is_made_in(made: Site, frames: list[Frame]) -> bool:
    """A parameter's default is made when its function is defined."""
    is_in_body = made.scope.step_of(made.node) is not None
    return is_in_body and any(frame.scope is made.scope for frame in frames)


def _uses(holders: Iterable[Site]) -> list[Site]:
    """The calls of the generator's methods, and the library calls that are given it."""
    found = []
    for start in holders:
        for act, site in follow(start, _given_away, limits.FORWARD_STEPS):
            call = site.scope.parent_of(site.node) if act is Act.TOUCHED else site.node
            if isinstance(call, cst.Call) and act in (Act.TOUCHED, Act.PASSED):
                found.append(site.at(call))
    return found


def _given_away(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    if not holder.path and holder.site == given_generator(call) and not call.name[:1].isupper():
        yield Use(Act.PASSED, call)


def _holders(made: Site) -> Iterator[Site]:
    """Where to follow the generator from. A class's body and a default are not followed alone."""
    scope, frame = made.scope, made.frame
    parent = scope.parent_of(made.node)
    if isinstance(parent, cst.Param):
        if _may_be_left_out(frame.at(parent), made, callers(frame).frames):
            yield from map(frame.at, scope.reads.get(parent.name.value, ()))
    elif scope.is_class and frame.outer and (name := _holder_name(made)):
        for cls in family_of(Class(scope, frame.outer)):
            for method in methods_matching(Instance(cls), attribute_pattern(name)):
                if method.scope.parent is cls.scope:
                    yield from map(method.at, method.scope.reads_by_word.get(name, ()))
    else:
        yield from _in_dataset_heirs(made)
        yield made


def _in_dataset_heirs(made: Site) -> Iterator[Site]:
    """A mixin may have more heirs than are followed, and the datasets among them matter most."""
    owner, frame = made.frame.receiver, made.frame
    if isinstance(owner, Instance) and not has_dataset_base(owner.cls):
        for heir in islice(filter(has_dataset_base, subclasses(owner.cls)), limits.DATASETS):
            yield made.analysis.frame(frame.scope, frame.outer, Instance(heir)).at(made.node)


def _may_be_left_out(parameter: Site, default: Site, calls: Sequence[Frame]) -> bool:
    given = (source for call in calls for source, _ in parameter_sources(call.at(parameter.node)))
    return not calls or any(
        not isinstance(each, Site) or each.node in (default.node, parameter.node) for each in given
    )


def _is_given_another(draw: Site, made: Site, code: WorkerCode) -> bool:
    """The draw is from a default, which only calls outside the workers leave in place."""
    parameter = made.scope.parent_of(made.node)
    if not isinstance(parameter, cst.Param) or draw.stack()[-1].scope is not made.scope:
        return False
    return not _may_be_left_out(made.at(parameter), made, _frames_for(draw, code))


def _same_named(made: Site) -> Iterator[Site]:
    """Where a generator goes by its name alone, since classes are joined or chosen at run time."""
    step, name, analysis = made.scope.step_of(made.node), _holder_name(made), made.analysis
    target = assigned_by(step)
    owner = made.frame.receiver
    if isinstance(target, cst.Subscript):
        # `options["rng"] = ...`, for the constructors in this file.
        for frame in analysis.frames_matching(word_pattern(name)):
            given = frame.scope.bindings.get(name, ()) if frame.scope.name == "__init__" else ()
            if any(isinstance(each.target, cst.Param) for each in given):
                yield from map(frame.at, frame.scope.reads.get(name, ()))
    elif isinstance(target, cst.Attribute) and isinstance(owner, Instance):
        # One half of a dataset, whose other half reads an attribute that it never sets.
        is_half = has_dataset_base(owner.cls) and not Dataset(owner).entries
        for frame in program_frames(analysis, name, strays=True) if is_half else ():
            if isinstance(frame.receiver, Instance) and not stores(frame.receiver, name):
                variable = f"{frame.scope.self_name}.{name}"
                yield from map(frame.at, frame.scope.reads.get(variable, ()))


def _holder_name(site: Site) -> str:
    """What the generator is called where it is used, or where it is made."""
    if (
        site.name in known.DRAWS
        or site.name in known.RESEEDS - {"manual_seed"}
        or given_generator(site)
    ):
        holder = given_generator(site) or site.at(receiver(site.node) or site.node)
        return holder.name
    step = site.scope.step_of(site.node)
    target = (
        step.targets[0].target if isinstance(step, cst.Assign) else getattr(step, "target", None)
    )
    return last_name(target) if target else ""


def _is_draw(use: Site) -> bool:
    return (use.name in known.DRAWS or given_generator(use) is not None) and can_run(use)


def _is_while_made(draw: Site, made: Site) -> bool:
    if isinstance(made.scope.parent_of(made.node), cst.Param):
        return draw.stack()[-1].scope.name == "__init__"
    return any(site.scope is made.scope or site.scope.name == "__init__" for site in draw.stack())


def _frames_for(site: Site, code: WorkerCode) -> list[Frame]:
    outermost = site.stack()[-1].frame
    return [f for f in code.frames if f.scope is outermost.scope and is_related(f, outermost)]


def _runs_in(use: Site, code: WorkerCode) -> bool:
    outermost = use.stack()[-1]
    return any(can_run(frame.at(outermost.node)) for frame in _frames_for(use, code))


def _is_optional(reseed: Site, code: WorkerCode) -> bool:
    """Whether it is behind a test for a seed that the caller may leave out."""
    scope = reseed.scope
    given = (each for c in reseed.frame.calls() if c.name in known.RESEEDS for each in given_to(c))
    passed = {dotted(node) for each in given for node in walk(each.node)}
    seeds = passed & {each.name.value for each in scope.all(cst.Param)} - {scope.self_name}
    guards = [g for g in scope.guards_of(reseed.node) if seeds & set(map(dotted, walk(g.test)))]
    frames = [frame for frame in code.frames if frame.scope is scope]
    return any(truth(f.at(test)) is not outcome for f in frames for test, outcome in guards)


def _is_shared_on_purpose(draws: list[Site], code: WorkerCode) -> bool:
    """The workers of a stream must agree on an order that they then split."""
    dataset = code.dataset
    if dataset is None or not dataset.is_stream:
        return False
    stream = stream_of(dataset)
    if all(each.name in known.SHUFFLES for each in draws) and not stream.is_endless:
        return True
    is_part = stream.reads_stream or known.PIPE_BASES.has_any(dataset.bases)
    orders = all(each.name in known.ORDERINGS or _has_buffer(each.scope) for each in draws)
    return orders and (is_part or any(worker_splits(stream.code)))


def _has_buffer(scope: Scope) -> bool:
    """A generator function that holds items back in a list, as one does to shuffle a stream."""
    changes = (each for group in scope.changes.values() for each in group)
    adds = (TABLE.adds(last_name(each)) for each in changes if isinstance(each, cst.Call))
    return bool(scope.all(cst.Yield)) and any(adds)
