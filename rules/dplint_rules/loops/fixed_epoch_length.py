from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from dplint.rule import Report, Rule, Severity, Sighting

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.watching.observations import Observations


_CUT = "so longer epochs are cut short and shorter ones repeat data"
_CHANGES = {
    "CONTINUED": f"The engine goes on with new data but keeps its first epoch length, {_CUT}",
    "SET_DATA": f"`set_data` swaps the data but keeps the engine's first epoch length, {_CUT}",
    "SET_BY_HAND": "Ignite derives the epoch and the place in it from one `epoch_length`, so after "
    "setting it by hand a shorter epoch loses batches and a checkpoint resumes at the wrong place",
}
_REMEDY = (
    "Use `dplint_runtime.VariableEpochEngine`, in which each epoch is as long as its data, or pass "
    "`epoch_length=` to `run` if one length is meant"
)


def check(facts: Facts) -> Iterator[Report]:
    for found in facts.engine_data_changes():
        yield Report(
            found.site,
            Severity.of(proved=found.certain),
            _CHANGES[found.change.name],
            _REMEDY,
            [(found.first_run, "the epoch length is fixed here")],
            partial(facts.rewrites.use_variable_epoch_engine, found),
        )
    for count in facts.stale_step_counts():
        loss = (
            "This schedule keeps a step count from before the loader changes, so it ends too early "
            "or never completes"
            if count.is_scheduler
            else "This loop keeps a number of epochs from before the loader changes, so the run no "
            "longer has the steps that it was worked out from"
            if count.counts_epochs
            else "This loop keeps a step count from before the loader changes, so an epoch no "
            "longer covers the data once"
        )
        yield Report(
            count.user,
            Severity.WARNING,
            loss,
            "Work the count out again whenever the loader is rebuilt",
            [
                (count.measured, "the count is taken here"),
                (count.change, "the number of batches changes here"),
            ],
            cause=count.measured.node,
        )


def watch(job: Observations) -> Iterator[Sighting]:
    for seen in job.early_ends():
        epoch, done, available = seen.event.epoch, seen.event.done, seen.event.available
        messages = {
            "epoch": f"Epoch {epoch} ended after {done} of its loader's {available} batches",
            "stream": f"The engine cut a stream of at least {available} batches into epochs of "
            f"{done}, the length of the first",
            "run": f"The run ended after {done} of {available} epochs",
        }
        if seen.event.what in messages:
            yield Sighting(seen.where, Severity.ERROR, messages[seen.event.what], _REMEDY)


RULE = Rule(
    code="DPL501",
    name="fixed-epoch-length",
    summary="The length of an epoch stays fixed while the loader changes.",
    harm="""
        An Ignite engine measures its epoch once. Continued over loaders of 3, 6, 12, 25 and 50
        batches it runs 15 of the 96 iterations, and says nothing. A step count that a plain loop
        or a scheduler took before the batch size changed goes wrong in the same way.
    """,
    reported="""
        `run` on the same engine with other data and a higher `max_epochs`, `set_data`, and an
        assignment to `state.epoch_length`. These are errors if the batch size is seen to change,
        and otherwise warnings.

        A scheduler, a counted loop or a `break` gets a warning if it keeps `len(loader)`, or a
        division by the batch size, after the loader has got another batch size or a dataset that
        was cut or joined. The change may be made in the same function, or by another method of the
        trainer or the Lightning module that took the count. So does a loop whose number of epochs
        is a number of steps divided by the old loader's length.
    """,
    fine="""
        You may run an evaluator afresh on several loaders, or switch between loaders of the same
        length. It is also fine if you pass `epoch_length=`, reset the engine's state, or work the
        number of steps out again.
    """,
    fix="""
        The fix makes the engine with `VariableEpochEngine` or the runtime's
        `create_supervised_trainer`, and removes lengths that are set by hand. That is safe if the
        data has a length and changes only between epochs, and no handler or schedule counts steps.

        There is no fix for a subclass of `Engine`, for an old number of steps, or for data that is
        switched every few iterations.
    """,
    bad="""
        from ignite.engine import Engine
        from torch.utils.data import DataLoader

        trainer = Engine(step)
        for epoch, size in enumerate([32, 16, 8], start=1):
            trainer.run(DataLoader(dataset, batch_size=size), max_epochs=epoch)
    """,
    good="""
        from dplint_runtime import VariableEpochEngine
        from torch.utils.data import DataLoader

        trainer = VariableEpochEngine(step)
        for epoch, size in enumerate([32, 16, 8], start=1):
            trainer.run(DataLoader(dataset, batch_size=size), max_epochs=epoch)
    """,
    triggers=("loader", "max_epochs", "set_data", "epoch_length", "ignite"),
    check=check,
    watched="""
        It sees an Ignite engine that ends an epoch before its data ends, or a run before
        `max_epochs`, although it was given no `epoch_length` and was not told to stop.
    """,
    watch=watch,
)
