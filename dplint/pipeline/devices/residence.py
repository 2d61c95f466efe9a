"""Whether a value is still on the device that some transfer put it on."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries import samples as known
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import has_dataset_base
from dplint.pipeline.devices.devices import Transfer, moves_model, transfer_at
from dplint.semantics.bindings import Binding, Kind
from dplint.semantics.callers import callers
from dplint.semantics.calls import called_names, evident_callees, is_plainly_named
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import assigned, put_into
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import children, dotted, last_name, receiver, subscript_key, words
from dplint.semantics.values import Frame, Instance, Site, library_name

_LEAVE_THE_DEVICE = frozenset(
    {"cpu", "numpy", "item", "tolist", "size", "numel", "dim", "shape", "dtype", "device", "ndim"}
)
_TEXT_KEY = re.compile(r"(text|caption|prompt|\w*name|\w*path)s?")
_MOST_EXPRESSIONS = 400


def transfer_behind(starts: list[Site]) -> Transfer | None:
    """A transfer whose result one of the expressions holds, still on the device."""
    pending, seen = list(starts), set(starts)
    for site in pending:
        if isinstance(site.node, cst.Call) and (transfer := transfer_at(site)):
            if not moves_model(transfer):
                return transfer
            continue
        for earlier in _tensor_inputs(site):
            if earlier not in seen and len(seen) < _MOST_EXPRESSIONS and can_run(earlier):
                seen.add(earlier)
                pending.append(earlier)
    return None


@memoized(nothing)
def _tensor_inputs(site: Site) -> list[Site]:
    node = site.node
    if isinstance(node, cst.Attribute | cst.Call) and last_name(node) in _LEAVE_THE_DEVICE:
        return []
    if _is_text(node):
        return []
    if isinstance(node, cst.Call):
        return list(_call_inputs(site, node))
    if isinstance(node, cst.Name | cst.Attribute):
        return list(_variable_inputs(site))
    if isinstance(node, cst.Subscript | cst.DictComp):
        return [site.at(node.value)]
    if isinstance(node, cst.IfExp):
        return [site.at(node.body), site.at(node.orelse)]
    if isinstance(node, cst.ListComp | cst.GeneratorExp):
        return [site.at(node.elt)]
    if isinstance(node, cst.Lambda | cst.FormattedString):
        return []
    return [site.at(child) for child in children(node)]


def _is_text(node: cst.CSTNode) -> bool:
    """A batch that is moved whole keeps its strings where they were."""
    if isinstance(node, cst.Call) and last_name(node) == "split":
        return any(isinstance(each.value, cst.SimpleString) for each in node.args)
    key = subscript_key(node) if isinstance(node, cst.Subscript) else None
    return isinstance(key, cst.SimpleString) and bool(_TEXT_KEY.fullmatch(key.raw_value))


def _variable_inputs(site: Site) -> Iterator[Site]:
    variable = dotted(site.node)
    found = [each for each in stored_definitions(site) if _runs_before_loading(each.frame, site)]
    for definition in found:
        if definition.binding.kind is not Kind.IMPORT:
            yield from assigned(definition)
    for frame in dict.fromkeys([site.frame, *(each.frame for each in found)]):
        yield from put_into(variable, frame.at(site.node))
        for change in frame.scope.changes.get(variable, ()):
            if isinstance(change, cst.Call) and last_name(change) == "set_format":
                yield frame.at(change)
            elif (
                isinstance(change, Binding) and change.value and _replaces_data(change, frame, site)
            ):
                yield frame.at(change.value)
    if isinstance(site.node, cst.Attribute) and not found:
        yield site.at(site.node.value)


def _replaces_data(change: Binding, frame: Frame, reader: Site) -> bool:
    """`mnist.data = ...`, before the dataset is used."""
    target, order = change.target, frame.scope.order
    if not isinstance(target, cst.Attribute) or last_name(target) not in known.DATA_ATTRIBUTES:
        return False
    owners = map(library_name, frame.at(target.value).evident_values())
    is_earlier = frame is not reader.frame or order[target] < order[reader.node]
    return is_earlier and any(name.startswith(libraries.DATASET_PACKAGES) for name in owners)


def _runs_before_loading(frame: Frame, reader: Site) -> bool:
    """A batch's own `to(device)` runs after the loader, and a setter that nobody calls, never."""
    owner = frame.receiver
    is_setter = frame.site is None and frame.scope.name != "__init__"
    if not is_setter or frame is reader.frame or not isinstance(owner, Instance):
        return True
    is_hook = frame.scope.name in ("setup", "prepare_data")
    return is_hook or (has_dataset_base(owner.cls) and bool(callers(frame).frames))


def _call_inputs(site: Site, node: cst.Call) -> Iterator[Site]:
    if frames := evident_callees(site):
        yield from (each for frame in frames for each in frame.outputs())
        return
    if last_name(node) == "to" and any("cpu" in words(each) for each in node.args):
        return
    names, owner = called_names(site) if is_plainly_named(site) else [], receiver(node)
    keeps = ("torch.", "builtins.list", "builtins.tuple", "builtins.dict", "builtins.zip")
    if owner:
        yield site.at(owner)
    called = owner if owner and site.name in ("encode", "forward") else node
    runs_model = hints.MODEL_VARIABLE.search(last_name(called))
    if runs_model or any(name.startswith(keeps) for name in names):
        yield from (site.at(each.value) for each in node.args)
