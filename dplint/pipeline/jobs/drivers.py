"""Which framework runs a loader, or the loaders of a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dplint.libraries.drivers import PACKAGES, Framework
from dplint.libraries.loops import HF_LOADER_HOOK
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.preparers import model_preparer_of
from dplint.pipeline.jobs.parallelism import job_frames, prepared_model
from dplint.pipeline.jobs.trainers import unprepared_for_trainer
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.calls import method_frame
from dplint.semantics.memo import shared
from dplint.semantics.values import Instance


def framework_of(subjects: Iterable[Loader | Dataset]) -> Framework:
    """The one that runs all that are seen to be run."""
    seen: set[Framework] = set()
    may_be_hidden = False
    for each in subjects:
        seen |= {_of_loader(each)} if isinstance(each, Loader) else _of_dataset(each)
        may_be_hidden = may_be_hidden or each.analysis.mentions_any(PACKAGES)
    seen.discard(Framework.UNKNOWN)
    if len(seen) == 1:
        return seen.pop()
    return Framework.UNKNOWN if may_be_hidden else Framework.PLAIN


def should_be_prepared_by(subject: Loader | Dataset) -> Framework | None:
    """Who runs the model that trains on it with Accelerate, which is not given its loader."""
    if framework_of([subject]) is Framework.HF_UNPREPARED:
        return Framework.HF_UNPREPARED
    loaders = [subject] if isinstance(subject, Loader) else readers_of(subject).loaders
    for usage in map(usage_of, loaders):
        if (loop := usage.training_loop) and not usage.preparations:
            call = prepared_model(loop, job_frames(usage.loader.site, loop))
            preparer = model_preparer_of(call) if call else None
            if preparer and Framework(preparer.title) is Framework.ACCELERATE:
                return Framework.ACCELERATE
    return None


def is_in_trainer_hook(loader: Loader) -> bool:
    """A Hugging Face Trainer has the user's code build it."""
    return any(each.scope.name == HF_LOADER_HOOK for each in loader.site.stack())


@shared
def _of_loader(loader: Loader) -> Framework:
    usage = usage_of(loader)
    for preparer in usage.preparations.values():
        return Framework(preparer.title)
    if usage.lightning:
        return Framework.LIGHTNING
    if unprepared_for_trainer(usage):
        return Framework.HF_UNPREPARED
    if any(each.name == "run" for each in usage.starts):
        return Framework.IGNITE
    return Framework.PLAIN if usage.consumers and not usage.handovers else Framework.UNKNOWN


@shared
def _of_dataset(dataset: Dataset) -> set[Framework]:
    readers = readers_of(dataset)
    found = set(map(_of_loader, readers.loaders))
    for trainer in readers.trainers:
        found |= set(map(_of_loader, _own_loaders(trainer))) or {Framework.HF_TRAINER}
    return found


def _own_loaders(trainer: Loader) -> Iterator[Loader]:
    """Those that a subclass of the Hugging Face Trainer builds in place of the Trainer's."""
    made = trainer.made
    hook = method_frame(made, HF_LOADER_HOOK) if isinstance(made, Instance) else None
    for call in hook.calls() if hook else ():
        yield from filter(None, map(loader_of, call.values()))
