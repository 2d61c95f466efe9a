"""One project's cache file. Whatever goes wrong with it, the run goes on without it."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dplint.settings.registry import rule_packages

_FOLDER_NAME = ".dplint_cache"
_MARKS = {
    ".gitignore": "*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()


class CacheFile:
    """`settings` is whatever all results of the project depend on, besides dplint itself."""

    def __init__(self, root: Path, settings: str) -> None:
        chosen = os.environ.get("DPLINT_CACHE_DIR")
        self._folder = Path(chosen).resolve() if chosen else root / _FOLDER_NAME
        self._path = self._folder / f"{digest(os.fsencode(root))}.json"
        self._key = f"{_installation()} {settings}".encode("utf-8", "backslashreplace")

    @property
    def is_usable(self) -> bool:
        """A link could lead out of the project, and would have come with the repository."""
        folder = self._folder
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        return not nearest.is_symlink() and nearest.is_dir() and os.access(nearest, os.W_OK)

    def load(self) -> Any:
        """None unless the file is whole, and this installation wrote it with these settings."""
        with suppress(OSError, ValueError):
            if self._path.is_file():
                seal, _, body = self._path.read_bytes().partition(b"\n")
                return json.loads(body) if seal == self._seal(body) else None
        return None

    def save(self, content: Any) -> None:
        body = json.dumps(content, separators=(",", ":")).encode()
        unfinished = self._path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        with suppress(OSError):
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                for name, text in _MARKS.items():
                    (self._folder / name).write_text(text, encoding="utf-8")
            try:
                # Renamed into place, so that a run at the same time sees all of it or none.
                unfinished.write_bytes(self._seal(body) + b"\n" + body)
                unfinished.replace(self._path)
            finally:
                unfinished.unlink(missing_ok=True)

    def _seal(self, body: bytes) -> bytes:
        return digest(self._key + body).encode()


@cache
def _installation() -> str:
    """Changes with the interpreter, the parsers, and any file of dplint or of a rule package."""
    files = [_location(name)[0] for name in ("libcst", "ast_serialize")]
    for name in sorted({"dplint", *rule_packages()}):
        origin, folders = _location(name)
        files.append(origin)
        for folder, _, names in (found for each in folders for found in os.walk(each)):
            files += (f"{folder}/{each}" for each in names if each.endswith(".py"))
    states = []
    for file in sorted(files):
        with suppress(OSError):
            status = os.stat(file)  # noqa: PTH116 (twice as fast)
            states.append((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return f"{sys.version} {states}"


def _location(package: str) -> tuple[str, list[str]]:
    spec = find_spec(package)
    return (spec.origin or "", list(spec.submodule_search_locations or ())) if spec else ("", [])
