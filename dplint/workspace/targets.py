"""From the paths and options of a command to the files to report on, each with its rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dplint.errors import SetupError
from dplint.libraries.configs import TOOL_FILES
from dplint.reporting.findings import Finding
from dplint.rule import Severity
from dplint.settings.config import Config, Configs, Patterns
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.settings.registry import installed_rules
from dplint.settings.selection import Selection
from dplint.source.config_text import DATA_SUFFIXES, is_data
from dplint.source.discovery import Exclusion, files_under, is_in_environment, python_files
from dplint.source.disk import lexists
from dplint.source.roots import project_root

_CONFIG_FOLDERS = frozenset({"_base_", "config", "configs"})


class Wanted(NamedTuple):
    """The rules that are on for a file, and those among them whose advice is shown too."""

    codes: frozenset[str] = frozenset()
    advice: frozenset[str] = frozenset()
    declared: Declared = NOTHING_DECLARED
    elsewhere: Callable[[Path], Wanted] | None = None
    """What is wanted in a config that was not named, by its settings and the exclusions."""
    asked: frozenset[Path] | None = None
    """The paths that the user named. Copied code that holds one is checked like any other."""

    def without(self, codes: set[str]) -> Wanted:
        return self._replace(codes=self.codes - codes, advice=self.advice - codes)

    def includes(self, finding: Finding) -> bool:
        if finding.is_fault:
            return bool(self.codes)
        return finding.code in (self.advice if finding.severity is Severity.ADVICE else self.codes)


Targets = dict[Path, Wanted]


def is_shown(finding: Finding, targets: Targets) -> bool:
    """One that code and a config cause together is shown where either is checked."""
    path = finding.place.path
    if path in targets:
        return targets[path].includes(finding)
    named = (targets[each] for each in finding.via if each in targets)
    return any(each.elsewhere and each.elsewhere(path).includes(finding) for each in named)


def may_be_config(path: Path) -> bool:
    """mmengine's are Python, and are told by their folder."""
    if is_data(path):
        return not path.name.startswith((".", *TOOL_FILES)) and ".github" not in path.parts
    return not _CONFIG_FOLDERS.isdisjoint(path.parts) and not _CONFIG_FOLDERS.isdisjoint(
        path.relative_to(project_root(path.parent)).parts
    )


def absolute(path: Path) -> Path:
    """A linked file keeps its own name and place, as it does for an import."""
    try:
        return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    except (OSError, RuntimeError) as error:
        raise SetupError(f"cannot resolve {path}: {error}") from error


class TargetFinder(NamedTuple):
    configs: Configs
    selection: Selection
    exclude: Patterns
    force_exclude: bool | None

    def find(self, paths: Iterable[Path], unsaved: Iterable[Path] = ()) -> Targets:
        paths = list(paths)
        files = [file for path in paths for file in self._expand(path)]
        files += filter(self._is_wanted, unsaved)
        given, here = frozenset(map(absolute, paths)), frozenset([absolute(Path())])
        found, folder = {}, None
        for file in sorted(files, key=lambda each: each.parts):
            if file.parts[:-1] != folder:
                folder, config = file.parts[:-1], self.configs.for_folder(file.parent)
                # Where exclusion is forced, a tool names the paths, and only this folder tells.
                asked = here if self._is_forced(file.parent) else given
                usual = self._wanted(config)._replace(asked=asked)
            ignored = config.ignored_in(file)
            found[file] = usual.without(ignored) if ignored else usual
        return found

    def _expand(self, given: Path) -> Iterator[Path]:
        path = absolute(given)
        if not lexists(path):
            raise SetupError(f"no such file or folder: {given}")
        self.configs.for_folder(path if path.is_dir() else path.parent)
        if not self._is_wanted(path):
            return
        if not path.is_dir():
            yield path
            return
        exclusions = (lambda folder: []) if self._is_excluded(path, True) else self._exclusions_in
        # Code brings in the configs that it reads. A folder without code may be one of configs.
        yield from list(python_files(path, exclusions)) or filter(
            may_be_config, files_under(path, DATA_SUFFIXES, exclusions)
        )

    def _is_forced(self, folder: Path) -> bool:
        forced = self.force_exclude
        return bool(self.configs.for_folder(folder).force_exclude if forced is None else forced)

    def _is_wanted(self, path: Path) -> bool:
        """A path that is named is checked even if it is excluded, unless exclusion is forced."""
        if not self._is_forced(path.parent):
            return True
        inside = path.relative_to(project_root(path.parent))
        return not self._is_excluded(path, path.is_dir()) and not is_in_environment(inside)

    def _is_excluded(self, path: Path, is_folder: bool) -> bool:
        return any(matches(path, is_folder) for matches in self._exclusions_in(path.parent))

    def _exclusions_in(self, folder: Path) -> list[Exclusion]:
        patterns = (self.exclude, self.configs.for_folder(folder).exclude)
        return [each.match for each in patterns if each]

    def _wanted(self, config: Config) -> Wanted:
        return Wanted(*_codes(config.selection, self.selection), config.declared, self._unnamed)

    def _unnamed(self, file: Path) -> Wanted:
        config = self.configs.for_folder(file.parent)
        wanted = self._wanted(config).without(config.ignored_in(file))
        return Wanted() if self._is_excluded(file, False) else wanted


@cache
def _codes(configured: Selection, given: Selection) -> tuple[frozenset[str], frozenset[str]]:
    """The rules that are on, and those among them that were selected."""
    defaults = frozenset(code for code, rule in installed_rules().items() if not rule.only_advice)
    return given.apply(configured.apply(defaults)), given.apply(configured.apply(frozenset()))
