"""Calls that ask a project's own factory for a loader, by the key of a config's section.

`config.init_obj("val_loader", torch.utils.data, dataset=rows)` builds the class that the section
names under `type`, with its `args` and the call's keywords.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from dplint.libraries import configs as known
from dplint.pipeline.launches.sources import Source, any_file
from dplint.semantics.arguments import arguments_of, given_to
from dplint.semantics.values import Site, library_name

if TYPE_CHECKING:
    from dplint.semantics.analysis import Analysis

_ALIAS = re.compile(r"utils(?:\.| import )data(?:\.dataloader)?(?: as (\w+))?")


class Request(NamedTuple):
    call: Site
    key: str

    @property
    def source(self) -> Source:
        return any_file(self.call)._replace(suffixes=(*known.JSON, *known.YAML))

    @property
    def keywords(self) -> tuple[Site, ...]:
        return tuple(e for e in arguments_of(self.call) if getattr(e.node, "keyword", None))


def loader_requests(analysis: Analysis) -> Iterator[Request]:
    """The file's calls that are given one key, and the module that has torch's loader."""
    aliases = {each or "data" for each in _ALIAS.findall(analysis.module.code)}
    passed = re.compile(rf"(?:{'|'.join(sorted(aliases))})(?:\.dataloader)?\s*,")
    for frame in analysis.frames_matching(passed) if aliases else ():
        for call in frame.calls():
            given = given_to(call)[:2]
            keys = [e.node.raw_value for e in given if isinstance(e.node, cst.SimpleString)]
            modules = (each for each in given if each.name in {*aliases, "dataloader"})
            names = (library_name(value) for each in modules for value in each.evident_values())
            if len(keys) == 1 and any(each in known.LOADER_MODULES for each in names):
                yield Request(call, keys[0])
