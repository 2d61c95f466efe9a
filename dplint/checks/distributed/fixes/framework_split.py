"""Let the framework that runs a job split its loader by rank."""

from __future__ import annotations

import libcst as cst

from dplint.checks.distributed.distribution import Unsharded
from dplint.editing.editor import Editor, span_of, statement_of, text_of
from dplint.libraries import loops as known
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.data.preparers import model_preparer_of, preparer_of
from dplint.pipeline.loops.passes import usage_of
from dplint.semantics.arguments import argument_sites
from dplint.semantics.tree import dotted, receiver
from dplint.semantics.values import Site
from dplint.source.edits import Fix, NoFixError


def leave_split_to_framework(found: Unsharded, loader: Loader) -> Fix:
    editor, cause, preparer = Editor(), found.parallel, preparer_of(found.parallel)
    editor.guess("every user of the loader may get one rank's share, on that rank's device")
    if framework := model_preparer_of(cause):
        _prepare(editor, cause, loader, framework.calls.words[0])
        return editor.done(f"Have {framework.title} prepare the loader")
    if cause.scope.name == known.HF_LOADER_HOOK and not usage_of(loader).lightning:
        editor.guess("the Trainer is built on Accelerate, as from transformers 4.31")
        editor.wrap(cause, f"{cause.scope.self_name}.accelerator.prepare(", ")")
        return editor.done("Have the Trainer's accelerator prepare the loader")
    names = (preparer.switch,) if preparer else known.LIGHTNING_SAMPLER_SWITCHES
    switches = [each for name in names for each in argument_sites(cause, name)]
    if not switches or not all(s.is_inside(cause) and s.code() == "False" for s in switches):
        raise NoFixError("the framework's own split is turned off elsewhere")
    if preparer is known.RAY:
        raise NoFixError("the sampler that Ray Train adds would need `set_epoch` too")
    editor.guess("the split was not turned off for the sake of another loader")
    for each in switches:
        editor.replace(each, "True")
    return editor.done("Let the framework add its `DistributedSampler`")


def _prepare(editor: Editor, preparation: Site, loader: Loader, method: str) -> None:
    accelerator = dotted(receiver(preparation.node) or preparation.node)
    held = (s for s in loader.site.stack() if s.scope is preparation.scope)
    call = next(held, None)
    bindings = preparation.scope.all_bindings if call else []
    target = next(
        (b.target for b in bindings if call and b.value is call.node and not b.path), None
    )
    if not (accelerator and call and target and dotted(target)):
        raise NoFixError("the loader is not assigned in the function that prepares the model")
    built = statement_of(call)
    scope, name = built.scope, text_of(built.at(target))
    last = max(built, statement_of(preparation), key=span_of)
    around = [(scope.guards_of(s.node), scope.loops_around(s.node)) for s in (built, last)]
    if around[0] != around[1] or isinstance(last.node, cst.Return):
        raise NoFixError("the loader is built in another branch than the model is prepared in")
    editor.insert_after(last, [f"{name} = {accelerator}.{method}({name})"])
