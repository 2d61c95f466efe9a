"""A search from a piece of code back to an entry point, through all that has its name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from os import sep
from pathlib import Path
from typing import NamedTuple

from dplint.index.finder import PACKAGE_FILE, importable
from dplint.index.statements import STAR
from dplint.liveness.entry_points import EntryPoints
from dplint.liveness.texts import Import, bases_of, block_at
from dplint.source.outline import Block

_LISTS_HEIRS = re.compile(r"__init_subclass__|__subclasses__|metaclass *= *(?![\w.]*ABCMeta)")
_DEMO = "__main__"


class Part(NamedTuple):
    """The top level of a file, or a definition there, or what one method of a class does."""

    file: str
    name: str = ""
    method: str = ""

    @property
    def is_demo(self) -> bool:
        return self.name == _DEMO


class Liveness:
    """It holds what it has read, so make a new one after an edit."""

    def __init__(self, entry_points: EntryPoints) -> None:
        self.entry_points = entry_points
        self._graph, self._text = entry_points.graph, entry_points.text
        self._unreached: set[Part] = set()
        self._unlinked: dict[str, list[str]] = {}
        self._imports: dict[str, list[tuple[str, Import | None]]] = {}

    def why_unreached(self, path: Path, row: int) -> str:
        """A sentence, or nothing if a job may run the line. Row 0 stands for the whole file."""
        file, points = str(path), self.entry_points
        if file not in self._graph.edges:
            return ""
        aside, is_served = points.aside(file), points.is_served(file)
        if not aside and not is_served and self._graph.importers(file):
            return ""
        module = Part(file)
        is_whole = not row or path.suffix != ".py"
        part = module if is_whole else self._part_at(file, self._text(file).offset_of(row))
        if self._is_reached(part):
            return ""
        if not self._is_reached(module):
            if aside == path:
                return "Only a test runs it"
            if aside:
                return f"The project's own code does not use this part of `{aside.name}`"
            return "None of the project's scripts imports this module"
        if not is_served:
            return ""
        if part.is_demo:
            return "Only this module's demo runs it"
        if self._is_reached(part._replace(method="")):
            return f"Each subclass that is used overrides `{part.method}`"
        return f"None of the project's scripts uses `{part.name}`"

    def _part_at(self, file: str, offset: int) -> Part:
        text = self._text(file)
        if block := block_at(text.definitions, offset):
            method = block_at(block.children, offset)
            return Part(file, block.name, method.name if method else "")
        return Part(file, _DEMO if offset in text.demo else "")

    def _is_reached(self, start: Part) -> bool:
        """Texts are searched only once the code has shown no way."""
        seen, unnamed = set[Part](), list[Part]()
        ways: list[Iterator[Part]] = [iter([start])]
        while ways or unnamed:
            if not ways:
                if self._is_launched(unnamed[-1]):
                    break
                ways.append(self._strings(unnamed.pop()))
            elif (part := next(ways[-1], None)) is None:
                ways.pop()
            elif part not in seen and part not in self._unreached:
                if self._is_entry(part):
                    break
                seen.add(part)
                unnamed.append(part)
                ways.append(self._users(part))
        else:
            self._unreached |= seen
            return False
        return True

    def _is_entry(self, part: Part) -> bool:
        if part.name:
            return self.entry_points.is_open(part.file)
        return self.entry_points.starts(part.file)

    def _users(self, part: Part) -> Iterator[Part]:
        """What runs the part if it runs itself."""
        if not part.name:
            imports = self._importers(part.file)
            yield from (self._part_at(file, e.offset) if e else Part(file) for file, e in imports)
            return
        if not (block := self._block(part)):
            return
        if block.decorators != []:  # A decorator may put it in a registry.
            yield Part(part.file)
        for file, name in self._bindings(part):
            if file != part.file and self.entry_points.is_open(file):
                yield Part(file)  # A script imports what it may be edited to use.
            yield from filter(None, (self._user_at(*each, part) for each in self._uses(file, name)))
            if file != part.file or not self._has_named_sibling(part, block):
                yield from self._searches(file)

    def _uses(self, file: str, name: str) -> Iterator[tuple[str, int]]:
        yield from ((file, each.start()) for each in self._text(file).uses(name))
        for user in sorted(self._graph.users(file).union(self._strangers(file))):
            yield from ((user, e.start()) for e in self._text(user).uses(name, as_attribute=True))

    def _user_at(self, file: str, offset: int, used: Part) -> Part | None:
        """A subclass runs a method only if it inherits it, or calls it from its own."""
        heir = block_at(self._text(file).definitions, offset)
        if heir and (file, heir.name) == used[:2]:
            builds = heir.code.startswith(f"{heir.name}(", offset)
            return Part(file, heir.name) if builds else None
        if not heir or not used.method or offset not in bases_of(heir):
            return self._part_at(file, offset)._replace(method="")
        if heir.mentions(re.compile(rf"(?<!self)\.{used.method}\b")):
            return Part(file, heir.name)
        overrides = any(each.name == used.method for each in heir.children)
        return None if overrides else Part(file, heir.name, used.method)

    def _bindings(self, part: Part) -> Iterator[tuple[str, str]]:
        """The modules in which the definition has a name, each with that name."""
        found = [(part.file, part.name)]
        for file, name in found:
            yield file, name
            for importer, each in self._importers(file):
                if each and each.member in (name, STAR):
                    binding = importer, name if each.member == STAR else each.bound
                    found += [binding] * (binding not in found)

    def _importers(self, file: str) -> list[tuple[str, Import | None]]:
        """None stands for an import by a string, a config or a registry."""
        if file not in self._imports:
            found: list[tuple[str, Import | None]] = []
            strangers = self._strangers(file)
            for other in (*self._graph.importers(file), *strangers):
                written = [
                    each
                    for each in self._text(other).imports
                    if file in self._graph.leads_to(other, f"{each.module} {each.member}")
                    or (other in strangers and _may_mean(each.module, [each.member], file))
                ]
                found += [(other, each) for each in written] or [(other, None)]
            self._imports[file] = found
        return self._imports[file]

    def _strangers(self, file: str) -> list[str]:
        """Those with an import that leads nowhere, or here once `sys.path` is extended."""
        if file not in self._unlinked:
            stem, index = importable(file)[1], self.entry_points.index
            likely = (each for each in self._graph.edges if stem in index.imports_of(each))
            self._unlinked[file] = [
                other
                for other in likely
                if not self._graph.is_test(other)
                and any(
                    _may_mean(module, members, file) and not self._graph.leads_to(other, line)
                    for line in index.imports_of(other).split("\n")
                    for module, *members in [line.split() or [""]]
                )
            ]
        return self._unlinked[file]

    def _searches(self, file: str) -> Iterator[Part]:
        """The code that may take any name from the module, as `getattr` does."""
        if self._text(file).reads_itself:
            yield Part(file)
        stem = importable(file)[1]
        for importer, each in self._importers(file):
            text = self._text(importer)
            if each is None:
                yield Part(importer)
            elif stem in (each.member, each.module.rpartition(".")[2] * (not each.member)):
                uses = [e.end() for e in text.uses(each.bound)]
                bare = [e for e in uses if not re.match(r"\.(?!__dict__)", text.code[e : e + 9])]
                yield from (self._part_at(importer, e)._replace(method="") for e in bare)
                hands_on = importer.endswith(PACKAGE_FILE) or self.entry_points.is_open(importer)
                if text.reads_itself or (hands_on and not uses):
                    yield Part(importer)

    def _has_named_sibling(self, part: Part, block: Block) -> bool:
        """If the project spells out what it takes from a module, it would spell out this too."""
        names = {e.name for e in self._text(part.file).definitions if e.keyword == block.keyword}
        for importer, each in self._importers(part.file):
            text = self._text(importer)
            if each and each.member in names:
                return True
            if each and any(f"{each.bound}.{name}" in text.code for name in names):
                return True
        return False

    def _is_launched(self, part: Part) -> bool:
        """A config or a command names it, or a base keeps a list of its subclasses."""
        points = self.entry_points
        if part.is_demo:
            return points.is_commanded(part.file)
        if not (block := self._block(part)):
            return False
        if any(self._is_path_to(each, part) for each in points.configured(part.name, part.file)):
            return True
        commands = (each for _, each in points.launch_files.commands(part.name))
        if any(self._is_path_to(each, part, bare=self._is_searched(part)) for each in commands):
            return True
        return self._is_listed(part.file, block, set())

    def _strings(self, part: Part) -> Iterator[Part]:
        """A bare name counts only where something looks names up in that module."""
        for file in self.entry_points.near(part.file) if self._block(part) else ():
            for offset, each in self._text(file).strings(part.name):
                if self._is_path_to(each, part, bare=self._is_searched(part)):
                    yield self._part_at(file, offset)._replace(method="")

    def _is_searched(self, part: Part) -> bool:
        return any(any(self._searches(file)) for file, _ in self._bindings(part))

    @staticmethod
    def _is_path_to(text: str, part: Part, *, bare: bool = True) -> bool:
        """After the module, or after a package that may hand its names on."""
        *path, name = re.split("[.:]+", text.replace(".py:", ":").replace("/", "."))
        leading = Path(part.file).with_suffix("").parts
        return name == part.name and (path[-1] in leading if path else bare)

    def _is_listed(self, file: str, block: Block, seen: set[Block]) -> bool:
        span = bases_of(block)
        names = set(re.findall(r"\w+", block.code[span.start : span.stop]))
        texts = [(each, self._text(each)) for each in self.entry_points.near(file)] if names else []
        if any(f"{name}.__subclasses__" in text.text for _, text in texts for name in names):
            return True
        seen.add(block)
        return block.mentions(_LISTS_HEIRS) or any(
            self._is_listed(other, base, seen)
            for other, text in texts
            if any(f"class {name}" in text.text for name in names)
            for base in text.definitions
            if base.name in names and base not in seen
        )

    def _block(self, part: Part) -> Block | None:
        definitions = self._text(part.file).definitions if part.name else ()
        return next((each for each in definitions if each.name == part.name), None)


def _may_mean(module: str, members: list[str], file: str) -> bool:
    dotted = ".".join(importable(file)).replace(sep, ".")
    return any(dotted.endswith(f".{module}.{each}".rstrip(".")) for each in ("", *members))
