"""Whether a stream of the caller's own splits itself as the loader takes it to."""

import zlib
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from torch.utils.data import get_worker_info

from dplint_runtime._fingerprint import fingerprint
from dplint_runtime._loader.forks import in_a_fork
from dplint_runtime._loader.job import Sharding
from dplint_runtime._loader.noise import is_array
from dplint_runtime._loader.peers import Peers
from dplint_runtime._loader.records import parts_of
from dplint_runtime._loader.same_stream import is_pattern
from dplint_runtime._loader.worker_info import WatchedInfo, edit_worker_info
from dplint_runtime._shard import before_split

_FIRST_ITEMS = 8
_MOST_ITEMS = 64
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
_BY_WORKER = (
    "Split it by worker too, as `shard` does, or use one worker. If each worker makes or draws "
    "samples of its own, or takes them from a shared queue, set `workers_differ = True` on it."
)
_SAME_ITEMS = (
    "The stream has `shards_itself = True`, but does not split by worker. Its workers give the "
    f"same items, so each sample would come once for each worker. {_BY_WORKER}"
)
_NO_SIGN_OF_SPLIT = (
    "The stream has `shards_itself = True`, but does not ask which worker of how many it is, so "
    f"each sample may come once for each worker. {_BY_WORKER}"
)
_SAME_ON_RANKS = (
    "The stream has `shards_itself = True`, but begins with the same items on another rank, so "
    "each sample may come once for each rank. Split it by rank too, as `shard` does."
)
_OTHER_ORDERS = (
    "shard() is given the same items in different orders, so the shares of the ranks and workers "
    "would overlap and miss some. Each of them has its own global random numbers. Shuffle after "
    "shard(), or with a generator that all seed alike, such as `random.Random(epoch)`."
)


class Signs(NamedTuple):
    items: list[int] | None = None  # marks that no other worker's items should have
    setup: int | None = None  # of a worker that has not asked which one it is
    lacks_count: bool = False  # it has, but not of how many
    opening: int | None = None  # the first items of a rank's first worker
    items_split: int | None = None  # of what it first gave to `shard`, in any order
    their_order: int | None = None


class SplitWatch:
    """In the process that reads. The stream is read inside it, as a context."""

    def __init__(self, stream: Any, *, is_alone: bool, is_at_start: bool) -> None:
        self._stream = stream
        self._is_alone = is_alone  # of several workers that the caller asked for
        self._info = WatchedInfo()
        worker = get_worker_info()
        is_doubted = not is_alone and getattr(stream, "workers_differ", None) is not True
        self._is_compared = is_doubted and worker is not None and worker.num_workers > 1
        self._speaks_for_rank = not is_alone and not (worker and worker.id)
        is_watched = is_at_start and (self._is_compared or self._speaks_for_rank)
        self._rows: list[list[int]] | None = [] if is_watched else None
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

    def note(self, items: list[Any], *, has_ended: bool) -> None:
        """After each read."""
        if self._rows is not None:
            self._note_first_items(self._rows, items, has_ended=has_ended)
        if WatchedInfo.knows_count or not self._is_alone:
            return
        if WatchedInfo.is_set_up_by_id:
            raise RuntimeError(_SPLIT_BY_INIT)
        if items or "id" not in self._info.asked:
            return
        self._is_alone = False
        # One that takes only a seed from the number has items for any worker.
        is_bounded = in_a_fork(partial(self._has_items, _NO_SUCH_WORKER)) is False
        if is_bounded and in_a_fork(partial(self._has_items, 1)):
            raise RuntimeError(_OWN_COUNT)

    def _note_first_items(
        self, rows: list[list[int]], items: list[Any], *, has_ended: bool
    ) -> None:
        asked_id, knows_count = "id" in self._info.asked, WatchedInfo.knows_count
        is_doubted = self._is_compared and not (asked_id and knows_count)
        before, most = len(rows), _MOST_ITEMS if is_doubted else _FIRST_ITEMS
        rows += (list(map(fingerprint, parts_of(item))) for item in items[: max(most - before, 0)])
        if len(rows) >= most or has_ended:
            self._rows = None
        marks = [fingerprint(row) if any(row) else 0 for row in rows]
        opening = None
        if before < _FIRST_ITEMS <= len(rows) and _are_distinct(marks[:_FIRST_ITEMS]):
            opening = fingerprint(marks[:_FIRST_ITEMS])
        if self._speaks_for_rank:
            self._signs = self._signs._replace(opening=opening)
        if not is_doubted:
            return
        found = [opening] if opening and not asked_id else []
        if len(rows) == _MOST_ITEMS and not (asked_id or knows_count):
            found += map(fingerprint, filter(_are_labels, map(list, zip(*rows, strict=False))))
        if len(set(marks)) == len(marks) == before + len(items) > _FIRST_ITEMS:
            found.append(hash(frozenset(marks)))  # all of its items so far, in any order
        self._signs = self._signs._replace(items=found or None)
        if _may_vary(marks) and not _may_vary(marks[:before]):
            setup = None if asked_id else WatchedInfo.setup
            self._signs = self._signs._replace(setup=setup, lacks_count=asked_id)

    def _has_items(self, worker: int) -> bool:
        edit_worker_info(id=worker)
        try:
            return any(True for _ in self._stream)
        except LookupError:
            return False

    def new_signs(self) -> Signs | None:
        signs, self._signs = self._signs, Signs()
        return None if signs == self._signs else signs


def _are_distinct(marks: list[int]) -> bool:
    return len(set(marks)) >= _FEWEST_DISTINCT


def _are_labels(marks: list[int]) -> bool:
    """They show through any augmentation. Workers with data of their own may count alike."""
    return _are_distinct(marks) and len(set(marks)) < len(marks) and not is_pattern(marks)


def _may_vary(marks: list[int]) -> bool:
    return len(set(marks)) > 1 or 0 in marks


class SplitCheck:
    """In the main process, which hears from all of this rank's workers."""

    def __init__(self, peers: Peers, sharding: Sharding, *, is_first_epoch: bool) -> None:
        self._peers = peers
        self._sharding = sharding
        self._is_first_epoch = is_first_epoch
        self._items: set[int] = set()
        self._setups: set[int] = set()
        self._orders: dict[int, int] = {}

    def check(self, signs: Signs) -> None:
        if self._items.intersection(signs.items or ()):
            raise RuntimeError(_SAME_ITEMS)
        self._items.update(signs.items or ())
        # Workers that differ only by chance may be drawing samples of their own.
        if signs.lacks_count or signs.setup in self._setups:
            self._sharding.warn_once(_NO_SIGN_OF_SPLIT)
        if signs.setup is not None:
            self._setups.add(signs.setup)
        if signs.opening and self._is_first_epoch and self._peers.is_also_elsewhere(signs.opening):
            self._sharding.warn_once(_SAME_ON_RANKS)  # which an evaluation may mean to do
        items, order = signs.items_split, signs.their_order
        if items is None or order is None:
            return
        if items not in self._orders and not self._peers.is_as_elsewhere(f"shard/{items}", order):
            raise RuntimeError(_OTHER_ORDERS)
        if self._orders.setdefault(items, order) != order:
            raise RuntimeError(_OTHER_ORDERS)
