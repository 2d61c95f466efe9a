"""Whether anything but training relies on the random numbers that a fix makes vary."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import ordinary, workers
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.library import flattened, is_model
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role, evaluates
from dplint.pipeline.randomness.draws import SEED_CODE, given_generator, seeding_at, seedings_in
from dplint.pipeline.randomness.generator_copies import GeneratorCopy
from dplint.pipeline.randomness.repeated_seeds import RepeatedSeed
from dplint.pipeline.workers.worker_starts import start_functions
from dplint.safety import data, holdings
from dplint.safety.accounting import (
    Verdict,
    account,
    all_sources,
    members,
    refuse_any,
    require_none,
)
from dplint.safety.classes import require_plain_class
from dplint.safety.draws import loaders_of_program, require_no_other_draws
from dplint.safety.effects import Does, Effect, effects_in, sites_of, whole
from dplint.safety.kinds import is_integer
from dplint.safety.passes import body_of, loader_uses, starts_among, steps_among
from dplint.safety.ranks import (
    is_setting,
    may_have_ranks,
    may_name_the_rank,
    may_tell_ranks_apart,
    tests_over,
)
from dplint.safety.sight import all_code
from dplint.safety.sites import calls_named, quoted
from dplint.safety.steps import require_any_order_will_do
from dplint.safety.training import require_one_run_of_epochs
from dplint.semantics.arguments import arguments_of, given_to
from dplint.semantics.calls import called_names, function_values, setup_frames
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions
from dplint.semantics.programs import frames_in, program_of
from dplint.semantics.reach import reach
from dplint.semantics.references import references, routes
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import code, dotted, receiver, walk
from dplint.semantics.uses import How, Use, entered_by
from dplint.semantics.values import Instance, Library, Site, Value, library_name, origin
from dplint.source.edits import NoFixError

_REPEATS = "nothing, such as an evaluation, relies on the same numbers in every epoch"
_SAME_MASKS = "{} need not get the same dropout in every epoch"


def require_only_training(
    editor: Editor, loaders: list[Loader], *, may_resume: bool = False
) -> None:
    """One loader has the numbers, for samples that each stand alone, and only trains on them."""
    if editor.is_guessing or len({each.site.node for each in loaders}) != 1:
        editor.guess(_REPEATS)
        return  # The fix is unsafe already, and the proof is costly.
    for loader in loaders:
        uses = loader_uses(
            editor, loader.site, "{} does not rely on the repeats", members("dataset")
        )
        is_evaluated = any(map(evaluates, steps_among(uses))) or len(starts_among(uses)) > 1
        if is_evaluated or usage_of(loader).role is Role.EVALUATION:
            editor.guess(_REPEATS)
        if may_have_ranks(loader.site):
            editor.guess("the ranks need not draw the same numbers")
        require_any_order_will_do(editor, [loader], uses)
        for start in () if may_resume else starts_among(uses):
            require_one_run_of_epochs(editor, start)
        data.require_tables(editor, loader, "the workers of {} need not draw alike")
        data.require_stateless(editor, datasets_of(loader))


def require_free_generator(editor: Editor, found: GeneratorCopy) -> None:
    """It has no seed, is only drawn from, and serves the workers of one training loader."""
    made = found.made
    if (arguments_of(made) and made.name != "field") or found.kind.startswith("torch."):
        editor.guess(_REPEATS)

    def drawn_from(use: Use) -> Verdict:
        is_given = use.how is How.PASSED and given_generator(use.site) == use.holder.site
        is_draw = use.site.name in workers.DRAWS and (use.how is How.CALLED or is_given)
        return () if is_draw else None

    starts = [made] if made.name != "field" else []
    account(editor, starts, [drawn_from], "{} does not rely on the generator's state")
    owner = made.frame.receiver
    objects = holdings.objects_of_class(editor, owner.cls) if isinstance(owner, Instance) else []
    if len(objects) != 1 or made.scope.name != "__init__" or made.scope.guards_of(made.node):
        editor.guess(_REPEATS)
    if isinstance(owner, Instance):
        require_plain_class(editor, owner.cls)
    drawing = {draw.scope for draw in found.all_draws}
    loaders = [each for each in loaders_of_program(editor, made) if _may_run(each, drawing)]
    require_only_training(editor, loaders)


def _may_run(loader: Loader, scopes: set[Scope]) -> bool:
    frames = [f for d in datasets_of(loader) for f in d.sample_code] + [
        *reach(loader.collate_frames())
    ]
    is_known = all(map(data.is_table, loader.values("dataset")))
    return not is_known or any(frame.scope in scopes for frame in frames)


def require_own_start_function(editor: Editor, found: RepeatedSeed, root: Site) -> None:
    """The function of `root` only starts the workers of one loader, in a job that seeds torch."""
    loaders: list[Loader] = []

    def given_to_loader(use: Use) -> Verdict:
        if use.how is not How.PASSED:
            return None
        if "functools.partial" in called_names(use.site):
            return [Holder(use.site)]
        made = holdings.loaders_made_by(use.site)
        loaders.extend(made)
        return () if made else None

    known_uses = references(root.frame) if root.scope.is_function else None
    if known_uses and any("torch" in each.packages for each in found.seedings):
        # Outside a worker, nothing has seeded torch yet, so no run could be repeated.
        refuse_any(known_uses.calls, "{} seeds the main process with the same function")
    if known_uses is None or root.node is found.sites[-1].node or known_uses.is_open:
        editor.guess(_REPEATS)
        return
    work = (each.site for each in effects_in([whole(root.frame)]) if not seeding_at(each.site))
    work = (each for each in work if each.name not in ("get_worker_info", "initial_seed"))
    require_none(editor, work, "{} need not be the same in all workers and epochs")
    require_none(editor, known_uses.calls, "{} may get another seed too")
    account(editor, known_uses.others, [given_to_loader], "{} may get another seed too")
    require_only_training(editor, loaders)
    if len({value for each in loaders for value in each.values("dataset")}) > 1:
        editor.guess(_REPEATS)
    # The new seed follows from torch's, so only then is a run as repeatable as before.
    if not all(map(_is_seeded_first, loaders)):
        editor.guess("torch is seeded alike wherever two runs, or two ranks, must agree")


def require_same_dataset(editor: Editor, loader: Loader) -> None:
    """What is drawn while it is built, as for a split, comes out alike on all ranks."""
    given = loader.sites("dataset")
    built = (
        f
        for each in datasets_of(loader)
        if isinstance(each.made, Instance)
        for f in setup_frames(each.made)
    )
    calls = [whole(each) for each in built]
    unpacked = [
        d.value for each in all_sources(editor, given) for d in definitions(each) if d.value
    ]
    parts = all_sources(editor, [*given, *unpacked])
    own_code = [each.at(node) for each in calls for node in each.scope.body]
    listed = data.unordered([*given, *unpacked, *own_code])
    require_none(editor, listed, "{} has the same order on all ranks")
    per_sample = (frame for each in datasets_of(loader) for frame in each.sample_code)
    ranked = [*filter(may_tell_ranks_apart, [*parts, *all_sources(editor, own_code)])]
    sample_code = (frame.at(node) for frame in per_sample for node in frame.scope.body)
    ranked += filter(may_name_the_rank, all_sources(editor, sample_code))
    require_none(editor, ranked, "{} does not give each rank data of its own")
    calls += (each for each in parts if isinstance(each.node, cst.Call))
    draws = [e for e in dict.fromkeys(sites_of(effects_in(calls), Does.DRAW)) if not seeding_at(e)]
    unlike = (each for each in draws if not _is_drawn_alike(each, loader))
    require_none(editor, unlike, "{} is the same on all ranks")
    if draws and not editor.is_guessing:
        own = [
            each
            for each in all_code(loader.site)
            if isinstance(each.node, cst.If | cst.IfExp) and not is_setting(each.at(each.node.test))
            if "__main__" not in code(each.node.test)
        ]
        # Each pass draws a seed for its workers.
        read = (each.at(node) for each in own for node in walk(each.node))
        passes = (e for e in read if dotted(e.node) or isinstance(e.node, cst.Call))
        ahead = [*sites_of(effects_in(own), Does.DRAW)]
        ahead += (each for each in passes if _is_another_loader(each, loader))
        require_none(editor, ahead, "{} does not give one rank other data than the rest")


def _is_another_loader(site: Site, loader: Loader) -> bool:
    found = filter(None, map(loader_of, site.values()))
    return any(each.site.node is not loader.site.node for each in found)


def _is_drawn_alike(draw: Site, loader: Loader) -> bool:
    """From a global generator that was seeded before, or from an object with a fixed seed."""
    if all(isinstance(each, Library) for each in function_values(draw)):
        packages = {name.partition(".")[0] for name in called_names(draw)}
        return not given_generator(draw) and all(
            _is_seeded_first(loader, each, draw) for each in packages
        )
    made = [origin(each) for each in draw.at(receiver(draw.node) or draw.node).values()]
    seeds = [given_to(each) if each and seeding_at(each) else [] for each in made]
    return all(len(each) == 1 and is_setting(each[0]) and is_integer(each[0]) for each in seeds)


def _is_seeded_first(loader: Loader, package: str = "torch", use: Site | None = None) -> bool:
    """On every rank alike, and before `use` or else the loader."""
    site = use or loader.site
    seedings = seedings_in(frames_in(program_of(site), site, SEED_CODE))
    starters = {frame.scope for frame in reach(start_functions(loader))}
    own = [
        each for each in seedings if package in each.packages and each.call.scope not in starters
    ]
    if loader.sites("generator") or not all(each.seed and is_setting(each.seed) for each in own):
        return False
    for seeding in own:
        for route in routes(seeding.call) or ():
            is_always = all("__main__" in t.code() for each in route for t in tests_over(each))
            if is_always and all(_comes_first(route, other) for other in routes(site) or [[site]]):
                return True
    return False


def _comes_first(first: list[Site], second: list[Site]) -> bool:
    pairs = ((a, b) for a in first for b in second if a.scope is b.scope and a.node is not b.node)
    return next((a.scope.order[a.node] < a.scope.order[b.node] for a, b in pairs), False)


def require_only_training_in(editor: Editor, loop: Site, found: RepeatedSeed) -> None:
    """After the seed, the epoch draws only for its training pass. Nothing later draws at all."""
    node = cst.ensure_type(loop.node, cst.For)
    own = {each.call.node for each in found.seedings}
    effects = effects_in([loop.at(node.body)])
    for draw in (each for each in sites_of(effects, Does.DRAW) if each.node not in own):
        if "split" in draw.name and not given_generator(draw):
            raise NoFixError(f"{quoted(draw)} would hold out other samples in each epoch")
        is_seeding = seeding_at(draw)
        assumption = (
            "does not undo the new seed" if is_seeding else "need not be the same in every epoch"
        )
        require_none(editor, [draw], f"{{}} {assumption}")
    require_none(editor, sites_of(effects, Does.UNKNOWN), "{} need not be the same in every epoch")
    loaders = [*dict.fromkeys(_loaders_in_reach(loop, node))]
    shuffled = [each for each in loaders if data.may_draw(each)]
    require_only_training(editor, shuffled, may_resume=True)
    require_no_other_draws(editor, loop, shuffled)
    uses = (loader_uses(Editor(editor), each.site, _REPEATS) for each in shuffled)
    starts = [start for each in uses for start in starts_among(each)]
    calls = (each.call for each in found.seedings)
    late = (each for each in calls if not all(_always_leads(each, e, loop) for e in starts))
    require_none(editor, late, "{} runs ahead of every pass, or two passes would stay alike")
    if any(call for name in ordinary.DROPOUTS for call in calls_named(name, loop)):
        require_none(editor, _runs_beside_training(editor, effects, shuffled), _SAME_MASKS)


def _always_leads(seeding: Site, start: Site, loop: Site) -> bool:
    outer = {each.node for site in loop.stack() for each in tests_over(site)}
    is_always = all(each.node in outer for site in seeding.stack() for each in tests_over(site))
    ways = routes(start) or [start.stack()]
    return is_always and all(_comes_first(seeding.stack(), each) for each in ways)


def _runs_beside_training(
    editor: Editor, effects: list[Effect], loaders: list[Loader]
) -> Iterator[Site]:
    """The calls of a model that no step over these loaders makes."""
    uses = (loader_uses(Editor(editor), each.site, _REPEATS) for each in loaders)
    steps = [body_of(step) for each in uses for step in steps_among(each)]
    for run in sites_of(effects, Does.TRAIN):
        is_in_step = any(site.is_inside(step) for site in run.stack() for step in steps)
        yield from [run] * (not is_in_step and any(map(_is_a_model, function_values(run))))


def _is_a_model(value: Value) -> bool:
    return is_model(value) or libraries.DATA_PARALLEL.made(library_name(value))


def _loaders_in_reach(loop: Site, node: cst.For) -> Iterator[Loader]:
    """Those that the loop names or builds, also in the functions that it calls."""
    calls = (loop.at(each) for each in walk(node.body) if isinstance(each, cst.Call))
    frames = reach(frame for call in calls for frame in entered_by(call) or ())
    for region in (loop.at(node.body), *map(whole, frames)):
        nodes = region.scope.nodes if region.node is region.scope.node else walk(region.node)
        for part in (
            region.at(n) for n in nodes if isinstance(n, cst.Name | cst.Attribute | cst.Call)
        ):
            yield from filter(None, map(loader_of, flattened(part.evident_values())))
