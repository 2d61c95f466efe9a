"""Lists, tuples and dicts whose entries are written in the code."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

import libcst as cst

from dplint.semantics.bindings import Binding, Kind, changed_variable, place_of
from dplint.semantics.conditions import can_run, conditions_at
from dplint.semantics.configured import StandIn
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import filling_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import assigned_by, dotted, last_name, receiver, subscript_key
from dplint.semantics.values import (
    ALWAYS,
    Choice,
    Collection,
    Conditions,
    Constant,
    Entry,
    Frame,
    Generator,
    Key,
    Missing,
    Site,
    Value,
    Values,
    constants,
)


def display(site: Site) -> Collection:
    """The collection that a literal or a comprehension makes."""
    node = site.node
    if isinstance(node, cst.DictComp):
        copy = _filtered_copy(site, node)
        return copy or Collection((Entry(Key.ANY, site.at(node.value)),), is_mapping=True)
    if isinstance(node, cst.ListComp | cst.SetComp | cst.GeneratorExp):
        return Collection((Entry(Key.ANY, site.at(node.elt)),))
    if isinstance(node, cst.Dict):
        keys: list[Hashable] = [
            key_of(site.at(item.key)) if isinstance(item, cst.DictElement) else Key.SPREAD
            for item in node.elements
        ]
        sites = (site.at(item.value) for item in node.elements)
        return mapping(map(Entry, keys, sites), site)
    assert isinstance(node, cst.Tuple | cst.List | cst.Set)
    starred = [isinstance(element, cst.StarredElement) for element in node.elements]
    keys = [Key.SPREAD if star else Key.ANY for star in starred]
    sites = (site.at(element.value) for element in node.elements)
    return Collection(tuple(map(Entry, keys if any(starred) else range(len(keys)), sites)))


def _filtered_copy(site: Site, node: cst.DictComp) -> Collection | None:
    """`{k: v for k, v in options.items() if k not in ("a", "b")}` spreads the other entries."""
    loop = node.for_in
    source, pair = receiver(loop.iter), [e.value for e in getattr(loop.target, "elements", ())]
    if not source or last_name(loop.iter) != "items" or loop.inner_for_in or len(loop.ifs) != 1:
        return None
    test, names = loop.ifs[0].test, [*map(dotted, pair)]
    if not isinstance(test, cst.Comparison) or names != [dotted(node.key), dotted(node.value)]:
        return None
    asked = test.comparisons[0]
    if dotted(test.left) != names[0] or not isinstance(asked.operator, cst.NotIn):
        return None
    listed = [each.value for each in getattr(asked.comparator, "elements", ())]
    keys = [each.raw_value for each in listed if isinstance(each, cst.SimpleString)]
    if not keys or len(keys) < len(listed):
        return None
    spread = site.at(source)
    return Collection((Entry(Key.SPREAD, spread),), True, withheld=tuple((spread, k) for k in keys))


def mapping(entries: Iterable[Entry], site: Site) -> Collection:
    """One that is kept at the top of a module, in a class or in an object made there is a table."""
    listed, maker = tuple(entries), site.frame.site
    if site.scope.is_function and not (
        maker and site.scope.name == "__init__" and not maker.scope.parent
    ):
        return Collection(listed, True)
    variable = table_variable(site.scope, site.node)
    is_filled = variable and (
        not listed or site.scope.module.scope.may_mention(filling_pattern(variable))
    )
    is_named = not maker or table_variable(maker.scope, maker.node)
    return Collection(listed, True, site if is_filled and is_named else None)


def table_variable(scope: Scope, node: cst.CSTNode) -> str:
    """The last word of what the statement around `node` assigns to."""
    step = scope.step_of(node)
    target = step.target if isinstance(step, cst.AnnAssign) else assigned_by(step)
    return (dotted(target) or changed_variable(target)).rpartition(".")[2] if target else ""


def keyword_entries(arguments: Iterable[Site]) -> Iterator[Entry]:
    """The entries of `dict(other, key=value, **more)`."""
    for argument in arguments:
        node = cst.ensure_type(argument.node, cst.Arg)
        yield Entry(node.keyword.value if node.keyword else Key.SPREAD, argument.at(node.value))


def key_of(site: Site) -> Hashable:
    values = list(site.evident_values())
    return values[0].value if len(values) == 1 and isinstance(values[0], Constant) else Key.ANY


def keys_of(site: Site, owners: Values) -> list[Hashable]:
    """The keys that an expression can be. One of a module's dict is worth a careful look."""
    made = (
        v.table or (v.entries and v.entries[0].site)
        for v in owners
        if isinstance(v, Collection) and v.is_mapping
    )
    if not any(each and not each.scope.is_function for each in made):
        return [key_of(site)]
    values = site.values()
    return constants(values) if all(isinstance(each, Constant) for each in values) else [Key.ANY]


def added_entries(variable: str, frame: Frame) -> Iterator[Entry]:
    """What the scope puts into a variable's collection after making it."""
    if (frame.scope, variable) in frame.analysis.configs.defaults:
        return
    for change in frame.scope.changes.get(variable, ()):
        site = frame.at(place_of(change))
        owner = (
            getattr(change.target, "value", None)
            if isinstance(change, Binding)
            else receiver(change)
        )
        if frame.analysis.configs.is_launched and _is_scaling(change, frame):
            continue  # A launch hides the settings that this changes, which a zero is not.
        entries = list(entries_put(change, frame)) if owner and dotted(owner) == variable else []
        if entries and can_run(site):
            yield from (entry._replace(conditions=conditions_at(site)) for entry in entries)


def _is_scaling(change: Binding | cst.Call, frame: Frame) -> bool:
    update = frame.scope.parent_of(change.target) if isinstance(change, Binding) else None
    scales = (cst.MultiplyAssign, cst.FloorDivideAssign)
    return isinstance(update, cst.AugAssign) and isinstance(update.operator, scales)


def entries_put(change: Binding | cst.Call, frame: Frame) -> Iterator[Entry]:
    if isinstance(change, Binding):
        target = change.target
        value = target if change.path or not change.value else change.value
        if isinstance(target, cst.Attribute):
            yield Entry(
                target.attr.value, frame.at(value if change.kind is Kind.ASSIGNMENT else target)
            )
        elif isinstance(target, cst.Subscript):
            key = subscript_key(target)
            yield Entry(key_of(frame.at(key)) if key else Key.ANY, frame.at(value))
    elif change.args:
        method, last = last_name(change), frame.at(change.args[-1].value)
        if method in ("append", "add", "insert"):
            yield Entry(Key.ANY, last)
        elif method == "setdefault":
            yield Entry(key_of(frame.at(change.args[0].value)), last)
        elif method in ("extend", "update"):
            yield from keyword_entries(map(frame.at, change.args))


def extended(values: Values, entries: Iterable[Entry]) -> Values:
    """`entries` is consumed only if there is a collection to extend."""
    if not any(isinstance(value, Collection) for value in values):
        return values
    added = tuple(entries)

    def extend(value: Value) -> Value:
        if not isinstance(value, Collection):
            return value
        overrides = _overrides(added) if value.holds_defaults else ()
        return value._replace(entries=tuple(dict.fromkeys((*value.entries, *added, *overrides))))

    return {extend(value): conditions for value, conditions in values.items()}


def _overrides(defaults: Iterable[Entry]) -> Iterator[Entry]:
    """An unknown value for each. A call may make a section, whose own entries are overridden."""
    for key, site, _ in defaults:
        if site and key is not Key.SPREAD and not isinstance(site.node, cst.Call):
            yield Entry(key, None)


def lookup(values: Values, key: Hashable) -> list[Choice]:
    """What `values[key]` can be. `Key.ANY` asks for every entry."""
    choices = []
    for value, conditions in values.items():
        found = _lookup(value, key) if isinstance(value, Collection) else [Choice(Missing.UNKNOWN)]
        choices += [Choice(source, conditions | extra) for source, extra in found]
    return choices


@memoized(nothing)
def _spread(site: Site, key: Hashable) -> list[Choice]:
    if type(site.node) is StandIn and (known := site.node.meaning.lookup(site, key)):
        return known
    merged: dict[Site | Missing, Conditions] = {}
    for source, conditions in lookup(site.values(), key):
        merged[source] = merged.get(source, conditions) & conditions
    return [Choice(*each) for each in merged.items()]


def _lookup(collection: Collection, key: Hashable) -> list[Choice]:
    table = collection.table
    choices = [*table.analysis.table_entries(table, key)] if table else []
    if choices and key is not Key.ANY:
        return choices
    exact = key is not Key.ANY and (collection.is_mapping or (isinstance(key, int) and key >= 0))
    for entry in reversed(collection.entries):
        is_numbered = isinstance(key, str) and isinstance(entry.key, int)
        if is_numbered or (entry.site, key) in collection.withheld:
            continue
        if entry.site is None:
            is_other = exact and not isinstance(entry.key, Key) and entry.key != key
            choices += [Choice(Missing.UNKNOWN)] * (not is_other)
        elif entry.key is Key.SPREAD:
            inner = key if collection.is_mapping else Key.ANY
            found = _spread(entry.site, inner)
            present = [each for each in found if each.source is not Missing.ABSENT]
            choices += [Choice(source, entry.conditions | extra) for source, extra in present]
            if (
                found
                and exact
                and inner == key
                and not entry.conditions
                and all(isinstance(each.source, Site) for each in found)
            ):
                return choices
        elif not exact or entry.key is Key.ANY or entry.key == key:
            choices.append(Choice(entry.site, entry.conditions))
            if exact and entry.key == key and not entry.conditions:
                return choices
    return [*choices, Choice(Missing.ABSENT)]


def elements(values: Values) -> list[Choice]:
    """What a loop over the values can meet."""
    choices = []
    for value, conditions in values.items():
        if isinstance(value, Generator):
            for node in value.frame.scope.all(cst.Yield):
                direct = node.value is not None and not isinstance(node.value, cst.From)
                source = value.frame.at(node.value) if direct and node.value else Missing.UNKNOWN
                choices.append(Choice(source, conditions))
        elif isinstance(value, Collection) and not value.is_mapping:
            choices += lookup({value: conditions}, Key.ANY)
        else:
            choices.append(Choice(Missing.UNKNOWN, ALWAYS))
    return choices
