"""What a rule in another package may use. No other module of the linter is public.

Importing this loads no parser, since every installed rule is imported on every run.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dplint import rule as _internal

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.pipeline.data import datasets, loaders
    from dplint.semantics.values import Site

__all__ = ["ABSENT", "UNKNOWN", "Call", "Dataset", "File", "Loader", "Report", "rule"]

_TRIGGERS = ("loader", "dataset", "datapipe", "__getitem__")


class _Missing(enum.Enum):
    ABSENT = enum.auto()
    UNKNOWN = enum.auto()

    def __repr__(self) -> str:
        return self.name


ABSENT = _Missing.ABSENT
"""The argument is not passed."""
UNKNOWN = _Missing.UNKNOWN
"""The argument is not a constant that the code gives."""


class _Code:
    """Something that a report can point to. `home` stands for it in the checked file."""

    def __init__(self, site: Site, home: Site) -> None:
        self._site, self._home = site, home

    @property
    def path(self) -> Path:
        return self._site.scope.module.path


class Call(_Code):
    """A call in the code that a dataset runs for each sample."""

    @property
    def text(self) -> str:
        """The source, on one line."""
        return self._site.code()

    @property
    def library_names(self) -> frozenset[str]:
        """What is called, as in `PIL.Image.open`, if it comes from outside the project."""
        from dplint.semantics.calls import called_names

        return frozenset(called_names(self._site))


class Loader(_Code):
    """A call that builds a loader, as reached by one chain of callers."""

    def __init__(self, loader: loaders.Loader) -> None:
        super().__init__(loader.site, loader.site)
        self._loader = loader

    def argument(self, name: str) -> frozenset[Hashable]:
        """The constants that the parameter can be given, and `ABSENT` and `UNKNOWN`."""
        from dplint.semantics.values import Constant, Missing

        found = {v.value if isinstance(v, Constant) else UNKNOWN for v in self._loader.values(name)}
        choices = self._loader.choices(name)
        is_absent = not choices or any(source is Missing.ABSENT for source, _ in choices)
        return frozenset(found | {ABSENT} if is_absent else found)


class Dataset(_Code):
    """An object of a dataset class."""

    def __init__(self, dataset: datasets.Dataset) -> None:
        import libcst as cst

        from dplint.semantics.values import Instance

        assert isinstance(dataset.made, Instance)
        cls = dataset.made.cls
        name = cst.ensure_type(cls.scope.node, cst.ClassDef).name
        site = cls.analysis.any_call_of(cls.scope).at(name)
        super().__init__(site, site)
        self._dataset = dataset

    @property
    def name(self) -> str:
        return self._dataset.name

    @property
    def is_stream(self) -> bool:
        return self._dataset.is_stream

    @property
    def sample_calls(self) -> list[Call]:
        """Those in `__getitem__` or `__iter__`, and in the helpers and transforms they reach."""
        frames = self._dataset.sample_code
        return [Call(site, self._site) for frame in frames for site in frame.calls()]


class File:
    """The file that is being checked. Answers follow the code into the rest of the project."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    @property
    def loaders(self) -> list[Loader]:
        return [Loader(each) for each in self._facts.loaders]

    @property
    def datasets(self) -> list[Dataset]:
        return [Dataset(each) for each in self._facts.datasets]


@dataclass(frozen=True)
class Report:
    """`message` says what is lost and `remedy` what to write, each without a full stop."""

    at: Call | Loader | Dataset
    message: str
    remedy: str
    severity: Literal["error", "warning"] = "warning"
    related: Sequence[tuple[Call | Loader | Dataset, str]] = ()


_Check = Callable[[File], Iterable[Report]]


def rule(code: str, name: str) -> Callable[[_Check], object]:
    """Make a rule of a function, whose docstring is the text that `dplint rule` shows."""
    if not re.fullmatch(r"(?!DPL\d)[A-Z]+[0-9]+", code):
        raise ValueError(f"`{code}` must be capitals other than DPL and then digits, as in ACME101")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)+", name):
        raise ValueError(f"`{name}` must be lower-case words with hyphens, as in many-workers")

    def decorate(function: _Check) -> object:
        def check(facts: Facts) -> Iterator[_internal.Report]:
            return (_translated(each, facts) for each in function(File(facts)))

        summary, _, harm = (function.__doc__ or name).strip().partition("\n")
        return _internal.Rule(
            code, name, summary, f"\n{harm}", "", "", triggers=_TRIGGERS, check=check
        )

    return decorate


def _translated(report: Report, facts: Facts) -> _internal.Report:
    """A finding lies in the checked file: at the call that leads to any other."""
    at = report.at
    site = next(filter(facts.is_here, at._site.stack()), at._home)
    related = [
        (at._site, "it happens here"),
        *((each._site, text) for each, text in report.related),
    ]
    severity = _internal.Severity(report.severity)
    return _internal.Report(site, severity, report.message, report.remedy, related)
