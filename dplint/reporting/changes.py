"""What `dplint fix` has changed, or would."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from click import style

from dplint.reporting.excerpts import inert, location, printable, shown_path
from dplint.reporting.findings import Finding
from dplint.reporting.hunks import hunks
from dplint.source.notebook import code_cells, json_text
from dplint.source.reading import is_notebook
from dplint.source.text import encoding_of

_NEED_IGNITE = {"VariableEpochEngine", "create_supervised_trainer"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def diff(originals: Mapping[Path, bytes], contents: Mapping[Path, bytes]) -> str:
    lines = []
    for path in sorted(contents):
        old, new = _parts(path, originals[path]), _parts(path, contents[path])
        for name in old:
            if old[name] == new[name]:
                continue
            for line in (f"--- a/{name}\n", f"+++ b/{name}\n", *hunks(old[name], new[name])):
                text = "".join(map(_shown, re.split(r"(\t|\f|\r$)", line.removesuffix("\n"))))
                lines.append(style(text, fg=_COLOURS[line[0]]) if line[0] in _COLOURS else text)
                lines += ["\\ No newline at end of file"] * (not line.endswith("\n"))
    return inert("".join(f"{line}\n" for line in lines))


def _shown(piece: str) -> str:
    """White space stays as it is, so that the diff applies."""
    return piece if piece in "\t\f\r" else printable(piece)


def _parts(path: Path, data: bytes) -> dict[str, list[str]]:
    """The lines of a script, or of each cell of a notebook, by name."""
    name = shown_path(path)
    if is_notebook(path):
        cells = code_cells(json_text(data)[0])
        return {f"{name}:cell {cell.number}": _lines(f"{cell.text}\n") for cell in cells}
    return {name: _lines(data.decode(encoding_of(data).removesuffix("-sig")))}


def _lines(text: str) -> list[str]:
    return re.findall(r".*\n|.+", re.sub(r"\r(?!\n)", "\n", text))


def summary(fixed: Sequence[Finding], *, is_written: bool) -> Iterator[str]:
    fixes = [(finding, finding.fix) for finding in fixed if finding.fix]
    for finding, fix in fixes:
        verb = "Fixed" if is_written else "Would fix"
        yield f"{verb} {finding.code} at {location(finding.place)}: {printable(fix.message)}."
        yield from (f"  This assumes that {printable(guess)}." for guess in fix.shown_guesses)
    if names := {name for _, fix in fixes for name in fix.runtime_names}:
        needed = "dplint with its `runtime` extra" if names & _NEED_IGNITE else "the dplint package"
        yield (
            f"The project {'now needs' if is_written else 'would need'} {needed} "
            "wherever it trains, since the fixed code imports dplint_runtime."
        )
