"""Findings as a SARIF 2.1.0 log, for code scanning."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dplint import __version__
from dplint.reporting.excerpts import printable
from dplint.reporting.explanations import explanation
from dplint.reporting.findings import Finding, Place
from dplint.reporting.github import repository_root
from dplint.rule import Rule, Severity
from dplint.settings.registry import installed_rules

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.ADVICE: "note"}
_ROOT = "%SRCROOT%"


def sarif_log(findings: Sequence[Finding]) -> dict[str, Any]:
    root, codes = repository_root(), sorted({each.code for each in findings})
    rules = [_rule(installed_rules()[code]) for code in codes]
    run = {
        "tool": {"driver": {"name": "dplint", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, codes.index(each.code), root) for each in findings],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Rule) -> dict[str, Any]:
    text = explanation(rule)
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.harm.split()) or rule.summary},
        "help": {"text": text, "markdown": text},
    }


def _result(finding: Finding, rule_index: int, root: Path) -> dict[str, Any]:
    related = [
        {"id": number, **_location(at, root), "message": {"text": _text(at, text)}}
        for number, (at, text) in enumerate(finding.related, 1)
    ]
    # Code scanning shows a related location only where the message links to it.
    links = "".join(f" [See {each['id']}]({each['id']})." for each in related)
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": _LEVELS[finding.severity],
        "message": {"text": _text(finding.place, finding.full_message) + links},
        "locations": [_location(finding.place, root)],
        "relatedLocations": related,
    }


def _text(place: Place, text: str) -> str:
    """In a SARIF message, `{0}` is a placeholder and `[a](b)` is a link."""
    text = printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")
    return f"Cell {place.cell}, line {place.span.start.row}: {text}" if place.cell else text


def _location(place: Place, root: Path) -> dict[str, Any]:
    artifact = {"uri": place.path.as_uri()}
    if place.path.is_relative_to(root):
        relative = os.fsencode(place.path.relative_to(root).as_posix())
        artifact = {"uri": quote(relative), "uriBaseId": _ROOT}
    (row, column), (end_row, end_column) = place.span
    region = {"startLine": row, "startColumn": column, "endLine": end_row, "endColumn": end_column}
    if place.cell is None:
        return {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    # A region counts the lines of the JSON, so the place within the cell goes beside it.
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": 1}},
        "properties": {"cell": place.cell, **region},
    }
