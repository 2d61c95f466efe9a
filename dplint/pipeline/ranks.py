"""Whether a value differs from rank to rank."""

from __future__ import annotations

import re
from collections.abc import Iterable

import libcst as cst

from dplint.pipeline import naming
from dplint.semantics.dependence import sources
from dplint.semantics.tree import last_name
from dplint.semantics.values import Site

_NOT_ABOUT_DATA = re.compile(r"(?i)device|logger|verbose|prefix")


def depends_on_rank(starts: Iterable[Site]) -> bool:
    return any(naming.RANK.search(_word(site.node)) for site in sources(starts, skip=_is_aside))


def _word(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Arg):
        return node.keyword.value if node.keyword else ""
    return node.raw_value if isinstance(node, cst.SimpleString) else last_name(node)


def _is_aside(node: cst.CSTNode) -> bool:
    """A device, or the whole of a job's settings, involves the rank without splitting by it."""
    is_settings = isinstance(node, cst.Name) and naming.SETTINGS.fullmatch(node.value)
    return bool(is_settings or _NOT_ABOUT_DATA.search(_word(node)))
