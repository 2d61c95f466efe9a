"""Passes a commit's few files without loading the command line, if none has pipeline code.

Loading click takes longer than such a check. Whatever else is asked or found goes the usual way.
"""

from __future__ import annotations

from pathlib import Path

from dplint.errors import SetupError
from dplint.fixing.journal import journals_near
from dplint.settings.config import Configs, Patterns
from dplint.settings.selection import Selection
from dplint.source.disk import is_file
from dplint.workspace import runner
from dplint.workspace.targets import TargetFinder

_MOST_FILES = 32
_FORMATS = ("full", "concise")
_FLAGS = ("--force-exclude", "--no-cache", *(f"--output-format={name}" for name in _FORMATS))


def passes_at_once(arguments: list[str]) -> bool:
    """`arguments` are those of `dplint check`."""
    joined = "\0".join(arguments).replace("--output-format\0", "--output-format=")
    names = [each for each in joined.split("\0") if each not in _FLAGS]
    if len(names) > _MOST_FILES or any(each[:1] == "-" or not is_file(each) for each in names):
        return False
    configs, forced = Configs(), "--force-exclude" in arguments or None
    try:
        here = Path.cwd().resolve()
        targets = TargetFinder(configs, Selection(), Patterns(here), forced).find(map(Path, names))
        return (
            bool(targets)
            and configs.for_folder(here).output_format in _FORMATS
            and not configs.name_a_baseline
            and not journals_near(targets)
            and runner.needs_no_rule(targets)
            and not runner.check(targets)
        )
    except (SetupError, OSError):
        return False
