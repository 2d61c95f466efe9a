"""The open files and connections that an expression can hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint.libraries import samples as known
from dplint.libraries.samples import HandleKind
from dplint.pipeline.data.storage import Store, lasting_stores
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names, evident_callees, implicit_calls, is_plainly_named
from dplint.semantics.conditions import can_run
from dplint.semantics.dependence import assigned, put_into, sources
from dplint.semantics.names import Definition, definitions, is_assigned_locally
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import dotted, last_name, receiver, subscript_key, words
from dplint.semantics.values import Constant, Frame, Site, constants, library_name

_MOST_EXPRESSIONS = 1500
_TEXTS = (cst.SimpleString, cst.FormattedStringText)
_KEEP_ENTRIES = ("list", "tuple", "dict", "sorted", "tqdm", "OrderedDict")
_NAMES_A_MEMBER = re.compile(r"(?i)key|name|group|split|field|path")
_OPENERS = {word for kind in known.HANDLE_KINDS for word in kind.openers.words}
# An opener that is not the subject of `with`, and whose result is not read on the spot.
_OPENING = re.compile(
    r"(?:=|\[|:|return|else|(?<!load)\()\s*(?!Image\.)(?:[\w.]+(?:\([^()]*\))?\.)?"
    rf"(?:{'|'.join(sorted(_OPENERS - {'Dataset', 'load'}))}|(?<=nc\.)Dataset|(?<=4\.)Dataset)"
    r"\((?![^()\n]*\)\.read)"
    r"|(?:self\.\w+ *= *|\[|append\()(?:np|numpy)\.load\((?![^()\n]*\)[.\[])"
)
_AT_TOP_LEVEL = re.compile(rf"(?m)^\w+ *(?={_OPENING.pattern})")


class Held(NamedTuple):
    """A handle under `nesting` containers. `keeper` is the variable that makes it last."""

    kind: HandleKind
    opening: Site
    nesting: int = 0
    is_view: bool = False
    keeper: Store | None = None


def may_keep_handle(scope: Scope) -> bool:
    """A test of the text alone, with the variables at the top of the scope's module."""
    return scope.may_mention(_OPENING) or scope.module.scope.may_mention(_AT_TOP_LEVEL)


def _nested(found: Iterable[Held], levels: int = 1) -> list[Held]:
    moved = (each._replace(nesting=each.nesting + levels) for each in found)
    return [each for each in moved if each.nesting >= 0]


def _opened_by(call: Site) -> HandleKind | None:
    if not (call.name == "open" or is_plainly_named(call)):
        return None
    names = called_names(call)
    is_method = any(name.startswith("pathlib.") for name in names)
    kind = next((each for each in known.HANDLE_KINDS if each.openers.has_any(names)), None)
    if kind is None and _opens_path(call):
        return known.FILE
    given = argument_values(call, "mode", 0 if is_method else 1) if kind else {}
    modes = constants(given)
    if kind is None or any(re.fullmatch(r"[wax][bt]?", str(mode)) for mode in modes):
        return None
    if Constant("core") in argument_values(call, "driver") or _is_over_bytes(call):
        return None
    if kind is known.LMDB:
        return kind._replace(corrupts=not argument_sites(call, "lock"))
    return kind


def _opens_path(call: Site) -> bool:
    """Only a path's `open` takes the mode first."""
    modes = argument_values(call, "", 0) if call.name == "open" and receiver(call.node) else {}
    return any(Constant(mode) in modes for mode in ("r", "rb", "rt"))


def _is_over_bytes(opening: Site) -> bool:
    given = (*argument_sites(opening, "file", 0), *argument_sites(opening, "fileobj"))
    return any(known.BUFFERS.made(library_name(v)) for site in given for v in site.evident_values())


def file_suffixes(opening: Site) -> set[str]:
    """Those in the strings that the path is made of."""
    parts = sources(argument_sites(opening, "file", 0), into_calls=False)
    texts = (p.node.value for p in parts if isinstance(p.node, _TEXTS))
    return {suffix for text in texts for suffix in re.findall(r"\.\w+", text)}


class HandleTracer:
    """Follows only the handles that are first kept by a store for which `is_early` holds."""

    def __init__(self, is_early: Callable[[Store], bool]) -> None:
        self._is_early = is_early
        self._known: dict[Site, list[Held]] = {}

    def held(self, site: Site) -> list[Held]:
        if site not in self._known:
            self._known[site] = []
            if len(self._known) < _MOST_EXPRESSIONS:
                self._known[site] = list(dict.fromkeys(self._expression(site)))
        return self._known[site]

    def _all(self, sites: Iterable[Site]) -> list[Held]:
        return [each for site in sites for each in self.held(site)]

    def _expression(self, site: Site) -> Iterable[Held]:
        node = site.node
        if isinstance(node, cst.Name | cst.Attribute):
            return self._variable(site)
        if isinstance(node, cst.Call):
            return self._call(site, node)
        if isinstance(node, cst.Subscript):
            return self._entry(site, node)
        if isinstance(node, cst.IfExp):
            return self._all(filter(can_run, map(site.at, (node.body, node.orelse))))
        if isinstance(node, cst.List | cst.Tuple | cst.Dict):
            return _nested(self._all(site.at(each.value) for each in node.elements))
        if isinstance(node, cst.ListComp):
            return _nested(self.held(site.at(node.elt)))
        return _nested(self.held(site.at(node.value))) if isinstance(node, cst.DictComp) else []

    def _variable(self, site: Site) -> Iterator[Held]:
        variable = dotted(site.node)
        if variable and variable == site.scope.self_name:
            return
        for getter in implicit_calls(site.frame) if "." in variable else ():
            if getter.site == site:
                yield from self._returned(getter)
        is_own = "." in variable and is_assigned_locally(site)
        for definition in definitions(site):
            if definition.frame.scope.is_function and (is_own or "." not in variable):
                yield from self._defined(definition)
                yield from _nested(self._all(put_into(variable, definition.target)))
        for store in () if is_own else lasting_stores(site):
            if store.definition:
                yield from self._kept(self._defined(store.definition), store)
            elif store.value:
                yield from self._kept(_nested(self.held(store.value), store.nesting), store)
        if isinstance(site.node, cst.Attribute) and site.name == "root":
            yield from self.held(site.at(site.node.value))

    def _returned(self, frame: Frame) -> Iterator[Held]:
        is_cached = known.MEMOIZERS & {*frame.scope.decorators}
        for site in frame.returned():
            found = self.held(site)
            yield from self._kept(found, Store(site, frame.scope.name)) if is_cached else found

    def _kept(self, found: list[Held], store: Store) -> list[Held]:
        if found and can_run(store.site) and self._is_early(store):
            return [each._replace(keeper=each.keeper or store) for each in found]
        return [each for each in found if each.keeper]

    def _defined(self, definition: Definition) -> list[Held]:
        binding, parts = definition.binding, assigned(definition)
        if binding.kind is Kind.AUGMENTED:
            return self._all(parts[1:])
        if not binding.path or not definition.value:
            return self._all(parts)
        inside = _nested(self.held(definition.value), -len(binding.path))
        if parts == [definition.value]:
            return inside
        # The parts tell which entries are handles, and the whole, what keeps them.
        keepers = {each.opening.node: each.keeper for each in inside}
        found = self._all(parts)
        return [e._replace(keeper=e.keeper or keepers.get(e.opening.node)) for e in found]

    def _entry(self, site: Site, node: cst.Subscript) -> Iterator[Held]:
        key = subscript_key(node)
        for each in self.held(site.at(node.value)):
            if each.nesting:
                yield each._replace(nesting=each.nesting - (key is not None))
            elif each.kind is known.HDF5 and key and (not each.is_view or _is_name(site.at(key))):
                yield each._replace(is_view=True)

    def _call(self, site: Site, node: cst.Call) -> Iterable[Held]:
        if kind := _opened_by(site):
            return [Held(kind, site)]
        if frames := evident_callees(site):
            return [each for frame in frames for each in self._returned(frame)]
        name, owner = last_name(node), receiver(node)
        given = [site.at(each.value) for each in node.args]
        if name in known.STORE_READERS.words and known.STORE_READERS.has_any(called_names(site)):
            return self._all(argument_sites(site, "store", 0))
        if name in known.HANDLE_WRAPPERS.words:
            return [each for each in self._all(given[:1]) if not each.nesting]
        if owner is None:
            levels = {**dict.fromkeys(_KEEP_ENTRIES, 0), "zip": 1, "enumerate": 1}
            inside = (each for each in self._all(given if name in levels else ()) if each.nesting)
            return _nested(inside, levels.get(name, 0))
        return [made for each in self.held(site.at(owner)) for made in _from_method(each, name)]


def _from_method(held: Held, name: str) -> list[Held]:
    if held.nesting:
        levels = {"get": -1, "values": 0, "items": 1}
        return _nested([held], levels[name]) if name in levels else []
    view = held._replace(is_view=True)
    if held.kind is known.HDF5 and name in ("values", "items"):
        return _nested([view], 1 + (name == "items"))
    return [view] if name in held.kind.views else []


def _is_name(key: Site) -> bool:
    """Whether a key picks a member of an HDF5 group, where a number would read data."""
    if isinstance(key.node, cst.BaseString) or key.name in ("str", "format"):
        return True
    loops = (each.binding for each in definitions(key) if each.binding.path == (EACH,))
    over_keys = any(each.value and "keys" in words(each.value) for each in loops)
    return over_keys or bool(_NAMES_A_MEMBER.search(key.name))
