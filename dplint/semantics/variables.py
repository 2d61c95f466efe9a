"""The values that a variable can hold."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import islice
from pathlib import Path

import libcst as cst

from dplint.semantics import limits
from dplint.semantics.arguments import passed_for, surplus
from dplint.semantics.bindings import EACH, REST, Imported, Kind
from dplint.semantics.callers import callers
from dplint.semantics.containers import added_entries, elements, extended, lookup
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.names import (
    Definition,
    definitions,
    final_definitions,
    is_builtin,
    is_fixed_global,
)
from dplint.semantics.searches import may_bind
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import (
    ALWAYS,
    Choice,
    Class,
    Collection,
    Constant,
    Entry,
    Frame,
    Function,
    Key,
    Library,
    Missing,
    ModuleValue,
    Opaque,
    Site,
    Values,
    chosen,
    merge,
    only,
    union,
)

_SET_ON_IMPORT = ("__file__", "__path__")
_KEYWORDS = {repr(value): only(Constant(value)) for value in (True, False, None)}


def name_values(site: Site) -> Values:
    node, frame = site
    assert type(node) is cst.Name
    name = node.value
    if name in _KEYWORDS:
        return _KEYWORDS[name]
    if is_fixed_global(frame.scope, node):
        return _fixed_global(_module_of(frame), name)
    found = definitions(site)
    return defined_values(name, found) if found else _undefined(name, _module_of(frame))


def _module_of(frame: Frame) -> Frame:
    return frame.analysis.any_call_of(frame.scope.module.scope)


@memoized(lambda *_: {}, exact=True)
def _fixed_global(module: Frame, name: str) -> Values:
    found = final_definitions(name, module)
    return defined_values(name, found) if found else _undefined(name, module)


def _undefined(name: str, module: Frame) -> Values:
    if name in _SET_ON_IMPORT:
        return {}
    root, path = module.analysis.root_frame, module.scope.module.path
    return _star_imported(root, path, name, not is_builtin(name)) or (
        only(Library(f"builtins.{name}")) if is_builtin(name) else {}
    )


def defined_values(variable: str, found: list[Definition]) -> Values:
    if len(found) == 1 and not found[0].conditions:
        values = binding_values(found[0])
    else:
        values = merge([(binding_values(each), each.conditions) for each in found])
    if Collection not in map(type, values):
        return values
    frames = {each.frame: None for each in found if variable in each.frame.scope.changes}
    return extended(values, (entry for frame in frames for entry in added_entries(variable, frame)))


def binding_values(definition: Definition) -> Values:
    binding, frame, _ = definition
    if binding.kind is Kind.ASSIGNMENT and binding.value and not binding.path:
        return frame.at(binding.value).values()
    if binding.imported:
        return _imported(binding.imported, frame)
    if binding.kind is Kind.DEFINITION:
        scope = frame.scope.children[binding.target]
        return only(Class(scope, frame) if scope.is_class else Function(scope, frame))
    if binding.kind is Kind.PARAMETER:
        return _parameter_values(definition.target)
    assert definition.value is not None
    if binding.kind is Kind.AUGMENTED:
        before: Values = {
            v: c for v, c in definition.target.values().items() if isinstance(v, Collection)
        }
        return extended(before, [Entry(Key.SPREAD, definition.value)]) or only(
            Opaque(definition.target)
        )
    return chosen(unpacked(definition.value, binding.path), definition.target)


def unpacked(site: Site, path: tuple[int | str, ...]) -> list[Choice]:
    """The expressions that a part of an unpacked value can come from."""
    if not path:
        return [Choice(site)]
    node, step, rest = site.node, path[0], path[1:]
    if step == EACH and rest and isinstance(rest[0], int) and isinstance(node, cst.Call):
        name, position = last_name(node), rest[0]
        if name == "zip" and position < len(node.args):
            return unpacked(site.at(node.args[position].value), (EACH, *rest[1:]))
        if name == "enumerate" and position == 1 and node.args:
            return unpacked(site.at(node.args[0].value), (EACH, *rest[1:]))
        if name == "items" and position == 1 and (mapping := receiver(node)):
            return _within(lookup(site.at(mapping).values(), Key.ANY), rest[1:])
    key: Hashable = Key.ANY if step == REST else step
    return _within(elements(site.values()) if step == EACH else lookup(site.values(), key), rest)


def _within(choices: list[Choice], path: tuple[int | str, ...]) -> list[Choice]:
    return [
        Choice(inner, conditions | extra)
        for source, conditions in choices
        for inner, extra in (
            unpacked(source, path) if isinstance(source, Site) else [Choice(source)]
        )
    ]


@memoized(nothing)
def parameter_sources(site: Site) -> list[Choice]:
    """The arguments and the default that a named parameter can receive.

    The parameter's own site stands for arguments that are not known.
    """
    parameter = cst.ensure_type(site.node, cst.Param)
    frames, complete = ([site.frame], True) if site.frame.site else callers(site.frame)
    given = [choice for frame in frames for choice in passed_for(parameter, frame)]
    if complete and len(given) == 1 and isinstance(given[0].source, Site):
        return given
    # A callback, such as the function given to map(), is entered without visible arguments.
    if not complete or (not parameter.default and all(c.source is Missing.ABSENT for c in given)):
        given += [Choice(Missing.ABSENT), Choice(Missing.UNKNOWN)]
    default = site.at(parameter.default) if parameter.default else None
    stand_ins = {Missing.ABSENT: default, Missing.UNKNOWN: site}
    sources = ((s if isinstance(s, Site) else stand_ins[s], c) for s, c in given)
    return list(dict.fromkeys(Choice(s, conditions) for s, conditions in sources if s))


def for_kept_callers(values: Values) -> Values:
    """Without what only stands for the callers that a limit left out: the unknown and the default.

    The others are real, so what holds for all of them is certain, whatever more there are.
    """
    for value in values:
        site = value.site if isinstance(value, Opaque) else None
        if site is None or not isinstance(site.node, cst.Param) or site.frame.site:
            continue
        frames = callers(site.frame).frames
        if frames and not frames.complete:
            given = [choice for frame in frames for choice in passed_for(site.node, frame)]
            default = site.at(site.node.default).values() if site.node.default else {}
            is_unused = all(each.source is not Missing.ABSENT for each in given)
            left_out = {value, *(default if is_unused else ())} - chosen(given, site).keys()
            values = {each: when for each, when in values.items() if each not in left_out} or values
    return values


def _parameter_values(site: Site) -> Values:
    parameter, frame = cst.ensure_type(site.node, cst.Param), site.frame
    if frame.receiver is not None and parameter in site.scope.positional[:1]:
        return only(frame.receiver)
    if frame.scope.decorators and (configured := site.analysis.configs.parameter(site)):
        return configured
    if not parameter.star:
        return chosen(parameter_sources(site), site)
    frames, complete = ([frame], True) if frame.site else callers(frame)
    unknown = [] if complete else [Collection((Entry(Key.SPREAD, None),), parameter.star == "**")]
    return dict.fromkeys([*(surplus(parameter, each) for each in frames), *unknown], ALWAYS)


def unknown_argument(site: Site) -> Values:
    """An argument from an unknown caller, named after the library class it is annotated with."""
    annotation = cst.ensure_type(site.node, cst.Param).annotation
    if annotation and dotted(annotation.annotation):
        for kind in site.at(annotation.annotation).values():
            if isinstance(kind, Library):
                return only(Opaque(site, f"{kind.name}()"))
    return only(Opaque(site))


def _imported(imported: Imported, frame: Frame) -> Values:
    path = frame.analysis.project.locate(frame.scope.module, imported.module, imported.level)
    if path is None:
        parts = ("." * imported.level + imported.module, imported.member)
        return only(Library(".".join(filter(None, parts))))
    if not imported.member:
        return only(ModuleValue(path))
    fallback = Library(f"{imported.module}.{imported.member}")
    return module_member(frame.analysis.root_frame, path, imported.member) or only(fallback)


def _submodule(root: Frame, path: Path, name: str) -> Values:
    is_package = path.suffix != ".py" or path.name == "__init__.py"
    found = root.analysis.project.submodule(path, name) if is_package else None
    return only(ModuleValue(found)) if found else {}


@memoized(_submodule, exact=True)
def module_member(root: Frame, path: Path, name: str) -> Values:
    if path.suffix != ".py":
        return _submodule(root, path, name)
    module = root.analysis.any_call_of(root.analysis.project.module(path).scope)
    if may_bind(module.scope, name) and (found := final_definitions(name, module)):
        return defined_values(name, found)
    return _submodule(root, path, name) or _star_imported(root, path, name, True)


def _star_imported(root: Frame, path: Path, name: str, from_libraries: bool) -> Values:
    guesses = []
    starred = root.analysis.project.starred(path, name)
    # Nearly every module has the name of a builtin, and hardly any hides it.
    for source, other in starred if from_libraries else islice(starred, limits.FILES):
        found = module_member(root, other, name) if other else only(Library(f"{source}.{name}"))
        if any(not isinstance(value, Library) for value in found):
            return found
        guesses.append(found)
    return union(guesses) if from_libraries else {}
