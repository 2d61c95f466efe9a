"""What a search found, and whether a limit cut it short."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_Item = TypeVar("_Item")


class Found(list[_Item]):
    """One that is not `complete` is true even if it is empty, since there may be more."""

    __slots__ = ("complete",)

    def __init__(self, items: Iterable[_Item] = (), complete: bool = True) -> None:
        super().__init__(items)
        self.complete = complete

    def __bool__(self) -> bool:
        return len(self) > 0 or not self.complete

    def lacks(self, is_wanted: Callable[[_Item], object]) -> bool:
        """Whether there is certainly no such item."""
        return self.complete and not any(map(is_wanted, self))

    def at_most(self, limit: int) -> Found[_Item]:
        return Found(self[:limit], self.complete and len(self) <= limit)


def cut_short(*_: object) -> Found[Any]:
    """The answer to a search that needs its own result."""
    return Found(complete=False)


def in_turns(items: Iterable[_Item], kind: Callable[[_Item], str]) -> list[_Item]:
    """One of each kind before a second of any, the rarest first, in whatever order they came."""
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(kind(item), []).append(item)
    ranked = sorted(groups, key=lambda each: (len(groups[each]), -len(each), each))
    turns = ((turn, item) for each in ranked for turn, item in enumerate(groups[each]))
    return [item for _, item in sorted(turns, key=lambda each: each[0])]
