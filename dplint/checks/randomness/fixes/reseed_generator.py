"""Reseed a generator object from the seed that torch gives each worker in each epoch."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress

import libcst as cst

from dplint.editing.editor import Editor, span_of
from dplint.editing.imports import import_name
from dplint.editing.names import fresh_name, is_bound_once
from dplint.pipeline.randomness.draws import drawn_generator
from dplint.pipeline.randomness.generator_copies import GeneratorCopy
from dplint.safety.seeds import require_free_generator
from dplint.semantics.arguments import given_to
from dplint.semantics.classes import class_mentions, inherits
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Frame, Instance, Site
from dplint.source.edits import Fix, NoFixError

_NAMES_A_WORKER = re.compile(r"(?<![\w.])worker\b")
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
    holders = list(map(_held_by_self, found.draws))
    for draw in found.all_draws:
        with suppress(NoFixError):
            holders.append(_held_by_self(draw))
    by_name: dict[str, list[Frame]] = defaultdict(list)
    for frame, generator in dict.fromkeys(holders):
        by_name[generator.partition(".")[2]].append(frame)
    for name, frames in by_name.items():
        _reseed_first(editor, found, name, frames)
    require_free_generator(editor, found)
    return editor.done("Reseed the generator once in each worker")


def _reseed_first(editor: Editor, found: GeneratorCopy, name: str, frames: list[Frame]) -> None:
    """Several methods share one new method, in the class that all of them have."""
    if len(frames) == 1:
        first = _first_statement(frames[0])
        editor.insert_before(first, _lines(editor, found, first, name))
        return
    home = _common_method(found.made.frame, frames)
    shared = fresh_name(f"_reseed_{name.lstrip('_')}_in_worker", home)
    lines = [
        f"def {shared}({home.scope.self_name}):",
        *(f"\t{e}" for e in _lines(editor, found, home, name)),
    ]
    editor.insert_after(home, ["", *lines])
    for frame in frames:
        editor.insert_before(_first_statement(frame), [f"{frame.scope.self_name}.{shared}()"])


def _common_method(maker: Frame, frames: list[Frame]) -> Site:
    classes = [each.receiver.cls for each in frames if isinstance(each.receiver, Instance)]
    in_order = sorted(frames, key=lambda each: span_of(each.at(each.scope.node)))
    for frame in (*in_order[::-1], maker):
        owner = frame.scope.owner
        if owner and all(inherits(each, owner) for each in classes):
            return frame.at(frame.scope.node)
    raise NoFixError("several unrelated classes draw from the generator")


def _lines(editor: Editor, found: GeneratorCopy, place: Site, name: str) -> list[str]:
    scope, holder = place.scope, place.scope.self_name
    worker = "this_worker" if scope.may_mention(_NAMES_A_WORKER) else "worker"
    mark = f"_{name.lstrip('_')}_worker_seed"
    return [
        f"{worker} = {import_name(editor, place, 'torch.utils.data', 'get_worker_info')}()",
        f'if {worker} and {worker}.seed != getattr({holder}, "{mark}", None):',
        f"\t{holder}.{mark} = {worker}.seed",
        "\t" + _reseed(found, place).format(rng=f"{holder}.{name}", seed=f"{worker}.seed"),
    ]


def _reseed(found: GeneratorCopy, place: Site) -> str:
    package, name = found.kind.partition(".")[0], found.kind.rpartition(".")[2]
    if package != "numpy" or name == "RandomState":
        return _RESEEDS[f"{package}.{name}"]
    made = cst.ensure_type(found.made.node, cst.Call)
    is_spelt_alike = place.scope.module is found.made.scope.module
    root = dotted(made.func).partition(".")[0]
    is_spelt_alike &= is_bound_once(root, place) and is_bound_once(root, found.made)
    if last_name(made) == "default_rng" and is_spelt_alike:
        return f"{{rng}} = {dotted(made.func)}([{{seed}}, {{rng}}.integers(2**32)])"
    bits = "type({rng}.bit_generator)([{seed}, {rng}.integers(2**32)])"
    return f"{{rng}}.bit_generator.state = {bits}.state"


def _held_by_self(draw: Site) -> tuple[Frame, str]:
    """The method that draws or hands on the generator, and its name for it."""
    outermost = draw.stack()[-1]
    frame, owner = outermost.frame, outermost.frame.receiver
    given = [drawn_generator(draw)] if outermost == draw else given_to(outermost)
    wanted = drawn_generator(draw)
    made = {getattr(v, "site", None) for v in wanted.values()} if wanted else set()
    for site in (part for each in given if each for part in _with_choices(each)):
        node = site.node
        is_same = site == wanted or any(getattr(v, "site", 0) in made for v in site.values())
        if isinstance(node, cst.Attribute) and frame.scope.is_self(node.value) and is_same:
            if not isinstance(owner, Instance) or class_mentions(
                owner.cls, word_pattern("__slots__", "frozen")
            ):
                raise NoFixError("the class takes no new attribute")
            return draw.analysis.any_call_of(frame.scope), dotted(node)
    raise NoFixError("the generator is not an attribute of the object that draws from it")


def _with_choices(generator: Site) -> list[Site]:
    """Also `self.rng` of `rng = self.rng if training else fixed`."""
    found = definitions(generator) if isinstance(generator.node, cst.Name) else []
    values = [e.value for e in found if e.value and e.value.scope is generator.scope]
    sides = (
        value.at(side)
        for value in values
        if isinstance(value.node, cst.IfExp)
        for side in (value.node.body, value.node.orelse)
    )
    return [generator, *values, *sides]


def _first_statement(frame: Frame) -> Site:
    body = frame.scope.body
    first = body[0]
    if isinstance(first, cst.SimpleStatementLine):
        inner = first.body[0]
        is_docstring = isinstance(inner, cst.Expr) and isinstance(inner.value, cst.BaseString)
        first = body[1] if is_docstring else first
    return frame.at(first.body[0] if isinstance(first, cst.SimpleStatementLine) else first)
