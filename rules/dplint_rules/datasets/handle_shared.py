from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for dataset, handle in facts.shared_handles():
        loss = (
            "so they disturb each other's reads, which gives wrong samples or errors"
            if handle.corrupts
            else "which its library does not support: reads can fail, and it cannot be pickled "
            "for spawned workers"
        )
        remedy = (
            "Close it and set it to `None` before the workers start, and open it on first use in "
            "each worker"
        )
        if handle.is_refused:
            loss = "and open it again without closing that one, which lmdb 3 refuses"
            remedy = "Close the inherited environment before a worker opens its own"
        elif "LMDB" in handle.noun:
            remedy += (
                ". lmdb 3 refuses to open a path that is open in the process, also through an "
                "inherited handle or another dataset"
            )
        yield Report(
            facts.first_here(handle.places) or handle.opening,
            Severity.ADVICE if handle.is_tolerated else Severity.of(proved=handle.certain),
            f"The workers of `{dataset.name}` share one {handle.noun} that the main process "
            f"opened, {loss}",
            remedy,
            [
                (handle.opening, "opened here"),
                (handle.trigger, "this opens it before the workers start"),
                (handle.read, "read for each sample here"),
                (handle.loader, "the loader"),
            ],
            is_repeat=handle.is_repeat,
        )


RULE = Rule(
    code="DPL203",
    name="handle-shared",
    summary="Workers read through a file or connection that the main process opened.",
    harm="""
        Forked workers inherit one file position, so one worker's `seek` moves another's `read`.
        When two workers overlap like that, only 1 of their 2 records is right, with no error.
        Zip and `.npz` archives raise errors instead. HDF5 files, SQLite connections and lock-free
        LMDB environments often read correctly, but their libraries do not support use across a
        fork, and none of them can be pickled for spawned workers.
    """,
    reported="""
        A handle that is kept in an attribute, a container, a reader object or a module's variable
        before the workers start, and that per-sample code reads through. What is derived from it
        counts too, such as an HDF5 dataset or an LMDB transaction. So does a lazy handle that the
        constructor, `__len__` or a look at `dataset[0]` opens early. It is an error for files,
        archives and LMDB with its lock under two or more workers, and otherwise a warning. A
        lock-free LMDB is only advice if it is opened on demand or behind an option, or if no
        loader is in sight. So is a handle whose loaders have at most one worker, and one in a
        class with no dataset among its bases and no loader in sight. It is advice too if the
        project loops over an object of the class by itself, and is seen to hand none of them on.

        A reader class that datasets in several files use is reported once.
    """,
    fine="""
        Data that was read into memory, `mmap` and `os.pread`, and loaders without workers are
        fine. So is a handle that is closed when the workers start, and one that each worker opens
        again: on first use, after a check of the process id, in a `worker_init_fn`, or after
        `__getstate__` has dropped it under spawn. lmdb 3 refuses to open an environment again
        unless the worker first closes or drops the inherited one, so that is reported.
    """,
    bad="""
        from torch.utils.data import Dataset


        class Records(Dataset):
            def __init__(self, path):
                self.file = open(path, "rb")

            def __getitem__(self, index):
                self.file.seek(index * 16)
                return self.file.read(16)
    """,
    good="""
        from torch.utils.data import Dataset


        class Records(Dataset):
            def __init__(self, path):
                self.path, self.file = path, None

            def __getitem__(self, index):
                if self.file is None:
                    self.file = open(self.path, "rb")
                self.file.seek(index * 16)
                return self.file.read(16)
    """,
    triggers=("dataset", "datapipe", "__getitem__"),
    topics=(Topic.WORKERS,),
    check=check,
)
