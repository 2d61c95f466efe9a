"""What a project's config says about its own classes and functions."""

from __future__ import annotations

from typing import NamedTuple


class Declared(NamedTuple):
    """Each field holds dotted names, and is the config key of the same name."""

    dataset_bases: tuple[str, ...] = ()
    """Classes that count as map-style datasets."""
    stream_bases: tuple[str, ...] = ()
    """Classes that count as iterable datasets."""
    loader_factories: tuple[str, ...] = ()
    """Callables that take the arguments of `DataLoader` and return a loader."""
    sharding_wrappers: tuple[str, ...] = ()
    """Callables that shard the dataset, stream or loader that they are given."""

    @property
    def words(self) -> list[str]:
        """The last part of each name, for searches in text."""
        return [name.rpartition(".")[2] for names in self for name in names]


NOTHING_DECLARED = Declared()
