"""The configs of a project: each file by itself, and composed as a launch would."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dplint.configs import hydra, nodes
from dplint.configs.lookups import Lookup
from dplint.configs.nodes import Node, merged, nested, refusal
from dplint.configs.python_files import BASE, read_python
from dplint.configs.toml_files import read_toml
from dplint.configs.yaml_files import read_json, read_yaml, scalar
from dplint.source.config_text import config_source
from dplint.source.text import Source, UnreadableError

YAML = (".yaml", ".yml")
PARENT_KEYS = (
    *(BASE, "_BASE_", "BASE", "base", "__base__", "base_config", "base_configs", "parent"),
    *("parent_cfg", "inherit", "inherit_from", "extends", "include", "includes", "__include__"),
)
"""At the top of a config, these name the files that it starts from."""
_READERS = {".json": read_json, ".toml": read_toml}
_Method = TypeVar("_Method", bound=Callable[..., Any])


class Experiment(NamedTuple):
    """A config to launch with. Under Hydra it lies in `folder`, and groups may have `choices`."""

    file: Path
    folder: Path | None = None
    choices: tuple[tuple[str, Path], ...] = ()

    @property
    def own_file(self) -> Path:
        """The one that sets it apart from the others."""
        return self.choices[-1][1] if self.choices else self.file


@lru_cache(maxsize=2048)
def parsed(file: Path, text: str) -> Node:
    """A YAML, JSON or TOML file by itself. Raises `UnreadableError`."""
    try:
        return _READERS.get(file.suffix, read_yaml)(text, file)
    except RecursionError as error:
        raise nodes.too_deep(None) from error


def _remembered(method: _Method) -> _Method:
    """Each use of the answer adds the files that went into it to `used`."""

    @wraps(method)
    def answer(self: ConfigFiles, *question: Any) -> Any:
        key = method, question
        if key not in self.answers:
            outer, self.used = self.used, set()
            try:
                self.answers[key] = method(self, *question), self.used
            finally:
                outer |= self.used
                self.used = outer
        found, files = self.answers[key]
        self.used |= files
        return found

    return answer  # type: ignore[return-value]


class ConfigFiles:
    """`read` gives a file's bytes, or None if there is none. It may raise `UnreadableError`.

    `overrides` are `key=value` or `group=option`. `refused` has the files that were left unread.
    """

    def __init__(
        self, root: Path, read: Callable[[Path], bytes | None], overrides: tuple[str, ...] = ()
    ) -> None:
        self._root, self._read = root, read
        self._overrides = [each.lstrip("+").partition("=")[::2] for each in overrides]
        self._texts: dict[Path, str | None] = {}
        self._children: list[Path] = []
        self.answers: dict[Hashable, tuple[Any, set[Path]]] = {}
        self.used: set[Path] = set()
        self.refused: dict[Path, UnreadableError] = {}

    def text(self, file: Path) -> str | None:
        if file not in self._texts:
            try:
                data = self._read(file)
                if data and len(data) > nodes.MOST_BYTES:
                    raise refusal(f"It is over the limit of {nodes.MOST_BYTES // 1000} kB", None)
                self._texts[file] = None if data is None else config_source(data).text
            except UnreadableError as error:
                self._texts[file], self.refused[file] = "", error
        if (text := self._texts[file]) is not None:
            self.used.add(file)
        return text

    @_remembered
    def source(self, file: Path) -> Source:
        return Source(self.text(file) or "")

    def own(self, file: Path, kinds: tuple[type, ...] = (dict,)) -> Node:
        """Without what it inherits. Unknown unless it can be read, and is of one of the kinds."""
        text = self.text(file)
        try:
            node = nodes.UNKNOWN if text is None or file in self.refused else parsed(file, text)
        except UnreadableError as error:
            node, self.refused[file] = nodes.UNKNOWN, error
        return node if isinstance(node.value, kinds) else nodes.UNKNOWN

    @_remembered
    def tree(self, experiment: Experiment) -> Node:
        """Unknown as a whole if any part was refused, as that part could replace any value."""
        try:
            return self._composed(experiment)
        except UnreadableError as error:
            self.refused.setdefault(experiment.own_file, error)
        except RecursionError:
            self.refused.setdefault(experiment.own_file, refusal("It nests too deeply", None))
        except _RefusedPartError:
            pass
        return nodes.UNKNOWN

    @_remembered
    def lookup(self, experiment: Experiment) -> Lookup:
        return Lookup(self.tree(experiment))

    def chosen_groups(self, folder: Path) -> dict[str, str]:
        """The overrides that pick an option of one of Hydra's groups."""
        return {key: name for key, name in self._overrides if self.option(folder, f"{key}/{name}")}

    @_remembered
    def option(self, folder: Path, name: str) -> Path | None:
        names = [name] if name.endswith(YAML) else [name + suffix for suffix in YAML]
        return self.existing(folder / each for each in names)

    def _composed(self, experiment: Experiment) -> Node:
        file, folder, choices = experiment
        groups = self.chosen_groups(folder) if folder else {}
        if folder:
            chosen = {**groups, **{group: option.name for group, option in choices}}
            name = file.relative_to(folder).as_posix()
            tree = hydra.composed(name, chosen, lambda each: self._with_header(folder, each))
        else:
            tree = self._with_parents(file)
        for key, text in self._overrides:
            if key not in groups:
                tree = merged(tree, nested(key.split("."), Node(scalar(text))))
        return tree

    @_remembered
    def _with_header(self, folder: Path, name: str) -> tuple[Node, str] | None:
        """A group's option may also be a list, as of callbacks."""
        if not (file := self.option(folder, name)):
            return None
        return self._whole(file, (dict, list)), hydra.package_header(self.text(file) or "")

    def _whole(self, file: Path, kinds: tuple[type, ...] = (dict,)) -> Node:
        if (node := self.own(file, kinds)) is nodes.UNKNOWN:
            raise _RefusedPartError
        return node

    @_remembered
    def _with_parents(self, file: Path) -> Node:
        if file in self._children:
            raise refusal(f"It inherits in a circle, through `{file.name}`", None)
        if len(self._children) > nodes.MOST_LEVELS:
            raise refusal(f"It inherits through more than {nodes.MOST_LEVELS} files", None)
        self._children.append(file)
        try:
            return self._inheriting(file)
        finally:
            self._children.pop()

    def _inheriting(self, file: Path) -> Node:
        def load(name: str) -> Node:
            parent = self.existing(base / name for base in (file.parent, self._root))
            return self._with_parents(parent) if parent else nodes.OPEN

        if file.suffix == ".py":
            text = self.text(file)
            if text is None or file in self.refused:
                raise _RefusedPartError
            return read_python(text, file, load)
        node, base = self._whole(file), nodes.EMPTY
        for listed in filter(None, map(node.get, PARENT_KEYS)):
            for name in listed.texts():
                base = merged(base, load(name)) if name.endswith((*YAML, file.suffix)) else base
        return merged(base, node)

    def existing(self, files: Iterable[Path]) -> Path | None:
        """A config cannot have a file outside its project read."""
        paths = (Path(os.path.normpath(each)) for each in files if "\0" not in str(each))
        inside = (each for each in paths if each.is_relative_to(self._root))
        return next((each for each in inside if self.text(each) is not None), None)


class _RefusedPartError(Exception):
    """The cause has been noted for the file that has it."""
