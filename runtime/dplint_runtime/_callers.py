"""Lightning tells a loader nothing about who reads it, so only the stack can say."""

import inspect
from typing import Any, NamedTuple

LIGHTNING_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_LOOPS = tuple(f"{package}.loops." for package in LIGHTNING_PACKAGES)


class LightningFetch(NamedTuple):
    epoch: int  # the one that it gives to `set_epoch`
    reads_ahead: bool  # it is filling its buffer, and will stay one batch ahead of the step


def lightning_training_fetch() -> LightningFetch | None:
    """The fetch of a training batch by a Lightning Trainer that led to this call, if one did."""
    fetching_in = None
    frame = inspect.currentframe()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_LOOPS):
            if not module.endswith(".fetchers"):
                if fetching_in is None or not module.endswith(
                    (".fit_loop", ".training_epoch_loop")
                ):
                    return None
                return LightningFetch(_epoch(frame.f_locals.get("self")), fetching_in == "__iter__")
            fetching_in = frame.f_code.co_name
        frame = frame.f_back
    return None


def _epoch(loop: Any) -> int:
    try:
        # Not `trainer.current_epoch`, which lags behind just after a checkpoint is loaded.
        return int(loop.trainer.fit_loop.epoch_progress.current.processed)
    except AttributeError:
        return 0
