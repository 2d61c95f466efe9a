"""Standard output that is full or closed ends any command with one line and exit code 2."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _Guard(io.RawIOBase):
    """Notes the first failure and drops the rest, since click would hide some and not others."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.failure = ""

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self._raw and self._raw.isatty())

    def fileno(self) -> int:
        return int(self._raw.fileno()) if self._raw else super().fileno()

    def write(self, data: Any) -> int:
        if self._raw is None:
            self.failure = os.strerror(errno.EBADF)
        try:
            while not self.failure:
                if (count := self._raw.write(data)) is not None:
                    return int(count)
                from select import select

                select([], [self._raw], [])  # A pipe that does not block is full for now.
        except OSError as error:
            self.failure = error.strerror or str(error)
        return len(data)


@contextmanager
def guarded_stdout() -> Iterator[None]:
    buffer = getattr(sys.stdout, "buffer", None)
    if sys.stdout is not None and buffer is None:  # A caller collects the text in memory.
        yield
        return
    guard = _Guard(getattr(buffer, "raw", buffer))
    encoding = sys.stdout.encoding if buffer else "utf-8"
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(guard), encoding, "backslashreplace", line_buffering=True
    )
    try:
        yield
    finally:
        sys.stdout.flush()
        if guard.failure:
            line = f"dplint: error: cannot write to standard output: {guard.failure}\n"
            with suppress(OSError):  # Past the buffer, which would fail again at exit.
                os.write(2, line.encode())
            sys.exit(2)
