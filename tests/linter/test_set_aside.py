"""Copied and retired code gives only advice, unless the project uses it or the user asks."""

import pytest

USER = "from third_party.kit.images import Images\nImages()\n"


def severities(workspace, *arguments):
    return [each["severity"] for each in workspace.findings("--select", "DPL101", *arguments)]


@pytest.fixture
def project(workspace):
    workspace.write("train.py", "")
    workspace.write("third_party/kit/images.py", workspace.buggy)
    return workspace


@pytest.mark.parametrize(
    ("folder", "is_aside"),
    [
        *((each, True) for each in ("3rdparty", "src/_vendor", "External/kit", "deps", "legacy")),
        *((each, False) for each in ("external_validation", "models", "olden")),
    ],
)
def test_folders(workspace, folder, is_aside):
    workspace.write("train.py", "")
    workspace.write(f"{folder}/images.py", workspace.buggy)
    assert (severities(workspace) == ["advice"]) == is_aside
    assert (workspace.places() == []) == is_aside


def test_a_submodule_with_its_own_root(workspace):
    workspace.write("train.py", "")
    workspace.write("kit/pyproject.toml", "")
    workspace.write("kit/images.py", workspace.buggy)
    assert len(workspace.places()) == 1
    workspace.write(".gitmodules", '[submodule "kit"]\n\tpath = kit\n')
    assert workspace.places() == []
    workspace.write("train.py", "from kit.images import Images\n")
    assert len(workspace.places()) == 1


def test_only_the_projects_own_imports_count(project):
    project.write("third_party/other/train.py", USER)
    assert project.places() == []
    project.write("train.py", "import third_party.other.train\n")
    assert project.places() == [("third_party/kit/images.py", 6, "DPL101")]


def test_a_path_that_the_user_names_is_checked(project, monkeypatch):
    assert project.places() == []
    assert (
        len(project.places("third_party")) == len(project.places("third_party/kit/images.py")) == 1
    )
    assert project.places(".") == []
    assert project.places("--force-exclude", "third_party/kit/images.py") == []  # As in the hook.
    monkeypatch.chdir(project.root / "third_party/kit")
    assert len(project.places("--force-exclude", "images.py")) == 1


def test_a_project_with_no_other_code_is_checked(workspace):
    workspace.write("external/images.py", workspace.buggy)
    assert len(workspace.places()) == 1


def test_a_retired_script_that_uses_the_projects_code(workspace):
    loop = """
        def fit(loader):
            for epoch in range(3):
                for batch in loader:
                    model(batch).backward()
    """
    workspace.write("loop.py", loop)
    script = """
        from torch.utils.data import DataLoader, DistributedSampler
        from loop import fit
        fit(DataLoader(data, sampler=DistributedSampler(data)))
    """
    workspace.write("old/train.py", script)
    assert workspace.places() == []
    assert workspace.places("old") == [("old/train.py", 4, "DPL402")]


@pytest.mark.parametrize(
    ("readme", "script", "is_aside"),
    [
        ("# Flow\nhttps://arxiv.org/abs/2003.00002", "train.py", True),
        ("From https://github.com/someone/flow", "train.py", True),
        ("# Flow\nhttps://arxiv.org/abs/2003.00001", "train.py", False),
        ("# Flow\nHow to train the first stage.", "train.py", False),
        ("# Flow\nhttps://arxiv.org/abs/2003.00002", "other/train.py", False),
    ],
)
def test_a_folder_whose_readme_is_of_another_work(workspace, readme, script, is_aside):
    workspace.write("README.md", "https://arxiv.org/abs/2003.00001")
    workspace.write(script, "")
    workspace.write("flow/README.md", readme)
    workspace.write("flow/images.py", workspace.buggy)
    assert (workspace.places() == []) == is_aside


def test_a_stray_copy_of_a_module(workspace):
    workspace.write("kit/images.py", workspace.buggy)
    workspace.write("kit/kit/images.py", workspace.buggy)
    assert len(workspace.places()) == 2
    workspace.write("train.py", "from kit.images import Images\n")
    assert workspace.places() == [("kit/images.py", 6, "DPL101")]


@pytest.mark.parametrize(
    ("name", "text", "is_reported"),
    [
        ("README.md", "", False),
        ("setup.py", "", True),
        ("conf/a.yaml", "kind: images", True),
        ("kit/choices.py", "KINDS = ['kit.images.Images']", True),
        ("evaluate.py", "import kit.images", True),
    ],
)
def test_a_module_that_the_scripts_pass_over(workspace, name, text, is_reported):
    workspace.write("kit/images.py", workspace.buggy)
    workspace.write("kit/texts.py", "")
    workspace.write(name, text)
    assert len(workspace.places()) == 1
    workspace.write("train.py", "import kit.texts\n")
    assert len(workspace.places()) == is_reported
