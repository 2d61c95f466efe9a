"""Where a config names a class to build."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dplint.configs.files import PARENT_KEYS
from dplint.configs.hydra import DEFAULTS
from dplint.configs.nodes import KeyPath, Node
from dplint.libraries.configs import RECIPES

_TARGET_KEYS = tuple(each.target for each in RECIPES)
ALWAYS_READ = (*PARENT_KEYS, DEFAULTS, *_TARGET_KEYS)
"""The keys that matter whatever the code asks for."""


def targets_in(tree: Node, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if tree.is_scalar:
        return
    for key, inner in tree.value.items() if isinstance(tree.value, dict) else enumerate(tree.value):
        if inner.levels:
            yield from targets_in(inner, (*path, key))
        elif key in _TARGET_KEYS and isinstance(inner.value, str) and "." in inner.value:
            yield path, inner.value


def sections_naming(tree: Node, names: tuple[str, ...]) -> tuple[KeyPath, ...]:
    return named_among(targets_in(tree), names)


def named_among(
    targets: Iterable[tuple[KeyPath, str]], names: tuple[str, ...]
) -> tuple[KeyPath, ...]:
    return tuple(path for path, target in targets if target.rpartition(".")[2] in names)
