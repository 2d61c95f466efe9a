"""A loader's position as saved state, out and back."""

import pickle
from collections.abc import Mapping
from typing import Any

from dplint_runtime._loader import snapshots
from dplint_runtime._loader.cursor import POSITION_SCHEMA, Position
from dplint_runtime._loader.peers import shared_progress
from dplint_runtime._loader.plan import Plan
from dplint_runtime._loader.stream import DEALT, StreamPlan
from dplint_runtime._state import Maybe, check_fields, check_state, header
from dplint_runtime._warn import warn

LOADER_SCHEMA = {
    "order": str,
    "dataset_length": Maybe(int),
    **POSITION_SCHEMA,
    "world_size": int,
    "num_workers": int,
    "batch_size": Maybe(int),
}


def state_at(plan: Plan, position: Position, workers: int, peeks: int) -> dict[str, Any]:
    plan.fit(workers, position)
    state = {
        **header("loader"),
        "order": plan.kind,
        "dataset_length": plan.dataset_length(),
        "seed": plan.sharding.seed_at(position),
        "epoch": position.epoch - peeks,
        **({"peeks": peeks} if peeks else {}),
        "consumed": position.consumed,
        "checksum": position.checksum,
        "world_size": plan.split().ranks,
        "num_workers": workers,
        "batch_size": plan.batch_size,
    }
    if isinstance(plan, StreamPlan):
        progress = position.progress or {}
        if not progress and not position.consumed:
            progress = plan.progress_between_passes(position)
        has_snapshots = any(w["snapshot"] for each in progress.values() for w in each["workers"])
        if has_snapshots and plan.already_sharded and position.consumed:
            progress = {**shared_progress(plan.sharding, position), **progress}
        if position.uses_adapter if plan.has_adapter else has_snapshots:
            state["progress"] = {rank: snapshots.savable(each) for rank, each in progress.items()}
    return state


def position_in(state: Mapping[str, Any], plan: Plan, workers: int) -> Position:
    """Raises if the state is damaged, or names no position in this plan's order."""
    check_state(state, "loader", LOADER_SCHEMA)
    progress = state.get("progress", {})
    check_fields(progress, Mapping, "loader", "progress")
    for rank, each in progress.items():
        check_fields(rank, int, "loader", "progress")
        check_fields(each, snapshots.PROGRESS_SCHEMA, "loader", f"progress[{rank}]")
    check_fields(peeks := state.get("peeks", 0), int, "loader", "peeks")
    has_adapter = isinstance(plan, StreamPlan) and plan.has_adapter
    position = Position(
        **{field: state[field] for field in POSITION_SCHEMA},
        progress=pickle.loads(pickle.dumps(dict(progress))) or None,
        uses_adapter="progress" in state or not has_adapter,
    )._replace(epoch=state["epoch"] + peeks)
    plan.fit(workers, position)
    if not position.uses_adapter and plan.already_sharded and state["order"] == DEALT:
        return _after_a_double_split(position)
    if state["dataset_length"] != plan.dataset_length():
        raise ValueError(
            f"The state was saved with a dataset of length {state['dataset_length']}, "
            f"but this one has length {plan.dataset_length()}."
        )
    if position.consumed:
        if state["order"] == plan.kind or "progress" in state:  # more workers make another order
            plan.check_resumable(state, workers)
        if state["order"] != plan.kind:
            raise ValueError(
                f"The state was saved mid-epoch with the order {state['order']!r}, so it "
                f"names no position in this loader's order, {plan.kind!r}."
            )
    return position


def _after_a_double_split(position: Position) -> Position:
    if position.consumed:
        warn(
            "The state was saved by a loader that split this stream a second time and skipped part "
            f"of it. Epoch {position.epoch} begins again, with all of the data."
        )
    return Position(position.seed, position.epoch, uses_adapter=True)
