"""The fixes that copy a sample, a buffer or a subset's dataset.

In a case, `-` marks a line that the fix removes and `+` one that it adds.
"""

import pytest

IMPORTS = "import torch\nfrom torch.utils.data import *\n"
STORED = """
    class Data(Dataset):
        def __init__(self):
            self.x = torch.load("x")
        def __getitem__(self, i):
"""
SAFE = {
    "operators": STORED
    + """
            x = self.x[i]
   -        x /= 255  # to [0, 1]
   +        x = x / 255  # to [0, 1]
            return x
    """,
    "method": STORED
    + """
            x = self.x[i]
   -        x.mul_(2)
   +        x = x.mul(2)
            return x
    """,
    "two transforms": """
    from torchvision.datasets import ImageFolder
   +from copy import copy
    train, val = random_split(ImageFolder("x"), [8, 2])
   +train.dataset = copy(train.dataset)
    train.dataset.transform = augment
   +val.dataset = copy(val.dataset)
    val.dataset.transform = resize
    """,
    "a loop over the subsets": """
    import copy
    from torchvision.datasets import ImageFolder
    for part, name in zip(random_split(ImageFolder("x"), lengths), names):
   +    part.dataset = copy.copy(part.dataset)
        part.dataset.transform = build(name)
    """,
}
UNSAFE = {
    "dtype and the shape": STORED
    + """
            x = self.x[i]
   -        x *= 1 + torch.randn(3)
   +        x = x * (1 + torch.randn(3))
            return x
    """,
    "only picks the sample": STORED
    + """
            length = self.lengths[i]
            x = self.x[i, :length]
   -        x += torch.randn_like(x) * 0.1
   +        x = x + torch.randn_like(x) * 0.1
            return x
    """,
    "that of a tensor's row": """
   +from copy import deepcopy"""
    + STORED
    + """
   -        points = self.x[i]["points"]
   +        points = deepcopy(self.x[i]["points"])
            points[:, 0] -= 1
            return points
    """,
    "a deep copy is cheap": """
   +from copy import deepcopy"""
    + STORED
    + """
   -        row = self.x[i]
   +        row = deepcopy(self.x[i])
            image = row["image"]
            image.div_(2)
            return row
    """,
    "copies the whole tensor": """
   +from copy import deepcopy
    class Data(Dataset):
        def __getitem__(self, i):
            self.buffer[:] = self.read(i)
   -        return self.buffer, i
   +        return deepcopy(self.buffer), i
    """,
    "do not rely on this setting": """
    import copy
    train, val = random_split(data, [8, 2])
   +val.dataset = copy.copy(val.dataset)
    val.dataset.transform = resize
    fit(train, val)
    """,
    "applies its `transform`": """
    import copy
    train, val = random_split(data, [8, 2])
   -train.transform = augment
   +train.dataset = copy.copy(train.dataset)
   +train.dataset.transform = augment
    """,
}
DECLINED = {
    "not taken into a variable": STORED
    + """
            return self.x[i].mul_(2)
    """,
    "not made directly": """
    train, val = random_split(data, [8, 2])
    train.dataset.dataset.transform = augment
    val.dataset.dataset.transform = resize
    """,
    "cannot be replaced": """
    train = DataLoader(data, sampler=SubsetRandomSampler([0]))
    val = DataLoader(data, sampler=SubsetRandomSampler([1]))
    train.dataset.transform = augment
    val.dataset.transform = resize
    """,
}


def text(case, side):
    kept = (line[4:] for line in case.split("\n") if line[3:4] in (side, " ") and line.strip())
    return IMPORTS + "\n".join(kept) + "\n"


def fixed(workspace, case, *flags):
    path = workspace.write("main.py", text(case, "-"))
    result = workspace.run("fix", "--select", "DPL205,DPL603", "--output-format", "concise", *flags)
    return path.read_text(), " ".join(result.stdout.split())


@pytest.mark.parametrize("case_text", SAFE.values(), ids=list(SAFE))
def test_safe(workspace, case_text):
    assert fixed(workspace, case_text)[0] == text(case_text, "+")


@pytest.mark.parametrize("assumption", UNSAFE)
def test_unsafe(workspace, assumption):
    case = UNSAFE[assumption]
    assert fixed(workspace, case)[0] == text(case, "-")
    after, output = fixed(workspace, case, "--unsafe-fixes")
    assert after == text(case, "+")
    assert assumption in output


@pytest.mark.parametrize("reason", DECLINED)
def test_declined(workspace, reason):
    after, output = fixed(workspace, DECLINED[reason], "--unsafe-fixes")
    assert after == text(DECLINED[reason], "-")
    assert reason in output
