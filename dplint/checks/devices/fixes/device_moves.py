"""Taking transfers out of the code that makes samples."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor, statement_of
from dplint.libraries.devices import DEVICE_ARGUMENTS, FORMATTERS
from dplint.libraries.workers import DRAWS
from dplint.pipeline import hints
from dplint.pipeline.data.aliases import aliases
from dplint.pipeline.devices.devices import transfer_at
from dplint.pipeline.devices.placement import placement
from dplint.safety.accounting import require_none
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.dependence import sources
from dplint.semantics.holders import variable_reads
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, receiver, subscript_key
from dplint.semantics.values import Site
from dplint.source.edits import NoFixError

_DENSE = ("tensor", "stack", "cat", "contiguous")


def device_argument(call: Site) -> cst.Arg | None:
    arguments = cst.ensure_type(call.node, cst.Call).args
    named = (each for each in arguments if each.keyword and each.keyword.value in DEVICE_ARGUMENTS)
    positional = (a for a in arguments[:1] if not a.keyword and call.name in ("to", "cuda"))
    given = (
        a for a in arguments if evident_callees(call) and placement(call.at(a.value), False)[0]
    )
    return next(named, None) or next(positional, None) or next(given, None)


def remove_transfer(editor: Editor, call: Site, *, may_change_later: bool) -> None:
    """Any change of dtype stays. So does the copy that a transfer makes, if code may change it."""
    node, device = cst.ensure_type(call.node, cst.Call), device_argument(call)
    is_torch = any(name.startswith("torch.") for name in called_names(call))
    if any(each.star for each in node.args):
        raise NoFixError("the device is passed on to code that may need one")
    _require_unconditional(editor, call)
    if call.name in DRAWS:
        editor.guess(f"`{call.name}` may draw from the CPU's generator")
    others = [
        a
        for a in node.args
        if a is not device and not (a.keyword and a.keyword.value == "non_blocking")
    ]
    is_own, owner = bool(evident_callees(call)), receiver(node)
    is_move = call.name in ("to", "cuda") and not is_own
    has_options = any(a.keyword and a.keyword.value != "dtype" for a in others)
    if has_options and not is_move and call.name not in FORMATTERS:
        editor.guess(f"it does not matter that `{call.name}` makes its result before the move")
    if is_move and call.at(owner or node).name not in _DENSE:  # A transfer closes a slice's gaps.
        views = (
            each for site in call.stack() for each in site.frame.calls() if each.name == "view"
        )
        require_none(editor, views, "{} is given a contiguous tensor without the transfer too")
    keeps_copy = may_change_later and is_move and _is_changed_in_place(call)
    if is_move and not others:
        statement, variable = statement_of(call), dotted(owner or node)
        if keeps_copy:
            editor.replace_method_call(call, ".clone()")
        elif variable and statement.code() == f"{variable} = {call.code()}":
            editor.remove_statement(statement)
        else:
            editor.replace_method_call(call, "")
    elif is_own or (device and device.keyword and device.keyword.value == "map_location"):
        _name_the_cpu(editor, call, device)
    elif device is None or call.name == "cuda":
        raise NoFixError("the transfer has no device argument to take out")
    elif is_torch or is_move or call.name.startswith("new_") or call.name in FORMATTERS:
        editor.remove_items(call, node.args, [device])
        editor.wrap(call, "", ".clone()" * keeps_copy)
    else:
        _name_the_cpu(editor, call, device)


def _name_the_cpu(editor: Editor, call: Site, device: cst.Arg | None) -> None:
    if device is None:
        raise NoFixError("the device is passed on to code that may need one")
    if call.name == "load":  # It reaches into any object, and `DeviceLoader` does not.
        editor.guess("the file holds only tensors, in plain containers")
    else:
        editor.guess(f"`{call.name}` works on the CPU too")
    editor.replace(call.at(device.value), '"cpu"')


def _require_unconditional(editor: Editor, call: Site) -> None:
    blocks = (call.at(each) for each, _ in call.scope.ancestors(call.node))
    around = (b for b in blocks if isinstance(b.node, cst.With | cst.Try))
    require_none(editor, [call] * any(around), "{} does not depend on the block around it")
    tests = (site.at(g.test) for site in call.stack() for g in site.scope.guards_of(site.node))
    for test in (each for each in tests if "__main__" not in each.code()):
        if test.frame.site or test.scope.name.startswith("__") or test.scope is call.scope:
            if any(hints.DEVICE.search(each.name) for each in sources([test], into_calls=False)):
                raise NoFixError("the transfer happens only under a condition")
            editor.guess(f"the samples may go to the device whatever `{test.code()}` is")


def _is_changed_in_place(call: Site) -> bool:
    """Whether the stored sample is moved, by code that also changes some tensor in place."""
    scope, moved = call.scope, call.at(receiver(call.node) or call.node)
    updates = any(each.kind is Kind.AUGMENTED for each in scope.all_bindings)
    stores = (
        subscript_key(b.target) for b in scope.all_bindings if isinstance(b.target, cst.Subscript)
    )
    updates |= any(not isinstance(each, cst.SimpleString) for each in stores)
    updates |= any(re.fullmatch("[a-z]\\w*[^_]_", each.name) for each in call.frame.calls())
    return updates and (
        moved.name in scope.bindings or not isinstance(moved.node, cst.Call) or bool(aliases(moved))
    )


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
        reads = variable_reads(site.name, binding, definition.target)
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
