"""The names that a project's configs, shell scripts and instructions give to its jobs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from dplint.index.files import FileIndex
from dplint.libraries.configs import CONFIG_FOLDER
from dplint.source.config_text import is_data
from dplint.source.discovery import files_under
from dplint.source.disk import size_of

_COMMANDS = (".sh", ".bash", ".bat", ".slurm", ".sbatch", "Makefile", "Dockerfile", ".cfg", ".gin")
_PROSE = (".md", ".rst")
# Larger or more numerous JSON files hold data.
_MOST_BYTES, _MOST_IN_A_FOLDER = 200_000, 500
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")
_COMMAND_LINE = re.compile(r"(?m)^.*?(?:\b(?:python[\d.]*|torchrun|launch|deepspeed) | --?\w).*")
_WORD = re.compile(r"\w[\w./:]*\w|\w")
# A value that is one name, or a key with a section below it.
_VALUE = re.compile(
    r"""(?m)(?:^|[-:=\[,])[ \t]*["']?(\w[\w./:]{0,200}?)["']?[ \t]*(?:[,\]}]|:?[ \t]*$|: *\{)"""
)


class LaunchFiles:
    def __init__(self, index: FileIndex) -> None:
        self._index = index
        self._texts: dict[Path, str] = {}

    def commands(self, word: str) -> Iterator[tuple[Path, str]]:
        """Each argument with `word` in a shell script, or in a command that a README gives."""
        for file in self._others:
            if not is_data(file) and word in (text := self._text(file)):
                lines = _COMMAND_LINE.findall(text) if file.name.endswith(_PROSE) else [text]
                for line in lines:
                    found = _WORD.findall(_COMMENT.sub("", line))
                    yield from ((file, each) for each in found if word in each)

    def values(self, word: str, folders: set[Path]) -> Iterator[str]:
        """Each value with `word` in a config that belongs to the code in `folders`."""
        for file in (*map(self._index.path, self._index.configs), *filter(is_data, self._others)):
            if word in (text := self._text(file)) and self.belongs(file, folders):
                lines = (each for each in _COMMENT.sub("", text).split("\n") if word in each)
                yield from (e for line in lines for e in _VALUE.findall(line) if word in e)

    def is_config(self, file: Path) -> bool:
        return bool(CONFIG_FOLDER.search(file.as_posix()[len(str(self._index.root)) :]))

    def belongs(self, config: Path, folders: set[Path]) -> bool:
        """A config is of the nearest folder above it that has other code than configs."""
        above = (each for each in config.parents if each in folders or each in self._with_code)
        holder = next(above, None)
        return holder is None or holder in folders

    @cached_property
    def _with_code(self) -> set[Path]:
        files: Iterable[Path] = map(self._index.path, self._index.graph.edges)
        return {each.parent for each in files if not self.is_config(each)}

    @cached_property
    def _others(self) -> list[Path]:
        found = list(files_under(self._index.root, (*_COMMANDS, *_PROSE, ".json", ".toml")))
        counts = Counter(each.parent for each in found)
        few = (each for each in found if counts[each.parent] <= _MOST_IN_A_FOLDER)
        return [each for each in few if size_of(each) <= _MOST_BYTES]

    def _text(self, file: Path) -> str:
        if file not in self._texts:
            self._texts[file] = self._index.text(str(file))
        return self._texts[file]
