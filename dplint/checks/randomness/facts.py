"""The questions about which random numbers repeat."""

from __future__ import annotations

from collections.abc import Iterator

from dplint.checks.randomness import (
    dataset_seeds,
    library_generators,
    loop_seeds,
    sampler_seeds,
    transform_seeds,
    worker_seeds,
)
from dplint.checks.randomness.fixes import reseed, reseed_generator
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.facts import FileFacts, once_each
from dplint.pipeline.randomness import generator_copies, repeated_seeds, shuffles
from dplint.semantics.configured import is_in_config
from dplint.semantics.values import Site


class RandomnessRewrites:
    reseed_in_worker = staticmethod(reseed_generator.reseed_in_worker)
    vary_seed = staticmethod(reseed.vary_seed)


class RandomnessFacts(FileFacts):
    def early_shuffles(self) -> Iterator[shuffles.EarlyShuffle]:
        """The shuffles that differ by worker and come before the split."""
        found = (each for stream in self._streams() for each in shuffles.early_shuffles(stream))
        return once_each(found, lambda each: each.shuffle, lambda each: each.workers.certain)

    def inherited_generators(self) -> Iterator[generator_copies.GeneratorCopy]:
        """The generators made in the file that workers inherit and draw from."""
        return generator_copies.generator_copies(self._analysis)

    def library_generator_copies(self) -> Iterator[library_generators.LibraryCopy]:
        """The same for the generators inside a library's transforms."""
        found = [*map(library_generators.monai_copy, self._loaders_if("monai"))]
        found += map(library_generators.imgaug_copy, self._loaders_if("imgaug"))
        return once_each(filter(None, found), lambda each: each.loader)

    def stale_seeds(self) -> Iterator[repeated_seeds.RepeatedSeed]:
        """The seeds that stay the same from worker to worker, or as time goes on."""
        at_start = (e for each in self.loaders for e in worker_seeds.seeds_at_worker_start(each))
        datasets = self.datasets if dataset_seeds.may_seed_samples(self._analysis) else []
        found = [
            *at_start,
            *(each for dataset in datasets for each in dataset_seeds.seeds_in_dataset(dataset)),
            *transform_seeds.seeds_in_transforms(self._analysis),
            *sampler_seeds.seeds_in_samplers(self._analysis),
            *loop_seeds.seeds_in_epoch_loops(self._analysis),
        ]
        ours = (each for each in found if each.in_start_function or self._is_shown_here(each))
        ranked = sorted(ours, key=lambda each: each.is_opt_in)
        return once_each(ranked, self.place_of_seed, lambda e: e.certain and not e.is_opt_in)

    def place_of_seed(self, found: repeated_seeds.RepeatedSeed) -> Site:
        return found.in_start_function or self.nearest_here(found.sites)

    def _is_shown_here(self, found: repeated_seeds.RepeatedSeed) -> bool:
        place = self.nearest_here(found.sites)
        return self.is_here(place) or is_in_config(place)

    def _loaders_if(self, word: str) -> list[Loader]:
        return self.loaders if self._analysis.mentioning(word) else []
