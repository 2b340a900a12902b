import artefacts
import drawn
import numpy as np
import pytest
from artefacts import ARTEFACTS, field, lit

from napari_cytoseg import Settings, train
from napari_cytoseg.batch import large_fields
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.formats.slides.slide import Level, Slide
from napari_cytoseg.segmentation.stain import StainStatistics


@pytest.fixture(scope="module")
def model():
    return train([field()], [artefacts.strokes()])


@pytest.mark.parametrize("name", ["black surround", "white padding", "purple line", "scale bar"])
def test_what_is_not_specimen_has_no_cells_and_is_neither_glass_nor_stain(model, name):
    image, added = ARTEFACTS[name](field())
    result, clean = model.segment(image), model.normalization(field())
    assert result.excluded[added].mean() > 0.99
    assert not result.cells[result.excluded].any() and (result.classes[result.excluded] == 1).all()
    assert result.normalization.glass == pytest.approx(clean.glass, abs=1.5)
    assert result.normalization.strength == pytest.approx(clean.strength, abs=0.02)
    assert (result.classes[120:240, 180:360] == drawn.truth()).mean() > 0.93


def test_a_stroke_takes_back_what_lies_around_it_unless_it_only_slipped(model):
    image, strokes = ARTEFACTS["purple line"](field())[0], np.zeros(artefacts.SHAPE, np.uint8)
    before = model.segment(image).excluded
    edge = before[40].argmax()
    strokes[218:222, 448:452], strokes[40, edge - 5 : edge + 2] = 3, 2
    result = model.segment(image, strokes)
    assert before[210:230, 440:460].all() and not result.excluded[210:230, 440:460].any()
    assert (result.classes[strokes > 0] == strokes[strokes > 0]).all()
    np.testing.assert_array_equal(result.excluded[:100], (before & (strokes == 0))[:100])


def test_the_paper_preset_excludes_nothing():
    model = train([field()], [artefacts.strokes()], Settings.preset("paper"))
    image, added = ARTEFACTS["purple line"](field())
    result = model.segment(image)
    assert not result.excluded.any() and (result.classes[added] > 1).mean() > 0.9


@pytest.mark.parametrize("lamp", ["corners", "off centre"])
def test_equal_cells_measure_alike_in_uneven_light_with_a_model_or_without(model, lamp):
    image = lit(field(), lamp)
    truth = np.pad(np.tile(drawn.truth(), (3, 2)), ((0, 0), (0, 180)), constant_values=1)
    for table in (model.segment(image).table, Cells.from_classes(truth).measure(image)):
        assert len(table) == 36
        assert np.ptp(table.cytoplasm_mean_od) < 0.015


def test_tiles_agree_with_the_whole_image(model, monkeypatch):
    image = ARTEFACTS["blue line"](lit(field(), "off centre"))[0]
    whole = model.segment(image)
    monkeypatch.setattr(large_fields, "_MOST_WHOLE", 0)
    monkeypatch.setattr(large_fields, "fitting_side", lambda tiling: 192)
    tiled = large_fields.segment_field(model, image, None)
    assert (tiled.classes == whole.classes).mean() > 0.999
    np.testing.assert_allclose(
        tiled.measure(image).cytoplasm_mean_od, whole.table.cytoplasm_mean_od, atol=2e-3
    )


def test_the_stain_of_a_cell_does_not_depend_on_the_glass_around_it():
    cell = drawn.field()[:60, :60]
    wide = np.random.default_rng(0).normal((238, 236, 240), 3, (1200, 1600, 3)).clip(0, 255).astype(np.uint8)
    wide[500:560, 700:760] = cell
    assert StainStatistics.of(wide).density == pytest.approx(StainStatistics.of(cell).density, rel=0.05)


def test_ink_on_a_large_slide_is_not_its_stain():
    def slide(inked_from):
        def read(rows, columns):
            return tissue if columns.start < inked_from else ink

        return Slide((Level((90_000, 200_000, 3), read),))

    tissue = artefacts.tissue()[:64, :64]
    ink = np.random.default_rng(0).uniform(20, 45, (64, 64, 3)).astype(np.uint8)
    inked, clean = (StainStatistics.of(slide(start)).density for start in (180_000, 200_000))
    assert inked == pytest.approx(clean, rel=0.05)
