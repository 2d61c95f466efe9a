"""Whether a loader can be passed over again and again, by an iterator that is kept."""

from __future__ import annotations

from dplint.editing.editor import Editor
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.library import flattened
from dplint.pipeline.data.loaders import loader_of
from dplint.pipeline.loops.batch_sources import Source
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.loops.roles import Role
from dplint.safety import data, holdings
from dplint.safety.accounting import Verdict, account, inert, measured, members, require_none
from dplint.safety.draws import require_no_other_draws
from dplint.safety.passes import loader_uses, starts_among
from dplint.safety.shapes import require_even_samples
from dplint.semantics.references import anywhere
from dplint.semantics.uses import How, Use
from dplint.semantics.values import Site

_ASSUMPTION = "{} does not mind that the loader is begun again"


def require_fresh_passes(
    editor: Editor, given: Site, source: Source, during: Site | None = None
) -> None:
    """`given` holds the loader, or several. `during` is the loop that is to keep the iterator."""
    loaders = [loader_of(each) for each in flattened(anywhere(given).values())]
    if not source.proved or not all(loaders):
        editor.guess("the object is a loader, which can be passed over again")
    for loader in filter(None, loaders):
        data.require_tables(editor, loader, "{} gives its samples again in each pass")
        data.require_readable_again(editor, loader)
        data.require_stock_order(editor, loader)
        require_even_samples(editor, loader)
        data.require_fixed_inputs(editor, loader, during)
        data.require_stateless(editor, datasets_of(loader))
        data.require_no_epoch_of_its_own(editor, loader)
        uses = loader_uses(editor, loader.site, _ASSUMPTION, members("dataset"), _mapped)
        if loader.switches("persistent_workers") and len(starts_among(uses)) > 1:
            editor.guess("no other pass over the loader runs beside this one")
        if usage_of(loader).role is Role.EVALUATION:
            editor.guess("the evaluation need not see the same batches each time")
        judges = [inert, measured, holdings.wrapped, holdings.through_loader]
        users = account(
            editor, holdings.makers_of(editor, loader.sites("sampler")), judges, _ASSUMPTION
        )
        others = (
            e.site for e in users if e.how is How.PASSED and e.site.node is not loader.site.node
        )
        require_none(editor, filter(holdings.loaders_made_by, others), _ASSUMPTION)
        require_none(editor, loader.sites("generator"), _ASSUMPTION)
    require_no_other_draws(editor, given, list(filter(None, loaders)))


def _mapped(use: Use) -> Verdict:
    """A list of loaders, as in `map(cycle, loaders)`."""
    return () if use.how is How.PASSED and use.holder.path and use.site.name == "map" else None
