"""Hand a stream to a framework through `NoPrefetchFetcher`."""

from __future__ import annotations

from contextlib import suppress

import libcst as cst

from dplint.checks.loops.declared_lengths import FakeLength
from dplint.checks.loops.fixes.lightning_safety import (
    refuse_reads_of,
    require_only_lightning_reads,
    require_stream_without_state,
    require_validation_to_stand_apart,
)
from dplint.checks.loops.rollouts import EarlyFetch
from dplint.editing.arguments import switch_off
from dplint.editing.editor import Editor, statement_of, text_of
from dplint.editing.imports import RUNTIME, import_name
from dplint.libraries.effects import TRAINER_LENGTHS
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.data.models import lightning_module
from dplint.pipeline.loops.passes import lightning_handover
from dplint.pipeline.loops.wrappers import through_library
from dplint.safety.accounting import refuse_any, require_none
from dplint.safety.classes import require_plain_class
from dplint.safety.holdings import objects_of_class
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.callers import constructions
from dplint.semantics.classes import method, methods_matching, subclasses
from dplint.semantics.control import EXIT
from dplint.semantics.flow import Act, follow
from dplint.semantics.patterns import word_pattern
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.values import Generator, Instance, Opaque, Site, is_always
from dplint.source.edits import Fix, NoFixError


def fetch_on_time(found: EarlyFetch) -> Fix:
    editor = Editor()
    if not found.certain:
        editor.guess("the data is made with weights that are out of date")
    if found.loader and found.loader.switches("num_workers"):
        editor.guess("one process gives the data that the workers gave between them")
        switch_off(editor, found.loader, "num_workers")
    if found.lightning:
        built = found.loader.site if found.loader else _training_data(found.lightning)
        require_only_lightning_reads(editor, built, found.lightning)
        require_stream_without_state(editor, found.query)
        _feed_lightning(editor, found.lightning)
    elif found.prepared:
        _bypass_accelerate(editor, found.prepared, found.site)
    return editor.done("Make each batch only after the previous update")


def drop_fake_length(found: FakeLength) -> Fix:
    editor, frame = Editor(), found.returned.frame
    if found.handover is None:
        raise NoFixError("the place where Lightning receives the stream is not in sight")
    if found.is_measured:
        raise NoFixError("other code asks for this length")
    loaders = filter(None, map(loader_of, _training_data(found.handover).values()))
    if any(loader.switches("num_workers") for loader in loaders):
        raise NoFixError("its loader may have workers, which always read ahead")
    if not found.certain:
        editor.guess("the stream ends by itself")
    assert isinstance(frame.receiver, Instance)
    refuse_reads_of(found.handover, TRAINER_LENGTHS, "{} needs a length")
    require_plain_class(editor, frame.receiver.cls)
    require_validation_to_stand_apart(editor, found.handover)
    if method(frame.receiver, "__len__", frame.scope.parent):
        raise NoFixError("a base class has a `__len__` too")
    methods = methods_matching(frame.receiver, word_pattern("len", "__len__"))
    asked = (c for f in methods for c in f.calls() if c.code() in ("len(self)", "self.__len__()"))
    refuse_any(asked, "{} asks for this length")
    streams = objects_of_class(editor, frame.receiver.cls)
    require_none(editor, streams[1:], "{} does not need the length either")
    for stream in streams:
        require_only_lightning_reads(editor, stream, found.handover)
    owner = frame.scope.parent
    others = [] if owner is None or len(owner.body) == 1 else [owner.node]
    editor.remove_statement(frame.at(frame.scope.node), [frame.scope.node, *others])
    _feed_lightning(editor, found.handover)
    return editor.done("Remove `__len__` and use `NoPrefetchFetcher`")


def _training_data(handover: Site) -> Site:
    if handover.name != "fit" or not isinstance(handover.node, cst.Call):
        return handover
    given = argument_sites(handover, "train_dataloaders", 1)
    if not given:
        raise NoFixError("the training data is not an argument of `fit` by itself")
    return given[0]


def _feed_lightning(editor: Editor, handover: Site) -> None:
    data = _training_data(handover)
    if data.scope.all(cst.Yield) or isinstance(data.node, cst.List | cst.Tuple | cst.Dict):
        raise NoFixError("the stream is not handed to Lightning as one value")
    fetcher = import_name(editor, data, RUNTIME, "NoPrefetchFetcher")
    ends = any(
        isinstance(v, Generator) and v.frame.scope.flow.predecessors[EXIT] for v in data.values()
    )
    if ends and not _has_one_epoch(handover):
        editor.guess("every epoch is meant to get batches, where only the first did")
    # A generator that ends serves one epoch, so each epoch must make its own.
    editor.wrap(data, f"{fetcher}({'lambda: ' * (ends and isinstance(data.node, cst.Call))}", ")")
    module = lightning_module(handover.frame) if data == handover else None
    if module and not any(
        method(Instance(c), "configure_callbacks") for c in (module.cls, *subclasses(module.cls))
    ):
        hook = handover.at(handover.scope.node)
        callback = _callback(editor, hook)
        editor.insert_after(hook, ["", "def configure_callbacks(self):", f"\treturn [{callback}]"])
    else:
        for trainer in _trainers(handover):
            _add_callback(editor, trainer)


def _has_one_epoch(handover: Site) -> bool:
    with suppress(NoFixError):
        return all(
            is_always(argument_values(each, "max_epochs"), 1) for each in _trainers(handover)
        )
    return False


def _callback(editor: Editor, use: Site) -> str:
    return f"{import_name(editor, use, f'{RUNTIME}.lightning', 'NoPrefetchCallback')}()"


def _trainers(handover: Site) -> list[Site]:
    owner, fits = handover.frame.receiver, [handover]
    if handover.name != "fit" and isinstance(owner, Instance):
        made = (each.site for each in constructions(owner.cls) if each.site)
        uses = (use for site in made for use in follow(site, through_library))
        fits = [use.site for use in uses if use.act is Act.PASSED and lightning_handover([use])]
    trainers = [value for fit in fits for value in fit.at(receiver(fit.node) or fit.node).values()]
    sites = [
        each.site
        for each in trainers
        if isinstance(each, Opaque) and isinstance(each.site.node, cst.Call)
    ]
    if not sites or len(sites) < len(trainers):
        raise NoFixError("the Trainer, which needs a callback, is not seen to be made")
    return sites


def _add_callback(editor: Editor, trainer: Site) -> None:
    call, callback = cst.ensure_type(trainer.node, cst.Call), _callback(editor, trainer)
    given = [each.value for each in call.args if each.keyword and each.keyword.value == "callbacks"]
    if not given:
        if any(each.star for each in call.args):
            raise NoFixError("the Trainer's options, which may hold callbacks, are not in sight")
        editor.add_argument(trainer, f"callbacks=[{callback}]")
    elif isinstance(given[0], cst.List) and given[0].elements:
        editor.wrap(trainer.at(given[0].elements[-1].value), "", f", {callback}")
    elif all(hasattr(each, "entries") for each in trainer.at(given[0]).values()) and (
        dotted(given[0]) or isinstance(given[0], cst.List)
    ):
        editor.wrap(trainer.at(given[0]), "[*", f", {callback}]")
    else:
        raise NoFixError("the Trainer's callbacks are not seen to be a list")


def _bypass_accelerate(editor: Editor, prepared: Site, built: Site) -> None:
    statement, call = statement_of(prepared), cst.ensure_type(prepared.node, cst.Call)
    node, accelerator = statement.node, dotted(receiver(call) or call)
    holding = [
        a
        for a in call.args
        if any(getattr(v, "site", None) == built for v in prepared.at(a.value).values())
    ]
    if not (
        isinstance(node, cst.Assign) and node.value is call and accelerator and len(holding) == 1
    ):
        raise NoFixError("the prepared loader is not simply assigned")
    editor.guess("each rank should play its own episodes, where Accelerate shared out one stream")
    names = [
        import_name(editor, prepared, RUNTIME, each)
        for each in ("DeviceLoader", "NoPrefetchFetcher")
    ]
    wrapped = (
        f"{names[0]}({names[1]}({text_of(prepared.at(holding[0].value))}), {accelerator}.device)"
    )
    targets = node.targets[0].target
    if len(call.args) == 1:
        editor.replace(prepared, wrapped)
    elif isinstance(targets, cst.Tuple) and len(targets.elements) == len(call.args) > 1:
        target = targets.elements[call.args.index(holding[0])]
        if len(call.args) == 2 and isinstance(targets.elements[-1].comma, cst.Comma):
            raise NoFixError("the prepared loader is not simply assigned")
        editor.remove_items(prepared, call.args, holding)
        editor.remove_items(prepared, targets.elements, [target])
        editor.insert_after(statement, [f"{text_of(prepared.at(target.value))} = {wrapped}"])
    else:
        raise NoFixError("the prepared loader is not simply assigned")
