"""Which values are streams that a library made."""

from __future__ import annotations

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.library import flattened
from dplint.semantics.arguments import argument_values, given_to
from dplint.semantics.classes import library_bases
from dplint.semantics.tree import receiver
from dplint.semantics.values import Instance, Opaque, Value, is_always


def stream_kind(value: Value) -> str:
    """The library's class or function that began this stream. Empty if it is none for sure.

    A stream stays one through `map`, `rename_column` and the like, and through the choice of a
    split. For an object of the project, this is the library's class that it inherits from.
    """
    found = [value]
    for each in found:
        if isinstance(each, Instance):
            kinds = (base for base in library_bases(each.cls) if base in options.LIBRARY_STREAMS)
            return next(kinds, "")
        if isinstance(each, Opaque):
            if _begins_stream(each):
                return each.name[:-2]
            found += (earlier for earlier in _made_from(each) if earlier not in found)
    return ""


def _begins_stream(value: Opaque) -> bool:
    if options.STREAMING_ON_REQUEST.made(value.name):
        return is_always(argument_values(value.site, "streaming"), True)
    return options.LIBRARY_STREAMS.made(value.name)


def _made_from(value: Opaque) -> list[Value]:
    site, node = value.site, value.site.node
    if options.STREAM_FUNCTIONS.made(value.name):
        return [each for given in given_to(site)[:1] for each in flattened(given.values())]
    if isinstance(node, cst.Subscript):
        # Other streams may be indexed too, which gives a sample.
        splits = site.at(node.value).values()
        return [v for v in splits if isinstance(v, Opaque) and v.name in options.SPLIT_TABLES]
    owner = receiver(node)
    return list(site.at(owner).values()) if owner and site.name in options.STREAM_METHODS else []
