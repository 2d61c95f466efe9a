"""The keys by which a config could change how the data is split among ranks or workers."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from dplint.libraries.configs import OWN_SPLIT_WORDS
from dplint.libraries.ranks import ANY_RANK_SAMPLER
from dplint.pipeline.data.datasets import Dataset
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.options.settings import setting_name
from dplint.semantics.tree import last_name, words
from dplint.semantics.values import Site

_SHARE = re.compile("worker_info|rank")
_SAMPLER = re.compile("[sS]ampler|SAMPLER")


def sampler_keys(loader: Loader) -> Iterator[str]:
    """Those that are named for a sampler, and the flags that lead to a distributed one."""
    for scope in {each.scope for each in loader.site.stack()}:
        if scope.may_mention(_SAMPLER) and loader.analysis.mentions_any(OWN_SPLIT_WORDS):
            names = (
                *(each.attr.value for each in scope.all(cst.Attribute)),
                *(each.raw_value for each in scope.all(cst.SimpleString)),
                *(each.name.value for each in scope.all(cst.Param)),
            )
            yield from (each for each in names if _SAMPLER.search(each) and each.isidentifier())
            made = (each for each in scope.calls if last_name(each) in ANY_RANK_SAMPLER.words)
            frame = loader.analysis.any_call_of(scope)
            for guard in (guard for each in made for guard in scope.guards_of(each)):
                yield from _flags(frame.at(guard.test))


def _flags(test: Site) -> Iterator[str]:
    """A comparison, as with a number of GPUs, is left out: a job's size is set at its launch."""
    if isinstance(test.node, cst.BooleanOperation):
        yield from (*_flags(test.at(test.node.left)), *_flags(test.at(test.node.right)))
    elif isinstance(test.node, cst.UnaryOperation):
        yield from _flags(test.at(test.node.expression))
    else:
        yield from filter(None, [setting_name(test)])


def share_keys(stream: Dataset) -> Iterator[str]:
    """The words of the tests in the code where a stream may take its share."""
    for scope in {frame.scope for frame in stream.sample_code}:
        if scope.may_mention(_SHARE):
            tests = [each.test for each in scope.all(cst.If)]
            for test in tests + [each.test for each in scope.all(cst.IfExp)]:
                yield from filter(str.isidentifier, (w.strip("_") for w in words(test).split()))
