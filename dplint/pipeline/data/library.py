"""What torch and the frameworks around it return, for the analysis of values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries import objects
from dplint.libraries.names import Names
from dplint.libraries.rows import TABLE
from dplint.pipeline.data import declarations
from dplint.pipeline.data.loaders import loader_of
from dplint.semantics.arguments import argument_values, arguments_of, given_to, passed_sites
from dplint.semantics.calls import setup_frames
from dplint.semantics.classes import library_bases, method
from dplint.semantics.containers import lookup
from dplint.semantics.tree import dotted, last_name, receiver
from dplint.semantics.values import (
    Collection,
    Entry,
    Instance,
    Key,
    Opaque,
    Site,
    Value,
    Values,
    chosen,
    library_name,
    names_a_class,
    only,
)
from dplint.semantics.variables import parameter_sources


def is_a(value: Value, classes: Names) -> bool:
    """Whether it is an object of one of the library's classes, or of the project's heir of one."""
    if isinstance(value, Instance):
        return classes.has_any(library_bases(value.cls))
    return classes.made(library_name(value))


def is_model(value: Value) -> bool:
    if isinstance(value, Instance):
        bases = library_bases(value.cls)
        return libraries.MODULE_BASES.has_any(bases) or any(map(_is_layer, bases))
    return isinstance(value, Opaque) and value.name.endswith("()") and _is_layer(value.name[:-2])


def _is_layer(name: str) -> bool:
    is_class = names_a_class(name) and "(" not in name
    return name.startswith(objects.LAYER_PACKAGE) and is_class and name not in objects.NOT_LAYERS


def flattened(values: Values, depth: int = 3) -> Iterator[Value]:
    """The values, with each collection replaced by its entries."""
    for value in values:
        if not isinstance(value, Collection):
            yield value
        elif depth:
            for source, _ in lookup(only(value), Key.ANY):
                if isinstance(source, Site):
                    yield from flattened(source.values(), depth - 1)


def passed_values(arguments: Iterable[Site]) -> Iterator[Value]:
    return (value for site in passed_sites(arguments) for value in flattened(site.values()))


class TorchLibrary:
    rows = TABLE
    declared_bases = staticmethod(declarations.declared_bases)
    declared_callable = staticmethod(declarations.declared_callable)

    def result(self, name: str, call: Site) -> Values:
        given = given_to(call)
        if not given:
            return {}
        if name in objects.RETURN_THEIR_ARGUMENTS:
            entries = tuple(Entry(*each) for each in enumerate(given))
            return given[0].values() if len(given) == 1 else only(Collection(entries))
        if name in objects.RETURN_PARTS:
            return only(Collection((Entry(Key.ANY, given[0]),)))
        return {}

    def method_result(self, call: Site) -> Values:
        name, owner = call.name, receiver(call.node)
        if owner is None or name not in libraries.MODULE_METHODS_RETURNING_SELF:
            return {}
        models = call.at(owner).values()
        inherited = not any(isinstance(each, Instance) and method(each, name) for each in models)
        return models if inherited and any(map(is_model, models)) else {}

    def attribute(self, owner: Value, name: str, site: Site) -> Values:
        if name in objects.KEPT_BY_LOADERS and (loader := loader_of(owner)):
            return loader.attribute(name, site)
        if not isinstance(owner, Opaque):
            return {}
        if (kept := objects.KEPT.get(name)) and kept.names.made(owner.name):
            return argument_values(owner.site, name, kept.position)
        parameter = hyperparameter(owner.site, name)
        return chosen(parameter_sources(parameter), owner.site) if parameter else {}

    def delegates(self, wrapper: Value) -> Iterable[Value]:
        if isinstance(wrapper, Instance):
            if forward := method(wrapper, objects.FORWARD):
                return [forward]
            rows = (each for each in objects.HOOKS if is_a(wrapper, each.bases))
            names = (name for each in rows for name in (*each.methods, *each.former))
            return [hook for name in names if (hook := method(wrapper, name))]
        if isinstance(wrapper, Opaque) and objects.CALL_THEIR_ARGUMENTS.made(wrapper.name):
            return passed_values(arguments_of(wrapper.site))
        return []


def hyperparameter(hparams: Site, name: str) -> Site | None:
    """Lightning's `save_hyperparameters` keeps the constructor's arguments in `self.hparams`."""
    node = hparams.node
    if not isinstance(node, cst.Attribute) or node.attr.value != objects.KEPT_ARGUMENTS:
        return None
    for owner in hparams.at(node.value).values():
        for frame in setup_frames(owner)[:1] if isinstance(owner, Instance) else ():
            for parameter in frame.scope.all(cst.Param):
                if parameter.name.value == name and not parameter.star:
                    return frame.at(parameter)
    return None


def is_missing_hyperparameter(read: Site) -> bool:
    """`self.hparams` holds only the constructor's arguments, and none of them has that name."""
    node, owner = read.node, read.frame.receiver
    kept = f"{read.scope.self_name}.{objects.KEPT_ARGUMENTS}"
    if dotted(node) != f"{kept}.{read.name}" or not isinstance(owner, Instance):
        return False
    frames = setup_frames(owner)
    calls = (call for each in frames for call in each.scope.all(cst.Call))
    saves = [each for each in calls if last_name(each) == objects.KEEPS_ARGUMENTS]
    parameters = (parameter for each in frames for parameter in each.scope.all(cst.Param))
    return (
        bool(saves)
        and all(each.keyword for call in saves for each in call.args)
        and not any(each.star == "**" or each.name.value == read.name for each in parameters)
        and not any(kept in each.scope.changes for each in frames)
    )
