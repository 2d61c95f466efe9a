"""Have each process read only its share of what a stream walks."""

from __future__ import annotations

import re
from functools import partial

import libcst as cst

from dplint.checks.workers.fixes.stream_safety import require_shareable
from dplint.checks.workers.stream_copies import CopiedStream, knows_rank, parallel_reader
from dplint.editing.editor import Editor, statement_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.editing.names import fresh_name
from dplint.libraries import workers as known
from dplint.pipeline.randomness.draws import runs_before
from dplint.pipeline.randomness.shuffles import is_never_seeded, shuffles_behind, shuffles_in
from dplint.safety.accounting import refuse_any
from dplint.safety.ranks import may_have_ranks
from dplint.semantics.bindings import place_of
from dplint.semantics.programs import program_of
from dplint.semantics.tree import dotted, walk
from dplint.semantics.values import Site
from dplint.source.edits import Fix, NoFixError

_RANK_VARIABLE = re.compile(r"(environ|getenv)\W+(get\W+)?((LOCAL_)?RANK|WORLD_SIZE)\b")


def shard_stream(found: CopiedStream) -> Fix:
    stream, readers, proof = found.stream, found.readers, Editor()
    if found.splits_by_worker:
        raise NoFixError("the stream has a split of its own, which this must be worked into")
    source = _only_source(stream.sources)
    if any(runs_before(each, source) for each in shuffles_in(stream.code)):
        raise NoFixError("the stream is shuffled first, so the shares could overlap")
    is_parallel = any(map(parallel_reader, readers.loaders))
    if is_parallel and not knows_rank(stream, readers):
        shuffles = shuffles_behind([source], [stream.dataset])
        refuse_any(filter(is_never_seeded, shuffles), "nothing seeds {}, so ranks would overlap")
    require_shareable(proof, stream, source)
    if knows_rank(stream, readers):
        proof.guess("each rank's part of the stream may be split further")
        return _by_hand(proof, source, by_rank=False)
    if is_parallel:
        proof.guess("nothing needs all ranks to get as many samples as before, or as each other")
    elif (
        may_have_ranks(source) or _is_told_a_rank(source) or readers.trainers or not readers.loaders
    ):
        # A framework may split it by rank, or one rank may need all of it.
        return _by_hand(proof, source, by_rank=False)
    editor = Editor(proof)
    _wrap(editor, source, import_name(editor, source, RUNTIME, "shard"), "")
    fix = editor.done("Read only this process's share, with `shard`")
    return fix.or_else(partial(_by_hand, Editor(proof), source, by_rank=is_parallel))


def _is_told_a_rank(site: Site) -> bool:
    """A launcher may start runs that have ranks and nothing else to do with each other."""
    return any(_RANK_VARIABLE.search(each.source.text) for each in program_of(site).modules)


def _by_hand(editor: Editor, source: Site, *, by_rank: bool) -> Fix:
    statement = statement_of(source)
    worker, first, step = (fresh_name(each, statement) for each in ("worker", "first", "step"))
    lines = [
        f"{worker} = {import_name(editor, source, 'torch.utils.data', 'get_worker_info')}()",
        f"{first}, {step} = ({worker}.id, {worker}.num_workers) if {worker} else (0, 1)",
    ]
    if by_rank:
        editor.guess("the workers are forked, and so know torch's process group")
        group = import_name(editor, source, "torch", "distributed")
        lines += [
            f"if {group}.is_initialized():",
            f"\t{first} = {first} * {group}.get_world_size() + {group}.get_rank()",
            f"\t{step} *= {group}.get_world_size()",
        ]
    islice = import_name(editor, source, "itertools", "islice")
    editor.insert_before(statement, lines)
    _wrap(editor, source, islice, f", {first}, None, {step}")
    return editor.done(f"Read only this {'process' if by_rank else 'worker'}'s share")


def _wrap(editor: Editor, source: Site, function: str, more: str) -> None:
    is_bare_tuple = isinstance(source.node, cst.Tuple) and not source.node.lpar
    editor.wrap(source, f"{function}({'(' * is_bare_tuple}", f"{')' * is_bare_tuple}{more})")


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
