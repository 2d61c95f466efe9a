"""What one round of a loop does: whether it is a training step, and what it makes anew."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.pipeline import hints
from dplint.pipeline.loops.batch_sources import source_at, source_behind
from dplint.pipeline.loops.roles import is_update
from dplint.semantics import limits
from dplint.semantics.arguments import given_to
from dplint.semantics.callers import call_stacks
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import can_run
from dplint.semantics.tree import walk, words
from dplint.semantics.values import Site


def header_of(loop: Site) -> list[cst.CSTNode]:
    node = getattr(loop.node, "for_in", loop.node)
    if isinstance(node, cst.For | cst.CompFor):
        return [node.target, node.iter]
    return [node.test] if isinstance(node, cst.While) else []


def is_named_for_epochs(loop: Site) -> bool:
    """By its variable, or else by its bound, but not by a bound such as `steps_per_epoch`."""
    text = " ".join(map(words, header_of(loop)))
    return bool(hints.EPOCH.search(text)) and not hints.STEPS_OF_AN_EPOCH.search(text)


def is_pass(loop: Site) -> bool:
    return isinstance(loop.node, cst.For) and source_behind(loop.at(loop.node.iter)) is not None


def parts_of(region: Site) -> Iterator[Site]:
    """The nodes inside a loop, or inside the function that the region's frame runs."""
    scope = region.scope
    nodes = scope.nodes if region.node is scope.node else walk(region.node)
    return (region.at(each) for each in nodes if each is not region.node)


def holds_a_pass(region: Site, depth: int = 2) -> bool:
    """Whether a loop or a function passes over a loader, or hands one to code out of sight."""
    for site in parts_of(region):
        if is_pass(site):
            return True
        if not isinstance(site.node, cst.Call):
            continue
        frames = evident_callees(site) if depth else []
        if any(holds_a_pass(each.at(each.scope.node), depth - 1) for each in frames):
            return True
        if not frames and hints.TAKES_A_PASS.search(site.name) and _is_given_a_loader(site):
            return True
    return False


def own_updates(region: Site, depth: int = limits.NEAR_CALLS) -> Iterator[Site]:
    """The updates of a model that a loop or a function makes outside any further loop."""
    scope = region.scope
    own = [] if region.node is scope.node else [region.node]
    for call in (each for each in parts_of(region) if isinstance(each.node, cst.Call)):
        if scope.loops_around(call.node)[:1] != own or not can_run(call):
            continue
        frames = evident_callees(call) if depth and call.name != "backward" else []
        for frame in frames:
            yield from own_updates(frame.at(frame.scope.node), depth - 1)
        if not frames and is_update(call) and not _is_given_a_loader(call):
            yield call


def _is_given_a_loader(call: Site) -> bool:
    """`train_step(model, loader)` is an epoch, whatever it is called."""
    return call.name != "backward" and any(map(source_at, given_to(call)))


def lies_in(site: Site, loop: Site) -> bool:
    return site.scope is loop.scope and loop.node in site.scope.loops_around(site.node)


def runs_in(site: Site, loop: Site) -> bool:
    """Whether the loop's body may run the site, through calls too."""
    return any(lies_in(each, loop) for stack in call_stacks(site) for each in stack)
