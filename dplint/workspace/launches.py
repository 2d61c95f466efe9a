"""Checks a file again for each kind of experiment, and joins that with its plain check.

The plain check, with the configs unread, keeps its findings and gives all the fixes. A config can
add a finding or make one certain. A warning goes if no experiment can cause it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from dplint.checks.facts import Facts
from dplint.configs.files import Experiment
from dplint.configs.nodes import Mark, Node
from dplint.pipeline.launches.experiments import Catalog
from dplint.pipeline.launches.launch import Launch
from dplint.pipeline.launches.overwrites import is_overwritten, may_decide
from dplint.pipeline.launches.phases import phases_in
from dplint.pipeline.launches.probe import (
    Probe,
    datasets_here,
    is_runner_config,
    loaders_of,
    open_topics,
    runner_settings,
)
from dplint.pipeline.launches.settings import Address
from dplint.pipeline.launches.survey import Survey
from dplint.pipeline.launches.switches import Switches
from dplint.reporting.findings import Finding, Place
from dplint.reporting.results import Suppressed
from dplint.rule import Rule, Severity, Topic
from dplint.semantics import limits
from dplint.workspace.blame import Cause, blamed, one_for_each_line, unblamed

Outcome = Finding | Suppressed
Key = tuple[str, Place]
Check = Callable[[Rule, Facts], list[Outcome]]
_OF_DATASETS = {Topic.WORKERS, Topic.DEVICE}
_WEIGHTS = {Severity.ADVICE: 1, Severity.WARNING: 2, Severity.ERROR: 3}


class _Run(NamedTuple):
    experiment: Experiment | None
    hidden: frozenset[Address] | None
    outcomes: list[Outcome]
    reads: dict[Address, Node | None]
    listed: set[Address]
    aliases: dict[Address, Address]

    @property
    def findings(self) -> dict[Key, Finding]:
        return _by_key(self.outcomes)

    @property
    def fits(self) -> bool:
        """A file that has nothing of what the code asks for is some other program's."""
        read = (
            node
            for each, node in self.reads.items()
            if each.path and self.experiment in (None, each.experiment)
        )
        return any(node is not None for node in read)


def _by_key(outcomes: list[Outcome]) -> dict[Key, Finding]:
    findings = sorted((each for each in outcomes if isinstance(each, Finding)), key=_weight)
    return {(each.code, each.place): each for each in findings}


def _weight(finding: Finding | None) -> int:
    return _WEIGHTS[finding.severity] if finding else 0


def under_configs(
    plain: list[Outcome], facts: Facts, probe: Probe, rules: list[Rule], check: Check
) -> list[Outcome]:
    """`probe` was given to `facts`, from which `plain` came. `rules` are all that are on."""
    analysis = facts.analysis
    catalog = Catalog(analysis.project, analysis.module.path)
    if is_runner_config(analysis.module):
        chosen = [rule for rule in rules if {Topic.OPTIONS, Topic.HOOKS} & {*rule.topics}]
        return _Launches(plain, facts, catalog, chosen, check).of_runner()
    facts.start_anew()
    wanted = {topic for rule in rules for topic in rule.topics}
    triggers = (word for rule in rules for word in rule.triggers)
    is_about_loaders = Topic.TRAINER in wanted or any("loader" in word for word in triggers)
    loaders = loaders_of(analysis) if is_about_loaders else []
    switches = Switches(loaders, datasets_here(analysis))
    topics = set(open_topics(analysis, probe, catalog, loaders, wanted))
    doubted = {each.code for each in _by_key(plain).values() if each.severity is Severity.WARNING}
    doubted &= {rule.code for rule in rules if {*rule.topics} - {Topic.HOOKS}}
    if not (topics or doubted or switches):
        return plain
    sources = probe.sources(analysis, with_launchers=bool(topics & {Topic.TRAINER, Topic.OBJECTS}))
    if not sources:
        return plain
    if Topic.DEVICE in topics:
        topics.remove(Topic.DEVICE)
        switches.add_devices(catalog.texts(sources))
    only_switches = switches if not topics and not doubted else None
    if switches:
        topics |= switches.topics_in(catalog.texts(sources))
    chosen = [
        rule
        for rule in rules
        if Topic.OBJECTS in topics or topics.intersection(rule.topics) or rule.code in doubted
    ]
    if not chosen:
        return plain
    survey = Survey(catalog, sources, only_switches, classes_matter=bool(topics & _OF_DATASETS))
    return _Launches(plain, facts, catalog, chosen, check).of_survey(
        survey, seeks_more=bool(topics)
    )


class _Launches:
    def __init__(
        self, plain: list[Outcome], facts: Facts, catalog: Catalog, rules: list[Rule], check: Check
    ) -> None:
        self._plain, self._known = plain, _by_key(plain)
        self._project, self._module = facts.analysis.project, facts.analysis.module
        self._catalog, self._rules, self._check = catalog, rules, check
        self._searches = self._frames = 0
        self._set_at_launch = {Topic.TRAINER}
        self._from_settings: set[Key] = set()
        """The findings that go when some settings are hidden."""
        self._earlier: list[tuple[Key, list[tuple[Cause, object]]]] = []

    def of_runner(self) -> list[Outcome]:
        """The file is itself a config, which a library builds loaders from."""
        experiment, project = Experiment(self._module.path), self._project
        loaders = runner_settings(self._catalog.files.tree(experiment))
        question = loaders, *(rule.code for rule in self._rules)
        if question in project.harmless_settings:
            return self._plain
        run = self._run(experiment, frozenset(), self._rules)
        if not run.outcomes:
            project.harmless_settings.add(question)
        return [*self._plain, *self._caused_in(run, [[run.experiment]])]

    def of_survey(self, survey: Survey, *, seeks_more: bool) -> list[Outcome]:
        """Without `seeks_more`, the only question is whether the plain warnings stand."""
        runs: list[_Run] = []
        experiment = survey.first_experiment()
        if experiment and experiment.folder:  # Hydra's users raise the workers by an override.
            self._set_at_launch.add(Topic.WORKERS)
        while not runs or (experiment and self._can_afford(runs)):
            runs.append(self._run(experiment, frozenset(), self._rules, survey))
            if not seeks_more and runs[-1].fits and self._doubts() <= runs[-1].findings.keys():
                break
            experiment = survey.next_experiment(only_new_values=len(runs) >= limits.LAUNCHES)
        is_whole = not experiment and survey.next_experiment(only_new_values=False) is None
        files = self._catalog.files
        is_whole &= files.used.isdisjoint(files.refused)
        runs = [each for each in runs if each.fits]
        found: list[Outcome] = []
        for run in runs:
            alike = survey.alike(run.experiment) if run.experiment else [[None]]
            found += self._caused_in(run, alike)
        replaced = {key for run in runs for key in run.findings if self._is_news(run, key)}
        lasting = {key for run in runs for key in run.findings if not self._is_news(run, key)}
        gone = (replaced - lasting) | (self._excused(runs) if runs and is_whole else set())
        used = tuple(
            sorted({n.place.file for run in runs for n in run.reads.values() if n and n.place})
        )
        codes = {rule.code for rule in self._rules}
        kept = (
            each
            for each in self._plain
            if (each.code, each.place) not in gone or isinstance(each, Suppressed)
        )
        return [
            *(
                each._replace(via=used)
                if isinstance(each, Finding)
                and each.code in codes
                and (each.code, each.place) in lasting
                else each
                for each in kept
            ),
            *one_for_each_line(found),
        ]

    def _can_afford(self, runs: list[_Run]) -> bool:
        return len(runs) < limits.LAUNCHES_WITH_NEW_VALUES and self._frames < limits.LAUNCHED_FRAMES

    def _run(
        self,
        experiment: Experiment | None,
        hidden: frozenset[Address] | None,
        rules: list[Rule],
        survey: Survey | None = None,
        aliases: dict[Address, Address] | None = None,
    ) -> _Run:
        """With a `survey` it is an experiment's first check, which leaves out replaced settings."""
        launch = Launch(self._catalog, experiment, hidden, aliases or {})
        facts = Facts(self._project, self._module, launch)
        try:
            outcomes = [each for rule in rules for each in self._check(rule, facts)]
            reads, listed = dict(launch.settings.reads), set(launch.settings.listed)
            run = _Run(experiment, hidden, outcomes, reads, listed, aliases or {})
            if survey is None:
                return run
            survey.note(experiment, launch)
            codes = {rule.code for rule in rules}
            before = {key: _weight(each) for key, each in self._known.items() if key[0] in codes}
            if before == {key: _weight(each) for key, each in run.findings.items()}:
                return run
            read = (each for each in run.reads.items() if may_decide(*each))
            replaced = frozenset(at for at, n in read if is_overwritten(at, n, facts.analysis))
        finally:
            self._frames += facts.analysis.frame_count
            facts.release()
            launch.settings.release()
        if hidden is None or replaced <= hidden:
            return run
        return self._run(experiment, hidden | replaced, rules, survey)

    def _doubts(self) -> set[Key]:
        """The plain warnings that a config can excuse. A job's size is often set at its launch."""
        codes = {rule.code for rule in self._rules if set(rule.topics) - self._set_at_launch}
        known = self._known.items()
        return {
            key for key, each in known if key[0] in codes and each.severity is not Severity.ERROR
        }

    def _is_news(self, run: _Run, key: Key) -> bool:
        return _weight(run.findings[key]) > _weight(self._known.get(key))

    def _excused(self, runs: list[_Run]) -> set[Key]:
        """A launch may lose a warning by chance, so it has to come back with the values gone."""
        absent = {key for key in self._doubts() if all(key not in run.findings for run in runs)}
        if not absent:
            return set()
        control = self._run(runs[0].experiment, None, self._rules_for(absent))
        return absent & control.findings.keys()

    def _caused_in(
        self, run: _Run, alike: Iterable[Sequence[Experiment | None]]
    ) -> Iterator[Outcome]:
        yield from (each for each in run.outcomes if isinstance(each, Suppressed))
        news = {key: each for key, each in run.findings.items() if self._is_news(run, key)}
        yield from (each for each in news.values() if each.is_fault)
        news = {key: each for key, each in news.items() if not each.is_fault}
        if not news:
            return
        groups, files, shown = list(alike), self._catalog.files, set()
        for part in self._by_phase(run, news):
            own = {k: f for k, f in part.findings.items() if k in news and self._is_news(part, k)}
            for key, causes in self._causes(part, own).items():
                known = self._known.get(key)
                found = list(blamed(own[key], known, causes, run.experiment, groups, files))
                if not found and key in self._from_settings:
                    found = [unblamed(own[key], known, run.experiment)]
                shown |= {key} if found else set()
                yield from found
        yield from filter(None, (self._known.get(key) for key in news if key not in shown))

    def _by_phase(self, run: _Run, news: dict[Key, Finding]) -> list[_Run]:
        """A finding has to hold with the values of one phase alone."""
        rules, hidden = self._rules_for(news), run.hidden or frozenset()
        return [
            self._run(run.experiment, hidden | phase.hidden, rules, aliases=phase.aliases)
            for phase in phases_in(run.reads, run.listed)
        ] or [run]

    def _rules_for(self, keys: Iterable[Key]) -> list[Rule]:
        codes = {code for code, _ in keys}
        return [rule for rule in self._rules if rule.code in codes]

    def _causes(self, run: _Run, news: dict[Key, Finding]) -> dict[Key, list[Cause]]:
        """Those found in an earlier run serve again, where this one has the same values."""
        scalars = {
            each: n.value
            for each, n in run.reads.items()
            if n and n.is_scalar and n.value is not Mark.UNKNOWN
        }
        values = {each.path: (each, value) for each, value in scalars.items()}
        causes: dict[Key, list[Cause]] = {key: [] for key in news}
        for key, earlier in self._earlier:
            if key in news and all(
                values.get(c.address.path, (None, Mark.UNKNOWN))[1] == v for c, v in earlier
            ):
                causes[key] = [c._replace(address=values[c.address.path][0]) for c, _ in earlier]
        self._searches = limits.SEARCHES_FOR_A_CAUSE
        unexplained = {key: each for key, each in news.items() if not causes[key]}
        suspects = sorted(scalars, key=lambda each: not isinstance(scalars[each], int))
        self._find_causes(
            run, [each for each in suspects if not each.is_wiring], unexplained, causes
        )
        wired = {
            k: each for k, each in unexplained.items() if not any(c.is_needed for c in causes[k])
        }
        wired = {key: each for key, each in wired.items() if key not in self._known}
        self._find_causes(run, [each for each in suspects if each.is_wiring], wired, causes)
        for key in filter(causes.get, unexplained):
            self._earlier.append((key, [(each, scalars[each.address]) for each in causes[key]]))
        return causes

    def _find_causes(
        self,
        run: _Run,
        suspects: list[Address],
        news: dict[Key, Finding],
        causes: dict[Key, list[Cause]],
    ) -> None:
        """A cause is a setting without which a finding goes or is less certain."""
        is_spent = not self._searches or self._frames > 2 * limits.LAUNCHED_FRAMES
        if not suspects or not news or (is_spent and self._from_settings.issuperset(news)):
            return
        self._searches = max(self._searches - 1, 0)
        rules = self._rules_for(news)
        hidden = frozenset({*(run.hidden or ()), *suspects})
        left = self._run(run.experiment, hidden, rules, aliases=run.aliases).findings
        lost = {key: each for key, each in news.items() if _weight(left.get(key)) < _weight(each)}
        self._from_settings.update(lost)
        if len(suspects) == 1:
            for key in lost:
                causes[key].append(Cause(suspects[0], is_needed=key not in left))
        elif lost:
            half = len(suspects) // 2
            self._find_causes(run, suspects[:half], lost, causes)
            self._find_causes(run, suspects[half:], lost, causes)
