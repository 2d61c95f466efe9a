"""Sorts experiments by the values that a check read, so that those alike are checked once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from dplint.configs.files import Experiment
from dplint.configs.gists import Gists, kind_of
from dplint.configs.nodes import EMPTY, KeyPath, Node, paths_to
from dplint.pipeline.launches.experiments import Catalog
from dplint.pipeline.launches.launch import Launch
from dplint.pipeline.launches.settings import Address
from dplint.pipeline.launches.sources import Source
from dplint.pipeline.launches.switches import Switches
from dplint.pipeline.launches.targets import ALWAYS_READ, named_among, targets_in


class Question(NamedTuple):
    """What is at `path`, which keys are there, or where classes with `names` are asked for."""

    path: KeyPath = ()
    is_listing: bool = False
    names: tuple[str, ...] = ()
    key: str = ""
    """To be looked for at any depth."""


Answers = frozenset[tuple[Question | Source, Hashable]]


class Survey:
    def __init__(
        self,
        catalog: Catalog,
        sources: list[Source],
        switches: Switches | None,
        *,
        classes_matter: bool,
    ) -> None:
        """With `switches`, only the experiments that turn one on count."""
        self._switches, self._classes_matter = switches, classes_matter
        self._catalog = catalog
        self._sources = dict.fromkeys(sources)
        self._keys: set[Hashable] = {*ALWAYS_READ, *(switches.keys if switches else ())}
        self._questions: dict[Question, None] = {}
        self._about_switches: list[Question] = []
        self._runs: dict[Experiment, Answers] = {}
        self._groups: dict[Experiment, list[Experiment]] = {}
        self._grouped_by = -1, -1
        self._targets: dict[Experiment, list[tuple[KeyPath, str]]] = {}

    @property
    def experiments(self) -> list[Experiment]:
        found = (each for source in self._sources for each in self._catalog.experiments(source))
        return list(dict.fromkeys(found))

    def note(self, experiment: Experiment | None, launch: Launch) -> None:
        """After a check under that launch."""
        self._sources |= dict.fromkeys(launch.sources)
        if experiment:
            settings = launch.settings
            asked = [
                Question(each.path) for each in settings.reads if each.experiment == experiment
            ]
            asked += (Question(a.path, True) for a in settings.listed if a.experiment == experiment)
            asked += (Question(names=names) for names in launch.searches)
            asked += (Question(key=key) for key in launch.sought_keys)
            self._keys |= launch.sought_keys
            if self._switches is not None and not self._classes_matter:
                asked = list(_bearing_on(self._switches, asked, settings.reads))
            self._questions |= dict.fromkeys(asked)
            keys = self._switches.keys if self._switches else set()
            self._about_switches = [q for q in self._questions if keys.intersection(q.path[-1:])]
            read = filter(launch.sources.get, launch.sources)
            self._runs[experiment] = self._answered(experiment, asked, read)

    def next_experiment(self, *, only_new_values: bool) -> Experiment | None:
        """Of those that no check so far stands for, the one with most values not yet seen."""
        seen = frozenset().union(*self._runs.values())
        left = [
            (sum(isinstance(asked, Question) for asked, _ in answers - seen), each)
            for each, answers in self._profiles(self._may_matter)
            if each not in self._runs and not any(run <= answers for run in self._runs.values())
        ]
        count, best = max(left, key=lambda each: each[0], default=(0, None))
        return best if count or not only_new_values else None

    def _may_matter(self, experiment: Experiment) -> bool:
        switches = self._switches
        if switches is None:
            return True
        if switches.topics_in([self._catalog.files.text(experiment.own_file) or ""]):
            return True
        return any(
            node and switches.may_be_on(question.path[-1], node.value)
            for question, node in self._nodes(experiment, self._about_switches)
        )

    def first_experiment(self) -> Experiment | None:
        texts = ((each, self._catalog.files.text(each.own_file) or "") for each in self.experiments)
        likely = (
            each for each, text in texts if not self._switches or self._switches.topics_in([text])
        )
        return next(likely, next(iter(self.experiments), None))

    def alike(self, experiment: Experiment) -> Iterator[list[Experiment]]:
        """Those that the check of `experiment` stands for, in groups whose texts are alike too."""
        wanted = self._may_matter if self._may_matter(experiment) else bool
        for first, answers in self._profiles(wanted):
            if self._runs[experiment] <= answers:
                yield self._groups[first]

    def _profiles(self, wanted: Callable[[Experiment], bool]) -> list[tuple[Experiment, Answers]]:
        """For the first of each group. A reference may add keys, and so split a group."""
        while True:
            if self._grouped_by != (state := (len(self._keys), len(self._sources))):
                self._grouped_by = state
                self._regroup()
            found = [
                (each, self._answered(each, self._questions, self._sources))
                for each in filter(wanted, self._groups)
            ]
            if len(self._keys) == state[0]:
                return found

    def _regroup(self) -> None:
        gists, groups = Gists(self._keys), defaultdict(list)
        given = [self._catalog.experiments(source) for source in self._sources]
        gist = cache(lambda file: gists.of(self._catalog.files.text(file) or ""))
        for each in self.experiments:
            file = each.own_file
            where = (
                file.parent,
                file.suffix,
                each.choices and each.file,
                *(each in e for e in given),
            )
            groups[where, gist(file)].append(each)
        self._groups = {group[0]: group for group in groups.values()}

    def _answered(
        self, experiment: Experiment, questions: Iterable[Question], sources: Iterable[Source]
    ) -> Answers:
        found: list[tuple[Question | Source, Hashable]] = [
            (each, experiment in self._catalog.experiments(each)) for each in sources
        ]
        for question, node in self._nodes(experiment, questions):
            if question.names:
                found.append((question, self._sections(experiment, question.names)))
            elif question.key:
                lookup = self._catalog.files.lookup(experiment)
                paths = paths_to(node or EMPTY, question.key)
                found.append((question, tuple((each, kind_of(lookup.at(each))) for each in paths)))
            elif question.is_listing:
                found.append((question, tuple((node or EMPTY).keys())))
            else:
                found.append((question, kind_of(node)))
        return frozenset(found)

    def _sections(self, experiment: Experiment, names: tuple[str, ...]) -> tuple[KeyPath, ...]:
        if experiment not in self._targets:
            self._targets[experiment] = [*targets_in(self._catalog.files.tree(experiment))]
        return named_among(self._targets[experiment], names)

    def _nodes(
        self, experiment: Experiment, questions: Iterable[Question]
    ) -> Iterator[tuple[Question, Node | None]]:
        lookup = self._catalog.files.lookup(experiment)
        for question in questions:
            node, keys = lookup.with_keys(question.path)
            self._keys |= keys
            yield question, node


def _bearing_on(
    switches: Switches, asked: list[Question], reads: dict[Address, Node | None]
) -> Iterator[Question]:
    """Names and paths turn no switch on. Nor do the arguments of a class that is given none."""
    switched = [each.path for each in reads if not switches.keys.isdisjoint(each.path)]
    around = {path[:n] for path in switched for n in range(len(path) + 1)}
    built = {each.path[:-1] for each, node in reads.items() if each.is_wiring and node} - around
    texts = {a.path for a, n in reads.items() if a.is_wiring or (n and isinstance(n.value, str))}
    for question in asked:
        path = question.path
        is_built = any(path[: n + 1] in built for n in range(len(path)))
        if path in around or not (is_built or path in texts):
            yield question
