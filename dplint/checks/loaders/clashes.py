"""Arguments that `DataLoader` refuses to take together, on a branch that can be taken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import options
from dplint.pipeline import hints
from dplint.pipeline.data.library_streams import stream_kind
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.launches.entries import configured_values, shipped_values
from dplint.pipeline.options.namesakes import given_cases, spread_namesakes, with_namesakes
from dplint.pipeline.options.offered import is_option
from dplint.pipeline.options.option_cases import (
    call_of,
    is_in_test,
    option_cases,
    scenarios_building,
)
from dplint.pipeline.options.scenarios import (
    TRUE,
    Basis,
    Case,
    Scenario,
    Spelling,
    Test,
    equals,
    passing,
    subjects,
    together,
)
from dplint.pipeline.options.settings import setting_name
from dplint.semantics.arguments import given_to
from dplint.semantics.classes import family_of, methods_matching
from dplint.semantics.tree import words
from dplint.semantics.values import Constant, Instance, Site, library_name

_FILLS_SELF = re.compile(r"self\.__dict__(\[\w+\] *=[^=]|\.update\()|setattr\(self, *\w")
_GIVEN = (Basis.FIXED, Basis.DEFAULT)


class Clash(NamedTuple):
    """`option` is set as in `first`, while `other`, as in `second`, rules that out."""

    loader: Loader
    option: str
    other: str
    first: Case
    second: Case
    certain: bool
    is_hypothetical: bool
    """It takes settings that no default and no config gives, or a newer torch than was meant."""


def clashes(loader: Loader) -> Iterator[Clash]:
    for option, other in options.CLASHES:
        is_suspect = _is_given(loader, option) and (
            other == "num_workers" or _is_given(loader, other)
        )
        if is_suspect and _may_rule_out(loader, other) and not _is_expected(loader):
            found = list(_clashes(loader, option, other))
            found.sort(key=lambda c: (not c.certain, c.is_hypothetical, not c.second.value))
            yield from found[:1]


def _is_given(loader: Loader, option: str) -> bool:
    return bool(loader.sites(option) or spread_namesakes(loader, option))


def _may_rule_out(loader: Loader, other: str) -> bool:
    """A cheap look at the arguments that nearly every loader has."""
    if other == "dataset":
        return any(map(_is_stream, loader.sites(other))) or _stream_test(loader) is not None
    if other == "batch_size":
        return any(Constant(None) in site.evident_values() for site in loader.sites(other))
    return other != "num_workers" or not loader.has_thread_workers


def _is_expected(loader: Loader) -> bool:
    call = call_of(loader)
    blocks = ((p, child) for p, child in call.scope.ancestors(call.node) if isinstance(p, cst.Try))
    handlers = (each for block, child in blocks if child is block.body for each in block.handlers)
    caught = any(each.type and "ValueError" in call.at(each.type).code() for each in handlers)
    return caught or is_in_test(loader.site)


def _is_set(option: str) -> Test:
    default = options.DEFAULTS[option]
    return TRUE if default is False else equals(default).negated()


def _ruling_out(loader: Loader, found: list[Case], other: str) -> list[Case]:
    if other != "dataset":
        tests = {"num_workers": equals(0), "batch_size": equals(None)}
        return passing(found, tests.get(other) or _is_set(other))
    if test := _stream_test(loader):
        return [Case(test, Basis.FIXED, None)]
    return [each._replace(basis=Basis.FIXED) for each in found if _is_stream_case(each)]


def _clashes(loader: Loader, option: str, other: str) -> Iterator[Clash]:
    written = given_cases(loader, option)
    firsts = passing(written, _is_set(option))
    others = given_cases(loader, other) if firsts else []
    if others and (other != "num_workers" or _is_zero_by_namesake(others)):
        firsts = passing(with_namesakes(written), _is_set(option))
    if other == "num_workers":
        others = _worker_counts(others)
    seconds = _ruling_out(loader, others, other)
    pairs = [
        (first, second, both)
        for first, second in product(firsts, seconds)
        if _is_blamed(loader, option, first, other, second)
        for both in together([first.scenario], [second.scenario])
    ]
    built = scenarios_building(loader) if pairs else []
    decisive = {name for each in [*built, *(c.scenario for c in others)] for name in subjects(each)}
    decisive.discard("__name__")
    for first, second, both in pairs:
        is_handed_in = other == "batch_sampler" and second.basis is Basis.SETTING
        # Nothing can be tied to a sampler that is always there.
        is_alone = not decisive and len(others) == 1 and other == "sampler" and second.value
        if not (is_handed_in or is_alone) and _may_be_tied(
            first, decisive | subjects(second.scenario)
        ):
            continue
        ways = [way for way in built if together([way], [both])]
        if other == "dataset" and not _stream_test(loader):
            ways = [way for way in ways if not _asks_about_stream((way | both) - second.scenario)]
        if other == "batch_size" and second.site.frame is not call_of(loader).frame:
            ways = [way for way in ways if not _picks_a_kind(way)]
        if ways:
            needed = {each for each in both if not isinstance(each.subject, Spelling)}
            certain = first.basis is second.basis is Basis.FIXED and all(map(needed.issubset, ways))
            certain = certain and not any(_is_filled_by_name(c.site) for c in (first, second))
            is_remote = (other == "num_workers" and _is_never_zero(second, others)) or (
                other == "dataset" and _needs_two_choices(second, others, [w | both for w in ways])
            )
            is_remote = (is_remote and not certain) or _is_for_torch_1(option, first)
            yield Clash(loader, option, other, first, second, certain, is_remote)


def _is_filled_by_name(value: Site) -> bool:
    """Whether it is an attribute's first value, in a class that copies settings over those."""
    owner, scope = value.frame.receiver, value.scope
    stored = (each.target for each in scope.all_bindings if each.value is value.node)
    if not isinstance(owner, Instance) or not any(value.at(e).is_own_attribute for e in stored):
        return False
    return any(any(methods_matching(Instance(cls), _FILLS_SELF)) for cls in family_of(owner.cls))


def _is_for_torch_1(option: str, given: Case) -> bool:
    """`2 if workers == 0 else more` is the one value that torch 1 takes without workers."""
    tests = (words(each.test) for each in given.site.scope.guards_of(given.site.node))
    is_old_default = option == "prefetch_factor" and given.value == Constant(2)
    return is_old_default and any(map(hints.WORKER.search, tests))


def _is_never_zero(count: Case, counts: list[Case]) -> bool:
    """Only a user or a caller that is out of sight could make it so, against what is shipped."""
    if count.basis is not Basis.SETTING:
        return False
    given = shipped_values(setting_name(count.site), count.site)
    given |= {each.value.value for each in counts if isinstance(each.value, Constant)}
    return 0 not in given and (bool(given) or isinstance(count.site.node, cst.Param))


def _needs_two_choices(stream: Case, datasets: list[Case], ways: list[Scenario]) -> bool:
    """One option picks the stream and another the sampler, which is then for the other data."""
    own = subjects(stream.scenario)
    if not own or all(map(_is_stream_case, datasets)):
        return False
    others = (subjects(each) - own - {"__name__"} for each in ways)
    return all(
        any(not (hints.DISTRIBUTED.search(name) or _is_mode(name)) for name in each)
        for each in others
    )


def _worker_counts(found: list[Case]) -> list[Case]:
    """A namesake in a config does not stand for an option of the command line."""
    given = (each for each in found if each.basis is Basis.SETTING)
    asked = [each for each in given if is_option(setting_name(each.site), each.site.analysis)]
    guessed = [each for each in with_namesakes(found) if not _always_has_workers(each)]
    return list(dict.fromkeys([*guessed, *asked]))


def _is_zero_by_namesake(counts: list[Case]) -> bool:
    """The other option is then likely to come from that config too."""
    return any(c.value == Constant(0) and c not in counts for c in with_namesakes(counts))


def _always_has_workers(count: Case) -> bool:
    """Whether the project's configs give the number, and none of them makes it 0."""
    given = configured_values(count.site) if count.basis is Basis.SETTING else None
    return bool(given and 0 not in given)


def _is_blamed(loader: Loader, option: str, first: Case, other: str, second: Case) -> bool:
    """Where both are handed through from the user, it is for the user to keep them apart."""
    if other == "dataset":
        return first.basis in _GIVEN
    if option == "sampler" and _settings(loader, other) & subjects(second.scenario):
        return False  # The code only wraps a batch sampler that the user gave.
    if first.basis in _GIVEN and second.basis in _GIVEN:
        return True
    if first.basis is Basis.FIXED and second.basis is Basis.SETTING:
        # With `shuffle` on, a sampler that the user may give can only be None.
        asked = set() if other == "sampler" else _settings(loader, "sampler")
        is_unusable = option == "shuffle" and subjects(first.scenario) <= asked
        return other == "num_workers" or is_unusable
    if first.basis is not Basis.SETTING or second.basis is not Basis.FIXED:
        return False
    # Whether to shuffle is not a question that a user connects with the number of GPUs.
    made = library_name(second.value) if second.value else ""
    return option == "batch_size" or (
        option == "shuffle" and libraries.DISTRIBUTED_SAMPLERS.made(made)
    )


def _settings(loader: Loader, option: str) -> set[str]:
    """The names under which the user gives an option."""
    given = (each.site for each in option_cases(loader, option) if each.basis is Basis.SETTING)
    return {option, *map(setting_name, given)}


def _may_be_tied(first: Case, decisive: set[str]) -> bool:
    """Two tests, such as `distributed` and `world_size > 1`, may ask the same in other words."""
    own = subjects(first.scenario) - decisive
    own -= {each.subject for each in first.scenario if _names_a_split(each.test)}
    if first.basis is not Basis.FIXED:
        own = {name for name in own if not name.isidentifier() or hints.DISTRIBUTED.search(name)}
    return not all(map(_is_mode, own))


def _picks_a_kind(way: Scenario) -> bool:
    """A caller passes None for what only other kinds of data need, and a setting names the kind."""
    named = (each for each in way if each.subject != "__name__" and each.test.outcome)
    return any(isinstance(each.test.operand, str) for each in named)


def _names_a_split(test: Test) -> bool:
    return isinstance(test.operand, str) and bool(hints.TRAINING.search(test.operand))


def _is_mode(name: str) -> bool:
    return (
        name.isidentifier() and bool(hints.MODE.search(name)) and not hints.DISTRIBUTED.search(name)
    )


def _asks_about_stream(scenario: Scenario) -> bool:
    return any(hints.ASKS_ABOUT_STREAM.search(name) for name in subjects(scenario))


def _stream_test(loader: Loader) -> Site | None:
    """`isinstance(dataset, IterableDataset)`, if the loader is built where that holds."""
    call = call_of(loader)
    tests = [call.at(test) for test, outcome in call.scope.guards_of(call.node) if outcome]
    for test in tests:
        node = test.node
        if isinstance(node, cst.BooleanOperation) and isinstance(node.operator, cst.And):
            tests += (test.at(node.left), test.at(node.right))
        given = given_to(test) if test.name == "isinstance" else []
        if (
            len(given) == 2
            and given[0].code() in map(Site.code, loader.sites("dataset"))
            and options.UNSHUFFLED_STREAMS.has_any(map(library_name, given[1].values()))
        ):
            return test
    return None


def _is_stream_case(case: Case) -> bool:
    if case.value:
        return bool(stream_kind(case.value))
    return all(map(stream_kind, case.site.values()))


def _is_stream(site: Site) -> bool:
    return any(map(stream_kind, site.values()))
