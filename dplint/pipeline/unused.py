"""Classes and functions that a training project defines and never names."""

from __future__ import annotations

from dplint.libraries.loops import TRAINING_WORDS
from dplint.semantics.analysis import Analysis
from dplint.semantics.patterns import word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.values import Site


def unused_definition(site: Site) -> str:
    """The name of the one around the site, if it is unused.

    A module whose other definitions are not named either may be searched by a computed name, and
    one that no training code imports may be a library's.
    """
    top, analysis = site.scope, site.analysis
    while top.parent and top.parent.parent:
        top = top.parent
    module, project = top.module, analysis.project
    if not top.parent or not top.is_outlined or top.decorators:
        return ""
    if len(word_pattern(top.name).findall(module.code)) > 1 or _is_imported(top, analysis):
        return ""
    if project.naming(top.name) or project.configs_with(top.name):
        return ""
    siblings = (each for each in top.parent.outlined if each.is_class == top.is_class)
    is_trained_with = any(analysis.users_mentioning(each, module)[1:] for each in TRAINING_WORDS)
    is_unused = is_trained_with and any(_is_imported(each, analysis) for each in siblings)
    return top.name if is_unused else ""


def _is_imported(definition: Scope, analysis: Analysis) -> bool:
    return len(analysis.users_mentioning(definition.name, definition.module)) > 1
