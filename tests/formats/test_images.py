import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from napari_cytoseg import CytosegError, read_image, read_pixel_size
from napari_cytoseg.formats.images import count_planes

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

RGB = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
FIRST = np.moveaxis(RGB, 2, 0)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PICTURE = Image.fromarray(RGB)

WRITERS = {
    "Frotté 1.PNG": PICTURE.save,
    "a.bmp": PICTURE.save,
    "a.webp": lambda path: PICTURE.save(path, lossless=True),
    "rgba.png": PICTURE.convert("RGBA").save,
    "profile.png": lambda path: PICTURE.save(path, icc_profile=PROFILE),
    "really a png.tif": lambda path: PICTURE.save(path, "PNG"),
    "12 bits.png": lambda path: path.write_bytes(imagecodecs.png_encode(RGB.astype(np.uint16) << 4)),
    "cmyk.tif": PICTURE.convert("CMYK").save,
    "16 bits.tif": lambda path: tifffile.imwrite(path, RGB * np.uint16(257), compression="lzw"),
    "float.tif": lambda path: tifffile.imwrite(path, RGB / np.float32(255), photometric="rgb"),
    "planar.tif": lambda path: tifffile.imwrite(path, FIRST, photometric="rgb", planarconfig="separate"),
    "pages.tif": lambda path: tifffile.imwrite(path, FIRST, photometric="minisblack"),
    "last.tif": lambda path: tifffile.imwrite(path, RGB, photometric="minisblack"),
    "imagej.tif": lambda path: tifffile.imwrite(path, FIRST, imagej=True, metadata={"axes": "CYX"}),
    "a.ome.tif": lambda path: tifffile.imwrite(
        path, FIRST, photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "tiled.tif": lambda path: tifffile.imwrite(path, RGB, tile=(16, 16), bigtiff=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_gives_the_same_picture(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), RGB)
    assert read_pixel_size(tmp_path / name) is None


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gif", "a.bmp"])
def test_palettes(tmp_path, name):
    PICTURE.quantize(50).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), PICTURE.quantize(50).convert("RGB"))


def test_white_is_zero(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 255 - RGB[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif")[..., 1], RGB[..., 0])


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "cmyk.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    PICTURE.convert("CMYK" if "cmyk" in name else "RGB").save(tmp_path / name, exif=exif)
    with (tmp_path / name).open("rb") as file:
        expected = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)


@pytest.mark.parametrize("axes", ["ZYXS", "ZCYX", "CZYX", "separate pages"])
def test_a_stack_needs_a_plane(tmp_path, axes):
    path, stack = tmp_path / "stack.ome.tif", np.stack([RGB // 2, RGB, RGB // 3, RGB // 4])
    if axes == "separate pages":
        for plane in stack:
            tifffile.imwrite(path := tmp_path / "stack.tif", plane, append=True)
    else:
        stored = stack.transpose(["ZYXS".index(axis) for axis in axes.replace("C", "S")])
        tifffile.imwrite(
            path, stored, photometric="rgb" if "S" in axes else "minisblack", metadata={"axes": axes}
        )
    assert count_planes(path) == 4
    np.testing.assert_array_equal(read_image(path, 1), RGB)
    with pytest.raises(CytosegError, match=r"4 planes.*--plane"):
        read_image(path)
    with pytest.raises(CytosegError, match="no plane 4"):
        read_image(path, 4)


@pytest.mark.parametrize("name", [*WRITERS, "a.jpg"])
def test_a_truncated_file_is_refused_by_name_unless_its_pixels_are_whole(tmp_path, name):
    path = tmp_path / name
    WRITERS.get(name, PICTURE.save)(path)
    content, whole, refused = path.read_bytes(), read_image(path), 0
    for kept in np.linspace(0, len(content) - 1, 30).astype(int):
        path.write_bytes(content[:kept])
        try:
            np.testing.assert_array_equal(read_image(path), whole)
        except CytosegError as error:
            assert name in str(error)
            refused += 1
    assert refused > 10


def test_a_missing_file(tmp_path):
    with pytest.raises(CytosegError, match=r"gone\.png: no such file"):
        read_image(tmp_path / "gone.png")


@pytest.mark.parametrize("side", [13_100, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    PICTURE.save(png := tmp_path / "a.png")
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)
    tifffile.imwrite(tif := tmp_path / "a.tif", RGB, metadata=None)
    with tifffile.TiffFile(tif, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(side)
    for path in (png, tif):
        with pytest.raises(CytosegError, match="limit"):
            read_image(path)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.7778, "PhysicalSizeY": 352.7778}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
        ({"imagej": True, "resolution": (0.05, 0.05), "metadata": {"unit": "um"}}, 20),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"resolution": (40_000, 40_000), "resolutionunit": "centimeter"}, 0.25),
        ({"resolution": (40_000, 40_000), "resolutionunit": "none"}, None),
        *[({"resolution": (dpi, dpi), "resolutionunit": "inch"}, None) for dpi in (72, 96, 300, 2400)],
    ],
)
def test_pixel_size_of_a_tiff(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert read_pixel_size(tmp_path / "a.tif") == expected


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize(("dpi", "expected"), [(50_800, 0.5), (96, None)])
def test_pixel_size_from_dpi(tmp_path, name, dpi, expected):
    PICTURE.save(tmp_path / name, dpi=(dpi, dpi))
    assert read_pixel_size(tmp_path / name) == expected


def test_real_files_read_as_pillow_shows_them_or_are_refused(shared_data):
    refused = {}
    for folder in ("pillow", "pngsuite", "exif", "ome"):
        for path in (shared_data / "formats" / folder).glob("*.*"):
            try:
                picture = read_image(path)
            except CytosegError as error:
                refused[path.name] = str(error)
                continue
            if folder == "ome":
                channels = np.moveaxis(tifffile.imread(path), 0, 2)
                assert np.corrcoef(channels.ravel()[::13], picture.ravel()[::13])[0, 1] > 0.99
                continue
            with Image.open(path) as image:
                if image.mode.startswith("I;16"):  # Pillow clips these to 8 bits
                    grey = np.array(image).astype(int)  # Older NumPy crashes comparing uint16 with -1.
                    opaque = grey != image.info.get("transparency", -1)
                    assert np.corrcoef(grey[opaque], picture[opaque, 0])[0, 1] > 0.99, path.name
                    continue
                rgba = ImageOps.exif_transpose(image).convert("RGBA")
            shown = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
            assert np.abs(picture - np.array(shown, np.int16)).max() <= 2, path.name
    assert refused.keys() == {"multipage.tiff", "64x64.ome.tif"}
    assert "2 planes" in refused["multipage.tiff"] and "4 separate channels" in refused["64x64.ome.tif"]
    assert read_pixel_size(shared_data / "formats/slides/small.svs") == 0.499


@pytest.mark.parametrize(
    ("bits", "statement"),
    [
        (14, {"extratags": [(281, "H", 3, (16383,) * 3)]}),
        (14, {"ome": True, "metadata": {"SignificantBits": 14}}),
        (10, {"extratags": [(281, "H", 1, 1023)]}),
        (12, {"ome": True, "metadata": {"SignificantBits": 16}}),
        (16, {"extratags": [(281, "H", 1, 16383)]}),
    ],
)
def test_a_stated_depth_is_believed_where_it_can_be_true(tmp_path, bits, statement):
    picture = np.random.default_rng(0).integers(0, 150, (9, 9, 3), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", (picture << bits - 8) + 1, photometric="rgb", **statement)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), picture)


@pytest.mark.parametrize(
    ("description", "resolution", "unit"),
    [
        ("Aperio Image Library\n9x9|AppMag = 20|MPP = 0,8|Left = 1,5", None, None),
        ("ImageJ=1.54f\nunit=um\n", (12_500, 12_500), "centimeter"),
        ("ImageJ=1.54f\nunit=micron\n", (1.25, 1.25), "centimeter"),
        ('<OME><Image><Pixels PhysicalSizeX="0,8"/></Image></OME>', None, None),
    ],
)
def test_pixel_size_as_other_programs_write_it(tmp_path, description, resolution, unit):
    options = {"description": description, "resolution": resolution, "resolutionunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", RGB, metadata=None, **options)
    assert read_pixel_size(tmp_path / "a.tif") == 0.8
