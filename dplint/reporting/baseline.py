"""The findings that a project has accepted, known by their code and not by their line."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from dplint.errors import SetupError
from dplint.reporting.findings import Finding
from dplint.source.disk import exists, lexists
from dplint.source.outline import comments

_VERSION = 1


class _Entry(NamedTuple):
    """`message` is for people, and tells apart entries that are otherwise the same."""

    path: str
    code: str
    fingerprint: str
    message: str


class Baseline:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._entries = _read(file)

    def unknown(self, findings: Sequence[Finding]) -> list[Finding]:
        """Each entry accounts for one finding, so a copy of accepted code is still reported.

        An entry that is left over accepts the findings that now stand for its place.
        """
        exact = Counter(self._entries)
        unmatched = []
        for finding in findings:
            entry = _entry(finding, self._file)
            if exact[entry] and not finding.is_fault:
                exact[entry] -= 1
            else:
                unmatched.append((finding, entry[:-1]))
        spare = Counter(entry[:-1] for entry in exact.elements())
        new = []
        for finding, key in unmatched:
            if spare[key] and not finding.is_fault:
                spare[key] -= 1
            else:
                new.append(finding)
        for finding in set(findings).difference(new):
            self._claims(finding, spare)
        return [each for each in new if not self._claims(each, spare)]

    def _claims(self, finding: Finding, spare: Counter[tuple[str, str, str]]) -> bool:
        """Takes the entries of its other places. One in code serves every config that it reads."""
        is_accepted = False
        for place in finding.stands_for:
            if spare[key := _entry(finding._replace(place=place), self._file)[:-1]]:
                spare[key] -= place.path == finding.place.path
                is_accepted = True
        return is_accepted


def write_baseline(
    file: Path, findings: Iterable[Finding], was_checked: Callable[[Path, str], bool]
) -> int:
    """Entries for the files and rules that were not checked stay. Returns the number of all."""
    # With an entry for each of its places, a finding stays accepted when the first is mended.
    entries = [
        _entry(each._replace(place=place), file)
        for each in findings
        for place in (each.place, *each.stands_for)
        if not each.is_fault and place.path == each.place.path
    ]
    for entry in _read(file, "not overwriting") if exists(file) else ():
        path = Path(os.path.normpath(file.parent / entry.path))
        if lexists(path) and not was_checked(path, entry.code):
            entries.append(entry)
    document = {"version": _VERSION, "findings": [entry._asdict() for entry in sorted(entries)]}
    real = file.resolve()
    draft = real.with_name(f".dplint-{os.getpid()}")
    try:
        try:
            draft.write_bytes(f"{json.dumps(document, indent=2)}\n".encode())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(f"cannot write the baseline {file}: {error.strerror}") from error
    return len(entries)


def _entry(finding: Finding, file: Path) -> _Entry:
    path = Path(os.path.relpath(finding.place.path, file.parent)).as_posix()
    return _Entry(path, finding.code, _fingerprint(finding), finding.message)


def _fingerprint(finding: Finding) -> str:
    """Of the marked code, less what a formatter changes. This is part of format version 1."""
    (_, first), (_, last) = finding.place.span
    *whole, end = finding.place.lines or [""]
    text = "\n".join([*whole, end[: last - 1]])[first - 1 :]
    if not text.startswith("#"):
        for comment in reversed(list(comments(text))):
            text = text[: comment.start()] + text[comment.end() :]
    text = re.sub(r",(?=[)\]}])", "", re.sub(r"[\s\\]", "", text)).replace("'", '"')
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def _read(file: Path, problem: str = "cannot read the baseline") -> list[_Entry]:
    try:
        data = file.read_bytes()
        document = json.loads(data) if data.strip() else {"version": _VERSION, "findings": []}
    except FileNotFoundError as error:
        raise SetupError(f"there is no baseline {file}; --write-baseline makes one") from error
    except OSError as error:
        raise SetupError(f"{problem} {file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{problem} {file}: it is not valid JSON: {error}") from error
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > _VERSION:
        raise SetupError(f"{problem} {file}: format version {version} needs a newer dplint")
    listed = document.get("findings") if version == _VERSION else None
    if not isinstance(listed, list):
        raise SetupError(f"{problem} {file}: it is not a dplint baseline")
    for number, each in enumerate(listed, 1):
        for name in _Entry._fields:
            if not isinstance(each, dict) or not isinstance(each.get(name), str):
                raise SetupError(f"{problem} {file}: finding {number} has no `{name}`")
    return [_Entry(*map(each.get, _Entry._fields)) for each in listed]
