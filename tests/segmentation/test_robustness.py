"""What an average over images would hide, on drawn cells and the synthetic smear."""

import cv2
import drawn
import numpy as np
import pytest

from napari_cytoseg import Settings, evaluate, read_image, read_labels, train
from napari_cytoseg.review.scoring.objects import match_objects
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.segmentation.guidance import where_to_paint

GLASS, CYTOPLASM, NUCLEUS = (238, 236, 240), (150, 190, 200), (70, 50, 120)


@pytest.fixture(scope="module")
def smear():
    return papanicolaou_field()


@pytest.fixture(scope="module")
def model(smear):
    return train([smear.image], [smear.strokes])


@pytest.fixture(scope="module")
def unseen():
    return papanicolaou_field(1)


@pytest.fixture(scope="module")
def simple():
    return train([drawn.field()], [drawn.strokes()], pixel_size=1)


def error(classes, truth):
    return 1 - np.mean(
        [
            2 * ((classes == c) & (truth == c)).sum() / ((classes == c).sum() + (truth == c).sum())
            for c in (2, 3)
        ]
    )


def picture(*ellipses):
    image = np.full((120, 180, 3), GLASS, np.uint8)
    for center, axes, color in ellipses:
        cv2.ellipse(image, center, axes, 0, 0, 360, color, -1)
    return (image + np.random.default_rng(0).normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)


def test_the_defaults_beat_the_paper(smear, model, unseen):
    paper = train([smear.image], [smear.strokes], Settings.preset("paper")).segment(unseen.image)
    ours = model.segment(unseen.image)
    assert error(ours.classes, unseen.truth) < 0.7 * error(paper.classes, unseen.truth)
    assert match_objects(ours.nuclei, unseen.nuclei).scores["f1"] > 0.9


@pytest.mark.parametrize(
    ("density", "lamp"), [(1.5, 1), (0.67, 1), ((0.8, 1.25, 1.15), 1), (1, (1, 0.88, 0.72))]
)
def test_another_slides_stain(model, unseen, density, lamp):
    restained = (255 * np.array(lamp) * (unseen.image / 255) ** np.array(density)).astype(np.uint8)
    before, after = (error(model.segment(image).classes, unseen.truth) for image in (unseen.image, restained))
    assert after < before + 0.04


def test_bare_glass_has_no_cells(model):
    glass = np.random.default_rng(0).normal(200, 4, (200, 200, 3)) + np.linspace(0, 15, 200)[:, None]
    assert (model.segment(glass.astype(np.uint8)).classes == 1).all()


def test_a_clump_that_fills_the_field_is_not_taken_for_glass(simple):
    clump = picture(((90, 60), (200, 200), CYTOPLASM), *(((x, y), (8, 8), NUCLEUS) for y, x in drawn.CENTRES))
    folds = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 1, drawn.SHAPE), (0, 0), 5)
    result = simple.segment(
        (clump * (1 + 0.06 * folds / folds.std())[..., None]).clip(0, 255).astype(np.uint8)
    )
    assert result.nuclei.max() == 6
    assert (result.classes > 1).mean() > 0.8


@pytest.mark.parametrize(
    ("cell", "nucleus", "color"),
    [
        ((40, 40), (22, 20), NUCLEUS),
        ((30, 30), (14, 14), (100, 100, 148)),
        ((30, 30), (18, 5), NUCLEUS),
        ((15, 15), (13, 13), NUCLEUS),
        ((0, 0), (9, 9), NUCLEUS),
    ],
    ids=["enlarged", "pale", "long", "little cytoplasm", "bare"],
)
def test_an_abnormal_cell_survives_beside_a_normal_one(simple, cell, nucleus, color):
    normal = ((30, 60), (22, 22), CYTOPLASM), ((30, 60), (8, 8), NUCLEUS)
    table = simple.segment(picture(*normal, ((120, 60), cell, CYTOPLASM), ((120, 60), nucleus, color))).table
    assert len(table) == 2
    assert table.nucleus_area_px2[table.x_px.idxmax()] == pytest.approx(np.pi * np.prod(nucleus), rel=0.25)


def test_a_much_enlarged_nucleus_is_not_broken_into_its_chromatin(simple):
    normal = ((30, 60), (22, 22), CYTOPLASM), ((30, 60), (8, 8), NUCLEUS)
    clumps = [((120 + dx, 60 + dy), (4, 3), (45, 30, 95)) for dx, dy in ((-13, 0), (6, 11), (8, -10))]
    enlarged = ((120, 60), (45, 40), CYTOPLASM), ((120, 60), (28, 24), (85, 75, 135)), *clumps
    table = simple.segment(picture(*normal, *enlarged)).table
    assert table.nuclei.tolist() == [1, 1]
    assert table.nucleus_area_px2.max() == pytest.approx(np.pi * 28 * 24, rel=0.1)


def test_cytoplasm_with_no_nucleus_is_shown_as_removed_and_kept_on_request(simple):
    image = picture(
        ((30, 60), (22, 22), CYTOPLASM), ((30, 60), (8, 8), NUCLEUS), ((130, 60), (22, 22), CYTOPLASM)
    )
    result = simple.segment(image)
    assert (result.classes[60, 130], result.removed[60, 130], result.cells.max()) == (1, 2, 1)
    kept = simple.with_settings(Settings(keep_lone_cytoplasm=True)).segment(image)
    assert (kept.classes[60, 130], kept.removed[60, 130], kept.table.nuclei.tolist()) == (2, 0, [1, 0])
    strokes = np.zeros(drawn.SHAPE, np.uint8)
    strokes[60, 128:133] = 2
    assert simple.segment(image, strokes).classes[50, 130] == 2


def test_lobes_share_a_cell_and_touching_cells_do_not(simple):
    lobed = ((30, 60), (22, 22), CYTOPLASM), ((23, 60), (5, 7), NUCLEUS), ((37, 60), (5, 7), NUCLEUS)
    pair = [
        ((x, 60), axes, color)
        for axes, color in (((20, 20), CYTOPLASM), ((8, 8), NUCLEUS))
        for x in (105, 140)
    ]
    assert simple.segment(picture(*lobed, *pair)).table.sort_values("x_px").nuclei.tolist() == [2, 1, 1]


def test_touching_cells_part_along_the_visible_edge(simple):
    large = ((70, 60), (34, 34), (140, 178, 190)), ((52, 60), (8, 8), NUCLEUS)
    cells = simple.segment(
        picture(((118, 60), (22, 22), (168, 202, 210)), ((120, 60), (8, 8), NUCLEUS), *large)
    ).cells
    # Halfway between the nuclei is at 86, and the edge is at 104.
    assert cells[60, 98] == cells[60, 52] != cells[60, 120] == cells[60, 108]


def test_a_mosaic_gives_each_field_its_own_result(simple):
    alone = simple.segment(drawn.field(1)).classes
    assert (
        simple.segment(np.tile(drawn.field(1), (3, 3, 1))).classes == np.tile(alone, (3, 3))
    ).mean() > 0.995


@pytest.mark.parametrize("scale", [0.5, 9.4])
def test_nuclei_8_and_150_pixels_wide(simple, scale):
    image = cv2.resize(drawn.field(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    strokes, truth = (
        cv2.resize(part, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for part in (drawn.strokes(), drawn.truth())
    )
    for result in (train([image], [strokes]).segment(image), simple.segment(image, pixel_size=1 / scale)):
        assert result.cells.max() == 6
        assert error(result.classes, truth) < 0.08


def dots(strokes, truth):
    return strokes * (np.indices(strokes.shape) % 12 < 4).all(0)


def fat(strokes, truth):
    return truth * (cv2.dilate(strokes, np.ones((11, 11), np.uint8)) == truth)


def huge_background(strokes, truth):
    return np.maximum(strokes, cv2.erode((truth == 1).astype(np.uint8), np.ones((9, 9), np.uint8)))


def slipped(strokes, truth):
    return np.roll(strokes, (2, 1), (0, 1))


@pytest.mark.parametrize("painter", [dots, fat, huge_background, slipped, lambda strokes, truth: truth])
def test_other_ways_of_painting(smear, model, unseen, painter):
    other = train([smear.image], [painter(smear.strokes, smear.truth)])
    before, after = (error(each.segment(unseen.image).classes, unseen.truth) for each in (model, other))
    assert after < before + 0.06


def test_one_more_stroke_leaves_distant_cells_alone(smear, model):
    more = smear.strokes.copy()
    more[:100, :100] = np.maximum(more, smear.truth * (np.indices(more.shape)[0] == 50))[:100, :100]
    assert (more != smear.strokes).any()
    before, after = (
        model.segment(smear.image, smear.strokes),
        train([smear.image], [more]).segment(smear.image, more),
    )
    assert match_objects(after.nuclei[200:], before.nuclei[200:]).scores["f1"] > 0.97
    assert (before.classes == after.classes)[200:].mean() > 0.98


def test_mucus_of_the_cells_colour_stays_background(smear, model):
    stained = (smear.truth == 1) & (smear.image.mean(2) < 228)
    mucus = cv2.erode(stained.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    assert mucus.sum() > 1000
    assert (model.segment(smear.image, smear.strokes).classes[mucus] == 1).mean() > 0.8


def test_where_to_paint_goes_to_what_the_model_cannot_place(simple):
    between = tuple(np.average([CYTOPLASM, NUCLEUS], 0, (5, 1)).tolist())
    image = picture(
        *[((x, 60), (24, 24), CYTOPLASM) for x in (30, 130)],
        ((30, 60), (8, 8), NUCLEUS),
        ((130, 60), (5, 4), between),
    )
    result = simple.segment(image)
    assert np.hypot(*np.subtract(where_to_paint(result, None), (60, 130))) < 24
    assert where_to_paint(result, np.ones(drawn.SHAPE, np.uint8)) is None


def test_the_paper_preset_reaches_the_papers_figure_on_real_cells(shared_data):
    def read(part, reader):
        return [reader(path) for path in sorted((shared_data / "blood-smear" / part).iterdir())]

    images, strokes, truth = (
        read("images", read_image),
        read("strokes", read_labels),
        read("truth", read_labels),
    )
    for settings, least in ((Settings.preset("paper"), 0.85), (None, 0.95)):
        model = train(images[:8], strokes[:8], settings)
        scores = [evaluate(model.segment(i).classes, t) for i, t in zip(images[24:], truth[24:], strict=True)]
        assert np.mean([score["com_nuc"] for score in scores]) >= 0.87
        assert np.mean([score["dice_nuc"] for score in scores]) >= least


@pytest.mark.parametrize("margin", [0, 255])
def test_a_black_or_white_margin_is_neither_stain_nor_glass(model, unseen, margin):
    dim = (unseen.image * 0.7).astype(np.uint8)
    framed = np.pad(dim, ((0, 96), (0, 0), (0, 0)), constant_values=margin)
    plain, result = model.segment(dim), model.segment(framed)
    assert result.normalization.glass == pytest.approx(plain.normalization.glass, abs=2)
    assert (result.classes[:450] == plain.classes[:450]).mean() > 0.99


def test_burnt_out_glass_is_still_glass(model, unseen):
    assert model.normalization(cv2.convertScaleAbs(unseen.image, alpha=1.2)).glass == (255, 255, 255)
