CASES = {
    "a threshold is no range": """
        class Data(Dataset):
            def __getitem__(self, index):
                wave = read(next(i for i, end in enumerate(self.ends) if index < end))
                onset = next(i for i, level in enumerate(wave) if abs(level) > 0.05)  # warning
                return wave[onset:]
    """,
    "a helper finds no range for the index": """
        class Data(Dataset):
            def locate(self, number):
                for track, end in enumerate(self.ends):
                    if number < end:
                        return track, end - number
                return None, None
            def load(self, number):
                if number < self.size and self.is_whole(number):
                    return self.rows[number]
                return None
            def __getitem__(self, index):
                track, offset = self.locate(index)
                if track is None:
                    raise StopIteration
                row = self.load(index)
                if row is None:
                    raise StopIteration  # error
    """,
    "a search among options that are spelled out": """
        BANDS = ("g", "r", "i")
        class Data(Dataset):
            def __getitem__(self, at):
                return next(each for each in BANDS if self.rows[at][each])
    """,
    "raised": """
        class Data(Dataset):
            def load(self, i):
                if self.broken(i):
                    raise StopIteration  # error
            def __getitem__(self, i):
                if i >= len(self):
                    raise StopIteration
                return self.load(i)
    """,
    "a search, and a stored iterator": """
        from lookup import find
        class Data(Dataset):
            def __init__(self, rows):
                self.partners = iter(rows)
            def __getitem__(self, i):
                partner = next(self.partners)  # warning
                return partner, find(self.rows, i)  # warning
        # file: lookup.py
        def find(rows, key):
            return next(row for row in rows if row.key == key)
    """,
    "caught, or with a default": """
        class Data(Dataset):
            def __init__(self, rows):
                self.rows = iter(rows)
            def take(self):
                return next(self.rows)
            def __getitem__(self, i):
                try:
                    row = self.take()
                except StopIteration:
                    self.rows = iter(self.source)
                    row = next(self.rows)
                return row, next(self.rows, None)
    """,
    "no end": """
        def forever():
            while True:
                yield 1
        class Data(Dataset):
            def __init__(self, rows):
                self.a, self.b = itertools.cycle(rows), forever()
                self.c = iter(itertools.count())
            def __getitem__(self, i):
                return next(self.a), next(self.b), next(self.c), next(iter(self.table.values()))
    """,
    "a stream ends this way": """
        class Data(IterableDataset):
            def __iter__(self):
                return self
            def __next__(self):
                raise StopIteration
    """,
    "a part of a library's object, by its kind or by the sample": """
        import av
        class Data(Dataset):
            def __getitem__(self, i):
                file = av.open(self.paths[i])
                sound = next(each for each in file.streams if each.type == "audio")
                return sound, next(each for each in file.streams if each.id == i)  # warning
    """,
    "a stored iterator deep in a toolkit": """
        class Noise:
            def __init__(self, clips):
                self.clips = iter(clips)
            def add(self, wave):
                return wave + next(self.clips)
        def mix(noise, wave):
            return noise.add(wave)
        def perturb(noise, wave):
            return mix(noise, wave)
        def process(noise, wave):
            return perturb(noise, wave)
        class Speech(Dataset):
            def __init__(self):
                self.noise = Noise([1, 2])
            def __getitem__(self, index):
                return process(self.noise, self.waves[index])
    """,
    "the range that holds the index": """
        class Joined(Dataset):
            def __getitem__(self, index):
                return next(part for part, end in self.parts if index < end)
    """,
    "a class that none of the loaders reads": """
        import videos
        DataLoader(videos.Frames()), videos.Clips()
        # file: videos.py
        class Frames(Dataset):
            def __getitem__(self, index):
                if self.is_broken(index):
                    raise StopIteration  # error
        class Clips(Dataset):
            def __getitem__(self, index):
                if self.is_broken(index):
                    raise StopIteration  # warning
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL206", case)
