"""The questions that a rule can ask about one file."""

from __future__ import annotations

from dplint.checks.devices.facts import DeviceFacts, DeviceRewrites
from dplint.checks.distributed.facts import DistributedFacts, DistributedRewrites
from dplint.checks.loaders.facts import LoaderFacts, LoaderRewrites
from dplint.checks.loops.facts import LoopFacts, LoopRewrites
from dplint.checks.randomness.facts import RandomnessFacts, RandomnessRewrites
from dplint.checks.samples.facts import SampleFacts, SampleRewrites
from dplint.checks.workers.facts import WorkerFacts, WorkerRewrites
from dplint.pipeline.data.library import TorchLibrary
from dplint.pipeline.launches.unchosen import is_one_of_several, why_unchosen
from dplint.rule import Report, Severity
from dplint.semantics.analysis import Analysis
from dplint.semantics.configured import ConfigModel
from dplint.semantics.modules import Module
from dplint.semantics.project import Project
from dplint.source.text import UnreadableError


class Rewrites(
    DeviceRewrites,
    SampleRewrites,
    WorkerRewrites,
    RandomnessRewrites,
    DistributedRewrites,
    LoopRewrites,
    LoaderRewrites,
):
    """The fixes that a rule can offer for the facts that it was given."""


class Facts(
    DeviceFacts, SampleFacts, WorkerFacts, RandomnessFacts, DistributedFacts, LoopFacts, LoaderFacts
):
    """Each answer starts from this file, and follows the code wherever in the project it leads."""

    rewrites = Rewrites

    def __init__(
        self, project: Project, module: Module, configs: ConfigModel | None = None
    ) -> None:
        self.analysis = Analysis(project, module, TorchLibrary(), configs)
        super().__init__(self.analysis)

    def weighed(self, report: Report) -> Report:
        """A bug in code that no config leads to, is advice.

        One that only some kinds of data or task lead to is at most a warning.
        """
        if report.severity is Severity.ERROR and is_one_of_several(report.site):
            report = report._replace(severity=Severity.WARNING)
        is_judged = report.severity is not Severity.ADVICE and self.is_here(report.site)
        if not is_judged or not (reason := why_unchosen(report.site)):
            return report
        return report._replace(severity=Severity.ADVICE, message=f"{report.message}. {reason}")

    def start_anew(self) -> None:
        self._analysis.start_anew()

    def release(self) -> None:
        self._analysis.release()

    def parse_failures(self) -> list[UnreadableError]:
        """Why libcst refused parts of the file that were asked about, which Python accepts."""
        entered = (
            each for each in self._analysis.entered() if each.module is self._analysis.module
        )
        return list(filter(None, (scope.failure for scope in entered)))
