"""Recognises stored data, and the random draws and queues that take an item from it."""

from __future__ import annotations

import re

import libcst as cst

from dplint.semantics.attributes import stores
from dplint.semantics.classes import class_mentions
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.names import definitions, is_assigned_locally
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import (
    Collection,
    Constant,
    Instance,
    Key,
    Library,
    Site,
    Value,
    library_name,
)

_DRAWS = re.compile(r"rand\w*|choices?|sample|integers|uniform|multinomial|permutation")
_PICKS = ("choice", "choices", "sample")
_TAKES_NEXT = frozenset(
    {"pop", "popleft", "popitem", "readline", "__next__", "next", "get_nowait", "fetchone"}
)
_LISTINGS = ("listdir", "scandir", "glob", "rglob", "iterdir")
_KEEP_ITEMS = ("list", "tuple", "sorted")
_OPENERS = ("open", "GzipFile")
_FILE_READERS = ("load", "open", "imread", "read_image", "loadtxt", "loadmat", "read_csv")
_SEEKS = re.compile(r"seek")
_RANDOM_MODULES = ("random.", "numpy.random.", "torch.", "secrets.")
_GENERATOR = re.compile(r"(?i)rng|rand|^_?rs$|^R$")


def is_stored(site: Site) -> bool:
    """Whether the expression is part of the dataset object, or a list of files."""
    pending = [site]
    for current in pending:
        root = _collection_behind(current)
        if isinstance(root.node, cst.Call) and root.name in _LISTINGS:
            return True
        while isinstance(root.node, cst.Subscript | cst.Attribute):
            if root.is_own_attribute:
                return True
            root = root.at(root.node.value)
        inputs = (each for found in definitions(root) for each in assigned(found))
        pending += (each for each in inputs if each not in pending)
    return False


def _collection_behind(site: Site) -> Site:
    """`a` for `list(a.keys())`."""
    if isinstance(site.node, cst.Call):
        owner, first = receiver(site.node), _first_argument(site)
        if owner and site.name in ("keys", "values", "items"):
            return _collection_behind(site.at(owner))
        if first and site.name in _KEEP_ITEMS:
            return _collection_behind(first)
    return site


def is_data(site: Site) -> bool:
    """Stored, and not a few options written in the code, from which samples are made up."""
    return is_stored(site) and not all(map(_is_written_out, site.evident_values()))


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
    if call.name not in _TAKES_NEXT and not (call.name in ("read", "get") and first is None):
        return False
    is_keyed = owner and first and isinstance(first.node, cst.SimpleString)
    queue = call.at(owner) if owner else first
    return queue is not None and not is_keyed and is_stored(queue)


def is_open_file(site: Site) -> bool:
    """A file that the dataset keeps open from sample to sample, and never winds."""
    owner = site.frame.receiver
    if not site.is_own_attribute or not isinstance(owner, Instance) or is_assigned_locally(site):
        return False
    given = (each.value for each in stores(owner, site.name) if each.value)
    return any(each.name in _OPENERS for each in given) and not class_mentions(owner.cls, _SEEKS)


def reads_named_file(call: Site) -> bool:
    """A read of a file whose name is put together, and so chosen by what goes into it."""
    path = _first_argument(call) if call.name in _FILE_READERS else None
    parts = sources([path], into_calls=False) if path else ()
    return any(isinstance(p.node, cst.FormattedString) or p.name == "format" for p in parts)


def is_draw(call: Site) -> bool:
    if not _DRAWS.fullmatch(call.name):
        return False
    function, owner = call.at(cst.ensure_type(call.node, cst.Call).func), receiver(call.node)
    values = function.values() if is_stored(function) else function.evident_values()
    names = [library_name(value) for value in values]
    if any(name.startswith(_RANDOM_MODULES) for name in names):
        return not any("distributions" in name for name in names)
    return bool(owner and _GENERATOR.search(last_name(owner))) or _is_table_draw(call)


def draws_data(draw: Site) -> bool:
    """Whether the draw itself picks stored data, as `random.choice(self.paths)` does."""
    first = _first_argument(draw)
    return draw.name in _PICKS and (_is_table_draw(draw) or bool(first and is_data(first)))


def draws_option(draw: Site) -> bool:
    """Whether it picks among values that the code or a library spells out."""
    first = _first_argument(draw) if draw.name in _PICKS else None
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
