"""A process that holds a workspace and answers the server's questions, one at a time."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import BinaryIO

from dplint.errors import SetupError
from dplint.process.deep_stack import on_deep_stack
from dplint.server.channel import HEADER, STOP, Answer, Question, Step, framed, private_stdio
from dplint.server.checker import Checker
from dplint.source.edits import NoFixError

# Each edit leaves a few cycles, and on the deep stack Python itself hardly ever looks for them.
_CHANGES_PER_COLLECTION = 200


class _Stopped(BaseException):
    """Unlike an `Exception`, it is not taken for a bug in the rule that it interrupts."""


class _Worker:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._questions: SimpleQueue[Question] = SimpleQueue()
        self._is_stopped = False
        self._checker = Checker(self._announce)

    def listen(self) -> None:
        """Ends the process when the server has ended, even in the middle of a rule."""
        try:
            while header := self._incoming.read(HEADER.size):
                message = pickle.loads(self._incoming.read(*HEADER.unpack(header)))
                self._is_stopped = message == STOP
                if not self._is_stopped:
                    self._questions.put(message)
        finally:
            os._exit(0)

    def serve(self) -> None:
        changes = 0
        while True:
            question = self._questions.get()
            self._send(self._answer(question))
            if (changes := changes + len(question.changes)) > _CHANGES_PER_COLLECTION:
                changes = 0
                gc.collect()

    def _answer(self, question: Question) -> Answer:
        self._checker.update(question.changes)
        try:
            return Answer(getattr(self._checker, question.method)(*question.arguments))
        except _Stopped:
            return Answer()
        except (SetupError, NoFixError) as error:
            return Answer(error=error)

    def _announce(self, step: Step) -> None:
        if self._is_stopped:
            raise _Stopped
        self._send(step)

    def _send(self, message: Step | Answer) -> None:
        self._outgoing.write(framed(message))
        self._outgoing.flush()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It is meant for the server.
    worker = _Worker(*private_stdio())
    threading.Thread(target=worker.listen, daemon=True).start()
    gc.disable()
    import_module("dplint.checks.facts")
    gc.freeze()  # What is loaded stays, so searching it for garbage only costs time.
    gc.enable()
    try:
        with suppress(BrokenPipeError):
            on_deep_stack(worker.serve)
    except BaseException:
        traceback.print_exc()
    os._exit(1)  # The workspace may be half updated, so the server starts another worker.
