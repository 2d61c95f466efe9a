"""Whether an expression holds a loader, or an iterator over one, judged from where it is used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import loops as known
from dplint.pipeline import hints
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.pipeline.data.preparers import prepared, preparer_of
from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of, given_to
from dplint.semantics.bindings import EACH, Binding, unpack
from dplint.semantics.calls import called_names, method_frame, setup_frames
from dplint.semantics.classes import library_bases
from dplint.semantics.memo import memoized
from dplint.semantics.tree import dotted, last_name, receiver, words
from dplint.semantics.values import (
    Collection,
    Constant,
    Frame,
    Generator,
    Instance,
    Opaque,
    Site,
    Value,
    library_name,
)

_LOOKUP = "builtins.getattr()"


class Source(NamedTuple):
    """Something that gives batches anew for each pass.

    `loaders` are those whose construction is in sight. Without `proved` it may also be something
    else, or only its name speaks for it. Without `restarts`, `iter` goes on where it left off.
    """

    loaders: tuple[Loader, ...] = ()
    proved: bool = False
    restarts: bool = True


class OneShot(NamedTuple):
    """An iterator made at `site`, which takes its items from `inputs`."""

    site: Site
    inputs: list[Site]


def is_named_as_loader(name: str) -> bool:
    return bool(hints.ONE_LOADER.search(name)) and not hints.ABOUT_LOADERS.search(name)


@memoized(lambda *_: None)
def source_at(site: Site, depth: int = limits.WRAPPING) -> Source | None:
    """None also where the expression may be an iterator."""
    values = [each for each in site.values() if each != Constant(None)]
    if not depth or any(map(is_iterator, values)):
        return None
    verdicts = [_as_source(each, depth) for each in values]
    if found := [each for each in verdicts if each]:
        loaders = dict.fromkeys(loader for each in found for loader in each.loaders)
        proved = all(each and each.proved for each in verdicts)
        return Source(tuple(loaders), proved, all(each.restarts for each in found))
    looks_like_one = _names_a_loader(site.node) or _is_asked_for_its_data(site)
    return Source() if looks_like_one and is_unknown(site) else None


def source_behind(site: Site, depth: int = limits.WRAPPING) -> Source | None:
    """As `source_at`, but also through iterators, as in `enumerate(zip(a, b))`."""
    if found := source_at(site):
        return found
    iterators = filter(None, map(one_shot, site.values())) if depth else ()
    inner = (source_behind(each, depth - 1) for iterator in iterators for each in iterator.inputs)
    return next(filter(None, inner), None)


def is_unknown(site: Site) -> bool:
    """Whether nothing says what kind of object the expression holds."""
    values = [each for each in site.values() if each != Constant(None)]
    return bool(values) and all(
        isinstance(each, Opaque)
        and (each.name == _LOOKUP or not each.name.startswith(("builtins.", "itertools.")))
        for each in values
    )


def is_iterator(value: Value) -> bool:
    endless = libraries.ENDLESS_ITERATORS | known.RESTARTING_ITERATORS
    return endless.made(library_name(value)) or one_shot(value) is not None


def one_shot(value: Value, depth: int = limits.WRAPPING) -> OneShot | None:
    if isinstance(value, Generator) and value.frame.site:
        return OneShot(value.frame.site, list(_passed_over(value.frame)))
    if isinstance(value, Collection) and value.entries and (element := value.entries[0].site):
        made = element.scope.parent_of(element.node)
        if isinstance(made, cst.GeneratorExp):
            return OneShot(element.at(made), [element.at(made.for_in.iter)])
    if not isinstance(value, Opaque) or not isinstance(value.site.node, cst.Call):
        return None
    call = value.site
    given = given_to(call)
    if libraries.ITERATORS.made(value.name):
        return OneShot(call, given)
    if call.name == "__iter__" and (owner := receiver(call.node)):
        return OneShot(call, [call.at(owner)])
    if is_progress_bar(call) and depth:
        inner = [one_shot(each, depth - 1) for each in given[0].values()]
        return OneShot(call, given[:1]) if all(inner) else None
    return None


def is_progress_bar(call: Site) -> bool:
    """A wrapper that can be passed over as often as its first argument can."""
    if not arguments_of(call):
        return False
    return "tqdm" in call.name.lower() or libraries.REITERABLE_WRAPPERS.has_any(called_names(call))


def unpacking_behind(target: Site) -> Binding | None:
    """The assignment behind an unknown value that was unpacked, or taken by a loop."""
    scope = target.scope
    found = [*scope.all_bindings]
    for clause in scope.all(cst.CompFor):
        found += (each for _, each in unpack(clause.target, clause.iter, (EACH,)))
    return next((each for each in found if each.target is target.node), None)


def _as_source(value: Value, depth: int) -> Source | None:
    if isinstance(value, Instance):
        return _as_project_source(value, depth)
    if not isinstance(value, Opaque):
        return None
    if loader := loader_of(value):
        return Source((loader,), True)
    made = value.site
    if known.OTHER_LOADERS.made(value.name):
        return Source(proved=isinstance(made.node, cst.Call))
    if value.name == _LOOKUP and (held := _among_attributes(given_to(made)[0], depth)):
        return held._replace(proved=False)
    if isinstance(made.node, cst.Call):
        given = prepared(made) if preparer_of(made) else []
        if len(given) == 1 or is_progress_bar(made):
            return source_at(made.at(made.node.args[0].value), depth - 1)
    elif (binding := unpacking_behind(made)) and binding.value:
        return _as_part(made.at(binding.value), binding.path, depth)
    return Source() if is_unknown(made) and _names_a_loader(made.node) else None


def _among_attributes(owner: Site, depth: int) -> Source | None:
    """A loader that the object keeps, which a `getattr` with a computed name may pick."""
    frames = (
        f for each in owner.values() if isinstance(each, Instance) for f in setup_frames(each)
    )
    kept = (
        frame.at(each.value)
        for frame in frames
        for each in frame.scope.all_bindings
        if each.value and frame.at(each.target).is_own_attribute
    )
    return next(filter(None, (source_at(each, depth - 1) for each in kept)), None)


def _as_part(whole: Site, path: tuple[int | str, ...], depth: int) -> Source | None:
    position = path[0] if len(path) == 1 else None
    if isinstance(position, int) and preparer_of(whole):
        return next((source_at(each, depth - 1) for each in prepared(whole)[position:]), None)
    if known.LOADER_GROUPS.has_any(called_names(whole)):
        return Source(proved=True)
    owner = receiver(whole.node)
    if owner and (whole.name == "values" or (whole.name == "items" and path[1:] == (1,))):
        return Source() if names_loaders(owner) else None
    return Source() if path == (EACH,) and names_loaders(whole.node) else None


def _as_project_source(made: Instance, depth: int) -> Source | None:
    bases, loader = library_bases(made.cls), loader_of(made)
    inherited = Source((loader,) if loader else (), True)
    is_heir = loader is not None or known.OTHER_LOADERS.has_any(bases)
    iterate = method_frame(made, "__iter__")
    if iterate is None:
        return inherited if is_heir else None
    for site in _passed_over(iterate):
        if is_heir and site.name == "super":
            return inherited
        if inner := source_at(site, depth - 1):
            return inner._replace(proved=False)
    if is_heir or is_named_as_loader(made.cls.scope.name):
        return Source(restarts=False)
    return None


def _passed_over(frame: Frame) -> Iterator[Site]:
    """What the function begins a pass over, each time that it runs."""
    scope = frame.scope
    nodes = [loop.iter for loop in scope.all(cst.For)] + [each.item for each in scope.all(cst.From)]
    for call in scope.all(cst.Call):
        if last_name(call) in ("iter", "enumerate", "zip"):
            nodes += (each.value for each in call.args)
        elif last_name(call) == "__iter__" and (owner := receiver(call)):
            nodes.append(owner)
    return (frame.at(n) for n in nodes if not scope.guards_of(n) and not scope.is_in_handler(n))


def _is_asked_for_its_data(site: Site) -> bool:
    """`len(queue.dataset)` or `queue.sampler`, in the same function."""
    variable, scope = dotted(site.node), site.scope
    measured = map(scope.parent_of, scope.reads.get(f"{variable}.dataset", ()))
    calls = (scope.parent_of(each) for each in measured if isinstance(each, cst.Arg))
    is_measured = any(each and last_name(each) == "len" for each in calls)
    return is_measured or f"{variable}.sampler" in scope.reads


def names_loaders(node: cst.CSTNode) -> bool:
    return bool(hints.LOADERS.search(last_name(node)))


def _names_a_loader(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Subscript) and not isinstance(node.slice[0].slice, cst.Slice):
        holder = last_name(node.value)
        if names_loaders(node.value) or is_named_as_loader(holder):
            return "cfg" not in words(node.value) and "config" not in words(node.value)
    return is_named_as_loader(last_name(node))
