"""Where a variable or an attribute is assigned, and where its object may be filled."""

from __future__ import annotations

import libcst as cst

from dplint.semantics.attributes import methods_using, stores
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import is_member_of_known_object
from dplint.semantics.classes import body_frame, lineage
from dplint.semantics.names import Definition, definitions, final_definitions, is_assigned_locally
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted
from dplint.semantics.values import Class, Frame, Instance, Site, Values

DECLARATIONS = (Kind.IMPORT, Kind.DEFINITION)


def stored_definitions(site: Site) -> list[Definition]:
    """Where a variable, or an attribute of one of the project's objects, was assigned."""
    node, found = site.node, definitions(site)
    if isinstance(node, cst.Attribute) and not (found and is_assigned_locally(site)):
        owners = [each for each in _owner_values(site, node) if isinstance(each, Instance)]
        return found + [each for owner in owners for each in stores(owner, node.attr.value)]
    return found


def _owner_values(site: Site, node: cst.Attribute) -> Values:
    owner = site.at(node.value)
    return owner.values() if is_member_of_known_object(site) else owner.evident_values()


def owners_of(site: Site) -> list[Instance]:
    """The project's objects whose attribute the site reads. A class stands for all of its own."""
    values = _owner_values(site, site.node) if isinstance(site.node, cst.Attribute) else ()
    objects = (Instance(each) if isinstance(each, Class) else each for each in values)
    return [each for each in objects if isinstance(each, Instance)]


def class_definitions(site: Site) -> list[Definition]:
    """What the bodies of the owner's classes assign to the attribute."""
    bodies = (body_frame(cls) for each in owners_of(site) for cls in lineage(each.cls))
    found = (each for body in bodies for each in final_definitions(site.name, body))
    return [each for each in found if each.binding.kind not in DECLARATIONS]


def is_global(definition: Definition) -> bool:
    scope = definition.frame.scope
    return scope.parent is None or dotted(definition.binding.target) in scope.shared_names


def lasting_users(read: Site) -> list[tuple[Frame, str]]:
    """The frames that share an attribute, or a variable of a module, each with its name there."""
    name = read.name
    if isinstance(read.node, cst.Attribute):
        frames = (frame for each in owners_of(read) for frame in methods_using(each, name))
        return [(frame, f"{frame.scope.self_name}.{name}") for frame in frames]
    if not any(each.value and is_global(each) for each in definitions(read)):
        return []
    frames_here = read.analysis.frames_matching(word_pattern(name), read.scope.module)
    return [
        (frame, name)
        for frame in frames_here
        if not frame.scope.parent
        or name not in frame.scope.bindings.keys() - frame.scope.shared_names
    ]
