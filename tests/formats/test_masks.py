import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_cytoseg import CytosegError, read_labels, read_pixel_size
from napari_cytoseg.formats.annotations import read_shapes
from napari_cytoseg.formats.mask_meaning import MaskMeaning
from napari_cytoseg.formats.masks import read_mask, read_objects, write_classes, write_objects
from napari_cytoseg.formats.reading import AmbiguousError
from napari_cytoseg.formats.result_files import read_result

TRUTH = np.ones((12, 16), np.uint8)
TRUTH[2:9, 3:11], TRUTH[4:6, 5:8] = 2, 3
STROKES = np.where(np.arange(16) % 2, TRUTH, 0).astype(np.uint8)


@pytest.fixture
def saved(tmp_path):
    def save(values, palette=None, name="mask.png"):
        image = Image.fromarray(np.asarray(values, np.uint8))
        if palette is not None:
            image.putpalette(np.ravel(palette).tolist())
        image.save(tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "i4", "u4", "i8", "u8", "f4"])
def test_class_values_in_any_type(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", STROKES.astype(dtype))
    labels = read_labels(tmp_path / "a.tif")
    assert labels.dtype == np.uint8
    np.testing.assert_array_equal(labels, STROKES)


@pytest.mark.parametrize("highest", range(4))
@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA"])
def test_our_masks_are_never_ambiguous_even_when_saved_again(tmp_path, highest, mode):
    classes, path = np.minimum(STROKES, highest), tmp_path / "a.png"
    write_classes(path, classes)
    Image.open(path).convert(mode).save(path)
    np.testing.assert_array_equal(read_labels(path), classes)


def test_our_mask_is_not_black_in_a_viewer(tmp_path):
    write_classes(tmp_path / "a.png", TRUTH)
    assert np.array(Image.open(tmp_path / "a.png").convert("RGB")).max(axis=2).min() > 150


def test_grey_levels_however_they_are_saved(saved):
    greys = np.array([0, 0, 128, 255])[TRUTH]
    shuffled = saved(np.array([0, 2, 0, 1])[TRUTH], [[128] * 3, [255] * 3, [0] * 3], "palette.png")
    for path in (saved(greys), saved(np.dstack([greys] * 3), name="rgb.png"), shuffled):
        np.testing.assert_array_equal(read_labels(path), TRUTH)


def test_a_foreign_palette_whose_highest_index_is_3(saved):
    path = saved(STROKES, [[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 0]])
    np.testing.assert_array_equal(read_labels(path), STROKES)


@pytest.mark.parametrize("levels", [(0, 1, 2), (0, 0, 1), (0, 0, 255), (1, 2, 2), (0, 50, 100)])
def test_an_ambiguous_mask_names_an_option_that_works(saved, levels):
    path = saved(np.array([0, *levels])[TRUTH])
    with pytest.raises(AmbiguousError, match=r"mask\.png.*--mask-meaning") as error:
        read_labels(path)
    labels = read_labels(path, str(error.value).split('"')[1])
    assert labels[0, 0] == 1 and labels[4, 5] > 1


def test_zero_is_unpainted_when_asked(saved):
    two = np.minimum(STROKES, 2)
    np.testing.assert_array_equal(read_labels(saved(two), "classes"), two)


def test_colours_are_previewed_and_then_confirmed(saved):
    colors = np.array([[0, 0, 0], [255, 255, 255], [0, 0, 255], [255, 0, 0]])
    mask = read_mask(saved(colors[TRUTH]))
    assert dict(zip(mask.levels, mask.counts, strict=True)) == {"#0000ff": 50, "#ff0000": 6, "#ffffff": 136}
    assert mask.guess.doubt
    np.testing.assert_array_equal(mask.classes(mask.guess), TRUTH)
    meaning = "#FFFFFF=background, #0000ff=cytoplasm; #ff0000=Nucleus"
    np.testing.assert_array_equal(read_labels(saved(TRUTH - 1, colors[1:]), meaning), TRUTH)
    assert (read_labels(saved(np.full((4, 4, 3), 255)), meaning) == 1).all()
    with pytest.raises(CytosegError, match="holds #0000ff"):
        mask.classes("#ffffff=background,#ff0000=nucleus")


def test_transparent_pixels_are_unpainted(saved):
    greys = np.array([0, 0, 128, 255])[STROKES]
    np.testing.assert_array_equal(read_labels(saved(np.dstack([greys] * 3 + [255 * (STROKES > 0)]))), STROKES)


@pytest.mark.parametrize("count", [3, 300, 70_000])
def test_numbered_objects_survive_and_never_pass_for_classes(tmp_path, count):
    objects = np.arange(300 * 300).reshape(300, 300) % (count + 1)
    write_objects(path := tmp_path / "a.tif", objects, 0.25)
    np.testing.assert_array_equal(read_objects(path), objects)
    assert read_pixel_size(path) == 0.25
    with pytest.raises(AmbiguousError):
        read_labels(path)
    np.testing.assert_array_equal(read_labels(path, "nuclei"), np.where(objects, 3, 1))


def test_objects_from_black_and_white_and_from_colours(saved):
    objects = np.zeros((6, 9), int)
    objects[1:3, 1:3], objects[3:5, 5:8] = 1, 2
    np.testing.assert_array_equal(read_objects(saved(255 * (objects > 0))), objects)
    colored = read_objects(saved(np.array([[255, 255, 255], [0, 9, 200], [200, 9, 0]])[objects]))
    np.testing.assert_array_equal(colored, objects)


def test_classes_never_pass_for_objects(saved):
    for values in (TRUTH, np.array([0, 0, 128, 255])[TRUTH]):
        with pytest.raises(CytosegError, match="holds classes"):
            read_objects(saved(values))


def test_what_cannot_be_a_mask(saved, tmp_path):
    with pytest.raises(CytosegError, match="JPEG"):
        read_labels(saved(TRUTH, name="a.jpg"))
    tifffile.imwrite(tmp_path / "a.tif", TRUTH / 7)
    with pytest.raises(CytosegError, match="fractions"):
        read_labels(tmp_path / "a.tif")


@pytest.mark.parametrize("text", ["", "1=nucleolus", "red=nucleus", "1=nucleus,1=background", "cells"])
def test_a_bad_meaning(text):
    with pytest.raises(CytosegError, match="mask meaning"):
        MaskMeaning.parse(text)


def discs(count=6):
    rows, columns = np.indices((60, 30 * count))
    return np.where(np.hypot(rows - 30, columns % 30 - 15) < 9, columns // 30 + 1, 0)


@pytest.mark.parametrize("numbers", [(1, 2, 3), (1, 2), (3,), (1, 3)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4"])
def test_a_few_numbered_objects_never_pass_for_classes(tmp_path, numbers, dtype):
    objects = np.zeros((40, 80), dtype)
    for index, number in enumerate(numbers):
        objects[10:30, 10 + 20 * index : 30 + 20 * index] = number
    tifffile.imwrite(path := tmp_path / "a.tif", objects)
    with pytest.raises(AmbiguousError, match="numbered objects"):
        read_labels(path)
    found = read_result(path, None, "nuclei", None)
    classes, nuclei = found.classes, found.nuclei
    np.testing.assert_array_equal(classes, np.where(objects, 3, 1))
    np.testing.assert_array_equal(read_objects(path), objects)
    if len(numbers) > 1:
        np.testing.assert_array_equal(nuclei, objects)


def test_one_stroke_of_each_class_is_still_strokes(saved):
    strokes = np.zeros((40, 80), np.uint8)
    strokes[2:6, 5:75], strokes[12:15, 10:30], strokes[20:24, 10:14] = 1, 2, 3
    np.testing.assert_array_equal(read_labels(saved(strokes)), strokes)


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("damage", ["none", "jpeg", "blur", "resize"])
def test_a_blurred_or_inverted_mask_gives_the_clean_ones_objects(saved, inverted, damage):
    clean = discs() > 0
    values = np.uint8(255) * (clean ^ inverted)
    values = {
        "none": values,
        "jpeg": np.array(Image.open(saved(values, name="a.jpg"))),
        "blur": cv2.GaussianBlur(values, (0, 0), 1.5),
        "resize": cv2.resize(cv2.resize(values, None, fx=2, fy=2), clean.shape[::-1]),
    }[damage]
    objects = read_objects(path := saved(values))
    assert objects.max() == 6 and ((objects > 0) != clean).sum() < 0.05 * clean.sum()
    mask = read_mask(path)
    np.testing.assert_array_equal(mask.classes(mask.guess) == 3, objects > 0)
    if inverted:
        with pytest.raises(CytosegError, match="inverted"):
            read_labels(path, "nuclei")
        with pytest.raises(CytosegError, match="invert it"):
            read_objects(path, kind="cells")


def test_a_sheet_of_cells_is_not_inverted_and_two_tones_need_no_zero(saved):
    sheet = np.full((40, 60), 255)
    sheet[20], sheet[:, [20, 40]] = 0, 0
    assert read_objects(saved(sheet), kind="cells").max() == 6
    for tones in ([1, 2], [2, 1]):
        np.testing.assert_array_equal(read_objects(saved(np.array(tones)[np.sign(discs())])), discs())


def test_thin_numbered_objects_are_not_blur(saved):
    lines = np.zeros((40, 20), int)
    lines[1::4, 3:15] = np.arange(1, 11)[:, None]
    np.testing.assert_array_equal(read_objects(saved(lines)), lines)


def test_values_that_are_not_objects_are_never_counted(saved):
    classes = np.sign(discs()) + cv2.erode(np.sign(discs()).astype(np.uint8), np.ones((9, 9)))
    three_tones = cv2.GaussianBlur(np.kron(127 * classes, np.ones((4, 4))).astype(np.uint8), (0, 0), 1.5)
    smeared = cv2.GaussianBlur((8 * discs(30)).astype(np.uint8), (0, 0), 1)
    for values in (classes, three_tones, smeared):
        with pytest.raises(CytosegError, match="blurred"):
            read_objects(saved(values))


@pytest.mark.parametrize("count", [1, 70_000])
def test_imagej_is_told_the_unit_of_a_label_image(tmp_path, count):
    write_objects(tmp_path / "a.tif", np.full((4, 4), count), 0.8)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        page = tiff.pages.first
        assert (tiff.imagej_metadata["unit"], page.resolutionunit, page.resolution[0]) == ("um", 3, 12_500)


def test_cellposes_pickle_is_named_for_what_it_is(tmp_path):
    np.save(path := tmp_path / "a_seg.npy", {"masks": TRUTH})
    for read in (read_labels, read_objects, lambda path: read_shapes(path, "cells")):
        with pytest.raises(CytosegError, match=r"pickle.*PNG or TIFF"):
            read(path)
