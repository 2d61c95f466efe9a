"""Warnings that point at the caller's code."""

import inspect
import warnings


def warn(message: str) -> None:
    """Warn from the first frame outside this package, however deep the call is."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "dplint_runtime":
        frame = frame.f_back
        level += 1
    warnings.warn(message, stacklevel=level)
