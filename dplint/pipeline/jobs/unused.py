"""Code of a training project that no job runs: unused definitions, and a module's own demo."""

from __future__ import annotations

import re

from dplint.libraries.loops import TRAINING_WORDS
from dplint.pipeline.data.datasets import Dataset, has_dataset_base, objects_of
from dplint.pipeline.jobs.named import is_named_by_text
from dplint.pipeline.workers.worker_pools import readers_of
from dplint.semantics.analysis import Analysis
from dplint.semantics.classes import family_of
from dplint.semantics.modules import Module
from dplint.semantics.patterns import word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import words
from dplint.semantics.values import Instance, Site

_DATA_CLASS = re.compile(r"def __getitem__|class \w*(?:Dataset|Loader)")


def why_unused(site: Site) -> str:
    """A sentence, or nothing if a job may run the site."""
    top = site.scope
    while top.parent and top.parent.parent:
        top = top.parent
    if top.parent is None:
        return "Only this module's demo runs it" if _is_in_demo(site) else ""
    return f"Nothing in the project uses `{top.name}`" if _is_unused(top, site.analysis) else ""


def is_guessed(dataset: Dataset) -> bool:
    """Only its name says that it is a dataset. It may be a reader that one uses in its own way."""
    made = dataset.made
    if not isinstance(made, Instance) or any(map(has_dataset_base, family_of(made.cls))):
        return False
    return not any(readers_of(each).loaders for each in (dataset, *objects_of(made.cls)))


def _is_in_demo(site: Site) -> bool:
    """Under `if __name__ == "__main__"`, in a module that only provides data."""
    module, guards = site.scope.module, site.scope.guards_of(site.node)
    if not any(outcome and "__name__" in words(test) for test, outcome in guards):
        return False
    is_job = word_pattern(*TRAINING_WORDS, "eval").search(module.code)
    return (
        not is_job
        and bool(_DATA_CLASS.search(module.code))
        and _is_trained_with(module, site.analysis)
    )


def _is_unused(definition: Scope, analysis: Analysis) -> bool:
    """A module whose other definitions are not named either may be searched by a computed name."""
    module, name = definition.module, definition.name
    if not definition.is_outlined or definition.decorators:
        return False
    if len(word_pattern(name).findall(module.code)) > 1 or _is_imported(definition, analysis):
        return False
    if not _is_trained_with(module, analysis) or is_named_by_text(definition, analysis):
        return False
    siblings = (each for each in module.scope.outlined if each.is_class == definition.is_class)
    return any(_is_imported(each, analysis) for each in siblings)


def _is_trained_with(module: Module, analysis: Analysis) -> bool:
    """One that no training code imports may be a library's."""
    return any(analysis.users_mentioning(each, module)[1:] for each in TRAINING_WORDS)


def _is_imported(definition: Scope, analysis: Analysis) -> bool:
    return len(analysis.users_mentioning(definition.name, definition.module)) > 1
