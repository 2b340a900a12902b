"""Fitting a network."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

_STEPS_A_REPORT = 1000


def block(inputs: int, outputs: int, size: int = 3, **options: object) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, bias=False, **options), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def doubled(maps: torch.Tensor) -> torch.Tensor:
    return nn.functional.interpolate(maps, scale_factor=2.0, mode="nearest")


def answers(network: nn.Module, planes: torch.Tensor):
    """In half precision on a processor that has it, which trains nearly twice as fast."""
    with torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return network(planes.contiguous(memory_format=torch.channels_last))


def fit(
    name: str, network: nn.Module, losses: Callable[[int], list[torch.Tensor]], steps: int, rate: float
) -> None:
    """Muon for the convolutions, which needs far fewer steps here than AdamW, and AdamW for the rest."""
    network.train().to(memory_format=torch.channels_last)
    kernels = [p for p in network.parameters() if p.ndim == 4 and p.shape[2] > 1]
    others = [p for p in network.parameters() if all(p is not kernel for kernel in kernels)]

    def as_matrix(weights: torch.Tensor) -> torch.Tensor:
        return weights.permute(0, 2, 3, 1).reshape(len(weights), -1)

    # Muon takes only matrices. These share their memory with the kernels.
    matrices = [as_matrix(kernel.detach()) for kernel in kernels]
    optimisers = (
        torch.optim.Muon(matrices, rate, weight_decay=0.03),
        torch.optim.AdamW(others, rate / 4, weight_decay=0.01, fused=True),
    )
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min(0.05 + 40 * step / steps, 1, 1.31 - 1.3 * step / steps)
        )
        for optimiser in optimisers
    ]
    start, history = time.perf_counter(), []
    for step in range(steps):
        parts = losses(step)
        network.zero_grad()
        sum(parts).backward()
        for matrix, kernel in zip(matrices, kernels, strict=True):
            matrix.grad = as_matrix(kernel.grad)
        for stepper in (*optimisers, *schedules):
            stepper.step()
        history.append([part.item() for part in parts])
        if (step + 1) % _STEPS_A_REPORT == 0:
            recent = np.mean(history[-_STEPS_A_REPORT:], axis=0).round(4)
            print(
                f"{name}: step {step + 1:,}, losses {recent}, {time.perf_counter() - start:.0f} s", flush=True
            )
