"""Tries the caller's code in a fork, so that the program goes on as if it had never run."""

import builtins
import ctypes
import gc
import io
import mmap
import os
import pickle
import signal
import stat
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch

T = TypeVar("T")

_MOST_SECONDS = 5
_MOST_BYTES = 2**20
_MOST_BYTES_COPIED = 2**16
_MAP_FIXED = 0x10
_DESCRIPTORS = Path("/proc/self/fd")
_MAPPINGS = Path("/proc/self/maps")
_CHANGES_FILES = {"os.remove", "os.rename", "os.rmdir", "os.truncate", "shutil.rmtree"}


def in_a_fork(ask: Callable[[], T], *, may_write_shared: bool = False) -> T | None:
    """None if it raises or takes too long, or if the system is not Linux.

    With `may_write_shared`, it gets copies of small blocks of shared memory, such as an epoch's.
    """
    if not _MAPPINGS.exists():
        return None
    with mmap.mmap(-1, _MOST_BYTES) as answer:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of other threads, whose locks the alarm outlasts
                child = os.fork()
        except OSError:
            return None
        if not child:
            try:
                _isolate(answer, _MOST_BYTES_COPIED if may_write_shared else 0)
                answer.write(pickle.dumps(ask()))
            finally:
                os._exit(0)
        with suppress(ChildProcessError):  # a handler of the caller's has reaped it
            os.waitpid(child, 0)
        return pickle.loads(answer) if answer[0] else None


def allow_more_time() -> None:
    """In a fork that has made progress, and so is slow but not stuck."""
    signal.alarm(_MOST_SECONDS)


def refuse_connections() -> None:
    """In a fork that reads a stream, which may take its items from a queue."""

    def hook(event: str, _: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            raise PermissionError("A trial may not take items from a queue.")

    sys.addaudithook(hook)


def _isolate(answer: mmap.mmap, most_copied: int) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    allow_more_time()
    gc.disable()  # the parent's garbage is the parent's to finalise
    torch.set_num_threads(1)  # the threads of its pool were left behind
    nowhere = os.open(os.devnull, os.O_RDWR)
    for path in list(_DESCRIPTORS.iterdir()):
        with suppress(OSError):
            _detach(path, nowhere)
    _protect_shared_memory(ctypes.addressof(ctypes.c_char.from_buffer(answer)), most_copied)
    vars(builtins)["open"] = vars(io)["open"] = partial(_open_without_writing, open)
    vars(torch._C)["PyTorchFileWriter"] = None  # `torch.save` would get past the hook
    sys.addaudithook(_refuse_changes)


def _detach(path: Path, nowhere: int) -> None:
    """A fork shares each file's offset, and each connection, with its parent."""
    descriptor, own = int(path.name), nowhere
    kind = os.fstat(descriptor).st_mode
    if stat.S_ISDIR(kind):
        return
    if stat.S_ISREG(kind) and path.lstat().st_mode & stat.S_IRUSR:  # it is open for reading
        with suppress(OSError):
            own = os.open(path, os.O_RDONLY)
            os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
    os.dup2(own, descriptor)
    if own != nowhere:
        os.close(own)


def _protect_shared_memory(spared: int, most_copied: int) -> None:
    """The fork ends quietly if it writes to a shared counter or cache, or takes a shared lock."""
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGSEGV, libc._exit)
    for line in _MAPPINGS.read_bytes().splitlines():
        span, access = line.split()[:2]
        start, end = (int(address, 16) for address in span.split(b"-"))
        if access != b"rw-s" or start <= spared < end:
            continue
        block = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
        if end - start > most_copied or b"/dev/nvidia" in line:
            libc.mprotect(*block, mmap.PROT_READ)
            continue
        content = ctypes.string_at(start, end - start)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
        if libc.mmap(*block, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, ctypes.c_long(0)) == -1:
            raise OSError("Shared memory could not be copied.")
        ctypes.memmove(start, content, len(content))


def _open_without_writing(opener: Any, file: Any, mode: str = "r", *args: Any, **more: Any) -> Any:
    is_written = not isinstance(file, int) and set(mode) & set("wax")
    return opener(os.devnull if is_written else file, mode.replace("x", "w"), *args, **more)


def _refuse_changes(event: str, args: tuple[Any, ...]) -> None:
    is_named = event == "open" and not isinstance(args[0], int) and args[0] != os.devnull
    if event in _CHANGES_FILES or (is_named and args[2] & (os.O_WRONLY | os.O_RDWR)):
        raise PermissionError("A trial may not change files.")
