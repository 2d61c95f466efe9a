"""Whether a Lightning job can do with training data whose end is not known in advance."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint import libraries
from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import loader_of
from dplint.safety import holdings
from dplint.safety.accounting import Verdict, account, inert, refuse_any, require_none
from dplint.safety.data import is_table, require_real_length, require_stateless, require_tables
from dplint.safety.effects import Does, Effect, effects_in, sites_of, whole, written_reads
from dplint.safety.results import EMPTY, computed, reported
from dplint.safety.sites import calls_named, is_fixed, is_report, is_reported, possible_values
from dplint.semantics.arguments import argument_sites, argument_values
from dplint.semantics.bindings import Kind
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Holder
from dplint.semantics.programs import frames_in, program_of, reads_named
from dplint.semantics.reach import reach
from dplint.semantics.stores import stored_definitions
from dplint.semantics.tree import subscript_key
from dplint.semantics.uses import How, Use, entered_by
from dplint.semantics.values import Frame, Instance, Site, is_always, library_name, origin

_HOOKS = re.compile(r"on_train_batch_end|dataloader_iter")
_ASSUMPTION = "{} needs neither the loader itself, its length nor word of its last batch"


def require_only_lightning_reads(editor: Editor, made: Site, handover: Site) -> None:
    """`made` is the stream, or the loader over it."""

    def handed_over(use: Use) -> Verdict:
        if use.how is How.RETURNED:
            return () if use.site.scope is handover.scope else None
        is_given = use.how is How.PASSED and use.site.node is handover.node
        return () if is_given else None

    def set_up(use: Use) -> Verdict:
        """The stream's own attributes are the same with any fetcher."""
        is_member = use.how in (How.READ, How.STORED, How.CALLED) and not use.holder.path
        is_stream = all(isinstance(each, Instance) for each in use.holder.site.values())
        return () if is_member and is_stream and use.site.name != "__len__" else None

    if handover.name != "fit":  # Only Lightning may call the hook.
        require_none(editor, calls_named(handover.scope.name, handover), _ASSUMPTION)
    refuse_reads_of(handover, ["is_last_batch"], "{} would stay false in the last step")
    account(editor, [made], [inert, handed_over, holdings.wrapped, set_up], _ASSUMPTION)
    require_none(editor, _trainer_doubts(handover), _ASSUMPTION)
    program = program_of(handover)
    if program.mentions(re.compile("ckpt_path")):
        editor.guess("a resumed run may begin a new episode")
    hooks = (frame for frame in frames_in(program, handover, _HOOKS) if frame.scope.is_function)
    require_none(editor, (each.at(each.scope.node) for each in hooks), _ASSUMPTION)


def require_stream_without_state(editor: Editor, inside: Site) -> None:
    """Whatever it changes, the steps will now see one batch later."""
    stream = [each for each in inside.frame.stack() if each.scope.all(cst.Yield)]
    effects = effects_in(map(whole, stream))
    changes = [*sites_of(effects, Does.WRITE, Does.UNKNOWN)]
    changes += _changes_to_models(effects)
    require_none(editor, changes, "no step counts on {} having run for the next batch")
    require_none(editor, _uses_of_progress(stream, inside), "{} may get a later step's value")


def _uses_of_progress(stream: list[Frame], place: Site) -> Iterator[Site]:
    """The stream will see what the steps count one step later, and may only show it or yield it."""
    program, scopes = program_of(place), {each.scope for each in reach(stream)}
    frames = frames_in(program, place, re.compile("training_step"))
    steps = [each for each in frames if each.scope.name == "training_step"]
    counts = [*reads_named("global_step", place, program.modules)]
    counts += written_reads(effects_in(map(whole, steps)))
    for read in (each for each in counts if each.scope in scopes and not is_reported(each)):
        around = (each for each, _ in read.scope.ancestors(read.node))
        taker = next(each for each in around if not isinstance(each, cst.Element | cst.Tuple))
        yield from [read] * (not isinstance(taker, cst.Yield))
        for entry in (f.at(each) for f in reach(steps) for each in f.scope.all(cst.Subscript)):
            key = subscript_key(cst.ensure_type(entry.node, cst.Subscript))
            yield from [entry] * (key is not None and not is_fixed(entry.at(key)))


def require_validation_to_stand_apart(editor: Editor, handover: Site) -> None:
    """It never ran, so its data must come to an end, and what it changes may only be shown."""
    fits = calls_named("fit", handover)
    given = [each for call in fits for each in argument_sites(call, "val_dataloaders", 2)]
    hooks = frames_in(program_of(handover), handover, re.compile("val_dataloader"))
    given += (s for each in hooks if each.scope.name == "val_dataloader" for s in each.returned())
    for site, value in ((each, value) for each in given for value in possible_values(each)):
        if loader := loader_of(value):
            require_tables(editor, loader, "{} comes to an end")
            require_real_length(editor, loader)
            require_stateless(editor, datasets_of(loader))
        else:
            require_none(editor, [site] * (not is_table(value)), "{} comes to an end")
    frames = frames_in(program_of(handover), handover, re.compile("validation_step"))
    steps = [each for each in frames if each.scope.name == "validation_step"]
    effects = effects_in(map(whole, steps))
    assumption = "{} may follow a validation after each epoch"
    require_none(editor, sites_of(effects, Does.DRAW, Does.UNKNOWN), assumption)
    require_none(editor, _changes_to_models(effects), assumption)
    # A call whose result is dropped is there to change something, as `model.half()` does.
    calls = (call for frame in reach(steps) for call in frame.calls())
    dropped = (each for each in calls if isinstance(each.scope.parent_of(each.node), cst.Expr))
    changes = (e for e in dropped if not (is_report(e) or e.name in known.FILLS or entered_by(e)))
    require_none(editor, changes, assumption)
    writes = (each for each in effects if each.does is Does.WRITE)
    require_none(
        editor, (each.site for each in writes if not _is_a_tally(each.changed)), assumption
    )
    account(editor, map(Holder, written_reads(effects)), [reported, computed], assumption)


def _changes_to_models(effects: list[Effect]) -> Iterator[Site]:
    """To their mode, their gradients or their weights."""
    return (each for each in sites_of(effects, Does.TRAIN) if each.name in known.TRAINING_METHODS)


def _is_a_tally(changed: Site | None) -> bool:
    """It starts empty, and so shares no memory with the data or the weights."""
    found = stored_definitions(changed) if changed else []
    firsts = [each.value for each in found if each.binding.kind is not Kind.AUGMENTED]
    return bool(firsts) and all(each and each.code() in EMPTY for each in firsts)


def _trainer_doubts(handover: Site) -> Iterator[Site]:
    """What the program asks of its Trainer, or tells it, but for the things known not to matter."""
    program = program_of(handover)
    for read in reads_named("trainer", handover, program.modules):
        parent = read.at(read.scope.parent_of(read.node) or read.node)
        is_member = isinstance(parent.node, cst.Attribute)
        if not (is_member and parent.name in known.TRAINER_MEMBERS):
            yield parent if is_member else read
    for read in reads_named("Trainer", handover, program.modules):
        call = read.at(read.scope.parent_of(read.node) or read.node)
        if isinstance(call.node, cst.Call) and libraries.LIGHTNING_TRAINERS.has_any(
            called_names(call)
        ):
            for argument in call.node.args:
                name = argument.keyword.value if argument.keyword else ""
                is_alone = name != "devices" or is_always(argument_values(call, name), 1)
                yield from [call.at(argument)] * (name not in known.TRAINER_OPTIONS or not is_alone)
            for callback in flattened(argument_values(call, "callbacks")):
                name = library_name(callback)
                is_unknown = bool(name) and not known.TRAINER_CALLBACKS.search(name)
                yield from [origin(callback) or call] * is_unknown


def refuse_reads_of(handover: Site, names: Sequence[str], reason: str) -> None:
    modules = program_of(handover).modules
    refuse_any((read for name in names for read in reads_named(name, handover, modules)), reason)
