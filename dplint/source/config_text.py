"""Which files are configs, and their text."""

from __future__ import annotations

from json import detect_encoding
from pathlib import Path

from dplint.source.text import Source

DATA_SUFFIXES = (".yaml", ".yml", ".json", ".toml")


def is_data(path: Path) -> bool:
    """Whether the file may be a config, and is certainly no code."""
    return path.name.endswith(DATA_SUFFIXES)


def config_source(data: bytes) -> Source:
    text = data.decode(detect_encoding(data), "replace")
    return Source(text.replace("\r\n", "\n").replace("\r", "\n"))
