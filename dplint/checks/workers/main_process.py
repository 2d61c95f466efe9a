"""What the main process does with a dataset's handles before the workers start."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import libcst as cst

from dplint import libraries
from dplint.checks.workers.handles import Held, may_be_handle
from dplint.libraries import handles as known
from dplint.pipeline.data.datasets import Dataset, has_dataset_base
from dplint.pipeline.data.library import is_a
from dplint.pipeline.data.touches import touches_of
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.arguments import passed_sites
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import method_frame, setup_frames
from dplint.semantics.conditions import can_run, conditions_along, conditions_at
from dplint.semantics.found import Found
from dplint.semantics.reach import entered_from, reach
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import last_name, receiver, words
from dplint.semantics.values import Conditions, Frame, Instance, Site, may_coincide

_SET_UP = ("__init__", "__post_init__", "setup", "prepare_data")
_PER_SAMPLE = ("__getitem__", "__getitems__", "__iter__", "__next__", "get")


class MainProcess:
    """The code that runs on a dataset before a loader copies it into workers."""

    def __init__(self, dataset: Dataset, made: Instance) -> None:
        self._dataset, self._made = dataset, made

    @cached_property
    def _lengths(self) -> list[Frame]:
        return list(filter(None, map(self._dataset.method, ("__len__", "len"))))

    @cached_property
    def frames(self) -> Found[Frame]:
        return reach([*setup_frames(self._made)[:1], *self._lengths, *self._peeks.values()])

    @cached_property
    def _peeks(self) -> dict[Site, Frame]:
        """What the scope that makes the dataset calls on it, as in `dataset[0]`."""
        found, maker = {}, self._made.site
        for touch in touches_of(self._dataset):
            name = "__getitem__" if isinstance(touch.node, cst.Subscript) else touch.name
            frame = method_frame(self._made, name)
            if frame and maker and touch.scope is maker.scope and not self._is_late(touch):
                found[touch] = frame
        return found

    @cached_property
    def _loadings(self) -> list[Site]:
        readers = readers_of(self._dataset)
        usages = list(map(usage_of, readers.loaders))
        starts = [site for each in usages for site in (*each.starts, *each.handovers)]
        starts = starts or [each.site for each in (*readers.loaders, *readers.trainers)]
        return [site for start in starts for site in start.stack()]

    def _is_late(self, site: Site) -> bool:
        """Whether it comes after the last place in its scope that starts workers."""
        scope = site.scope
        starts = [each for each in self._loadings if each.scope is scope]
        return bool(starts) and all(
            scope.order[each.node] < scope.order[site.node] and not _is_argument(site, each)
            for each in starts
        )

    def _entries_to(self, scope: Scope) -> list[Frame]:
        return [frame for frame in self.frames if frame.scope is scope]

    def runs(self, store: Site) -> bool:
        stack = store.stack()
        names = [site.scope.name for site in stack]
        if names[-1] not in _PER_SAMPLE and (
            not stack[-1].scope.is_function or {*names} & {*_SET_UP}
        ):
            return True
        if self._entries_to(store.scope):
            return True
        return not store.frame.receiver and any(map(_is_set_up, call_stacks(store)))

    def trigger(self, store: Site) -> Site | None:
        for frame in self._entries_to(store.scope):
            root = [*frame.stack()][-1]
            if root not in setup_frames(self._made):
                calls = (each.site for each in frame.stack() if each.site)
                peeks = (touch for touch, entered in self._peeks.items() if entered is root)
                return next(peeks, None) or [None, *calls][-1]
        return None

    def opens_on_demand(self, held: Held) -> bool:
        """Whether each way to the handle's store leads past a test."""
        stores = [each.at(held.keeper.node) for each in self._entries_to(held.keeper.scope)]
        return bool(stores) and all(map(conditions_along, stores))

    def releases(self, held: Held, needed_if: Conditions) -> bool:
        """Whether the last thing done with the handle before the workers start is to let it go."""
        homes = [*held.opening.stack(), *held.keeper.stack()]
        maker = self._made.site.stack() if self._made.site else []
        scopes = {each.scope for each in self.frames} | {each.scope for each in homes + maker}
        last: dict[Scope, bool | None] = {}

        def leaves_open(frame: Frame) -> bool | None:
            """None if the function neither opens the handle nor lets it go."""
            if frame.scope not in last:
                last[frame.scope] = None
                last[frame.scope] = next(outcomes(frame), None)
            return last[frame.scope]

        def outcomes(frame: Frame) -> Iterator[bool]:
            scope = frame.scope
            entered = [(each.site, each) for each in entered_from(frame) if each.site]
            entered += self._peeks.items()
            own = ((s, f) for s, f in entered if s.scope is scope)
            events = [(s, leaves_open(f)) for s, f in own if f.scope in scopes or self._takes_it(f)]
            events += ((site, True) for site in (held.opening, held.keeper) if site.scope is scope)
            events += ((site, False) for site in releases_in(frame, held))
            for site, is_open in sorted(events, key=lambda each: -scope.order[each[0].node]):
                if is_open or (is_open is False and self._counts(site, needed_if)):
                    yield is_open

        # A loader asks for the length last. What keeps the handle may have run long before.
        roots = [*self._lengths, *([maker[-1].frame] if maker else setup_frames(self._made)[:1])]
        roots += (each.stack()[-1].frame for each in (held.keeper, held.opening))
        return next((each for each in map(leaves_open, roots) if each is not None), True) is False

    def _takes_it(self, frame: Frame) -> bool:
        """Whether the call hands the dataset to a helper."""
        return any(self._made in each.evident_values() for each in passed_sites(frame.arguments))

    def _counts(self, release: Site, needed_if: Conditions) -> bool:
        """A script closes its files when it is done, and a function, before it hands them on."""
        scope = release.scope
        if scope.is_in_handler(release.node) or not can_run(release):
            return False
        is_loading = any(each.scope is scope for each in self._loadings)
        # Whether a helper runs in time is asked again where it is called.
        is_helper = self._entries_to(scope) or self._takes_it(release.frame)
        goes_on = bool(scope.owner or scope.returned or is_helper)
        is_early = not self._is_late(release) if is_loading else goes_on
        return is_early and may_coincide(conditions_at(release), needed_if)


def releases_in(frame: Frame, held: Held) -> Iterator[Site]:
    """Where the function closes the handle, or empties the attribute that keeps it."""
    for call in frame.calls():
        owner = receiver(call.node) if call.name in known.CLOSERS else None
        if owner and (last_name(owner) == held.name or may_be_handle(call.at(owner), held)):
            yield call
    for node in frame.scope.all(cst.Del):
        yield from [frame.at(node)] * (held.name in words(node).split())
    for binding in frame.scope.all_bindings:
        target, value = binding.target, binding.value
        if isinstance(target, cst.Attribute) and target.attr.value == held.name and value:
            is_empty = words(value) in ("None", "", "dict") and target is not held.keeper.node
            yield from [frame.at(target)] * is_empty


def _is_argument(site: Site, call: Site) -> bool:
    return isinstance(call.node, cst.Call) and site.is_inside(call)


def _is_set_up(stack: list[Site]) -> bool:
    """Whether a dataset or a data module makes these calls while it is set up."""
    owners = (site.frame.receiver for site in stack if site.scope.name in _SET_UP)
    return {site.scope.name for site in stack}.isdisjoint(_PER_SAMPLE) and any(
        isinstance(each, Instance)
        and (
            has_dataset_base(each.cls)
            or is_a(each, libraries.LIGHTNING_DATA)
            or method_frame(each, "train_dataloader")
        )
        for each in owners
    )
