"""The config files that a source may be given. Each is one way to launch the project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from dplint.configs.files import Experiment
from dplint.configs.hydra import groups_in
from dplint.configs.nodes import MOST_BYTES
from dplint.libraries import configs as known
from dplint.pipeline import hints
from dplint.pipeline.launches.paths import ANYTHING
from dplint.pipeline.launches.sources import Source, is_named_as_config
from dplint.semantics.project import Project
from dplint.settings.config import Patterns

_BUILDS_TARGETS = r"_target_|\b(instantiate|call)\(\s*\w+\s*[,)]"


class Catalog:
    """The experiments of the program that `home` belongs to."""

    def __init__(self, project: Project, home: Path) -> None:
        self._project, self._home, self._root = project, home, project.index.root
        self.files = project.config_files
        self._chosen = Patterns(self._root, project.declared.configs)
        self._found: dict[Source, dict[Experiment, None]] = {}
        self._fixed: dict[Source, Experiment | None] = {}

    def fixed(self, source: Source) -> Experiment | None:
        """The one file that the code names, whatever the command line says."""
        if source not in self._fixed:
            is_named = not source.folders and len(source.patterns) == 1
            file = self._named(source.patterns[0], source) if is_named else None
            self._fixed[source] = Experiment(file) if file else None
        return self._fixed[source]

    def experiments(self, source: Source) -> dict[Experiment, None]:
        """In order, with the usual one first. Empty for a fixed source."""
        if source not in self._found:
            find = self._under_hydra if source.folders else self._plain
            found = () if self.fixed(source) else find(source)
            self._found[source] = {each: None for each in found if not self._is_for_another(each)}
        return self._found[source]

    def texts(self, sources: list[Source]) -> Iterator[str]:
        """Of all that the sources may read, and of the overrides."""
        yield from self._project.declared.config_overrides
        fixed = [each for each in map(self.fixed, sources) if each]
        for each in fixed:
            self.files.tree(each)  # For the files that it inherits.
        files = {each.own_file for source in sources for each in self.experiments(source)}
        if self._chosen:  # The files that they inherit are not among them.
            files.update(
                self._listed(tuple({each for source in sources for each in source.suffixes}))
            )
        yield from filter(None, map(self.files.text, sorted(files | self.files.used)))

    def heirs(self, base: Path) -> Iterator[Experiment]:
        """The Python configs that may inherit from one directly."""
        for file in self._listed((".py",)):
            if file != base and base.stem in (self.files.text(file) or ""):
                yield Experiment(file)

    def _named(self, pattern: str, source: Source) -> Path | None:
        """A relative path starts where the script is run: at the root, or near the code."""
        if ANYTHING in pattern or not pattern.endswith(source.suffixes):
            return None
        folders = (source.script.parent, *source.reader.parents)
        return self.files.existing(each / pattern for each in folders)

    def _plain(self, source: Source) -> Iterator[Experiment]:
        named = list(filter(None, (self._named(each, source) for each in source.patterns)))
        files = self._listed(source.suffixes)
        if self._chosen:
            named, files = [each for each in named if self._chosen.match(each)], self._picked(files)
        elif named:  # A default shows where the others are kept.
            homes = tuple(self._top_folder(each) for each in named)
            files = [each for each in files if str(each).startswith(homes)]
        tails = [_tail(each) for each in source.patterns if ANYTHING in each]
        files = [f for f in files if any(fnmatchcase(f.as_posix(), each) for each in tails)]
        if not self._chosen:
            files = [f for f in files if not source.is_guessed or is_named_as_config(f, self._root)]
            files = self._for_role(self._of_program(files), source.script.stem)
            dumps = set(filter(_is_data_dump, files))
            self._project.index.lookups.files.update(dumps)  # One may shrink.
            files = [each for each in files if each not in dumps]
        return map(Experiment, [*named, *files])

    def _top_folder(self, file: Path) -> str:
        """The outermost folder around a config that has no code of the program."""
        folder, code = file.parent, self._project.program_folders(self._home)
        while folder not in code and folder.parent not in code and self._root in folder.parents[1:]:
            folder = folder.parent
        return f"{folder}{os.sep}"

    def _listed(self, suffixes: tuple[str, ...]) -> list[Path]:
        start = len(str(self._root))
        names = ((each, each.as_posix()[start:]) for each in self._project.configs(suffixes))
        return [
            file
            for file, name in names
            if "/." not in name
            and not file.name.startswith(known.TOOL_FILES)
            and (file.suffix != ".py" or known.CONFIG_FOLDER.search(name))
        ]

    def _picked(self, files: list[Path]) -> list[Path]:
        return [each for each in files if self._chosen.match(each)]

    def _of_program(self, files: list[Path]) -> list[Path]:
        """A config belongs to the nearest folder above it that has code."""
        everywhere = self._project.program_folders(None)
        own = self._project.program_folders(self._home)
        around = {above for each in own for above in (each, *each.parents)}
        homes = {
            folder: next((each for each in (folder, *folder.parents) if each in everywhere), None)
            for folder in {each.parent for each in files if each.suffix != ".py"}
        }
        nearby = {*own, None}
        near = [each for each in files if homes.get(each.parent) in nearby]
        return near or [each for each in files if homes[each.parent] in around] or files

    def _for_role(self, files: list[Path], script: str) -> list[Path]:
        """A script for testing is not given the configs for training, if it has its own."""
        start = len(str(self._root))
        roles = (hints.TRAINING.search, hints.EVALUATION.search)
        for own, other in (roles, roles[::-1]):
            if own(script) and not other(script) and any(own(str(f)[start:]) for f in files):
                return [f for f in files if own(str(f)[start:]) or not other(str(f)[start:])]
        return files

    def _under_hydra(self, source: Source) -> Iterator[Experiment]:
        files = self._listed(known.YAML)
        written = (source.reader.parent / each for each in source.folders if ANYTHING not in each)
        folders = [Path(os.path.normpath(each)) for each in written]
        if not folders:  # The config's name may still tell where they are.
            names = {Path(each).stem for each in source.patterns}
            ends = tuple(each.rpartition(ANYTHING)[2] for each in source.folders)
            below = [f for f in files if f.parent.as_posix().endswith(tuple(filter(None, ends)))]
            likely = [f for f in below if f.stem in names] or self._of_program(files)
            folders = list({f.parent: None for f in likely if f.stem in names})
        for folder in folders:
            prefix = f"{folder}{os.sep}"
            yield from self._in_folder(
                folder, [f for f in files if str(f).startswith(prefix)], source
            )

    def _in_folder(self, folder: Path, files: list[Path], source: Source) -> Iterator[Experiment]:
        """Each primary config as it is, and then with each option of each group in turn."""
        named = list(filter(None, (self.files.option(folder, each) for each in source.patterns)))
        others = [each for each in files if each.parent == folder]
        options = [each for each in files if each.parent != folder and each not in named]
        if self._chosen:
            others, options = self._picked(others), self._picked(options)
        elif named:
            others = self._for_role(others, named[0].stem)
        primaries = list(dict.fromkeys([*named, *others]))
        if self._chosen and (others or options):
            yield from (Experiment(each, folder) for each in others)
        else:
            yield from (Experiment(each, folder) for each in primaries)
        fixed, takers = self.files.chosen_groups(folder), dict[Path, Path | None]()
        for option in options:
            group = option.parent.as_posix()[len(str(folder)) + 1 :]
            if option.parent not in takers:
                takers[option.parent] = self._taker(group, named or primaries)
            if group not in fixed and (primary := takers[option.parent]):
                yield Experiment(primary, folder, ((group, option),))

    def _is_for_another(self, experiment: Experiment) -> bool:
        """It names a class as a whole, and `home` is a script that runs one of its own."""
        code = self._project.module(self._home).code
        if "hydra.main" not in code or re.search(_BUILDS_TARGETS, code):
            return False
        target = self.files.own(experiment.file).get(known.HYDRA.target)
        return bool(target and str(target.value).rpartition(".")[2] not in re.findall(r"\w+", code))

    def _taker(self, group: str, primaries: list[Path]) -> Path | None:
        users = (each for each in primaries if group in groups_in(self.files.own(each)))
        return next(users, primaries[0] if primaries else None)


def _is_data_dump(file: Path) -> bool:
    """A JSON file that is too large for a config, and that nothing names, needs no refusal."""
    try:
        return file.suffix in known.JSON and file.stat().st_size > MOST_BYTES
    except OSError:
        return False


def _tail(pattern: str) -> str:
    """As a pattern for whole paths."""
    return "*" + re.sub(r"^(\.+/)+", "/", pattern.replace("[", "[[]")).rpartition("../")[2]
