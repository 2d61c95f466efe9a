from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_REMEDIES = {
    "WORKER_START": "Seed from `torch.initial_seed() % 2**32`, or not at all: torch seeds "
    "`random`, NumPy and itself for each worker and epoch",
    "SAMPLE": "Leave the seeding to the loader, or seed from both the epoch and the index",
    "STREAM": "Seed from `get_worker_info().seed`, which differs by worker and epoch; for a "
    "shuffle before the split, add the epoch to a seed that all workers share",
    "SAMPLER": "Add the epoch to the seed, or make the generator once in the constructor",
    "EPOCH_LOOP": "Seed once before the loop, or add the epoch to the seed",
    "EPOCH_HOOK": "Seed once before training, or add the epoch to the seed",
}


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.stale_seeds():
        message = f"This seed gives the same random numbers {found.repeat.value}"
        if found.is_old_recipe:
            message += ": after torch has seeded NumPy, `get_state()[1][0]` is always 2**31"
        yield Report(
            facts.place_of_seed(found),
            Severity.ADVICE if found.is_opt_in else Severity.of(proved=found.certain),
            message,
            _REMEDIES[found.place.name],
            [
                (found.sites[0], "the seed is set here"),
                (found.sites[-1], "it is set again from here"),
                (found.draw, "the numbers are drawn here"),
            ],
            partial(facts.rewrites.vary_seed, found) if found.has_fix else None,
            cause=found.cause,
            also_at=facts.nearest_here(found.sites),
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_draws():
        if seen.is_inherited:
            continue
        who = "Successive epochs" if seen.every_epoch else "Every batch"
        if seen.workers:
            who = job.named("Workers", seen.workers)
        yield Sighting(
            seen.where,
            Severity.of(proved=seen.is_certain),
            f"{who} drew the same random numbers from {seen.subject}"
            f"{', in every epoch' * bool(seen.workers and seen.every_epoch)}",
            "Seed once before training, and in workers only from `torch.initial_seed() % 2**32`",
        )


RULE = Rule(
    code="DPL302",
    name="seed-repeats",
    summary="A seed makes workers, epochs or samples repeat their random numbers.",
    harm="""
        Workers are started anew for each epoch, so a seed made of a constant and the worker's id
        repeats. With 4 workers and 3 epochs, 64 of 192 draws are distinct.
    """,
    reported="""
        - A `worker_init_fn` whose seed is fixed, or is fixed but for the worker's id. That includes
          `np.random.get_state()[1][0] + worker_id`, and a dataset that seeds its worker so at the
          first sample. A function that several loaders share is reported once, in its own file,
          and once more if a later seed in it is also the same in every worker.
        - A fixed seed that a dataset, a transform or a collate function sets for every sample.
        - A seed in a stream that makes all workers draw the same samples, even if it changes with
          the epoch, or that repeats the stream's draws in every epoch.
        - A fixed seed with which a sampler starts every pass of training, also as the
          `random_state` of its shuffle.
        - A fixed seed for torch or for the loader's generator, which repeats the loader's order if
          it is set in the epoch loop, in a function that the loop calls, or in an epoch hook.
          A seed for torch there also repeats what new workers draw, as in torchvision's transforms.

        It is an error if the draw and the repeat are both in sight, and otherwise a warning. A
        `worker_init_fn` behind a flag that no default or config turns on is advice. So is one that
        tells the workers apart and is given only to runs with a seed, as in OpenMMLab's builders,
        unless a loop over the epochs is in sight.
    """,
    fine="""
        Seeds from `torch.initial_seed()`, `get_worker_info().seed`, the clock, the epoch or the
        index. A generator that the dataset does not draw from, or only to replace a sample that
        failed. The worker's id with persistent workers, or with an endless stream that is started
        once. Evaluation, and a seed behind a test that asks for one. No `worker_init_fn` at all.
    """,
    fix="""
        The fix mixes `torch.initial_seed()` into a worker's seed. That is safe if the function
        serves one training loader, in a job of one rank that seeds torch and never resumes.

        For a seed in the epoch loop, it adds the epoch. That is safe if only the training loader
        and the model's layers draw random numbers from there on. It is not offered if the loop
        splits the data.

        It removes a fixed per-sample seed, which is unsafe.
    """,
    bad="""
        import numpy as np
        from torch.utils.data import DataLoader, Dataset


        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.images[index] + np.random.normal()


        def seed_worker(worker_id):
            np.random.seed(42 + worker_id)


        loader = DataLoader(Noisy(), num_workers=4, worker_init_fn=seed_worker)
    """,
    good="""
        import numpy as np
        from torch.utils.data import DataLoader, Dataset


        class Noisy(Dataset):
            def __getitem__(self, index):
                return self.images[index] + np.random.normal()


        loader = DataLoader(Noisy(), num_workers=4)
    """,
    triggers=(
        *("seed(", "seeds(", "seed_", "worker_init_fn"),
        *("default_rng", "randomstate", "random_state", "random.random("),
    ),
    reports_in=("seed", "worker", "default_rng", "randomstate", "random_state", "random.random("),
    check=check,
    watched="""
        It sees a generator that is seeded to the same state in several workers, in successive
        epochs, or for every sample. It leaves evaluation loaders alone, and also a seed that is
        made from the index.
    """,
    watch=watch,
)
