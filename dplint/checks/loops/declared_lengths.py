"""Streams whose `__len__` promises far more than they give."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.jobs.trainers import cuts_epochs
from dplint.pipeline.loops.passes import lightning_handover
from dplint.pipeline.loops.wrappers import through_library
from dplint.semantics.callers import constructions
from dplint.semantics.control import EXIT
from dplint.semantics.dependence import sources
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.searches import classes_matching
from dplint.semantics.tree import last_name, walk
from dplint.semantics.values import Class, Constant, Frame, Instance, Library, Site, Value

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_LENGTH_CODE = re.compile(r"def\s+__len__\b")
_BEYOND_ANY_EPOCH = 10**9 - 1
_SUSPICIOUS = 10**5 - 1
_ENDLESS = ("count", "cycle", "repeat")


class FakeLength(NamedTuple):
    """`handover` is where Lightning receives the stream, if that is in sight."""

    returned: Site
    handover: Site | None
    certain: bool
    is_measured: bool


def fake_lengths(analysis: Analysis) -> Iterator[FakeLength]:
    for scope in classes_matching(analysis.module.scope, _LENGTH_CODE):
        cls = analysis.class_of(scope)
        length = scope.method("__len__")
        is_claimed = length and any(last_name(each) != "len" for each in length.returned)
        if is_claimed and Dataset(Instance(cls)).is_stream:
            for made in constructions(cls) or [Instance(cls)]:
                yield from _fake_length(Dataset(made), cls)


def _fake_length(stream: Dataset, cls: Class) -> Iterator[FakeLength]:
    frame = stream.method("__len__")
    for returned in frame.returned() if frame else ():
        claimed = min(map(_size, returned.values()))
        if claimed < _SUSPICIOUS or _may_reach(stream, returned):
            continue
        # A measured size is not round, and a data set can hold a million samples.
        is_round = re.fullmatch(r"\d0*|9+", str(claimed)) or re.fullmatch("10*|1+", f"{claimed:b}")
        if not is_round or (claimed < _BEYOND_ANY_EPOCH and not _is_short(stream)):
            continue
        uses = follow(stream.made.site, _through_loader) if stream.made.site else []
        handover = lightning_handover(uses)
        if not cuts_epochs(handover) if handover else not uses and _uses_lightning(cls):
            is_measured = any(use.site.name in ("len", "__len__") for use in uses)
            certain = handover is not None and bool(stream.generators)
            yield FakeLength(returned, handover, certain, is_measured)


def _size(value: Value) -> int:
    if value == Library("sys.maxsize"):
        return 2**63
    return value.value if isinstance(value, Constant) and isinstance(value.value, int) else 0


def _may_reach(stream: Dataset, length: Site) -> bool:
    """Whether the stream is endless, or counts up to the length that it declares."""
    stepper = stream.method("__next__")
    if stepper and not stepper.scope.may_mention(re.compile(r"StopIteration|\bnext\(")):
        return True
    frames = [*stream.generators, *stream.entries]
    return any(_is_endless(frame) or _counts_to(frame, length) for frame in frames)


def _is_endless(frame: Frame) -> bool:
    scope = frame.scope
    iterated = [*scope.returned, *(loop.iter for loop in scope.all(cst.For))]
    iterated += (each.item for each in scope.all(cst.From))
    yields, returns = scope.all(cst.Yield), scope.all(cst.Return)
    leaves = bool(scope.all(cst.Break)) or bool(yields and returns)
    if not leaves and any(map(_never_ends, iterated)):
        return True
    return bool(scope.all(cst.Yield)) and not scope.flow.predecessors[EXIT]


def _never_ends(node: cst.CSTNode) -> bool:
    names = {last_name(each) for each in walk(node) if isinstance(each, cst.Call)}
    return not names.isdisjoint(_ENDLESS) and names.isdisjoint(("islice", "zip", "takewhile"))


def _counts_to(frame: Frame, length: Site) -> bool:
    scope = frame.scope
    own_length = (f"len({scope.self_name})", f"{scope.self_name}.__len__()")
    bounds = [
        *(loop.iter for loop in scope.all(cst.For)),
        *scope.all(cst.Comparison),
        *scope.returned,
    ]
    for site in sources(map(frame.at, bounds), into_calls=False):
        node = site.node
        if isinstance(node, cst.Call) and site.code() in own_length:
            return True
        if isinstance(node, cst.BaseExpression) and site.values().keys() == length.values().keys():
            return True
    return False


def _is_short(stream: Dataset) -> bool:
    """It runs a model, or its loops have small constant bounds."""
    loops = [
        frame.at(loop.iter) for frame in stream.generators for loop in frame.scope.all(cst.For)
    ]
    bounds = [
        _size(value)
        for site in loops
        if isinstance(site.node, cst.Call) and site.name == "range" and site.node.args
        for value in site.at(site.node.args[-1].value).values()
    ]
    small = len(loops) == len(bounds) == 1 and 0 < bounds[0] < _SUSPICIOUS
    return small or any(stream.model_calls())


def _through_loader(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    if not holder.path and any(map(loader_of, call.values())):
        yield Holder(call)
    elif call.name == "len":
        yield Use(Act.TOUCHED, call)
    else:
        yield from through_library(holder, call)


def _uses_lightning(cls: Class) -> bool:
    project, module = cls.analysis.project, cls.scope.module
    packages = libraries.LIGHTNING_PACKAGES
    imports = re.compile(rf"(?m)^\s*(?:import|from)\s+(?:{'|'.join(packages)})\b")
    paths = (path for package in packages for path in cls.analysis.mentioning(package, module))
    return any(imports.search(project.module(path).code) for path in paths)
