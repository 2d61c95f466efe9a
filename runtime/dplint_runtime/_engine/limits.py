"""Where a run stops: at `max_epochs` or at `max_iters`, of which its state holds one."""

from ignite.engine import State


def check_limits(state: State, max_epochs: int | None, max_iters: int | None) -> None:
    if max_epochs is not None and max_iters is not None:
        raise ValueError("Arguments max_iters and max_epochs are mutually exclusive.")
    for name, limit, other, counter in (
        ("max_epochs", max_epochs, "max_iters", "epoch"),
        ("max_iters", max_iters, "max_epochs", "iteration"),
    ):
        if limit is None:
            continue
        if getattr(state, other) is not None:
            raise ValueError(
                f"To switch from {other} to {name}, first set engine.state.{other} = None."
            )
        if limit < 1:
            raise ValueError(f"Argument {name} must be positive, not {limit}.")
        if getattr(state, name) is not None and limit < getattr(state, counter):
            raise ValueError(
                f"Argument {name} should be greater than or equal to the start {counter} "
                f"defined in the state: {limit} vs {getattr(state, counter)}. To start again, "
                f"set engine.state.{name} = None."
            )


def set_limits(state: State, max_epochs: int | None, max_iters: int | None) -> None:
    """None keeps the limit of the earlier run."""
    state.max_epochs = max_epochs or state.max_epochs
    state.max_iters = max_iters or state.max_iters


def reached_limit(state: State) -> bool:
    if state.max_iters is not None and state.iteration >= state.max_iters:
        return True
    return state.max_epochs is not None and state.epoch >= state.max_epochs
