"""Whether the share that a `DistributedSampler` gives may hold other samples in each pass."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.safety.accounting import require_none
from dplint.safety.ranks import may_have_ranks, require_one_model
from dplint.safety.sites import calls_named
from dplint.safety.training import updates_weights
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import earlier_values
from dplint.semantics.references import anywhere, routes
from dplint.semantics.values import Site


def require_shares_may_change(editor: Editor, sampler: Site, steps: list[Site]) -> None:
    """The sampler's shares feed one model, and are no clients, folds or members of an ensemble."""
    require_none(editor, _twins(sampler), "{} does not count on the samples that each rank has now")
    ranks = argument_sites(sampler, "rank", 2)
    is_chosen = not all(isinstance(each.node, cst.Integer) for each in ranks)
    if may_have_ranks(sampler) or is_chosen or any(map(updates_weights, steps)):
        require_one_model(editor, steps)
        sizes = argument_sites(sampler, "num_replicas", 1)
        others = (each for each in sizes if not is_told_by_job(each, "world_size"))
        require_none(editor, others, "{} is the number of ranks, so that no share is left out")


def is_told_by_job(site: Site, what: str, depth: int = limits.PROOF_DEPTH) -> bool:
    """Whether it is the `rank` or `world_size` of the whole job, and not of a node or a group."""
    node, given = site.node, given_to(site)
    joins = calls_named("init_process_group", site)
    if any(_is_same(each, site) for call in joins for each in argument_sites(call, what)):
        return True
    if site.name == f"get_{what}" and isinstance(node, cst.Call):
        return not given and all(each.startswith("torch.") for each in called_names(site))
    if re.fullmatch(rf"(os\.)?(environ\[|environ\.get\(|getenv\().{what.upper()}\W.*", site.code()):
        return True
    earlier = given if site.name == "int" else earlier_values(site)
    return bool(earlier and depth) and all(is_told_by_job(e, what, depth - 1) for e in earlier)


def _is_same(one: Site, other: Site) -> bool:
    """Namesakes in two functions must also have been given the same."""
    return one.code() == other.code() and _origins(one) == _origins(other)


def _origins(site: Site) -> set[str]:
    found = [site]
    for each in found:
        found += (value for value in earlier_values(each) if value not in found)
    return {each.code() for each in found if not earlier_values(each)}


def _twins(sampler: Site) -> Iterator[Site]:
    """Other samplers of its class, from which code may learn which samples a rank has."""
    yield from (e for e in calls_named(sampler.name, sampler) if e.node is not sampler.node)
    yield from (route[-1] for route in (routes(anywhere(sampler)) or [])[1:])
