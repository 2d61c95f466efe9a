"""The code that an observation is about, as the rows that the job named."""

from __future__ import annotations

from dataclasses import dataclass, field

from dplint.libraries.drivers import Framework
from dplint.watching.records import Line


@dataclass(frozen=True)
class Where:
    """`lines` are the places that a finding may have, each with a label. The first is the best."""

    lines: tuple[tuple[Line, str], ...]
    clues: tuple[Line, ...] = ()
    """Other statements that are involved."""
    code: tuple[Line, ...] = ()
    """The first rows of functions that are involved."""
    framework: Framework = Framework.UNKNOWN
    """Who runs that code's loader."""
    loader: str = field(default="", compare=False)
    """Its name in the events, which differs from rank to rank."""
