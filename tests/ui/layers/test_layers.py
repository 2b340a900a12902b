"""Whatever the user does to napari's layers, strokes and results stay on the right pixels."""

from contextlib import suppress

import dask.array as da
import drawn
import numpy as np
import pytest
from app_model.types._constants import OperatingSystem
from driving import add_strokes, open_painted, settle, wait_until
from napari.utils.key_bindings import coerce_keybinding
from PIL import Image

from napari_cytoseg import CytosegError, read_image, train
from napari_cytoseg.project.unsaved import find_unsaved
from napari_cytoseg.ui.segment.dock import SegmentDock

FIELD = drawn.field()
DISGUISES = {
    "RGBA": np.dstack([FIELD, np.full(drawn.SHAPE, 255, np.uint8)]),
    "16-bit": FIELD.astype(np.uint16) * 257,
    "float": FIELD / 255,
    "channels first": np.moveaxis(FIELD, 2, 0),
    "lazy": da.from_array(FIELD, chunks=50),
    "multiscale": [FIELD, FIELD[::2, ::2]],
}


@pytest.mark.parametrize("name", DISGUISES)
def test_any_layout_gives_the_apis_result_for_the_picture_it_shows(session, name):
    open_painted(session, DISGUISES[name])
    expected = train([FIELD], [drawn.strokes()]).segment(FIELD, drawn.strokes())
    assert np.array_equal(session.live.result.classes, expected.classes)
    assert np.array_equal(session.live.cells.cells, expected.cells)


def test_grey_flat_and_tiny_images_work(session):
    open_painted(session, FIELD[..., 1])
    assert len(session.live.cells) == 6
    session.viewer.add_image(np.full((40, 40), 9, np.uint8))
    settle(session)
    assert session.live.result.classes.shape == (40, 40)
    session.viewer.add_image(FIELD[18:42, 18:42], name="tiny")
    settle(session)
    assert session.viewer.layers["tiny"].rgb
    assert np.array_equal(session.view.pixels, FIELD[18:42, 18:42])
    assert not session.status.is_error


@pytest.mark.parametrize("fault", ["turned", "CMYK"])
def test_a_file_that_napari_misreads_is_corrected_and_that_is_said(session, tmp_path, fault):
    path, picture = tmp_path / "photo.jpg", Image.fromarray(FIELD)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.save(path, exif=exif) if fault == "turned" else picture.convert("CMYK").save(path)
    session.viewer.open(path, plugin="napari")
    settle(session)
    (layer,) = session.viewer.layers
    assert np.array_equal(layer.data, read_image(path))
    assert (layer.name, session.entry.record.path) == ("photo", path)
    assert "corrected" in session.status.text


@pytest.mark.parametrize(("folder", "every"), [("exif", 3), ("pillow", 1), ("pngsuite", 16), ("ome", 1)])
def test_real_files_dragged_into_napari_give_the_commands_pixels(session, shared_data, folder, every):
    compared = 0
    for path in sorted((shared_data / "formats" / folder).glob("*.*"))[::every]:
        with suppress(CytosegError):
            expected = read_image(path)
            session.viewer.open(path, plugin="napari")
            settle(session)
            assert np.array_equal(session.view.pixels, expected), path.name
            session.viewer.layers.clear()
            compared += 1
    assert compared


def test_pixels_that_the_user_changed_are_not_put_back_from_the_file(session, tmp_path):
    (layer,) = session.viewer.open(drawn.write_fields(tmp_path, 1), plugin="napari")
    settle(session)
    add_strokes(session, drawn.strokes())
    layer.data = 255 - FIELD
    settle(session)
    assert np.array_equal(session.view.pixels, 255 - FIELD)
    assert not session.strokes.layer.data.any()


@pytest.mark.parametrize(
    ("transform", "side"),
    [
        ({"scale": (0.5, 0.5), "translate": (100, -40)}, 0.5),
        ({"scale": (250, 250), "units": "nm"}, 0.25),
        ({"scale": (2, 2), "rotate": 30, "translate": (7, 9)}, 2),
    ],
)
def test_overlays_lie_on_a_transformed_image_and_areas_are_in_its_units(session, transform, side):
    image = open_painted(session, **transform)
    for _ in range(2):
        for layer in (session.strokes.layer, session.outlines.layer):
            assert np.allclose(layer.data_to_world((30, 150)), image.data_to_world((30, 150)))
        assert np.allclose(session.camera.pixel_at(image.data_to_world((30, 150))), (30, 150))
        image.translate = (-5, 11)
    area = np.pi * (drawn.CELL_RADIUS * side) ** 2
    assert session.live.table.cell_area_um2.median() == pytest.approx(area, rel=0.1)


class Slide:
    """Ten gigapixels of the drawn field, which remembers the largest read."""

    shape, dtype, ndim, size, largest = (100_000, 100_000, 3), np.dtype(np.uint8), 3, 3 * 10**10, 0

    def __getitem__(self, key):
        rows, columns = (np.arange(100_000)[part] for part in key[:2])
        self.largest = max(self.largest, rows.size * columns.size)
        assert self.largest < 10**7
        return FIELD[rows % 120][:, columns % 180]


def test_a_slide_is_read_at_full_resolution_only_where_it_is_in_view(session, monkeypatch):
    monkeypatch.setattr("napari_cytoseg.ui.layers.view_loader._WINDOW", 512)
    slide = Slide()
    session.viewer.add_image([slide, np.zeros((390, 390, 3), np.uint8)], rgb=True)
    settle(session)
    window = session.view.window
    assert window.holds(50_000, 50_000) or window.holds(49_800, 49_800)
    assert np.array_equal(session.view.pixels, slide[window.slices])
    painted = np.tile(drawn.strokes(), (6, 4))[window.top % 120 :, window.left % 180 :][:512, :512]
    add_strokes(session, painted)
    session.viewer.scene.camera.center = (90_112 + 256, 20_480 + 256)
    settle(session)
    assert session.view.window[:2] == (90_112, 20_480)
    assert np.allclose(session.outlines.layer.translate, (90_112, 20_480))
    assert len(session.live.cells) > 8 and not session.strokes.layer.data.any()
    assert np.array_equal(session.entry.work.strokes.read(window), painted)


def test_on_a_large_image_the_part_in_sight_comes_first_and_agrees_with_the_whole(session):
    session.viewer.add_image(np.tile(drawn.field(), (12, 9, 1)))
    settle(session)
    session.camera.go_to(900, 1000, span=300)
    shown = []
    session.outlines.drawn.connect(lambda: shown.append(session.outlines.layer.data.copy()))
    add_strokes(session, np.pad(drawn.strokes(), ((0, 11 * 120), (0, 8 * 180))))
    settle(session)
    early, whole = [lines for lines in shown if lines.any()]
    sight = session.camera.in_sight().slices
    assert early[sight].any() and np.count_nonzero(early) == np.count_nonzero(early[sight])
    assert (early[sight] != whole[sight]).sum() < 0.02 * np.count_nonzero(whole[sight])
    assert len(session.live.cells) == 6 * 12 * 9


def test_the_table_is_that_of_the_api(session):
    open_painted(session)
    expected = session.live.result.table.drop(columns="cell")
    assert np.allclose(session.live.table[expected.columns].astype(float), expected.astype(float))


def test_a_stack_is_segmented_in_the_plane_in_view(session):
    open_painted(session, np.stack([drawn.field(seed) for seed in range(5)]))
    session.viewer.dims.set_point(0, 4)
    settle(session)
    assert np.array_equal(session.view.pixels, drawn.field(4))
    assert (session.entry.record.plane, len(session.live.cells)) == (4, 6)


def test_a_bare_paint_and_naparis_own_undo_are_both_followed(session):
    open_painted(session)
    layer = session.strokes.layer
    layer.paint((110, 60), 3)
    settle(session)
    assert session.live.result.classes[110, 60] == 3
    layer.undo()
    settle(session)
    assert session.live.result.classes[110, 60] == 1
    assert np.array_equal(session.entry.work.strokes.read(), drawn.strokes())


def test_each_image_has_its_own_strokes_and_history_and_all_train_one_model(session):
    first = open_painted(session)
    session.strokes.layer.paint((110, 60), 1)
    session.viewer.add_image(drawn.field(1, drawn.CENTRES[:4]))
    settle(session)
    assert len(session.live.cells) == 4
    session.strokes.layer.undo()
    session.undo()
    session.strokes.layer.paint((5, 5), 1)
    settle(session)
    assert np.argwhere(session.strokes.layer.data).max() < 10
    assert len(session.live.learned.entries) == 2

    session.viewer.layers.selection.active = first
    settle(session)
    assert session.strokes.layer.data[110, 60] == 1
    session.undo()
    assert np.array_equal(session.strokes.layer.data, drawn.strokes())


def test_switching_quickly_never_shows_a_result_on_the_wrong_image(session):
    layers = [open_painted(session)]
    layers += [session.viewer.add_image(drawn.field(n, drawn.CENTRES[:n])) for n in (2, 3)]
    settle(session)
    counts = dict(zip(session.project.entries, (6, 2, 3), strict=True))
    shown = []
    session.live.cells_changed.connect(
        lambda: (
            len(session.live.cells or ()) and shown.append(len(session.live.cells) == counts[session.entry])
        )
    )
    for turn in range(20):
        session.viewer.layers.selection.active = layers[turn % 3]
        wait_until(lambda turn=turn: turn % 2 or session.view is not None)
    settle(session)
    assert shown and all(shown)
    assert [layer.visible for layer in layers] == [False, True, False]
    assert len(session.live.cells) == 2


def test_renaming_reordering_and_deleting_layers_in_mid_run_loses_nothing(session):
    layers, image = session.viewer.layers, open_painted(session)
    session.strokes.layer.name, session.outlines.layer.name, image.name = "Outlines", "mine", "Strokes"
    layers.reverse()
    session.strokes.layer.paint((110, 60), 1)
    expected = session.strokes.layer.data.copy()
    session.strokes.layer.locked = True
    layers.remove(session.strokes.layer)
    wait_until(lambda: not session.live.is_segmenting)
    layers.remove(session.outlines.layer)
    settle(session)
    session.strokes.choose(2)
    assert np.array_equal(session.strokes.layer.data, expected)

    session.change_settings(seed=1)
    layers.clear()
    settle(session)
    assert (session.view, list(layers)) == (None, [])
    session.viewer.add_image(FIELD)
    settle(session)
    assert np.array_equal(session.strokes.layer.data, expected)
    assert len(session.live.cells) == 6


def test_strokes_of_another_size_or_class_are_refused_and_the_rest_kept(session):
    open_painted(session)
    session.strokes.layer.paint((110, 60), 7)
    settle(session)
    assert session.status.is_error and "1, 2 and 3" in session.status.text
    session.strokes.layer.data = np.ones((9, 9), np.uint8)
    settle(session)
    assert "size" in session.status.text
    assert np.array_equal(session.strokes.layer.data, drawn.strokes())


def test_added_strokes_never_overwrite_and_are_one_undo(session):
    open_painted(session)
    assert add_strokes(session, np.full(drawn.SHAPE, 2)) == (drawn.strokes() == 0).sum()
    assert np.array_equal(session.strokes.layer.data == 3, drawn.strokes() == 3)
    session.undo()
    assert np.array_equal(session.strokes.layer.data, drawn.strokes())


def test_the_samples_strokes_never_teach_a_real_image(session):
    dock = SegmentDock(session.viewer)
    dock.try_sample.click()
    settle(session)
    assert len(session.live.cells) > 50 and session.strokes.brush == 3
    assert not session.project.path.exists(), "only looking at the sample is no work to keep"
    session.viewer.add_image(FIELD)
    settle(session)
    assert session.live.result is None
    assert not session.outlines.layer.data.any()
    add_strokes(session, drawn.strokes())
    session.close()
    assert [len(work.names) for work in find_unsaved()] == [1]


def test_on_a_mac_command_z_is_our_undo_and_not_that_of_the_layer(session, monkeypatch):
    monkeypatch.setattr(OperatingSystem, "is_mac", True)
    open_painted(session)
    session.strokes.layer.keymap[coerce_keybinding("Command-Z")](session.strokes.layer)
    assert not session.entry.work.strokes
