import numpy as np
from driving import add_strokes, answer_dialogs, settle
from slides_of import field, model, strokes

from napari_cytoseg import Model
from napari_cytoseg.ui.segment.dock import SegmentDock


def test_an_unlike_image_is_named_and_its_own_strokes_then_teach_it_alone(session, tmp_path, monkeypatch):
    dock = SegmentDock(session.viewer)
    session.viewer.add_image(field("tissue").image)
    settle(session)
    add_strokes(session, strokes("tissue"))
    settle(session)
    assert "unlike" not in dock.status_line.message.text()

    session.viewer.add_image(field("smear").image)
    settle(session)
    assert "This image is unlike the painted images" in dock.status_line.message.text()
    assert set(session.live.cells.flags) >= {"unlike colours"}

    add_strokes(session, strokes("smear"))
    settle(session)
    said = dock.status_line.message.text()
    assert "from your strokes" in said and "1 image of another kind" in said and "unlike" not in said
    alone = model("smear").segment(field("smear").image, strokes("smear"))
    assert np.array_equal(session.live.result.cells, alone.cells)

    answer_dialogs(monkeypatch, tmp_path / "smear.cytoseg")
    dock.save_model.click()
    settle(session)
    assert "1 image of another kind" in dock.status_line.message.text()
    assert Model.load(tmp_path / "smear.cytoseg").trained_on == model("smear").trained_on
