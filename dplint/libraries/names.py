"""Sets of library names."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property


class Names:
    """Library names, each written `package:ending`, since a class has many import paths.

    `torch:DataLoader` holds `torch.utils.data.DataLoader` and
    `torch.utils.data.dataloader.DataLoader`. `package:*` holds all of a package.
    """

    def __init__(self, *entries: str) -> None:
        self._entries = entries
        self._unions: dict[Names, Names] = {}
        self._endings: dict[str, tuple[str, ...]] = {}
        for entry in entries:
            packages, _, ending = entry.partition(":")
            for package in packages.split("|"):
                suffix = "" if ending == "*" else f".{ending}"
                self._endings[package] = (*self._endings.get(package, ()), suffix)

    def __contains__(self, name: str) -> bool:
        return name.endswith(self._endings.get(name.partition(".")[0], ()))

    def __or__(self, other: Names) -> Names:
        if other not in self._unions:
            self._unions[other] = Names(*self._entries, *other._entries)
        return self._unions[other]

    @cached_property
    def words(self) -> list[str]:
        """The last part of each name, for searches in text."""
        return [entry.replace(":", ".").rpartition(".")[2] for entry in self._entries]

    def has_any(self, names: Iterable[str]) -> bool:
        return any(name in self for name in names)

    def made(self, name: str) -> bool:
        """Whether `name` stands for what a call of one of these returned."""
        return name.endswith("()") and name[:-2] in self
