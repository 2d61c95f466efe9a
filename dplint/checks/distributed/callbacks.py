"""Whether a job can run a function: by a call, as a hook that it looks up, or through a library."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import libcst as cst

from dplint import libraries
from dplint.libraries.names import Names
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.classes import family_of, inherits, library_bases
from dplint.semantics.patterns import use_pattern
from dplint.semantics.reach import reach
from dplint.semantics.scopes import Scope
from dplint.semantics.values import (
    Constant,
    Frame,
    Instance,
    Library,
    ModuleValue,
    Opaque,
    Site,
)

_CALLS_NO_HOOKS = libraries.SAMPLER_BASES | Names("torch:*")
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "no_grad", "inference_mode"}


class Job:
    """The code at `places`, and all that it leads to. What cannot be ruled out is taken to run."""

    def __init__(self, places: list[Site]) -> None:
        self._frames = list(dict.fromkeys(each.frame for each in places))
        self._scopes = {each.scope for each in places}
        self._analysis = places[0].analysis
        self.modules = list(dict.fromkeys(each.scope.module for each in places))

    def may_run(self, frame: Frame, *, in_any_script: bool) -> bool:
        """Searches from the function towards its users, until it meets the job."""
        pending, seen = [frame], {frame.scope}
        for each in pending:
            scope = each.scope
            if scope in self._scopes or len(seen) > limits.CALLERS:
                return True
            if scope.parent is None:
                if in_any_script or scope.module in self.modules:
                    return True
            elif self._is_hook(each):
                return True
            for user in self._users(each) if scope.parent else ():
                if user.scope in self._scopes:
                    return True
                if user.scope not in seen:
                    seen.add(user.scope)
                    pending.append(user)
        return False

    def lookups_of(self, name: str) -> Iterator[Site]:
        """The calls of `getattr` that ask for this name."""
        for call in self._calls if self._analysis.project.naming(name) else ():
            keys = given_to(call)[1:2] if call.name == "getattr" else []
            if any(Constant(name) in key.values() for key in keys):
                yield call

    @cached_property
    def _calls(self) -> list[Site]:
        return [call for frame in reach(self._frames, depth=2) for call in frame.calls()]

    def _is_hook(self, frame: Frame) -> bool:
        scope, owner = frame.scope, frame.receiver
        if not isinstance(owner, Instance):
            return False
        if scope.name == "set_epoch":
            return False
        if scope.name.endswith("__"):
            # A decorator may register the class, for a config to build.
            return bool({*owner.cls.scope.decorators} - {"dataclass"})
        is_library_hook = not all(base in _CALLS_NO_HOOKS for base in library_bases(owner.cls))
        return is_library_hook or any(_may_name(call, scope.name) for call in self._calls)

    def _users(self, frame: Frame) -> Iterator[Frame]:
        scope, analysis = frame.scope, self._analysis
        assert scope.parent is not None
        if scope.name.startswith("<") or {*scope.decorators} - _PLAIN_DECORATORS or scope.is_class:
            yield analysis.any_call_of(scope.parent)
        owner = frame.receiver
        if isinstance(owner, Instance) and scope.name.endswith("__"):
            # Python calls it, for whoever makes an object of the class.
            for cls in family_of(owner.cls):
                yield from (each.frame for each in self._reads(cls.scope))
        else:
            yield from (each.frame for each in self._reads(scope) if _may_stand_for(each, frame))

    def _reads(self, scope: Scope) -> Iterator[Site]:
        analysis = self._analysis
        for path in analysis.mentioning(scope.name, scope.module, *self.modules):
            module = analysis.project.module(path)
            names = module.names_for(scope.name)
            for frame in analysis.frames_matching(use_pattern(*names), module):
                found = frame.scope.reads_by_word
                yield from (frame.at(node) for name in names for node in found.get(name, ()))


def _may_stand_for(read: Site, function: Frame) -> bool:
    owner = function.receiver
    if isinstance(read.node, cst.Attribute) and isinstance(owner, Instance):
        objects = read.at(read.node.value).evident_values()
        classes = (each.cls for each in objects if isinstance(each, Instance))
        if any(inherits(owner.cls, each.scope) for each in classes):
            return True  # It may be an heir that overrides the method.
    return any(
        getattr(each, "scope", None) is function.scope or isinstance(each, Opaque)
        for each in read.evident_values()
    )


def _may_name(call: Site, name: str) -> bool:
    """`run_hooks("before_epoch")`, or a `getattr` that is given a computed name."""
    given = given_to(call)
    if call.name != "getattr" or len(given) < 2:
        strings = (each for each in given if isinstance(each.node, cst.SimpleString))
        return any(Constant(name) in each.values() for each in strings)
    is_of_module = all(isinstance(each, Library | ModuleValue) for each in given[0].values())
    keys = given[1].values()
    return not is_of_module and any(
        each == Constant(name) or isinstance(each, Opaque) for each in keys
    )
