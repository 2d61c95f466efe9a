"""Notices changes on the disk, which Helix and Neovim on Linux do not report."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from dplint.server.documents import CHECKED_SUFFIXES
from dplint.source.discovery import files_under

FOLLOWED_SUFFIXES = (*CHECKED_SUFFIXES, "setup.cfg", "requirements.txt", ".gitignore")
_NANOSECONDS_OF_A_TICK = 2 * 10**7  # File times come from a coarse clock.

_Stamp = tuple[int, int, int]


class Disk:
    """Compares the size and times of each file with those of the last look."""

    def __init__(self) -> None:
        self._seen: dict[Path, dict[Path, _Stamp]] = {}
        self._last_look = time.time_ns()

    def changes(self, roots: Iterable[Path], files: Iterable[Path]) -> set[Path]:
        """Of all under the `roots`, and of some more `files`, which need not exist."""
        since, self._last_look = self._last_look - _NANOSECONDS_OF_A_TICK, time.time_ns()
        now = {each: dict(_stamps(files_under(each, FOLLOWED_SUFFIXES))) for each in roots}
        now |= {each: dict(_stamps([each])) for each in files}
        changed: set[Path] = set()
        for place, stamps in now.items():
            if place in self._seen:
                changed.update(path for path, _ in self._seen[place].items() ^ stamps.items())
            else:  # A worker may have read these since the last look.
                changed.update(path for path, stamp in stamps.items() if stamp[0] > since)
        self._seen = now
        return changed


def _stamps(paths: Iterable[Path]) -> Iterator[tuple[Path, _Stamp]]:
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 (twice as fast)
        except OSError:
            continue
        yield path, (status.st_ctime_ns, status.st_mtime_ns, status.st_size)
