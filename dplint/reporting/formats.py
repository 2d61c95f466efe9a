"""The output formats. Styles are always added; click drops them where there is no terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from click import style

from dplint.reporting.excerpts import COLOURS, excerpt, inert, location, printable
from dplint.reporting.findings import Finding, Place
from dplint.reporting.github import as_github
from dplint.rule import Severity
from dplint.settings.registry import installed_rules
from dplint.source.edits import Fix


def full(findings: Sequence[Finding], *, with_reasons: bool = False) -> str:
    blocks = (excerpt(each, with_reasons) for each in findings)
    return inert("\n\n".join([*blocks, _summary(findings)]))


def concise(findings: Sequence[Finding], *, with_reasons: bool = False) -> str:
    lines = []
    for each in findings:
        is_fixable = each.fix and not each.fix.guesses and not each.why_unfixed
        mark = " [*]" if is_fixable and not with_reasons else ""
        stop = "." * (each.full_message[-1:] not in ".?")
        reason = f"{stop} Not fixed: {each.why_unfixed}." if with_reasons else ""
        lines.append(
            f"{style(location(each.place), bold=True)}: "
            f"{style(each.code, fg=COLOURS[each.severity], bold=True)}{mark} "
            f"{each.severity.value}: {printable(each.full_message + reason)}"
        )
    key = ["[*] can be fixed with `dplint fix`."] * any(" [*] " in line for line in lines)
    return inert("\n".join([*lines, _summary(findings), *key]))


def as_json(findings: Sequence[Finding], *, with_reasons: bool = False) -> str:
    return _dumped([_json_finding(each) for each in findings])


def as_sarif(findings: Sequence[Finding], *, with_reasons: bool = False) -> str:
    from dplint.reporting.sarif import sarif_log

    return _dumped(sarif_log(findings))


FORMATS = {
    "full": full,
    "concise": concise,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
DOCUMENTS = ("json", "sarif")
"""The formats that must have standard output to themselves, and are written even if empty."""


def _dumped(document: object) -> str:
    """`##[` would start a command in a CI log. The escape reads back as the same text."""
    import json

    return json.dumps(document, indent=2).replace("##[", "#\\u0023[")


def statistics(findings: Sequence[Finding], output_format: str) -> str:
    counts = Counter(each.code for each in findings).most_common()
    rows = [{"code": code, "name": installed_rules()[code].name, "count": n} for code, n in counts]
    if output_format == "json":
        return _dumped(rows)
    lines = (f"{row['count']:>5}  {row['code']}  {row['name']}" for row in rows)
    return "\n".join([*lines, _summary(findings)])


def _summary(findings: Sequence[Finding]) -> str:
    if not findings:
        return "All checks passed!"
    counts = Counter(each.severity for each in findings)
    parts = [_counted(counts[each], each.value) for each in Severity if counts[each]]
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
    return f"Found {listed}. `dplint rule CODE` explains a rule."


def _counted(count: int, noun: str) -> str:
    plural = "s" * (count != 1)
    return f"{count} piece{plural} of advice" if noun == "advice" else f"{count} {noun}{plural}"


def _json_finding(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "name": installed_rules()[finding.code].name,
        "severity": finding.severity.value,
        "message": finding.full_message,
        "filename": str(finding.place.path),
        "cell": None,
        **_json_place(finding.place),
        "fix": _json_fix(finding.fix) if finding.fix else None,
        "related": [{**_json_place(at), "message": text} for at, text in finding.related],
    }


def _json_fix(fix: Fix) -> dict[str, Any]:
    assumptions = "".join(f". This assumes that {guess}" for guess in fix.guesses)
    return {
        "applicability": "unsafe" if fix.guesses else "safe",
        "message": fix.message + assumptions,
        "edits": [
            {**_json_place(Place(edit.path, edit.span, cell=edit.cell)), "content": edit.content}
            for edit in fix.edits
        ],
    }


def _json_place(place: Place) -> dict[str, Any]:
    return {
        "filename": str(place.path),
        **({"cell": place.cell} if place.cell else {}),
        "location": place.span.start._asdict(),
        "end_location": place.span.end._asdict(),
    }
