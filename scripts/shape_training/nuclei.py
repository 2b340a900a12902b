"""The network that finds nuclei."""

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, conv2d, pixel_shuffle

from napari_cytoseg.segmentation.shapes.evidence import CODES_A_UNIT, CYTOPLASM, EDGE, ZERO_CODE
from napari_cytoseg.segmentation.shapes.nuclei import network_input
from shape_training.fields import Field, misled, turn_hues
from shape_training.fitting import answers, block, doubled, fit
from shape_training.saving import save

_PLANES, _SIDE, _BATCH = 8, 112, 12
_SUREST = 12
# From the three densities to their mean and two hues, as the cell networks have them.
_MIX = torch.eye(_PLANES)
_MIX[:3, :3] = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [0, -2, 2]])
_MIX /= CODES_A_UNIT


class NucleusNetwork(nn.Module):
    """Nothing is convolved at full size, which would take most of the time."""

    def __init__(self) -> None:
        super().__init__()
        self.half_size = block(_PLANES, 16, 4, stride=2, padding=1)
        self.quarter = nn.Sequential(block(16, 32, stride=2, padding=1), block(32, 32, padding=1))
        self.eighth = block(32, 48, stride=2, padding=1)
        self.middle = nn.ModuleList(block(48, 48, padding=step, dilation=step) for step in (1, 2, 3))
        self.to_quarter, self.at_quarter = nn.Conv2d(48, 32, 1), block(32, 32, padding=1)
        self.to_half, self.at_half = nn.Conv2d(32, 16, 1), block(16, 16, padding=1)
        self.head = nn.Conv2d(16, 4, 1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        half = self.half_size(planes)
        quarter = self.quarter(half)
        eighth = self.eighth(quarter)
        for layer in self.middle:
            eighth = eighth + layer(eighth)
        quarter = self.at_quarter(quarter + doubled(self.to_quarter(eighth)))
        return pixel_shuffle(3 * self.head(self.at_half(half + doubled(self.to_half(quarter)))).float(), 2)


class _FromCodes(nn.Module):
    """With `_MIX` folded into the first layer, it takes the engine's planes as they are."""

    def __init__(self, network: NucleusNetwork) -> None:
        super().__init__()
        self.network, first = network, network.half_size[0]
        first.weight.data = conv2d(first.weight.data, _MIX.T[..., None, None])

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        return self.network(planes).clamp(-_SUREST, _SUREST)


def _planes(codes: np.ndarray, nucleus_radius: float) -> np.ndarray:
    return np.moveaxis(network_input(codes, nucleus_radius), 2, 0).astype(np.int16, order="C") - ZERO_CODE


def _example(field: Field, rng: np.random.Generator) -> np.ndarray:
    """A crop of the planes, then the truth, then each pixel's weight."""
    radius = field.nucleus_radius * np.exp(rng.normal(0.1, 0.35))
    level = int(radius > rng.uniform(8, 17))
    codes, factor = field.pyramid.level(level), 1 << level
    room = np.maximum(np.array(codes.shape[::-1]) - _SIDE, 0)
    corner = room * rng.random(2)
    if rng.random() < 0.6:
        corner = rng.choice(field.outlines).mean(axis=0) / factor + rng.uniform(-0.9, -0.1, 2) * _SIDE
    x, y = corner.clip(0, room).astype(int)
    codes = codes[y : y + _SIDE, x : x + _SIDE]
    height, width = codes.shape
    nuclei = field.nuclei[y * factor : (y + _SIDE) * factor, x * factor : (x + _SIDE) * factor] > 0
    truth = cv2.resize(nuclei.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    # Borders count most, and small nuclei more than their area.
    weights = (1 + 2 * (cv2.blur(truth, (5, 5)) > 0)) * (1 + 0.5 * truth * (cv2.blur(truth, (15, 15)) < 0.4))

    planes = _planes(codes, radius / factor)[:, :height, :width].astype(np.float32)
    planes = np.tensordot(_MIX.numpy(), planes, 1)
    turn_hues(planes[1], planes[2], rng)
    planes[[0, EDGE]] += rng.normal(0, 0.1, (2, 1, 1))
    planes[CYTOPLASM:-1] *= rng.uniform(0.75, 1.1)
    misled(planes[CYTOPLASM], rng)
    frame = (0, 0), (0, _SIDE - height), (0, _SIDE - width)
    example = np.concatenate(
        [np.pad(planes, frame, "edge"), np.pad([truth, weights], frame)], dtype=np.float32
    )
    example = example[:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
    return example.swapaxes(1, 2) if rng.random() < 0.5 else example


def train(fields: list[Field], rng: np.random.Generator, steps: int) -> None:
    network = NucleusNetwork()

    def losses(_: int) -> list[torch.Tensor]:
        batch = torch.from_numpy(
            np.array([_example(fields[i], rng) for i in rng.integers(len(fields), size=_BATCH)])
        )
        truth, weights = batch[:, -2], batch[:, -1]
        errors = binary_cross_entropy_with_logits(
            answers(network, batch[:, :-2])[:, 0], truth, weights, reduction="none"
        )
        # Fields of few and small nuclei count as much as crowded ones.
        return [(errors.sum((1, 2)) / (truth.sum((1, 2)) + 600)).mean()]

    fit("nuclei", network, losses, steps, 0.012)
    batches = [_planes(field.pyramid.level(0), field.nucleus_radius)[None] for field in fields[:60]]
    save("nuclei", _FromCodes(network), batches, [2, 3])
