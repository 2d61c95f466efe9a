from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations

_WHOLE_DATASET = "Give the loader and its sampler the whole dataset, in place of each rank's part"


def _leave_to(splitter: str) -> str:
    return (
        f"Leave the splitting by rank to {splitter}: give it all the data, with a plain sampler or "
        "`shuffle=True`, or a stream that is split by worker only"
    )


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.second_splits():
        title, remedy = "its sampler", _WHOLE_DATASET
        if found.preparer:
            title, switch = found.preparer.title, found.preparer.switch
            own = f"Leave the splitting to {title}, or pass `{switch}=False` and split all loaders"
            remedy = own if switch else _leave_to(title)
        yield Report(
            found.given,
            Severity.ADVICE if found.is_hypothetical else Severity.of(proved=found.certain),
            f"This loader is split by rank already and {title} splits it again, so N ranks "
            "together see 1/N of the data in an epoch",
            remedy,
            [(found.split, "it is first split here"), (found.loader, "the loader is built here")],
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for subset in job.subsets_sharded_again():
        framework = subset.where.framework
        yield Sighting(
            subset.where,
            Severity.ERROR,
            f"{job.named('Ranks', subset.ranks)} each had their own part of the dataset, of which "
            f"a `{subset.share.sampler}` took only 1 in {subset.share.ranks} samples",
            _leave_to(framework.value) if framework.splits_everything else _WHOLE_DATASET,
        )
    for stream in job.streams_split_twice():
        yield Sighting(
            stream.where,
            Severity.of(proved=stream.is_certain),
            f"This stream is split by rank by {stream.first} and again by Accelerate, so "
            f"{stream.ranks} ranks together saw 1/{stream.ranks} of it",
            _leave_to(
                "the Trainer" if stream.where.framework is Framework.HF_TRAINER else "Accelerate"
            ),
        )
    for seen in job.double_shardings():
        message = (
            f"Accelerate took 1 in {seen.outer.ranks} batches of a `{seen.inner.sampler}` that "
            f"takes 1 in {seen.inner.ranks} samples"
        )
        if seen.covered is not None and seen.size is not None:
            who = "this rank" if seen.ranks == 1 else f"{seen.ranks} ranks"
            message += f", so {who} saw {seen.covered} of {seen.size}"
        if seen.where.framework is Framework.HF_TRAINER:
            remedy = "Leave the choice of a sampler to the Trainer, which splits by rank itself"
        else:
            remedy = _leave_to("Accelerate")
        yield Sighting(seen.where, Severity.ERROR, message, remedy)


RULE = Rule(
    code="DPL404",
    name="sharded-twice",
    summary="A loader that is split by rank is split again by a framework.",
    harm="""
        `accelerator.prepare` gives each rank a share of whatever the loader yields, and does not
        look at its sampler. With a `DistributedSampler` each of 4 ranks takes a quarter of its own
        quarter: together they see 400 of 1,600 samples in an epoch.
    """,
    reported="""
        A loader that is given to Accelerate, also inside a Hugging Face `Trainer`, and that has a
        `DistributedSampler`, comes from Ignite's `auto_dataloader`, or whose sampler or data keeps
        a share by rank, as the streams of litdata and mosaicml-streaming do. Under Lightning and
        Fabric, a sampler that keeps a share and does not inherit from `DistributedSampler`. It is
        an error if Accelerate gets a library's sampler or Ignite's loader that no branch avoids,
        and otherwise a warning. It is only advice if the sampler needs a count of GPUs above 1, and
        every config gives 1.

        A dataset that is built from the rank's part, as by `rows[rank::world_size]`, gets a warning
        if its loader has a `DistributedSampler`, or is shuffled under Lightning or Fabric.
    """,
    fine="""
        Only the model and the optimizer are prepared. The sampler is for a branch that does not
        prepare the loader, or has one replica. A stream that is split by worker only. Lightning,
        Fabric and Ray Train keep a `DistributedSampler` as it is. The first two replace one inside
        a batch sampler. Accelerate leaves alone a `WebLoader`, and a loader from
        `dplint_runtime.auto_dataloader`.
    """,
    bad="""
        from accelerate import Accelerator
        from torch.utils.data import DataLoader, DistributedSampler

        loader = DataLoader(dataset, batch_size=16, sampler=DistributedSampler(dataset))
        model, loader = Accelerator().prepare(model, loader)
    """,
    good="""
        from accelerate import Accelerator
        from torch.utils.data import DataLoader

        loader = DataLoader(dataset, batch_size=16, shuffle=True)
        model, loader = Accelerator().prepare(model, loader)
    """,
    triggers=(".prepare(", "prepare_data_loader", "setup_dataloaders", "sampler", "world_size"),
    topics=(Topic.TRAINER,),
    check=check,
    watched="""
        It sees a sampler that takes one rank's share, if Accelerate then takes a share of that, or
        if the sampler reads a `Subset` that already is one rank's share.

        It also sees a stream that Accelerate splits after `shard`, `split_dataset_by_node` or
        `split_by_node` has split it. If the stream's own code has only read the world size, the
        finding is a warning.
    """,
    watch=watch,
)
