"""What the main process does with a dataset's handles before the workers start."""

from __future__ import annotations

from functools import cached_property

import libcst as cst

from dplint.checks.workers.handles import HandleTracer, Held
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.storage import Store
from dplint.pipeline.data.touches import touches_of
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import method_frame, setup_frames
from dplint.semantics.reach import reach
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import last_name, receiver, words
from dplint.semantics.values import Frame, Instance, Site

_SET_UP = ("__init__", "__post_init__", "setup", "prepare_data")
_PER_SAMPLE = ("__getitem__", "__getitems__", "__iter__", "__next__", "get")


class MainProcess:
    """The code that runs on a dataset before a loader copies it into workers."""

    def __init__(self, dataset: Dataset, made: Instance) -> None:
        self._dataset, self._made = dataset, made

    @cached_property
    def _frames(self) -> list[Frame]:
        lengths = filter(None, map(self._dataset.method, ("__len__", "len")))
        return list(reach([*setup_frames(self._made)[:1], *lengths, *self._peeks]))

    @cached_property
    def _peeks(self) -> dict[Frame, Site]:
        """What the scope that makes the dataset calls on it, as in `dataset[0]`."""
        found, maker = {}, self._made.site
        for touch in touches_of(self._dataset):
            name = "__getitem__" if isinstance(touch.node, cst.Subscript) else touch.name
            frame = method_frame(self._made, name)
            if frame and maker and touch.scope is maker.scope and self._precedes_loading(touch):
                found[frame] = touch
        return found

    def _precedes_loading(self, touch: Site) -> bool:
        scope = touch.scope
        loops = (each for each in scope.all(cst.For) if "loader" in words(each.iter).lower())
        return all(scope.order[touch.node] < scope.order[each] for each in list(loops)[-1:])

    def _entries_to(self, scope: Scope) -> list[Frame]:
        return [frame for frame in self._frames if frame.scope is scope]

    def runs(self, store: Store) -> bool:
        stack = store.site.stack()
        names = [site.scope.name for site in stack]
        if names[-1] not in _PER_SAMPLE and (
            not stack[-1].scope.is_function or {*names} & {*_SET_UP}
        ):
            return True
        if self._entries_to(store.site.scope):
            return True
        if store.site.frame.receiver:
            return False
        return any(map(_is_set_up, call_stacks(store.site)))

    def trigger(self, store: Store) -> Site | None:
        for frame in self._entries_to(store.site.scope):
            root = [*frame.stack()][-1]
            if root not in setup_frames(self._made):
                calls = (each.site for each in frame.stack() if each.site)
                return self._peeks.get(root) or [None, *calls][-1]
        return None

    def releases(self, held: Held, tracer: HandleTracer) -> bool:
        """Whether the handle is closed or dropped again before the workers start."""
        assert held.keeper
        keeper = held.keeper
        homes = (site.frame for site in (*held.opening.stack(), *keeper.site.stack()))
        for frame in dict.fromkeys([*self._frames, *homes]):
            for call in frame.calls():
                owner = receiver(call.node)
                if owner and call.name in ("close", "clear", "release") and _undoes(call, held):
                    closed = (h.opening.node for h in tracer.held(call.at(owner)) if not h.is_view)
                    if last_name(owner) == keeper.name or held.opening.node in closed:
                        return True
        entries = (frame.site for frame in self._entries_to(keeper.site.scope) if frame.site)
        calls = [site for entry in entries for site in entry.stack()]
        return any(_drops_after(site, keeper.name) for site in (*keeper.site.stack(), *calls))


def _undoes(close: Site, held: Held) -> bool:
    """A script closes its files when it is done, and a method, before it returns."""
    scope = close.scope
    opened = (scope.order[each.node] for each in held.opening.stack() if each.scope is scope)
    is_later = all(each < scope.order[close.node] for each in opened)
    return is_later and scope.owner is not None and not scope.is_in_handler(close.node)


def _is_set_up(stack: list[Site]) -> bool:
    names = {site.scope.name for site in stack}
    owners = (site.frame.receiver for site in stack if site.scope.name in _SET_UP)
    holders = (each.cls.scope.name for each in owners if isinstance(each, Instance))
    return names.isdisjoint(_PER_SAMPLE) and any("data" in name.lower() for name in holders)


def _drops_after(site: Site, name: str) -> bool:
    scope, step = site.scope, site.scope.step_of(site.node)
    for later in scope.flow.after(step) if step else ():
        if isinstance(later, cst.Del) and name in words(later).split():
            return True
        is_emptied = isinstance(later, cst.Assign) and words(later.value) in ("None", "", "dict")
        if is_emptied and isinstance(later, cst.Assign) and not scope.is_in_handler(later):
            targets = (each.target for each in later.targets)
            if any(isinstance(t, cst.Attribute) and t.attr.value == name for t in targets):
                return True
    return False
