BY_NAME = {"a replay buffer", "named as a dataset, with no base and no loader"}
CASES = {
    "a replay buffer": """
        class ReplayBuffer(Dataset):
            def __len__(self):
                return len(self.steps)
            def __getitem__(self, index):
                return self.steps[random.randrange(len(self.steps))]  # advice
    """,
    "a draw that replaces the index before the branches": """
        class Clips(Dataset):
            def __len__(self):
                return len(self.rows)
            def __getitem__(self, index):
                index = random.randrange(len(self.rows))
                if self.is_raw:
                    return self.rows[index]  # warning
                return None
    """,
    "a stream that is given a length": """
        class Scenes(IterableDataset):
            def __iter__(self):
                yield from self.render()
        class Sized(Dataset):
            def __init__(self):
                self.items = iter(Scenes())
            def __getitem__(self, index):
                return next(self.items)  # advice
        class InTurn(Dataset):
            def __init__(self, source):
                self.items = iter(source)
            def __getitem__(self, index):
                return next(self.items)  # advice
        class Copied(Dataset):
            def __init__(self):
                self.items = iter(Scenes())
            def __getitem__(self, index):
                return next(self.items)  # error
        DataLoader(InTurn(source), 8)
        DataLoader(Copied(), num_workers=4)
    """,
    "a position drawn by weight": """
        class Weighted(Dataset):
            def __len__(self):
                return len(self.rows)
            def __getitem__(self, index):
                index = torch.multinomial(self.weights, 1).item()
                return self.rows[index]  # warning
    """,
    "named as a dataset, with no base and no loader": """
        class LineDataset:
            def __len__(self):
                return self.count
            def __getitem__(self, index):
                return self.reader.readline()  # advice
        class LineBuffer:
            def __len__(self):
                return self.count
            def __getitem__(self, index):
                return self.reader.readline()
    """,
    "the index, spread over a helper's parameters": """
        import random
        class Base(Dataset):
            def read(self, episode, moment=None):
                if moment is None:
                    moment = random.randrange(self.length)
                return self.states[episode, moment]
        class Spread(Base):
            def __getitem__(self, index):
                return self.read(*divmod(index, self.length))
        class Fixed(Dataset):
            def read(self, episode, moment=None):
                return self.states[random.randrange(len(self.states))]  # warning
            def __getitem__(self, index):
                return self.read(*divmod(index, self.length))
    """,
    "cursor": """
        class Data(Dataset):
            def __getitem__(self, index):
                if index == 0:
                    self.at = 0
                item = self.cache[self.at]  # error
                self.at = (self.at + 1) % len(self.cache)
                return item, index
    """,
    "cursor on one branch": """
        class Returns(Dataset):
            def __getitem__(self, index):
                if self.cached:
                    self.at += 1
                    return self.cache[self.at]  # error
                return self.load(index)
        class Assigns(Dataset):
            def __getitem__(self, index):
                if self.cached:
                    item = self.cache.pop()  # error
                else:
                    item = self.load(index)
                return self.transform(item)
    """,
    "helpers": """
        from base import Queue
        class Data(Queue, Dataset):
            def __getitem__(self, index):
                if index >= len(self):
                    raise IndexError(index)
                return self.take()  # error
        class Given(Dataset):
            def fetch(self, index):
                return self.items[index] if self.plain else next(self.stream)  # error
            def __getitem__(self, index):
                return self.fetch(index)
        # file: base.py
        class Queue:
            def take(self):
                return self.items.popleft()
    """,
    "mixin": """
        # file: mixin.py
        # bare
        class Cursor:
            def __getitem__(self, index):
                return next(self.rows)  # error
        # file: data.py
        from mixin import Cursor
        class Data(Cursor, Dataset):
            pass
    """,
    "index overwritten": """
        class Counter(Dataset):
            def __getitem__(self, index):
                index = self.count
                self.count += 1
                return self.items[index]  # error
        class Drawn(Dataset):
            def __getitem__(self, index):
                if self.training:
                    index = np.random.randint(len(self.items))
                return self.items[index]  # advice
    """,
    "file named by a cursor": """
        class Data(Dataset):
            def __getitem__(self, index):
                self.n += 1
                return torch.load(f"{self.root}/{self.n}.pt")  # error
    """,
    "random picks": """
        class Choice(Dataset):
            def __getitem__(self, _):
                return load(random.choice(self.files))  # warning
        class Window(Dataset):
            def __getitem__(self, _):
                start = self.rng.integers(100)
                return self.text[start : start + 8]  # warning
    """,
    "a draw that stands in for the index, and draws that are meant": """
        class Slip(Dataset):
            def __len__(self):
                return len(self.labels)
            def __getitem__(self, at):
                at = random.randint(0, len(self.labels) - 1)
                return self.photos[at], self.labels[at]  # warning
        class Counted(Dataset):
            def __init__(self, photos):
                self.photos = photos
                self.count = len(self.photos)
            def __len__(self):
                return self.count
            def __getitem__(self, at):
                return load(random.choice(self.photos))  # warning
        class Epoch(Dataset):
            def __len__(self):
                return self.per_epoch or len(self.photos)
            def __getitem__(self, at):
                return random.choice(self.photos)  # advice
        class Windows(Dataset):
            def __len__(self):
                return len(self.text) // 8
            def __getitem__(self, at):
                start = random.randrange(len(self.text) - 8)
                return self.text[start : start + 8]  # advice
        class Bag(Dataset):
            def __len__(self):
                return len(self.photos)
            def __getitem__(self, at):
                return random.sample(self.photos, 4)  # advice
        class Rooms(Dataset):
            def __len__(self):
                return 1000
            def plan(self):
                return self.plans[random.choice(list(self.plans))]  # advice
            def __getitem__(self, at):
                return torch.randn(2) + self.plan()["origin"]
    """,
    "one finding for a class and its heirs": """
        class Base(Dataset):
            def __getitem__(self, index):
                if self.pairs:
                    return self.first.pop()  # error
                return self.second.pop()
        class Heir(Base):
            pass
    """,
    "the index in only one element": """
        class Image(Dataset):
            def __getitem__(self, index):
                self.at += 1
                return self.transform(self.images[self.at]), self.labels[index]  # warning
        class Label(Dataset):
            def __len__(self):
                return len(self.images)
            def __getitem__(self, index):
                label = self.labels[self.at]  # warning
                self.at = (self.at + 1) % len(self.images)
                return {"image": self.images[index], "label": label}
        class Filled(Dataset):
            def __getitem__(self, index):
                sample = {}
                sample["text"] = self.file.readline()  # warning
                sample["name"] = self.names[index]
                return sample
        class Drawn(Dataset):
            def __len__(self):
                return len(self.images)
            def __getitem__(self, index):
                return random.choice(self.images), self.labels[index]  # warning
        class Unlabelled(Dataset):
            def __len__(self):
                return len(self.images)
            def __getitem__(self, index):
                self.at = (self.at + 1) % len(self.pool)
                return self.images[index], self.pool[self.at], next(self.more)
        class Negative(Dataset):
            def __getitem__(self, index):
                return random.choice(self.images), self.images[index]
    """,
    "fixed entry": """
        class Data(Dataset):
            def __len__(self):
                return len(self.items)
            def __getitem__(self, index):
                return self.items[0]  # error
    """,
    "graph dataset": """
        import torch_geometric.data as geometric
        class Data(geometric.Dataset):
            def get(self, idx):
                return random.choice(self.graphs)  # warning
    """,
    "only a class that reaches a loader": """
        class Fed:
            def __len__(self):
                return 1
            def __getitem__(self, index):
                return self.items.pop()  # error
        class Stack:
            def __len__(self):
                return 1
            def __getitem__(self, index):
                return self.items.pop()
        DataLoader(Fed())
        Stack()
    """,
    "abstract, synthetic and hooks": """
        class Abstract(Dataset):
            def __getitem__(self, index):
                raise NotImplementedError
        class Hook(Dataset):
            def __getitem__(self, index):
                pass
        class Noise(Dataset):
            def __init__(self):
                self.shapes = ["square", "disc"]
            def __getitem__(self, index):
                self.calls += 1
                return torch.randn(self.size[0]), draw(random.choice(self.shapes))
        class Whole(Dataset):
            def __len__(self):
                return 1
            def __getitem__(self, index):
                return self.grid, self.pixels[0]
    """,
    "retries": """
        class InHandler(Dataset):
            def __getitem__(self, index):
                try:
                    return load(self.files[index])
                except OSError:
                    return load(random.choice(self.files))
        class InLoop(Dataset):
            def __getitem__(self, index):
                for _ in range(10):
                    item = load(self.files[index])
                    if item is not None:
                        return item
                    index = random.randrange(len(self.files))
        class AfterTest(Dataset):
            def __getitem__(self, index):
                item = load(self.files[index])
                if item is None:
                    item = load(random.choice(self.files))
                return item
        class AfterLoop(Dataset):
            def __getitem__(self, index):
                for _ in range(3):
                    try:
                        return load(self.files[index])
                    except OSError:
                        continue
                return load(random.choice(self.files))
        class Recursive(Dataset):
            def __getitem__(self, index):
                if self.is_bad(index):
                    return self[random.randrange(len(self))]
                return self.items[index]
    """,
    "random partners and augmentation": """
        class Pairs(Dataset):
            def mix(self, image):
                return random.choice(self.images) if self.swap else image
            def __getitem__(self, index):
                extra = None
                if self.labelled:
                    extra = self.labels[index]
                return self.mix(self.images[index]), random.choice(self.noises), extra
    """,
    "the index takes a detour": """
        class Seeks(Dataset):
            def __getitem__(self, index):
                self.file.seek(self.offsets[index])
                return self.file.readline()
        class Winds(Dataset):
            def reader(self):
                return self.capture
            def frame(self):
                return self.reader().read()
            def __getitem__(self, index):
                self.reader().set(1, index)
                return self.frame()
        class Seeds(Dataset):
            def __getitem__(self, index):
                rng = np.random.default_rng(index)
                return self.items[rng.integers(8)]
        class SeedsGlobally(Dataset):
            def __getitem__(self, index):
                random.seed(index)
                return random.choice(self.items)
        class Stores(Dataset):
            def current(self):
                return self.items[self.at]
            def __getitem__(self, index):
                self.at = index
                return self.current()
        class Skips(Dataset):
            def __getitem__(self, index):
                while self.at < index:
                    self.at += 1
                return self.items[self.at]
        class Fills(Dataset):
            def __getitem__(self, index):
                sample = {"noise": random.choice(self.noises)}
                sample["image"] = self.images[index]
                return sample
        class Pops(Dataset):
            def __getitem__(self, index):
                return self.cache.pop(index)
    """,
    "readers, frames and other ways round the index": """
        class Reader:
            def advance(self):
                self.at += 1
                return self.rows[self.at]  # error
        class Delegates(Dataset):
            def __init__(self):
                self.reader = Reader()
            def __getitem__(self, index):
                return self.reader.advance()
        class Video(Dataset):
            def __getitem__(self, index):
                return self.capture.read()  # error
        class Table(Dataset):
            def __getitem__(self, index):
                return self.frame.sample(1).iloc[0]  # warning
        class Shadowed(Dataset):
            def __getitem__(self, index):
                for index in range(3):
                    print(index)
                return self.items[index]  # error
        class Whole(Dataset):
            def __len__(self):
                return len(self.x)
            def __getitem__(self, index):
                return self.x, self.y  # error
        class MadeUp(Dataset):
            def __getitem__(self, index):
                return self.codes[random.choice("0123456789")]
    """,
    "random file opened by with": """
        class Data(Dataset):
            def __getitem__(self, index):
                for _ in range(3):
                    with open(random.choice(self.paths)) as file:  # advice
                        text = file.read()
                return text
    """,
    "a list of one sample": """
        class Single(Dataset):
            def __init__(self, image):
                self.images = [image]
            def __len__(self):
                return len(self.images)
            def __getitem__(self, index):
                return self.images[0]
    """,
    "random pick from a listing, from keys or by file name": """
        import glob
        FILES = sorted(glob.glob("*.npy"))
        class Listed(Dataset):
            def __getitem__(self, index):
                names = os.listdir(self.folder)
                if self.shuffle:
                    name = random.sample(names, 1)[0]  # advice
                else:
                    name = names[index]
                return np.load(name)
        class Global(Dataset):
            def __getitem__(self, index):
                return np.load(random.choice(FILES))  # warning
        class Keyed(Dataset):
            def __getitem__(self, index):
                return decode(random.choice(list(self.videos.keys())))  # warning
        class Numbered(Dataset):
            def __getitem__(self, index):
                return np.load(f"{self.folder}/{random.randrange(self.n)}.npy")  # warning
        class FrameOfVideo(Dataset):
            def __getitem__(self, index):
                return decode(random.choice(os.listdir(self.folders[index])))
    """,
    "reads on in an open file": """
        import pickle
        class Base(Dataset):
            def __init__(self, path):
                self.file = open(path, "rb")
        class Records(Base):
            def __getitem__(self, index):
                return self.file.read(16)  # error
        class Pickles(Base):
            def __getitem__(self, index):
                return pickle.load(self.file)  # error
        class Lines(Base):
            def __getitem__(self, index):
                for line in self.file:  # error
                    return line
        class Rows(Dataset):
            def __getitem__(self, index):
                return self.cursor.fetchone()  # error
        class Seeks(Base):
            def __getitem__(self, index):
                self.file.seek(16 * index)
                return self.file.read(16)
        class Queries(Dataset):
            def __getitem__(self, index):
                self.cursor.execute("...", [index])
                return self.cursor.fetchone()
    """,
    "helpers rename the index": """
        class Pairs(Dataset):
            def __getitem__(self, item):
                first, second, label = self.pair(item)
                return encode(first), encode(second), label
            def pair(self, index):
                first, second = self.line(index)
                return first, second, 1
            def line(self, row):
                if self.in_memory:
                    return self.lines[row][0], self.lines[row][1]
                first, second = next(self.file).split()  # error
                return first, second
    """,
    "a length that is stored, or that of another column": """
        class First(Dataset):
            def __init__(self, table):
                self.table = table
                self.size = len(self.table)
            def __len__(self):
                return self.size
            def __getitem__(self, index):
                return self.table.iloc[0]  # error
        class Drawn(Dataset):
            def __len__(self):
                return len(self.y)
            def __getitem__(self, index):
                index = np.random.randint(len(self.x))
                return self.x[index], self.y[index]  # warning
    """,
    "a numbered file": """
        class Files(Dataset):
            def __len__(self):
                return self.count
            def __getitem__(self, index):
                index = random.randrange(self.count)
                return np.load("%d.npy" % index)  # warning
    """,
    "a length that stands for no end": """
        class Speakers(Dataset):
            def __init__(self, speakers):
                self.cycler = itertools.cycle(speakers)
            def __len__(self):
                return int(1e10)
            def __getitem__(self, index):
                return next(self.cycler)  # advice
    """,
    "the branch of a wrapper that is given a stream": """
        class Few(Dataset):
            def __init__(self, data):
                self.data, self.items = data, iter(data)
            def __getitem__(self, index):
                if isinstance(self.data, IterableDataset):
                    return next(self.items)  # advice
                return self.data[index]
    """,
    "a class that none of the loaders reads": """
        import videos
        DataLoader(videos.Frames()), videos.Clips()
        # file: videos.py
        class Frames(Dataset):
            def __getitem__(self, index):
                return self.frames.pop()  # error
        class Clips(Dataset):
            def __getitem__(self, index):
                return self.clips.pop()  # warning
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL201", case)
