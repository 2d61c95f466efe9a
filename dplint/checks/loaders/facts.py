"""The questions about which arguments a loader is given."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from dplint.checks.loaders import clashes, class_weights, dropped_tails, subset_counts, throughput
from dplint.checks.loaders.fixes import last_batch, loader_options, sampler_length
from dplint.pipeline.data.loaders import Loader, runtime_loaders, unbuilt_loaders
from dplint.pipeline.facts import FileFacts
from dplint.pipeline.options.option_cases import argument_site
from dplint.semantics.values import Site


class LoaderRewrites:
    tie_options = staticmethod(loader_options.tie_options)
    keep_last_batch = staticmethod(last_batch.keep_last_batch)
    count_by_sampler = staticmethod(sampler_length.count_by_sampler)


class LoaderFacts(FileFacts):
    argument_site = staticmethod(argument_site)

    @cached_property
    def configured_loaders(self) -> list[Loader]:
        """All that take torch's arguments: also the runtime's, and subclasses never seen built."""
        analysis = self._analysis
        return [*self.loaders, *runtime_loaders(analysis), *unbuilt_loaders(analysis)]

    @cached_property
    def _loaders_by_call(self) -> list[list[Loader]]:
        groups = defaultdict(list)
        for loader in self.configured_loaders:
            groups[loader.site.node].append(loader)
        return list(groups.values())

    def argument_clashes(self) -> Iterator[clashes.Clash]:
        """For each call and each pair of arguments, the surest way in which they clash."""
        groups: list[Sequence[Loader]] = [*self._loaders_by_call, self.trainers]
        for group in groups:
            found = [clash for loader in group for clash in clashes.clashes(loader)]
            found.sort(key=lambda clash: clash.certain)
            yield from {(c.loader.site.node, c.option, c.other): c for c in found}.values()

    def dropped_tails(self) -> Iterator[list[dropped_tails.DroppedTail]]:
        """For each call, the ways in which it builds an evaluation loader that drops samples."""
        for group in self._loaders_by_call:
            if found := [tail for loader in group for tail in dropped_tails.dropped_tails(loader)]:
                yield found
        by_trainers = (tail for e in self.trainers for tail in dropped_tails.dropped_by_trainer(e))
        yield from {each.loader.site.node: [each] for each in by_trainers}.values()

    def subset_miscounts(self) -> Iterator[subset_counts.Miscount]:
        found = sorted(subset_counts.miscounts(self._analysis), key=lambda each: each.certain)
        yield from {each.division.node: each for each in found}.values()

    def sampled_class_weights(self) -> Iterator[class_weights.ClassWeights]:
        found = sorted(class_weights.class_weights(self._analysis), key=lambda each: each.certain)
        yield from {each.weights.node: each for each in found}.values()

    def loaders_without_workers(self) -> Iterator[Loader]:
        """The calls that give no workers to any loader that they build."""
        groups = self._loaders_by_call
        return (group[0] for group in groups if all(map(throughput.loads_in_main_process, group)))

    def unpinned_loaders(self) -> Iterator[tuple[Loader, Site]]:
        """Each with a loop that moves its batches to a device."""
        for group in self._loaders_by_call:
            moves = ((loader, throughput.unpinned_transfer(loader)) for loader in group)
            yield from [(loader, site) for loader, site in moves if site][:1]
