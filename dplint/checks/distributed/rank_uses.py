"""Whether a dataset class uses the rank for anything but its messages."""

from __future__ import annotations

import re

import libcst as cst

from dplint.pipeline import hints
from dplint.semantics.classes import class_mentions, lineage
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import matching
from dplint.semantics.tree import last_name, walk, words
from dplint.semantics.values import Class

_BUILDS_SAMPLER = re.compile(r"Distributed\w*Sampler\(")
_MESSAGE = re.compile(r"print\w*|info|debug|warn|warning|log")


def may_split_by_rank(cls: Class) -> bool:
    if class_mentions(cls, _BUILDS_SAMPLER):
        return True
    scopes = (scope for each in lineage(cls) for scope in matching(each.scope, hints.RANK))
    return any(map(_uses_rank, scopes))


def _uses_rank(scope: Scope) -> bool:
    named = (n for n in scope.nodes if isinstance(n, cst.Name | cst.Attribute | cst.SimpleString))
    found = [each for each in named if hints.RANK.search(words(each))]
    return not found or not all(_is_for_message(each, scope) for each in found)


def _is_for_message(node: cst.CSTNode, scope: Scope) -> bool:
    """It is printed, or decides only whether something is."""
    for parent, child in scope.ancestors(node):
        if _is_message(parent):
            return True
        if isinstance(parent, cst.If) and child is parent.test and parent.orelse is None:
            steps = (each for each in walk(parent.body) if isinstance(each, cst.BaseSmallStatement))
            return all(isinstance(each, cst.Expr) and _is_message(each.value) for each in steps)
    return False


def _is_message(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and bool(_MESSAGE.fullmatch(last_name(node)))
