"""A module's top level, a class or a function, parsed and indexed when first asked about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import libcst as cst

from dplint.semantics.bindings import (
    BINDING_NODES,
    Binding,
    bindings_made_by,
    changed_variable,
    unpack,
)
from dplint.semantics.control import ENTRY, ControlFlow, Guard, Step
from dplint.semantics.tree import COMPREHENSIONS, SCOPE_NODES, NodeIndex, dotted, last_name
from dplint.source.fragment import Fragment
from dplint.source.outline import Block
from dplint.source.text import Span, UnreadableError

if TYPE_CHECKING:
    from dplint.semantics.modules import Module

_Node = TypeVar("_Node", bound=cst.CSTNode)
_HANDLERS = (cst.ExceptHandler, cst.ExceptStarHandler)


class Scope:
    """Made from a block of the outline, or from a node in the tree of its parent.

    `block` is its own, or else the nearest around it.
    """

    def __init__(self, module: Module, parent: Scope | None, origin: Block | cst.CSTNode) -> None:
        module.scopes.append(self)
        self.module = module
        self.parent = parent
        self._failure: UnreadableError | None = None
        self._reaching: dict[tuple[str, Step], tuple[list[Binding], bool]] = {}
        self._origin = origin
        self._methods: dict[str, Scope | None] = {}
        self._guards: dict[cst.CSTNode, tuple[list[Guard], bool]] = {}
        if isinstance(origin, Block):
            self.name, self.is_class = origin.name, origin.keyword == "class"
            self.block: Block = origin
        else:
            assert parent is not None
            self.block = parent.block
            self.name = last_name(getattr(origin, "name", origin)) or "<lambda>"
            self.is_class = isinstance(origin, cst.ClassDef)
        self.is_outlined = origin is self.block
        self.is_function = parent is not None and not self.is_class
        self.may_mention = self.block.mentions

    def __repr__(self) -> str:
        return f"{self.parent or self.module}:{self.name}"

    # Tree

    @property
    def failure(self) -> UnreadableError | None:
        return None if self._fragment else self._failure

    def span(self, node: cst.CSTNode) -> Span:
        assert self._fragment, "a scope that failed to parse has no nodes"
        return self._fragment.span(node)

    @cached_property
    def _fragment(self) -> Fragment | None:
        if not self.is_outlined:
            return self.parent._fragment if self.parent else None
        block = self.block
        inner = sum(child.end - child.start for child in block.children)
        self.module.on_parse(block.end - block.start - inner)
        try:
            return Fragment(self.module.source, block)
        except UnreadableError as error:
            self._failure = error
            return None

    @cached_property
    def node(self) -> cst.CSTNode:
        """An empty module stands in for code that does not parse."""
        if not isinstance(self._origin, Block):
            return self._origin
        return self._fragment.root if self._fragment else cst.Module([])

    @cached_property
    def body(self) -> Sequence[cst.CSTNode]:
        node = self.node
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            return node.body.body
        return (
            [node.body] if isinstance(node, cst.Lambda) else cst.ensure_type(node, cst.Module).body
        )

    @cached_property
    def outlined(self) -> list[Scope]:
        """The children that can be had without parsing."""
        blocks = self.block.children if self.is_outlined else ()
        return [Scope(self.module, self, block) for block in blocks]

    @cached_property
    def children(self) -> dict[cst.CSTNode, Scope]:
        """The scopes directly inside, by the node that defines each in this scope."""
        stubs = (node for node in self.body if isinstance(node, cst.FunctionDef))
        outlined: dict[cst.CSTNode, Scope] = dict(zip(stubs, self.outlined, strict=False))
        return {
            node: outlined.get(node) or Scope(self.module, self, node)
            for node in self._index.of_types(SCOPE_NODES)
        }

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.node)

    @property
    def nodes(self) -> list[cst.CSTNode]:
        """In source order, with the scope's own parameters, decorators and bases."""
        return self._index.nodes

    @cached_property
    def order(self) -> dict[cst.CSTNode, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def all(self, kind: type[_Node]) -> list[_Node]:
        return self._index.by_type.get(kind, [])  # type: ignore[return-value]

    def parent_of(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._index.parents.get(node)

    def ancestors(self, node: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
        """Each enclosing node, innermost first, with its child on the way to `node`."""
        parents = self._index.parents
        while (parent := parents.get(node)) is not None:
            yield parent, node
            node = parent

    @cached_property
    def calls(self) -> list[cst.Call]:
        """Without those in decorators and defaults."""
        return [call for call in self.all(cst.Call) if self.step_of(call)]

    def method(self, name: str) -> Scope | None:
        """The function that a class body binds to `name`, leaving aside setters and deleters."""
        if name not in self._methods:
            bound = (self.children.get(each.target) for each in self.bindings.get(name, ())[::-1])
            functions = (each for each in bound if each and each.is_function)
            self._methods[name] = next((each for each in functions if not each.is_setter), None)
        return self._methods[name]

    # Signature

    @cached_property
    def decorators(self) -> list[str]:
        if self.is_outlined and (plain := self.block.decorators) is not None:
            return plain
        return [last_name(each.decorator) for each in getattr(self.node, "decorators", ())]

    @property
    def is_setter(self) -> bool:
        """Of a property. So is a deleter, since neither is run by a call."""
        return "setter" in self.decorators or "deleter" in self.decorators

    @cached_property
    def parameters(self) -> cst.Parameters:
        return getattr(self.node, "params", None) or cst.Parameters()

    @cached_property
    def positional(self) -> list[cst.Param]:
        return [*self.parameters.posonly_params, *self.parameters.params]

    @cached_property
    def owner(self) -> Scope | None:
        """The class of a method that takes `self` or `cls`."""
        return self.parent if self.self_name else None

    @cached_property
    def self_name(self) -> str:
        """Read from the text where it can be, as many methods are never looked into."""
        is_method = self.is_function and self.parent and self.parent.is_class
        if not is_method or "staticmethod" in self.decorators:
            return ""
        plain = self.block.first_parameter if self.is_outlined else None
        return plain or "".join(each.name.value for each in self.positional[:1])

    def is_self(self, node: cst.CSTNode) -> bool:
        return type(node) is cst.Name and node.value == self.self_name

    @cached_property
    def returned(self) -> list[cst.BaseExpression]:
        if isinstance(self.node, cst.Lambda):
            return [self.node.body]
        return [each.value for each in self.all(cst.Return) if each.value]

    # Variables

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for node in self._index.of_types(BINDING_NODES):
            for variable, binding in bindings_made_by(node):
                found[variable].append(binding)
        return dict(found)

    @cached_property
    def all_bindings(self) -> list[Binding]:
        return [binding for group in self.bindings.values() for binding in group]

    @cached_property
    def comprehension_names(self) -> set[str]:
        clauses = self.all(cst.CompFor)
        return {name for each in clauses for name, _ in unpack(each.target, each.iter)}

    @cached_property
    def hiding_globals(self) -> set[str]:
        """The names that may mean something else here than at the top of the module."""
        if self.parent is None:
            return set()
        outer = self.parent
        while outer.is_class and outer.parent:
            outer = outer.parent
        return {*self.bindings, *self.comprehension_names, *outer.hiding_globals}

    @cached_property
    def reads(self) -> dict[str, list[cst.CSTNode]]:
        """Where each dotted variable is read."""
        written = {each.target for each in self.all_bindings}
        found = defaultdict(list)
        for node in self._index.of_types({cst.Name, cst.Attribute}):
            if node not in written:
                found[dotted(node)].append(node)
        return dict(found)

    @cached_property
    def reads_by_word(self) -> dict[str, list[cst.CSTNode]]:
        """The same reads, under `c` for both `c` and `a.b().c`."""
        found = defaultdict(list)
        for node in (node for group in self.reads.values() for node in group):
            found[last_name(node)].append(node)
        return dict(found)

    @cached_property
    def changes(self) -> dict[str, list[Binding | cst.Call]]:
        """For each variable, the stores into its object and the methods called on it."""
        found: dict[str, list[Binding | cst.Call]] = defaultdict(list)
        for binding in self.all_bindings:
            found[changed_variable(binding.target)].append(binding)
        for call in self.all(cst.Call):
            found[changed_variable(call)].append(call)
        found.pop("", None)
        return dict(found)

    @cached_property
    def shared_names(self) -> set[str]:
        statements: list[cst.Global | cst.Nonlocal] = [*self.all(cst.Global)]
        statements += self.all(cst.Nonlocal)
        return {item.name.value for statement in statements for item in statement.names}

    # Control flow

    @cached_property
    def flow(self) -> ControlFlow:
        return ControlFlow(self.body)

    def step_of(self, node: cst.CSTNode) -> Step | None:
        """None for the scope's header, which runs in the parent scope."""
        return self._steps.get(node)

    @cached_property
    def _steps(self) -> dict[cst.CSTNode, Step | None]:
        steps: dict[cst.CSTNode, Step | None] = {step: step for step in self.flow.guards}
        parents = self._index.parents
        for key in self.nodes:
            if key not in steps:
                steps[key] = steps.get(parents[key])
        return steps

    def reaching(self, variable: str, step: Step) -> tuple[list[Binding], bool]:
        """The bindings that can be live at `step`, and whether the scope may have made none."""
        candidates = self.bindings.get(variable, [])
        if not candidates:
            return [], True
        if (variable, step) not in self._reaching:
            self._reaching[variable, step] = self._live(candidates, step)
        return self._reaching[variable, step]

    def _live(self, candidates: list[Binding], step: Step) -> tuple[list[Binding], bool]:
        steps = [self.step_of(binding.target) or ENTRY for binding in candidates]
        binders = set(steps)
        met = set(self.flow.before(step, binders.__contains__))
        live = [binding for binding, at in zip(candidates, steps, strict=True) if at in met]
        return live, ENTRY in met and ENTRY not in binders

    def guards_of(self, node: cst.CSTNode) -> list[Guard]:
        """Do not change the list."""
        return (self._guards.get(node) or self._find_guards(node))[0]

    def is_in_handler(self, node: cst.CSTNode) -> bool:
        return (self._guards.get(node) or self._find_guards(node))[1]

    def _find_guards(self, node: cst.CSTNode) -> tuple[list[Guard], bool]:
        step = self.step_of(node)
        guards = list(self.flow.guards[step]) if step else []
        in_step, in_handler = True, False
        for parent, child in self.ancestors(node):
            in_step &= child is not step
            in_handler |= type(parent) in _HANDLERS
            if in_step and type(parent) is cst.IfExp and child is not parent.test:
                guards.append(Guard(parent.test, child is parent.body))
            elif in_step and type(parent) is cst.BooleanOperation and child is parent.right:
                guards.append(Guard(parent.left, isinstance(parent.operator, cst.And)))
        self._guards[node] = guards, in_handler
        return guards, in_handler

    def loops_around(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The loops and comprehensions that run `node` again and again, innermost first."""
        loops: list[cst.CSTNode] = []
        for parent, child in self.ancestors(node):
            if isinstance(parent, cst.For | cst.While):
                if child is parent.body:
                    loops.append(parent)
            elif isinstance(parent, COMPREHENSIONS) and child is not parent.for_in:
                loops.append(parent)
        return loops

    def is_inside(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        return node is outer or any(parent is outer for parent, _ in self.ancestors(node))
