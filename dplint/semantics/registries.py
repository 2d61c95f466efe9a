"""What a name that is given as a string stands for: in a registry, a module or an object."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice, product
from pathlib import Path

import libcst as cst

from dplint.index.statements import STAR, statements
from dplint.libraries import registries
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.attributes import member
from dplint.semantics.calls import called_names, invoke
from dplint.semantics.classes import method
from dplint.semantics.containers import elements, lookup
from dplint.semantics.decorators import applications
from dplint.semantics.memo import memoized
from dplint.semantics.project import Project
from dplint.semantics.registrations import Registry, entries, named_entries, registry_of
from dplint.semantics.results import returned_values
from dplint.semantics.tree import argument_node, receiver, walk
from dplint.semantics.values import (
    ALWAYS,
    Class,
    Collection,
    Constant,
    Frame,
    Function,
    Instance,
    Key,
    Library,
    ModuleValue,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    only,
    union,
    unknown_at,
)
from dplint.semantics.variables import module_member

_CASES: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "upper": str.upper,
    "capitalize": str.capitalize,
}


def names_in(values: Iterable[Value], depth: int = limits.NESTING) -> list[Hashable]:
    """The strings that the values can be, also by joining. `Key.ANY` stands for unknown ones."""
    found: list[Hashable] = []
    for value in values:
        if isinstance(value, Constant):
            found += [value.value] * isinstance(value.value, str)
        elif isinstance(value, Opaque):
            found += _computed_names(value.site, depth - 1) if depth else [Key.ANY]
    return list(dict.fromkeys(found))


def _computed_names(site: Site, depth: int) -> list[Hashable]:
    def names(node: cst.CSTNode) -> list[Hashable]:
        if isinstance(node, cst.FormattedStringText):
            return [node.value]
        inner = node.expression if isinstance(node, cst.FormattedStringExpression) else node
        return names_in(site.at(inner).values(), depth) or [Key.ANY]

    node, change = site.node, _CASES.get(site.name)
    if isinstance(node, cst.FormattedString):
        parts: list[cst.CSTNode] = [*node.parts]
    elif isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Add):
        parts = [node.left, node.right]
    elif change and (owner := receiver(node)):
        return [change(each) if isinstance(each, str) else each for each in names(owner)]
    else:
        return [Key.ANY]
    ways = zip(product(*map(names, parts)), range(limits.VALUES), strict=False)
    return [Key.ANY if Key.ANY in way else "".join(map(str, way)) for way, _ in ways]


def call_result(call: Site) -> Values:
    """Empty for a call that is no lookup, or that finds nothing."""
    look_up = _LOOKUPS.get(call.name)
    given = given_to(call) if look_up else []
    return look_up(call, given) if look_up and given else {}


def item(site: Site, owners: Values, key: Site) -> Values:
    """Of a registry object, `globals()`, `vars(module)` or `module.__dict__`."""
    found = []
    for owner in owners:
        if registry := registry_of(owner):
            found.append(_registered(registry, names_in(key.values()), site))
        elif isinstance(owner, Opaque):
            found += (_members(each, key, site) for each in _namespace_owners(owner))
    return union(found)


def _namespace_owners(namespace: Opaque) -> Iterable[Value]:
    site, node = namespace.site, namespace.site.node
    if namespace.name == "builtins.globals()":
        return [ModuleValue(site.scope.module.path)]
    if isinstance(node, cst.Attribute) and node.attr.value == "__dict__":
        return [each for each in site.at(node.value).values() if isinstance(each, ModuleValue)]
    given = given_to(site) if namespace.name == "builtins.vars()" else []
    return [v for each in given for v in each.values() if isinstance(v, ModuleValue)]


def _registered(registry: Registry, keys: list[Hashable], site: Site) -> Values:
    root = site.analysis.root_frame
    return union(chosen(entries(root, registry, key), site) for key in keys)


def registered_as(name: str, asker: Site) -> Values:
    """The classes and functions that the project registers under a name, as mmcv does it."""
    return union(each.values() for each in named_entries(asker.analysis.root_frame, name))


def _get(call: Site, given: list[Site]) -> Values:
    owner = receiver(call.node)
    return item(call, call.at(owner).values(), given[0]) if owner and len(given) == 1 else {}


def _getattr(call: Site, given: list[Site]) -> Values:
    if len(given) < 2 or called_names(call) != ["builtins.getattr"]:
        return {}
    owners = given[0].values()
    if any(isinstance(each, Opaque) and not _is_own_module(each) for each in owners):
        return {}
    here = ModuleValue(call.scope.module.path)
    found = union(_members(here if type(v) is Opaque else v, given[1], call) for v in owners)
    is_open = any(isinstance(each, Opaque) and each.site == call for each in found)
    if is_open and len(found) == 1:
        return {}
    return union([found, *(each.values() for each in given[2:] if is_open)])


def _is_own_module(value: Opaque) -> bool:
    node = value.site.node
    return isinstance(node, cst.Subscript) and value.site.code() == "sys.modules[__name__]"


def _eval(call: Site, given: list[Site]) -> Values:
    is_builtin = type(call.node) is cst.Call and type(call.node.func) is cst.Name
    names = names_in(given[0].values()) if is_builtin else []
    if not names or not all(isinstance(each, str) and each.isidentifier() for each in names):
        return {}
    return _members(ModuleValue(call.scope.module.path), given[0], call)


def _members(owner: Value, key: Site, site: Site) -> Values:
    """Under an unknown name, another module is taken to give one of its classes."""
    found = []
    for name in names_in(key.values()) or [Key.ANY]:
        if isinstance(name, str):
            found.append(member(owner, name, site))
            continue
        found.append(only(Opaque(site, "builtins.getattr()")))
        if isinstance(owner, ModuleValue) and owner.path != site.scope.module.path:
            found.append(_classes_in(site.analysis.root_frame, owner.path))
    return union(found)


@memoized(lambda *_: {}, exact=True)
def _classes_in(root: Frame, path: Path) -> Values:
    """Those that a module defines, and that a package imports."""
    named = list(islice(_class_names(root.analysis.project, path, set()), limits.REGISTERED + 1))
    found = (module_member(root, *each) for each in named if len(named) <= limits.REGISTERED)
    return {each: ALWAYS for each in union(found) if isinstance(each, Class)}


def _class_names(project: Project, path: Path, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    """Told from the text, so that a package that is too large is given up before it is parsed."""
    if path.suffix != ".py" or path in seen:
        return
    seen.add(path)
    module = project.module(path)
    yield from ((path, each.name) for each in module.scope.outlined if each.is_class)
    imports = project.index.imports_of(str(path)) if path.stem == "__init__" else ""
    for level, name, members in statements(imports):
        if members and (inner := project.locate(module, name, level)):
            yield from ((inner, each) for each in members if each[0].isupper())
            yield from _class_names(project, inner, seen) if STAR in members else ()


def _import(call: Site, given: list[Site]) -> Values:
    if "importlib.import_module" not in called_names(call):
        return {}
    found = []
    for name in names_in(given[0].values()):
        if not isinstance(name, str) or not name.replace(".", "").isidentifier():
            found.append(only(Opaque(call, "importlib.import_module()")))
            continue
        packages = names_in(given[1].values()) if given[1:] and name[0] == "." else []
        whole = next((each + name for each in packages if isinstance(each, str)), name)
        plain = whole.lstrip(".")
        path = call.analysis.project.locate(call.scope.module, plain, len(whole) - len(plain))
        found.append(only(ModuleValue(path) if path else Library(whole)))
    return union(found)


def _build(call: Site, given: list[Site]) -> Values:
    owner = receiver(call.node)
    owners = call.at(owner).values() if owner else {}
    kept = (
        v for v in owners if type(v) is not Instance or method(v, registries.BUILDING_REGISTRAR)
    )
    return _built_by(filter(None, map(registry_of, kept)), given[0], call)


def _build_from_cfg(call: Site, given: list[Site]) -> Values:
    """A project's copy of it is taken for the same."""
    owners = (value for each in argument_sites(call, "registry", 1) for value in each.values())
    return _built_by(filter(None, map(registry_of, owners)), given[0], call)


def _pipeline(call: Site, given: list[Site]) -> Values:
    """Calling it calls each of its steps, so it stands for them."""
    if not registries.PIPELINES.has_any(called_names(call)):
        return {}
    steps = (each if isinstance(each, Site) else None for each, _ in elements(given[0].values()))
    known = [Registry(word) for word in registries.PIPELINE_REGISTRIES]
    found = union(_built_by(known, each, call) for each in [*filter(None, steps)] or given[:1])
    return union([found, unknown_at(call)]) if found else {}


def _built_by(known: Iterable[Registry], spec: Site, call: Site) -> Values:
    def registered(registry: Registry) -> Callable[[list[Hashable]], Values]:
        return lambda keys: union(_buildable(registry, key, call) for key in keys)

    found = union(_built(spec, call, registered(each)) for each in known)
    return {} if all(isinstance(each, Opaque) for each in found) else found


def _buildable(registry: Registry, key: Hashable, call: Site) -> Values:
    """An unknown key comes from a config, so it stands for the classes that some config picks."""
    found = _registered(registry, [key], call)
    classes = [each for each in found if isinstance(each, Class)] if key is Key.ANY else []
    # A project that ships no such choice leaves all of them to its users.
    project = call.analysis.project
    if not any(project.setting_to(each.scope.name, registries.TYPE_KEY) for each in classes):
        return found
    return {each: when for each, when in found.items() if each not in classes or _is_picked(each)}


def _is_picked(cls: Class) -> bool:
    """Its name, or one that it is registered under, is the value of some setting."""
    project, home = cls.analysis.project, cls.scope.module.path
    given = (part for each in applications(cls.scope, cls.outer) for part in walk(each.node))
    labels = [each.raw_value for each in given if isinstance(each, cst.SimpleString)]
    return bool(project.setting_to(cls.scope.name)) or any(
        not each.isidentifier() or {*project.setting_to(each)} - {home} for each in labels
    )


def built(spec: Site) -> Values:
    """What a library makes of a mapping such as `dict(type="Name", size=3)`."""

    def registered(keys: list[Hashable]) -> Values:
        return union(registered_as(each, spec) for each in keys if isinstance(each, str))

    return _built(spec, spec, registered)


def _built(spec: Site, site: Site, registered: Callable[[list[Hashable]], Values]) -> Values:
    found: list[Values] = []
    for mapping, conditions in spec.values().items():
        if isinstance(mapping, Constant):
            continue
        kinds = chosen(lookup(only(mapping), registries.TYPE_KEY), spec)
        makers = [each for each in kinds if isinstance(each, Class | Function)]
        arguments = tuple(_keywords(mapping, spec))
        for maker in [*makers, *registered(names_in(kinds))] or [Opaque(site)]:
            if isinstance(maker, Class):
                found.append({Instance(maker, site, arguments): conditions})
            else:
                results = union(map(returned_values, invoke(maker, site, arguments)))
                found.append(results or unknown_at(site))
    return union(found)


def _keywords(mapping: Value, spec: Site) -> Iterator[Site]:
    """One by one where they are plain, so that the mappings of a list are not mixed up."""
    listed = mapping.entries if isinstance(mapping, Collection) else ()
    if listed and all(str(key).isidentifier() and site and not when for key, site, when in listed):
        for key, site, _ in reversed(listed):
            if site and key != registries.TYPE_KEY:
                yield site.at(argument_node(site.node, str(key)))
    else:
        yield spec.at(argument_node(spec.node, star="**"))


_LOOKUPS: dict[str, Callable[[Site, list[Site]], Values]] = {
    "get": _get,
    "getattr": _getattr,
    "eval": _eval,
    "import_module": _import,
    "build": _build,
    **dict.fromkeys(registries.BUILDERS.words, _build_from_cfg),
    **dict.fromkeys(registries.PIPELINES.words, _pipeline),
}
