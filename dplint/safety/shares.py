"""Whether the share that a `DistributedSampler` gives may hold other samples in each pass."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.pipeline.data.ranks import depends_on_rank
from dplint.safety.accounting import all_sources, require_none
from dplint.safety.ranks import may_have_ranks, require_one_model
from dplint.safety.sites import calls_named
from dplint.safety.training import updates_weights
from dplint.semantics.arguments import argument_sites
from dplint.semantics.values import Site


def require_shares_may_change(editor: Editor, sampler: Site, steps: list[Site]) -> None:
    """The sampler's shares feed one model, and are no clients, folds or members of an ensemble."""
    require_none(editor, _twins(sampler), "{} does not count on the samples that each rank has now")
    ranks = argument_sites(sampler, "rank", 2)
    is_chosen = not all(isinstance(each.node, cst.Integer) for each in ranks)
    if may_have_ranks(sampler) or is_chosen or any(map(updates_weights, steps)):
        require_one_model(editor, steps)
        sizes = argument_sites(sampler, "num_replicas", 1)
        others = (each for each in sizes if not _is_world_size(editor, each))
        require_none(editor, others, "{} is the number of ranks, so that no share is left out")


def _is_world_size(editor: Editor, size: Site) -> bool:
    """As the job tells it or as the process group was told it, with no arithmetic."""
    if any(isinstance(each.node, cst.BinaryOperation) for each in all_sources(editor, [size])):
        return False
    told = (argument_sites(call, "world_size") for call in calls_named("init_process_group", size))
    return depends_on_rank([size]) or any(e.code() == size.code() for each in told for e in each)


def _twins(sampler: Site) -> Iterator[Site]:
    """Other samplers of its class, from which code may learn which samples a rank has."""
    return (each for each in calls_named(sampler.name, sampler) if each.node is not sampler.node)
