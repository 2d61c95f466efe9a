"""What a project's config says about its own classes, functions and launches."""

from __future__ import annotations

from typing import NamedTuple


class Declared(NamedTuple):
    """Each field is the config key of the same name. The first four hold dotted names."""

    dataset_bases: tuple[str, ...] = ()
    """Classes that count as map-style datasets."""
    stream_bases: tuple[str, ...] = ()
    """Classes that count as iterable datasets."""
    loader_factories: tuple[str, ...] = ()
    """Callables that take the arguments of `DataLoader` and return a loader."""
    sharding_wrappers: tuple[str, ...] = ()
    """Callables that shard the dataset, stream or loader that they are given."""
    read_configs: bool = True
    configs: tuple[str, ...] = ()
    """Patterns of the files that the project is launched with, where the code leaves it open."""
    config_overrides: tuple[str, ...] = ()

    @property
    def words(self) -> list[str]:
        """The last part of each name, for searches in text."""
        lists = self.dataset_bases, self.stream_bases, self.loader_factories, self.sharding_wrappers
        return [name.rpartition(".")[2] for names in lists for name in names]


NOTHING_DECLARED = Declared()
