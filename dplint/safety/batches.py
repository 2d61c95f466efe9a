"""Whether a step treats the rows of its batch alike, whichever they are and however many.

The batch is followed through the step and its models. Each use must work on every row by itself,
or sum over all of them. What is summed may only be trained on, added up and shown.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import objects
from dplint.libraries import ordinary as known
from dplint.libraries.effects import FILLS
from dplint.pipeline.data.library import is_model, passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.models import has_weights
from dplint.pipeline.loops.batch_sources import is_progress_bar
from dplint.safety.accounting import Verdict, account, inert, is_call_of, require_none
from dplint.safety.counters import COUNTING, is_counter
from dplint.safety.effects import Does, carried_reads, effects_in, sites_of, whole
from dplint.safety.readings import Readings
from dplint.safety.results import (
    computed,
    logging_branch,
    reported,
    trained_on,
)
from dplint.safety.shapes import has_parts
from dplint.safety.sites import axis_of, is_fixed, is_reported, is_undefined, possible_values
from dplint.semantics import limits
from dplint.semantics.arguments import arguments_of, given_to, parameter_positions
from dplint.semantics.calls import called_names, function_values, invoke
from dplint.semantics.dependence import earlier_values
from dplint.semantics.flow import Holder
from dplint.semantics.holders import variable_reads
from dplint.semantics.names import definitions
from dplint.semantics.tree import children, receiver, walk
from dplint.semantics.uses import How, Use, entered_by, items_of
from dplint.semantics.values import (
    Frame,
    Instance,
    Key,
    Opaque,
    Site,
    Value,
    constants,
    library_name,
    origin,
)

_BY_PLACE = "{} does not pair the rows of a batch by their place, or depend on their company"
_PARTICULAR = "{} does not belong to particular samples, or to a batch of one size"
_KEPT = "{} does not expect the same samples at the same places in every pass"
_ATTRIBUTES = ("device", "dtype", "shape")
_Path = tuple[Hashable, ...]


def require_rows_alike(
    editor: Editor, step: Site, takes: Sequence[Site], loaders: Sequence[Loader], *, is_whole: bool
) -> None:
    """`takes` are the calls of `next` that give the step its batches."""
    if not any(possible_values(site) for each in loaders for site in each.sites("dataset")):
        return
    fields: _Path = (Key.ANY,) * has_parts(loaders)
    starts: list[Holder | Use] = []
    if isinstance(step.node, cst.For | cst.CompFor) and not any(t.is_inside(step) for t in takes):
        iterated = step.at(step.node.iter)
        for path in _paths_to_batches(iterated):
            starts += items_of(Holder(iterated, (Key.ANY, *path, *fields)), step.node)
    for take in takes:
        paths = _paths_to_batches(given_to(take)[0]) if given_to(take) else [()]
        starts += (Holder(take, (*path, *fields)) for path in paths)
    _Rows(editor, step).follow(starts, is_whole=is_whole)


def require_rows_alike_in(editor: Editor, function: Frame, loader: Loader) -> None:
    """For a step that a library calls, with the batch as its second argument."""
    fields: _Path = (Key.ANY,) * has_parts([loader])
    reads = (read for each in parameter_positions(function)[1:2] for read in _reads(each, function))
    _Rows(editor, whole(function)).follow([Holder(each, fields) for each in reads])


def require_rows_alike_through(editor: Editor, model: Site) -> None:
    """For a model or a loss to which a library gives the batches."""
    layers = [layer for each in possible_values(model) for layer in _layers(each)]
    require_none(editor, [model] * (not all(map(is_model, layers))), _BY_PLACE)
    rows = _Rows(editor, model)
    rows.follow(list(rows.inputs(layers)))


def _reads(parameter: cst.Param, frame: Frame) -> Iterator[Site]:
    binding = next(each for each in frame.scope.all_bindings if each.target is parameter)
    return variable_reads(parameter.name.value, binding, frame.at(parameter))


def _paths_to_batches(iterated: Site, depth: int = limits.WRAPPING) -> list[_Path]:
    """Within an item, which `enumerate` and `zip` make a tuple."""
    found: list[_Path] = []
    for call in (origin(each) or iterated for each in iterated.values()):
        given = given_to(call) if depth else []
        if given and (is_progress_bar(call) or call.name == "iter"):
            found += _paths_to_batches(given[0], depth - 1)
        elif given and call.name in ("enumerate", "zip"):
            places = enumerate(given) if call.name == "zip" else [(1, given[0])]
            inner = ((at, each) for at, each in places if each.name not in COUNTING)
            found += ((at, *p) for at, each in inner for p in _paths_to_batches(each, depth - 1))
        else:
            found.append(())
    return found


class _Rows:
    def __init__(self, editor: Editor, step: Site) -> None:
        self._editor, self._step = editor, step
        self._operands: list[Site] = []
        self._totals: list[Holder | Use] = []
        self._forwards: list[Frame] = []
        self._models: list[Site] = []
        self._readings = Readings()

    def follow(self, starts: Sequence[Holder | Use], *, is_whole: bool = False) -> None:
        editor, step = self._editor, self._step
        judges = [self._shown, self._member, self._operand, self._passed, self._handed_back]
        uses = account(editor, starts, judges, _BY_PLACE)
        rows = {use.holder.site.node for use in uses}
        strangers = (e for e in self._operands if e.node not in rows and not _is_plain_operand(e))
        require_none(editor, strangers, _PARTICULAR)
        carried = {each.node for each in carried_reads(step)}
        held = (use for use in uses if inert(use) is None and not _shows_the_loss(use, uses))
        require_none(editor, (e.site for e in held if self._outlives_step(e, carried)), _KEPT)
        effects = effects_in(map(whole, self._forwards))
        require_none(editor, sites_of(effects, Does.WRITE, Does.UNKNOWN, Does.DRAW), _BY_PLACE)

        def kept(use: Use) -> Verdict:
            """`steps.require_plain_step` follows what the step fills."""
            is_filled = use.how in (How.PASSED, How.CALLED) and use.site.name in FILLS
            return () if is_filled else None

        judges = [reported, logging_branch, trained_on, kept, self._handed_back, computed]
        uses += account(editor, self._totals, judges, _KEPT)
        followed = {use.holder.site.node for use in uses}
        sides = (side for use in uses if use.how is How.OPERAND for side in _sides(use.site))
        require_none(
            editor, (each for each in sides if not _is_number(each, followed)), _PARTICULAR
        )
        losses = [each.holder.site for each in uses if trained_on(each) is not None]
        require_none(editor, (each for each in losses if not _adds_up(each, rows)), _BY_PLACE)
        if not losses:
            require_none(editor, self._models, "the results of {} may come in another order")
        if not editor.is_guessing:  # The fix is unsafe already, and this traces each number back.
            self._readings.require_expected(editor, step, is_whole=is_whole)

    def _outlives_step(self, use: Use, carried: set[cst.CSTNode]) -> bool:
        held, step = use.holder.site, self._step
        is_loop = isinstance(step.node, cst.For | cst.While)
        is_later = is_loop and held.scope is step.scope and not held.is_inside(step)
        return is_later or held.node in carried or isinstance(held.node, cst.Attribute)

    def _shown(self, use: Use) -> Verdict:
        held = use.holder.site
        around = held.scope.ancestors(held.node)
        if any(isinstance(each, cst.CompFor) and part is each.target for each, part in around):
            return ()  # A comprehension's variable, where it is bound.
        verdict = None if use.how is How.TESTED else inert(use)
        self._readings.listed += [use] * (verdict is not None)
        return verdict

    def _total(self, site: Site) -> Verdict:
        self._totals.append(Holder(site))
        return ()

    def _member(self, use: Use) -> Verdict:
        site, name = use.site, use.site.name
        if use.holder.path:
            return None
        if use.how is How.READ:
            is_size = name == "shape" and isinstance(site.scope.parent_of(site.node), cst.Subscript)
            sized = site.at(site.scope.parent_of(site.node) or site.node)
            return self._size(sized) if is_size else () if name in _ATTRIBUTES else None
        if use.how is How.INDEXED:
            return [Holder(site)] if _picks_columns(site) else None
        if use.how is not How.CALLED:
            return None
        given = given_to(site)
        if name == "backward":
            self._totals.append(use)
            return ()
        if name == "size":
            return self._size(site)
        if name in ("view", "reshape"):
            is_by_row = bool(given) and is_batch_size(given[0]) and all(map(is_fixed, given[1:]))
            return [Holder(site)] if is_by_row else None
        if name in known.CONVERSIONS or (name == "flatten" and _is_listed(site)):
            return [Holder(site)]
        return self._applied(site, given, 0)

    def _size(self, site: Site) -> Verdict:
        argument = site.scope.parent_of(site.node)
        call = site.at(site.scope.parent_of(argument or site.node) or site.node)
        return () if call.name in ("view", "reshape") else self._total(site)

    def _applied(self, call: Site, others: list[Site], axis: int) -> Verdict:
        """A function of torch or a method of a tensor, which takes its axis at position `axis`."""
        name = call.name
        if name in known.TOTALS and not others:
            if name in ("item", "tolist"):
                self._readings.listed.append(Holder(call))
            else:
                self._readings.summed.append(call)
            return self._total(call)
        along = axis_of(call, axis)
        is_later_axis = name in known.ALONG_AN_AXIS and isinstance(along, int) and along > 0
        if is_later_axis or name in known.ELEMENTWISE | known.LOSSES | known.IMAGE_FUNCTIONS:
            self._operands += others
            self._readings.losses.update([call.node] * (name in known.LOSSES))
            return [Holder(call)]
        return None

    def _operand(self, use: Use) -> Verdict:
        site, node, held = use.site, use.site.node, use.holder.site.node
        if use.how is not How.OPERAND or use.holder.path:
            return None
        if isinstance(node, cst.AugAssign):
            self._totals += [use] * (node.value is held)
            return () if node.value is held else None
        if isinstance(node, cst.Subscript):
            update = site.scope.parent_of(node)
            is_tally = isinstance(update, cst.AugAssign) and site.at(update.value).code() == "1"
            return () if is_tally else None
        self._operands += _sides(site)
        is_product = isinstance(getattr(node, "operator", None), cst.MatrixMultiply)
        is_elementwise = isinstance(node, cst.BinaryOperation | cst.Comparison | cst.UnaryOperation)
        return [Holder(site)] if is_elementwise and not is_product else None

    def _passed(self, use: Use) -> Verdict:
        call, path = use.site, use.holder.path
        if use.how is not How.PASSED:
            return None
        callees = possible_values(call.at(cst.ensure_type(call.node, cst.Call).func))
        layers = [layer for each in callees for layer in _layers(each)]
        if path and not all(is_model(each) and isinstance(each, Opaque) for each in layers):
            # A generator hands on the whole batch.
            return [Holder(call, path[1:])] if is_call_of(use, "next") else None
        if is_call_of(use, "len"):
            return self._size(call)
        if is_call_of(use, "float"):
            self._readings.listed.append(Holder(call))
            return self._total(call)
        if all(map(is_model, layers)):
            self._operands += given_to(call)
            if any(map(has_weights, layers)):
                self._models.append(call)
                self._readings.models.add(call.node)
            elif given_to(call)[1:]:
                self._readings.losses.add(call.node)
            return [Holder(call), *self.inputs(layers)]
        names = called_names(call)
        is_torch = len(names) == len(callees) and all(each.startswith("torch.") for each in names)
        is_method = any("(" in each for each in names) or any(map(is_model, function_values(call)))
        return self._applied(call, given_to(call)[1:], 1) if is_torch and not is_method else None

    def inputs(self, layers: list[Value]) -> Iterator[Holder]:
        """Of the project's models that a library's container runs."""
        for frame in (
            f for each in layers if isinstance(each, Instance) for f in invoke(each, None)
        ):
            self._forwards.append(frame)
            for parameter in parameter_positions(frame):
                yield from map(Holder, _reads(parameter, frame))

    def _handed_back(self, use: Use) -> Verdict:
        """By a model to its container, or by a step to its engine."""
        is_end = use.site.frame in self._forwards or use.site.scope.node is self._step.node
        return () if use.how is How.RETURNED and is_end and not use.holder.path else None


def _shows_the_loss(use: Use, uses: list[Use]) -> bool:
    """As `print(loss.item())` does, which may stand after the loop for its last batch."""
    trained = (each.holder.site.code() for each in uses if trained_on(each) is not None)
    is_number = use.site.name in ("item", "float") and is_reported(use.site)
    return is_number and use.holder.site.code() in trained


def _layers(model: Value, depth: int = limits.WRAPPING) -> list[Value]:
    name = library_name(model)
    is_container = libraries.DATA_PARALLEL.made(name) or objects.LAYER_LISTS.made(name)
    if not (is_container and isinstance(model, Opaque) and depth):
        return [model]
    held = arguments_of(model.site)[: 1 if libraries.DATA_PARALLEL.made(name) else None]
    inner = (each for each in passed_values(held) if not is_undefined(each))
    return [layer for each in inner for layer in _layers(each, depth - 1)]


def _sides(operation: Site) -> list[Site]:
    node = operation.node
    if isinstance(node, cst.Comparison):
        return [*map(operation.at, (node.left, *(each.comparator for each in node.comparisons)))]
    is_binary = isinstance(node, cst.BinaryOperation)
    return [*map(operation.at, children(node))] if is_binary else []


def _is_number(site: Site, followed: set[cst.CSTNode]) -> bool:
    """One that the batches gave, a setting or a count, and so no array from elsewhere."""
    if site.node in followed or is_fixed(site) or site.name == "len":
        return True
    if sides := _sides(site):
        return all(_is_number(each, followed) for each in sides)
    is_count = any(is_counter(each.binding, each.target) for each in definitions(site))
    is_count |= int in map(type, constants(site.values()))
    operation = site.scope.parent_of(site.node)
    is_divisor = isinstance(getattr(operation, "operator", None), cst.Divide)
    return is_count and (is_divisor or is_reported(site))


def _adds_up(loss: Site, rows: set[cst.CSTNode], depth: int = limits.PROOF_DEPTH) -> bool:
    """It is a weighted sum over the rows, and no function of the batch as a whole."""
    node = loss.node
    if node in rows:
        return True
    if isinstance(node, cst.Call) and loss.name in ("sum", "mean"):
        calls = (loss.at(each) for each in walk(node) if isinstance(each, cst.Call))
        inner = (each for each in calls if each != loss and each.name in ("sum", "mean"))
        return all(given_to(each) for each in inner)  # One with no axis has added the rows up.
    if isinstance(node, cst.Call):
        parts = [each for frame in entered_by(loss) or () for each in frame.returned()]
    else:
        parts = [each for each in _sides(loss) if not _is_plain_operand(each)] or earlier_values(
            loss
        )
    operator = getattr(node, "operator", None)
    is_scaled = isinstance(operator, cst.Multiply | cst.Divide) and len(parts) == 1
    is_linear = operator is None or isinstance(operator, cst.Add) or is_scaled
    return bool(parts and depth) and is_linear and all(_adds_up(e, rows, depth - 1) for e in parts)


def _is_plain_operand(site: Site) -> bool:
    return is_fixed(site) or is_batch_size(site)


def is_batch_size(site: Site) -> bool:
    """`len(x)`, `x.size(0)` or `x.shape[0]`, of a variable of the step."""
    node = site.node
    measured: cst.CSTNode | None = None
    if site.name == "len" and given_to(site):
        measured = given_to(site)[0].node
    elif site.code().endswith(".size(0)"):
        measured = receiver(node)
    elif site.code().endswith(".shape[0]") and isinstance(node, cst.Subscript):
        measured = getattr(node.value, "value", None)
    return isinstance(measured, cst.Name)


def _is_listed(call: Site) -> bool:
    return call.at(call.scope.parent_of(call.node) or call.node).name == "tolist"


def _picks_columns(entry: Site) -> bool:
    first, *others = cst.ensure_type(entry.node, cst.Subscript).slice
    keys = (n for each in others for n in walk(each) if isinstance(n, cst.BaseExpression))
    return entry.at(first.slice).code() == ":" and all(map(is_fixed, map(entry.at, keys)))
