"""Which scopes may hold a construct, told from the text so that the others are not parsed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dplint.index.vocabulary import has_word, top_level_words
from dplint.semantics.patterns import ANY_STORE, word_pattern
from dplint.semantics.scopes import Scope
from dplint.semantics.tree import by_node

_CLASS_WORD = word_pattern("class")
_AFTER_SELF = re.compile(r"(?<=[^\w.]self)")


def matching(scope: Scope, pattern: re.Pattern[str]) -> Iterator[Scope]:
    """The scope and those inside it, less the ones whose code cannot match `pattern`."""
    if not scope.may_mention(pattern):
        return
    is_own, inner = _hits(scope, pattern)
    if is_own:
        yield scope
    for child in _with_unoutlined(scope, inner) if is_own else inner:
        yield from matching(child, pattern)


def classes_matching(scope: Scope, pattern: re.Pattern[str]) -> Iterator[Scope]:
    """The classes whose code, with that of their methods, may match `pattern`."""
    if not scope.may_mention(pattern):
        return
    if scope.is_class:
        yield scope
    inner = _hits(scope, pattern)[1]
    for child in _with_unoutlined(scope, inner) if _hits(scope, _CLASS_WORD)[0] else inner:
        yield from classes_matching(child, pattern)


def directly_matching(scope: Scope, pattern: re.Pattern[str]) -> list[Scope]:
    """The scopes directly inside whose code may match `pattern`. None of them is parsed."""
    is_own, inner = _hits(scope, pattern)
    return _with_unoutlined(scope, inner) if is_own else inner


@by_node
def members_matching(cls: Scope, pattern: re.Pattern[str]) -> list[Scope]:
    """The methods of a class that take `self` or `cls`, and whose code may match `pattern`."""
    inner = cls.children.values() if cls.may_mention(pattern) else ()
    return [each for each in inner if each.may_mention(pattern) and each.owner]


@by_node
def stored_attributes(scope: Scope, in_others: bool) -> set[str]:
    """The attributes that the text may assign: of any object, or of others than `self`."""
    block = scope.block
    found = ANY_STORE.finditer(block.code, block.start, block.end)
    return {m[1] for m in found if not (in_others and _AFTER_SELF.match(block.code, m.start()))}


def may_bind(top: Scope, name: str) -> bool:
    return has_word(_top_level_words(top), name)


@by_node
def _top_level_words(top: Scope) -> bytes:
    return top_level_words(top.module.code)


def _with_unoutlined(scope: Scope, outlined: list[Scope]) -> list[Scope]:
    kept = set(outlined)
    return [each for each in scope.children.values() if each in kept or not each.is_outlined]


def _hits(scope: Scope, pattern: re.Pattern[str]) -> tuple[bool, list[Scope]]:
    """Whether the code that the scope parses matches, and which outlined children do."""
    if not scope.is_outlined:
        return True, []
    is_own, places = scope.block.search(pattern)
    return is_own, [scope.outlined[each] for each in places]
