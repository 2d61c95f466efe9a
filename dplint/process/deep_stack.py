"""Room for libcst's parser and printer, which recurse once for each term of an expression."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

_STACK_BYTES = (255 if sys.platform == "win32" else 512) * 2**20  # Windows allows no more.
_RECURSION_LIMIT = 200_000
_SLOTS_FOR_FRAMES = 2**18
# Trees live to the end of the run, so looking for garbage among them often is wasted time.
ALLOCATIONS_PER_COLLECTION = 500_000


def on_deep_stack(function: Callable[[], _Result]) -> _Result:
    results: list[_Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)

    # Python keeps its frames in blocks, which it maps and unmaps whenever the calls cross the end
    # of one. This frame takes just over half of a large block, and leaves the rest to its callees.
    run.__code__ = run.__code__.replace(co_stacksize=_SLOTS_FOR_FRAMES)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION, 50, 1000)
    usual_limit, usual_size = sys.getrecursionlimit(), threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(usual_limit, _RECURSION_LIMIT))
    thread = threading.Thread(target=run, daemon=True)  # So that Ctrl-C need not wait for it.
    try:
        thread.start()
    finally:
        threading.stack_size(usual_size)
    thread.join()
    # On a stack of the usual size, this limit would turn a RecursionError into a crash.
    sys.setrecursionlimit(usual_limit)
    if errors:
        raise errors[0]
    return results[0]
