"""Which files have to be checked, and by which rules, to report on the targets."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dplint.index.files import FileIndex
from dplint.index.vocabulary import found_in
from dplint.settings.declared import Declared
from dplint.settings.registry import installed_rules
from dplint.source.config_text import DATA_SUFFIXES, is_data
from dplint.source.outline import in_code
from dplint.source.reading import is_notebook
from dplint.source.roots import project_root
from dplint.source.text import UnreadableError
from dplint.workspace.targets import Targets, may_be_config


class Task(NamedTuple):
    root: Path
    declared: Declared
    path: Path
    codes: frozenset[str]
    is_target: bool


def by_project(targets: Targets) -> dict[tuple[Path, Declared], Targets]:
    """A config marks a root, so the files of one project all have the same declarations."""
    grouped: dict[tuple[Path, Declared], Targets] = {}
    last, group = None, {}
    for path, wanted in targets.items():
        # Neighbours come in a row, and finding the group costs more than the rest.
        if (here := (str(path).removesuffix(path.name), wanted.declared)) != last:
            last, group = here, grouped.setdefault((project_root(path.parent), here[1]), {})
        group[path] = wanted
    return grouped


def tasks_for(targets: Targets, index: FileIndex, declared: Declared) -> list[Task]:
    configs = {path: wanted for path, wanted in targets.items() if may_be_config(path)}
    targets = {path: wanted for path, wanted in targets.items() if not is_data(path)}
    # A finding in a target can start from any dataset of its program.
    everywhere = frozenset(
        code
        for code, rule in installed_rules().items()
        if rule.reports_in
        and any(
            code in wanted.codes and may_mention(index, path, rule.reports_in)
            for path, wanted in targets.items()
        )
    )
    if configs and declared.read_configs:  # Any code may read one.
        everywhere = everywhere.union(*(wanted.codes for wanted in configs.values()))
    widened = cache(everywhere.union)
    tasks = {
        str(path): Task(index.root, declared, path, widened(wanted.codes), True)
        for path, wanted in targets.items()
    }
    for file in _starting_points(set(tasks), index, anywhere=bool(configs)) if everywhere else ():
        tasks[file] = Task(index.root, declared, index.path(file), everywhere, False)
    return [tasks[name] for name in sorted(tasks)]


def _starting_points(targets: set[str], index: FileIndex, *, anywhere: bool) -> set[str]:
    """The other files from which a finding in the targets may start."""
    others = {each for each in index.paths.keys() - targets if not each.endswith(DATA_SUFFIXES)}
    # A few files are checked sooner than the imports of all are read.
    if not anywhere and len(others) > len(targets) and targets <= index.paths.keys():
        others &= index.graph.affected_by(targets)
    return others


def may_mention(index: FileIndex, path: Path, words: Iterable[str]) -> bool:
    """Asked outside the workers, so it parses nothing, not even the cells of a notebook."""
    try:
        if is_notebook(path):
            data = index.read(path).replace(b"\0", b"")  # UTF-16.
            return bool(found_in(data, (word.encode() for word in words)))
        return bool(in_code(index.source(path).text, words))
    except UnreadableError:
        return False
