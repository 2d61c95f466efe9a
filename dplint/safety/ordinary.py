"""Whether a program is written in the words of ordinary training, and decides nothing by results.

The other proofs follow objects. This one bounds what the code that they do not follow can do.
"""

from __future__ import annotations

import re

import libcst as cst

from dplint import libraries
from dplint.libraries import effects
from dplint.libraries import ordinary as known
from dplint.pipeline.data.library import is_model
from dplint.pipeline.data.loaders import loader_of
from dplint.safety.counters import is_counter
from dplint.safety.sites import axis_of, is_never_assigned, is_options, possible_values
from dplint.semantics.arguments import given_to
from dplint.semantics.attributes import stores
from dplint.semantics.bindings import EACH, Kind
from dplint.semantics.calls import called_names, function_values
from dplint.semantics.classes import library_bases, method
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.names import Definition
from dplint.semantics.references import references, routes
from dplint.semantics.stores import class_definitions, stored_definitions
from dplint.semantics.tree import children, code, dotted, receiver, subscript_key, walk
from dplint.semantics.uses import entered_by
from dplint.semantics.values import (
    Class,
    Collection,
    Constant,
    Instance,
    Library,
    ModuleValue,
    Opaque,
    Site,
    Value,
    library_name,
)

_STATEMENTS = (
    *(cst.Import, cst.ImportFrom, cst.FunctionDef, cst.ClassDef, cst.SimpleStatementLine),
    *(cst.Assign, cst.AnnAssign, cst.AugAssign, cst.Expr, cst.Return, cst.Pass, cst.With),
    *(cst.For, cst.While, cst.If, cst.Break, cst.Continue, cst.Assert, cst.Raise, cst.Try),
)
_ALIAS_OF_A_FIX = re.compile(r"^_?(dplint_|Dplint)*")
_TESTS = (cst.If, cst.While, cst.IfExp, cst.Assert, cst.CompIf)


def is_ordinary(site: Site) -> bool:
    """Of one node. Those below it are asked by themselves."""
    node = site.node
    if node is site.scope.node:
        return _is_ordinary_definition(site)
    if isinstance(node, cst.BaseStatement | cst.BaseSmallStatement) and not isinstance(
        node, _STATEMENTS
    ):
        return False
    if isinstance(node, _TESTS):
        return _is_steady(site.at(node.test), set())
    if isinstance(node, cst.BooleanOperation):
        return _is_steady(site.at(node.left), set())
    if isinstance(node, cst.UnaryOperation):  # A loss is NaN if a batch has no other label.
        return site.code() != "-100"
    if isinstance(node, cst.Try):
        return not node.finalbody and all(code(each.body) == "raise" for each in node.handlers)
    if isinstance(node, cst.AssignTarget) and isinstance(node.target, cst.Subscript):
        # Which rows of a table are filled in may depend on the samples that came.
        stored = cst.ensure_type(site.scope.parent_of(node), cst.Assign).value
        is_named = isinstance(subscript_key(node.target), cst.SimpleString)
        return is_named and _is_steady(site.at(stored), set())
    if isinstance(node, cst.For | cst.CompFor) and _runs_own_code(site.at(node.iter)):
        return False
    if isinstance(node, cst.Call):
        return _is_ordinary_call(site, node)
    return not isinstance(node, cst.Name | cst.Attribute) or _is_ordinary_word(site)


def is_known_call(call: Site) -> bool:
    """The function is an ordinary word, and so are the arguments that it is given."""
    return is_ordinary(call) and is_ordinary(call.at(cst.ensure_type(call.node, cst.Call).func))


def _runs_own_code(iterated: Site) -> bool:
    """As a dataset does that is read without a loader, where no call shows it."""
    return any(isinstance(each, Instance) for each in possible_values(iterated))


def _is_ordinary_definition(site: Site) -> bool:
    """No method runs at a time that the proofs do not know of."""
    scope, owner = site.scope, site.frame.receiver
    if scope.name in known.RESERVED:
        return False
    if not isinstance(owner, Instance):
        return True
    if scope.name.endswith("__"):
        return scope.name in effects.ORDINARY_HOOKS
    bases = library_bases(owner.cls)
    is_hook = scope.name == "forward" or (
        scope.name in known.LIGHTNING_HOOKS and libraries.LIGHTNING_MODULES.has_any(bases)
    )
    has_hooks = not all(each in effects.PLAIN_BASES | effects.STREAM_BASES for each in bases)
    is_own = scope.name not in known.MEMBERS and bool(references(site.frame).calls)
    return is_hook or not has_hooks or is_own


def _is_ordinary_call(call: Site, node: cst.Call) -> bool:
    if call.name in ("parameters", "state_dict"):
        around = (call.at(each) for each, _ in call.scope.ancestors(node))
        taker = next((each for each in around if isinstance(each.node, cst.Call)), call)
        return known.WEIGHT_TAKERS.has_any(called_names(taker))
    if call.name in known.CONVERSIONS and _converts_a_model_midway(call):
        return False
    if _extends_a_model(call) or _saves_data(call):
        return False
    if entered_by(call) or not possible_values(call.at(node.func)):
        return True
    names = called_names(call)
    unnamed = sum(not each.keyword for each in node.args)
    words = [each.rpartition(".")[2] for each in names] or [call.name]
    if any(unnamed > known.POSITIONS.get(each, unnamed) for each in words):
        return False
    if any(_is_renamed(each, call) for each in function_values(call)):
        return False
    if call.name in known.ITERATING and any(map(_runs_own_code, given_to(call))):
        return False
    if known.LAYERS_WITH_AN_AXIS.has_any(names):
        return not node.args if call.name == "Flatten" else axis_of(call, 0) == 1
    if call.name in ("LayerNorm", "RMSNorm"):
        axes = (v for each in given_to(call)[:1] for v in each.values())
        if any(isinstance(each, Collection) for each in axes):  # One may be that of the rows.
            return False
    if call.name in known.SEEDINGS:
        given = sources(given_to(call))
        if not given.complete or any(known.CLOCKS.has_any(called_names(each)) for each in given):
            return False
    if call.name == "map":
        return all(each.name in known.MAPPED for each in given_to(call)[:1])
    if call.name == "hash":  # As the fixes write it. That of a text differs by process.
        return any(call.at(each).name in known.SEEDINGS for each, _ in call.scope.ancestors(node))
    if call.name == "open":  # For reading.
        return len(node.args) == 1
    if call.name == "getattr":  # Only for an attribute that the object may not have yet.
        return len(node.args) == 3 and call.scope.is_self(node.args[0].value)
    if names and all(each == "builtins.dict" for each in names):
        return True
    keywords = {each.keyword.value for each in node.args if each.keyword}
    keywords -= {"inplace"} if call.name in known.IDEMPOTENT else set()
    return known.KEYWORDS.issuperset(keywords) and not any(each.star for each in node.args)


def _is_renamed(function: Value, call: Site) -> bool:
    """The proofs find a library's classes and functions by their own names."""
    if not isinstance(function, Library) or function.name in libraries.DATA_PARALLEL:
        return False
    word = function.name.rpartition(".")[2]
    is_free = word in known.ELEMENTWISE | known.LOSSES
    return not is_free and word not in (call.name, _ALIAS_OF_A_FIX.sub("", call.name))


def _converts_a_model_midway(call: Site) -> bool:
    """A model is converted in place, so only code that runs once may do that."""
    owner = receiver(call.node)
    if owner is None or not any(map(is_model, call.at(owner).values())):
        return False
    sites = (each for route in routes(call) or [call.stack()] for each in route)
    return any(
        each.scope.loops_around(each.node) or (each.scope.owner and each.scope.name != "__init__")
        for each in sites
    )


def _extends_a_model(call: Site) -> bool:
    """A wrapper or an optimizer that was made before knows nothing of the new layers."""
    owner = receiver(call.node) if call.name in effects.FILLS else None
    return owner is not None and any(map(is_model, call.at(owner).values()))


def _saves_data(call: Site) -> bool:
    """A loader or a dataset is saved with all that a pass has done to it."""
    parts = (n for each in given_to(call)[:1] for n in walk(each.node) if call.name == "save")
    owners = (cst.Attribute, cst.Call)
    held = (each for each in parts if not isinstance(call.scope.parent_of(each), owners))
    values = (value for each in held if dotted(each) for value in call.at(each).values())
    return any(loader_of(e) or (isinstance(e, Instance) and not is_model(e)) for e in values)


def _is_ordinary_word(site: Site) -> bool:
    node, scope = site.node, site.scope
    if any(each.target is node for each in scope.all_bindings):
        return not isinstance(node, cst.Attribute) or _is_ordinary_store(site, node)
    names = (each.name for each in possible_values(site) if isinstance(each, Library))
    is_package = isinstance(scope.parent_of(node), cst.Attribute)
    if not is_package and not all(each in known.NAMES for each in names):
        return False
    if not isinstance(node, cst.Attribute) or site.name in known.MEMBERS:
        return True
    return all(_has_member(each, site) for each in possible_values(site.at(node.value)))


def _is_ordinary_store(target: Site, node: cst.Attribute) -> bool:
    is_reseeding = target.name == "state" and target.at(node.value).name == "bit_generator"
    return target.is_own_attribute or target.name in known.SETTINGS or is_reseeding


def _has_member(owner: Value, read: Site) -> bool:
    """Of its own, and not from a library's class."""
    if isinstance(owner, Instance):
        is_defined = method(owner, read.name) or stores(owner, read.name) or class_definitions(read)
        return bool(is_defined) or is_never_assigned(read)
    if isinstance(owner, Opaque) and isinstance(
        owner.site.node, cst.Param
    ):  # The options of `main`.
        found = references(owner.site.frame)
        return found.is_complete and not found.calls and not read.is_called
    return isinstance(owner, Library | ModuleValue | Class | Constant) or is_options(owner)


def _is_steady(site: Site, seen: set[Site]) -> bool:
    """Whether it follows from settings, sizes and counters, and not from data or results."""
    node = site.node
    if site in seen or (code(node).endswith((" is None", " is not None")) and _is_simple(node)):
        return True
    seen.add(site)
    if isinstance(node, cst.Call):
        return _is_steady_call(site, node, seen)
    if not isinstance(node, cst.Name | cst.Attribute):
        return all(_is_steady(site.at(each), seen) for each in children(node))
    if all(isinstance(each, Library) for each in possible_values(site)):
        return True
    found = stored_definitions(site)
    if not found and isinstance(node, cst.Attribute):
        return is_never_assigned(site) or _is_steady(site.at(node.value), seen)
    is_filled = code(node) in site.scope.changes and not all(map(is_options, site.values()))
    is_parser = any(library_name(each).startswith("argparse.") for each in site.values())
    return (is_parser or not is_filled) and all(_is_steady_source(each, seen) for each in found)


def _is_simple(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Comparison) and len(node.comparisons) == 1


def _is_steady_call(call: Site, node: cst.Call, seen: set[Site]) -> bool:
    given = given_to(call)
    if call.name == "hasattr" or not possible_values(call.at(node.func)):
        return True
    if call.name == "len" and given:
        values = possible_values(given[0])
        is_data = all(loader_of(each) or isinstance(each, Instance) for each in values)
        return is_data or given[0].is_own_attribute or _is_steady(given[0], seen)
    if frames := entered_by(call):
        return all(_is_steady(each, seen) for frame in frames for each in frame.returned())
    is_library = all(map(library_name, function_values(call)))
    is_function = all(isinstance(each, Library) for each in function_values(call))
    given = given[1:] if call.name == "getattr" else given
    is_known = call.name in known.STEADY_CALLS and (is_function or call.name == "parse_args")
    return is_library and is_known and all(_is_steady(each, seen) for each in given)


def _is_steady_source(definition: Definition, seen: set[Site]) -> bool:
    binding, target = definition.binding, definition.target
    if EACH in binding.path:
        return is_counter(binding, target)
    given = assigned(definition)
    if binding.kind is Kind.PARAMETER and not given:  # A launcher gives it, or nothing calls it.
        return not target.scope.owner and routes(target) is not None
    return all(_is_steady(each, seen) for each in given if each != target)
