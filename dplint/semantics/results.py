"""The values that a call can return."""

from __future__ import annotations

import re
import sys

import libcst as cst

from dplint.libraries import registries as known
from dplint.semantics import defaults
from dplint.semantics.arguments import argument_sites, argument_values, arguments_of
from dplint.semantics.calls import invoke
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.containers import keys_of, keyword_entries, lookup, mapping
from dplint.semantics.control import EXIT
from dplint.semantics.decorators import decorated, decorator_arguments
from dplint.semantics.memo import memoized
from dplint.semantics.namespaces import attribute_dict, is_attribute_dict
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import receiver
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Collection,
    Constant,
    Entry,
    Frame,
    Function,
    Generator,
    Instance,
    Key,
    Library,
    Missing,
    Opaque,
    Site,
    Super,
    Value,
    Values,
    chosen,
    library_name,
    merge,
    only,
    union,
)

_COPIES = frozenset({"copy.copy", "copy.deepcopy"})
_SETTINGS_BASES = word_pattern(*known.OVERRIDDEN_DICTS.words, *known.TYPED_DICTS.words)
_SEQUENCES = frozenset(
    f"builtins.{name}" for name in ("list", "tuple", "sorted", "reversed", "set")
)


def call_values(site: Site) -> Values:
    node = cst.ensure_type(site.node, cst.Call)
    if found := _collection_method(site) or site.analysis.library.method_result(site):
        return found
    functions = site.at(node.func).values()
    return merge((_result(function, site), when) for function, when in functions.items())


@memoized(lambda _: {})
def returned_values(frame: Frame) -> Values:
    scope = frame.scope
    if scope.all(cst.Yield):
        return only(Generator(frame))
    sites = [site for site in map(frame.at, scope.returned) if can_run(site)]
    values = merge((site.values(), conditions_at(site)) for site in sites)
    ends = [] if isinstance(scope.node, cst.Lambda) else scope.flow.predecessors[EXIT]
    falls_off = any(not isinstance(end, cst.Return) or end.value is None for end in ends)
    return union([values, only(Constant(None))]) if falls_off and values else values


def applied(site: Site) -> Values:
    """What a decorator makes of a function. A library's is taken to leave it as it is."""
    functions = site.at(cst.ensure_type(site.node, cst.Decorator).decorator).values()
    given, found = decorator_arguments(site), []
    for function in () if site.scope.is_class else functions:
        if isinstance(function, Class):
            found.append(only(Instance(function, site, given)))
        else:
            found += map(returned_values, invoke(function, site, given))
    own: Values = {
        v: when for v, when in union(found).items() if isinstance(v, Function | Instance)
    }
    return own or decorated(site).values()


def _result(function: Value, site: Site) -> Values:
    if isinstance(function, Class):
        if is_attribute_dict(function):
            return attribute_dict("", site)
        if base := _settings_base(function):
            return _result(Library(base), site)
        return only(Instance(function, site, arguments_of(site)))
    if isinstance(function, Constant):
        return {}
    name = library_name(function)
    if not name:
        # What a pipeline of callables returns is not what each of them returns.
        entered = [] if isinstance(function, Opaque) else invoke(function, site, arguments_of(site))
        return union(map(returned_values, entered)) or only(Opaque(site))
    if configured := site.analysis.configs.result(name, site):
        return configured
    found = _standard_result(name, site) or site.analysis.library.result(name, site)
    return found or only(Opaque(site, f"{name}()"))


def _settings_base(cls: Class) -> str:
    """A subclass of yacs's `CfgNode` or of `TypedDict` holds settings as its base does."""
    if not cls.scope.module.scope.may_mention(_SETTINGS_BASES):
        return ""
    bases = library_bases(cls)
    if known.TYPED_DICTS.has_any(bases):
        return "builtins.dict"
    return next((name for name in bases if name in known.OVERRIDDEN_DICTS), "")


def _standard_result(name: str, site: Site) -> Values:
    arguments = arguments_of(site)
    if name in known.ATTRIBUTE_DICTS:
        return attribute_dict(name, site)
    if name == "builtins.vars":
        given = argument_values(site, "object", 0)
        return given if all(isinstance(each, Collection) for each in given) else {}
    if name in known.PLAIN_DICTS:
        return only(mapping(keyword_entries(arguments), site))
    if name in _SEQUENCES:
        return only(Collection(tuple(keyword_entries(arguments[:1]))))
    if name == "builtins.super":
        return _super(site.frame)
    if name == "typing.cast":
        return argument_values(site, "val", 1)
    if name == "functools.update_wrapper" or name == "functools.wraps()":
        return argument_values(site, "wrapper", 0)
    if name in _COPIES:
        values = argument_values(site, "x", 0).items()
        return {_copied(value, site): conditions for value, conditions in values}
    if name == "functools.partial":
        return {
            value._replace(arguments=value.arguments + arguments[1:])
            if isinstance(value, Function)
            else Opaque(site, "functools.partial()"): conditions
            for value, conditions in argument_values(site, "func", 0).items()
        }
    if name in ("builtins.int", "builtins.float", "builtins.bool"):
        return _converted(name, site)
    return defaults.result(name, site)


def _copied(value: Value, site: Site) -> Value:
    return Opaque(site, value.name) if isinstance(value, Opaque) and not value.name else value


def _converted(name: str, site: Site) -> Values:
    convert = {"builtins.int": int, "builtins.float": float, "builtins.bool": bool}[name]
    found: Values = {}
    for value, conditions in argument_values(site, "x", 0).items():
        number = value.value if isinstance(value, Constant) else None
        if isinstance(number, str) and re.fullmatch(r"[0-9]{1,18}", number) and convert is not bool:
            number = int(number)
        if isinstance(number, int | float) and abs(number) < sys.float_info.max:
            found[Constant(convert(number))] = conditions
        else:
            found[Opaque(site, f"{name}()")] = ALWAYS
    return found


def _super(frame: Frame | None) -> Values:
    while frame and not isinstance(frame.receiver, Instance):
        frame = frame.outer
    if frame and isinstance(frame.receiver, Instance) and frame.scope.parent:
        return only(Super(frame.receiver, frame.scope.parent))
    return {}


def _collection_method(site: Site) -> Values:
    name, owner = site.name, receiver(site.node)
    if owner is None or name not in ("get", "pop", "values", *known.DICT_COPIES):
        return {}
    owners = site.at(owner).values()
    others = [value for value in owners if not isinstance(value, Collection)]
    # A recursive converter leaves an unknown value beside each of a config's sections.
    is_section = name == "get" and site.analysis.configs.is_launched and len(others) < len(owners)
    if others and not (is_section and all(isinstance(each, Opaque | Constant) for each in others)):
        return {}
    if name in known.DICT_COPIES:
        return owners
    if name == "values":
        choices = lookup(owners, Key.ANY)
        sources = [each.source for each in choices if each.source is not Missing.ABSENT]
        entries = (Entry(Key.ANY, each if isinstance(each, Site) else None) for each in sources)
        return only(Collection(tuple(entries)))
    keys = argument_sites(site, "key", 0)
    wanted = keys_of(keys[0], owners) if keys else [Key.ANY]
    choices = [choice for key in wanted for choice in lookup(owners, key)]
    default = argument_values(site, "default", 1) or only(Constant(None))
    defaulted = keys and any(not isinstance(choice.source, Site) for choice in choices)
    return union([chosen(choices, site), default if defaulted else {}])
