"""Make a seed that repeats follow the epoch, or the seed that torch gives each worker."""

from __future__ import annotations

import re

import libcst as cst

from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import import_name
from dplint.pipeline.randomness.draws import Seeding, seeding_at
from dplint.pipeline.randomness.repeated_seeds import Place, RepeatedSeed
from dplint.safety.accounting import Verdict, account, refuse_any, require_none
from dplint.safety.kinds import is_integer
from dplint.safety.ranks import known_routes
from dplint.safety.results import computed, reported
from dplint.safety.seeds import require_only_training_in, require_own_start_function
from dplint.safety.sites import is_reported
from dplint.semantics.arguments import given_to
from dplint.semantics.flow import Holder
from dplint.semantics.tree import dotted, walk
from dplint.semantics.uses import How, Use, entered_by
from dplint.semantics.values import Collection, Constant, Site, Value, constants
from dplint.source.edits import Fix, NoFixError

_OLD_RECIPE = re.compile(r"^[\w.]+\.random\.get_state\(\)\[1\]\[0\] ?\+ ?")
_ROUNDING = (cst.FloorDivide, cst.FloorDivideAssign, cst.RightShift, cst.RightShiftAssign)
_SEED_RANGE = re.compile(r"% ?\(?2 ?\*\* ?32\)?$")


def vary_seed(found: RepeatedSeed) -> Fix:
    editor = Editor()
    if found.place is Place.SAMPLE:
        return _drop_seed(editor, found)
    if found.place is Place.EPOCH_LOOP:
        loop = found.sites[-1]
        epoch = dotted(cst.ensure_type(loop.node, cst.For).target)
        if not epoch or epoch == "_":
            raise NoFixError("the loop has no variable for the epoch")
        require_only_training_in(editor, loop, found)
        if any(s.scope.loops_around(s.node) for route in known_routes(editor, loop) for s in route):
            editor.guess("each round of the outer loop may have the same seeds")
        for seed in dict.fromkeys(_given_seed(each, loop) for each in found.seedings):
            if len(loop.scope.reaching(epoch, statement_of(seed).node)[0]) != 1 or not _counts(
                loop
            ):
                raise NoFixError("the loop's variable may not be the epoch's number")
            if {*map(type, constants(seed.values()))} - {int}:
                raise NoFixError("the seed may not be a number")
            _require_only_a_seed(editor, seed, fills_range=False)
            if not is_integer(seed):
                editor.guess(f"`{seed.code()}` is an integer, and no text from outside")
            if not _stays_in_range(seed, loop):
                editor.guess(f"`{seed.code()} + {epoch}` is from 0 to 2**32 - 1, as a seed must be")
            is_simple = dotted(seed.node) or isinstance(seed.node, cst.Integer)
            if seed.code() == "0":
                editor.replace(seed, epoch)
            else:
                editor.wrap(seed, *(("", f" + {epoch}") if is_simple else ("(", f") + {epoch}")))
        return editor.done("Add the epoch to the seed")
    if not found.certain:
        editor.guess("nothing, such as an evaluation, relies on the same numbers in every epoch")
    root = found.sites[-2 if found.place is Place.WORKER_START and found.sites[1:] else -1]
    if found.place is Place.WORKER_START:
        require_own_start_function(editor, found, root)
    for seed in dict.fromkeys(_given_seed(each, root) for each in found.seedings):
        _require_only_a_seed(editor, seed, fills_range=True)
        if found.place is Place.STREAM:
            editor.guess("the stream is read in workers: the main process keeps one seed")
        if None in constants(seed.values()):
            raise NoFixError("the seed may not be a number")
        fresh = f"{import_name(editor, seed, 'torch', 'initial_seed')}()"
        if isinstance(seed.node, cst.Integer) or _is_only_the_worker(seed, found.place):
            editor.replace(seed, f"{fresh} % 2**32")
        elif isinstance(seed.node, cst.BaseString) or any(map(_is_no_number, seed.values())):
            raise NoFixError("the seed is not a number")
        else:
            ids = {each.name.value for each in seed.scope.positional[:1] if not seed.scope.owner}
            if not is_integer(seed, frozenset({*ids, "worker_info.id"})):
                editor.guess(f"`{seed.code()}` is an integer, whose hash is the same in every run")
            editor.wrap(seed, "hash((", f", {fresh})) % 2**32")
    return editor.done("Derive the seed from the worker's own")


def _is_no_number(seed: Value) -> bool:
    return isinstance(seed, Collection) or (isinstance(seed, Constant) and type(seed.value) is str)


def _is_only_the_worker(seed: Site, place: Place) -> bool:
    """The worker's id, alone or in the old recipe, holds nothing that torch's seed lacks."""
    rest = _OLD_RECIPE.sub("", seed.code())
    is_parameter = [rest] == [each.name.value for each in seed.scope.positional]
    return place is Place.WORKER_START and (is_parameter or rest == "worker_info.id")


def _require_only_a_seed(editor: Editor, seed: Site, *, fills_range: bool) -> None:
    """A helper that is given it only seeds. A seed that `fills_range` leaves no room for a sum."""
    call = seed.at(seed.scope.parent_of(seed.scope.parent_of(seed.node) or seed.node) or seed.node)

    def seeds(use: Use) -> Verdict:
        is_exported = "PYTHONHASHSEED" in statement_of(use.site).code()
        return () if is_exported or (use.how is How.PASSED and seeding_at(use.site)) else None

    if not entered_by(call):
        return
    judges = [seeds, reported, computed]
    uses = account(editor, [Holder(seed)], judges, "{} may get another seed too")
    steps = [each.site for each in uses if seeds(each) is None and not is_reported(each.site)]
    rounded = (e for e in steps if isinstance(getattr(e.node, "operator", None), _ROUNDING))
    refuse_any(rounded, "{} would round the change to the seed away")
    others = (each for each in steps if not _keeps_seeds_apart(each))
    require_none(editor, others, "{} gives another result for each seed")
    sums = (each for each in steps if fills_range and not _is_wrapped(each))
    require_none(editor, sums, "{} stays below 2**32, as a seed must")


def _keeps_seeds_apart(step: Site) -> bool:
    operator = getattr(step.node, "operator", None)
    return _is_remainder(step) or isinstance(operator, cst.Add | cst.AddAssign)


def _is_remainder(step: Site) -> bool:
    operator = getattr(step.node, "operator", None)
    return isinstance(operator, cst.Modulo) and bool(_SEED_RANGE.search(step.code()))


def _is_wrapped(step: Site) -> bool:
    around = (step.at(each) for each, _ in step.scope.ancestors(step.node))
    return any(map(_is_remainder, (step, *around)))


def _stays_in_range(seed: Site, loop: Site) -> bool:
    counted = walk(cst.ensure_type(loop.node, cst.For).iter)
    is_small = all(isinstance(each, int) and each < 2**31 for each in constants(seed.values()))
    return is_small and not any(isinstance(each, cst.UnaryOperation) for each in counted)


def _counts(loop: Site) -> bool:
    counted = loop.at(cst.ensure_type(loop.node, cst.For).iter)
    return (
        "range" in (counted.name, *(each.name for each in given_to(counted)[:1]))
        or counted.name == "trange"
    )


def _given_seed(seeding: Seeding, within: Site) -> Site:
    """The seed as written in the function of `within`, since a helper has other callers."""
    for call in seeding.call.stack() if seeding.seed else ():
        given = given_to(call) if call.scope is within.scope else []
        if given and (call == seeding.call or (len(given) == 1 and "seed" in call.name.lower())):
            return given[0]
    raise NoFixError("the seed is set in another function, which may have other callers")


def _drop_seed(editor: Editor, found: RepeatedSeed) -> Fix:
    [seeding], call = found.seedings, found.sites[-1]
    statement = call.scope.parent_of(call.node)
    if (
        not seeding.packages
        or not isinstance(statement, cst.Expr)
        or "seed" not in call.name.lower()
    ):
        raise NoFixError("the seed needs the index and the epoch, which only you can supply")
    editor.guess(f"`{text_of(call)}` was not meant to fix the samples, as for an evaluation")
    editor.remove_statement(call.at(statement))
    return editor.done("Leave the seeding to the loader")
