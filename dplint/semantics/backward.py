"""Where a value comes from: through variables, attributes, calls, containers and library rows.

This is the twin of `flow.follow`. To ask whether a batch is a view of something loaded:

    any(step.site.name == "load" for step in trace_back([batch], Link.ALIAS))
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from dplint.libraries.flows import Link, Path, Slot
from dplint.semantics import limits
from dplint.semantics.conditions import can_run
from dplint.semantics.inputs import Input, inputs
from dplint.semantics.values import ALWAYS, Conditions, Site

_Answer = TypeVar("_Answer")

_NEW_CONTAINERS = (Link.SLICE, Link.ITEMS, Link.SHALLOW)
_WHOLE_INPUTS = (Link.COMPUTED, Link.SIZE, Link.CHOICE)


@dataclass(eq=False, slots=True)
class Step:
    """The traced value comes from what lies under the keys of `path` in the value of `site`.

    `links` and `conditions` are all that were met on the way. `store` is the assignment's target,
    the parameter or the call by which the value got from here to the `later` step.
    """

    site: Site
    path: Path = ()
    links: Link = Link.SAME
    conditions: Conditions = ALWAYS
    store: Site | None = None
    later: Step | None = None

    def route(self) -> Iterator[Step]:
        """This step and the later ones, back to the start."""
        step: Step | None = self
        while step:
            yield step
            step = step.later

    def back(self, source: Input) -> Step | None:
        """The step to one of the site's inputs. None if that fills another part than `path`."""
        site, link, taken, put, conditions, store = source
        if not all(map(_may_be_same, self.path, put)):
            return None
        rest = self.path[len(put) :]
        if len(put) > len(self.path):
            link |= Link.HOLDS
        elif link in _WHOLE_INPUTS:
            rest = ()
        elif rest and link in _NEW_CONTAINERS:
            # The container is new, but the entry that is traced is the same.
            is_moved = link is Link.ITEMS or (link is Link.SLICE and isinstance(rest[0], int))
            link, rest = Link.SAME, (Slot.ITEM, *rest[1:]) if is_moved else rest
        return Step(
            site, taken + rest, self.links | link, self.conditions | conditions, store, self
        )


def _may_be_same(wanted: Hashable, held: Hashable) -> bool:
    keys = (wanted, held)
    if wanted == held or any(isinstance(key, str) and key.startswith(".") for key in keys):
        return wanted == held
    if Slot.ITEM in keys:
        return any(key is Slot.ANY or isinstance(key, int) for key in keys)
    return Slot.ANY in keys or Slot.VALUE in keys


Inputs = Callable[[Step], Iterable[Input]]
"""Says what a step's value comes from. An empty answer ends the search there."""


def usual_inputs(step: Step) -> Iterable[Input]:
    return (each for each in inputs(step.site) if can_run(each.site))


class Trace:
    """The steps, nearest first. They are found as they are asked for, so stop when you can."""

    def __init__(self, starts: Iterable[Site | Step], along: Link, inputs_of: Inputs) -> None:
        self._steps = [each if isinstance(each, Step) else Step(each) for each in starts]
        self._seen = {(each.site, each.path, each.links) for each in self._steps}
        self._barred, self._inputs_of = ~int(along), inputs_of
        self._ends: list[Step] = []
        self._expanded = 0
        self._is_cut = False

    def __iter__(self) -> Iterator[Step]:
        for position, step in enumerate(self._steps):
            yield step
            if position == self._expanded:
                self._expanded += 1
                self._expand(step)

    @property
    def complete(self) -> bool:
        """False if a limit cut the search short. Then what it did not meet may still be there."""
        self._finish()
        return not self._is_cut

    @property
    def ends(self) -> list[Step]:
        """The steps that lead no further. A parameter among them has callers that are unknown."""
        self._finish()
        return self._ends

    def _finish(self) -> None:
        for _ in self:
            pass

    def _expand(self, step: Step) -> None:
        is_end = True
        for earlier in filter(None, map(step.back, self._inputs_of(step))):
            if (int(earlier.links) ^ int(step.links)) & self._barred:
                continue
            is_end, key = False, (earlier.site, earlier.path, earlier.links)
            if key in self._seen:
                continue
            if len(self._steps) < limits.BACKWARD_STEPS and len(earlier.path) <= limits.PATH_LENGTH:
                self._seen.add(key)
                self._steps.append(earlier)
            else:
                self._is_cut = True
        if is_end:
            self._ends.append(step)


def trace_back(
    starts: Iterable[Site | Step], along: Link = Link.SAME, inputs_of: Inputs = usual_inputs
) -> Trace:
    """Follows the values back, over the links in `along` and no others."""
    return Trace(starts, along, inputs_of)


class Fold(ABC, Generic[_Answer]):
    """For a question whose answer at a step is made of the answers at the steps before it.

    `answer` calls `of` for those. A cycle gets `nothing`, and so does a step past a limit,
    which makes the fold incomplete.
    """

    def __init__(self, nothing: _Answer) -> None:
        self._nothing = nothing
        self._known: dict[tuple[Site, Path], _Answer] = {}
        self.complete = True

    @abstractmethod
    def answer(self, step: Step) -> _Answer: ...

    def of(self, start: Site | Step) -> _Answer:
        step = start if isinstance(start, Step) else Step(start)
        key = (step.site, step.path)
        if key not in self._known:
            self._known[key] = self._nothing
            if len(self._known) <= limits.FOLD_STEPS and len(step.path) <= limits.PATH_LENGTH:
                self._known[key] = self.answer(step)
            else:
                self.complete = False
        return self._known[key]
