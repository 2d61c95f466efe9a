"""The subsets that a file splits a dataset into, and where each of them goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.storage import binding_of
from dplint.pipeline.loops.passes import usage_of
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.names import definitions
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted
from dplint.semantics.values import Key, Site, library_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


class Part(NamedTuple):
    made: Site
    uses: list[Use]

    def touches(self, name: str = "") -> list[Site]:
        found = (site for act, site in self.uses if act is Act.TOUCHED)
        return [s for s in found if isinstance(s.node, cst.Attribute) and name in ("", s.name)]

    @property
    def is_repointed(self) -> bool:
        return any(map(binding_of, self.touches("dataset")))

    @property
    def passes(self) -> list[Site]:
        calls = [self.made, *(site for act, site in self.uses if act is Act.PASSED)]
        given = (value for call in calls for value in call.values())
        usages = [usage_of(each) for each in filter(None, map(loader_of, given))]
        return [site for each in usages for site in (*each.starts, *each.handovers)]


def splits_in(analysis: Analysis) -> Iterator[tuple[list[Part], Site]]:
    """The subsets that wrap one dataset, with the expression that gives it."""
    subsets: dict[object, list[tuple[Site, Site]]] = defaultdict(list)
    makers = ("random_split", "Subset", "SubsetRandomSampler")
    aliases = {alias for name in makers for alias in analysis.module.names_for(name)}
    for frame in analysis.frames_matching(word_pattern(*sorted(aliases))):
        for call in (e for e in frame.calls() if e.name in aliases or argument_sites(e, "sampler")):
            names = called_names(call)
            for whole in argument_sites(call, "dataset", 0)[:1]:
                if libraries.DATASET_SPLITTERS.has_any(names):
                    yield [_follow(call, whole, at) for at in range(_count_parts(call))], whole
                elif dotted(whole.node) and (
                    libraries.SUBSETS.has_any(names) or loads_a_part(call)
                ):
                    subsets[frame, whole.code(), frozenset(definitions(whole))].append(
                        (call, whole)
                    )
    for calls in subsets.values():
        parts = [_follow(call, whole, None) for call, whole in calls]
        call, whole = calls[0]
        is_many = isinstance(call.scope.parent_of(call.node), cst.ListComp | cst.DictComp)
        yield parts * (1 + is_many), whole


def loads_a_part(call: Site) -> bool:
    samplers = (
        v
        for loader in filter(None, map(loader_of, call.values()))
        for v in loader.values("sampler")
    )
    return any(libraries.SUBSET_SAMPLERS.made(library_name(each)) for each in samplers)


def _count_parts(call: Site) -> int:
    target = getattr(call.scope.step_of(call.node), "targets", [None])[0]
    names = getattr(getattr(target, "target", None), "elements", None)
    lengths = (getattr(s.node, "elements", None) for s in argument_sites(call, "lengths", 1))
    return min(len(names or next(lengths, None) or "ab"), limits.SPLIT_PARTS)


def _follow(made: Site, whole: Site, position: int | None) -> Part:
    def forward(holder: Holder, call: Site) -> Iterator[Holder | Use]:
        if call == made:
            yield Holder(call, (position,))
            return
        names = called_names(call)
        argument = holder.site.scope.parent_of(holder.site.node)
        arguments = getattr(call.node, "args", ())
        if holder.path and call.name in ("zip", "enumerate"):
            at = 1 if call.name == "enumerate" else list(arguments).index(argument)
            yield Holder(call, (Key.ANY, at, *holder.path[1:]))
        elif "copy.copy" in names or (holder.path and call.name in ("list", "tuple")):
            yield holder.moved(call)
        elif not holder.path and libraries.DATASET_SPLITTERS.has_any(names):
            yield holder.moved(call, Key.ANY, ".dataset")
            yield Use(Act.PASSED, call)
        elif not holder.path and (
            libraries.SUBSETS.has_any(names) or any(map(loader_of, call.values()))
        ):
            yield Use(Act.PASSED, call)
            yield holder.moved(call, ".dataset")
        elif libraries.ITERATORS.has_any(names) or not (
            "copy.deepcopy" in names or libraries.BYSTANDERS.has_any(names)
        ):
            yield Use(Act.PASSED, call)

    return Part(made, follow(made if position is None else whole, forward, limits.FORWARD_STEPS))
