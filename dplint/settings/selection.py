"""Which rules are switched on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from dplint.rule import UNREADABLE_FILE
from dplint.settings.registry import installed_rules, unknown_rule


class Selection(NamedTuple):
    """The selectors of one config file, or of the command line."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    def checked(self) -> Selection:
        require_known((*(self.select or ()), *self.extend_select, *self.ignore))
        return self

    def apply(self, enabled: frozenset[str]) -> frozenset[str]:
        """`select` replaces what was enabled. The more specific selector wins, then `ignore`."""
        # A file that was not analysed must not look clean, so only `ignore` turns that off.
        codes = set(enabled) if self.select is None else {UNREADABLE_FILE}
        changes = [(each, True) for each in (*(self.select or ()), *self.extend_select)]
        changes += ((each, False) for each in self.ignore)
        for selector, on in sorted(changes, key=lambda change: _specificity(change[0])):
            codes = codes | codes_of(selector) if on else codes - codes_of(selector)
        return frozenset(codes)


def codes_of(selector: str) -> set[str]:
    """The rules that a code, a prefix of codes, a name or `ALL` stands for."""
    wanted = selector.upper()
    return {
        code
        for code, rule in installed_rules().items()
        if wanted in ("ALL", rule.name.upper()) or (wanted and code.startswith(wanted))
    }


def require_known(selectors: Iterable[str]) -> None:
    for selector in selectors:
        if not codes_of(selector):
            raise unknown_rule(selector)


def _specificity(selector: str) -> int:
    if selector.upper() == "ALL":
        return 0
    return min(len(selector), *map(len, codes_of(selector)))
