"""Settings from `dplint.toml` or from `[tool.dplint]` in `pyproject.toml`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dplint.errors import SetupError, suggestion
from dplint.settings.declared import NOTHING_DECLARED, Declared
from dplint.settings.selection import Selection, codes_of, require_known
from dplint.source.discovery import is_valid_pattern
from dplint.source.disk import is_file

_KEYS = (
    *("select", "extend-select", "ignore", "per-file-ignores"),
    *("exclude", "extend-exclude", "force-exclude", "no-runtime"),
    *("output-format", "baseline"),
    *("dataset-bases", "stream-bases", "loader-factories", "sharding-wrappers"),
    *("read-configs", "configs", "config-overrides"),
)
_FILE_NAMES = ("dplint.toml", "pyproject.toml")
OUTPUT_FORMATS = ("full", "concise", "json", "github", "sarif")


class Patterns:
    """Patterns as in `.gitignore`, relative to `base`."""

    def __init__(self, base: Path, patterns: Iterable[str] = ()) -> None:
        lines = [self._relative(base, pattern) for pattern in patterns]
        for line in lines:
            if not is_valid_pattern(line):
                raise SetupError(f"`{line}` is not a valid file pattern")
        self._base = base
        self._spec = None
        if lines:
            from pathspec import GitIgnoreSpec

            self._spec = GitIgnoreSpec.from_lines(lines)

    @staticmethod
    def _relative(base: Path, pattern: str) -> str:
        path = Path(pattern)
        if path.is_absolute() and path.is_relative_to(base):
            return f"/{path.relative_to(base).as_posix()}"
        return pattern[1:] if pattern.startswith("./") else pattern

    def __bool__(self) -> bool:
        return self._spec is not None

    def match(self, path: Path, is_folder: bool = False) -> bool:
        if self._spec is None:
            return False
        inside = path.relative_to(self._base if path.is_relative_to(self._base) else path.anchor)
        return self._spec.match_file(inside.as_posix() + "/" * is_folder)


class Config(NamedTuple):
    selection: Selection = Selection()
    exclude: Patterns = Patterns(Path())
    force_exclude: bool = False
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()
    no_runtime: bool = False
    output_format: str = "full"
    baseline: Path | None = None
    declared: Declared = NOTHING_DECLARED

    def ignored_in(self, path: Path) -> set[str]:
        return {
            code for files, codes in self.per_file_ignores if files.match(path) for code in codes
        }


class Configs:
    """Finds the nearest config of each folder, unless one file is `chosen` for all."""

    def __init__(self, chosen: Path | None = None) -> None:
        self._chosen = (_load(chosen) or Config()) if chosen else None
        self._by_folder: dict[Path, Config] = {}

    @property
    def name_a_baseline(self) -> bool:
        """Whether any config that has been loaded so far names one."""
        return any(each and each.baseline for each in (self._chosen, *self._by_folder.values()))

    def allow_runtime(self, file: Path) -> bool:
        """Whether a fix may have the file import `dplint_runtime`."""
        return not self.for_folder(file.parent).no_runtime

    def for_folder(self, folder: Path) -> Config:
        if self._chosen:
            return self._chosen
        if folder not in self._by_folder:
            names = (name for name in _FILE_NAMES if is_file(f"{folder}/{name}"))
            own = next(filter(None, (_load(folder / name) for name in names)), None)
            is_top = folder.parent == folder
            self._by_folder[folder] = own or (
                Config() if is_top else self.for_folder(folder.parent)
            )
        return self._by_folder[folder]


def _load(file: Path) -> Config | None:
    try:
        table = _table(file)
        return None if table is None else _config_from(table, file.parent)
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from error
    except (SetupError, ValueError, RecursionError) as error:
        raise SetupError(f"{file}: {error}") from error


def _table(file: Path) -> Mapping[str, Any] | None:
    data = file.read_bytes()
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    is_own = file.name != "pyproject.toml"
    # A broken file that belongs to other tools, such as a project template, is not our concern.
    if not is_own and not is_utf16 and b"dplint" not in data:
        return None
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    document = parsed_toml(text.replace("\r\n", "\n").replace("\r", "\n"))
    tools = document.get("tool")
    table = tools.get("dplint") if isinstance(tools, dict) else None
    if table is None:
        return document if is_own else None
    if not isinstance(table, dict):
        raise SetupError("`tool.dplint` must be a table")
    return table


def parsed_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(text)


def _config_from(table: Mapping[str, Any], folder: Path) -> Config:
    for key in table:
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or f"; the keys are {', '.join(_KEYS)}"
            raise SetupError(f"unknown key `{key}`{hint}")
    per_file = table.get("per-file-ignores", {})
    if not isinstance(per_file, dict):
        raise SetupError("`per-file-ignores` must be a table from file patterns to lists of rules")
    ignores = []
    for pattern in per_file:
        selectors = _strings(per_file, pattern, " in `per-file-ignores`")
        require_known(selectors)
        files = Patterns(folder, ["*", pattern] if pattern.startswith("!") else [pattern])
        ignores.append((files, frozenset().union(*map(codes_of, selectors))))
    select = _strings(table, "select") if "select" in table else None
    return Config(
        Selection(select, _strings(table, "extend-select"), _strings(table, "ignore")).checked(),
        Patterns(folder, _strings(table, "exclude") + _strings(table, "extend-exclude")),
        _flag(table, "force-exclude"),
        tuple(ignores),
        _flag(table, "no-runtime"),
        _output_format(table),
        folder / _file_name(table, "baseline").replace("\\", "/") if "baseline" in table else None,
        Declared(
            _dotted_names(table, "dataset-bases"),
            _dotted_names(table, "stream-bases"),
            _dotted_names(table, "loader-factories"),
            _dotted_names(table, "sharding-wrappers"),
            _flag(table, "read-configs", default=True),
            _config_patterns(table, folder),
            _overrides(table),
        ),
    )


def _output_format(table: Mapping[str, Any]) -> str:
    name = table.get("output-format", "full")
    if name not in OUTPUT_FORMATS:
        raise SetupError(f"`output-format` must be one of {', '.join(OUTPUT_FORMATS)}")
    return str(name)


def _dotted_names(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    names = _strings(table, key)
    for name in names:
        if "." not in name or not all(part.isidentifier() for part in name.split(".")):
            raise SetupError(f"`{name}` in `{key}` must be a full name, such as `package.Name`")
    return names


def _config_patterns(table: Mapping[str, Any], folder: Path) -> tuple[str, ...]:
    patterns = _strings(table, "configs")
    if "configs" in table and not Patterns(folder, patterns):
        raise SetupError("`configs` is empty; `read-configs = false` leaves all configs unread")
    return patterns


def _overrides(table: Mapping[str, Any]) -> tuple[str, ...]:
    overrides = _strings(table, "config-overrides")
    for each in overrides:
        if not re.fullmatch(r"\+{0,2}[\w\-/@]+(\.[\w\-]+){0,30}=.*", each):
            raise SetupError(f"`{each}` in `config-overrides` must be written as `key.key=value`")
    return overrides


def _file_name(table: Mapping[str, Any], key: str) -> str:
    value = table[key]
    if not isinstance(value, str) or not value or "\0" in value:
        raise SetupError(f"`{key}` must be a file name")
    return value


def _flag(table: Mapping[str, Any], key: str, *, default: bool = False) -> bool:
    value = table.get(key, default)
    if not isinstance(value, bool):
        raise SetupError(f"`{key}` must be true or false")
    return value


def _strings(table: Mapping[str, Any], key: str, where: str = "") -> tuple[str, ...]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise SetupError(f"`{key}`{where} must be a list of strings")
    return tuple(value)
