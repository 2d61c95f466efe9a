"""Where a setting comes from: its name, its assignments and the branches that lead to them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.semantics.attributes import stores
from dplint.semantics.calls import setup_frames
from dplint.semantics.names import Definition, definitions, is_assigned_locally
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import last_name, receiver, subscript_key
from dplint.semantics.values import Instance, Site

_MAY_BE_SKIPPED = (cst.For, cst.While, cst.ExceptHandler)


class Branch(NamedTuple):
    """A test and its outcome. Where the code has no test, a token stands for the choice."""

    test: Hashable
    outcome: Hashable = True


def setting_name(site: Site) -> str:
    """`workers` for `args.workers`, `config["workers"]` and `config.get("workers", 4)`."""
    node = site.node
    key: cst.CSTNode | None = None
    if isinstance(node, cst.Name | cst.Attribute | cst.Param):
        return last_name(node)
    if isinstance(node, cst.AnnAssign):
        return last_name(node.target)
    if isinstance(node, cst.Subscript):
        key = subscript_key(node)
    elif isinstance(node, cst.Call):
        position = {"get": 0, "pop": 0, "getenv": 0, "getattr": 1}.get(site.name, len(node.args))
        key = node.args[position].value if position < len(node.args) else None
    return key.raw_value if isinstance(key, cst.SimpleString) else ""


def assignments(site: Site) -> tuple[list[Definition], bool]:
    """Those that can reach a variable, earliest first, and whether one of them is sure to."""
    node, local = site.node, definitions(site)
    if not isinstance(node, cst.Attribute):
        return [each for each in local if not is_later(each.target, site)] or local, True
    owner = site.frame.receiver
    if local and is_assigned_locally(site):
        is_own = isinstance(owner, Instance) and site.scope.is_self(node.value)
        stored = stores(owner, node.attr.value) if is_own and isinstance(owner, Instance) else []
        return local + [each for each in stored if _is_between(each, local[-1], site)], True
    stored = [each for each in stored_definitions(site) if each not in local]
    stored = [each for each in stored if each.frame.scope is not site.scope]
    is_sure = any(each.frame.scope.name == "__init__" for each in stored)
    owners = site.at(node.value).evident_values() if stored else {}
    if len(owners) > 1:
        return [], False
    return stored + local, is_sure


def is_later(first: Site, second: Site) -> bool:
    order = second.scope.order
    return first.frame is second.frame and order.get(first.node, 0) > order.get(second.node, 0)


def _is_between(stored: Definition, local: Definition, use: Site) -> bool:
    """Whether a method that is called after the assignment and before the use makes the store."""
    calls = (call for call in stored.target.stack()[1:] if call.scope is use.scope)
    here = (use.at(call.node) for call in calls)
    return any(is_later(call, local.target) and is_later(use, call) for call in here)


def branches_to(site: Site, user: Site | None = None) -> list[Branch]:
    """What decides that `site` runs, beyond what has already decided that `user` does."""
    users = user.stack() if user else []
    known = {branch for each in users for branch in _own_branches(each)}
    found: list[Branch] = []
    for step in site.stack():
        found += (each for each in _own_branches(step) if each not in known)
        if any(step.frame is each.frame for each in users):
            break
    else:
        root = site.stack()[-1].scope
        if user and root.owner and root.name not in ("__init__", "__post_init__"):
            # Another method of the object, which may not have been called.
            found += [Branch(root)] * all(each.scope is not root for each in users)
    return found


def _own_branches(site: Site) -> Iterator[Branch]:
    ancestors = list(site.scope.ancestors(site.node))
    matched = [parent.subject for parent, _ in ancestors if isinstance(parent, cst.Match)]
    for test, outcome in site.scope.guards_of(site.node):
        if test not in matched:
            yield Branch(site.at(test), outcome)
    for parent, child in ancestors:
        if isinstance(parent, cst.Match) and child is not parent.subject:
            yield Branch(parent, site.scope.order[child])
        elif isinstance(parent, _MAY_BE_SKIPPED) and child is parent.body:
            yield Branch(parent)


def demands(site: Site) -> Iterator[Branch]:
    """What an `assert` or a `raise` has made sure of, on the way to `site` or in its object."""
    for step in site.stack():
        owner = step.frame.receiver
        built = setup_frames(owner) if isinstance(owner, Instance) else []
        own = step.scope.guards_of(step.node)
        for frame in [step.frame, *(each for each in built if each.scope is not step.scope)]:
            for check in (*frame.scope.all(cst.Assert), *frame.scope.all(cst.Raise)):
                guards = [each for each in frame.scope.guards_of(check) if each not in own]
                if is_later(frame.at(check), step):
                    continue
                if isinstance(check, cst.Assert) and not guards:
                    yield Branch(frame.at(check.test))
                elif isinstance(check, cst.Raise) and len(guards) == 1:
                    yield Branch(frame.at(guards[0].test), not guards[0].outcome)


def is_taken_out(name: str, site: Site) -> bool:
    """Whether a dict may lose the key on the way to `site`, which the values do not follow."""
    for step in site.stack():
        removals = [c for c in step.frame.calls() if c.name == "pop" and receiver(c.node)]
        removals += (step.at(each.target) for each in step.scope.all(cst.Del))
        if any(setting_name(each) == name for each in removals):
            return True
    return False
