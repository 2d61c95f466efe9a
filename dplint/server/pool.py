"""Gives questions to workers, so that a file that is slow or crashes holds up no other.

One worker does everything for as long as it keeps up, since it has the project in memory. Once
something has proved slow, the first worker is kept for urgent jobs and the others do the rest.
"""

from __future__ import annotations

import asyncio
import enum
import pickle
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dplint.server.channel import HEADER, STOP, Answer, Question, Step, framed
from dplint.workspace.pool import MOST_SECONDS_PER_STEP, ending

_MOST_WORKERS = 3
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_STOP = 2.0
# With `-m`, a `queue.py` in the user's folder would be imported in place of Python's own.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from dplint.server.worker import main; main()"


class Patience(float, enum.Enum):
    """For how many seconds a job waits behind another. The least patient goes first."""

    URGENT = 1.0
    BACKGROUND = 5.0


class LostError(Exception):
    """The worker crashed, or was stopped at the time limit."""

    def __init__(self, step: Step, cause: str) -> None:
        super().__init__(f"{step.name} {cause}")
        self.path = step.path


@dataclass
class Job:
    """Jobs with the same `subject` run in turn, so that one slow file takes only one worker."""

    subject: Hashable
    patience: Patience
    path: Path
    method: str
    arguments: tuple[Any, ...]
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)


class _Worker:
    def __init__(self, on_answer: Callable[[_Worker], None]) -> None:
        self.job: Job | None = None
        self.stale: set[Path] = set()
        self.has_ended = False
        self._on_answer = on_answer
        self._known: dict[Path, bytes] = {}
        self._outgoing: list[bytes] = []
        self._process: asyncio.subprocess.Process | None = None
        self._step = Step(Path())
        self._job_began = self._step_began = time.monotonic()
        self._is_stopping = self._has_spoken = False
        self._task = asyncio.ensure_future(self._run())

    @property
    def seconds(self) -> float:
        """Since its latest job began."""
        return time.monotonic() - self._job_began

    @property
    def step_seconds(self) -> float:
        return time.monotonic() - self._step_began

    def is_worth_waiting_for(self, job: Job) -> bool:
        """An unwanted job ends with its step. Another worker would have to read the project."""
        if self.job is None or not self._has_spoken:
            return True
        return (self.step_seconds if self.job.answer.done() else self.seconds) < job.patience

    def begin(self, job: Job, unsaved: dict[Path, bytes]) -> None:
        changes: dict[Path, bytes | None] = dict.fromkeys({*self.stale, *self._known} - {*unsaved})
        changes |= {path: data for path, data in unsaved.items() if self._known.get(path) != data}
        self.job, self.stale, self._known, self._is_stopping = job, set(), unsaved, False
        self._step = Step(job.path)
        self._job_began = self._step_began = time.monotonic()
        self._send(Question(changes, job.method, job.arguments))

    def supervise(self) -> None:
        if self.job and self.step_seconds > MOST_SECONDS_PER_STEP:
            self.end(f"was stopped at the time limit of {MOST_SECONDS_PER_STEP} seconds")
        elif self.job and self.job.answer.done() and not self._is_stopping:
            self._is_stopping = True
            self._send(STOP)

    def end(self, cause: str = "") -> None:
        """Its job fails if there is a `cause`."""
        self.has_ended = True
        if cause:
            self._deliver(Answer(error=LostError(self._step, cause)))
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()

    def _send(self, *messages: object) -> None:
        self._outgoing += map(framed, messages)
        if self._process and self._process.stdin:
            self._process.stdin.write(b"".join(self._outgoing))
            self._outgoing.clear()

    def _deliver(self, answer: Answer) -> None:
        if self.job and not self.job.answer.done():
            if answer.error:
                self.job.answer.set_exception(answer.error)
            else:
                self.job.answer.set_result(answer.value)

    async def _run(self) -> None:
        pipe = asyncio.subprocess.PIPE
        try:
            process = self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-c", _PROGRAM, *sys.path, stdin=pipe, stdout=pipe
            )
        except OSError as error:
            self.end(f"could not be started ({error.strerror})")
            return
        assert process.stdout
        self._send()
        with suppress(asyncio.IncompleteReadError):
            while not self.has_ended:
                [size] = HEADER.unpack(await process.stdout.readexactly(HEADER.size))
                self._receive(pickle.loads(await process.stdout.readexactly(size)))
        if self.has_ended:
            self.end()
        exit_code = await process.wait()
        self.end("" if self.has_ended else f"crashed {ending(exit_code)}")

    def _receive(self, message: Step | Answer) -> None:
        if not self._has_spoken:  # Another worker would take as long to start.
            self._has_spoken, self._job_began = True, time.monotonic()
        if isinstance(message, Step):
            self._step, self._step_began = message, time.monotonic()
        elif not self.has_ended:
            self._deliver(message)
            self._on_answer(self)


class Pool:
    """`unsaved` gives the contents of the open files."""

    def __init__(self, unsaved: Callable[[], dict[Path, bytes]]) -> None:
        self._unsaved = unsaved
        self._workers: list[_Worker] = []
        """The first is that for urgent jobs."""
        self._waiting: list[Job] = []
        self._longest: dict[Hashable, float] = defaultdict(float)
        self._timer: asyncio.TimerHandle | None = None

    async def ask(self, job: Job) -> Any:
        """If this is cancelled, the worker stops before its next rule."""
        self._waiting.append(job)
        self._dispatch()
        try:
            return await job.answer
        finally:
            self._look_in(0)  # By then, whoever has waited has asked the next question.

    def note_changes_on_disk(self, paths: Iterable[Path]) -> None:
        for path in paths:
            for worker in self._workers:
                worker.stale.add(path)

    def keep_a_worker_for_urgent_jobs(self) -> None:
        if len(self._workers) == 1:
            self._workers.append(_Worker(self._free))

    def close(self) -> None:
        for worker in self._workers:
            worker.end()

    def _free(self, worker: _Worker) -> None:
        if job := worker.job:
            self._longest[job.subject] = max(self._longest[job.subject], worker.seconds)
        worker.job = None
        self._look_in(0)

    def _look_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._dispatch)

    def _dispatch(self) -> None:
        for worker in self._workers:
            worker.supervise()
        self._workers = [each for each in self._workers if not each.has_ended]
        waiting, self._waiting = sorted(self._waiting, key=lambda job: job.patience), []
        for job in (each for each in waiting if not each.answer.done()):
            if found := self._worker_for(job):
                found.begin(job, self._unsaved())
            else:
                self._waiting.append(job)
        if self._waiting or any(each.job for each in self._workers):
            self._look_in(_SECONDS_BETWEEN_LOOKS)

    def _worker_for(self, job: Job) -> _Worker | None:
        """None if the job has to wait."""
        is_urgent, workers = job.patience is Patience.URGENT, self._workers
        for each in list(workers):
            if each.job and each.job.subject == job.subject:
                # The edit may have removed what makes it slow. If not, the next try gets longer.
                allowed = max(_SECONDS_TO_STOP, 2 * self._longest[job.subject])
                if not (is_urgent and each.job.answer.done() and each.step_seconds > allowed):
                    return None
                self._dismiss(each)
        usual = workers[:1] if is_urgent else workers[1:] or workers
        if idle := next((each for each in usual if not each.job), None):
            return idle
        if any(each.is_worth_waiting_for(job) for each in usual):
            return None
        if is_urgent and (idle := next((each for each in workers if not each.job), None)):
            workers.remove(idle)
        elif is_urgent and len(workers) == _MOST_WORKERS:
            self._dismiss(min(workers, key=lambda each: each.seconds))
        elif len(workers) == _MOST_WORKERS:
            return None
        chosen = idle or _Worker(self._free)
        workers.insert(0 if is_urgent else len(workers), chosen)
        return chosen

    def _dismiss(self, worker: _Worker) -> None:
        if job := worker.job:
            job.patience = Patience.BACKGROUND  # So that it cannot dismiss another in turn.
            self._waiting.append(job)
        self._free(worker)
        worker.end()
        self._workers.remove(worker)
