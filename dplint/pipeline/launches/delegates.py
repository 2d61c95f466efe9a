"""Loaders that Lightning's hook gets from an object which a config picks."""

from __future__ import annotations

import re

import libcst as cst

from dplint.pipeline.launches.builders import written_node
from dplint.pipeline.loops.passes import Usage, lightning_handover
from dplint.semantics.calls import called_names, callees
from dplint.semantics.classes import family_of, method
from dplint.semantics.flow import Act, Use
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import receiver
from dplint.semantics.values import Frame, Instance, Site, constants

_HOOK = "train_dataloader"
_HOOK_WORD = word_pattern(_HOOK)
_DELEGATION = re.compile(rf"\.\s*{_HOOK}\s*\(")


def delegating_hook(usage: Usage) -> Site | None:
    """Lightning's hook that returns what the method of its name gives, on an unknown object.

    A registry often builds that object, so that no call is seen to lead to the loader.
    """
    if usage.consumers or usage.handovers or not _returning_method(usage):
        return None
    analysis = usage.loader.analysis
    for module in map(analysis.project.module, analysis.mentioning(_HOOK)):
        for frame in analysis.frames_matching(_DELEGATION, module):
            calls = (each for each in frame.returned() if each.name == _HOOK and not callees(each))
            unknown = (c for c in calls if not called_names(c) and receiver(c.node))
            if hook := lightning_handover(Use(Act.RETURNED, each) for each in unknown):
                return hook
    return None


def _returning_method(usage: Usage) -> Frame | None:
    frames = (site.frame for act, site in usage.uses if act is Act.RETURNED)
    return next((each for each in frames if each.scope.owner and each.scope.name == _HOOK), None)


def is_delegate(usage: Usage, hook: Site) -> bool:
    """Whether the hook's unknown object has to be the loader's, and no other with that method.

    Among several, the config must name the class by a label such as `name = "mnist"`.
    """
    own, analysis = _returning_method(usage), hook.analysis
    if not own or not isinstance(own.receiver, Instance):
        return False
    modules = map(analysis.project.module, analysis.mentioning(_HOOK))
    frames = (frame for each in modules for frame in analysis.frames_matching(_HOOK_WORD, each))
    if {each.scope for each in frames if each.scope.name == _HOOK} <= {own.scope, hook.scope}:
        return True
    for cls in family_of(own.receiver.cls) if analysis.configs.is_launched else ():
        found = method(Instance(cls), _HOOK)
        is_heir = found and found.scope is own.scope
        for key, bindings in cls.scope.bindings.items() if is_heir else ():
            label = bindings[-1].value
            text = label.raw_value if isinstance(label, cst.SimpleString) else ""
            if text and text in map(_label, analysis.configs.namesakes(key, hook)):
                return True
    return False


def _label(setting: Site) -> object:
    """Also while it is hidden, since a class's name is never the line to blame."""
    node = written_node(setting)
    return next(iter(constants(setting.values())), node and node.value)
