from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for loader, found in facts.unsendables():
        method = found.method
        severity = Severity.of(proved=found.has_workers and method.site is not None)
        when = f"under `{method.name}`" if method.name else "on macOS, Windows and Python 3.14"
        if found.argument:
            message = f"A {found.what} cannot be pickled, so the workers fail to start {when}"
            remedy = "Define it at the top of a module, and bind arguments with `functools.partial`"
        else:
            message = f"Each worker runs this script again {when}, and fails when it gets here"
            remedy = 'Put the script\'s work under `if __name__ == "__main__":`'
        yield Report(
            facts.nearest_here([found.argument or found.site, loader.site]),
            severity if method.pickles else Severity.ADVICE,
            message,
            remedy,
            [
                (found.site, "it is defined here"),
                (loader.site, "the workers are started here"),
                (method.site, "the start method is chosen here"),
            ],
            cause=found.site.node,
        )


RULE = Rule(
    code="DPL207",
    name="unpicklable-for-workers",
    summary="A loader's workers can be started only by a fork.",
    harm="""
        Under `spawn` and `forkserver`, the defaults on macOS, Windows and Python 3.14, a worker
        imports the script again and is sent the dataset and its functions by pickle. With a lambda
        among them the loader raises, and 0 of 64 samples arrive.
    """,
    reported="""
        dplint reports a lambda, a local function or a local class in the `collate_fn`,
        `worker_init_fn`, dataset or transforms of a loader with workers. It also reports a script
        that reads such a loader and has no `__main__` guard.

        The finding is usually advice, which you see only if you select the rule. It is a warning if
        `multiprocessing_context`, `set_start_method` or `requires-python` shows a start method
        that pickles, or if the loader's own process is spawned, as by `torch.multiprocessing.spawn`
        or Lightning's `ddp_spawn` on other devices than the CPU. It is an error if the code chooses
        both that method and a number of workers, and builds the loader on every run.
    """,
    fine="""
        Nothing is pickled if the loader has no workers, or if your code chooses `fork`. A class may
        also say for itself how it is pickled.
    """,
    bad="""
        from torch.utils.data import DataLoader

        loader = DataLoader(
            data, num_workers=4, collate_fn=lambda batch: batch, multiprocessing_context="spawn"
        )
    """,
    good="""
        from torch.utils.data import DataLoader


        def keep(batch):
            return batch


        loader = DataLoader(data, num_workers=4, collate_fn=keep, multiprocessing_context="spawn")
    """,
    triggers=("loader", "num_workers"),
    topics=(Topic.WORKERS,),
    check=check,
)
