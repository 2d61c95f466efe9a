"""All that a piece of code does besides computing its results, also in the functions it calls."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import libcst as cst

from dplint import libraries
from dplint.libraries import effects as known
from dplint.libraries import objects, samples, workers
from dplint.libraries.ordinary import ARRAY_METHODS
from dplint.pipeline.data.library import is_model, passed_values
from dplint.pipeline.randomness.draws import given_generator, seeding_at
from dplint.safety.freshness import Region, base_of
from dplint.safety.sites import is_report, possible_values
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, arguments_of, given_to
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import (
    called_names,
    implicit_calls,
    invoke,
    is_property,
)
from dplint.semantics.classes import method
from dplint.semantics.dependence import assigned, sources
from dplint.semantics.holders import attribute_reads, variable_reads
from dplint.semantics.names import definitions
from dplint.semantics.tree import dotted, receiver, walk
from dplint.semantics.uses import entered_by
from dplint.semantics.values import (
    Class,
    Constant,
    Frame,
    Generator,
    Instance,
    Library,
    Opaque,
    Site,
    Value,
    library_name,
)


class Does(enum.Enum):
    WRITE = "it changes an object or a variable that outlives the code"
    DRAW = "it uses or seeds a random generator"
    TRAIN = "it runs or updates a model"
    UNKNOWN = "it may do anything"


class Effect(NamedTuple):
    """`changed` is the variable or the object that a write changes."""

    does: Does
    site: Site
    changed: Site | None = None


def effects_in(regions: Iterable[Site]) -> list[Effect]:
    """A region is a block, an expression or a whole function."""
    return [effect for region in regions for effect in _Search(region).run()]


def sites_of(effects: Iterable[Effect], *kinds: Does) -> Iterator[Site]:
    return (each.site for each in effects if each.does in kinds)


def whole(frame: Frame) -> Site:
    return frame.at(frame.scope.node)


class _Search(Region):
    def run(self) -> Iterator[Effect]:
        yield from self._within(self._region)
        for count, frame in enumerate(self.frames):
            if count == limits.EFFECT_FRAMES:
                yield from (Effect(does, frame.site or whole(frame)) for does in Does)
                return
            yield from self._within(whole(frame))

    def _enter(self, frames: Iterable[Frame]) -> None:
        self.frames += (each for each in frames if each not in self.frames)

    def _within(self, region: Site) -> Iterator[Effect]:
        scope, frame = region.scope, region.frame
        is_function = region.node is scope.node
        nodes = filter(scope.step_of, scope.nodes) if is_function else walk(region.node)
        inside = dict.fromkeys(nodes)
        self._enter(f for f in implicit_calls(frame) if f.site and f.site.node in inside)
        if is_function and not samples.MEMOIZERS.isdisjoint(scope.decorators):
            yield Effect(Does.WRITE, frame.site or region)
        for binding in (each for each in scope.all_bindings if each.target in inside):
            target = frame.at(binding.target)
            step = frame.at(scope.step_of(target.node) or target.node)
            if isinstance(target.node, cst.Attribute | cst.Subscript):
                changed = target if isinstance(target.node, cst.Attribute) else base_of(target)
                # `pair[0] /= 2` changes the entry too.
                owner = target if binding.kind is Kind.AUGMENTED else target.at(target.node.value)
                yield from self._write(step, owner, changed)
            elif target.name in scope.shared_names:
                yield Effect(Does.WRITE, step, target)
        for site in map(frame.at, inside):
            if isinstance(site.node, cst.AugAssign) and isinstance(site.node.target, cst.Name):
                yield from self._update_in_place(site, site.at(site.node.target))
            if isinstance(site.node, cst.Call):
                yield from self._call(site)
            elif isinstance(site.node, cst.Del) and not isinstance(site.node.target, cst.Name):
                yield Effect(Does.WRITE, site, base_of(site.at(site.node.target)))
            elif isinstance(site.node, cst.Subscript):
                yield from self._lookup(site, site.at(site.node.value))
            elif isinstance(site.node, cst.Attribute) and not scope.is_self(site.node.value):
                owners = site.at(site.node.value).evident_values()
                found = (method(v, site.name) for v in owners if isinstance(v, Instance))
                self._enter(
                    f for each in found if each and is_property(each) for f in invoke(each, site)
                )
            elif isinstance(site.node, cst.Lambda):
                self._enter(f for value in site.values() for f in invoke(value, None))

    def _update_in_place(self, statement: Site, name: Site) -> Iterator[Effect]:
        """`x += 1` changes the array or the list that `x` was taken from."""
        names = [name]
        for held in names:
            earlier = (d for d in definitions(held) if d.binding.kind is not Kind.AUGMENTED)
            found = [each for each in earlier if self.holds(each.target)]
            if any(d.binding.kind is Kind.PARAMETER and not assigned(d) for d in found):
                yield Effect(Does.WRITE, statement, name)
            for value, path in ((v, d.binding.path) for d in found for v in assigned(d)):
                if isinstance(value.node, cst.Subscript | cst.Attribute):
                    yield from self._write(statement, value)
                elif isinstance(value.node, cst.Name) and not path:
                    names += [value] * (value not in names)
                elif not self.is_new(value, deep=bool(path)):
                    yield Effect(Does.WRITE, statement, name)

    def _lookup(self, entry: Site, table: Site) -> Iterator[Effect]:
        """One in a `defaultdict` adds its key, and one in the project's object runs its code."""
        for value in _with_parts(table.evident_values()):
            if isinstance(value, Instance):
                getters = filter(None, (method(value, n) for n in ("__getitem__", "__missing__")))
                self._enter(frame for each in getters for frame in invoke(each, entry))
            elif library_name(value).endswith("defaultdict()"):
                is_stored = any(b.target is entry.node for b in entry.scope.all_bindings)
                yield from self._write(entry, table) if not is_stored else ()

    def _write(self, site: Site, owner: Site, changed: Site | None = None) -> Iterator[Effect]:
        if not self.is_new(owner):
            yield Effect(Does.WRITE, site, changed or base_of(owner))

    def _call(self, call: Site) -> Iterator[Effect]:
        if frames := entered_by(call):
            is_built = call.name[:1].isupper() and any(map(is_model, call.values()))
            yield from [Effect(Does.DRAW, call)] * is_built
            self._enter(frames)
            return
        named = (each for name in known.OUTPUT_ARGUMENTS for each in argument_sites(call, name))
        filled = given_to(call)[:1] if call.name.endswith("into") else named
        for out in filled:
            yield from self._write(call, out)
        if is_report(call):
            return
        for read in filter(_moves_on, given_to(call) if call.name != "next" else ()):
            yield from self._write(call, read)
        if _is_random(call):
            yield Effect(Does.DRAW, call)
        if _writes_a_file(call):
            yield Effect(Does.WRITE, call)
        function = call.at(cst.ensure_type(call.node, cst.Call).func)
        for value in possible_values(function):
            yield from self._callee(value, call)

    def _callee(self, value: Value, call: Site) -> Iterator[Effect]:
        name, owner = library_name(value), receiver(call.node)
        if isinstance(value, Constant | Class):
            return
        if is_model(value) or libraries.DATA_PARALLEL.made(name):
            yield Effect(Does.TRAIN, call)
            own = (each for each in _with_parts([value]) if isinstance(each, Instance))
            self._enter(frame for each in own for frame in invoke(each, None))
        elif isinstance(value, Library):
            yield from self._function(name, call)
        elif name.endswith("()") and name in known.COMPUTING:
            yield from self._transform(value, call)
        elif owner and isinstance(value, Opaque) and not call.scope.is_self(owner):
            yield from self._method(name, call, call.at(owner))
        elif not isinstance(value, Opaque) and (frames := invoke(value, call, arguments_of(call))):
            self._enter(frames)
        else:
            yield Effect(Does.UNKNOWN, call)

    def _function(self, name: str, call: Site) -> Iterator[Effect]:
        if call.name in known.TRAINING_METHODS:
            yield Effect(Does.TRAIN, call)
        elif name in known.CHANGING or is_in_place(call.name):
            yield from (effect for each in given_to(call)[:1] for effect in self._write(call, each))
        elif name in known.UNFORESEEABLE or name not in known.COMPUTING:
            yield from [Effect(Does.UNKNOWN, call)] * (not _is_random(call))
        elif any(map(is_model, call.values())):
            yield Effect(Does.DRAW, call)

    def _transform(self, value: Value, call: Site) -> Iterator[Effect]:
        """An object of a library, with those that it was made of."""
        parts = [value]
        for part in parts:
            if known.RANDOM_CLASSES.search(library_name(part)):
                yield Effect(Does.DRAW, call)
            if isinstance(part, Opaque) and libraries.TRANSFORM_WRAPPERS.made(part.name):
                parts += (v for v in passed_values(arguments_of(part.site)) if v not in parts)
            elif isinstance(part, Opaque) and not part.name:
                yield Effect(Does.UNKNOWN, call)
        self._enter(invoke(value, call, arguments_of(call)))

    def _method(self, name: str, call: Site, owner: Site) -> Iterator[Effect]:
        is_scaler = "Scaler" in name
        if call.name in known.TRAINING_METHODS or is_scaler:
            yield Effect(Does.TRAIN, call)
        elif call.name in known.CHANGING_METHODS or is_in_place(call.name):
            yield from self._write(call, owner) if "tqdm" not in name else ()
        elif not (call.name in known.READING_METHODS or name in known.COMPUTING):
            is_own = call.analysis.may_define(call.name, call.scope.module)
            is_harmless = _is_random(call) or (self.is_new(owner, items=True) and not is_own)
            yield from [Effect(Does.UNKNOWN, call)] * (not is_harmless)


def _with_parts(values: Iterable[Value]) -> list[Value]:
    """A library's container runs the code of what it holds."""
    containers = libraries.DATASET_WRAPPERS | objects.LAYER_LISTS
    found = list(values)
    for value in found:
        if isinstance(value, Opaque) and containers.made(value.name):
            found += (each for each in passed_values(arguments_of(value.site)) if each not in found)
    return found


def _moves_on(site: Site) -> bool:
    """A file or an iterator."""
    return any(
        isinstance(each, Generator) or known.STATEFUL.made(library_name(each))
        for each in (site.evident_values() if dotted(site.node) else ())
    )


def is_in_place(name: str) -> bool:
    return name.endswith("_") and not name.endswith("__")


def _writes_a_file(call: Site) -> bool:
    """Other than a checkpoint, which holds no samples."""
    is_output = call.name in (*known.OUTPUTS, "print") and not any(
        "tqdm" in n for n in called_names(call)
    )
    return is_output and "state_dict" not in {each.name for each in sources(given_to(call)[:1])}


def _is_random(call: Site) -> bool:
    is_named = call.name in workers.DRAWS or known.RANDOM_CALLS.fullmatch(call.name)
    names = (each for each in called_names(call) if each.startswith(("torch", "scipy", "skimage")))
    is_known = call.name not in ARRAY_METHODS and any(map(known.RANDOM_FUNCTIONS.search, names))
    return bool(is_named or is_known or given_generator(call) or seeding_at(call))


def carried_reads(loop: Site) -> Iterator[Site]:
    """The reads of a local variable that can see what an earlier round of the loop assigned."""
    scope, body = loop.scope, getattr(loop.node, "body", loop.node)
    for name, group in scope.bindings.items():
        if not name.isidentifier() or not any(scope.is_inside(b.target, body) for b in group):
            continue
        binders = {scope.step_of(b.target) for b in group if b.kind is not Kind.AUGMENTED}
        later = set(scope.flow.after(loop.node, binders.__contains__))
        later = set() if loop.node in binders else later
        updates = (each.target for each in group if each.kind is Kind.AUGMENTED)
        reads = (n for n in (*scope.reads.get(name, ()), *updates) if scope.step_of(n) in later)
        for read in map(loop.at, reads):
            yield from [read] * any(each.binding in group for each in definitions(read))


def written_reads(effects: Iterable[Effect]) -> Iterator[Site]:
    """Every read of what the effects change."""
    for changed in dict.fromkeys(each.changed for each in effects if each.changed):
        if isinstance(changed.node, cst.Attribute):
            yield from attribute_reads(changed.name, changed.at(changed.node.value), changed)
        else:
            yield from variable_reads(changed.name, None, changed)
