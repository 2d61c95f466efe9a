"""The installed rules, found through the `dplint.rules` entry points."""

from __future__ import annotations

from functools import cache
from importlib.metadata import entry_points

from dplint.errors import SetupError, suggestion
from dplint.rule import Rule


@cache
def installed_rules() -> dict[str, Rule]:
    """By code, in order."""
    found: dict[str, Rule] = {}
    for entry in entry_points(group="dplint.rules"):
        try:
            rules: list[Rule] = list(entry.load())
        except Exception as error:
            raise SetupError(f"cannot load the rules in `{entry.value}`: {error}") from error
        for rule in rules:
            if found.setdefault(rule.code, rule) is not rule:
                raise SetupError(f"`{entry.value}` defines {rule.code}, which is already taken")
    if not found:
        raise SetupError("no rules are installed; install dplint with pip")
    return dict(sorted(found.items()))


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
