"""The questions about how the ranks of a job share the data."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.distributed import distribution, epochs, rank_agreement, resharding, runner_hooks
from dplint.checks.distributed.fixes import agree_ranks, auto_loader, set_epoch
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.facts import FileFacts
from dplint.pipeline.loops.roles import is_for_other_splits
from dplint.semantics.conditions import conditions_along
from dplint.semantics.values import Site


class DistributedRewrites:
    use_auto_dataloader = staticmethod(auto_loader.use_auto_dataloader)
    insert_set_epoch = staticmethod(set_epoch.insert_set_epoch)
    agree_ranks = staticmethod(agree_ranks.agree_ranks)


class DistributedFacts(FileFacts):
    def unsharded(self, loader: Loader) -> distribution.Unsharded | None:
        """The data-parallel training that takes the loader whole on every rank, if any does."""
        return distribution.unsharded(loader)

    def stale_epochs(self, loader: Loader) -> Iterator[epochs.StaleEpoch]:
        """The loader's samplers that are passed over again without being told the epoch."""
        found = epochs.stale_epochs(loader)
        return (each for each in found if not is_for_other_splits(each.sampler.site))

    def is_optional(self, site: Site) -> bool:
        """Whether only a run that asks for several ranks gets there. There may be no such run."""
        return any(hints.KIND_OF_JOB.search(test) for test, _ in conditions_along(site))

    def lacks_epoch_hook(self, loader: Loader) -> bool:
        """Whether mmengine builds it from a config that removes the call of `set_epoch`."""
        return runner_hooks.lacks_epoch_hook(loader)

    def second_splits(self) -> Iterator[resharding.SecondSplit]:
        """The loaders that the file gives to a framework to split, though they are split."""
        return resharding.second_splits(self._analysis)

    def rank_disagreements(self) -> Iterator[rank_agreement.Disagreement]:
        return rank_agreement.disagreements(self._analysis)
