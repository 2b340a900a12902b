"""No setting is there for show, and none is missing from the key of a stage that reads it."""

import cv2
import numpy as np
import pytest

from napari_cytoseg import Settings, cluster, train
from napari_cytoseg.core.cache import NO_CACHE, StageCache, fingerprint
from napari_cytoseg.review.studies.sweep import values_of
from napari_cytoseg.review.studies.trials import method_of
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.samples.strokes import simulate_strokes

# What else it takes for a setting to show on this field.
CIRCUMSTANCES = {
    "pde_edge": {"pde_iterations": 3},
    "pde_attachment": {"pde_iterations": 3},
    "pde_shock": {"pde_iterations": 3},
    "split_nuclei": {"shapes": False},
    "join_lobes": {"shapes": False},
}


@pytest.fixture(scope="module")
def painted():
    sample = papanicolaou_field()
    image = sample.image[:240, :320].copy()
    dark = image[sample.truth[:240, :320] == 3].mean(axis=0).tolist()
    for x in (290, 304):  # two nuclei that touch
        cv2.circle(image, (x, 20), 8, dark, -1)
    return image, simulate_strokes(sample.truth[:240, :320])


def outputs(painted, name, settings, cache):
    image, strokes = painted
    if method_of(name) == "cluster":
        return fingerprint(cluster(image, settings, cache=cache).regions)
    result = train([image], [strokes], settings, cache=cache).segment(image, cache=cache)
    return fingerprint(np.stack([result.classes, result.nuclei, result.cells]))


@pytest.mark.parametrize("name", Settings.model_fields)
def test_a_setting_changes_the_result_whatever_the_cache_holds(painted, name):
    needed = {other: values[0] for other, values in Settings.hints(name)["when"].items()}
    settings, cache = Settings(**needed | CIRCUMSTANCES.get(name, {})), StageCache()
    before = outputs(painted, name, settings, cache)
    for value in reversed(values_of(settings, name)):
        changed = settings.replace(**{name: value})
        if (after := outputs(painted, name, changed, cache)) != before:
            break
    assert before != after == outputs(painted, name, changed, NO_CACHE)
