from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_LIBRARIES = {
    "monai": (
        "MONAI",
        "Use `monai.data.DataLoader`, or pass `worker_init_fn=monai.data.worker_init_fn`",
    ),
    "imgaug": ("imgaug", "Call `imgaug.seed(torch.initial_seed() % 2**31)` in a `worker_init_fn`"),
}


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.inherited_generators():
        dataset = found.code.dataset
        yield Report(
            found.made,
            Severity.ADVICE if found.is_harmless else Severity.of(proved=found.workers.certain),
            "Every loader worker gets a copy of this generator, so all draw the same numbers, "
            "and new workers start from the same state again",
            "Draw from the global `random`, `np.random` or torch generator, which torch seeds for "
            "each worker and epoch, or reseed this one in the worker from `get_worker_info().seed`",
            [
                (found.draws[0], "the workers draw from it here"),
                (found.optional_seed, "this reseeds it only when given a seed"),
                (dataset.made.site if dataset else None, "the dataset is made here"),
                (found.workers.site, "the workers are started here"),
            ],
            partial(facts.rewrites.reseed_in_worker, found),
            cause=found.made.scope if found.made.scope.owner else None,
        )
    for copy in facts.library_generator_copies():
        library, remedy = _LIBRARIES[copy.package]
        yield Report(
            copy.loader,
            Severity.WARNING,
            f"{library}'s `{copy.transform.name}` has its own generator, which this loader does "
            "not reseed, so every worker and epoch draws the same augmentation",
            remedy,
            [(copy.transform, "the transform is made here")],
            cause=copy.transform.node,
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_draws():
        if seen.is_inherited:
            who = job.named("Workers", seen.workers) if seen.workers else "The worker"
            remedy = "Seed it from `torch.initial_seed()` in a `worker_init_fn`"
            if seen.where.framework is Framework.HF_TRAINER:  # it takes no `worker_init_fn`
                remedy = (
                    "Draw from a global generator, or seed this one from `torch.initial_seed()` "
                    "when a worker first uses it"
                )
            yield Sighting(
                seen.where,
                Severity.ERROR,
                f"{who} drew the same random numbers from {seen.subject}"
                f"{', in every epoch' * seen.every_epoch}",
                remedy,
            )


RULE = Rule(
    code="DPL301",
    name="rng-duplicated",
    summary="Workers inherit one generator object and all draw the same numbers.",
    harm="""
        torch seeds the global generators in each worker, but knows nothing of a generator object.
        Each worker copies its state, which never moves on in the main process. With 4 workers and
        3 epochs, 16 of 192 draws are distinct.
    """,
    reported="""
        A NumPy, `random` or torch generator that is made before the workers start and drawn from
        by a dataset, a transform, a helper or a collate function. It may sit in an attribute, a
        class, a module or an argument. Also MONAI's `Rand...` transforms under torch's own loader,
        and imgaug's augmenters where no worker calls `imgaug.seed`.

        It is an error if a loader with workers is seen to run the draw. It is a warning if the
        number of workers is open, no loader is in sight, or the class is only named or registered
        as a transform. A seeded generator that serves only evaluation is advice, and so is any that
        is drawn from only after a failure, as to pick another sample.

        Generators inside other libraries are out of sight. `Compose` of albumentations 2.0.8 has
        this fault with its default arguments; `dplint run` finds it.
    """,
    fine="""
        The global generators of `random`, `np.random` and torch are fine, with or without a
        `worker_init_fn`. So are `SystemRandom`, and any generator in a loader without workers.

        You may make, replace or reseed a generator in the worker, or draw from it only in a
        constructor or a sampler. Workers may also share a generator that orders a stream which they
        then split.
    """,
    fix="""
        The fix makes each method that draws from `self.<generator>` reseed it first. That happens
        once in each worker, from the worker's seed and the generator's own state. If several
        methods draw, they share one new method for it. Nothing changes without workers.

        The fix is safe for a generator that has no seed and adds noise to the inputs of one
        training loader, in a job of one rank. Otherwise it is unsafe, because labels or an
        evaluation may rely on the repeats.
    """,
    bad="""
        import numpy as np
        from torch.utils.data import Dataset


        class Noisy(Dataset):
            def __init__(self, images):
                self.images = images
                self.rng = np.random.default_rng()

            def __getitem__(self, index):
                return self.images[index] + self.rng.normal()
    """,
    good="""
        import numpy as np
        from torch.utils.data import Dataset


        class Noisy(Dataset):
            def __init__(self, images):
                self.images = images

            def __getitem__(self, index):
                return self.images[index] + np.random.normal()
    """,
    triggers=(
        "default_rng",
        "randomstate",
        "check_random_state",
        "random.random(",
        " random(",
        "generator(",
        "num_workers",
    ),
    check=check,
    watched="""
        It sees workers that draw from a generator with the state that they inherited. The generator
        can be anywhere inside the dataset or the collate function, even in a library's transform.
    """,
    watch=watch,
)
