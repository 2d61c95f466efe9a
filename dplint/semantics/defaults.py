"""Settings that come from outside the code. A default is one value beside an unknown one."""

from __future__ import annotations

import re

import libcst as cst

from dplint.libraries import registries as known
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, argument_values, given_to
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.decorators import applications
from dplint.semantics.memo import memoized
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Collection,
    Constant,
    Entry,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    Values,
    constants,
    only,
    union,
)

_FLAG_CODE = re.compile(r"DEFINE_")
_Options = dict[str, list[Site]]


def result(name: str, call: Site) -> Values:
    """Of a library's function that reads a setting."""
    for functions, position in known.DEFAULTED.items():
        if name in functions:
            return union([only(Opaque(call, f"{name}()")), _plain(call, "default", position)])
    if name in known.FIELDS:
        return argument_values(call, "default")
    if name in known.DATACLASS_PARSERS:
        classes = (v for each in given_to(call)[:1] for v in each.values() if isinstance(v, Class))
        return dict.fromkeys(map(Instance, classes), ALWAYS)
    if name.endswith(known.PARSED[1]):
        # A tuple's entry needs an expression, so the method stands for the namespace.
        return only(Collection((Entry(0, call.at(cst.ensure_type(call.node, cst.Call).func)),)))
    return {}


def member(owner: Value, name: str, read: Site) -> Values:
    """The defaults of an option of argparse or absl."""
    if isinstance(owner, Opaque) and owner.name.endswith(known.PARSED):
        options = _arguments_of_parser(owner.site)
        return union(_default(each, name) for each in options.get(name, ()))
    return _flag(name, read) if isinstance(owner, Library) and owner.name in known.FLAGS else {}


def declared_defaults(read: Site) -> list[Site]:
    """The expressions that give the default of an option of argparse."""
    owners = read.at(read.node.value).values() if isinstance(read.node, cst.Attribute) else ()
    parsed = (e for e in owners if isinstance(e, Opaque) and e.name.endswith(known.PARSED))
    calls = (call for e in parsed for call in _arguments_of_parser(e.site).get(read.name, ()))
    return [
        s for call in calls for name in ("default", read.name) for s in argument_sites(call, name)
    ]


def choices(owner: Value, name: str) -> list[object]:
    """All that argparse lets an option be, if it is limited to some strings."""
    if not (isinstance(owner, Opaque) and owner.name.endswith(known.PARSED)):
        return []
    declared = _arguments_of_parser(owner.site).get(name, [])
    listed = argument_sites(declared[0], "choices") if len(declared) == 1 else []
    if len(listed) != 1 or not isinstance(listed[0].node, cst.List | cst.Tuple):
        return []
    given = [each.value for each in listed[0].node.elements]
    texts: list[object] = [each.raw_value for each in given if isinstance(each, cst.SimpleString)]
    unset = constants(_default(declared[0], name)) or [None]
    return [*texts, *unset] if len(texts) == len(given) else []


def _flag(name: str, read: Site) -> Values:
    frames = read.analysis.frames_matching(_FLAG_CODE, read.scope.module)
    calls = (call for f in frames for call in f.calls() if _FLAG_CODE.match(call.name))
    own = (call for call in calls if name in constants(argument_values(call, "name", 0)))
    return union(_plain(call, "default", 1) for call in own)


def option(parameter: Site) -> Values:
    """The default that a decorator of click declares for a parameter."""
    scope, outer = parameter.scope, parameter.frame.outer
    if outer is None or known.SUPPLYING_DECORATORS.isdisjoint(scope.decorators):
        return {}
    nodes = (cst.ensure_type(each.node, cst.Decorator) for each in applications(scope, outer))
    calls = (parameter.at(each.decorator) for each in nodes)
    own = (each for each in calls if known.OPTION_DECORATORS.has_any(called_names(each)))
    return union(_plain(each, "default") for each in own if parameter.name in _names(each))


@memoized(lambda _: {}, exact=True)
def _arguments_of_parser(parsing: Site) -> _Options:
    """The calls that declare each, where the parser is made, parsed or handed to a function."""
    function = parsing.node.func if isinstance(parsing.node, cst.Call) else parsing.node
    parsers = parsing.at(getattr(function, "value", function)).values()
    made = (each.site for each in parsers if isinstance(each, Opaque))
    frames = list(dict.fromkeys([parsing.frame, *(f for each in made for f in each.frame.stack())]))
    options: _Options = {}
    for frame in frames:
        for call in frame.calls():
            if call.name in ("add_argument", "set_defaults"):
                for name in _names(call) if _is_of(parsers, call) else ():
                    options.setdefault(name, []).append(call)
            elif len(frames) < limits.REGISTRAR_FRAMES and _is_given(parsers, call):
                frames += (each for each in evident_callees(call) if each not in frames)
    return options


def _is_of(parsers: Values, call: Site) -> bool:
    """Whether the call is on one of the parsers, or on a group of its."""
    owner = receiver(call.node)
    for value in call.at(owner).evident_values() if owner else ():
        is_group = isinstance(value, Opaque) and value.name.endswith("_group()")
        if value in parsers or (
            isinstance(value, Opaque) and is_group and _is_of(parsers, value.site)
        ):
            return True
    return False


def _is_given(parsers: Values, call: Site) -> bool:
    named = (each for each in given_to(call) if dotted(each.node).isidentifier())
    return any(value in parsers for each in named for value in each.evident_values())


def _names(declaration: Site) -> list[str]:
    """The attribute that an option gets, or the keywords of `set_defaults`."""
    nodes = cst.ensure_type(declaration.node, cst.Call).args
    if declaration.name == "set_defaults":
        return [each.keyword.value for each in nodes if each.keyword]
    given = (each.value for each in nodes if not each.keyword or each.keyword.value == "dest")
    spelled = [each.raw_value for each in given if isinstance(each, cst.SimpleString)]
    best = sorted(spelled, key=lambda each: (each.startswith("-"), not each.startswith("--")))
    return [each.lstrip("-").replace("-", "_") for each in best[:1]]


def _default(declaration: Site, name: str) -> Values:
    if declaration.name == "set_defaults":
        return _plain(declaration, name)
    if argument_sites(declaration, "default"):
        return _plain(declaration, "default")
    actions = constants(argument_values(declaration, "action"))
    return {Constant(on): ALWAYS for action, on in known.SWITCHES.items() if action in actions}


def _plain(call: Site, name: str, position: int | None = None) -> Values:
    """The constants of an argument. The unknown value beside a default stands for the others."""
    values = argument_values(call, name, position)
    return {each: when for each, when in values.items() if isinstance(each, Constant)}
