"""Wrap what a stream reads in `shard`."""

from __future__ import annotations

import libcst as cst

from dplint.fixing.editor import Editor
from dplint.fixing.edits import Fix, NoFixError
from dplint.fixing.imports import RUNTIME, import_name
from dplint.pipeline.frameworks import workers as known
from dplint.pipeline.passes import usage_of
from dplint.pipeline.rng.randomness import runs_before
from dplint.pipeline.rng.shuffles import shuffles_in
from dplint.pipeline.workers.stream_copies import CopiedStream, knows_rank
from dplint.semantics.bindings import place_of
from dplint.semantics.dependence import sources
from dplint.semantics.tree import dotted, walk
from dplint.semantics.values import Site

_UNORDERED = ("set", "listdir", "scandir", "glob", "iglob", "rglob", "iterdir", "walk")


def shard_stream(found: CopiedStream) -> Fix:
    stream, readers, editor = found.stream, found.readers, Editor()
    if found.splits_by_worker or knows_rank(stream, readers):
        raise NoFixError("`shard` splits by worker and by rank, and the stream already does one")
    usages = [usage_of(each) for each in readers.loaders]
    if readers.trainers or any(each.handovers and not each.lightning for each in usages):
        raise NoFixError("a library receives the stream, and may split it by rank a second time")
    source = _only_source(stream.sources)
    if any(runs_before(each, source) for each in shuffles_in(stream.code)):
        raise NoFixError("the stream is shuffled first, so the shares could overlap")
    names = {site.name for site in sources([source])}
    if not names.isdisjoint(_UNORDERED) and "sorted" not in names:
        editor.guess("every process finds the items in the same order")
    if not readers.loaders:
        editor.guess("no framework or wrapper also splits this stream by rank")
    if source.scope.name != "__iter__":
        editor.guess(f"only this stream uses `{source.scope.name}`")
    if found.parallel or stream.dataset.method("__len__"):
        editor.guess("nothing needs all ranks to get as many samples as before, or as each other")
    name = import_name(editor, source, RUNTIME, "shard")
    is_bare_tuple = isinstance(source.node, cst.Tuple) and not source.node.lpar
    editor.wrap(source, *((f"{name}((", "))") if is_bare_tuple else (f"{name}(", ")")))
    return editor.done("Read only this process's share, with `shard`")


def _only_source(all_sources: list[Site]) -> Site:
    distinct = {each.node: each for each in all_sources if not _is_buffer(each, all_sources)}
    if len(distinct) != 1:
        raise NoFixError("the stream reads several things")
    [source] = distinct.values()
    parent = source.scope.parent_of(source.node)
    is_walked = isinstance(parent, cst.For | cst.From) or (
        isinstance(parent, cst.Return) and source.scope.name == "__iter__"
    )
    if not is_walked or source.name in known.SEQUENTIAL_READS - {"readlines"}:
        raise NoFixError("the stream is read piece by piece, not by a `for` loop")
    if isinstance(parent, cst.For) and any(isinstance(n, cst.Break) for n in walk(parent.body)):
        raise NoFixError("the loop can stop early, which each share would do on its own")
    return source


def _is_buffer(site: Site, all_sources: list[Site]) -> bool:
    """A list that the loop over another source fills."""
    scope = site.scope
    changes = scope.changes.get(dotted(site.node), ())
    nodes = (place_of(each) for each in changes)
    walked = {getattr(loop, "iter", None) for node in nodes for loop in scope.loops_around(node)}
    return any(other.node in walked and other != site for other in all_sources)
