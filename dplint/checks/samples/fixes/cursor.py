"""Replace a dataset's cursor by the index."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint.checks.samples.fixes.random_pick import pick_by_index
from dplint.checks.samples.index_traces import Source
from dplint.checks.samples.indexing import IgnoredIndex
from dplint.editing.editor import Editor, statement_of
from dplint.libraries.ordinary import AXES_OF_NEW_ARRAYS, OF_SIZES
from dplint.pipeline.data.datasets import Dataset
from dplint.safety import data, holdings
from dplint.safety.accounting import Verdict, account, all_sources, inert, measured, require_none
from dplint.safety.classes import require_plain_class
from dplint.safety.effects import Does, effects_in, whole
from dplint.safety.neighbours import require_neighbours_may_part
from dplint.safety.passes import loader_uses, steps_among
from dplint.safety.steps import require_any_order_will_do
from dplint.semantics.arguments import given_to
from dplint.semantics.bindings import place_of
from dplint.semantics.calls import method_frame
from dplint.semantics.classes import lineage, methods_matching, subclasses
from dplint.semantics.patterns import attribute_pattern
from dplint.semantics.stores import class_definitions
from dplint.semantics.tree import code, dotted, subscript_key, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Frame, Instance, Site
from dplint.source.edits import Fix, NoFixError

_OTHER_ORDER = re.compile(r"(?i)sampler|loader|shuffle|randperm|permutation|^sample$|sort|reverse")


def use_index(ignored: IgnoredIndex, dataset: Dataset) -> Fix:
    editor, pick, made = Editor(), ignored.pick, dataset.made
    key = subscript_key(pick.node) if isinstance(pick.node, cst.Subscript) else None
    if ignored.source is Source.RANDOM and isinstance(made, Instance):
        return pick_by_index(ignored, dataset)
    if ignored.source is not Source.CURSOR or not isinstance(made, Instance):
        raise NoFixError("only a cursor or a draw over stored samples can be turned into the index")
    if wrapped := next(_wrapped_cursors(ignored.parameter), None):
        return _replace_wrapped(wrapped, ignored.parameter, dataset, made)
    if (
        key is None
        or not pick.at(key).is_own_attribute
        or pick.scope is not ignored.parameter.scope
    ):
        raise NoFixError("the cursor is not used as a key in the method that has the index")
    if len(pick.scope.bindings[ignored.parameter.name]) > 1:
        raise NoFixError("the index is overwritten")
    cursor = pick.at(key).name
    frames = list(methods_matching(made, attribute_pattern(cursor)))
    reads = [f.at(n) for f in frames for n in f.scope.reads.get(_variable(f, cursor), ())]
    bookkeeping = list(_bookkeeping(frames, cursor))
    keys = [r for r in reads if not any(r.is_inside(b) for b in bookkeeping)]
    caches = [_cache_of(read, pick) for read in keys]
    _require_counting_from_first(bookkeeping, keys)
    for cache in caches:
        _require_index_order(editor, cache, made)
    _require_one_for_each_index(editor, caches, dataset)
    if _is_used_outside(made, cursor):
        raise NoFixError("code outside the class may use the cursor")
    _require_whole_rounds(bookkeeping, caches, made)
    _require_asked_by_index(editor, made, pick)
    if pick.scope.reads.get(ignored.parameter.name):
        editor.guess("the cursor is not meant to pick another sample than the index does")
    for read in keys:
        editor.replace(read, ignored.parameter.name)
    for statement in bookkeeping:
        editor.remove_statement(statement)
    return editor.done(f"Look the sample up by `{ignored.parameter.name}` and remove the cursor")


class _Wrapped(NamedTuple):
    """`self.at % len(self.rows)`."""

    whole: Site
    cursor: Site
    cache: Site


def _wrapped_cursors(parameter: Site) -> Iterator[_Wrapped]:
    """Those that pick a sample, and are not just stored in the cursor again."""
    scope = parameter.scope
    for node in scope.all(cst.BinaryOperation):
        cursor, length = parameter.at(node.left), parameter.at(node.right)
        if not isinstance(node.operator, cst.Modulo) or not cursor.is_own_attribute:
            continue
        given = given_to(length) if isinstance(length.node, cst.Call) else []
        stores = scope.bindings.get(cursor.code(), ())
        is_read = bool(stores) and not any(each.value is node for each in stores)
        if is_read and length.name == "len" and given and given[0].is_own_attribute:
            yield _Wrapped(parameter.at(node), cursor, given[0])


def _replace_wrapped(wrapped: _Wrapped, parameter: Site, dataset: Dataset, made: Instance) -> Fix:
    editor, cursor, index = Editor(), wrapped.cursor.name, parameter.name
    frames = list(methods_matching(made, attribute_pattern(cursor)))
    reads = [f.at(n) for f in frames for n in f.scope.reads.get(_variable(f, cursor), ())]
    bookkeeping = list(_bookkeeping(frames, cursor))
    keys = [r for r in reads if not any(r.is_inside(b) for b in bookkeeping)]
    if [each.node for each in keys] != [wrapped.cursor.node]:
        raise NoFixError("the cursor is also used for something else")
    if _is_used_outside(made, cursor):
        raise NoFixError("code outside the class may use the cursor")
    _require_counting_from_first(bookkeeping, keys)
    _require_index_order(editor, wrapped.cache, made)
    _require_one_for_each_index(editor, [wrapped.cache], dataset)
    _require_whole_rounds(bookkeeping, [wrapped.cache], made)
    statement = statement_of(wrapped.whole)
    overwrites = statement.code() == f"{index} = {wrapped.whole.code()}"
    if len(parameter.scope.bindings[index]) > 1 + overwrites:
        raise NoFixError("the index is overwritten")
    editor.guess("the samples were not meant to come in their stored order, whatever the index")
    if not overwrites:
        editor.replace(wrapped.whole, index)
    for each in [*bookkeeping, *[statement] * overwrites]:
        editor.remove_statement(each)
    return editor.done(f"Look the sample up by `{index}` and remove the cursor")


def _variable(frame: Frame, name: str) -> str:
    return f"{frame.scope.self_name}.{name}"


def _bookkeeping(frames: list[Frame], cursor: str) -> Iterator[Site]:
    """The statements that set, advance and wrap the cursor, and do nothing else."""
    for frame in frames:
        variable, scope = _variable(frame, cursor), frame.scope
        name = re.escape(variable)
        allowed = re.compile(
            rf"{name}(:int)?(=-?[01]|\+=1|%=.+|={name}\+1|=\({name}\+1\)%.+|={name}%.+)"
        )
        for binding in scope.bindings.get(variable, ()):
            statement = statement_of(frame.at(binding.target))
            if not allowed.fullmatch(statement.code().replace(" ", "")) or scope.loops_around(
                statement.node
            ):
                raise NoFixError("the cursor does not simply count the samples")
            branch = next(
                (p for p, _ in scope.ancestors(statement.node) if isinstance(p, cst.If)), None
            )
            wraps = branch and variable in map(dotted, walk(branch.test))
            is_alone = branch and not branch.orelse and code(branch.body) == statement.code()
            yield frame.at(branch) if branch and wraps and is_alone else statement


def _cache_of(read: Site, pick: Site) -> Site:
    outer = [parent for parent, _ in read.scope.ancestors(read.node)][2]
    is_key = isinstance(outer, cst.Subscript) and subscript_key(outer) is read.node
    if not (
        is_key
        and isinstance(outer, cst.Subscript)
        and read.scope is pick.scope
        and read.at(outer.value).is_own_attribute
    ):
        raise NoFixError("the cursor is also used for something else")
    return read.at(outer.value)


def _require_counting_from_first(bookkeeping: list[Site], keys: list[Site]) -> None:
    scope = keys[0].scope
    steps = [
        each for each in bookkeeping if "+" in each.code() and not isinstance(each.node, cst.If)
    ]
    if len(steps) != 1 or steps[0].scope is not scope:
        raise NoFixError("the cursor does not simply count the samples")
    expected = {"-1" if scope.order[steps[0].node] < scope.order[key.node] else "0" for key in keys}
    starts = {each.value.code() for each in class_definitions(keys[0]) if each.value}
    for each in bookkeeping:
        if number := re.search(r"[^+]= ?(-?\d)$", each.code()):
            place = scope.order.get(each.node, -1)
            is_on_the_way = scope.order[steps[0].node] < place < scope.order[keys[0].node]
            starts.add(str(int(number[1]) - is_on_the_way))  # No step lies before the read.
    if len(expected) > 1 or not starts <= expected:
        raise NoFixError("the cursor does not start at the first sample")


def _require_index_order(editor: Editor, cache: Site, made: Instance) -> None:
    filled = [cache]
    for frame in methods_matching(made, attribute_pattern(cache.name)):
        scope, variable = frame.scope, _variable(frame, cache.name)
        changes = (place_of(e) for e in scope.changes.get(variable, ()))
        for change in changes:
            filled += (frame.at(getattr(loop, "iter", loop)) for loop in scope.loops_around(change))
    if any(_OTHER_ORDER.search(site.name) for site in all_sources(editor, filled)):
        raise NoFixError(
            f"`{cache.name}` is not filled in index order, so an index would name another sample"
        )


def _require_one_for_each_index(editor: Editor, caches: list[Site], dataset: Dataset) -> None:
    """The others are read at the same place as the one that gives the length."""
    length = dataset.method("__len__")
    counted = [length.at(each).code() for each in length.scope.returned] if length else []
    if not (length and any(counted == [f"len({_variable(length, e.name)})"] for e in caches)):
        editor.guess(f"`{caches[0].name}` holds one entry for each index, in order")
    sizes = {each: _sizes_behind(editor, each) for each in caches}
    others = (each for each in caches if sizes[each] != sizes[caches[0]])
    require_none(editor, others, f"{{}} is as long as `{caches[0].code()}`")


def _sizes_behind(editor: Editor, cache: Site) -> set[str]:
    """The numbers of rows, and the cuts, that its length follows from."""
    sizes = set()
    for part in all_sources(editor, [cache]):
        node, given = part.node, given_to(part)
        if isinstance(node, cst.Subscript):
            sizes.add(code(node.slice[0].slice))
        elif isinstance(node, cst.List):
            sizes.add(str(len(node.elements)))
        elif part.name in AXES_OF_NEW_ARRAYS:
            sizes.add(", ".join(each.code() for each in given))
        elif given and part.name in OF_SIZES:
            shapes = (e.node.elements for e in given if isinstance(e.node, cst.Tuple))
            sizes.add(code(next((each[0].value for each in shapes if each), given[0].node)))
    return sizes - {":"}


def _require_whole_rounds(bookkeeping: list[Site], caches: list[Site], made: Instance) -> None:
    """The cursor wraps at the end of the cache and nowhere else, and moves once for each sample."""
    ends = {"len(self)", *(f"len({each.code()})" for each in caches)}
    length = method_frame(made, "__len__")
    counted = [length.at(each).code() for each in length.scope.returned] if length else []
    ends |= set(counted) if len(counted) == 1 else set()
    for statement in bookkeeping:
        node, text = statement.node, statement.code()
        if isinstance(node, cst.If):
            limit = re.split(r" (?:>=|==) ", statement.at(node.test).code())[-1]
        else:
            limit = text.rpartition("%")[2].lstrip("= ") if "%" in text else None
        is_in_step = statement.scope is caches[0].scope
        guards = statement.scope.guards_of(node) if is_in_step else []
        if (limit is not None and limit not in ends) or guards != statement.scope.guards_of(
            caches[0].node
        ) * is_in_step:
            raise NoFixError("the cursor does not simply run through all of the samples")


def _require_asked_by_index(editor: Editor, made: Instance, pick: Site) -> None:
    """Only one loader, with no sampler, asks for samples, so each index is a valid one."""
    readers: list[Site] = []

    def loaded(use: Use) -> Verdict:
        loaders = holdings.loaders_made_by(use.site) if use.how is How.PASSED else []
        readers.extend(each.site for each in loaders)
        for loader in loaders:
            data.require_stock_order(editor, loader)
            uses = loader_uses(editor, loader.site, "{} does not need the stored order")
            require_any_order_will_do(editor, [loader], uses)
            require_neighbours_may_part(editor, loader, steps_among(uses))
            require_none(editor, loader.sites("sampler"), "{} picks the samples that are meant")
            if loader.switches("drop_last") and not loader.switches("shuffle"):
                editor.guess("the same last samples may be dropped in every epoch")
        return holdings.wrapped(use) if loaders else None

    if any(heir.scope.method("__len__") for heir in subclasses(made.cls)):
        editor.guess("the subclasses are no longer than the cache")
    require_plain_class(editor, made.cls)
    objects = holdings.objects_of_class(editor, made.cls)
    judges = [inert, measured, loaded, holdings.through_loader]
    account(editor, objects, judges, "{} asks for samples by their true index")
    require_none(editor, readers[1:], "{} is not meant to go on where another loader stopped")
    effects = effects_in([whole(pick.frame)])
    cursor = subscript_key(cst.ensure_type(pick.node, cst.Subscript)) or pick.node
    changes = (
        e.site
        for e in effects
        if e.does is Does.WRITE and e.changed and e.changed.code() != code(cursor)
    )
    require_none(editor, changes, "{} does not need the samples in their stored order")


def _is_used_outside(made: Instance, cursor: str) -> bool:
    pattern, project = attribute_pattern(cursor), made.analysis.project
    if any(heir.scope.may_mention(pattern) for heir in subclasses(made.cls)):
        return True
    # Other classes may have an attribute of this name, which they reach through `self`.
    foreign = re.compile(rf"(?<!self)\.{re.escape(cursor)}\b(?!\s*\()")
    homes = [cls.scope.module for cls in lineage(made.cls)]
    paths = made.analysis.mentioning(made.cls.scope.name, *homes)
    return any(foreign.search(project.module(path).code) for path in paths)
