"""Starts the `dplint` command."""

import gc
import sys
from contextlib import AbstractContextManager, nullcontext

from dplint.process.interruption import ended_by_signals
from dplint.process.stdout import guarded_stdout
from dplint.source.discovery import git_asked_once


def main() -> None:
    # What is loaded at the start stays, so searching it for garbage only costs time.
    gc.disable()
    try:
        with ended_by_signals(), guarded_stdout(), _discovery():
            _run()
    finally:
        gc.freeze()


def _discovery() -> AbstractContextManager[None]:
    return git_asked_once() if sys.argv[1:2] in (["check"], ["fix"]) else nullcontext()


def _run() -> None:
    if sys.argv[1:2] == ["check"]:
        from dplint.shortcut import passes_at_once

        if passes_at_once(sys.argv[2:]):
            print("All checks passed!")
            return
    from dplint.cli import main as command
    from dplint.process.deep_stack import ALLOCATIONS_PER_COLLECTION

    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    command(prog_name="dplint")


if __name__ == "__main__":
    main()
