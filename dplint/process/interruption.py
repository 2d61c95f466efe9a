"""Ctrl-C, SIGTERM and SIGHUP: they unwind the command, but wait for a step that must be whole."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


class Interrupted(BaseException):
    """Unlike a `KeyboardInterrupt`, click does not turn this into the exit code for findings."""


def stop_signals() -> list[int]:
    """One that is ignored, as under nohup, stays so."""
    known = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    return [each for each in known if signal.getsignal(each) not in (signal.SIG_IGN, None)]


@contextmanager
def ended_by_signals() -> Iterator[None]:
    """The first signal unwinds the block and then ends the process. A second ends it at once."""
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        if len(received) > 1:
            _end_by(number)
        raise Interrupted

    def on_unraisable(event: Any) -> None:
        # A finalizer that the signal happened to meet cannot pass the exception on.
        if received:
            _end_by(received[0])
        usual_hook(event)

    sys.unraisablehook = on_unraisable
    try:
        try:
            _handle_with(interrupt)
            yield
        finally:
            _handle_with(lambda number, frame: _end_by(number))
    finally:
        if received:
            _end_by(received[0])


@contextmanager
def signals_held() -> Iterator[list[int]]:
    """A signal that comes during the block is added to the list, and takes effect after it."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # No other is interrupted.
    usual = _handle_with(lambda number, frame: received.append(number)) if is_main else {}
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _handle_with(handler: Callable[[int, Any], None]) -> dict[int, Any]:
    return {number: signal.signal(number, handler) for number in stop_signals()}


def _end_by(number: int) -> NoReturn:
    """A shell ends its loop or script only if the command dies of the signal itself."""
    for each in stop_signals():
        signal.signal(each, signal.SIG_IGN)
    for worker in getattr(sys.modules.get("multiprocessing"), "active_children", list)():
        worker.kill()
        worker.join()
    signal.signal(number, signal.SIG_DFL)
    if sys.platform != "win32":
        with suppress(OSError):
            signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container is immune to its own signals.
