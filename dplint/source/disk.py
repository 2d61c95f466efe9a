"""Questions about a path, answered with no where pathlib raises, as inside a locked folder."""

from os import PathLike
from os.path import exists, getsize, lexists
from os.path import isdir as is_folder
from os.path import isfile as is_file

__all__ = ["exists", "is_file", "is_folder", "lexists", "size_of"]


def size_of(path: PathLike[str]) -> int:
    try:
        return getsize(path)  # noqa: PTH202 (twice as fast)
    except OSError:
        return 0
