"""Whether a program works out numbers ahead of a pass, or after it, that stand for its length."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries.ordinary import LAYERS
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.safety.accounting import all_sources, require_none
from dplint.safety.resuming import loops_over
from dplint.safety.sight import all_code
from dplint.semantics.arguments import given_to
from dplint.semantics.calls import called_names
from dplint.semantics.values import Site

_SCALINGS = (cst.Multiply, cst.Divide, cst.FloorDivide)


def require_no_budget(editor: Editor, loader: Loader, steps: Sequence[Site]) -> None:
    """As `updates // steps_per_epoch` or `len(data) / seconds` are.

    Other proofs follow what the steps count. Any other product or quotient must belong to a
    model's layers, or to the making of the data.
    """
    if editor.is_guessing:  # The fix is unsafe already, and this reads the whole program.
        return
    samples = (s for each in datasets_of(loader) for frame in each.entries for s in frame.outputs())
    of_data = {each.node for each in all_sources(editor, [*loader.sites("dataset"), *samples])}

    def is_followed(part: Site) -> bool:
        return any(e.scope is part.scope and e.scope.is_inside(part.node, e.node) for e in steps)

    others = (
        site
        for site in all_code(loader.site)
        if _scales(site) and site.node not in of_data
        if not _shapes_a_model(site)
        if not any(map(is_followed, [site, *all_sources(editor, [site])]))
    )
    loops = (each for each in steps if each.node is not each.scope.node)  # An engine has none.
    epochs = (loop for step in loops for loop in loops_over(editor, step))
    doubts = chain((each for each in epochs if not _counts_a_setting(editor, each)), others)
    require_none(editor, doubts, "{} does not stand for the present length of a pass")


def _shapes_a_model(number: Site) -> bool:
    calls = (number.at(each) for each, _ in number.scope.ancestors(number.node))
    is_size = any(LAYERS.has_any(called_names(e)) for e in calls if isinstance(e.node, cst.Call))
    return is_size or (number.scope.name == "forward" and number.scope.owner is not None)


def _counts_a_setting(editor: Editor, loop: Site) -> bool:
    """As `range(epochs)` and `range(1, epochs + 1)` do."""
    given = given_to(loop.at(getattr(loop.node, "iter", loop.node)))
    parts = all_sources(editor, given)
    sums = (each for each in parts if isinstance(each.node, cst.BinaryOperation))
    is_plain = all(each.code().endswith("+ 1") for each in sums)
    return 0 < len(given) < 3 and is_plain and not any(each.name == "len" for each in parts)


def _scales(site: Site) -> bool:
    """A path is joined by the same operator, and a line is drawn by it."""
    node = site.node
    if not isinstance(node, cst.BinaryOperation) or not isinstance(node.operator, _SCALINGS):
        return False
    return not any(isinstance(each, cst.BaseString) for each in (node.left, node.right))
