"""The values of one launch's configs, as the analysis sees them, and which of them it read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from dplint.configs.files import ConfigFiles, Experiment
from dplint.configs.lookups import Lookup
from dplint.configs.nodes import KeyPath, Mark, Node, Place
from dplint.libraries.configs import PARTIAL, RECIPES, RECURSIVE, RUNNER_EPOCHS, TYPE_AND_ARGS
from dplint.pipeline import hints
from dplint.pipeline.launches.entries import shipped_values
from dplint.semantics.configured import ConfigModule, Meaning, StandIn, place_in_config
from dplint.semantics.containers import lookup
from dplint.semantics.values import (
    ALWAYS,
    Choice,
    Collection,
    Constant,
    Entry,
    Frame,
    Key,
    Missing,
    Site,
    Value,
    Values,
    only,
)

_UNREAD = [Choice(Missing.ABSENT), Choice(Missing.UNKNOWN)]
_TARGET_KEYS = [(key,) for key in (*(each.target for each in RECIPES), PARTIAL, RECURSIVE)]
_STRATEGY = "trainer", "strategy"
"""Lightning finds the strategy's class by this name."""


class Address(NamedTuple):
    experiment: Experiment
    path: KeyPath

    @property
    def is_wiring(self) -> bool:
        """Whether it tells what to build, rather than how."""
        is_kind = self.path[-2:] in (_STRATEGY, RUNNER_EPOCHS)
        is_kind |= self.path[1:] == (TYPE_AND_ARGS.target,) and "loader" in str(self.path[0])
        return is_kind or self.path[-1:] in _TARGET_KEYS

    def inner(self, key: Hashable) -> Address:
        return Address(self.experiment, (*self.path, key))


class Settings:
    """The values at `hidden` count as unknown. With None, all do but the names of classes.

    Each of `aliases` is read in place of its key.
    """

    def __init__(
        self, files: ConfigFiles, hidden: frozenset[Address] | None, aliases: dict[Address, Address]
    ) -> None:
        self._files, self._hidden, self._aliases = files, hidden, aliases
        self._lookups: dict[Experiment, Lookup] = {}
        self._sites: dict[tuple[Meaning, Frame], Site] = {}
        self.modules: list[ConfigModule] = []
        self.reads: dict[Address, Node | None] = {}
        self.listed: set[Address] = set()
        """The mappings and lists whose keys were all asked for."""

    def release(self) -> None:
        for module in self.modules:
            module.release()
        self._sites.clear()

    def peek(self, address: Address) -> Node | None:
        experiment = address.experiment
        if experiment not in self._lookups:
            self._lookups[experiment] = self._files.lookup(experiment)
        return self._lookups[experiment].at(address.path)

    def read(self, address: Address) -> Node | None:
        self.reads[address] = node = self.peek(address)
        return node

    def frame(self, asker: Site, call: Site | None = None) -> Frame:
        """Where the stand-ins are. Those of what `call` builds have it on their stack."""
        if not self.modules:
            self.modules.append(ConfigModule(asker.analysis.module.path, "", None))
        return asker.analysis.frame(self.modules[0].scope, None, None, call)

    def site(self, meaning: Meaning, frame: Frame) -> Site:
        if (meaning, frame) not in self._sites:
            node = StandIn("setting")
            node.meaning = meaning
            self._sites[meaning, frame] = frame.at(node)
        return self._sites[meaning, frame]

    def setting(self, address: Address, asker: Site) -> Site:
        return self.site(Setting(self, address), self.frame(asker))

    def in_this_phase(self, asked: Address, asker: Site) -> Site:
        address = self._aliases.get(asked, asked)
        meaning = Setting(self, address, None if asked == address else asked)
        return self.site(meaning, self.frame(asker))

    def choices(self, address: Address, asker: Site) -> list[Choice]:
        asked, address = address, self._aliases.get(address, address)
        node = self.read(address)
        if node is None:
            return [Choice(Missing.ABSENT)] if self._hidden is not None else _UNREAD
        if self._hidden is None:
            is_hidden = node.is_scalar and not address.is_wiring
        else:
            is_hidden = address in self._hidden
        if node.value is Mark.UNKNOWN or is_hidden or _is_default_job(address, node, asker):
            return _UNREAD
        return [Choice(self.in_this_phase(asked, asker))]

    def entries(self, address: Address, asker: Site) -> tuple[Entry, ...]:
        self.listed.add(address)
        node = self.peek(address)
        keys = node.keys() if node else []
        found = [Entry(key, self.setting(address.inner(key), asker)) for key in keys]
        is_open = node and isinstance(node.value, dict) and self.peek(address.inner(Mark.OPEN))
        return (Entry(Key.SPREAD, None), *found) if is_open else tuple(found)


def _is_default_job(address: Address, node: Node, asker: Site) -> bool:
    """Hydra's `task: train`, where no config has another job, so that an override picks those."""
    if not address.experiment.folder or len(address.path) != 1 or not isinstance(node.value, str):
        return False
    key, root = str(address.path[0]), asker.analysis.root_frame
    if not (hints.JOB_CHOICE.fullmatch(key) and hints.TRAINING_JOB.fullmatch(node.value)):
        return False
    return shipped_values(key, root.at(root.scope.node)) <= {node.value}


def mapping_of(entries: Site) -> Values:
    """Its keys are looked up one by one, so that only those that matter count as read."""
    return only(Collection((Entry(Key.SPREAD, entries),), is_mapping=True))


def address_of(value: object) -> Address | None:
    """Of a config's own mapping, whatever code has added to it since."""
    meaning = _meaning_of(value)
    return meaning.address if isinstance(meaning, _Entries) else None


def is_merged(value: object) -> bool:
    return isinstance(_meaning_of(value), Merged)


def _meaning_of(value: object) -> Meaning | None:
    first = value.entries[0].site if isinstance(value, Collection) and value.entries else None
    return first.node.meaning if first and type(first.node) is StandIn else None


@dataclass(frozen=True)
class Setting:
    settings: Settings
    address: Address
    in_place_of: Address | None = None
    """Keeps an alias apart from its original, or two findings would join as of one cause."""

    @property
    def place(self) -> Place | None:
        node = self.settings.peek(self.address)
        return node.place if node else None

    def values(self, site: Site) -> Values:
        settings, node = self.settings, self.settings.peek(self.address)
        if node is None or settings.choices(self.address, site) is _UNREAD:
            return {}
        if isinstance(node.value, dict):
            return mapping_of(settings.site(_Entries(settings, self.address), site.frame))
        if isinstance(node.value, list):
            return only(Collection(settings.entries(self.address, site)))
        return only(Constant(node.value))

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        return None


@dataclass(frozen=True)
class _Entries(Setting):
    def values(self, site: Site) -> Values:
        return only(Collection(self.settings.entries(self.address, site), is_mapping=True))

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        return None if key is Key.ANY else self.settings.choices(self.address.inner(key), site)


@dataclass(frozen=True)
class Merged:
    """Mappings laid over each other, also where they nest. The last of `layers` wins."""

    settings: Settings
    layers: tuple[Site, ...]
    are_entries: bool = False

    @property
    def place(self) -> Place | None:
        return place_in_config(self.layers[-1])

    def values(self, site: Site) -> Values:
        if self.are_entries:
            return only(Collection(tuple(Entry(Key.SPREAD, each) for each in self.layers), True))
        return mapping_of(self.settings.site(Merged(self.settings, self.layers, True), site.frame))

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        if key is Key.ANY or not self.are_entries:
            return None
        found: list[Choice] = []
        sections: list[Site] = []
        for layer in reversed(self.layers):
            choices = lookup(layer.values(), key)
            given = [each.source for each in choices if isinstance(each.source, Site)]
            if len(given) == 1 and _is_mapping(given[0]):
                sections += given
            elif not sections:
                found += (each for each in choices if each.source is not Missing.ABSENT)
                if given and len(given) == len(choices):
                    return found
            elif any(each.source is Missing.UNKNOWN for each in choices):
                sections.append(self.settings.site(Given(()), site.frame))
        if len(sections) > 1:
            sections = [
                self.settings.site(Merged(self.settings, tuple(sections[::-1])), site.frame)
            ]
        return [*found, Choice(sections[0] if sections else Missing.ABSENT)]


@dataclass(frozen=True)
class Defaults:
    """What the code stores in the yacs node that is `made`, as in `_C.DATA.WORKERS = 4`."""

    settings: Settings
    variables: tuple[tuple[Frame, str], ...]
    made: Site
    place: Place | None = None

    def values(self, site: Site) -> Values:
        return mapping_of(site)

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        variables = tuple((frame, f"{name}.{key}") for frame, name in self.variables)
        stored = [
            frame.at(each.value)
            for frame, name in variables
            for each in frame.scope.bindings.get(name, ())
            if each.value
        ]
        if len(stored) != 1:
            return _UNREAD
        value = stored[0]
        if value.name == self.made.name:
            value = self.settings.site(Defaults(self.settings, variables, self.made), site.frame)
        return [Choice(value)]


@dataclass(frozen=True)
class Given:
    """Values that are known already. With none, it is unknown."""

    known: tuple[Value, ...]
    place: Place | None = None

    def values(self, site: Site) -> Values:
        return dict.fromkeys(self.known, ALWAYS)

    def lookup(self, site: Site, key: Hashable) -> list[Choice] | None:
        return None


def _is_mapping(site: Site) -> bool:
    return all(isinstance(each, Collection) and each.is_mapping for each in site.values())
