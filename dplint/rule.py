"""What a rule is made of. Importing this, or a rule, does not load libcst."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from dplint.checks.facts import Facts
    from dplint.semantics.values import Site
    from dplint.source.edits import Fix
    from dplint.watching.observations import Observations
    from dplint.watching.where import Where

UNREADABLE_FILE = "DPL001"


class Severity(enum.Enum):
    ERROR = "error"
    WARNING = "warning"
    ADVICE = "advice"

    @classmethod
    def of(cls, *, proved: bool) -> Severity:
        return cls.ERROR if proved else cls.WARNING


class Topic(enum.Enum):
    """What a config can settle."""

    OPTIONS = "a loader's switches, such as `drop_last`"
    WORKERS = "whether a loader has workers"
    DEVICE = "where a sample is put"
    TRAINER = "how a framework splits the data"
    HOOKS = "which hooks a library's runner has"
    OBJECTS = "which classes are built. This concerns every rule"


class Report(NamedTuple):
    """`message` says what is lost, `remedy` what to write. `related` may hold absent sites."""

    site: Site
    severity: Severity
    message: str
    remedy: str
    related: Sequence[tuple[Site | None, str]] = ()
    fix: Callable[[], Fix] | None = None
    """Raises `NoFixError` where it has none to offer."""
    cause: Hashable = None
    """Reports with an equal one become one finding, with the later places as related ones."""
    is_repeat: bool = False
    """Another file reports the same bug. This is not shown, but a comment on it counts as used."""
    also_at: Site | None = None
    """A comment or a baseline's entry for this place accepts the finding too."""


class Sighting(NamedTuple):
    """A report on a job that ran. `message` gives the evidence."""

    where: Where
    severity: Severity
    message: str
    remedy: str


class Rule(NamedTuple):
    """The texts are Markdown. The tests check that `bad` is reported and `good` is not.

    `check` runs on the files that contain one of `triggers`, in any case. It reports in that
    file only, unless it has `reports_in`: the words that mark other files it may report in.
    Advice is shown only for rules that are selected. One that gives nothing else says so with
    `only_advice`, and then does not run by default.

    Where a config may settle one of its `topics`, `check` runs again with the config's values.

    `watch` is the check that `dplint run` makes, and `watched` says what it sees.
    """

    code: str
    name: str
    summary: str
    harm: str
    reported: str
    fine: str
    fix: str = ""
    bad: str = ""
    good: str = ""
    triggers: tuple[str, ...] = ()
    reports_in: tuple[str, ...] = ()
    only_advice: bool = False
    check: Callable[[Facts], Iterable[Report]] = lambda facts: ()
    watched: str = ""
    watch: Callable[[Observations], Iterable[Sighting]] = lambda job: ()
    topics: tuple[Topic, ...] = ()
