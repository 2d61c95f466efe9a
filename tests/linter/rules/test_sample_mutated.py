CASES = {
    "a list is reversed": """
        import random
        class Data(Dataset):
            def __init__(self, lines):
                self.rows = [each.split() for each in lines]
            def __getitem__(self, index):
                row = self.rows[index]
                row.reverse()  # warning
                return row
        class Copied(Data):
            def __getitem__(self, index):
                row = self.rows[index][:]
                row.reverse()
                return row
        class ByChance(Data):
            def __getitem__(self, index):
                row = self.rows[index]
                if random.random() < 0.5:
                    row.reverse()
                return row
        class SortedFirst(Data):
            def __getitem__(self, index):
                row = self.rows[index]
                row.sort()
                row.reverse()
                return row
        class TurnedBack(Data):
            def __getitem__(self, index):
                row = self.rows[index]
                row.reverse()
                text = " ".join(row)
                row.reverse()
                return text
    """,
    "an update keeps its keys apart": """
        class Data(Dataset):
            def __init__(self):
                self.poses, self.clouds = torch.load("poses"), torch.load("clouds")
            def __getitem__(self, index):
                sample = {"points": read(index)}
                sample.update(dict(pose=self.poses[index]))
                sample["points"].mul_(2)
                other = {}
                other.update(dict(points=self.clouds[index]))
                other["points"].mul_(2)  # warning
                return sample, other
    """,
    "a sample that is made once, and one that a small cache lets be made again": """
        from functools import lru_cache
        class Once(Dataset):
            def __init__(self, rows):
                self.rows = [list(each) for each in rows]
            @lru_cache(maxsize=None)
            def __getitem__(self, i):
                row = self.rows[i]
                return row.pop(0), row
        class Again(Dataset):
            def __init__(self, rows):
                self.rows = [list(each) for each in rows]
            @lru_cache(maxsize=8)
            def __getitem__(self, i):
                row = self.rows[i]
                return row.pop(0), row  # error
        DataLoader(Once(rows)), DataLoader(Again(rows))
    """,
    "a row that is handed out before its label is no number": """
        class Rows(Dataset):
            def __init__(self, first, second):
                self.a, self.b = np.load(first), np.load(second)
            def __getitem__(self, index):
                one, other = self.a[index], self.b[index]
                one /= 255  # warning
                other /= 255
                return torch.tensor(one), other
    """,
    "windows that are centred in place, if they overlap": """
        class Sliding(Dataset):
            def __init__(self, path):
                self.series = np.loadtxt(path)
            def __getitem__(self, index):
                window = self.series[index : index + 8]
                window -= window.mean()  # warning
                return window
        class Tiled(Dataset):
            def __init__(self, path):
                self.series = np.loadtxt(path)
            def __getitem__(self, index):
                window = self.series[index * 8 : index * 8 + 8]
                window -= window.mean()
                return window
    """,
    "a test of the length does not stop a change of one entry": """
        class Histories(Dataset):
            def __init__(self, lines):
                self.rows = [[int(word) for word in line.split()] for line in lines]
            def __getitem__(self, index):
                items = self.rows[index]
                if len(items) > 5:
                    items[random.randrange(5)] = 0  # warning
                if len(items) < 3:
                    items.append(0)
                return items
    """,
    "windows of a scaled series": """
        from sklearn.preprocessing import StandardScaler
        class Windows(Dataset):
            def __init__(self, table):
                self.series = StandardScaler().fit_transform(table)[:100]
            def __getitem__(self, index):
                window = self.series[index : index + 8]
                window += np.random.normal(0, 0.01, window.shape)  # warning
                return window
    """,
    "arrays and their aliases": """
        class Data(Dataset):
            def __init__(self, path):
                self.x = np.load(path).astype(np.float32)
                self.points = [np.load(each) for each in path]
            def __getitem__(self, i):
                image = torch.from_numpy(self.x[i]).float()
                image.div_(255)  # error
                points = self.points[i]
                points[:, 0] *= 2  # error
                return image, points
        DataLoader(Data("a"))
    """,
    "lists and dicts": """
        import json
        class Data(Dataset):
            def __init__(self, path):
                self.rows = json.load(open(path))
            def __getitem__(self, i):
                row = self.rows[i]
                row["image"] = self.transform(row["image"])  # warning
                tokens = row["tokens"]
                tokens.append(0)
                return row
        class Appends(Data):
            def __getitem__(self, i):
                tokens = self.rows[i].copy()["tokens"]
                tokens.append(0)  # warning
                return tokens
        class Extends(Data):
            def __getitem__(self, i):
                tokens = dict(self.rows[i]).get("tokens")
                tokens += [1]  # warning
                return tokens
        class Pops(Data):
            def __getitem__(self, i):
                row = self.rows[i]
                return row, row.pop("label")  # warning
    """,
    "rows of tensors and arrays, however they are made": """
        class Scaled(Dataset):
            def __init__(self, raw):
                self.x = torch.tensor(raw).float().view(-1, 4) / 255
            def __getitem__(self, i):
                x, y = self.x[i], self.y[i]
                x += self.offset  # warning
                return x, y
        class Given(Dataset):
            def __init__(self, x: torch.Tensor):
                self.x = x
            def __getitem__(self, i):
                x = self.x[i]
                x *= 2  # warning
                return x
        class Unseen(Dataset):
            def __getitem__(self, i):
                return self.x[i].mul_(2)  # warning
        class Computed(Dataset):
            def __init__(self):
                self.x, self.visits = torch.linspace(0, 1, 64).reshape(16, 4), torch.zeros(16)
            def __getitem__(self, i):
                x, visits = self.x[i : i + 4], self.visits[i]
                x *= 2  # warning
                visits += 1
                return x
        class Heir(TensorDataset):
            def __getitem__(self, i):
                x = self.tensors[0][i]
                x /= 255  # warning
                return x
        class Listed(Dataset):
            def __init__(self, paths):
                self.pairs = [(torch.load(each), 0) for each in paths]
            def __getitem__(self, i):
                x, label = self.pairs[i]
                label += 1
                x -= 0.5  # warning
                return x, label
        class Direct(Dataset):
            def __init__(self):
                self.x, self.time = np.random.rand(64, 4), np.zeros(64)
            def __getitem__(self, i):
                self.x[i] += np.random.rand(4)  # warning
                self.time[i] += 0.5
                return self.x[i]
        class Wrapped(Dataset):
            def __init__(self):
                self.x, self.y = np.load("x"), np.load("y")
            def __getitem__(self, i):
                sample, y = {"x": self.x[i]}, self.y[i]
                sample["x"] += np.random.normal(0, 1, 4)  # warning
                y -= 1
                return sample, y
    """,
    "entries of a list that read from a file": """
        import h5py
        class Lazy(Dataset):
            def __init__(self, paths):
                self.tables = [None for _ in paths]
            def attach(self, k):
                self.tables[k] = h5py.File(self.paths[k])["height"]
            def __getitem__(self, i):
                self.attach(i // 24)
                grid = self.tables[i // 24][i % 24]
                grid[:, 0] -= 3
                return grid
        class Unknown(Dataset):
            def __init__(self, paths):
                self.tables = [open_table(each) for each in paths]
            def __getitem__(self, i):
                grid = self.tables[i // 24][i % 24]
                grid[:, 0] -= 3
                return grid
        class Read(Dataset):
            def __init__(self, path):
                with h5py.File(path) as file:
                    self.table = file["height"][:]
            def __getitem__(self, i):
                grid = self.table[i]
                grid[:, 0] -= 3  # warning
                return grid
    """,
    "work buffers, rotations and changes that are made once": """
        class Buckets(IterableDataset):
            def __init__(self):
                self.bins = [[] for _ in range(4)]
            def __iter__(self):
                for text in self.texts:
                    waiting = self.bins[len(text) % 4]
                    waiting.append(text)
                    yield list(waiting)
        class Data(Dataset):
            def __init__(self):
                self.rivals, self.tokens = torch.load("a"), torch.load("b")
                self.scratch = np.zeros((4, 8, 8))
            def __getitem__(self, i):
                rivals, tokens, canvas = self.rivals[i], self.tokens[i], self.scratch[i % 4]
                rival = rivals.pop(0)
                rivals.append(rival)
                canvas[:] = 0
                canvas += self.draw(i)
                if tokens[-1] != 2:
                    tokens.append(2)
                return rival, tokens, canvas.copy()
        class Truncates(Data):
            def __getitem__(self, i):
                tokens = self.tokens[i]
                while True:
                    size = len(tokens)
                    if size < 8:
                        break
                    tokens.pop()
                return tokens
        class Batches(IterableDataset):
            def __iter__(self):
                batch = []
                for text in self.texts:
                    batch.append(text)
                    yield batch  # advice
                    batch.clear()
    """,
    "an entry that was replaced by its copy": """
        def scale(sample):
            sample["x"][:, 0] *= 2
        class Data(Dataset):
            def __init__(self):
                self.x = torch.load("x")
            def __getitem__(self, i):
                sample = {"x": self.x[i]}
                sample["x"] = sample["x"].clone()
                scale(sample)
                return sample
    """,
    "in a transform": """
        from steps import Shift
        class Data(Dataset):
            def __init__(self, clouds):
                self.clouds, self.transform = torch.stack(clouds), Shift()
            def __getitem__(self, i):
                return self.transform(self.clouds[i])  # warning
        # file: steps.py
        class Shift:
            def __call__(self, cloud):
                cloud += torch.randn(3)
                return cloud
    """,
    "a random mask": """
        class Data(Dataset):
            def __init__(self):
                self.x = torch.load("x")
            def __getitem__(self, i):
                x = self.x[i]
                x[torch.rand(8) < 0.1] = 0  # warning
                return x
    """,
    "copies and numbers": """
        class Data(Dataset):
            def __init__(self, path):
                self.x, self.labels = np.load(path), [1, 2]
                self.bytes = torch.zeros(4, 4, dtype=torch.uint8)
                self.tokens = [[1], [2]]
            def __getitem__(self, i):
                a, b, c = self.x[i].copy(), self.x[i] * 2, self.bytes[i].float()
                a[:, 0] += 1
                b[:, 0] += 1
                c.div_(255)
                chosen = np.random.choice(9, 4)
                d = self.x[i][chosen, :]
                d[:, 0] += 1
                label = self.labels[i]
                label -= 1
                tokens = self.tokens[i][:128]
                tokens.append(0)
                return a, b, c, d, label, tokens
    """,
    "fresh from a file or a dataset": """
        import h5py
        class Data(Dataset):
            def __init__(self, inner):
                self.inner, self.x = inner, h5py.File("a")["x"]
            def __getitem__(self, i):
                sample, x = self.inner[i], self.x[i]
                sample["image"] = self.transform(sample["image"])
                x[:, 0] += 1
                return sample, x
    """,
    "nothing happens the second time": """
        class Data(Dataset):
            def __init__(self):
                self.x, self.rows, self.hits = torch.load("x"), [{}], [[0]]
            def __getitem__(self, i):
                x, row = self.x[i], self.rows[i]
                x[x > 0] = 1
                x -= x.mean()
                row["index"] = i
                row["y"] = torch.as_tensor(row["y"])
                tokens = row["tokens"]
                tokens += [0] * (8 - len(tokens))
                self.hits[i][0] += 1
                return x, row
    """,
    "workers that end with the epoch": """
        class Data(Dataset):
            def __init__(self):
                self.x = torch.load("x")
            def __getitem__(self, i):
                return self.x[i].mul_(2)
        DataLoader(Data(), num_workers=2)
    """,
    "one buffer": """
        class Filled(Dataset):
            def __getitem__(self, i):
                self.buffer[:] = self.read(i)
                return self.buffer, i  # error
        class Streamed(IterableDataset):
            def __iter__(self):
                sample = {}
                for line in self.lines:
                    sample["text"] = line
                    yield sample  # warning
        class Fresh(IterableDataset):
            def __iter__(self):
                for line in self.lines:
                    sample = {}
                    sample["text"] = line
                    yield sample
        class Unbatched(Dataset):
            def __getitem__(self, i):
                self.buffer[:] = self.read(i)
                return self.buffer
        DataLoader(Filled(), batch_size=4), DataLoader(Unbatched())
    """,
    "fields of a stored object, and a new dict around a sample": """
        def scale(sample):
            sample["x"][:, 0] *= 2  # warning
        class Data(Dataset):
            def __init__(self):
                self.graphs, self.x = torch.load("graphs"), torch.load("x")
            def __getitem__(self, i):
                graph = self.graphs[i]
                graph.pos = graph.pos + torch.randn(3)  # warning
                graph.index = i
                sample = {"x": self.x[i]}
                scale(sample)
                return graph, sample
    """,
    "only the first of a chain gets the stored sample": """
        from torchvision.transforms import Compose
        class First:
            def __call__(self, x):
                return x.mul_(2).clone()  # warning
        class Second:
            def __call__(self, x):
                return x.mul_(2)
        class Data(Dataset):
            def __init__(self):
                self.x, self.transform = torch.load("x"), Compose([First(), Second()])
            def __getitem__(self, i):
                return self.transform(self.x[i])
    """,
    "the batch at hand": """
        class Unbatched(IterableDataset):
            def __next__(self):
                self.batch = [*next(self.batches)]
                item = self.batch[0]
                return item.pop("last")
    """,
    "a store of the project": """
        class Store:
            def __getitem__(self, key):
                return decode(key)
        class Data(Dataset):
            def __init__(self, empty):
                self.store = {} if empty else Store()
            def __getitem__(self, i):
                tokens = self.store[i]
                tokens.append(0)
                return tokens
    """,
    "fetched again within an epoch": """
        class Base(Dataset):
            def __init__(self):
                self.x = torch.load("x")
        class Windows(Base):
            def __getitem__(self, i):
                return self.x[i : i + self.width].mul_(2)  # warning
        class Chunks(Base):
            def __getitem__(self, i):
                start = i * self.width
                return self.x[start : start + self.width].mul_(2)
        class Repeated(Base):
            def __getitem__(self, i):
                return self.x[i % len(self.x)].mul_(2)  # warning
        DataLoader(Windows(), num_workers=2), DataLoader(Chunks(), num_workers=2)
        DataLoader(Repeated(), num_workers=2)
    """,
    "other ways to change a sample": """
        class Base(Dataset):
            def __init__(self):
                self.x, self.rows = torch.load("x"), torch.load("rows")
        class WrittenBack(Base):
            def __getitem__(self, i):
                self.x[i] = self.x[i] + torch.randn(3)  # warning
                return self.x[i]
        class Once(Base):
            def __getitem__(self, i):
                if not self.done[i]:
                    self.x[i], self.done[i] = self.x[i] / 255, True
                return self.x[i]
        class Flipped(Base):
            def __getitem__(self, i):
                boxes = self.rows[i]["boxes"]
                boxes[:, [0, 2]] = self.width - boxes[:, [2, 0]]  # warning
                return boxes
        class Cropped(Base):
            def __getitem__(self, i):
                row, start = self.rows[i], random.randrange(8)
                row["short"] = row["short"][:8]
                row["wave"] = row["wave"][start : start + 8]  # warning
                return row
        class Masked(Base):
            def __getitem__(self, i):
                return self.x[i].masked_fill_(torch.bernoulli(self.odds).bool(), 0)  # warning
        class Out(Base):
            def __getitem__(self, i):
                x = self.x[i]
                return torch.mul(x, 2, out=x)  # warning
        class Counted(Base):
            def __getitem__(self, i):
                row = self.rows[i]
                if row.visits > 5:
                    refresh(row)
                row.visits += 1
                return row
    """,
    "stores that the constructor fills": """
        import pandas as pd
        class Data(Dataset):
            def __init__(self, records):
                self.x, self.table = np.load("a.npz")["x"], pd.read_csv("a.csv").values
                self.names = []
                for record in records:
                    names = []
                    for column in record:
                        names.append(column.name)
                    self.names.append(names)
            def __getitem__(self, i):
                x, window, names = self.x[i], self.table[i : i + 8], self.names[i]
                x[:, 0] *= -1  # warning
                window -= self.mean  # warning
                names.append("none")  # warning
                return x, window, names
    """,
    "a key that is looked up or searched for": """
        import bisect
        class Data(Dataset):
            def __init__(self, paths):
                self.clips, self.x = [np.load(each) for each in paths], torch.load("x")
            def __getitem__(self, i):
                clip = self.clips[np.searchsorted(self.starts, i)]
                clip[:, 0] += np.random.normal(0, clip.std())  # warning
                row = self.x[bisect.bisect(self.starts, i)]
                row.mul_(2)  # warning
                return clip, row
    """,
    "a shallow copy, a swap, a text and a library's array": """
        import json, torchvision
        class Base(Dataset):
            def __init__(self, path):
                self.rows = json.load(open(path))
        class Shallow(Base):
            def __getitem__(self, i):
                row = copy.copy(self.rows[i])
                row["ids"].insert(0, 1)  # warning
                return row
        class Swapped(Base):
            def __getitem__(self, i):
                box = self.rows[i]["box"]
                box[0], box[2] = 64 - box[2], 64 - box[0]  # warning
                return box
        class Prompted(Base):
            def __getitem__(self, i):
                row = self.rows[i]
                if not row["path"].startswith("/"):
                    row["path"] = "/" + row["path"]
                row["text"] = f"Question: {row['text']}"  # warning
                return row
        class Cutout(torchvision.datasets.CIFAR10):
            def __getitem__(self, i):
                image, top = self.data[i], random.randrange(24)
                image[top : top + 8] = 0  # warning
                return image
        class Columns(Dataset):
            def __init__(self, paths):
                self.columns = [open_table(each)["x"] for each in paths]
            def __getitem__(self, i):
                grid = self.columns[i // 24][i % 24]
                grid[:, 0] -= 3
                return grid
    """,
    "a sign that is flipped at random": """
        class Waves(Dataset):
            def __init__(self, waves):
                self.waves = torch.stack(waves)
            def __getitem__(self, index):
                wave = self.waves[index]
                if np.random.rand() > 0.5:
                    wave *= -1
                return wave
        class Inverted(Waves):
            def __getitem__(self, index):
                wave = self.waves[index]
                wave *= -1  # warning
                return wave
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL205", case)
