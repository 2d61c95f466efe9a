"""Puts a stream that keeps its place back to where it was before a peek."""

from contextlib import suppress
from typing import Any

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader import snapshots


class Rewind:
    def __init__(self) -> None:
        self._before: bytes | None = None
        self._after: bytes | None = None

    def begin(self, stream: Any, *, rewinds: bool, resumes: bool) -> None:
        before, after, self._before, self._after = self._before, self._after, None, None
        if resumes or not snapshots.is_stateful(stream):
            return
        if rewinds and before and after:
            left = fingerprint(snapshots.unpacked(after)["stream"], snapshots.DEPTH)
            if left == fingerprint(stream.state_dict(), snapshots.DEPTH):  # or the caller moved it
                stream.load_state_dict(snapshots.unpacked(before)["stream"])
        with suppress(Exception):  # it may have no state until it is opened
            self._before = snapshots.take({"stream": stream})

    def note(self, stream: Any, snapshot: bytes | None) -> None:
        """After each read."""
        if self._before:
            self._after = snapshot or snapshots.take({"stream": stream})
