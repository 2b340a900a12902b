"""The docks ask before they replace what cannot be made again, and take no mask for an image."""

import drawn
import pytest
from driving import add_strokes, answer_dialogs, choose, settle

from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.ui.project.dock import ProjectDock


@pytest.mark.parametrize("agrees", [False, True])
def test_an_export_asks_about_a_file_that_is_not_its_own(session, tmp_path, monkeypatch, agrees):
    dock, questions = ProjectDock(session.viewer), []
    drawn.write_fields(tmp_path / "fields", 1)
    write_classes(tmp_path / "fields" / "field 0_classes.png", drawn.strokes())
    mine = (tmp_path / "fields" / "field 0_classes.png").read_bytes()
    answer_dialogs(monkeypatch, *[tmp_path / "fields"] * 2)
    choose(dock.menus["Images"], "Add a folder")
    settle(session)
    assert [entry.record.name for entry in session.project.entries] == ["field 0.png"]

    add_strokes(session, drawn.strokes())
    settle(session)
    monkeypatch.setattr(
        "napari_cytoseg.ui.project.exports.confirm", lambda _, text: questions.append(text) or agrees
    )
    choose(dock.menus["Export"], "This image", "Label images")
    settle(session)
    assert len(questions) == 1 and "field 0_classes.png" in questions[0]
    assert ((tmp_path / "fields" / "field 0_classes.png").read_bytes() != mine) == agrees
    assert (tmp_path / "fields" / "field 0_cells.tif").exists() == agrees
