"""What a seed changes with."""

from __future__ import annotations

import enum
import re
from collections.abc import Collection

import libcst as cst

from dplint.libraries import workers as known
from dplint.libraries.ranks import SETTINGS_PARSERS
from dplint.pipeline import hints
from dplint.pipeline.data.ranks import may_depend_on_rank
from dplint.pipeline.randomness.draws import is_left_to_chance
from dplint.pipeline.workers.worker_starts import is_worker_info
from dplint.semantics.arguments import parameter_positions, passed_for
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import evident_callees
from dplint.semantics.dependence import assigned, sources, whole_sources
from dplint.semantics.names import Definition
from dplint.semantics.scopes import Scope
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import last_name
from dplint.semantics.values import Site, is_always

_OLD_RECIPE = re.compile(r"get_state\(\)\[1\]\[0\]$")
_SETS_UP = ("__init__", "__post_init__", "setup")


class Varies(enum.Flag):
    NEVER = 0
    BY_WORKER = enum.auto()
    OVER_TIME = enum.auto()
    BY_CHANCE = enum.auto()
    """It may differ by worker, in a way that is not known."""
    FREELY = OVER_TIME | BY_CHANCE


def variation(
    seed: Site | None, in_worker: Collection[Scope], starts: Collection[Scope] = ()
) -> Varies:
    """`in_worker` are the functions that run in a worker, and `starts` those given its id."""
    if seed is None or is_always(seed.evident_values(), None):
        return Varies.FREELY
    parts = sources([seed])
    found = Varies.NEVER if parts.complete else Varies.FREELY
    for site in parts:
        node = site.node
        if isinstance(node, cst.Call):
            found |= _of_call(site, site.scope in in_worker)
        elif isinstance(node, cst.Name | cst.Attribute):
            found |= _of_name(site)
            for definition in stored_definitions(site):
                found |= _of_definition(definition, in_worker, starts, seed)
    return found


def is_same_on_ranks(seed: Site) -> bool:
    """True only if a complete search finds neither the rank nor chance in it."""
    return not may_depend_on_rank([seed]) and whole_sources([seed]).lacks(
        lambda part: isinstance(part.node, cst.Call) and is_left_to_chance(part)
    )


def uses_old_recipe(seed: Site) -> bool:
    return any(site.name == "get_state" and _is_old_recipe(site) for site in sources([seed]))


def _is_old_recipe(call: Site) -> bool:
    """NumPy seeded from an array, as torch seeds it, has 2**31 in the first word of its state."""
    around = (call.at(node) for node, _ in call.scope.ancestors(call.node))
    return any(isinstance(s.node, cst.Subscript) and _OLD_RECIPE.search(s.code()) for s in around)


def _of_call(call: Site, is_in_worker: bool) -> Varies:
    if not is_in_worker:
        # The main process works it out once, unless it does so in a loop.
        is_fresh = is_left_to_chance(call)
        stacks = call_stacks(call) if is_fresh else ()
        again = any(site.scope.loops_around(site.node) for stack in stacks for site in stack)
        return Varies.OVER_TIME if again else Varies.NEVER
    if call.name == "initial_seed":
        return Varies.OVER_TIME | Varies.BY_WORKER
    is_settled = (
        known.SETTLED_CALLS.fullmatch(call.name) or _is_old_recipe(call) or evident_callees(call)
    )
    return Varies.NEVER if is_settled else Varies.FREELY


def _of_name(site: Site) -> Varies:
    node, name = site.node, site.name
    if (
        isinstance(node, cst.Attribute)
        and name in ("id", "seed")
        and is_worker_info(site.at(node.value))
    ):
        is_seed = name == "seed"
        if is_seed and _is_base_seed(site):
            return Varies.OVER_TIME
        return Varies.BY_WORKER | (Varies.OVER_TIME if is_seed else Varies.NEVER)
    return Varies.OVER_TIME if hints.PROGRESS.search(name) else Varies.NEVER


def _is_base_seed(seed: Site) -> bool:
    """`info.seed - info.id`."""
    parent = seed.scope.parent_of(seed.node)
    return isinstance(parent, cst.BinaryOperation) and isinstance(parent.operator, cst.Subtract)


def _is_set_at_launch(definition: Definition) -> bool:
    """A script's main function publishes what it was given, and no loop calls that function."""
    given = assigned(definition)
    kinds = {each.binding.kind for site in given for each in stored_definitions(site)}
    return kinds == {Kind.PARAMETER} and all(
        stack[-1].scope.parent is None and not any(s.scope.loops_around(s.node) for s in stack)
        for stack in call_stacks(definition.target)
    )


def _gets_id(parameter: Definition) -> bool:
    """torch passes the worker's id by position, after those of a `partial`, so no default holds."""
    frame = parameter.frame
    unfilled = (
        each
        for each in parameter_positions(frame)
        if not any(isinstance(source, Site) for source, _ in passed_for(each, frame))
    )
    return next(unfilled, None) is parameter.binding.target


def _of_definition(
    definition: Definition, in_worker: Collection[Scope], starts: Collection[Scope], seed: Site
) -> Varies:
    binding, scope = definition.binding, definition.frame.scope
    name = last_name(binding.target)
    if binding.kind is Kind.PARAMETER:
        if name == scope.self_name:
            return Varies.NEVER
        given = assigned(definition)
        if scope in starts and (not given or hints.WORKER_ID.match(name) or _gets_id(definition)):
            return Varies.BY_WORKER
        return Varies.FREELY if scope in in_worker and not given else Varies.NEVER
    is_attribute = isinstance(binding.target, cst.Attribute) and scope.is_self(binding.target.value)
    # `global args` shares the command line, and keeps nothing from one call for the next.
    is_parsed = isinstance(binding.value, cst.Call) and last_name(binding.value) in SETTINGS_PARSERS
    is_shared = name in scope.shared_names and not is_parsed and not _is_set_at_launch(definition)
    is_kept = (is_attribute and scope.name not in _SETS_UP) or is_shared
    is_counted = EACH in binding.path or bool(scope.loops_around(binding.target))
    # The loops of a helper that works the seed out have ended when it returns.
    is_counted &= definition.frame.site is None or definition.frame in seed.frame.stack()
    return Varies.OVER_TIME if is_kept or is_counted else Varies.NEVER
