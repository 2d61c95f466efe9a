"""The generator that stands in for `dplint_runtime.repeat` in plain PyTorch."""

from __future__ import annotations

from dplint.editing.editor import Editor
from dplint.editing.names import fresh_name, private_if_starred
from dplint.pipeline.data.samplers import Order, orders_of
from dplint.pipeline.loops.batch_sources import Source
from dplint.safety.data import is_table
from dplint.semantics.values import Site

_DOCSTRING = '\t"""Begin a new pass whenever one ends."""'


def endless_generator(editor: Editor, use: Site, source: Source) -> str:
    """Its name, after defining it if the file has not."""
    datasets = [value for each in source.loaders for value in each.values("dataset")]
    orders = {order for each in source.loaders for order in orders_of(each)}
    is_sized = source.proved and bool(datasets) and all(map(is_table, datasets))
    # An empty loader would otherwise be begun for ever.
    body = [f"\twhile {'len(loader)' if is_sized else 'True'}:", "\t\tyield from loader"]
    wanted = "endless"
    if Order.BY_RANK in orders:
        wanted = "endless_epochs"
        body += [
            '\t\tif hasattr(loader.sampler, "epoch"):',
            "\t\t\tloader.sampler.set_epoch(loader.sampler.epoch + 1)",
        ]
    if not is_sized:
        editor.guess("each pass over the loader gives a batch, or the loop would never end")
    name, module = private_if_starred(wanted, use), use.scope.module
    written = "".join(f"def {name}(loader):{_DOCSTRING}{''.join(body)}".split())
    earlier = module.source.lines[: use.scope.span(use.node).start.row]
    if written in "".join("".join(earlier).split()):
        return name
    name = fresh_name(wanted, use, is_global=True)
    editor.define(use, [f"def {name}(loader):", _DOCSTRING, *body])
    return name
