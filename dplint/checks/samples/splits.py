"""Settings that are meant for one subset, and land on the dataset that all subsets wrap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint import libraries
from dplint.checks.samples.subsets import Part, loads_a_part, splits_in
from dplint.pipeline import hints
from dplint.pipeline.data.storage import binding_of
from dplint.pipeline.data.touches import members_through
from dplint.semantics.arguments import argument_sites, given_to
from dplint.semantics.attributes import stores
from dplint.semantics.bindings import Binding
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.dependence import varies_with
from dplint.semantics.tree import dotted, last_name
from dplint.semantics.values import Constant, Instance, Opaque, Site, library_name, may_coincide

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis


class Setting(NamedTuple):
    """`target` is `subset.dataset.name`, or `subset.name`. It is assigned `value`, or called."""

    target: Site
    value: Site
    subset: Site


class SharedSetting(NamedTuple):
    """The last of `settings` holds for every subset. With `is_ignored` it holds for none."""

    split: Site
    settings: list[Setting]
    certain: bool
    is_ignored: bool = False
    sets_all: bool = False


def shared_settings(analysis: Analysis) -> Iterator[SharedSetting]:
    for parts, whole in splits_in(analysis):
        sharing = [each for each in parts if each.uses and not each.is_repointed]
        for part in parts:
            yield from _ignored_settings(part)
        by_name: dict[str, list[tuple[Part, Setting]]] = defaultdict(list)
        for part in sharing if len(sharing) > 1 else ():
            for setting in _settings(part):
                name = setting.target.name
                by_name["train" if name == "eval" else name].append((part, setting))
        for found in by_name.values():
            yield from _conflict(found, sharing, whole)
        if len(sharing) > 1:
            yield from _set_on_whole(sharing, whole)


def _setting(target: Site, subset: Site) -> Setting | None:
    if not hints.SPLIT_SETTING.search(target.name) or not can_run(target):
        return None
    binding, parent = binding_of(target), target.scope.parent_of(target.node)
    if binding and binding.value:
        return Setting(target, target.at(binding.value), subset)
    is_setter = target.name.startswith("set_") or target.name in ("train", "eval")
    if is_setter and isinstance(parent, cst.Call) and parent.func is target.node:
        return Setting(target, target.at(parent), subset)
    return None


def _owner(access: Site) -> Site:
    return access.at(cst.ensure_type(access.node, cst.Attribute).value)


def _settings(part: Part) -> Iterator[Setting]:
    for touch in part.touches("dataset"):
        yield from filter(None, (_setting(each, _owner(touch)) for each in members_through(touch)))


def _set_on_whole(parts: list[Part], whole: Site) -> Iterator[SharedSetting]:
    """The dataset itself is given one transform for each subset, one after the other."""
    scope, by_name = whole.scope, defaultdict(list)
    for change in scope.changes.get(dotted(whole.node), ()):
        target = change.target if isinstance(change, Binding) else change.func
        if isinstance(target, cst.Attribute) and (setting := _setting(whole.at(target), whole)):
            by_name[setting.target.name].append(setting)
    split = min(scope.order[each.made.node] for each in parts)
    for settings in by_name.values():
        settings.sort(key=lambda each: scope.order[each.target.node])
        last = settings[-1]
        is_late = scope.order[last.target.node] > split and not scope.loops_around(last.target.node)
        found = [(parts[0], each) for each in settings]
        if is_late and _has_rival(settings) and not _is_switched(settings, parts, found):
            yield SharedSetting(parts[0].made, settings, certain=bool(parts[0].passes))


def _ignored_settings(part: Part) -> Iterator[SharedSetting]:
    for touch in () if loads_a_part(part.made) else part.touches():
        if "transform" not in touch.name or not all(map(binding_of, part.touches(touch.name))):
            continue
        owner = _owner(touch)
        if (setting := _setting(touch, owner)) and len(owner.values()) == 1:
            yield SharedSetting(part.made, [setting], certain=True, is_ignored=True)


def _given(setting: Setting) -> str:
    node = setting.value.node
    if binding_of(setting.target) or not isinstance(node, cst.Call):
        return setting.value.code()
    return " ".join([last_name(node), *(setting.value.at(each.value).code() for each in node.args)])


def _has_rival(settings: list[Setting]) -> bool:
    last = settings[-1]
    return any(
        _given(each) != _given(last)
        and may_coincide(conditions_at(each.target), conditions_at(last.target))
        for each in settings
    )


def _conflict(
    found: list[tuple[Part, Setting]], parts: list[Part], whole: Site
) -> Iterator[SharedSetting]:
    settings = list({each.target.node: each for _, each in found}.values())
    settings.sort(key=lambda each: each.target.scope.order[each.target.node])
    last = settings[-1]
    covers_all = all(any(part is owner for owner, _ in found) for part in parts)
    differ = _has_rival(settings) or (covers_all and len(settings) == 1 and _varies(last))
    if (covers_all and not differ) or _is_switched(settings, parts, found):
        return
    replaces = _is_given(whole, last.target.name)
    yield SharedSetting(parts[0].made, settings, differ or replaces, False, covers_all)


def _varies(setting: Setting) -> bool:
    """One statement gives each subset a value of its own, in a loop or in a function."""
    value = setting.value
    loops = map(value.at, value.scope.loops_around(value.node))
    return any(varies_with([value], loop) for loop in loops) or (
        value.frame.site is not None and value.name in value.scope.bindings
    )


def _is_given(whole: Site, name: str) -> bool:
    """Whether the dataset was built with a value for the setting, by keyword or by position."""
    for made in whole.values():
        if not isinstance(made, Instance | Opaque) or not made.site:
            continue
        if any(each.code() != "None" for each in argument_sites(made.site, name)):
            return True
        given = [each for site in given_to(made.site) for each in site.values()]
        kept = (e.value for e in stores(made, name)) if isinstance(made, Instance) else ()
        stored = {each for site in kept if site for each in site.values()} - {Constant(None)}
        if any(e in stored or libraries.TRANSFORM_WRAPPERS.made(library_name(e)) for e in given):
            return True
    return False


def _is_switched(
    settings: list[Setting], parts: list[Part], found: list[tuple[Part, Setting]]
) -> bool:
    """The setting is changed back and forth, or only once the other subsets are done with."""
    first, scope = settings[0].target, settings[0].target.scope
    if len({each.target.scope for each in settings}) > 1:
        return any(
            site.scope is setting.target.scope
            for part, setting in found
            for start in part.passes
            for site in start.stack()
        )

    def positions(subsets: list[Part]) -> list[int]:
        stacks = (start.stack() for part in subsets for start in part.passes)
        return [scope.order[s.node] for stack in stacks for s in stack if s.scope is scope]

    start, end = scope.order[first.node], scope.order[settings[-1].target.node]
    if len(settings) > 1:
        return any(start < each < end for each in positions(parts))
    others = positions([part for part in parts if part is not found[0][0]])
    loops = scope.loops_around(first.node)
    if len(found) > 1:
        return any(scope.is_inside(scope.nodes[at], loop) for loop in loops[:1] for at in others)
    return bool(others) and max(others) < start and not loops
