"""A process that paints, corrects and types a project without end, to be killed."""

import itertools
from dataclasses import replace

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.project.counting import SavedRegion
from napari_cytoseg.project.project import Project

KEPT_CELLS = 20


def strokes_after(steps, shape):
    """Step n paints pixel n."""
    values = np.zeros(shape, np.uint8)
    values.flat[:steps] = 1 + np.arange(steps) % 3
    return values


def cells_after(steps):
    """Step n adds cell n, and deletes an old one."""
    numbers = range(max(steps - KEPT_CELLS, 0) + 1, steps + 1)
    return {n: CellOutline(n, shapely.box(n % 100, 0, n % 100 + 9, 9)) for n in numbers}


def types_after(steps):
    """Of the newest outlined cell, which has it in its feature, and of one of the model's."""
    return dict.fromkeys((steps, 1_000_000 + steps), f"type {steps}")


def regions_after(steps):
    return (SavedRegion.of(f"region {steps}", shapely.box(0, 0, 50, 50)),)


def work_until_killed(folder, first_step, saved):
    """Puts in `saved` the last step known to be on disk."""
    project = Project.open(folder)
    for step in itertools.count(first_step):
        for entry in project.entries:
            work = entry.work
            work = replace(work, strokes=work.strokes.written(strokes_after(step, entry.shape)))
            entry.change(
                work.with_annotation(
                    replace(work.annotation, cells=cells_after(step), types=types_after(step))
                )
            )
            entry.update(regions=regions_after(step))
        project.set_types([f"type {step}"])
        project.set_counting(reference=f"type {step}")
        project.set_settings(project.settings.replace(seed=step % 9999))
        assert project.saver.flush()
        saved.value = step
