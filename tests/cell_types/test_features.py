import cv2
import numpy as np
import pytest
import shapely

from napari_cytoseg.cell_types.features import FAMILIES, FEATURE_NAMES, cell_features
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline, Outlines

GLASS = (240, 240, 240)


def scene(centres, shape=(200, 300), zoom=1):
    """Like cells at these (x, y): the image and its cells."""
    cells, nuclei = np.zeros((2, *shape), np.int32)
    for number, centre in enumerate(centres, 1):
        cv2.circle(cells, centre, 24 * zoom, number, -1)
        cv2.ellipse(nuclei, centre, (14 * zoom, 9 * zoom), 30, 0, 360, number, -1)
    image = np.array([GLASS, (150, 190, 200), (70, 40, 120)], np.uint8)[(cells > 0) * 1 + (nuclei > 0)]
    return image, Cells.from_labels(cells, nuclei, glass=GLASS)


def features(*arguments, zoom=1):
    image, cells = scene(*arguments, zoom=zoom)
    return cell_features(cells, image, zoom)


def named(row):
    return dict(zip(FEATURE_NAMES, row, strict=True))


def test_a_cell_is_described_alike_wherever_it_lies_and_whatever_else_is_there():
    alone = features([(60, 60)], (121, 130)).values
    many = features([(55 + 71 * (n % 8), 50 + 83 * (n // 8)) for n in range(56)], (640, 640))
    assert many.ids.tolist() == list(range(1, 57))
    np.testing.assert_allclose(many.values, alone.repeat(56, 0), atol=1e-3)


def test_sizes_and_colours_are_right_at_any_magnification():
    plain, twice = features([(100, 100)]).values[0], features([(100, 100)], zoom=2).values[0]
    assert np.exp(named(plain)["size: cell"]) == pytest.approx(np.pi * 24**2, rel=0.02)
    assert named(plain)["size: N:C ratio"] == pytest.approx(14.5 * 9.5 / 24**2, rel=0.05)
    density = np.log(248 / np.array([158, 198, 208])).mean()
    assert named(plain)["color: density of cytoplasm"] == pytest.approx(density, abs=0.02)
    kept = np.isin(FAMILIES, ("size", "color"))
    np.testing.assert_allclose(twice[kept], plain[kept], atol=0.1)


def test_overlapping_cells_keep_their_own_size_and_shape():
    image = np.full((200, 200, 3), 100, np.uint8)
    centres = {4: shapely.Point(80, 100), 9: shapely.Point(115, 100)}
    drawn = [CellOutline(n, at.buffer(40 - n), at.buffer(12)) for n, at in centres.items()]
    both, alone = (
        named(cell_features(Cells.from_outlines(Outlines(tuple(some)), (200, 200)), image).of([4])[0])
        for some in (drawn, drawn[:1])
    )
    for name in ("size: cell", "size: N:C ratio", "shape: area of cell", "shape: elongation of cell"):
        assert both[name] == pytest.approx(alone[name], abs=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_odd_cells_have_finite_features_in_the_order_of_the_table(seed):
    """Specks, lines, scattered pixels, cells with no nucleus or nothing else, on black, white and noise."""
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([1, 2, 30, 150], 2))
    cells = rng.integers(0, 6, shape) * 1000 * (rng.random(shape) < rng.choice([0, 0.01, 1]))
    nuclei = (rng.random(shape) < rng.choice([0, 0.1, 1])) * cells
    image = rng.integers(*[(0, 1), (255, 256), (0, 256)][seed % 3], (*shape, 3), np.uint8)
    found = Cells.from_labels(cells, nuclei, glass=GLASS)
    ids, values = cell_features(found, image, rng.choice([1 / 16, 1, 16]))
    assert ids.tolist() == found.measure(image)["cell"].tolist()
    assert values.shape == (len(ids), len(FEATURE_NAMES)) and np.isfinite(values).all()
