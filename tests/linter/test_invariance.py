"""Findings follow from the code: not from comments, unrelated files, file names or local names.

All cases of a rule lie side by side in one project, where each is unrelated code for the others.
"""

import ast
import builtins
import keyword
import random
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from dplint.pipeline import hints
from dplint.process.deep_stack import on_deep_stack
from dplint.workspace.targets import Wanted
from dplint.workspace.workspace import Workspace

ROOT = Path(__file__).parents[2]
TABLES = [
    each for each in sorted(ROOT.glob("tests/linter/rules/*.py")) if "CASES =" in each.read_text()
]
# Whatever the analysis may search for is spelled in its source.
WORDS = sorted(
    {
        word
        for folder in ("libraries", "pipeline", "checks")
        for file in (ROOT / "dplint" / folder).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for word in re.findall(r"[A-Za-z_][\w.]*", node.value) * (not node.value.endswith("."))
    }
)
# Lightning reads the name of a step's parameter, so that one is part of the code's meaning.
RESERVED = {"self", "cls", "_", "dataloader_iter", *dir(builtins), *keyword.kwlist}
FIXED_FILES = {"__init__", "conftest", "tests", "test", "src"}


def cases_in(table):
    """The name, the rule and the text of each, and the names of those that rest on a name."""
    module, found = runpy.run_path(str(table)), []
    for name, case in module["CASES"].items():
        recorder = SimpleNamespace(verify=lambda *both, name=name: found.append((name, *both)))
        module["test_case"](recorder, case)
    return found, module.get("BY_NAME", set())


def says_a_role(name):
    return bool(hints.TRAINING.search(name) or hints.EVALUATION.search(name))


def fresh(draw):
    return "".join(draw.choices("bjkqwxz", k=7))


def nodes_of(files):
    trees = (ast.parse(text) for name, text in files.items() if name.endswith(".py"))
    return [node for tree in trees for node in ast.walk(tree)]


def modules_of(files):
    return {part for name in files for part in name.removesuffix(".py").split("/")}


def in_strings(files):
    strings = [n.value for n in nodes_of(files) if isinstance(n, ast.Constant)]
    strings += (text for name, text in files.items() if not name.endswith(".py"))
    return set(re.findall(r"\w+", repr(strings).replace("\\n", " ")))


def replaced(text, names):
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def with_text(files, draw):
    """Comments and strings that name what the analysis looks for, or the case defines.

    No line moves.
    """
    changed = dict(files)
    defined = [n.name for n in nodes_of(files) if isinstance(n, ast.ClassDef | ast.FunctionDef)]
    own = "".join(f'"{each}"\n' for each in defined)
    if defined:
        changed["notes.yaml"] = "".join(f"{e}: see {e} # {e}\n" for e in dict.fromkeys(defined))
    for name in (each for each in files if each.endswith(".py")):
        lines = files[name].split("\n")
        nodes = nodes_of({name: files[name]})
        for row in {n.end_lineno - 1 for n in nodes if isinstance(n, ast.stmt)}:
            if "#" not in lines[row]:
                lines[row] += f"  # {'() '.join(draw.sample(WORDS, 12))}"
        changed[name] = "\n".join([*lines, f'"""{" ".join(draw.sample(WORDS, 600))}"""\n{own}'])
    return changed


def with_other_names(files, draw):
    """Renames variables, parameters and classes. Attributes and keywords keep theirs."""
    own, bound, classes = modules_of(files), set(), set()
    kept = RESERVED | in_strings(files) | own
    for node in nodes_of(files):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bound.add(name)
            case ast.ClassDef(name=name):
                classes.add(name)
            case ast.Attribute(value=ast.Name(id=owner)) if owner in own:
                pass
            case ast.Attribute(attr=name) | ast.keyword(arg=name) | ast.FunctionDef(name=name):
                kept.add(name)
            case ast.ImportFrom(module=module) if node.level or module.split(".")[0] in own:
                pass
            case ast.Import() | ast.ImportFrom():
                kept.update(re.findall(r"\w+", ast.unparse(node)))
        if isinstance(node, ast.ClassDef):
            fields = (each for each in node.body if isinstance(each, ast.Assign | ast.AnnAssign))
            kept.update(re.match(r"\w*", ast.unparse(each))[0] for each in fields)
    chosen = (n for n in sorted((bound | classes) - kept) if not says_a_role(n) and "__" not in n)
    names = {n: fresh(draw).title() if n in classes else fresh(draw) for n in chosen}
    for mark in ("error", "warning", "advice"):
        names.pop(mark, None)
    return {name: replaced(text, names) for name, text in files.items()}


def with_other_files(files, draw):
    """Renaming the files also changes their order."""
    nodes = nodes_of(files)
    own = modules_of({name: "" for name in files if name.endswith(".py")})
    kept = FIXED_FILES | RESERVED | in_strings(files) | {"data", "utils", "nn", "torch"}
    kept |= {n.attr for n in nodes if isinstance(n, ast.Attribute)}
    kept |= {n.arg for n in nodes if isinstance(n, ast.keyword | ast.arg)}
    kept |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    kept |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    kept |= {word for name in files if "/" in name for word in name.split("/")[:-1]}
    names = {n: fresh(draw) for n in sorted(own - kept) if not says_a_role(n)}
    return {replaced(name, names): replaced(text, names) for name, text in files.items()}


def failures(workspace, cases, changes, draw):
    """The cases whose findings are not the marked ones, with what differs."""
    expected, targets, names = set(), {}, {}
    for name, code, text in cases:
        files = workspace.files_of(text)
        if any(each.endswith(".toml") for each in files):
            continue  # Settings make a project of their own, and are no part of the code.
        for change in changes:
            files = change(files, draw)
        folder = fresh(draw)
        names[folder] = name
        files = {f"{folder}/{file}": content for file, content in files.items()}
        expected |= set(workspace.marks(code, files))
        codes = frozenset([code])
        targets |= {workspace.write(*each): Wanted(codes, codes) for each in files.items()}
    found = {
        (workspace.relative(f.place.path), f.place.span.start.row, f.code, f.severity.value)
        for f in on_deep_stack(lambda: Workspace().check(targets))
    }
    differing = {}
    for each in sorted(found ^ expected):
        sign = "+" if each in found else "-"
        differing.setdefault(names[each[0].split("/")[0]], []).append(f"{sign}{each}")
    return differing


def require_none(differing):
    assert not differing, "\n".join(f"{name}: {each}" for name, each in differing.items())


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.stem.removeprefix("test_"))
class TestEveryCase:
    def test_text_and_files_make_no_difference(self, workspace, table):
        cases, _ = cases_in(table)
        draw = random.Random(table.stem)
        require_none(failures(workspace, cases, [with_other_files, with_text], draw))

    def test_names_make_no_difference(self, workspace, table):
        cases, by_name = cases_in(table)
        differing = failures(workspace, cases, [with_other_names], random.Random(table.stem))
        require_none({name: each for name, each in differing.items() if name not in by_name})
        assert by_name <= differing.keys()

    def test_a_sibling_copy_makes_no_difference(self, workspace, table):
        draw = random.Random(table.stem)
        cases = [each for each in cases_in(table)[0] if "# file:" in each[2]]
        require_none(failures(workspace, cases * 2, [], draw))
