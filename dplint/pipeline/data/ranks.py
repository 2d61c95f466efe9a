"""Whether a value differs from rank to rank, and which code only some ranks or jobs run."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint import libraries
from dplint.libraries.loops import PROCESS_GROUPS
from dplint.libraries.ranks import DEVICE_PICKERS, SETTINGS_PARSERS
from dplint.pipeline import hints
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.calls import called_names, evident_callees
from dplint.semantics.containers import elements
from dplint.semantics.dependence import earlier_values, sources, whole_sources
from dplint.semantics.memo import memoized, nothing
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import code, last_name, walk, words
from dplint.semantics.values import Constant, Frame, Function, Site

_AT_MOST = (cst.Equal, cst.LessThan, cst.LessThanEqual, cst.Is, cst.In)
_ABOVE = (cst.NotEqual, cst.GreaterThan, cst.GreaterThanEqual, cst.IsNot, cst.NotIn)
_LOW = re.compile(r"[\[(]?(?:(?:-1|[012]|None|False)(?:, ?)?)+[\])]?")


class Only(enum.Enum):
    ONE_RANK = enum.auto()
    ONE_PROCESS = enum.auto()


def depends_on_rank(starts: Iterable[Site]) -> bool:
    return any(is_rank(site, hints.RANK) for site in sources(starts, skip=is_aside))


def may_depend_on_rank(starts: list[Site]) -> bool:
    """False only after a complete search."""
    near = sources(starts, skip=is_aside)
    if any(is_rank(site, hints.RANK) for site in near):
        return True
    if near.complete:
        return False
    return not whole_sources(starts, is_aside).lacks(lambda site: is_rank(site, hints.RANK))


def is_share_of_ranks(count: Site) -> bool:
    """`total // world_size`, or a variable for that. A count of steps does not split the data."""
    near = [count, *(each for node in walk(count.node) for each in _given_to(count.at(node)))]
    return any(is_rank(site.at(node), hints.RANK) for site in near for node in walk(site.node))


def _given_to(site: Site) -> list[Site]:
    return earlier_values(site) if isinstance(site.node, cst.Name | cst.Attribute) else []


def own_rank(start: Site, depth: int = limits.NEAR_CALLS) -> Site | None:
    """The read of this process's rank that makes a value differ. The world's size does not."""
    parts = list(sources([start], skip=_is_aside_or_test))
    if any(_is_shared(site) for site in parts):
        # What the ranks agree on in one term does not undo the rank in another.
        return next(filter(None, (own_rank(e, depth - 1) for e in _terms(start) if depth)), None)
    reads = (each for each in parts if not isinstance(each.node, cst.Arg))
    return next((each for each in reads if is_rank(each, hints.OWN_RANK)), None)


def _terms(number: Site) -> list[Site]:
    """Of a sum or a product, also one that a local variable was given."""
    given = earlier_values(number) if isinstance(number.node, cst.Name) else []
    return _operands(given[0] if len(given) == 1 and given[0].frame is number.frame else number)


def _operands(number: Site) -> list[Site]:
    node = number.node
    if not isinstance(node, cst.BinaryOperation) or _is_shared(number):
        return []
    sides = map(number.at, (node.left, node.right))
    return [each for side in sides for each in _operands(side) or [side]]


def rank_words(start: Site) -> set[str]:
    """The names and strings behind a value, in lower case."""
    return {_word(site.node).lower() for site in sources([start], skip=is_aside)} - {""}


def is_rank(site: Site, hint: re.Pattern[str]) -> bool:
    """A variable is one if torch treats it so, and is none if it holds a constant."""
    if not isinstance(site.node, cst.Name):
        return bool(hint.search(_word(site.node)))
    if hint is not hints.RANK_COUNT and site.name in rank_variables(site.frame):
        return True
    # Each rank picks another GPU, so what follows that number may be the rank's own.
    is_device = hint is hints.RANK and site.name in device_variables(site.frame)
    is_named = is_device or hint.search(site.name)
    return bool(is_named) and not all(isinstance(v, Constant) for v in site.evident_values())


@memoized(nothing)
def rank_variables(frame: Frame) -> list[str]:
    """What the function joins a process group with, and the index that `spawn` gives it."""
    scope, found = frame.scope, []
    if scope.may_mention(word_pattern(*PROCESS_GROUPS.words)):
        joins = (call for call in frame.calls() if call.name in PROCESS_GROUPS.words)
        found += [each.code() for call in joins for each in argument_sites(call, "rank", 4)]
    spawning = frame.analysis.frames_matching(word_pattern("spawn"), scope.module)
    for call in (c for f in spawning for c in f.calls()) if scope.positional else ():
        if call.name == "spawn" and libraries.SPAWNERS.has_any(called_names(call)):
            started = (v for v in argument_values(call, "fn", 0) if isinstance(v, Function))
            if any(each.scope is scope for each in started):
                found += map(last_name, scope.positional[bool(scope.self_name) :][:1])
    return found


@memoized(nothing)
def device_variables(frame: Frame) -> list[str]:
    """The parameters that the function gives to `set_device`, or as `device_ids`."""
    scope = frame.scope
    calls = frame.calls() if scope.may_mention(word_pattern(*DEVICE_PICKERS)) else ()
    picked = {each.code() for call in calls for each in devices_picked_by(call)}
    return [name for name in map(last_name, scope.positional) if name in picked]


def devices_picked_by(call: Site) -> list[Site]:
    setter, keyword = DEVICE_PICKERS
    if call.name == setter:
        return argument_sites(call, "device", 0)
    listed = elements(argument_values(call, keyword))
    return [source for source, _ in listed if isinstance(source, Site)]


def reads_rank(frames: Iterable[Frame]) -> bool:
    """Whether the code uses the rank for anything but its messages."""
    for frame in frames:
        scope = frame.scope
        reads = [node for group in scope.reads_by_word.values() for node in group]
        for site in map(frame.at, (*reads, *scope.all(cst.SimpleString))):
            if is_rank(site, hints.RANK) and not _is_for_message(site):
                return True
    return False


def _is_for_message(site: Site) -> bool:
    """It is printed or raised, decides only whether something is, or is a docstring."""
    for parent, child in site.scope.ancestors(site.node):
        if _is_message(parent) or (isinstance(parent, cst.Expr) and child is site.node):
            return True
        if isinstance(parent, cst.If) and child is parent.test and parent.orelse is None:
            steps = (each for each in walk(parent.body) if isinstance(each, cst.BaseSmallStatement))
            return all(isinstance(each, cst.Expr) and _is_message(each.value) for each in steps)
    return False


def _is_message(node: cst.CSTNode) -> bool:
    is_call = isinstance(node, cst.Call) and hints.LOGGING.fullmatch(last_name(node))
    return bool(is_call) or isinstance(node, cst.Raise)


def runs_only_on(site: Site) -> set[Only]:
    """What the tests that lead to the site, in its own function, leave of a parallel job."""
    guards = site.scope.guards_of(site.node)
    return {each for test, outcome in guards for each in _narrowed(site.at(test), outcome)}


def _narrowed(test: Site, outcome: bool, depth: int = limits.NEAR_CALLS) -> Iterator[Only]:
    node = test.node
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        yield from _narrowed(test.at(node.expression), not outcome, depth)
    elif isinstance(node, cst.BooleanOperation):
        left, right = ({*_narrowed(test.at(n), outcome, depth)} for n in (node.left, node.right))
        both_hold = isinstance(node.operator, cst.And) == outcome
        # `not distributed or rank == 0` leaves one rank, and `distributed and training` one job.
        yield from (
            left | right if both_hold or (left and right) else (left | right) - {Only.ONE_RANK}
        )
    elif isinstance(node, cst.Comparison):
        subject, (target, *_) = test.at(node.left), node.comparisons
        bound = code(target.comparator)
        if isinstance(target.operator, _AT_MOST if outcome else _ABOVE) and _LOW.fullmatch(bound):
            is_unset = bound in ("-1", "None") or isinstance(
                target.operator, cst.LessThan | cst.GreaterThanEqual
            )
            if own_rank(subject):
                yield Only.ONE_PROCESS if is_unset and bound != "1" else Only.ONE_RANK
            else:
                yield from _narrowed(subject, False, depth)
    else:
        returned = (each for frame in evident_callees(test) for each in frame.returned())
        is_call = isinstance(node, cst.Call)
        behind = (returned if is_call else earlier_values(test)) if depth else ()
        if found := {each for site in behind for each in _narrowed(site, outcome, depth - 1)}:
            yield from found
        elif hints.FIRST_RANK.search(test.name):
            yield from [Only.ONE_RANK] * outcome
        elif not outcome and hints.DISTRIBUTED.search(words(node)):
            yield Only.ONE_PROCESS


def is_aside(node: cst.CSTNode) -> bool:
    """A device, or the whole of a job's settings, involves the rank without splitting by it."""
    if isinstance(node, cst.Name) and hints.SETTINGS.fullmatch(node.value):
        return True
    return last_name(node) in SETTINGS_PARSERS or bool(hints.BESIDE_THE_DATA.search(_word(node)))


def _word(node: cst.CSTNode) -> str:
    if isinstance(node, cst.Arg):
        return node.keyword.value if node.keyword else ""
    return node.raw_value if isinstance(node, cst.SimpleString) else last_name(node)


def _is_aside_or_test(node: cst.CSTNode) -> bool:
    return is_aside(node) or isinstance(node, cst.Comparison)


def _is_shared(site: Site) -> bool:
    """Ranks agree on what one of them sends to all, and on a seed from which the rank is taken."""
    node = site.node
    if isinstance(node, cst.BinaryOperation):
        if isinstance(node.operator, cst.Subtract):
            return not isinstance(node.right, cst.Integer)
        return isinstance(node.operator, cst.FloorDivide)
    return isinstance(node, cst.Call) and bool(hints.SHARED_BY_RANKS.search(site.name))
