"""Trains the three shape networks on drawn cells, and writes their weights into the package.

pip install -e ".[train]"
python scripts/train_shapes.py [--seed N] [--share X] [--output FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from shape_training import cells, nuclei
from shape_training.fields import draw_fields

from napari_cytoseg.segmentation.shapes import networks

SLIDES, NUCLEUS_STEPS, WIDE_STEPS, CLOSE_STEPS = 2000, 11_000, 3500, 9000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the slides and steps, for a quick trial")
    parser.add_argument("--output", type=Path, default=networks.WEIGHTS)
    options = parser.parse_args()
    slides, *steps = (
        max(round(options.share * count), 2) for count in (SLIDES, NUCLEUS_STEPS, WIDE_STEPS, CLOSE_STEPS)
    )
    # Each network learns from the answers of the one before, which the engine reads from here.
    networks.WEIGHTS = options.output
    options.output.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # More would change the order of sums, and with it the weights.
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    fields = draw_fields(options.seed, slides)
    nuclei.train(fields, rng, steps[0])
    cells.train(fields, rng, *steps[1:])


if __name__ == "__main__":
    main()
