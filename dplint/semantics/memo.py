"""Decorators that keep the answers to questions about the code."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

_Query = TypeVar("_Query", bound=Callable[..., Any])
_IN_PROGRESS = object()


def memoized(on_cycle: Callable[..., Any], *, exact: bool = False) -> Callable[[_Query], _Query]:
    """Answer a query once for each rule. One that needs its own answer gets `on_cycle`'s.

    An `exact` query is cheap and bounded, gets full effort whoever asks, and serves all rules.
    """

    def decorate(query: _Query) -> _Query:
        def answer(*question: Any) -> Any:
            effort = question[0].analysis.effort
            memo, key = effort.memo, (query, question)
            known = memo.get(key, memo)
            if known is memo:
                memo[key] = _IN_PROGRESS
                known = memo[key] = query(*question)
                if effort.hasty:
                    effort.hasty.append(key)
            return on_cycle(*question) if known is _IN_PROGRESS else known

        def answer_exactly(*question: Any) -> Any:
            analysis = question[0].analysis
            known = analysis.settled.get((query, question), _IN_PROGRESS)
            return analysis.settle(query, question, on_cycle) if known is _IN_PROGRESS else known

        return wraps(query)(answer_exactly if exact else answer)  # type: ignore[return-value]

    return decorate


def shared(query: _Query) -> _Query:
    """Answer a costly query once for all rules, as if nothing had been asked before it.

    It must not need its own answer, nor be asked by an exact query. Do not change the answer.
    """

    @wraps(query)
    def answer(*question: Any) -> Any:
        return question[0].analysis.share(query, question)

    return answer  # type: ignore[return-value]


def nothing(*_: object) -> list[Any]:
    return []
