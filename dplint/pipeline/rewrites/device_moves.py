"""Taking transfers out of the code that makes samples, and naming their device elsewhere."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.fixing.editor import Editor, span_of, statement_of, text_of
from dplint.fixing.edits import NoFixError
from dplint.fixing.imports import import_name
from dplint.pipeline import frameworks
from dplint.pipeline.gpu.devices import transfer_at
from dplint.pipeline.loaders import Loader
from dplint.semantics.attributes import stores
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.dependence import assigned
from dplint.semantics.names import definitions
from dplint.semantics.tree import code, dotted, receiver, walk
from dplint.semantics.values import Constant, Instance, Site


def _device_argument(call: Site) -> cst.Arg | None:
    arguments = cst.ensure_type(call.node, cst.Call).args
    named = (
        each
        for each in arguments
        if each.keyword and each.keyword.value in frameworks.DEVICE_ARGUMENTS
    )
    positional = (a for a in arguments[:1] if not a.keyword and call.name in ("to", "cuda"))
    return next(named, None) or next(positional, None)


def remove_transfer(editor: Editor, call: Site) -> None:
    """Any change of dtype stays."""
    node, device = cst.ensure_type(call.node, cst.Call), _device_argument(call)
    is_torch = any(name.startswith("torch.") for name in called_names(call))
    if evident_callees(call) or any(each.star for each in node.args):
        raise NoFixError("the device is passed on to code that may need one")
    if any(guard for guard in call.scope.guards_of(node) if "__main__" not in code(guard.test)):
        raise NoFixError("the transfer happens only under a condition")
    others = [
        a
        for a in node.args
        if a is not device and not (a.keyword and a.keyword.value == "non_blocking")
    ]
    if call.name in ("to", "cuda") and not others:
        statement, owner = statement_of(call), dotted(receiver(node) or node)
        if owner and statement.code() == f"{owner} = {call.code()}":
            editor.remove_statement(statement)
        else:
            editor.drop_method_call(call)
    elif device is None or call.name == "cuda":
        raise NoFixError("the transfer has no device argument to take out")
    elif device.keyword and device.keyword.value == "map_location":
        editor.replace(call.at(device.value), '"cpu"')
    elif is_torch or call.name == "to" or call.name.startswith("new_"):
        editor.remove_items(call, node.args, [device])
    else:
        raise NoFixError("the device is passed on to code that may need one")


def device_text(editor: Editor, call: Site, loader: Loader) -> str:
    """The transfer's device, as an expression that is right where the loader is built."""
    argument = _device_argument(call)
    if argument is None:
        return '"cuda"'
    if Constant(None) in call.at(argument.value).values():
        raise NoFixError("the device may be None, which `DeviceLoader` does not take")
    text = next(_spellings(editor, call.at(argument.value), loader), None)
    if text is None:
        raise NoFixError("the device cannot be named where the loader is built")
    return text


def _spellings(editor: Editor, device: Site, loader: Loader) -> Iterator[str]:
    if _means_the_same(device, loader.site):
        yield text_of(device)
    node, owner = device.node, device.frame.receiver
    is_stored = device.is_own_attribute
    dataset = owner if is_stored and isinstance(owner, Instance) else None
    found = stores(dataset, device.name) if dataset else definitions(device)
    if len(found) == 1 and found[0].frame.scope.parent is None and isinstance(node, cst.Name):
        yield from _imported(editor, device, loader.site)
    elif len(found) == 1 and not found[0].binding.path and not found[0].conditions:
        given = assigned(found[0])
        yield from _spellings(editor, given[0], loader) if len(given) == 1 else ()
    for site in loader.sites("dataset") if dataset else ():
        # A split stands for its dataset in the analysis, but has none of its attributes.
        is_whole = not any(each.binding.path for each in definitions(site))
        classes = {getattr(each, "cls", None) for each in site.values()}
        if dotted(site.node) and is_whole and dataset and classes == {dataset.cls}:
            yield f"{text_of(site)}.{device.name}"
    values = list(device.values())
    if len(values) == 1 and isinstance(values[0], Constant) and isinstance(values[0].value, str):
        yield f'"{values[0].value}"'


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


def moved_parts(site: Site, kept: list[Site]) -> Iterator[Site]:
    """The transfers that make up a returned value. Its parts that are not moved go to `kept`."""
    node = site.node
    if isinstance(node, cst.Tuple | cst.List | cst.Dict):
        for element in node.elements:
            yield from moved_parts(site.at(element.value), kept)
    elif isinstance(node, cst.ListComp | cst.DictComp):
        yield from moved_parts(
            site.at(node.elt if isinstance(node, cst.ListComp) else node.value), kept
        )
    elif isinstance(node, cst.Call) and (transfer := transfer_at(site)) and transfer.site == site:
        yield site
    elif earlier := _same_tensor(site):
        for each in earlier:
            yield from moved_parts(each, kept)
    elif not isinstance(node, cst.SimpleString | cst.FormattedString):
        kept.append(site)


_RESHAPES = frozenset(
    {
        *("float", "double", "half", "long", "int", "bool", "contiguous", "clone", "detach"),
        *("view", "reshape", "squeeze", "unsqueeze", "permute", "transpose", "flatten", "t"),
    }
)


def _same_tensor(site: Site) -> list[Site]:
    """Where a value comes from, if no step on the way needs it to be on one device."""
    node = site.node
    if isinstance(node, cst.BinaryOperation) and isinstance(node.right, cst.BaseNumber):
        return [site.at(node.left)]
    if isinstance(node, cst.Call):
        if site.name in _RESHAPES and (owner := receiver(node)):
            return [site.at(owner)]
        return [each for frame in evident_callees(site) for each in frame.returned()]
    found = definitions(site) if isinstance(node, cst.Name) else []
    for definition in found:
        binding, frame = definition.binding, definition.frame
        reads = map(frame.at, frame.scope.reads.get(site.name, ()))
        others = [
            r
            for r in reads
            if r.node is not node and any(d.binding is binding for d in definitions(r))
        ]
        if (
            others
            or binding.path
            or binding.kind is not Kind.ASSIGNMENT
            or frame.scope.loops_around(binding.target) != site.scope.loops_around(node)
        ):
            return []
    return [each.value for each in found if each.value]
