"""Which calls of `set_epoch` can reach a sampler."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.checks.distributed.callbacks import Job
from dplint.libraries.loops import INSPECTORS, LIGHTNING, Preparer
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.samplers import EpochSampler, samplers_of
from dplint.pipeline.loops.passes import Usage
from dplint.semantics.arguments import given_to
from dplint.semantics.attributes import stores
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import called_names
from dplint.semantics.classes import method
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import (
    Collection,
    Frame,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    is_always,
    is_made_at,
    library_name,
    may_coincide,
    names_a_class,
    origin,
)

_SETTER_CODE = re.compile(r"\.\s*set_epoch\b|(?<!self)\.(?:epoch|seed)\s*\+?=(?!=)")
_ATTACHES_SETTER = re.compile(r"\.\s*set_epoch\s*=(?!=)")
_SAMPLERS = ("sampler", "batch_sampler")


def is_set_out_of_sight(sampler: EpochSampler, usage: Usage) -> bool:
    """Whether a library receives the sampler or its loader, and so may set the epoch."""
    known, made = {**usage.preparations}, conditions_at(sampler.site)
    if usage.lightning:
        known[usage.lightning] = LIGHTNING
    for call in dict.fromkeys([*known, *usage.handovers]):
        sets = (
            _is_set_by(known[call], sampler, usage.loader) if call in known else _may_manage(call)
        )
        if sets and may_coincide(conditions_at(call), made):
            return True
    touched = (use.site for use in usage.uses if use.act is Act.TOUCHED)
    taken = [site for site in touched if site.name in _SAMPLERS]
    if sampler.made is usage.loader.made:
        # The loader made its own sampler, so whoever asks for it cannot be followed by value.
        return bool(taken)
    searches = (follow(start, _handed_over) for start in (sampler.site, *taken))
    return not all(s.lacks(lambda u: u.act is Act.PASSED and _may_manage(u.site)) for s in searches)


def _is_set_by(framework: Preparer, sampler: EpochSampler, loader: Loader) -> bool:
    if not framework.sets_epoch or not framework.looks_first:
        return framework.sets_epoch
    made = sampler.made
    if sampler.is_stream:
        return framework is LIGHTNING  # It does not, but a stream is often read only once.
    if made not in loader.values("batch_sampler"):
        return True
    # A batch sampler can offer itself as its own `sampler`.
    return isinstance(made, Instance) and bool(method(made, "sampler") or stores(made, "sampler"))


def _may_manage(handover: Site) -> bool:
    """A wrapper that is returned affects only its own result, which is not the one followed."""
    is_returned = isinstance(handover.scope.parent_of(handover.node), cst.Return)
    return not is_returned or bool(hints.MANAGES_A_LOADER.search(handover.name))


def _handed_over(holder: Holder, call: Site) -> Iterator[Use]:
    known = INSPECTORS | libraries.BATCH_SAMPLERS
    harmless = known.has_any(called_names(call)) or call.name == "__init__"
    if holder.path or harmless or _fills_a_dict(call) or hints.LOGGING.fullmatch(call.name):
        return
    if not any(map(loader_of, call.values())):
        yield Use(Act.PASSED, call)


def _fills_a_dict(call: Site) -> bool:
    owner = receiver(call.node) if call.name in ("update", "setdefault") else None
    return bool(owner and all(isinstance(each, Collection) for each in call.at(owner).values()))


def setters_of(sampler: EpochSampler, stack: list[Site], usage: Usage) -> Iterator[Site]:
    """What the job can run, such as `sampler.set_epoch`, that may set this sampler's epoch.

    `stack` leads to a pass.
    """
    # A generator begins its passes wherever its batches are asked for.
    readers = usage.consumers if any(each.scope.all(cst.Yield) for each in stack) else []
    others = (site for each in (sampler.site, *readers) for site in _shared_stack(each, stack))
    job, analysis = Job([*stack, *others]), sampler.site.analysis
    # The loader may be followed to a place from which the way back to it is lost.
    taken = {site.node for act, site in usage.uses if act is Act.TOUCHED and site.name == "sampler"}
    yield from job.lookups_of("set_epoch")
    paths = analysis.mentioning("set_epoch", *job.modules)
    for path in [*paths, *analysis.strays_mentioning("set_epoch")]:
        for setter in _setters_in(analysis.any_call_of(analysis.project.module(path).scope)):
            if _asks_a_plain_loader(setter):
                continue
            owner = setter.at(cst.ensure_type(setter.node, cst.Attribute).value)
            owners = {} if _is_default_sampler(owner, usage.loader) else owner.values()
            if (owners and owner.node in taken) or any(_may_be(e, sampler.site) for e in owners):
                yield from [setter] * job.may_run(setter.frame, in_any_script=True)
            elif any(_takes_its_place(each, sampler.site, usage.loader) for each in owners):
                yield from [setter] * job.may_run(setter.frame, in_any_script=False)
            elif owner.name == "dataset" and not sampler.is_stream:
                continue
            elif _is_named(setter) and any(map(_may_be_anything, owners)):
                yield from [setter] * job.may_run(setter.frame, in_any_script=False)


def _asks_a_plain_loader(setter: Site) -> bool:
    """Under `hasattr(loader, "set_epoch")`, which is false of torch's own class."""
    for test, outcome in setter.scope.guards_of(setter.node):
        given = given_to(setter.at(test)) if isinstance(test, cst.Call) else []
        if not outcome or last_name(test) != "hasattr" or len(given) != 2:
            continue
        if is_always(given[1].values(), "set_epoch"):
            kinds = [library_name(each) for each in given[0].values()]
            is_plain = bool(kinds) and all(map(libraries.TORCH_LOADERS.made, kinds))
            if is_plain and not _is_given_a_setter(given[0]):
                return True
    return False


def _is_given_a_setter(loader: Site) -> bool:
    """Whether the program attaches a `set_epoch` to what may be this loader, or to its class."""
    analysis, made = loader.analysis, list(filter(None, map(origin, loader.values())))
    modules = map(analysis.project.module, analysis.mentioning("set_epoch"))
    frames = (f for each in modules for f in analysis.frames_matching(_ATTACHES_SETTER, each))
    owners = (
        owner
        for frame in frames
        for target in (each.target for each in frame.scope.all_bindings)
        if isinstance(target, cst.Attribute) and target.attr.value == "set_epoch"
        for owner in frame.at(target.value).values()
    )
    return any(
        isinstance(each, Library) or _may_be_anything(each) or any(_may_be(each, m) for m in made)
        for each in owners
    )


def _is_default_sampler(owner: Site, loader: Loader) -> bool:
    """`loader.sampler`, which is not the one inside the batch sampler that the loader was given."""
    if owner.name != "sampler" or not isinstance(owner.node, cst.Attribute):
        return False
    is_batched = loader.sites("batch_sampler") and not loader.values("sampler")
    if not is_batched or not isinstance(loader.made, Opaque):
        return False
    holders = owner.at(owner.node.value).values()
    return all(is_made_at(each, loader.site) for each in holders)


def _may_be(value: Value, sampler: Site) -> bool:
    """A method that stores a sampler may be called again, and then replaces it."""
    made = origin(value)
    if made is None:
        return False
    for own, other in zip(made.stack(), sampler.stack(), strict=False):
        if own.node is not other.node:
            return False
        if own.scope.owner and own.scope.name != "__init__" and not own.scope.returned:
            break
    return True


def _takes_its_place(value: Value, sampler: Site, loader: Loader) -> bool:
    """It is the loader's other sampler, for a caller that rules out the branch of this one."""
    made = origin(value)
    if made is None or made.scope is not sampler.scope or can_run(made.at(sampler.node)):
        return False
    return any(each and each.node is made.node for each in map(origin, samplers_of(loader)))


def _shared_stack(site: Site, stack: list[Site]) -> list[Site]:
    """The known calls that lead to the site, and the others that begin where `stack` does."""
    top = stack[-1].scope
    longer = (each for each in call_stacks(site) if each[-1].scope is top)
    return [*site.stack(), *(caller for each in longer for caller in each)]


def _is_named(setter: Site) -> bool:
    """The loader is not for evaluation, so an unknown `val_sampler` is another's."""
    path = dotted(setter.node)
    if hints.EVALUATION.search(path) and not hints.TRAINING.search(path):
        return False
    return setter.name == "set_epoch" or "sampler" in path


@memoized(nothing)
def _setters_in(module: Frame) -> list[Site]:
    found = []
    for frame in module.analysis.frames_matching(_SETTER_CODE, module.scope.module):
        for node in frame.scope.all(cst.Attribute):
            assigns = node.attr.value in ("epoch", "seed") and dotted(node) in frame.scope.bindings
            if node.attr.value == "set_epoch" or (assigns and not frame.scope.is_self(node.value)):
                found.append(frame.at(node))
    return found


def _may_be_anything(value: Value) -> bool:
    if not isinstance(value, Opaque):
        return False
    is_made = isinstance(value.site.node, cst.Call) and names_a_class(value.name)
    return not (is_made and value.name.startswith("torch."))
