from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity

if TYPE_CHECKING:
    from dplint.checks.facts import Facts


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.fake_lengths():
        yield Report(
            found.returned,
            Severity.of(proved=found.certain),
            "The stream ends long before this length, so Lightning never sees a last batch and "
            "skips validation, epoch schedulers and monitored checkpoints",
            "Return the true length, or remove `__len__` and keep Lightning from reading ahead "
            "with `dplint_runtime.NoPrefetchFetcher` around the loader and "
            "`dplint_runtime.lightning.NoPrefetchCallback` among the callbacks",
            [(found.handover, "Lightning receives it here")],
            partial(facts.rewrites.drop_fake_length, found),
        )


RULE = Rule(
    code="DPL503",
    name="fake-length",
    summary="A stream's `__len__` is a huge constant that it does not reach.",
    harm="""
        A huge `__len__` is the usual way to stop Lightning from reading ahead (see DPL502).
        Lightning then waits for a last batch that never comes: validation runs in 0 of 3 epochs,
        epoch schedulers do not step, and no monitored checkpoint is saved.
    """,
    reported="""
        dplint reports a stream that ends by itself, but whose `__len__` is a round number of a
        billion or more. A round 100,000 is enough if the stream runs a model or has a small fixed
        bound.

        The finding is an error if the stream is a generator that is seen to reach Lightning. It is
        a warning if dplint cannot see where the stream ends, or knows only that the project uses
        Lightning.
    """,
    fine="""
        The length is true for a stream that counts up to it, and Lightning cuts an endless stream
        to that length. dplint also leaves alone a Trainer with `limit_train_batches`, and code that
        does not use Lightning.
    """,
    fix="""
        It removes `__len__`, wraps the data in `NoPrefetchFetcher` and adds `NoPrefetchCallback`.
        It is safe if the program asks its Trainer nothing about the loader, and what validation
        changes is only shown. There is no fix if other code needs the length, as
        `estimated_stepping_batches` does, or if the loader may have workers.
    """,
    bad="""
        import lightning
        from torch.utils.data import DataLoader, IterableDataset


        class Episode(IterableDataset):
            def __len__(self):
                return 10**9

            def __iter__(self):
                while not self.done():
                    yield self.step()


        lightning.Trainer().fit(agent, DataLoader(Episode()))
    """,
    good="""
        import lightning
        from dplint_runtime import NoPrefetchFetcher
        from dplint_runtime.lightning import NoPrefetchCallback
        from torch.utils.data import DataLoader, IterableDataset


        class Episode(IterableDataset):
            def __iter__(self):
                while not self.done():
                    yield self.step()


        trainer = lightning.Trainer(callbacks=[NoPrefetchCallback()])
        trainer.fit(agent, NoPrefetchFetcher(DataLoader(Episode())))
    """,
    triggers=("__len__",),
    check=check,
)
