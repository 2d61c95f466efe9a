"""Streams of other libraries, which split themselves. None of the libraries is imported."""

from typing import Any

from torch.utils.data import IterableDataset, IterDataPipe, graph_settings
from torch.utils.data.graph import traverse_dps

from dplint_runtime._adapters.base import Adapter, is_from
from dplint_runtime._adapters.datapipes import DataPipe
from dplint_runtime._adapters.huggingface import HuggingFace
from dplint_runtime._adapters.litdata import LitData
from dplint_runtime._adapters.mosaic import Mosaic
from dplint_runtime._adapters.webdataset import WebDataset, is_pipeline


def adapter_for(stream: Any) -> Adapter:
    if is_from(stream, "datasets", "IterableDataset"):
        return HuggingFace(stream)
    if is_pipeline(stream):
        return WebDataset(stream)
    if is_from(stream, "litdata", "StreamingDataset", "_BaseStreamingDatasetWrapper"):
        return LitData(stream)
    if is_from(stream, "streaming", "StreamingDataset"):
        return Mosaic(stream)
    if isinstance(stream, IterDataPipe):
        pipes = graph_settings.get_all_graph_pipes(traverse_dps(stream))
        if any(map(graph_settings._is_sharding_datapipe, pipes)):
            return DataPipe(stream)
    return Adapter(stream)


def has_shuffle_buffer(stream: Any) -> bool:
    """Also in a library's stream that it holds, whose state it may pass on as its own."""
    return any(each.has_shuffle_buffer() for each in _adapters_within(stream))


def holds_librarys_stream(stream: Any) -> bool:
    return any(type(each) is not Adapter for each in _adapters_within(stream))


def _adapters_within(stream: Any) -> list[Adapter]:
    parts = [stream, *getattr(stream, "__dict__", {}).values()]
    parts += [item for part in parts if isinstance(part, list | tuple) for item in part[:100]]
    return [adapter_for(part) for part in parts if isinstance(part, IterableDataset)]
