"""Give a subset its own copy of the dataset before a setting is changed through it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.checks.samples.splits import SharedSetting
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import import_name
from dplint.libraries.effects import TABLE_PACKAGES
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import loader_of
from dplint.safety.accounting import Verdict, account, inert, measured, require_none
from dplint.safety.data import is_table, require_stateless
from dplint.safety.holdings import loaders_made_by, makers_of, through_loader, wrapped, zipped
from dplint.safety.kinds import is_integer
from dplint.safety.sites import possible_values, quoted
from dplint.semantics.arguments import argument_sites, given_to, parameter_positions
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import setup_frames
from dplint.semantics.classes import library_bases, method, methods_matching
from dplint.semantics.conditions import conditions_at
from dplint.semantics.dependence import sources
from dplint.semantics.patterns import word_pattern
from dplint.semantics.programs import program_of
from dplint.semantics.references import anywhere
from dplint.semantics.tree import code, last_name, walk
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Function, Instance, Site, Value, library_name, origin
from dplint.source.edits import Fix, NoFixError

_ARITHMETIC = (
    *(cst.Return, cst.Expr, cst.SimpleString, cst.Name, cst.BaseNumber),
    *(cst.BinaryOperation, cst.UnaryOperation),
)
_OPERATORS = (cst.Add, cst.Subtract, cst.Multiply, cst.Divide, cst.Minus)
_KEEP_TENSORS = ("neg", "abs")
_FLIP, _SIGN = "RandomHorizontalFlip()", "a sign"
_MAKES_ARRAYS = re.compile(r"\b(?:np|numpy)\.(?!random\.seed)|\.numpy\(|from numpy")


def copy_dataset(shared: SharedSetting) -> Fix:
    editor = Editor()
    if any(map(loader_of, shared.split.values())):
        raise NoFixError("a loader's dataset cannot be replaced once the loader is built")
    for target, _, subset in shared.settings:
        owner = cst.ensure_type(target.node, cst.Attribute).value
        if shared.is_ignored:
            editor.wrap(subset, "", ".dataset")
            editor.guess(f"the dataset applies its `{target.name}`, and had none that is needed")
        elif getattr(owner, "value", None) is not subset.node:
            raise NoFixError("the setting is not made directly on the subset's dataset")
        if any(isinstance(node, cst.Call) for node in walk(subset.node)):
            raise NoFixError("the subset comes from a call, which would have to be repeated")
        if target.scope.module is not shared.settings[-1].target.scope.module:
            raise NoFixError("the settings are made in several files")
        dataset = f"{text_of(subset)}.dataset"
        copy = import_name(editor, shared.settings[0].target, "copy", "copy")
        editor.insert_before(statement_of(target), [f"{dataset} = {copy}({dataset})"])
        if isinstance(target.scope.parent_of(target.node), cst.Call):
            editor.guess(f"`{target.name}` rebinds attributes, which a shallow copy separates")
    _require_copies_will_do(editor, shared)
    _require_like_results(editor, shared)
    return editor.done("Give the subset its own copy of the dataset first")


def _require_copies_will_do(editor: Editor, shared: SharedSetting) -> None:
    """Each subset gets its own setting, and nothing else needs them to share one object."""
    wholes = argument_sites(anywhere(shared.split), "dataset", 0)
    for given in wholes:
        for value in possible_values(given):
            _require_plain_object(editor, given, value, shared.settings[-1].target.name)
    settings = {each.target.node for each in shared.settings}
    made = (origin(value) for each in shared.settings for value in each.subset.values())
    splits = {each.node for each in (shared.split, *made) if each}

    def set_here(use: Use) -> Verdict:
        site = use.site
        is_store = use.how is How.STORED and not use.holder.path
        if is_store and site.node not in settings and site.scope.loops_around(site.node):
            raise NoFixError(f"the change to {quoted(site)} would no longer reach the subsets")
        return () if is_store and site.node in settings else None

    def only_looks(use: Use) -> Verdict:
        """At a subset's samples, or at an attribute that the copies share with the original."""
        is_shared = use.how is How.READ and use.site.name != shared.settings[-1].target.name
        is_shared &= not any(
            isinstance(v, Instance) and method(v, use.site.name) for v in use.holder.site.values()
        )
        is_listed = use.how in (How.INDEXED, How.ITERATED) and bool(use.holder.path)
        return () if is_shared or is_listed else None

    def split_up(use: Use) -> Verdict:
        """Whatever else is made of the whole would lose the setting."""
        is_whole = use.how is How.PASSED and ".dataset" not in use.holder.path
        verdict = wrapped(use)
        return None if is_whole and verdict and use.site.node not in splits else verdict

    judges = [inert, measured, set_here, split_up, zipped, through_loader, only_looks]
    assumption = "{} does not need the subsets to share one dataset"
    uses = account(editor, makers_of(editor, wholes), judges, assumption)
    calls = {e.site.node: e.site for e in uses if e.how is How.PASSED and loaders_made_by(e.site)}
    subsets = {each.subset.code() for each in shared.settings}
    require_none(editor, list(calls.values())[len(subsets) :], assumption)
    if not shared.is_ignored and not _sets_every_subset(shared):
        editor.guess("the other subsets do not rely on this setting")


def _require_like_results(editor: Editor, shared: SharedSetting) -> None:
    """A setting that was overwritten has never run, so it must give what the last one gives."""
    statements = (statement_of(each.target) for each in shared.settings)
    *earlier, last = (each.at(getattr(each.node, "value", each.node)) for each in statements)
    wholes = argument_sites(anywhere(shared.split), "dataset", 0)
    values = [value for each in wholes for value in possible_values(each)]
    free = {_FLIP} if all(library_name(e).startswith(TABLE_PACKAGES) for e in values) else set()
    setting = shared.settings[-1].target.name
    free |= {_SIGN} if all(_gives_integers(each, setting) for each in values) else set()
    unlike = (each for each in earlier if _reshaping(each, free) != _reshaping(last, free))
    require_none(editor, unlike, "{}, which has never run, gives samples that the model can take")


def _gives_integers(dataset: Value, setting: str) -> bool:
    """Its transform is given Python's own, which can take a sign."""
    entries = Dataset(dataset).entries if isinstance(dataset, Instance) else []
    found = [
        is_integer(given, frozenset(each.name.value for each in parameter_positions(frame)))
        for frame in entries
        for call in frame.calls()
        if call.name == setting
        for given in given_to(call)
    ]
    return bool(found) and all(found)


def _reshaping(transform: Site, free: set[str]) -> list[str]:
    """Its steps, less those known to keep the shape, the type and the scale of a sample."""
    steps: list[str] = []
    for value in possible_values(transform):
        made, name = origin(value), library_name(value).rpartition(".")[2]
        listed = given_to(made)[0] if made and name == "Compose()" and given_to(made) else None
        if listed and isinstance(listed.node, cst.List):
            steps += (
                s for each in listed.node.elements for s in _reshaping(listed.at(each.value), free)
            )
        elif isinstance(value, Function) and _is_arithmetic(value):
            steps += ["a float"] * any(map(_gives_a_float, _parts(value)))
            steps += [_SIGN] * (_SIGN not in free and any(map(_needs_a_sign, _parts(value))))
            steps += _scalings(value)
        elif name not in {*_KEEP_TENSORS, *free} or _may_get_arrays(transform):
            steps.append((made or transform).code())
    return steps


def _scalings(function: Function) -> Iterator[str]:
    """Each number but 1 with its operator, and each further use of the argument."""
    parts = _parts(function)
    for number in (each for each in parts if isinstance(each, cst.BaseNumber)):
        operator = getattr(function.scope.parent_of(number), "operator", None)
        yield from [f"{type(operator).__name__} {code(number)}"] * (code(number) != "1")
    yield from ["the sample" for each in parts if isinstance(each, cst.Name)][1:]


def _may_get_arrays(transform: Site) -> bool:
    """Torch's functions take no NumPy array, though `ToTensor` after them does."""
    return program_of(transform).mentions(_MAKES_ARRAYS)


def _parts(function: Function) -> list[cst.CSTNode]:
    return [each for statement in function.scope.body for each in walk(statement)]


def _gives_a_float(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Float) or isinstance(getattr(node, "operator", None), cst.Divide)


def _is_arithmetic(transform: Function) -> bool:
    """It only returns its argument, added to or scaled, and leaves the stored one as it is."""
    kinds = (cst.BaseExpression, cst.BaseSmallStatement, cst.BaseCompoundStatement)
    scope, parts = transform.scope, [each for each in _parts(transform) if isinstance(each, kinds)]
    parameters = [b.target for b in scope.all_bindings if b.kind is Kind.PARAMETER]
    names = {each.value for each in parts if isinstance(each, cst.Name)}
    operators = (each.operator for each in parts if hasattr(each, "operator"))
    operations = (each for each in parts if isinstance(each, cst.BinaryOperation))
    divisors = (each.right for each in operations if isinstance(each.operator, cst.Divide))
    return (
        len(parameters) == len(names) == len(scope.returned) == 1
        and names <= scope.bindings.keys()
        and all(isinstance(each, _ARITHMETIC) for each in parts)
        and all(isinstance(each, _OPERATORS) for each in operators)
        and not any(isinstance(each, cst.Name) for divisor in divisors for each in walk(divisor))
    )


def _needs_a_sign(node: cst.CSTNode) -> bool:
    """`1 - x` and `-x` raise for a mask, and wrap round for the bytes of an image."""
    is_negative = isinstance(getattr(node, "operator", None), cst.Subtract | cst.Minus)
    return is_negative and not any(map(_gives_a_float, walk(node)))


def _sets_every_subset(shared: SharedSetting) -> bool:
    always = conditions_at(shared.split)
    return shared.sets_all and all(conditions_at(each.target) <= always for each in shared.settings)


def _require_plain_object(editor: Editor, given: Site, value: Value, setting: str) -> None:
    if not isinstance(value, Instance):
        is_known = library_name(value).startswith(TABLE_PACKAGES)
        require_none(editor, [given] * (not is_known), "{} applies the setting, and can be copied")
        return
    if any(method(value, name) for name in ("__getattr__", "__getattribute__")):
        raise NoFixError(f"`{value.cls.scope.name}` has `__getattr__`, which may break a copy")
    hooks = method(value, setting)
    if hooks or not is_table(value):
        editor.guess(f"a shallow copy of `{value.cls.scope.name}` works as the original does")
    else:
        _require_read_for_each_sample(editor, value, setting)
    require_stateless(editor, [Dataset(value)])
    calls = (c for frame in Dataset(value).sample_code for c in frame.calls() if c.name == setting)
    samples = sources((each for call in calls for each in given_to(call)), skip=_makes_an_array)
    lists = filter(_is_list_of_lists, samples)
    require_none(editor, lists, "the transform that has never run takes the rows of {}")
    for frame in setup_frames(value):
        kept = (frame.at(each.value) for each in frame.scope.all_bindings if each.value)
        bound = (s for s in kept if any(map(_is_tied_to_the_original, map(s.at, walk(s.node)))))
        require_none(editor, bound, "{} need not follow the copy")


def _require_read_for_each_sample(editor: Editor, dataset: Instance, setting: str) -> None:
    """What was made of the setting earlier does not follow a later assignment."""
    scopes = {each.scope for each in Dataset(dataset).sample_code}
    frames = list(methods_matching(dataset, word_pattern(setting)))
    reads = [
        f.at(n) for f in frames for n in f.scope.reads.get(f"{f.scope.self_name}.{setting}", ())
    ]
    earlier = (statement_of(each) for each in reads if each.scope not in scopes)
    require_none(editor, earlier, f"{{}} does not need the new `{setting}`")
    is_inherited = any(each.startswith(TABLE_PACKAGES) for each in library_bases(dataset.cls))
    if is_inherited or any(each.scope in scopes for each in reads):
        return
    later = scopes | ({f.scope for f in frames} - {f.scope for f in setup_frames(dataset)})
    if not any(word_pattern(setting).search(code(each.node)) for each in later):
        raise NoFixError(f"the dataset does not read its `{setting}` when it makes a sample")
    editor.guess(f"the dataset reads its `{setting}` for each sample")


def _makes_an_array(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) and last_name(node).lower().endswith(("tensor", "array"))


def _is_list_of_lists(site: Site) -> bool:
    node = site.node
    rows = [node.elt] if isinstance(node, cst.ListComp) else []
    rows += [each.value for each in node.elements] if isinstance(node, cst.List) else []
    return any(isinstance(each, cst.List | cst.ListComp) for each in rows)


def _is_tied_to_the_original(site: Site) -> bool:
    """`self`, one of its methods or a closure, kept for later."""
    if isinstance(site.node, cst.Lambda):
        return site.scope.self_name in site.code()
    parent = site.scope.parent_of(site.node)
    is_whole = site.scope.is_self(site.node) and not isinstance(parent, cst.Attribute)
    is_method = not site.is_called and isinstance(site.node, cst.Name | cst.Attribute)
    return is_whole or (is_method and any(_is_closure(each, site) for each in site.values()))


def _is_closure(value: Value, site: Site) -> bool:
    return isinstance(value, Function) and (
        bool(value.receiver) or value.scope.parent is site.scope
    )
