from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_SHARED_SPLIT = "Pass `generator=torch.Generator().manual_seed(seed)`, with one seed for all ranks"
_TEXTS = {
    "SEED_BY_RANK": (
        "This sampler's seed differs by rank, so the ranks take their shares of different orders: "
        "some samples repeat and others are never seen",
        "Give all ranks one seed. The sampler already gives each a different share",
        "the rank is read here",
    ),
    "SEED_BY_CHANCE": (
        "Each rank picks this sampler's seed by itself, so the ranks can take their shares of "
        "different orders: some samples then repeat and others are never seen",
        "Give all ranks one seed, or pick it on one rank and broadcast it",
        "the seed is picked here",
    ),
    "SHUFFLE_BY_RANK": (
        "The seed of this shuffle differs by rank, so the ranks take their shares of different "
        "orders: some samples repeat and others are never seen",
        "Shuffle with one seed on all ranks, or take the share first and shuffle that",
        "the share is taken here",
    ),
    "EPOCH_BY_RANK": (
        "This epoch differs by rank, so the ranks take their shares of different orders: some "
        "samples repeat and others are never seen",
        "Give all ranks one epoch. The sampler already gives each a different share",
        "the rank is read here",
    ),
    "LOCAL_RANK": (
        "This sampler is given the local rank, so on several nodes all take the same shares and "
        "the other shares are never read",
        "Pass `torch.distributed.get_rank()`, or leave `rank` out",
        "",
    ),
    "FIXED_RANK": (
        "This sampler is told that every process is rank 0, so all take the same share and the "
        "other shares are never read",
        "Pass `torch.distributed.get_rank()`, or leave `rank` out",
        "",
    ),
    "UNSEEDED_SPLIT": (
        "Nothing seeds this split, so each rank makes its own, and trains on samples that the "
        "others hold out",
        _SHARED_SPLIT,
        "training is made data-parallel here",
    ),
    "SPLIT_BY_RANK": (
        "The seed of this split differs by rank, so each rank trains on samples that the others "
        "hold out",
        _SHARED_SPLIT,
        "the seed takes the rank here",
    ),
    "ARRAYS_BY_RANK": (
        "The seed of this split differs by rank, so each rank trains on samples that the others "
        "hold out",
        "Give all ranks one `random_state`",
        "the seed takes the rank here",
    ),
}
_FIXED = ("SEED_BY_RANK", "LOCAL_RANK", "UNSEEDED_SPLIT", "SPLIT_BY_RANK")


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.rank_disagreements():
        message, remedy, cause = _TEXTS[found.fault.name]
        has_fix = found.fault.name in _FIXED
        yield Report(
            found.call,
            Severity.ADVICE if found.is_hypothetical else Severity.of(proved=found.certain),
            message,
            remedy,
            [(found.cause, cause)],
            partial(facts.rewrites.agree_ranks, found) if has_fix else None,
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.disagreements():
        ranks, (one, other) = job.named("Ranks", seen.ranks), seen.values
        texts = {
            "seed": (
                f"{ranks} shuffled with the seeds {one} and {other}{seen.outcome}",
                "Give the sampler the same seed on every rank",
            ),
            "rank": (
                f"{ranks} both took share {one} of {other}{seen.outcome}",
                "Give the sampler the global rank and the world size",
            ),
            "split": (
                f"{ranks} split the dataset differently, so what one holds out the other trains on",
                "Split with a generator that has the same seed on every rank",
            ),
        }
        if seen.about in texts:
            yield Sighting(seen.where, Severity.ERROR, *texts[seen.about])


RULE = Rule(
    code="DPL403",
    name="ranks-disagree",
    summary="Ranks work out different orders, places or splits for the same data.",
    harm="""
        Each rank shuffles the whole dataset and keeps its part, which works only if all shuffle
        alike. With `seed=rank`, 2 ranks cover 46 of 64 samples. A `random_split` that differs by
        rank puts one rank's validation data into another's training.
    """,
    reported="""
        - A shuffling `DistributedSampler` whose `seed` depends on the rank: an error.
        - One whose `seed` reads the clock, or comes from a generator that is seeded by the rank,
          and one whose `set_epoch` is given the rank: a warning.
        - One whose `rank` is always 0, while `num_replicas` is the size of the job: a warning.
        - One whose `rank` is the local rank: a warning, as the harm needs several nodes. It is
          advice if neither the code nor a config speaks of nodes.
        - A list that is shuffled with a seed that depends on the rank, and of which each rank then
          takes a slice: a warning.
        - `random_split` in a data-parallel job with no seed, or with one that depends on the rank.
          It is an error if the project never seeds torch or the split's own generator takes the
          rank, and otherwise a warning. With no seed under Accelerate or Fabric it is a warning,
          since the job may be launched as one process.
        - scikit-learn's `train_test_split` with a `random_state` that takes the rank: a warning.
    """,
    fine="""
        One seed for all ranks, also a global one set before `random_split`. A seed that is
        broadcast. `shuffle=False`. The local rank in a job that joins its process group by it,
        that counts only the devices of one node, or that picks its GPU by the global rank. A split
        that is made before Lightning spawns its ranks, as with `ddp_spawn`.
    """,
    fix="""
        It takes the rank out of a sampler's seed that is written in the call. That is safe if the
        ranks train one parallel model. With `--unsafe-fixes` it also passes the global rank, and
        gives `random_split` one seed for all ranks.
    """,
    bad="""
        import torch.distributed as dist
        from torch.utils.data import DistributedSampler

        sampler = DistributedSampler(dataset, seed=42 + dist.get_rank())
    """,
    good="""
        from torch.utils.data import DistributedSampler

        sampler = DistributedSampler(dataset, seed=42)
    """,
    triggers=("set_epoch", "train_test_split", "sampler", "random_split", "shuffle"),
    check=check,
    watched="""
        It sees ranks whose shares overlap by more than padding, because their samplers have
        different seeds or the same rank. It also sees ranks that take their shares from different
        random subsets.
    """,
    watch=watch,
)
