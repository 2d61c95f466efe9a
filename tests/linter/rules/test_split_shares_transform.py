CASES = {
    "two settings of one split give one finding": """
        train, val = random_split(load(), [0.8, 0.2])
        train.dataset.transform = augment
        train.dataset.target_transform = smooth
        val.dataset.transform = resize  # error
        val.dataset.target_transform = None
    """,
    "the last one wins": """
        def split(data, augment, resize):
            train, val = random_split(data, [0.8, 0.2])
            train.dataset.transform = augment
            val.dataset.transform = resize  # error
    """,
    "one setting": """
        from torchvision.datasets import ImageFolder
        def replaces(augment, resize):
            train, val = random_split(ImageFolder(".", transform=augment), [0.8, 0.2])
            val.dataset.transform = resize  # error
            return train, val
        def adds(data):
            train, val = random_split(data, [0.8, 0.2])
            train.dataset.augment = True  # warning
            return train, val
    """,
    "across files": """
        from parts import train, val
        train.dataset.transform = augment
        val.dataset.transform = resize  # error
        # file: parts.py
        data = load()
        train, val = Subset(data, range(8)), Subset(data, range(8, 10))
    """,
    "in a loop": """
        def split(data, names):
            parts = random_split(data, lengths)
            for part, name in zip(parts, names):
                part.dataset.transform = build(name)  # error
    """,
    "through attributes, loaders and setters": """
        class Data:
            def setup(self):
                self.train, self.val = random_split(self.whole, [8, 2])
                self.train.dataset.set_transform(self.augment)
                self.val.dataset.set_transform(self.resize)  # error
        def loaders(data):
            train, val = random_split(data, [8, 2])
            first, second = DataLoader(train), DataLoader(val)
            first.dataset.dataset.transform = augment
            second.dataset.dataset.transform = resize  # error
    """,
    "set on the subset itself": """
        def ignored(data):
            train, val = random_split(data, [8, 2])
            train.transform = augment  # error
            Wrapper(val).transform = resize
        def read(data):
            train = Subset(data, [0])
            train.transform = augment
            return train.transform(train[0])
    """,
    "copied or pointed elsewhere": """
        def pointed(data, other):
            train, val = random_split(data, [8, 2])
            val.dataset = other
            train.dataset.transform = augment
            val.dataset.transform = resize
        def deep(data):
            train, val = random_split(data, [8, 2])
            val = copy.deepcopy(val)
            train.dataset.transform = augment
            val.dataset.transform = resize
        def each(data, names):
            parts = random_split(data, lengths)
            for part in parts:
                part.dataset = copy.copy(part.dataset)
            for part, name in zip(parts, names):
                part.dataset.transform = build(name)
        def apart(first, second):
            train, val = Subset(first, [0]), Subset(second, [1])
            train.dataset.transform = augment
            val.dataset.transform = resize
    """,
    "a shallow copy of the subset still shares": """
        train, val = random_split(data, [8, 2])
        val = copy.copy(val)
        train.dataset.transform = augment
        val.dataset.transform = resize  # error
    """,
    "the same for all, or for the only one": """
        def same(data):
            train, val = random_split(data, [8, 2])
            train.dataset.transform = resize
            val.dataset.transform = resize
        def only(data):
            train, _ = random_split(data, [8, 2])
            train.dataset.transform = augment
    """,
    "switched before each pass": """
        def switched(data):
            train, val = random_split(data, [8, 2])
            first, second = DataLoader(train), DataLoader(val)
            for epoch in range(3):
                train.dataset.transform = augment
                for batch in first:
                    pass
                val.dataset.transform = resize
                for batch in second:
                    pass
        def afterwards(data):
            train, test = random_split(data, [8, 2])
            for batch in DataLoader(train):
                pass
            test.dataset.transform = resize
    """,
    "set on the dataset itself": """
        def in_turn(data):
            data.transform = augment
            train = Subset(data, [0])
            data.transform = resize  # warning
            val = Subset(data, [1])
            return train, val
        def before(data, small):
            data.transform = augment
            if small:
                data.transform = resize
            return random_split(data, [8, 2])
    """,
    "split by samplers": """
        train = DataLoader(data, sampler=SubsetRandomSampler([0]))
        val = DataLoader(data, sampler=SubsetRandomSampler([1]))
        train.dataset.transform = augment
        val.dataset.transform = resize  # error
    """,
    "a split of a split": """
        train, rest = random_split(data, [8, 2])
        val, test = random_split(rest, [1, 1])
        train.dataset.transform = augment
        val.dataset.dataset.transform = resize  # error
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL603", case)
