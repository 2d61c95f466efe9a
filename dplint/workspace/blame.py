"""Puts a finding at the line of the config that causes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from dplint.configs import nodes
from dplint.configs.files import ConfigFiles, Experiment
from dplint.pipeline.launches.settings import Address
from dplint.reporting.findings import Finding, Place
from dplint.reporting.locating import place_of_setting
from dplint.reporting.results import Suppressed
from dplint.reporting.suppressions import suppressions_in

_SETS = "the config sets this"
_NO_FIX = "a config causes it, and dplint does not edit configs"


class Cause(NamedTuple):
    """Without one that `is_needed` there is no finding. Another only makes it certain."""

    address: Address
    is_needed: bool


class _Line(NamedTuple):
    cause: Cause
    place: nodes.Place


def blamed(
    finding: Finding,
    plain: Finding | None,
    causes: list[Cause],
    checked: Experiment | None,
    alike: Sequence[Sequence[Experiment | None]],
    files: ConfigFiles,
) -> Iterator[Finding | Suppressed]:
    """For each experiment that has the causes in its own lines. `plain` is the unread check's."""
    seen = set()
    for group in alike if causes else ():
        for experiment in group:
            lines = tuple(_lines(causes, checked, experiment, files))
            if lines not in seen:
                seen.add(lines)
                yield _at_lines(finding, plain, lines, experiment, files)
            if experiment is None or all(each.place.file != experiment.own_file for each in lines):
                break  # The rest of the group inherit the same lines.


def one_for_each_line(found: list[Finding | Suppressed]) -> Iterator[Finding | Suppressed]:
    """Leaves out an experiment's finding if it also needs the line at which another one stands.

    The line that most of them need is kept, and of two such that in the more specific file.
    """
    left = [each for each in found if isinstance(each, Finding) and each.stands_for]
    yield from (each for each in found if not (isinstance(each, Finding) and each.stands_for))
    alike: dict[Hashable, list[Finding]] = {}
    for each in left:
        alike.setdefault((each.code, each.severity, each.stands_for), []).append(each)
    for group in alike.values():
        needs = Counter(place for each in group for place in _places(each))
        group.sort(key=lambda each: (-needs[each.place], -len(each.place.path.parts)))
        while group:
            first = group[0]
            via = {file for each in group if first.place in _places(each) for file in each.via}
            yield first._replace(via=tuple(sorted(via)))
            group[:] = [each for each in group if first.place not in _places(each)]


def _places(finding: Finding) -> set[Place]:
    return {finding.place, *(place for place, text in finding.related if text == _SETS)}


def unblamed(finding: Finding, plain: Finding | None, experiment: Experiment | None) -> Finding:
    """It stays in the code if no one line is needed for it, as where two each cause it."""
    return finding._replace(
        fix=plain.fix if plain else None,
        why_unfixed=plain.why_unfixed if plain else _NO_FIX,
        via=(*finding.via, *([experiment.own_file] if experiment else ())),
    )


def _lines(
    causes: list[Cause], checked: Experiment | None, other: Experiment | None, files: ConfigFiles
) -> Iterator[_Line]:
    """A reference gives two: its own, and that of its value. An override has none."""
    for cause in causes:
        experiment, path = cause.address
        lookup = files.lookup(other if other and experiment == checked else experiment)
        places = (node.place for node in (lookup.at(path), lookup.origin(path)) if node)
        yield from (_Line(cause, each) for each in dict.fromkeys(places) if each)


def _at_lines(
    finding: Finding,
    plain: Finding | None,
    lines: tuple[_Line, ...],
    experiment: Experiment | None,
    files: ConfigFiles,
) -> Finding | Suppressed:
    own = experiment.own_file if experiment else None
    values = [each for each in lines if not each.cause.address.is_wiring]
    values.sort(key=lambda each: (each.place.file != own, not each.cause.is_needed))
    is_in_code = plain or not any(each.cause.is_needed for each in values)
    place = finding.place if is_in_code else place_of_setting(values[0].place, files)
    for _, (file, row, *_) in lines:
        source = files.source(file)
        if found := suppressions_in(source).covering(finding.code, range(row, row + 1)):
            comments = tuple(Place.within(file, source, each.span) for each in found)
            return Suppressed(finding.code, place, comments)
    related = {finding.place: "the setting takes effect here"}
    for cause, at in lines:
        text = "the class is named here" if cause.address.is_wiring else _SETS
        related.setdefault(place_of_setting(at, files), text)
    for other, text in finding.related:
        related.setdefault(other, text)
    via = {
        finding.place.path,
        *finding.via,
        *(each.place.file for each in lines),
        *filter(None, [own]),
    }
    return finding._replace(
        place=place,
        related=tuple(each for each in related.items() if each[0] != place),
        fix=plain.fix if plain else None,
        why_unfixed=plain.why_unfixed if plain else _NO_FIX,
        via=tuple(sorted(via)),
        stands_for=tuple(each for each in (finding.place, *finding.stands_for) if each != place),
    )
