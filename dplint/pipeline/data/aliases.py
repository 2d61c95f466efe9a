"""Whether an expression is part of the data that a dataset keeps in memory, and not a copy."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import samples as known
from dplint.libraries.flows import Link, Path, Slot
from dplint.pipeline import hints
from dplint.semantics.arguments import argument_sites, argument_values, given_to
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.calls import called_names, function_values, is_plainly_named
from dplint.semantics.classes import library_bases, method
from dplint.semantics.containers import lookup
from dplint.semantics.inputs import Input
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import is_assigned_locally
from dplint.semantics.stores import owners_of
from dplint.semantics.tree import COMPREHENSIONS, assigned_by, receiver, subscript_key, walk
from dplint.semantics.values import (
    Collection,
    Conditions,
    Frame,
    Instance,
    Opaque,
    Site,
    library_name,
    names_a_class,
)


class Alias(NamedTuple):
    """What lies under the keys of `path` in the attribute `store`. `taken` first indexes that.

    `is_array` tells that it was treated as one on the way, and `is_sliced`, that it went through
    a plain slice, which copies a list.
    """

    store: Site
    taken: Site
    path: Path
    is_array: bool
    is_sliced: bool
    conditions: Conditions


class Stuff(enum.Enum):
    """What a part of the stored data is."""

    ARRAY = "an array or a tensor"
    ROW = "an entry of a NumPy array, which may be a number"
    OBJECT = "some object in memory"
    EMPTY = "a container that starts empty"
    FRESH = "made anew whenever it is looked up"
    UNKNOWN = "part of something out of sight"


@memoized(nothing)
def aliases(site: Site) -> list[Alias]:
    steps = trace_back([site], Link.ALIAS, _shared_with)
    return [
        alias
        for step in steps
        if _is_store(step.site) and not str(step.path[0] if step.path else "").startswith(".")
        if _is_never_converted(step, alias := _alias(step))
    ]


def _is_store(site: Site) -> bool:
    is_kept = site.is_own_attribute and not is_assigned_locally(site)
    return is_kept and not any(method(each, site.name) for each in owners_of(site))


def _alias(step: Step) -> Alias:
    route = [each.site for each in step.route()]
    taken = next((each for each in route if isinstance(each.node, cst.Subscript)), step.site)
    views, slices = Link.VIEW in step.links, Link.SLICE in step.links
    path = (*step.path, *[Slot.ANY] * slices)
    return Alias(step.site, taken, path, views, slices, step.conditions)


def _shared_with(step: Step) -> Iterable[Input]:
    """The inputs that per-sample code reaches without a copy, up to the dataset's attributes."""
    site, node = step.site, step.site.node
    if isinstance(node, cst.Attribute) and not site.is_own_attribute:
        is_view = node.attr.value in site.analysis.library.rows.attributes
        if not is_view and not is_assigned_locally(site):
            return [Input(site.at(node.value), taken=(f".{site.name}",))]
    elif isinstance(node, cst.Subscript):
        keys = (each.slice.value for each in node.slice if isinstance(each.slice, cst.Index))
        if any(_selects_many(site.at(each)) for each in keys) and not _is_plain(
            site.at(node.value)
        ):
            return []
    elif owner := receiver(node):
        is_shallow = site.name == "copy" and not given_to(site) and _is_under_a_name(step.path)
        if site.name == "float" or is_shallow:
            return [Input(site.at(owner), Link.VIEW if site.name == "float" else Link.SAME)]
        if site.name in known.TAKE_NEXT:
            return []
    if _is_store(site):
        return []
    found = [each for each in usual_inputs(step) if _is_per_sample(each)]
    return _latest(found, step) if step.path else found


def _is_plain(container: Site) -> bool:
    """A list or a dict of the dataset's, which takes one key at a time."""
    values = container.values() if container.is_own_attribute else {}
    return bool(values) and all(isinstance(each, Collection) for each in values)


def _is_under_a_name(path: Path) -> bool:
    """So the container is a mapping, whose `copy` is shallow."""
    return bool(path) and isinstance(path[0], str) and not path[0].startswith(".")


def _is_per_sample(source: Input) -> bool:
    store = source.store
    if store and isinstance(store.node, cst.Param):
        return _gets_the_arguments(store.frame)
    return source.site.scope.is_function


def _latest(found: list[Input], read: Step) -> list[Input]:
    """After `sample["x"] = ...` the entry is the new one, and before it, not yet."""
    scope, node = read.site.scope, read.site.node
    earlier, others = [], []
    for each in found:
        store = each.store
        is_entry = store and store.frame is read.site.frame and each.put and not each.link
        if not (store and is_entry and isinstance(store.node, cst.Subscript | cst.Attribute)):
            others.append(each)
        elif (
            len(each.put) <= len(read.path)
            and read.back(each)
            and scope.order[store.node] < scope.order[node]
            and scope.step_of(store.node) is not scope.step_of(node)
        ):
            earlier.append(each)
    return earlier[-1:] or others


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


def _selects_many(key: Site) -> bool:
    """Indexing by a list, an array or a mask copies."""
    trace = trace_back([key], Link.UPDATE | Link.ELEMENTWISE)
    for end in (each.site for each in trace.ends if not each.path):
        node = end.node
        if end.name in known.POSITIONS:
            continue
        if isinstance(node, (cst.List, cst.Comparison, cst.Subscript, *COMPREHENSIONS)):
            return True
        if isinstance(node, cst.Call) and end.name not in known.SCALARS:
            return True
        if end.name == "randint" and (len(given_to(end)) > 2 or argument_sites(end, "size")):
            return True
    # What the loader asks for is one index, whatever it is called.
    named = (each.site for each in trace if not each.path)
    attributes = (each for each in named if isinstance(each.node, cst.Attribute))
    return any(hints.MANY_KEYS.search(each.name) for each in attributes) or not trace.complete


def _is_never_converted(step: Step, alias: Alias) -> bool:
    """`asarray` copies a list, and it and `float` copy what has another dtype."""
    for call in (each.site for each in step.route() if isinstance(each.site.node, cst.Call)):
        if call.name == "float" and not _is_float32(alias.store):
            return False
        is_array = call.name not in ("asarray", "as_tensor") or holds_arrays(alias)
        if not is_array or (call.name in ("asarray", "as_tensor") and len(given_to(call)) > 1):
            return False
    return True


def _is_float32(store: Site) -> bool:
    made = trace_back([Step(store, (Slot.ANY,))], Link.CONTENTS)
    calls = (each.site for each in made if isinstance(each.site.node, cst.Call))
    words = {call.at(part).name for call in calls for part in walk(call.node)}
    return bool(words & known.MAKE_FLOAT32) and not any("int" in each for each in words)


def holds_arrays(alias: Alias) -> bool:
    return not stuff_of(alias).isdisjoint({Stuff.ARRAY, Stuff.ROW})


def stuff_of(alias: Alias) -> set[Stuff]:
    """What the aliased object can be, by what the dataset puts in that place."""
    path = alias.path[:-1] if alias.is_sliced else alias.path
    along = Link.CONTENTS | Link.ELEMENTWISE
    trace = trace_back([Step(alias.store, path)], along, _towards_makers)
    found = {stuff for end in trace.ends if (stuff := _stuff(end))}
    return found if trace.complete else {*found, Stuff.UNKNOWN}


def _towards_makers(step: Step) -> Iterable[Input]:
    site = step.site
    if isinstance(site.node, cst.Call):
        is_converted = site.name in ("tolist", "numpy", "astype", *known.SCALARS - {"float"})
        if is_converted or known.IN_MEMORY.has_any(_library_names(site)):
            return []
    # What per-sample code adds later is the change that is in question.
    return (each for each in usual_inputs(step) if not (each.link and each.put))


def _library_names(site: Site) -> list[str]:
    """Of the function that is called, or of the class that a parameter is annotated with."""
    if isinstance(site.node, cst.Param):
        return [library_name(each).removesuffix("()") for each in site.values()]
    return called_names(site) if isinstance(site.node, cst.Call) and is_plainly_named(site) else []


def _stuff(end: Step) -> Stuff | None:
    site, node, names = end.site, end.site.node, _library_names(end.site)
    is_mapped = isinstance(node, cst.Call) and argument_sites(site, "mmap_mode")
    if known.ON_DISK.has_any(names) or is_mapped or (names and ".npz" in site.code()):
        is_member = ".npz" in site.code() and isinstance(site.scope.parent_of(node), cst.Subscript)
        return _row(end) if is_member or any(map(_reads_whole, end.route())) else Stuff.FRESH
    if isinstance(node, cst.BaseNumber) or site.name == "None":
        return None
    if isinstance(node, cst.List | cst.Dict | cst.Tuple) or known.PLAIN_CONTAINERS.has_any(names):
        is_empty = not getattr(node, "elements", ()) and not _is_filled(site)
        return None if end.path else Stuff.EMPTY if is_empty else Stuff.OBJECT
    if isinstance(node, cst.Call) and site.name in ("numpy", "astype"):
        return _row(end)
    if site.name in known.SCALERS.words and known.SCALERS.has_any(called_names(site)):
        return Stuff.ARRAY if len(end.path) < 2 else Stuff.ROW
    for name in (each for each in names if each in known.IN_MEMORY):
        # A file may hold a dict or lists, whose entries are numbers.
        is_nested = site.name == "load" and sum(not isinstance(k, str) for k in end.path) > 1
        if name.startswith("torch.") and not is_nested:
            return Stuff.ARRAY
        return _row(end) if name.startswith("numpy.") else Stuff.OBJECT
    if any(map(_gives_a_tensor, names)) or (site.is_own_attribute and site.name == known.TENSORS):
        return Stuff.ARRAY
    if site.is_own_attribute and site.name == known.DATA_ATTRIBUTES[0] and _is_inherited(site):
        return Stuff.ARRAY
    if end.path and isinstance(node, cst.Call) and _makes_indexed_object(site):
        return Stuff.FRESH
    if tables := [each for each in end.route() if _is_table_as_array(each.site)]:
        return _row(tables[0])
    # What the constructor has taken out and put into a container lies in memory.
    is_taken = any(not each.path for each in end.route())
    if not is_taken and any(_reads_whole(e) and len(e.path) == 1 for e in end.route()):
        return _row(end)
    is_indexed = any(isinstance(key, Slot) for key in (*end.path[:1], *end.path[-1:]))
    if is_indexed and site.name != "tolist" and not is_taken:
        return Stuff.UNKNOWN  # It may be a file as well as a list.
    is_in_container = any(len(e.path) < len(e.later.path) for e in end.route() if e.later)
    return Stuff.OBJECT if is_in_container or site.name == "tolist" else Stuff.UNKNOWN


def _is_inherited(attribute: Site) -> bool:
    bases = (base for each in owners_of(attribute) for base in library_bases(each.cls))
    return known.ARRAY_DATASETS.has_any(bases)


def _is_filled(container: Site) -> bool:
    """The function that makes it also fills it."""
    variable = assigned_by(container.scope.parent_of(container.node))
    return isinstance(variable, cst.Name) and variable.value in container.scope.changes


def _is_table_as_array(site: Site) -> bool:
    if isinstance(site.node, cst.Attribute):
        return site.name == "values" and not site.is_own_attribute
    return isinstance(site.node, cst.Call) and site.name == "to_numpy"


def _gives_a_tensor(name: str) -> bool:
    return name.rpartition(".")[0] in known.TENSOR_FUNCTIONS and not names_a_class(name)


def _makes_indexed_object(call: Site) -> bool:
    made = call.evident_values()
    return any(isinstance(each, Instance) and method(each, "__getitem__") for each in made)


def _reads_whole(step: Step) -> bool:
    """`file["x"][:]`, in the constructor."""
    node = step.site.node
    return isinstance(node, cst.Subscript) and subscript_key(node) is None


def _row(end: Step) -> Stuff:
    """An entry of a NumPy array is an array if the whole has more axes than were indexed."""
    calls = (each.site for each in end.route() if isinstance(each.site.node, cst.Call))
    axes = max((_axes(each) for each in calls), default=1)
    return Stuff.ARRAY if max(axes, 1) > len(end.path) else Stuff.ROW


def _axes(call: Site) -> int:
    given = given_to(call)
    shapes = [len(each.node.elements) for each in given if isinstance(each.node, cst.Tuple)]
    if call.name in ("rand", "randn") or (call.name == "reshape" and not shapes):
        return len(given)
    return max([*shapes, 2 if call.name in ("stack", "vstack") else 1])
