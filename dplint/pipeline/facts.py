"""What every group of questions starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from dplint.libraries.drivers import Framework
from dplint.pipeline.data import datasets
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.hf_trainers import Trainer, trainers_in
from dplint.pipeline.data.loaders import Loader, loaders_in
from dplint.pipeline.jobs import drivers
from dplint.semantics.analysis import Analysis
from dplint.semantics.memo import shared
from dplint.semantics.values import Class, Instance, Site

_Found = TypeVar("_Found")


class FileFacts:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def is_here(self, site: Site) -> bool:
        return site.scope.module is self._analysis.module

    def first_here(self, sites: Iterable[Site]) -> Site | None:
        return next(filter(self.is_here, sites), None)

    def nearest_here(self, sites: list[Site]) -> Site:
        """The first of the sites that lies in this file, or else the last."""
        return self.first_here(sites) or sites[-1]

    def framework_of(self, *subjects: Loader | Dataset) -> Framework:
        """Who runs these loaders, and those of these datasets. Advice has to follow it."""
        return drivers.framework_of(subjects)

    def should_be_prepared_by(self, subject: Loader | Dataset) -> Framework | None:
        """Advice on such a loader is to prepare it, and so must not split it by rank as well."""
        return drivers.should_be_prepared_by(subject)

    def is_in_trainer_hook(self, loader: Loader) -> bool:
        return drivers.is_in_trainer_hook(loader)

    @property
    def loaders(self) -> list[Loader]:
        """The loaders that the file builds, once for each chain of calls that leads there."""
        return loaders_in(self._analysis)

    @property
    def trainers(self) -> list[Trainer]:
        """The file's Hugging Face Trainers, each as the loader that it builds."""
        return trainers_in(self._analysis)

    @property
    def datasets(self) -> list[Dataset]:
        """The objects of the dataset classes that the file defines, wherever they are built."""
        return _datasets(self._analysis)

    @property
    def _classes(self) -> list[Class]:
        return _classes(self._analysis)

    def _streams(self) -> list[Dataset]:
        if not any(Dataset(Instance(cls)).is_stream for cls in self._classes):
            return []
        return [each for each in self.datasets if each.is_stream]

    def _of_datasets(
        self, find: Callable[[Dataset], Iterable[_Found]], place: Callable[[_Found], Site]
    ) -> Iterator[tuple[Dataset, _Found]]:
        """One fact for each place: a certain one, if any object of the class gives one."""
        best: dict[object, tuple[Dataset, _Found]] = {}
        for dataset in self.datasets:
            for fact in find(dataset):
                if place(fact).node not in best or getattr(fact, "certain", False):
                    best[place(fact).node] = dataset, fact
        return iter(best.values())


def once_each(
    found: Iterable[_Found],
    place: Callable[[_Found], Site],
    is_sure: Callable[[_Found], object] = lambda _: False,
) -> Iterator[_Found]:
    """One answer for each place, however many objects or calls lead there: the first sure one."""
    kept: dict[object, _Found] = {}
    for each in sorted(found, key=lambda each: not is_sure(each)):
        kept.setdefault(place(each).node, each)
    return iter(kept.values())


@shared
def _classes(analysis: Analysis) -> list[Class]:
    return list(datasets.dataset_classes(analysis))


@shared
def _datasets(analysis: Analysis) -> list[Dataset]:
    classes = filter(datasets.is_dataset_class, _classes(analysis))
    return [dataset for cls in classes for dataset in datasets.objects_of(cls)]
