from typing import get_args

import numpy as np
import pytest
from color_scenes import PRIMARIES, SKIN_TONES, agreement, patchwork
from dermoscopy import mole, skin

import napari_cytoseg as cytoseg
from napari_cytoseg import CytosegError, Settings
from napari_cytoseg.clustering.strokes import guess_classes, strokes_from_clusters
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.settings.clustering import ClusteringSettings
from napari_cytoseg.samples.squamous import SquamousSlide

IMAGE, TRUTH = patchwork(SKIN_TONES[:4], np.random.default_rng(0))


@pytest.mark.parametrize("count", range(2, 7))
@pytest.mark.parametrize("palette", [SKIN_TONES, PRIMARIES])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_known_colours_are_counted_and_found(preset, palette, count):
    rng = np.random.default_rng(count)
    for noise in (0, 5, 15):
        image, truth = patchwork(rng.permutation(palette)[:count], rng, noise)
        found = cytoseg.cluster(image, Settings.preset(preset))
        assert found.memberships.shape == (*truth.shape, count)
        assert agreement(found.regions, truth) >= 0.99


@pytest.mark.parametrize(
    "change",
    [{"filter": name} for name in ("gaussian", "morphology", "none")]
    + [{"color_plane": name} for name in ("IS", "LAB", "LUV")]
    + [{"norm": "diagonal"}, {"norm": "mahalanobis"}, {"fixed_centres": True}],
    ids=str,
)
def test_every_variant_finds_the_colours(change):
    image, truth = patchwork(SKIN_TONES[:4], np.random.default_rng(0), noise=4)
    found = cytoseg.cluster(image, Settings(**change))
    assert agreement(found.regions, truth) >= 0.97
    assert np.array_equal(found.centres, found.starts) == ("fixed_centres" in change)


@pytest.mark.parametrize("number", [1, 2, 7])
def test_the_number_of_clusters_can_be_fixed(number):
    assert len(cytoseg.cluster(IMAGE, Settings(clusters=number)).centres) == number


def test_given_centres_replace_the_peaks():
    starts = cytoseg.cluster(IMAGE).starts[[0, 3]]
    found = cytoseg.cluster(IMAGE, Settings(clusters=5), centres=starts)
    assert np.array_equal(found.starts, starts)
    assert not found.warnings
    for bad in ([], [1, 2], [[np.nan, 0]], np.zeros((13, 2))):
        with pytest.raises(CytosegError, match="centres"):
            cytoseg.cluster(IMAGE, centres=bad)


def test_failures_are_reported():
    found = cytoseg.cluster(mole(np.random.default_rng(0))[0], Settings(cmeans_iterations=1, clusters=5))
    assert not found.converged
    assert "not converged" in found.warnings[0]
    assert (
        "only 1 cluster," in cytoseg.cluster(np.zeros((9, 9, 3), np.uint8), Settings(clusters=3)).warnings[0]
    )


def test_flat_grey_two_colour_and_tiny_images():
    noisy_flat = np.random.default_rng(0).normal(150, 6, (90, 90, 3)).astype(np.uint8)
    two = np.array([[(250, 240, 240), (90, 20, 120)]], np.uint8)
    cases = [
        (noisy_flat, 1),
        (two[:, :1], 1),
        (two, 2),
        (two.repeat(40, 0).repeat(40, 1), 2),
        (IMAGE[..., 0], 4),
    ]
    for image, count in cases:
        assert np.unique(cytoseg.cluster(image).regions).tolist() == list(range(1, count + 1))


def random_settings(rng):
    values = {}
    for name, field in ClusteringSettings.model_fields.items():
        limits = [getattr(limit, "ge", getattr(limit, "le", None)) for limit in field.metadata]
        options = get_args(field.annotation) or ([*limits, field.default] if limits else [False, True])
        values[name] = options[rng.integers(len(options))]
    return Settings(**values)


@pytest.mark.parametrize("seed", range(60))
def test_any_settings_and_shape_give_finite_results(seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 7, 40], 2)
    image = rng.choice(rng.integers(0, 256, rng.choice([1, 2, 200])), (*shape, 3)).astype(np.uint8)
    found = cytoseg.cluster(image, random_settings(rng))
    assert np.allclose(found.memberships.sum(axis=2), found.regions > 0, atol=1e-4)
    assert np.isfinite(found.centres).all()
    assert np.isfinite(found.full_table.to_numpy(float)).all()


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"median_size": 5}, 0),
        ({"color_plane": "IS"}, 1),
        ({"histogram_closing": 9}, 3),
        ({"fuzziness": 3}, 4),
        ({"region_smoothing": 9}, 5),
        ({"classifier": "knn"}, 6),
    ],
    ids=str,
)
def test_a_setting_reruns_only_what_follows_it(change, kept):
    cache = StageCache()
    before, after = (cytoseg.cluster(IMAGE, settings, cache=cache) for settings in (None, Settings(**change)))
    stages = ["filtered", "plane", "histogram", "smoothed_counts", "clusters", "regions"]
    assert [name for name in stages if getattr(before, name) is getattr(after, name)] == stages[:kept]
    assert np.array_equal(after.regions, cytoseg.cluster(IMAGE, Settings(**change)).regions)


def test_the_table_measures_the_original_pixels():
    found = cytoseg.cluster(IMAGE, pixel_size=0.5)
    assert found.table["region"].tolist() == [1, 2, 3, 4]
    for row in found.table.itertuples():
        region = found.regions == row.region
        assert (row.area_um2, row.share) == pytest.approx((region.sum() / 4, region.mean()))
        assert (row.mean_red, row.mean_green, row.mean_blue) == pytest.approx(IMAGE[region].mean(axis=0))


def test_clustering_inside_the_lesion():
    image, truth = mole(np.random.default_rng(0))
    found = cytoseg.cluster(image, Settings(scope="lesion", clusters=2), pixel_size=10)
    assert np.array_equal(found.regions > 0, found.lesion)
    assert found.regions[150, 200] == 2
    measures = found.lesion_measures
    assert measures["area_um2"] == 100 * found.lesion.sum()
    assert measures["diameter_um"] == pytest.approx(10 * truth.any(axis=0).sum(), rel=0.1)
    assert measures["colors"] == 2


def test_the_skin_in_a_lesions_margin_is_not_one_of_its_colours():
    assert cytoseg.cluster(mole(np.random.default_rng(0))[0]).lesion_measures["colors"] == 2


def test_an_image_with_no_lesion_says_so():
    found = cytoseg.cluster(skin(np.random.default_rng(0)), Settings(scope="lesion"))
    assert not found.lesion.any()
    assert not found.regions.any()
    assert found.table.empty
    assert "No lesion" in found.warnings[0]


def test_named_clusters_make_true_strokes():
    slide = SquamousSlide(nucleus_radius=9, small=0, enlarged=0, mucus=0)
    field = slide.draw(np.random.default_rng(0), (574, 752))
    found = cytoseg.cluster(field.image)
    classes = guess_classes(len(found.centres))
    strokes = strokes_from_clusters(found, classes)
    for value in (1, 2, 3):
        assert np.mean(field.truth[strokes == value] == value) > 0.95
    assert np.mean(strokes > 0) < 0.1
    assert not (strokes_from_clusters(found, [0, *classes[1:]]) == 1).any()


def test_a_result_outlives_the_array_that_it_came_from():
    image = np.repeat(np.uint8([[[200, 60, 60], [40, 40, 160]]]), 30, axis=1).repeat(40, axis=0)
    expected, found = cytoseg.cluster(image).table, cytoseg.cluster(image)
    image[:] = 0
    assert found.table.equals(expected)
