"""Findings that come from configs. `# DPL602` marks a line that is reported, in code or config."""

import re
from textwrap import dedent, indent

import pytest

HEADER = """\
import argparse, json, os, tomllib
from pathlib import Path
import hydra, lightning as L, torch, yaml
from omegaconf import OmegaConf
from torch.utils.data import DataLoader, Dataset, DistributedSampler, IterableDataset
"""
SCORE = """
def score(cfg, rows):
    val_loader = DataLoader(rows, **cfg["val"])
"""
FROM_COMMAND_LINE = """
args = argparse.ArgumentParser().parse_args()
cfg = yaml.safe_load(open(args.config))
"""
HYDRA = """
@hydra.main(config_path="conf", config_name="base", version_base=None)
def main(cfg):
"""
MOVING = """
class Rows(Dataset):
    def __init__(self, device="cpu"):
        self.device = device
    def __len__(self):
        return 3
    def __getitem__(self, i):
        return torch.zeros(i).to(self.device){}
"""
MODULE = """
class Leaves(L.LightningDataModule):
    def __init__(self, rows, drop_last=False):
        self.rows, self.drop_last = rows, drop_last
    def train_dataloader(self):
        return DataLoader(self.rows, batch_size=8, shuffle=True)
    def val_dataloader(self):
        return DataLoader(self.rows, batch_size=8, drop_last=self.drop_last)
"""
DROPS = "val:\n  batch_size: 8\n  drop_last: true  # DPL602\n"
KEEPS = "val:\n  batch_size: 8\n  drop_last: false\ntrain:\n  drop_last: true\n"

PERSISTENT = "DataLoader([], num_workers=cfg.workers, persistent_workers=True)"

WRAPPED = """
class Params:
    def __init__(self, path):
        for key, value in yaml.safe_load(open(path))["base"].items():
            self.__setattr__(key, value)
cfg = Params(input())
"""

UNSEEN = "import reader\ncfg = reader.parse()\n"

OWN_CONFIG = """
class Config:
    @staticmethod
    def fromfile(path):
        return Config(run(path))
"""
FACTORY = """
class Batches:
    def __iter__(self):
        yield [0]
class Parser:
    def build(self, key, module, **given):
        return getattr(module, self[key]["type"])(**{**self[key]["args"], **given})
config = Parser(input())
"""
DELEGATING = """
from sets import Sets
class Model(L.LightningModule):
    def __init__(self, name):
        self.sets = Sets.known[name]()
    def train_dataloader(self):
        return self.sets.train_dataloader(**self.hparams.loader)
@hydra.main(config_path="conf", config_name="base", version_base=None)
def main(cfg):
    L.Trainer(**cfg.trainer).fit(Model(cfg.name))
"""
SETS = """
class Sets:
    known = {{}}
    def train_dataloader(self, **options):
        return self.make(self.rows, {}**options)
    def make(self, rows, **options):
        return DataLoader(rows, **options)
"""
JOBS = (
    """
def fit(cfg):
    train_loader = DataLoader([], **cfg.loader)
def score(cfg):
    test_loader = DataLoader([], **cfg.loader)
"""
    + HYDRA
    + "    {'train': fit, 'test': score}[cfg.task](cfg)"
)

FIELDS = """
from dataclasses import dataclass
class Base:
    def __init__(self):
        pass
@dataclass
class Options(Base):
    num_workers: int = 0
    drop_last: bool = True
class Data(L.LightningDataModule):
    def __init__(self, train=None, val=None):
        self.options = val
    def val_dataloader(self):
        return DataLoader([], 8, drop_last=self.options.drop_last)
@hydra.main(config_path="conf", config_name="base")
def main(cfg):
    L.Trainer().fit(model, hydra.utils.instantiate(cfg.data))
"""
TARGETS = """
data:
  _target_: main.Data
  train: {_target_: main.Options, drop_last: true}
  val: {_target_: main.Options, drop_last: %s
"""

CASES = {
    "a section in a variable, which a branch filters": {
        "main.py": UNSEEN
        + dedent("""
            def score(rows):
                given = cfg.loaders.val
                if not rows:
                    given = {k: v for k, v in given.items() if k not in ["pin_memory"]}
                val_loader = DataLoader(rows, **given)
            def score_whole(rows):
                given = cfg.loaders.test
                if rows:
                    given = {k: v for k, v in given.items() if k not in ["drop_last"]}
                test_loader = DataLoader(rows, **given)
            def score_again(rows):
                given = cfg.loaders.test
                given.drop_last = False
                test_loader = DataLoader(rows, **given)
        """),
        "configs/a.yaml": "loaders:\n  val:\n    batch_size: 8\n    drop_last: true  # DPL602\n"
        "  test:\n    batch_size: 8\n    drop_last: true",
    },
    "hyperparameters of a class that its own file builds too": {
        "main.py": """
            class Data(L.LightningDataModule):
                def __init__(self, train_workers=4, val_workers=4, ahead=2):
                    self.save_hyperparameters(logger=False)
                def train_dataloader(self):
                    n, ahead = self.hparams.train_workers, self.hparams.ahead
                    return DataLoader([], num_workers=n, prefetch_factor=ahead)
                def val_dataloader(self):
                    n, ahead = self.hparams.val_workers, self.hparams.ahead
                    return DataLoader([], num_workers=n, prefetch_factor=ahead)  # DPL601
                def test_dataloader(self):
                    return DataLoader([], num_workers=self.hparams.gone, prefetch_factor=4)
            @hydra.main(config_path="conf", config_name="base")
            def main(cfg):
                L.Trainer().fit(model, hydra.utils.instantiate(cfg.data))
            Data()
        """,
        "conf/base.yaml": "gone: 0\n"
        "data:\n  _target_: main.Data\n  train_workers: 8\n  val_workers: 0\n  ahead: 3",
    },
    "a job that only an override picks": {
        "main.py": JOBS,
        "conf/base.yaml": "task: train\nloader:\n  batch_size: 8\n  drop_last: true  # DPL602",
    },
    "a job that has its own config": {
        "main.py": JOBS,
        "conf/base.yaml": "defaults: [_self_, {job: null}]\ntask: train\n"
        "loader: {batch_size: 8, drop_last: true}",
        "conf/job/test.yaml": "# @package _global_\ntask: test\nloader: {drop_last: false}",
    },
    "experiments that need the same line": {
        "main.py": HYDRA + "    if cfg.data.on:\n        DataLoader([], **cfg.loader)",
        "conf/base.yaml": "defaults: [{data: a}]\n"
        "loader: {num_workers: 0, persistent_workers: true}  # DPL601",
        "conf/data/a.yaml": "'on': true",
        "conf/data/b.yaml": "'on': true",
    },
    "a field's default is overridden, whatever constructor a base has": {
        "main.py": FIELDS,
        "conf/base.yaml": TARGETS % "false}",
    },
    "a field is turned on, whatever constructor a base has": {
        "main.py": FIELDS.replace("bool = True", "bool = False"),
        "conf/base.yaml": TARGETS % "true}  # DPL602",
    },
    "a test section that drops, after a validation that does not": {
        "configs/base.py": """
            # bare
            val_dataloader = dict(batch_size=8, drop_last=False, dataset=dict(type="Rows"))
            test_dataloader = dict(
                batch_size=8,
                drop_last=True,  # DPL602
                dataset=dict(type="Rows"),
            )
        """,
    },
    "a project's own reader of Python configs, and a section for each split": {
        "reader.py": OWN_CONFIG,
        "main.py": """
            from reader import Config
            def build(cfg, mode):
                if mode == "train":
                    own = cfg.fitting.loader
                elif mode == "val":
                    own = cfg.val.loader
                else:
                    own = cfg.test.loader
                return DataLoader(rows, own.batch_size, drop_last=own.drop_last)
            cfg = Config.fromfile(input())
            train_loader = build(cfg, "train")
            val_loader = build(cfg, "val")
            test_loader = build(cfg, "test")
        """,
        "configs/a.py": """
            # bare
            fitting = dict(loader=dict(batch_size=8, drop_last=True))
            val = dict(loader=dict(batch_size=8, drop_last=False))
            test = dict(loader=dict(batch_size=8, drop_last=True))  # DPL602
        """,
    },
    "one section for all splits, which are told apart by a part of their names": {
        "reader.py": OWN_CONFIG,
        "main.py": """
            from reader import Config
            cfg, loaders = Config.fromfile(input()), {}
            for mode, rows in splits.items():
                loaders[mode] = DataLoader(rows, 8, shuffle="train" in mode, **cfg.shared)
            for part, rows in splits.items():
                if "train" in part:
                    loaders[part] = DataLoader(rows, 8, drop_last=True)
            for name, rows in splits.items():
                if "val" not in name:
                    loaders[name] = DataLoader(rows, 8, drop_last=True)
                loaders[name] = DataLoader(rows, 8, drop_last="val" not in name)
        """,
        "configs/a.py": "# bare\nshared = dict(drop_last=True)  # DPL602",
    },
    "a factory that is given a section's key and torch's module": {
        "main.py": FACTORY
        + """
a = config.build("first", torch.utils.data, dataset=rows, batch_sampler=Batches())
b = config.build("second", torch.utils.data, dataset=rows, batch_sampler=Batches(), batch_size=1)
c = config.build("third", torch.utils.data, dataset=rows, batch_sampler=Batches())
""",
        "a.yaml": """
            first:
              type: DataLoader
              args:
                drop_last: true  # DPL601
            second: {type: DataLoader, args: {batch_size: 8, drop_last: false}}
            third: {type: Other, args: {drop_last: true}}
        """,
    },
    "a hook that hands on to a registry's object, which shuffles": {
        "train.py": DELEGATING,
        "sets.py": SETS.format("shuffle=True, "),
        "conf/base.yaml": "trainer:\n  devices: 4\n  use_distributed_sampler: false  # DPL401",
    },
    "a hook that hands on to one of two objects, which a config names": {
        "train.py": DELEGATING,
        "sets.py": SETS.format("shuffle=True, ")
        + """
class Digits(Sets):
    label = "digits"
class Texts(Sets):
    label = "texts"
    def train_dataloader(self):
        return OwnShare(self.rows)
""",
        "conf/base.yaml": "label: texts\ntrainer:\n  devices: 4\n  use_distributed_sampler: false",
        "conf/other.yaml": "defaults: [{trainer: own}]\nlabel: digits",
        "conf/trainer/own.yaml": "use_distributed_sampler: false  # DPL401",
    },
    "a hook that hands on to a registry's object, which may get a sampler": {
        "train.py": DELEGATING,
        "sets.py": SETS.format(""),
        "conf/base.yaml": "trainer:\n  devices: 4\n  use_distributed_sampler: false",
    },
    "no workers in another section": {
        "main.py": HYDRA + "    " + PERSISTENT.replace("cfg.", "cfg.train."),
        "conf/base.yaml": "train:\n  workers: ${cpus:}\nval:\n  workers: 0",
    },
    "an entry point that does not import its data module": {
        "train.py": HYDRA + "    data = hydra.utils.instantiate(cfg.data)\n"
        "    hydra.utils.instantiate(cfg.trainer).fit(model, datamodule=data)",
        "leaves.py": MODULE,
        "count.py": "from leaves import Leaves\n"
        "for batch in Leaves(rows).train_dataloader(): total += len(batch)",
        "conf/base.yaml": "defaults: [{trainer: one}]\ndata: {_target_: leaves.Leaves}",
        "conf/trainer/one.yaml": "_target_: lightning.Trainer",
        "conf/trainer/ddp.yaml": "defaults: [one]\ndevices: 2\n"
        "use_distributed_sampler: false  # DPL401",
    },
    "workers in the fields of a dumped object": {
        "main.py": WRAPPED + PERSISTENT,
        "a.yaml": "!!python/object:main.Params\nworkers: 4",
    },
    "another entry point replaces the setting for itself": {
        "rows.py": SCORE,
        "train.py": "from rows import score" + HYDRA + "    score(cfg, [])",
        "export.py": "from rows import score"
        + HYDRA
        + "    cfg.val.drop_last = False\n    score(cfg, [])",
        "conf/base.yaml": DROPS,
    },
    "a batch sampler drops": {
        "main.py": FROM_COMMAND_LINE
        + "batches = torch.utils.data.BatchSampler(order, 8, cfg['val']['drop_last'])\n"
        "val_loader = DataLoader([], batch_sampler=batches)",
        "a.yaml": KEEPS,
        "b.yaml": DROPS,
    },
    "workers that every config gives": {
        "main.py": HYDRA + "    cfg.workers //= ranks\n    " + PERSISTENT,
        "conf/base.yaml": "workers: 8",
        "conf/all.yaml": "workers: ${cpus:}",
        "conf/part.yaml": "seed: 1",
    },
    "workers that the command line gives too": {
        "main.py": "parser = argparse.ArgumentParser()\n"
        "parser.add_argument('--workers', default=0)\n"
        "cfg = parser.parse_args()\nrest = yaml.safe_load(open(cfg.path))\n"
        + PERSISTENT
        + "  # DPL601",
        "other/a.yaml": "cluster: {workers: 8}",
    },
    "a section that is asked for after a recursive conversion": {
        "main.py": """
            class NoneDict(dict):
                def __missing__(self, key):
                    return None
            def convert(part):
                if isinstance(part, dict):
                    made = dict()
                    for key, inner in part.items():
                        made[key] = convert(inner)
                    return NoneDict(**made)
                return part
            cfg = convert(yaml.safe_load(open(input())))
            val_loader = DataLoader([], 8, **cfg["data"].get("val", {}))
        """,
        "a.yaml": "data:\n  val:\n    drop_last: true  # DPL602",
    },
    "a trainer's switch beside keywords that are out of sight": {
        "main.py": """
            import lightning as L
            class Data(L.LightningDataModule):
                def train_dataloader(self):
                    return DataLoader(self.rows, shuffle=True)
            cfg = yaml.safe_load(open("a.yaml"))
            L.Trainer(**more, **cfg["trainer"]).fit(model, Data())
        """,
        "a.yaml": "trainer:\n  strategy: ddp\n  use_distributed_sampler: false  # DPL401",
    },
    "a section that is spread after the config was lost": {
        "main.py": """
            cfg = elsewhere(yaml.safe_load(open(input())))
            val_loader = DataLoader([], 8, **cfg.val.loading)
            test_loader = DataLoader([], 8, **cfg.test.others)
        """,
        "a.yaml": "train:\n  loading: {drop_last: true}\nval:\n  loading:\n"
        "    drop_last: true  # DPL602",
    },
    "hydra with an option that is a list, and one that is empty": {
        "main.py": """
            import hydra
            @hydra.main(config_path="conf", config_name="main")
            def main(cfg):
                val_loader = DataLoader([], 8, **cfg.data)
        """,
        "conf/main.yaml": "defaults: [callbacks: usual, logger: none]\n"
        "data:\n  drop_last: true  # DPL602",
        "conf/callbacks/usual.yaml": "- _target_: lightning.Timer",
        "conf/logger/none.yaml": "# nothing",
    },
    "workers among the defaults of a config": {
        "main.py": "DEFAULTS = {'loader': {'workers': 4}}\n"
        "def load(workers):\n"
        "    return DataLoader([], num_workers=workers, persistent_workers=True)\n"
        "load(**merge(DEFAULTS, yaml.safe_load(open(input())))['loader'])",
        "a.yaml": "seed: 1",
    },
    "a loader out of a table": {
        "main.py": "KINDS = {'plain': DataLoader}\ncfg = yaml.safe_load(open('a.yaml'))\n"
        "val_loader = KINDS[cfg['kind']]([], **cfg['val'])",
        "a.yaml": "kind: plain\n" + DROPS,
    },
    "namesakes of settings in a class of the project's": {
        "main.py": WRAPPED
        + PERSISTENT
        + "  # DPL601\nval_loader = DataLoader([], 8, drop_last=cfg.drop_last)",
        "c/a.yaml": "base:\n  workers: 4\n  train: {drop_last: true}",
        "c/b.yaml": "base:\n  workers: 0\n  drop_last: true  # DPL602",
    },
    "a namesake of the Trainer's switch": {
        "main.py": MODULE + WRAPPED + "L.Trainer(**vars(cfg)).fit(model, Leaves([]))",
        "c/a.yaml": "base:\n  devices: 2",
        "c/b.yaml": "base:\n  use_distributed_sampler: false  # DPL401",
    },
    "a namesake replaces the default of a saved parameter": {
        "main.py": """
            class Data(L.LightningDataModule):
                def __init__(self, num_workers, prefetch_factor=2):
                    self.save_hyperparameters()
                def train_dataloader(self):
                    return DataLoader(
                        [],
                        num_workers=self.hparams.num_workers,
                        prefetch_factor=self.hparams.prefetch_factor,
                    )
            """
        + indent(HYDRA + "    build(cfg)", " " * 12),
        "conf/base.yaml": "kind: Data\ndata: {num_workers: 0, prefetch_factor: null}",
    },
    "namesakes in JSON and TOML that no known call is seen to load": {
        "main.py": UNSEEN + "val_loader = DataLoader([], 8, drop_last=cfg.val.drop_last)",
        "configs/a.toml": "[val]\ndrop_last = true  # DPL602",
        "configs/b.json": '{"val": {"drop_last": false}}',
        "results/c.toml": "[val]\ndrop_last = true",
    },
    "namesakes in a module that is imported by its name": {
        "main.py": """
            import importlib
            cfg = importlib.import_module("configs." + input()).cfg
            val_loader = DataLoader([], 8, drop_last=cfg.val.drop_last)
            """,
        "configs/a.py": "# bare\ncfg = copy_of(base)\ncfg.val.drop_last = True  # DPL602",
        "configs/b.py": "# bare\ncfg = copy_of(base)\ncfg.val.drop_last = False",
    },
    "namesakes in ml_collections": {
        "main.py": """
            from absl import flags
            from ml_collections import config_flags
            config_flags.DEFINE_config_file("config")
            val_loader = DataLoader([], 8, drop_last=flags.FLAGS.config.val.drop_last)
            """,
        "configs/a.py": """
            # bare
            def get_config():
                config = ml_collections.ConfigDict()
                config.val = ml_collections.ConfigDict()
                config.val.drop_last = True  # DPL602
                return config
            """,
    },
    "an evaluation that names the section for training, and one that does not": {
        "main.py": UNSEEN
        + "val_loader = DataLoader([], 8, drop_last=cfg.train.drop_last)\n"
        + "test_loader = DataLoader([], 8, drop_last=cfg.test.get('drop_last', False))",
        "configs/a.yaml": "train:\n  drop_last: true  # DPL602",
    },
    "namesakes for each split": {
        "main.py": UNSEEN
        + "train_loader = DataLoader([], **cfg.train.loader)\n"
        + "val_loader = DataLoader([], **cfg.val.loader)",
        "configs/a.yaml": "train: {loader: {drop_last: true}}\nval: {loader: {drop_last: false}}",
        "configs/b.yaml": "train: {loader: {drop_last: true}}\n"
        "val: {loader: {batch_size: 8, drop_last: true}}  # DPL602",
    },
    "a namesake that shuffles beside a sampler": {
        "main.py": UNSEEN
        + "DataLoader([], sampler=torch.utils.data.RandomSampler([]), **cfg.rows)",
        "configs/a.yaml": "rows:\n  shuffle: true  # DPL601",
        "configs/b.yaml": "rows: {shuffle: false}\nother: {shuffle: true}",
    },
    "a section of a loader's options, under another name": {
        "main.py": UNSEEN + "DataLoader([], **cfg.resolve())",
        "configs/a.yaml": "reading:\n  num_workers: 0\n  prefetch_factor: 4  # DPL601",
        "configs/b.yaml": "queue: {num_workers: 0, prefetch_factor: 4, port: 80}",
    },
    "a section that names the class which spreads it": {
        "main.py": """
            class Data(L.LightningDataModule):
                def __init__(self, **given):
                    self.given = given
                def test_dataloader(self):
                    return DataLoader([], **self.given)
            """,
        "configs/a.yaml": "data:\n  name: Data\n  drop_last: true  # DPL602",
        "configs/b.yaml": "data:\n  name: Other\n  drop_last: true",
    },
    "namesakes replace the defaults of getattr and of a dataclass": {
        "main.py": UNSEEN
        + dedent("""
            from dataclasses import dataclass
            @dataclass
            class Options:
                drop_tail: bool = False
            options = Options(**cfg)
            val_loader = DataLoader([], 8, drop_last=getattr(cfg, "drop_last", False))
            test_loader = DataLoader([], 8, drop_last=options.drop_tail)
            """),
        "configs/a.yaml": "drop_last: true  # DPL602\ndrop_tail: false",
        "configs/b.yaml": "drop_last: false\ndrop_tail: true  # DPL602",
    },
    "a sampler in a loader that a factory of the project's builds": {
        "main.py": FACTORY
        + dedent("""
            order = DistributedSampler([])  # DPL402
            loader = config.build("train_loader", torch.utils.data, dataset=[], sampler=order)
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
            """),
        "a.json": '{"train_loader": {"type": "DataLoader", "args": {"batch_size": 8}}}',
    },
    "namesakes that differ": {
        "main.py": WRAPPED + PERSISTENT + "  # DPL601",
        "c/a.yaml": "base: {workers: 4}\nother: {workers: 0}",
    },
    "no workers in one experiment, and scaled": {
        "main.py": f"def build(cfg):\n    {PERSISTENT}  # DPL601\n"
        "cfg = OmegaConf.load(input())\ncfg.workers //= torch.cuda.device_count()\nbuild(cfg)",
        "c/a.yaml": "workers: 4",
        "c/b.yaml": "workers: 0",
    },
    "workers in every experiment": {
        "main.py": f"cfg = OmegaConf.load(input())\n{PERSISTENT}",
        "c/a.yaml": "workers: 4",
    },
    "a subclass of CfgNode": {
        "main.py": "from defaults import get\n"
        "val_loader = DataLoader([], 8, drop_last=get(input()).drop_last)",
        "defaults.py": """
            from yacs.config import CfgNode
            class Node(CfgNode):
                def dump_flat(self): ...
            _C = Node()
            _C.drop_last = False
            def get(path):
                config = _C.clone()
                config.merge_from_file(path)
                return config
            """,
        "c/a.yaml": "drop_last: true  # DPL602",
    },
    "a Hydra folder below an unknown root": {
        "src/main.py": SCORE + HYDRA.replace('"conf"', "str(ROOT / 'conf')") + "    score(cfg, [])",
        "src/notes.yaml": "a: 1",
        "setup.py": "",
        "conf/base.yaml": DROPS,
    },
    "a named file": {
        "main.py": SCORE + "with open('a.yaml') as f:\n    score(yaml.load(f, yaml.Loader), [])",
        "a.yaml": DROPS,
        "unused.yaml": DROPS.replace("# DPL602", ""),
    },
    "a path beside the script": {
        "src/main.py": SCORE
        + "score(yaml.safe_load((Path(__file__).parent.parent / 'c' / 'a.yml').read_text()), [])",
        "c/a.yml": DROPS,
    },
    "a name from the command line": {
        "main.py": SCORE + "score(OmegaConf.load(os.path.join('c', f'{input()}.yaml')), [])",
        "c/a.yaml": DROPS,
        "other/a.yaml": DROPS.replace("# DPL602", ""),
    },
    "experiments": {
        "main.py": SCORE + FROM_COMMAND_LINE + "score(cfg, [])",
        "c/a.yaml": KEEPS,
        "c/b.yaml": DROPS,
        "c/c.yaml": "seed: 3\n" + DROPS,
        "c/one.yaml": "val: {batch_size: 1, drop_last: true}",
        "docker-compose.yml": DROPS.replace("# DPL602", ""),
    },
    "another program's experiments": {
        "a/main.py": SCORE + FROM_COMMAND_LINE + "score(cfg, [])",
        "a/c/x.yaml": KEEPS,
        "b/main.py": "",
        "b/c/x.yaml": DROPS.replace("# DPL602", ""),
    },
    "a test script is not given the configs for training": {
        "test.py": FROM_COMMAND_LINE + "test_loader = DataLoader([], **cfg['feed'])",
        "c/train.yaml": "feed: {batch_size: 8, drop_last: true}",
        "c/test.yaml": "feed: {batch_size: 8}",
    },
    "experiments are not combined": {
        "main.py": FROM_COMMAND_LINE
        + "DataLoader([], num_workers=cfg['n'], persistent_workers=cfg['keep'])",
        "a.yaml": "n: 0\nkeep: false",
        "b.yaml": "n: 4\nkeep: true",
    },
    "a section that is picked by a computed key": {
        "main.py": FROM_COMMAND_LINE + "def make(phase):\n"
        "    return DataLoader([], **cfg[f'{phase}_feed'])\n"
        "train_loader = make('train')\nval_loader = make('val')",
        "a.yaml": "train_feed: {batch_size: 8, drop_last: true}\nval_feed: {batch_size: 8}",
        "b.yaml": "train_feed: {batch_size: 8, drop_last: true}\n"
        "val_feed: {batch_size: 8, drop_last: true}  # DPL602",
    },
    "the sections of two phases are not combined": {
        "main.py": FROM_COMMAND_LINE + "for feed in cfg.values():\n    DataLoader([], **feed)",
        "a.yaml": "train: {num_workers: 4, persistent_workers: true}\nval: {num_workers: 0}",
        "b.yaml": "train: {num_workers: 4, persistent_workers: true}\nval: {batch_size: 1}",
        "d.yaml": "big: {num_workers: 4, persistent_workers: true}\nsmall: {num_workers: 0}",
        "c.yaml": "train: {num_workers: 4}\nval: {persistent_workers: true}  # DPL601",
    },
    "one experiment has both": {
        "main.py": FROM_COMMAND_LINE + "DataLoader([], **cfg['feed'])",
        "a.yaml": "feed: {num_workers: 0}",
        "b.yaml": "feed: {num_workers: 4, persistent_workers: true}",
        "c.yaml": "feed:\n  num_workers: 0\n  persistent_workers: true  # DPL601",
    },
    "shuffle with a sampler": {
        "main.py": FROM_COMMAND_LINE
        + "DataLoader([], sampler=DistributedSampler([]), **cfg['feed'])",
        "a.yaml": "feed:\n  shuffle: true  # DPL601",
        "b.yaml": "feed:\n  shuffle: false",
    },
    "inheritance, anchors and references": {
        "main.py": SCORE + FROM_COMMAND_LINE + "score(cfg, [])",
        "a.yaml": "x: &x\n  drop_last: true  # DPL602\nval:\n  <<: *x\n  batch_size: 4",
        "b.yaml": "_base_: c.yaml\nwhole: yes",
        "c.yaml": "whole: no\nval:\n  batch_size: 8\n  drop_last: ${whole}",
        "d.yaml": "val: {batch_size: 8, drop_last: '${oc.env:WHOLE}'}",
        "e.yaml": "val: {batch_size: 8, drop_last: !!python/object/apply:bool [1]}",
    },
    "json": {
        "main.py": SCORE + "score(json.load(open(input())), [])",
        "a.json": '{\n\t"val": {\n\t\t"batch_size": 8,\n\t\t"drop_last": true, "x": "DPL602"\n}}',
    },
    "toml": {
        "main.py": SCORE + "score(tomllib.load(open('a.toml', 'rb')), [])",
        "a.toml": "[train]\ndrop_last = true\n[val]\nbatch_size = 8\ndrop_last = true  # DPL602",
    },
    "merged over defaults": {
        "main.py": SCORE + "parts = OmegaConf.load('base.yaml'), OmegaConf.load(input())\n"
        "score(OmegaConf.to_container(OmegaConf.merge(*parts, OmegaConf.from_cli())), [])",
        "base.yaml": KEEPS,
        "c/a.yaml": "val:\n  drop_last: true  # DPL602",
    },
    "the code replaces the setting": {
        "main.py": SCORE
        + "def mend(c):\n    c['val']['drop_last'] = False"
        + FROM_COMMAND_LINE
        + "mend(cfg)\nscore(cfg, [])",
        "a.yaml": DROPS.replace("# DPL602", ""),
    },
    "an attribute dict": {
        "main.py": "from easydict import EasyDict\ncfg = EasyDict(yaml.safe_load(open(input())))\n"
        "val_loader = DataLoader([], cfg.val.batch_size, drop_last=cfg.val.get('drop_last'))",
        "a.yaml": DROPS,
    },
    "a namespace that is filled key by key": {
        "main.py": """
            def converted(config):
                made = argparse.Namespace()
                for key, value in config.items():
                    setattr(made, key, converted(value) if isinstance(value, dict) else value)
                return made
            cfg = converted(yaml.safe_load(open(input())))
            val_loader = DataLoader([], cfg.val.batch_size, drop_last=cfg.val.drop_last)
            """,
        "a.yaml": DROPS,
    },
    **{
        f"arguments that are filled {how}": {
            "main.py": "parser = argparse.ArgumentParser()\n"
            "parser.add_argument('--drop_last', action='store_true')\nargs = parser.parse_args()\n"
            f"cfg = yaml.safe_load(open(args.config))\n{code}\n"
            "val_loader = DataLoader([], 8, drop_last=args.drop_last)",
            "a.yaml": "drop_last: true" + "  # DPL602" * is_found,
        }
        for how, code, is_found in [
            ("in a loop", "for k, v in cfg.items(): setattr(args, k, v)", True),
            ("by key", "held = args.__dict__\nfor k, v in cfg.items(): held[k] = v", True),
            (
                "after a helper has parsed them",
                "def parse(): return parser.parse_args()\nargs = parse()\nvars(args).update(cfg)",
                True,
            ),
            (
                "if known",
                "for k, v in cfg.items():\n if hasattr(args, k): setattr(args, k, v)",
                True,
            ),
            ("at once", "vars(args).update(cfg)", True),
            ("as defaults", "parser.set_defaults(**cfg)\nargs = parser.parse_args()", True),
            ("in part", "for k, v in cfg.items():\n if k not in args: setattr(args, k, v)", False),
            ("and changed", "vars(args).update(cfg)\ndef f(a): a.drop_last=0\nf(args)", False),
        ]
    },
    "persistent workers miss a change": {
        "main.py": FROM_COMMAND_LINE
        + dedent("""
            class Rows(Dataset):
                def __getitem__(self, i): return self.rows[i][:self.size]
            rows = Rows()
            loader = DataLoader(rows, **cfg["feed"])
            for epoch in range(9):
                rows.size = epoch
                for batch in loader: batch.sum().backward()
            """),
        "a.yaml": "feed: {num_workers: 4, persistent_workers: false}",
        "b.yaml": "feed: {num_workers: 4, persistent_workers: true}  # DPL204",
    },
    "a stream's split is turned off": {
        "main.py": FROM_COMMAND_LINE
        + dedent("""
            class Lines(IterableDataset):
                def __init__(self, split): self.split = split
                def __iter__(self):
                    info = torch.utils.data.get_worker_info()
                    for n, line in enumerate(open("x")):
                        if self.split and n % info.num_workers != info.id: continue
                        yield line
            loader = DataLoader(Lines(**cfg["lines"]), num_workers=4)
            """),
        "a.yaml": "lines: {split: true}",
        "b.yaml": "lines: {split: false}  # DPL202",
    },
    "a config picks the sampler": {
        "main.py": FROM_COMMAND_LINE
        + dedent("""
            KINDS = {"ranks": DistributedSampler, "random": torch.utils.data.RandomSampler}
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
            for batch in DataLoader([], sampler=KINDS[cfg["sampler"]]([])):
                model(batch).backward()
            """),
        "a.yaml": "sampler: ranks",
        "b.yaml": "sampler: random  # DPL401",
    },
    "yacs": {
        "main.py": "from defaults import get\ncfg = get(input())\n"
        "val_loader = DataLoader([], cfg.VAL.SIZE, drop_last=cfg.VAL.DROP_LAST)",
        "defaults.py": """
            from yacs.config import CfgNode as CN
            _C = CN()
            _C.VAL = CN()
            _C.VAL.SIZE = 1
            _C.VAL.DROP_LAST = False
            def get(path):
                config = _C.clone()
                config.merge_from_file(path)
                return config
            """,
        "c/a.yaml": "VAL:\n  SIZE: 8\n  DROP_LAST: True  # DPL602",
        "c/b.yaml": "VAL:\n  DROP_LAST: True",
    },
    "a device for a dataset": {
        "main.py": MOVING.format("")
        + FROM_COMMAND_LINE
        + "DataLoader(Rows(cfg['where']), num_workers=cfg['n'])",
        "a.yaml": "where: cuda  # DPL101 DPL102\nn: 4",
    },
    "only one of the classes uses its device": {
        "main.py": MOVING.format("")
        + "class Plain(Dataset):\n    def __init__(self, device): pass"
        + HYDRA
        + "    DataLoader(hydra.utils.instantiate(cfg.data))",
        "conf/base.yaml": "defaults: [data: a]",
        "conf/data/a.yaml": "_target_: main.Plain\ndevice: cuda",
        "conf/data/b.yaml": "_target_: main.Rows\ndevice: cuda  # DPL101",
    },
    "no experiment has a device and workers": {
        "main.py": MOVING.format("  # DPL101")
        + FROM_COMMAND_LINE
        + "DataLoader(Rows(cfg['device']), num_workers=cfg['n'])",
        "a.yaml": "device: cuda\nn: 0",
        "b.yaml": "device: cpu\nn: 4",
    },
    "every experiment stays on the CPU": {
        "main.py": MOVING.format("") + FROM_COMMAND_LINE + "DataLoader(Rows(cfg['device']))",
        "a.yaml": "device: cpu",
        "other.yaml": "labels: [a, b]",
    },
    "an unreadable experiment excuses nothing": {
        "main.py": MOVING.format("  # DPL101") + FROM_COMMAND_LINE + "Rows(cfg['device'])",
        "a.yaml": "device: cpu",
        "b.yaml": "device: [cuda",
    },
    "hydra can be asked for workers": {
        "main.py": "class Lines(IterableDataset):  # DPL202\n"
        "    def __iter__(self): yield from open('rows.txt')\n"
        + HYDRA
        + "    DataLoader(Lines(), num_workers=cfg.workers)",
        "conf/base.yaml": "workers: 0",
    },
    "hydra's groups": {
        "main.py": SCORE + HYDRA + "    score(cfg, [])",
        "conf/base.yaml": "defaults:\n  - val: small\n  - _self_\n  - experiment: null",
        "conf/val/small.yaml": "batch_size: 8",
        "conf/val/fast.yaml": "defaults: [small]\ndrop_last: true  # DPL602",
        "conf/experiment/x.yaml": "# @package _global_\nval:\n  drop_last: true  # DPL602",
    },
    "hydra builds a transform": {
        "main.py": HYDRA + "    hydra.utils.instantiate(cfg.data)",
        "rows.py": """
            class Rows(Dataset):
                def __init__(self, change): self.change = change
                def __getitem__(self, i): return self.change(self.x[i])
            """,
        "aug.py": "class Up:\n    def __call__(self, x): return x.cuda()  # DPL101\n"
        "class Unused:\n    def __call__(self, x): return x.cuda()",
        "conf/base.yaml": "data:\n  _target_: rows.Rows\n  change: {_target_: aug.Up}",
    },
    "two sections each build the transform": {
        "main.py": HYDRA + "    hydra.utils.instantiate(cfg.data)",
        "rows.py": """
            class Rows(Dataset):
                def __init__(self, change): self.change = change
                def __getitem__(self, i): return self.change(self.x[i])
            """,
        "aug.py": "class Up:\n    def __call__(self, x): return x.cuda()  # DPL101",
        "conf/base.yaml": "data: {_target_: rows.Rows, change: {_target_: aug.Up}}\n"
        "more: {_target_: rows.Rows, change: {_target_: aug.Up}}",
    },
    "hydra builds a loader": {
        "main.py": HYDRA + "    train_feed = hydra.utils.instantiate(cfg.feed, dataset=[])\n"
        "    val_feed = hydra.utils.instantiate(cfg.feed, dataset=[])",
        "conf/base.yaml": "feed:\n  _target_: torch.utils.data.DataLoader\n  batch_size: 8\n"
        "  drop_last: true  # DPL602",
    },
    "the call replaces an argument": {
        "main.py": HYDRA + "    val_feed = hydra.utils.instantiate(cfg.feed, [], drop_last=False)",
        "conf/base.yaml": "feed: {_target_: torch.utils.data.DataLoader, batch_size: 8, "
        "drop_last: true}",
    },
    "a partial loader": {
        "main.py": HYDRA + "    make = hydra.utils.instantiate(cfg.feed)\n"
        "    make([], sampler=DistributedSampler([]))",
        "conf/base.yaml": "feed:\n  _target_: torch.utils.data.DataLoader\n  _partial_: true\n"
        "  shuffle: true  # DPL601",
    },
    "hydra builds a trainer": {
        "main.py": MODULE + HYDRA + "    trainer = hydra.utils.instantiate(cfg.trainer)\n"
        "    trainer.fit(None, datamodule=hydra.utils.instantiate(cfg.data))",
        "conf/base.yaml": "defaults: [trainer: one]\ndata:\n  _target_: main.Leaves\n"
        "  drop_last: true  # DPL602",
        "conf/trainer/one.yaml": "_target_: lightning.Trainer\ndevices: 1",
        "conf/trainer/two.yaml": "defaults: [one]\ndevices: 2\nstrategy: ddp\n"
        "use_distributed_sampler: false  # DPL401",
    },
    "LightningCLI with a class path": {
        "main.py": "from lightning.pytorch.cli import LightningCLI\nLightningCLI()",
        "leaves.py": MODULE,
        "a.yaml": "data:\n  class_path: leaves.Leaves\n  init_args:\n"
        "    drop_last: true  # DPL602\n"
        "trainer:\n  devices: 2\n  strategy: ddp\n  use_distributed_sampler: false  # DPL401",
    },
    "LightningCLI with a class that a demonstration also builds": {
        "main.py": "from lightning.pytorch.cli import LightningCLI\nLightningCLI()",
        "leaves.py": MODULE + "if __name__ == '__main__':\n    Leaves(**given).val_dataloader()",
        "a.yaml": "data:\n  class_path: leaves.Leaves\n  init_args:\n    drop_last: true  # DPL602",
    },
    "LightningCLI with a class": {
        "main.py": MODULE + "from lightning.pytorch.cli import LightningCLI\n"
        "LightningCLI(None, Leaves)",
        "a.yaml": "data:\n  drop_last: true  # DPL602",
    },
    "target and params": {
        "main.py": MODULE,
        "a.yaml": "data:\n  target: main.Leaves\n  params:\n    drop_last: true  # DPL602",
        "b.yaml": "data:\n  target: main.Leaves\n  params:\n    drop_last: false",
    },
    "mmengine over a base that is installed": {
        "configs/a.py": """\
            # bare
            _base_ = ["mmdet::_base_/runtime.py"]
            train_dataloader = dict(sampler=dict(type="DefaultSampler"), dataset=dict())
            val_dataloader = dict(batch_size=8, drop_last=True, dataset=dict())  # DPL602
            default_hooks = dict(sampler_seed=None)  # DPL402
            """,
        "configs/by_iterations.py": """\
            # bare
            train_dataloader = dict(sampler=dict(type="DefaultSampler"), dataset=dict())
            train_cfg = dict(by_epoch=False)
            default_hooks = dict(sampler_seed=None)
            """,
    },
    "mmengine with the sampler in a base that is installed": {
        "configs/a.py": """\
            # bare
            _base_ = ["mmdet::_base_/runtime.py"]
            train_dataloader = dict(batch_size=8, dataset=dict())
            train_cfg = dict(max_epochs=12)
            default_hooks = dict(sampler_seed=None)  # DPL402
            """,
    },
    "mmengine with the hook and the loader in two bases": {
        "configs/runtime.py": "# bare\ndefault_hooks = dict(sampler_seed=None)  # DPL402",
        "configs/data.py": """\
            # bare
            train_dataloader = dict(sampler=dict(type="DefaultSampler"), dataset=dict())
            """,
        "configs/a.py": """\
            # bare
            _base_ = ["runtime.py", "data.py"]
            train_cfg = dict(max_epochs=12)
            """,
    },
    "a section out of sight that is spread": {
        "main.py": """
            cfg = reparse(yaml.safe_load(open("a.yaml")))
            loader = DataLoader([], **cfg.feed)
            """,
        "a.yaml": "feed:\n  num_workers: 0\n  persistent_workers: true  # DPL601",
    },
    "a section of a JSON file out of sight": {
        "main.py": """
            given = json.load(open(input()))
            cfg = reparse(given)
            loader = DataLoader(given["rows"], **cfg.feed)
            """,
        "a.json": '{"rows": [], "feed": {"num_workers": 0,\n'
        '"persistent_workers": true}}  // DPL601',
    },
    "a section out of sight that is asked with a default": {
        "main.py": """
            cfg = reparse(yaml.safe_load(open("a.yaml")))
            val_loader = DataLoader([], batch_size=8, drop_last=cfg.val.get("drop_last", False))
            """,
        "a.yaml": DROPS,
    },
    "sections under the subcommand": {
        "main.py": MODULE + "L.pytorch.cli.LightningCLI(datamodule_class=Leaves)",
        "a.yaml": "fit:\n  trainer:\n    use_distributed_sampler: false  # DPL401",
    },
    "mmcv's data section": {
        "configs/base.py": """\
            # bare
            data = dict(samples_per_gpu=2, workers_per_gpu=2, persistent_workers=True)
            """,
        "configs/a.py": """\
            # bare
            _base_ = "base.py"
            data = dict(workers_per_gpu=0)  # DPL601
            """,
        "configs/b.py": """\
            # bare
            _base_ = "base.py"
            data = dict(
                train_dataloader=dict(drop_last=True),
                val_dataloader=dict(samples_per_gpu=8, drop_last=True),  # DPL602
                test_dataloader=dict(samples_per_gpu=1, drop_last=True),
            )
            """,
    },
    "the settings of a Hugging Face Trainer": {
        "main.py": """
            from transformers import Trainer, TrainingArguments
            settings = TrainingArguments(**yaml.safe_load(open(input()))["run"])
            Trainer(model, settings, train_dataset=a, eval_dataset=b, compute_metrics=score)
            """,
        "c/a.yaml": "run:\n  dataloader_drop_last: true  # DPL602",
        "c/b.yaml": "run:\n  dataloader_persistent_workers: true  # DPL601",
        "c/c.yaml": "run: {dataloader_persistent_workers: true, dataloader_num_workers: 2}",
    },
    "a flag that turns the distributed sampler off": {
        "main.py": """
            cfg = yaml.safe_load(open(input()))
            model = torch.nn.parallel.DistributedDataParallel(net)
            data = torch.utils.data.TensorDataset(rows)
            order = DistributedSampler(data, shuffle=False) if cfg["data"]["distributed"] else None
            for batch in DataLoader(data, sampler=order):
                model(batch).backward()
            """,
        "c/a.yaml": "data:\n  distributed: false  # DPL401",
        "c/b.yaml": "data:\n  distributed: true",
    },
    "a flag that picks the loader without a sampler, in a job that asks for its size": {
        "main.py": """
            cfg = yaml.safe_load(open(input()))
            if torch.distributed.is_initialized():
                model = torch.nn.parallel.DistributedDataParallel(model)
            data = torch.utils.data.TensorDataset(rows)
            if cfg["ddp"] and cfg["split"]:
                loader = DataLoader(data, sampler=DistributedSampler(data, shuffle=False))
            else:
                loader = DataLoader(data)
            for batch in loader:
                model(batch).backward()
            """,
        "c/a.yaml": "ddp: false\nsplit: true",
    },
    "partial loaders in a mapping": {
        "main.py": """
            class Data(L.LightningDataModule):
                def __init__(self, loader):
                    self.loader = loader
                def val_dataloader(self):
                    return self.loader["val"](dataset=self.rows)
            """
        + indent(HYDRA + "    hydra.utils.instantiate(cfg.data)", " " * 12),
        "conf/base.yaml": """\
            data:
              _target_: main.Data
              loader:
                val:
                  _target_: torch.utils.data.DataLoader
                  _partial_: true
                  batch_size: 8
                  drop_last: true  # DPL602
            """,
    },
    "one flag for the model and the sampler": {
        "main.py": """
            cfg = yaml.safe_load(open(input()))
            model = torch.nn.parallel.DistributedDataParallel(net) if cfg["ddp"] else net
            data = torch.utils.data.TensorDataset(rows)
            order = DistributedSampler(data, shuffle=False) if cfg["ddp"] else None
            for batch in DataLoader(data, sampler=order):
                model(batch).backward()
            """,
        "c/a.yaml": "ddp: false",
    },
    "mmengine without spaces": {
        "configs/a.py": """\
            # bare
            val_dataloader=dict(batch_size=8, drop_last=True, dataset=dict())  # DPL602
            """,
    },
    "a Trainer for testing beside that of the command line": {
        "data.py": MODULE,
        "main.py": """
            from lightning.pytorch.cli import LightningCLI
            from data import Leaves
            LightningCLI(datamodule_class=Leaves)
            """,
        "score.py": """
            from data import Leaves
            L.Trainer(gpus=1).test(model, datamodule=Leaves([]))
            """,
        "a.yaml": "trainer:\n  accelerator: ddp\n  replace_sampler_ddp: false  # DPL401",
    },
    "a class that a config names and fills out of sight": {
        "main.py": """
            cfg = reparse(yaml.safe_load(open("a.yaml")))
            class Feed:
                def __init__(self, workers=0, keep=False):
                    self.loader = DataLoader([], num_workers=workers, persistent_workers=keep)
            """,
        "a.yaml": "name: Feed\nkeep: true\nworkers: 0  # DPL601",
        "b.yaml": "name: Feed\nkeep: true\nworkers: 4",
    },
    "mmengine": {
        "configs/_base_/data.py": """\
            # bare
            workers = 4
            train_dataloader = dict(
                num_workers=workers, persistent_workers=True, drop_last=True, dataset=dict())
            val_dataloader = dict(batch_size=8, dataset=dict(type="Rows"))
            """,
        "configs/a.py": """\
            # bare
            _base_ = ["_base_/data.py"]
            train_dataloader = dict(num_workers=0)  # DPL601
            val_dataloader = dict(drop_last=True)  # DPL602
            """,
        "configs/b.py": """\
            # bare
            _base_ = ["_base_/data.py"]
            train_dataloader = dict(
                batch_size=8, sampler=dict(), batch_sampler=dict(), drop_last=False)
            val_dataloader = dict(_delete_=True, drop_last=True, dataset=dict())
            """,
        "configs/c.py": """\
            # bare
            _base_ = "mmdet::unknown.py"
            train_dataloader = dict(persistent_workers=True, dataset=dict())
            """,
    },
}
CASES["inheritance, anchors and references"]["b.yaml"] += "  # DPL602"


def write(workspace, files):
    for name, text in files.items():
        is_code = name.endswith(".py") and "# bare" not in text
        workspace.write(name, HEADER * is_code + dedent(text) + "\n")


@pytest.mark.parametrize("name", CASES)
def test_case(workspace, name):
    write(workspace, CASES[name])
    expected = [
        (file, row, code)
        for file in CASES[name]
        for row, line in enumerate((workspace.root / file).read_text().split("\n"), 1)
        for code in re.findall(r"DPL\d+", line)
    ]
    assert sorted(workspace.places("--no-cache")) == sorted(expected)


@pytest.fixture
def dropping(workspace):
    write(workspace, CASES["experiments"] | {"c/c.yaml": KEEPS})
    return workspace


FOUND = [("c/b.yaml", 3, "DPL602")]


@pytest.mark.parametrize(
    ("path", "expected"),
    [("main.py", FOUND), ("c/b.yaml", FOUND), ("c", FOUND), ("c/a.yaml", [])],
)
def test_a_check_of_either_file_shows_the_finding(dropping, path, expected):
    assert dropping.places("--force-exclude", path) == expected


def test_a_python_config_is_checked_by_itself(workspace):
    code = "from mmengine import Config" + SCORE + "score(Config.fromfile(input()), [])"
    config = "# bare\nval = dict(batch_size=8, drop_last=True)"
    write(workspace, {"main.py": code, "configs/a.py": config})
    assert workspace.places("configs/a.py") == [("configs/a.py", 2, "DPL602")]
    workspace.write("configs/a.py", config + "  # dplint: ignore[DPL602]\n")
    assert workspace.places("configs/a.py") == []


def test_the_code_is_shown_too_and_nothing_is_fixed(dropping):
    before = {path: path.read_bytes() for path in dropping.root.rglob("*.*")}
    shown = dropping.run("fix", "--unsafe-fixes", "--no-cache", ".", "c/b.yaml").stdout
    assert "drop_last: true" in shown
    assert "val_loader = DataLoader" in shown
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("c/b.yaml", "# DPL602", "# dplint: ignore[DPL602]"),
        ("c/b.yaml", "  drop_last", "  # dplint: ignore[DPL602]\n  drop_last"),
        ("c/b.yaml", "val:", "# dplint: file-ignore[DPL602]\nval:"),
        ("main.py", '"val"])', '"val"])  # dplint: ignore[DPL602]'),
        ("c/b.yaml", "true", "false"),
    ],
)
def test_a_comment_or_an_edit_ends_a_stored_finding(dropping, file, old, new):
    assert dropping.places() == FOUND
    dropping.write(file, (dropping.root / file).read_text().replace(old, new))
    assert dropping.places() == []


def test_a_new_experiment_is_noticed_by_the_cache(dropping):
    assert dropping.places() == FOUND
    dropping.write("c/d.yaml", DROPS)
    assert dropping.places() == [*FOUND, ("c/d.yaml", 3, "DPL602")]


def test_the_baseline_holds_it_and_lets_it_go(dropping):
    for _ in range(2):
        assert "1 finding" in dropping.run("check", "--write-baseline", "b.json").stderr
    dropping.write("dplint.toml", 'baseline = "b.json"')
    assert dropping.places() == dropping.places("c/b.yaml") == dropping.places("main.py") == []
    dropping.write("c/d.yaml", DROPS)
    assert dropping.places() == [("c/d.yaml", 3, "DPL602")]
    for name in ("c/b.yaml", "c/d.yaml"):
        dropping.write(name, KEEPS)
    assert "0 findings" in dropping.run("check", "--write-baseline", "b.json").stderr


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("read-configs = false", []),
        ('configs = ["c/a.yaml"]', []),
        ('configs = ["c/*.yaml", "!c/a.yaml"]', FOUND),
        ('config-overrides = ["val.drop_last=false"]', []),
        ('config-overrides = ["val.batch_size=4"]', [*FOUND, ("c/one.yaml", 1, "DPL602")]),
        (
            'configs = ["c/a.yaml"]\nconfig-overrides = ["+val.drop_last=true"]',
            [("main.py", 8, "DPL602")],
        ),
        ('exclude = ["c"]', []),
        ('per-file-ignores = {"b.yaml" = ["DPL602"]}', []),
    ],
)
def test_settings(dropping, settings, expected):
    dropping.write("dplint.toml", settings)
    assert dropping.places() == expected


def test_an_override_picks_one_of_hydras_options(workspace):
    write(workspace, CASES["hydra's groups"])
    workspace.write("dplint.toml", 'config-overrides = ["val=small"]')
    assert workspace.places() == [("conf/experiment/x.yaml", 3, "DPL602")]


@pytest.mark.parametrize(
    "settings", ["configs = []", 'config-overrides = ["a"]', "read-configs = 0"]
)
def test_wrong_settings_are_refused(dropping, settings):
    dropping.write("dplint.toml", settings)
    result = dropping.run("check")
    assert (result.exit_code, settings.split()[0] in result.stderr) == (2, True)


def test_a_refused_config_is_named_and_the_others_are_checked(dropping):
    dropping.write("c/loop.yaml", "val: &v\n  again: *v\n")
    for _ in range(2):  # The second is from the cache.
        result = dropping.run("check", "--output-format", "concise")
        assert "c/loop.yaml:2:3" in result.stderr
        assert "inside its own anchor" in result.stderr
        assert result.stdout.startswith("c/b.yaml:3:3")


def test_data_in_json_is_not_taken_for_configs(workspace):
    rows = """
        class Rows(Dataset):
            def __init__(self, device): self.device, self.rows = device, json.load(open("l.json"))
            def __getitem__(self, i): return torch.tensor(self.rows[i]).to(self.device)
        DataLoader(Rows(json.load(open(input()))["device"]))
        """
    write(workspace, {"main.py": rows, "a.json": '{"device": "cpu"}', "l.json": "[1]"})
    workspace.write("boxes.json", str([1000] * 100_000))
    result = workspace.run("check")
    assert (result.exit_code, "warning" in result.stderr) == (0, False)


def test_the_one_bad_experiment_among_hundreds_is_found(dropping):
    for number in range(200):
        dropping.write(f"c/e{number}.yaml", f"name: e{number}\n" + KEEPS.replace("8", str(number)))
    assert dropping.places() == FOUND


@pytest.mark.parametrize(("value", "severities"), [("true", ["error"]), ("false", [])])
def test_an_entry_of_a_loaded_dict_settles_a_warning(workspace, value, severities):
    code = """\
        import torch, yaml
        settings = yaml.safe_load(open("a.yaml"))
        loader = torch.utils.data.DataLoader(data, 8, drop_last=settings["data"]["strict"])
        with torch.no_grad():
            model.eval()
            for x, y in loader:
                hits += (model(x).argmax(1) == y).sum()
    """
    workspace.write("score.py", code)
    workspace.write("a.yaml", f"data:\n  strict: {value}\n")
    assert [each["severity"] for each in workspace.findings("--select", "DPL602")] == severities


FILLED = """
    from yacs.config import CfgNode as CN
    def fill(cfg):
        cfg.val = CN()
        cfg.val.drop_last = {default}
        return cfg
    {making}
    cfg.merge_from_file("a.yaml")
    val_loader = DataLoader([], 8, drop_last=cfg.val.drop_last)
    with torch.no_grad():
        model.eval()
        for x, y in val_loader:
            hits += (model(x).argmax(1) == y).sum()
"""


@pytest.mark.parametrize("making", ["cfg = fill(CN())", "cfg = CN(); fill(cfg)"])
@pytest.mark.parametrize(("default", "found"), [(True, []), (False, [("a.yaml", 2, "DPL602")])])
def test_a_file_overrides_the_defaults_that_a_function_fills_in(workspace, making, default, found):
    code = FILLED.format(making=making, default=default)
    write(workspace, {"main.py": code, "a.yaml": f"val:\n  drop_last: {not default}\n"})
    assert workspace.places("--select", "DPL602") == found


@pytest.mark.parametrize(("value", "found"), [("true", 1), ("false", 0)])
def test_a_config_settles_whether_a_sampler_needs_the_epoch(workspace, value, found):
    code = """
        cfg = yaml.safe_load(open("a.yaml"))
        loader = DataLoader(rows, sampler=DistributedSampler(rows, shuffle=cfg["shuffle"]))
        for epoch in range(9):
            for batch in loader:
                model(batch).backward()
    """
    write(workspace, {"main.py": code, "a.yaml": f"shuffle: {value}\n"})
    assert len(workspace.places("--select", "DPL402")) == found


@pytest.mark.parametrize(
    ("trainer", "found"), [("strategy: ddp", ["stream.py"]), ("devices: 1", [])]
)
def test_a_stream_needs_the_rank_if_only_a_config_asks_for_ddp(workspace, trainer, found):
    stream = """
        class Rows(IterableDataset):
            def __iter__(self):
                worker = torch.utils.data.get_worker_info()
                yield from self.rows[worker.id :: worker.num_workers]
    """
    main = """
        from lightning.pytorch.cli import LightningCLI
        from stream import Rows
        class Data(L.LightningDataModule):
            def train_dataloader(self):
                return DataLoader(Rows(), num_workers=2)
        LightningCLI(datamodule_class=Data)
    """
    write(workspace, {"main.py": main, "stream.py": stream, "a.yaml": f"trainer:\n  {trainer}\n"})
    assert [file for file, *_ in workspace.places("--select", "DPL202")] == found


@pytest.mark.parametrize(("setting", "severities"), [("workers: 4", []), ("other: 4", ["warning"])])
def test_a_default_that_a_function_fills_in_proves_nothing(workspace, setting, severities):
    code = """
        from yacs.config import CfgNode as CN
        def fill(cfg):
            cfg.workers = 0
            return cfg
        cfg = fill(CN())
        cfg.merge_from_file("a.yaml")
    """
    write(workspace, {"main.py": dedent(code) + PERSISTENT, "a.yaml": setting})
    assert [each["severity"] for each in workspace.findings("--select", "DPL601")] == severities


RESAMPLED = """
class Rows(Dataset):
    def __len__(self):
        return 3
    def __getitem__(self, i):
        return i * self.scale
rows = Rows()
loader = DataLoader(rows, {})
for epoch in range(3):
    rows.scale = epoch
    for batch in loader:
        model(batch).backward()
"""


@pytest.mark.parametrize("persists", [False, True])
@pytest.mark.parametrize(
    "given", ["**cfg.loader", "num_workers=2, persistent_workers=cfg.loader.persistent_workers"]
)
def test_a_namesake_settles_whether_workers_persist(workspace, given, persists):
    config = f"loader:\n  num_workers: 2\n  persistent_workers: {persists}"
    write(workspace, {"main.py": UNSEEN + RESAMPLED.format(given), "configs/a.yaml": config})
    found = workspace.places("--no-cache", "--select", "DPL204")
    assert [code for _, _, code in found] == ["DPL204"] * persists


@pytest.mark.parametrize(("target", "count"), [("main.Job", 1), ("other.Trial", 0), ("a.Jo", 0)])
def test_a_config_that_names_another_job_is_not_for_this_script(workspace, target, count):
    script = f"class Job:\n    def __init__(self, cfg):\n        {PERSISTENT}{HYDRA}    Job(cfg)\n"
    configs = {"conf/base.yaml": "workers: 2", "conf/a.yaml": f"_target_: {target}\nworkers: 0"}
    write(workspace, {"main.py": script, **configs})
    assert len(workspace.places("--select", "DPL601")) == count


def codes(workspace, code, config):
    write(workspace, {"main.py": code, "configs/a.yaml": config})
    return [code for _, _, code in workspace.places("--select", "DPL601,DPL602")]


@pytest.mark.parametrize(("drops", "found"), [("false", []), ("true", ["DPL602"])])
def test_a_merge_does_not_make_any_setting_an_option(workspace, drops, found):
    code = """
def merge(base, other):
    merged = dict(base)
    for key in other:
        merged[key] = other[key]
    return merged
val_options = merge(cfg["val"], cfg["more"])
val_loader = DataLoader([], **val_options)
"""
    config = f"val: {{batch_size: 8, drop_last: {drops}}}\nmore: {{timeout: 5}}"
    assert codes(workspace, FROM_COMMAND_LINE + code, config) == found


@pytest.mark.parametrize(("drops", "found"), [("false", []), ("true", ["DPL602"])])
def test_a_list_holds_no_options(workspace, drops, found):
    code = """
merged = {}
for key in cfg:
    merged[key] = cfg[key]
val_loader = DataLoader([], **merged["val"])
"""
    config = f"val: {{batch_size: 8, drop_last: {drops}}}\nworkflow: [train, 2]"
    assert codes(workspace, FROM_COMMAND_LINE + code, config) == found


@pytest.mark.parametrize(("named", "found"), [("drop_last", []), ("seed=0", ["DPL602"])])
def test_a_named_parameter_takes_its_setting_out_of_a_spread(workspace, named, found):
    code = f"""
def score(rows, {named}, **options):
    val_loader = DataLoader(rows, **{{"drop_last": False, **options}})
score([], **cfg["val"])
"""
    assert codes(workspace, FROM_COMMAND_LINE + code, DROPS) == found


@pytest.mark.parametrize(("more", "found"), [("", []), (", prefetch_factor: 2", ["DPL601"])])
def test_a_section_does_not_borrow_the_options_of_another(workspace, more, found):
    names = ("valid", "test")
    code = "".join(f"{name} = DataLoader([], **cfg.loaders.{name})\n" for name in names)
    config = f"""
loaders:
  train: {{num_workers: 2, prefetch_factor: 3}}
  valid: {{num_workers: 2, prefetch_factor: 3}}
  test: {{num_workers: 0{more}}}
"""
    assert codes(workspace, UNSEEN + code, config) == found


@pytest.mark.parametrize(
    ("code", "setting", "found"),
    [
        ("", "", []),
        ("", "gpu_list: [0]", ["DPL601"]),
        ("def prepare(config): config.gpu_list = [0]", "", ["DPL601"]),
        ("parser.add_argument('--gpu-list')", "", ["DPL601"]),
    ],
)
def test_a_config_is_no_guess_for_a_function_that_needs_more(workspace, code, setting, found):
    function = """
def set_up(config, rows, rank):
    loader = DataLoader(rows, sampler=DistributedSampler(rows), **config.loader)
    return loader, config.gpu_list[rank]
"""
    assert codes(workspace, function + code, f"loader: {{shuffle: true}}\n{setting}") == found
