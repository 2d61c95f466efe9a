"""Following a loader by name, where the object that takes or holds it cannot be told.

Trainers come out of registries and data out of dicts. A name is trusted only if one class of the
program has it, with its heirs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.pipeline import hints
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.loops.roles import trains
from dplint.semantics.arguments import arguments_of, passed_for
from dplint.semantics.calls import invoke
from dplint.semantics.classes import inherits, method
from dplint.semantics.flow import Holder
from dplint.semantics.patterns import attribute_pattern, store_pattern
from dplint.semantics.tree import assigned_by, last_name, receiver, walk
from dplint.semantics.values import Constant, Frame, Instance, Opaque, Site

_TRAINING_CODE = ("backward", "epoch")
_LOADER_LOOP = re.compile(r"for [^\n]* in [^\n]*(?i:loader|dl)")
_FINDS_BY_NAME = ("builtins.", "importlib.", "hydra.")


def received_by_name(holder: Holder, call: Site) -> list[Holder]:
    """The reads of the parameter, for `trainer.train_epoch(loader)` on an unknown trainer."""
    owner = receiver(call.node)
    if (
        not owner
        or not hints.RUNS_EPOCHS.fullmatch(call.name)
        or not _is_unidentified(call.at(owner))
    ):
        return []
    found: list[Holder] = []
    for frame in _methods_named(call):
        for parameter in frame.scope.all(cst.Param):
            if any(source == holder.site for source, _ in passed_for(parameter, frame)):
                reads = frame.scope.reads.get(parameter.name.value, ())
                found += (holder.moved(frame.at(read)) for read in reads)
    return found


def _methods_named(call: Site) -> list[Frame]:
    """The method of one class, and its overrides."""
    frames = _frames_with(call.name, re.compile(rf"def {call.name}\("), call)
    named = (each.receiver for each in frames if each.scope.name == call.name)
    owners = [each for each in named if isinstance(each, Instance)]
    if not any(all(inherits(each.cls, base.cls.scope) for each in owners) for base in owners):
        return []
    functions = filter(None, (method(each, call.name) for each in owners))
    return [frame for each in functions for frame in invoke(each, call, arguments_of(call))]


def reads_by_name(built: Site) -> list[Site]:
    """`data.train_loader` on unknown objects, for a loader that is kept in `self.train_loader`."""
    parent = built.scope.parent_of(built.node)
    target = assigned_by(parent)
    if not isinstance(target, cst.Attribute) or not built.scope.is_self(target.value):
        return []
    name = target.attr.value
    if not hints.LOADER.search(name) or not hints.TRAINING.search(name):
        return []
    storing = _frames_with(name, store_pattern(name), built)
    stored = (each for each in storing if any(v.endswith(f".{name}") for v in each.scope.bindings))
    if any(each.scope.owner is not built.scope.owner for each in stored):
        return []
    return [
        frame.at(node)
        for frame in _frames_with(name, attribute_pattern(name), built)
        for node in frame.scope.reads_by_word.get(name, ())
        if isinstance(node, cst.Attribute) and _is_unidentified(frame.at(node.value))
    ]


def unidentified_loaders(built: Site) -> list[Site]:
    """What the program's training code walks as a loader, without knowing where that is from.

    A builder that only a config or a computed name calls has no other way to its loops.
    """
    analysis = built.analysis
    paths = (
        path for word in _TRAINING_CODE for path in analysis.mentioning(word, built.scope.module)
    )
    modules = map(analysis.project.module, dict.fromkeys(paths))
    frames = (frame for each in modules for frame in analysis.frames_matching(_LOADER_LOOP, each))
    return [
        part
        for loop in (frame.at(each) for frame in frames for each in frame.scope.all(cst.For))
        for part in map(loop.at, walk(cst.ensure_type(loop.node, cst.For).iter, _is_measure))
        if isinstance(part.node, cst.Name | cst.Attribute)
        and hints.ONE_LOADER.search(part.name)
        and not hints.EVALUATION.search(part.name)
        and _is_of_unknown_origin(part)
        and (hints.TRAINING.search(part.name) or trains(loop))
    ]


def _is_of_unknown_origin(loader: Site) -> bool:
    """It may also be one of the project's wrappers of that."""
    values = loader.values()
    made = [each for each in values if isinstance(each, Opaque)]
    return bool(made) and all(map(_is_nameless, made)) and not any(map(loader_of, values))


def _is_measure(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and last_name(node) == "len"


def _frames_with(word: str, pattern: re.Pattern[str], asker: Site) -> Iterator[Frame]:
    project = asker.analysis.project
    paths = asker.analysis.mentioning(word, asker.scope.module)
    paths += asker.analysis.strays_mentioning(word)
    for path in paths:
        yield from asker.analysis.frames_matching(pattern, project.module(path))


def _is_unidentified(owner: Site) -> bool:
    values = [each for each in owner.values() if each != Constant(None)]
    return bool(values) and all(isinstance(each, Opaque) and _is_nameless(each) for each in values)


def _is_nameless(value: Opaque) -> bool:
    return not value.name or value.name.startswith(_FINDS_BY_NAME)
