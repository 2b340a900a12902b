import pickle
import sys

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageCms
from scans import glass, smear, write_pyramid

import napari_cytoseg as cytoseg
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.slides.opening import is_slide, open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.formats.slides.slide import Level, Slide, level_of, sample_of
from napari_cytoseg.segmentation.stain import StainStatistics

IMAGE = smear()


def write_zarr(group, version, array, axes, unit="micrometer", side=0.5):
    kinds = {"t": "time", "c": "channel"}
    datasets = []
    for level in range(2):
        group.create_array(f"s{level}", data=array[..., :: 2**level, :: 2**level])
        scale = [1] * (array.ndim - 2) + [side * 2**level] * 2
        datasets.append(
            {"path": f"s{level}", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        )
    axes = [{"name": a, "type": kinds.get(a, "space")} | ({"unit": unit} if a in "yx" else {}) for a in axes]
    metadata = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    group.attrs.update({"ome": metadata} if version == 3 else metadata)


@pytest.mark.parametrize(
    "key", [np.s_[:], np.s_[5:90, 400:999], np.s_[3::7, :200:2], np.s_[4], np.s_[-1, 2:9, 1], np.s_[9:9, 3:5]]
)
def test_a_level_is_sliced_like_an_array(key):
    level = level_of(IMAGE)
    np.testing.assert_array_equal(level[key], IMAGE[key])
    np.testing.assert_array_equal(level.thinned(1)[key], IMAGE[key])
    np.testing.assert_array_equal(level.thinned(8)[key], IMAGE[::8, ::8][key])


def test_a_sample_reads_little_and_leaves_out_what_was_never_scanned():
    asked = []

    def read(rows, columns):
        asked.append((rows.stop - rows.start, columns.stop - columns.start, 3))
        return np.full(asked[-1], 255 if columns.start > 20_000 else 230, np.uint8)

    assert (sample_of(Level((90_000, 200_000, 3), read)) == 230).all()
    assert np.prod(asked, axis=1).sum() < 3e6


def test_a_large_fields_sample_is_the_fields_own_and_a_sparse_slides_is_of_its_cells():
    field = np.tile(IMAGE, (9, 6, 1))
    assert StainStatistics.of(Slide((level_of(field),))).key == StainStatistics.of(field).key

    def read(rows, columns):
        return (IMAGE if columns.start < 20_000 else glass((64, 64)))[:64, :64]

    np.testing.assert_array_equal(
        np.unique(sample_of(Level((90_000, 200_000, 3), read)).reshape(-1, 64, 64, 3), axis=0),
        [IMAGE[:64, :64]],
    )


def test_a_pyramid_with_a_colour_profile_has_the_colours_of_a_field(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    Image.fromarray(IMAGE).save(tmp_path / "field.png", icc_profile=profile)
    path = write_pyramid(tmp_path / "a.ome.tif", IMAGE, 0.25, iccprofile=profile)
    slide = pickle.loads(pickle.dumps(open_slide(path)))
    assert is_slide(path) and not is_slide(tmp_path / "field.png") and slide.pixel_size == 0.25
    np.testing.assert_array_equal(slide.levels[0][:], cytoseg.read_image(tmp_path / "field.png"))
    np.testing.assert_array_equal(slide.levels[2][10:40, 7:], IMAGE[::4, ::4][10:40, 7:])


@pytest.mark.parametrize("stored", [IMAGE.astype(np.uint16) * 16 + 3, IMAGE / np.float32(255)])
def test_a_dark_window_of_a_deep_slide_is_not_brightened(tmp_path, stored):
    stored = stored.copy()
    stored[:50, :50] //= 20
    path = write_pyramid(tmp_path / "a.ome.tif", stored)
    np.testing.assert_array_equal(open_slide(path).levels[0][:50, :50], cytoseg.read_image(path)[:50, :50])


def test_a_focus_stack_needs_a_plane(tmp_path):
    path = write_pyramid(tmp_path / "z.ome.tif", np.stack([IMAGE // 2, IMAGE, IMAGE // 3]))
    with pytest.raises(cytoseg.CytosegError, match="--plane"):
        open_slide(path)
    np.testing.assert_array_equal(open_slide(path, 2).levels[1][:], IMAGE[::2, ::2] // 3)
    np.testing.assert_array_equal(open_slide(path, MIDDLE).levels[0][:], IMAGE)


@pytest.mark.parametrize(
    ("version", "axes", "unit", "side"), [(2, "tczyx", "micrometer", 0.5), (3, "cyx", "nanometer", 500)]
)
def test_ome_zarr(tmp_path, version, axes, unit, side):
    array = np.moveaxis(IMAGE, 2, 0)
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    if len(axes) == 5:
        root.attrs["bioformats2raw.layout"] = 3
        root, array = root.create_group("0"), array[None, :, None]
    write_zarr(root, version, array, axes, unit, side)
    slide = open_slide(tmp_path / "a.zarr")
    assert slide.pixel_size == 0.5 and len(slide.levels) == 2
    np.testing.assert_array_equal(slide.levels[0][20:99, 130:], IMAGE[20:99, 130:])


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"multiscales": [{"version": "0.2"}]}, "OME-Zarr 0.2"),
        ({"ome": {"version": "0.6", "multiscales": [{}]}}, "OME-Zarr 0.6"),
        ({"plate": {}, "bioformats2raw.layout": 3}, "plate of wells"),
    ],
)
def test_other_kinds_of_ome_zarr_are_named(tmp_path, attributes, words):
    zarr.open_group(tmp_path / "a.zarr", mode="w", attributes=attributes)
    with pytest.raises(cytoseg.CytosegError, match=words):
        open_slide(tmp_path / "a.zarr")


def test_tiles_that_were_never_scanned_are_glass_in_a_field_too(tmp_path):
    tiles = iter([IMAGE[:16, :16], None])
    tifffile.imwrite(tmp_path / "a.tif", tiles, shape=(16, 32, 3), dtype="u1", tile=(16, 16))
    np.testing.assert_array_equal(
        cytoseg.read_image(tmp_path / "a.tif"), np.hstack([IMAGE[:16, :16], np.full((16, 16, 3), 255)])
    )


def test_a_scanners_slide_is_cut_to_its_bounds_as_in_qupath(tmp_path, monkeypatch):
    import openslide

    with tifffile.TiffWriter(tmp_path / "a.scn") as tiff:
        for step in (1, 2):
            tiff.write(IMAGE[::step, ::step], tile=(64, 64), subfiletype=step - 1)
    bounds = {"x": "40", "y": "10", "width": "200", "height": "100"}
    monkeypatch.setattr(
        openslide.OpenSlide, "properties", {f"openslide.bounds-{k}": v for k, v in bounds.items()}
    )
    for level, step in zip(open_slide(tmp_path / "a.scn").levels, (1, 2), strict=True):
        np.testing.assert_array_equal(level[:], IMAGE[10:110:step, 40:240:step])


def test_what_is_no_slide_gets_one_sentence(tmp_path, monkeypatch):
    whole = write_pyramid(tmp_path / "a.tif", IMAGE, compression="zlib").read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.dcm").write_text("no slide")
    write_zarr(zarr.open_group(tmp_path / "five.zarr", mode="w"), 3, np.zeros((5, 9, 9), np.uint8), "cyx")
    zarr.open_group(tmp_path / "bare.zarr", mode="w")
    cases = {
        "cut.tif": "damaged",
        "text.dcm": "damaged",
        "five.zarr": "5 separate",
        "bare.zarr": "not a slide",
    }
    for name, words in (cases | {"gone.svs": "no file", "": "folder"}).items():
        with pytest.raises(cytoseg.CytosegError, match=words):
            open_slide(tmp_path / name)

    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        start = tiff.pages[0].dataoffsets[-1]
    (tmp_path / "hole.tif").write_bytes(whole[:start] + bytes(99) + whole[start + 99 :])
    level = open_slide(tmp_path / "hole.tif").levels[0]
    np.testing.assert_array_equal(level[:128, :128], IMAGE[:128, :128])
    with pytest.raises(cytoseg.CytosegError, match=r"hole\.tif.*damaged"):
        level[:]

    monkeypatch.delitem(sys.modules, "napari_cytoseg.formats.slides.tiff")
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(cytoseg.CytosegError, match=r"pip install .\.\[slide\]"):
        open_slide(tmp_path / "a.tif")


def test_only_the_full_checksum_is_sure_to_see_one_changed_byte(tmp_path):
    for index in range(300):
        (tmp_path / f"{index:03}").write_bytes(b"chunk")
    before = checksum([tmp_path]), checksum([tmp_path], sampled=True)
    (tmp_path / "001").write_bytes(b"chunK")
    assert checksum([tmp_path]) != before[0] and checksum([tmp_path], sampled=True) == before[1]
    (tmp_path / "299").write_bytes(b"chunK")
    assert checksum([tmp_path], sampled=True) != before[1]


@pytest.mark.parametrize(
    ("name", "shape", "levels", "size"),
    [
        ("cmu-1-small-region.svs", (2967, 2220), 1, 0.499),
        ("tcga-cr-7395-01a-01-ts1.svs", (3567, 4443), 2, None),
        ("boxes.tiff", (250, 300), 4, None),
        ("boxes_0.dcm", (16, 16), 1, 0.499),
    ],
)
def test_real_slides_read_as_openslide_reads_them(shared_data, name, shape, levels, size):
    import openslide

    path = shared_data / "formats/slides" / name
    slide = open_slide(path)
    assert (slide.shape, len(slide.levels), slide.pixel_size) == (shape, levels, size)
    top, left = shape[0] // 2, shape[1] // 2
    ours = slide.levels[0][top : top + 300, left : left + 300]
    theirs = openslide.OpenSlide(path).read_region((left, top), 0, ours.shape[1::-1]).convert("RGB")
    assert np.abs(ours.astype(int) - theirs).mean() < 1


def test_a_real_channels_first_pyramid_reads_as_a_field_does(shared_data):
    path = shared_data / "formats/ome/2048x2048_ome6_tiled.ome.tif"
    window = np.s_[1000:1100, 900:1300]
    np.testing.assert_array_equal(open_slide(path).levels[0][window], cytoseg.read_image(path)[window])


def write_trestle(path, **options):
    """Tiles of 64 pixels, each of which repeats 16 of its neighbour's."""
    rows, columns = ((48 * np.arange(count)[:, None] + np.arange(64)).ravel() for count in (2, 3))
    about = {"software": "MedScan v3", "description": "OverlapsXY= 16 16", "resolution": (0.5, 0.5)}
    tifffile.imwrite(path, IMAGE[rows][:, columns], tile=(64, 64), metadata=None, **about, **options)
    return path


def test_trestles_overlapping_tiles_are_joined(tmp_path):
    path = write_trestle(tmp_path / "a.tif")
    slide = open_slide(path)
    np.testing.assert_array_equal(slide.levels[0][:], IMAGE[:112, :160])
    assert is_slide(path, 10**9) and slide.pixel_size == cytoseg.read_pixel_size(path) == 0.5
    with pytest.raises(cytoseg.CytosegError, match="tiles overlap"):
        cytoseg.read_image(path)


def test_a_plane_that_openslide_cannot_give_is_refused(tmp_path):
    path = write_trestle(tmp_path / "a.tif")
    assert open_slide(path, MIDDLE).shape == open_slide(path, 0).shape
    with pytest.raises(cytoseg.CytosegError, match=r"plane 2 .* only one plane"):
        open_slide(path, 2)


def test_a_sound_slide_that_cannot_be_decoded_is_not_called_damaged(tmp_path):
    tifffile.imwrite(plain := tmp_path / "b.tif", IMAGE)
    for path, words in (
        (write_trestle(tmp_path / "a.tif"), "OpenSlide says: .*compression"),
        (plain, "JBIG"),
    ):
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages.first.tags["Compression"].overwrite(34661)
        with pytest.raises(cytoseg.CytosegError, match=words) as error:
            open_slide(path)
        assert "damaged" not in str(error.value)
