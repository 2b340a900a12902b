"""Other programs' outlines and masks on turned photographs, on stacks and in search regions."""

import json

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image, ImageOps
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiread, roiwrite
from shapely import box

from napari_cytoseg import CytosegError, read_image, read_labels
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.formats.annotations import read_outlines, read_shapes
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.imagej import read_rois, write_rois
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import noted_layout, write_classes
from napari_cytoseg.formats.reading import TurnedMaskError
from napari_cytoseg.formats.regions import read_regions

STORED = np.zeros((20, 30), np.uint8)
STORED[2:6, 3:11] = 255
BINARY = "0=background,255=nucleus"
WRITERS = [("a.geojson", write_geojson), ("a.zip", write_rois)]


def photograph(path, orientation, pixels=STORED):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return Layout.of(path, read_image(path).shape)


def qupath(path, *features):
    """Each is an area, its kind, and perhaps its plane."""
    path.write_text(
        json.dumps(
            [
                {
                    "type": "Feature",
                    "geometry": shapely.geometry.mapping(area) | ({"plane": plane[0]} if plane else {}),
                    "properties": {"objectType": kind},
                }
                for area, kind, *plane in features
            ]
        )
    )
    return path


def stack(path, axes, lengths):
    pixels = np.zeros((*lengths, 20, 30), np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": axes + "YX"})
    return lambda plane: Layout.of(path, (20, 30), plane)


@pytest.mark.parametrize("orientation", range(9))
@pytest.mark.parametrize("image", ["a.png", "a.tif"])
@pytest.mark.parametrize(("name", "write"), WRITERS)
def test_outlines_are_of_the_stored_pixels_both_ways(tmp_path, orientation, image, name, write):
    layout = photograph(tmp_path / image, orientation)
    write(path := tmp_path / name, Outlines((CellOutline(1, None, box(3, 2, 11, 6)),)))
    ours = read_outlines(path, layout)
    bright = read_image(tmp_path / image)[..., 0] > 0
    np.testing.assert_array_equal(Cells.from_outlines(ours, layout.shape).classes == 3, bright)
    write(path, ours, layout=layout)
    assert read_shapes(path, None).cells[0].nucleus.equals(box(3, 2, 11, 6))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("width", [20, 30])
def test_a_foreign_mask_is_turned_by_its_size_or_by_the_users_word(tmp_path, orientation, width):
    image, stored = tmp_path / "a.png", np.ascontiguousarray(STORED[:, :width])
    photograph(image, orientation, stored)
    upright = np.array(ImageOps.exif_transpose(Image.open(image)))
    for word, values in {"stored": stored, "upright": upright}.items():
        Image.fromarray(values).save(mask := tmp_path / "mask.png")
        if stored.shape == upright.shape:
            with pytest.raises(TurnedMaskError, match="--mask-orientation"):
                read_labels(mask, BINARY, image=image)
        given = word if stored.shape == upright.shape else None
        np.testing.assert_array_equal(
            read_labels(mask, BINARY, image=image, orientation=given) == 3, upright > 0
        )
    # Ours are upright, and so is one that has the tag itself.
    write_classes(mask, np.where(upright, 3, 1))
    np.testing.assert_array_equal(read_labels(mask, image=image) == 3, upright > 0)
    np.testing.assert_array_equal(read_labels(image, BINARY, image=image) == 3, upright > 0)


def test_a_result_remembers_how_its_image_lay(tmp_path):
    for layout in (photograph(tmp_path / "a.jpg", 6), stack(tmp_path / "a.tif", "TZ", (2, 5))(7)):
        write_classes(tmp_path / "a_classes.png", np.ones(layout.shape), layout)
        assert noted_layout(tmp_path / "a_classes.png") == layout


def test_only_the_chosen_planes_outlines_are_read(tmp_path):
    planes = [(box(2 * z, 0, 2 * z + 2, 2), "detection", {"c": -1, "z": z, "t": 0}) for z in (1, 2)]
    geojson = qupath(tmp_path / "a.geojson", (box(0, 0, 2, 2), "detection"), *planes)
    corners = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    roiwrite(
        rois := tmp_path / "a.zip",
        [ImagejRoi.frompoints(np.add(corners, (2 * z, 0)), position=z, name=f"{z}") for z in range(3)],
    )
    layout = stack(tmp_path / "a.tif", "Z", (5,))
    for path in (geojson, rois):
        for plane in range(3):
            (cell,) = read_outlines(path, layout(plane), "nuclei").cells
            assert cell.nucleus.bounds[0] == 2 * plane
        with pytest.raises(CytosegError, match="no outlines on plane 4"):
            read_outlines(path, layout(4), "nuclei")
        with pytest.raises(CytosegError, match="several planes"):
            read_outlines(path, Layout((20, 30)), "nuclei")
    assert len(read_outlines(qupath(geojson, (box(0, 0, 2, 2), "detection")), layout(3)).cells) == 1


@pytest.mark.parametrize(
    ("axes", "lengths", "plane", "z", "t"),
    [("Z", (5,), 3, 3, 0), ("T", (5,), 3, 0, 3), ("TZ", (2, 5), 7, 2, 1), ("ZC", (5, 3), 3, 3, 0)],
)
def test_our_outlines_name_their_plane(tmp_path, axes, lengths, plane, z, t):
    layout = stack(tmp_path / "a.tif", axes, lengths)
    for name, write in WRITERS:
        write(tmp_path / name, Outlines((CellOutline(1, box(0, 0, 4, 4)),)), layout=layout(plane))
        assert len(read_outlines(tmp_path / name, layout(plane)).cells) == 1
        with pytest.raises(CytosegError, match="no outlines on plane"):
            read_outlines(tmp_path / name, layout(plane - 1))
    (feature,), (roi,) = (
        json.loads((tmp_path / "a.geojson").read_bytes())["features"],
        roiread(tmp_path / "a.zip"),
    )
    assert feature["geometry"]["plane"] == {"c": -1, "z": z, "t": t}
    expected = (plane + 1, 0, 0) if len(axes) == 1 else (0, z + 1, t + 1)
    assert (roi.position, roi.z_position, roi.t_position) == expected


@pytest.mark.parametrize(("role", "value"), [(None, 3), ("nuclei", 3), ("cells", 2)])
def test_what_qupath_did_not_search_is_unknown(tmp_path, role, value):
    found = [(box(x, 2, x + 2, 4), "detection") for x in (2, 6, 20)]
    path = qupath(tmp_path / "a.geojson", (box(0, 0, 10, 10), "annotation"), *found)
    expected = np.zeros((20, 30))
    expected[:10, :10] = 1
    expected[2:4, [2, 3, 6, 7, 20, 21]] = value
    outlines = read_outlines(path, Layout((20, 30)), role)
    np.testing.assert_array_equal(Cells.from_outlines(outlines, (20, 30)).classes, expected)
    assert [(name, area.area) for name, area in read_regions(path, Layout((20, 30)))] == [("", 100)]


def test_a_ring_around_one_of_many_cells_is_no_search_region(tmp_path):
    found = [(box(x, 2, x + 2, 4), "detection") for x in (2, 12, 20)]
    path = qupath(tmp_path / "a.geojson", (box(0, 0, 10, 10), "annotation"), *found)
    assert read_outlines(path, Layout((20, 30))).ignored == ()


def test_a_spline_fitted_roi_is_its_curve(tmp_path):
    roi = ImagejRoi.frompoints([[50, 10], [90, 50], [50, 90], [10, 50]])
    roi.roitype = ROI_TYPE.POLYGON
    roi.options |= ROI_OPTIONS.SPLINE_FIT
    roi.tofile(tmp_path / "a.roi")
    # The periodic cubic through four points of a circle encloses 61/20 r², and their polygon 2 r².
    assert read_rois(tmp_path / "a.roi", "cells").cells[0].cell.area == pytest.approx(3.05 * 40**2, rel=2e-3)
