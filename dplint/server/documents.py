"""The files and notebooks that the client has open."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls import uris

from dplint.server.texts import BOM
from dplint.source.config_text import DATA_SUFFIXES
from dplint.source.discovery import PYTHON_SUFFIXES
from dplint.source.reading import is_notebook
from dplint.source.text import UnreadableError, encoding_of
from dplint.workspace.targets import absolute

CHECKED_SUFFIXES = (*PYTHON_SUFFIXES, *DATA_SUFFIXES)
SETTINGS_NAMES = ("dplint.toml", "pyproject.toml")
_INSTALLED = frozenset({"site-packages", "dist-packages"})


class Part(NamedTuple):
    """What the protocol calls a text document: a whole file, or one cell of a notebook."""

    uri: str
    version: int
    text: str
    is_python: bool

    @classmethod
    def of(cls, item: types.TextDocumentItem) -> Part:
        return cls(item.uri, item.version, item.text, item.language_id == "python")


class Snapshot(NamedTuple):
    """The parts as they were at one time, and the file that saving them would give."""

    parts: tuple[Part, ...]
    data: bytes

    def text_of(self, uri: str) -> str | None:
        return next((each.text for each in self.parts if each.uri == uri), None)


class Document:
    """`parts` is what the client shows. `accepted` is what is checked: the last that parsed."""

    def __init__(self, uri: str, path: Path, parts: Sequence[Part], *, has_cells: bool) -> None:
        self.uri, self.path, self.has_cells = uri, path, has_cells
        self.parts = list(parts)
        self.accepted: Snapshot | None = None
        self._sound: dict[str, Part] = {}
        self._overtaken: dict[str, Part] = {}
        """The parts that were edited before any text of theirs was known to parse."""
        self._taken_out: dict[str, Part] = {}
        """A client may move a cell in two steps, and does not send its text again."""

    def part(self, uri: str) -> Part | None:
        return next((each for each in self.parts if each.uri == uri), None)

    def edit(self, part: Part) -> None:
        for at, old in enumerate(self.parts):
            if old.uri == part.uri:
                self.parts[at] = part
                if old.uri not in self._sound:
                    self._overtaken.setdefault(old.uri, old)

    def put_cells(
        self, replaced: slice, uris: Iterable[str], opened: Iterable[Part], closed: Collection[str]
    ) -> None:
        kept = (each for each in (*self._taken_out.values(), *self.parts) if each.uri not in closed)
        known = {each.uri: each for each in (*kept, *opened)}
        self.parts[replaced] = [known.get(uri, Part(uri, 0, "", False)) for uri in uris]
        present = {each.uri for each in self.parts}
        self._taken_out = {uri: each for uri, each in known.items() if uri not in present}

    def versions_to_accept(self) -> list[list[Part]]:
        """Typing may begin before a worker has started, so the text as it was opened goes first."""
        if self.accepted and list(self.accepted.parts) == self.parts:
            return []
        earlier = [self._overtaken.get(each.uri, each) for each in self.parts]
        return [earlier] * (earlier != self.parts) + [list(self.parts)]

    def snapshot(self, parts: Sequence[Part]) -> Snapshot:
        if not self.has_cells:
            return Snapshot(tuple(parts), _encoded(parts[0].text))
        cells = [
            {"cell_type": "code" if each.is_python else "raw", "source": each.text}
            for each in parts
        ]
        return Snapshot(tuple(parts), json.dumps({"cells": cells}).encode())

    def accept(self, parts: Sequence[Part], broken: Collection[int]) -> bool:
        """A half-typed part stays as it last parsed. Returns whether there is anything new."""
        kept = [self._sound.get(p.uri, p) if at in broken else p for at, p in enumerate(parts)]
        self._sound = {
            part.uri: part
            for at, part in enumerate(kept)
            if at not in broken or part.uri in self._sound
        }
        self._overtaken.clear()
        before, self.accepted = self.accepted, self.snapshot(kept)
        return before is None or before.data != self.accepted.data

    def shows(self, snapshot: Snapshot | None) -> bool:
        """Whether it is the client's text, whatever the version."""
        shown = [(each.uri, each.text) for each in self.parts]
        return snapshot is not None and [(p.uri, p.text) for p in snapshot.parts] == shown

    def texts_in(self, data: bytes) -> list[str]:
        """The text of each part, if `data` is the file."""
        if self.has_cells:
            return [cell["source"] for cell in json.loads(data)["cells"]]
        mark = BOM * self.parts[0].text.startswith(BOM)
        return [mark + decoded(data)]


def path_of(uri: str) -> Path | None:
    name = uris.to_fs_path(uri)
    return absolute(Path(name)) if name and "\0" not in name else None


def uri_of(path: Path) -> str:
    return path.as_uri()


def checked_as(uri: str, folder: Path, suffix: str) -> Path | None:
    """The file that a document stands for, if it is one to check.

    `suffix` is that of the document's language. One that has no file yet is put in `folder`.
    """
    if uri.startswith("untitled:"):
        name = Path(uris.urlparse(uri)[2]).name
        return folder / f"{name.removesuffix(suffix)}{suffix}" if suffix else None
    path = path_of(uri)
    if path is None or path.name in ("", *SETTINGS_NAMES) or not _INSTALLED.isdisjoint(path.parts):
        return None
    if suffix and is_notebook(path) != (suffix == ".ipynb"):  # As Jupytext shows one for the other.
        return path.with_name(path.name + suffix)
    return path if suffix or path.suffix in CHECKED_SUFFIXES else None


def decoded(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")


def _encoded(text: str) -> bytes:
    """As its coding line asks. A character that this lacks still takes one column."""
    plain = text.encode("utf-8", "replace")
    try:
        return text.encode(encoding_of(plain).removesuffix("-sig"), "replace")
    except (UnreadableError, LookupError, UnicodeError):
        return plain
