"""Move whole batches in place of samples. Both halves of that happen, or neither does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.fixing.editor import Editor
from dplint.fixing.edits import Fix, NoFixError
from dplint.fixing.imports import RUNTIME, import_name
from dplint.pipeline import frameworks
from dplint.pipeline.datasets import Dataset, datasets_in, datasets_of, towards_loader
from dplint.pipeline.gpu.devices import transfers_in
from dplint.pipeline.gpu.transfers import Clash, sample_transfers
from dplint.pipeline.library import flattened
from dplint.pipeline.loaders import Loader, loader_of
from dplint.pipeline.passes import usage_of
from dplint.pipeline.rewrites.device_moves import device_text, moved_parts, remove_transfer
from dplint.semantics.arguments import passed_sites
from dplint.semantics.callers import callers, constructions
from dplint.semantics.classes import library_bases, lineage, subclasses
from dplint.semantics.flow import Act, Holder, Use, follow
from dplint.semantics.patterns import use_pattern
from dplint.semantics.reach import reach
from dplint.semantics.values import Frame, Instance, Opaque, Site, library_name, origin

_MESSAGE = "Keep samples on the CPU and move whole batches"


def move_batches_of(dataset: Dataset) -> Fix:
    editor = Editor()
    for member in _family(dataset):
        transfers = [each.site for each in sample_transfers(member)]
        if transfers:
            samples = [site for frame in member.entries for site in frame.outputs()]
            _require_no_other_callers(editor, transfers, member.sample_code)
            _rewrite(editor, samples, transfers, _loaders_of(editor, member), member)
    return editor.done(_MESSAGE)


def resolve_clash(clash: Clash, loader: Loader, all_loaders: list[Loader]) -> Fix:
    editor, site = Editor(), clash.transfer.site
    for dataset in datasets_of(loader):
        made = dataset.made
        if any(each.site.node is site.node for each in sample_transfers(dataset)):
            return move_batches_of(dataset)
        if isinstance(made, Opaque) and made.name.endswith(".TensorDataset()"):
            tensors = passed_sites(dataset.arguments)
            if site in tensors:
                _rewrite(editor, tensors, [site], _loaders_of(editor, dataset), dataset)
                return editor.done(_MESSAGE)
    roots = loader.collate_frames()
    frames = list(reach(roots))
    transfers = [each.site for frame in frames for each in transfers_in(frame)]
    if site not in transfers or len(roots) > 1:
        raise NoFixError("the data is moved ahead of time, and other code may rely on that")
    _require_no_other_callers(editor, transfers, frames[1:] or frames, root=roots[0])
    sharing = [each for each in all_loaders if _collates_with(each, roots[0])]
    _require_only_use(editor, roots[0], sharing)
    for each in sharing:
        [root] = each.collate_frames()
        moved = [t.site for frame in reach([root]) for t in transfers_in(frame)]
        _rewrite(editor, root.outputs(), moved, [each], None)
    return editor.done(_MESSAGE)


def _collates_with(loader: Loader, root: Frame) -> bool:
    frames = loader.collate_frames()
    if len(frames) > 1 and any(frame.scope is root.scope for frame in frames):
        raise NoFixError("a loader chooses among several collate functions")
    return any(frame.scope is root.scope for frame in frames)


def _require_only_use(editor: Editor, root: Frame, loaders: list[Loader]) -> None:
    scope, project = root.scope, root.analysis.project
    name = scope.parent.name if scope.name == "__call__" and scope.parent else scope.name
    if name.startswith("<"):
        return
    modules = map(project.module, project.mentioning(name, scope.module))
    mentions = sum(len(use_pattern(name).findall(module.code)) for module in modules)
    keywords = sum(name == "collate_fn" for _ in {each.site.node for each in loaders})
    if mentions - keywords > len({each.site.node for each in loaders}):
        raise NoFixError(f"`{name}` is also used elsewhere")


def _family(dataset: Dataset) -> list[Dataset]:
    """Every object that runs the same per-sample code."""
    made = dataset.made
    if not isinstance(made, Instance) or not dataset.entries:
        raise NoFixError("the transfer is in a transform that a library applies")
    homes = {each.site.scope.parent for each in sample_transfers(dataset)}
    top = next((cls for cls in reversed(lineage(made.cls)) if cls.scope in homes), made.cls)
    family = [Dataset(each) for cls in (top, *subclasses(top)) for each in constructions(cls)]
    if not family or made.site is None:
        raise NoFixError("no loader of this dataset is in sight to move the batches")
    return family


def _require_no_other_callers(
    editor: Editor, transfers: list[Site], code: list[Frame], root: Frame | None = None
) -> None:
    own = {frame.scope for frame in code} | {root.scope if root else None}
    for site in transfers:
        for frame in site.frame.stack():
            if frame.site is None or (root and frame.scope is root.scope):
                break
            known = callers(frame.analysis.any_call_of(frame.scope))
            if any(each.site and each.site.scope not in own for each in known.frames):
                raise NoFixError(f"other code calls `{frame.scope.name}` and expects the device")
            if not known.complete:
                editor.guess(f"nothing else runs `{frame.scope.name}` and expects the device")


def _loaders_of(editor: Editor, dataset: Dataset) -> list[Loader]:
    loaders: list[Loader] = []
    made = origin(dataset.made)
    assert made is not None
    methods = {frame.scope.name for frame in dataset.sample_code}
    for act, site in follow(made, _towards_users):
        found = list(filter(None, map(loader_of, site.values()))) if act is Act.PASSED else []
        loaders += found
        is_harmless = (
            act is Act.TOUCHED
            and not isinstance(site.node, cst.Subscript)
            and site.name not in methods
        )
        if not (found or is_harmless or _is_followed(Use(act, site))):
            raise NoFixError("other code than a loader takes samples from the dataset")
    if not loaders:
        raise NoFixError("no loader of this dataset is in sight to move the batches")
    if any(loader.collate_functions() for loader in loaders):
        editor.guess("the collate function works on CPU samples, and its whole result may be moved")
    return loaders


def _is_followed(use: Use) -> bool:
    return use.act is Act.RETURNED and callers(use.site.frame).complete


def _towards_users(holder: Holder, call: Site) -> Iterator[Holder | Use]:
    found = list(towards_loader(holder, call))
    yield from found
    is_harmless = "Sampler" in call.name or call.name in ("len", "print", "isinstance")
    if not found and not is_harmless:
        yield Use(Act.PASSED, call)


def _rewrite(
    editor: Editor,
    samples: list[Site],
    transfers: list[Site],
    loaders: Iterable[Loader],
    dataset: Dataset | None,
) -> None:
    kept: list[Site] = []
    moved = [part for site in samples for part in moved_parts(site, kept)]
    if not moved or {each.node for each in transfers} - {each.node for each in moved}:
        raise NoFixError("the code goes on to compute with the tensor on the device")
    if kept:
        editor.guess(f"`{kept[0].code()}`, which stays on the CPU now, may go to the device too")
    for site in {each.node: each for each in moved}.values():
        remove_transfer(editor, site)
    for loader in loaders:
        if _is_moved_by_framework(loader):
            editor.guess("the framework, which moves batches itself, trains on that device")
            continue
        _require_wrappable(editor, loader, dataset)
        devices = {device_text(editor, site, loader) for site in moved}
        if len(devices) > 1:
            raise NoFixError("the parts of a sample go to different devices")
        wrapper = import_name(editor, loader.site, RUNTIME, "DeviceLoader")
        editor.wrap(loader.site, f"{wrapper}(", f", {devices.pop()})")


def _is_moved_by_framework(loader: Loader) -> bool:
    usage = usage_of(loader)
    owners = (
        u.site.frame.receiver
        for u in usage.uses
        if u.act is Act.RETURNED and u.site.scope.name.endswith("_dataloader")
    )
    bases = (
        base for each in owners if isinstance(each, Instance) for base in library_bases(each.cls)
    )
    return bool(
        usage.lightning
        or frameworks.LIGHTNING_DATA.has_any(bases)
        or usage.handed_to(frameworks.ACCELERATE_PREPARE)
    )


def _require_wrappable(editor: Editor, loader: Loader, dataset: Dataset | None) -> None:
    for use in usage_of(loader).uses:
        site, parent = use.site, use.site.scope.parent_of(use.site.node)
        if use.act is Act.PASSED:
            raise NoFixError(f"the loader is given to `{site.name}`, which may need a `DataLoader`")
        if use.act is Act.RETURNED and not _is_followed(use):
            editor.guess("callers that are not in sight only iterate over the loader")
        takes_sample = site.name == "dataset" and isinstance(parent, cst.Subscript | cst.For)
        if use.act is Act.TOUCHED and (isinstance(parent, cst.AssignTarget) or takes_sample):
            raise NoFixError("other code reaches into the loader")
    anywhere = loader.analysis.any_call_of(loader.site.scope).at(loader.site.node)
    for other in filter(None, map(loader_of, anywhere.values())) if dataset else ():
        for each in datasets_in(flattened(other.values("dataset"))):
            is_wrapper = frameworks.DATASET_WRAPPERS.made(library_name(each.made))
            is_same = dataset and getattr(origin(each.made), "node", 0) is getattr(
                origin(dataset.made), "node", 1
            )
            if not (is_wrapper or is_same or sample_transfers(each)):
                raise NoFixError("the same call also builds a loader for other data")
