"""The keys by which a config could turn on something harmful, and whether one does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import libcst as cst

from dplint.libraries import options
from dplint.pipeline.data.constructions import class_names
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.hf_trainers import Trainer
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.launches.splits import sampler_keys, share_keys
from dplint.pipeline.loops.roles import Role, role_by_name
from dplint.pipeline.options.settings import setting_name
from dplint.rule import Topic
from dplint.semantics.arguments import argument_sites
from dplint.semantics.tree import words
from dplint.semantics.values import Instance, Library, Missing, Opaque, Site, names_a_class, origin

_OFF = r"""(?i:false|no|off|null|none|~|0)(?![\w.])"""
_DEVICE = re.compile(r"cuda|\b(mps|[xn]pu)\b|(?<!per_)(?<!num_)(gpu|device)(?!s\b)", re.IGNORECASE)
"""A count, such as `devices` or `num_gpu`, puts nothing anywhere."""
_KEY = re.compile(r"""\b(\w+)["']?[ \t]*[:=]""")
_CHANGED_DATASET = re.compile(r"set_epoch|\.dataset\.\w+ *(\(|[-+*]?=[^=])")


class Switches:
    """Only a config that turns an option on, or the workers off, can add a finding."""

    def __init__(self, loaders: list[Loader], datasets: list[Dataset]) -> None:
        self._found: set[tuple[Topic, str, bool]] = set()
        self._counts = {key for loader in loaders for key in _worker_keys(loader)}
        self._add(_switches(loaders, datasets))

    def add_devices(self, texts: Iterable[str]) -> None:
        """The keys on the lines that speak of one."""
        self._add((Topic.DEVICE, key, False) for text in texts for key in _device_keys(text))

    def _add(self, found: Iterable[tuple[Topic, str, bool]]) -> None:
        self._found.update(found)
        self.keys = {key for _, key, _ in self._found} | self._counts
        self._computed = {key for _, key, is_plain in self._found if not is_plain}

    def __bool__(self) -> bool:
        return bool(self.keys)

    def may_be_on(self, key: object, value: object) -> bool:
        if key in self._counts and key not in self._computed:
            return value == 0
        return key in self._computed or (key in self.keys and bool(value))

    def topics_in(self, texts: Iterable[str]) -> set[Topic]:
        """Those of the switches that a text may turn on."""
        listed = list(texts)
        on = {
            key
            for _, key, _ in self._found
            if any(map(_setting(key, key not in self._computed).search, listed))
        }
        found = {topic for topic, key, _ in self._found if key in on}
        has_zero = any(any(map(_zero(key).search, listed)) for key in self._counts)
        return found | {Topic.OPTIONS} if has_zero else found


@lru_cache(maxsize=2048)
def _device_keys(text: str) -> set[str]:
    lines = (each.partition("#")[0] for each in text.split("\n") if _DEVICE.search(each))
    return {key for line in lines if _DEVICE.search(line) for key in _KEY.findall(line)}


@cache
def _setting(key: str, is_plain: bool) -> re.Pattern[str]:
    word = re.escape(key)  # It comes first, as a search for a literal is far quicker.
    return re.compile(rf"""{word}(?<!\w{word})["']?\s*[:=]""" + rf"(?![ \t]*{_OFF})" * is_plain)


@cache
def _zero(key: str) -> re.Pattern[str]:
    """A section or a reference under the key may hold one too."""
    return re.compile(rf"""{re.escape(key)}["']?\s*[:=][ \t]*(0(?![\w.])|[$*{{]|\n)""")


def _worker_keys(loader: Loader) -> Iterator[str]:
    """Those of the number of workers, if the loader has an option that needs some."""
    if any(loader.sites(name) for name, other in options.CLASHES if other == "num_workers"):
        yield from (key for key, _ in _keys(loader, "num_workers"))
        yield from filter(None, map(setting_name, loader.sites("num_workers")))


def _switches(loaders: list[Loader], datasets: list[Dataset]) -> Iterator[tuple[Topic, str, bool]]:
    for loader in loaders:
        for name in _options(loader):
            for key, is_plain in _keys(loader, name):
                yield Topic.OPTIONS, key, is_plain
                if name == "persistent_workers" and _may_change_dataset(loader):
                    yield Topic.WORKERS, key, is_plain
        yield from ((Topic.OPTIONS, key, is_plain) for key, is_plain in _batcher_keys(loader))
        yield from ((Topic.TRAINER, key, False) for key in sampler_keys(loader))
    for stream in (each for each in datasets if each.is_stream):
        yield from ((Topic.WORKERS, key, False) for key in share_keys(stream))


def _batcher_keys(loader: Loader) -> Iterator[tuple[str, bool]]:
    """Those of a batch sampler's own `drop_last`."""
    batchers = filter(None, map(origin, loader.values("batch_sampler")))
    for made in batchers if role_by_name(loader) is not Role.TRAINING else ():
        for option in argument_sites(made, "drop_last", 2):
            yield from _keys_of(option)


def _may_change_dataset(loader: Loader) -> bool:
    """Between epochs, which workers that persist would not see."""
    is_own = any(isinstance(each.made, Instance) for each in datasets_of(loader))
    return is_own or bool(_CHANGED_DATASET.search(loader.analysis.module.code))


def _options(loader: Loader) -> list[str]:
    """Those that can do harm in this loader."""
    names = ["persistent_workers", "prefetch_factor", "batch_sampler"]
    if loader.sites("sampler") or loader.sites("batch_sampler") or _may_read_stream(loader):
        names += ("shuffle", "sampler")[: 2 - bool(loader.sites("sampler"))]
    elif any(source is Missing.UNKNOWN for source, _ in loader.choices("sampler")):
        names.append("sampler")
    if (
        loader.sites("batch_sampler")
        or isinstance(loader, Trainer)
        or role_by_name(loader) is not Role.TRAINING
    ):
        names.append("drop_last")
    return names


def _keys(loader: Loader, name: str) -> Iterator[tuple[str, bool]]:
    """Each with whether its value reaches the option as it is."""
    for source, _ in loader.choices(name):
        if source is Missing.UNKNOWN:
            yield loader.keyword(name), True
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
            elif value.site.name != "getattr":  # By a computed name, it copies an object's.
                yield from ((word, False) for word in words(value.site.node).split())
        elif isinstance(value, Library):  # A global object, such as absl's flags.
            yield value.name.rpartition(".")[2], True
    if isinstance(option.node, cst.IfExp):
        yield from ((word, False) for word in words(option.node.test).split())
