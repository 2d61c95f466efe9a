"""Hydra's composition: defaults lists, groups, packages and overrides."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dplint.configs import nodes
from dplint.configs.nodes import Node, merged, nested, refusal

DEFAULTS = "defaults"
_SELF, _GLOBAL = "_self_", "_global_"
_HEADER = re.compile(r"(?:\s*#.*\n)*?\s*#\s*@package[ \t]+(\S+)")

Load = Callable[[str], tuple[Node, str] | None]
"""Gives a config and its `package_header` by its path from the search folder, if there is one."""


class _Default(NamedTuple):
    """An entry of a defaults list. Without `is_group`, the one option is a config's own path."""

    group: str
    options: list[str]
    package: str | None = None
    is_group: bool = False
    keywords: tuple[str, ...] = ()


def package_header(text: str) -> str:
    found = _HEADER.match(re.sub(r"\n\s+", "\n", text[:2000]))
    return found[1] if found else ""


def composed(name: str, choices: Mapping[str, str], load: Load) -> Node:
    """`choices` are as on the command line, such as `trainer=ddp` or `+experiment=small`."""
    composer = _Composer(load, {group: [option] for group, option in choices.items()})
    # A group that no list names is added at the end. Its overrides apply to all before it.
    parts = list(composer.expand(name, "", None, ()))
    if added := [group for group in choices if group not in composer.groups]:
        composer = _Composer(load, {group: [option] for group, option in choices.items()})
        parts = [
            part
            for group in reversed(added)
            for part in composer.expand(
                f"{group}/{choices[group]}", group.replace("/", "."), group, ()
            )
        ]
        parts += composer.expand(name, "", None, ())
    found = nodes.EMPTY
    for part in reversed(parts):
        found = merged(found, part)
    return found


def groups_in(config: Node) -> set[str]:
    """Those of its own defaults list."""
    return {each.group.lstrip("/") for each in _defaults(config) if each.is_group}


class _Composer:
    def __init__(self, load: Load, choices: dict[str, list[str]]) -> None:
        self._load, self._choices = load, choices
        self._count = 0
        self.groups: set[str] = set()

    def expand(
        self, name: str, package: str, group: str | None, parents: tuple[str, ...]
    ) -> Iterator[Node]:
        """The configs to merge, last first, since an override changes the entries before it.

        The file's header may move it to another package, unless `group` is None.
        """
        self._count += 1
        if name in parents:
            raise refusal(f"Its defaults lead from `{name}` back to it", None)
        if self._count > nodes.MOST_FILES:
            raise refusal(f"Its defaults name more than {nodes.MOST_FILES} files", None)
        config, header = self._load(name) or (nodes.OPEN, "")
        if header and (group is not None or not parents) and "_group_" not in header:
            package = _joined("", header)
        folder, entries = posixpath.dirname(name), list(_defaults(config))
        if not any(each.options == [_SELF] for each in entries):
            entries.append(_Default("", [_SELF]))
        for entry in entries:
            if "override" in entry.keywords:
                self._choices.setdefault(_key(entry, folder), entry.options)
        for entry in reversed(entries):
            if entry.options == [_SELF]:
                yield _placed(config, package)
            elif "override" not in entry.keywords:
                yield from self._entry(entry, folder, package, (*parents, name))

    def _entry(
        self, entry: _Default, folder: str, package: str, parents: tuple[str, ...]
    ) -> Iterator[Node]:
        key, options = _key(entry, folder), entry.options
        if entry.is_group:
            self.groups.add(key)
            options = self._choices.get(key, options)
        own = entry.group.strip("/").replace("/", ".") if entry.package is None else entry.package
        group = key.partition("@")[0]
        for option in reversed(options):
            name = posixpath.normpath(posixpath.join(group, option))
            if self._load(name) or not ("optional" in entry.keywords or name.startswith("hydra/")):
                movable = group if entry.package is None else None
                yield from self.expand(name, _joined(package, own), movable, parents)


def _placed(config: Node, package: str) -> Node:
    path = list(filter(None, package.split(".")))
    if isinstance(config.value, list):
        return nested(path, config) if path else nodes.OPEN
    return nested(path, nodes.without(config, DEFAULTS))


def _key(entry: _Default, folder: str) -> str:
    group = posixpath.join(folder, entry.group).strip("/")
    return group if entry.package is None else f"{group}@{entry.package}"


def _joined(parent: str, package: str) -> str:
    whole = f"{parent}.{package.replace('_here_', '')}"
    _, found, rest = whole.rpartition(_GLOBAL)
    # Hydra skips the next character whatever it is, so `__global__` works too.
    return rest[bool(found) :].strip(".")


def _defaults(config: Node) -> Iterator[_Default]:
    listed = config.get(DEFAULTS)
    for entry in listed.value if listed and isinstance(listed.value, list) else ():
        if isinstance(entry.value, str):
            path, at, package = entry.value.partition("@")
            group, name = posixpath.split(path)
            yield _Default(group, [name], package if at else None)
        elif isinstance(entry.value, dict) and entry.value:
            key, option = next(iter(entry.value.items()))
            *keywords, written = str(key).split() or [""]
            keywords += (each for each in ("optional",) if entry.get(each))
            group, at, package = written.partition("@")
            options = option.texts() if option.value is not None else []
            options = options or [str(option.value)] * isinstance(option.value, int)
            yield _Default(group, options, package if at else None, True, tuple(keywords))
