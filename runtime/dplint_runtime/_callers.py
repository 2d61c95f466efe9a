"""What only the stack can say: whether Lightning is reading a loader, and who made a call."""

import inspect
import linecache
import sysconfig
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from dplint_runtime._random import derive_seed

LIGHTNING_PACKAGES = ("lightning.pytorch", "pytorch_lightning")
_LOOPS = tuple(f"{package}.loops." for package in LIGHTNING_PACKAGES)
_OWN_LOOPS = (f"{__package__}._engine.", f"{__package__}._repeat")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")

# Set by NoPrefetchCallback while it steers Lightning. A fetcher that Lightning would read ahead of
# calls it at the start of a pass, and makes no batch if it returns False.
lightning_gate: ContextVar[Callable[[], bool] | None] = ContextVar("lightning_gate", default=None)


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


def is_in_runtimes_loop() -> bool:
    """Whether the engine or `repeat` led to this call. They train on what they take."""
    frame = inspect.currentframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(_OWN_LOOPS):
        frame = frame.f_back
    return frame is not None


def is_in_next_of_iter() -> bool:
    """Whether the nearest line outside the runtime is written as `next(iter(...))`."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame = frame.f_back
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno) if frame else ""
    return "next(iter(" in line


def call_site(*, in_libraries: bool = True) -> int:
    """Equal on ranks that took the same way to here. Leaves out paths, which differ by node."""
    lines = []
    frame = inspect.currentframe()
    while frame:
        path = frame.f_code.co_filename
        is_ours = frame.f_globals.get("__name__", "").startswith(f"{__package__}.")
        is_library = is_ours or path.startswith(_STANDARD_LIBRARY) or "-packages" in path
        # The probe may watch one node only.
        if not path.startswith("<dplint probe") and (in_libraries or not is_library):
            lines.append(f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    return derive_seed(*lines)
