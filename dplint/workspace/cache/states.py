"""Whether a file is as it was."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import NamedTuple

from dplint.source.reading import read_bytes
from dplint.source.text import UnreadableError
from dplint.workspace.cache.storage import digest

# Some file systems keep times to two seconds, so a second write that soon would not show.
_COARSEST_CLOCK_NS = 2 * 10**9


class State(NamedTuple):
    """`stamp` saves reading the file. It is empty where it proves nothing."""

    stamp: str
    content: str


def state_of(path: str, earlier: State | None = None) -> State:
    try:
        status = os.stat(path)  # noqa: PTH116 (twice as fast)
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        if earlier and earlier.stamp == stamp:
            return earlier
        if changed_since(status, time.time_ns()):
            stamp = ""
    except OSError:
        stamp = ""
    try:
        return State(stamp, digest(read_bytes(Path(path))))
    except UnreadableError as error:
        return State("", str(error))


def changed_since(status: os.stat_result, moment_ns: int) -> bool:
    """True also where the clock is too coarse to tell."""
    return max(status.st_mtime_ns, status.st_ctime_ns) > moment_ns - _COARSEST_CLOCK_NS
