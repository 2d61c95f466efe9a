"""Builds a fix from changes to nodes. Only the text that must change is touched."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

import libcst as cst

from dplint.editing.names import require_builtins
from dplint.editing.unused_imports import without_unused_imports
from dplint.semantics.modules import Module
from dplint.semantics.values import Frame, Site
from dplint.source.edits import Edit, Fix, NoFixError, Splice, in_order
from dplint.source.outline import comments
from dplint.source.text import Position, Span

_SUPPRESSION = re.compile(r"(?i)#\s*(dplint\s*:\s*ignore|noqa\s*:)")


def span_of(site: Site) -> Span:
    """With the parentheses around the node."""
    scope, node = site.scope, site.node
    if isinstance(node, cst.BaseExpression) and len(node.lpar):
        return Span(scope.span(node.lpar[0]).start, scope.span(list(node.rpar)[-1]).end)
    decorators = getattr(node, "decorators", ())
    start, end = scope.span(node)
    return Span(scope.span(decorators[0]).start if decorators else start, end)


def text_of(site: Site) -> str:
    return _between(site.scope.module, *span_of(site))


def statement_of(site: Site) -> Site:
    """The statement that holds the site, looking out of lambdas and headers."""
    while True:
        scope, outer = site.scope, site.frame.outer
        step = None if isinstance(scope.node, cst.Lambda) else scope.step_of(site.node)
        if step or outer is None:
            return site.at(step or site.node)
        site = outer.at(next(n for n, child in outer.scope.children.items() if child is scope))


def top_statement_of(use: Site) -> Site:
    """The statement at the top level of the file that holds the site."""
    while use.frame.outer:
        outer = use.frame.outer
        use = outer.at(next(n for n, each in outer.scope.children.items() if each is use.scope))
    scope = use.scope
    top = next((c for parent, c in scope.ancestors(use.node) if parent is scope.node), use.node)
    child = scope.children.get(top)
    return use.analysis.any_call_of(child).at(child.node) if child else use.at(top)


def _between(module: Module, start: Position, end: Position) -> str:
    return module.source.text[module.source.offset(start) : module.source.offset(end)]


def _indent_of(statement: Site) -> str:
    row, column = span_of(statement).start
    before = statement.scope.module.source.lines[row - 1][: column - 1]
    is_elif = isinstance(statement.scope.parent_of(statement.node), cst.If)
    if before.strip() or is_elif:
        raise NoFixError("the statement that it must go beside shares its line")
    return before.rpartition("\f")[2]


def _require_no_nested_quotes(site: Site, text: str) -> None:
    """Python allows them only from 3.12, and the project may train on an older one."""
    for parent, _ in site.scope.ancestors(site.node):
        if isinstance(parent, cst.FormattedString) and parent.end in text:
            raise NoFixError("the new code would put quotes inside an f-string")


class Changes(enum.Enum):
    """What a fix changes in a run, which decides how plain the program around it must be."""

    A_CRASH = "only what a call does that raised before"
    AN_OBJECT = "a dict of options, or the device of a sample on its way to the step"
    SAMPLES = "which samples a step gets, or a number that the program computes"


class Editor:
    """A fix is unsafe until `dplint.safety` has accounted for the code that it affects."""

    def __init__(self, proof: Editor | None = None, changes: Changes = Changes.SAMPLES) -> None:
        """With `proof`, the new fix rests on all that was found for that one."""
        self.changes: Changes = proof.changes if proof else changes
        self.last_proof: Callable[[Editor, Site], None] | None = proof.last_proof if proof else None
        """It reads the whole program of each edited file, so it runs only if all else holds."""
        self.runtime_names: dict[str, None] = {}
        self.new_imports: dict[tuple[Path, str], set[str]] = {}
        self._guesses: dict[str, None] = dict(proof._guesses) if proof else {}
        self._splices: dict[Module, dict[Splice, None]] = {}
        self._tops: dict[Module, Frame] = {}
        self._removed: set[cst.CSTNode] = set()

    def done(self, message: str) -> Fix:
        if not self.last_proof and not self._guesses:
            self.guess("nothing else depends on the changed code")
        for top in self._tops.values():
            if self.last_proof and not self._guesses:
                self.last_proof(self, top.at(top.scope.node))
        edits = (
            Edit.within(module.path, module.source, *each)
            for module, splices in self._splices.items()
            for each in without_unused_imports(
                self._tops[module], [self._with_names(module, each) for each in splices]
            )
        )
        return Fix(message, in_order(edits), tuple(self._guesses), tuple(self.runtime_names))

    def _with_names(self, module: Module, splice: Splice) -> Splice:
        """Fill in the names that were gathered for each new import."""
        for (path, line), names in self.new_imports.items():
            if path == module.path and splice.content.strip() == line:
                listed = f"{line} {', '.join(sorted(names))}"
                return splice._replace(content=splice.content.replace(line, listed))
        return splice

    def guess(self, assumption: str) -> None:
        self._guesses[assumption] = None

    def drop(self, site: Site) -> None:
        """For a value that the fix takes away. Unless it is a number, someone may be setting it."""
        if not isinstance(site.node, cst.BaseNumber):
            self.guess(f"`{site.code()}` need have no effect here")

    @property
    def is_guessing(self) -> bool:
        return bool(self._guesses)

    def _splice(self, site: Site, start: Position, end: Position, content: str) -> None:
        """`site` is any place in the file."""
        module = site.scope.module
        require_builtins(site, content, _between(module, start, end))
        if content or start != end:
            self._tops[module] = site.analysis.any_call_of(module.scope)
            self._splices.setdefault(module, {})[Splice(Span(start, end), content)] = None

    def _change(self, site: Site, start: Position, end: Position, content: str) -> None:
        if any(comments(_between(site.scope.module, start, end))):
            raise NoFixError("a comment stands in the code that would change")
        self._splice(site, start, end, content)

    # Expressions

    def replace(self, site: Site, content: str) -> None:
        _require_no_nested_quotes(site, content)
        self._change(site, *span_of(site), content)

    def replace_argument(self, value: Site, text: str) -> None:
        """The argument whose value is given, with its keyword."""
        argument = cst.ensure_type(value.scope.parent_of(value.node), cst.Arg)
        start = span_of(value.at(argument.keyword) if argument.keyword else value).start
        self._change(value, start, span_of(value).end, text)

    def wrap(self, site: Site, before: str, after: str) -> None:
        _require_no_nested_quotes(site, before + after)
        start, end = span_of(site)
        self._splice(site, start, start, before)
        self._splice(site, end, end, after)

    def replace_method_call(self, call: Site, content: str) -> None:
        """`content` takes the place of `.method(b)` in `a.method(b)`."""
        function = cst.ensure_type(cst.ensure_type(call.node, cst.Call).func, cst.Attribute)
        start, end = span_of(call.at(function.value)).end, call.scope.span(call.node).end
        self._change(call, start, end, content)

    def add_argument(self, call: Site, text: str) -> None:
        _require_no_nested_quotes(call, text)
        node, module = cst.ensure_type(call.node, cst.Call), call.scope.module
        if not node.args:
            row, column = call.scope.span(node).end
            self._splice(call, Position(row, column - 1), Position(row, column - 1), text)
            return
        last = node.args[-1]
        if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
            raise NoFixError("the call's only argument is a bare generator")
        start, end = call.scope.span(last).start, span_of(call.at(last.value)).end
        indent = module.source.lines[start.row - 1][: start.column - 1]
        after = module.source.lines[end.row - 1][end.column - 1 :]
        if not indent.strip() and re.fullmatch(r",\s*(#.*)?", after):
            below = Position(end.row + 1, 1)
            self._splice(call, below, below, f"{indent}{text},\n")
        else:
            self._splice(call, end, end, f", {text}")

    def remove_items(
        self, owner: Site, items: Sequence[cst.Arg | cst.BaseElement], gone: Sequence[cst.CSTNode]
    ) -> None:
        """Take arguments out of a call, or elements out of a tuple. One at least must stay."""
        starts = [
            owner.scope.span(i).start
            if getattr(i, "keyword", None)
            else span_of(owner.at(i.value)).start
            for i in items
        ]
        ends = [span_of(owner.at(item.value)).end for item in items]
        last_kept = max(at for at, item in enumerate(items) if item not in gone)
        for at, item in enumerate(items[:last_kept]):
            if item in gone:
                self._change(owner, starts[at], starts[at + 1], "")
        if last_kept < len(items) - 1:
            self._change(owner, ends[last_kept], ends[-1], "")

    # Statements

    def insert_before(self, statement: Site, lines: Sequence[str]) -> None:
        """Above its comments too. A leading tab in `lines` stands for one level of indent."""
        module, row = statement.scope.module, span_of(statement).start.row
        for above in takewhile(partial(_is_comment, module), range(row - 1, 0, -1)):
            # At the top level a comment may head the file, but a suppression must not be cut off.
            if statement.scope.parent or _SUPPRESSION.search(module.source.lines[above - 1]):
                row = above
        self._splice(statement, Position(row, 1), Position(row, 1), _indented(statement, lines))

    def insert_after(self, statement: Site, lines: Sequence[str]) -> None:
        module, (row, column) = statement.scope.module, span_of(statement).end
        line = module.source.lines[row - 1]
        if not re.fullmatch(r"\s*(#.*)?", line[column - 1 :]):
            raise NoFixError("the statement that it must go beside shares its line")
        end = Position(row, len(line) + 1)
        self._splice(statement, end, end, "\n" + _indented(statement, lines).removesuffix("\n"))

    def put_under(self, statement: Site, header: str) -> None:
        """Make a statement of one line the body of a new block."""
        start, end = span_of(statement)
        if start.row != end.row:
            raise NoFixError("the statement spans lines")
        opening = _indented(statement, [header, "\t"]).removesuffix("\n")
        self._splice(statement, start, start, opening.removeprefix(_indent_of(statement)))

    def define(self, use: Site, lines: Sequence[str]) -> None:
        """Put a function at the top level, above the statement there that leads to `use`."""
        site = top_statement_of(use)
        scope = site.scope
        source, row = scope.module.source, span_of(site).start.row
        while row > 1 and _is_comment(scope.module, row - 1):
            row -= 1
        blank = len(list(takewhile(lambda line: not line.strip(), source.lines[: row - 1][::-1])))
        text = _indented(site, [*[""] * (2 - blank), *lines, "", ""])
        self._splice(use, Position(row, 1), Position(row, 1), text)

    def remove_statement(self, statement: Site, siblings: Sequence[cst.CSTNode] = ()) -> None:
        """With the comment on its line. The last statement of a block gives way to `pass`."""
        module, (start, end) = statement.scope.module, span_of(statement)
        lines = module.source.lines
        _indent_of(statement)
        if not re.fullmatch(r"\s*(#.*)?", lines[end.row - 1][end.column - 1 :]):
            raise NoFixError("a statement that must go shares its line")
        self._removed.add(statement.node)
        if all(each in self._removed for each in siblings or _siblings(statement)):
            self._splice(statement, start, Position(end.row, len(lines[end.row - 1]) + 1), "pass")
        elif end.row == len(lines):
            before = Position(start.row - 1, len(lines[start.row - 2]) + 1)
            self._splice(statement, before, Position(end.row, len(lines[-1]) + 1), "")
        else:
            is_spaced = isinstance(statement.node, cst.FunctionDef) and end.row + 1 < len(lines)
            extra = is_spaced and not lines[end.row].strip()
            self._splice(statement, Position(start.row, 1), Position(end.row + 1 + extra, 1), "")


def _is_comment(module: Module, row: int) -> bool:
    start = module.source.offset(Position(row, 1))
    line = module.source.lines[row - 1]
    found = (each.start() for each in comments(module.source.text))
    return line.lstrip().startswith("#") and start + line.index("#") in found


def _siblings(statement: Site) -> list[cst.CSTNode]:
    blocks = (parent for parent, _ in statement.scope.ancestors(statement.node))
    block = next(each for each in blocks if isinstance(each, cst.IndentedBlock | cst.Module))
    lines = (
        each.body if isinstance(each, cst.SimpleStatementLine) else [each] for each in block.body
    )
    return [node for line in lines for node in line]


def _indented(statement: Site, lines: Sequence[str]) -> str:
    found = re.search(r"(?m)^\S.*:[ \t]*\n(?:[ \t]*\n)*([ \t]+)\S", statement.scope.module.code)
    unit, indent = found[1] if found else "    ", _indent_of(statement)
    return "".join(f"{indent}{line.replace(chr(9), unit)}\n" if line else "\n" for line in lines)
