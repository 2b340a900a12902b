import drawn
import pytest

from napari_cytoseg.project.project import Project


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CYTOSEG_HOME", str(tmp_path / "home"))


@pytest.fixture
def project(tmp_path):
    """Three images, the first of them painted."""
    project = Project.create(tmp_path / "project")
    project.add_files(drawn.write_fields(tmp_path / "images", 3))
    drawn.paint(project.entries[0], drawn.strokes())
    yield project
    project.close()
