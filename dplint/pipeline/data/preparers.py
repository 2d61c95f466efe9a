"""The calls by which Accelerate, Fabric and Ray Train take a loader over."""

from __future__ import annotations

import libcst as cst

from dplint.libraries.loops import PREPARERS, Preparer
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names, callees
from dplint.semantics.conditions import truth_of
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Site


def preparer_of(call: Site) -> Preparer | None:
    if not isinstance(call.node, cst.Call):
        return None
    owner = last_name(receiver(call.node) or call.node).lower()
    for preparer in (each for each in PREPARERS if call.name in each.calls.words):
        is_named = bool(preparer.owner) and owner.endswith(preparer.owner)
        if preparer.calls.has_any(called_names(call)) or (is_named and not callees(call)):
            return preparer
    return None


def splits(call: Site, preparer: Preparer) -> bool | None:
    """Whether the call is left to split its loaders. None if the code leaves that open."""
    given = argument_values(call, preparer.switch) if preparer.switch else {}
    outcomes = set(map(truth_of, given)) or {True}
    return outcomes.pop() if len(outcomes) == 1 else None


def prepared(call: Site) -> list[Site]:
    """The objects that the call is given, in the order in which it returns them."""
    given = cst.ensure_type(call.node, cst.Call).args
    return [
        call.at(each.value)
        for each in given
        if not each.keyword or each.keyword.value in ("data_loader", "dataloader")
    ]
