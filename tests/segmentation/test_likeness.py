"""A model says when an image is unlike the painted ones, and adapts where only the size differs."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from slides_of import SLIDES, field, model, resized, strokes

from napari_cytoseg import CytosegError, Model, Settings, train
from napari_cytoseg.formats.model_file import read_model, write_model
from napari_cytoseg.segmentation.appearance import Probe
from napari_cytoseg.segmentation.likeness import Likeness


def nucleus_dice(classes, truth):
    return 2 * ((classes == 3) & (truth == 3)).sum() / ((classes == 3).sum() + (truth == 3).sum())


@pytest.mark.parametrize("kind", SLIDES)
def test_other_fields_of_the_painted_slide_raise_no_alarm(kind):
    image = field(kind, 1).image
    darker = (255 * (image / 255) ** 1.4).astype(np.uint8)
    warm = (image * [1, 0.9, 0.75]).astype(np.uint8)
    for picture in (image, field(kind, 2).image, darker, warm, np.full_like(image, 240)):
        assert model(kind).adapted_to(picture).likeness == Likeness()
    assert "flags" not in model(kind).segment(image).table


@pytest.mark.parametrize(("painted", "other"), [("smear", "tissue"), ("tissue", "smear")])
def test_another_stain_is_flagged_in_every_row(painted, other):
    result = model(painted).segment(field(other).image)
    assert result.likeness.other_colors and "unlike the painted images" in result.likeness.told()
    assert result.table["flags"].str.contains("unlike colours").all()


@pytest.mark.parametrize(("kind", "zoom"), [("smear", 4), ("smear", 2), ("blood", 0.5), ("tissue", 2)])
def test_another_magnification_is_segmented_as_if_its_pixel_size_were_given(kind, zoom):
    image, truth = (resized(part, zoom) for part in (field(kind, 1).image, field(kind, 1).truth))
    result = model(kind).segment(image)
    assert result.likeness == Likeness(zoom) and set(result.table["flags"]) == {f"adapted to size ×{zoom}"}
    told = model(kind, 1).segment(image, pixel_size=1 / zoom)
    assert told.likeness == Likeness() and (told.cells == result.cells).all()
    assert nucleus_dice(result.classes, truth) > 0.75
    assert "cell_area_px2" in result.table


@pytest.mark.parametrize(
    "changes", [{"nucleus_radius": 15}, {"nucleus_radius": 20}, {"nucleus_radius": 14, "radius": 26}]
)
def test_large_nuclei_are_no_magnification(changes):
    assert model("smear").adapted_to(field("smear", 1, **changes).image).likeness == Likeness()


@pytest.mark.parametrize("kind", SLIDES)
def test_blur_is_no_magnification(kind):
    assert model(kind).adapted_to(cv2.GaussianBlur(field(kind, 1).image, (0, 0), 2)).likeness.zoom == 1


def test_a_dim_corner_and_a_black_surround_are_no_other_stain():
    image = field("smear", 1).image
    rows, columns = np.ogrid[-1 : 1 : len(image) * 1j, -1 : 1 : image.shape[1] * 1j]
    away = (rows**2 + columns**2)[..., None]
    for picture in (image * (1 - 0.15 * away), np.where(away < 1, image, 8)):
        assert model("smear").adapted_to(picture.astype(np.uint8)).likeness == Likeness()


def test_a_pixel_size_that_was_given_is_believed_but_questioned():
    result = model("smear", 1).segment(resized(field("smear", 1).image, 2), pixel_size=1)
    assert result.likeness == Likeness(other_size=2) and "check its pixel size" in result.likeness.told()


def test_the_paper_preset_is_flagged_and_never_rescaled():
    paper = train([field("smear").image], [strokes("smear")], Settings.preset("paper"))
    assert paper.adapted_to(resized(field("smear", 1).image, 4)).likeness == Likeness(other_size=4)


def test_an_ordinary_image_is_segmented_once_and_so_is_a_magnified_one(monkeypatch):
    from napari_cytoseg.segmentation import model as module

    trained, calls, compute = model("smear"), [], module.compute_maps
    monkeypatch.setattr(module, "compute_maps", lambda *given: calls.append(1) or compute(*given))
    for zoom in (1, 2):
        trained.segment(resized(field("smear", 1).image, zoom))
    assert len(calls) == 2


def test_a_large_picture_is_judged_where_it_has_cells():
    picture = np.full((3000, 3000, 3), 242, np.uint8)
    picture[1500:2652, 300:1708] = np.tile(resized(field("smear", 1).image, 2), (2, 2, 1))
    assert Probe.of(picture).pixels.size < picture.size / 3
    assert model("smear").adapted_to(picture).likeness == Likeness(2)


def test_the_file_keeps_the_painted_looks_and_not_one_images_zoom(tmp_path):
    image, path = resized(field("smear", 1).image, 2), tmp_path / "a.cytoseg"
    model("smear").adapted_to(image).save(path)
    loaded = Model.load(path)
    assert loaded.likeness is None and loaded.checksum == model("smear").checksum
    assert loaded.adapted_to(image).likeness == Likeness(2)
    description, arrays = read_model(path)
    write_model(path, description, arrays | {"looks": np.ones((1, 3))})
    with pytest.raises(CytosegError, match="damaged"):
        Model.load(path)


def test_a_model_that_kept_no_looks_still_sees_four_times_the_size_and_another_stain():
    old, image = replace(model("smear"), looks=None), field("smear", 1).image
    assert old.adapted_to(image).likeness == Likeness()
    assert old.adapted_to(resized(image, 4)).likeness == Likeness(4)
    assert old.adapted_to(field("smear", 1, nucleus_radius=15).image).likeness == Likeness()
    brown = (242 * np.exp(-np.log(242 / (image.mean(2, keepdims=True) + 1)) * [0.5, 1, 1.6])).clip(0, 255)
    assert old.adapted_to(brown.astype(np.uint8)).likeness.other_colors


@pytest.mark.parametrize("kind", ["blood", "tissue"])
def test_a_model_that_kept_no_looks_does_not_take_coarse_chromatin_for_small_nuclei(kind):
    old, drawn = replace(model(kind), looks=None), field(kind, 1)
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=drawn.truth.shape), None, 1.5)
    thickness = np.where(drawn.truth == 3, np.where(grain > 0.7 * grain.std(), 1.6, 0.6), 1)
    likeness = old.adapted_to((255 * (drawn.image / 255) ** thickness[..., None]).astype(np.uint8)).likeness
    assert likeness.zoom == likeness.other_size == 1
