"""Move whole batches in place of samples."""

from __future__ import annotations

import re
from collections.abc import Sequence

import libcst as cst

from dplint import libraries
from dplint.checks.devices.fixes import device_safety
from dplint.checks.devices.fixes.device_moves import moved_parts, remove_transfer
from dplint.checks.devices.fixes.device_names import device_text
from dplint.checks.devices.fixes.device_safety import Takers
from dplint.checks.devices.fixes.resident_data import read_in_place
from dplint.editing.editor import Changes, Editor, text_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.libraries.devices import FORMATTERS, TENSOR_DATASETS
from dplint.pipeline.data.datasets import Dataset, datasets_in, datasets_of
from dplint.pipeline.data.library import flattened, passed_values
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices.devices import Transfer, transfer_at, transfers_in
from dplint.pipeline.devices.transfers import Clash, highest_holder, relatives, sample_transfers
from dplint.pipeline.jobs.drivers import framework_of
from dplint.pipeline.loops.passes import usage_of
from dplint.safety import data, holdings
from dplint.safety.accounting import require_none
from dplint.safety.draws import loaders_of_program
from dplint.safety.sites import is_report
from dplint.semantics.arguments import passed_sites
from dplint.semantics.bindings import place_of
from dplint.semantics.calls import evident_callees
from dplint.semantics.classes import library_bases
from dplint.semantics.dependence import assigned
from dplint.semantics.flow import Act
from dplint.semantics.programs import program_of
from dplint.semantics.reach import reach
from dplint.semantics.references import anywhere
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import dotted, receiver, subscript_key, walk
from dplint.semantics.values import Class, Frame, Instance, Opaque, Site, library_name, origin
from dplint.source.edits import Fix, NoFixError

_RUNS_A_MODEL = re.compile(r"\.backward\(|no_grad|\.eval\(\)")
_MESSAGE = "Keep samples on the CPU and move whole batches"


def move_batches_of(dataset: Dataset) -> Fix:
    editor, family = Editor(changes=Changes.AN_OBJECT), _family(dataset)
    if isinstance(dataset.made, Instance):
        calls = holdings.objects_of_class(editor, _top(dataset))
        known = {each.made.site.node for each in family if each.made.site}
        if not known >= {each.node for each in calls}:
            editor.guess("the objects of this class that dplint could not follow need no change")
    for member in family:
        if transfers := [_removable(each) for each in sample_transfers(member)]:
            code, made = member.sample_code, member.made.site
            device_safety.require_no_other_callers(editor, transfers, code)
            data.require_stateless(editor, [member])
            takers = device_safety.takers_of(editor, [made] if made else [], code)
            roots = member.entries or [each for each in code if each.site == made]
            samples = [site for frame in roots for site in frame.outputs()]
            if not member.entries:
                editor.guess("the rest of each sample, such as its label, may go to the device too")
            _rewrite(editor, samples, transfers, code, takers, family)
    return editor.done(_MESSAGE)


def resolve_clash(clash: Clash, loader: Loader, all_loaders: list[Loader]) -> Fix:
    editor, site = Editor(changes=Changes.AN_OBJECT), clash.transfer.site
    for dataset in datasets_of(loader):
        made = dataset.made
        if any(each.site.node is site.node for each in sample_transfers(dataset)):
            return move_batches_of(dataset)
        is_tensors = isinstance(made, Opaque) and TENSOR_DATASETS.made(made.name)
        tensors = passed_sites(dataset.arguments) if is_tensors else []
        if made.site and site in tensors:
            moved = [part for each in tensors for part in moved_parts(each, [])]
            device_safety.require_no_need_of_a_copy(editor, moved)
            in_helpers = (each for each in moved if each.scope is not site.scope)
            require_none(editor, in_helpers, "no other code needs {} on the device")
            _rewrite(
                editor,
                tensors,
                moved,
                [],
                device_safety.takers_of(editor, [made.site], []),
                [dataset],
            )
            return editor.done(_MESSAGE)
    if site.name in FORMATTERS:
        return _format_on_cpu(editor, site, loader)
    roots = loader.collate_frames()
    frames = list(reach(roots))
    found = [each for frame in frames for each in transfers_in(frame)]
    if not found:
        return read_in_place(loader, all_loaders)
    if clash.transfer.move not in (each.move for each in found) or len(roots) > 1:
        raise NoFixError("the data is moved ahead of time as well as when it is collated")
    transfers = list(map(_removable, found))
    device_safety.require_no_other_callers(editor, transfers, frames, root=roots[0])
    for each in device_safety.loaders_collating_with(editor, roots[0]):
        if len(own := each.collate_frames()) != 1:
            raise NoFixError("a loader chooses among several collate functions")
        code = list(reach(own))
        moved = [_removable(transfer) for frame in code for transfer in transfers_in(frame)]
        _rewrite(editor, own[0].outputs(), moved, code, Takers([each], []), [])
    return editor.done(_MESSAGE)


def _format_on_cpu(editor: Editor, call: Site, loader: Loader) -> Fix:
    """A dataset of Hugging Face's moves each sample as it is read. Branches may each say so."""
    owner, calls, made = call.at(receiver(call.node) or call.node), [call], [call]
    if call.name.startswith("set_"):
        changes = (call.at(place_of(e)) for e in call.scope.changes.get(dotted(owner.node), ()))
        calls = [each for each in changes if each.name == call.name and transfer_at(each)]
        owners = (each.at(receiver(each.node) or each.node) for each in calls)
        made = [value for o in owners for each in stored_definitions(o) for value in assigned(each)]
    if _is_moved_by_framework(loader):
        editor.guess("only this loader reads the dataset, and the framework trains on that device")
        for each in calls:
            remove_transfer(editor, each, may_change_later=False)
        return editor.done("Leave moving the batches to the framework")
    _rewrite(editor, [], calls, [], device_safety.takers_of(editor, made, []), [])
    return editor.done(_MESSAGE)


def _removable(transfer: Transfer) -> Site:
    """The call that names the device, unless it only builds something that will use it."""
    return (
        transfer.site
        if evident_callees(transfer.site) and not holdings.loaders_made_by(transfer.site)
        else transfer.move
    )


def _top(dataset: Dataset) -> Class:
    assert isinstance(dataset.made, Instance)
    return highest_holder(dataset.made.cls, sample_transfers(dataset))


def _family(dataset: Dataset) -> list[Dataset]:
    """Every object that runs the same per-sample code."""
    family = relatives(dataset, sample_transfers(dataset))
    return family if any(map(sample_transfers, family)) else [*family, dataset]


def _rewrite(
    editor: Editor,
    samples: list[Site],
    transfers: list[Site],
    code: Sequence[Frame],
    takers: Takers,
    family: list[Dataset],
) -> None:
    device_safety.require_no_buffers(editor, code)
    device_safety.require_tensors(editor, transfers)
    kept: list[Site] = []
    moved = {part.node for site in samples for part in moved_parts(site, kept)}
    is_last_step = {each.node for each in transfers} <= moved
    if not is_last_step:
        device_safety.require_cpu_will_do(editor, transfers, code)
    elif kept:
        editor.guess(f"`{kept[0].code()}`, which stays on the CPU now, may go to the device too")
    for site in {each.node: each for each in transfers}.values():
        remove_transfer(editor, site, may_change_later=site.node not in moved)
    if not transfers:
        raise NoFixError("the same code also serves a loader whose data stays on the CPU")
    if not takers.loaders:
        is_moved = takers.samples or _all_loaders_are_moved(editor, transfers[0])
        if not (is_last_step and is_moved) and not _is_a_data_library(editor, transfers[0]):
            raise NoFixError("the code that takes the samples, and must move them, is out of sight")
        editor.guess("the code that takes the samples, which is out of sight, moves them itself")
    for loader in takers.loaders:
        _move_batches(editor, loader, transfers, family)
    for taken in takers.samples:
        if (
            len(samples) != 1
            or isinstance(samples[0].node, cst.Tuple | cst.List | cst.Dict)
            or not is_last_step
        ):
            if not _is_a_look(taken):
                raise NoFixError("other code than a loader takes samples from the dataset")
            editor.guess(f"the code that looks at `{text_of(taken)}` works with it on the CPU")
            continue
        device = _one_device(editor, transfers, taken, None)
        editor.guess(f"`{text_of(taken)}` is one tensor")
        editor.wrap(taken, "", ".cuda()" if device == '"cuda"' else f".to({device})")


def _is_a_data_library(editor: Editor, place: Site) -> bool:
    """A package with no loader and no model, whose users may do anything with the samples."""
    program = program_of(place)
    is_used = program.mentions(_RUNS_A_MODEL) or any(loaders_of_program(editor, place))
    return len(program.users) > 1 and not is_used


def _all_loaders_are_moved(editor: Editor, place: Site) -> bool:
    """Code that has had its samples on the device has no other cause to move them."""
    loaders = list(loaders_of_program(editor, place))
    if not loaders:
        return len(program_of(place).users) == 1  # Nothing imports it.
    return all(_is_moved_by_framework(each) or _is_moved_by_its_loops(each) for each in loaders)


def _is_a_look(taken: Site) -> bool:
    """`data[0]`, as to learn the sizes for a model, but not to run one."""
    node, parent = taken.node, taken.scope.parent_of(taken.node)
    if isinstance(parent, cst.Arg):
        call = taken.at(taken.scope.parent_of(parent) or parent)
        names = {each.scope.name for each in evident_callees(call)}
        if not is_report(call) and (not names or names & {"forward", "__call__"}):
            return False
    return isinstance(node, cst.Subscript) and isinstance(subscript_key(node), cst.Integer)


def _move_batches(
    editor: Editor, loader: Loader, transfers: list[Site], family: list[Dataset]
) -> None:
    if family and loader.collate_functions():
        editor.guess("the collate function works on CPU samples, and its whole result may be moved")
    if _is_moved_by_framework(loader):
        editor.guess("the framework, which moves batches itself, trains on that device")
        return
    trial = Editor(editor)
    try:
        device_safety.require_wrappable(trial, loader)
        _require_no_other_data(trial, loader, family)
        _one_device(trial, transfers, loader.site, loader)
    except NoFixError:
        if not _is_moved_by_its_loops(loader):
            raise
        editor.guess("the loops, which move batches themselves, move every part that needs it")
        return
    _require_no_other_data(editor, loader, family)
    device_safety.require_wrappable(editor, loader)
    device = _one_device(editor, transfers, loader.site, loader)
    wrapper = import_name(editor, loader.site, RUNTIME, "DeviceLoader")
    editor.wrap(loader.site, f"{wrapper}(", f", {device})")


def _one_device(editor: Editor, transfers: list[Site], place: Site, loader: Loader | None) -> str:
    texts = {device_text(editor, each, place, loader) for each in transfers}
    if len(texts) > 1:
        raise NoFixError("the parts of a sample go to different devices")
    return texts.pop()


def _is_moved_by_framework(loader: Loader) -> bool:
    returns = (use.site for use in usage_of(loader).uses if use.act is Act.RETURNED)
    owners = (each.frame.receiver for each in returns if each.scope.name.endswith("_dataloader"))
    bases = (b for each in owners if isinstance(each, Instance) for b in library_bases(each.cls))
    return framework_of([loader]).moves_batches or libraries.LIGHTNING_DATA.has_any(bases)


def _is_moved_by_its_loops(loader: Loader) -> bool:
    usage = usage_of(loader)
    moves = (
        any(isinstance(n, cst.Call) and loop.at(n).name in ("to", "cuda") for n in walk(loop.node))
        for loop in usage.consumers
    )
    return bool(usage.consumers) and not usage.handovers and all(moves)


def _require_no_other_data(editor: Editor, loader: Loader, family: list[Dataset]) -> None:
    """But for those that the loader takes in turn, whose readers must take device data anyway."""
    choices = {origin(each) for each in loader.values("dataset")}
    chosen = {each.node for each in choices if each}
    moving = [*filter(sample_transfers, family)] or family
    own = {each.made.site.node for each in moving if each.made.site}
    for other in holdings.loaders_made_by(anywhere(loader.site)):
        if not family and other.collate_functions().keys() != loader.collate_functions().keys():
            raise NoFixError("the same call also builds a loader with another collate function")
        datasets = datasets_in(flattened(other.values("dataset"))) if family else []
        wrappers = [e for e in datasets if libraries.DATASET_WRAPPERS.made(library_name(e.made))]
        joined = (e for e in wrappers if not libraries.SUBSETS.made(library_name(e.made)))
        # A plain tensor or list can be joined to a dataset too.
        parts = [value for each in joined for value in passed_values(each.arguments)]
        for made in (*(each.made for each in datasets), *parts):
            is_wrapper = libraries.DATASET_WRAPPERS.made(library_name(made))
            if is_wrapper or (node := getattr(origin(made), "node", None)) in own:
                continue
            if node not in chosen:
                raise NoFixError("the same call also builds a loader for other data")
            editor.guess("the batches of the loader's other datasets may go to the device too")
