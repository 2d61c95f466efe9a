"""DPL002."""

import pytest

from dplint.settings.registry import installed_rules

HELPER = "def upload(x):\n    return x.cuda()  # dplint: ignore[DPL101]\n"
DATASET = """\
from torch.utils.data import Dataset
from tools import upload
class Images(Dataset):
    def __getitem__(self, index):
        return upload(self.images[index])
"""


def messages(workspace, *arguments):
    return [each["message"] for each in workspace.findings(*arguments) if each["code"] == "DPL002"]


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("# dplint: ignore[DPL101] why", "no DPL101 finding is hidden here"),
        ("# dplint: file-ignore[fake-length]", "no fake-length finding"),
        ("# dplint: ignore[DPL1]", "no DPL1 finding"),
        ("# noqa: E501, DPL101", "no DPL101 finding"),
        ("# dplint: ignore", "`ignore` names no rule in brackets"),
        ("# dplint: ignore DPL101", "`ignore` names no rule in brackets"),
        ("# dplint: ignore[DPL110]", "`DPL110` is not a rule."),
        ("# noqa: DPL110", "`DPL110` is not a rule."),
        ("# dplint: ignore[DLP101]", "`DLP101` is not a rule (did you mean `DPL101`?)"),
        ("# dplint: ignore[fake_length]", "(did you mean `fake-length`?)"),
        ("# dplint: ingore[DPL101]", "no `ingore` comment (did you mean `ignore`?)"),
        ("# dplint: disable=DPL101", "no `disable` comment"),
    ],
)
def test_reported(workspace, comment, message):
    workspace.write("a.py", f"x = 1  {comment}\n")
    [found] = messages(workspace)
    assert message in found


@pytest.mark.parametrize(
    "text",
    [
        "# noqa",
        "# noqa: E501, D101, PLR2004, DTZ001",
        "# dplint: ignore[ACME101]",
        "# dplint: this is too slow to change",
        "# dplint: ignore[DPL101, DPL002]",
        "# dplint: ignore[DPL101]\n# dplint: file-ignore[unused-suppression]",
        "; '# dplint: ignore[DPL101]'",
        "# dplint: ignore[DPL101]\nprint 'unreadable'",
    ],
)
def test_left_alone(workspace, text):
    workspace.write("a.py", f"x = 1  {text}\n")
    assert messages(workspace) == []


def test_only_rules_that_ran_are_judged(workspace):
    workspace.write("a.py", "x = 1  # dplint: ignore[DPL101]\ny = 2  # dplint: ignore[DPL1]\n")
    workspace.write("images.py", workspace.buggy)
    assert len(messages(workspace)) == 2
    assert len(messages(workspace, "--ignore", "DPL102")) == 1
    assert messages(workspace, "--select", "DPL002") == []
    workspace.write("dplint.toml", 'per-file-ignores = {"a.py" = ["DPL101"]}')
    assert messages(workspace) == []


@pytest.mark.parametrize(
    "text",
    [
        "loader = make_loader(\n    data,  {}\n)",
        "{}\n# More.\nloader = DataLoader(data)",
        "for batch in batches:  {}\n    pass",
        "class Images(Base):  {}\n    pass",
        "class Images(Base):\n    def __getitem__(self, index):  {}\n        pass",
    ],
)
def test_a_comment_may_be_meant_for_run(workspace, monkeypatch, text):
    workspace.write("a.py", text.format("# dplint: ignore[DPL101, DPL503]"))
    rules = installed_rules()
    for code, watched in {"DPL101": "Devices.", "DPL503": ""}.items():
        monkeypatch.setitem(rules, code, rules[code]._replace(watched=watched))
    [message] = messages(workspace)
    assert "no DPL503 finding" in message


def test_a_comment_may_be_used_from_another_file(workspace):
    workspace.write("tools.py", HELPER)
    dataset = workspace.write("data.py", DATASET)
    assert workspace.findings() == workspace.findings("tools.py") == []
    dataset.unlink()
    assert workspace.places() == workspace.places("tools.py") == [("tools.py", 2, "DPL002")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = 1  # dplint: ignore[DPL101] see #12\n", "x = 1\n"),
        ("if x:\r\n  # dplint: ignore[DPL101]\r\n  pass\r\n", "if x:\r\n  pass\r\n"),
        ("x = 1\n# dplint: file-ignore[DPL101]", "x = 1\n"),
        ("x = 1  # type: ignore  # noqa: DPL101\n", "x = 1  # type: ignore\n"),
        ("x = 1  # dplint: ignore[DPL101] why  # nosec\n", "x = 1  # nosec\n"),
        ("x = 1  # noqa: E501,DPL101,F401 why\n", "x = 1  # noqa: E501, F401 why\n"),
        ("x = 1  # noqa: DPL101  # dplint: ignore[DPL101]\n", "x = 1\n"),
        ("x = 1  # noqa: DPL101\n" * 50, "x = 1\n" * 50),
    ],
    ids=range(8),
)
def test_the_fix(workspace, before, after):
    path = workspace.write("a.py", before.encode())
    assert workspace.run("fix").exit_code == 0
    assert path.read_bytes().decode() == after


def test_the_fix_keeps_the_codes_in_use(workspace):
    text = workspace.buggy.replace("cuda()", "cuda()  # dplint: ignore[{}] why")
    path = workspace.write("a.py", text.format("DPL503, DPL101"))
    assert workspace.run("fix").exit_code == 0
    assert path.read_text() == text.format("DPL101")


def test_removing_a_mistyped_comment_is_unsafe(workspace):
    path = workspace.write("a.py", "x = 1  # dplint: ignore[DPL110]\n")
    assert workspace.run("fix").exit_code == 1
    assert workspace.run("fix", "--unsafe-fixes").exit_code == 0
    assert path.read_text() == "x = 1\n"
