"""The ways of building a loader. A clash of arguments shows that each is found and read."""

CLASH = "shuffle=True, sampler=RandomSampler(data)"

CASES = {
    "aliases": f"""
        from torch.utils.data import DataLoader as Batches
        from torchdata.stateful_dataloader import StatefulDataLoader as Resumable
        def build():
            return Batches(data, 8, True, [0])  # error
        def resume():
            return Resumable(data, 8, True, [0])  # error
        class Data:
            def __init__(self):
                self.kind = DataLoader
            def build(self):
                return self.kind(data, {CLASH})  # error
    """,
    "partials": """
        from functools import partial
        make = partial(DataLoader, batch_size=8, shuffle=True)
        def build():
            make(data, sampler=RandomSampler(data))  # error
            make(data, sampler=RandomSampler(data), shuffle=False)
        class Data:
            def __init__(self):
                self.batches = partial(DataLoader, persistent_workers=True)
            def build(self):
                return self.batches(data)  # error
    """,
    "subclasses": f"""
        import functools
        class Endless(DataLoader):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)
        Endless(data, {CLASH})  # error
        functools.partial(Endless, shuffle=True)(data, sampler=[0])  # error
        class NeverBuilt(DataLoader):
            def __init__(self, data):
                super().__init__(data, {CLASH})  # error
    """,
    "PyG": f"""
        from torch_geometric import loader, sampler
        loader.DataLoader(data, 8, True, sampler=[0])  # error
        loader.DataLoader(data, 8, True, ["x"])
        loader.NeighborLoader(graph, [10, 10], nodes, {CLASH})  # error
        loader.LinkNeighborLoader(graph, [10], edges, persistent_workers=True)  # error
        loader.NeighborLoader(graph, [10, 10], nodes, times, shuffle=True)
        sampler.NeighborSampler(graph, {CLASH})
    """,
    "MONAI": """
        from monai import data as md
        md.DataLoader(data, 4, persistent_workers=True)
        md.ThreadDataLoader(data, 4, persistent_workers=True)  # error
    """,
    "the runtime": f"""
        from dplint_runtime import auto_dataloader
        auto_dataloader(data, {CLASH})  # error
    """,
    "a class of the same name": f"""# bare
from graphql import DataLoader
DataLoader(data, {CLASH})
    """,
    "subclasses of any name": """
        from feeds import Feed as Meals, Quick, make
        def build():
            Meals(data, 8, True, [0])  # error
        def again():
            Quick(data, 8, True, [0])  # error
        def once_more():
            make(data, 8, True, [0])  # error
        # file: feeds.py
        from functools import partial
        from torch.utils.data import DataLoader as Base
        class Feed(Base):
            pass
        class Quick(
            Feed,
        ):
            pass
        make = partial(Quick, timeout=0)
    """,
    "a class that is handed over": """
        def build(kind, data):
            return kind(data, shuffle=True, sampler=[0])  # error
        build(DataLoader, data)
    """,
    "streams of libraries": """
        import datasets, litdata, streaming
        class Rows(streaming.StreamingDataset):
            def __getitem__(self, at):
                return super().__getitem__(at)["x"]
        DataLoader(Rows(), shuffle=True)  # error
        DataLoader(litdata.StreamingDataset("rows"), shuffle=True)  # error
        streaming.StreamingDataLoader(Rows(), shuffle=True)  # error
        litdata.StreamingDataLoader(litdata.StreamingDataset("rows"), shuffle=True)
        rows = datasets.load_dataset("rows", streaming=True)["train"]
        rows = rows.rename_column("a", "b").cast_column("b", kind)
        DataLoader(rows, shuffle=True)  # error
        DataLoader(datasets.interleave_datasets([rows, rows]), shuffle=True)  # error
        table = datasets.load_dataset("rows")["train"].rename_column("a", "b")
        DataLoader(table, shuffle=True)
        DataLoader(datasets.Dataset.from_list(list(rows.take(8))), shuffle=True)
    """,
}


def test_case(workspace, case):
    workspace.verify("DPL601", case)


def test_thread_workers_may_hold_device_tensors(workspace):
    workspace.verify(
        "DPL102",
        """
        from monai.data import ThreadDataLoader
        data = TensorDataset(x.cuda())
        ThreadDataLoader(data, num_workers=4, use_thread_workers=True)
        ThreadDataLoader(data, num_workers=4)  # error
        """,
    )


def test_pyg_samples_from_a_graph_on_the_device(workspace):
    workspace.verify(
        "DPL102",
        """
        from torch_geometric.loader import NeighborLoader
        graph = graph.cuda()
        NeighborLoader(graph, [10], graph.train_mask, num_workers=4)
        DataLoader(graph, num_workers=4)  # error
        """,
    )


def test_pyg_seeds_may_be_split_by_rank(workspace):
    workspace.verify(
        "DPL401",
        """
        from torch_geometric.loader import NeighborLoader
        model = DDP(model)
        for batch in NeighborLoader(graph, [10], nodes.split(size)[rank]):
            model(batch).backward()
        for batch in NeighborLoader(graph, [10]):  # warning
            model(batch).backward()
        """,
    )


def test_a_declared_factory_has_defaults_of_its_own(workspace):
    workspace.write("pyproject.toml", '[tool.dplint]\nloader-factories = ["house.batches"]\n')
    workspace.verify(
        "DPL601",
        """
        from house import batches
        def build():
            batches(data, 8, True, [0])  # error
            batches(data, persistent_workers=True)
        """,
    )
    assert workspace.findings("--select", "DPL901") == []
