"""Where a config names a class to build."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.configs.files import PARENT_KEYS
from dplint.configs.hydra import DEFAULTS
from dplint.configs.nodes import KeyPath, Node
from dplint.libraries.configs import RECIPES

ALWAYS_READ = (*PARENT_KEYS, DEFAULTS, *(each.target for each in RECIPES))
"""The keys that matter whatever the code asks for."""


def targets_in(tree: Node, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    for recipe in RECIPES:
        target = tree.get(recipe.target)
        if target and isinstance(target.value, str) and "." in target.value:
            yield path, target.value
    for key in tree.keys():  # noqa: SIM118 (it is no dict)
        if (inner := tree.get(key)) and not inner.is_scalar:
            yield from targets_in(inner, (*path, key))


def sections_naming(tree: Node, names: tuple[str, ...]) -> tuple[KeyPath, ...]:
    return tuple(path for path, target in targets_in(tree) if target.rpartition(".")[2] in names)
