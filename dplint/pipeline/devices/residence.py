"""Whether a value is still on the device that some transfer put it on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries import devices as known
from dplint.libraries.flows import Link
from dplint.libraries.samples import DATA_ATTRIBUTES
from dplint.pipeline import hints
from dplint.pipeline.data.datasets import has_dataset_base
from dplint.pipeline.data.library import is_model
from dplint.pipeline.devices.devices import Transfer, library_names, moves_model, transfer_at
from dplint.semantics.backward import Step, trace_back, usual_inputs
from dplint.semantics.bindings import Kind
from dplint.semantics.callers import callers
from dplint.semantics.inputs import Input
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, last_name, receiver, words
from dplint.semantics.values import Frame, Instance, Site, library_name


def transfer_behind(starts: Iterable[Site]) -> Transfer | None:
    """A transfer whose result one of the expressions holds, still on the device."""
    doubtful = None
    for step in trace_back(starts, Link.DATA, _on_the_same_device):
        transfer = _transfer(step.site)
        if transfer and not moves_model(transfer) and not _is_text(step):
            if not _may_be_passed_over(transfer, step):
                return transfer
            doubtful = doubtful or transfer._replace(certain=False, is_guess=True)
    return doubtful


def _may_be_passed_over(transfer: Transfer, step: Step) -> bool:
    """A dict's tensors are moved, and what is taken is one entry, which may be no tensor."""
    move, route = transfer.move, list(step.route())
    tests = (words(test).split() for test, holds in move.scope.guards_of(move.node) if holds)
    is_filtered = any("is_tensor" in each or {"isinstance", "Tensor"} <= {*each} for each in tests)
    is_picked = any(isinstance(key, str) for each in route for key in each.path)
    return is_filtered and is_picked and all(each.site.name != "TensorDataset" for each in route)


def brings_back(call: Site) -> bool:
    if call.name == "to" and isinstance(call.node, cst.Call):
        return any("cpu" in words(each) for each in call.node.args)
    return call.name in known.BRING_BACK


def _transfer(site: Site) -> Transfer | None:
    return transfer_at(site) if isinstance(site.node, cst.Call) else None


def _is_text(step: Step) -> bool:
    """A batch that is moved whole keeps its strings where they were."""
    node = step.site.node
    if isinstance(node, cst.Call) and step.site.name == "split":
        return any(isinstance(each.value, cst.SimpleString) for each in node.args)
    return any(isinstance(key, str) and hints.TEXT_KEY.fullmatch(key) for key in step.path)


def _on_the_same_device(step: Step) -> Iterator[Input]:
    site, node = step.site, step.site.node
    if isinstance(node, cst.Call):
        yield from _of_call(step)
    elif isinstance(node, cst.Name | cst.Attribute):
        if isinstance(node, cst.Name) or site.name not in known.HOST_MEMBERS:
            yield from (each for each in usual_inputs(step) if _counts(each, step))
        changes = map(site.at, site.scope.changes.get(dotted(node), ()))  # type: ignore[arg-type]
        yield from (Input(each) for each in changes if each.name in known.FORMATTERS)
    elif not isinstance(node, cst.FormattedString):
        yield from usual_inputs(step)


def _of_call(step: Step) -> Iterator[Input]:
    call, owner = step.site, receiver(step.site.node)
    names = library_names(call)
    if _transfer(call) or brings_back(call) or _is_text(step) or known.HOST_VALUES.has_any(names):
        return
    for each in usual_inputs(step):
        is_argument = each.link is Link.COMPUTED and each.site.node is not owner
        if not is_argument or known.KEEP_THE_DEVICE.has_any(names) or runs_model(call):
            yield each


def runs_model(call: Site) -> bool:
    """Asked of a call that is given a tensor."""
    if call.name in known.MODEL_METHODS or hints.MODEL_VARIABLE.search(call.name):
        return True
    return any(map(is_model, call.at(cst.ensure_type(call.node, cst.Call).func).evident_values()))


def _counts(source: Input, step: Step) -> bool:
    """Whether what is stored here can be in a sample."""
    store = source.store
    if store is None:
        return True
    if _fills_an_earlier_object(store, step.site):
        return False
    is_member = isinstance(store.node, cst.Attribute) and bool(source.put)
    if is_member and step.path[:1] != source.put[:1] and not _replaces_data(store, step.site):
        return False
    return _runs_before_loading(store.frame, step.site)


def _fills_an_earlier_object(store: Site, reader: Site) -> bool:
    """`rows.append(x)`, where `rows` is assigned again before it is read."""
    scope, node = store.scope, store.node
    if not isinstance(node, cst.Call) or not isinstance(reader.node, cst.Name):
        return False
    owner = receiver(node)
    if store.frame is not reader.frame or not owner or dotted(owner) != reader.name:
        return False
    read, filled = definitions(reader), definitions(store.at(owner))
    return bool(read and filled) and all(
        each.frame.scope is scope
        and each.binding.kind is not Kind.AUGMENTED
        and scope.order[node] < scope.order[each.binding.target]
        and not any(each.binding is other.binding for other in filled)
        for each in read
    )


def _replaces_data(target: Site, reader: Site) -> bool:
    """`mnist.data = ...`, before the dataset is used."""
    node, order = cst.ensure_type(target.node, cst.Attribute), target.scope.order
    if last_name(node) not in DATA_ATTRIBUTES:
        return False
    owners = map(library_name, target.at(node.value).evident_values())
    is_earlier = target.frame is not reader.frame or order[node] < order[reader.node]
    return is_earlier and any(name.startswith(libraries.DATASET_PACKAGES) for name in owners)


def _runs_before_loading(frame: Frame, reader: Site) -> bool:
    """A batch's own `to(device)` runs after the loader, and a setter that nobody calls, never."""
    owner = frame.receiver
    is_setter = frame.site is None and frame.scope.name != "__init__"
    if not is_setter or frame is reader.frame or not isinstance(owner, Instance):
        return True
    is_hook = frame.scope.name in libraries.LIGHTNING_SETUP_HOOKS
    return is_hook or (has_dataset_base(owner.cls) and bool(callers(frame).frames))
