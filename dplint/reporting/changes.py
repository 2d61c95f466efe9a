"""What `dplint fix` has changed, or would."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from click import style

from dplint.reporting.excerpts import location, printable, shown_path
from dplint.reporting.findings import Finding
from dplint.source.text import decode

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def diff(originals: Mapping[Path, bytes], contents: Mapping[Path, bytes]) -> str:
    lines = []
    for path in sorted(contents):
        old, new = (_lines(each[path]) for each in (originals, contents))
        name = shown_path(path)
        for line in difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"):
            text = "\t".join(map(printable, line.removesuffix("\n").split("\t")))
            lines.append(style(text, fg=_COLOURS[line[0]]) if line[0] in _COLOURS else text)
            lines += ["\\ No newline at end of file"] * (not line.endswith("\n"))
    return "".join(f"{line}\n" for line in lines)


def _lines(data: bytes) -> list[str]:
    *whole, rest = decode(data).lines
    return [*(f"{line}\n" for line in whole), *filter(None, [rest])]


def summary(fixed: Sequence[Finding], *, is_written: bool) -> Iterator[str]:
    fixes = [(finding, finding.fix) for finding in fixed if finding.fix]
    for finding, fix in fixes:
        verb = "Fixed" if is_written else "Would fix"
        yield f"{verb} {finding.code} at {location(finding.place)}: {printable(fix.message)}."
        yield from (f"  This assumes that {printable(guess)}." for guess in fix.guesses)
    if any(fix.needs_runtime for _, fix in fixes):
        yield (
            f"The project {'now needs' if is_written else 'would need'} dplint's `runtime` extra "
            "wherever it trains, since the fixed code imports dplint_runtime."
        )
