"""Whether a class does only what its methods say, and its samples follow from what it was given."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.safety.accounting import require_none
from dplint.safety.effects import whole
from dplint.semantics.classes import lineage, methods_matching, subclasses
from dplint.semantics.values import Class, Frame, Instance, Site

_ANY = re.compile("")


def require_plain_class(editor: Editor, cls: Class) -> None:
    """It has no hooks into Python's workings, and never hands `self` on."""
    for member in dict.fromkeys([*lineage(cls), *subclasses(cls)]):
        for frame in methods_matching(Instance(member), _ANY):
            name, decorators = frame.scope.name, frame.scope.decorators
            is_hook = name.endswith("__") and name not in known.ORDINARY_HOOKS
            is_special = is_hook or "abstractmethod" in decorators or frame.scope.is_setter
            require_none(editor, [whole(frame)] * is_special, "{} does not get in the way")
            require_none(editor, _handovers_of_self(frame), "{} does not get in the way")


def _handovers_of_self(frame: Frame) -> Iterator[Site]:
    scope = frame.scope
    for node in scope.reads.get(scope.self_name, ()):
        parent = scope.parent_of(node)
        user = frame.at(scope.parent_of(parent) or node) if isinstance(parent, cst.Arg) else None
        if user and user.name not in ("super", "__init__", "len"):
            yield user
        elif isinstance(parent, cst.Assign | cst.Element):
            yield frame.at(parent or node)
