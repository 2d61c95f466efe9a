"""Epochs of 3, 6, 12, 25 and 50 batches, resumed from the newest checkpoint if there is one.

    python examples/runtime/curriculum.py checkpoints --stop-after 40
    python examples/runtime/curriculum.py checkpoints

The weights are those of a run that never stopped.
"""

import argparse
from pathlib import Path

import torch
from ignite.engine import Events
from ignite.handlers import Checkpoint, DiskSaver
from torch.utils.data import TensorDataset

from dplint_runtime import ProgressBar, auto_dataloader, create_supervised_trainer

BATCHES = [3, 6, 12, 25, 50]
BATCH_SIZE = 8


def loader_for(epoch):
    inputs = torch.linspace(-epoch, epoch, BATCHES[epoch - 1] * BATCH_SIZE).unsqueeze(1)
    return auto_dataloader(TensorDataset(inputs, inputs.sin()), batch_size=BATCH_SIZE, shuffle=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--stop-after", type=int, metavar="ITERATION")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Dropout(0.1), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    trainer = create_supervised_trainer(model, optimizer, nn.MSELoss())
    ProgressBar(persist=True).attach(trainer)
    if arguments.stop_after:
        stop = Events.ITERATION_COMPLETED(once=arguments.stop_after)
        trainer.add_event_handler(stop, lambda: trainer.terminate())

    objects = {"model": model, "optimizer": optimizer, "trainer": trainer}
    checkpoint = Checkpoint(objects, DiskSaver(arguments.folder, require_empty=False))
    trainer.add_event_handler(Events.ITERATION_COMPLETED(every=7), checkpoint)  # last of its event
    if saved := list(arguments.folder.glob("checkpoint_*.pt")):
        Checkpoint.load_objects(objects, max(saved, key=lambda path: int(path.stem.split("_")[1])))
        print(f"resuming in epoch {trainer.state.epoch}, after iteration {trainer.state.iteration}")

    state = trainer.run(loader_for, max_epochs=len(BATCHES))
    weights = nn.utils.parameters_to_vector(model.parameters())
    print(f"iterations: {state.iteration}, sum of weights: {weights.double().sum().item()!r}")


if __name__ == "__main__":
    main()
