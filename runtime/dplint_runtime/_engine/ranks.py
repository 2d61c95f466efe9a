"""Gets every rank's generator states into rank 0's checkpoint, and back out of it."""

import io
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist

from dplint_runtime._callers import call_site
from dplint_runtime._store import job_store, wait_until
from dplint_runtime._warn import warn
from dplint_runtime._world import current_world

PATIENCE_SECONDS = 10.0
_LARGEST_MESSAGE = 4 * 2**20  # the store drops a connection that sends 8 MiB

_calls: Counter[tuple[str, int, int]] = Counter()
# For each place that asks for the state: what rank 0 last waited for in vain.
_unanswered: dict[tuple[str, int, int], list[str]] = {}


def collect(local: dict[str, Any], event: str, epoch: int, iteration: int) -> dict[int, Any]:
    """On rank 0, what every rank passed at this point of the run; elsewhere, only `local`.

    Many programs checkpoint on rank 0 alone, where a collective would hang. So the others leave
    their part in the job's store without waiting, and rank 0 waits only for a while.
    """
    world = current_world()
    if world.size == 1 or not (dist.is_available() and dist.is_initialized()):
        return {world.rank: local}
    store = job_store()
    _calls[event, epoch, iteration] += 1
    call = _calls[event, epoch, iteration]
    keys = [f"dplint/{event}/{epoch}/{iteration}/{call}/{rank}" for rank in range(world.size)]
    if world.rank:
        _post(store, keys[world.rank], local)
        return {world.rank: local}

    asker = event, call, call_site()
    if asker in _unanswered and store.check(_unanswered[asker]):  # they were late, not absent
        for key in _unanswered.pop(asker):
            _take(store, key)
    waited_in_vain = asker in _unanswered
    if not wait_until(lambda: store.check(keys[1:]), 0 if waited_in_vain else PATIENCE_SECONDS):
        _unanswered[asker] = keys[1:]
        if not waited_in_vain:
            warn(
                f"Not every rank asked for the engine's state within {PATIENCE_SECONDS:g} s, "
                "so only rank 0's random generators are saved. To resume exactly, attach "
                "Checkpoint on every rank."
            )
        return {0: local}
    _unanswered.pop(asker, None)
    return {0: local} | {rank: _take(store, keys[rank]) for rank in range(1, world.size)}


def _post(store: Any, key: str, value: object) -> None:
    file = io.BytesIO()
    torch.save(value, file)
    message = file.getvalue()
    starts = range(0, len(message), _LARGEST_MESSAGE)
    for number, start in enumerate(starts):
        store.set(f"{key}/{number}", message[start : start + _LARGEST_MESSAGE])
    store.set(key, str(len(starts)))


def _take(store: Any, key: str) -> Any:
    parts = [f"{key}/{number}" for number in range(int(store.get(key)))]
    message = b"".join(map(store.get, parts))
    for name in (key, *parts):
        store.delete_key(name)
    # From a rank of this very job, and a loader's own state may be of any type.
    return torch.load(io.BytesIO(message), map_location="cpu", weights_only=False)


def part_for_this_rank(state: Mapping[str, Any]) -> dict[str, Any]:
    world = current_world()
    ranks: dict[int, dict[str, Any]] = state["ranks"]
    if world.rank in ranks:
        return ranks[world.rank]
    other = ranks[min(ranks)]
    seeded_alike = other["initial_seed"] == torch.initial_seed()
    if not seeded_alike and state["world_size"] == world.size:
        warn(
            f"The saved state has no random generators for rank {world.rank}, so this run will "
            "not match the original bit for bit."
        )
    # Another rank's loader state could name that rank's data; a count of batches cannot.
    part = {**other, "finished_state": None, "batch": None}
    if other["pass"]:
        part["pass"] = {**other["pass"], "state": None, "taken_before_state": 0}
    if not seeded_alike:  # ranks that are meant to draw different numbers must go on doing so
        part.update(random=None, random_before_factory=None)
        for holder in filter(None, (part, part["pass"])):
            holder["random"] = None
            holder["settings"] = holder["settings"] and {**holder["settings"], "generators": []}
    return part
