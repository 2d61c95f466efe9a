"""What dplint assumes about open files and connections, as data."""

from __future__ import annotations

from typing import NamedTuple

from dplint.libraries.names import Names


class HandleKind(NamedTuple):
    """`views` are the methods whose result still reads through the handle.

    `corrupts` is true where sharing is known to give wrong data or errors, and false where it
    often works but the library does not support it. `writing` matches the modes that cannot read.
    One that is `exclusive` cannot be opened again in a process that has it open.
    """

    noun: str
    openers: Names
    corrupts: bool
    views: tuple[str, ...] = ()
    writing: str = "[wx][bt]?"
    exclusive: bool = False


FILE = HandleKind(
    "file",
    Names("builtins|io|codecs|gzip|bz2|lzma|pathlib|smart_open|jsonlines:open", "gzip:GzipFile"),
    corrupts=True,
    writing="[wax][bt]?",
)
NPZ = HandleKind("`.npz` archive", Names("numpy:load"), corrupts=True)
HDF5 = HandleKind(
    "HDF5 file",
    Names("h5py:File", "tables:open_file", "pandas:HDFStore", "netCDF4:Dataset"),
    corrupts=False,
    views=("get", "require_group", "require_dataset", "get_node"),
)
LMDB = HandleKind(
    "LMDB environment",
    Names("lmdb:open", "lmdb:Environment"),
    corrupts=False,
    views=("begin", "cursor"),
    exclusive=True,
)
HANDLE_KINDS = (
    *(FILE, NPZ, HDF5, LMDB),
    HandleKind(
        "zip archive", Names("zipfile:ZipFile", "zarr:ZipStore"), corrupts=True, views=("open",)
    ),
    HandleKind(
        "tar archive",
        Names("tarfile:open", "tarfile:TarFile"),
        corrupts=True,
        views=("extractfile",),
    ),
    HandleKind(
        "database connection",
        Names("sqlite3|psycopg|psycopg2|pymysql|MySQLdb|mysql|duckdb:connect"),
        corrupts=False,
        views=("cursor",),
    ),
    HandleKind(
        "reader",
        Names(
            *("shelve|dbm|rasterio|pyBigWig|av:open", "cv2:VideoCapture", "decord:VideoReader"),
            *("pysam:FastaFile", "pysam:Fastafile", "pysam:AlignmentFile", "pysam:TabixFile"),
            *("pyfaidx:Fasta", "soundfile:SoundFile", "osgeo|gdal:Open", "tifffile:TiffFile"),
        ),
        corrupts=False,
    ),
)
HANDLE_WRAPPERS = Names(
    *("csv:reader", "csv:DictReader", "io:TextIOWrapper", "io:BufferedReader", "builtins:iter")
)
"""They read through the handle that they are given."""
STORE_READERS = Names("zarr:group", "zarr:open", "zarr:open_group", "zarr:open_array")
"""They read through their `store`."""
BUFFERS = Names("io:BytesIO", "io:StringIO")
POSITIONLESS = frozenset({"fileno", "close", "closed", "name", "filename", "namelist", "infolist"})
"""The members of a handle that do not read at its position."""
CLOSERS = ("close", "clear", "release")
INSPECTORS = ("len", "isinstance", "hasattr", "print", "type", "str", "id")
"""The builtins that take a handle and do not read from it."""
