"""Whether two loaders, or one loader from epoch to epoch, give different numbers of batches."""

from __future__ import annotations

import enum

import libcst as cst

from dplint import libraries
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.semantics.dependence import varies_with
from dplint.semantics.names import definitions
from dplint.semantics.tree import walk
from dplint.semantics.values import Constant, Site, origin


class Length(enum.Enum):
    SAME = enum.auto()
    MAY_DIFFER = enum.auto()
    DIFFERS = enum.auto()


def loaders_at(site: Site) -> list[Loader]:
    return list(filter(None, map(loader_of, site.values())))


def compare(first: Site, second: Site) -> Length:
    """For two expressions that hold data."""
    if _same_value(first, second):
        return Length.SAME
    pairs = [(one, other) for one in loaders_at(first) for other in loaders_at(second)]
    verdicts = {
        _compare_loaders(one, other) for one, other in pairs if one != other or len(pairs) == 1
    }
    return verdicts.pop() if len(verdicts) == 1 else Length.MAY_DIFFER


def _compare_loaders(first: Loader, second: Loader) -> Length:
    options = ("dataset", "sampler", "batch_sampler", "drop_last")
    if not all(_same_expression(first.sites(name), second.sites(name)) for name in options):
        return Length.MAY_DIFFER
    if _same_expression(first.sites("batch_size"), second.sites("batch_size")):
        return Length.SAME
    sizes = [*first.values("batch_size"), *second.values("batch_size")]
    return (
        Length.DIFFERS if all(isinstance(each, Constant) for each in sizes) else Length.MAY_DIFFER
    )


def _same_expression(first: list[Site], second: list[Site]) -> bool:
    return len(first) == len(second) and all(map(_same_value, first, second))


def _same_value(one: Site, other: Site) -> bool:
    if len(one.values()) == 1 and one.values().keys() == other.values().keys():
        return True
    return _outline(_call_behind(one)) == _outline(_call_behind(other))


def _call_behind(site: Site) -> Site:
    first, *others = map(origin, site.values())
    return first if first and not others and isinstance(first.node, cst.Call) else site


def _outline(site: Site) -> list[object]:
    """What an expression says and what its variables hold, less what cannot change a length."""
    parts = [site.at(node) for node in walk(site.node, _is_transform)]
    leaves = (
        each
        for each in parts
        if isinstance(each.node, cst.Name | cst.BaseNumber | cst.SimpleString)
    )
    signs = (type(getattr(each.node, "operator", None)) for each in parts)
    return [*(each.name for each in parts), *signs, *map(_meaning, leaves)]


def _meaning(leaf: Site) -> object:
    constants = [each for each in leaf.values() if isinstance(each, Constant)]
    return (
        constants
        if len(constants) == len(leaf.values())
        else [each.target for each in definitions(leaf)]
    )


def _is_transform(node: cst.CSTNode) -> bool:
    keyword = node.keyword if isinstance(node, cst.Arg) else None
    name = keyword.value if keyword else ""
    return name in libraries.TRANSFORM_ARGUMENTS or bool(hints.IMAGE_SIZE.fullmatch(name))


def over_loop(data: Site, loop: Site) -> Length:
    """For one expression that the loop evaluates again and again."""
    if not varies_with([data], loop, skip=_is_transform):
        return Length.SAME
    loaders = loaders_at(data)
    if len(loaders) > 1:
        verdicts = {_compare_loaders(loaders[0], other) for other in loaders[1:]}
        return max(verdicts, key=lambda verdict: verdict.value)
    for loader in loaders:
        if varies_with(loader.sites("batch_size"), loop):
            return Length.DIFFERS
    return Length.MAY_DIFFER
