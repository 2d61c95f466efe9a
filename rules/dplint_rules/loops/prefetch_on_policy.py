from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_FETCHERS = {
    "WORKERS": ("workers run ahead with their own copy of it", "the workers are set here"),
    "LIGHTNING": (
        "Lightning reads one batch ahead when there is no `__len__`",
        "Lightning receives it here",
    ),
    "ACCELERATE": ("Accelerate reads one batch ahead", "Accelerate receives it here"),
}
_ON_TIME = {
    Framework.LIGHTNING: "tell Lightning the epoch's length, with a true `__len__` or a number in "
    "`limit_train_batches`; if epochs differ, use `dplint_runtime.NoPrefetchFetcher` around the "
    "loader and `dplint_runtime.lightning.NoPrefetchCallback` among the callbacks",
    Framework.ACCELERATE: "leave the loader out of `prepare`, move each batch to "
    "`accelerator.device`, and seed each rank's stream apart",
    Framework.HF_TRAINER: "have `get_train_dataloader` return a `DataLoader` that is not prepared "
    "and has no workers, and seed each rank's stream apart there",
}


def _remedy(framework: Framework, *, has_workers: bool) -> str:
    """Without its workers a stream is still read ahead by the framework, so both are named."""
    steps = ["set `num_workers=0`"] * (has_workers and framework is not Framework.HF_TRAINER)
    steps += filter(None, [_ON_TIME.get(framework)])
    remedy = ", then ".join(steps) or "ask for each batch after the previous update"
    return remedy[0].upper() + remedy[1:]


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.early_fetches():
        reason, label = _FETCHERS[found.fetcher.name]
        framework = Framework.ACCELERATE if found.prepared else Framework.PLAIN
        if found.loader and facts.is_in_trainer_hook(found.loader):
            framework = Framework.HF_TRAINER
        has_workers = bool(found.loader and found.loader.switches("num_workers"))
        yield Report(
            found.site,
            Severity.of(proved=found.certain),
            f"This stream makes its data with the model being trained, but {reason}, so batches "
            f"{'are' if found.certain else 'can be'} made with out-of-date weights",
            _remedy(Framework.LIGHTNING if found.lightning else framework, has_workers=has_workers),
            [(found.query, "the model runs here after a batch has gone out"), (found.cause, label)],
            partial(facts.rewrites.fetch_on_time, found),
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.stale_batches():
        steps = f"{seen.updates} optimizer step{'s' * (seen.updates != 1)}"
        yield Sighting(
            seen.where,
            Severity.WARNING,
            f"Batches were made by calling `{seen.model}` and used {steps} later, since "
            f"{seen.reader} read ahead",
            _remedy(seen.where.framework, has_workers=seen.reader == "workers"),
        )


RULE = Rule(
    code="DPL502",
    name="prefetch-on-policy",
    summary="On-policy data is fetched ahead of the update.",
    harm="""
        On-policy methods assume that a batch was made by the weights that it will update.
        Lightning reads one batch ahead in a stream with no length, and so does Accelerate, so
        each batch is 1 update stale. Workers run further ahead, and unless the weights are in
        shared memory they see no update until they are restarted.
    """,
    reported="""
        A stream that runs the model being trained again after it has yielded, also as a bound
        generator inside a generic dataset, when it is unsized under Lightning, prepared by
        Accelerate, or read by workers. The policy and the optimizer may come from a subclass. It
        is a warning if only an unknown number of workers causes it, or if the stream hands the
        model to code that dplint cannot see, and otherwise an error.

        Also, as a warning, a map-style dataset that runs the model in workers, and any stream that
        does so in persistent workers.
    """,
    fine="""
        Batches drawn from a replay buffer, one whole rollout per epoch, a frozen model or a copy
        of one, a plain loop with no workers, and under Lightning a true `__len__`, a number of
        batches in `limit_train_batches`, or a `training_step` that takes `dataloader_iter`.
    """,
    fix="""
        Under Lightning, the fix wraps the data in `NoPrefetchFetcher`, and adds
        `NoPrefetchCallback` to the Trainer or to the module's `configure_callbacks`. That is safe
        if the stream changes nothing as it runs, and the program asks its Trainer nothing about the
        loader. It is not offered if the program reads `is_last_batch`.

        Elsewhere it removes the workers, or takes the loader out of Accelerate's `prepare`. Both
        are unsafe, because they change which process makes which data.
    """,
    bad="""
        import lightning
        import torch


        class Agent(lightning.LightningModule):
            def play(self):
                while True:
                    yield self(self.observe())

            def train_dataloader(self):
                return self.play()

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters())
    """,
    good="""
        import lightning
        import torch
        from dplint_runtime import NoPrefetchFetcher


        class Agent(lightning.LightningModule):
            def play(self):
                while True:
                    yield self(self.observe())

            def train_dataloader(self):
                return NoPrefetchFetcher(self.play, steps=100)

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters())
    """,
    triggers=("loader", "num_workers", "lightning"),
    check=check,
    watched="""
        It sees a module that is called to make most batches, and that an optimizer updates before
        those batches are used. The reader that ran ahead may be Lightning, Accelerate, the workers
        or your own loop. It leaves alone data that keeps a replay buffer.
    """,
    watch=watch,
)
