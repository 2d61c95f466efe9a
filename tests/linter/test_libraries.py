"""The rows of dplint/libraries, against the libraries that are installed.

Sources are read and not imported where that is enough, which is quicker and needs none of a
library's own dependencies. To check another library, put it on the path.
"""

import ast
import importlib
import importlib.util
import inspect
import pkgutil
import re
import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path

import pytest

from dplint import libraries
from dplint.libraries import devices, objects, options
from dplint.libraries.names import Names

REQUIRED = (
    *("torch", "lightning", "ignite", "accelerate", "transformers", "datasets", "webdataset"),
    *("torchdata", "numpy"),
)
COMPILED = {*sys.stdlib_module_names, "torch", "numpy", "lmdb", "h5py"}
"""Some of their names are in no Python source."""
UNREAD = {"models", "tests", "testing", "_inductor", "_dynamo", "onnx", "_export", "fx", "ao"}
FORMER = {"torchdata": "FSSpecFileLister S3FileLister"} | dict.fromkeys(
    ("lightning", "lightning_fabric", "pytorch_lightning"), "Trainer.from_argparse_args"
)
"""Names of earlier releases, which projects still use."""
FORWARDS = {
    ("webdataset", "WebLoader"): ("torch", "DataLoader"),
    ("torch_geometric", "data.NeighborSampler"): ("torch_geometric", "loader.NeighborSampler"),
}
"""They hand all their arguments to another class."""
DEFINITION = re.compile(rb"\n[ ]*(?:def|class) (\w+)|\n(?: {4}(?=[A-Z_]+ = ))?(\w+) ?[=:]")


def parts_of(value, seen):
    """Every object in a table, however it is nested."""
    if id(value) in seen:
        return
    seen[id(value)] = value
    if isinstance(value, dict):
        inner = [*value, *value.values()]
    elif isinstance(value, tuple | list | set | frozenset):
        inner = value
    else:
        inner = vars(value).values() if type(value).__module__.startswith("dplint.") else ()
    for each in inner:
        parts_of(each, seen)


def all_rows():
    found = (f"dplint.libraries.{each.name}" for each in pkgutil.iter_modules(libraries.__path__))
    seen = {}
    for module in (libraries, *map(importlib.import_module, found)):
        for value in vars(module).values():
            parts_of(value, seen)
    return list(seen.values())


ROWS = all_rows()


def entries_of(names):
    """Each as its packages and its ending. One of the packages is enough to have it."""
    pairs = (each.split(":") for each in names._entries)
    return [(tuple(p.split("|")), ending) for p, ending in pairs if p != "declared"]


def by_package(items):
    """Groups what starts with some packages under each of them."""
    found = defaultdict(list)
    for item in dict.fromkeys(items):
        for package in item[0]:
            found[package].append(item)
    return found


NAMES = by_package(e for row in ROWS if isinstance(row, Names) for e in entries_of(row))
ORDERS = by_package(
    [
        *(
            (*entry, row.order)
            for row in ROWS
            if isinstance(row, tuple) and {"names", "order"} <= {*getattr(row, "_fields", ())}
            for entry in entries_of(row.names)
        ),
        *(
            (*entry, (*[""] * kept.position, name))
            for name, kept in objects.KEPT.items()
            for entry in entries_of(kept.names)
            if entry[1] != "compile"  # It calls its `module` `model`, and takes it by position.
        ),
    ]
)


def is_installed(package):
    return importlib.util.find_spec(package) is not None


def installed(table):
    return sorted(each for each in table if is_installed(each))


@cache
def files_defining(package):
    found = defaultdict(list)
    for root in importlib.util.find_spec(package).submodule_search_locations or ():
        for path in sorted(Path(root).rglob("*.py"), key=lambda each: len(each.parts)):
            if UNREAD.isdisjoint(path.relative_to(root).parts):
                for name in {a or b for a, b in DEFINITION.findall(b"\n" + path.read_bytes())}:
                    found[name.decode()].append(path)
    return found


def sources_of(package, ending):
    """The files that define the last part, and whose path or text has the other parts."""
    *owners, name = ending.replace("()", "").split(".")
    paths = files_defining(package).get(name, ())
    return [p for p in paths if all(o in str(p) or p in files_defining(package)[o] for o in owners)]


def imported(package, ending):
    """An ending may leave out the inner modules, or the class of a method."""
    if package not in COMPILED:
        return None
    top = importlib.import_module(package)
    inner = [module for name, module in list(sys.modules.items()) if name.startswith(f"{package}.")]
    classes = [each for each in vars(top).values() if isinstance(each, type)]
    for owner in (top, getattr(top, "random", top), *inner, *classes):
        with suppress(AttributeError):
            return reduce(inspect.getattr_static, ending.split("."), owner)
    return None


def exists(package, ending):
    ending = ending.partition("()")[0]  # What follows is a member of the call's result.
    return ending == "*" or imported(package, ending) is not None or sources_of(package, ending)


@cache
def tree_of(path):
    return ast.parse(path.read_bytes())


def definitions(package, ending):
    nodes = (node for path in sources_of(package, ending) for node in tree_of(path).body)
    return [each for each in nodes if getattr(each, "name", "") == ending.rpartition(".")[2]]


def lineage(package, ending):
    """The class and its bases. Those that the package lacks are torch's or transformers'."""
    package, ending = FORWARDS.get((package, ending), (package, ending))
    found = definitions(package, ending)[:1]
    for node in found:
        for base in getattr(node, "bases", ()):
            name = re.search(r"(\w+)(\[.*)?$", ast.unparse(base))[1].removeprefix("_Torch")
            homes = (package, "torch", "transformers")
            bases = (each for home in homes for each in definitions(home, name.lstrip("_")))
            own = (each for each in definitions(package, name) if each not in found)
            found += filter(
                None, [next(own, None) or next((b for b in bases if b not in found), None)]
            )
    return found


def members(package, ending):
    return {getattr(each, "name", "") for node in lineage(package, ending) for each in node.body}


def positional_parameters(package, ending):
    for node in lineage(package, ending):
        if isinstance(node, ast.FunctionDef):
            return [each.arg for each in node.args.args]
        for each in node.body:
            if getattr(each, "name", "") == "__init__" and each.args.args[1:]:
                return [each.arg for each in each.args.args[1:]]
    return []


def test_the_required_libraries_are_checked():
    assert {*REQUIRED} <= {*installed(NAMES)}
    assert {"torch", "transformers", "torchdata"} <= {*installed(ORDERS)}


@pytest.mark.parametrize("package", installed(NAMES))
def test_the_names_exist(package):
    missing = {
        ending
        for packages, ending in NAMES[package]
        if not any(not is_installed(each) or exists(each, ending) for each in packages)
    }
    assert sorted(missing - {*FORMER.get(package, "").split()}) == []


@pytest.mark.parametrize("package", installed(ORDERS))
def test_the_positions_match(package):
    wrong = {}
    for _, ending, order in ORDERS[package]:
        if ending not in FORMER.get(package, "").split():
            actual = positional_parameters(package, ending)
            padded = zip(order, [*actual, *[None] * len(order)], strict=False)
            if not actual or any(name not in ("", given) for name, given in padded):
                wrong[ending] = actual
    assert wrong == {}


@pytest.mark.parametrize(
    ("names", "base"),
    [
        (options.LIBRARY_STREAMS, "IterableDataset"),
        (options.LOADERS, "DataLoader"),
        (options.HF_TRAINERS, "Trainer"),
        (options.TRAINER_SETTINGS, "TrainingArguments"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_classes_are_of_their_kind(names, base):
    entries = [(p, e) for packages, e in entries_of(names) for p in packages if is_installed(p)]
    found = {entry: lineage(*entry) for entry in entries}
    classes = {k: v for k, v in found.items() if v and isinstance(v[0], ast.ClassDef)}
    others = [k for k, v in classes.items() if base not in {each.name for each in v}]
    assert classes
    assert others == []


def test_the_methods_exist():
    streams = members("datasets", "IterableDataset") | members("webdataset", "WebDataset")
    assert options.STREAM_METHODS - streams == set()
    assert {*devices.FORMATTERS} <= members("datasets", "Dataset")
    assert options.TRAINER_LOADER_HOOK in members("transformers", "Trainer")
    assert all(imported("torch", f"Tensor.{name}") for name in devices.BRING_BACK)
    for hooks in objects.HOOKS:
        for (package,), ending in entries_of(hooks.bases):
            if is_installed(package) and ending != "*":
                assert {*hooks.methods} <= members(package, ending)


def test_the_defaults_match():
    parameters = inspect.signature(imported("torch", "utils.data.DataLoader")).parameters
    actual = {name: parameters[name].default for name in options.DEFAULTS}
    assert actual | {"shuffle": bool(actual["shuffle"])} == options.DEFAULTS
    (settings,) = definitions("transformers", "TrainingArguments")
    fields = {n.target.id: ast.unparse(n) for n in settings.body if isinstance(n, ast.AnnAssign)}
    for name in ("num_workers", "pin_memory", "drop_last"):
        is_on = "default=True" in fields[options.TRAINER_OPTION_PREFIX + name]
        assert is_on == (name in options.TRAINER_DEFAULTS_ON)
