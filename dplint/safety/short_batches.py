"""Whether a step still works when the last batch of a pass has another size."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.editing.editor import Editor
from dplint.pipeline.data.loaders import Loader, loader_of
from dplint.safety.accounting import require_none
from dplint.safety.batches import is_batch_size
from dplint.safety.effects import whole
from dplint.safety.results import is_inner_entry, is_percent
from dplint.safety.sites import is_fixed, possible_values
from dplint.semantics.arguments import given_to
from dplint.semantics.dependence import sources
from dplint.semantics.names import definitions
from dplint.semantics.reach import reach
from dplint.semantics.tree import walk
from dplint.semantics.uses import entered_by
from dplint.semantics.values import Frame, Site


def require_short_batches_will_do(editor: Editor, loader: Loader, regions: Iterable[Site]) -> None:
    """The fix moves the end of a pass, so no number in a step may stand for its batch's size."""
    lengths = (each for each in sources(loader.sites("batch_size")) if each.name == "len")
    require_none(editor, lengths, "a batch may hold fewer samples than {} asks for")
    if loader.is_always_on("drop_last") and loader.sites("drop_last"):
        return
    for region in regions:
        entered = (frame for call in _parts(region) for frame in _helpers(call))
        for code in (region, *map(whole, reach(entered))):
            numbers = (each for part in _parts(code) for each in _numbers_in(part, code))
            require_none(editor, numbers, "the last batch may be shorter than {}")


def _parts(region: Site) -> Iterator[Site]:
    is_function = region.node is region.scope.node
    return map(region.at, region.scope.nodes if is_function else walk(region.node))


def _helpers(call: Site) -> list[Frame]:
    """A model's numbers are those of one row."""
    frames = entered_by(call) if isinstance(call.node, cst.Call) else None
    return [each for each in frames or () if each.scope.name != "forward"]


def _numbers_in(site: Site, code: Site) -> Iterator[Site]:
    node = site.node
    if isinstance(node, cst.BinaryOperation) and not isinstance(node.operator, cst.Modulo):
        sides = [node.left, node.right]
    else:
        sides = [node.value] if isinstance(node, cst.AugAssign) else []
    if isinstance(getattr(node, "operator", None), cst.Subtract) and is_batch_size(
        site.at(sides[0])
    ):
        yield site
    if is_inner_entry(site):
        picked = site.at(cst.ensure_type(node, cst.Subscript).value)
        yield from [site] * any(each.name == "tolist" for each in sources([picked]))
    for side in map(site.at, sides):
        is_number = bool(possible_values(side)) and is_fixed(side)
        is_number |= side.name == "len" and any(_is_all_data(e, code) for e in given_to(side))
        yield from [side] * (is_number and side.code() != "1" and not is_percent(side))


def _is_all_data(measured: Site, code: Site) -> bool:
    """Its length is that of a batch only while one batch holds it all."""
    step = code.at(code.scope.parent_of(code.node) or code.node)
    is_own = any(each.target.is_inside(step) for each in definitions(measured))
    return not is_own and not any(map(loader_of, measured.values()))
