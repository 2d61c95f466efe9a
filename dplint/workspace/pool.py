"""Runs jobs in other processes, so that one that crashes or never ends costs only itself."""

from __future__ import annotations

import gc
import mmap
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, NamedTuple, TypeVar

from dplint.process.deep_stack import on_deep_stack
from dplint.process.interruption import signals_held, stop_signals

MOST_SECONDS_PER_STEP = 120
_SECONDS_BETWEEN_LOOKS = 0.5
_JOBS_PER_BATCH = 16
_NOTE_BYTES = 64
# A forked process starts with all that is loaded. macOS forks safely only without threads.
_FORKS = sys.platform == "linux"

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
Work = Callable[[_Job, Callable[[str], None]], _Result]
"""Does a job, and tells its second argument the name of each step before it starts."""


class Lost(NamedTuple):
    """Stands for the result of a job whose process crashed, or was stopped at the time limit."""

    step: str
    cause: str


class _Worker(Generic[_Job, _Result]):
    """Jobs go by their numbers. The process notes its job and step in shared memory."""

    def __init__(self, work: Work[_Job, _Result], jobs: Sequence[_Job]) -> None:
        context: Any = multiprocessing.get_context("fork" if _FORKS else None)
        self._note = mmap.mmap(-1, _NOTE_BYTES) if _FORKS else context.RawArray("c", _NOTE_BYTES)
        self.pipe, theirs = context.Pipe()
        arguments = work, jobs, theirs, self._note
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        with signals_held():  # The process must not begin with a handler that raises.
            self._process.start()
        theirs.close()
        self.batch: list[int] = []
        self.stretch: deque[int] = deque()
        self._jobs_begun = 0
        self._last_seen, self._deadline = b"", 0.0

    def start_batch(self) -> None:
        """Batches start small, as the first jobs take longest and a batch cannot be shared out."""
        count = min(len(self.stretch) // 8 + 1, self._jobs_begun // 8 + 1, _JOBS_PER_BATCH)
        self.batch = [self.stretch.popleft() for _ in range(count) if self.stretch]
        self._jobs_begun += len(self.batch)
        if self.batch:
            _write(self._note, self.batch[0], "")
            with suppress(OSError):  # `results` will find that the process has ended.
                self.pipe.send(self.batch)

    def results(self) -> list[tuple[int, _Result | Lost]]:
        """Those of the batch, once it is done. The worker is of no more use after a `Lost`."""
        try:
            if self.pipe.poll():
                results, self.batch = list(zip(self.batch, self.pipe.recv(), strict=True)), []
                return results
        except (EOFError, OSError):
            self.stop()
            return [self._lose(f"crashed {ending(self._process.exitcode)}")]
        if self._note[:] != self._last_seen:
            self._last_seen = self._note[:]
            self._deadline = time.monotonic() + MOST_SECONDS_PER_STEP
        elif time.monotonic() > self._deadline:
            self.stop()
            return [self._lose(f"was stopped at the time limit of {MOST_SECONDS_PER_STEP} seconds")]
        return []

    def _lose(self, cause: str) -> tuple[int, Lost]:
        number, _, step = self._note[:].decode(errors="replace").partition(" ")
        self.batch.remove(int(number))
        return int(number), Lost(step.strip(), cause)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def in_workers(
    work: Work[_Job, _Result], groups: Iterable[Sequence[_Job]], processes: int
) -> Iterator[tuple[_Job, _Result | Lost]]:
    """Each job with its result, in no set order.

    The jobs of a group need the same files, so a group is split only when no other is left.
    """
    jobs: list[_Job] = []
    waiting: list[deque[int]] = []
    for group in sorted(groups, key=len):
        waiting.append(deque(range(len(jobs), len(jobs) + len(group))))
        jobs += group
    workers: list[_Worker[_Job, _Result]] = []
    try:
        while any(waiting) or any(worker.batch or worker.stretch for worker in workers):
            while len(workers) < min(processes, len(jobs)):
                workers.append(_Worker(work, jobs))
            for worker in (each for each in workers if not each.batch):
                worker.stretch = worker.stretch or _next_stretch(waiting, workers)
                worker.start_batch()
            busy = [worker for worker in workers if worker.batch]
            wait([worker.pipe for worker in busy], _SECONDS_BETWEEN_LOOKS)
            for worker in busy:
                yield from ((jobs[number], result) for number, result in worker.results())
                if worker.pipe.closed:
                    workers.remove(worker)
                    waiting += filter(None, [deque((*worker.batch, *worker.stretch))])
    finally:
        for worker in workers:
            worker.stop()


def _next_stretch(waiting: list[deque[int]], workers: list[_Worker[Any, Any]]) -> deque[int]:
    """The largest group that nobody has, or else the far half of the longest stretch."""
    if waiting:
        return waiting.pop()
    longest = max((worker.stretch for worker in workers), key=len)
    return deque(reversed([longest.pop() for _ in range((len(longest) + 1) // 2)]))


def _write(note: Any, number: int, step: str) -> None:
    note[:] = f"{number} {step}".encode().ljust(_NOTE_BYTES)[:_NOTE_BYTES]


def ending(exit_code: int) -> str:
    if exit_code < 0:
        return f"({signal.strsignal(-exit_code)})"
    return f"(exit code {exit_code})"


def _serve(work: Work[Any, Any], jobs: Sequence[Any], pipe: Connection, note: Any) -> None:
    # The parent handles Ctrl-C for all, and a worker ends with it however it ends.
    for number in stop_signals():
        signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()

    gc.disable()  # The work frees its own cycles, and to search live trees takes a sixth of a run.

    def do(number: int) -> Any:
        _write(note, number, "")
        return work(jobs[number], partial(_write, note, number))

    def serve() -> None:
        while True:
            pipe.send([do(number) for number in pipe.recv()])

    with suppress(EOFError, ConnectionError):
        on_deep_stack(serve)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
