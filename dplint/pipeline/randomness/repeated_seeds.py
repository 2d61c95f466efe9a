"""What is told of a seed that repeats, wherever it is set."""

from __future__ import annotations

import enum
from typing import NamedTuple

import libcst as cst

from dplint.pipeline.randomness.draws import Seeding
from dplint.semantics.values import Site


class Repeat(enum.Enum):
    WORKERS = "in every worker and every epoch"
    EPOCHS = "in every epoch"
    SAMPLES = "for every sample"


class Place(enum.Enum):
    WORKER_START = enum.auto()
    SAMPLE = enum.auto()
    STREAM = enum.auto()
    SAMPLER = enum.auto()
    EPOCH_LOOP = enum.auto()
    EPOCH_HOOK = enum.auto()


class RepeatedSeed(NamedTuple):
    """`sites` lead from the first of `seedings` out to the loader, the dataset or the loop."""

    place: Place
    repeat: Repeat
    seedings: list[Seeding]
    sites: list[Site]
    draw: Site | None
    certain: bool
    is_old_recipe: bool = False
    is_opt_in: bool = False
    """The loader gets the function only under a flag that is off, or for a run that is seeded
    and is not seen to have epochs."""

    @property
    def cause(self) -> cst.CSTNode | None:
        """Loaders that share a `worker_init_fn` share its findings."""
        if self.place is not Place.WORKER_START:
            return None
        return (self.sites[0] if self.repeat is Repeat.WORKERS else self.seedings[0].call).node

    @property
    def in_start_function(self) -> Site | None:
        """The place in the file of a `worker_init_fn`, which is the same for all of its loaders."""
        own = self.sites[:-1] if self.place is Place.WORKER_START else []
        return next((each for each in own if each.scope.module is own[-1].scope.module), None)

    @property
    def has_fix(self) -> bool:
        """Only a `for` loop has a variable for the epoch, which the fix adds to a global seed."""
        if self.place is not Place.EPOCH_LOOP:
            return self.place not in (Place.SAMPLER, Place.EPOCH_HOOK)
        return isinstance(self.sites[-1].node, cst.For) and bool(self.seedings[0].packages)
