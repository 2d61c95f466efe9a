"""Whether a value differs from rank to rank."""

from __future__ import annotations

import re
from collections.abc import Iterable

import libcst as cst

from dplint.pipeline import hints
from dplint.semantics.dependence import sources
from dplint.semantics.tree import last_name
from dplint.semantics.values import Site

_NOT_ABOUT_DATA = re.compile(r"(?i)device|logger|verbose|prefix|download|progress|cache_dir")
_OWN_RANK = re.compile(
    r"(?i)^_?(get_)?((global|local|world|ddp|dist|dp)_)?rank$|process_index|procid"
)
_SHARES = re.compile(r"(?i)broadcast|all_gather|all_reduce|sync|shared")


def depends_on_rank(starts: Iterable[Site]) -> bool:
    return any(hints.RANK.search(_word(site.node)) for site in sources(starts, skip=_is_aside))


def _word(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Arg):
        return node.keyword.value if node.keyword else ""
    return node.raw_value if isinstance(node, cst.SimpleString) else last_name(node)


def _is_aside(node: cst.CSTNode) -> bool:
    """A device, or the whole of a job's settings, involves the rank without splitting by it."""
    is_settings = isinstance(node, cst.Name) and hints.SETTINGS.fullmatch(node.value)
    return bool(is_settings or _NOT_ABOUT_DATA.search(_word(node)))


def own_rank(start: Site) -> Site | None:
    """The read of this process's rank that makes a value differ. The world's size does not."""
    parts = list(sources([start], skip=_is_aside_or_test))
    if any(_is_shared(site) for site in parts):
        return None
    return next(
        (
            site
            for site in parts
            if _OWN_RANK.search(_word(site.node)) and not isinstance(site.node, cst.Arg)
        ),
        None,
    )


def rank_words(start: Site) -> set[str]:
    """The names and strings behind a value, in lower case."""
    return {_word(site.node).lower() for site in sources([start], skip=_is_aside)} - {""}


def _is_aside_or_test(node: cst.CSTNode) -> bool:
    return _is_aside(node) or isinstance(node, cst.Comparison)


def _is_shared(site: Site) -> bool:
    """Ranks agree on what one of them sends to all, and on a seed from which the rank is taken."""
    node = site.node
    if isinstance(node, cst.BinaryOperation) and isinstance(
        node.operator, cst.Subtract | cst.FloorDivide
    ):
        return True
    return isinstance(node, cst.Call) and bool(_SHARES.search(site.name))
