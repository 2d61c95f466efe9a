"""Whether an expression is part of the data that a dataset keeps in memory, and not a copy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import samples as known
from dplint.pipeline.data.storage import lasting_stores
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names, evident_callees, function_values, is_plainly_named
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.containers import lookup
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import Definition, definitions, is_assigned_locally
from dplint.semantics.tree import last_name, receiver, subscript_key, words
from dplint.semantics.values import ALWAYS, Collection, Conditions, Frame, Instance, Opaque, Site

_FLOAT32 = re.compile(r"\b(float32|float|FloatTensor|Tensor|rand|randn)\b")
_MANY_KEYS = re.compile(r"(?i)(ids|idxs|inds|indices|indexes|mask|choice|perm|keep|order)$")
_MOST_EXPRESSIONS = 80


class Alias(NamedTuple):
    """The attribute `store`, indexed `depth` times. `taken` is where that first happened.

    `is_array` tells that it was treated as one on the way, and `is_sliced`, that it went through
    a plain slice, which copies a list.
    """

    store: Site
    taken: Site
    depth: int = 0
    is_array: bool = False
    is_sliced: bool = False
    conditions: Conditions = ALWAYS


@memoized(nothing)
def aliases(site: Site) -> list[Alias]:
    node = site.node
    if isinstance(node, cst.Attribute):
        if site.scope.is_self(node.value):
            return [] if is_assigned_locally(site) else [Alias(site, site)]
        owners = aliases(site.at(node.value))
        if node.attr.value in ("T", "data"):
            return _as_array(site.at(node.value))
        if is_assigned_locally(site):
            return []
        fields = (each for each in owners if each.depth and not each.is_array)
        return [each._replace(depth=each.depth + 1, is_sliced=False) for each in fields]
    if isinstance(node, cst.Name):
        found = (each for each in definitions(site) if each.frame.scope.is_function)
        return [alias for each in found for alias in _defined(each)]
    if isinstance(node, cst.Subscript):
        return list(_entry(site, node))
    if isinstance(node, cst.IfExp):
        return [a for each in (node.body, node.orelse) for a in aliases(site.at(each))]
    return _result(site, node) if isinstance(node, cst.Call) else []


def _as_array(site: Site) -> list[Alias]:
    return [each._replace(is_array=True) for each in aliases(site)]


def _defined(definition: Definition) -> list[Alias]:
    binding = definition.binding
    if binding.kind is Kind.PARAMETER and not _gets_the_arguments(definition.frame):
        return []
    if binding.kind is Kind.AUGMENTED:
        return aliases(definition.target)
    value, steps = definition.value, len(binding.path)
    if value and steps and (whole := aliases(value)):
        found = [each._replace(depth=each.depth + steps, taken=value) for each in whole]
    elif value and binding.path[:1] == (EACH,):
        found = []
    else:
        parts = (each for each in assigned(definition) if not steps or each != value)
        found = [alias for each in parts for alias in aliases(each)]
    return [each._replace(conditions=each.conditions | definition.conditions) for each in found]


def _gets_the_arguments(frame: Frame) -> bool:
    """In a chain of transforms only the first does. The others get what it returns."""
    call = frame.site
    if call is None or (call.scope.loops_around(call.node) and not receiver(call.node)):
        return False
    for value in function_values(call):
        if isinstance(value, Opaque) and libraries.TRANSFORM_WRAPPERS.made(value.name):
            steps = lookup(argument_values(value.site, "transforms", 0), 0)
            first = (v for step, _ in steps if isinstance(step, Site) for v in step.values())
            return any(
                frame.receiver == v or frame.scope is getattr(v, "scope", None) for v in first
            )
    return True


def _entry(site: Site, node: cst.Subscript) -> Iterator[Alias]:
    parts = [each.slice for each in node.slice]
    keys = [site.at(each.value) for each in parts if isinstance(each, cst.Index)]
    if any(map(_selects_many, keys)):
        return
    if _was_replaced(site, node) and not site.scope.is_self(getattr(node.value, "value", node)):
        return
    if len(parts) == 1 and keys and isinstance(keys[0].node, cst.SimpleString):
        # A new dict that holds the stored sample.
        for entry, _ in lookup(site.at(node.value).evident_values(), keys[0].node.raw_value):
            if isinstance(entry, Site) and isinstance(
                entry.scope.parent_of(entry.node), cst.DictElement
            ):
                yield from aliases(entry)
    for each in aliases(site.at(node.value)):
        yield each._replace(
            taken=each.taken if each.depth else site,
            depth=each.depth + 1,
            is_array=len(parts) > 1,
            is_sliced=not keys,
        )


def _was_replaced(site: Site, node: cst.Subscript) -> bool:
    """`sample["x"]` after `sample["x"] = ...`, which is what is reported if anything is."""
    scope, step = site.scope, site.scope.step_of(node)
    targets = (b.target for b in scope.bindings.get("[]", ()) if b.kind is Kind.ASSIGNMENT)
    earlier = (t for t in targets if scope.order[t] < scope.order[node])
    return any(site.at(t).code() == site.code() and scope.step_of(t) is not step for t in earlier)


def _selects_many(key: Site, depth: int = 3) -> bool:
    """Indexing by a list, an array or a mask copies."""
    node = key.node
    if isinstance(node, cst.List | cst.ListComp | cst.Comparison | cst.UnaryOperation):
        return not isinstance(getattr(node, "expression", None), cst.Integer)
    if isinstance(node, cst.BaseString):
        return False
    if isinstance(node, cst.Call):
        return last_name(node) not in ("int", "str", "item", "randint", "randrange", "format")
    if isinstance(node, cst.Subscript):
        return subscript_key(node) is None
    given = (each for found in definitions(key) for each in assigned(found)) if depth else ()
    return bool(_MANY_KEYS.search(key.name)) or any(_selects_many(e, depth - 1) for e in given)


def _result(call: Site, node: cst.Call) -> list[Alias]:
    name, owner = last_name(node), receiver(node)
    if name in known.ALIASING_FUNCTIONS.words and node.args and is_plainly_named(call):
        converts = name in ("asarray", "as_tensor") and len(node.args) > 1
        if known.ALIASING_FUNCTIONS.has_any(called_names(call)) and not converts:
            found = _as_array(call.at(node.args[0].value))
            may_be_list = name in ("asarray", "as_tensor")
            return [each for each in found if not may_be_list or holds_arrays(each.store)]
    if owner and name in known.ALIASING_METHODS:
        return _as_array(call.at(owner))
    if owner and name == "float":
        return [each for each in _as_array(call.at(owner)) if _is_float32(each.store)]
    frames = evident_callees(call)
    returned = (each for f in frames for each in f.returned())
    return [
        alias._replace(conditions=alias.conditions | conditions_at(each))
        for each in returned
        if can_run(each)
        for alias in aliases(each)
    ]


def _contents(store: Site) -> list[Site]:
    found = (
        assigned(each.definition) if each.definition else filter(None, [each.value])
        for each in lasting_stores(store)
    )
    return [site for sites in found for site in sites]


def _is_float32(store: Site) -> bool:
    text = " ".join(words(each.node) for each in _contents(store))
    return bool(_FLOAT32.search(text)) and "int" not in text


def holds_arrays(store: Site) -> bool:
    calls = (s for s in sources(_contents(store)) if isinstance(s.node, cst.Call))
    names = (name for call in calls if is_plainly_named(call) for name in called_names(call))
    return any(name.startswith(("numpy.", "torch.")) and name in known.IN_MEMORY for name in names)


def is_in_memory(store: Site) -> bool:
    """A list, a dict or an array, unlike a file or another dataset, which give fresh objects."""
    if any(isinstance(value, Instance) for value in store.values()):
        return False
    pending = _contents(store)
    for site in pending:
        node = site.node
        if len(pending) > _MOST_EXPRESSIONS:
            break
        is_named = isinstance(node, cst.Call) and is_plainly_named(site)
        if is_named and known.IN_MEMORY.has_any(called_names(site)):
            is_lazy = site.name == "memmap" or ".npz" in site.code()
            return not is_lazy and not argument_sites(site, "mmap_mode")
        if any(isinstance(value, Collection) for value in site.values()):
            return True
        pending += (each for each in _whole_of(site) if each not in pending)
    return False


def _whole_of(site: Site) -> list[Site]:
    node = site.node
    if isinstance(node, cst.Subscript):
        return [site.at(node.value)]
    if isinstance(node, cst.BinaryOperation):
        return [site.at(node.left)]
    if isinstance(node, cst.Call):
        returned = [each for f in evident_callees(site) for each in f.returned()]
        return returned or [site.at(each) for each in filter(None, [receiver(node)])]
    if isinstance(node, cst.Attribute):
        return _contents(site)
    return [each for found in definitions(site) for each in assigned(found)]
