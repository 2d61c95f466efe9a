"""What an expression gives in each scenario.

`Site.values` lists what can be; this also keeps what goes with what, so that
`shuffle=sampler is None` is false exactly where the sampler was made. It costs more, and is for
the few expressions that are already suspect.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice

import libcst as cst

from dplint.pipeline import hints
from dplint.pipeline.data.library import hyperparameter, is_missing_hyperparameter
from dplint.pipeline.options.scenarios import (
    ANYWAY,
    TRUE,
    Basis,
    Case,
    Scenario,
    Test,
    assuming,
    equals,
    is_in,
    passing,
    spelled,
    together,
)
from dplint.pipeline.options.settings import Branch, assignments, branches_to, setting_name
from dplint.semantics import defaults, limits
from dplint.semantics.arguments import given_to, passed_for
from dplint.semantics.bindings import Kind
from dplint.semantics.callers import callers
from dplint.semantics.calls import evident_callees
from dplint.semantics.conditions import conditions_of
from dplint.semantics.containers import lookup
from dplint.semantics.control import Guard
from dplint.semantics.memo import memoized
from dplint.semantics.names import Definition
from dplint.semantics.tree import dotted, subscript_key
from dplint.semantics.values import (
    Choice,
    Collection,
    Conditions,
    Constant,
    Key,
    Library,
    Missing,
    Opaque,
    Site,
    Value,
    names_a_class,
)
from dplint.semantics.variables import unpacked

_RELATIONS: dict[type, Test] = {
    **dict.fromkeys((cst.Equal, cst.Is), Test(operator.eq)),
    **dict.fromkeys((cst.NotEqual, cst.IsNot), Test(operator.eq, outcome=False)),
    cst.LessThan: Test(operator.lt),
    cst.LessThanEqual: Test(operator.le),
    cst.GreaterThan: Test(operator.gt),
    cst.GreaterThanEqual: Test(operator.ge),
    cst.In: Test(is_in),
    cst.NotIn: Test(is_in, outcome=False),
}
_MIRRORED = {
    operator.lt: operator.gt,
    operator.gt: operator.lt,
    operator.le: operator.ge,
    operator.ge: operator.le,
}


def _under(found: Iterable[Case], scenarios: Sequence[Scenario]) -> list[Case]:
    return [each for case in found for each in case.under(scenarios)]


def _open(site: Site) -> list[Case]:
    return [Case(site, Basis.SETTING if setting_name(site) else Basis.UNKNOWN, None)]


def _among_choices(case: Case) -> Case:
    """An option with `choices` can be nothing else."""
    site, node = case.site, case.site.node
    if case.basis is not Basis.SETTING or not isinstance(node, cst.Attribute):
        return case
    owners = list(site.at(node.value).evident_values())
    allowed = tuple(defaults.choices(owners[0], site.name)) if len(owners) == 1 else ()
    if not allowed or dotted(node) in site.scope.bindings:
        return case
    return case._replace(scenario=case.scenario | assuming(site.name, Test(is_in, allowed)))


@memoized(_open)
def cases(site: Site) -> list[Case]:
    split = _SPLITTERS.get(type(site.node))
    found = (split(site) if split else None) or _from_values(site)
    found = [_among_choices(each) if each.site == site else each for each in found]
    return list(islice(dict.fromkeys(found), limits.SCENARIOS))


def scenarios_where(site: Site, outcome: bool) -> list[Scenario]:
    """The ways in which a test comes out so."""
    assert isinstance(site.node, cst.BaseExpression)
    test, found = TRUE._replace(outcome=outcome), cases(site)
    ways = [each.scenario for each in passing(found, test)]
    conditions = conditions_of([Guard(site.node, outcome)])
    if len(found) > limits.CASES_OF_A_TEST:
        ways = [assuming(f"({site.code()})", test) | _not_none(conditions)] if ways else []
    return together(ways, [spelled(conditions)])


def _not_none(conditions: Conditions) -> Scenario:
    """A test that is taken as one flag still rules out a default of None."""
    failed = (text for text, holds in conditions if not holds and text.endswith(" is None"))
    asked = (each.removesuffix(" is None") for each in failed)
    return ANYWAY.union(*(assuming(each, equals(None).negated()) for each in asked))


def taking(branches: Iterable[Branch]) -> list[Scenario]:
    return together(*(_ways(branch, True) for branch in branches))


def _ways(branch: Branch, taken: bool) -> list[Scenario]:
    if isinstance(branch.test, Site):
        return scenarios_where(branch.test, bool(branch.outcome) == taken)
    return [assuming(branch.test, equals(branch.outcome)._replace(outcome=taken))]


def _by_priority(
    alternatives: Iterable[tuple[list[Branch], list[Case]]], otherwise: Sequence[Case] = ()
) -> list[Case]:
    """Each alternative holds where its branches are taken and those of the ones before are not."""
    found, left = [], [ANYWAY]
    for branches, given in alternatives:
        found += _under(given, together(left, taking(branches)))
        left = together(left, _avoiding([branches]))
    return found + _under(otherwise, left)


def _avoiding(paths: Iterable[list[Branch]]) -> list[Scenario]:
    return together(*([way for branch in path for way in _ways(branch, False)] for path in paths))


def of_choices(choices: Sequence[Choice], user: Site, absent: Sequence[Case] = ()) -> list[Case]:
    """Of an argument or an entry. As in a lookup, the later stores come first."""
    found: list[Case] = []
    later: list[tuple[list[Branch], Scenario]] = []
    is_open = False
    for source, conditions in choices:
        when = spelled(conditions)
        if source is Missing.UNKNOWN:
            is_open = True
        elif isinstance(source, Site):
            path = branches_to(source, user)
            # One with no branch of its own is an alternative, and does not overwrite.
            rivals = (other for other, also in later if other and together([when], [also]))
            given = _under(cases(source), together([when], taking(path), _avoiding(rivals)))
            found += map(_as_default, given) if is_open else given
            later.append((path, when))
    if is_open:
        return [*found, Case(user, Basis.UNKNOWN, None)]
    missing = [spelled(conditions) for source, conditions in choices if source is Missing.ABSENT]
    if absent and missing:
        found += _under(absent, together(missing, _avoiding(path for path, _ in later if path)))
    return found


def _as_default(case: Case) -> Case:
    return case._replace(basis=Basis.DEFAULT) if case.basis is Basis.FIXED else case


def _from_values(site: Site) -> list[Case]:
    values = site.evident_values()
    known = [value for value in values if _is_given(value)]
    if not known and is_missing_hyperparameter(site):
        return []  # Reading it raises.
    if not known:
        sources = [v.site for v in values if isinstance(v, Opaque) and setting_name(v.site)]
        return _open(sources[0] if len(values) == len(sources) == 1 else site)
    if len(values) == 1:
        return [Case(site, Basis.FIXED, known[0], spelled(values[known[0]]))]
    # Which of them it is may go with anything else, so none can be blamed.
    name = setting_name(site) or site.code()
    if len(known) == 1 and isinstance(known[0], Constant):
        default = Case(site, Basis.DEFAULT, known[0], assuming(name, equals(known[0].value)))
        return [default, *_open(site)]
    node = site.node
    if isinstance(node, cst.Attribute) and (kept := hyperparameter(site.at(node.value), name)):
        return cases(kept)  # The arguments of one call go together.
    return [Case(site, Basis.UNKNOWN, None)]


def _is_given(value: Value) -> bool:
    if isinstance(value, Opaque):
        is_made = isinstance(value.site.node, cst.Call) and value.name.endswith("()")
        return is_made and names_a_class(value.name)
    return not isinstance(value, Library)


def _variable(site: Site) -> list[Case]:
    found, is_complete = assignments(site)
    if not found:
        return []
    alternatives = [(branches_to(each.target, site), _assigned(each)) for each in reversed(found)]
    return _by_priority(alternatives, [] if is_complete else _open(site))


def _assigned(definition: Definition) -> list[Case]:
    binding, value = definition.binding, definition.value
    if binding.kind is Kind.PARAMETER:
        return cases(definition.target)
    unknown = [Case(definition.target, Basis.UNKNOWN, None)]
    if binding.kind is Kind.AUGMENTED:
        return unknown
    if binding.kind is not Kind.ASSIGNMENT or value is None:
        return []
    if not binding.path:
        return cases(value)
    choices = [each for each in unpacked(value, binding.path) if each.source is not Missing.ABSENT]
    sources = [each.source for each in choices if isinstance(each.source, Site)]
    if len(sources) < len(choices) or not sources:
        return unknown
    # The parts of one tuple, or of one round of a loop, go together.
    found = []
    for turn, source in enumerate(sources):
        when = together([assuming(value, equals(turn))], taking(branches_to(source, value)))
        found += _under(cases(source), when if len(sources) > 1 else [ANYWAY])
    return found


def _parameter(site: Site) -> list[Case]:
    parameter, frame = cst.ensure_type(site.node, cst.Param), site.frame
    if parameter.star or parameter.name.value == site.scope.self_name:
        return _open(site)
    if frame.site:
        choices = passed_for(parameter, frame)
        if any(source is Missing.UNKNOWN for source, _ in choices):
            return _unsupplied(site)
        default = cases(site.at(parameter.default)) if parameter.default else _open(site)
        return of_choices(choices, frame.site, default)
    known = callers(frame)
    # Callers past a limit are like those kept, so nothing says that they take the default.
    is_cut = len(known.frames) > 0 and not known.frames.complete
    others = [] if known.complete else _open(site) if is_cut else _unsupplied(site)
    found = _under(others, [assuming(frame, equals(None))])
    for turn, called in enumerate(known.frames):
        found += _under(cases(called.at(parameter)), [assuming(frame, equals(turn))])
    return found


def _unsupplied(site: Site) -> list[Case]:
    default = cst.ensure_type(site.node, cst.Param).default
    return _with_default(site, site.at(default) if default else None)


def _with_default(setting: Site, default: Site | None) -> list[Case]:
    name = setting_name(setting)
    return _open(setting) + [
        Case(each.site, Basis.DEFAULT, each.value, assuming(name, equals(each.value.value)))
        for each in (cases(default) if default else [])
        if isinstance(each.value, Constant)
    ]


def _conditional(site: Site) -> list[Case]:
    node = cst.ensure_type(site.node, cst.IfExp)
    branches = ((node.body, True), (node.orelse, False))
    ways = ((branch, scenarios_where(site.at(node.test), taken)) for branch, taken in branches)
    return [case for branch, when in ways if when for case in _under(cases(site.at(branch)), when)]


def _boolean(site: Site) -> list[Case]:
    node = cst.ensure_type(site.node, cst.BooleanOperation)
    decisive, left = isinstance(node.operator, cst.Or), site.at(node.left)
    found = passing(cases(left), TRUE._replace(outcome=decisive))
    when = scenarios_where(left, not decisive)
    return found + (_under(cases(site.at(node.right)), when) if when else [])


def _tested(site: Site, subject: Site, test: Test) -> list[Case]:
    return [
        Case(site, case.basis if case.value else Basis.FIXED, Constant(result), case.scenario)
        for result, asked in ((True, test), (False, test.negated()))
        for case in passing(cases(subject), asked)
    ]


def _negation(site: Site) -> list[Case]:
    node = cst.ensure_type(site.node, cst.UnaryOperation)
    is_not = isinstance(node.operator, cst.Not)
    return _tested(site, site.at(node.expression), TRUE.negated()) if is_not else []


def _comparison(site: Site) -> list[Case]:
    node = cst.ensure_type(site.node, cst.Comparison)
    target = node.comparisons[0]
    test, left, right = _RELATIONS[type(target.operator)], node.left, target.comparator
    mirrored = test._replace(relation=_MIRRORED.get(test.relation, test.relation))
    sides = [(left, right, test)] + [(right, left, mirrored)] * (test.relation is not is_in)
    for subject, other, asked in sides if len(node.comparisons) == 1 else ():
        for operand in _constant(site.at(other)):
            return _tested(site, site.at(subject), asked._replace(operand=operand))
    word = left.raw_value if isinstance(left, cst.SimpleString) else ""
    is_part = word and test.relation is is_in and len(node.comparisons) == 1
    if is_part and _may_name_split(word, site.at(right)):
        return _tested(site, site.at(right), Test(operator.contains, word, test.outcome))
    return _open(site)


def _may_name_split(word: str, holder: Site) -> bool:
    """As in `"train" in mode`."""
    if not isinstance(holder.node, cst.Name):
        return False
    is_split = hints.TRAINING.search(word) or hints.EVALUATION_SPLIT.fullmatch(word)
    given = (each.value for each in cases(holder) if each.value)
    return bool(is_split) and all(isinstance(each, Constant) for each in given)


def _constant(site: Site) -> Iterator[Hashable]:
    """The value, if it is one constant or a literal of constants."""
    values = list(site.evident_values())
    value = values[0] if len(values) == 1 else None
    if isinstance(value, Constant):
        yield value.value
    elif isinstance(value, Collection) and not value.is_mapping:
        items = (None if key is Key.SPREAD else entry for key, entry, _ in value.entries)
        parts = [list(_constant(each)) if each else [] for each in items]
        if all(parts):
            yield tuple(part[0] for part in parts)


def _scaled(site: Site) -> list[Case]:
    """Only whether a number is zero matters, and that survives scaling."""
    node = cst.ensure_type(site.node, cst.BinaryOperation)
    if not isinstance(node.operator, cst.Multiply | cst.FloorDivide | cst.Divide):
        return []
    left, right = site.at(node.left), site.at(node.right)
    is_product = isinstance(node.operator, cst.Multiply)
    is_factor = is_product and (any(_constant(left)) or Constant(0) in right.evident_values())
    # Arithmetic on None raises, so it gives nothing.
    found = [each for each in cases(right if is_factor else left) if each.value != Constant(None)]
    return found if any(each.value in (None, Constant(0)) for each in found) else []


def _subscript(site: Site) -> list[Case]:
    node = cst.ensure_type(site.node, cst.Subscript)
    owners, key = site.at(node.value).evident_values(), subscript_key(node)
    if key is None or not all(isinstance(each, Collection) for each in owners):
        # A setting that the function overwrites is no longer the user's.
        stores = (site.at(each.target).code() for each in site.scope.bindings.get("[]", ()))
        return [Case(site, Basis.UNKNOWN, None)] * (site.code() in stores)
    found = []
    for case in cases(site.at(key)):
        if not isinstance(case.value, Constant):
            return []
        choices = lookup(owners, case.value.value)
        is_open = site.analysis.configs.is_launched or not any(type(s) is Site for s, _ in choices)
        if is_open and any(s is Missing.UNKNOWN for s, _ in choices):
            return []  # A hidden setting is as open as it is with the config unread.
        found += _under(of_choices(choices, site), [case.scenario])
    return found


def _call(site: Site) -> list[Case]:
    given = given_to(site)
    if site.name in ("int", "bool") and len(given) == 1:
        return cases(given[0])
    if site.name == "min" and given:
        if len(given) == 1 and isinstance(given[0].node, cst.List | cst.Tuple):
            given = [site.at(each.value) for each in given[0].node.elements]
        # It is zero if one of them is. What else it may be cannot be told.
        zero = passing((case for each in given for case in cases(each)), equals(0))
        alone = assuming(site.code(), equals(0))
        positive = assuming(site.code(), equals(0).negated())
        return [*_under(zero, [alone]), Case(site, Basis.UNKNOWN, None, positive)]
    if setting_name(site):
        is_looked_up = any(isinstance(v, Opaque) and v.site == site for v in site.evident_values())
        has_default = len(given) == (3 if site.name == "getattr" else 2)
        return _with_default(site, given[-1]) if is_looked_up and has_default else []
    frames = [f for f in evident_callees(site) if f.scope.name != "__init__"]
    if len(frames) != 1 or frames[0].scope.all(cst.Yield):
        return []
    returned = frames[0].returned()
    return _by_priority((branches_to(each, site), cases(each)) for each in returned)


_SPLITTERS: dict[type, Callable[[Site], list[Case]]] = {
    cst.Name: _variable,
    cst.Attribute: _variable,
    cst.Param: _parameter,
    cst.IfExp: _conditional,
    cst.BooleanOperation: _boolean,
    cst.UnaryOperation: _negation,
    cst.Comparison: _comparison,
    cst.BinaryOperation: _scaled,
    cst.Subscript: _subscript,
    cst.Call: _call,
}
