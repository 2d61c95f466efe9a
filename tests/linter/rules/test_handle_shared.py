CASES = {
    "a reader that the project only loops over by itself": """
        import readers
        from elsewhere import train
        rows = list(readers.Lines("a")), list(readers.Records("a"))
        first = readers.Lines("b")[0]
        train(readers.Records("b"))
        # file: readers.py
        class Lines(Dataset):
            def __init__(self, path):
                self.file = open(path)  # advice
            def __getitem__(self, index):
                return self.file.readline()
        class Records(Dataset):
            def __init__(self, path):
                self.file = open(path)  # warning
            def __getitem__(self, index):
                return self.file.readline()
    """,
    "only one worker": """
        class Records(Dataset):
            def __init__(self, path):
                self.file = open(path, "rb")  # advice
            def __getitem__(self, index):
                self.file.seek(index)
                return self.file.read(1)
        DataLoader(Records(path), num_workers=1)
    """,
    "closed by a helper function, in time or too late": """
        import h5py
        def let_go(owner):
            owner.file.close()
            owner.file = None
        class Own(Dataset):
            def __init__(self):
                self.file = h5py.File("a.h5")
                let_go(self)
            def __getitem__(self, index):
                if self.file is None:
                    self.file = h5py.File("a.h5")
                return self.file["x"][index]
        class Early(Dataset):
            def __init__(self):
                self.file = h5py.File("a.h5")
            def __getitem__(self, index):
                if self.file is None:
                    self.file = h5py.File("a.h5")
                return self.file["x"][index]
        class Late(Dataset):
            def __init__(self):
                self.file = h5py.File("a.h5")  # warning
            def __getitem__(self, index):
                return self.file["x"][index]
        def main():
            own, early, late = Own(), Early(), Late()
            let_go(early)
            for batch in DataLoader(own, num_workers=2):
                print(batch)
            for batch in DataLoader(early, num_workers=2):
                print(batch)
            for batch in DataLoader(late, num_workers=2):
                print(batch)
            let_go(late)
    """,
    "another object that is only looked at": """
        class Lines(Dataset):
            def __init__(self, path):
                self.file = open(path)
            def __getitem__(self, index):
                return self.file.readline()
        print(Lines("a")[0])
        loader = DataLoader(Lines("b"))
        other = DataLoader(rows, num_workers=2)
    """,
    "copied out by hand": """
        class Copied(Dataset):
            def __init__(self, path):
                self.archive = np.load(path + ".npz")
            def __getitem__(self, i):
                return self.archive[self.names[i]]
        class Shown(Dataset):
            def __init__(self, path):
                self.archive = np.load(path + ".npz")  # warning
            def __getitem__(self, i):
                return self.archive[self.names[i]]
        def make(path):
            return Copied(path)
        def main(path):
            data, shown, rows = make(path), Shown(path), []
            for i in range(len(data)):
                rows.append(data[i] + shown[0])
            DataLoader(TensorDataset(torch.tensor(rows)), num_workers=2)
    """,
    "an archive that is kept through a variable": """
        class Rows(Dataset):
            def __init__(self):
                archive = np.load("rows.npz")  # error
                self.archive = archive
            def __getitem__(self, index):
                return self.archive[str(index)]
        loader = DataLoader(Rows(), num_workers=2)
    """,
    "a path that is joined and opened in one expression": """
        from pathlib import Path
        class Rows(Dataset):
            def __init__(self, root):
                self.file = (Path(root) / "rows").open("rb")  # error
            def __getitem__(self, index):
                self.file.seek(index)
                return self.file.read(4)
        loader = DataLoader(Rows("a"), num_workers=2)
    """,
    "severity follows the workers and the kind": """
        import h5py, lmdb
        class Lines(Dataset):
            def __init__(self, path):
                self.file = open(path)  # error
            def __getitem__(self, i):
                self.file.seek(self.offsets[i])
                return self.file.readline()
        class Locked(Dataset):
            def __init__(self, path):
                self.env = lmdb.open(path, readonly=True)  # error
            def __getitem__(self, i):
                with self.env.begin() as txn:
                    return txn.get(i)
        class Unlocked(Dataset):
            def __init__(self, path):
                self.txn = lmdb.open(path, lock=False).begin()  # warning
            def __getitem__(self, i):
                return self.txn.get(i)
        class Table(Dataset):
            def __init__(self, path):
                self.x = h5py.File(path, "r")["train"]["x"]  # warning
            def __getitem__(self, i):
                return self.x[i]
        class Alone(Dataset):
            def __init__(self, path):
                self.file = open(path)
            def __getitem__(self, i):
                return self.file.readline()
        DataLoader(Lines("a"), num_workers=2), DataLoader(Locked("a"), num_workers=2)
        DataLoader(Unlocked("a"), num_workers=2), DataLoader(Table("a"), num_workers=2)
        DataLoader(Alone("a"))
    """,
    "archives and connections": """
        import csv, sqlite3, tarfile, zipfile
        class Many(Dataset):
            def __init__(self, path):
                self.zip = zipfile.ZipFile(path)  # warning
                self.tar = tarfile.open(path)  # warning
                self.npz = np.load(path)  # warning
                self.cursor = sqlite3.connect(path).cursor()  # warning
            def __getitem__(self, i):
                row = self.cursor.execute("...", i)
                return self.zip.read(i), self.tar.extractfile(i), self.npz["x"][i], row
        class Rows(IterableDataset):
            def __init__(self, path):
                self.rows = csv.reader(open(path))  # warning
            def __iter__(self):
                yield from self.rows
    """,
    "in containers": """
        import h5py
        class Shards(Dataset):
            def __init__(self, paths):
                files = [h5py.File(path) for path in paths]  # warning
                self.rows = []
                for file in files:
                    for name in file:
                        self.rows.append((file[name]["x"], 0))
            def __getitem__(self, i):
                column, row = self.rows[i]
                return column[row]
        class ByName(Dataset):
            def __init__(self, paths):
                self.files = {}
                for path in paths:
                    self.files[path] = open(path, "rb")  # warning
            def __getitem__(self, i):
                return self.files[self.paths[i]].read(4)
    """,
    "given, or in a reader": """
        import h5py
        from reader import Reader
        class Given(Dataset):
            def __init__(self, file):
                self.file = file
            def __getitem__(self, i):
                return self.file["x"][i]
        class Wraps(Dataset):
            def __init__(self, path):
                self.reader = Reader(path)  # warning
            def __getitem__(self, i):
                return self.reader.record(i)
        class Fresh(Dataset):
            def __getitem__(self, i):
                return Reader(self.paths[i]).record(0)
        Given(h5py.File("a"))  # warning
        # file: reader.py
        class Reader:
            def __init__(self, path):
                self.file = open(path, "rb")
            def record(self, i):
                self.file.seek(i)
                return self.file.read(1)
    """,
    "lazy, but opened early": """
        import h5py
        class ByLength(Dataset):
            def __init__(self):
                self._file = None
            @property
            def file(self):
                if self._file is None:
                    self._file = h5py.File(self.path)  # warning
                return self._file
            def __len__(self):
                return len(self.file["x"])
            def __getitem__(self, i):
                return self.file["x"][i]
        class ByPeek(Dataset):
            def __getitem__(self, i):
                if not hasattr(self, "file"):
                    self.file = open(self.path)  # error
                return self.file.readline()
        data = ByPeek()
        print(data[0])
        loader = DataLoader(data, num_workers=4)
    """,
    "a module's cache": """
        import zipfile
        ARCHIVES, LATE = {}, {}
        def member(path, name):
            if path not in ARCHIVES:
                ARCHIVES[path] = zipfile.ZipFile(path)  # warning
            return ARCHIVES[path].read(name)
        def late(path, name):
            if path not in LATE:
                LATE[path] = zipfile.ZipFile(path)
            return LATE[path].read(name)
        class Data(Dataset):
            def __init__(self, path):
                self.names = member(path, "index")
            def __getitem__(self, i):
                return member(self.path, i), late(self.path, i)
    """,
    "read into memory, or without a position": """
        import h5py, json, mmap
        class Data(Dataset):
            def __init__(self, path):
                self.lines = open(path).readlines()
                self.meta = json.load(open(path))
                file = h5py.File(path)
                self.x, self.y, self.z = file["x"][:], np.array(file["y"]), file["z"][()]
                self.raw = open(path, "rb")
                self.map = mmap.mmap(self.raw.fileno(), 0)
                self.array = np.load(path)
                self.column = np.load("a.npz")["x"]
                self.log = open(path, "a")
            def __getitem__(self, i):
                self.map.seek(i)
                self.log.write("read")
                head = os.pread(self.raw.fileno(), 4, i)
                stored = self.lines[i], self.meta[i], self.array[i], self.column[i]
                return stored, self.x[i], self.y[i], self.z[i], head
    """,
    "opened in each worker": """
        import h5py
        class Lazy(Dataset):
            def __init__(self, path):
                with h5py.File(path) as file:
                    self.count = len(file["x"])
                self.file = None
            def open(self):
                self.file = h5py.File(self.path)
            def __getitem__(self, i):
                if self.file is None:
                    self.open()
                return self.file["x"][i]
        class Dropped(Lazy):
            def __init__(self, path):
                self.open()
                self.count = len(self.file["x"])
                self.file = None
        class Closed(Lazy):
            def __init__(self, path):
                self.open()
                self.file.close()
        class ByProcess(Lazy):
            def __init__(self, path):
                self.open()
            def __getitem__(self, i):
                if self.pid != os.getpid():
                    self.open()
                return self.file["x"][i]
    """,
    "opened again by worker_init_fn": """
        class Data(Dataset):
            def __init__(self):
                self.connect()
            def connect(self):
                self.file = open("a")
            def __getitem__(self, i):
                return self.file.readline()
        def start(worker):
            torch.utils.data.get_worker_info().dataset.connect()
        DataLoader(Data(), num_workers=2, worker_init_fn=start)
    """,
    "dropped from the pickle, which a fork does not make": """
        class Spawned(Dataset):
            def __init__(self):
                self.file = open("a")
            def __getstate__(self):
                return {"file": None}
            def __getitem__(self, i):
                return self.file.readline()
        class Forked(Dataset):
            def __init__(self):
                self.file = open("a")  # error
            def __getstate__(self):
                return {"file": None}
            def __getitem__(self, i):
                return self.file.readline()
        DataLoader(Spawned(), num_workers=2, multiprocessing_context="spawn")
        DataLoader(Forked(), num_workers=2)
    """,
    "opened again only at the end of the file": """
        class Lines(Dataset):
            def __init__(self, path):
                self.file = open(path)  # warning
            def __getitem__(self, i):
                line = self.file.readline()
                if not line:
                    self.file = open(self.path)
                return line
    """,
    "at the top of a module, and in a callable": """
        import h5py
        TABLE = h5py.File("a")  # warning
        IN_MEMORY = h5py.File("a", driver="core")
        class Window:
            def __init__(self, path):
                self.file = open(path)  # warning
            def __call__(self, at):
                return self.file.read(at)
        class Data(Dataset):
            def __init__(self, path):
                self.window = Window(path)
            def __getitem__(self, i):
                return TABLE["x"][i], IN_MEMORY["x"][i], self.window(i)
    """,
    "kept by a class, a memoized function or a block": """
        import functools, h5py, zipfile
        @functools.lru_cache
        def archive(path):
            return zipfile.ZipFile(path)  # warning
        class Memoized(Dataset):
            def __init__(self, path):
                self.names = archive(path).namelist()
            def __getitem__(self, i):
                return archive(self.path).read(self.names[i])
        class ByClass(Dataset):
            archives = {}
            @classmethod
            def archive(cls, path):
                if path not in cls.archives:
                    cls.archives[path] = zipfile.ZipFile(path)  # warning
                return cls.archives[path]
            def __init__(self, path):
                self.names = self.archive(path).namelist()
            def __getitem__(self, i):
                return self.archive(self.path).read(i)
        class Given(Dataset):
            def __init__(self, file):
                self.file = file
            def __getitem__(self, i):
                return self.file["x"][i]
        with h5py.File("a") as file:  # warning
            for batch in DataLoader(Given(file), num_workers=2):
                pass
    """,
    "a store that is indexed": """
        import lmdb
        class Store:
            def __init__(self, path):
                self.txn = lmdb.open(path, lock=False).begin()  # warning
            def __getitem__(self, key):
                return self.txn.get(key)
        class Data(Dataset):
            def __init__(self, store):
                self.store = store
            def __getitem__(self, i):
                return self.store[i]
        DataLoader(Data(Store("a")), num_workers=2)
    """,
    "a closed cursor, and an archive in memory": """
        import io, sqlite3, zipfile
        class Data(Dataset):
            def __init__(self, path, raw):
                self.zip = zipfile.ZipFile(io.BytesIO(raw))
                self.db = sqlite3.connect(path)  # warning
                cursor = self.db.cursor()
                cursor.close()
            def __getitem__(self, i):
                return self.db.execute("...", i), self.zip.read(i)
    """,
    "zipped zarr store and a path of unknown type": """
        import zarr
        class Zipped(Dataset):
            def __init__(self, path):
                store = zarr.ZipStore(path, mode="r")  # warning
                self.group = zarr.group(store)
            def __getitem__(self, i):
                return self.group["x"][i]
        class Folder(Dataset):
            def __init__(self, path):
                self.group = zarr.open(path, mode="r")
            def __getitem__(self, i):
                return self.group["x"][i]
        class Lines(Dataset):
            def __init__(self, path):
                self.file = path.open("rb")  # warning
            def __getitem__(self, i):
                self.file.seek(self.offsets[i])
                return self.file.readline()
    """,
    "opened again once all rows are counted": """
        class Lines(Dataset):
            def __init__(self, path):
                self.file = open(path)  # warning
            def __getitem__(self, i):
                if self.served == self.row_count:
                    self.file, self.served = open(self.path), 0
                return self.file.readline()
    """,
    "opened to read and append": """
        import h5py
        class Rows(Dataset):
            def __init__(self, path):
                self.file = h5py.File(path, mode="a")  # warning
            def __getitem__(self, i):
                return self.file["x"][i]
    """,
    "closed, and opened again before the workers start": """
        class Base(Dataset):
            def attach(self):
                if self.file is None:
                    self.file = open(self.path)
            def detach(self):
                self.file.close()
                self.file = None
            def __getitem__(self, i):
                self.attach()
                return self.file.readline()
        class ClosedLast(Base):
            def __init__(self):
                self.file = None
                self.first = self[0]
                self.detach()
        class OpenedLast(Dataset):
            def __init__(self):
                self.file = None
                self.first = self.line()
                self.file.close()
                self.file = None
                self.second = self.line()
            def line(self):
                if self.file is None:
                    self.file = open(self.path)  # warning
                return self.file.readline()
            def __getitem__(self, i):
                return self.line()
    """,
    "closed on the branch that does not read it": """
        import h5py
        class Rows(Dataset):
            def __init__(self, path, in_memory):
                self.in_memory = in_memory
                self.file = h5py.File(path)  # warning
                if in_memory:
                    self.rows = self.file["x"][:]
                    self.file.close()
            def __getitem__(self, i):
                return self.rows[i] if self.in_memory else self.file["x"][i]
    """,
    "closed by its maker, in time or too late": """
        class Early(Dataset):
            def __getitem__(self, i):
                if self.file is None:
                    self.file = open("a")
                return self.file.readline()
            def close(self):
                self.file = None
        class Late(Dataset):
            def __init__(self):
                self.file = open("a")  # error
            def __getitem__(self, i):
                return self.file.readline()
            def close(self):
                self.file.close()
        def main():
            early, late = Early(), Late()
            print(early[0])
            early.close()
            for batch in DataLoader(early, num_workers=2):
                pass
            for batch in DataLoader(late, num_workers=2):
                pass
            late.close()
    """,
    "the process id": """
        class Logged(Dataset):
            def __init__(self):
                self.file = open("a")  # warning
            def __getitem__(self, i):
                print(os.getpid())
                return self.file.readline()
        class Checked(Dataset):
            def __init__(self):
                self.file = open("a")
            def __getitem__(self, i):
                now = os.getpid()
                if self.file is None or self.owner != now:
                    self.file, self.owner = open("a"), now
                return self.file.readline()
        class Keyed(Dataset):
            def __init__(self):
                self.files = {os.getpid(): open("a")}
            def __getitem__(self, i):
                if os.getpid() not in self.files:
                    self.files[os.getpid()] = open("a")
                return self.files[os.getpid()].readline()
    """,
    "LMDB is opened again, with the inherited one open or closed": """
        import lmdb
        class Open(Dataset):
            def __init__(self):
                self.env = lmdb.open("a", lock=False)  # warning
            def __getitem__(self, i):
                if self.pid != os.getpid():
                    self.pid, self.env = os.getpid(), lmdb.open("a", lock=False)
                return self.env.begin().get(i)
        class Closed(Dataset):
            def __init__(self):
                self.env = lmdb.open("a", lock=False)
            def __getitem__(self, i):
                if self.pid != os.getpid():
                    self.env.close()
                    self.pid, self.env = os.getpid(), lmdb.open("a", lock=False)
                return self.env.begin().get(i)
        class AtStart(Dataset):
            def __init__(self):
                self.connect()
            def connect(self):
                self.env = lmdb.open("a", lock=False)  # warning
            def __getitem__(self, i):
                return self.env.begin().get(i)
        def start(worker):
            torch.utils.data.get_worker_info().dataset.connect()
        DataLoader(AtStart(), num_workers=2, worker_init_fn=start)
    """,
    "one reader for datasets in several files": """
        class Reader:
            def __init__(self, path):
                self.file = open(path, "rb")  # warning
            def record(self, i):
                return self.file.read(i)
        class Texts(Dataset):
            def __init__(self):
                self.reader = Reader("a")
            def __getitem__(self, i):
                return self.reader.record(i)
        # file: images.py
        from main import Reader
        class Images(Dataset):
            def __init__(self):
                self.reader = Reader("b")
            def __getitem__(self, i):
                return self.reader.record(i)
    """,
    "a lock-free LMDB that is opened on demand": """
        import lmdb
        class Molecules(Dataset):
            def __init__(self, path):
                self.path, self.env = path, None
            def connect(self):
                self.env = lmdb.open(self.path, readonly=True, lock=False)  # advice
            def __len__(self):
                if self.env is None:
                    self.connect()
                return self.env.stat()["entries"]
            def __getitem__(self, index):
                if self.env is None:
                    self.connect()
                return self.env.begin().get(bytes(index))
        DataLoader(Molecules("db"), num_workers=4)
    """,
    "a lock-free LMDB with no loader in sight": """
        import lmdb
        class Words(Dataset):
            def __init__(self, path):
                self.env = lmdb.open(path, readonly=True, lock=False)  # advice
            def __getitem__(self, index):
                return self.env.begin().get(bytes(index))
    """,
    "an indexed reader that checks the process": """
        class Rows:
            def __init__(self, path):
                self.path, self.file, self.pid = path, open(path), os.getpid()
            def __getitem__(self, i):
                if self.pid != os.getpid():
                    self.file, self.pid = open(self.path), os.getpid()
                self.file.seek(i)
                return self.file.readline()
        class Data(Dataset):
            def __init__(self, path):
                self.rows = Rows(path)
            def __getitem__(self, i):
                return self.rows[i]
        DataLoader(Data("a"), num_workers=2)
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL203", case)


def test_a_comment_is_in_use_at_each_dataset_of_one_reader(workspace):
    dataset = """\
        from torch.utils.data import Dataset
        from reader import Reader
        class {0}(Dataset):
            def __init__(self):
                self.reader = Reader()  # dplint: ignore[DPL203]
            def __getitem__(self, i):
                return self.reader.record(i)
    """
    reader = """\
        class Reader:
            def __init__(self):
                self.file = open("a", "rb")
            def record(self, i):
                return self.file.read(i)
    """
    workspace.write("reader.py", reader)
    for name in ("Images", "Texts"):
        workspace.write(f"{name}.py", dataset.format(name))
    assert workspace.places() == []
