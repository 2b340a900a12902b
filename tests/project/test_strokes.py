from dataclasses import replace

import numpy as np

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.strokes import Strokes


def test_strokes_equal_a_dense_array_and_earlier_values_never_change():
    rng = np.random.default_rng(0)
    dense = np.zeros((1100, 2100), np.uint8)
    history = [(Strokes(dense.shape), dense.copy())]
    for _ in range(12):
        top, left = rng.integers(900, 1050), rng.integers(0, 1900)
        values = rng.integers(0, rng.choice([1, 4]), (50, 200)).astype(np.uint8)
        dense[top : top + 50, left : left + 200] = values
        history.append((history[-1][0].written(values, top, left), dense.copy()))
    window = Window(1000, 1000, 60, 1070)
    for strokes, expected in history:
        assert np.array_equal(strokes.read(), expected)
        assert np.array_equal(strokes.read(window), expected[window.slices])
        assert strokes.counts == {value: (expected == value).sum() for value in (1, 2, 3)}
    assert not history[-1][0].written(np.zeros_like(dense))


def test_strokes_on_a_slide_take_only_the_room_of_their_tiles(tmp_path):
    project = Project.create(tmp_path / "slide")
    (entry,) = project.add(Record(name="slide", shape=(200_000, 100_000), pixel_size=0.25))
    dab = np.full((4, 4), 2, np.uint8)
    entry.change(replace(entry.work, strokes=entry.work.strokes.written(dab, 150_000, 1022)))
    project.close()
    assert sum(file.stat().st_size for file in project.path.rglob("*.png")) < 50_000
    (entry,) = (project := Project.open(project.path)).entries
    assert np.array_equal(entry.work.strokes.read(Window(150_000, 1022, 4, 4)), dab)
    assert entry.record.pixel_size == 0.25
    project.close()
