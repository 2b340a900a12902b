"""The manual's links lead somewhere, and its examples run."""

import contextlib
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import drawn
import pytest
import shapely
from scans import write_pyramid

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.outlines import CellOutline, Outlines, outlines_from_labels
from napari_cytoseg.cli.main import main
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_objects
from napari_cytoseg.formats.settings_file import read_settings, write_settings
from napari_cytoseg.project.project import Project
from napari_cytoseg.review.studies import compare

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def command_lines(start):
    """Those that stand on a line of their own or in backticks, once each and without their comments."""
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    code = re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL) + re.findall(
        r"^ {4}(.*)", text, re.MULTILINE
    )
    lines = "\n".join(code).splitlines() + re.findall(r"`([^`\n]+)`", text)
    found = (re.fullmatch(rf"(?:\$ |\w+=\w+ )?({start} .*?)(?: +#.*)?", line) for line in lines)
    return list(dict.fromkeys(match[1] for match in found if match))


# A command's bare name is no example, nor is its usage, which has words in capitals.
EXAMPLES = [
    line for line in command_lines("cytoseg") if not re.search(r"^cytoseg (?!gui)\w+$|[A-Z]{4}", line)
]


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """Everything that an example takes the reader to have."""
    folder = tmp_path_factory.mktemp("reader")
    with contextlib.chdir(folder):
        model = cytoseg.train([drawn.field()], [drawn.strokes()])
        for name in ("model", "smear"):
            model.save(f"{name}.cytoseg")
        result = model.segment(drawn.field())
        for seed, name in enumerate(("field", "b", "c")):
            arrays = {"images": drawn.field(seed), "strokes": drawn.strokes(), "truth": drawn.truth()}
            for kind, array in arrays.items():
                write_image(f"{kind}/{name}.png", array)
            for kind in ("masks", "cellpose-masks"):
                write_objects(f"{kind}/{name}.tif", result.nuclei)
            write_geojson(
                f"outlines/{name}.geojson", Outlines(outlines_from_labels(result.cells, result.nuclei))
            )
        write_image("moles/mole.png", drawn.field())
        write_image("field.jpg", drawn.field())
        write_pyramid("smear.svs", drawn.field())
        write_geojson("from-qupath.geojson", Outlines((CellOutline(1, shapely.box(0, 0, 120, 60)),)))
        write_settings("tuned.toml", cytoseg.Settings())
    return folder


@pytest.fixture
def at_the_readers(readers_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))


def run(words):
    with pytest.raises(SystemExit) as stopped:
        main(words)
    assert stopped.value.code == 0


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


@pytest.mark.parametrize("line", EXAMPLES)
def test_every_command_runs(line, at_the_readers, monkeypatch):
    words, opened = shlex.split(line)[1:], []
    output = Path(words[words.index("-o") + 1]) if "-o" in words else None
    if output is not None:
        output.unlink(missing_ok=True)
    if "results" in words and output != Path("results"):
        run(["segment", "images", "--model", "smear.cytoseg", "-o", "results"])
    # No window opens, and the long searches are cut short.
    if words[0] == "gui":
        monkeypatch.setattr("napari_cytoseg.ui.launch.launch", opened.append)
    every = compare.candidates
    monkeypatch.setattr(compare, "candidates", lambda **choices: every(**choices)[:3])
    words += ["--seconds", "1"] if words[0] == "tune" and output else []
    with contextlib.ExitStack() as stack:
        if "--scheduler" in words:
            from distributed import LocalCluster

            ports = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
            own = LocalCluster(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", **ports)
            words[words.index("--scheduler") + 1] = stack.enter_context(own).scheduler_address
        run(words)
    assert output.exists() if output else opened or "--help" in words


@pytest.mark.parametrize("line", command_lines("dask"))
def test_dask_understands_its_commands(line):
    _, name, *words = shlex.split(line)
    command = pytest.importorskip(f"distributed.cli.dask_{name}").main
    assert command.make_context(name, words).params["host"] == "127.0.0.1"


@pytest.mark.parametrize("line", command_lines("(?:python|pytest)"))
def test_scripts_that_are_too_slow_to_run_here_have_the_options_named(line):
    words = shlex.split(line)
    for script in (word for word in words if word.endswith(".py")):
        source = (ROOT / script).read_text("utf-8").replace("_", "-")
        options = [word for word in words if word.startswith("--") and word != "--help"]
        assert all(option[2:] in source for option in options)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page, at_the_readers):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    if page.name == "python.md":
        assert len(names["result"].table) == len(drawn.CENTRES) and names["scores"].dice_nuc > 0.9


def test_the_example_files_are_read(tmp_path):
    for page in PAGES:
        for block in blocks(page, "toml"):
            (tmp_path / "a.toml").write_text(block, "utf-8")
            assert read_settings(tmp_path / "a.toml") != cytoseg.Settings()
    (index,) = blocks(ROOT / "docs" / "project-format.md", "json")
    (tmp_path / "project.json").write_text(index, "utf-8")
    project = Project.open(tmp_path)
    assert project.types == json.loads(index)["types"] and project.close()
