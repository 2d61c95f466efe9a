from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.libraries.drivers import Framework
from dplint.rule import Report, Rule, Severity, Sighting, Topic
from dplint_rules.advice import each_epoch, prepare

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_REPEATS = "so every pass has the same order and each rank the same samples"
_FAULTS = {
    "NEVER": f"`set_epoch` is never called on this sampler, {_REPEATS}",
    "CONSTANT": f"`set_epoch` always gives this sampler the same number, {_REPEATS}",
    "ONCE": f"`set_epoch` is called on this sampler only outside the loop, {_REPEATS}",
    "LATE": "`set_epoch` is called on this sampler after the pass has begun, so the second epoch "
    "repeats the first",
    "ONE_RANK": "`set_epoch` is called on this sampler by one rank only, so the ranks shuffle "
    "differently: their shards overlap and some samples are missed",
}


def _once_prepared(framework: Framework) -> str:
    return (
        f"Pass `shuffle=True` in place of the sampler, and {prepare(framework)}; Accelerate then "
        "splits and reshuffles it"
    )


def _remedy(framework: Framework, preparer: Framework | None = None) -> str:
    if framework is Framework.HF_UNPREPARED:
        return _once_prepared(framework)
    if preparer is Framework.ACCELERATE and not framework.splits_everything:
        return (
            f"{_once_prepared(preparer)}. Or leave it unprepared, and call "
            f"`sampler.set_epoch(epoch)` on every rank {each_epoch(framework)}"
        )
    if framework.splits_everything:
        return f"Use a plain random order in place of this sampler; {framework.value} splits it"
    if framework is Framework.RAY:  # it adds its sampler only if there are several ranks
        return "On several ranks, have each call `loader.sampler.set_epoch(epoch)` before each pass"
    remedy = f"Call `sampler.set_epoch(epoch)` on every rank {each_epoch(framework)}"
    if framework in (Framework.LIGHTNING, Framework.FABRIC):
        remedy += (
            f", since {framework.value} sets only that of `loader.sampler` and "
            "`loader.batch_sampler.sampler`"
        )
    return remedy


def check(facts: Facts) -> Iterator[Report]:
    for loader in filter(facts.lacks_epoch_hook, facts.loaders):
        yield Report(
            loader.site,
            Severity.WARNING,
            f"Without the `sampler_seed` hook nothing calls the sampler's `set_epoch`, {_REPEATS}",
            "Leave mmengine's `DistSamplerSeedHook` in `default_hooks`",
        )
    found = ((stale, loader) for loader in facts.loaders for stale in facts.stale_epochs(loader))
    for stale, loader in found:
        made, message = stale.sampler.site, _FAULTS[stale.fault.name]
        remedy = _remedy(facts.framework_of(loader), facts.should_be_prepared_by(loader))
        if stale.sampler.is_stream:
            message = message.replace("this sampler", "this shuffled stream")
            remedy = "Call the stream's `set_epoch(epoch)` on every rank before each pass"
        is_sure = stale.certain and stale.repeated.is_counted and not facts.is_optional(made)
        yield Report(
            made if facts.is_here(made) else loader.site,
            Severity.of(proved=is_sure),
            message,
            remedy,
            [
                (made, "the sampler is made here"),
                (stale.repeated.loop, "the loader is passed over repeatedly here"),
                (stale.repeated.start, "each pass begins here"),
                (stale.setter, "this call does not help"),
            ],
            partial(facts.rewrites.insert_set_epoch, stale, loader) if stale.has_fix else None,
            cause=made.node,
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.repeated_orders():
        yield Sighting(
            seen.where,
            Severity.of(proved=seen.is_training),
            f"{job.named('Epochs', seen.epochs)} began with the same {seen.indices} indices in the "
            f"same order, since the `{seen.sampler}` was at epoch {seen.told} in both",
            _remedy(seen.where.framework, seen.splitter),
        )
    for clash in job.disagreements():
        if clash.about == "epoch":
            evidence = f"The samplers of {job.named('ranks', clash.ranks)} were at different epochs"
            remedy = _remedy(clash.where.framework)
            yield Sighting(clash.where, Severity.ERROR, f"{evidence}{clash.outcome}", remedy)


RULE = Rule(
    code="DPL402",
    name="set-epoch-missing",
    summary="A shuffling `DistributedSampler` is not told the epoch.",
    harm="""
        The sampler shuffles by its seed and the number given to `set_epoch`, so without that call 3
        epochs have 1 order. Each rank keeps the same share of the data, in the same batches, for
        the whole run.
    """,
    reported="""
        A shuffling sampler whose loader is passed over repeatedly: by an epoch loop, by `while
        True`, by a restart in `except`, by an Ignite engine, by DeepSpeed's `RepeatingLoader`, or
        by a Hugging Face Trainer that gets it unprepared. The sampler may be torch's, MONAI's,
        timm's, mmengine's or the project's own, or the one that Ray Train's `prepare_data_loader`
        adds. A shuffled stream of Hugging Face's `datasets` needs the call too, and so does a
        batch sampler under Lightning or Fabric.

        A `set_epoch` does not help if it is constant, outside the loop, too late, on one rank only,
        in an Ignite handler or a Lightning hook that runs once, or in code that the job never runs.
        The finding is an error if every run has the sampler and shuffles, the batches are seen to
        update a model, and a loop counts the passes. Otherwise it is a warning: the branch for
        several ranks may be unused, and a run of so many steps may end within one pass. An mmengine
        config with `sampler_seed=None` gets a warning.
    """,
    fine="""
        The call is made through `loader.sampler`, a batch sampler, a dict, a hook or another file.
        `shuffle=False`. Evaluation, and passes that only gather statistics or features. Lightning,
        Fabric and Accelerate, which make the call, and any other library that is handed the loader
        or the sampler.
    """,
    fix="""
        The fix calls `set_epoch` with the loop's counter before the pass, in plain PyTorch. It puts
        the call under a test if the sampler may be None or of another kind. If no counter differs
        from pass to pass, it advances the sampler's own `epoch`. Under Ignite it adds a handler.

        The fix is safe if all ranks make that pass and no other, they train one parallel model, and
        nothing relies on a batch's position. Under Ignite it is unsafe.
    """,
    bad="""
        from torch.utils.data import DataLoader, DistributedSampler

        sampler = DistributedSampler(dataset)
        loader = DataLoader(dataset, batch_size=16, sampler=sampler)
        for epoch in range(10):
            for batch in loader:
                model(batch).backward()
    """,
    good="""
        from torch.utils.data import DataLoader, DistributedSampler

        sampler = DistributedSampler(dataset)
        loader = DataLoader(dataset, batch_size=16, sampler=sampler)
        for epoch in range(10):
            sampler.set_epoch(epoch)
            for batch in loader:
                model(batch).backward()
    """,
    triggers=("loader", "sampler"),
    topics=(Topic.HOOKS, Topic.OPTIONS),
    check=check,
    watched="""
        It sees successive epochs in which a shuffling distributed sampler gives the same order. It
        also sees ranks that overlap because their samplers were told different epochs.
    """,
    watch=watch,
)
