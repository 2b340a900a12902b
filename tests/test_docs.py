import re
import runpy
import shlex
from pathlib import Path

import drawn
import pytest

from napari_cytoseg.cli.main import main
from napari_cytoseg.formats.images import write_image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def painted_fields(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, array in {
        "images": drawn.field(),
        "strokes": drawn.strokes(),
        "truth": drawn.truth(),
    }.items():
        Path(folder).mkdir()
        write_image(Path(folder, "field.png"), array)


@pytest.mark.parametrize("name", ["command_reference.py", "settings_reference.py"])
def test_the_generated_references_are_current(name):
    script = runpy.run_path(str(ROOT / "scripts" / name))
    assert script["PAGE"].read_text("utf-8") == script["current_page"](), f"run scripts/{name}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_readmes_commands_run(painted_fields):
    lines = [
        line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if line.startswith("cytoseg")
    ]
    for line in lines:
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(line, comments=True)[1:])
        assert stopped.value.code == 0, line
    assert len(Path("results/cells.csv").read_text("utf-8-sig").splitlines()) == 1 + len(drawn.CENTRES)


def test_the_python_examples_run(painted_fields):
    names = {}
    for block in blocks(ROOT / "docs" / "python.md", "python"):
        exec(block, names)
    assert len(names["result"].table) == len(drawn.CENTRES)
    assert names["scores"].dice_nuc > 0.9
