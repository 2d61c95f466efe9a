"""What every proof asks of an expression: what it can hold, and how to name it to the user."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries import effects as known
from dplint.libraries.registries import PARSED
from dplint.semantics.arguments import argument_sites
from dplint.semantics.classes import library_bases, method
from dplint.semantics.holders import attribute_stores
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of, reads_named
from dplint.semantics.stores import class_definitions
from dplint.semantics.tree import code, root_of
from dplint.semantics.values import (
    Constant,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    constants,
    library_name,
)
from dplint.source.reading import is_notebook

_LONGEST_QUOTE = 60
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_TOKEN = re.compile(r""""(?:\\.|[^"])*"|'(?:\\.|[^'])*'|, |.""")
_NO_EXPORT = re.compile(r"torch\.utils\.data\.[a-z]+")
_DEFINES_NAMES = re.compile(r"%(run|store|load|pylab)\b")


def quoted(site: Site) -> str:
    node = site.node
    if isinstance(node, cst.For | cst.CompFor):
        text = f"for {code(node.target)} in {code(node.iter)}"
    elif isinstance(node, cst.If | cst.While):
        text = f"{type(node).__name__.lower()} {code(node.test)}"
    elif isinstance(node, cst.FunctionDef | cst.ClassDef):
        text = node.name.value
    else:
        text = site.code().rstrip(";,")
    return f"`{text if len(text) <= _LONGEST_QUOTE else _shortened(text)}`"


def _shortened(text: str) -> str:
    """Cut after a whole argument or word, with the open brackets closed again."""
    closers, cuts = "", {}
    for token in _TOKEN.finditer(text):
        word = token.group()
        if word in _CLOSERS:
            closers = _CLOSERS[word] + closers
        elif word in _CLOSERS.values():
            closers = closers[1:]
        short = f"{text[: token.end()]}...{closers}"
        if len(short) <= _LONGEST_QUOTE and (word in _CLOSERS or word.endswith(" ")):
            cuts[word != " " and token.end() > _LONGEST_QUOTE // 4] = short
    return cuts.get(True) or cuts.get(False) or f"{text[: _LONGEST_QUOTE - 3]}..."


def possible_values(site: Site) -> list[Value]:
    """Less those of names that nothing defines: code that reads one cannot run."""
    return [each for each in site.values() if not is_undefined(each)]


def is_undefined(value: Value) -> bool:
    if isinstance(value, Library):  # A star import makes any variable look like one of torch's.
        return bool(_NO_EXPORT.fullmatch(value.name))
    if not isinstance(value, Opaque) or value.name:
        return False
    site, module = value.site, value.site.scope.module
    name = site.node
    while isinstance(name, cst.Call | cst.Attribute):
        name = root_of(name.func if isinstance(name, cst.Call) else name)
    if not isinstance(name, cst.Name) or "*" in module.scope.bindings:
        return False
    if is_notebook(module.path) and any(map(_DEFINES_NAMES.search, module.source.saved_lines)):
        return False
    is_bound = definitions(site.at(name)) or name.value in module.scope.bindings
    return not is_bound and name.value not in site.scope.hiding_globals


def is_never_assigned(site: Site) -> bool:
    """An attribute of `self` that no code gives a value. Code that reads one cannot run."""
    owner = site.frame.receiver
    if not site.is_own_attribute or not isinstance(owner, Instance) or method(owner, site.name):
        return False
    is_plain = all(
        each in known.PLAIN_BASES | known.STREAM_BASES for each in library_bases(owner.cls)
    )
    is_stored = any(attribute_stores(site.name, site)) or class_definitions(site)
    return is_plain and not is_stored and program_of(site).is_complete


def is_options(value: Value) -> bool:
    """What argparse has read from the command line."""
    return library_name(value).endswith(PARSED[0])


def is_fixed(site: Site) -> bool:
    """One constant, an option, a dtype or a device."""
    return len(constants(site.values())) <= 1 and all(
        isinstance(each, Constant | Library)
        or known.IMMUTABLE.made(library_name(each))
        or library_name(each).rpartition(".")[0].endswith(PARSED[0])
        for each in possible_values(site)
    )


def is_report(call: Site) -> bool:
    if not isinstance(call.node, cst.Call) or not known.REPORTS.fullmatch(call.name):
        return False
    if argument_sites(call, "file") and "sys.std" not in call.code():
        return False
    # What gives a result, as `x.log_softmax(1)` does, is no report.
    return isinstance(call.scope.parent_of(call.node), cst.Expr | cst.Lambda)


def is_reported(site: Site) -> bool:
    return any(is_report(site.at(each)) for each, _ in site.scope.ancestors(site.node))


def calls_named(name: str, place: Site) -> Iterator[Site]:
    """In the whole program of `place`."""
    for read in reads_named(name, place, program_of(place).modules):
        yield from [read.at(read.scope.parent_of(read.node) or read.node)] * read.is_called


def axis_of(call: Site, position: int) -> object:
    """The one constant that the call is given for its axis, or else None."""
    given = (*argument_sites(call, "dim", position), *argument_sites(call, "axis"))
    values = [value for each in given for value in each.values()]
    return values[0].value if len(values) == 1 and isinstance(values[0], Constant) else None
