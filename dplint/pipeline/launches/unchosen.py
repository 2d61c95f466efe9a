"""Branches that test a setting for a value that none of the project's configs gives."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import libcst as cst

from dplint.configs.nodes import Mark
from dplint.pipeline import hints
from dplint.pipeline.launches.entries import configured_values
from dplint.pipeline.options.cases import cases
from dplint.pipeline.options.scenarios import Basis
from dplint.pipeline.options.settings import branches_to, setting_name
from dplint.semantics.values import Constant, Site


def why_unchosen(site: Site) -> str:
    """A sentence, if the site needs a kind of data or task that no config picks.

    A mode such as `test` is often chosen by an override, and does not count.
    """
    for setting, test, holds in _comparisons(site):
        name, kind = setting_name(setting), test.comparator
        if isinstance(kind, cst.SimpleString) and isinstance(test.operator, cst.Equal):
            given = set() if hints.MODE.search(name) else _configured(setting)
            if given and all((each == kind.raw_value) != holds for each in given):
                return f"No config gives `{name}` a value that leads here"
    return ""


def is_one_of_several(site: Site) -> bool:
    """Whether it takes one kind of data or task, and a run may ask for another."""
    for setting, test, _ in _comparisons(site):
        is_kind = isinstance(test.comparator, cst.SimpleString) and type(test.operator) is cst.Equal
        name = setting_name(setting)
        if is_kind and name != "__name__" and not hints.MODE.search(name):
            is_split = hints.MODE.search(setting.at(test.comparator).code().strip("'\""))
            is_fixed = [type(each) for each in setting.values()] == [Constant]
            if not is_split and not is_fixed and len(_configured(setting)) != 1:
                return True
    return False


def needs_more_devices(site: Site) -> bool:
    """Under a test such as `cfg.NUM_GPUS > 1`, where every config gives one."""
    return any(
        holds
        and isinstance(test.operator, cst.GreaterThan)
        and setting.at(test.comparator).code() == "1"
        and _configured(setting) == {1}
        for setting, test, holds in _comparisons(site)
    )


def _comparisons(site: Site) -> Iterator[tuple[Site, cst.ComparisonTarget, bool]]:
    for test, holds in branches_to(site):
        if isinstance(test, Site) and isinstance(test.node, cst.Comparison):
            yield test.at(test.node.left), test.node.comparisons[0], bool(holds)


def _configured(setting: Site) -> set[Hashable]:
    """Empty if the code or the command line may give another value."""
    if any(each.basis is not Basis.SETTING for each in cases(setting)):
        return set()
    given = configured_values(setting)
    return set() if Mark.UNKNOWN in given else given
