"""The reads of a name that may stand for a definition, each as any caller runs it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dplint.semantics import limits
from dplint.semantics.found import Found
from dplint.semantics.modules import Module
from dplint.semantics.patterns import followed_by, use_pattern
from dplint.semantics.ranking import ranked_modules
from dplint.semantics.scopes import Scope
from dplint.semantics.searches import matching
from dplint.semantics.values import Frame, Site


def mentions(name: str, within: Scope, asker: Frame) -> Iterator[Site]:
    names = within.module.names_for(name)
    return _reads(names, matching(within, use_pattern(*names)), asker)


def _reads(names: tuple[str, ...], scopes: Iterable[Scope], asker: Frame) -> Iterator[Site]:
    for scope in scopes:
        nodes = (node for each in names for node in scope.reads_by_word.get(each, ()))
        yield from map(asker.analysis.any_call_of(scope).at, nodes)


def mentions_in(paths: list[Path], name: str, asker: Frame) -> Found[Site]:
    modules = Found(map(asker.analysis.project.module, paths))
    if len(modules) > limits.FILES_WITH_CALLERS:
        modules = Found(ranked_modules(modules, name)).at_most(limits.FILES_WITH_CALLERS)
    sites = (site for module in modules for site in mentions(name, module.scope, asker))
    return Found(sites, modules.complete)


def mentions_by_users(name: str, home: Module, asker: Frame) -> Found[Site]:
    return mentions_in(asker.analysis.users_mentioning(name, home), name, asker)


def reads_of_registry(paths: list[Path], name: str, asker: Frame) -> Iterator[Site]:
    """Without parsing the many definitions that only register themselves."""
    for module in map(asker.analysis.project.module, paths):
        names = module.names_for(name)
        pattern = re.compile(followed_by(r"(?!\w|\.register)", *names))
        if module.scope.may_mention(pattern):
            yield from _reads(names, _without_imports(module.scope, pattern), asker)


def _without_imports(top: Scope, pattern: re.Pattern[str]) -> Iterator[Scope]:
    yield from (each for inner in top.outlined for each in matching(inner, pattern))
    if top.block.search(re.compile(rf"(?:{pattern.pattern})\s*[.\[)]"))[0]:
        yield top


def namespace_reads(definition: Scope, asker: Frame) -> Found[Site]:
    """Where its module or its package is searched by a string, and `globals` where it is known."""
    analysis, home, found = asker.analysis, definition.module, Found[Site]()
    knowing = set(analysis.users_mentioning(definition.name, home))
    for path in filter(knowing.__contains__, analysis.users_mentioning("globals", home)):
        module = analysis.project.module(path)
        found += mentions("globals", module.scope, asker) if "globals(" in module.code else ()
    for word in dict.fromkeys([home.path.stem, home.path.parent.name]):
        paths = analysis.users_searching(word, home)
        # Under an unknown name, a module gives only its classes.
        if not paths or not (definition.is_class or analysis.project.naming(definition.name)):
            continue
        if len(paths) > limits.FILES_WITH_A_NAME:
            found.complete = False
            continue
        for module in map(analysis.project.module, paths):
            names = module.names_for(word)
            searched = "|".join(map(re.escape, names))
            pattern = re.compile(rf"getattr\(\s*(?:\w+\.)*({searched})\s*,|\.__dict__\[")
            for frame in analysis.frames_matching(pattern, module):
                reads = frame.scope.reads_by_word
                found += (frame.at(node) for name in names for node in reads.get(name, ()))
    return found
