"""Where Lightning's or Hugging Face's Trainer runs a loader without splitting it by rank."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dplint import libraries
from dplint.libraries import loops as known
from dplint.pipeline.loops.passes import Usage
from dplint.semantics.arguments import argument_values
from dplint.semantics.callers import constructions
from dplint.semantics.calls import called_names
from dplint.semantics.classes import library_bases
from dplint.semantics.flow import Act
from dplint.semantics.modules import Module
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import receiver
from dplint.semantics.values import Instance, Site, is_always, origin

_SEVERAL_PROCESSES = re.compile(r"(?i)deepspeed|fsdp|ddp_|local_rank|torch\.distributed")


def modules_near(handover: Site) -> list[Module]:
    """Those that lead to the handover, and those that build the object it belongs to."""
    owner, places = handover.frame.receiver, handover.stack()
    if isinstance(owner, Instance):
        places += (made.site for made in constructions(owner.cls) if made.site)
    return list(dict.fromkeys(site.scope.module for site in places))


def lightning_without_sampler(handover: Site) -> Site | None:
    """The Trainer that gets the loader, if every such one is told to add no sampler."""
    trainers = list(_lightning_trainers(handover))
    return trainers[0] if trainers and all(map(_adds_no_sampler, trainers)) else None


def _lightning_trainers(handover: Site) -> Iterator[Site]:
    if handover.name == "fit" and (owner := receiver(handover.node)):
        yield from filter(None, map(origin, handover.at(owner).values()))
        return
    for module in modules_near(handover):
        for frame in handover.analysis.frames_matching(word_pattern("Trainer"), module):
            named = (call for call in frame.calls() if call.name == "Trainer")
            yield from (c for c in named if libraries.LIGHTNING_TRAINERS.has_any(called_names(c)))


def _adds_no_sampler(trainer: Site) -> bool:
    given = (argument_values(trainer, each) for each in known.LIGHTNING_SAMPLER_SWITCHES)
    is_alone = is_always(argument_values(trainer, "devices"), 1)
    return any(is_always(each, False) for each in given) and not is_alone


def unprepared_for_trainer(usage: Usage) -> Site | None:
    """Where a Hugging Face Trainer's own `get_train_dataloader` returns the bare loader.

    The Trainer takes it as it is: it adds no sampler, and sets the epoch of none.
    """
    for act, site in () if usage.handovers else usage.uses:
        owner = site.frame.receiver
        is_hook = act is Act.RETURNED and site.scope.name == known.HF_LOADER_HOOK
        bases = library_bases(owner.cls) if is_hook and isinstance(owner, Instance) else ()
        if known.HF_TRAINERS.has_any(bases):
            return site
    return None


def runs_in_several_processes(handover: Site) -> bool:
    """The launcher decides that, so the code can only hint at it."""
    return any(_SEVERAL_PROCESSES.search(each.code) for each in modules_near(handover))


def is_built_on_accelerate(handover: Site) -> bool:
    """Older Trainers, which knew nothing of Accelerate, set a `DistributedSampler`'s epoch."""
    return any(known.HF_RECENT_CODE.search(each.code) for each in modules_near(handover))
