"""Which expressions name an accelerator, and which calls put a tensor on one."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

import libcst as cst

from dplint.pipeline import frameworks, naming
from dplint.pipeline.library import is_model
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import evident_callees, function_values, is_plainly_named
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import IN_HANDLER, can_run, conditions_at, truth
from dplint.semantics.tree import code, dotted, last_name, receiver, words
from dplint.semantics.values import (
    Class,
    Conditions,
    Constant,
    Frame,
    Instance,
    Opaque,
    Site,
    Value,
    library_name,
    memoized,
)

_TRANSFER_CODE = re.compile(r"cuda|\.\s*to\b|device|map_location|\.type\b")
_ASKS_FOR_GPU = re.compile(r"(?i)cuda|gpu|mps")
_DECLINES_GPU = re.compile(r"(?i)cpu|(no|disable)_?(cuda|gpu)|is None$")


class _Verdict(enum.IntEnum):
    NO = 0
    MAYBE = 1
    YES = 2


class Transfer(NamedTuple):
    """`certain` if it leads to the accelerator whenever the machine has one."""

    site: Site
    certain: bool
    conditions: Conditions


def means_cpu(conditions: Conditions) -> bool:
    """Whether the conditions hold only in runs that use no accelerator."""
    for test, outcome in conditions:
        if _DECLINES_GPU.search(test):
            if outcome and re.search(r'"cpu"|(?i:cuda|gpu|device|_cpu)', test):
                return True
        elif not outcome and _ASKS_FOR_GPU.search(test) and "<" not in test and "== 0" not in test:
            return True
    return False


def transfers_in(frame: Frame) -> list[Transfer]:
    if not frame.scope.may_mention(_TRANSFER_CODE):
        return []
    return [transfer for call in frame.calls() if (transfer := transfer_at(call))]


def moves_model(transfer: Transfer) -> bool:
    owner = receiver(transfer.site.node)
    return owner is not None and any(map(is_model, transfer.site.at(owner).evident_values()))


@memoized(lambda _: None)
def transfer_at(call: Site) -> Transfer | None:
    verdict, conditions = _destination(call)
    if verdict is _Verdict.NO or not can_run(call):
        return None
    stack = call.stack()
    conditions = conditions.union(*map(conditions_at, stack))
    guards = ((site.at(g.test), g) for site in stack for g in site.scope.guards_of(site.node))
    optional = any(truth(test) is None and "is_available" not in code(g.test) for test, g in guards)
    return Transfer(call, verdict is _Verdict.YES and not optional, conditions)


def _destination(call: Site) -> tuple[_Verdict, Conditions]:
    node, name = cst.ensure_type(call.node, cst.Call), call.name
    is_method = receiver(node) is not None
    keywords = [
        each.value
        for each in node.args
        if each.keyword and each.keyword.value in ("device", "map_location")
    ]
    typed = name.endswith("Tensor") or (name == "type" and is_method)
    if not (keywords or typed or (is_method and name in ("cuda", "to"))):
        return _Verdict.NO, frozenset()
    functions = function_values(call) if is_plainly_named(call) else ()
    is_own = any(isinstance(each, Class) for each in functions) or evident_callees(call)
    if is_own or frameworks.NOT_TRANSFERS.has_any(map(library_name, functions)):
        return _Verdict.NO, frozenset()
    if name == "cuda":
        return _Verdict.YES, frozenset()
    if keywords:
        return _accelerator(call.at(keywords[0]), True)
    if name == "to":
        first = argument_sites(call, "device", 0)
        is_cast = not first or "dtype" in first[0].name
        return _accelerator(first[0], False) if not is_cast else (_Verdict.NO, frozenset())
    kinds = call.at(node.args[0].value if name == "type" and node.args else node.func).values()
    usable = {kind: when for kind, when in kinds.items() if not means_cpu(when)}
    on_gpu = [library_name(kind).startswith("torch.cuda.") for kind in usable]
    return _Verdict(any(on_gpu) + (all(on_gpu) and any(on_gpu))), frozenset()


@memoized(lambda *_: (_Verdict.NO, frozenset()))
def _accelerator(site: Site, is_device: bool) -> tuple[_Verdict, Conditions]:
    values = site.values()
    # The fallbacks for a machine with no accelerator, or for a failure, say nothing of the intent.
    usual = {v: c for v, c in values.items() if IN_HANDLER not in c and not _lacks_gpu(c)}
    named = is_device or bool(naming.DEVICE.search(site.name))
    verdicts = {value: _verdict(value, named) for value in usual if not _is_override(value)}
    on_gpu = [usual[value] for value, verdict in verdicts.items() if verdict]
    if not on_gpu:
        return _Verdict.NO, frozenset()
    return max(min(verdicts.values()), _Verdict.MAYBE), frozenset.intersection(*on_gpu)


def _lacks_gpu(conditions: Conditions) -> bool:
    return any(not outcome and test.endswith("is_available()") for test, outcome in conditions)


def _is_override(value: Value) -> bool:
    """What a caller that is not in sight might pass in place of a default."""
    node = value.site.node if isinstance(value, Opaque) else None
    return isinstance(node, cst.Param) and node.default is not None


def _verdict(value: Value, named: bool) -> _Verdict:
    if isinstance(value, Constant):
        given = value.value
        is_name = isinstance(given, str) and given.startswith(frameworks.DEVICE_TYPES)
        return _Verdict.YES if is_name or (type(given) is int and given >= 0) else _Verdict.NO
    if not isinstance(value, Opaque):
        return _Verdict.NO
    site = value.site
    if value.name == "torch.device()" and isinstance(site.node, cst.Call):
        kinds = argument_sites(site, "type", 0) or argument_sites(site, "device")
        return _accelerator(kinds[0], True)[0] if kinds else _Verdict.NO
    if frameworks.CURRENT_DEVICES.made(value.name) or _spells_gpu(site.node):
        return _Verdict.YES
    return (
        _Verdict.MAYBE
        if _is_setting(site, named or value.name == "torch.device()")
        else _Verdict.NO
    )


def _spells_gpu(node: cst.CSTNode) -> bool:
    """`f"cuda:{n}"`, `"cuda:%d" % n` and the like."""
    builds_text = isinstance(node, cst.FormattedString | cst.BinaryOperation)
    if not (builds_text or last_name(node) == "format"):
        return False
    return code(node).lstrip("(f'\"").startswith(frameworks.DEVICE_TYPES)


def _is_setting(site: Site, named: bool) -> bool:
    """Whether an unknown value is a configured device, and not that of a tensor at hand."""
    node, name = site.node, site.name
    if isinstance(node, cst.Param):
        return "dtype" not in name and (named or bool(naming.DEVICE.search(name)))
    if isinstance(node, cst.Call) and name in ("get", "pop", "getattr", "int"):
        return bool(naming.DEVICE.search(words(node)) and naming.SETTINGS.search(words(node))) or (
            "LOCAL_RANK" in words(node)
        )
    if not naming.DEVICE.search(name):
        return False
    if isinstance(node, cst.Call):
        return True
    if not isinstance(node, cst.Attribute | cst.Subscript):
        return False
    if name != "device" or isinstance(node, cst.Subscript):
        return True
    owner = node.value
    for value in site.at(owner).evident_values():
        if isinstance(value, Instance) and "torch.Tensor" not in library_bases(value.cls):
            return dotted(owner) == site.scope.self_name or is_model(value)
        if is_model(value):
            return True
    owned_by = words(owner) if isinstance(owner, cst.Call) else last_name(owner)
    return bool(naming.SETTINGS.search(owned_by) or naming.MODEL.search(owned_by)) or (
        "parameters" in owned_by
    )
