"""What else takes numbers from a generator that a fix draws from more often, or less."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.pipeline.data.loaders import Loader, loaders_in
from dplint.pipeline.randomness.draws import seeding_at
from dplint.safety.accounting import require_none
from dplint.safety.data import may_draw
from dplint.safety.effects import Does, effects_in, sites_of
from dplint.safety.passes import body_of
from dplint.safety.ranks import known_routes
from dplint.safety.resuming import loops_over
from dplint.semantics import limits
from dplint.semantics.programs import program_of
from dplint.semantics.references import anywhere
from dplint.semantics.values import Site

_BUILDS_LOADER = re.compile(r"oader\w*\s*\(")
_OTHER_NUMBERS = "{} may get other random numbers"


def require_no_other_draws(editor: Editor, place: Site, own: Sequence[Loader]) -> None:
    """From `place` on only the `own` loaders draw, and no other loader ever does."""
    if editor.is_guessing:  # The fix is unsafe already, and this reads all that follows.
        return
    later = [*draws_after(editor, place)]
    later += sites_of(effects_in(map(body_of, loops_over(editor, place))), Does.DRAW)
    require_none(editor, (each for each in later if not seeding_at(each)), _OTHER_NUMBERS)
    # Other loaders may come from the same call.
    shared = (e.site for e in own if known_routes(editor, anywhere(e.site))[1:] and may_draw(e))
    require_none(editor, shared, "the other loaders that {} builds may get other random numbers")
    nodes = {each.site.node for each in own}
    others = (each for each in loaders_of_program(editor, place) if each.site.node not in nodes)
    require_none(editor, (each.site for each in others if may_draw(each)), _OTHER_NUMBERS)


def draws_after(editor: Editor, place: Site) -> Iterator[Site]:
    """In its function, and in those that call it."""
    for site in dict.fromkeys(each for route in known_routes(editor, place) for each in route):
        scope = site.scope
        later = (n for n in scope.nodes[scope.order[site.node] :] if isinstance(n, cst.Call))
        effects = effects_in(site.at(n) for n in later if not site.at(n).is_inside(site))
        yield from (each for each in sites_of(effects, Does.DRAW) if not each.is_inside(place))


def loaders_of_program(editor: Editor, site: Site) -> Iterator[Loader]:
    modules = [each for each in program_of(site).modules if _BUILDS_LOADER.search(each.code)]
    if len(modules) > limits.FILES_WITH_LOADERS:
        editor.guess("no other loader relies on the same random numbers")
        return
    for module in modules:
        is_here = module is site.analysis.module
        yield from loaders_in(site.analysis if is_here else site.analysis.beside(module))
