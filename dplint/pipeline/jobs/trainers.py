"""Which of Lightning's or Hugging Face's Trainers runs a loader, and what it is told."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import libcst as cst

from dplint import libraries
from dplint.libraries import loops as known
from dplint.libraries.options import HF_TRAINERS
from dplint.pipeline import hints
from dplint.pipeline.data.constructions import Construction, construction_of
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.options.namesakes import namesake
from dplint.semantics.arguments import argument, argument_sites, argument_values
from dplint.semantics.callers import callers, constructions
from dplint.semantics.classes import family_of, library_bases, lineage
from dplint.semantics.conditions import truth_of
from dplint.semantics.flow import Act
from dplint.semantics.modules import Module
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import receiver
from dplint.semantics.values import (
    Constant,
    Instance,
    Site,
    Value,
    Values,
    chosen,
    constants,
    is_always,
    library_name,
    origin,
    union,
)

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_TRAINERS = libraries.LIGHTNING_TRAINERS
_TRAINER_CODE = re.compile(r"Trainer\s*\(|\.\s*fit\s*\(")


def modules_near(handover: Site) -> list[Module]:
    """Those that lead to the handover, and those that build the object it belongs to."""
    places = handover.stack()
    for owner in dict.fromkeys(each.frame.receiver for each in handover.stack()):
        for cls in family_of(owner.cls) if isinstance(owner, Instance) else ():
            places += (made.site for made in constructions(cls) if made.site)
    return list(dict.fromkeys(site.scope.module for site in places))


def lightning_trainers(place: Site, modules: Sequence[Module] = ()) -> list[Construction]:
    """That of a call of `fit`, or else those that are built or fitted in `modules` or nearby."""
    analysis = place.analysis
    calls = [place] if place.name == "fit" else _calls_in(analysis, modules or modules_near(place))
    # One that is never fitted, as in a script for testing, does not hide the config's.
    found = (
        _trainers_of([each for each in calls if each.name == "fit"])
        or _built(analysis.configs.objects_named(_TRAINERS.words, place))
        or _trainers_of(calls)
    )
    if found or modules or place.name == "fit":
        return found
    # A config or a registry builds the data module, so no call leads from it to the Trainer.
    paths = [*analysis.mentioning("fit", place.scope.module), *analysis.strays_mentioning("fit")]
    calls = _calls_in(analysis, map(analysis.project.module, paths))
    return _trainers_of([each for each in calls if each.name == "fit"])


def _calls_in(analysis: Analysis, modules: Iterable[Module]) -> list[Site]:
    frames = (frame for each in modules for frame in analysis.frames_matching(_TRAINER_CODE, each))
    return [call for frame in frames for call in frame.calls()]


def _trainers_of(calls: list[Site]) -> list[Construction]:
    """Beside one that is fitted, another is for evaluation."""
    fitted = (c.at(owner) for c in calls if c.name == "fit" and (owner := receiver(c.node)))
    made = (call for call in calls if call.name.endswith("Trainer"))
    return _built(v for each in fitted for v in each.values()) or _built(
        v for each in made for v in each.values()
    )


def _built(values: Iterable[Value]) -> list[Construction]:
    kinds = _TRAINERS | known.PARSED_TRAINERS
    built = filter(None, (construction_of(each, kinds) for each in values))
    return list({each.site.node: each for each in built}.values())


def told(trainer: Construction, name: str) -> Values:
    return chosen(argument(trainer.arguments, name), trainer.site)


def strategies(trainer: Construction) -> str:
    """The names of those that it may have, and of their start methods."""
    given = union(told(trainer, each) for each in known.STRATEGY_ARGUMENTS)
    methods = (argument_values(made, "start_method") for made in filter(None, map(origin, given)))
    return " ".join([*map(str, constants(union([given, *methods]))), *map(library_name, given)])


def is_parallel(trainer: Construction) -> bool:
    counts = (n for name in known.DEVICE_COUNTS for n in constants(told(trainer, name)))
    is_several = any(isinstance(count, int) and count > 1 for count in counts)
    return is_several or bool(known.PARALLEL_STRATEGIES.search(strategies(trainer)))


def is_alone(trainer: Construction) -> bool:
    """Also for Fabric, which takes the same arguments."""
    return is_always(told(trainer, "devices"), 1) and not told(trainer, "num_nodes")


def adds_sampler(trainer: Construction) -> bool | None:
    """None if the code leaves it open."""
    given = {value for name in known.LIGHTNING_SAMPLER_SWITCHES for value in told(trainer, name)}
    is_open = not all(isinstance(each, Constant) for each in given)
    is_launched = trainer.site.analysis.configs.is_launched
    if is_launched and Constant(False) in given and Constant(True) not in given:
        return False  # What is open beside a config's value is the other spelling, or an override.
    if is_open or (not given and trainer.kind in known.PARSED_TRAINERS):
        guesses = (namesake(each, trainer.site) for each in known.LIGHTNING_SAMPLER_SWITCHES)
        if any(each and each.value == Constant(False) for each in guesses):
            return False
    return True if given <= {Constant(True)} else False if given == {Constant(False)} else None


def lightning_with_sampler(handover: Site, *, added: bool) -> Site | None:
    """The Trainer that gets the loader, if every such one adds a sampler, or if none does."""
    trainers = [each for each in lightning_trainers(handover) if not _is_always_alone(each)]
    trainers = list(filter(is_parallel, trainers)) or trainers
    agree = all(adds_sampler(each) is added for each in trainers)
    return trainers[0].site if trainers and agree else None


def is_passed_over(hook: Site, trainer: Site) -> bool:
    """Whether the Trainer is only given other data modules, and no code calls this hook either."""
    fits = (each for each in trainer.frame.calls() if each.name == "fit")
    given = [argument_values(each, "datamodule", 1) for each in fits]
    made = [each for values in given for each in values if isinstance(each, Instance)]
    if hook.name == "fit" or not given or not all(given) or len(made) < sum(map(len, given)):
        return False
    is_given = any(cls.scope is hook.scope.owner for each in made for cls in lineage(each.cls))
    return not is_given and not callers(hook.analysis.any_call_of(hook.scope)).frames


def _is_always_alone(trainer: Construction) -> bool:
    """A config's number of devices is often changed at the launch."""
    given = (source for source, _ in argument(trainer.arguments, "devices"))
    is_written = all(isinstance(s, Site) and isinstance(s.node, cst.Integer) for s in given)
    return is_alone(trainer) and (is_written or not trainer.site.analysis.configs.is_launched)


def cuts_epochs(handover: Site) -> bool:
    """Whether a Trainer near the handover may get a number of batches for each epoch.

    It then knows the epoch's length, so it neither reads ahead nor waits for the stream's end.
    """
    values = _given_near(handover, "limit_train_batches")
    return any(not isinstance(v, Constant) or isinstance(v.value, int) for v in values)


def reloads(handover: Site) -> bool:
    """Whether a Trainer near the handover may ask for the loader again."""
    values = (value for name in known.LIGHTNING_RELOADS for value in _given_near(handover, name))
    return any(truth_of(each) is not False for each in values)


def _given_near(handover: Site, keyword: str) -> Values:
    """To any call, since settings are often gathered before the Trainer is built."""
    analysis, pattern = handover.analysis, word_pattern(keyword)
    near = modules_near(handover)
    modules = map(analysis.project.module, analysis.mentioning(keyword, *near))
    frames = (frame for module in modules for frame in analysis.frames_matching(pattern, module))
    sites = [s for frame in frames for call in frame.calls() for s in argument_sites(call, keyword)]
    given = (argument(each.arguments, keyword) for each in lightning_trainers(handover))
    sites += (source for choices in given for source, _ in choices if isinstance(source, Site))
    return union(map(Site.values, sites))


def unprepared_for_trainer(usage: Usage) -> Site | None:
    """Where a Hugging Face Trainer's own `get_train_dataloader` returns the bare loader.

    The Trainer takes it as it is: it adds no sampler, and sets the epoch of none.
    """
    for act, site in () if usage.handovers else usage.uses:
        owner = site.frame.receiver
        is_hook = act is Act.RETURNED and site.scope.name == known.HF_LOADER_HOOK
        bases = library_bases(owner.cls) if is_hook and isinstance(owner, Instance) else ()
        if HF_TRAINERS.has_any(bases):
            return site
    return None


def runs_in_several_processes(handover: Site) -> bool:
    return any(hints.SEVERAL_PROCESSES.search(each.code) for each in modules_near(handover))


def is_built_on_accelerate(handover: Site) -> bool:
    """Older Trainers, which knew nothing of Accelerate, set a `DistributedSampler`'s epoch."""
    return any(hints.RECENT_TRAINER.search(each.code) for each in modules_near(handover))
