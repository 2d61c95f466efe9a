"""Tie one of a loader's arguments to another that it clashes with."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint import libraries
from dplint.checks.loaders.clashes import Clash
from dplint.editing.arguments import as_operand, can_be_repeated, holder_of
from dplint.editing.editor import Changes, Editor
from dplint.libraries import options
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.passes import usage_of
from dplint.pipeline.options.option_cases import option_cases
from dplint.pipeline.options.scenarios import equals, passing
from dplint.safety.accounting import Verdict, account, inert, require_none
from dplint.safety.holdings import loaders_made_by
from dplint.safety.sites import is_report, possible_values, quoted
from dplint.semantics.arguments import argument_sites
from dplint.semantics.references import routes
from dplint.semantics.tree import walk
from dplint.semantics.uses import Use
from dplint.semantics.values import Constant, Site, Value, is_always, library_name, origin
from dplint.source.edits import Fix, NoFixError

_WANTED_ORDER = "the sampler gives the order that is wanted"


def tie_options(clash: Clash) -> Fix:
    """The option keeps its value wherever the loader could be built before."""
    loader, option, other = clash.loader, clash.option, clash.other
    if other == "dataset":
        raise NoFixError("a stream must order and split its samples itself")
    if other != "num_workers" and (option, other) != ("shuffle", "sampler"):
        raise NoFixError("which of the two arguments is meant cannot be told")
    if not loader.sites(other):
        raise NoFixError("the number of workers is for you to choose")
    value, decider = _side_by_side(loader, option, other)
    editor, is_true = Editor(changes=Changes.A_CRASH), value.code() == "True"
    _require_taken_together(editor, loader, value, other)
    reads = (each.site for each in usage_of(loader).uses if each.site.name == option)
    require_none(editor, reads, "{} may be turned off")
    rivals = (each for each in loader.sites(other) if each != decider)
    require_none(editor, rivals, f"{{}} is never the `{other}` that goes with this `{option}`")
    require_none(editor, _fallbacks(loader.site), "{} is not meant to run in place of the loader")
    if other == "num_workers":
        require_none(editor, loader.sites("worker_init_fn"), "the loader can do without {}")
    if other == "sampler" and not all(map(_may_shuffle, possible_values(decider))):
        editor.guess(_WANTED_ORDER)
    if other == "sampler" and not _may_be_none(loader, decider):
        editor.replace(value, "False")
        if not is_true:
            editor.guess(_WANTED_ORDER)
        return editor.done("Leave the order to the sampler")
    if not can_be_repeated(decider):
        raise NoFixError(f"the value of `{other}` would be computed twice")
    test = f"{as_operand(decider)} {'is None' if other == 'sampler' else '> 0'}"
    off = options.DEFAULTS[option]
    if decider.code() == "0":
        editor.replace(value, str(off))
    elif fallback := _value_without_workers(value, decider):
        editor.replace(fallback, str(off))
    elif off is not False:
        editor.replace(value, f"{as_operand(value)} if {test} else {off}")
    else:
        editor.replace(value, test if is_true else f"{as_operand(value)} and {test}")
    return editor.done(f"Tie `{option}` to `{other}`")


def _may_shuffle(sampler: Value) -> bool:
    """Or it is no sampler, which leaves the shuffling to the loader."""
    name = library_name(sampler)
    is_random = libraries.PLAIN_SAMPLERS.made(name) and "Random" in name
    made = origin(sampler)
    if made and libraries.DISTRIBUTED_SAMPLERS.made(name):
        return all(is_always(each.values(), True) for each in argument_sites(made, "shuffle", 3))
    return sampler == Constant(None) or is_random


def _require_taken_together(editor: Editor, loader: Loader, value: Site, other: str) -> None:
    """A dict of options is only spread into loaders, so nothing overrides one of the two."""
    holder = value.at(holder_of(value))
    is_direct = holder.node is loader.site.node or holder.name == "__init__"

    def spread(use: Use) -> Verdict:
        argument = use.site.scope.parent_of(use.holder.site.node)
        is_spread = isinstance(argument, cst.Arg) and argument.star == "**"
        return () if is_spread and loaders_made_by(use.site) else None

    def overridden(use: Use) -> Verdict:
        if re.search(rf"""["']{other}["']\s*[]:]|\b{other}=""", use.site.code()):
            raise NoFixError(f"{quoted(use.site)} gives `{other}` another value")
        return None

    starts = [] if is_direct else [holder]
    if starts:  # Code that is out of sight could change the dict.
        editor.changes = Changes.AN_OBJECT
    account(editor, starts, [inert, spread, overridden], f"{{}} does not change `{other}`")


def _fallbacks(built: Site) -> Iterator[Site]:
    """What a handler of the loader's error does, other than to report it or to raise."""
    for site in (each for route in routes(built) or [built.stack()] for each in route):
        blocks = (each for each, _ in site.scope.ancestors(site.node) if isinstance(each, cst.Try))
        parts = (n for block in blocks for each in block.handlers for n in walk(each.body))
        for part in (n for n in parts if isinstance(n, cst.BaseSmallStatement)):
            is_shown = isinstance(part, cst.Expr) and is_report(site.at(part.value))
            yield from [site.at(part)] * (not is_shown and not isinstance(part, cst.Raise))


def _value_without_workers(value: Site, decider: Site) -> Site | None:
    """`b` in `a if workers > 0 else b`, which is where the clash lies."""
    node, workers = value.node, decider.code()
    tests = {workers, *(f"{workers} {each}" for each in ("> 0", ">= 1", "!= 0"))}
    if not isinstance(node, cst.IfExp):
        return None
    test = value.at(node.test).code().strip("()")
    is_reversed = test in (f"{workers} == 0", f"not {workers}")
    return value.at(node.orelse) if test in tests else value.at(node.body) if is_reversed else None


def _side_by_side(loader: Loader, option: str, other: str) -> tuple[Site, Site]:
    """The two values, if one call or one dict holds both, so that each can name the other."""
    values, deciders = loader.sites(option), loader.sites(other)
    if len(values) == 1 and len(deciders) > 1 and other == "num_workers":
        # Each branch may have a dict of its own.
        deciders = [each for each in deciders if holder_of(each) is holder_of(values[0])]
    if len(values) == len(deciders) == 1:
        [value], [decider] = values, deciders
        if value.frame is decider.frame and holder_of(value) is holder_of(decider):
            is_direct = holder_of(value) is loader.site.node or other == "num_workers"
            if is_direct or value.scope.name == "__init__":
                return value, decider
    raise NoFixError("the two arguments are not written side by side")


def _may_be_none(loader: Loader, sampler: Site) -> bool:
    """A variable may be None for a caller that is not the one in hand."""
    is_made_here = isinstance(sampler.node, cst.Call) and sampler.name[:1].isupper()
    return not is_made_here or bool(passing(option_cases(loader, "sampler"), equals(None)))
