"""Branches that neither a default nor any of the project's configs takes."""

from __future__ import annotations

from collections.abc import Iterable

from dplint.pipeline.launches.entries import shipped_values
from dplint.pipeline.options.cases import cases
from dplint.pipeline.options.scenarios import TRUE, Basis, subjects
from dplint.pipeline.options.settings import Branch
from dplint.semantics.values import Site


def is_opt_in(branches: Iterable[Branch]) -> bool:
    """Whether one of them needs a flag that is off, and that only a user could turn on."""
    return any(isinstance(test, Site) and taken and _is_off(test) for test, taken in branches)


def _is_off(test: Site) -> bool:
    given = [each for each in cases(test) if each.value]
    defaults = [each for each in given if each.basis is Basis.DEFAULT]
    if not defaults or any(each.where(TRUE) for each in given):
        return False
    flags = {name for each in defaults for name in subjects(each.scenario) if name.isidentifier()}
    return all(is_never_on(name, test) for name in flags)


def is_never_on(flag: str, asker: Site) -> bool:
    """In a config, or as the default of an option."""
    return not any(shipped_values(flag, asker))
