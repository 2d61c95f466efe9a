"""The installed rules, found through the `dplint.rules` entry points."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from dplint.errors import SetupError, suggestion
from dplint.rule import Rule

_GROUP = "dplint.rules"


@cache
def installed_rules() -> dict[str, Rule]:
    """By code, in order."""
    found: dict[str, Rule] = {}
    names: dict[str, Rule] = {}
    for entry in _entries():
        for rule in _rules_of(entry):
            if found.setdefault(rule.code, rule) is not rule:
                raise SetupError(f"`{entry}` defines {rule.code}, which is already taken")
            if names.setdefault(rule.name, rule) is not rule:
                raise SetupError(f"`{entry}` defines `{rule.name}`, which is already taken")
    if not found:
        raise SetupError("no rules are installed; install dplint with pip")
    return dict(sorted(found.items()))


def _rules_of(entry: str) -> list[Rule]:
    try:
        module, _, path = entry.partition(":")
        loaded: Any = reduce(getattr, filter(None, path.split(".")), import_module(module))
    except Exception as error:
        raise SetupError(f"cannot load the rules in `{entry}`: {error}") from error
    rules = list(loaded) if type(loaded) in (list, tuple) else [loaded]
    if not all(isinstance(each, Rule) for each in rules):
        raise SetupError(f"`{entry}` must be a rule, or a list of rules")
    return rules


def rule_packages() -> set[str]:
    return {entry.replace(":", ".").partition(".")[0] for entry in _entries()}


def _entries() -> list[str]:
    """Each as `module:attribute`."""
    found = list(dict.fromkeys(_entries_in_folders()))
    if not found:  # Not installed in the usual way.
        from importlib.metadata import entry_points

        found = [entry.value for entry in entry_points(group=_GROUP)]
    return ["".join(entry.partition("[")[0].split()) for entry in found]


def _entries_in_folders() -> Iterator[str]:
    """Importing `importlib.metadata` takes longer than checking a small file."""
    seen = set()
    for folder in sys.path:
        with suppress(OSError):
            for name in sorted(os.listdir(folder or ".")):  # noqa: PTH208 (twice as fast)
                if name.endswith((".dist-info", ".egg-info")):
                    package = name.rpartition(".")[0].partition("-")[0].lower()
                    if package not in seen:
                        seen.add(package)
                        yield from _entries_in_file(f"{folder or '.'}/{name}/entry_points.txt")


def _entries_in_file(file: str) -> list[str]:
    try:
        text = Path(file).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    section = text.partition(f"[{_GROUP}]")[2].partition("\n[")[0]
    lines = (line for line in section.splitlines() if not line.lstrip().startswith("#"))
    return [line.partition("=")[2] for line in lines if "=" in line]


def find_rule(code_or_name: str) -> Rule:
    rules = installed_rules()
    for rule in rules.values():
        if code_or_name.lower() in (rule.code.lower(), rule.name):
            return rule
    raise unknown_rule(code_or_name)


def unknown_rule(given: str) -> SetupError:
    names = [rule.name for rule in installed_rules().values()]
    hint = suggestion(given, names) or "; `dplint rule --all` lists the rules"
    return SetupError(f"unknown rule `{given}`{hint}")
