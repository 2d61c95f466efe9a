"""Sections of a config, as for training and for evaluation, whose values must not be combined.

Where code picks one with `cfg[phase]` or in a loop, the analysis sees the values of them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dplint.configs.nodes import Node
from dplint.pipeline import hints
from dplint.pipeline.launches.settings import Address


class Phase(NamedTuple):
    """Each of `aliases` gives the value of this phase's own setting. `hidden` ones give none."""

    aliases: dict[Address, Address]
    hidden: frozenset[Address]


def phases_in(reads: dict[Address, Node | None], listed: set[Address]) -> Iterator[Phase]:
    """None, unless one key was read in several sections. The code went through all of `listed`."""
    groups: dict[Hashable, dict[str, Address]] = defaultdict(dict)
    for address, node in reads.items():
        path, at = address.path, max(_choices_in(address, listed), default=None)
        if at is not None and not address.is_wiring and (node is None or node.is_scalar):
            groups[address.experiment, path[:at], path[at + 1 :]][str(path[at])] = address
    twins = [each for each in groups.values() if len(each) > 1]
    for name in dict.fromkeys(name for each in twins for name in each):
        aliases = {other: each[name] for each in twins if name in each for other in each.values()}
        # To drop the last batch is right in training, so no evaluation is judged by that section.
        dropping = (each for each in aliases.values() if "drop" in str(each.path[-1]).lower())
        is_training = hints.TRAINING.search(name) and not hints.EVALUATION.search(name)
        yield Phase(aliases, frozenset(dropping if is_training else ()))


def _choices_in(address: Address, listed: set[Address]) -> Iterator[int]:
    """The positions of the keys that pick one section among its like."""
    for at, key in enumerate(address.path[:-1]):
        if isinstance(key, str) and (
            hints.TRAINING.search(key)
            or hints.EVALUATION.search(key)
            or address._replace(path=address.path[:at]) in listed
        ):
            yield at
