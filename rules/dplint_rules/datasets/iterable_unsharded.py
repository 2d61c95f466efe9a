from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import SPLITTING, Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_BY_WORKER = "`islice(items, info.id, None, info.num_workers)` if `info := get_worker_info()`"


def _once_prepared(framework: Framework) -> str:
    return f"{SPLITTING[framework]}, and split the stream by worker only: {_BY_WORKER}"


def _remedy(framework: Framework) -> str:
    if framework is Framework.HF_UNPREPARED:  # DPL401 asks for it to be prepared
        return _once_prepared(framework)
    if framework.splits_everything:
        return f"Split it by worker only, since {framework.value} splits it by rank: {_BY_WORKER}"
    remedy = (
        "Split it by rank and worker, in place of any split that it has: "
        "`dplint_runtime.shard(items)`, or "
        "`islice(items, rank * num_workers + worker_id, None, world_size * num_workers)`. "
        "Ranks that train together need equally many batches"
    )
    if framework is Framework.UNKNOWN:
        remedy += ". Under Accelerate or the Hugging Face Trainer, split it by worker only"
    return remedy


def _pipe_remedy(framework: Framework) -> str:
    if framework.splits_everything:
        return (
            "After the first stage, add one that splits by worker only, such as WebDataset's "
            f"`split_by_worker`, since {framework.value} splits by rank"
        )
    return "Add `.sharding_filter()`, or WebDataset's `split_by_worker`, after the first stage"


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.copied_streams():
        source, name = found.stream.sources[0], found.stream.dataset.name
        who = "worker" if found.workers else "rank"
        remedy = _remedy(facts.framework_of(found.stream.dataset))
        if preparer := facts.should_be_prepared_by(found.stream.dataset):
            remedy = _once_prepared(preparer)
        message = (
            f"Nothing splits `{name}` by {who}, so every {who} yields all of it and each sample "
            f"comes once per {who}"
        )
        if found.is_same_share:
            message = (
                f"`{name}` takes its share without the worker's id, so every worker yields the "
                "same samples and the others never come"
            )
            remedy = "Start each worker's share at a place that follows from `get_worker_info().id`"
        elif found.splits_by_worker and found.workers:
            remedy = "Take the worker's share on this branch too"
        elif found.splits_by_worker:
            remedy = "Split it by `torch.distributed.get_rank()` as well as by worker"
        yield Report(
            found.declared,
            Severity.of(proved=found.certain),
            message,
            remedy,
            [
                (source, "this is read in full"),
                (found.workers and found.workers.site, "the workers are started here"),
                (found.parallel, "training is made data-parallel here"),
            ],
            partial(facts.rewrites.shard_stream, found),
        )
    for pipe in facts.copied_pipes():
        if not pipe.workers:
            yield Report(
                pipe.loader,
                Severity.WARNING,
                "No stage of this pipeline splits it by rank, so each sample comes once per rank",
                "Add WebDataset's `split_by_node` after the first stage",
                [
                    (pipe.start, "the pipeline starts here"),
                    (pipe.parallel, "training is made data-parallel here"),
                ],
            )
            continue
        loaders = (each for each in facts.loaders if each.site == pipe.loader)
        yield Report(
            pipe.loader,
            Severity.of(proved=pipe.workers.certain),
            "No stage of this pipeline splits it by worker, so each sample comes once per worker",
            _pipe_remedy(facts.framework_of(*loaders)),
            [(pipe.start, "the pipeline starts here")],
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_streams():
        members = job.named(seen.among.capitalize(), seen.members)
        first = "" if seen.is_whole else "first "
        remedy = _remedy(seen.where.framework)
        if seen.splitter is Framework.ACCELERATE:
            remedy = _once_prepared(seen.splitter)
        yield Sighting(
            seen.where,
            Severity.of(proved=seen.is_certain),
            f"{members} produced the same {first}{seen.samples} samples",
            remedy,
        )


RULE = Rule(
    code="DPL202",
    name="iterable-unsharded",
    summary="Every worker, or every rank, yields the whole of an iterable dataset.",
    harm="""
        A loader gives each worker a copy of an `IterableDataset` and takes all that each yields.
        With 4 workers, an epoch over 64 samples has 256. No sampler splits a stream by rank either.
    """,
    reported="""
        A stream that walks stored data, where neither it, its helpers, a wrapper nor a
        `worker_init_fn` takes one worker's share. To call `get_worker_info` in the constructor, or
        only for a seed or on another branch, is not to take one, and nor is a slice that goes by
        the number of workers and ignores their id. Hugging Face's `iter` and Ray's `iter_rows` give
        every worker all rows. A torchdata or WebDataset pipeline with no stage that splits by
        worker is reported too. So is a stream, or a WebDataset pipeline, that ignores the rank
        under DDP, FSDP, Lightning or Fabric. That includes an endless one that draws its order from
        a generator of its own, with the same seed on every rank.

        It is an error if a loader is seen to have 2 or more workers, and a warning if the number
        is open or no loader is in sight. Accelerate and the Hugging Face Trainer split a stream
        by rank, but not by worker. Under them it must not split itself by rank too, as `shard`
        does.
    """,
    fine="""
        One worker or none is fine, and so are streams that make their own samples or draw them at
        random without end. dplint is silent on wrappers of a loader, a queue or a stream that
        splits itself, and on streams given to `auto_dataloader`. A wrapper of an unknown object
        that is named like a dataset is reported only if a loader is in sight and the program has
        no stream that splits itself. A stream that shuffles need not split by rank if its loader's
        `generator` is seeded by the rank.
    """,
    fix="""
        The fix wraps the data that the stream walks in `dplint_runtime.shard`, which splits it by
        rank and worker. It writes `islice` with the worker's id instead if you pass `--no-runtime`,
        if a framework splits by rank, or if the job has ranks that do not all train on the stream.

        The fix is safe if each item is handled by itself, every process finds the same items, and
        only plain loops read the loader. A split by rank is always unsafe, since the ranks may get
        different numbers of batches. There is no fix for a stream that is shuffled first, or that
        makes its own samples.
    """,
    bad="""
        from torch.utils.data import DataLoader, IterableDataset


        class Lines(IterableDataset):
            def __iter__(self):
                for line in open("train.txt"):
                    yield line


        loader = DataLoader(Lines(), num_workers=4)
    """,
    good="""
        from dplint_runtime import shard
        from torch.utils.data import DataLoader, IterableDataset


        class Lines(IterableDataset):
            def __iter__(self):
                for line in shard(open("train.txt")):
                    yield line


        loader = DataLoader(Lines(), num_workers=4)
    """,
    triggers=("iterabledataset", "__iter__", "num_workers"),
    topics=(Topic.WORKERS, Topic.TRAINER),
    check=check,
    watched="""
        It sees workers, or data-parallel ranks in training, that produce the same samples in the
        same order. If the stream is short and ends, the order does not matter. It misses repeats
        that were augmented differently.
    """,
    watch=watch,
)
