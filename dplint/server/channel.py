"""What the server and its workers send each other."""

from __future__ import annotations

import os
import pickle
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

HEADER = struct.Struct("!Q")
STOP = "stop"
"""Tells a worker that its answer is no longer wanted."""


class Question(NamedTuple):
    """Calls a method of the worker's `Checker`, once its workspace has taken the `changes`."""

    changes: dict[Path, bytes | None]
    method: str
    arguments: tuple[Any, ...]


class Step(NamedTuple):
    """What a worker is about to do, which may be its last."""

    path: Path
    name: str = "The parser"


class Answer(NamedTuple):
    value: Any = None
    error: Exception | None = None


def framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


def private_stdio() -> tuple[BinaryIO, BinaryIO]:
    """Takes over standard input and output. Whatever is printed from now on goes to stderr."""
    with Path(os.devnull).open("rb") as nothing:
        streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams
