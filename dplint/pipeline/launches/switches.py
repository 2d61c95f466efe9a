"""The keys by which a config could turn on an option of a loader, and whether one does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.constructions import class_names
from dplint.pipeline.data.datasets import datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.loops.roles import Role, role_by_name
from dplint.pipeline.options.settings import setting_name
from dplint.semantics.tree import words
from dplint.semantics.values import Missing, Opaque, Site, names_a_class

_OFF = r"""(?i:false|no|off|null|none|~|0)(?![\w.])"""


class Switches:
    """Options are off by default, so only a config that turns one on can add a finding."""

    def __init__(self, loaders: list[Loader]) -> None:
        found = [each for loader in loaders for each in _keys(loader)]
        self._plain = {key for key, is_plain in found if is_plain}
        self._computed = {key for key, is_plain in found if not is_plain}
        self.keys = self._plain | self._computed
        ends = {key: "" if key in self._computed else rf"(?![ \t]*{_OFF})" for key in self.keys}
        self._patterns = [
            re.compile(rf"""{re.escape(k)}["']?\s*[:=]{end}""") for k, end in ends.items()
        ]

    def __bool__(self) -> bool:
        return bool(self.keys)

    def may_be_on(self, key: object, value: object) -> bool:
        return key in self._computed or (key in self._plain and bool(value))

    def may_be_on_in(self, texts: Iterable[str]) -> bool:
        return any(each.search(text) for text in texts for each in self._patterns)


def _keys(loader: Loader) -> Iterator[tuple[str, bool]]:
    """Each with whether its value reaches the option as it is."""
    names = ["persistent_workers", "prefetch_factor", "batch_sampler"]
    if loader.sites("sampler") or loader.sites("batch_sampler") or _may_read_stream(loader):
        names += ("shuffle", "sampler")[: 2 - bool(loader.sites("sampler"))]
    elif any(source is Missing.UNKNOWN for source, _ in loader.choices("sampler")):
        names.append("sampler")
    if loader.sites("batch_sampler") or role_by_name(loader) is not Role.TRAINING:
        names.append("drop_last")
    for name in names:
        for source, _ in loader.choices(name):
            if source is Missing.UNKNOWN:
                yield name, True
            elif isinstance(source, Site):
                yield from _keys_of(source)


def _may_read_stream(loader: Loader) -> bool:
    analysis = loader.analysis
    if not analysis.mentions_any(options.UNSHUFFLED_STREAMS.words[:1]):
        return False
    named = map(analysis.project.configs_with, class_names(analysis, options.UNSHUFFLED_STREAMS))
    return any(named) or any(each.is_stream for each in datasets_of(loader))


def _keys_of(option: Site) -> Iterator[tuple[str, bool]]:
    for value in option.values():
        if isinstance(value, Opaque) and not (
            value.name.endswith("()") and names_a_class(value.name)
        ):
            if name := setting_name(value.site):
                yield name, True
            else:
                yield from ((word, False) for word in words(value.site.node).split())
    if isinstance(option.node, cst.IfExp):
        yield from ((word, False) for word in words(option.node.test).split())
