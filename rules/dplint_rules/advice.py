"""Advice that several rules give, in the terms of the framework that runs the loader."""

from dplint.libraries.drivers import SPLITTING, Framework

_EPOCH_HOOKS = {
    Framework.IGNITE: "in a handler for `Events.EPOCH_STARTED`",
    Framework.LIGHTNING: "in `on_train_epoch_start`",
    Framework.HF_TRAINER: "in a callback's `on_epoch_begin`",
    Framework.HF_UNPREPARED: "in a callback's `on_epoch_begin`",
}


def each_epoch(framework: Framework) -> str:
    return _EPOCH_HOOKS.get(framework, "before each pass")


def prepare(framework: Framework) -> str:
    """How to give a loader to Accelerate, as the later part of a sentence."""
    return SPLITTING[framework][0].lower() + SPLITTING[framework][1:]


def move_batches(framework: Framework) -> str:
    if framework.moves_batches:
        return f"leave it to {framework.value} to move each batch"
    if framework is Framework.IGNITE:
        return "move whole batches in the engine's step"
    if framework is Framework.UNKNOWN:
        return "move whole batches in the training loop, unless a framework does"
    return "move whole batches in the training loop"


def loader_option(framework: Framework, name: str, value: object) -> str:
    if framework is Framework.HF_TRAINER:
        return f"`dataloader_{name}={value}` in the `TrainingArguments`"
    return f"`{name}={value}`"


def endless_batches(framework: Framework) -> str:
    """What takes the place of `cycle`, or of a new iterator for each step."""
    if framework in (Framework.ACCELERATE, Framework.FABRIC):  # they set the epoch of each pass
        return "a generator with `while True: yield from loader`"
    return (
        "`dplint_runtime.repeat(loader)`, or a generator with `for epoch in itertools.count()` "
        "that calls the `set_epoch(epoch)` of any distributed sampler and then yields from the "
        "loader"
    )
