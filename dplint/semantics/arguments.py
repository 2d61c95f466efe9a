"""Which expression a call gives for a parameter, also through `*args` and `**kwargs`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

import libcst as cst

from dplint.semantics.containers import keyword_entries, lookup
from dplint.semantics.values import (
    Choice,
    Collection,
    Entry,
    Frame,
    Key,
    Missing,
    Site,
    Values,
    chosen,
    new,
    only,
)


def arguments_of(call: Site) -> tuple[Site, ...]:
    node, frame = call
    return tuple([new(Site, (each, frame)) for each in node.args]) if type(node) is cst.Call else ()


def argument(arguments: Sequence[Site], name: str, position: int | None = None) -> list[Choice]:
    """The expressions that may be passed for a parameter: each known, absent or unknown."""
    is_plain, unnamed = True, []
    for site in arguments:
        node = site.node
        assert type(node) is cst.Arg
        if node.keyword and node.keyword.value == name:
            return [Choice(site.at(node.value))]
        if node.star:
            is_plain = False
        elif not node.keyword:
            unnamed.append((node.value, site.frame))
    if is_plain:
        is_given = position is not None and position < len(unnamed)
        return [Choice(new(Site, unnamed[position or 0]) if is_given else Missing.ABSENT)]
    return _argument_among_stars(arguments, name, position)


def _argument_among_stars(
    arguments: Sequence[Site], name: str, position: int | None
) -> list[Choice]:
    given, more_may_follow = _positional(arguments) if position is not None else ([], False)
    if position is not None and position < len(given):
        return [Choice(given[position])]
    spreads = Collection(tuple(keyword_entries(filter(_is_keyword, arguments))), is_mapping=True)
    choices = lookup(only(spreads), name)
    return [*choices, Choice(Missing.UNKNOWN)] if more_may_follow else choices


def argument_sites(call: Site, name: str, position: int | None = None) -> list[Site]:
    choices = argument(arguments_of(call), name, position)
    return [source for source, _ in choices if isinstance(source, Site)]


def argument_values(call: Site, name: str, position: int | None = None) -> Values:
    return chosen(argument(arguments_of(call), name, position), call)


def parameter_positions(frame: Frame) -> list[cst.Param]:
    """The parameters that the frame's positional arguments fill."""
    return frame.scope.positional[frame.receiver is not None :]


def passed_for(parameter: cst.Param, frame: Frame) -> list[Choice]:
    positions = parameter_positions(frame)
    position = positions.index(parameter) if parameter in positions else None
    return argument(frame.arguments, parameter.name.value, position)


def surplus(parameter: cst.Param, frame: Frame) -> Collection:
    """The value of `*args` or `**kwargs`."""
    if parameter.star == "**":
        named = (*frame.scope.positional, *frame.scope.parameters.kwonly_params)
        taken = [each.name.value for each in named]
        entries = keyword_entries(filter(_is_keyword, frame.arguments))
        left = tuple(each for each in entries if each.key not in taken)
        spreads = (each.site for each in left if each.site and each.key is Key.SPREAD)
        return Collection(left, True, withheld=tuple(product(spreads, taken)))
    given, more_may_follow = _positional(frame.arguments)
    rest = [Entry(*each) for each in enumerate(given[len(parameter_positions(frame)) :])]
    return Collection((*rest, *[Entry(Key.SPREAD, None)] * more_may_follow))


def _is_keyword(site: Site) -> bool:
    node = cst.ensure_type(site.node, cst.Arg)
    return node.keyword is not None or node.star == "**"


def _positional(arguments: Sequence[Site]) -> tuple[list[Site], bool]:
    given = []
    for site in arguments:
        node = cst.ensure_type(site.node, cst.Arg)
        if _is_keyword(site):
            continue
        if not node.star:
            given.append(site.at(node.value))
            continue
        values = list(site.at(node.value).values())
        if len(values) != 1 or not isinstance(values[0], Collection):
            return given, True
        for key, entry, _ in values[0].entries:
            if entry is None or not isinstance(key, int):
                return given, True
            given.append(entry)
    return given, False


def passed_sites(arguments: Iterable[Site]) -> list[Site]:
    return [each.at(cst.ensure_type(each.node, cst.Arg).value) for each in arguments]


def given_to(call: Site) -> list[Site]:
    """The expressions that a call is given, by position or by keyword."""
    return passed_sites(arguments_of(call))
