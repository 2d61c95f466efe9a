"""Which calls of `set_epoch` can reach a sampler."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries.loops import INSPECTORS
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.samplers import EpochSampler
from dplint.pipeline.loops.passes import Usage
from dplint.pipeline.loops.wrappers import LOGGING
from dplint.semantics.calls import called_names
from dplint.semantics.conditions import conditions_at
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.reach import reach
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.values import (
    Collection,
    Frame,
    Opaque,
    Site,
    Value,
    is_made_at,
    may_coincide,
    names_a_class,
)

_SETTER_CODE = re.compile(r"\.\s*set_epoch\b|(?<!self)\.(?:epoch|seed)\s*\+?=(?!=)")
_MANAGES = re.compile(r"prepare|setup|fit|train")
_RUNS_HOOKS = re.compile(r"hook|callback|event|trigger")
_INDIRECT_SETTER = re.compile(r"getattr\([^\n]*set_epoch")


def is_set_out_of_sight(sampler: EpochSampler, usage: Usage) -> bool:
    """Whether a library receives the sampler or its loader, and so may set the epoch."""
    known = usage.preparations
    made = conditions_at(sampler.site)
    handovers = (each for each in usage.handovers if may_coincide(conditions_at(each), made))
    setters = (known[each].sets_epoch if each in known else _may_manage(each) for each in handovers)
    if usage.lightning or any(setters):
        return True
    touched = (use.site for use in usage.uses if use.act is Act.TOUCHED)
    taken = [site for site in touched if site.name in ("sampler", "batch_sampler")]
    if sampler.made is usage.loader.made:
        # The loader made its own sampler, so whoever asks for it cannot be followed by value.
        return bool(taken)
    uses = (use for start in (sampler.site, *taken) for use in follow(start, _handed_over))
    return any(use.act is Act.PASSED and _may_manage(use.site) for use in uses)


def _may_manage(handover: Site) -> bool:
    """A wrapper that is returned affects only its own result, which is not the one followed."""
    is_returned = isinstance(handover.scope.parent_of(handover.node), cst.Return)
    return not is_returned or bool(_MANAGES.search(handover.name))


def _handed_over(holder: Holder, call: Site) -> Iterator[Use]:
    known = INSPECTORS | libraries.BATCH_SAMPLERS
    harmless = known.has_any(called_names(call)) or call.name == "__init__"
    if holder.path or harmless or _fills_a_dict(call) or LOGGING.fullmatch(call.name):
        return
    if not any(map(loader_of, call.values())):
        yield Use(Act.PASSED, call)


def _fills_a_dict(call: Site) -> bool:
    owner = receiver(call.node) if call.name in ("update", "setdefault") else None
    return bool(owner and all(isinstance(each, Collection) for each in call.at(owner).values()))


def is_set_indirectly(stack: list[Site]) -> bool:
    return any(_INDIRECT_SETTER.search(site.scope.module.source.text) for site in stack)


def setters_of(sampler: EpochSampler, stack: list[Site]) -> list[Site]:
    """The attributes, as in `sampler.set_epoch`, that may belong to it. `stack` leads to a pass."""
    analysis, around = sampler.site.analysis, [*stack, *sampler.site.stack()]
    paths = analysis.mentioning("set_epoch", *(site.scope.module for site in around))
    paths += analysis.strays_mentioning("set_epoch")
    modules = (analysis.any_call_of(analysis.project.module(path).scope) for path in paths)
    found = []
    for setter in (each for module in modules for each in _setters_in(module)):
        owners = setter.at(cst.ensure_type(setter.node, cst.Attribute).value).values()
        is_named = setter.name == "set_epoch" or "sampler" in dotted(setter.node)
        is_unidentified = is_named and any(map(_may_be_anything, owners))
        if any(is_made_at(each, sampler.site) for each in owners) or (
            is_unidentified and _is_near(setter, around)
        ):
            found.append(setter)
    return found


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


def _is_near(setter: Site, around: list[Site]) -> bool:
    """Whether the code around the loop can run the call, unlike a call in a sibling script."""
    modules = {site.scope.module for site in around}
    if setter.scope.module in modules:
        return True
    if hook := setter.scope.owner:
        runs_hooks = any(
            each.scope.parent and each.scope.may_mention(_RUNS_HOOKS) for each in around
        )
        if runs_hooks or any(hook.name in module.code for module in modules):
            return True
    return any(f.scope is setter.scope for f in reach([site.frame for site in around], depth=2))
