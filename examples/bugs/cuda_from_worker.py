"""DPL102: workers are given data that is already on the device.

On a GPU the first batch raises. Elsewhere the meta device shows what comes out of the workers.
"""

import torch
from torch.utils.data import DataLoader, TensorDataset

DEVICE = "cuda" if torch.cuda.is_available() else "meta"

if __name__ == "__main__":
    dataset = TensorDataset(torch.rand(64, 8).to(DEVICE))
    loader = DataLoader(dataset, batch_size=16, num_workers=2, collate_fn=list)
    off_cpu = sum(not samples[0][0].is_cpu for samples in loader)
    print(f"{off_cpu} of 4 batches left a worker on a device")
