"""A loader's arguments, scenario by scenario."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries import options
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.options.cases import of_choices, taking
from dplint.pipeline.options.scenarios import Basis, Case, Scenario, together
from dplint.pipeline.options.settings import branches_to, demands, is_later, is_taken_out
from dplint.semantics.memo import memoized
from dplint.semantics.tree import dotted, last_name, words
from dplint.semantics.values import Choice, Constant, Site

_OWNERS = frozenset({"self", "args", "opt", "cfg", "config", "hparams", "None", "True", "False"})
_TEST_CODE = re.compile(r"(?m)^ *(import [\w, ]*pytest\b|from pytest\b|class \w+\([^:]*TestCase\b)")


def call_of(loader: Loader) -> Site:
    """The call that the library's class receives: for a subclass, that in its constructor."""
    last = loader.arguments[-1] if loader.arguments else loader.site
    parent = last.scope.parent_of(last.node)
    return last.at(parent) if loader.arguments and parent else loader.site


@memoized(lambda loader, _: [Case(loader.site, Basis.UNKNOWN, None)])
def option_cases(loader: Loader, name: str) -> list[Case]:
    call = call_of(loader)
    choices = list(_in_force(loader.choices(name), call))
    sites = (source for source, _ in choices if isinstance(source, Site))
    spread = [each for each in sites if not call.scope.is_inside(each.node, call.node)]
    # A later store may have hidden the entry that the call gets.
    if spread and (is_taken_out(name, call) or any(is_later(each, call) for each in spread)):
        return [Case(call, Basis.UNKNOWN, None)]
    default = Case(call, Basis.FIXED, Constant(options.DEFAULTS.get(name)))
    return of_choices(choices, call, [default])


def _in_force(choices: list[Choice], call: Site) -> Iterator[Choice]:
    """Without the stores into `**options` that come too late, and what a store replaces."""
    spread = {dotted(each.value) for each in getattr(call.node, "args", ()) if each.star == "**"}
    for choice in choices:
        source = choice.source
        if not (isinstance(source, Site) and _is_stored_in(spread, source, call)):
            yield choice
        elif is_later(call, source):
            yield choice
            if not branches_to(source, call):
                return
        elif not choice.conditions or call.scope.loops_around(call.node):
            yield choice


def _is_stored_in(variables: set[str], value: Site, call: Site) -> bool:
    """By `options[key] = value` or `options.update(...)`, in the function that makes the call."""
    if value.frame is not call.frame:
        return False
    changes = (each for name in variables for each in call.scope.changes.get(name, ()))
    return any(
        last_name(each) == "update" and call.scope.is_inside(value.node, each)
        if isinstance(each, cst.Call)
        else each.value is value.node
        for each in changes
    )


def scenarios_building(loader: Loader) -> list[Scenario]:
    call = call_of(loader)
    found = taking(branches_to(call))
    given = {word for each in loader.arguments for word in words(each.node).split()} - _OWNERS
    for demand in demands(call):
        assert isinstance(demand.test, Site)
        about = words(demand.test.node)
        if given.isdisjoint(about.split()) and not hints.LOADER_OPTION.search(about):
            continue
        # One that cannot be met has been misread, as the check in a constructor's other branch.
        found = together(found, taking([demand])) or found
    return found


def argument_site(loader: Loader, name: str) -> Site:
    """The place to show for an option: its argument if the file has it, or else the loader."""
    for site in loader.sites(name)[:1]:
        parent = site.scope.parent_of(site.node)
        if site.frame is loader.site.frame and isinstance(parent, cst.Arg | cst.DictElement):
            is_in_call = site.scope.is_inside(site.node, loader.site.node)
            return site.at(parent) if is_in_call or loader.keyword(name) != name else loader.site
    return loader.site


def is_in_test(site: Site) -> bool:
    """Tests build wrong loaders on purpose, and are called `test` without evaluating anything."""
    module = site.scope.module
    if module.path.name.startswith("test_") and "tests" in module.path.parts[-4:]:
        return True
    return module.scope.may_mention(_TEST_CODE)
