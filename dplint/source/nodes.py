"""Faster libcst nodes. They behave the same, except that they do not refuse to be changed.

libcst hashes and compares nodes by identity, but in Python code. Its classes are abstract, which
makes `isinstance` slow, and frozen, which takes a third of the time to parse. The analysis does
little else, so the built-in ways are put in their place.
"""

from __future__ import annotations

import dataclasses
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import libcst as cst


class _PlainChecks(ABCMeta):
    """libcst registers no virtual subclasses, so nothing is lost."""

    __instancecheck__ = type.__instancecheck__


def _family(kind: type[object]) -> Iterator[Any]:
    yield kind
    for heir in kind.__subclasses__():
        yield from _family(heir)


_validating = True


def _unfreeze_constructor(kind: Any) -> None:
    """Rewrites the dataclass's own, with assignments where it calls `object.__setattr__`."""
    frozen = kind.__init__
    names = frozen.__code__.co_varnames[1 : frozen.__code__.co_argcount]
    lines = [f"def __init__(self, {', '.join(names)}):"]
    lines += (f" self.{name} = {name}" for name in names)
    lines.append(" if _validating: self._validate()")
    made: dict[str, Any] = {}
    exec("\n".join(lines), globals(), made)
    defaults = []
    for field in dataclasses.fields(kind):
        if field.default_factory is not dataclasses.MISSING:
            defaults.append(field.default_factory())
        elif field.default is not dataclasses.MISSING:
            defaults.append(field.default)
    made["__init__"].__defaults__ = tuple(defaults)
    kind.__init__ = made["__init__"]


def _print(node: Any, state: Any, **options: Any) -> None:
    """A call with `**` counts against a limit on C recursion, which is fixed from Python 3.12."""
    state.before_codegen(node)
    if "is_elif" in options:
        node._codegen_impl(state, is_elif=options["is_elif"])
    elif options:
        node._codegen_impl(state, **options)
    else:
        node._codegen_impl(state)
    state.after_codegen(node)


def speed_up() -> None:
    for kind in set(_family(cst.CSTNode)):
        kind.__hash__, kind.__eq__ = object.__hash__, object.__eq__
        kind.__setattr__, kind.__delattr__ = object.__setattr__, object.__delattr__
        if "__init__" in vars(kind) and getattr(cst, kind.__name__, None) is kind:
            _unfreeze_constructor(kind)
        if type(kind) is ABCMeta:
            kind.__class__ = _PlainChecks
    base: Any = cst.CSTNode
    base._codegen = _print


@contextmanager
def unvalidated() -> Iterator[None]:
    """Saves a quarter of the time to parse code whose syntax is not in question."""
    global _validating
    _validating = False
    try:
        yield
    finally:
        _validating = True
