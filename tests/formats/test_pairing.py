import unicodedata

import pytest

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pairing import find_images, pair_by_name


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def paired(images, masks, prefer=""):
    pairing = pair_by_name(images, masks, prefer)
    pairs = {file.relative: path.relative_to(masks).as_posix() for file, path in pairing.pairs}
    return pairs, [path.name for path in pairing.lone_images], [path.name for path in pairing.lone_masks]


def test_natural_order_without_clutter(tmp_path):
    touch(tmp_path, ["f10.PNG", "f2.jpg", "._f2.jpg", "Thumbs.db", ".cache/a.png", "sub/f2.v1.ome.tif"])
    assert [file.name for file in find_images(tmp_path)] == ["f2", "f10", "sub/f2.v1"]


def test_names_never_collide(tmp_path):
    names = [file.name for file in find_images(touch(tmp_path, ["a.png", "A.jpg", "a_png.tif", "b.png"]))]
    assert names == ["A_jpg", "a_png_2", "a_png", "b"]


def test_nothing_to_find(tmp_path):
    with pytest.raises(CytosegError, match="no images"):
        find_images(tmp_path)
    with pytest.raises(CytosegError, match="no file or folder"):
        find_images(tmp_path / "gone")


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        *[
            ("a1.jpg", mask)
            for mask in ["a1.png", "A1_MASK.tif", "a1-labels.png", "mask_a1.png", "a1.jpg.png"]
        ],
        *[("a1.jpg", mask) for mask in ["a1.jpg_mask.png", "a1_nuclei.png", "a1.geojson", "a1_RoiSet.zip"]],
        ("a1_img.png", "a1_masks.png"),
        ("image_1.png", "mask_1.png"),
        ("blood_cells.png", "blood_cells_mask.png"),
        ("case/a1.ome.tif", "a1_gt.png"),
        ("é.png", unicodedata.normalize("NFD", "é_mask.png")),
    ],
)
def test_affixes(tmp_path, image, mask):
    found = paired(touch(tmp_path / "i", [image, "a10.png"]), touch(tmp_path / "m", [mask, "z.png"]))
    assert found == ({image: mask}, ["a10.png"], ["z.png"])


def test_equal_names_pair_within_their_subfolders_or_not_at_all(tmp_path):
    images = touch(tmp_path / "i", ["p/1.png", "q/1.png"])
    pairs = paired(images, touch(tmp_path / "m", ["p/1_mask.png", "q/1_mask.png"]))[0]
    assert pairs == {"p/1.png": "p/1_mask.png", "q/1.png": "q/1_mask.png"}
    assert paired(images, touch(tmp_path / "flat", ["1.png"]))[0] == {}
    # One case's mask is never lent to another case's image.
    assert paired(touch(tmp_path / "j", ["p/1.png"]), touch(tmp_path / "n", ["q/1.png", "p/2.png"]))[0] == {}


def test_two_equally_likely_masks_are_reported(tmp_path):
    found = paired(touch(tmp_path / "i", ["a.png"]), touch(tmp_path / "m", ["a_gt.png", "a_mask.png"]))
    assert found == ({}, ["a.png"], ["a_gt.png", "a_mask.png"])


@pytest.mark.parametrize(
    ("prefer", "expected"),
    [
        ("", "a_classes.png"),
        ("cells", "a_cells.tif"),
        ("nuclei", "a_nuclei.tif"),
        ("outlines", "a_cells.geojson"),
    ],
)
def test_our_own_results(tmp_path, prefer, expected):
    names = ["a_classes.png", "a_cells.tif", "a_nuclei.tif", "a_overlay.png", "a_cells.geojson", "a_rois.zip"]
    found = paired(touch(tmp_path / "i", ["a.png"]), touch(tmp_path / "m", names), prefer)
    assert found == ({"a.png": expected}, [], [])


def test_masks_among_the_images(tmp_path):
    beside = touch(
        tmp_path / "beside",
        ["a.png", "a_mask.png", "b.tif", "b.geojson", "red_cells.png", "red_cells_gt.png"],
    )
    pairs = {"a.png": "a_mask.png", "b.tif": "b.geojson", "red_cells.png": "red_cells_gt.png"}
    assert paired(beside, beside) == (pairs, [], [])
    inside = touch(tmp_path / "inside", ["a.png", "masks/a.png"])
    assert paired(inside, inside / "masks") == ({"a.png": "a.png"}, [], [])
    around = touch(tmp_path / "around", ["a.png", "images/a.png"])
    assert paired(around / "images", around) == ({"a.png": "a.png"}, [], [])
