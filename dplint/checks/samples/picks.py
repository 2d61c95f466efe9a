"""Recognises stored data, and the random draws and queues that take an item from it."""

from __future__ import annotations

import libcst as cst

from dplint.libraries import samples as known
from dplint.libraries.flows import Link
from dplint.libraries.handles import FILE
from dplint.libraries.workers import GLOBAL_GENERATORS, PICKS
from dplint.pipeline import hints
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.dependence import sources
from dplint.semantics.inputs import Input
from dplint.semantics.names import is_assigned_locally
from dplint.semantics.stores import lasting_users
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Collection, Constant, Key, Library, Site, Value, library_name


def is_stored(site: Site) -> bool:
    """Whether the expression is part of the dataset object, or a list of files."""
    steps = trace_back([site], Link.ITEMS | Link.ALIAS, as_far_as_attributes)
    return any(
        each.site.is_own_attribute
        or (isinstance(each.site.node, cst.Call) and each.site.name in known.LISTINGS)
        for each in steps
    )


def attributes_behind(site: Site) -> set[str]:
    """The attributes of `self` that the expression is, or is a part of."""
    steps = trace_back([site], Link.ITEMS, as_far_as_attributes)
    return {each.site.name for each in steps if each.site.is_own_attribute}


def as_far_as_attributes(step: Step) -> list[Input]:
    site, node = step.site, step.site.node
    if isinstance(node, cst.Attribute):
        return [] if site.is_own_attribute else [Input(site.at(node.value))]
    if (owner := receiver(node)) and site.name in known.ITEM_FOR_ITEM:
        return [Input(site.at(owner))]
    return list(usual_inputs(step))


def is_data(site: Site) -> bool:
    """Stored, and not a few options written in the code, from which samples are made up."""
    return is_stored(site) and not is_spelled_out(site)


def is_spelled_out(site: Site) -> bool:
    return all(map(_is_written_out, site.evident_values()))


def has_one_entry(site: Site) -> bool:
    return all(
        isinstance(value, Collection) and _is_written_out(value) and len(value.entries) == 1
        for value in site.evident_values()
    )


def takes_next(call: Site) -> bool:
    """Whether the call takes the next item of a stored queue, iterator or file."""
    owner, first = receiver(call.node), _first_argument(call)
    if first and call.name in ("read", "load"):
        return is_open_file(call.at(owner) if owner and call.name == "read" else first)
    if call.name not in known.TAKE_NEXT and not (call.name in ("read", "get") and first is None):
        return False
    is_keyed = owner and first and isinstance(first.node, cst.SimpleString)
    queue = call.at(owner) if owner else first
    return queue is not None and not is_keyed and is_stored(queue)


def is_open_file(site: Site) -> bool:
    """A file that the dataset keeps open from sample to sample, and never winds."""
    if not site.is_own_attribute or is_assigned_locally(site):
        return False
    if not any(each.site.name in FILE.openers.words for each in trace_back([site]).ends):
        return False
    calls = (
        each for frame, name in lasting_users(site) for each in frame.scope.changes.get(name, ())
    )
    return not any(isinstance(each, cst.Call) and last_name(each) == "seek" for each in calls)


def reads_named_file(call: Site) -> bool:
    """A read of a file whose name is put together, and so chosen by what goes into it."""
    path = _first_argument(call) if call.name in (*known.FILE_LOADERS, "get") else None
    parts = sources([path], into_calls=False) if path else ()
    return any(map(_formats_text, parts))


def _formats_text(site: Site) -> bool:
    node = site.node
    is_percent = isinstance(node, cst.BinaryOperation) and isinstance(node.left, cst.SimpleString)
    return is_percent or isinstance(node, cst.FormattedString) or site.name == "format"


def is_draw(call: Site) -> bool:
    if call.name not in known.POSITION_DRAWS:
        return False
    function, owner = call.at(cst.ensure_type(call.node, cst.Call).func), receiver(call.node)
    values = function.values() if is_stored(function) else function.evident_values()
    names = [library_name(value) for value in values]
    if any(name.partition(".")[0] in (*GLOBAL_GENERATORS, "secrets") for name in names):
        return not any("distributions" in name for name in names)
    return bool(owner and hints.GENERATOR.search(last_name(owner))) or _is_table_draw(call)


def draws_data(draw: Site) -> bool:
    """Whether the draw itself picks stored data, as `random.choice(self.paths)` does."""
    first = _first_argument(draw)
    if draw.name in known.DRAWS_BY_WEIGHT:
        return False
    return draw.name in PICKS and (_is_table_draw(draw) or bool(first and is_data(first)))


def draws_option(draw: Site) -> bool:
    """Whether it picks among values that the code or a library spells out."""
    first = _first_argument(draw) if draw.name in PICKS else None
    return first is not None and all(
        _is_written_out(value) or isinstance(value, Library) for value in first.evident_values()
    )


def _first_argument(call: Site) -> Site | None:
    given = cst.ensure_type(call.node, cst.Call).args
    return call.at(given[0].value) if given else None


def _is_written_out(value: Value) -> bool:
    if isinstance(value, Collection):
        return bool(value.entries) and not any(isinstance(each.key, Key) for each in value.entries)
    return isinstance(value, Constant) and value.value is not None


def _is_table_draw(call: Site) -> bool:
    """A row of a data frame, as in `self.rows.sample().iloc[0]`."""
    used = last_name(call.scope.parent_of(call.node) or call.node)
    return call.name == "sample" and used in ("iloc", "squeeze", "to_dict", "values")
