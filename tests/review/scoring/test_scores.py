import math
from types import SimpleNamespace

import drawn
import numpy as np
import pytest
from pycocotools import mask as coco
from scipy import ndimage

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.review.scoring.cells import score_cells, worst_first
from napari_cytoseg.review.scoring.error_map import ERROR_NAMES, error_map
from napari_cytoseg.review.scoring.homogeneity import homogeneity
from napari_cytoseg.review.scoring.objects import match_objects
from napari_cytoseg.review.scoring.scores import as_cells, mean_scores


def line(text):
    return np.array([[int(digit) for digit in text]])


def test_a_case_worked_by_hand():
    truth = line("1111222222333300")
    found = line("1123122223233123")
    scores = cytoseg.evaluate(found, truth)
    assert scores.confusion.tolist() == [[2, 1, 1], [1, 4, 1], [1, 1, 2]]
    expected = {
        "com_cyt": 4 / 6,
        "com_nuc": 2 / 4,
        "av_com": 6 / 10,
        "dif_cyt": 2 / 8,  # Of the four disagreements, two are with the nucleus and do not count.
        "dif_nuc": 4 / 6,
        "av_dif": (6 * 2 / 8 + 4 * 4 / 6) / 10,
        "delta": 0.6 - 5 / 12,
        "dice_cyt": 8 / 12,
        "dice_nuc": 4 / 8,
        "iou_cyt": 4 / 8,
        "iou_nuc": 2 / 6,
        "error": 1 - (8 / 12 + 4 / 8) / 2,
    }
    assert {name: getattr(scores, name) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_equations_9_to_12_as_sets(seed):
    rng = np.random.default_rng(seed)
    truth, found = rng.integers(0, 4, (12, 9)), rng.integers(1, 4, (12, 9))

    def reference(*classes):
        return set(np.flatnonzero(np.isin(truth, classes)))

    def automatic(*classes):
        return set(np.flatnonzero(np.isin(found, classes) & (truth > 0)))

    R, A, (B, C, N) = reference, automatic, (1, 2, 3)
    scores = cytoseg.evaluate(found, truth)
    assert scores.com_cyt == len(R(C) & A(C)) / len(R(C))
    assert scores.com_nuc == len(R(N) & A(N)) / len(R(N))
    assert scores.dif_cyt == len((R(C) & A(B)) | (R(B) & A(C))) / len(R(C) | A(C))
    assert scores.dif_nuc == len((R(N) & A(B, C)) | (R(B, C) & A(N))) / len(R(N) | A(N))


def test_an_absent_class_is_not_defined_and_stays_out_of_means():
    lacking, whole = (
        cytoseg.evaluate(line("1133"), line("1113")),
        cytoseg.evaluate(line("1123"), line("1223")),
    )
    assert lacking.absent == ["cytoplasm"] and lacking.av_com == 1
    assert all(math.isnan(lacking[name]) for name in ("com_cyt", "dif_cyt", "dice_cyt", "cell_f1"))
    assert mean_scores([lacking, whole])["com_cyt"] == 0.5


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        (line("111"), "3×1 pixels, but its truth is 4×1"),
        (line("1117"), "values other"),
        (np.ones((1, 4, 3)), "one class"),
    ],
)
def test_bad_input_is_refused(found, cause):
    with pytest.raises(cytoseg.CytosegError, match=cause):
        cytoseg.evaluate(found, line("1123"))


def test_objects_are_counted_as_missed_false_split_and_merged():
    true = line("1111022220330440550000")
    found = line("1110022330444440000660")
    scores = match_objects(found, true).scores
    counts = {name: scores[name] for name in ("missed", "false", "split", "merged")}
    assert counts == {"missed": 4, "false": 4, "split": 1, "merged": 1}
    assert (scores["precision"], scores["recall"], scores["pq"]) == pytest.approx((1 / 5, 1 / 5, 0.75 / 5))


@pytest.mark.parametrize("seed", range(4))
def test_object_scores_agree_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(90, 110)), 2.5)
    noise = ndimage.gaussian_filter(rng.normal(size=field.shape), 2.5)
    true, found = (ndimage.label(values > 0.08)[0] for values in (field, field + 0.5 * noise))

    def encoded(labels):
        return coco.encode(np.asfortranarray(labels[..., None] == np.arange(1, labels.max() + 1), np.uint8))

    iou = coco.iou(encoded(found), encoded(true), [0] * true.max())
    matches = iou[iou > 0.5]
    assert 3 < len(matches) < min(iou.shape)
    scores = match_objects(found * 1_000_003, true).scores
    assert scores["precision"] == pytest.approx(len(matches) / found.max())
    assert scores["recall"] == pytest.approx(len(matches) / true.max())
    assert scores["f1"] == pytest.approx(2 * len(matches) / sum(iou.shape))
    assert scores["pq"] == pytest.approx(2 * matches.sum() / sum(iou.shape))


def test_whatever_lies_in_unknown_truth_changes_nothing():
    truth, found = drawn.truth(), drawn.truth()
    truth[:, 120:] = 0
    found[:, 120:] = np.random.default_rng(0).integers(1, 4, (120, 60))
    scores = cytoseg.evaluate(found, truth)
    assert (scores.error, scores.cell_f1, scores.nucleus_false, scores.cell_border_px) == (0, 1, 0, 0)
    assert not error_map(found, truth).any()


def test_the_border_distance_of_a_shifted_edge():
    scores = cytoseg.evaluate(line("3333311111").repeat(6, 0), line("3311111111").repeat(6, 0))
    assert scores.nucleus_border_px == scores.nucleus_border95_px == 3


def test_the_error_map_names_each_mistake():
    kinds = error_map(line("12311323").astype(np.uint8), line("33121120").astype(np.uint8))[0]
    assert [ERROR_NAMES.get(kind, "") for kind in kinds] == [
        *("Missed nucleus", "Missed nucleus", "False nucleus", "Missed cytoplasm"),
        *("", "False nucleus", "", ""),
    ]


def test_liu_and_borsotti_as_printed():
    rng = np.random.default_rng(0)
    image, classes = rng.integers(0, 256, (14, 17, 3), np.uint8), rng.integers(1, 4, (14, 17), np.uint8)
    parts = (ndimage.label(classes == value, np.ones((3, 3))) for value in (1, 2, 3))
    regions = [
        image[labels == number].astype(float) for labels, count in parts for number in range(1, count + 1)
    ]
    areas = [len(region) for region in regions]
    distances = [np.linalg.norm(region - region.mean(axis=0), axis=1) for region in regions]
    scale = math.sqrt(len(regions)) / classes.size
    found = homogeneity(image, classes)
    terms = [e.sum() ** 2 / (1 + math.log(len(e))) for e in distances]
    assert found.liu == pytest.approx(scale / 1000 * sum(terms))
    assert sorted(found.shares) == pytest.approx(sorted(np.divide(terms, sum(terms))))
    terms = [(e**2).sum() / (1 + math.log(len(e))) + (areas.count(len(e)) / len(e)) ** 2 for e in distances]
    assert found.borsotti == pytest.approx(scale / 10000 * sum(terms))


def test_cells_are_ranked_with_missed_and_false_ones_first():
    truth, found = as_cells(line("2233012231122333111")), as_cells(line("2233112211111111123"))
    found = found.with_attributes({"confidence": {1: 0.25, 2: 0.6, 3: 0.45}})
    table = worst_first(score_cells(found, truth))
    assert table["problem"].tolist() == ["missed", "false", "", ""]
    assert table["iou"].tolist() == pytest.approx([0, 0, 2 / 3, 1])
    assert table["confidence"].tolist()[1:] == pytest.approx([0.45, 0.6, 0.25])
    assert table[["left", "right"]].to_numpy().tolist() == [[11, 16], [17, 19], [6, 8], [0, 4]]


def test_truth_with_only_nuclei_judges_only_nuclei():
    truth = np.where(drawn.truth() == 3, 3, 1).astype(np.uint8)
    table = score_cells(Cells.from_classes(drawn.truth()), Cells.from_classes(truth))
    assert table["iou"].tolist() == [1] * 6 and (table["right"] - table["left"] == 15).all()
    assert cytoseg.evaluate(drawn.truth(), truth).error == 0
    assert not error_map(drawn.truth(), truth).any()


def test_numbered_objects_of_another_size_than_their_classes_are_refused():
    classes = np.full((8, 6), 3, np.uint8)
    with pytest.raises(cytoseg.CytosegError, match="size of its classes"):
        cytoseg.evaluate(SimpleNamespace(classes=classes, nuclei=np.ones((6, 8), int)), classes)


@pytest.mark.parametrize(("outlined", "lacking"), [(3, "cyt"), (2, "nuc")])
def test_no_pixel_score_judges_a_class_that_the_truth_lacks(outlined, lacking):
    scores = cytoseg.evaluate(np.array([[1, 2, 3, outlined]]), np.array([[1, 1, 1, outlined]]))
    assert all(np.isnan(scores[f"{name}_{lacking}"]) for name in ("com", "dif", "dice", "iou"))
    assert scores.av_dif == 0.5
