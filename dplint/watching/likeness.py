"""When equal checksums mean repeated data, and not just data that has few values."""

from __future__ import annotations

from collections.abc import Sequence

FEWEST_SAMPLES = 4
_FEWEST_INDICES = 8
_JUDGED = 64


def is_varied(samples: Sequence[int]) -> bool:
    """Constant, periodic or label-like data is equal in two places by nature."""
    head = samples[:_JUDGED]
    return len(head) >= FEWEST_SAMPLES and len(set(head)) > 0.75 * len(head)


def same_sequence(first: Sequence[int], second: Sequence[int]) -> int:
    """How many samples the two have alike, if they agree as far as both go, and otherwise 0."""
    count = min(len(first), len(second))
    return count if first[:count] == second[:count] and is_varied(first[:count]) else 0


def same_set(first: Sequence[int], second: Sequence[int]) -> int:
    """The same for any order, which needs both to be whole. A last batch may have been dropped."""
    common = len(set(first) & set(second))
    is_most = common >= 0.9 * max(len(set(first)), len(set(second)))
    is_distinct = len(set(first)) > 0.9 * len(first)
    return common if is_most and is_distinct and common >= 2 * FEWEST_SAMPLES else 0


def same_order(first: Sequence[int], second: Sequence[int]) -> int:
    """How many indices two passes have alike, if they agree as far as both go, and otherwise 0."""
    count = min(len(first), len(second))
    return count if count >= _FEWEST_INDICES and first[:count] == second[:count] else 0
