from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import SPLITTING, Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic
from dplint_rules.advice import each_epoch

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


def _remedy(framework: Framework) -> str:
    if framework in SPLITTING:
        return SPLITTING[framework]
    remedy = (
        "Pass `sampler=DistributedSampler(dataset)` in place of `shuffle` and call its "
        f"`set_epoch` {each_epoch(framework)}, or build the loader with "
        "`dplint_runtime.auto_dataloader(..., scale=False)`, which also splits your own sampler"
    )
    if framework is Framework.UNKNOWN:
        remedy += ". Under Accelerate, do neither and give the loader to `prepare`"
    return remedy


_WHOLE = "so every rank goes through the whole dataset"
_ALIKE = f"{_WHOLE}, and with one seed all train on the same batches"
_APART = f"Nothing splits this training loader by rank, {_WHOLE}, each in an order of its own"
_MESSAGES = {
    "ALIKE": f"Nothing splits this training loader by rank, {_ALIKE}",
    "ONE_BRANCH": f"On one branch nothing splits this training loader by rank, {_ALIKE}",
    "STREAM": f"A stream of `datasets` is split by worker but not by rank, {_ALIKE}",
    "LONG_EPOCHS": f"{_APART}: on N ranks an epoch has every sample N times",
    "SAMPLED_APART": _APART,
}
_SPLIT_STREAM = "Read `datasets.distributed.split_dataset_by_node(dataset, rank, world_size)`"


def check(facts: Facts) -> Iterator[Report]:
    for loader in facts.loaders:
        if found := facts.unsharded(loader):
            kind = found.kind.name
            is_by_hand = kind == "STREAM" and not facts.should_be_prepared_by(loader)
            remedy = _SPLIT_STREAM if is_by_hand else found.remedy
            is_sure = found.certain and not facts.is_optional(found.parallel)
            yield Report(
                loader.site,
                Severity.ADVICE if kind == "SAMPLED_APART" else Severity.of(proved=is_sure),
                _MESSAGES[kind],
                remedy or _remedy(facts.framework_of(loader)),
                [
                    (found.parallel, "training is made data-parallel here"),
                    (found.loop, "the batches are used here"),
                ],
                partial(facts.rewrites.use_auto_dataloader, found, loader, facts.loaders),
            )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.undistributed_loaders():
        used = "read" if seen.is_trial else "trained on"
        yield Sighting(
            seen.where,
            Severity.of(proved=seen.is_certain),
            f"{job.named('Ranks', seen.ranks)} of one {seen.wrapper} group {used} the same "
            f"{seen.samples} samples{', in the same order' * seen.in_order}",
            _remedy(seen.splitter),
        )


RULE = Rule(
    code="DPL401",
    name="loader-not-distributed",
    summary="Data-parallel training reads a loader that is not split by rank.",
    harm="""
        DDP and FSDP average gradients; they do not split data. With a shared seed, 2 ranks over 64
        samples have all 64 in common and in the same order, so the second GPU adds nothing.
    """,
    reported="""
        A training loader with no sampler, or with a plain random or weighted one, in a job that
        uses DDP, FSDP, DeepSpeed, Horovod, Ray Train or ColossalAI's launcher, or that averages
        gradients by hand. It is an error if every run wraps the model, and the loop is seen to call
        and update it. Otherwise it is a warning. These are warnings too:

        - A framework is kept from splitting the loader by `use_distributed_sampler=False` or
          `add_dist_sampler=False`, or is given the model but not the loader, in Accelerate's
          `prepare` or Fabric's `setup`.
        - A Hugging Face Trainer's `get_train_dataloader` returns it unprepared.
        - An option such as `--balanced` replaces the distributed sampler with one that does not
          split.
        - Lightning adds no sampler, and your own is behind an option that nothing turns on.
        - It reads a stream of Hugging Face's `datasets`, which only Accelerate splits by rank.

        Ranks with seeds of their own get different batches if the loader shuffles or the dataset
        draws its samples without the index, so that is only advice. A shuffle is a warning if the
        job counts epochs and asks for the world size, since each epoch then holds every sample once
        for each rank.
    """,
    fine="""
        Lightning, Fabric, Accelerate, Ray and any other library that is handed the loader, since it
        may shard it. Samplers, datasets and loops that use the rank, and the streams of litdata and
        mosaicml-streaming. The branch for runs in one process, `world_size=1`, and a notebook that
        uses DDP and starts no process group. Evaluation, and a pass that only gathers statistics. A
        replay or rollout buffer, which each rank fills.
    """,
    fix="""
        It builds the loader with `auto_dataloader(..., scale=False)`, so the batch size per process
        stays and an epoch has fewer steps. With `--no-runtime` it passes a `DistributedSampler` and
        calls its `set_epoch`. That is safe if the job is always parallel and never resumes, the
        loader shuffles, and one plain training loop reads it on all ranks.

        There is no fix if one rank also reads the loader by itself, or if a sum is divided by the
        dataset's length. Nor is there one for ranks that are seeded apart, for a loader that is
        split on another branch, or for a stream that Accelerate cannot be given. Data that each
        rank shuffles with an unseeded `random` or NumPy generator gets none until you seed that.

        Under a framework the fix is the framework's own, and is unsafe. It calls
        `accelerator.prepare(loader)` under Accelerate and in a Hugging Face Trainer, and
        `setup_dataloaders` under Fabric, or it turns `use_distributed_sampler` on.
    """,
    bad="""
        from torch.nn.parallel import DistributedDataParallel
        from torch.utils.data import DataLoader

        model = DistributedDataParallel(model)
        loader = DataLoader(dataset, batch_size=16, shuffle=True)
        for epoch in range(10):
            for batch in loader:
                model(batch).backward()
    """,
    good="""
        from torch.nn.parallel import DistributedDataParallel
        from torch.utils.data import DataLoader, DistributedSampler

        model = DistributedDataParallel(model)
        sampler = DistributedSampler(dataset)
        loader = DataLoader(dataset, batch_size=16, sampler=sampler)
        for epoch in range(10):
            sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    triggers=("loader", "num_workers", "shuffle"),
    topics=(Topic.TRAINER,),
    check=check,
    watched="""
        It sees ranks of one `DistributedDataParallel` or FSDP group that train on the same indices
        of the same data. Tensor-parallel and pipeline-parallel ranks are in no such group, so they
        are not reported. If the ranks `all_reduce` their gradients by hand, or only read their
        loaders, the finding is a warning.
    """,
    watch=watch,
)
