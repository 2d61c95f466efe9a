"""Whether the code that takes a loader's batches can do with other batches, in another order."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety.accounting import Verdict, account, require_none, while_it_matters
from dplint.safety.batches import require_rows_alike
from dplint.safety.counters import COUNTING, counter_reads
from dplint.safety.effects import Does, Effect, carried_reads, effects_in, sites_of, written_reads
from dplint.safety.noise import require_only_noise
from dplint.safety.passes import steps_among
from dplint.safety.ranks import known_routes, may_have_ranks
from dplint.safety.results import combined_with, computed, logging_branch, only_reports, reported
from dplint.safety.rounds import require_one_run
from dplint.safety.shapes import require_even_samples
from dplint.safety.sites import is_reported, possible_values
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.calls import called_names, function_values
from dplint.semantics.flow import Holder
from dplint.semantics.tree import dotted, receiver, subscript_key, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Collection, Site, library_name, origin

_POSITION = "{} does not look anything up by a batch's position"
_KEPT = "{} does not expect the same samples at the same places in every pass"
_PART = "{} is not meant to pick the same samples in every pass"
_SUMS = ("sum", "mean", "len", "max", "min", "median")


def require_any_order_will_do(
    editor: Editor, loaders: Sequence[Loader], uses: Sequence[Use], *, is_endless: bool = False
) -> None:
    """`uses` are those of the loaders. `is_endless` tells that their passes follow one another."""
    is_endless |= any(_repeats_for_ever(each) for each in uses)
    takes = [each.site for each in uses if each.site.name in ("next", "__next__")]
    require_none(
        editor, _partners(uses, is_endless), "{} does not have to line up with the batches"
    )
    cuts = (e.site for e in uses if e.how is How.PASSED and e.site.name in ("islice", "filter"))
    parts = filter(_skips_batches, cuts) if is_endless else [*takes, *cuts]
    require_none(editor, parts, _PART)
    require_none(editor, _further_takes(editor, takes, uses), "{} may swap batches with the others")
    with_default = (each for each in takes if given_to(each)[1:])
    require_none(editor, with_default, "the loader is never empty, as {} allows for")
    for step in while_it_matters(editor, steps_among(uses)):
        require_plain_step(editor, loaders, step, takes, is_endless=is_endless)


def _skips_batches(cut: Site) -> bool:
    """`islice(batches, steps)` only ends the run."""
    return cut.name == "filter" or len(given_to(cut)) > 2


def _further_takes(editor: Editor, takes: Sequence[Site], uses: Sequence[Use]) -> Iterator[Site]:
    """Places that take turns at one iterator can each have kept to their own batches."""
    found = (route for take in takes for route in known_routes(editor, take))
    routes = {tuple(each.node for each in route): route for route in found}
    yield from (route[-1] for route in list(routes.values())[1:])
    loops = [each.site for each in uses if each.how is How.ITERATED]
    yield from (take for take in takes if any(map(take.is_inside, loops)))


def _repeats_for_ever(use: Use) -> bool:
    site = use.site
    is_forwarding = use.how is How.ITERATED and bool(site.scope.all(cst.Yield))
    is_forwarding &= any(isinstance(each, cst.While) for each in site.scope.loops_around(site.node))
    return is_forwarding or libraries.ENDLESS_ITERATORS.has_any(called_names(site))


def _partners(uses: Sequence[Use], is_endless: bool) -> Iterator[Site]:
    for use in uses:
        if use.how is How.PASSED and use.site.name in ("zip", "zip_longest", "map"):
            for other in (each for each in given_to(use.site) if each != use.holder.site):
                is_free = is_endless and (other.name in COUNTING or _cannot_line_up(other))
                yield from [other] * (not is_free and bool(possible_values(other)))


def _cannot_line_up(site: Site, *, may_keep_order: bool = False) -> bool:
    """A loader that shuffles by torch's generator keeps no order with another."""
    is_wrapper = is_progress_bar(site) or libraries.ENDLESS_ITERATORS.has_any(called_names(site))
    loaders = [loader_of(v) for v in (given_to(site)[0] if is_wrapper else site).values()]
    fixed = ("sampler", "batch_sampler", "generator")
    return all(
        each and (may_keep_order or each.always_shuffles) and not any(map(each.sites, fixed))
        for each in loaders
    )


def require_plain_step(
    editor: Editor,
    loaders: Sequence[Loader],
    step: Site,
    takes: Sequence[Site],
    *,
    is_endless: bool,
    sums_passes: bool = False,
) -> None:
    """It takes nothing else piece by piece, and what it keeps is only summed up or shown."""
    node, own = step.node, {each.node for each in takes}
    if isinstance(node, cst.For | cst.While):
        region, carried, results = step.at(node.body), list(carried_reads(step)), []
    else:
        region = whole_step(step)
        carried, results = [], [] if step.node in own else [region]
    free = [each for each in map(step.at, walk(region.node)) if _takes_a_free_batch(each)]
    is_a_share = may_have_ranks(step) or any(each.sites("sampler") for each in loaders)
    is_whole = not (is_endless or is_a_share or sums_passes)
    require_rows_alike(editor, step, [*takes, *free], loaders, is_whole=is_whole)
    for loader in loaders:
        require_even_samples(editor, loader)
        require_only_noise(editor, loader, [step])
    require_one_run(editor, step, takes)
    effects = [e for e in effects_in([region]) if e.site.node not in own and e.site != step]
    effects = [each for each in effects if not _takes_a_free_batch(each.site)]
    require_none(editor, filter(_is_a_stranger, sites_of(effects, Does.UNKNOWN)), _KEPT)
    seedings = (each for each in sites_of(effects, Does.DRAW) if seeding_at(each))
    require_none(editor, seedings, "{} is not meant to decide the batches")
    writes = [each for each in effects if each.does is Does.WRITE]
    require_none(editor, (each.site for each in writes if not _only_keeps(each)), _KEPT)
    earlier = [*carried, *written_reads(writes)]
    require_none(editor, (each for each in earlier if _feeds_back(each, step)), _KEPT)
    tables = [each for each in writes if fills_a_table(each)]
    lists = [r for r in carried if any(isinstance(v, Collection) for v in r.values())]
    judges = [reported, logging_branch, _summed_up, _rearranged]
    uses = account(editor, map(Holder, [*written_reads(tables), *lists, *results]), judges, _KEPT)
    # Two runs of entries may be set against each other, as the same batches of two passes.
    runs = {e.site.node: e.site for e in uses if e.how is How.INDEXED and ":" in e.site.code()}
    require_none(editor, list(runs.values())[1:], _KEPT)

    def branches(use: Use) -> Verdict:
        return () if use.how is How.TESTED and not _picks_batches(use.site, step) else None

    numbers = [*counter_reads(step), *(each for each in carried if each not in lists)]
    numbers += written_reads([each for each in writes if each not in tables])
    judges = [reported, _sets_a_rate, branches, computed]
    account(editor, map(Holder, numbers), judges, _POSITION)
    if not is_endless:
        stops = (step.at(n) for n in walk(region.node) if isinstance(n, cst.Break | cst.Return))
        require_none(editor, (each for each in stops if not _ends_the_run(each, step)), _PART)


def _takes_a_free_batch(site: Site) -> bool:
    """`next` of the runtime's `repeat`, which an earlier fix may have put beside this one."""
    made = (
        [origin(v) for each in given_to(site) for v in each.values()] if site.name == "next" else []
    )
    return bool(made) and all(
        m and "dplint_runtime.repeat" in called_names(m) and _cannot_line_up(m, may_keep_order=True)
        for m in made
    )


def whole_step(step: Site) -> Site:
    """The comprehension of a `for` clause, or else the step itself."""
    around = (
        each for each, _ in step.scope.ancestors(step.node) if not isinstance(each, cst.CompFor)
    )
    return step.at(next(around)) if isinstance(step.node, cst.CompFor) else step


def _is_a_stranger(call: Site) -> bool:
    """Neither a library's, which knows nothing of the order, nor named as a model or a loss."""
    is_named = hints.MODEL.search(call.name) or re.search(r"(?i)criterion|loss", call.name)
    names = [library_name(each) for each in function_values(call)]
    return not is_named and not all(n and not n.startswith(("builtins.", "heapq.")) for n in names)


def _only_keeps(write: Effect) -> bool:
    """It adds to something in memory, and takes nothing from an iterator, a queue or a file."""
    if write.changed is None:
        return False
    if isinstance(write.site.node, cst.Call):
        return write.site.name in known.FILLS or write.site.name.endswith("_")
    is_mapped = any(
        "mmap" in library_name(v) or "memmap" in library_name(v) for v in write.changed.values()
    )
    return not is_mapped and _is_addition(write.site.node)


def _is_addition(node: cst.CSTNode | None) -> bool:
    return isinstance(node, cst.AugAssign) and isinstance(node.operator, cst.AddAssign)


def _feeds_back(read: Site, step: Site) -> bool:
    """What earlier steps left may be added to, tested or shown, and goes into nothing else."""
    scope = read.scope
    own = scope.step_of(read.node)
    added_to = getattr(own, "target", None) if _is_addition(own) else None
    if isinstance(own, cst.Expr) and read.at(own.value).name in known.FILLS:
        added_to = receiver(own.value)
    is_sum = added_to is not None and scope.is_inside(read.node, added_to)
    is_test = isinstance(own, cst.If | cst.While)
    is_in_step = any(each.is_inside(step) for each in read.stack()) or read.is_own_attribute
    return is_in_step and not (is_sum or is_test or is_reported(read))


def fills_a_table(write: Effect) -> bool:
    """As against setting a variable, an attribute, or an entry that a string names."""
    node = write.site.node
    targets = [each.target for each in node.targets] if isinstance(node, cst.Assign) else []
    targets += [node.target] if isinstance(node, cst.AugAssign) else []
    keys = (subscript_key(each) for each in targets if isinstance(each, cst.Subscript))
    return not targets or not all(isinstance(each, cst.SimpleString) for each in keys)


def _summed_up(use: Use) -> Verdict:
    """Over all entries. A sum along an axis keeps the order of the others."""
    given, name = len(getattr(use.site.node, "args", ())), use.site.name
    if use.how is How.CALLED:
        return () if name in known.FILLS or (name in _SUMS and not given) else None
    return () if use.how is How.PASSED and name in _SUMS and given == 1 else None


def _rearranged(use: Use) -> Verdict:
    """But not reduced along an axis, which sets the entries at one place side by side."""
    given = len(getattr(use.site.node, "args", ()))
    has_axis = use.site.name in (*_SUMS, "std", "var") and given > (use.how is How.PASSED)
    return None if has_axis or _adds_arrays(use) else combined_with(_is_number)(use)


def _adds_arrays(use: Use) -> bool:
    """`+=` extends a list, but needs two arrays to be of one length."""
    node = use.site.node
    if not isinstance(node, cst.AugAssign):
        return False
    is_entry = isinstance(node.target, cst.Subscript) and node.value is not use.holder.site.node
    is_list = any(isinstance(each, Collection) for each in use.site.at(node.target).values())
    return not (is_entry or is_list or _is_number(use.site.at(node.value)))


def _is_number(site: Site) -> bool:
    return isinstance(site.node, cst.BaseNumber)


def _picks_batches(branch: Site, step: Site) -> bool:
    """A branch by position may log every so often, or do what has no part in this batch's step."""
    node = branch.node
    if not branch.is_inside(step) or branch == step:
        return False
    tested = walk(node.test) if isinstance(node, cst.If) and not node.orelse else ()
    is_periodic = any(isinstance(getattr(each, "operator", None), cst.Modulo) for each in tested)
    if is_periodic and only_reports(branch):
        return False
    found = (getattr(node, part, None) for part in ("body", "orelse"))
    blocks = [branch.at(each) for each in found if isinstance(each, cst.CSTNode)]
    parts = [n for block in blocks for n in walk(block.node)]
    scope, kept = step.scope, {each.name for each in (*counter_reads(step), *carried_reads(step))}
    bound = (n for n, group in scope.bindings.items() for b in group if _binds_in(b, step))
    uses_batch = not ({*bound} - kept).isdisjoint(map(dotted, parts))
    updates = (each.name for each in sites_of(effects_in(blocks), Does.TRAIN))
    is_update = not {"backward", "step", "zero_grad"}.isdisjoint(updates)
    return uses_batch or is_update or any(isinstance(each, cst.Continue) for each in parts)


def _binds_in(binding: Binding, step: Site) -> bool:
    return step.scope.is_inside(binding.target, step.node)


def _ends_the_run(stop: Site, step: Site) -> bool:
    """By a count of steps that goes on from pass to pass, and has reached its limit."""
    tests = [n for guard in stop.scope.guards_of(stop.node) for n in walk(guard.test)]
    if any(isinstance(each, cst.BinaryOperation) for each in tests):
        return False
    outer = step.scope.loops_around(step.node)
    for name in {dotted(each) for each in tests} & {each.name for each in carried_reads(step)}:
        firsts = (
            b for b in step.scope.bindings[name] if not step.scope.is_inside(b.target, step.node)
        )
        is_reset = any(
            b.kind is not Kind.AUGMENTED and _binds_in(b, step) for b in step.scope.bindings[name]
        )
        if outer and not (is_reset or any(step.scope.loops_around(e.target) for e in firsts)):
            return True
    return False


def _sets_a_rate(use: Use) -> Verdict:
    step = use.site.scope.step_of(use.site.node)
    is_rate = (
        use.how is How.LOST and step and '["lr"]' in use.site.at(step).code().replace("'", '"')
    )
    return () if is_rate or (use.how is How.PASSED and use.site.name == "step") else None
