"""Whether the code at a site runs once on each of several ranks."""

from __future__ import annotations

from dplint import libraries
from dplint.libraries.loops import PARALLEL_WORDS, PREPARER_WORDS
from dplint.pipeline.data.constructions import Construction
from dplint.pipeline.data.library import is_a
from dplint.pipeline.jobs.parallelism import job_frames, model_preparations, parallel_calls
from dplint.pipeline.jobs.trainers import is_parallel, lightning_trainers
from dplint.semantics.callers import call_stacks
from dplint.semantics.conditions import conditions_along
from dplint.semantics.values import Instance, Site, may_coincide


def parallel_sign(site: Site) -> Site | None:
    """The call that makes the job data-parallel."""
    if trainer := parallel_trainer(site):
        return trainer.site
    if not site.analysis.mentions_any((*PARALLEL_WORDS, *PREPARER_WORDS)):
        return None
    frames, here = job_frames(site, site), conditions_along(site)
    calls = (*parallel_calls(frames), *model_preparations(frames))
    return next((call for call in calls if may_coincide(conditions_along(call), here)), None)


def parallel_trainer(site: Site) -> Construction | None:
    """Lightning's Trainer, if every one that can run with this code is for several devices."""
    analysis = site.analysis
    if not analysis.mentions_any(libraries.LIGHTNING_PACKAGES):
        return None
    places = [each for stack in call_stacks(site) for each in stack]
    trainers = lightning_trainers(site, list(dict.fromkeys(each.scope.module for each in places)))
    if not trainers and any(map(is_in_lightning_class, places)):
        paths = analysis.mentioning("Trainer", site.scope.module)
        trainers = lightning_trainers(site, [analysis.project.module(each) for each in paths])
    return trainers[0] if trainers and all(map(is_parallel, trainers)) else None


def is_in_lightning_class(site: Site) -> bool:
    owner = site.frame.receiver
    return isinstance(owner, Instance) and is_a(owner, libraries.LIGHTNING_DATA)
