"""A project of look-alike folders, as a researcher makes by copying the last experiment."""

from pathlib import Path

FILES = {
    "data.py": """\
import numpy as np
import torch
from torch.utils.data import Dataset

from transforms import Augment


class Images(Dataset):
    def __init__(self, paths, device):
        self.paths, self.device = paths, device
        self.transform = Augment(NUMBER)

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        image = self.transform(np.load(self.paths[index]))
        return torch.from_numpy(image).to(self.device)
""",
    "transforms.py": """\
import numpy as np


class Augment:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def __call__(self, image):
        return image + self.rng.normal(size=image.shape)
""",
    "engine.py": """\
def train_one_epoch(model, loader, optimizer):
    for batch in loader:
        optimizer.zero_grad()
        model(batch).mean().backward()
        optimizer.step()
""",
    "train.py": """\
import glob

import torch
from torch.utils.data import DataLoader, DistributedSampler

from data import Images
from engine import train_one_epoch


def main():
    torch.distributed.init_process_group()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(NUMBER + 1, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    images = Images(sorted(glob.glob("*.npy")), "cuda")
    loader = DataLoader(images, 32, sampler=DistributedSampler(images), num_workers=4)
    for epoch in range(90):
        train_one_epoch(model, loader, optimizer)


if __name__ == "__main__":
    main()
""",
}


def write(root: Path, count: int) -> Path:
    """Each folder has the same names and the same bugs."""
    for number in range(count):
        folder = root / f"experiment{number}"
        folder.mkdir(parents=True)
        for name, text in FILES.items():
            (folder / name).write_text(text.replace("NUMBER", str(number)))
    (root / "dplint.toml").touch()
    return root
