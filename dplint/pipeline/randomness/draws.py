"""Where random numbers are drawn and generators are seeded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries import workers as known
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names, is_plainly_named
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import assigned_by, receiver, walk
from dplint.semantics.values import Frame, Opaque, Site, Value

DRAW_CODE = word_pattern(*sorted(known.DRAWS))
SEED_CODE = re.compile(
    "|".join(["seed|default_rng|RandomState|Random\\s*\\(", *known.SEEDS_ALL.words])
)
_SEEDERS = frozenset(known.SEEDS_ONE.words + known.SEEDS_ALL.words)


class Seeding(NamedTuple):
    """A call that seeds the global generators of `packages`, or with none an object."""

    call: Site
    seed: Site | None
    packages: tuple[str, ...]


def _global_name(call: Site) -> str:
    names = called_names(call) if is_plainly_named(call) else []
    return next((name for name in names if "(" not in name), "")


def given_generator(call: Site) -> Site | None:
    for each in cst.ensure_type(call.node, cst.Call).args:
        if each.keyword and each.keyword.value in known.GENERATOR_ARGUMENTS:
            return call.at(each.value)
    return None


def is_left_to_chance(call: Site) -> bool:
    """It draws from a global generator, or from a source of entropy."""
    return bool(global_package(call)) or known.ENTROPY.has_any(called_names(call))


def global_package(call: Site) -> str:
    """The package whose global generator the call draws from, if it does."""
    if call.name not in known.DRAWS or given_generator(call):
        return ""
    name = _global_name(call)
    package = name.partition(".")[0]
    is_random = package != "numpy" or ".random." in name
    if package in known.GLOBAL_GENERATORS and is_random:
        return package
    return "torch" if call.name.endswith("_") else ""


def drawn_generator(call: Site) -> Site | None:
    """The expression for the generator object that the call may draw from."""
    if given := given_generator(call):
        return given
    owner = receiver(call.node)
    return call.at(owner) if owner and call.name in known.DRAWS and not _global_name(call) else None


def generator_kind(value: Value) -> str:
    """The library's name for the class or factory, if the value is a generator made in sight."""
    if not isinstance(value, Opaque) or not isinstance(value.site.node, cst.Call):
        return ""
    name = value.name.removesuffix(".manual_seed()")
    return name[:-2] if known.GENERATORS.made(name) else ""


def generators_at(site: Site) -> list[Opaque]:
    return [each for each in site.values() if isinstance(each, Opaque) and generator_kind(each)]


def draws_in(frames: Iterable[Frame]) -> Iterator[Site]:
    """The calls that are named like a draw."""
    for frame in frames:
        if frame.scope.may_mention(DRAW_CODE):
            yield from (call for call in frame.calls() if call.name in known.DRAWS)


def is_fallback(draw: Site) -> bool:
    """It only picks another sample for one that failed, where a repeated number does no harm."""
    return any(each.scope.is_in_handler(each.node) or _is_retry(each) for each in draw.stack())


def _is_retry(site: Site) -> bool:
    """A new value for the index, in a loop that has just tried to return that index's sample."""
    scope, target = site.scope, assigned_by(site.scope.step_of(site.node))
    loops = scope.loops_around(site.node) if scope.name == "__getitem__" else []
    if not loops or not isinstance(target, cst.Name):
        return False
    earlier = [n for n in walk(loops[0]) if scope.order.get(n, 0) < scope.order[target]]
    is_tried = any(isinstance(each, cst.Name) and each.value == target.value for each in earlier)
    return is_tried and any(isinstance(each, cst.Return) for each in earlier)


def packages_seeded_by(name: str) -> tuple[str, ...]:
    if name in known.SEEDS_ALL:
        return known.GLOBAL_GENERATORS
    is_global = name in known.SEEDS_ONE and "(" not in name and ".cuda." not in name
    return (name.partition(".")[0],) if is_global else ()


def seeding_at(call: Site) -> Seeding | None:
    name, owner = call.name, receiver(call.node)
    if name not in _SEEDERS and name not in known.GENERATORS.words:
        return None
    seed = next(iter(given_to(call)), None)
    library = _global_name(call)
    if packages := packages_seeded_by(library):
        return Seeding(call, seed, packages)
    if name in known.SEEDING_METHODS.words and known.SEEDING_METHODS.has_any(called_names(call)):
        return Seeding(call, seed, known.GLOBAL_GENERATORS)
    if library in known.GENERATORS:
        # The argument of torch's is a device, and it is seeded by a method.
        return None if library.startswith("torch.") else Seeding(call, seed, ())
    is_method = owner is not None and name in known.RESEEDS and not library
    return Seeding(call, seed, ()) if is_method else None


def seedings_in(frames: Iterable[Frame]) -> list[Seeding]:
    calls = (call for f in frames if f.scope.may_mention(SEED_CODE) for call in f.calls())
    return list(filter(None, map(seeding_at, calls)))


def runs_before(first: Site, second: Site) -> bool:
    """By their order in the innermost function that leads to both."""
    for mine in first.stack():
        for theirs in second.stack():
            if mine.scope is theirs.scope and mine.node is not theirs.node:
                scope = mine.scope
                if scope.is_inside(mine.node, theirs.node):
                    return True
                is_earlier = scope.order.get(mine.node, 0) < scope.order.get(theirs.node, 0)
                return is_earlier and not scope.is_inside(theirs.node, mine.node)
    return False
