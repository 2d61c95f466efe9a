"""Whether a stream of the caller's own splits itself as the loader takes it to."""

import copy
import zlib
from pathlib import PurePath
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.noise import is_array
from dplint_runtime._loader.peers import Peers
from dplint_runtime._loader.rehearsal import in_a_fork
from dplint_runtime._loader.workers import WatchedInfo, edit_worker_info
from dplint_runtime._shard import before_split

_FIRST_ITEMS = 8
_FEWEST_DISTINCT = 3
_MOST_SPLIT = 2**18
_NO_SUCH_WORKER = 2**24

_OWN_COUNT = (
    "The stream splits by worker, but does not take their number from get_worker_info(), so this "
    "pass gave only the first worker's part. Use `get_worker_info().num_workers` in it. Or, if it "
    "also splits by rank or the job has one process, set `shards_itself = True` on it."
)
_SPLIT_BY_INIT = (
    "worker_init_fn sets the stream up differently for each worker, but nothing takes their number "
    "from get_worker_info(), so the one worker that reads may give only its own part. Use "
    "`get_worker_info().num_workers`, or set `shards_itself = True` on the stream if it also "
    "splits by rank or the job has one process. If worker 0 gives everything, set "
    "`shards_itself = False`."
)
_SAME_ITEMS = (
    "The stream has `shards_itself = True`, but does not split by worker. Apart from what chance "
    "does to them, its workers give the same items, so each sample would come once for each "
    "worker. Split it by worker too, as `shard` does, or use one worker. If each worker makes or "
    "draws samples of its own, or takes them from a shared queue, set "
    "`workers_differ = True` on it."
)
_OTHER_ORDERS = (
    "shard() is given the same items in different orders, so the shares of the ranks and workers "
    "would overlap and miss some. Each of them has its own global random numbers. Shuffle after "
    "shard(), or with a generator that all seed alike, such as `random.Random(epoch)`."
)


class Signs(NamedTuple):
    first_items: int | None = None  # of a worker that has not asked which one it is
    setup: int | None = None  # of such a worker
    items_split: int | None = None  # of what it first gave to `shard`, in any order
    their_order: int | None = None


class SplitWatch:
    """In the process that reads. The stream is read inside it, as a context."""

    def __init__(self, stream: Any, *, is_alone: bool, is_at_start: bool, epoch: int) -> None:
        self._stream = stream
        self._is_alone = is_alone  # of several workers that the caller asked for
        self._info = WatchedInfo()
        worker = get_worker_info()
        is_doubted = not is_alone and getattr(stream, "workers_differ", None) is not True
        is_compared = is_doubted and worker is not None and worker.num_workers > 1
        self._marks: list[int] | None = [] if is_compared and is_at_start else None
        self._tries_other_id = bool(is_compared and worker and worker.id == epoch == 0)
        self._awaits_split = is_at_start
        self._signs = Signs()

    def __enter__(self) -> None:
        self._info.__enter__()
        self._token = before_split.set(self._note_split if self._awaits_split else None)

    def __exit__(self, *_: object) -> None:
        before_split.reset(self._token)
        self._info.__exit__()

    def _note_split(self, source: Any) -> None:
        if not self._awaits_split:
            return
        self._awaits_split = False
        if is_array(source) and source.ndim == 1 and len(source) <= _MOST_SPLIT:
            source = source.tolist()
        if type(source) not in (list, tuple) or len(source) > _MOST_SPLIT:
            return
        if all(issubclass(kind, str | int | PurePath) for kind in set(map(type, source))):
            names = list(map(str, source))
            items, order = (zlib.crc32(ascii(each).encode()) for each in (sorted(names), names))
            self._signs = self._signs._replace(items_split=items, their_order=order)

    def note(self, items: list[Any]) -> None:
        """After each read. No items mean that the stream has ended."""
        asked_id = "id" in self._info.asked
        if self._marks is not None and not asked_id:
            self._note_first_items(self._marks, items)
        if WatchedInfo.knows_count:
            return
        if self._is_alone and WatchedInfo.is_set_up_by_id:
            raise RuntimeError(_SPLIT_BY_INIT)
        if items or not asked_id:
            return
        # One that takes only a seed from the number has items for any worker.
        if self._is_alone:
            self._is_alone = False
            if self._has_items(_NO_SUCH_WORKER) is False and self._has_items(1):
                raise RuntimeError(_OWN_COUNT)
        elif self._tries_other_id:
            self._tries_other_id = False
            if in_a_fork(lambda: bool(self._has_items(_NO_SUCH_WORKER))):
                raise RuntimeError(_SAME_ITEMS)

    def _note_first_items(self, marks: list[int], items: list[Any]) -> None:
        had_varied = _may_vary(marks)
        marks += map(fingerprint, items[: _FIRST_ITEMS - len(marks)])
        if _may_vary(marks) and not had_varied:
            self._signs = self._signs._replace(setup=WatchedInfo.setup)
        if len(marks) == _FIRST_ITEMS:
            if len(set(marks)) >= _FEWEST_DISTINCT:
                self._signs = self._signs._replace(first_items=fingerprint(marks))
            self._marks = None

    def _has_items(self, worker: int) -> bool | None:
        try:
            twin = copy.copy(self._stream)
            edit_worker_info(id=worker)
            return any(True for _ in twin)
        except LookupError:
            return False
        except Exception:  # which tells nothing
            return None
        finally:
            edit_worker_info(id=0)

    def new_signs(self) -> Signs | None:
        signs, self._signs = self._signs, Signs()
        return None if signs == self._signs else signs


def _may_vary(marks: list[int]) -> bool:
    return len(set(marks)) > 1 or 0 in marks


class SplitCheck:
    """In the main process, which hears from all of this rank's workers."""

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._seen: set[tuple[str, int]] = set()
        self._orders: dict[int, int] = {}

    def check(self, signs: Signs) -> None:
        first_items, setup, items, order = signs
        # Workers that nothing tells apart can differ only by chance.
        for name, mark in (("items", first_items), ("setup", setup)):
            if (name, mark) in self._seen:
                raise RuntimeError(_SAME_ITEMS)
            if mark is not None:
                self._seen.add((name, mark))
        if items is None or order is None:
            return
        if items not in self._orders and not self._peers.is_as_elsewhere(f"shard/{items}", order):
            raise RuntimeError(_OTHER_ORDERS)
        if self._orders.setdefault(items, order) != order:
            raise RuntimeError(_OTHER_ORDERS)
