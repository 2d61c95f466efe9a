"""Make seeds and generators follow the seed that torch gives each worker in each epoch."""

from __future__ import annotations

from contextlib import suppress

import libcst as cst

from dplint.fixing.editor import Editor, text_of
from dplint.fixing.edits import Fix, NoFixError
from dplint.fixing.imports import import_name
from dplint.pipeline.rng.generator_copies import GeneratorCopy
from dplint.pipeline.rng.randomness import Seeding, drawn_generator
from dplint.pipeline.rng.repeated_seeds import Place, RepeatedSeed
from dplint.semantics.arguments import arguments_of, given_to
from dplint.semantics.classes import class_mentions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Frame, Instance, Site

# Each mixes in the generator's own state, so that two generators in one worker stay apart.
_RESEEDS = {
    "numpy.RandomState": "{rng}.seed([{seed} % 2**32, {rng}.randint(2**31)])",
    "random.Random": "{rng}.seed({seed} + {rng}.getrandbits(64))",
    "torch.Generator": "{rng}.manual_seed(hash(({seed}, {rng}.initial_seed())))",
}


def reseed_in_worker(found: GeneratorCopy) -> Fix:
    editor = Editor()
    if found.optional_seed:
        raise NoFixError("the code also reseeds the generator on request")
    if not found.code.is_seen:
        editor.guess("this class is used in a loader's workers")
    if arguments_of(found.made) and found.made.name != "field":
        editor.guess("nothing, such as an evaluation, relies on the same numbers in every epoch")
    holders = list(map(_held_by_self, found.draws))
    for draw in found.all_draws:
        with suppress(NoFixError):
            holders.append(_held_by_self(draw))
    for frame, generator in dict.fromkeys(holders):
        first = _first_statement(frame)
        worker = (
            "worker"
            if "worker" not in frame.scope.bindings and "worker" not in frame.scope.reads
            else "this_worker"
        )
        holder, _, name = generator.partition(".")
        mark = f"_{name.lstrip('_')}_worker_seed"
        lines = [
            f"{worker} = {import_name(editor, first, 'torch.utils.data', 'get_worker_info')}()",
            f'if {worker} and {worker}.seed != getattr({holder}, "{mark}", None):',
            f"\t{holder}.{mark} = {worker}.seed",
            "\t" + _reseed(found).format(rng=generator, seed=f"{worker}.seed"),
        ]
        editor.insert_before(first, lines)
    return editor.done("Reseed the generator once in each worker")


def _reseed(found: GeneratorCopy) -> str:
    package, name = found.kind.partition(".")[0], found.kind.rpartition(".")[2]
    if package != "numpy" or name == "RandomState":
        return _RESEEDS[f"{package}.{name}"]
    made = cst.ensure_type(found.made.node, cst.Call)
    is_spelt_alike = all(d.stack()[-1].scope.module is found.made.scope.module for d in found.draws)
    if last_name(made) == "default_rng" and is_spelt_alike and not _imports_locally(found.made):
        return f"{{rng}} = {dotted(made.func)}([{{seed}}, {{rng}}.integers(2**32)])"
    bits = "type({rng}.bit_generator)([{seed}, {rng}.integers(2**32)])"
    return f"{{rng}}.bit_generator.state = {bits}.state"


def _imports_locally(site: Site) -> bool:
    scope = site.scope
    return scope.is_function and bool(scope.all(cst.Import) or scope.all(cst.ImportFrom))


def _held_by_self(draw: Site) -> tuple[Frame, str]:
    """The method that draws or hands on the generator, and its name for it."""
    outermost = draw.stack()[-1]
    frame, owner = outermost.frame, outermost.frame.receiver
    given = [drawn_generator(draw)] if outermost == draw else given_to(outermost)
    wanted = drawn_generator(draw)
    made = {getattr(v, "site", None) for v in wanted.values()} if wanted else set()
    for site in filter(None, given):
        node = site.node
        is_same = site == wanted or any(getattr(v, "site", 0) in made for v in site.values())
        if isinstance(node, cst.Attribute) and frame.scope.is_self(node.value) and is_same:
            if not isinstance(owner, Instance) or class_mentions(
                owner.cls, word_pattern("__slots__", "frozen")
            ):
                raise NoFixError("the class takes no new attribute")
            return draw.analysis.any_call_of(frame.scope), dotted(node)
    raise NoFixError("the generator is not an attribute of the object that draws from it")


def _first_statement(frame: Frame) -> Site:
    body = frame.scope.body
    first = body[0]
    if isinstance(first, cst.SimpleStatementLine):
        inner = first.body[0]
        is_docstring = isinstance(inner, cst.Expr) and isinstance(inner.value, cst.BaseString)
        first = body[1] if is_docstring else first
    return frame.at(first.body[0] if isinstance(first, cst.SimpleStatementLine) else first)


def vary_seed(found: RepeatedSeed) -> Fix:
    editor = Editor()
    if found.place is Place.SAMPLE:
        return _drop_seed(editor, found)
    if found.place is Place.EPOCH_LOOP:
        loop = found.sites[-1]
        epoch = dotted(cst.ensure_type(loop.node, cst.For).target)
        if not epoch or epoch == "_":
            raise NoFixError("the loop has no variable for the epoch")
        for seed in {_given_seed(each, loop) for each in found.seedings}:
            is_simple = dotted(seed.node) or isinstance(seed.node, cst.Integer)
            editor.wrap(seed, *(("", f" + {epoch}") if is_simple else ("(", f") + {epoch}")))
        return editor.done("Add the epoch to the seed")
    if not found.certain:
        editor.guess("nothing, such as an evaluation, relies on the same numbers in every epoch")
    root = found.sites[-2 if found.place is Place.WORKER_START and found.sites[1:] else -1]
    for seed in dict.fromkeys(_given_seed(each, root) for each in found.seedings):
        if found.place is Place.STREAM:
            editor.guess("the stream is read in workers: the main process keeps one seed")
        fresh = f"{import_name(editor, seed, 'torch', 'initial_seed')}()"
        if isinstance(seed.node, cst.Integer):
            editor.replace(seed, f"{fresh} % 2**32")
        elif isinstance(seed.node, cst.List | cst.FormattedString):
            raise NoFixError("the seed is not a number")
        else:
            editor.wrap(seed, "hash((", f", {fresh})) % 2**32")
    return editor.done("Derive the seed from the worker's own")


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
