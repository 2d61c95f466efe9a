"""What dplint assumes about file handles, arrays and subsets, as data."""

from __future__ import annotations

from typing import NamedTuple

from dplint.libraries.names import Names


class HandleKind(NamedTuple):
    """`views` are the methods whose result still reads through the handle.

    `corrupts` is true where sharing is known to give wrong data or errors, and false where it
    often works but the library does not support it.
    """

    noun: str
    openers: Names
    corrupts: bool
    views: tuple[str, ...] = ()


FILE = HandleKind(
    "file",
    Names("builtins|io|codecs|gzip|bz2|lzma|pathlib|smart_open|jsonlines:open", "gzip:GzipFile"),
    corrupts=True,
)
NPZ = HandleKind("`.npz` archive", Names("numpy:load"), corrupts=True)
HDF5 = HandleKind(
    "HDF5 file",
    Names("h5py:File", "tables:open_file", "pandas:HDFStore", "netCDF4:Dataset"),
    corrupts=False,
    views=("get", "require_group", "get_node"),
)
LMDB = HandleKind(
    "LMDB environment",
    Names("lmdb:open", "lmdb:Environment"),
    corrupts=False,
    views=("begin", "cursor"),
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
PROCESS_CHECKS = ("getpid", "register_at_fork", "current_process")

SHARED_STORAGE = Names(
    *(f"multiprocessing|torch:{name}" for name in ("Value", "Array", "RawValue", "RawArray")),
    *("multiprocessing|torch:Manager", "multiprocessing|torch:Queue", "numpy:memmap"),
    *("multiprocessing:SharedMemory", "multiprocessing:ShareableList", "diskcache|redis:*"),
)
PLAIN_CONTAINERS = Names(
    "collections:defaultdict", "collections:Counter", "collections:deque", "cachetools:*"
)
MEMOIZERS = frozenset({"lru_cache", "cache", "cached_property"})
EPOCH_HOOKS = frozenset(
    {
        *("on_train_epoch_start", "on_train_epoch_end", "on_epoch_start", "on_epoch_end"),
        *("training_epoch_end", "on_validation_epoch_end", "on_epoch_begin"),
    }
)

IN_MEMORY = Names(
    "numpy:*", "json:load", "json:loads", "pickle:load", "joblib:load", "scipy:loadmat"
) | Names(
    *(f"torch:{name}" for name in ("load", "tensor", "as_tensor", "from_numpy", "stack", "cat")),
    *(f"torch:{name}" for name in ("zeros", "ones", "full", "empty", "rand", "randn", "arange")),
    *("torch:Tensor", "torch:FloatTensor", "torch:LongTensor"),
)
"""They give data in memory, of which indexing gives a part and not a copy."""
ALIASING_FUNCTIONS = Names(
    *("torch:from_numpy", "torch:as_tensor", "numpy:asarray", "numpy:expand_dims"),
    *("numpy|torch:transpose", "numpy|torch:squeeze", "numpy|torch:reshape", "torch:unsqueeze"),
)
ALIASING_METHODS = frozenset(
    {"view", "reshape", "permute", "transpose", "squeeze", "unsqueeze", "detach", "numpy", "t"}
)
IN_PLACE_ARITHMETIC = frozenset({"add_", "sub_", "mul_", "div_", "pow_", "neg_", "log_", "exp_"})

DATA_ATTRIBUTES = ("data", "targets")
"""Where the datasets of libraries keep their samples."""
