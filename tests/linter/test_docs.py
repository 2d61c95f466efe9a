import re
import runpy
import shlex
import shutil
import textwrap
from inspect import cleandoc
from pathlib import Path

import pytest

from dplint.settings.registry import installed_rules

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
COMMAND_PAGES = ("checking", "fixing", "adopting", "ci")
PAGES = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
STACKS = sorted((ROOT / "docs" / "stacks").glob("*.md"))


@pytest.mark.parametrize("code", [code for code, rule in installed_rules().items() if rule.bad])
def test_the_examples_in_a_rules_text(workspace, code):
    rule = installed_rules()[code]
    workspace.write("bad.py", cleandoc(rule.bad))
    assert [each["code"] for each in workspace.findings("--extend-select", code)] == [code]
    workspace.write("bad.py", cleandoc(rule.good))
    assert workspace.findings("--extend-select", code) == []


def test_the_rule_pages_are_current():
    pages = runpy.run_path(ROOT / "docs" / "make_rule_pages.py")["pages"]()
    on_disk = {path: path.read_text() for path in (ROOT / "docs" / "rules").iterdir()}
    assert on_disk == pages, "run docs/make_rule_pages.py"


def code_in(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


def test_the_readme_shows_a_real_finding_and_its_fix(workspace, monkeypatch):
    monkeypatch.chdir(ROOT)
    example = "examples/bugs/index_ignored.py"
    [finding], [change] = code_in("README.md", "text"), code_in("README.md", "diff")
    output = workspace.run("check", "--no-cache", "--output-format", "concise", example).stdout
    assert output.splitlines()[0] == " ".join(finding.split())
    assert change in workspace.run("fix", "--diff", example).stdout


def test_the_rule_on_the_architecture_page_works(workspace, monkeypatch):
    _, code = code_in("docs/architecture.md", "python")
    rule = runpy.run_path(workspace.write("../single_samples.py", code))["RULE"]
    monkeypatch.setitem(installed_rules(), rule.code, rule)
    workspace.write("bad.py", rule.bad)
    workspace.write("good.py", rule.good)
    assert workspace.places("--select", rule.code) == [("bad.py", 2, rule.code)]


def test_the_trace_on_the_architecture_page_works(workspace, monkeypatch):
    trace, code = code_in("docs/architecture.md", "python")
    names = runpy.run_path(workspace.write("../trace.py", f"{code}\n{trace}"))

    def check(facts):
        for site in filter(None, map(names["length_behind_batch_size"], facts.loaders)):
            yield names["Report"](site, names["Severity"].WARNING, "A length", "None")

    rule = names["RULE"]._replace(check=check)
    monkeypatch.setitem(installed_rules(), rule.code, rule)
    program = """
        from torch.utils.data import DataLoader
        def share(rows): return len(rows) // 4
        def build(size): return DataLoader(data, batch_size=size)
        build(share(data))
        DataLoader(data[: len(data)], batch_size=4)
    """
    workspace.write("a.py", textwrap.dedent(program).lstrip())
    assert workspace.places("--select", rule.code) == [("a.py", 2, rule.code)]


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"(?m)^python3 .*pytest.*$", README)
    assert command in (ROOT / ".ci" / "run").read_text()


def test_the_readmes_first_command_checks_the_examples(workspace):
    *_, command = code_in("README.md", "bash")[0].split(" && ")
    program, *arguments = shlex.split(command)
    shutil.copytree(ROOT / "examples", "examples")
    result = workspace.run(*arguments)
    assert (program, result.exit_code) == (".venv/bin/dplint", 0)
    assert "DPL201" in result.stdout


def test_the_readme_lists_every_page():
    table = README.partition("## Manual")[2]
    pages = (each.relative_to(ROOT) for each in PAGES[1:] if each.parent.name != "rules")
    assert [each for each in pages if f"({each.as_posix()})" not in table] == []


@pytest.mark.parametrize("page", STACKS, ids=lambda page: page.stem)
def test_the_examples_of_a_stack_have_the_findings_that_they_show(workspace, page):
    """Blocks with no prose between them are one step. A block's first line may name its file."""
    files, seen = {}, []
    steps = re.findall(r"(?m)(?:^```(?:python|yaml)\n[^`]*```\n*)+", page.read_text())
    for step in steps:
        for code in re.findall(r"```\w+\n([^`]*)```", step):
            name = re.match(r"# (\S+)\n", code)
            files[name[1] if name else "train.py"] = code
        marked = [
            (name, row, mark)
            for name, code in files.items()
            for row, line in enumerate(workspace.write(name, code).read_text().split("\n"), 1)
            for mark in re.findall(r"DPL\d+", line)
        ]
        assert sorted(workspace.places()) == sorted(marked)
        seen.append(bool(marked))
    assert seen[:1] + seen[-1:] == [True, False]


@pytest.mark.parametrize("page", STACKS, ids=lambda page: page.stem)
def test_a_stacks_page_names_the_commands_that_find_each_bug(page):
    rows = re.findall(r"(?m)\| \[(DPL\d+)\]\(.*\) \| (.*) \|$", page.read_text())
    assert rows
    for code, commands in rows:
        rule = installed_rules()[code]
        assert ("check" in commands, "run" in commands) == (bool(rule.triggers), bool(rule.watched))


def test_the_config_in_the_manual_is_valid(workspace):
    [config] = re.findall(
        r"(?s)```toml\n(.*?)```", (ROOT / "docs" / "configuration.md").read_text()
    )
    workspace.write("pyproject.toml", config)
    workspace.write("images.py", workspace.buggy)
    workspace.write("demos/images.py", workspace.buggy)
    assert workspace.places() == [("images.py", 6, "DPL101")]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{each}.md" for each in COMMAND_PAGES)])
def test_the_commands_in_the_manual_run(workspace, page):
    for name in ("train.py", "src/images.py", "path/to/project/images.py"):
        workspace.write(name, workspace.buggy)
    blocks = "".join(code_in(page, "(?:sh|yaml)"))
    commands = re.findall(r"(?m)^(?: *- run: )?dplint ([^#>\n]+)", blocks)
    assert commands
    for command in commands:
        result = workspace.run(*shlex.split(command))
        assert result.exit_code in (0, 1), (command, result.output)
        assert re.search(r"DPL\d{3}|holds 3 findings", result.output), command


def test_the_baseline_config_in_the_manual_accepts_findings(workspace):
    workspace.write("images.py", workspace.buggy)
    workspace.run("check", "--write-baseline", "dplint-baseline.json")
    workspace.write("generated/images.py", workspace.buggy)
    assert len(workspace.places()) == 2
    workspace.write("pyproject.toml", *code_in("docs/adopting.md", "toml"))
    assert workspace.places() == []


def test_the_suppression_in_the_manual_suppresses(workspace):
    [line] = code_in("docs/checking.md", "python")
    code = workspace.buggy.replace("return self.images[index].cuda()", "image = self.images[index]")
    for text, count in ((line, 0), (line.partition("#")[0], 1)):
        workspace.write("images.py", f"{code}        {text.strip()}\n        return image\n")
        assert len(workspace.places()) == count


def test_the_manual_names_the_hooks_and_the_entry_point_that_exist():
    hooks = re.findall(r"id: (\S+)", (ROOT / ".pre-commit-hooks.yaml").read_text())
    assert all(re.search(rf"\b{each}\b", code_in("docs/ci.md", "yaml")[0]) for each in hooks)
    [entry_point] = code_in("docs/own-rules.md", "toml")
    assert entry_point in (ROOT / "examples" / "own_rules" / "pyproject.toml").read_text()


def test_the_manual_says_what_each_check_of_a_job_needs():
    listed = re.findall(r"\[(DPL\d+)\]\(rules/", (ROOT / "docs" / "run.md").read_text())
    assert sorted(listed) == sorted(code for code, r in installed_rules().items() if r.watched)


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors_in(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_somewhere():
    links = [
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page))
    ]
    assert links
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path, at) for path, at in links if at and at not in anchors_in(path)] == []
