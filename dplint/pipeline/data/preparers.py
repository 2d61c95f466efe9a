"""The calls by which Accelerate, Fabric and Ray Train take a loader or a model over."""

from __future__ import annotations

import libcst as cst

from dplint.libraries.loops import PREPARERS, Preparer
from dplint.libraries.names import Names
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names, callees
from dplint.semantics.conditions import truth_of
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import Site


def preparer_of(call: Site) -> Preparer | None:
    return next((each for each in PREPARERS if _is_call_of(call, each, each.calls)), None)


def model_preparer_of(call: Site) -> Preparer | None:
    return next((each for each in PREPARERS if _is_call_of(call, each, each.model_calls)), None)


def _is_call_of(call: Site, preparer: Preparer, calls: Names) -> bool:
    if not isinstance(call.node, cst.Call) or call.name not in calls.words:
        return False
    if calls.has_any(called_names(call)):
        return True
    owner = receiver(call.node)
    if owner is None or not preparer.owner or callees(call):
        return False
    # Its class is out of sight, so it is known by what else is asked of it, or by its name.
    is_asked = any(f"{dotted(owner)}.{name}" in call.scope.reads for name in preparer.members)
    return is_asked or last_name(owner).lower().endswith(preparer.owner)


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
