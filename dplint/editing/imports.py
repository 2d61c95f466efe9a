"""Makes a name available to new code."""

from __future__ import annotations

import re
import sys

import libcst as cst

from dplint.editing.editor import Editor, span_of, statement_of, top_statement_of
from dplint.editing.names import is_bound_once, is_taken, may_be_brought, private_if_starred
from dplint.semantics.bindings import Imported
from dplint.semantics.scopes import Scope
from dplint.semantics.values import Frame, Site
from dplint.source.edits import NoFixError

RUNTIME = "dplint_runtime"
_LOAD_TORCH = frozenset(
    {"torch", "torchvision", "ignite", "lightning", "pytorch_lightning", "accelerate", RUNTIME}
)


def import_name(editor: Editor, use: Site, module: str, name: str, level: int = 0) -> str:
    """What to call `name` of `module` at `use`, after importing it if the file has not."""
    if module.partition(".")[0] == RUNTIME:
        editor.runtime_names[name] = None
    top = use.analysis.any_call_of(use.scope.module.scope)
    row = span_of(use).start.row
    earlier = [each for each in _plain_imports(top) if span_of(each[2]).end.row < row]
    for variable, imported, _ in earlier:
        if is_bound_once(variable, use) and not _is_overridden_by_star(variable, top):
            if imported == Imported(module, level, name):
                return variable
            package, _, last = module.rpartition(".")
            if not level and imported in (Imported(module), Imported(package, 0, last)):
                return f"{variable}.{name}"
    local = _free_name(Imported(module, level, name), use)
    alias = name if local == name else f"{name} as {local}"
    for _, imported, statement in earlier:
        if (imported.module, imported.level) == (module, level) and imported.member:
            names = cst.ensure_type(statement.node, cst.ImportFrom).names
            assert not isinstance(names, cst.ImportStar)
            editor.wrap(statement.at(names[-1].asname or names[-1].name), "", f", {alias}")
            return local
    line = f"from {'.' * level}{module} import"
    editor.new_imports.setdefault((top.scope.module.path, line), set()).add(alias)
    # Anywhere before the file's own import of torch, code may still be setting up its environment.
    loading = [each[2] for each in earlier if each[1].module.partition(".")[0] in _LOAD_TORCH]
    if module in sys.stdlib_module_names and not level:
        standard = (e for e in earlier if e[1].module.partition(".")[0] in sys.stdlib_module_names)
        loading = [each[2] for each in standard] or loading
    try:
        editor.insert_after(max(loading, key=span_of), [line])
    except (ValueError, NoFixError):
        if use.scope.is_class or use.node is use.scope.node:
            # A class's own names are hidden from its methods.
            editor.insert_before(top_statement_of(use), [line])
        else:
            editor.insert_before(statement_of(use), [line])
    return local


def _plain_imports(top: Frame) -> list[tuple[str, Imported, Site]]:
    """Those that always run, unlike one in `try` or under `TYPE_CHECKING`."""
    scope = top.scope
    return [
        (variable, binding.imported, top.at(binding.target))
        for variable, group in scope.bindings.items()
        for binding in group
        if binding.imported and scope.parent_of(binding.target) in scope.body
    ]


def _is_overridden_by_star(variable: str, top: Frame) -> bool:
    order, own = top.scope.order, top.scope.bindings[variable][0]
    is_later = any(order[b.target] > order[own.target] for b in top.scope.bindings.get("*", ()))
    is_member = own.imported is not None and bool(own.imported.member)
    return is_later and is_member and may_be_brought(variable, top.at(own.target))


def _free_name(wanted: Imported, use: Site) -> str:
    """One that the file does not use, or only for the same import in other functions."""
    module, member = use.scope.module, wanted.member
    name, prefix = private_if_starred(member, use), "Dplint" if member[0].isupper() else "dplint_"
    start = rf"from {re.escape('.' * wanted.level + wanted.module)} import (?:[\w ]+, )*"
    while is_taken(name, module):
        alias = name if name == member else f"{member} as {name}"
        if re.search(rf"{start}{alias}\b(?! as)", module.code) and not _is_visible(name, use):
            break
        bare = name.lstrip("_")
        name = name.removesuffix(bare) + prefix + bare
    return name


def _is_visible(variable: str, use: Site) -> bool:
    scope: Scope | None = use.scope
    while scope and not {variable, "*"} & scope.bindings.keys():
        scope = scope.parent
    return scope is not None
