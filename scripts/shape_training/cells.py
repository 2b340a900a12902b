"""The two networks that outline cells."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, pixel_shuffle

from napari_cytoseg.segmentation.shapes.cell_outlines import GRIDS, SURE, CellShapes, guess_cells, look
from napari_cytoseg.segmentation.shapes.evidence import CYTOPLASM, EDGE, NUCLEUS
from napari_cytoseg.segmentation.shapes.networks import Name
from napari_cytoseg.segmentation.shapes.nuclei import find_candidates, nucleus_logits
from napari_cytoseg.segmentation.shapes.polar import PolarViews, Scene, hint_plane
from napari_cytoseg.segmentation.shapes.polar_planes import (
    BLUER,
    DENSITY,
    HINT,
    OUTSIDE,
    OWN_OUTLINE,
    PLANES,
    REDDER,
)
from napari_cytoseg.segmentation.shapes.stars import Stars, directions
from shape_training.fields import Field, misled, turn_hues
from shape_training.fitting import answers, block, doubled, fit
from shape_training.saving import save

_BATCH, _CELLS_A_FIELD = 56, 7
_HINTED_SHARE = 0.12


class _Ring(nn.Module):
    """A convolution that goes round: the last ray lies beside the first."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.stride, self.block = stride, block(inputs, outputs, stride=stride, padding=(0, 1))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return self.block(
            torch.cat([maps[:, :, -1:], maps, *([maps[:, :, :1]] if self.stride == 1 else [])], 2)
        )


class CellNetwork(nn.Module):
    """Gives log-odds: maps of "in the cell" and "one of its nuclei", then "is a cell" and its IoU."""

    def __init__(self, fine: int = 32, middle: int = 48, coarse: int = 80) -> None:
        super().__init__()
        self.half_size = nn.Sequential(_Ring(PLANES, fine, 2), _Ring(fine, fine))
        self.quarter = nn.Sequential(_Ring(fine, middle, 2), _Ring(middle, middle))
        self.eighth, self.at_eighth = _Ring(middle, coarse, 2), _Ring(coarse, coarse)
        self.gate = nn.Sequential(
            nn.Conv2d(coarse, coarse, 1), nn.ReLU(), nn.Conv2d(coarse, coarse, 1), nn.Sigmoid()
        )
        self.to_quarter, self.at_quarter = nn.Conv2d(coarse, middle, 1), _Ring(middle, middle)
        self.to_half, self.at_half = nn.Conv2d(middle, fine, 1), _Ring(fine, 16)
        self.maps = nn.Conv2d(16, 8, 1)
        self.verdicts = nn.Sequential(nn.Linear(coarse + middle, 48), nn.ReLU(), nn.Linear(48, 2))

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        half = self.half_size(planes)
        quarter = self.quarter(half)
        eighth = self.eighth(quarter)
        eighth = eighth * (2 * self.gate(eighth.mean((2, 3), keepdim=True)))
        eighth = eighth + self.at_eighth(eighth)
        quarter = self.at_quarter(quarter + doubled(self.to_quarter(eighth)))
        maps = self.maps(self.at_half(half + doubled(self.to_half(quarter))))
        verdicts = self.verdicts(torch.cat([eighth.mean((2, 3)), quarter.mean((2, 3))], 1))
        return pixel_shuffle(3 * maps.float(), 2), verdicts.float()


class _AsChances(nn.Module):
    def __init__(self, network: CellNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps, verdicts = self.network(planes)
        return maps.clamp(-8, 8).sigmoid(), verdicts


class _Task(NamedTuple):
    """A field with the nuclei that the first network found in it, and their cells so far."""

    scene: Scene
    shapes: CellShapes
    reach: float
    outlines: np.ndarray
    truth: np.ndarray
    """The true cell, from 1, of each nucleus, from 0."""
    areas: np.ndarray

    def true_cells(self) -> np.ndarray:
        """Of each found cell from 1: that of its largest true nucleus, or 0."""
        order, cells = np.argsort(self.areas * (self.truth > 0)), np.zeros(len(self.shapes.logits) + 1, int)
        cells[self.shapes.cell_of[order]] = self.truth[order]
        cells[0] = 0
        return cells


def _task(field: Field, rng: np.random.Generator) -> _Task:
    radius = field.nucleus_radius * np.exp(rng.normal(0.05, 0.2))
    logits = nucleus_logits(field.pyramid.level(0), radius)
    found = find_candidates(logits + rng.normal(0.3, 0.4), logits, radius, 0.5)
    kept = found.scores > rng.uniform(0.5, 3.5)
    nuclei = np.append(0, np.cumsum(kept) * kept).astype(np.int32)[found.labels]
    shared = np.zeros((kept.sum() + 1, len(field.outlines) + 1))
    np.add.at(shared, (nuclei[nuclei > 0], field.nuclei[nuclei > 0]), 1)
    areas = shared.sum(axis=1)
    truth = np.where(shared[:, 1:].max(axis=1) > 0.3 * areas, shared[:, 1:].argmax(axis=1) + 1, 0)
    sizes = Stars.around(field.outlines.mean(axis=1), field.outlines).sizes()
    reach = np.quantile(sizes, 0.75) * np.exp(rng.uniform(np.log(1.8), np.log(4.5)))
    return _Task(
        Scene(field.pyramid, nuclei, radius),
        CellShapes.first_guess(nuclei, reach),
        reach,
        field.outlines,
        truth,
        areas,
    )


def _give_hints(
    planes: np.ndarray,
    inside: np.ndarray,
    rays: np.ndarray,
    radii: np.ndarray,
    scale: float,
    rng: np.random.Generator,
) -> None:
    """As a person would, where the outline so far is plainly wrong."""
    wrong = (inside - planes[OWN_OUTLINE]) * (np.abs(inside - planes[OWN_OUTLINE]) > 0.9)
    for _ in range(rng.integers(1, 3)):
        if not (weights := np.abs(wrong, dtype=float) * radii**2).any():
            return
        ray, ring = divmod(rng.choice(wrong.size, p=weights.ravel() / weights.sum()), len(radii))
        bump = hint_plane(rays[ray] * radii[ring], rays, radii, scale)
        planes[HINT] += np.sign(wrong[ray, ring]) * bump
        wrong = wrong * (bump < 0.15)


def _examples(task: _Task, name: Name, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Some of a field's cells, seen at any angle and a little off centre."""
    grid, shapes, true_cells = GRIDS[name], task.shapes, task.true_cells()
    cells = rng.permutation(len(shapes.logits))[:_CELLS_A_FIELD]
    stars, own = shapes.stars.take(cells), true_cells[cells + 1]
    centers, scales = stars.centers, task.reach * np.exp(rng.normal(0, 0.1, len(cells)))
    if name == "close":
        stars = stars.recentered()
        scales = stars.sizes() * np.exp(rng.normal(0, 0.06, len(cells)))
        centers = (stars.centers + rng.normal(0, 0.04, (len(cells), 2)) * scales[:, None]).astype(np.float32)
    cosine, sine = directions(360)[rng.integers(360)]
    turn = np.array([[cosine, sine], np.multiply([-sine, cosine], rng.choice([-1, 1]))], np.float32)
    rays, radii = directions(grid.rays) @ turn, grid.radii(scales)
    views = PolarViews(task.scene, shapes.cell_of, shapes.stars, shapes.beliefs, cells, centers, rays, radii)
    planes, owners = views.planes(0, len(cells))

    true = Stars.around(0 * centers, (task.outlines[own - 1] - centers[:, None]) @ turn.T, grid.rays)
    inside = (np.log(true.radii[:, :, None] / radii[:, None]) / np.float32(grid.step) + np.float32(0.5)).clip(
        0, 1
    )
    others = (owners > 0) & (owners != cells[:, None, None] + 1) & (own > 0)[:, None, None]
    turn_hues(planes[:, REDDER], planes[:, BLUER], rng)
    planes[:, [DENSITY, EDGE, CYTOPLASM]] += rng.normal(0, 0.12, (3, 1, 1))
    planes[:, [CYTOPLASM, NUCLEUS]] *= rng.uniform(0.7, 1.15, (2, 1, 1))
    misled(planes[:, CYTOPLASM], rng)
    if name == "close":
        for i in np.flatnonzero((rng.random(len(cells)) < _HINTED_SHARE) & (own > 0)):
            _give_hints(planes[i], inside[i], rays, radii[i], scales[i], rng)
    return (
        planes,
        inside,
        others,
        true_cells[owners.clip(0)] == own[:, None, None],
        own > 0,
        owners != OUTSIDE,
    )


def _losses(
    network: CellNetwork, name: Name, tasks: list[_Task], shares: np.ndarray, rng: np.random.Generator
) -> list[torch.Tensor]:
    grid, examples = GRIDS[name], []
    while sum(len(planes) for planes, *_ in examples) < _BATCH:
        examples.append(_examples(tasks[rng.choice(len(tasks), p=shares)], name, rng))
    planes, inside, others, is_own, is_cell, in_frame = (
        torch.from_numpy(np.concatenate(part)[:_BATCH]).float() for part in zip(*examples, strict=True)
    )
    maps, verdicts = answers(network, planes)
    seen, ring_areas = 0.1 + 0.9 * in_frame, torch.from_numpy(grid.radii(np.ones(1))[0] ** 2)
    core, chances = ring_areas[0] * grid.rays / (2 * grid.step), maps[:, 0].sigmoid()
    shared, either = (
        (part(chances, inside) * ring_areas * seen).sum((1, 2)) + core
        for part in (torch.minimum, torch.maximum)
    )
    iou = shared / either

    def errors(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        return binary_cross_entropy_with_logits(logits, truth, reduction="none")

    return [
        ((1 - iou) * is_cell).mean(),
        3 * ((errors(maps[:, 0], inside) * seen).mean((1, 2)) * is_cell).mean(),
        0.5 * (errors(maps[:, 1], is_own) * others).sum() / (others.sum() + 50),
        0.3 * errors(verdicts[:, 0], is_cell).mean(),
        0.3 * (errors(verdicts[:, 1], iou.detach()) * is_cell).mean(),
    ]


def _fit(
    network: CellNetwork, name: Name, tasks: list[_Task], rng: np.random.Generator, steps: int, rate: float
) -> None:
    shares = np.array([len(task.shapes.logits) ** 0.7 for task in tasks])
    shares /= shares.sum()
    fit(name, network, lambda _: _losses(network, name, tasks, shares, rng), steps, rate)
    batches = [_examples(tasks[i], name, rng)[0] for i in rng.choice(len(tasks), 60, p=shares)]
    save(name, _AsChances(network), batches, [0])


def _looked_again(task: _Task) -> _Task:
    every = np.arange(len(task.shapes.logits))
    return task._replace(shapes=look(task.scene, task.shapes, "close", every, task.reach)[0])


def _vouched_for(task: _Task, rng: np.random.Generator) -> _Task:
    """With some cells as sure as painted ones are."""
    task.shapes.logits[(task.true_cells()[1:] > 0) & (rng.random(len(task.shapes.logits)) < 0.1)] = SURE
    return task


def train(fields: list[Field], rng: np.random.Generator, wide_steps: int, close_steps: int) -> None:
    network, tasks = (
        CellNetwork(),
        [_vouched_for(_task(field, rng), rng) for field in fields if field.has_cytoplasm],
    )
    _fit(network, "wide", tasks, rng, wide_steps, 0.012)
    tasks = [task._replace(shapes=guess_cells(task.scene, task.shapes, task.reach)) for task in tasks]
    _fit(network, "close", tasks, rng, close_steps // 4, 0.01)
    # Mending starts from the second network's own outlines, so it learns from those too.
    tasks = [_looked_again(task) if rng.random() < 0.3 else task for task in tasks]
    _fit(network, "close", tasks, rng, close_steps - close_steps // 4, 0.01)
