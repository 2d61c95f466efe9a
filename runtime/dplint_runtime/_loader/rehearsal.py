"""What a stream would be in another worker, found out in a fork so that this one stays as it is."""

import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dplint_runtime._fingerprint import fingerprint

_MOST_SECONDS = 5
_ENDS = 16
_DEPTH = 4
_LEFT_OUT = re.compile("seed|^__", re.IGNORECASE)


def in_a_fork(ask: Callable[[], int]) -> int | None:
    """None if it raises or takes too long, or if the system cannot fork."""
    if not hasattr(os, "fork"):
        return None
    reading, writing = os.pipe()
    with open(reading, "rb", 0) as answers, open(writing, "wb", 0) as to_parent:  # noqa: PTH123
        try:
            child = os.fork()
        except OSError:
            return None
        if not child:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_MOST_SECONDS)
                to_parent.write(b"%d" % ask())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        os.set_blocking(reading, False)  # a process that the child started may hold the pipe open
        answer = answers.read(64)
    return int(answer) if answer else None


def setup_mark(stream: Any, init: Callable[[int], None] | None) -> int:
    """Of the places where `init` can leave word of a worker's part. Seeds do not count."""
    if init is None:
        return 0
    functions = getattr(init, "func", init), type(stream).__iter__
    modules = [getattr(function, "__globals__", {}) for function in functions]
    values = [
        *getattr(stream, "__dict__", {}).items(),
        *os.environ.items(),
        *(item for module in modules for item in list(module.items()) if _is_plain(item[1])),
    ]
    return sum(_mark(name, value) for name, value in values if not _LEFT_OUT.search(name))


def _mark(name: str, value: Any) -> int:
    with suppress(Exception):  # the caller's objects may refuse anything
        if isinstance(value, list | tuple):
            value = [len(value), *value[:_ENDS], *value[-_ENDS:]]
        return fingerprint([name, value], _DEPTH)
    return 0


def _is_plain(value: object) -> bool:
    return type(value) in (int, str, list, tuple, dict, range)
