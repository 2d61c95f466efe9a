"""Makes the names that a project's config declares count as their well-known counterparts."""

from __future__ import annotations

from collections.abc import Sequence

from dplint import libraries
from dplint.semantics.values import Class, Function, Library, Value, library_name
from dplint.settings.declared import Declared


def declared_bases(value: Value, declared: Declared) -> list[str]:
    kinds = {
        "torch.utils.data.Dataset": declared.dataset_bases,
        "torch.utils.data.IterableDataset": declared.stream_bases,
    }
    return [base for base, names in kinds.items() if _is_among(value, names)]


def declared_callable(value: Value, declared: Declared) -> Value:
    if _is_among(value, declared.loader_factories):
        return Library(libraries.DECLARED_LOADER)
    if _is_among(value, declared.sharding_wrappers):
        return Library(libraries.DECLARED_SHARDER)
    return value


def _is_among(value: Value, names: Sequence[str]) -> bool:
    """A name may leave out the inner modules, as a package that re-exports it does."""
    if not names:
        return False
    if isinstance(value, Class | Function):
        own: list[str] = []
        scope = value.scope
        while scope.parent:
            own.insert(0, scope.name)
            scope = scope.parent
        own[:0] = scope.module.path.with_suffix("").parts
    else:
        own = library_name(value).replace("()", "").split(".")
    return any(_abridges(name.split("."), own) for name in names)


def _abridges(short: list[str], full: list[str]) -> bool:
    remaining = iter(full)
    return short[-1] == full[-1] and all(part in remaining for part in short)
