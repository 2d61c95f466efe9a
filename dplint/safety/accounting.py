"""Accounts for every use of an object: each is of a known kind, or the fix names an assumption."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import libcst as cst

from dplint.editing.editor import Changes, Editor
from dplint.safety.ordinary import is_ordinary
from dplint.safety.sight import all_code, hides_code, loaders_of_code
from dplint.safety.sites import is_report, quoted
from dplint.semantics import limits
from dplint.semantics.calls import called_names
from dplint.semantics.dependence import sources
from dplint.semantics.flow import Holder
from dplint.semantics.programs import program_of
from dplint.semantics.references import anywhere
from dplint.semantics.uses import How, Use, next_steps
from dplint.semantics.values import Site
from dplint.source.edits import NoFixError

_UNSEARCHED = "the files that dplint could not search do not depend on the changed code"

Verdict = Iterable[Holder | Use] | None
"""Where the object goes on to after a harmless use. None if the use is of another kind."""
Judge = Callable[[Use], Verdict]


def account(
    editor: Editor, starts: Iterable[Site | Holder | Use], judges: Sequence[Judge], assumption: str
) -> list[Use]:
    """Returns the uses. `{}` in the assumption stands for the first that no judge accepts."""
    pending: list[Holder | Use] = [
        Holder(anywhere(each)) if isinstance(each, Site) else each for each in starts
    ]
    seen, uses, doubts = set(pending), [], []
    for current in pending:
        onward: Verdict
        if isinstance(current, Use):
            uses.append(current)
            onward = next((v for judge in judges if (v := judge(current)) is not None), None)
        else:
            onward = next_steps(current) if len(current.path) <= limits.ACCOUNTED_NESTING else None
        if onward is None:
            doubts.append(current.site)
        elif len(seen) > limits.ACCOUNTED_USES:
            editor.guess("the uses that dplint left out, as there are too many, are harmless")
            break
        for each in onward or ():
            if each not in seen:
                seen.add(each)
                pending.append(each)
    if pending and not program_of(pending[0].site).is_complete:
        editor.guess(_UNSEARCHED)
    require_none(editor, doubts, assumption)
    return uses


def require_none(editor: Editor, doubts: Iterable[Site], assumption: str) -> None:
    """The statements that were looked at are harmless, but for `doubts`."""
    editor.last_proof = _require_plain_program
    for site in doubts:
        editor.guess(assumption.replace("{}", quoted(site)))
        break


def while_it_matters(editor: Editor, loops: Iterable[Site]) -> Iterator[Site]:
    """For proofs that only add assumptions. One loader may feed a hundred trainers."""
    for number, loop in enumerate(loops):
        if number >= limits.STEPS_OF_AN_UNSAFE_FIX and editor.is_guessing:
            editor.guess("the loader's other loops do not rely on its batches as they are now")
            return
        yield loop


def _require_plain_program(editor: Editor, edited: Site) -> None:
    """Nothing in the program is of a kind that the other proofs would pass over."""
    if editor.changes is Changes.A_CRASH:
        return
    if not program_of(edited).is_complete:
        editor.guess(_UNSEARCHED)
        return
    for site in all_code(edited):
        if hides_code(site):
            editor.guess(f"{quoted(site)} brings in no code or value that depends on the change")
            return
        if editor.changes is Changes.SAMPLES and not is_ordinary(site):
            editor.guess(f"{quoted(site)} does not rely on the batches as they are now")
            return
    for name in loaders_of_code(edited):
        editor.guess(f"`{name}`, which runs code by its name, does not use the changed code")
        return


def all_sources(
    editor: Editor,
    starts: Iterable[Site],
    *,
    into_calls: bool = True,
    skip: Callable[[cst.CSTNode], bool] | None = None,
) -> list[Site]:
    """As `sources`, for a proof that rests on what is not among them."""
    first = list(starts)
    found = sources(first, into_calls=into_calls, skip=skip)
    if not found.complete:
        editor.guess(f"the origins of {quoted(first[0])}, too many to follow, are harmless")
    return list(found)


def refuse_any(sites: Iterable[Site], reason: str) -> None:
    """For code that shows an assumption to be false. `{}` in the reason stands for it."""
    for site in sites:
        raise NoFixError(reason.replace("{}", quoted(site)))


# Judges that most fixes share


def is_call_of(use: Use, *names: str) -> bool:
    found = called_names(use.site) if use.how is How.PASSED else []
    return bool(found) and all(each.removeprefix("builtins.") in names for each in found)


def inert(use: Use) -> Verdict:
    """It is printed, or tested for being there."""
    is_shown = use.how is How.PASSED and is_report(use.site)
    is_text = use.how is How.OPERAND and isinstance(use.site.node, cst.FormattedString)
    return () if use.how is How.TESTED or is_shown or is_text else None


def measured(use: Use) -> Verdict:
    return () if is_call_of(use, "len") else None


def members(*names: str) -> Judge:
    """Reads and calls of these attributes."""

    def judge(use: Use) -> Verdict:
        is_member = use.how in (How.READ, How.CALLED) and not use.holder.path
        return () if is_member and use.site.name in names else None

    return judge
