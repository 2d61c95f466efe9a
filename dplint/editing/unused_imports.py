"""Takes out the imports whose last use a fix removes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.semantics.bindings import Binding
from dplint.semantics.programs import importers
from dplint.semantics.values import Frame
from dplint.source.edits import Splice
from dplint.source.outline import code_only, comments
from dplint.source.text import Position, Span

_IMPORTS = re.compile(r"(?:\bfrom\s+[\w.]+\s+)?\bimport\b(?:\s*\([^)]*\)|[^\n;]*)")


def without_unused_imports(top: Frame, splices: Sequence[Splice]) -> list[Splice]:
    module, done = top.scope.module, sorted(splices, key=lambda each: each.span)
    if all(each.span.start == each.span.end for each in done):
        return done
    before = after = module.source.text
    for span, content in reversed(done):
        start, end = map(module.source.offset, span)
        after = after[:start] + content + after[end:]
    old, new = (_IMPORTS.sub("", code_only(each)) for each in (before, after))
    unused: dict[cst.CSTNode, list[str]] = {}
    for name, (binding, *others) in top.scope.bindings.items():
        word = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
        is_left = binding.imported and not others and word.search(old) and not word.search(new)
        if is_left and not _is_in_a_string(name, after) and not _is_exported(name, binding, top):
            unused.setdefault(binding.target, []).append(name)
    for statement, names in unused.items():
        if isinstance(statement, cst.Import | cst.ImportFrom):
            done = _removed(top, statement, names, done)
    return done


def _is_in_a_string(name: str, text: str) -> bool:
    """As a quoted annotation, an entry of `__all__` or a field of an f-string."""
    part = r"(?:[\w.\[\]]|, | \| )*"
    quoted = rf"""(["']){part}(?<![\w.]){name}\b{part}\1"""
    return bool(re.search(rf"{quoted}|\{{[^{{}}\n]*(?<![\w.]){name}\b", text))


def _is_exported(name: str, binding: Binding, top: Frame) -> bool:
    project, module = top.analysis.project, top.scope.module
    if module.path.stem == "__init__" or top.scope.parent_of(binding.target) not in top.scope.body:
        return True
    stem = re.escape(module.path.stem)
    taken = re.compile(rf"{stem}\s+import\s+(?:\([^)]*|[^\n]*)\b{name}\b|\w\.{name}\b")
    starred = [each for each in importers(project, module, by_star=True) if name in each.code]
    is_listed = any(taken.search(each.code) for each in importers(project, module))
    return is_listed or any(name not in each.scope.bindings for each in starred)


def _removed(
    top: Frame, statement: cst.Import | cst.ImportFrom, names: list[str], done: list[Splice]
) -> list[Splice]:
    scope, source = top.scope, top.scope.module.source
    assert not isinstance(statement.names, cst.ImportStar)
    start, end = scope.span(statement)
    if any(comments("\n".join(source.lines[start.row - 1 : end.row]))):
        return done
    spans = [
        Span(scope.span(a.name).start, scope.span(a.asname or a.name).end) for a in statement.names
    ]
    kept = [
        at
        for at, alias in enumerate(statement.names)
        if (alias.evaluated_alias or alias.evaluated_name.partition(".")[0]) not in names
    ]
    if kept:
        return [*done, *(Splice(span, "") for span in _gaps(spans, kept))]
    if _has_side_effects(top, names[0]):
        return done
    # New imports may have been hung on this statement, and then take its place.
    for span, separator in ((Span(spans[0].start, spans[-1].end), ", "), (Span(start, end), "\n")):
        for at, each in enumerate(done):
            if each.span == (span.end, span.end) and each.content.startswith(separator):
                heir = Splice(span, each.content.removeprefix(separator))
                return [*done[:at], heir, *done[at + 1 :]]
    is_alone = start.column == 1 and end.column > len(source.lines[end.row - 1].rstrip())
    around = (
        source.lines[max(start.row - 2, 0) : start.row - 1] + source.lines[end.row : end.row + 1]
    )
    is_group = (
        not source.cells and not "".join(around).strip() and bool(source.lines[end.row + 1].strip())
    )
    below = Position(end.row + 1 + is_group, 1)
    return [*done, *[Splice(Span(start, below), "")] * is_alone]


def _gaps(spans: list[Span], kept: list[int]) -> Iterator[Span]:
    yield from (
        Span(spans[at].start, spans[at + 1].start) for at in range(kept[-1]) if at not in kept
    )
    if kept[-1] < len(spans) - 1:
        yield Span(spans[kept[-1]].end, spans[-1].end)


def _has_side_effects(top: Frame, name: str) -> bool:
    """Whether the import runs a file of the project that calls something at its top level."""
    project, imported = top.analysis.project, top.scope.bindings[name][0].imported
    path = imported and project.locate(top.scope.module, imported.module, imported.level)
    statements = project.module(path).scope.all(cst.Expr) if path and path.suffix == ".py" else []
    return any(isinstance(each.value, cst.Call) for each in statements)
