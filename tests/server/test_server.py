"""`dplint server` as an editor meets it. One file, so that the tests share their servers."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest
import yaml
from click.testing import CliRunner
from lsprotocol import types

from dplint.cli import main
from dplint.server.checker import Checker
from dplint.workspace.checker import ProjectChecker

DATASET = """\
from torch.utils.data import Dataset
class Data(Dataset):
    def __getitem__(self, i):
        return self.x[i].cuda()
"""
TRAIN = """\
from torch.utils.data import DataLoader
from data import Data
loader = DataLoader(Data())
"""
EPOCHS = """\
from torch.utils.data import DataLoader, DistributedSampler
sampler = DistributedSampler(data)
for epoch in range(3):
    for batch in DataLoader(data, sampler=sampler):
        pass
"""
FIXED_EPOCHS = EPOCHS.replace("    for batch", "    sampler.set_epoch(epoch)\n    for batch")
MOVING = "def move(sample):\n    return sample.cuda()\n"
USER_OF_MOVING = "from moving import move\n" + DATASET.replace("self.x[i].cuda()", "move(i)")
TROUBLE = DATASET.replace("Data(", "Trouble(").replace("self.x[i].cuda()", "load(i)")
READER = """\
import json, torch, yaml
settings = yaml.safe_load(open("a.yaml"))
val_loader = torch.utils.data.DataLoader([], **settings["val"])
"""
DROPPING = '{"val": {"batch_size": 8, "drop_last": true}}'


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def tell_of(editor, name):
    change = {"uri": editor.uri(name), "type": 2}
    editor.notify("workspace/didChangeWatchedFiles", {"changes": [change]})


def is_refused(editor, action, reason):
    assert editor.resolved(action) is None
    return reason in editor.messages.pop()


def test_unsaved_text_gives_what_the_command_gives_for_the_file(editor):
    editor.write("data.py", DATASET)
    [expected] = json.loads(run("check", "--output-format", "json", editor.root).stdout)
    editor.write("data.py", "")
    editor.open("data.py", DATASET)
    [found] = editor.diagnostics("data.py")
    assert (found.code, found.source, found.severity) == ("DPL101", "dplint", 1)
    assert found.message.startswith(expected["message"])
    assert editor.marked("data.py", found.range) == "self.x[i].cuda()"
    editor.replace("data.py", ".cuda()", "")
    assert editor.codes("data.py") == []
    editor.replace("data.py", "[i]", "[i].cuda()")
    assert editor.codes("data.py") == ["DPL101"]
    editor.close("data.py")
    editor.until(lambda: not editor.published[editor.uri("data.py")].diagnostics)


def test_a_finding_follows_unsaved_edits_in_another_file(editor):
    editor.write("data.py", USER_OF_MOVING)
    editor.open("moving.py", MOVING)
    editor.until(lambda: editor.diagnostics("moving.py"))
    [found] = editor.diagnostics("moving.py")
    related = [each.location for each in found.related_information]
    assert (editor.uri("data.py"), "move(i)") in [
        (each.uri, editor.marked(each.uri, each.range)) for each in related
    ]
    editor.open("data.py", USER_OF_MOVING.replace("move(i)", "i"))
    editor.until(lambda: editor.codes("moving.py") == [])
    editor.close("data.py")
    editor.until(lambda: editor.codes("moving.py") == ["DPL101"])


def test_files_that_come_and_go_are_noticed_though_the_client_says_nothing(plain_editor):
    editor = plain_editor
    editor.open("moving.py", MOVING)
    assert editor.codes("moving.py") == []
    editor.write("deep/data.py", USER_OF_MOVING)
    editor.until(lambda: editor.codes("moving.py") == ["DPL101"])
    (editor.root / "deep").rename(editor.root.parent / "elsewhere")
    editor.until(lambda: editor.codes("moving.py") == [])
    assert editor.registrations == []


def test_a_config_that_git_ignores_is_followed(plain_editor):
    editor = plain_editor
    editor.write(".gitignore", "a.yaml")
    editor.open("main.py", READER)
    assert editor.codes("main.py") == []
    editor.run(asyncio.sleep(1.1))  # So that it is not news of the new project that is noticed.
    editor.write("a.yaml", DROPPING)
    editor.until(lambda: editor.codes("main.py") == ["DPL602"])
    editor.write("a.yaml", DROPPING.replace("true", "false"))
    editor.until(lambda: editor.codes("main.py") == [])


def test_a_look_at_another_project_keeps_the_trees_of_the_one_being_edited(tmp_path, monkeypatch):
    other, edited = (tmp_path.resolve() / name / "data.py" for name in ("other", "edited"))
    checker, dropped = Checker(lambda step: None), []
    for path in (other, edited):
        path.parent.mkdir()
        path.with_name("dplint.toml").touch()
        checker.update({path: DATASET.encode()})
        checker.check(path, (), False)
    monkeypatch.setattr(ProjectChecker, "forget_trees", lambda project: dropped.append(project))
    assert [each.code for each in checker.check(other, (), False).findings] == ["DPL101"]
    assert dropped == []


def test_many_files_can_change_at_once(editor):
    editor.open("moving.py", MOVING)
    assert editor.codes("moving.py") == []
    for number in range(60):
        editor.write(f"data{number}.py", "" if number else USER_OF_MOVING)
    changes = [{"uri": path.as_uri(), "type": 1} for path in editor.root.glob("*.py")]
    editor.notify("workspace/didChangeWatchedFiles", {"changes": changes})
    editor.until(lambda: editor.codes("moving.py") == ["DPL101"])


def test_the_settings_are_followed(editor):
    editor.open("data.py", DATASET)
    assert editor.codes("data.py") == ["DPL101"]
    for settings, codes in [('ignore = ["DPL1"]', []), ("", ["DPL101"]), ('exclude = ["d*"]', [])]:
        editor.write("dplint.toml", settings)
        tell_of(editor, "dplint.toml")
        editor.until(lambda: editor.codes("data.py") == codes)  # noqa: B023
    [registration] = editor.registrations
    assert {"globPattern": "**/*.toml"} in registration.register_options["watchers"]


def test_broken_settings_are_told_once_and_the_findings_stay(editor):
    editor.open("data.py", DATASET)
    assert editor.codes("data.py") == ["DPL101"]
    editor.write("dplint.toml", 'selct = ["DPL2"]')
    for _ in range(2):
        editor.replace("data.py", "class", "\nclass")
        assert editor.codes("data.py") == ["DPL101"]
    assert "did you mean `select`" in editor.messages.pop()
    assert editor.messages == []
    editor.write("dplint.toml", 'select = ["DPL2"]')
    editor.until(lambda: editor.codes("data.py") == [])


def test_the_baseline_hides_what_it_holds_and_no_copy_of_it(editor):
    editor.write("data.py", DATASET)
    run("check", "--no-cache", "--write-baseline", editor.root / "known.txt", editor.root)
    editor.write("dplint.toml", 'baseline = "known.txt"')
    editor.open("data.py", f"\n\n{DATASET}")
    assert editor.codes("data.py") == []
    editor.replace("data.py", ".cuda()\n", ".cuda()\n" + DATASET.replace("Data(", "Other("))
    assert editor.codes("data.py") == ["DPL101"]
    editor.write("known.txt", "")
    editor.until(lambda: editor.codes("data.py") == ["DPL101", "DPL101"])


def test_half_typed_code_keeps_the_last_findings_in_every_file(editor):
    editor.open("data.py", USER_OF_MOVING + DATASET.replace("Data(", "Other("))
    editor.open("moving.py", MOVING)
    editor.until(lambda: editor.codes("moving.py") == editor.codes("data.py") == ["DPL101"])
    editor.replace("data.py", "class Other", "def half(:\n\n    '''\nclass Other")
    [kept] = editor.diagnostics("data.py")
    assert editor.marked("data.py", kept.range) == "self.x[i].cuda()"
    assert editor.actions("data.py") == []
    editor.replace("moving.py", "def", "\ndef")
    assert editor.codes("moving.py") == ["DPL101"]
    editor.replace("data.py", ".cuda()", "")
    editor.replace("data.py", "def half(:\n\n    '''\n", "")
    assert editor.codes("data.py") == []


def test_typing_may_begin_before_the_first_answer(editor):
    opened = {"textDocument": editor.item("data.py", DATASET)}
    document, changes = editor.change("data.py", "", "def (")
    editor.notify_at_once(
        ("textDocument/didOpen", opened),
        ("textDocument/didChange", {"textDocument": document, "contentChanges": changes}),
    )
    assert editor.codes("data.py") == ["DPL101"]


def test_every_keystroke_of_a_file_is_borne(editor):
    editor.open("epochs.py", "")
    assert editor.codes("epochs.py") == []
    for at, character in enumerate(EPOCHS):
        editor.replace("epochs.py", "", character)
        if at % 9 == 0:
            assert "DPL001" not in editor.codes("epochs.py")
    assert editor.codes("epochs.py") == ["DPL402"]


def test_the_texts_of_closed_files_are_freed(editor):
    sizes = []
    for _ in range(2):
        for _ in range(100):
            editor.open("notes.json", "x" * 500_000, "json")
            editor.close("notes.json")
            assert editor.hover("notes.json", types.Position(0, 0)) is None
        sizes.append(psutil.Process(editor.process.pid).memory_info().rss)
    assert sizes[1] - sizes[0] < 25 * 10**6


def test_a_file_that_has_never_parsed_does_not_look_clean(editor):
    editor.open("old.py", "print 'hello'\n")
    assert editor.codes("old.py") == ["DPL001"]
    assert editor.actions("old.py") == []


def test_only_the_users_own_code_is_checked(editor):
    others = ["env/lib/site-packages/data.py", "git:/data.py?ref=HEAD", "file://"]
    for name in others:
        editor.open(name, DATASET)
    editor.open("notes.md", DATASET, "markdown")
    for name in ("untitled:Untitled-1", "bin/train", "paired.ipynb", "new/folder/data.py"):
        editor.open(name, DATASET)
        assert editor.codes(name) == ["DPL101"]
    assert not {editor.uri(name) for name in (*others, "notes.md")} & editor.published.keys()


def test_a_project_behind_a_link_keeps_the_clients_names(editor):
    editor.write("real/epochs.py", EPOCHS)
    (editor.root / "link").symlink_to("real")
    editor.open("link/epochs.py", EPOCHS)
    assert editor.codes("link/epochs.py") == ["DPL402"]
    fix = editor.actions("link/epochs.py")[0]
    assert editor.outcome(fix) == {editor.uri("link/epochs.py"): FIXED_EPOCHS}


def test_of_two_names_for_a_file_the_one_last_edited_is_checked(editor):
    editor.write("real/data.py", DATASET)
    (editor.root / "link").symlink_to("real")
    editor.open("real/data.py", DATASET)
    editor.open("link/data.py", EPOCHS)
    assert editor.codes("link/data.py") == ["DPL402"]
    editor.replace("real/data.py", "", "\n")
    assert editor.codes("real/data.py") == ["DPL101"]
    editor.close("real/data.py")
    assert editor.codes("link/data.py") == ["DPL402"]


def test_a_bom_in_the_clients_text_takes_a_column(editor):
    call = "cycle(DataLoader(x, shuffle=True))"
    imports = "\ufefffrom itertools import cycle; from torch.utils.data import DataLoader"
    editor.open("a.py", f"{imports}; batches = {call}\n")
    [found] = editor.diagnostics("a.py")
    assert editor.marked("a.py", found.range) == call
    [new] = editor.outcome(editor.actions("a.py")[-1]).values()
    assert new == f"\ufeff# dplint: ignore[DPL504]\n{imports[1:]}; batches = {call}\n"


def assert_columns_are_the_clients(editor):
    assert editor.capabilities.position_encoding == editor.encoding
    wide = DATASET.replace("return ", 'return "é😀\u2028", ').replace("class", "\f\nclass")
    editor.open("data.py", wide.replace("\n", "\r\n").rstrip())
    editor.replace("data.py", "self.x", "self.größe")
    [found] = editor.diagnostics("data.py")
    assert editor.marked("data.py", found.range) == "self.größe[i].cuda()"
    editor.replace("data.py", "self.größe[i].cuda()", "i")
    editor.write("other.py", USER_OF_MOVING.replace("return ", 'return "é😀", '))
    tell_of(editor, "other.py")
    editor.open("moving.py", MOVING)
    editor.until(lambda: editor.diagnostics("moving.py"))
    [found] = editor.diagnostics("moving.py")
    places = [each.location for each in found.related_information]
    assert "move(i)" in [editor.marked(each.uri, each.range) for each in places]


@pytest.mark.parametrize("client", ["editor", "plain_editor"])
def test_columns_in_utf_16_and_8(request, client):
    assert_columns_are_the_clients(request.getfixturevalue(client))


@pytest.mark.parametrize("client", ["editor", "plain_editor"])
def test_a_fix_over_two_files_is_that_of_the_command(request, client):
    editor = request.getfixturevalue(client)
    editor.write("data.py", DATASET)
    editor.write("train.py", TRAIN.replace("\n", "\r\n").rstrip())
    editor.open("data.py", DATASET)
    assert editor.codes("data.py") == ["DPL101"]
    fix, _ = editor.actions("data.py")
    assert (fix.kind, fix.is_preferred) == ("quickfix", True)
    assert "dplint_runtime" in fix.title
    texts = editor.outcome(fix)
    editor.replace("data.py", "", "\n")
    assert editor.codes("data.py") == ["DPL101"]  # Trying the fix has left no trace.
    assert editor.actions("data.py", only=["source.fixAll"]) == []
    assert run("fix", editor.root).exit_code == 0
    assert texts == {path.as_uri(): path.read_bytes().decode() for path in editor.root.glob("*.py")}


def test_an_unsafe_fix_says_so_and_what_it_assumes(editor):
    editor.open("data.py", DATASET)
    fix, _ = editor.actions("data.py")
    assert fix.title.startswith("DPL101 (unsafe): ")
    assert "assuming that" in fix.title
    assert not fix.is_preferred
    assert ".cuda()" not in editor.outcome(fix)[editor.uri("data.py")]


def test_a_fix_is_offered_with_and_without_the_runtime(editor):
    text = "from itertools import cycle\nimport torch\n"
    editor.open("a.py", f"{text}batches = cycle(torch.utils.data.DataLoader(x, shuffle=True))\n")
    texts = [editor.outcome(each)[editor.uri("a.py")] for each in editor.actions("a.py")[:-1]]
    assert ["dplint_runtime" in each for each in texts] == [True, False]


@pytest.mark.parametrize("settings", ['exclude = ["train.py"]', "no-runtime = true"])
def test_no_fix_is_offered_that_the_settings_rule_out(editor, settings):
    editor.write("dplint.toml", settings)
    editor.write("train.py", TRAIN)
    editor.open("data.py", DATASET)
    assert [each.title for each in editor.actions("data.py")] == ["DPL101: Suppress this finding"]
    [found] = editor.diagnostics("data.py")
    assert "no quick fix, because" in editor.hover("data.py", found.range.start).contents.value


@pytest.mark.parametrize("change", ["here", "on disk", "unsaved", "half typed"])
def test_a_fix_is_not_applied_to_text_that_has_changed_since(editor, change):
    editor.write("train.py", TRAIN)
    editor.open("data.py", DATASET)
    if change in ("unsaved", "half typed"):
        editor.open("train.py", TRAIN)
        editor.diagnostics("train.py")
    fix, _ = editor.actions("data.py")
    if change == "here":
        editor.replace("data.py", "class", "\nclass")
    elif change == "on disk":
        editor.write("train.py", f"\n{TRAIN}")
    else:
        editor.replace(
            "train.py", "loader =", "\nloader =" if change == "unsaved" else "(\nloader ="
        )
        editor.diagnostics("train.py")
    assert is_refused(editor, fix, "changed since")


def test_a_fix_that_leaves_its_finding_is_refused(editor):
    editor.open("a.py", TROUBLE.replace("Trouble", "TroubleMisfixed"))
    assert is_refused(editor, editor.actions("a.py")[0], "would still have the finding")


def test_a_fix_keeps_the_characters_of_another_encoding(editor):
    header = "# coding: latin-1\nname = 'é'\n"
    editor.open("epochs.py", header + EPOCHS)
    fix = editor.actions("epochs.py")[0]
    assert editor.outcome(fix) == {editor.uri("epochs.py"): header + FIXED_EPOCHS}
    editor.replace("epochs.py", "é", "图")
    assert is_refused(editor, editor.actions("epochs.py")[0], "its encoding lacks")


@pytest.mark.parametrize(
    "statement",
    ["return {}", "return \\\n  {}", "return '''\n''', {}", "return (\n\t{}  # note\n)"],
)
def test_suppressing(editor, statement):
    text = DATASET.replace("return self.x[i].cuda()", statement.format("self.x[i].cuda()"))
    editor.open("data.py", text + DATASET.replace("Data(", "Other("))
    action = next(each for each in editor.actions("data.py") if "Suppress" in each.title)
    [new] = editor.outcome(action).values()
    old = editor.texts[editor.uri("data.py")]
    [added] = set(new.splitlines(keepends=True)) - set(old.splitlines(keepends=True))
    assert (added.strip(), new.replace(added, "")) == ("# dplint: ignore[DPL101]", old)
    editor.replace("data.py", old, new)
    [left] = editor.diagnostics("data.py")
    assert left.range.start.line == new.count("\n") - 1


def test_a_needless_comment_is_faded_and_can_be_removed(editor):
    editor.write("dplint.toml", 'extend-select = ["DPL002"]')
    editor.open("a.py", "x = 1  # dplint: ignore[DPL402]\n")
    assert list(editor.diagnostics("a.py")[0].tags) == [types.DiagnosticTag.Unnecessary]
    [fix] = editor.actions("a.py")
    assert editor.outcome(fix) == {editor.uri("a.py"): "x = 1\n"}


@pytest.mark.parametrize(
    ("client", "kind"), [("editor", "markdown"), ("plain_editor", "plaintext")]
)
def test_hover_shows_the_rules_text(request, client, kind):
    editor = request.getfixturevalue(client)
    editor.open("data.py", DATASET)
    [found] = editor.diagnostics("data.py")
    contents = editor.hover("data.py", found.range.start).contents
    assert contents.kind == kind
    assert contents.value.endswith(run("rule", "DPL101").stdout)
    assert editor.hover("data.py", types.Position(0, 3)) is None
    assert editor.hover("unopened.py", found.range.start) is None


def test_the_users_text_stays_text_in_a_hover(editor):
    from markdown_it import MarkdownIt

    editor.write("dplint.toml", 'extend-select = ["DPL002"]')
    editor.open("a.py", "x = 1  # dplint: ignore[`<img/src=x>`*b*``<a>&lt;\\]\n")
    [found] = editor.diagnostics("a.py")
    assert "<img" in found.message
    _, paragraph, *_ = MarkdownIt().parse(editor.hover("a.py", found.range.start).contents.value)
    assert {each.type for each in paragraph.children} == {"text", "code_inline"}
    shown = "".join(each.content for each in paragraph.children)
    assert shown.replace("`", "") == f"DPL002: {found.message}".replace("`", "")


def test_a_finding_in_a_config_is_shown_there_and_in_the_code(editor):
    config = "val:\n  batch_size: 8\n  drop_last: false\n"
    editor.write("a.yaml", config)
    editor.open("main.py", READER)
    editor.open("a.yaml", config, "yaml")
    assert editor.codes("main.py") == editor.codes("a.yaml") == []
    editor.replace("a.yaml", "false", "true")
    editor.until(lambda: editor.codes("a.yaml") == editor.codes("main.py") == ["DPL602"])
    [found], [in_code] = editor.diagnostics("a.yaml"), editor.diagnostics("main.py")
    assert "true" in editor.marked("a.yaml", found.range)
    assert editor.uri("main.py") in [each.location.uri for each in found.related_information]
    assert in_code.message == f"a.yaml, line 3: {found.message}"
    assert in_code.related_information[0].location.range == found.range
    suppressed = config.replace("drop_last: false", "# dplint: ignore[DPL602]\n  drop_last: true")
    for name in ("a.yaml", "main.py"):
        [suppress] = editor.actions(name)
        assert editor.outcome(suppress) == {editor.uri("a.yaml"): suppressed}
    editor.replace("a.yaml", "val:", "half: [\nval:")
    assert [each.range.start.line for each in editor.diagnostics("a.yaml")] == [3]
    editor.open("other.yaml", "print 'no Python'", "yaml")
    assert editor.codes("other.yaml") == []


def test_a_comment_never_becomes_part_of_a_configs_value(editor):
    config = '{"note": "two\n  lines", ' + DROPPING[1:]
    editor.write("main.py", READER)
    editor.open("a.yaml", config, "yaml")
    editor.until(lambda: editor.diagnostics("a.yaml"))
    [new] = editor.outcome(*editor.actions("a.yaml")).values()
    assert new == f"{config}  # dplint: ignore[DPL602]"
    assert yaml.safe_load(new) == yaml.safe_load(config)
    editor.replace("a.yaml", "}}", '}, "more": "two\n  lines"}')
    editor.until(lambda: editor.diagnostics("a.yaml"))
    assert is_refused(editor, *editor.actions("a.yaml"), "part of a value")


def test_a_finding_in_json_is_suppressed_in_the_code(editor):
    code = READER.replace("yaml.safe_load", "json.load").replace("a.yaml", "a.json")
    editor.write("a.json", DROPPING)
    editor.open("main.py", code)
    suppressed = code.replace("val_loader", "# dplint: ignore[DPL602]\nval_loader")
    assert editor.outcome(*editor.actions("main.py")) == {editor.uri("main.py"): suppressed}


def cell(name, kind=2):
    return {"kind": kind, "document": f"cell:{name}"}


def change_notebook(editor, cells):
    notebook = {"uri": editor.notebooks[0], "version": 1}
    params = {"notebookDocument": notebook, "change": {"cells": cells}}
    editor.notify("notebookDocument/didChange", params)


def type_in_cell(editor, name, old, new):
    document, changes = editor.change(f"cell:{name}", old, new)
    change_notebook(editor, {"textContent": [{"document": document, "changes": changes}]})


def test_a_notebook(editor):
    assert editor.capabilities.notebook_document_sync
    *setup, loop = EPOCHS.rstrip().split("\n", 2)
    items = [
        editor.item("cell:title", "# It's (prose", "markdown"),
        editor.item("cell:setup", "\n".join(["%pip install torch", *setup])),
        editor.item("cell:broken", "def ("),
        editor.item("cell:loop", f"%%time\n{loop}"),
    ]
    editor.notebooks.append(editor.uri("train.ipynb"))
    cells = [cell("title", 1), cell("setup"), cell("broken"), cell("loop")]
    notebook = {"uri": editor.notebooks[0], "notebookType": "jupyter-notebook", "version": 1}
    opened = {"notebookDocument": {**notebook, "cells": cells}, "cellTextDocuments": items}
    editor.notify("notebookDocument/didOpen", opened)
    assert [editor.codes(each["uri"]) for each in items] == [[], ["DPL402"], ["DPL001"], []]
    [found] = editor.diagnostics("cell:setup")
    assert editor.marked("cell:setup", found.range) == "DistributedSampler(data)"
    assert "cell:loop" in [each.location.uri for each in found.related_information]
    fix, suppress = editor.actions("cell:setup")
    fixed_loop = FIXED_EPOCHS.rstrip().split("\n", 2)[2]
    assert editor.outcome(fix) == {"cell:loop": f"%%time\n{fixed_loop}"}
    assert "\n# dplint: ignore[DPL402]\nsampler =" in editor.outcome(suppress)["cell:setup"]

    type_in_cell(editor, "setup", "(data)", "(data")
    assert editor.codes("cell:setup") == ["DPL402"]
    type_in_cell(editor, "loop", loop, fixed_loop)
    editor.until(lambda: editor.codes("cell:setup") == [])

    structure = {
        "array": {"start": 2, "deleteCount": 2, "cells": [cell("data"), cell("loop")]},
        "didOpen": [editor.item("cell:data", DATASET)],
        "didClose": [{"uri": "cell:broken"}],
    }
    change_notebook(editor, {"structure": structure})
    assert editor.codes("cell:data") == ["DPL101"]
    assert not editor.published["cell:broken"].diagnostics

    for move in ({"start": 2, "deleteCount": 1}, {"start": 0, "cells": [cell("data")]}):
        change_notebook(editor, {"structure": {"array": {"deleteCount": 0, **move}}})
    type_in_cell(editor, "data", "", "\n")
    assert editor.codes("cell:data") == ["DPL101"]


def test_a_notebook_that_is_opened_as_json_names_its_cells(editor):
    text = json.dumps({"cells": [{"cell_type": "code", "source": EPOCHS}]}, indent=1)
    editor.open("train.ipynb", text, "json")
    assert editor.diagnostics("train.ipynb")[0].message.startswith("Cell 1, line 2: ")
    [fixed] = editor.outcome(editor.actions("train.ipynb")[0]).values()
    assert json.loads(fixed)["cells"][0]["source"] == FIXED_EPOCHS


def test_a_rule_that_prints_does_not_disturb_the_protocol(editor):
    editor.open("a.py", TROUBLE + DATASET)
    assert editor.codes("a.py") == ["DPL101"]
    assert editor.client.errors == ()


def test_a_crash_costs_only_that_file_until_it_changes(editor):
    editor.write("closed.py", "import data\n" + TROUBLE.replace("Trouble", "TroubleCrashes"))
    editor.open("data.py", f"{DATASET}neighbour = 1\n")
    assert editor.codes("data.py") == ["DPL101"]
    editor.open("a.py", TROUBLE.replace("Trouble", "TroubleCrashes"))
    [fault] = editor.diagnostics("a.py")
    assert (fault.code, fault.message) == ("DPL001", "BAD101 crashed (Killed) on this file")
    editor.replace("a.py", "TroubleCrashes", "Trouble")
    assert editor.codes("a.py") == []


def test_a_slow_file_blocks_no_edit_and_its_worker_ends_with_the_server(start_editor):
    editor = start_editor()
    editor.write("data.py", USER_OF_MOVING)
    editor.open("moving.py", f"{MOVING}neighbour = 1\n")
    editor.open("slow.py", f"import moving\n{TROUBLE}")
    editor.until(lambda: (editor.codes("moving.py"), editor.codes("slow.py")) == (["DPL101"], []))
    editor.replace("slow.py", "Trouble", "TroubleHangs")
    editor.until(editor.hanging)
    [first] = editor.hanging()
    editor.replace("moving.py", "def", f"{EPOCHS}def")
    assert sorted(editor.codes("moving.py")) == ["DPL101", "DPL402"]
    editor.replace("moving.py", ".cuda()", "")
    assert editor.codes("moving.py") == ["DPL402"]
    assert first in editor.hanging()
    editor.replace("slow.py", editor.texts[editor.uri("slow.py")], DATASET)
    assert editor.codes("slow.py") == ["DPL101"]
    assert first not in editor.hanging()
    editor.replace("slow.py", "class Data(", "class TroubleHangs(")
    editor.until(editor.hanging)
    editor.process.kill()
    editor.ended()
    editor.until(lambda: not editor.hanging())


def test_columns_in_utf_32_and_the_end_of_the_input(start_editor):
    editor = start_editor(encoding="utf-32")
    assert_columns_are_the_clients(editor)
    editor.process.stdin.close()
    assert editor.ended() == 0


@pytest.mark.skipif(os.name == "nt", reason="there the server ends only with its input")
def test_the_server_ends_with_its_clients_process(start_editor):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as client:
        editor = start_editor(process=client.pid)
        assert editor.hover("a.py", types.Position(0, 0)) is None
    assert editor.ended() == 1


def test_no_other_command_loads_pygls():
    command = [sys.executable, "-X", "importtime", "-m", "dplint", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "server" in done.stdout
    assert "pygls" not in done.stderr
    assert "lsprotocol" not in done.stderr
