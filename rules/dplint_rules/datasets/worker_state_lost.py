from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic
from dplint_rules.advice import each_epoch, loader_option

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_SHARE = "Keep `{name}` in shared memory, such as a `multiprocessing.Value`"
_UNSEEN = {
    "PERSISTENT": (
        "The loader's workers outlive the epoch, so they never see this change of `{name}`",
        f"{_SHARE}, or start new workers after the change",
    ),
    "MID_PASS": (
        "The workers copied the dataset when this pass began, so its batches miss this change of "
        "`{name}`",
        f"{_SHARE}, or apply the change to the batch",
    ),
    "SAMPLER": (
        "A sampler runs after the workers have copied the dataset, so they miss this change of "
        "`{name}`",
        f"{_SHARE}, or change it before the loop over the loader",
    ),
    "CALLERS_LOADER": (
        "`{name}` is a plain attribute, so a caller's persistent workers stay in their first epoch",
        _SHARE,
    ),
}
_LOST = {
    "CACHE": (
        "The cache `{name}` is filled in workers that end with the epoch, so every epoch "
        "loads its samples again",
        "Pass {persistent}, or fill the cache before the workers start",
    ),
    "EPOCH_COUNT": (
        "`{name}` advances in workers that end with the epoch, so every epoch starts from the "
        "same value",
        "Set it {each_epoch}, or pass {persistent}",
    ),
    "COMMON_ORDER": (
        "Only the worker that gets this index shuffles its `{name}`, so the workers disagree on "
        "the order and the epoch repeats some samples and misses others",
        "Leave the shuffling to the loader or its sampler, or shuffle {each_epoch}",
    ),
    "READ_OUTSIDE": (
        "`{name}` is updated in each worker's copy of the dataset, so the main process reads it "
        "unchanged",
        "Return the information with the sample, or keep it in shared memory",
    ),
}


def _persistent(framework: Framework) -> str:
    # A plain `True` is refused where the number of workers can be 0.
    value = True if framework is Framework.HF_TRAINER else "num_workers > 0"
    return loader_option(framework, "persistent_workers", value)


def check(facts: Facts) -> Iterator[Report]:
    for unseen in facts.unseen_changes():
        message, remedy = (t.format(name=unseen.change.name) for t in _UNSEEN[unseen.barrier.name])
        places = [unseen.site, *(unseen.cause.stack() if unseen.cause else ())]
        related = [
            (unseen.site, "the dataset is changed here"),
            (unseen.change.site, "only the main process's copy changes"),
            (unseen.cause, "the workers"),
        ]
        site = facts.first_here(places) or unseen.site
        if site != unseen.site:
            message = message.replace("this change", "a later change")
        severity = Severity.ADVICE if unseen.is_harmless else Severity.of(proved=unseen.certain)
        yield Report(site, severity, message, remedy, related, cause=unseen.change.site.node)
    for dataset, lost in facts.lost_results():
        framework = facts.framework_of(dataset)
        terms = {"persistent": _persistent(framework), "each_epoch": each_epoch(framework)}
        message, remedy = (t.format(name=lost.change.name, **terms) for t in _LOST[lost.need.name])
        related = [
            (lost.read, "the main process reads it here"),
            (lost.workers.site, "the workers"),
        ]
        cause = dataset.definition, lost.change.name, lost.need
        severity = Severity.of(proved=lost.certain)
        is_cache = lost.need.name == "CACHE"
        fix = partial(facts.rewrites.keep_workers, lost, facts.datasets) if is_cache else None
        yield Report(lost.change.site, severity, message, remedy, related, fix, cause=cause)


def watch(job: Observations) -> Iterator[Sighting]:
    for change in job.unseen_changes():
        off = loader_option(change.where.framework, "persistent_workers", False)
        remedy = "start a new iterator" if change.keeps_iterator else f"pass {off}"
        yield Sighting(
            change.where,
            Severity.ERROR,
            f"`{change.attribute}` had changed by epoch {change.epoch}, but the persistent workers "
            "still had its first value",
            f"Keep the value in shared memory, or {remedy}",
        )
    for cache in job.lost_caches():
        yield Sighting(
            cache.where,
            Severity.WARNING,
            f"Workers put {cache.entries} entries in `{cache.attribute}`, one for each sample, and "
            f"lost them when they ended, in each of {cache.epochs} epochs",
            f"Fill it before the workers start, or pass {_persistent(cache.where.framework)}",
        )


RULE = Rule(
    code="DPL204",
    name="worker-state-lost",
    summary="A change to a dataset stays in the process that made it.",
    harm="""
        Each worker has its own copy of the dataset. Persistent workers keep the copy that they
        started with: in three epochs they see epochs 0, 0, 0. Other workers end with the epoch,
        and all that they cached or counted ends with them.
    """,
    reported="""
        - A change to what per-sample code reads, made in the epoch loop or a Lightning epoch hook,
          while `persistent_workers` or a loader that keeps its iterator holds the workers. The
          change may be to the dataset, to a transform or to a collate object.
        - A plain `set_epoch` behind such workers, where a framework or a callback may call it.
        - A change between two batches, or by a sampler, which comes after the workers have started.
        - A library's exported dataset whose `set_epoch` sets a plain attribute, if the loader and
          the epoch loop are left to its callers.
        - A cache with an entry for each sample, or a count of epochs, kept in workers that end with
          the epoch.
        - A tally that workers keep and the main process reads.
        - A shuffle at the first or last index, which only one worker makes.

        It is an error where the code proves the workers and the loss of data, else a warning. A
        change every so many steps, which the next epoch picks up, is advice.
    """,
    fine="""
        A change reaches the workers if it is made in shared memory, or if you rebuild or reset the
        loader after it. A sampler's own `set_epoch` needs neither. State is also fine if it matters
        only within one worker, as a cache of open shards does.
    """,
    fix="""
        For a lost cache, the fix passes `persistent_workers` to the dataset's loaders. It is
        unsafe, since each worker then keeps its own copy of the cache. It is not offered if the
        dataset is changed, or the loader is built again, between epochs. The other findings have
        no fix.
    """,
    bad="""
        from torch.utils.data import DataLoader


        def train(images, sizes):
            loader = DataLoader(images, num_workers=4, persistent_workers=True)
            for epoch in range(10):
                loader.dataset.size = sizes[epoch]
                for batch in loader:
                    ...
    """,
    good="""
        from torch.utils.data import DataLoader


        def train(images, sizes):
            loader = DataLoader(images, num_workers=4)
            for epoch in range(10):
                loader.dataset.size = sizes[epoch]
                for batch in loader:
                    ...
    """,
    triggers=("dataset", "dataloader", "__getitem__"),
    topics=(Topic.WORKERS,),
    check=check,
    watched="""
        It sees an attribute that per-sample code reads, if your loop changes it and persistent
        workers keep the old value. It also warns if each epoch's workers fill a list or a dict with
        an entry for every sample.
    """,
    watch=watch,
)
