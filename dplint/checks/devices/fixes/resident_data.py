"""Read data that lies on the device as a whole in the main process, and unpinned."""

from __future__ import annotations

from dplint.editing.arguments import switch_off
from dplint.editing.editor import Changes, Editor
from dplint.libraries.devices import WORKER_INFO
from dplint.pipeline.data.datasets import Dataset, datasets_of
from dplint.pipeline.data.loaders import Loader
from dplint.pipeline.devices.residence import transfer_behind
from dplint.pipeline.devices.transfers import device_clash, kept_on_device
from dplint.safety.accounting import refuse_any
from dplint.semantics.values import Instance
from dplint.source.edits import Fix, NoFixError

_OPTIONS = ("num_workers", "pin_memory")


def read_in_place(loader: Loader, all_loaders: list[Loader]) -> Fix:
    """No tensor changes its device, so other code that uses the data need not be known."""
    editor, datasets = Editor(changes=Changes.A_CRASH), datasets_of(loader)
    others = (each for each in all_loaders if each.site.node is loader.site.node)
    is_shared = any(any(map(e.switches, _OPTIONS)) and not device_clash(e) for e in others)
    if is_shared or any(map(_is_on_the_cpu, datasets)):
        raise NoFixError("the same call also builds a loader for data on the CPU")
    if isinstance(loader.made, Instance):
        raise NoFixError("the loader's own class may have other defaults")
    editor.guess("the data is meant to stay on the device, and is read fast enough in one process")
    if loader.switches("num_workers"):
        calls = (call for each in datasets for frame in each.sample_code for call in frame.calls())
        refuse_any((c for c in calls if c.name == WORKER_INFO), "{} expects to run in a worker")
        for setup in loader.sites("worker_init_fn"):
            editor.guess(f"`{setup.code()}`, which only workers run, is not needed")
    switch_off(editor, loader, *_OPTIONS)
    return editor.done("Read the data where it lies, with no workers and no pinning")


def _is_on_the_cpu(dataset: Dataset) -> bool:
    samples = [site for frame in dataset.entries for site in frame.outputs()]
    return bool(samples) and not transfer_behind(samples) and not any(kept_on_device(dataset))
