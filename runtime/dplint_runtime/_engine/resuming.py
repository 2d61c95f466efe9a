"""One rank's part of the saved state: its generators and its place in the data, out and back."""

from collections.abc import Mapping
from typing import Any

import torch

from dplint_runtime._engine.feed import END, Feed
from dplint_runtime._engine.reading import apply_settings, is_stateful, own_state, read_settings
from dplint_runtime._parts import is_auto, length_of
from dplint_runtime._random import capture, restore
from dplint_runtime._state import savable_copy

_CARRIED_OVER = ("generators", "epochs", "workers_alive")


def record(feed: Feed, batch_in_hand: Any) -> dict[str, Any]:
    """`batch_in_hand` is END between iterations."""
    holds_batch = batch_in_hand is not END
    core = feed.core
    is_plain = core is not None and not is_auto(core)
    position = feed.record_pass(holds_batch)
    is_between_passes = is_auto(core) and position is None and not feed.is_factory
    carried = core._carried_state() if is_between_passes else None
    return {
        "initial_seed": torch.initial_seed(),
        "independent_seeds": feed.independent_seeds,
        "random": capture(cuda=True),
        "random_before_factory": feed.random_before_factory,
        "lengths": None if core is None else _lengths(core),
        "settings": read_settings(core) if is_plain else None,
        "finished_state": own_state(core) if is_plain and feed.ran_out else carried,
        # Fetching it again would augment it with other random numbers.
        "batch": savable_copy(batch_in_hand) if is_plain and holds_batch else None,
        "pass": position,
    }


def resume(
    feed: Feed, saved: Mapping[str, Any], epoch: int, *, mid_epoch: bool, holds_batch: bool
) -> Any:
    """Return to what `record` saw. Gives the batch that was in hand, or END."""
    before = capture(cuda=True)
    try:
        batch = _find_position(feed, saved, epoch, mid_epoch, holds_batch)
    except BaseException:
        feed.drop_pass()
        restore(before)
        raise
    restore(saved["random"] or before)
    feed.compare_workers(saved["settings"])
    return batch


def _find_position(
    feed: Feed, saved: Mapping[str, Any], epoch: int, mid_epoch: bool, holds_batch: bool
) -> Any:
    feed.drop_pass()
    # A finished epoch's loader matters only if the next one may share something with it.
    carries_over = saved["finished_state"] is not None or (
        saved["settings"] and any(map(saved["settings"].get, _CARRIED_OVER))
    )
    was_reopened = mid_epoch and _is_from_stock(saved) and feed.loader is not None
    if feed.is_factory and (mid_epoch or carries_over) and not was_reopened:
        restore(saved["random_before_factory"])
        feed.call_factory(epoch)
    mismatch = _mismatch(feed.core, saved)
    if mismatch and mid_epoch:
        raise ValueError(
            f"The state was saved in the middle of epoch {epoch}, {mismatch}. Give `run` that "
            "epoch's loader, or a callable from the epoch number to the loader."
        )
    if mismatch or feed.core is None:
        return feed.next() if holds_batch else END
    if saved["pass"] and (mid_epoch or not feed.is_factory):
        feed.begin_pass(saved["pass"])
    elif saved["finished_state"] is not None and is_stateful(feed.core):
        feed.core.load_state_dict(saved["finished_state"])
    batch = feed.next() if holds_batch else END
    apply_settings(feed.core, saved["settings"])
    if batch is not END and saved["batch"] is not None:
        return feed.on_device(savable_copy(saved["batch"]))
    return batch


def _mismatch(core: Any, saved: Mapping[str, Any]) -> str | None:
    """How the loader differs from the one that was saved, as far as that shows."""
    if saved["lengths"] is None:
        return None
    if core is None:
        return "with data, and there is none now"
    if not _is_from_stock(saved) and (saved["settings"] is None) != is_auto(core):
        return "with a loader of another kind: only one of the two is an auto_dataloader"
    now = {**_lengths(core), "loader": length_of(core)}
    for name in ("dataset", "loader"):
        then = saved["lengths"][name]
        if then is not None and now[name] not in (None, then):
            return f"with a {name} of length {then}, but this one has length {now[name]}"
    return None


def _is_from_stock(saved: Mapping[str, Any]) -> bool:
    return saved["initial_seed"] is None


def _lengths(core: Any) -> dict[str, int | None]:
    # The length of an auto_dataloader may change with the job; its position does not.
    if is_auto(core):
        return {"loader": None, "dataset": core._dataset_length()}
    dataset = getattr(core, "dataset", None)
    return {"loader": length_of(core), "dataset": length_of(dataset)}
