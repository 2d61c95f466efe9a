"""Per-sample code that changes the stored sample."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.samples.overlaps import is_fetched_again, windows_overlap
from dplint.checks.samples.picks import as_far_as_attributes
from dplint.libraries import samples as known
from dplint.libraries.flows import Link, Slot
from dplint.libraries.rows import TABLE
from dplint.libraries.workers import DRAWS
from dplint.pipeline import hints
from dplint.pipeline.data.aliases import Alias, Stuff, aliases, holds_arrays, stuff_of
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.storage import is_cached_for_good, own_changes
from dplint.pipeline.workers.worker_lives import fewest_workers, may_persist, persistence
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.backward import trace_back
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.conditions import can_run, conditions_along, truth
from dplint.semantics.dependence import sources
from dplint.semantics.found import Found, cut_short
from dplint.semantics.memo import memoized
from dplint.semantics.tree import (
    code,
    dotted,
    last_name,
    receiver,
    root_of,
    subscript_key,
    walk,
    words,
)
from dplint.semantics.values import Frame, Site, may_coincide

_GROW = ("append", "extend", "insert")
_EMPTY = ("pop", "popleft", "remove", "clear")
_CHANGE_LIST = (*_GROW, "pop", "reverse")
_UNDONE_BY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_GROW, _EMPTY),
    "pop": _GROW,
    "reverse": ("reverse", "sort"),
}
_OVERWRITE = ("zero_", "fill", "fill_", "copy_")
_ARRAY_MEMBERS = {"shape", "size", "float", "astype", *known.STATISTICS} | {
    name for name, rows in TABLE.methods.items() if rows[0].link is Link.VIEW
}


class Mutation(NamedTuple):
    """`site` changes `changed`, which is the part of the stored data that `alias` tells of."""

    site: Site
    changed: Site
    alias: Alias
    certain: bool


def mutations(dataset: Dataset) -> Iterator[Mutation]:
    if dataset.indexer and is_cached_for_good(dataset.indexer):  # Each sample is made once.
        return
    for frame in dataset.sample_code:
        changes = sorted(_changes_in_place(frame), key=lambda each: frame.scope.order[each[0].node])
        for site, changed, needs_array in changes:
            for alias in aliases(changed):
                if not _is_sample(alias, site, dataset):
                    continue
                if not _compounds(site, in_windows=windows_overlap(alias, dataset)):
                    continue
                if (needs_array or alias.is_sliced) and not _is_array(changed, alias, site):
                    continue
                if _is_done_once(site, changed) or _is_work_buffer(alias, site, dataset):
                    continue
                loaders = readers_of(dataset).loaders
                is_kept = not loaders or any(map(_may_keep_changes, loaders))
                if is_kept or is_fetched_again(alias, dataset):
                    certain = any(map(_keeps_changes, loaders)) and not alias.conditions
                    yield Mutation(site, changed, alias, certain and not conditions_along(site))
                break


def _changes_in_place(frame: Frame) -> Iterator[tuple[Site, Site, bool]]:
    """Each change with its object, and whether it would leave a number or a string alone."""
    scope = frame.scope
    for binding in scope.all_bindings:
        target = binding.target
        if isinstance(target, cst.Subscript | cst.Attribute) and not scope.is_self(target.value):
            yield frame.at(scope.step_of(target) or target), frame.at(target.value), False
            if binding.kind is Kind.ASSIGNMENT and frame.at(target.value).is_own_attribute:
                # The entry is replaced by what was made of it.
                yield frame.at(scope.step_of(target) or target), frame.at(target), False
        elif binding.kind is Kind.AUGMENTED and isinstance(target, cst.Name):
            is_list = isinstance(binding.value, cst.List) or _is_repeated_list(binding)
            yield frame.at(scope.step_of(target) or target), frame.at(target), not is_list
        if binding.kind is Kind.AUGMENTED and isinstance(target, cst.Subscript):
            # An entry that is itself an array is changed in place, even in a new container.
            yield frame.at(scope.step_of(target) or target), frame.at(target), True
    for call in frame.calls():
        owner = receiver(call.node)
        if owner and call.name in (*known.IN_PLACE_ARITHMETIC, *_CHANGE_LIST, *known.MASKED_FILLS):
            yield call, call.at(owner), False
        elif call.name in known.ARITHMETIC:
            first = given_to(call)[:1]
            is_written = any(
                each.code() == e.code() for each in first for e in argument_sites(call, "out")
            )
            if is_written or any(map(truth, argument_sites(call, "inplace"))):
                yield from ((call, each, False) for each in first)


def _is_repeated_list(binding: Binding) -> bool:
    return isinstance(getattr(binding.value, "left", None), cst.List)


def _is_sample(alias: Alias, change: Site, dataset: Dataset) -> bool:
    store = alias.store
    # A sample is one of many, and so is not under keys that are all written out.
    is_one_of_many = any(isinstance(key, Slot) for key in alias.path)
    if not is_one_of_many or store.frame.receiver != dataset.made or not can_run(change):
        return False
    if not may_coincide(alias.conditions, conditions_along(change)):
        return False
    # What per-sample code assigns anew, such as the batch at hand, is not kept for another epoch.
    if store.name in _replaced(dataset) or _is_bookkeeping(store, change):
        return False
    stuff = stuff_of(alias)
    # A file gives no tensors, and another dataset seldom gives a bare one.
    is_tensor = _needs_tensor(change) and len(alias.path) == 1 and not alias.is_array
    return Stuff.FRESH not in stuff and (is_tensor or not stuff <= {Stuff.EMPTY, Stuff.UNKNOWN})


@memoized(lambda _: set())
def _replaced(dataset: Dataset) -> set[str]:
    changes = (each for frame in dataset.sample_code for each in own_changes(frame))
    return {each.name for each in changes if not each.in_place}


def _needs_tensor(change: Site) -> bool:
    return change.name in known.IN_PLACE_ARITHMETIC or "randn_like" in words(change.node).split()


def _is_bookkeeping(store: Site, change: Site) -> bool:
    """`self.counts[label][0] += 1` is meant to last, unlike a change to what is handed out."""
    node, outputs = change.node, _handed_out(store.frame)
    is_handed_out = store.name in outputs
    if (
        store.frame.outputs()
        and store.frame is change.frame
        and outputs.complete
        and not is_handed_out
    ):
        return True
    root = next(n for n in walk(node) if isinstance(n, cst.Name | cst.Attribute))
    if _counts_visits(change):
        return True
    if dotted(root) != dotted(store.node) or store.frame is not change.frame:
        return False
    if isinstance(node, cst.AugAssign):
        return isinstance(node.value, cst.Integer) or not is_handed_out
    if not isinstance(node, cst.Assign):
        return True
    is_count = isinstance(getattr(node.value, "right", None), cst.Integer)
    is_count = is_count and code(node.value).endswith(("+ 1", "- 1"))
    return "transform" not in words(node.value) and (is_count or not is_handed_out)


@memoized(cut_short)
def _handed_out(frame: Frame) -> Found[str]:
    """The attributes that a method's results are made of."""
    trace = trace_back(frame.outputs(), Link.DATA, as_far_as_attributes)
    return Found([each.site.name for each in trace if each.site.is_own_attribute], trace.complete)


def _counts_visits(change: Site) -> bool:
    """`sample.visits += 1`, where the same function decides something by that number."""
    node = change.node
    if not isinstance(node, cst.AugAssign) or code(node.value) != "1":
        return False
    tested = (part for each in change.scope.all(cst.If) for part in walk(each.test))
    is_field = not isinstance(node.target, cst.Name)
    return is_field and any(part.deep_equals(node.target) for part in tested)


def _is_work_buffer(alias: Alias, change: Site, dataset: Dataset) -> bool:
    """Per-sample code also empties or overwrites it, or puts back what it takes out."""
    undo = _UNDONE_BY.get(change.name, ())
    for frame in dataset.sample_code:
        calls = (each for each in frame.calls() if each.node is not change.node)
        objects = [receiver(each.node) for each in calls if each.name in undo + _OVERWRITE]
        targets: list[cst.CSTNode] = [each.target for each in frame.scope.all(cst.Del) if undo]
        targets += (
            each.target
            for each in frame.scope.all(cst.AssignTarget)
            if code(each.target).endswith(("[:]", "[...]"))
            and frame.scope.parent_of(each) is not change.node
        )
        objects += (each.value for each in targets if isinstance(each, cst.Subscript))
        others = (other for each in objects if each for other in aliases(frame.at(each)))
        if any((each.store.name, each.path) == (alias.store.name, alias.path) for each in others):
            return True
    return False


def _is_done_once(change: Site, changed: Site) -> bool:
    """It happens only while the object is too long, lacks something, or is out of range."""
    scope, node = change.scope, change.node
    tests = [each.test for each in scope.guards_of(node)]
    tests += (each.test for each in scope.loops_around(node) if isinstance(each, cst.While))
    parts = sources(map(change.at, tests), into_calls=False, skip=_is_own_attribute)
    reads = [each for each in parts if each.frame is change.frame]
    if isinstance(node, cst.Assign) and changed.node is node.targets[0].target:
        # A note by index, or the entry's own type, tells whether it was replaced before.
        asked = (each for test in tests for each in walk(test))
        return any(
            isinstance(each, cst.Subscript)
            or isinstance(getattr(each, "operator", None), cst.In | cst.NotIn)
            for each in asked
        )
    own = (each for each in reads if dotted(each.node) and each.code() == changed.code())
    return any(_is_inspected(each, by_length=not _sets_one_entry(node)) for each in own)


def _sets_one_entry(change: cst.CSTNode) -> bool:
    """That leaves the length as it is, so a test of the length passes again."""
    target = change.targets[0].target if isinstance(change, cst.Assign) else None
    key = subscript_key(target) if isinstance(target, cst.Subscript) else None
    return key is not None and not isinstance(key, cst.SimpleString)


def _is_inspected(read: Site, *, by_length: bool) -> bool:
    parent = read.scope.parent_of(read.node)
    if isinstance(parent, cst.Subscript):
        return code(subscript_key(parent) or parent) in ("0", "-1")
    if isinstance(parent, cst.ComparisonTarget):
        return isinstance(parent.operator, cst.In | cst.NotIn)
    asker = read.scope.parent_of(parent) if isinstance(parent, cst.Arg) else parent
    name = last_name(asker) if asker else ""
    return name in ("isinstance", *known.STATISTICS) or (by_length and name == "len")


def _compounds(change: Site, *, in_windows: bool) -> bool:
    """Whether doing it a second time changes the data further.

    Windows that overlap each have statistics of their own, so normalising them never settles.
    """
    node = change.node
    if _flips_by_chance(change):
        return False
    if isinstance(node, cst.Call) and change.name in known.MASKED_FILLS:
        return _is_drawn(change, [each.value for each in node.args[:1]])
    if isinstance(node, cst.Call):
        return change.name != "pop" or len(node.args) < 2
    if isinstance(node, cst.AugAssign):
        is_padding = "len" in words(node.value).split() and _has_list(node.value)
        return not is_padding and (in_windows or not _normalises(change, node.target, node.value))
    if not isinstance(node, cst.Assign):
        return False
    target = node.targets[0].target
    if isinstance(target, cst.Tuple) and isinstance(node.value, cst.Tuple):
        # `left, right = width - right, width - left`.
        values = (e.value for e in node.value.elements if isinstance(e.value, cst.BinaryOperation))
        reads = [part for each in values for part in walk(each)]
        entries = [each.value for each in target.elements]
        return all(any(_is_same_part(read, each) for read in reads) for each in entries)
    if not isinstance(target, cst.Subscript | cst.Attribute):
        return False
    inputs = list(sources([change.at(node.value)], into_calls=False, skip=_is_own_attribute))
    inputs = [each for each in inputs if each.frame is change.frame]
    if not any(_is_same_part(each.node, target) for each in inputs):
        return isinstance(target, cst.Subscript) and _is_drawn(change, target.slice)
    if not in_windows and _normalises(change, target, node.value):
        return False
    calls = (each for each in inputs if isinstance(each.node, cst.Call))
    if isinstance(node.value, cst.Subscript) and _is_same_part(node.value.value, target):
        return _is_drawn(change, node.value.slice)
    tests = (part for each in change.scope.guards_of(node) for part in walk(each.test))
    if any(_is_same_part(each, target) for each in tests):
        return False  # The entry itself tells whether it is still to be changed.
    return isinstance(node.value, cst.BinaryOperation | cst.FormattedString) or any(
        hints.AUGMENTS.search(each.name) for each in calls
    )


def _flips_by_chance(change: Site) -> bool:
    """A sign or a direction is as random after many tosses of a coin as after one."""
    node = change.node
    is_product = isinstance(node, cst.AugAssign) and isinstance(node.operator, cst.MultiplyAssign)
    is_negated = is_product and code(getattr(node, "value", node)) in ("-1", "-1.", "-1.0")
    if not is_negated and change.name != "reverse":
        return False
    return _is_drawn(change, [each.test for each in change.scope.guards_of(node)])


def _is_same_part(read: cst.CSTNode, target: cst.CSTNode) -> bool:
    """Also with its columns in another order, as when boxes are flipped."""
    if type(read) is not type(target):
        return False
    texts = (code(each).replace("'", '"') for each in (read, target))
    ours, theirs = (re.split(r"(?<=[, ])\[([\d, ]+)\]", each) for each in texts)
    return ours[::2] == theirs[::2] and [*map(sorted, ours[1::2])] == [*map(sorted, theirs[1::2])]


def _is_own_attribute(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Attribute) and last_name(root_of(node)) == "self"


def _has_list(node: cst.CSTNode) -> bool:
    return any(isinstance(each, cst.List) for each in walk(node))


def _normalises(change: Site, target: cst.CSTNode, value: cst.CSTNode) -> bool:
    """`x -= x.mean()` and `x /= x.max()` do nothing the second time."""
    if _is_drawn(change, [value]):
        return False
    variable = next(dotted(each) for each in walk(target) if dotted(each))
    for site in sources([change.at(value)], into_calls=False, skip=_is_own_attribute):
        is_statistic = isinstance(site.node, cst.Call) and site.name in known.STATISTICS
        if is_statistic and variable in map(dotted, walk(site.node)):
            return True
    return False


def _is_drawn(change: Site, region: Iterable[cst.CSTNode]) -> bool:
    """Masks and crops that are drawn anew add up."""
    keys = sources(map(change.at, region), into_calls=False, skip=_is_own_attribute)
    calls = (e for e in keys if isinstance(e.node, cst.Call) and e.frame is change.frame)
    return any("rand" in words(each.node) or each.name in DRAWS for each in calls)


def _is_array(changed: Site, alias: Alias, change: Site) -> bool:
    if alias.is_array or _needs_tensor(change):
        return True
    if alias.is_sliced:
        return change.name not in _CHANGE_LIST and holds_arrays(alias)
    stuff = stuff_of(alias)
    if Stuff.ARRAY in stuff or (Stuff.ROW in stuff and _adds_an_array(change)):
        return True
    if Stuff.ROW in stuff and _is_input(changed):
        return True
    if not stuff.isdisjoint({Stuff.ROW, Stuff.OBJECT}) and _is_named_as_array(changed, alias):
        return True
    scope = changed.scope
    for read in scope.reads.get(dotted(changed.node), ()):
        parent = scope.parent_of(read)
        outer = scope.parent_of(parent) if parent else None
        is_sliced = isinstance(parent, cst.Subscript) and (
            len(parent.slice) > 1 or Stuff.ROW in stuff
        )
        is_asked = isinstance(parent, cst.Attribute) and parent.attr.value in _ARRAY_MEMBERS
        is_wrapped = isinstance(parent, cst.Arg) and outer and last_name(outer) == "from_numpy"
        if (is_sliced or is_asked or is_wrapped) and aliases(changed.at(read)):
            return True
    return False


def _is_input(changed: Site) -> bool:
    """It is handed out before its label, as it is or as a tensor. An input is seldom one number."""
    if changed.scope.name != "__getitem__" or not isinstance(changed.node, cst.Name):
        return False
    pairs = (e for e in changed.scope.returned if isinstance(e, cst.Tuple) and len(e.elements) == 2)
    for first in (changed.at(each.elements[0].value) for each in pairs):
        given = given_to(first)[:1] if first.name.lower().endswith("tensor") else [first]
        if any(each.code() == changed.code() for each in given):
            return not hints.LABELS.search(changed.name) and not _is_for_key(changed)
    return False


def _is_for_key(changed: Site) -> bool:
    """An id or a text, which is offset or added to."""
    step = changed.scope.step_of(changed.node)
    is_sum = isinstance(getattr(step, "operator", None), cst.AddAssign | cst.SubtractAssign)
    return is_sum and isinstance(getattr(step, "value", None), cst.Integer | cst.BaseString)


def _is_named_as_array(changed: Site, alias: Alias) -> bool:
    """Text is added to as well, but is not scaled or subtracted from."""
    step = changed.scope.step_of(changed.node)
    if not isinstance(step, cst.AugAssign) or isinstance(step.operator, cst.AddAssign):
        return False
    last = alias.path[-1] if isinstance(alias.path[-1], str) else alias.store.name
    return len(alias.path) <= 2 and bool(hints.ARRAYS.fullmatch(last.lstrip("._")))


def _adds_an_array(change: Site) -> bool:
    """As in `x += np.random.normal(0, 1, size=3)`."""
    calls = (change.at(each) for each in walk(change.node) if isinstance(each, cst.Call))
    positions = {"rand": 0, "randn": 0, "normal": 2, "uniform": 2}
    return any(argument_sites(each, "size", positions.get(each.name)) for each in calls)


def _may_keep_changes(loader: Loader) -> bool:
    """Workers that end with the epoch take their changed copies with them."""
    return not fewest_workers(loader) or may_persist(loader)


def _keeps_changes(loader: Loader) -> bool:
    kept = persistence(loader)
    return not loader.switches("num_workers") or bool(kept and kept.certain)
