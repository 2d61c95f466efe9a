"""Accounts for every use of an object: each is of a known kind, or the fix names an assumption."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

import libcst as cst

from dplint.editing.editor import Editor
from dplint.libraries import effects as known
from dplint.semantics import limits
from dplint.semantics.arguments import argument_sites
from dplint.semantics.calls import called_names
from dplint.semantics.flow import Holder
from dplint.semantics.names import definitions
from dplint.semantics.programs import program_of
from dplint.semantics.references import anywhere
from dplint.semantics.tree import code, receiver, root_of
from dplint.semantics.uses import How, Use, next_steps
from dplint.semantics.values import Opaque, Site, Value
from dplint.source.edits import NoFixError
from dplint.source.reading import is_notebook

_LONGEST_QUOTE = 60
_DEFINES_NAMES = re.compile(r"%(run|store|load|pylab)\b")

Verdict = Iterable[Holder | Use] | None
"""Where the object goes on to after a harmless use. None if the use is of another kind."""
Judge = Callable[[Use], Verdict]


def account(
    editor: Editor, starts: Iterable[Site | Holder], judges: Sequence[Judge], assumption: str
) -> list[Use]:
    """Returns the uses. `{}` in the assumption stands for the first that no judge accepts."""
    pending: list[Holder | Use] = [
        each if isinstance(each, Holder) else Holder(anywhere(each)) for each in starts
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
        editor.guess("the files that dplint could not search do not depend on the changed code")
    require_none(editor, doubts, assumption)
    return uses


def require_none(editor: Editor, doubts: Iterable[Site], assumption: str) -> None:
    """The statements that were looked at are harmless, but for `doubts`."""
    editor.is_accounted_for = True
    for site in doubts:
        editor.guess(assumption.replace("{}", quoted(site)))
        break


def refuse_any(sites: Iterable[Site], reason: str) -> None:
    """For code that shows an assumption to be false. `{}` in the reason stands for it."""
    for site in sites:
        raise NoFixError(reason.replace("{}", quoted(site)))


def quoted(site: Site) -> str:
    node = site.node
    if isinstance(node, cst.For | cst.CompFor):
        text = f"for {code(node.target)} in {code(node.iter)}"
    elif isinstance(node, cst.If | cst.While):
        text = f"{type(node).__name__.lower()} {code(node.test)}"
    elif isinstance(node, cst.FunctionDef | cst.ClassDef):
        text = node.name.value
    else:
        text = site.code().rstrip(";,")
    return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 3]}...`"


def possible_values(site: Site) -> list[Value]:
    """Less those of names that nothing defines: code that reads one cannot run."""
    return [each for each in site.values() if not _is_undefined(each)]


def _is_undefined(value: Value) -> bool:
    if not isinstance(value, Opaque) or value.name:
        return False
    site, module = value.site, value.site.scope.module
    name = site.node
    while isinstance(name, cst.Call | cst.Attribute):
        name = root_of(name.func if isinstance(name, cst.Call) else name)
    if not isinstance(name, cst.Name) or "*" in module.scope.bindings:
        return False
    if is_notebook(module.path) and any(map(_DEFINES_NAMES.search, module.source.saved_lines)):
        return False
    is_bound = definitions(site.at(name)) or name.value in module.scope.bindings
    return not is_bound and name.value not in site.scope.hiding_globals


# Judges that most fixes share


def is_call_of(use: Use, *names: str) -> bool:
    found = called_names(use.site) if use.how is How.PASSED else []
    return bool(found) and all(each.removeprefix("builtins.") in names for each in found)


def is_report(call: Site) -> bool:
    if not isinstance(call.node, cst.Call) or not known.REPORTS.fullmatch(call.name):
        return False
    if argument_sites(call, "file") and "sys.std" not in call.code():
        return False
    is_function = receiver(call.node) is None or call.name == "log"
    return not is_function or not any(
        name.startswith(("torch.", "numpy.", "math.")) and "tensorboard" not in name
        for name in called_names(call)
    )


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
