"""Naming a transfer's device at the place to which the transfer moves."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.checks.devices.fixes.device_moves import device_argument
from dplint.editing.editor import Editor, span_of, statement_of, text_of
from dplint.editing.imports import import_name
from dplint.libraries.registries import PARSED
from dplint.pipeline.data.loaders import Loader
from dplint.safety.accounting import require_none
from dplint.safety.sites import possible_values
from dplint.semantics.arguments import given_to
from dplint.semantics.attributes import stores
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.holders import attribute_stores
from dplint.semantics.names import Definition, definitions
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted, walk
from dplint.semantics.values import (
    Constant,
    Instance,
    ModuleValue,
    Opaque,
    Site,
    constants,
    library_name,
)
from dplint.source.edits import NoFixError

_STEADY_CALLS = ("device", "is_available")


def device_text(editor: Editor, call: Site, place: Site, loader: Loader | None) -> str:
    """The transfer's device, as an expression that is right at `place`."""
    argument = device_argument(call)
    if argument is None:
        return '"cuda"'
    device = call.at(argument.value)
    if Constant(None) in device.values():
        raise NoFixError("the device may be None, which `DeviceLoader` does not take")
    text = next(_spellings(editor, device, place, loader), None)
    if text is None:
        raise NoFixError("the device cannot be named where the loader is built")
    require_none(
        editor, [device] * (not _is_surely_a_device(device)), "{} is never None or a dtype"
    )
    require_none(editor, _changes_to(device, place), "{} does not change the device later")
    return text


def _is_surely_a_device(device: Site) -> bool:
    """Unlike an entry of a config file, or an option that has no default."""
    values = possible_values(device)
    unknown = (each for each in values if not isinstance(each, Constant))
    return all(
        library_name(each) in ("torch.device()", "builtins.int()")
        or (PARSED[0] in library_name(each) and constants(values))
        for each in unknown
    )


def _changes_to(device: Site, place: Site) -> Iterator[Site]:
    """It was looked up for each sample, and will now be looked up once."""
    for part in map(device.at, walk(device.node)):
        if isinstance(part.node, cst.Call | cst.Subscript) and part.name not in _STEADY_CALLS:
            yield part
        elif isinstance(part.node, cst.Attribute) and not part.is_called:
            later = (
                each for each in attribute_stores(part.name, part) if not _is_before(each, place)
            )
            yield from (e for e in later if e.scope.name != "__init__" or not e.is_own_attribute)
        elif isinstance(part.node, cst.Name):
            homes = {each.frame.scope for each in definitions(part)} - {part.scope}
            targets = [b.target for home in homes for b in home.bindings.get(part.name, ())]
            tops = (part.analysis.any_call_of(home) for home in homes)
            stored = [top.at(each) for top in tops for each in targets if each in top.scope.order]
            is_rebound = len(homes) > 1 or any(
                s.scope is place.scope and not _is_before(s, place) for s in stored
            )
            yield from [part] * is_rebound
            yield from (s for s in attribute_stores(part.name, part) if _is_on_a_module(s))


def _is_before(store: Site, place: Site) -> bool:
    is_earlier = store.scope is place.scope and span_of(store).start < span_of(place).start
    return is_earlier and not store.scope.loops_around(store.node)


def _is_on_a_module(store: Site) -> bool:
    owners = store.at(cst.ensure_type(store.node, cst.Attribute).value).values()
    return any(isinstance(each, ModuleValue) for each in owners)


def _spellings(editor: Editor, device: Site, place: Site, loader: Loader | None) -> Iterator[str]:
    if _means_the_same(device, place):
        yield text_of(device)
    if "torch.device" in called_names(device) and len(given_to(device)) == 1:
        yield from _spellings(editor, given_to(device)[0], place, loader)
    node, owner = device.node, device.frame.receiver
    dataset = owner if device.is_own_attribute and isinstance(owner, Instance) else None
    found = stores(dataset, device.name) if dataset else definitions(device)
    if len(found) == 1 and found[0].frame.scope.parent is None and isinstance(node, cst.Name):
        yield from _imported(editor, device, place)
    elif len(found) == 1 and not found[0].binding.path and not found[0].conditions:
        given = assigned(found[0])
        yield from _spellings(editor, given[0], place, loader) if len(given) == 1 else ()
    for site in loader.sites("dataset") if dataset and loader else ():
        # A split stands for its dataset in the analysis, but has none of its attributes.
        is_whole = not any(each.binding.path for each in _earlier(site))
        have_it = (
            isinstance(each, Instance) and stores(each, device.name) for each in site.values()
        )
        if dotted(site.node) and is_whole and all(have_it):
            yield f"{text_of(site)}.{device.name}"
    values = list(device.values())
    if len(values) == 1 and isinstance(values[0], Opaque) and values[0].name == "torch.device()":
        given = given_to(values[0].site)
        values = list(given[0].values()) if len(given) == 1 else []
    if len(values) == 1 and isinstance(values[0], Constant) and isinstance(values[0].value, str):
        yield f'"{values[0].value}"'


def _earlier(site: Site) -> Iterator[Definition]:
    """The definitions of all the variables that the value passed through."""
    names = sources([site], into_calls=False, skip=_is_call)
    return (definition for each in names for definition in stored_definitions(each))


def _is_call(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call)


def _means_the_same(expression: Site, place: Site) -> bool:
    """Whether each variable of the expression has, at `place`, the binding that it has now."""
    if "\n" in text_of(expression):
        return False
    names = [expression.at(each) for each in walk(expression.node) if isinstance(each, cst.Name)]
    return all(_has_same_binding(name, place) for name in names)


def _has_same_binding(name: Site, place: Site) -> bool:
    found, scope = definitions(name), place.scope
    if not found:
        return name.scope.module is scope.module
    home = found[0].frame.scope
    if home is scope:
        live, maybe_unbound = scope.reaching(name.name, statement_of(place).node)
        return not maybe_unbound and live == [each.binding for each in found]
    while scope.parent and scope is not home and name.name not in scope.bindings:
        scope = scope.parent
    is_set_before = all(span_of(each.target).start < span_of(place).start for each in found)
    return scope is home and len(home.bindings.get(name.name, ())) == len(found) and is_set_before


def _imported(editor: Editor, device: Site, place: Site) -> Iterator[str]:
    """A constant of the dataset's module, through an import of that module that the file has."""
    module, project = place.scope.module, place.analysis.project
    [definition] = definitions(device)
    if definition.conditions:
        return
    for binding in module.scope.all_bindings:
        source = binding.imported
        if (
            source
            and project.locate(module, source.module, source.level) == device.scope.module.path
        ):
            yield import_name(editor, place, source.module, device.name, source.level)
            return
