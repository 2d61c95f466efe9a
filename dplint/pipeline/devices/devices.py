"""Which calls put a tensor on an accelerator."""

from __future__ import annotations

import re
from typing import NamedTuple

import libcst as cst

from dplint.libraries import devices as known
from dplint.pipeline import hints
from dplint.pipeline.data.library import is_model
from dplint.pipeline.devices.placement import (
    ON_CPU,
    Placement,
    Verdict,
    follows_a_tensor,
    lacks_gpu,
    placement,
)
from dplint.pipeline.options.offered import needs_another_kind
from dplint.pipeline.options.settings import branches_to
from dplint.semantics.arguments import argument_sites
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names, evident_callees, function_values, is_plainly_named
from dplint.semantics.conditions import can_run, conditions_along, truth
from dplint.semantics.memo import memoized
from dplint.semantics.names import definitions
from dplint.semantics.tree import last_name, receiver, walk
from dplint.semantics.values import ALWAYS, Class, Conditions, Frame, Function, Site, library_name
from dplint.semantics.variables import parameter_sources

_TRANSFER_CODE = re.compile(
    "|".join((*known.DEVICE_METHODS, *known.DEVICE_ARGUMENTS, r"\.\s*to\b|\.type\b|Tensor\("))
)


class Transfer(NamedTuple):
    """`certain` if it leads to the accelerator whenever the machine has one.

    `site` chooses the device, and `move` uses it. They differ if a helper is told the device.
    """

    site: Site
    certain: bool
    conditions: Conditions
    move: Site
    is_guess: bool = False
    """Nothing in sight shows that it ever leads there."""


def transfers_in(frame: Frame) -> list[Transfer]:
    if not frame.scope.may_mention(_TRANSFER_CODE):
        return []
    return [transfer for call in frame.calls() if (transfer := transfer_at(call))]


def moves_model(transfer: Transfer) -> bool:
    owner = receiver(transfer.site.node)
    if owner is None or transfer.site.name not in known.MOVES:
        return False
    scope = transfer.site.scope
    if last_name(scope.parent_of(transfer.site.node) or owner) in known.MODEL_MODES:
        return True
    step = scope.step_of(owner)
    names = [last_name(owner), *(last_name(each.target) for each in getattr(step, "targets", ()))]
    return any(map(hints.MODEL_VARIABLE.search, names)) or any(
        map(is_model, transfer.site.at(owner).evident_values())
    )


@memoized(lambda _: None)
def transfer_at(call: Site) -> Transfer | None:
    device, (verdict, conditions) = _destination(call)
    if not verdict or not can_run(call):
        return None
    stack, conditions = call.stack(), conditions | conditions_along(call)
    tests = (site.at(guard.test) for site in stack for guard in site.scope.guards_of(site.node))
    if follows_a_tensor(conditions):
        return None
    optional = any(map(_is_setting_test, tests))
    site = _where_chosen(call, device) if device else call
    is_certain, is_guess = verdict is Verdict.YES and not optional, verdict is Verdict.UNLIKELY
    is_guess = is_guess or (optional and needs_another_kind(branches_to(call)))
    return Transfer(site, is_certain, conditions, call, is_guess)


def _is_setting_test(test: Site) -> bool:
    return truth(test) is None and known.AVAILABILITY not in test.code()


def _where_chosen(call: Site, device: Site) -> Site:
    """A helper that is told the device is not at fault. The call that tells it is."""
    found = definitions(device)
    if len(found) == 1 and found[0].binding.kind is Kind.PARAMETER:
        frame = found[0].frame
        given = [each.source for each in parameter_sources(found[0].target)]
        source = given[0] if len(given) == 1 else None
        in_stack = frame in call.frame.stack() and frame.site
        if (
            in_stack
            and frame.site
            and isinstance(source, Site)
            and source.frame is frame.site.frame
        ):
            return _where_chosen(frame.site, source)
    return call


def _destination(call: Site) -> tuple[Site | None, Placement]:
    """The argument that names the device, if there is one, and where the result lands."""
    node, name = cst.ensure_type(call.node, cst.Call), call.name
    is_method = receiver(node) is not None
    named = [a.value for a in node.args if a.keyword and a.keyword.value in known.DEVICE_ARGUMENTS]
    typed = name.endswith("Tensor") or (name == "type" and is_method and node.args)
    if not (named or typed or (is_method and name in known.MOVES)) or not _is_library_call(call):
        return None, ON_CPU
    if name in known.DEVICE_METHODS:
        given = argument_sites(call, "device", 0) if _has_fallback(call) else []
        return (given[0], placement(given[0], True)) if given else (None, (Verdict.YES, ALWAYS))
    if named:
        place = placement(call.at(named[0]), True)
        # Elsewhere, a `device` that is not spelled out may be a sensor or a microphone.
        counts = place[0] is Verdict.YES and name not in ("dict", "format")
        if not counts and not _makes_tensors(call):
            place = ON_CPU
        elif name.endswith("Dataset") and not _makes_tensors(call):
            place = Verdict.UNLIKELY, place[1]  # A class out of sight may only keep the name.
        return call.at(named[0]), place
    if name == "to":
        first = [each for each in argument_sites(call, "device", 0) if "dtype" not in each.name]
        return (first[0], placement(first[0], False)) if first else (None, ON_CPU)
    kinds = call.at(node.args[0].value if name == "type" else node.func).values()
    usable = [kind for kind, conditions in kinds.items() if not lacks_gpu(conditions)]
    on_gpu = [library_name(kind).startswith(known.DEVICE_TENSOR_TYPES) for kind in usable]
    return None, (Verdict.YES if all(on_gpu) else Verdict.MAYBE, ALWAYS) if any(on_gpu) else ON_CPU


def _has_fallback(call: Site) -> bool:
    """`x.cuda(device)` raises for the CPU, so with a handler it moves to whatever is given."""
    blocks = ((p, child) for p, child in call.scope.ancestors(call.node) if isinstance(p, cst.Try))
    handlers = (each for block, child in blocks if child is block.body for each in block.handlers)
    return any(last_name(node) == "to" for each in handlers for node in walk(each))


def library_names(call: Site) -> list[str]:
    """Of a function that is called by its name, and not of a method."""
    return called_names(call) if is_plainly_named(call) else []


def _makes_tensors(call: Site) -> bool:
    is_known = known.TENSOR_LIBRARIES.has_any(library_names(call))
    return is_known or bool(known.TENSOR_METHODS.fullmatch(call.name))


def _is_library_call(call: Site) -> bool:
    """The project's own functions are entered, and judged by what they do."""
    functions = function_values(call) if is_plainly_named(call) else ()
    if any(isinstance(each, Class | Function) for each in functions) or evident_callees(call):
        return False
    return not known.NOT_TRANSFERS.has_any(map(library_name, functions))
