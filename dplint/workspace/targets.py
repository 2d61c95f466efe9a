"""From the paths and options of a command to the files to report on, each with its rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dplint.errors import SetupError
from dplint.reporting.findings import Finding
from dplint.rule import Severity
from dplint.settings.config import Config, Configs, Patterns
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.settings.registry import installed_rules
from dplint.settings.selection import Selection
from dplint.source.discovery import Exclusion, is_in_environment, python_files
from dplint.source.disk import lexists
from dplint.source.roots import project_root


class Wanted(NamedTuple):
    """The rules that are on for a file, and those among them whose advice is shown too."""

    codes: frozenset[str] = frozenset()
    advice: frozenset[str] = frozenset()
    declared: Declared = NOTHING_DECLARED

    def without(self, codes: set[str]) -> Wanted:
        return Wanted(self.codes - codes, self.advice - codes, self.declared)

    def includes(self, finding: Finding) -> bool:
        if finding.is_fault:
            return bool(self.codes)
        return finding.code in (self.advice if finding.severity is Severity.ADVICE else self.codes)


Targets = dict[Path, Wanted]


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
        files = [file for path in paths for file in self._expand(path)]
        files += filter(self._is_wanted, unsaved)
        found, folder = {}, None
        for file in sorted(files, key=lambda each: each.parts):
            if file.parts[:-1] != folder:
                folder, config = file.parts[:-1], self.configs.for_folder(file.parent)
                usual = self._wanted(config)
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
        elif self._is_excluded(path, True):
            yield from python_files(path)
        else:
            yield from python_files(path, self._exclusions_in)

    def _is_wanted(self, path: Path) -> bool:
        """A path that is named is checked even if it is excluded, unless exclusion is forced."""
        forced = self.force_exclude
        if not (self.configs.for_folder(path.parent).force_exclude if forced is None else forced):
            return True
        inside = path.relative_to(project_root(path.parent))
        return not self._is_excluded(path, path.is_dir()) and not is_in_environment(inside)

    def _is_excluded(self, path: Path, is_folder: bool) -> bool:
        return any(matches(path, is_folder) for matches in self._exclusions_in(path.parent))

    def _exclusions_in(self, folder: Path) -> list[Exclusion]:
        patterns = (self.exclude, self.configs.for_folder(folder).exclude)
        return [each.match for each in patterns if each]

    def _wanted(self, config: Config) -> Wanted:
        return Wanted(*_codes(config.selection, self.selection), config.declared)


@cache
def _codes(configured: Selection, given: Selection) -> tuple[frozenset[str], frozenset[str]]:
    """The rules that are on, and those among them that were selected."""
    defaults = frozenset(code for code, rule in installed_rules().items() if not rule.only_advice)
    return given.apply(configured.apply(defaults)), given.apply(configured.apply(frozenset()))
