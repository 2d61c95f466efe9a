"""Where a library's class is built: directly, as a subclass, or through a `partial`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import options
from dplint.libraries.loops import LIGHTNING_DATA_HOOKS
from dplint.libraries.names import Names
from dplint.semantics import limits
from dplint.semantics.arguments import argument_values, arguments_of
from dplint.semantics.callers import in_each_context
from dplint.semantics.calls import callees, function_values, method_frame, setup_frames
from dplint.semantics.classes import family_of, library_bases
from dplint.semantics.conditions import can_run
from dplint.semantics.memo import memoized
from dplint.semantics.patterns import followed_by
from dplint.semantics.tree import last_name, receiver
from dplint.semantics.values import Class, Instance, Opaque, Site, Value, library_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


class Construction(NamedTuple):
    """An object of the library's class `kind`, and the arguments that this class receives."""

    made: Instance | Opaque
    site: Site
    kind: str
    arguments: tuple[Site, ...]


def kind_of(cls: Value, kinds: Names) -> str:
    names = library_bases(cls) if isinstance(cls, Class) else [library_name(cls)]
    return next((name for name in names if name in kinds), "")


def construction_of(value: Value, kinds: Names) -> Construction | None:
    if isinstance(value, Instance):
        return _built(value, value.cls, value.arguments, kinds)
    if not isinstance(value, Opaque) or not isinstance(value.site.node, cst.Call):
        return None
    if options.PARTIALS.made(value.name.removesuffix("()")):
        return _from_partial(value, kinds)
    if not kinds.made(value.name):
        return None
    return Construction(value, value.site, value.name[:-2], arguments_of(value.site))


def _built(
    made: Instance | Opaque, cls: Value, given: tuple[Site, ...], kinds: Names
) -> Construction | None:
    if made.site is None or not (kind := kind_of(cls, kinds)):
        return None
    arguments = base_arguments(Instance(cls, made.site, given)) if isinstance(cls, Class) else given
    return None if arguments is None else Construction(made, made.site, kind, arguments)


def _from_partial(made: Opaque, kinds: Names) -> Construction | None:
    given = arguments_of(made.site)
    overridden = set(map(_keyword, given)) - {""}
    for partial in filter(None, map(_partial_call, function_values(made.site))):
        fixed = (each for each in arguments_of(partial)[1:] if _keyword(each) not in overridden)
        arguments = (*fixed, *given)
        for cls in argument_values(partial, "func", 0):
            if built := _built(made, cls, arguments, kinds):
                return built
    return None


def _partial_call(value: Value) -> Site | None:
    return value.site if isinstance(value, Opaque) and options.PARTIALS.made(value.name) else None


def _keyword(site: Site) -> str:
    keyword = cst.ensure_type(site.node, cst.Arg).keyword
    return keyword.value if keyword else ""


def base_arguments(instance: Instance) -> tuple[Site, ...] | None:
    """What the constructor of an object's library base receives, if it is seen to be called."""
    frames = setup_frames(instance)
    for call in (call for frame in frames for call in frame.calls()):
        owner = receiver(call.node)
        if owner and call.name == "__init__" and not callees(call):
            return arguments_of(call)[last_name(owner) != "super" :]
    return None if frames else instance.arguments


def builds_of(
    analysis: Analysis, kinds: Names, keywords: tuple[str, ...]
) -> Iterator[Construction]:
    """The file's calls that build one of `kinds`, once for each chain of calls that leads there.

    A class that is handed around as a value is noticed where it is called with one of `keywords`.
    """
    names = names_for(analysis, kinds)
    pattern = followed_by(r"\s*[(\[]", *names) + "|" + followed_by(r"\s*=", *keywords)
    for frame in analysis.frames_matching(re.compile(pattern)):
        for call in frame.calls():
            given = map(_keyword, arguments_of(call))
            is_named = call.name in names or _table_of(call) in names
            if (is_named or any(k in keywords for k in given)) and _builds(call, kinds):
                for site in filter(can_run, _with_heirs(in_each_context(call))):
                    found = (construction_of(value, kinds) for value in site.values())
                    yield from (each for each in found if each and each.site == site)
    if analysis.configs.is_launched:
        built = analysis.configs.built_here(class_names(analysis, kinds), analysis.root_frame)
        yield from filter(None, (construction_of(each, kinds) for each in built))


def _table_of(call: Site) -> str:
    """`KINDS` in `KINDS[name](...)`."""
    function = cst.ensure_type(call.node, cst.Call).func
    return last_name(function.value) if isinstance(function, cst.Subscript) else ""


def _with_heirs(sites: list[Site]) -> list[Site]:
    """Chains of calls that differ only far from the site are much the same for a subclass."""
    inherited: dict[Hashable, Site] = {}
    for site in chain(*map(_for_heirs, sites), *map(_for_configured, sites)):
        stack = site.stack()
        near = (each.node for each in stack[: limits.NEAR_CALLS])
        inherited.setdefault((stack[-1].frame.receiver, *near), site)
    return [*sites, *list(inherited.values())[: limits.CALLERS]]


def _for_heirs(site: Site) -> Iterator[Site]:
    """A method that nobody is seen to call also runs for subclasses, with what they supply."""
    root, *inner = reversed(site.stack())
    owner = root.frame.receiver
    if not isinstance(owner, Instance) or owner.site or root.scope.name == "__init__":
        return
    for heir in family_of(owner.cls)[1:]:
        yield from _run_on(Instance(heir), root, inner)


def _for_configured(site: Site) -> Iterator[Site]:
    """Lightning calls the hooks of a data module that a config builds, whoever else calls them."""
    stack = site.stack()
    for position, root in enumerate(stack):
        owner = root.frame.receiver
        if root.scope.name in LIGHTNING_DATA_HOOKS and isinstance(owner, Instance) and owner.site:
            if site.analysis.project.configs_with(owner.cls.scope.name):
                for made in site.analysis.configs.objects_of(owner.cls):
                    if made != owner:
                        yield from _run_on(made, root, stack[:position][::-1])
            return


def _run_on(made: Instance, root: Site, inner: list[Site]) -> list[Site]:
    """The end of the same chain of calls, if its first method is called on another object."""
    start = method_frame(made, root.scope.name)
    sites = [start.at(root.node)] if start and start.scope is root.scope else []
    for step in inner:
        frames = (each for call in sites for each in callees(call) if each.scope is step.scope)
        sites = [frame.at(step.node) for frame in frames]
    return sites


def _builds(call: Site, kinds: Names) -> bool:
    for value in function_values(call):
        partial = _partial_call(value)
        classes = argument_values(partial, "func", 0) if partial else [value]
        if any(kind_of(each, kinds) for each in classes):
            return True
    return False


def names_for(analysis: Analysis, kinds: Names) -> list[str]:
    """The words of the file that may stand for one of `kinds`: heirs, aliases and variables.

    They are told from the text, and only spare other calls the question of what they build.
    """
    here = analysis.module
    found = {alias for name in _candidates(analysis, kinds)[1] for alias in here.names_for(name)}
    return sorted(each for each in found if each in here.code) or kinds.words[:1]


def class_names(analysis: Analysis, kinds: Names) -> list[str]:
    """Those of `kinds`, and of the program's classes that may inherit from one."""
    return _candidates(analysis, kinds)[0]


@memoized(lambda *_: ([], []), exact=True)
def _candidates(analysis: Analysis, kinds: Names) -> tuple[list[str], list[str]]:
    """The classes, and the same with the variables that may hold one."""
    classes, variables = [*kinds.words, *analysis.project.declared.words], []
    for name in classes:
        heirs, holders = analysis.project.named_after(name, analysis.module)
        classes += (each for each in heirs if each not in classes)
        variables += holders
    return classes, classes + variables
