"""Runs jobs in other processes, so that one that crashes or never ends costs only itself."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, NamedTuple, TypeVar

from dplint.deep_stack import on_deep_stack

MOST_SECONDS_PER_STEP = 120
_JOBS_PER_BATCH = 16

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
Work = Callable[[_Job, Callable[[str], None]], _Result]
"""Does a job, and tells its second argument the name of each step before it starts."""


class Lost(NamedTuple):
    """Stands for the result of a job whose process crashed, or was stopped at the time limit."""

    step: str
    cause: str


class _Worker(Generic[_Job, _Result]):
    def __init__(self, work: Work[_Job, _Result]) -> None:
        # A forked process starts with all that is loaded. macOS forks safely only without threads.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(work, theirs), daemon=True)
        self._process.start()
        theirs.close()
        self.jobs: deque[_Job] = deque()
        self.stretch: deque[_Job] = deque()
        self._begin("")

    def _begin(self, step: str) -> None:
        self._step, self.deadline = step, time.monotonic() + MOST_SECONDS_PER_STEP

    def give(self, jobs: list[_Job]) -> None:
        if not jobs:
            return
        self.jobs += jobs
        self._begin("")
        with suppress(OSError):  # `results` will find that the process has ended.
            self.pipe.send(jobs)

    def results(self) -> Iterator[tuple[_Job, _Result | Lost]]:
        """What has arrived. The worker is of no more use once it has given a `Lost`."""
        try:
            while self.jobs and self.pipe.poll():
                step, result = self.pipe.recv()
                self._begin(step)
                if not step:
                    yield self.jobs.popleft(), result
        except (EOFError, OSError):
            self.stop()
            yield (
                self.jobs.popleft(),
                Lost(self._step, f"crashed {_ending(self._process.exitcode)}"),
            )
            return
        if self.jobs and time.monotonic() > self.deadline:
            self.stop()
            cause = f"was stopped at the time limit of {MOST_SECONDS_PER_STEP} seconds"
            yield self.jobs.popleft(), Lost(self._step, cause)

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def in_workers(
    work: Work[_Job, _Result], jobs: Sequence[_Job], processes: int
) -> Iterator[tuple[_Job, _Result | Lost]]:
    """Each job with its result, in no set order.

    Neighbours in `jobs` tend to need the same files, so each worker has a stretch of its own.
    """
    waiting = deque(jobs)
    workers: list[_Worker[_Job, _Result]] = []
    try:
        while waiting or any(worker.jobs or worker.stretch for worker in workers):
            while len(workers) < min(processes, len(jobs)):
                workers.append(_Worker(work))
            for worker in workers:
                if not worker.jobs:
                    worker.stretch = worker.stretch or _next_stretch(waiting, workers)
                    count = min(len(worker.stretch) // 8 + 1, len(worker.stretch), _JOBS_PER_BATCH)
                    worker.give([worker.stretch.popleft() for _ in range(count)])
            busy = [worker for worker in workers if worker.jobs]
            due = min(worker.deadline for worker in busy)
            wait([worker.pipe for worker in busy], max(due - time.monotonic(), 0))
            for worker in busy:
                yield from worker.results()
                if worker.pipe.closed:
                    workers.remove(worker)
                    waiting += (*worker.jobs, *worker.stretch)
    finally:
        for worker in workers:
            worker.stop()


def _next_stretch(waiting: deque[_Job], workers: list[_Worker[_Job, Any]]) -> deque[_Job]:
    """All that nobody has, or else the far half of the longest stretch."""
    source = waiting or max((worker.stretch for worker in workers), key=len)
    count = len(source) if source is waiting else (len(source) + 1) // 2
    return deque(reversed([source.pop() for _ in range(count)]))


def _ending(exit_code: int) -> str:
    if exit_code < 0:
        return f"({signal.strsignal(-exit_code)})"
    return f"(exit code {exit_code})"


def _serve(work: Work[Any, Any], pipe: Connection) -> None:
    # The parent handles Ctrl-C for all, and a worker ends with it however it ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()

    gc.disable()  # The work frees its own cycles, and to search live trees takes a sixth of a run.

    def serve() -> None:
        while True:
            for job in pipe.recv():
                pipe.send(("", work(job, lambda step: pipe.send((step, None)))))

    with suppress(EOFError, BrokenPipeError):
        on_deep_stack(serve)


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
