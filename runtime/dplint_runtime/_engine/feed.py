"""The engine's data: which loader, which pass over it, and how to get back there."""

from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import Any

import torch

from dplint_runtime._device import DeviceLoader, move, move_each
from dplint_runtime._engine.inner import InnerPasses
from dplint_runtime._engine.reading import (
    AutoReading,
    PlainReading,
    apply_settings,
    is_stateful,
    own_state,
    read_settings,
    skip_to,
)
from dplint_runtime._loader.passes import before_pass
from dplint_runtime._parts import is_auto, is_iterable, length_of
from dplint_runtime._random import RandomState, capture, restore
from dplint_runtime._repeat import Repeat, reshuffle
from dplint_runtime._state import savable_copy

END = object()


def check_source(source: object) -> None:
    if not is_iterable(source) and not callable(source):
        raise TypeError(
            "Argument data should be iterable, or a callable from the epoch number to an "
            f"iterable, not {type(source).__name__}."
        )


class Feed:
    def __init__(self) -> None:
        self.source: Any = None
        self.loader: Any = None
        self.ran_out = False  # the last pass came to its end, and no new one has begun
        # Carried from each pass over an auto_dataloader to the next, whichever loader that is.
        self.loader_seed: int | None = None
        self.loader_epoch: int | None = None
        self._reading: AutoReading | PlainReading | None = None
        self._random_before_factory: RandomState | None = None
        self.set_source(None)

    @property
    def is_factory(self) -> bool:
        return self.source is not None and not is_iterable(self.source)

    @property
    def may_be_empty(self) -> bool:
        """With `even_batches=False`, a small dataset leaves some ranks without a batch."""
        return is_auto(self._core) and not self._core.sharding.even_batches

    def set_source(self, source: Any) -> None:
        self.source = source
        self.ran_out = False
        self._random_before_factory = None
        self._use(None if self.is_factory else source)

    def call_factory(self, epoch: int) -> None:
        self._random_before_factory = capture()
        loader = self.source(epoch)
        if not is_iterable(loader):
            raise TypeError(
                f"The data callable must return an iterable, but for epoch {epoch} it returned "
                f"{type(loader).__name__}."
            )
        self._use(loader)

    def _use(self, loader: Any) -> None:
        """Take our own wrappers off and do their work here, so that they hide no position."""
        self.drop_pass()
        self.loader = self._core = loader
        self._devices: list[torch.device] = []
        self._endless = False
        self._repeats = 0
        while type(self._core) in (DeviceLoader, Repeat):  # a subclass may do more
            if isinstance(self._core, DeviceLoader):
                self._devices.insert(0, self._core.device)
            else:
                self._endless = True
            self._core = self._core.loader

    def drop_pass(self) -> None:
        self.release()
        self._reading = None
        self._inner: InnerPasses | None = None
        self._is_held_back = False

    def release(self) -> None:
        """End the workers of the current pass, but remember its position."""
        if self._reading:
            self._reading.close()
        self._batches: Iterator[Any] = iter(())

    def next(self) -> Any:
        """The next batch, or END. A pass begins if none is under way."""
        if self._reading is None:
            self._begin_pass()
        token = before_pass.set(self._inner)
        try:
            batch = next(self._batches, END)
        finally:
            before_pass.reset(token)
        if batch is END:
            return self._end_pass()
        self._is_held_back = False
        self._reading.taken += 1  # type: ignore[union-attr]
        return batch

    def _end_pass(self) -> Any:
        was_empty = self._reading is not None and self._reading.taken == 0
        self.drop_pass()
        if not self._endless:
            self.ran_out = True
            return END
        if was_empty and self._repeats:  # the first pass may be the empty rest of a resumed one
            raise ValueError("repeat cannot go on: a whole pass over the loader gave no batch.")
        self._repeats += 1
        reshuffle(self._core, self._repeats)
        return self.next()

    def hold_back(self, batch: Any) -> None:
        """Make `batch`, which `next` has just returned, the next one again."""
        assert self._reading is not None
        self._batches = chain([batch], self._batches)
        self._reading.taken -= 1
        self._is_held_back = True

    def _begin_pass(self, saved: dict[str, Any] | None = None) -> None:
        core = self._core
        if is_auto(core):
            if saved and saved["auto"]:
                core.load_state_dict(saved["auto"])
            elif self.loader_epoch is not None:
                seed = self.loader_seed if core.sharding.seed_origin == "torch" else None
                core._cursor.suggest(seed, self.loader_epoch)
            self._reading = auto = AutoReading(core)
            self.loader_epoch = auto.start.epoch + 1
            if core.sharding.seed_origin == "torch":
                self.loader_seed = auto.start.seed
            if saved and saved["auto"]:
                auto.taken = saved["taken"]
            elif saved:
                skip_to(auto, saved["taken"], core)
        else:
            self._reading = self._read_plainly(saved)
        self.ran_out = False
        self._batches = self._reading.batches
        for device in self._devices:
            self._batches = move_each(self._batches, device)

    def _read_plainly(self, saved: dict[str, Any] | None) -> PlainReading:
        core = self._core
        if not is_stateful(core):  # or else what it wraps is its own business
            self._inner = InnerPasses(self, saved and saved.get("inner"))
        token = before_pass.set(self._inner)
        try:
            reading = PlainReading(repeat(None) if core is None else core, saved)
            if saved and core is not None:
                skip_to(reading, saved["taken"], core)
            return reading
        finally:
            before_pass.reset(token)

    def next_seed_and_epoch(self) -> tuple[int | None, int | None]:
        """What the next pass over an auto_dataloader would use, if it began now."""
        seed, epoch, core = self.loader_seed, self.loader_epoch, self._core
        if is_auto(core):
            upcoming = core._cursor.upcoming
            if seed is None and core.sharding.seed_origin == "torch":
                seed = core._seed_at(upcoming)
            if epoch is None or core._cursor.requested:
                epoch = upcoming.epoch
        return seed, epoch

    def batches_left(self) -> int | None:
        """In the pass under way, or else in the next one."""
        length = length_of(self.loader)
        if length is None:
            return None
        if is_auto(self._core):
            reading = self._reading
            at = reading.batches.position if isinstance(reading, AutoReading) else None
            if at is None and self.loader_epoch is None:
                at = self._core._cursor.upcoming  # the caller may have loaded a position
            return int(self._core._plan.count_steps(at.consumed if at else 0))
        return length - (self._reading.taken if self._reading else 0)

    def _lengths(self) -> dict[str, int | None]:
        # The length of an auto_dataloader may change with the job; its position does not.
        if is_auto(self._core):
            return {"loader": None, "dataset": self._core._dataset_length()}
        dataset = getattr(self._core, "dataset", None)
        return {"loader": length_of(self._core), "dataset": length_of(dataset)}

    def record(self, batch_in_hand: Any) -> dict[str, Any]:
        """This rank's part of the saved state. `batch_in_hand` is END between iterations."""
        holds_batch = batch_in_hand is not END
        core = self._core
        is_plain = core is not None and not is_auto(core)
        position = None
        if self._reading:
            self._reading.taken += self._is_held_back
            position = self._reading.record(holds_batch or self._is_held_back)
            self._reading.taken -= self._is_held_back
            position |= self._inner.record() if self._inner else {}
        return {
            "initial_seed": torch.initial_seed(),
            "random": capture(cuda=True),
            "random_before_factory": self._random_before_factory,
            "lengths": None if core is None else self._lengths(),
            "settings": read_settings(core) if is_plain else None,
            "finished_state": own_state(core) if is_plain and self.ran_out else None,
            # Fetching it again would augment it with other random numbers.
            "batch": savable_copy(batch_in_hand) if is_plain and holds_batch else None,
            "pass": position,
        }

    def resume(
        self, saved: Mapping[str, Any], epoch: int, *, mid_epoch: bool, holds_batch: bool
    ) -> Any:
        """Return to what `record` saw. Gives the batch that was in hand, or END."""
        before = capture(cuda=True)
        try:
            batch = self._find_position(saved, epoch, mid_epoch, holds_batch)
        except BaseException:
            self.drop_pass()
            restore(before)
            raise
        restore(saved["random"] or before)
        return batch

    def _find_position(
        self, saved: Mapping[str, Any], epoch: int, mid_epoch: bool, holds_batch: bool
    ) -> Any:
        self.drop_pass()
        # A finished epoch's loader matters only if the next one may share something with it.
        carries_over = saved["finished_state"] is not None or (
            saved["settings"] and any(saved["settings"].values())
        )
        if self.is_factory and (mid_epoch or carries_over):
            restore(saved["random_before_factory"])
            self.call_factory(epoch)
        mismatch = self._mismatch(saved)
        if mismatch and mid_epoch:
            raise ValueError(
                f"The state was saved in the middle of epoch {epoch}, {mismatch}. Give `run` that "
                "epoch's loader, or a callable from the epoch number to the loader."
            )
        if mismatch or self._core is None:
            return self.next() if holds_batch else END
        if saved["pass"] and (mid_epoch or not self.is_factory):
            self._begin_pass(saved["pass"])
        elif saved["finished_state"] is not None and is_stateful(self._core):
            self._core.load_state_dict(saved["finished_state"])
        batch = self.next() if holds_batch else END
        apply_settings(self._core, saved["settings"])
        if batch is not END and saved["batch"] is not None:
            batch = savable_copy(saved["batch"])
            return move(batch, self._devices[-1]) if self._devices else batch
        return batch

    def _mismatch(self, saved: Mapping[str, Any]) -> str | None:
        """How the loader differs from the one that was saved, as far as that shows."""
        if saved["lengths"] is None:
            return None
        if self._core is None:
            return "with data, and there is none now"
        is_from_stock = saved["initial_seed"] is None
        if not is_from_stock and (saved["settings"] is None) != is_auto(self._core):
            return "with a loader of another kind: only one of the two is an auto_dataloader"
        now = {**self._lengths(), "loader": length_of(self._core)}
        for name in ("dataset", "loader"):
            then = saved["lengths"][name]
            if then is not None and now[name] not in (None, then):
                return f"with a {name} of length {then}, but this one has length {now[name]}"
        return None
