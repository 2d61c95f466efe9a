"""Whether the code at a site runs once on each of several ranks."""

from __future__ import annotations

import re

from dplint import libraries
from dplint.libraries.loops import PARALLEL_WORDS
from dplint.pipeline.jobs.parallelism import job_frames, parallel_calls
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values
from dplint.semantics.calls import called_names, is_plainly_named
from dplint.semantics.classes import library_bases
from dplint.semantics.conditions import conditions_along
from dplint.semantics.memo import memoized
from dplint.semantics.values import Constant, Frame, Instance, Site, constants, may_coincide

_TRAINER_CODE = re.compile(r"Trainer\s*\(")
_PARALLEL_STRATEGY = re.compile(r"(?i)ddp|fsdp|deepspeed")


def parallel_sign(site: Site) -> Site | None:
    """The call that makes the job data-parallel."""
    owners = (each.frame.receiver for each in site.stack())
    bases = [name for o in owners if isinstance(o, Instance) for name in library_bases(o.cls)]
    is_lightning = libraries.LIGHTNING_DATA.has_any(bases) or "lightning" in site.scope.module.code
    if is_lightning and (trainer := _parallel_trainer(site.analysis.root_frame)):
        return trainer
    if not site.analysis.mentions_any(PARALLEL_WORDS):
        return None
    calls, here = parallel_calls(job_frames(site, site)), conditions_along(site)
    return next((call for call in calls if may_coincide(conditions_along(call), here)), None)


@memoized(lambda _: None)
def _parallel_trainer(root: Frame) -> Site | None:
    """Lightning's Trainer, if every one that the project builds is for several devices."""
    analysis, project = root.analysis, root.analysis.project
    modules = map(project.module, root.analysis.mentioning("Trainer", analysis.module))
    homes = [module for module in modules if "lightning" in module.code][: limits.FILES]
    frames = (f for module in homes for f in analysis.frames_matching(_TRAINER_CODE, module))
    calls = (c for f in frames for c in f.calls() if c.name == "Trainer" and is_plainly_named(c))
    trainers = [call for call in calls if libraries.LIGHTNING_TRAINERS.has_any(called_names(call))]
    own = [each for each in trainers if each.scope.module is analysis.module] or trainers
    return own[0] if own and all(map(_is_parallel, own)) else None


def _is_parallel(trainer: Site) -> bool:
    for name in ("devices", "gpus", "num_nodes"):
        counts = constants(argument_values(trainer, name))
        if any(isinstance(count, int) and count > 1 for count in counts):
            return True
    strategies = argument_values(trainer, "strategy")
    names = (
        str(v.value) if isinstance(v, Constant) else getattr(v, "name", "") for v in strategies
    )
    return any(map(_PARALLEL_STRATEGY.search, names))
