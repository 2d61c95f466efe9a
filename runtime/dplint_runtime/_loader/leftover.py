"""What one pass over a stream that keeps its place leaves for the next, in the main process."""

from typing import Any

from dplint_runtime._loader.cursor import Position

AT_START = {"place": 0, "ended": False, "snapshot": None}


class Leftover:
    """`position` is that of the last step that the loop was given, or of the loaded state."""

    def __init__(self) -> None:
        self.position = Position()
        self.is_loaded = self.has_ended = False

    def note(self, position: Position, *, is_loaded: bool = False) -> None:
        self.position, self.is_loaded, self.has_ended = position, is_loaded, False

    def before(self, start: Position) -> dict[int, Any]:
        """Each rank's progress as a later pass begins. An earlier epoch discards a loaded one."""
        if self.is_loaded and start.epoch <= self.position.epoch:
            return {}
        return self.carried(self.position.progress or {})

    def carried(self, progress: dict[int, Any]) -> dict[int, Any]:
        """A rank whose share is longer reads on after the others' end, so its place is stale."""
        starts = {rank: list(map(_at_start, each["workers"])) for rank, each in progress.items()}
        return {
            rank: {"turn": 0, "workers": workers}
            for rank, workers in starts.items()
            if not (self.has_ended and any(each.get("carried") == "left" for each in workers))
        }


def _at_start(worker: dict[str, Any]) -> dict[str, Any]:
    if not worker["place"]:
        return worker
    if not worker["snapshot"]:
        return AT_START
    how = {"carried": "ended" if worker["ended"] else "left", "went_on": "went_on" in worker}
    return {**AT_START, "snapshot": worker["snapshot"], **how}
