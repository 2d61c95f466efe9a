"""The files from which a project's jobs start, and the folders that serve those jobs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from os import sep
from pathlib import Path

from dplint.index.files import FileIndex
from dplint.index.finder import PACKAGE_FILE, importable
from dplint.index.statements import ANY_MODULE, HAS_TESTS, NAMED_ELSEWHERE
from dplint.liveness.launch_files import LaunchFiles
from dplint.liveness.set_aside import SCRIPT, set_aside, stands_alone, text_of
from dplint.liveness.texts import ModuleText
from dplint.source.disk import exists
from dplint.source.roots import import_base

_PACKAGING = re.compile(r"(?m)^\[(project|build-system|tool\.poetry)\]")
_EXAMPLES = re.compile(r"(?i)/(examples?|demos?|tutorials?|docs?|benchmarks?|recipes|notebooks)/")


class EntryPoints:
    """`asked` are the paths that the user named, which count as the project's own and as used.

    Without them, nothing is set aside.
    """

    def __init__(self, index: FileIndex, asked: frozenset[Path] | None) -> None:
        self.index, self.graph, self.launch_files = index, index.graph, LaunchFiles(index)
        self._asked = asked
        self._texts: dict[str, ModuleText] = {}
        self._aside: dict[str, Path | None] = {}
        self._guests: dict[Path, bool] = {}
        self._served: dict[str, bool] = {}
        self._open: dict[str, bool] = {}
        self._near: dict[str, list[str]] = {}

    def text(self, file: str) -> ModuleText:
        if file not in self._texts:
            self._texts[file] = ModuleText(self.index.text(file))
        return self._texts[file]

    def aside(self, file: str) -> Path | None:
        """The folder of copied code that holds the file, or the file itself if it has tests."""
        path, folder = Path(file), file.rpartition(sep)[0]
        if folder not in self._aside:
            found = set_aside(path.parent)
            guests = filter(self._is_guest, self._folders_above(path))
            self._aside[folder] = found.folder if found else next(guests, None)
        has_tests = self.graph.is_test(file) and HAS_TESTS in self.index.imports_of(file)
        aside = self._aside[folder] or (path if has_tests else None)
        if not aside or self._asked is None:
            return None
        return None if any(each.is_relative_to(aside) for each in self._asked) else aside

    @cached_property
    def has_own_code(self) -> bool:
        return not all(map(self.aside, self.graph.edges))

    def starts(self, file: str) -> bool:
        """Whether the top level of the file may run although nothing imports it."""
        if self.aside(file):
            return self._is_launched(file)
        return file.endswith(PACKAGE_FILE) or self.is_open(file) or self.text(file).acts

    def is_open(self, file: str) -> bool:
        """All in it may be used: a script, or a config or library module that nothing imports."""
        if file not in self._open:
            is_alone = not self.graph.importers(file) and not file.endswith(PACKAGE_FILE)
            is_root = is_alone or self._is_main_script(file)
            self._open[file] = is_root and not self._is_passed_over(file)
        return self._open[file]

    def is_served(self, file: str) -> bool:
        """Whether the project's own jobs show what is needed of the file, as a library's do not."""
        if file not in self._served:
            self._served[file] = any(map(self._trains, filter(self._is_job, self._clients(file))))
        return self._served[file]

    def is_commanded(self, file: str) -> bool:
        """Whether a shell script or a README runs it."""
        stem = importable(file)[1]
        endings = (f"/{stem}.py", f".{stem}")
        return any(f"/{each}".endswith(endings) for _, each in self.launch_files.commands(stem))

    def near(self, file: str) -> list[str]:
        """The files that may run with this one, or with the code around it."""
        if file not in self._near:
            programs = set(map(self.graph.program, (file, *self._clients(file))))
            files = self.graph.beside([file]).union(*programs)
            self._near[file] = sorted(files)
        return self._near[file]

    def configured(self, word: str, file: str) -> Iterator[str]:
        """The values with `word` in the configs that the file's jobs may read."""
        folders = {Path(each).parent for each in self.near(file)} | set(Path(file).parents)
        yield from self.launch_files.values(word, folders)
        for other in self._python_configs:
            strings = [each for _, each in self.text(other).strings(word)]
            yield from (
                strings if strings and self.launch_files.belongs(Path(other), folders) else ()
            )

    def _folders_above(self, path: Path) -> Iterator[Path]:
        root = self.index.root
        return takewhile(lambda each: each != root and each.is_relative_to(root), path.parents)

    def _is_guest(self, folder: Path) -> bool:
        """A work of its own, where a script above it, or code that imports it, trains apart."""
        if folder not in self._guests:
            self._guests[folder] = stands_alone(folder, self.index.root) and self._has_host(folder)
        return self._guests[folder]

    def _has_host(self, folder: Path) -> bool:
        inside = {each for each in self.graph.edges if each.startswith(f"{folder}{sep}")}
        importers = {each for file in inside for each in self.graph.importers(file)} - inside
        above = self.graph.beside(str(each / "_") for each in folder.parents)
        hosts = importers.union(filter(self._is_script, above), *map(self.graph.users, importers))
        own = {
            e for e in hosts - inside if not self._is_example(e) and not set_aside(Path(e).parent)
        }
        return any(self.text(each).trains for each in self.graph.used_by(own) - inside)

    def _is_passed_over(self, file: str) -> bool:
        if self.aside(file):
            return not self._is_launched(file)
        path, text = Path(file), self.text(file)
        if path.suffix != ".py" or SCRIPT.fullmatch(path.name) or self._is_packaged:
            return False
        if text.acts or not text.definitions or self.launch_files.is_config(path):
            return False
        if path in (self._asked or ()):
            return False
        jobs = (each for each in self._clients(file) if self._is_job(each))
        above = (each for each in map(Path, jobs) if each.parent != path.parent)
        is_served = any(SCRIPT.fullmatch(each.name) for each in above) or self.is_served(file)
        return is_served and not self._is_named(file)

    def _is_named(self, file: str) -> bool:
        """By a string, a config or a command, or by a name that the code works out."""
        folder, stem = importable(file)
        near = [each for each in self.near(file) if each != file]
        for other in near:
            if f"{NAMED_ELSEWHERE} {ANY_MODULE}" in self.index.imports_of(other) and (
                other.startswith(folder + sep) or any(self.text(other).strings(Path(folder).name))
            ):
                return True
        strings = (each for other in near for _, each in self.text(other).strings(stem))
        commands = (each for _, each in self.launch_files.commands(stem))
        texts = (
            each for group in (strings, self.configured(stem, file), commands) for each in group
        )
        return any(stem in re.split("[./:]", each) for each in texts)

    def _is_launched(self, file: str) -> bool:
        """By a command outside the folder that is set aside, which also names that folder."""
        aside, name = self.aside(file), Path(file).name
        return aside is not None and any(
            not launcher.is_relative_to(aside)
            and each.rpartition("/")[2] == name
            and aside.name in self.index.text(str(launcher))
            and ("/" not in each or file.endswith(each.lstrip("./")))
            for launcher, each in self.launch_files.commands(name)
        )

    def _clients(self, file: str) -> Iterator[str]:
        """The users of the file and of those beside it, and outside users of the folders above."""
        path, seen = Path(file), {file}
        groups = [("", {file}), ("", self.graph.beside([file]))]
        for folder in self._folders_above(path):
            prefix = f"{folder}{sep}"
            groups.append((prefix, {each for each in self.graph.edges if each.startswith(prefix)}))
        for prefix, files in groups:
            importers = {each for one in files for each in self.graph.importers(one)}
            for importer in sorted(e for e in importers if not (prefix and e.startswith(prefix))):
                yield from sorted(new := self.graph.users(importer) - seen)
                seen |= new

    def _is_main_script(self, file: str) -> bool:
        """It stays one where another script borrows a function from it."""
        if not SCRIPT.fullmatch(Path(file).name) or not self._is_job(file):
            return False
        return self.text(file).acts and self.text(file).trains

    def _is_job(self, script: str) -> bool:
        return not self.aside(script) and self._is_script(script)

    def _is_script(self, script: str) -> bool:
        """Examples do not show what users need. Nor does a package's module, unless it is run."""
        path = Path(script)
        if self._is_example(script):
            return False
        base = import_base(path.parent)
        if path.suffix == ".py" and base != path.parent and base.is_relative_to(self.index.root):
            return self.is_commanded(script) and self.text(script).acts
        return path.suffix != ".py" or bool(SCRIPT.fullmatch(path.name)) or self.text(script).acts

    def _is_example(self, file: str) -> bool:
        inside = file[len(str(self.index.root)) :].replace(sep, "/")
        return self.graph.is_test(file) or bool(_EXAMPLES.search(inside))

    def _trains(self, script: str) -> bool:
        imported = (script, *self.graph.used_by({script}))
        return any(self.text(each).trains for each in imported)

    @cached_property
    def _python_configs(self) -> list[str]:
        return [each for each in self.graph.edges if self.launch_files.is_config(Path(each))]

    @cached_property
    def _is_packaged(self) -> bool:
        root = self.index.root
        return exists(root / "setup.py") or bool(
            _PACKAGING.search(text_of(root / "pyproject.toml"))
        )
